//! The life of the tracks: how one begins, what a sighting does to it, and when it ends.
//!
//! A track's score is its frame's own log odds and a credit, which is a share of how far they lie below
//! its usual ones. The usual ones follow the frames, so the credit bridges a bad moment but runs out,
//! and a lost track cannot live on a poor fit to the background.

use super::assign::{self, Matcher};
use super::instance::{Spatial, Track};
use super::reunion::{self, ancestor, must_wait};
use super::sighting::{self, Sighting, with_reading};
use super::{motion, names, output};
use crate::base::statistics::median;
use crate::geometry::circles::touching;
use crate::geometry::{Point, distance, length};
use crate::model::Gallery;
use crate::search::classifier::{log_odds, probability};
use crate::search::{Detection, Query};
use crate::select::claims::circle;

parameters! {
    Parameters {
        /// The frames for which a track outlasts its last sighting.
        patience: u32 = 120,
        /// Between whole searches, a new instance under these log odds is reported at its third sighting.
        sure: f32 = 6.0,
        probation: u64 = 3,
        /// The share of the shortfall that is credited, and the most log odds.
        credit: f32 = 0.5,
        max_credit: f32 = 3.0,
        /// There is no credit for a sighting with less than this share of the usual visible one.
        min_visible: f32 = 0.4,
        /// The share of each frame in the usual log odds, which count up to this bound.
        memory: f32 = 0.08,
        max_usual: f32 = 8.0,
        /// A sighting is clear with this share of the usual visible one.
        clear: f32 = 0.85,
        /// Its say in the motion falls by e with so many log odds below the usual ones.
        doubt: f32 = 2.5,
        reunion: reunion::Parameters = Default::default(),
        motion: motion::Parameters = Default::default(),
        assign: assign::Parameters = Default::default(),
        names: names::Parameters = Default::default(),
        sighting: sighting::Parameters = Default::default(),
        output: output::Parameters = Default::default(),
    }
}

impl Parameters {
    pub fn matcher<'a>(&'a self, gallery: &'a Gallery, query: &'a Query) -> Matcher<'a> {
        Matcher { parameters: &self.assign, motion: &self.motion, gallery, query }
    }
}

#[derive(Default)]
pub struct Tracks {
    pub all: Vec<Track>,
    /// The last identity that was given.
    last_id: u64,
}

impl Tracks {
    /// Moves on to a frame of this size, and ends the tracks that cannot be in it.
    pub fn advance(&mut self, parameters: &Parameters, size: [usize; 2], elapsed: f32) {
        self.all.retain_mut(|track| {
            track.motion.elapsed += elapsed;
            if let Some(faint) = &mut track.faint {
                faint.pose = track.motion.carried(&faint.pose, elapsed);
            }
            let beyond = |place: Point| {
                let outside = |axis: usize| (-place[axis]).max(place[axis] - size[axis] as f32);
                outside(0).max(outside(1)) / track.motion.size()
            };
            // One that was hidden well inside the frame may have stopped there.
            let has_left = track.unseen > 0
                && beyond(track.motion.predicted().centre()) > 1.0
                && beyond(track.motion.pose.centre()) > -1.0;
            let patience = if track.id.is_some() { parameters.patience } else { 0 };
            track.unseen <= patience && !has_left
        });
    }

    /// Whether no track has been followed into a frame although some were clear in the last, or the
    /// frames are `unlike`.
    pub fn are_all_lost(&self, found: &[(Detection, Sighting)], unlike: bool) -> bool {
        let was_clear =
            |track: &Track| track.support.as_ref().is_some_and(|support| support.visible > 0.75);
        !found.iter().any(|(_, sighting)| sighting.track.is_some())
            && (unlike || self.all.iter().any(was_clear))
    }

