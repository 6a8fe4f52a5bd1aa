//! The stages, strung together for each preset.

pub mod default;
mod query;
mod scene;
pub mod thesis;

pub use query::{Detection, Outcome, Query, Stage};
pub use scene::Scene;
