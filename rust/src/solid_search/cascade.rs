//! The search for one solid, from a picture's cells to its scored poses.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::cells::{Cells, Survey};
use super::context::{Context, Guess};
use super::evidence::Evidence;
use super::places::{self, Beliefs, Place, places, scored};
use super::refine::{Refined, Stage, apart, best_distinct, refine, tilted};
use super::{fit, scan};
use crate::base::error::Result;
use crate::geometry::{Point, distance};
use crate::search::classifier::Classifier;
use crate::search::trace::{Trace, named};
use crate::solid::Source;
use crate::solid::mesh::Pose;
use crate::solid::templates::CELLS_PER_SIZE;

parameters! {
    Parameters {
        places: places::Parameters = Default::default(),
        /// The places that are scanned, at an effort of 1.
        place_count: usize = 80,
        scan: scan::Parameters = Default::default(),
        fit: fit::Parameters = Default::default(),
        glimpse: Stage = Stage { count: 1200, passes: vec![14.0], blocks: 3 },
        glance: Stage = Stage { count: 240, passes: vec![17.0], blocks: 6 },
        align: Stage = Stage { count: 80, passes: vec![16.0, 22.0], ..Stage::default() },
        verify: Stage = Stage { count: 16, passes: vec![24.0, 32.0, 40.0], ..Stage::default() },
        /// The last fit of a pose that is reported. It leaves the score as it is.
        finish: Stage = Stage { count: 0, passes: vec![48.0, 64.0, 80.0, 80.0], ..Stage::default() },
        last_fit: fit::Parameters = fit::Parameters {
            widths: vec![2.5, 1.5, 1.0, 0.7, 0.6],
            tilt_damping: 0.06,
            ..Default::default()
        },
        /// In each round of the view search: how many of the best poses are tilted, in how many
        /// directions, and by how many degrees.
        tilts: Vec<(usize, usize, f32)> = vec![(6, 6, 22.0), (3, 6, 12.0)],
        classifiers: Classifiers = Default::default(),
    }
}

/// In a crowd, at least this many places are ranked for each one that is scanned. Most of them lie
/// on a known instance.
const DEPTH: usize = 8;
/// A place has the size of an instance if the two are within this ratio.
const SIZE_RATIO: f32 = 1.35;
/// A place lies on an instance if their middles are within this share of the instance's size.
const ON_INSTANCE: f32 = 0.7;
const COLUMNS: [&str; 6] = ["view", "x", "y", "angle", "size", "score"];

/// One for each stage that scores.
#[derive(Clone, Serialize, Deserialize)]
pub struct Classifiers {
    glimpse: Classifier,
    glance: Classifier,
    align: Classifier,
    verify: Classifier,
}

impl Default for Classifiers {
    fn default() -> Self {
        serde_json::from_str(include_str!("../../data/solids.json"))
            .expect("the classifiers are compiled in")
    }
}

impl Classifiers {
    pub fn arrange(&mut self) -> std::result::Result<(), String> {
        [&mut self.glimpse, &mut self.glance, &mut self.align, &mut self.verify]
            .into_iter()
            .try_for_each(|classifier| classifier.arrange(named(Evidence::NAMES)))
    }
}

/// For one of so many searches that share a picture: whether it takes a place, by its rank and its pixel.
pub type Part<'a> = (usize, &'a (dyn Fn(usize, Point) -> bool + Sync));

/// The finest levels of a large picture, and how many batches of places they get.
#[derive(Clone, Copy)]
pub struct Small {
    pub levels: usize,
    pub batches: usize,
}

/// The search for one solid.
pub struct Cascade<'a> {
    pub context: Context<'a>,
    pub parameters: &'a Parameters,
    pub effort: f32,
    pub part: Part<'a>,
    /// With the number that stands for the solid in it.
    pub trace: (&'a Trace<'a>, u32),
}

