//! Looking for a track where it is expected.
//!
//! The predicted pose is aligned and verified. Only if that is clearly worse than the track usually is,
//! a grid of poses around it goes through the stages as seeds, which catches a jerk or a first step.

use nalgebra::Vector2;

use super::canvas::Area;
use super::instance::Track;
use crate::align::edges::align;
use crate::align::is_plausible;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::geometry::step::{AFFINE, HOMOGRAPHY, SIMILARITY};
use crate::geometry::{Transform, length};
use crate::model::{Gallery, Kind};
use crate::propose::Seeds;
use crate::refine::compare::fit_base;
use crate::refine::prune::Limits;
use crate::refine::verification::verify;
use crate::refine::{self, Refined, Toward, Verified, each, refine};
use crate::search::{Hypothesis, Search};
use crate::verify::blocks::Overlay;

parameters! {
    Parameters {
        /// Log odds that are convincing, unless they lie this far below the track's usual ones.
        sure: f32 = 4.0,
        max_fall: f32 = 4.0,
        /// Units beyond a view's box that are read anew. Further out, the last frame serves.
        margin: f32 = 4.0,
        /// The grid's spacing in units, and its radius in steps: just after a sighting, and later.
        step: f32 = 6.0,
        wide: i32 = 4,
        narrow: i32 = 1,
        /// The wide grid serves for so many frames without a sighting.
        wide_frames: u32 = 2,
        /// The other views in which an unseen solid is tried.
        other_views: usize = 12,
        /// What goes on from the grid to each stage.
        to_compare: Limits = Limits { min_score: -5.0, margin: 3.0, per_place: 2, per_object: 2, total: 3, growth: 0 },
        /// The frames for which a solid counts as between its views after it last was.
        between_frames: u32 = 30,
        /// A solid passes to another view only if that fits better by this much.
        view_margin: f32 = 0.025,
    }
}

/// The areas that [`attempt`] reads for a track, or those that [`recover`] does.
pub fn areas(
    gallery: &Gallery,
    parameters: &Parameters,
    track: &Track,
    recovering: bool,
) -> impl Iterator<Item = Area> {
    let margin = parameters.margin
        + if recovering { parameters.step * parameters.radius(track) as f32 } else { 0.0 };
    let (predicted, last) = (
        track.predicted(gallery),
        Hypothesis { pose: track.motion.pose, ..track.predicted(gallery) },
    );
    let starts =
        if recovering { [Some(predicted), Some(last)] } else { [track.start(gallery), None] };
    starts.into_iter().flatten().map(move |Hypothesis { view, pose, .. }| {
        let half =
            pose.linear().abs() * Vector2::from(gallery.view(view).look.shape.extent()) / 2.0;
        (pose.centre(), half.add_scalar(margin * pose.scale()).into())
    })
}

impl Parameters {
    fn radius(&self, track: &Track) -> i32 {
        if track.unseen < self.wide_frames { self.wide } else { self.narrow }
    }

    pub fn is_convincing(&self, track: &Track, refined: &Refined) -> bool {
        let enough = self.sure.max(track.usual_odds - self.max_fall);
        refined.verified.iter().any(|found| found.hypothesis.score >= enough)
    }
}

/// What the stages make of the track's likeliest pose. A flat one whose name `is_known` is not tried
/// against its twins and rotations, unless it does poorly as it is.
pub fn attempt(
    search: &Search,
    (parameters, stages): (&Parameters, &refine::Parameters),
    track: &Track,
    is_known: bool,
) -> Result<Refined> {
    let start = track.start(search.gallery);
    let fitted =
        Vec::from_iter(start.map(|start| vectorised!(simd => approach(simd, search, start))));
    if is_known && search.gallery.object(search.gallery.view(track.row).object).kind == Kind::Flat {
        let verified = each(
            search.control,
            fitted.iter(),
            1,
            |overlay, start| vectorised!(simd => verify(simd, search, overlay, start)),
        )?;
        let as_it_is = Refined { aligned: Vec::new(), compared: Vec::new(), verified };
        if parameters.is_convincing(track, &as_it_is) {
            return Ok(as_it_is);
        }
    }
    refine(search, stages, Seeds { fitted, ..Seeds::default() })
}

/// Adds what the grid finds to an attempt that is not convincing, and holds a solid to its view.
pub fn recover(
    search: &Search,
    (parameters, stages): (&Parameters, &refine::Parameters),
    track: &Track,
    mut refined: Refined,
) -> Result<Refined> {
    if track.spatial.is_none() && !parameters.is_convincing(track, &refined) {
        let all = Limits {
            min_score: f32::MIN,
            margin: f32::MAX,
            per_place: 1 << 10,
            per_object: 1 << 10,
            total: 1 << 10,
            growth: 0,
        };
        let mut stages = refine::Parameters {
            to_align: all,
            to_compare: parameters.to_compare,
            ..stages.clone()
        };
        stages.prune.min_share = 1.0;
        let of_cues = grid(search, parameters, track);
        let more = refine(search, &stages, Seeds { of_cues, ..Seeds::default() })?;
        refined = Refined { verified: [refined.verified, more.verified].concat(), ..more };
    }
    if track.unseen == 0 {
        refined.verified = each(search.control, refined.verified.iter(), 1, |overlay, &found| {
            let held = vectorised!(simd => in_own_view(simd, search, parameters, overlay, track.row, found));
            Some(held.unwrap_or_else(|| found.clone()))
        })?;
    }
    Ok(refined)
}

