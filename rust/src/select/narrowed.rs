//! Making a narrowed search answer as a full one would.
//!
//! What is outside the names and ranges asked for is never proposed, so it cannot explain anything
//! away: the end of a bar at the wrong angle could pass for a half-hidden bar at the right one. So
//! the places of partial matches are searched once more, without limits.

use nalgebra::Rotation2;

use super::claims::{claim, confirmed_area};
use super::suppress::{Instance, Parameters};
use crate::geometry::{Place, Transform, angle_between};
use crate::refine::Verified;
use crate::search::{Hypothesis, Query, Search};
use crate::verify::blocks::Overlay;
use crate::verify::compare::compare;

/// How far a detection's scale and angle may lie outside the ranges, for their own error: this
/// share, or a pixel of the view if that is more.
const SLACK: f32 = 0.01;
/// A rotation that costs less of the fit than this makes no difference to the object.
const SAME_FIT: f32 = 0.03;

/// Whether something else could explain clearly more than the instance shows.
fn is_partial(parameters: &Parameters, instance: &Instance) -> bool {
    instance.best.support.visible * parameters.fuller < 1.0
}

/// The places to search again without limits. There are none if the search had no limits.
pub fn doubtful_places(
    search: &Search,
    parameters: &Parameters,
    instances: &[Instance],
) -> Vec<Place> {
    let Query { objects, scale, angle, uncontested, .. } = search.query;
    if *uncontested || (objects.is_none() && scale.is_none() && angle.is_none()) {
        return Vec::new();
    }
    let place = |Instance { best: Verified { hypothesis, .. }, .. }: &Instance| {
        Place::of(&hypothesis.pose, 0.6 * search.look(hypothesis).shape.length())
    };
    instances.iter().filter(|instance| is_partial(parameters, instance)).map(place).collect()
}

/// Removes the instances that one of the `others`, which the query excludes, explains better.
pub fn explain_away(
    search: &Search,
    parameters: &Parameters,
    instances: &mut Vec<Instance>,
    mut others: Vec<Verified>,
) {
    let is_excluded =
        |h: &Hypothesis| !search.query.wants(h.object) || !admits(search, h.view, &h.pose);
    others.retain(|other| other.hypothesis.score > 0.0 && is_excluded(&other.hypothesis));
    instances.retain(|instance| {
        let explains = |other| {
            confirmed_area(other) > parameters.fuller * confirmed_area(&instance.best)
                && claim(search.gallery, &parameters.claims, other, &instance.best) > 0.5
        };
        !is_partial(parameters, instance) || !others.iter().any(explains)
    });
}

fn admits(search: &Search, row: u32, pose: &Transform) -> bool {
    let shape = &search.gallery.view(row).look.shape;
    search.query.admits(search.gallery, row, pose, SLACK.max(1.0 / (shape.length() * shape.unit)))
}

/// The pose, if it lies in the ranges. A round part drifts in angle as it is aligned, and is
/// turned back into range where that fits as well.
pub fn within_ranges(
    search: &Search,
    overlay: &mut Overlay,
    row: u32,
    pose: Transform,
) -> Option<Transform> {
    if admits(search, row, &pose) {
        return Some(pose);
    }
    let ends = <[f32; 2]>::from(search.query.angle?).map(|end| angle_between(pose.angle(), end));
    let turn = if ends[0].abs() < ends[1].abs() { ends[0] } else { ends[1] };
    let turned =
        pose * Transform::affine(Rotation2::new(-turn.to_radians()).into_inner(), [0.0; 2]);
    let look = &search.gallery.view(row).look;
    let template = look.resolved(pose.scale()).next().unwrap_or(look.base());
    let mut fit = |pose| {
        vectorised!(simd => compare(simd, overlay, search.scene, look, template, pose, None)).fit()
    };
    (admits(search, row, &turned) && fit(&turned) > fit(&pose) - SAME_FIT).then_some(turned)
}
