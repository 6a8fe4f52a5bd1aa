//! What Parks's filters compare: claims about which object a window of the scene shows, and how.

use crate::thesis::disc::Place;

/// Whole pixels and degrees meet the tolerances exactly; rounding must not decide those cases.
pub const SLACK: f32 = 0.01;

/// A candidate classification (table 3.1), or the mean of a coherent set of them.
#[derive(Clone, Copy, Default)]
pub struct Claim {
    /// The row of the view, or of a set's first candidate.
    pub view: u32,
    /// Claims can agree only within a group: an object's views that have an azimuth, or one view
    /// that has none. It is named by its first row.
    pub group: u32,
    /// From 0 to 360; 0 where unknown, as is the elevation.
    pub azimuth: f32,
    pub elevation: f32,
    /// The object's rotation in the scene: degrees counter-clockwise, from -180 to 180.
    pub angle: f32,
    /// The longer side of the view's picture, in pixels of the level.
    pub size: f32,
    /// The window's place from the centre of the view's picture, in units of `size`.
    pub offset: [f32; 2],
}

/// An entry of a hypothesis map. Maps list their sets row by row.
#[derive(Clone, Copy)]
pub struct Set {
    pub place: Place,
    pub claim: Claim,
}

/// How far two claims may differ, in pixels and degrees. `azimuth` bounds elevations too.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub position: f32,
    pub azimuth: f32,
    pub angle: f32,
    pub size: f32,
}

/// The matrix, by rows, from offsets in a view to steps in a scene that shows it so.
#[inline(always)]
pub fn scene_from_offset(angle: f32, size: f32) -> [[f32; 2]; 2] {
    let (sin, cos) = angle.to_radians().sin_cos();
    [[size * cos, size * sin], [-size * sin, size * cos]]
}
