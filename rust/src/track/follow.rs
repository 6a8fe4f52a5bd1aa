//! Looking for a track where it is expected.
//!
//! The predicted pose is aligned and verified. Only if that is clearly worse than the track usually is,
//! a grid of poses around it goes through the stages as seeds, which catches a jerk or a first step.

use super::instance::Track;
use super::motion;
use crate::align::edges::align;
use crate::align::is_plausible;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::geometry::step::{AFFINE, HOMOGRAPHY, SIMILARITY};
use crate::geometry::{Point, Transform, length};
use crate::model::Kind;
use crate::propose::Seeds;
use crate::refine::compare::fit_base;
use crate::refine::prune::Limits;
use crate::refine::verification::verify;
use crate::refine::{self, Refined, Toward, Verified, each, refine};
use crate::search::{Hypothesis, Search};
use crate::select::claims::circle;

parameters! {
    Parameters {
        /// Log odds that are convincing, unless they lie this far below the track's usual ones.
        sure: f32 = 4.0,
        max_fall: f32 = 4.0,
        /// The grid's spacing in units, and its radius in steps: just after a sighting, and later.
        step: f32 = 6.0,
        wide: i32 = 4,
        narrow: i32 = 1,
        /// The wide grid serves for so many frames without a sighting.
        wide_frames: u32 = 2,
        /// What goes on from the grid to each stage.
        to_compare: Limits = Limits { min_score: -5.0, margin: 3.0, per_place: 2, per_object: 2, total: 3, growth: 0 },
        /// A solid passes to another view only if that fits better by this much.
        view_margin: f32 = 0.015,
    }
}

/// A centre and a reach within which [`follow`] reads the frame for a track.
pub fn watched(
    search: (&crate::model::Gallery, &motion::Parameters),
    track: &Track,
) -> (Point, f32) {
    let (centre, radius) = circle(search.0, &track.predicted(search.0));
    (centre, radius + track.motion.spread(search.1).min(radius))
}

/// What the stages make of the track's place.
pub fn follow(
    search: &Search,
    parameters: &Parameters,
    stages: &refine::Parameters,
    track: &Track,
) -> Result<Refined> {
    let predicted = track.predicted(search.gallery);
    let start = if track.unseen == 0 { Some(predicted) } else { track.faint };
    let fitted =
        Vec::from_iter(start.map(|start| vectorised!(simd => approach(simd, search, start))));
    let mut refined = refine(search, stages, Seeds { fitted, ..Seeds::default() })?;
    let enough = parameters.sure.max(track.usual_odds - parameters.max_fall);
    if !refined.verified.iter().any(|found| found.hypothesis.score >= enough) {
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
        let of_cues = grid(search, parameters, track, predicted);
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
fn grid(
    search: &Search,
    parameters: &Parameters,
    track: &Track,
    predicted: Hypothesis,
) -> Vec<Hypothesis> {
    let is_recent = track.unseen < parameters.wide_frames;
    let radius = if is_recent { parameters.wide } else { parameters.narrow };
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
    poses.into_iter().map(|pose| Hypothesis { pose, ..predicted }).collect()
}

/// The instance in the view of the last frame, if it has passed to another that is hardly better.
/// Midway between two views, noise would otherwise switch to and fro between their boxes.
#[simd]
fn in_own_view<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &Parameters,
    overlay: &mut crate::verify::blocks::Overlay,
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
