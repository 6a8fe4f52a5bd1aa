//! Non-maximum suppression: one hypothesis for each instance.
//!
//! Going from the best down, a hypothesis of whose evidence the better ones claim the share `s` keeps
//! the log odds `score - cost * s²`, and none at all once nearly all of it is claimed.

use super::claims::{self, anisotropy, claim, claimed, confirmed_area, may_be_one_solid};
use crate::base::error::Result;
use crate::geometry::Nearness;
use crate::refine::Verified;
use crate::search::Search;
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

/// Whatever is likelier than not takes part, so that a higher threshold only removes detections.
pub fn suppress(
    search: &Search,
    parameters: &Parameters,
    mut verified: Vec<Verified>,
) -> Result<Vec<Instance>> {
    let claim = |owner: &Verified, claimant: &Verified| {
        claim(search.gallery, &parameters.claims, owner, claimant)
    };
    let after_claim = |score: f32, share: f32| {
        if share < parameters.same {
            score - parameters.claim_cost * share * share
        } else {
            f32::NEG_INFINITY
        }
    };
    let passes =
        |score: f32| score.is_finite() && probability(score) >= search.query.min_score.min(0.5);
    verified.retain(|v| passes(v.hypothesis.score + parameters.within_reach));
    verified.sort_by(|a, b| b.hypothesis.score.total_cmp(&a.hypothesis.score));
    let (mut instances, mut widened) = (Vec::<Instance>::new(), Vec::new());
    for claimant in verified {
        search.control.check()?;
        let shares: Vec<f32> =
            instances.iter().map(|owner| claim(&owner.best, &claimant)).collect();
        let score = after_claim(claimant.hypothesis.score, shares.iter().sum());
        if passes(score) {
            let is_small = |other: &&mut Instance| {
                score > 0.0
                    && parameters.whole_to_part * other.best.hypothesis.pose.scale()
                        < claimant.hypothesis.pose.scale()
            };
            for small in instances.iter_mut().filter(is_small) {
                small.score =
                    after_claim(small.score, probability(score) * claim(&claimant, &small.best));
            }
            instances.push(Instance { best: claimant, score, beaten: Vec::new() });
        } else if let Some(index) = shares.iter().position(|&share| share > 0.5) {
            let owner = &mut instances[index];
            let (first, second) = (&owner.best.hypothesis, &claimant.hypothesis);
            if first.object != second.object
                && first.place().is_near(&second.place(), Nearness::RIVALS)
            {
                owner.beaten.push(claimant);
            } else if may_be_one_solid(search.gallery, first, second)
                && second.score > 0.0
                && (confirmed_area(&claimant) > parameters.fuller * confirmed_area(&owner.best)
                    || is_face_of(search, parameters, &owner.best, &claimant))
            {
                owner.best = claimant;
                widened.push(index);
            }
        }
    }
    // A fuller view may now cover what had passed for another instance.
    for index in widened {
        for later in index + 1..instances.len() {
            let share = claim(&instances[index].best, &instances[later].best);
            let later = &mut instances[later];
            later.score = later.score.min(after_claim(later.best.hypothesis.score, share));
        }
    }
    instances.retain(|instance| passes(instance.score));
    Ok(instances)
}

/// A flat face fits at any slant, and better than the whole solid does between its views. But a
/// foreshortened face has others in sight beside it, so a larger view that holds it is truer.
fn is_face_of(search: &Search, parameters: &Parameters, face: &Verified, whole: &Verified) -> bool {
    let (part, solid) = (&face.hypothesis, &whole.hypothesis);
    let body = Some(search.look(solid).base());
    anisotropy(part) > parameters.claims.foreshortened.max(anisotropy(solid))
        && solid.pose.scale().powi(2) > parameters.fuller * part.pose.scale().powi(2)
        && claimed((&solid.pose, &whole.support), body, (&part.pose, &face.support))
            > parameters.same
}
