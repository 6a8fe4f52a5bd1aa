//! Moving a pose until the view lies on the scene.

pub mod edges;
pub mod pixels;
pub mod simplest;

use crate::geometry::{Transform, length};
use crate::model::Shape;

/// Axes in a ratio of 4, as at a slant of 75 degrees.
const MAX_ANISOTROPY: f32 = 0.6;
/// The change of depth from an object's centre to its end.
const MAX_PERSPECTIVE: f32 = 0.4;
/// Scene pixels per unit below which there is too little left to verify, unless the view is as small.
const MIN_RESOLUTION: f32 = 0.3;

/// Whether a camera could show a view so. An alignment that leaves these bounds has gone astray.
pub fn is_plausible(shape: &Shape, pose: &Transform) -> bool {
    pose.scale() > MIN_RESOLUTION.min(0.7 * shape.unit)
        && pose.foreshortening() < MAX_ANISOTROPY
        && length(pose.perspective()) * shape.length() / 2.0 < MAX_PERSPECTIVE
}
