//! From winners to detections: each under the right name, with its look-alikes.

use super::Search;
use super::verify::Verified;
use super::winners::{WITHIN_REACH, Winner};
use crate::base::error::Result;
use crate::classifier::probability;
use crate::pipeline::Detection;
use crate::pose::Hypothesis;
use crate::verify::blocks::Overlay;
use crate::verify::duel::{Verdict, duel};

/// How many of the objects that look most like a winner are tried in its place.
const RIVALS: usize = 4;
/// As [`WITHIN_REACH`], between views that differ only in a detail.
const TWINS_REACH: f32 = 20.0;

/// By how many stops the exposures of a view and a scene commonly differ.
const EXPOSURE_STOPS: f32 = 0.8;
/// Lightness below this is all as black.
const BLACK: f32 = 0.04;

impl Search<'_> {
    pub(super) fn decide(&self, winners: Vec<Winner>) -> Result<Vec<Detection>> {
        let mut detections =
            self.each(winners.iter(), 1, |overlay, winner| self.identify(overlay, winner))?;
        detections.sort_by(|a, b| b.0.score.total_cmp(&a.0.score));
        self.trace.list("detections", detections.iter().map(|(hypothesis, _)| hypothesis));
        Ok(detections.into_iter().map(|(_, detection)| detection).collect())
    }

    /// A black part and a white one of the same shape differ only by a gain, which every comparison
    /// ignores. Between such equals, the exposure decides, if it clearly suits some and not others.
    fn tell_by_lightness<'v>(&self, best: &mut &'v Verified, alike: &mut Vec<&'v Verified>) {
        if alike.is_empty() {
            return;
        }
        let stops_off = |verified: &Verified| {
            let (shape, pose) = (&self.look(&verified.hypothesis).shape, verified.hypothesis.pose);
            ((self.pixels.lightness(shape.samples.places(pose)) + BLACK)
                / (shape.lightness + BLACK))
                .log2()
                .abs()
        };
        let least = alike.iter().map(|rival| stops_off(rival)).fold(stops_off(best), f32::min);
        if least < EXPOSURE_STOPS {
            alike.insert(0, best);
            alike.retain(|equal| stops_off(equal) < least + EXPOSURE_STOPS);
            *best = alike.remove(0);
        }
    }

    /// Tries other objects in a winner's place, unwanted ones too, and reports whichever stands.
    fn identify(&self, overlay: &mut Overlay, winner: &Winner) -> Option<(Hypothesis, Detection)> {
        let first = &winner.best.hypothesis;
        let floor = (first.score - WITHIN_REACH).clamp(-2.0, 0.0);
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
        let mut drawn = None;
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
            let pair = [(self.look(ours), &ours.pose), (self.look(theirs), &theirs.pose)];
            match vectorised!(simd => duel(simd, self.scene, pair, &mut drawn)) {
                Verdict::First if lead > -reach => {}
                Verdict::Alike if lead.abs() < WITHIN_REACH => alike.push(rival),
                Verdict::Unclear | Verdict::Alike if lead >= 0.0 => {}
                _ => (best, alike, drawn) = (rival, Vec::new(), None),
            }
        }
        self.tell_by_lightness(&mut best, &mut alike);
        // Of equals, report one that was asked for.
        if !self.query.wants(best.hypothesis.object) {
            let wanted =
                alike.iter().position(|rival| self.query.wants(rival.hypothesis.object))?;
            std::mem::swap(&mut best, &mut alike[wanted]);
        }
        let pose = vectorised!(simd => self.polish(simd, best));
        let pose = self.within_ranges(overlay, best.hypothesis.view, pose)?;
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
        (detection.score >= self.query.min_score).then_some((hypothesis, detection))
    }
}
