//! The places that the exact search leaves in doubt, and what it says of each.

use super::bounds::{Bounds, Boxes};
use super::pool::Pool;
use crate::refine::{Refined, Verified};
use crate::search::{Detection, Hypothesis, Search};
use crate::select::claims::claimed;
use crate::verify::contradiction::Contradiction;

parameters! {
    Parameters {
        /// The log odds that a hypothesis gains in the order of places for having been verified,
        /// compared and aligned.
        bonus: [f32; 3] = [4.0, 1.5, 0.0],
        /// Hypotheses whose boxes overlap by more than this are one place.
        same_place: f32 = 0.35,
        /// A box with more than this share in a sure instance's is explained by that instance.
        explained: f32 = 0.7,
        /// So is a hypothesis with more than this share of its evidence on that instance's.
        borrowed: f32 = 0.5,
    }
}

/// A hypothesis speaks for a box that it overlaps by more than this.
const SAME_INSTANCE: f32 = 0.5;
/// The log odds of each stage where it has no hypothesis, and the most that count.
const MIN_ODDS: [f32; 3] = [-8.0, -10.0, -12.0];
const MAX_ODDS: f32 = 6.0;
const NOMINEES: usize = 6;

#[derive(Clone, Copy)]
pub struct Boxed {
    pub hypothesis: Hypothesis,
    pub bounds: Bounds,
}

impl Boxed {
    pub fn new(search: &Search, hypothesis: Hypothesis) -> Self {
        Self { hypothesis, bounds: Bounds::of(search, &hypothesis) }
    }
}

pub struct DoubtfulPlaces<'a> {
    parameters: &'a Parameters,
    /// The verified, compared and aligned hypotheses, best first, each with its stage in that order.
    hypotheses: Boxes<(usize, Boxed)>,
    pub verified: Boxes<&'a Verified>,
    /// Also those that are not reported, as of an object that the query leaves out.
    pub sure: Boxes<Boxed>,
}

impl<'a> DoubtfulPlaces<'a> {
    /// A verified hypothesis above `sure` explains its place even if it did not become a detection:
    /// it fits well, and what then spoke against it is beyond a tolerant look.
    pub fn new(
        search: &Search,
        parameters: &'a Parameters,
        refined: &'a Refined,
        kept: &[(Boxed, Detection)],
        sure: f32,
    ) -> Self {
        let verified = Vec::from_iter(refined.verified.iter().map(|each| each.hypothesis));
        let stages = [&verified, &refined.compared, &refined.aligned].into_iter().enumerate();
        let mut hypotheses = Vec::from_iter(stages.flat_map(|(stage, hypotheses)| {
            hypotheses.iter().map(move |&each| (stage, Boxed::new(search, each)))
        }));
        let rank =
            |(stage, boxed): &(usize, Boxed)| boxed.hypothesis.score + parameters.bonus[*stage];
        hypotheses.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        let mut explained = Boxes::from_iter(kept.iter().map(|(boxed, _)| (boxed.bounds, *boxed)));
        for &(stage, boxed) in &hypotheses {
            let is_sure = stage == 0 && boxed.hypothesis.score >= sure;
            if is_sure && explained.overlapping(&boxed.bounds, SAME_INSTANCE).next().is_none() {
                explained.push(boxed.bounds, boxed);
            }
        }
        let verified =
            refined.verified.iter().map(|each| (Bounds::of(search, &each.hypothesis), each));
        let hypotheses = hypotheses.into_iter().map(|each| (each.1.bounds, each)).collect();
        Self { parameters, hypotheses, verified: verified.collect(), sure: explained }
    }

    /// The greatest share of a box that one sure instance covers.
    pub fn covered(&self, bounds: &Bounds) -> f32 {
        self.sure.touching(bounds).map(|sure| bounds.within(&sure.bounds)).fold(0.0, f32::max)
    }

    pub fn is_explained(&self, bounds: &Bounds) -> bool {
        self.sure.touching(bounds).any(|Boxed { bounds: sure, .. }| {
            bounds.within(sure) > self.parameters.explained || bounds.overlap(sure) > SAME_INSTANCE
        })
    }

    /// The best hypothesis of each place that no sure instance explains, best first.
    pub fn in_order(&self, pool: &Pool) -> impl Iterator<Item = Boxed> {
        let mut taken = Boxes::default();
        self.hypotheses.iter().map(|&(_, boxed)| boxed).filter(
            move |Boxed { hypothesis, bounds }| {
                let is_new = pool.admits(hypothesis.view)
                    && taken.overlapping(bounds, self.parameters.same_place).next().is_none()
                    && !self.is_explained(bounds);
                if is_new {
                    taken.push(*bounds, ());
                }
                is_new
            },
        )
    }

    /// The seed's view, and the best others that the exact search proposed in its place.
    pub fn nominees(&self, seed: &Boxed) -> Vec<u32> {
        let mut rows = vec![seed.hypothesis.view];
        for (_, Boxed { hypothesis, .. }) in
            self.hypotheses.overlapping(&seed.bounds, self.parameters.same_place)
        {
            if !rows.contains(&hypothesis.view) {
                rows.push(hypothesis.view);
                if rows.len() == NOMINEES {
                    break;
                }
            }
        }
        rows
    }

    /// The best verified hypothesis for the same instance.
    fn exact(&self, look: &Boxed) -> Option<&'a Verified> {
        let same = self.verified.overlapping(&look.bounds, SAME_INSTANCE);
        let own = same.filter(|other| other.hypothesis.object == look.hypothesis.object);
        own.max_by(|a, b| a.hypothesis.score.total_cmp(&b.hypothesis.score)).copied()
    }

    /// That of [`Self::exact`], or all zeros.
    pub fn contradiction(&self, look: &Boxed) -> Contradiction {
        self.exact(look).map(|found| found.contradiction).unwrap_or_default()
    }

    /// Whether [`Self::exact`] rests on a part of a `sure` instance, as a key does that is turned about
    /// the head of a true one.
    pub fn is_borrowed(&self, look: &Boxed, sure: f32) -> bool {
        let Some(own) = self.exact(look).filter(|own| own.hypothesis.score < sure) else {
            return false;
        };
        self.verified.touching(&look.bounds).any(|other| {
            let evidence = [other, &own].map(|each| (&each.hypothesis.pose, &each.support));
            other.hypothesis.score >= sure
                && claimed(evidence[0], None, evidence[1]) > self.parameters.borrowed
        })
    }

    /// The best log odds of each stage in a box, among the objects that count.
    pub fn best_odds(&self, bounds: &Bounds, counts: impl Fn(u32) -> bool) -> [f32; 3] {
        let mut best = MIN_ODDS;
        for (stage, other) in self.hypotheses.overlapping(bounds, SAME_INSTANCE) {
            if counts(other.hypothesis.object) {
                best[*stage] = best[*stage].max(other.hypothesis.score.min(MAX_ODDS));
            }
        }
        best
    }
}
