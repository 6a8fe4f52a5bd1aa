//! An object as it is drawn at one size and slant, for templates and windows to be made from.

use crate::geometry::Transform;
use crate::image::{Plane, Planes};

/// Pixels around the mask's box in a rendition: room for a window on the outline.
pub const MARGIN: usize = 6;

pub struct Rendition {
    pub colours: Planes,
    /// From 0 outside to 1 inside.
    pub coverage: Plane,
    /// The distance to the nearest pixel outside, as far as was asked for.
    pub depth: Plane,
    pub units_from_grid: Transform,
}
