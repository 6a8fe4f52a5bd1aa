//! The default search, from a picture to its detections.
//!
//! It is a cascade in which each stage is dearer, and sees fewer hypotheses, than the one before.

use serde_json::Value;

use crate::base::error::{Error, Result};
use crate::base::threads::Control;
use crate::image::{Pixels, Scene};
use crate::model::Gallery;
use crate::propose::{self, propose, repeats};
use crate::refine::{self, refine};
use crate::search::classifier::Classifiers;
use crate::search::trace::{Trace, named};
use crate::search::{Outcome, Query, Search};
use crate::second_look::{self, second_look};
use crate::select::identify::{self, identify_all};
use crate::select::narrowed::{doubtful_places, explain_away, split_by_range};
use crate::select::suppress::{self, suppress};
use crate::windows::index::Index;
use crate::windows::probes::Probed;

parameters! {
    /// Every tuned and fitted number of the search.
    Parameters {
        propose: propose::Parameters = Default::default(),
        refine: refine::Parameters = Default::default(),
        suppress: suppress::Parameters = Default::default(),
        identify: identify::Parameters = Default::default(),
        second_look: second_look::Parameters = Default::default(),
        classifiers: Classifiers = Default::default(),
    }
}

/// What the default preset has learned, and how hard it searches.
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

    let seeds = propose(&search, &parameters.propose, &[])?;
    let refined = refine(&search, &parameters.refine, seeds)?;
    let [mut verified, mut others] = split_by_range(&search, refined.verified.clone())?;
    let mut instances =
        suppress(gallery, &parameters.suppress, query.min_score, &verified, control)?;

    let found = instances.iter().map(|instance| &instance.best.hypothesis);
    let seeds = repeats(&search, &parameters.propose, found)?;
    let [more, _] = split_by_range(&search, refine(&search, &parameters.refine, seeds)?.verified)?;
    if !more.is_empty() {
        verified.extend(more);
        instances = suppress(gallery, &parameters.suppress, query.min_score, &verified, control)?;
    }

    let places = doubtful_places(&search, &parameters.suppress, &instances);
    if !places.is_empty() {
        let query = &Query { levels: query.levels.clone(), ..Query::default() };
        let unlimited = Search { query, trace: &Trace::new(gallery, false), ..search };
        let seeds = propose(&unlimited, &parameters.propose, &places)?;
        others.extend(refine(&unlimited, &parameters.refine, seeds)?.verified);
    }
    explain_away(&search, &parameters.suppress, &mut instances, others);

    let exact = identify_all(&search, &parameters.identify, instances)?;
    let mut detections = second_look(&search, &parameters.second_look, &refined, exact)?;
    detections.retain(|detection| detection.score >= query.min_score);
    Ok(Outcome { detections, stages: trace.finish() })
}

impl Parameters {
    /// The defaults, with whatever a JSON object of the same form gives in their place.
    pub fn changed(json: &str) -> Result<Self> {
        let invalid = |cause: String| Error::Input(format!("invalid parameters: {cause}"));
        let changes: Value =
            serde_json::from_str(json).map_err(|cause| invalid(cause.to_string()))?;
        let mut parameters = Self::default();
        if changes != serde_json::json!({}) {
            let mut all = serde_json::json!(parameters);
            merge(&mut all, changes);
            parameters = serde_json::from_value(all).map_err(|cause| invalid(cause.to_string()))?;
        }
        let Classifiers { glanced, probed, aligned, compared, verified, looked } =
            &mut parameters.classifiers;
        glanced.arrange(named(&Probed::NAMES[..Probed::OF_COLOURS])).map_err(invalid)?;
        probed.arrange(propose::votes::features()).map_err(invalid)?;
        aligned.arrange(refine::coarse::features()).map_err(invalid)?;
        compared.arrange(refine::compare::features()).map_err(invalid)?;
        verified.arrange(refine::verification::features()).map_err(invalid)?;
        looked.arrange(second_look::features()).map_err(invalid)?;
        Ok(parameters)
    }
}

fn merge(into: &mut Value, changes: Value) {
    match (into, changes) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (name, change) in changes {
                merge(fields.entry(name).or_insert(Value::Null), change);
            }
        }
        (into, change) => *into = change,
    }
}
