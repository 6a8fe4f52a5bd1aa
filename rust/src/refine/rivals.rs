//! Trying a hypothesis's rivals: the same part rotated by a tooth, and its learned twins.
//!
//! A rival differs in so few pixels that alignment and the scores hardly notice. So its error is
//! summed over those pixels alone: `sum(min(|scene - rival|², WRONG))`. For a rotation they are the
//! places that break the view's symmetry. For twins they are the places where the scene differs from
//! the present view: the right twin must do better there, and so hundreds can be ranked for less than
//! it costs to compare one.

use crate::align::edges::align;
use crate::base::simd::*;
use crate::geometry::Point;
use crate::geometry::step::AFFINE;
use crate::model::Symmetry;
use crate::search::{Hypothesis, Search};
use crate::verify::pair::Pair;
use crate::verify::patch::{FINEST, resolution};
use crate::verify::pixel::{Colour, colour, gap, gaps};
use crate::verify::residual::Residual;
use crate::verify::symmetry::symmetry;

/// A twin takes over only if its mean excess, over the whole view, is under this share of the present one.
const BETTER_OVERALL: f32 = 0.95;
/// Squared levels beyond which a place is simply wrong, as under something that hides it.
const WRONG: f32 = 80.0 * 80.0;

parameters! {
    Parameters {
        /// Whether the rotations of a nearly symmetric part are tried.
        rotations: bool = true,
        /// How often the hypothesis may pass to a better twin.
        twin_rounds: usize = 4,
        /// A rival takes over if its error is under this share of the present one.
        clearly_better: f32 = 0.7,
        /// Twins are ranked on so many places with this excess, and the first few compared whole.
        places: usize = 64,
        min_excess: f32 = 15.0,
        finalists: usize = 3,
        /// Beyond this median excess the view fits too poorly for details to decide.
        max_excess: f32 = 3.0,
    }
}

#[simd]
pub fn best_rival<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &Parameters,
    mut best: Hypothesis,
) -> Hypothesis {
    let view = search.gallery.view(best.view);
    // Between its views, a solid's details have moved. Its twins are told apart later, with slack.
    if view.has_azimuth() {
        return best;
    }
    let mut twins = search.gallery.twins(best.view, search.scene.in_colour);
    twins.retain(|&row| search.competes(row));
    let symmetry = symmetry(view);
    let is_keyed = parameters.rotations && !symmetry.telling.is_empty();
    if twins.is_empty() && !is_keyed {
        return best;
    }
    let scale = resolution(&view.look, &best.pose, 1.0);
    let (pair, _) = Pair::of_view(simd, search, &view.look, &best.pose, scale);
    if Residual::new(simd, &pair).typical(&pair) > parameters.max_excess {
        return best;
    }
    for template in
        view.look.resolved(best.pose.scale()).filter(|template| template.grid.scale <= FINEST)
    {
        best.pose = align::<S, AFFINE>(simd, search.scene, template, best.pose, &[1.0, 0.6]);
    }
    if is_keyed {
        best.pose =
            best.pose * symmetry.rotation(best_rotation(simd, search, parameters, &best, symmetry));
    }
    for _ in 0..parameters.twin_rounds {
        let Some(twin) = better_twin(simd, search, parameters, &best, &twins) else { break };
        twins.retain(|&row| row != twin.view);
        best = twin;
    }
    best
}

