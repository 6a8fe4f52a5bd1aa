//! From matches to votes: each match implies a pose, which the probes test.
//!
//! The classifier `glanced` reads the probes of colours, and dismisses most matches. For the rest the
//! edges are probed too, and the log odds of the classifier `probed` are the vote's score.
//!
//! A test is one long chain of steps that wait for each other. So a batch of matches takes each
//! step together, and the processor works on several at once.

use crate::base::simd::*;
use crate::geometry::Transform;
use crate::image::Image;
use crate::kdtree::budgeted::Match;
use crate::search::trace::named;
use crate::search::{Hypothesis, Search};
use crate::windows::origin::Origin;
use crate::windows::probes::{Probed, Probes};
use crate::windows::selection::Window;

const BATCH: usize = 16;

parameters! {
    Parameters {
        /// The log odds that a match needs after the probes of colours, and after those of edges.
        min_glanced: f32 = -5.5,
        min_probed: f32 = -4.3,
        /// Coarse levels have few windows, so the thresholds fall by this much over each of two octaves.
        odds_per_octave: f32 = 0.7,
        /// How far a vote's scale and angle may lie outside the ranges asked for: alignment will move it.
        slack: f32 = 0.2,
    }
}

/// What the classifier of a match reads beside the probes' features.
const OF_WINDOW: [&str; 3] = ["on_outline", "slant", "rank"];
const FEATURES: usize = Probed::NAMES.len() + OF_WINDOW.len();

/// What the classifier `probed` reads.
pub fn features() -> Vec<String> {
    named(&[Probed::NAMES, &OF_WINDOW].concat())
}

/// `matches` pair the `windows` of a level with `origins`.
pub struct Matched<'a> {
    pub level: usize,
    pub windows: &'a [Window],
    pub origins: &'a [Origin],
    pub matches: &'a [Match],
}

#[derive(Default)]
pub struct Votes {
    pub passed: Vec<Hypothesis>,
    /// For a trace: every match with its features.
    pub measured: Vec<(Hypothesis, [f32; FEATURES])>,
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

#[simd]
pub fn vote<S: Simd>(
    simd: S,
    search: &Search,
    parameters: &Parameters,
    matched: Matched,
    votes: &mut Votes,
) {
    let Matched { level, windows, origins, matches } = matched;
    let shrink = search.scene.pyramid.shrinks[level];
    // Log odds by which the thresholds are lowered.
    let leniency = search.effort.ln() + parameters.odds_per_octave * shrink.log2().min(2.0);
    let (mut trials, mut glances, mut colours) = (Vec::new(), Vec::new(), Vec::new());
    let (mut aims, mut promising, mut rank) = (Vec::new(), Vec::new(), 0);
    let has_ranges = search.query.has_ranges();
    for first in (0..matches.len()).step_by(BATCH) {
        trials.clear();
        for at in first..(first + BATCH).min(matches.len()) {
            if let Some(next) = matches.get(at + BATCH) {
                search.index.probes[origins[next.item as usize].view as usize].prefetch_samples();
            }
            let Match { query, item, distance } = matches[at];
            rank = if at > 0 && matches[at - 1].query == query { rank + 1 } else { 0 };
            let origin = &origins[item as usize];
            let pose = origin.pose(&windows[query as usize]).resized(shrink);
            let probes = &search.index.probes[origin.view as usize];
            let admits =
                || search.query.admits(search.gallery, origin.view, &pose, parameters.slack);
            if search.query.wants(probes.object) && (!has_ranges || admits()) {
                let (level, level_from_units) =
                    probes.level(&search.scene.pyramid, &pose, origin.scale() * shrink);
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
            let features =
                trial.probes.test_colours(simd, glance, trial.origin.at(), search.scene.in_colour);
            colours.push(Probed { distance: trial.distance, ..features });
        }
        promising.clear();
        for (at, features) in colours.iter().enumerate() {
            let passes = search.classifiers.glanced.log_odds(simd, features.row())
                >= parameters.min_glanced - leniency;
            promising.push((at, passes));
            promising.truncate(promising.len() - usize::from(!(passes | search.trace.is_on())));
        }
        promising.iter().for_each(|&(at, _)| trials[at].probes.prefetch_edges());
        for &(at, passes) in &promising {
            let Trial { origin, probes, pose, level, ref level_from_units, rank, .. } = trials[at];
            let probed = probes.test_edges(
                simd,
                level,
                level_from_units,
                origin.at(),
                &glances[at],
                colours[at],
            );
            let window = [origin.on_outline.min(1), origin.slant.min(1), rank.min(2) as u8];
            let mut row = [0.0; FEATURES];
            row[..Probed::NAMES.len()].copy_from_slice(probed.row());
            row[Probed::NAMES.len()..].copy_from_slice(&window.map(f32::from));
            let score = search.classifiers.probed.log_odds(simd, &row);
            let vote =
                Hypothesis { view: origin.view, object: probes.object, pose, score, votes: 1 };
            if passes && score >= parameters.min_probed - leniency {
                votes.passed.push(vote);
            }
            if search.trace.is_on() {
                votes.measured.push((vote, row));
            }
        }
    }
}
