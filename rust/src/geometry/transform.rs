//! Plane transforms, named `target_from_source`, so that a product reads from left to right.

use std::ops::Mul;

use nalgebra::{Matrix2, Matrix3, Vector2};

use crate::base::simd::*;

pub type Point = [f32; 2];

/// A homography.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transform(pub Matrix3<f32>);

impl Transform {
    pub fn affine(linear: Matrix2<f32>, [x, y]: Point) -> Self {
        let m = linear;
        Self(Matrix3::new(m.m11, m.m12, x, m.m21, m.m22, y, 0.0, 0.0, 1.0))
    }

    pub fn scale_then_shift(scale: f32, shift: Point) -> Self {
        Self::affine(Matrix2::new(scale, 0.0, 0.0, scale), shift)
    }

    /// Takes a box of this size, centred on the origin, to four corners: its top left first, and then
    /// clockwise (Heckbert, 1989).
    pub fn box_onto([width, height]: [f32; 2], corners: [Point; 4]) -> Self {
        let [a, b, c, d] = corners.map(Vector2::from);
        let tilt = Matrix2::from_columns(&[b - c, d - c]).try_inverse().unwrap_or_default()
            * (a - b + c - d);
        let (across, down) = (b - a + b * tilt.x, d - a + d * tilt.y);
        let from_square =
            Self(Matrix3::new(across.x, down.x, a.x, across.y, down.y, a.y, tilt.x, tilt.y, 1.0));
        let whole = (from_square
            * Self::affine(Matrix2::new(width.recip(), 0.0, 0.0, height.recip()), [0.5; 2]))
        .0;
        Self(whole / whole.m33)
    }

    /// Between two pixel grids that share their outer corner.
    pub fn resize(factor: f32) -> Self {
        Self::scale_then_shift(factor, [0.5 * factor - 0.5; 2])
    }

    /// `resize(factor) * self`, in fewer steps.
    #[inline(always)]
    pub fn resized(mut self, factor: f32) -> Self {
        for [x, y, depth] in &mut self.0.data.0 {
            let shift = (0.5 * factor - 0.5) * *depth;
            (*x, *y) = (*x * factor + shift, *y * factor + shift);
        }
        self
    }

    /// A singular transform gives NaN, which no later test accepts.
    pub fn inverse(&self) -> Self {
        Self(self.0.try_inverse().unwrap_or(Matrix3::repeat(f32::NAN)))
    }

    pub fn apply(&self, [x, y]: Point) -> Point {
        let m = &self.0;
        let depth = m.m31 * x + m.m32 * y + m.m33;
        [(m.m11 * x + m.m12 * y + m.m13) / depth, (m.m21 * x + m.m22 * y + m.m23) / depth]
    }

    #[inline(always)]
    pub fn apply_lanes<S: Simd>(&self, x: F<S>, y: F<S>) -> (F<S>, F<S>) {
        let m = &self.0;
        let u = x.mul_add(m.m11, y.mul_add(m.m12, m.m13));
        let v = x.mul_add(m.m21, y.mul_add(m.m22, m.m23));
        if m.m31 == 0.0 && m.m32 == 0.0 && m.m33 == 1.0 {
            return (u, v);
        }
        let nearness = x.mul_add(m.m31, y.mul_add(m.m32, m.m33)).recip();
        (u * nearness, v * nearness)
    }

    /// Where the origin goes.
    #[inline]
    pub fn centre(&self) -> Point {
        [self.0.m13 / self.0.m33, self.0.m23 / self.0.m33]
    }

    /// The Jacobian at the origin.
    #[inline]
    pub fn linear(&self) -> Matrix2<f32> {
        let (m, [x, y]) = (&self.0, self.centre());
        Matrix2::new(m.m11 - x * m.m31, m.m12 - x * m.m32, m.m21 - y * m.m31, m.m22 - y * m.m32)
            / m.m33
    }

    /// The root of the change in area at the origin; NaN for a mirror image.
    #[inline]
    pub fn scale(&self) -> f32 {
        self.linear().determinant().sqrt()
    }

    /// The cosine and sine of the nearest rotation, from x toward y.
    #[inline]
    pub fn rotation(&self) -> Point {
        let m = self.linear();
        let (cos, sin) = (m.m11 + m.m22, m.m21 - m.m12);
        let length = (cos * cos + sin * sin).sqrt();
        [cos / length, sin / length]
    }

