//! Following instances through the frames of a video.
//!
//! Each frame is read only where it [`changes`]. The known instances are refined from their predicted
//! poses ([`follow`]), while a share of the search for new ones goes on ([`sweep`]). Both give
//! hypotheses of no identity, which are suppressed together as in any search. Only then does [`assign`]
//! decide which track each one continues, so two tracks can never hold one instance.

mod assign;
mod cells;
mod changes;
mod follow;
mod instance;
mod motion;
mod names;
mod output;
mod reunion;
mod sighting;
mod steady;
mod sweep;
mod tracks;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::base::error::Result;
use crate::base::threads::Control;
use crate::detect::{Learned, detect, without_excluded};
use crate::geometry::{Nearness, Places};
use crate::image::Pixels;
use crate::model::Gallery;
use crate::parameters::Parameters as Stages;
use crate::refine::{Refined, Verified, refine};
use crate::search::classifier::{log_odds, probability};
use crate::search::trace::Trace;
use crate::search::{Detection, Query, Search};
use crate::second_look::second_look;
use crate::select::narrowed::split_by_range;
use crate::select::suppress::suppress;
use changes::{Changes, Transition};
use sighting::Sighting;
use sweep::Sweep;
use tracks::{Tracks, hypothesis};

parameters! {
    Parameters {
        changes: changes::Parameters = Default::default(),
        follow: follow::Parameters = Default::default(),
        sweep: sweep::Parameters = Default::default(),
        tracks: tracks::Parameters = Default::default(),
        /// The share of a whole search's doubtful hypotheses that the sweep refines, for as many
        /// windows. A new instance has several chances.
        thrift: f32 = 0.6,
        /// However few its windows, a frame gets this share of a usual picture's.
        min_share: f32 = 0.04,
        /// Places of the sweep that get a second look in each frame.
        looks: usize = 2,
    }
}

#[derive(Default)]
pub struct Tracker {
    parameters: Parameters,
    tracks: Tracks,
    /// The number of the frame, from 1.
    number: u64,
    changes: Option<Changes>,
    sweep: Sweep,
}

/// One frame, and what is asked of it.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub pixels: &'a Pixels<'a>,
    pub query: &'a Query,
    /// Frames of the video since the last one that the tracker was given.
    pub elapsed: f32,
}

impl Tracker {
    pub fn new(parameters: Parameters) -> Self {
        Self { parameters, ..Self::default() }
    }

    /// Of the instances that are in sight, or may come back.
    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.tracks.all.iter().filter_map(|track| track.id)
    }

    /// The frame's detections, best first, each after its identity.
    pub fn update(
        &mut self,
        learned: Learned,
        stages: &Stages,
        frame: Frame,
        control: &Control,
    ) -> Result<Vec<(u64, Detection)>> {
        let (Frame { pixels, query, .. }, Learned { gallery, index, effort }) = (frame, learned);
        self.advance(frame);
        let Self { parameters, tracks, number, changes, sweep } = self;
        let changes = changes.get_or_insert_with(|| Changes::new([pixels.width, pixels.height]));
        let watched = tracks
            .all
            .iter()
            .map(|track| follow::watched((gallery, &parameters.tracks.motion), track));
        let (scene, transition) = changes.read(
            &parameters.changes,
            (pixels, &query.levels),
            *number,
            watched,
            control,
        )?;
        let threshold = log_odds(query.min_score.min(0.5));
        // A track may stand on less than a new instance needs.
        let lenient = &Query {
            min_score: probability(threshold - parameters.tracks.max_credit),
            ..query.clone()
        };
        let (index, trace) = (&*index.ready(gallery, control)?, &Trace::new(gallery, false));
        let classifiers = &stages.classifiers;
        let search = &Search {
            gallery,
            index,
            classifiers,
            pixels,
            scene: &scene,
            query: lenient,
            effort,
            control,
            trace,
        };

        // Follow the tracks, and meanwhile go on with the search for new instances.
        let follow = |track| follow::follow(search, &parameters.follow, &stages.refine, track);
        let (followed, swept) = rayon::join(
            || tracks.all.par_iter().map(follow).collect::<Result<Vec<_>>>(),
            || {
                let both = (&parameters.sweep, &stages.propose);
                let seeds = (transition != Transition::Cut)
                    .then(|| sweep.seeds(search, both, (changes, *number), &tracks.all));
                refine_new(
                    search,
                    parameters,
                    stages,
                    tracks,
                    seeds.transpose()?.unwrap_or_default(),
                )
            },
        );
        let (followed, mut refined) = (followed?, swept?);
        let mut verified = Vec::from_iter(
            refined.verified.iter().filter(|new| new.hypothesis.score >= threshold).cloned(),
        );
        let mut doubtful = 0;
        for (track, own) in tracks.all.iter_mut().zip(followed) {
            let best = own
                .verified
                .iter()
                .map(|found| found.hypothesis)
                .max_by(|a, b| a.score.total_cmp(&b.score));
            track.faint = best.filter(|best| best.score > parameters.tracks.min_faint);
            if track.unseen < parameters.follow.wide_frames
                && best.is_none_or(|best| best.score < stages.second_look.sure)
            {
                refined.aligned.push(track.predicted(gallery));
                doubtful += 1;
            }
            refined.verified.extend_from_slice(&own.verified);
            verified.extend(own.verified);
        }

        // Keep one hypothesis for each instance, and report it in the light of its track.
        let (exact, mut sightings) =
            sight(search, parameters, stages, tracks, (verified, threshold))?;
        let mut looking = stages.second_look.clone();
        looking.batch = doubtful + parameters.looks;
        looking.max_places = looking.max_places.min(looking.batch as f32);
        let key = |found: &Detection| (found.view, found.pose.centre().map(f32::to_bits));
        let places = FxHashMap::from_iter(exact.iter().map(key).zip(0..));
        let mut found = Vec::from_iter(
            second_look(search, &looking, &refined, exact)?.into_iter().map(|found| {
                let own = places.get(&key(&found)).copied();
                let rough = Sighting { is_rough: true, ..Sighting::default() };
                (found, own.map_or(rough, |at: usize| std::mem::take(&mut sightings[at])))
            }),
        );

        let is_whole = transition == Transition::Cut
            || tracks.are_all_lost(&found, transition == Transition::Unlike);
        if is_whole {
            let query = &Query { min_score: query.min_score.min(0.5), ..query.clone() };
            add_others(
                gallery,
                &mut found,
                detect(learned, stages, pixels, query, control)?.detections,
            );
            sweep.restart(search, &stages.propose, *number);
        }
        let reported = tracks.record(&parameters.tracks, (gallery, frame.query), found, is_whole);
        changes.keep(scene, &query.levels);
        Ok(reported)
    }

    /// Gives identities to the detections of a whole search, for a preset that cannot refine a pose.
    pub fn link(
        &mut self,
        gallery: &Gallery,
        frame: Frame,
        found: Vec<Detection>,
    ) -> Vec<(u64, Detection)> {
        self.advance(frame);
        self.changes.get_or_insert_with(|| Changes::new([frame.pixels.width, frame.pixels.height]));
        let found = found
            .into_iter()
            .map(|found| (found, Sighting { is_rough: true, ..Sighting::default() }))
            .collect();
        self.tracks.record(&self.parameters.tracks, (gallery, frame.query), found, true)
    }

    fn advance(&mut self, Frame { pixels, elapsed, .. }: Frame) {
        let size = [pixels.width, pixels.height];
        if self.changes.take_if(|changes| changes.changed_at.size != size).is_some() {
            self.tracks.all.clear();
        }
        self.number += 1;
        self.tracks.advance(&self.parameters.tracks, size, elapsed);
    }
}

