//! From verified hypotheses to detections: each instance once, under the right name.

use super::Search;
use super::refine::Verified;
use crate::error::Result;
use crate::geometry::distance;
use crate::judge::probability;
use crate::pipeline::Detection;
use crate::pose::Hypothesis;
use crate::verify::blocks::Overlay;
use crate::verify::duel::{Verdict, duel};
use crate::verify::overlap::{claimed, may_touch};

/// With more of its evidence claimed than this, a hypothesis is the same thing again.
const SAME: f32 = 0.8;
/// The log odds that a hypothesis would lose with all of its evidence claimed.
const CLAIM_COST: f32 = 10.0;
/// An object this many times larger sees too little detail to explain a small one away.
const DWARFING: f32 = 2.5;
const DWARFED_CLAIM: f32 = 0.5;
/// How many of the objects that look most like a winner are tried in its place.
const RIVALS: usize = 4;
/// A rival further behind than these log odds needs no closer look.
const WITHIN_REACH: f32 = 5.0;
const TWINS_REACH: f32 = 20.0;
/// How far a detection's scale and angle may lie outside the ranges asked for: their own error.
const SLACK: f32 = 0.01;

struct Winner {
    best: Verified,
    /// What the claims of better winners cost it.
    cost: f32,
    /// Other objects that were found in the same place.
    beaten: Vec<Verified>,
}

impl Search<'_> {
    pub(super) fn decide(&self, verified: Vec<Verified>) -> Result<Vec<Detection>> {
        let winners = self.explain_away(verified)?;
        let mut detections =
            self.each(&winners, |overlay, winner| self.identify(overlay, winner))?;
        detections.sort_by(|a, b| b.0.score.total_cmp(&a.0.score));
        self.trace.list("detections", detections.iter().map(|(hypothesis, _)| hypothesis));
        Ok(detections.into_iter().map(|(_, detection)| detection).collect())
    }

    fn explain_away(&self, mut verified: Vec<Verified>) -> Result<Vec<Winner>> {
        let passes = |score: f32| probability(score) >= self.query.min_score;
        verified.retain(|v| passes(v.hypothesis.score + WITHIN_REACH));
        verified.sort_by(|a, b| b.hypothesis.score.total_cmp(&a.hypothesis.score));
        let mut winners: Vec<Winner> = Vec::new();
        for claimant in verified {
            self.control.check()?;
            let shares: Vec<f32> =
                winners.iter().map(|owner| self.claim(&owner.best, &claimant)).collect();
            let share = shares.iter().sum::<f32>();
            let cost = tune!("CLAIM_COST", CLAIM_COST) * share * share;
            if share < SAME && passes(claimant.hypothesis.score - cost) {
                // A small winner may turn out to be a mere part of this one.
                winners.retain_mut(|small| {
                    if 1.5 * small.best.hypothesis.pose.scale() > claimant.hypothesis.pose.scale() {
                        return true;
                    }
                    let share = self.claim(&claimant, &small.best);
                    small.cost += tune!("CLAIM_COST", CLAIM_COST) * share * share;
                    share < SAME && passes(small.best.hypothesis.score - small.cost)
                });
                winners.push(Winner { best: claimant, cost, beaten: Vec::new() });
            } else if let Some((owner, _)) =
                winners.iter_mut().zip(shares).find(|&(_, share)| share > 0.5)
                && coincide(&owner.best.hypothesis, &claimant.hypothesis)
            {
                owner.beaten.push(claimant);
            }
        }
        Ok(winners)
    }

    fn claim(&self, owner: &Verified, claimant: &Verified) -> f32 {
        let (a, b) = (&owner.hypothesis, &claimant.hypothesis);
        if !may_touch(
            (&a.pose, self.look(a).shape.length()),
            (&b.pose, self.look(b).shape.length()),
        ) {
            return 0.0;
        }
        let body = (a.object == b.object).then(|| self.look(a).base());
        let share = claimed((&a.pose, &owner.support), body, (&b.pose, &claimant.support));
        if a.pose.scale() > DWARFING * b.pose.scale() { DWARFED_CLAIM * share } else { share }
    }

    /// Tries other objects in a winner's place, unwanted ones too, and reports whichever stands.
    fn identify(&self, overlay: &mut Overlay, winner: &Winner) -> Option<(Hypothesis, Detection)> {
        let first = &winner.best.hypothesis;
        let floor = (first.score - WITHIN_REACH).min(0.0).max(-2.0);
        let rivals = self.gallery.rivals(first.view, RIVALS).into_iter().filter_map(|row| {
            if self.query.uncontested && !self.query.wants(self.gallery.view(row).object) {
                return None;
            }
            let (rival, _) =
                self.as_view(overlay, first, row).filter(|(rival, _)| rival.score > floor - 1.0)?;
            let [ours, theirs] = [first.view, row].map(|row| self.gallery.view(row).viewpoint);
            let between = |axis: usize| {
                Some(winner.best.viewpoint[axis] - ours[axis])
                    .filter(|gap| gap.is_finite())
                    .unwrap_or(0.0)
            };
            let viewpoint = [(theirs[0] + between(0)).rem_euclid(360.0), theirs[1] + between(1)];
            vectorised!(simd => self.finish(simd, overlay, &rival, viewpoint))
        });
        let rivals: Vec<Verified> = rivals.collect();
        let (mut best, mut alike, mut tried) = (&winner.best, Vec::new(), vec![first.object]);
        for rival in
            rivals.iter().chain(&winner.beaten).filter(|rival| rival.hypothesis.score > floor)
        {
            let (ours, theirs) = (&best.hypothesis, &rival.hypothesis);
            let lead = ours.score - theirs.score;
            // A marking that has drifted costs its own view more than it costs a twin without one.
            let twins = self.gallery.are_twins(ours.view, theirs.view);
            let reach = if twins { TWINS_REACH } else { WITHIN_REACH };
            if tried.contains(&theirs.object) || lead > reach {
                continue;
            }
            tried.push(theirs.object);
            match duel(
                self.scene,
                [(self.look(ours), &ours.pose), (self.look(theirs), &theirs.pose)],
            ) {
                Verdict::First if lead > -reach => {}
                Verdict::Alike if lead.abs() < WITHIN_REACH => alike.push(rival),
                Verdict::Unclear | Verdict::Alike if lead >= 0.0 => {}
                _ => (best, alike) = (rival, Vec::new()),
            }
        }
        // Of equals, report one that was asked for.
        if !self.query.wants(best.hypothesis.object) {
            let wanted =
                alike.iter().position(|rival| self.query.wants(rival.hypothesis.object))?;
            std::mem::swap(&mut best, &mut alike[wanted]);
        }
        let pose = vectorised!(simd => self.polish(simd, best));
        let hypothesis = Hypothesis {
            pose,
            score: best.hypothesis.score.max(first.score) - winner.cost,
            ..best.hypothesis
        };
        let detection = Detection {
            view: hypothesis.view,
            score: probability(hypothesis.score),
            visible: best.support.visible,
            pose,
            viewpoint: best.viewpoint,
            look_alikes: alike.iter().map(|rival| rival.hypothesis.view).collect(),
        };
        self.query
            .admits(self.gallery, hypothesis.view, &pose, SLACK)
            .then_some((hypothesis, detection))
    }
}

/// Whether two objects are in one place, at one size.
fn coincide(a: &Hypothesis, b: &Hypothesis) -> bool {
    let ratio = a.pose.scale() / b.pose.scale();
    a.object != b.object
        && (0.8..1.25).contains(&ratio)
        && distance(a.pose.centre(), b.pose.centre()) < 8.0 * a.pose.scale()
}
