//! What the tree keeps with a learned window, in twelve bytes, and the pose that a match implies.

use std::f32::consts::{PI, SQRT_2, TAU};

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix2, Rotation2};

use crate::base::lazy::Lazy;
use crate::geometry::{Point, Transform};
use crate::model::STEPS_PER_UNIT;
use crate::windows::selection::Window;

pub const SCALES_PER_OCTAVE: f32 = 24.0;

/// Head-on; then foreshortened as at 45 degrees in 4 directions, at 60 in 6, and at 69 in 9.
pub const SLANTS: usize = 20;

struct Tables {
    /// Each keeps areas.
    slants: [Matrix2<f32>; SLANTS],
    scales: [f32; 256],
    rotations: [Point; 256],
}

static TABLES: Lazy<Tables> = Lazy::new(|| Tables {
    slants: std::array::from_fn(|slant| {
        let (ratio, direction) = match slant {
            0 => (1.0, 0.0),
            1..=4 => (SQRT_2, (slant - 1) as f32 / 4.0),
            5..=10 => (2.0, (slant - 5) as f32 / 6.0),
            _ => (2.0 * SQRT_2, (slant - 11) as f32 / 9.0),
        };
        let rotation = Rotation2::new(PI * direction).into_inner();
        rotation * Matrix2::new(1.0 / ratio.sqrt(), 0.0, 0.0, ratio.sqrt()) * rotation.transpose()
    }),
    scales: std::array::from_fn(|code| ((code as f32 - 128.0) / SCALES_PER_OCTAVE).exp2()),
    rotations: std::array::from_fn(|code| {
        [(code as f32 * TAU / 256.0).cos(), (code as f32 * TAU / 256.0).sin()]
    }),
});

/// Where a learned window came from.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Origin {
    pub view: u32,
    position: [i16; 2],
    /// Indices into the tables.
    rotation: u8,
    scale: u8,
    pub slant: u8,
    /// Whether it sees the background.
    pub on_outline: u8,
}

/// The pixels per unit that a code stands for.
#[inline(always)]
pub fn scale_of(code: u8) -> f32 {
    TABLES.scales[usize::from(code)]
}

/// The code of the nearest scale.
pub fn code_of(scale: f32) -> u8 {
    (scale.log2() * SCALES_PER_OCTAVE + 128.0).round() as u8
}

/// From units to the pixels of a drawing with this scale's code and slant.
pub fn drawing_from_units(scale: u8, slant: u8) -> Matrix2<f32> {
    TABLES.slants[usize::from(slant)] * scale_of(scale)
}

impl Origin {
    /// Of a window on a drawing, with its `view` left to fill.
    pub fn new(
        window: &Window,
        units_from_drawing: &Transform,
        [scale, slant]: [u8; 2],
        on_outline: bool,
    ) -> Self {
        let position =
            units_from_drawing.apply(window.at).map(|at| (at * STEPS_PER_UNIT).round() as i16);
        let rotation =
            (window.direction[1].atan2(window.direction[0]) * 256.0 / TAU).round() as i32 as u8;
        Self { view: 0, position, rotation, scale, slant, on_outline: on_outline.into() }
    }

    pub fn of(self, view: u32) -> Self {
        Self { view, ..self }
    }

    /// In units.
    #[inline(always)]
    pub fn at(&self) -> Point {
        self.position.map(|steps| f32::from(steps) / STEPS_PER_UNIT)
    }

    /// The scale of [`Self::pose`].
    #[inline(always)]
    pub fn scale(&self) -> f32 {
        scale_of(self.scale)
    }

    /// The pose, on a window's level, that puts this window on that one.
    #[inline(always)]
    pub fn pose(&self, window: &Window) -> Transform {
        let tables = &*TABLES;
        let ([c0, s0], [c1, s1], scale) = (
            tables.rotations[usize::from(self.rotation)],
            window.direction,
            tables.scales[usize::from(self.scale)],
        );
        let (cos, sin) = ((c1 * c0 + s1 * s0) * scale, (s1 * c0 - c1 * s0) * scale);
        let (m, [x, y]) =
            (Matrix2::new(cos, -sin, sin, cos) * tables.slants[usize::from(self.slant)], self.at());
        Transform::affine(
            m,
            [window.at[0] - m.m11 * x - m.m12 * y, window.at[1] - m.m21 * x - m.m22 * y],
        )
    }
}
