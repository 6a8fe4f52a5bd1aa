//! The stages, strung together for each preset.

pub mod default;
mod query;

pub use crate::image::Scene;
pub use query::{Detection, Outcome, Query, Stage};
