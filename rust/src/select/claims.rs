//! Explaining away: a place in the scene speaks for one object only.
//!
//! Boxes say little here, since parts overlap and small objects stand before large ones. What
//! counts is how much of the evidence for a hypothesis a better one has claimed already: of its met
//! edge points and confirmed blocks, the share `(claimed + 0.5) / (all + 0.5)` that the other's
//! support reaches.

use crate::geometry::{Point, Transform, distance};
use crate::model::{Gallery, Template};
use crate::refine::Verified;
use crate::search::Hypothesis;
use crate::verify::support::Support;

parameters! {
    Parameters {
        /// Another view of the same solid may fit another of its faces, and then overlaps it only a
        /// little. So its claim counts this many times.
        other_face: f32 = 2.5,
        /// An object this many times larger sees too little detail to explain a small one away in full.
        dwarfing: f32 = 2.5,
        dwarfed_claim: f32 = 0.5,
    }
}

/// The share of the claimant's evidence that the owner accounts for.
pub fn claim(
    gallery: &Gallery,
    parameters: &Parameters,
    owner: &Verified,
    claimant: &Verified,
) -> f32 {
    let (a, b) = (&owner.hypothesis, &claimant.hypothesis);
    let look = |hypothesis: &Hypothesis| &gallery.view(hypothesis.view).look;
    let [(here, reach), (there, other_reach)] =
        [a, b].map(|hypothesis| circle(gallery, hypothesis));
    if distance(here, there) >= reach + other_reach {
        return 0.0;
    }
    let share = |owner: &Verified, claimant: &Verified| {
        let body = (a.object == b.object).then(|| look(&owner.hypothesis).base());
        claimed(
            (&owner.hypothesis.pose, &owner.support),
            body,
            (&claimant.hypothesis.pose, &claimant.support),
        )
    };
    if may_be_one_solid(gallery, a, b) {
        parameters.other_face * share(owner, claimant)
    } else if a.view != b.view && gallery.source(a.view) == gallery.source(b.view) {
        // Variants of a view, such as a crop and its foreground, are one picture, so either may hold the other.
        share(owner, claimant).max(share(claimant, owner))
    } else if a.pose.scale() > parameters.dwarfing * b.pose.scale() {
        parameters.dwarfed_claim * share(owner, claimant)
    } else {
        share(owner, claimant)
    }
}

/// Whether these are different views of one object, at about one distance.
pub fn may_be_one_solid(gallery: &Gallery, a: &Hypothesis, b: &Hypothesis) -> bool {
    let zoom = |h: &Hypothesis| h.pose.scale() / gallery.view(h.view).look.shape.unit;
    a.object == b.object
        && gallery.source(a.view) != gallery.source(b.view)
        && (0.7..1.4).contains(&(zoom(a) / zoom(b)))
}

pub fn confirmed_area(verified: &Verified) -> f32 {
    verified.support.visible * verified.hypothesis.pose.scale().powi(2)
}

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
    let is_claimed = |point: &&Point| {
        let at = owner_from_claimant.apply(**point);
        owner.1.reaches(at) || body.is_some_and(|body| body.colour_at(at).is_some())
    };
    let points = claimant.1.edges.iter().chain(claimant.1.blocks.iter().step_by(2));
    (points.clone().filter(is_claimed).count() as f32 + 0.5) / (points.count() as f32 + 0.5)
}

/// The centre and radius of a circle that holds all of an instance.
pub fn circle(gallery: &Gallery, hypothesis: &Hypothesis) -> (Point, f32) {
    (
        hypothesis.pose.centre(),
        0.65 * gallery.view(hypothesis.view).look.shape.length() * hypothesis.pose.scale(),
    )
}