    /// Takes a frame's sightings, and gives those to report after their identities, best first. What a
    /// `whole` search has found is reported at once.
    pub fn record(
        &mut self,
        parameters: &Parameters,
        (gallery, query): (&Gallery, &Query),
        found: Vec<(Detection, Sighting)>,
        whole: bool,
    ) -> Vec<(u64, Detection)> {
        let matcher = &parameters.matcher(gallery, query);
        let is_taken = self.taken(&found);
        let (threshold, stream) = (log_odds(query.min_score.min(0.5)), self.stream());
        let crowded = self.crowded(gallery);
        let (mut seen, mut sighted) = (vec![false; self.all.len()], Vec::new());
        for (mut found, sighting) in found {
            let odds = log_odds(found.score).min(parameters.max_usual);
            let credit =
                sighting.track.map_or(0.0, |at| credit(parameters, &self.all[at], &found, odds));
            if odds + credit < threshold {
                continue;
            }
            let finding = (&found.hypothesis(gallery), found.visible);
            let waits = sighting.track.is_some_and(|at| {
                must_wait(&parameters.reunion, matcher, (&self.all, &is_taken), at, finding)
            });
            let at = sighting.track.filter(|_| !waits).unwrap_or_else(|| {
                self.all.push(Track { waits, ..Track::new(found.view, found.pose, stream) });
                seen.push(false);
                self.all.len() - 1
            });
            let is_alone = crowded.get(at) != Some(&true);
            observe(
                parameters,
                (gallery, query),
                &mut self.all[at],
                (&mut found, sighting),
                is_alone,
            );
            found.score = found.score.max(probability(odds + credit));
            seen[at] = true;
            sighted.push((at, found, whole || odds >= parameters.sure));
        }
        for (track, _) in self.all.iter_mut().zip(seen).filter(|(_, seen)| !seen) {
            (track.unseen, track.support) = (track.unseen.saturating_add(1), None);
        }
        sighted.retain(|(_, found, _)| found.score >= query.min_score);
        sighted.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        let reported = sighted.into_iter().filter_map(|(at, mut found, is_sure)| {
            let id = self.identity(parameters, matcher, at, is_sure)?;
            // Without a camera, a solid's pose in space is only the tracker's own guess.
            found.rigid = found.rigid.filter(|_| query.camera.is_some());
            found.look_alikes = self.all[at].names.look_alikes(&parameters.names);
            Some((id, found))
        });
        reported.collect()
    }

    /// A track's identity. If it has none, it gets one now if it is sure or has served its probation.
    fn identity(
        &mut self,
        parameters: &Parameters,
        matcher: &Matcher,
        at: usize,
        is_sure: bool,
    ) -> Option<u64> {
        let track = &self.all[at];
        if track.id.is_some()
            || (track.sightings < parameters.probation && (track.waits || !is_sure))
        {
            return track.id;
        }
        let id = match ancestor(&parameters.reunion, matcher, &self.all, track) {
            Some(lost) => {
                // Without its identity, the lost track ends with this frame.
                if self.all[lost].names.best().map(|(object, _)| object)
                    == track.names.best().map(|(object, _)| object)
                {
                    self.all[at].names = self.all[lost].names.clone();
                }
                self.all[lost].id.take()
            }
            None => {
                self.last_id += 1;
                Some(self.last_id)
            }
        };
        self.all[at].id = id;
        id
    }

    /// Whether each track is expected to overlap another.
    fn crowded(&self, gallery: &Gallery) -> Vec<bool> {
        /// Of the circle that holds all of an instance, the part that it mostly fills.
        const BODY: f32 = 0.7;
        let circles = self.all.iter().map(|track| circle(gallery, &track.predicted(gallery)));
        let circles = Vec::from_iter(circles.map(|(centre, radius)| (centre, BODY * radius)));
        touching(&circles).iter().map(|others| !others.is_empty()).collect()
    }

    /// Whether each track has a sighting.
    fn taken(&self, found: &[(Detection, Sighting)]) -> Vec<bool> {
        let mut taken = vec![false; self.all.len()];
        found.iter().filter_map(|(_, sighting)| sighting.track).for_each(|at| taken[at] = true);
        taken
    }

