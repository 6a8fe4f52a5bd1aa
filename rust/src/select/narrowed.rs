//! Making a narrowed search answer as a full one would.
//!
//! What is outside the names and ranges asked for is never proposed, so it cannot explain anything
//! away: the end of a bar at the wrong angle could pass for a half-hidden bar at the right one. So
//! the places of partial matches are searched once more, without limits.

use super::claims::{claim, confirmed_area};
use super::suppress::{Instance, Parameters};
use crate::align::edges::Aligner;
use crate::align::simplest::fitted;
use crate::base::error::Result;
use crate::base::simd::*;
use crate::geometry::{Fit, Place};
use crate::refine::{Verified, each};
use crate::search::{Hypothesis, Query, Search};
use crate::verify::blocks::Overlay;
use crate::verify::compare::compare;

/// The error of a fitted scale or angle: this share, and this many pixels over the instance's length.
const SLACK: f32 = 0.015;
const SLACK_PIXELS: f32 = 1.0;
/// A change of pose that costs less of the fit than this makes no difference to the object.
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
    let Query { objects, uncontested, .. } = search.query;
    if *uncontested || (objects.is_none() && !search.query.has_ranges()) {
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
    let is_excluded = |h: &Hypothesis| {
        !search.query.wants(h.object)
            || !search.query.admits(search.gallery, h.view, &h.pose, SLACK)
    };
    others.retain(|other| other.hypothesis.score > 0.0 && is_excluded(&other.hypothesis));
    instances.retain(|instance| {
        let own = &instance.best.hypothesis;
        let explains = |other: &Verified| {
            let Hypothesis { object, view, pose, score, .. } = other.hypothesis;
            let is_fuller = is_partial(parameters, instance)
                && confirmed_area(other) > parameters.fuller * confirmed_area(&instance.best);
            let is_truer_size = object == own.object
                && score > own.score + parameters.within_reach
                && search
                    .query
                    .freedom(search.gallery, view, &pose)
                    .scale
                    .is_some_and(|held| (held / pose.scale()).ln().abs() > SLACK);
            (is_fuller || is_truer_size)
                && claim(search.gallery, &parameters.claims, other, &instance.best) > 0.5
        };
        !others.iter().any(explains)
    });
}

/// Whether a hypothesis lies in the ranges, as far as its pose can be told. A fitted pose has an error
/// of its own, and a round part drifts in angle as it is aligned. So one that lies outside is admitted
/// if it is near, or if it fits as well when it is moved into the ranges.
#[simd]
pub fn is_in_range<S: Simd>(
    simd: S,
    search: &Search,
    overlay: &mut Overlay,
    hypothesis: &Hypothesis,
) -> bool {
    let (&Hypothesis { view, pose, .. }, look) = (hypothesis, search.look(hypothesis));
    let slack = SLACK + SLACK_PIXELS / (look.shape.length() * pose.scale());
    if search.query.admits(search.gallery, view, &pose, slack) {
        return true;
    }
    let template = look.fine_or_base(pose.scale());
    let mut aligner = Aligner::new(search.scene, template, &pose);
    aligner.freedom = search.query.freedom(search.gallery, view, &pose);
    let moved = fitted(simd, &aligner, Fit::Homography, pose, &[1.0, 0.6]);
    let [free, held] = [pose, moved]
        .map(|pose| compare(simd, overlay, search.scene, look, template, &pose, None).fit());
    held > free - SAME_FIT
}

/// The hypotheses that lie in the ranges, and the others.
pub fn split_by_range(search: &Search, verified: Vec<Verified>) -> Result<[Vec<Verified>; 2]> {
    if !search.query.has_ranges() {
        return Ok([verified, Vec::new()]);
    }
    let inside = each(search.control, verified.iter(), 1, |overlay, verified| {
        Some(vectorised!(simd => is_in_range(simd, search, overlay, &verified.hypothesis)))
    })?;
    let mut parts = [Vec::new(), Vec::new()];
    verified
        .into_iter()
        .zip(inside)
        .for_each(|(verified, inside)| parts[usize::from(!inside)].push(verified));
    Ok(parts)
}
