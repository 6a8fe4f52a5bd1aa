//! The rotations under which a view looks the same, or nearly so.

use nalgebra::Rotation2;

use crate::geometry::{Point, Transform};

pub struct Symmetry {
    /// In units.
    pub centre: Point,
    /// How many even steps round the centre nearly leave the view as it is, as a gear's teeth do.
    pub steps: u32,
    /// How many leave it exactly so: 1 for most views, and 0 for a disc.
    pub order: u32,
    /// Places, in units, that tell the nearly equal rotations apart: a keyway, or one small hole.
    pub telling: Vec<Point>,
}

impl Symmetry {
    pub const NONE: Self = Self { centre: [0.0; 2], steps: 1, order: 1, telling: Vec::new() };

    /// From units to units: a rotation about the centre by this share of a turn, from x toward y.
    pub fn rotation(&self, share: f32) -> Transform {
        let linear = Rotation2::new(std::f32::consts::TAU * share).into_inner();
        Transform::affine(linear, self.centre)
            * Transform::scale_then_shift(1.0, self.centre.map(|at| -at))
    }
}