    /// Gives the tracks that are still free to the detections that have not been offered any.
    pub fn assign_rest(&self, matcher: &Matcher, found: &mut [(Detection, Sighting)]) {
        let mut free = Vec::from_iter(self.taken(found).into_iter().map(|is_taken| !is_taken));
        let rest = Vec::from_iter(
            found
                .iter_mut()
                .filter(|(_, sighting)| sighting.track.is_none() && sighting.names.is_none()),
        );
        let hypotheses =
            Vec::from_iter(rest.iter().map(|(found, _)| found.hypothesis(matcher.gallery)));
        for ((_, sighting), track) in
            rest.into_iter().zip(matcher.assign(&self.all, &mut free, &hypotheses))
        {
            sighting.track = track;
        }
    }

    /// The velocity that most tracks share, as on a belt or under a pan, or else none.
    fn stream(&self) -> Point {
        /// The share of the velocity by which they may differ.
        const SAME: f32 = 0.25;
        let seen = self.all.iter().filter(|track| track.unseen == 0);
        let velocities = Vec::from_iter(seen.filter_map(|track| track.motion.velocity()));
        let middle = [0, 1].map(|axis| median(velocities.iter().map(|velocity| velocity[axis])));
        let sharing =
            velocities.iter().filter(|&&own| distance(own, middle) < SAME * length(middle)).count();
        if sharing > 1 && 2 * sharing > velocities.len() { middle } else { [0.0; 2] }
    }
}

/// Brings a track up to date with its sighting, and the detection's pose with the track.
fn observe(
    parameters: &Parameters,
    (gallery, query): (&Gallery, &Query),
    track: &mut Track,
    (found, sighting): (&mut Detection, Sighting),
    is_alone: bool,
) {
    let odds = log_odds(found.score).min(parameters.max_usual);
    track.spatial = Spatial::after(track.spatial.as_ref(), gallery, found, track.motion.elapsed);
    if track.sightings > 0 {
        let share = (found.visible / track.usual_visible).clamp(0.3, 1.0);
        // A fit to the last sliver of an instance may confirm much of it, but scores low.
        let trust = ((odds - track.usual_odds) / parameters.doubt).exp().clamp(0.05, 1.0);
        let is_clear = is_alone && share * trust.sqrt() > parameters.clear;
        let same_view = track.row == found.view;
        track.motion.observe(
            &parameters.motion,
            found.pose,
            share * share * trust,
            (same_view, is_clear),
        );
    }
    let reading = (&parameters.sighting, &parameters.names);
    track.names = sighting
        .names
        .unwrap_or_else(|| with_reading(reading, gallery, track.names.clone(), found));
    track.sightings += 1;
    let (similarity, visible) = track.similarity;
    if found.similarity != similarity
        || (found.visible - visible).abs() >= parameters.sighting.same_visible
    {
        track.similarity = (found.similarity, found.visible);
    }
    let share = parameters.memory.max((track.sightings as f32).recip());
    track.usual_odds += share * (odds - track.usual_odds);
    track.usual_visible += share * (found.visible - track.usual_visible);
    track.visible = found.visible;
    track.best_visible = track.best_visible.max(track.usual_visible);
    track.support = sighting.support.filter(|_| odds >= parameters.sure);
    (track.row, track.unseen, track.faint) = (found.view, 0, None);
    track.output.steady(&parameters.output, (gallery, query), found, sighting.is_rough);
}

/// The log odds that a track adds to those of its sighting.
fn credit(parameters: &Parameters, track: &Track, found: &Detection, odds: f32) -> f32 {
    let is_in_sight = found.visible >= parameters.min_visible * track.usual_visible;
    if track.id.is_none() || track.unseen > 0 || !is_in_sight {
        return 0.0;
    }
    (parameters.credit * (track.usual_odds - odds)).clamp(0.0, parameters.max_credit)
}
