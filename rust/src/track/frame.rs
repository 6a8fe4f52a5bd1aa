//! The search of one frame, in the light of the tracks.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::follow::{self, hold_between, recover};
use super::instance::Track;
use super::sighting::{self, Sighting};
use super::tracks;
use crate::base::error::Result;
use crate::detect::without_excluded;
use crate::geometry::{Nearness, Place, Places, Transform, distance};
use crate::model::Gallery;
use crate::parameters::Parameters as Stages;
use crate::propose::Seeds;
use crate::refine::{Refined, Verified, refine};
use crate::search::{Detection, Hypothesis, Search};
use crate::second_look::second_look;
use crate::select::locate::locate_rest;
use crate::select::narrowed::split_by_range;
use crate::select::suppress::suppress;

parameters! {
    Parameters {
        /// The share of a whole search's doubtful hypotheses that the sweep refines, for as many
        /// windows. A new instance has several chances.
        thrift: f32 = 0.6,
        /// However few its windows, a frame gets this share of a usual picture's.
        min_share: f32 = 0.15,
        /// Places of the sweep that get a second look each time.
        looks: usize = 4,
        /// The log odds from which a fit that is not reported is still followed.
        min_faint: f32 = -14.0,
        /// A hypothesis on two tracks is neither of them if it is so many times their size.
        straddling: f32 = 1.08,
        follow: follow::Parameters = Default::default(),
    }
}

#[derive(Clone, Copy)]
pub struct FrameSearch<'a> {
    /// Its threshold is the lowest on which a track may stand.
    pub search: &'a Search<'a>,
    pub parameters: &'a Parameters,
    pub tracking: &'a tracks::Parameters,
    pub stages: &'a Stages,
    /// The log odds that a new instance needs.
    pub threshold: f32,
}

