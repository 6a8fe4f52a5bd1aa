//! Explaining away: a place in the scene speaks for one object only.
//!
//! Boxes say little here, since parts overlap and small objects stand before large ones. What
//! counts is how much of the evidence for a hypothesis a better one has claimed already.

use super::features::Support;
use crate::geometry::{Point, Transform, distance};
use crate::model::Template;

/// Units within which a confirmed block, and a met edge, claim a place.
const BLOCK_REACH: f32 = 3.0;
const EDGE_REACH: f32 = 2.5;

/// The share of the evidence of `claimant` that lies on the evidence of `owner`, or within `body`.
///
/// The body is the owner's template if both are the same object. A solid seen between its views is
/// confirmed only in part, and another of its views would otherwise take the rest.
pub fn claimed(
    owner: (&Transform, &Support),
    body: Option<&Template>,
    claimant: (&Transform, &Support),
) -> f32 {
    let owner_from_claimant = owner.0.inverse() * *claimant.0;
    let within = |places: &[Point], at: Point, reach: f32| {
        places.iter().fold(false, |any, place| {
            any | ((place[0] - at[0]).powi(2) + (place[1] - at[1]).powi(2) < reach * reach)
        })
    };
    let is_claimed = |point: &&Point| {
        let at = owner_from_claimant.apply(**point);
        body.is_some_and(|body| body.covers(at))
            || within(&owner.1.blocks, at, BLOCK_REACH)
            || within(&owner.1.edges, at, EDGE_REACH)
    };
    let points = claimant.1.edges.iter().chain(claimant.1.blocks.iter().step_by(2));
    (points.clone().filter(is_claimed).count() as f32 + 0.5) / (points.count() as f32 + 0.5)
}

/// Whether circles around two objects, of these lengths in units, meet.
pub fn may_touch(a: (&Transform, f32), b: (&Transform, f32)) -> bool {
    distance(a.0.centre(), b.0.centre()) < 0.65 * (a.1 * a.0.scale() + b.1 * b.0.scale())
}
