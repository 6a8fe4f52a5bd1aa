//! Poses: guessing, refining and choosing among them.

pub mod edges;
pub mod shortlist;
pub mod simplest;

use crate::geometry::Transform;

/// A guess that a view lies in the scene.
#[derive(Clone, Copy, Debug)]
pub struct Hypothesis {
    pub view: u32,
    pub object: u32,
    /// From the view's units to the scene.
    pub pose: Transform,
    /// Log odds, by the last stage that judged it.
    pub score: f32,
    /// How many windows voted for it.
    pub votes: u32,
}
