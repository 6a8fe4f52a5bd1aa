//! Choosing one hypothesis for each instance, by letting the better explain the worse away.

use super::Search;
use super::verify::Verified;
use crate::base::error::Result;
use crate::classifier::probability;
use crate::geometry::{distance, length};
use crate::pose::Hypothesis;
use crate::verify::overlap::{claimed, may_touch};

/// With more of its evidence claimed than this, a hypothesis is the same thing again.
const SAME: f32 = 0.8;
/// The log odds that a hypothesis would lose with all of its evidence claimed.
const CLAIM_COST: f32 = 10.0;
/// Another view of the same solid may fit another of its faces, and then overlaps it only a little.
const OTHER_FACE: f32 = 2.5;
const ADJOINING_FACE: f32 = 7.0;
/// The anisotropy of a face seen from 30 degrees aside.
const LEANING: f32 = 0.07;
const LIKE_VIEWS: usize = 4;
/// A view of one face lies inside a view of the whole solid. So does a twin that stands in front,
/// which makes this claim a weak one.
const ENCLOSED_FACE: f32 = 0.75;
/// Of two views of one instance, the one that confirms this many times the area is reported.
pub const FULLER: f32 = 1.25;
/// An object this many times larger sees too little detail to explain a small one away.
const DWARFING: f32 = 2.5;
const DWARFED_CLAIM: f32 = 0.5;
/// A rival further behind than these log odds needs no closer look.
pub const WITHIN_REACH: f32 = 5.0;

pub struct Winner {
    pub best: Verified,
    /// Its log odds, less what the claims of other winners cost it.
    pub score: f32,
    /// Other objects that were found in the same place.
    pub beaten: Vec<Verified>,
}

impl Search<'_> {
    /// Whatever is likelier than not takes part, so that a higher threshold only removes detections.
    pub(super) fn winners(&self, mut verified: Vec<Verified>) -> Result<Vec<Winner>> {
        let passes =
            |score: f32| score.is_finite() && probability(score) >= self.query.min_score.min(0.5);
        verified.retain(|v| passes(v.hypothesis.score + WITHIN_REACH));
        verified.sort_by(|a, b| b.hypothesis.score.total_cmp(&a.hypothesis.score));
        let (mut winners, mut widened) = (Vec::<Winner>::new(), Vec::new());
        for claimant in verified {
            self.control.check()?;
            let shares: Vec<f32> =
                winners.iter().map(|owner| self.claim(&owner.best, &claimant)).collect();
            let score = after_claim(claimant.hypothesis.score, shares.iter().sum());
            if passes(score) {
                // A small winner may turn out to be a mere part of this one.
                let is_small = |other: &&mut Winner| {
                    score > 0.0
                        && 1.5 * other.best.hypothesis.pose.scale()
                            < claimant.hypothesis.pose.scale()
                };
                for small in winners.iter_mut().filter(is_small) {
                    small.score = after_claim(
                        small.score,
                        probability(score) * self.claim(&claimant, &small.best),
                    );
                }
                winners.push(Winner { best: claimant, score, beaten: Vec::new() });
            } else if let Some(index) = shares.iter().position(|&share| share > 0.5) {
                let owner = &mut winners[index];
                let (first, second) = (&owner.best.hypothesis, &claimant.hypothesis);
                if coincide(first, second) {
                    owner.beaten.push(claimant);
                } else if self.may_be_one_solid(first, second)
                    && second.score > 0.0
                    && (confirmed_area(&claimant) > FULLER * confirmed_area(&owner.best)
                        || self.is_face_of(&owner.best, &claimant))
                {
                    owner.best = claimant;
                    widened.push(index);
                }
            }
        }
        // A fuller view may now cover what had passed for another instance.
        for (index, later) in widened
            .into_iter()
            .flat_map(|index| (index + 1..winners.len()).map(move |later| (index, later)))
            .collect::<Vec<_>>()
        {
            let share = self.claim(&winners[index].best, &winners[later].best);
            winners[later].score =
                winners[later].score.min(after_claim(winners[later].best.hypothesis.score, share));
        }
        winners.retain(|winner| passes(winner.score));
        Ok(winners)
    }

    /// The share of the claimant's evidence that the owner accounts for.
    pub(super) fn claim(&self, owner: &Verified, claimant: &Verified) -> f32 {
        let (a, b) = (&owner.hypothesis, &claimant.hypothesis);
        if !may_touch(
            (&a.pose, self.look(a).shape.length()),
            (&b.pose, self.look(b).shape.length()),
        ) {
            return 0.0;
        }
        let share = |owner: &Verified, claimant: &Verified| {
            let body = (a.object == b.object).then(|| self.look(&owner.hypothesis).base());
            claimed(
                (&owner.hypothesis.pose, &owner.support),
                body,
                (&claimant.hypothesis.pose, &claimant.support),
            )
        };
        if self.may_be_one_solid(a, b) {
            // Unlike views that both lean and touch are two faces of one box.
            let faces = lean(a).min(lean(b)) > LEANING
                && !self.gallery.likest(a.view, LIKE_VIEWS).contains(&b.view);
            (if faces { ADJOINING_FACE } else { OTHER_FACE } * share(owner, claimant))
                .max(ENCLOSED_FACE * share(claimant, owner))
        } else if a.pose.scale() > DWARFING * b.pose.scale() {
            DWARFED_CLAIM * share(owner, claimant)
        } else {
            share(owner, claimant)
        }
    }

    /// A flat face fits at any slant, and better than the whole solid does between its views. But a face
    /// that leans has others in sight beside it, so a larger view that holds it and leans less is truer.
    fn is_face_of(&self, face: &Verified, whole: &Verified) -> bool {
        let (part, solid) = (&face.hypothesis, &whole.hypothesis);
        let body = Some(self.look(solid).base());
        lean(part) > LEANING.max(lean(solid))
            && solid.pose.scale().powi(2) > FULLER * part.pose.scale().powi(2)
            && claimed((&solid.pose, &whole.support), body, (&part.pose, &face.support)) > SAME
    }

    /// Whether these are different views of one object, at about one distance.
    fn may_be_one_solid(&self, a: &Hypothesis, b: &Hypothesis) -> bool {
        let zoom =
            |hypothesis: &Hypothesis| hypothesis.pose.scale() / self.look(hypothesis).shape.unit;
        a.object == b.object && a.view != b.view && (0.7..1.4).contains(&(zoom(a) / zoom(b)))
    }
}

fn lean(hypothesis: &Hypothesis) -> f32 {
    length(hypothesis.pose.anisotropy())
}

fn after_claim(score: f32, share: f32) -> f32 {
    if share < SAME { score - CLAIM_COST * share * share } else { f32::NEG_INFINITY }
}

pub fn confirmed_area(verified: &Verified) -> f32 {
    verified.support.visible * verified.hypothesis.pose.scale().powi(2)
}

/// Whether two objects are in one place, at one size.
fn coincide(a: &Hypothesis, b: &Hypothesis) -> bool {
    let ratio = a.pose.scale() / b.pose.scale();
    a.object != b.object
        && (0.8..1.25).contains(&ratio)
        && distance(a.pose.centre(), b.pose.centre()) < 8.0 * a.pose.scale()
}
