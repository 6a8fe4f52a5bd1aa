//! Points as complex numbers `x + iy` with y down, which suits work on contours: one product turns
//! and scales a point.

use nalgebra::Matrix2;

use super::Transform;

pub type Point = nalgebra::Complex<f32>;

/// The transform `turn * point + shift`, where `turn` holds the scale and the rotation.
#[derive(Clone, Copy, Debug)]
pub struct Similarity {
    pub turn: Point,
    pub shift: Point,
}

impl Similarity {
    pub fn apply(&self, point: Point) -> Point {
        self.turn * point + self.shift
    }

    pub fn transform(&self) -> Transform {
        let Self { turn, shift } = self;
        Transform::affine(Matrix2::new(turn.re, -turn.im, turn.im, turn.re), [shift.re, shift.im])
    }

    /// Of a transform that is a similarity.
    pub fn of(transform: &Transform) -> Self {
        let m = &transform.0;
        Self { turn: Point::new(m.m11, m.m21), shift: Point::new(m.m13, m.m23) }
    }
}

/// `Complex::norm` guards against overflow, at several times the cost.
pub fn length(point: Point) -> f32 {
    point.norm_sqr().sqrt()
}

pub fn dot(a: Point, b: Point) -> f32 {
    a.re * b.re + a.im * b.im
}