/// The share of a turn by which the scene best shows the telling places. It is 0 unless that is clear.
#[simd]
fn best_rotation<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &Parameters,
    hypothesis: &Hypothesis,
    symmetry: &Symmetry,
) -> f32 {
    let (look, pose, pyramid) = (search.look(hypothesis), &hypothesis.pose, &search.scene.pyramid);
    let scale = resolution(look, pose, FINEST);
    let (pair, units_from_grid) = Pair::of_view(simd, search, look, pose, scale);
    let grid_from_units = units_from_grid.inverse();
    let (level, colourful) =
        (pyramid.level_for(pose.scale() / scale), f32::from(pair.patch.in_colour));
    let (image, level_from_units) =
        (&pyramid.levels[level], pyramid.level_from_picture(level) * *pose);
    let mut errors = vec![1.0; symmetry.steps as usize];
    for places in symmetry.telling.chunks(LANES) {
        // Each place is moved to the nearest pixel, for which there is a prediction.
        let mut lanes = [[0.0; LANES]; 5];
        for (lane, &place) in places.iter().cycle().take(LANES).enumerate() {
            let pixel = pair.nearest_pixel(grid_from_units.apply(place));
            [lanes[0][lane], lanes[1][lane]] = units_from_grid.apply(pixel.map(|at| at as f32));
            [lanes[2][lane], lanes[3][lane], lanes[4][lane]] =
                colour(&pair.predicted, pixel[1] * pair.coverage.stride + pixel[0]);
        }
        let (x, y) = (F::load_array(simd, lanes[0]), F::load_array(simd, lanes[1]));
        let expected = [
            F::load_array(simd, lanes[2]),
            F::load_array(simd, lanes[3]),
            F::load_array(simd, lanes[4]),
        ];
        for (step, error) in errors.iter_mut().enumerate() {
            let (u, v) = (level_from_units
                * symmetry.rotation(step as f32 / symmetry.steps as f32))
            .apply_lanes(x, y);
            let [luma, red, yellow] = image.read(&image.locate(u, v)).colour;
            *error +=
                gaps([luma, red * colourful, yellow * colourful], expected).min(WRONG).reduce_sum();
        }
    }
    let best = (0..errors.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
    if errors[best] < parameters.clearly_better * errors[0] {
        best as f32 / symmetry.steps as f32
    } else {
        0.0
    }
}

#[simd]
fn better_twin<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &Parameters,
    hypothesis: &Hypothesis,
    twins: &[u32],
) -> Option<Hypothesis> {
    if twins.is_empty() {
        return None;
    }
    let (gallery, look, pose) = (search.gallery, search.look(hypothesis), &hypothesis.pose);
    let scale = resolution(look, pose, FINEST);
    let (pair, units_from_grid) = Pair::of_view(simd, search, look, pose, scale);
    let residual = Residual::new(simd, &pair);
    let seen = |[x, y]: Point| {
        (
            units_from_grid.apply([x, y]),
            colour(&pair.patch.colours, y as usize * pair.patch.seen.stride + x as usize),
        )
    };
    let places: Vec<(Point, Colour)> = residual
        .worst_places(parameters.min_excess, parameters.places)
        .into_iter()
        .map(seen)
        .collect();
    let error = |row: u32| {
        let template = gallery.view(row).look.at_least(scale);
        let Some(frame) = gallery.twin_frame(row, hypothesis.view) else { return f32::INFINITY };
        let errors = places.iter().map(|&(at, seen)| {
            template
                .colour_at(frame.apply(at))
                .map_or(WRONG, |own| gap(pair.lit(own), seen).min(WRONG))
        });
        errors.sum::<f32>()
    };
    let limit = parameters.clearly_better * error(hypothesis.view);
    let mut ranked = Vec::from_iter(
        twins.iter().map(|&row| (error(row), row)).filter(|&(error, _)| error < limit),
    );
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mean_excess = |&(_, row): &(f32, u32)| {
        let pose = *pose * gallery.twin_frame(hypothesis.view, row)?;
        let (pair, _) = Pair::of_view(simd, search, &gallery.view(row).look, &pose, scale);
        Some((Residual::new(simd, &pair).mean, row, pose))
    };
    let (excess, row, pose) = ranked
        .iter()
        .take(parameters.finalists)
        .filter_map(mean_excess)
        .min_by(|a, b| a.0.total_cmp(&b.0))?;
    (excess < BETTER_OVERALL * residual.mean).then_some(Hypothesis {
        view: row,
        object: gallery.view(row).object,
        pose,
        ..*hypothesis
    })
}
