//! Non-maximum suppression: one hypothesis for each instance.
//!
//! Going from the best down, a hypothesis of whose evidence the better ones claim the share `s` keeps
//! the log odds `score - cost * s²`, and none at all once nearly all of it is claimed.

use super::claims::{self, circle, claim, claimed, confirmed_area, may_be_one_solid};
use crate::base::error::Result;
use crate::base::threads::Control;
use crate::geometry::Nearness;
use crate::geometry::circles::touching;
use crate::model::Gallery;
use crate::refine::Verified;
use crate::search::classifier::probability;

parameters! {
    Parameters {
        claims: claims::Parameters = Default::default(),
        /// With more of its evidence claimed than this, a hypothesis is the same thing again.
        same: f32 = 0.8,
        /// The log odds that a hypothesis would lose with all of its evidence claimed.
        claim_cost: f32 = 10.0,
        /// Of two views of one instance, the one that confirms this many times the area is reported.
        fuller: f32 = 1.25,
        /// The anisotropy of a face seen from 30 degrees aside.
        foreshortened: f32 = 0.07,
        /// An instance may turn out to be a mere part of a later one that is this many times as large.
        whole_to_part: f32 = 1.5,
        /// A rival further behind than these log odds needs no closer look.
        within_reach: f32 = 5.0,
    }
}

/// One thing in the scene, and what it was taken for.
pub struct Instance {
    pub best: Verified,
    /// Its log odds, less what the claims of other instances cost it.
    pub score: f32,
    /// Other objects that were found in the same place.
    pub beaten: Vec<Verified>,
}

/// The instances among the hypotheses. Each with a probability of 0.5 or more takes part even if
/// `min_score` is higher, so that raising the threshold only removes detections.
pub fn suppress(
    gallery: &Gallery,
    parameters: &Parameters,
    min_score: f32,
    verified: &[Verified],
    control: &Control,
) -> Result<Vec<Instance>> {
    let claim =
        |owner: &Verified, claimant: &Verified| claim(gallery, &parameters.claims, owner, claimant);
    let after_claim = |score: f32, share: f32| {
        if share < parameters.same {
            score - parameters.claim_cost * share * share
        } else {
            f32::NEG_INFINITY
        }
    };
    let passes = |score: f32| score.is_finite() && probability(score) >= min_score.min(0.5);
    let mut verified = Vec::from_iter(
        verified.iter().filter(|v| passes(v.hypothesis.score + parameters.within_reach)),
    );
    verified.sort_by(|a, b| b.hypothesis.score.total_cmp(&a.hypothesis.score));
    let touching =
        touching(&Vec::from_iter(verified.iter().map(|v| circle(gallery, &v.hypothesis))));
    // The instance that each hypothesis has begun or taken over, and the hypotheses that took one over.
    let (mut instances, mut begun, mut widened) =
        (Vec::<Instance>::new(), vec![None; verified.len()], Vec::new());
    let near = |begun: &[Option<usize>], index: usize| {
        let mut near =
            Vec::from_iter(touching[index].iter().filter_map(|&other| begun[other as usize]));
        near.sort_unstable();
        near.dedup();
        near
    };
    for (index, &claimant) in verified.iter().enumerate() {
        control.check()?;
        let (near, own) = (near(&begun, index), &claimant.hypothesis);
        let shares =
            Vec::from_iter(near.iter().map(|&owner| claim(&instances[owner].best, claimant)));
        let score = after_claim(own.score, shares.iter().sum());
        if passes(score) {
            for &other in &near {
                let small = &mut instances[other];
                if score > 0.0
                    && parameters.whole_to_part * small.best.hypothesis.pose.scale()
                        < own.pose.scale()
                {
                    small.score =
                        after_claim(small.score, probability(score) * claim(claimant, &small.best));
                }
            }
            begun[index] = Some(instances.len());
            instances.push(Instance { best: claimant.clone(), score, beaten: Vec::new() });
        } else if let Some(at) = shares.iter().position(|&share| share > 0.5) {
            let owner = &mut instances[near[at]];
            let first = &owner.best.hypothesis;
            if first.object != own.object && first.place().is_near(&own.place(), Nearness::RIVALS) {
                owner.beaten.push(claimant.clone());
            } else if may_be_one_solid(gallery, first, own)
                && ((own.score > 0.0
                    && confirmed_area(claimant) > parameters.fuller * confirmed_area(&owner.best))
                    || is_face_of(gallery, parameters, &owner.best, claimant))
            {
                (owner.best, begun[index]) = (claimant.clone(), Some(near[at]));
                widened.push((index, near[at]));
            }
        }
    }
    // A fuller view may now cover what had passed for another instance.
    for (index, owner) in widened {
        for later in near(&begun, index).into_iter().filter(|&later| later > owner) {
            let share = claim(&instances[owner].best, &instances[later].best);
            let later = &mut instances[later];
            later.score = later.score.min(after_claim(later.best.hypothesis.score, share));
        }
    }
    instances.retain(|instance| passes(instance.score));
    Ok(instances)
}

/// A flat face fits at any slant, and better than the whole solid does between its views. But a
/// foreshortened face has others in sight beside it, so a larger view that holds it is truer.
fn is_face_of(
    gallery: &Gallery,
    parameters: &Parameters,
    face: &Verified,
    whole: &Verified,
) -> bool {
    let (part, solid) = (&face.hypothesis, &whole.hypothesis);
    let body = Some(gallery.view(solid.view).look.base());
    part.pose.foreshortening() > parameters.foreshortened.max(solid.pose.foreshortening())
        && solid.pose.scale().powi(2) > parameters.fuller * part.pose.scale().powi(2)
        && claimed((&solid.pose, &whole.support), body, (&part.pose, &face.support))
            > parameters.same
}

#[cfg(test)]
#[path = "suppress_tests.rs"]
mod tests;
