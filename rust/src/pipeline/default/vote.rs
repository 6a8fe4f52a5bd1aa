//! From matches to votes: each match implies a pose, which the probes test.
//!
//! A test is one long chain of steps that wait for each other. So a batch of matches takes each
//! step together, and the processor works on several at once.

use super::Search;
use crate::base::simd::*;
use crate::classifier::CLASSIFIERS;
use crate::geometry::Transform;
use crate::image::Image;
use crate::kdtree::budgeted::Match;
use crate::pose::Hypothesis;
use crate::windows::origin::Origin;
use crate::windows::probes::{Probed, Probes};
use crate::windows::selection::Window;

const BATCH: usize = 16;
/// The log odds that a match needs after the probes of colours, and after those of edges.
const MIN_GLANCED: f32 = -7.0;
const MIN_PROBED: f32 = -5.7;
/// Probes read a level a little coarser than the template, since the pose is still rough.
const PROBE_BLUR: f32 = 1.15;
/// How far a vote's scale and angle may lie outside the ranges asked for: alignment will move it.
pub const SLACK: f32 = 0.2;

/// What the judge of a match reads beside the probes' measures.
pub const OF_WINDOW: [&str; 3] = ["on_outline", "slant", "rank"];
const MEASURES: usize = Probed::NAMES.len() + OF_WINDOW.len();

#[derive(Default)]
pub struct Votes {
    pub passed: Vec<Hypothesis>,
    /// For a trace: every match with its measures.
    pub measured: Vec<(Hypothesis, [f32; MEASURES])>,
}

/// A match whose pose the query admits.
struct Trial<'a> {
    origin: &'a Origin,
    probes: &'a Probes,
    pose: Transform,
    level: &'a Image,
    level_from_units: Transform,
    distance: f32,
    /// Among its window's matches.
    rank: usize,
}

impl Search<'_> {
    /// `matches` pair the `windows` of a level with `origins`.
    #[simd]
    pub(super) fn vote<S: Simd>(
        &self,
        simd: S,
        level: usize,
        windows: &[Window],
        origins: &[Origin],
        matches: &[Match],
        votes: &mut Votes,
    ) {
        let (shrink, judges) = (self.scene.pyramid.shrinks[level], &*CLASSIFIERS);
        // Log odds by which the thresholds are lowered.
        let leniency = self.effort.ln() + self.prior_at(shrink).max(-1.5);
        let (mut trials, mut glances, mut colours) = (Vec::new(), Vec::new(), Vec::new());
        let (mut aims, mut promising, mut rank) = (Vec::new(), Vec::new(), 0);
        for first in (0..matches.len()).step_by(BATCH) {
            trials.clear();
            for at in first..(first + BATCH).min(matches.len()) {
                if let Some(later) = matches.get(at + 2 * BATCH) {
                    prefetch(std::slice::from_ref(&origins[later.item as usize]));
                }
                if let Some(next) = matches.get(at + BATCH) {
                    self.index.probes[origins[next.item as usize].view as usize].prefetch_samples();
                }
                let Match { query, item, distance } = matches[at];
                rank = if at > 0 && matches[at - 1].query == query { rank + 1 } else { 0 };
                let origin = &origins[item as usize];
                let pose = origin.pose(&windows[query as usize]).resized(shrink);
                let probes = &self.index.probes[origin.view as usize];
                if self.query.wants(probes.object)
                    && self.query.admits(self.gallery, origin.view, &pose, SLACK)
                {
                    let (level, level_from_units) = self.probe_level(origin.view, &pose);
                    let distance = (distance as f32).sqrt() / 50.0;
                    trials.push(Trial {
                        origin,
                        probes,
                        pose,
                        level,
                        level_from_units,
                        distance,
                        rank,
                    });
                }
            }
            aims.clear();
            for trial in &trials {
                aims.push(trial.probes.aim(simd, trial.level, &trial.level_from_units));
            }
            glances.clear();
            for (trial, aim) in trials.iter().zip(&aims) {
                glances.push(aim.glance(trial.level));
            }
            colours.clear();
            for (trial, glance) in trials.iter().zip(&glances) {
                let measures = trial.probes.test_colours(
                    simd,
                    glance,
                    trial.origin.at(),
                    self.scene.in_colour,
                );
                colours.push(Probed { distance: trial.distance, ..measures });
            }
            promising.clear();
            for (at, measures) in colours.iter().enumerate() {
                let passes =
                    judges.glanced.log_odds(simd, measures.row()) >= MIN_GLANCED - leniency;
                promising.push((at, passes));
                promising.truncate(promising.len() - usize::from(!(passes | self.trace.is_on())));
            }
            promising.iter().for_each(|&(at, _)| trials[at].probes.prefetch_edges());
            for &(at, passes) in &promising {
                let Trial { origin, probes, pose, level, ref level_from_units, rank, .. } =
                    trials[at];
                let probed = probes.test_edges(
                    simd,
                    level,
                    level_from_units,
                    origin.at(),
                    &glances[at],
                    colours[at],
                );
                let window = [origin.on_outline.min(1), origin.slant.min(1), rank.min(2) as u8];
                let mut row = [0.0; MEASURES];
                row[..Probed::NAMES.len()].copy_from_slice(probed.row());
                row[Probed::NAMES.len()..].copy_from_slice(&window.map(f32::from));
                let score = judges.probed.log_odds(simd, &row);
                let vote =
                    Hypothesis { view: origin.view, object: probes.object, pose, score, votes: 1 };
                if passes && score >= MIN_PROBED - leniency {
                    votes.passed.push(vote);
                }
                if self.trace.is_on() {
                    votes.measured.push((vote, row));
                }
            }
        }
    }

    /// The level on which to probe a pose, and the pose there.
    #[inline(always)]
    pub(super) fn probe_level(&self, row: u32, pose: &Transform) -> (&Image, Transform) {
        let pyramid = &self.scene.pyramid;
        let level =
            pyramid.level_for(PROBE_BLUR * pose.scale() / self.index.probes[row as usize].scale);
        (&pyramid.levels[level], pose.resized(pyramid.shrinks[level].recip()))
    }
}
