//! Following instances through the frames of a video.
//!
//! Each frame is read only where it [`changes`]. The known instances are refined from their predicted
//! poses ([`follow`]), while a share of the search for new ones goes on ([`sweep`]). Both give
//! hypotheses of no identity, which are suppressed together as in any search. Only then does [`assign`]
//! decide which track each one continues, so two tracks can never hold one instance.

mod assign;
mod canvas;
mod cells;
mod changes;
mod follow;
mod frame;
mod instance;
mod motion;
mod names;
mod output;
mod reunion;
mod sighting;
mod solids;
mod steady;
mod sweep;
mod thumbnail;
mod tracks;

use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::threads::Control;
use crate::detect::{Learned, detect};
use crate::image::{Pixels, Scene};
use crate::model::Gallery;
use crate::parameters::Parameters as Stages;
use crate::search::classifier::{log_odds, probability};
use crate::search::trace::Trace;
use crate::search::{Detection, Query, Search};
use canvas::Canvas;
use changes::{Changes, Transition};
use follow::{areas, attempt};
use frame::{FrameSearch, add_whole};
use sighting::{Sighting, turn_as};
use solids::Solids;
use sweep::Sweep;
use tracks::Tracks;

parameters! {
    Parameters {
        changes: changes::Parameters = Default::default(),
        frame: frame::Parameters = Default::default(),
        solids: solids::Parameters = Default::default(),
        sweep: sweep::Parameters = Default::default(),
        tracks: tracks::Parameters = Default::default(),
    }
}

#[derive(Default)]
pub struct Tracker {
    parameters: Parameters,
    tracks: Tracks,
    /// The number of the frame, from 1.
    number: u64,
    /// What is kept of the frames so far, while their size stays.
    pictures: Option<(Changes, Canvas)>,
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
        let Self { parameters, tracks, number, pictures, sweep } = self;
        let (changes, canvas) = pictures.as_mut().expect("advancing makes them");
        let transition = changes.note(&parameters.changes, (pixels, *number), canvas);
        let sweeps = transition != Transition::Cut && sweep.is_due(&parameters.sweep, *number);
        let threshold = log_odds(query.min_score.min(0.5));
        let (solids, query) = solids::split(gallery, query);
        let (query, has_others) = (&query, query.objects != Some(Vec::new()));
        // A track may stand on less than a new instance needs.
        let lenient = &Query {
            min_score: probability(threshold - parameters.tracks.max_credit),
            ..query.clone()
        };
        let (index, trace) = (&*index.ready(gallery, control)?, &Trace::new(gallery, false));
        let (classifiers, following) = (&stages.classifiers, &parameters.frame.follow);
        // A closure could not return what borrows its argument.
        macro_rules! search_of {
            ($scene:ident) => {
                Search {
                    gallery,
                    index,
                    classifiers,
                    pixels,
                    scene: $scene,
                    query: lenient,
                    effort,
                    control,
                    trace,
                }
            };
        }

        // Read the frame near the tracks, or all that has changed for a sweep, and try their poses.
        let near = Vec::from_iter(
            tracks.all.iter().flat_map(|track| areas(gallery, following, track, false)),
        );
        canvas.touch(&near);
        let scene = canvas.read((pixels, &query.levels), (!sweeps).then_some(&near), control)?;
        let search = &search_of!(scene);
        let attempts = tracks.all.par_iter().map(|track| {
            let is_known = parameters.tracks.sighting.is_known(&parameters.tracks.names, track);
            attempt(search, (following, &stages.refine), track, is_known)
        });
        let attempts = attempts.collect::<Result<Vec<_>>>()?;

        // Read further around those that failed, and look for them and for new instances.
        let failed = tracks
            .all
            .iter()
            .zip(&attempts)
            .filter(|(track, own)| !following.is_convincing(track, own));
        let around =
            Vec::from_iter(failed.flat_map(|(track, _)| areas(gallery, following, track, true)));
        let scene = canvas.read((pixels, &query.levels), Some(&around), control)?;
        let search = &search_of!(scene);
        let framed = FrameSearch {
            search,
            parameters: &parameters.frame,
            tracking: &parameters.tracks,
            stages,
            threshold,
        };
        let seeds = |tracks: &[_]| {
            sweep.seeds(search, (&parameters.sweep, &stages.propose), (changes, *number), tracks)
        };
        let mut found =
            framed.run((&mut tracks.all, attempts), (sweeps && has_others).then_some(seeds))?;
        let solids = (!solids.is_empty())
            .then(|| Solids::new(search, (&parameters.solids, &stages.solids), solids));
        solids.iter().try_for_each(|solids| solids.follow(&tracks.all, &mut found))?;
        let matcher = &parameters.tracks.matcher(gallery, query);
        tracks.assign_rest(matcher, &mut found);

        // Search the frame whole after a cut, and let the tracks take their sightings.
        let is_whole = transition == Transition::Cut
            || tracks.are_all_lost(&found, transition == Transition::Unlike);
        let min_score = query.min_score.min(0.5);
        if is_whole && has_others {
            let whole =
                detect(learned, stages, pixels, &Query { min_score, ..query.clone() }, control)?;
            add_whole(gallery, &mut found, whole.detections);
        }
        if is_whole {
            sweep.restart(search, (&parameters.sweep, &stages.propose), *number);
        } else if sweeps {
            sweep.end_turn(&parameters.sweep, *number);
        }
        if let Some(solids) =
            solids.filter(|_| is_whole || sweeps && parameters.sweep.is_stirring(changes, *number))
        {
            let turn = if is_whole {
                (0, 1)
            } else {
                (sweep.turn as usize, parameters.sweep.turns as usize)
            };
            // The canvas is up to date only near the tracks when all of them turn out to be lost.
            let scene = (is_whole && !sweeps && transition != Transition::Cut)
                .then(|| Scene::new(pixels, &query.levels, control))
                .transpose()?;
            solids.search(scene.as_ref(), &tracks.all, turn, min_score, &mut found)?;
        }
        tracks.assign_rest(matcher, &mut found);
        for (found, sighting) in &mut found {
            sighting.track.inspect(|&track| turn_as(search, &tracks.all[track], found));
        }
        Ok(tracks.record(&parameters.tracks, (gallery, query), found, is_whole))
    }

    /// Gives identities to the detections of a whole search, for a preset that cannot refine a pose.
    pub fn link(
        &mut self,
        gallery: &Gallery,
        frame: Frame,
        found: Vec<Detection>,
    ) -> Vec<(u64, Detection)> {
        self.advance(frame);
        let mut found = Vec::from_iter(found.into_iter().map(|found| (found, Sighting::rough())));
        self.tracks.assign_rest(&self.parameters.tracks.matcher(gallery, frame.query), &mut found);
        self.tracks.record(&self.parameters.tracks, (gallery, frame.query), found, true)
    }

    fn advance(&mut self, Frame { pixels, elapsed, .. }: Frame) {
        let size = [pixels.width, pixels.height];
        if self.pictures.as_ref().is_none_or(|(_, canvas)| canvas.stale.size != size) {
            self.pictures = Some((Changes::new(size), Canvas::new(size)));
            self.tracks.all.clear();
        }
        self.number += 1;
        self.tracks.advance(&self.parameters.tracks, size, elapsed);
    }
}