/// Refines the sweep's seeds, but for those that would only find a track again.
fn refine_new(
    search: &Search,
    parameters: &Parameters,
    stages: &Stages,
    tracks: &Tracks,
    mut seeds: crate::propose::Seeds,
) -> Result<Refined> {
    let mut known = Places::new(Nearness::RIVALS);
    for track in tracks.all.iter().filter(|track| track.support.is_some()) {
        let predicted = track.predicted(search.gallery);
        known.insert(predicted.place(), predicted.object);
    }
    for seeds in [&mut seeds.of_windows, &mut seeds.of_cues] {
        seeds.retain(|seed| known.near(seed.place()).all(|&object| object != seed.object));
    }
    let mut stages = stages.refine.clone();
    stages.prune.usual_windows /= parameters.thrift;
    stages.prune.min_share = parameters.min_share;
    refine(search, &stages, seeds)
}

/// The detections of the instances among the hypotheses, and what goes with each. An instance that
/// continues no track needs the log odds `threshold`.
fn sight(
    search: &Search,
    parameters: &Parameters,
    stages: &Stages,
    tracks: &Tracks,
    (verified, threshold): (Vec<Verified>, f32),
) -> Result<(Vec<Detection>, Vec<Sighting>)> {
    let Search { gallery, query, control, .. } = *search;
    let [verified, others] = split_by_range(search, verified)?;
    let instances = suppress(gallery, &stages.suppress, query.min_score, &verified, control)?;
    let best = Vec::from_iter(instances.iter().map(|instance| instance.best.hypothesis));
    let owners = parameters.tracks.matcher(gallery, query).assign(
        &tracks.all,
        &mut vec![true; tracks.all.len()],
        &best,
    );
    let (mut known, mut new) = (Vec::new(), Vec::new());
    for (instance, owner) in instances.into_iter().zip(owners) {
        match owner {
            Some(_) => known.push((instance, owner)),
            None => new.extend((instance.score >= threshold).then_some(instance)),
        }
    }
    without_excluded(search, stages, &mut new, others)?;
    known.extend(new.into_iter().map(|instance| (instance, None)));
    let all = (&parameters.tracks.sighting, &parameters.tracks.names, &stages.identify);
    let sighted = known.into_par_iter().map(|(instance, track)| {
        let support = Some(instance.best.support.clone());
        let found =
            sighting::detection(search, all, instance, track.map(|track| &tracks.all[track]))?;
        Ok(found.map(|(found, names)| {
            (found, Sighting { track, names: Some(names), support, is_rough: false })
        }))
    });
    Ok(sighted.collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip())
}

/// Adds the detections of a whole search, but for those of the tracks that were followed.
fn add_others(gallery: &Gallery, found: &mut Vec<(Detection, Sighting)>, whole: Vec<Detection>) {
    let place = |found: &Detection| hypothesis(gallery, found).place();
    found.retain(|(found, sighting)| sighting.track.is_some() && found.score >= 0.5);
    let mut taken = Places::new(Nearness::RIVALS);
    found.iter().for_each(|(found, _)| taken.insert(place(found), ()));
    let new = whole.into_iter().filter(|new| taken.near(place(new)).next().is_none());
    found.extend(new.map(|new| (new, Sighting::default())));
}