    /// With the same centre, rotation and scale, and no distortion.
    pub fn similarity(&self) -> Self {
        let [cos, sin] = self.rotation();
        Self::affine(Matrix2::new(cos, -sin, sin, cos) * self.scale(), self.centre())
    }

    /// Degrees, counter-clockwise on the screen.
    pub fn angle(&self) -> f32 {
        let [cos, sin] = self.rotation();
        -sin.atan2(cos).to_degrees()
    }

    /// The stretch and the shear that remain without rotation and scale, in the source's axes.
    /// Their length is `(t - 1) / (t + 1)` for axes in the ratio `t`.
    pub fn anisotropy(&self) -> Point {
        let [cos, sin] = self.rotation();
        let m = Matrix2::new(cos, sin, -sin, cos) * self.linear();
        [(m.m11 - m.m22) / m.trace(), (m.m12 + m.m21) / m.trace()]
    }

    /// The size of [`Self::anisotropy`], whatever its direction.
    #[inline]
    pub fn foreshortening(&self) -> f32 {
        super::length(self.anisotropy())
    }

    /// The relative change of depth per step along x and y.
    pub fn perspective(&self) -> Point {
        [self.0.m31 / self.0.m33, self.0.m32 / self.0.m33]
    }
}

impl Mul for Transform {
    type Output = Self;

    #[inline(always)]
    fn mul(self, first: Self) -> Self {
        // nalgebra's general product is not inlined into a kernel, and this one runs for every match.
        let ([a, b, c], mut columns) = (self.0.data.0, first.0.data.0);
        for column in &mut columns {
            let [x, y, z] = *column;
            *column = [
                a[0] * x + b[0] * y + c[0] * z,
                a[1] * x + b[1] * y + c[1] * z,
                a[2] * x + b[2] * y + c[2] * z,
            ];
        }
        Self(columns.into())
    }
}

#[inline]
pub fn length([x, y]: Point) -> f32 {
    (x * x + y * y).sqrt()
}

#[inline]
pub fn distance(a: Point, b: Point) -> f32 {
    length([a[0] - b[0], a[1] - b[1]])
}

/// `f32::floor` is a call into the C library where SSE 4.1 cannot be assumed.
#[inline]
pub fn floor(value: f32) -> i32 {
    (value as i32).saturating_sub(i32::from(value < value as i32 as f32))
}

/// The shortest rotation from one angle to another, in degrees.
pub fn angle_between(from: f32, to: f32) -> f32 {
    (to - from + 180.0).rem_euclid(360.0) - 180.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_box_goes_onto_its_corners(shifts in [[-9f32..9.0, -9f32..9.0], [-9f32..9.0, -9f32..9.0], [-9f32..9.0, -9f32..9.0], [-9f32..9.0, -9f32..9.0]]) {
            let own = [[-30.0, -20.0], [30.0, -20.0], [30.0, 20.0], [-30.0, 20.0]];
            let corners: [Point; 4] = std::array::from_fn(|i| [own[i][0] + shifts[i][0] + 70.0, own[i][1] + shifts[i][1]]);
            let pose = Transform::box_onto([60.0, 40.0], corners);
            prop_assert!((0..4).all(|i| distance(pose.apply(own[i]), corners[i]) < 1e-3));
        }

        #[test]
        fn a_pose_gives_back_its_parts(angle in -179f32..179.0, scale in 0.1f32..10.0, ratio in 1f32..3.0) {
            let (sin, cos) = (-angle.to_radians()).sin_cos();
            let stretch = Matrix2::new(ratio.sqrt(), 0.0, 0.0, 1.0 / ratio.sqrt());
            let pose = Transform::affine(Matrix2::new(cos, -sin, sin, cos) * stretch * scale, [3.0, 4.0]);
            prop_assert!((pose.angle() - angle).abs() < 1e-2);
            prop_assert!((pose.scale() / scale - 1.0).abs() < 1e-4);
            prop_assert!(distance(pose.anisotropy(), [(ratio - 1.0) / (ratio + 1.0), 0.0]) < 1e-4);
            prop_assert!(distance(pose.inverse().apply(pose.apply([7.0, -2.0])), [7.0, -2.0]) < 1e-3);
        }
    }
}
