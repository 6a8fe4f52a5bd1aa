//! The default search, from a picture to its detections.
//!
//! It is a cascade in which each stage is dearer, and sees fewer hypotheses, than the one before.

use crate::base::error::Result;
use crate::base::threads::Control;
use crate::image::{Pixels, Scene};
use crate::model::Gallery;
use crate::parameters::Parameters;
use crate::propose::{Seeds, propose, repeats};
use crate::refine::{Verified, refine};
use crate::search::trace::Trace;
use crate::search::{Outcome, Query, Search};
use crate::second_look::{self, second_look};
use crate::select::identify::identify_all;
use crate::select::locate::locate_rest;
use crate::select::narrowed::{doubtful_places, explain_away, split_by_range};
use crate::select::suppress::{Instance, suppress};
use crate::windows::index::Index;

/// What the default preset has learned, and how hard it searches.
#[derive(Clone, Copy)]
pub struct Learned<'a> {
    pub gallery: &'a Gallery,
    pub index: &'a Index,
    pub effort: f32,
}

pub fn detect(
    learned: Learned,
    parameters: &Parameters,
    pixels: &Pixels,
    query: &Query,
    control: &Control,
) -> Result<Outcome> {
    let (Learned { gallery, index, effort }, classifiers) = (learned, &parameters.classifiers);
    let index = &*index.ready(gallery, control)?;
    let scene = &Scene::new(pixels, &query.levels, control)?;
    let trace = Trace::new(gallery, query.trace);
    let search = Search {
        gallery,
        index,
        classifiers,
        pixels,
        scene,
        query,
        effort,
        control,
        trace: &trace,
    };

    // Propose poses, refine and score them, and keep one for each instance.
    let (leniency, share) = match second_look::is_possible(&search, &parameters.second_look) {
        true => (parameters.second_look.leniency, 1.0),
        false => (0.0, parameters.second_look.unaided_share),
    };
    // With a known scale only coarse levels are searched, and those need all their windows.
    let proposing = parameters.propose.thinned(if query.has_ranges() { 1.0 } else { share });
    let seeds = propose(&search, &proposing.lenient(leniency), &[])?;
    let refined = refine(&search, &parameters.refine.thinned(share), seeds)?;
    let [mut verified, others] = split_by_range(&search, refined.verified.clone())?;
    let mut instances =
        suppress(gallery, &parameters.suppress, query.min_score, &verified, control)?;

    // Scan for more instances at the angles and sizes of those that were found.
    let found = instances.iter().map(|instance| &instance.best.hypothesis);
    let seeds = repeats(&search, &parameters.propose, found)?;
    let [more, _] = split_by_range(&search, refine(&search, &parameters.refine, seeds)?.verified)?;
    if !more.is_empty() {
        verified.extend(more);
        instances = suppress(gallery, &parameters.suppress, query.min_score, &verified, control)?;
    }

    without_excluded(&search, parameters, &mut instances, others)?;

    // Tell look-alikes apart and fit the last poses. Then look tolerantly at what is still in doubt.
    let exact = identify_all(&search, &parameters.identify, instances)?;
    let mut detections = second_look(&search, &parameters.second_look, &refined, exact)?;
    detections.retain(|detection| detection.score >= query.min_score);
    locate_rest(&search, &mut detections)?;
    Ok(Outcome { detections, stages: trace.finish() })
}

/// Where a narrowed search has only a partial match, asks whether something excluded fits better.
pub fn without_excluded(
    search: &Search,
    parameters: &Parameters,
    instances: &mut Vec<Instance>,
    mut others: Vec<Verified>,
) -> Result<()> {
    let places = doubtful_places(search, &parameters.suppress, instances);
    if !places.is_empty() {
        let query = &Query { levels: search.query.levels.clone(), ..Query::default() };
        let unlimited = Search { query, trace: &Trace::new(search.gallery, false), ..*search };
        let known = Vec::from_iter(instances.iter().map(|instance| instance.best.hypothesis));
        let seeds = Seeds { known, ..propose(&unlimited, &parameters.propose, &places)? };
        others.extend(refine(&unlimited, &parameters.refine, seeds)?.verified);
    }
    explain_away(search, &parameters.suppress, instances, others);
    Ok(())
}
