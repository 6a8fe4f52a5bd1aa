//! The parameters of all the stages of the default search, and changing them by name.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::error::{Error, Result};
use crate::search::classifier::Classifiers;
use crate::search::trace::named;
use crate::select::{identify, suppress};
use crate::windows::probes::Probed;
use crate::{propose, refine, second_look, solid_search};

parameters! {
    /// Each stage's parameters, and the fitted classifiers.
    Parameters {
        propose: propose::Parameters = Default::default(),
        refine: refine::Parameters = Default::default(),
        suppress: suppress::Parameters = Default::default(),
        identify: identify::Parameters = Default::default(),
        second_look: second_look::Parameters = Default::default(),
        solids: solid_search::Parameters = Default::default(),
        classifiers: Classifiers = Default::default(),
    }
}

impl Parameters {
    /// The defaults, with whatever a JSON object of the same form gives in their place.
    pub fn changed(json: &str) -> Result<Self> {
        let mut parameters: Self = with_changes(json)?;
        let Classifiers { glanced, probed, aligned, compared, verified, looked } =
            &mut parameters.classifiers;
        glanced.arrange(named(&Probed::NAMES[..Probed::OF_COLOURS])).map_err(invalid)?;
        probed.arrange(propose::votes::features()).map_err(invalid)?;
        aligned.arrange(refine::coarse::features()).map_err(invalid)?;
        compared.arrange(refine::compare::features()).map_err(invalid)?;
        verified.arrange(refine::verification::features()).map_err(invalid)?;
        looked.arrange(second_look::features()).map_err(invalid)?;
        parameters.solids.cascade.classifiers.arrange().map_err(invalid)?;
        Ok(parameters)
    }
}

/// The defaults of any parameters, with whatever a JSON object of the same form gives in their place.
pub fn with_changes<T: Default + Serialize + DeserializeOwned>(json: &str) -> Result<T> {
    let changes: Value = serde_json::from_str(json).map_err(invalid)?;
    if changes == serde_json::json!({}) {
        return Ok(T::default());
    }
    let mut all = serde_json::json!(T::default());
    merge(&mut all, changes);
    serde_json::from_value(all).map_err(invalid)
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("invalid parameters: {cause}"))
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
