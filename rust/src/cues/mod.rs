//! The hot loops of Furesjö's cues. They propose poses; the engine verifies them, with the
//! help of [`colour_check`] where a view is plain.
//!
//! ```text
//! picture -> patchwork -> regions -> contour fragments -> silhouette fit -> proposals
//! ```
//!
//! Points are complex numbers `x + iy` with y down, and a pose is `turn * point + shift`.

pub mod colour_check;
pub mod fragments;
pub mod patchwork;
pub mod plain;
pub mod regions;
pub mod shape_context;
pub mod silhouette;

pub type Point = nalgebra::Complex<f32>;

/// A similarity transform: `turn` holds the scale and the rotation.
#[derive(Clone, Copy, Debug)]
pub struct Similarity {
    pub turn: Point,
    pub shift: Point,
}

impl Similarity {
    pub fn apply(&self, point: Point) -> Point {
        self.turn * point + self.shift
    }
}

/// `Complex::norm` guards against overflow, at several times the cost.
pub fn length(point: Point) -> f32 {
    point.norm_sqr().sqrt()
}

pub fn dot(a: Point, b: Point) -> f32 {
    a.re * b.re + a.im * b.im
}
