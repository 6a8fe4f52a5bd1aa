//! Points as complex numbers `x + iy` with y down, which suits work on contours: one product rotates
//! and scales a point.

use nalgebra::Matrix2;

use super::Transform;

pub type Point = nalgebra::Complex<f32>;

/// The transform `factor * point + shift`, where `factor` holds the scale and the rotation.
#[derive(Clone, Copy, Debug)]
pub struct Similarity {
    pub factor: Point,
    pub shift: Point,
}

impl Similarity {
    pub fn apply(&self, point: Point) -> Point {
        self.factor * point + self.shift
    }

    pub fn transform(&self) -> Transform {
        let Self { factor, shift } = self;
        Transform::affine(
            Matrix2::new(factor.re, -factor.im, factor.im, factor.re),
            [shift.re, shift.im],
        )
    }

    /// Of a transform that is a similarity.
    pub fn of(transform: &Transform) -> Self {
        let m = &transform.0;
        Self { factor: Point::new(m.m11, m.m21), shift: Point::new(m.m13, m.m23) }
    }
}

/// `Complex::norm` guards against overflow, at several times the cost.
pub fn length(point: Point) -> f32 {
    point.norm_sqr().sqrt()
}

pub fn dot(a: Point, b: Point) -> f32 {
    a.re * b.re + a.im * b.im
}
