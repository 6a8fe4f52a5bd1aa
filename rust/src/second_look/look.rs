//! One look at one place: the most similar views, the best of them, and the pose that it gives.

use crate::align::is_plausible;
use crate::geometry::{Transform, length};
use crate::parts::matcher::{Match, compare, likeness, nearness};
use crate::parts::{describe_scene, embedding};
use crate::search::{Hypothesis, Search};

parameters! {
    Parameters {
        /// So many views, the most similar as wholes, are ranked by their parts, and so many of
        /// those are matched in full.
        ranked: usize = 24,
        matched: usize = 3,
        /// In that ranking, the weight of the wholes' similarity beside that of the textures.
        whole_weight: f32 = 0.3,
        /// Log odds that a view loses as the logarithm of its pose's expected error rises.
        error_cost: f32 = 1.5,
        /// Log odds that a view gains by the similarity of its textures.
        texture_odds: f32 = 20.0,
        /// The matcher errs toward the part of an object that is easy to see, so its size is raised by
        /// this logarithm.
        growth: f32 = 0.04,
    }
}

features! {
    /// What the network says of a place.
    Seen {
        /// The matcher's log odds for the best view, and their mean over the object's matched views.
        same,
        same_in_views,
        /// By how much they exceed those of any other object.
        margin,
        /// Minus the logarithm of the pose's expected error.
        precision,
        /// How sure the rotation is, from 0 to 1.
        rotation,
        /// The similarity of the wholes, and by how much it exceeds that of any other object.
        whole,
        whole_margin,
        /// The mean best similarity of the view's parts, and of the crop's.
        of_view,
        of_crop,
        /// The best similarity of textures among the object's views, and by how much it exceeds that of
        /// any other object.
        nearness,
        texture_margin,
        /// Minus how far the matcher moved and scaled the pose.
        steadiness,
        /// The logarithm of the cells that show one object.
        area,
        /// The share of the crop that lies in the picture.
        in_frame,
    }
}

/// Leads beyond these say no more, and a model of one object has them.
const MAX_MARGIN: f32 = 5.0;
const MAX_WHOLE_MARGIN: f32 = 0.3;
const MAX_TEXTURE_MARGIN: f32 = 0.12;

pub struct Look {
    /// Its score is the matcher's log odds.
    pub hypothesis: Hypothesis,
    pub seen: Seen,
    pub visible: f32,
}

/// Looks at the place of `seed`, among the views of `pool`. A `pinned` seed keeps its object and pose.
pub fn look(
    search: &Search,
    parameters: &Parameters,
    seed: &Hypothesis,
    pool: &[u32],
    pinned: bool,
) -> Option<Look> {
    let view = |row: u32| embedding(&search.gallery.view(row).look, search.scene);
    let object = |row: u32| search.gallery.view(row).object;
    let scene_from_crop = seed.pose * view(seed.view).units_from_crop;
    let crop = &*describe_scene(search.scene, &scene_from_crop);

    let mut wholes: Vec<_> = pool.iter().map(|&row| (row, likeness(crop, view(row)))).collect();
    wholes.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut ranked = Vec::from_iter(wholes.iter().take(parameters.ranked).map(|&(row, whole)| {
        let texture = vectorised!(simd => nearness(simd, crop, view(row)));
        (row, texture + parameters.whole_weight * whole, texture)
    }));
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut rows: Vec<u32> = ranked.iter().take(parameters.matched).map(|each| each.0).collect();
    let rival = ranked.iter().map(|each| each.0).find(|&row| object(row) != object(rows[0]));
    for row in rival.into_iter().chain([seed.view]) {
        if !rows.contains(&row) {
            rows.push(row);
        }
    }
    let matches = Vec::from_iter(rows.into_iter().map(|row| (row, compare(crop, view(row)))));

    let merit = |found: &Match| {
        found.same - parameters.error_cost * found.error + parameters.texture_odds * found.texture
    };
    let allowed = matches.iter().filter(|(row, _)| !pinned || object(*row) == seed.object);
    let &(row, best) = allowed.max_by(|a, b| merit(&a.1).total_cmp(&merit(&b.1)))?;
    let is_own = |other: u32| object(other) == object(row);
    let own = Vec::from_iter(matches.iter().filter(|found| is_own(found.0)).map(|found| found.1));
    let pooled = Match { extent: mean_extent(&own, best.same), ..best };
    let grown = Transform::scale_then_shift(parameters.growth.exp(), [0.0; 2]);
    let pose =
        scene_from_crop * pooled.crop_from_standard() * grown * view(row).standard_from_units;
    let moved = Hypothesis { view: row, object: object(row), pose, ..*seed };
    let is_moved = !pinned && is_plausible(&search.look(&moved).shape, &pose);
    if !is_moved && object(row) != seed.object {
        return None;
    }

    let rivals = matches.iter().filter(|found| !is_own(found.0));
    let whole = wholes.iter().find(|found| is_own(found.0))?.1;
    let other_whole = wholes.iter().find(|found| !is_own(found.0)).map_or(-1.0, |found| found.1);
    let textures = ranked
        .iter()
        .map(|each| (each.0, each.2))
        .chain(matches.iter().map(|found| (found.0, found.1.texture)));
    let [texture, other_texture] = [true, false].map(|own| {
        textures.clone().filter(|each| is_own(each.0) == own).map(|each| each.1).fold(0.0, f32::max)
    });
    let seen = Seen {
        same: best.same,
        same_in_views: own.iter().map(|found| found.same).sum::<f32>() / own.len() as f32,
        margin: rivals.map(|found| best.same - found.1.same).fold(MAX_MARGIN, f32::min),
        precision: -best.error,
        rotation: length(best.rotation),
        whole,
        whole_margin: (whole - other_whole).min(MAX_WHOLE_MARGIN),
        of_view: best.of_view,
        of_crop: best.of_crop,
        nearness: texture,
        texture_margin: (texture - other_texture).min(MAX_TEXTURE_MARGIN),
        steadiness: -pooled.extent[..3].iter().map(|value| value.abs()).sum::<f32>(),
        area: crop.foreground.iter().sum::<f32>().ln_1p(),
        in_frame: crop.known.iter().sum::<f32>() / crop.known.len() as f32,
    };
    let hypothesis = Hypothesis { score: best.same, ..if is_moved { moved } else { *seed } };
    Some(Look { hypothesis, seen, visible: best.visible })
}

/// Several views of one object each say where it lies, and count by their odds.
fn mean_extent(matches: &[Match], best: f32) -> [f32; 5] {
    let weight = |found: &Match| (found.same - best).min(0.0).exp();
    let total: f32 = matches.iter().map(weight).sum();
    std::array::from_fn(|at| {
        matches.iter().map(|found| weight(found) * found.extent[at]).sum::<f32>() / total
    })
}