/// The last fit of a solid at a view differs from that between two views, so one near the limit would
/// jump to and fro. Once it has been between, it is fitted so for a while.
pub fn hold_between(parameters: &Parameters, track: &mut Track, found: &mut [Verified]) {
    let is_between = found.iter().any(|found| !found.toward.is_empty());
    track.between =
        if is_between { parameters.between_frames } else { track.between.saturating_sub(1) };
    for found in found.iter_mut().filter(|found| track.between > 0 && found.toward.is_empty()) {
        found.toward.push(Toward { neighbour: found.hypothesis, share: 0.0 });
    }
}

/// Aligns a predicted pose, from coarse to fine.
#[simd]
fn approach<S: Simd>(simd: S, search: &Search, start: Hypothesis) -> Hypothesis {
    let (scene, look) = (search.scene, search.look(&start));
    let pose = align::<S, SIMILARITY>(simd, scene, &look.templates[0], start.pose, &[1.5, 1.0]);
    let pose = match search.gallery.object(start.object).kind {
        Kind::Flat => align::<S, HOMOGRAPHY>(simd, scene, look.base(), pose, &[1.0, 1.0, 0.6]),
        Kind::Solid => align::<S, AFFINE>(simd, scene, look.base(), pose, &[1.0]),
    };
    if is_plausible(&look.shape, &pose) { Hypothesis { pose, ..start } } else { start }
}

/// Seeds in the frame around the predicted pose, and at the last sighting, where it may have stopped.
fn grid(search: &Search, parameters: &Parameters, track: &Track) -> Vec<Hypothesis> {
    let (predicted, radius) = (track.predicted(search.gallery), parameters.radius(track));
    let (step, mut poses) = (parameters.step * predicted.pose.scale(), vec![track.motion.pose]);
    // A fit to a part of an instance may have bent the pose.
    poses.push(predicted.pose.similarity());
    for (x, y) in
        (-radius..=radius).flat_map(|x| (-radius..=radius).map(move |y| (x as f32, y as f32)))
    {
        if length([x, y]) < radius as f32 + 0.5 {
            poses.push(Transform::scale_then_shift(1.0, [x * step, y * step]) * predicted.pose);
        }
    }
    let sides = [search.pixels.width, search.pixels.height];
    poses.retain(|pose| {
        (0..2).all(|axis| {
            (-2.0 * step..sides[axis] as f32 + 2.0 * step).contains(&pose.centre()[axis])
        })
    });
    let mut seeds = Vec::from_iter(poses.iter().map(|&pose| Hypothesis { pose, ..predicted }));
    if !poses.is_empty()
        && track.unseen > 0
        && search.gallery.object(predicted.object).kind == Kind::Solid
    {
        // A solid may have turned meanwhile.
        let others = search.gallery.most_similar(predicted.view, parameters.other_views);
        seeds.extend(others.into_iter().map(|row| predicted.as_view(search.gallery, row)));
    }
    seeds
}

/// The instance in the view of the last frame, if it has passed to another that is hardly better.
/// Midway between two views, noise would otherwise switch to and fro between their boxes.
#[simd]
fn in_own_view<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &Parameters,
    overlay: &mut Overlay,
    row: u32,
    found: &Verified,
) -> Option<Verified> {
    let other = found.hypothesis;
    if other.view == row || search.gallery.view(row).object != other.object {
        return None;
    }
    let toward_own = found.toward.iter().find(|toward| toward.neighbour.view == row);
    let own = toward_own.map_or(other.as_view(search.gallery, row), |toward| toward.neighbour);
    let (own, own_fit) = fit_base(simd, search, overlay, &own, &[1.0])?;
    let (other, other_fit) = fit_base(simd, search, overlay, &other, &[])?;
    if other_fit.fit() > own_fit.fit() + parameters.view_margin {
        return None;
    }
    let toward = Vec::from_iter(
        toward_own.map(|toward| Toward { neighbour: other, share: 1.0 - toward.share }),
    );
    let own = verify(simd, search, overlay, &own)?;
    let hypothesis =
        Hypothesis { score: own.hypothesis.score.max(found.hypothesis.score), ..own.hypothesis };
    Some(Verified { hypothesis, viewpoint: found.viewpoint, toward, ..own })
}