impl FrameSearch<'_> {
    /// Goes on from the tracks' `attempts` while the `sweep` gives seeds for new instances, if it is its
    /// turn, and detects what both find.
    pub fn run(
        &self,
        (tracks, attempts): (&mut [Track], Vec<Refined>),
        sweep: Option<impl FnOnce(&[Track]) -> Result<Seeds> + Send>,
    ) -> Result<Vec<(Detection, Sighting)>> {
        let Self { search, parameters, stages, .. } = *self;
        let looks = if sweep.is_some() { parameters.looks } else { 0 };
        let recover = |(track, attempt)| {
            recover(search, (&parameters.follow, &stages.refine), track, attempt)
        };
        let (swept, followed) = rayon::join(
            || {
                self.refine_new(
                    tracks,
                    sweep.map(|sweep| sweep(tracks)).transpose()?.unwrap_or_default(),
                )
            },
            || tracks.par_iter().zip(attempts).map(recover).collect::<Result<Vec<_>>>(),
        );
        let (followed, mut refined) = (followed?, swept?);
        let likely = refined.verified.iter().filter(|new| new.hypothesis.score >= self.threshold);
        let (mut verified, mut doubtful) = (Vec::from_iter(likely.cloned()), 0);
        for (track, mut own) in tracks.iter_mut().zip(followed) {
            hold_between(&parameters.follow, track, &mut own.verified);
            let best = own
                .verified
                .iter()
                .map(|found| found.hypothesis)
                .max_by(|a, b| a.score.total_cmp(&b.score));
            track.faint = best.filter(|best| best.score > parameters.min_faint);
            // What only the second look can see is followed by a look at its predicted place.
            if track.spatial.is_none()
                && track.unseen < parameters.follow.wide_frames
                && best.is_none_or(|best| best.score < stages.second_look.sure)
            {
                refined.aligned.push(track.predicted(search.gallery));
                doubtful += 1;
            }
            refined.verified.extend_from_slice(&own.verified);
            verified.extend(own.verified);
        }
        verified.retain(|found| !self.straddles(tracks, &found.hypothesis));
        self.look_again(&refined, self.detect(tracks, verified)?, doubtful + looks)
    }

    /// Whether a hypothesis has stretched over two tracks of its object, as over plain twins that cross.
    fn straddles(&self, tracks: &[Track], found: &Hypothesis) -> bool {
        let gallery = self.search.gallery;
        let zoom = |row: u32, pose: &Transform| pose.scale() / gallery.view(row).look.shape.unit;
        let Place { centre, size } = found.place();
        let smaller = tracks.iter().filter(|track| {
            gallery.view(track.row).object == found.object
                && zoom(found.view, &found.pose)
                    > self.parameters.straddling * zoom(track.row, &track.motion.pose)
                && distance(track.motion.predicted().centre(), centre)
                    < Nearness::OVERLAPPING.offset * size
        });
        smaller.count() > 1
    }

    /// Refines the sweep's seeds, but for those that would only find a track again.
    fn refine_new(&self, tracks: &[Track], mut seeds: Seeds) -> Result<Refined> {
        let mut known = Places::new(Nearness::RIVALS);
        for track in tracks.iter().filter(|track| track.support.is_some()) {
            let predicted = track.predicted(self.search.gallery);
            known.insert(predicted.place(), predicted.object);
        }
        for seeds in [&mut seeds.of_windows, &mut seeds.of_cues] {
            seeds.retain(|seed| known.near(seed.place()).all(|&object| object != seed.object));
        }
        let mut stages = self.stages.refine.clone();
        stages.prune.usual_windows /= self.parameters.thrift;
        stages.prune.min_share = self.parameters.min_share;
        refine(self.search, &stages, seeds)
    }

    /// Keeps one hypothesis for each instance, and reports it in the light of its track.
    fn detect(
        &self,
        tracks: &[Track],
        verified: Vec<Verified>,
    ) -> Result<Vec<(Detection, Sighting)>> {
        let (Self { search, tracking, stages, .. }, Search { gallery, query, control, .. }) =
            (*self, *self.search);
        let [verified, others] = split_by_range(search, verified)?;
        let instances = suppress(gallery, &stages.suppress, query.min_score, &verified, control)?;
        let best = Vec::from_iter(instances.iter().map(|instance| instance.best.hypothesis));
        let owners =
            tracking.matcher(gallery, query).assign(tracks, &mut vec![true; tracks.len()], &best);
        let (mut known, mut new) = (Vec::new(), Vec::new());
        for (instance, owner) in instances.into_iter().zip(owners) {
            match owner {
                Some(_) => known.push((instance, owner)),
                None => new.extend((instance.score >= self.threshold).then_some(instance)),
            }
        }
        without_excluded(search, stages, &mut new, others)?;
        known.extend(new.into_iter().map(|instance| (instance, None)));
        let all = (&tracking.sighting, &tracking.names, &stages.identify);
        let sighted = known.into_par_iter().map(|(instance, track)| {
            let support = Some(instance.best.support.clone());
            let found =
                sighting::detection(search, all, instance, track.map(|track| &tracks[track]))?;
            Ok(found.map(|(found, names)| {
                (found, Sighting { track, names: Some(names), support, is_rough: false })
            }))
        });
        sighted.filter_map(Result::transpose).collect()
    }

    /// Gives so many doubtful `places` a second look, which may drop exact detections and add rough ones.
    fn look_again(
        &self,
        refined: &Refined,
        exact: Vec<(Detection, Sighting)>,
        places: usize,
    ) -> Result<Vec<(Detection, Sighting)>> {
        if places == 0 {
            return Ok(exact);
        }
        let key = |found: &Detection| (found.view, found.pose.centre().map(f32::to_bits));
        let keyed = exact.into_iter().map(|(found, sighting)| ((key(&found), sighting), found));
        let (mut sightings, exact): (FxHashMap<_, _>, Vec<_>) = keyed.unzip();
        let mut looking = self.stages.second_look.clone();
        (looking.tour.batch, looking.max_places) = (places, looking.max_places.min(places as f32));
        // These would read the whole frame, or make it slow.
        (looking.survey.sizes, looking.tour.turns) = (0, 0);
        let mut all = second_look(self.search, &looking, refined, exact)?;
        locate_rest(self.search, &mut all)?;
        let sighted = all.into_iter().map(|found| {
            let sighting = sightings.remove(&key(&found)).unwrap_or_else(Sighting::rough);
            (found, sighting)
        });
        Ok(sighted.collect())
    }
}

/// Adds the detections of a whole search, but for those of the tracks that were followed.
pub fn add_whole(gallery: &Gallery, found: &mut Vec<(Detection, Sighting)>, whole: Vec<Detection>) {
    let place = |found: &Detection| found.hypothesis(gallery).place();
    found.retain(|(found, sighting)| sighting.track.is_some() && found.score >= 0.5);
    let mut taken = Places::new(Nearness::RIVALS);
    found.iter().for_each(|(found, _)| taken.insert(place(found), ()));
    let new = whole.into_iter().filter(|new| taken.near(place(new)).next().is_none());
    found.extend(new.map(|new| (new, Sighting::default())));
}