impl Cascade<'_> {
    /// The verified poses, best first.
    pub fn search(&self, survey: &Survey, small: Small) -> Result<Vec<Refined>> {
        let Self { context, parameters, .. } = self;
        let beliefs = match context.solid.source == Source::Bare || !context.in_colour {
            true => Beliefs::of_any_colour(),
            false => {
                let palette = &context.solid.templates().palette;
                vectorised!(simd => Beliefs::new(simd, palette, &survey.histogram, &parameters.places))
            }
        };
        let count = self.budget(parameters.place_count);
        let (scores, takes) = (scored(survey, &beliefs, &parameters.places), self.part.1);
        let ranked = |levels, count| places(survey, &scores, &parameters.places, levels, count);
        let taken = |levels, count: usize| {
            let all = ranked(levels, count * self.part.0).into_iter().enumerate();
            let own = all.filter(|(rank, place)| takes(*rank, place.in_picture(survey).0));
            Vec::from_iter(own.map(|(_, place)| place))
        };
        let mut next = taken(small.levels..scores.len(), count);
        next.extend(taken(0..small.levels, count * small.batches));
        let (mut verified, mut sure) = (Vec::new(), 1);
        let (mut scanned, mut waiting, mut listed) = (FxHashSet::default(), Vec::new(), (0..0, 0));
        while !next.is_empty() {
            let batches =
                next.par_chunks(count).map(|batch| self.verified_at(survey, &beliefs, batch));
            verified.extend(batches.collect::<Result<Vec<_>>>()?.concat());
            verified.sort_by(|a, b| b.guess.score.total_cmp(&a.guess.score));

            // A crowd has more places than one batch holds. So further places of the instances' sizes are
            // scanned, for as long as each batch adds an instance.
            let instances =
                apart(verified.iter().map(|each| &each.guess).filter(|guess| guess.score > 0.0));
            if instances.len() <= sure {
                break;
            }
            sure = instances.len();
            scanned.extend(next.iter().map(|place| (place.level, place.x, place.y)));
            let circles = Vec::from_iter(instances.iter().map(|pose| self.circle(pose)));
            // Twice as many places are ranked as are needed now, so that a large crowd needs few rankings.
            let (levels, depth) = (levels_of(survey, &circles), DEPTH * (scanned.len() + count));
            if listed.0 != levels || listed.1 < depth {
                waiting = ranked(levels.clone(), 2 * depth);
                listed = (levels, 2 * depth);
            }
            let open = waiting.iter().filter(|place| {
                !scanned.contains(&(place.level, place.x, place.y))
                    && may_hold_another(place.in_picture(survey), &circles)
            });
            next = open.take(count).copied().collect();
        }
        Ok(verified)
    }

    fn verified_at(
        &self,
        survey: &Survey,
        beliefs: &Beliefs,
        batch: &[Place],
    ) -> Result<Vec<Refined>> {
        let Self { context, parameters, .. } = self;
        self.record_places(survey, batch);
        let hits = self.budget(parameters.glimpse.count);
        let guesses = scan::scan(context, &parameters.scan, (survey, beliefs), batch, hits)?;
        self.record("solid_scan", guesses.iter().map(|guess| (guess, Evidence::default())));
        self.refine(&Vec::from_iter(guesses.iter().map(|guess| guess.pose)))
    }

    /// The middle of the solid at a pose, and the size of its aspect, in pixels.
    fn circle(&self, pose: &Pose) -> (Point, f32) {
        let size = vectorised!(simd => self.context.solid.aspect_at(simd, pose)).size;
        (self.context.project(pose.centre), size * self.context.focal() / pose.centre.z)
    }

    fn record_places(&self, survey: &Survey, places: &[Place]) {
        let (trace, view) = self.trace;
        let row = |place: &Place| {
            let ([x, y], size) = place.in_picture(survey);
            [view as f32, x, y, 0.0, 2.0 * size, place.score]
        };
        trace.table("solid_places", named(&COLUMNS), places.iter().flat_map(row).collect());
    }

    /// From rough poses, such as the scan's.
    fn refine(&self, poses: &[Pose]) -> Result<Vec<Refined>> {
        let Parameters { glimpse, glance, align, verify, classifiers, tilts, .. } = self.parameters;
        let (align, verify) = ((align, &classifiers.align), (verify, &classifiers.verify));
        let glimpsed = self.stage("solid_glimpse", (glimpse, &classifiers.glimpse), poses)?;
        let glanced = self.stage(
            "solid_glance",
            (glance, &classifiers.glance),
            &self.best(&glimpsed, glance.count, 5.0),
        )?;
        let mut aligned =
            self.stage("solid_align", align, &self.best(&glanced, align.0.count, 7.0))?;
        // An outline changes little with a tilt, so a fit often stops short in that direction.
        for (round, &(count, directions, degrees)) in tilts.iter().enumerate() {
            let best = self.best(&aligned, count, 15.0);
            let starts =
                best.iter().flat_map(|pose| tilted(pose, degrees, directions, 0.5 * round as f32));
            aligned.extend(self.stage("solid_align", align, &Vec::from_iter(starts))?);
        }
        self.stage("solid_verify", verify, &self.best(&aligned, verify.0.count, 4.0))
    }

    /// The best pose near one that is `predicted`, as from the frames before.
    pub fn follow(&self, predicted: &Pose) -> Result<Refined> {
        let Parameters { fit, align, verify, classifiers, .. } = self.parameters;
        let starts = Vec::from_iter([*predicted].into_iter().chain(tilted(predicted, 8.0, 4, 0.0)));
        let aligned = refine(&self.context, fit, (align, &classifiers.align), &starts)?;
        let best = aligned
            .iter()
            .map(|each| each.guess)
            .reduce(|a, b| if b.score > a.score { b } else { a });
        let pose = best.map_or(*predicted, |best| best.pose);
        self.finish(&refine(&self.context, fit, (verify, &classifiers.verify), &[pose])?[0])
    }

    /// The last fit of a verified pose.
    pub fn finish(&self, verified: &Refined) -> Result<Refined> {
        let Parameters { last_fit: fit, finish, classifiers, .. } = self.parameters;
        let mut finished =
            refine(&self.context, fit, (finish, &classifiers.verify), &[verified.guess.pose])?[0];
        (finished.guess.score, finished.rated.evidence) =
            (verified.guess.score, verified.rated.evidence);
        Ok(finished)
    }

    fn budget(&self, count: usize) -> usize {
        (count as f32 * self.effort).ceil() as usize
    }

    fn best(&self, all: &[Refined], count: usize, degrees: f32) -> Vec<Pose> {
        best_distinct(
            &self.context,
            all.iter().map(|each| each.guess).collect(),
            self.budget(count),
            degrees,
        )
    }

    fn stage(
        &self,
        name: &'static str,
        stage: (&Stage, &Classifier),
        poses: &[Pose],
    ) -> Result<Vec<Refined>> {
        let refined = refine(&self.context, &self.parameters.fit, stage, poses)?;
        self.record(name, refined.iter().map(|each| (&each.guess, each.rated.evidence)));
        Ok(refined)
    }

    /// A row for each guess: the solid's first view; the place, angle and size of its sphere in the
    /// picture; the score; the pose's first three rows, in millimetres; and the evidence.
    fn record<'g>(&self, name: &'static str, guesses: impl Iterator<Item = (&'g Guess, Evidence)>) {
        let (trace, row) = self.trace;
        if !trace.is_on() {
            return;
        }
        let mut values = Vec::new();
        for (guess, evidence) in guesses {
            let rows = self.context.solid.rigid(&guess.pose).rows();
            let (Pose { rotation, centre }, context) = (guess.pose, &self.context);
            let ([x, y], angle) = (context.project(centre), (-rotation.m21).atan2(rotation.m11));
            values.extend([
                row as f32,
                x,
                y,
                angle.to_degrees(),
                2.0 * context.focal() / centre.z,
                guess.score,
            ]);
            values.extend(rows[..3].as_flattened().iter().map(|&value| value as f32));
            values.extend(evidence.row());
        }
        let pose = (0..12).map(|at| format!("pose_{}{}", at / 4, at % 4)).collect();
        trace.table(name, [named(&COLUMNS), pose, named(Evidence::NAMES)].concat(), values);
    }
}

/// Whether one of the `instances`, each a middle and a size, has about this `size`.
fn has_size(instances: &[(Point, f32)], size: f32) -> bool {
    instances.iter().any(|&(_, own)| size < SIZE_RATIO * own && own < SIZE_RATIO * size)
}

/// From the first to the last level whose places have the size of one of the `instances`.
fn levels_of(survey: &Survey, instances: &[(Point, f32)]) -> Range<usize> {
    let suits = |cells: &Cells| has_size(instances, CELLS_PER_SIZE * cells.shrink);
    let ends = survey.cells.iter().position(suits).zip(survey.cells.iter().rposition(suits));
    ends.map_or(0..0, |(first, last)| first..last + 1)
}

/// Whether a place has the size of one of the `instances`, and lies on none of them.
fn may_hold_another((at, size): (Point, f32), instances: &[(Point, f32)]) -> bool {
    has_size(instances, size)
        && instances.iter().all(|&(middle, own)| distance(middle, at) > ON_INSTANCE * own)
}
