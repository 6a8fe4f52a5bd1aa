//! From winners to detections: each under the right name, with its look-alikes.

use super::Search;
use super::refine::Verified;
use super::winners::{WITHIN_REACH, Winner};
use crate::error::Result;

use crate::judge::probability;
use crate::pipeline::Detection;
use crate::pose::Hypothesis;
use crate::verify::blocks::Overlay;
use crate::verify::duel::{Verdict, duel};

/// How many of the objects that look most like a winner are tried in its place.
const RIVALS: usize = 4;
/// As [`WITHIN_REACH`], between views that differ only in a detail.
const TWINS_REACH: f32 = 20.0;
/// How far a detection's scale and angle may lie outside the ranges asked for: their own error.
const SLACK: f32 = 0.01;

impl Search<'_> {
    pub(super) fn decide(&self, verified: Vec<Verified>) -> Result<Vec<Detection>> {
        let winners = self.winners(verified)?;
        let mut detections =
            self.each(&winners, |overlay, winner| self.identify(overlay, winner))?;
        detections.sort_by(|a, b| b.0.score.total_cmp(&a.0.score));
        self.trace.list("detections", detections.iter().map(|(hypothesis, _)| hypothesis));
        Ok(detections.into_iter().map(|(_, detection)| detection).collect())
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
            score: winner.score + (best.hypothesis.score - first.score).max(0.0),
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
        (detection.score >= self.query.min_score
            && self.query.admits(self.gallery, hypothesis.view, &pose, SLACK))
        .then_some((hypothesis, detection))
    }
}
