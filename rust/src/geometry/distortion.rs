//! OpenCV's model of a lens, on the plane z = 1 of the camera. With `r2 = x^2 + y^2`,
//!
//! ```text
//! f  = (1 + k1 r2 + k2 r2^2 + k3 r2^3) / (1 + k4 r2 + k5 r2^2 + k6 r2^3)
//! x' = x f + 2 p1 x y + p2 (r2 + 2 x^2) + s1 r2 + s2 r2^2
//! y' = y f + p1 (r2 + 2 y^2) + 2 p2 x y + s3 r2 + s4 r2^2
//! ```
//!
//! and a sensor that is tilted by `tau_x` and `tau_y` then applies a homography.
//!
//! Far from the axis, outside any picture that it was fitted to, such a polynomial turns back and
//! would fold distant points into the picture. From there on `f` is held, so the map stays one to one.

use std::ops::{Add, Div, Mul};

use nalgebra::{Matrix2, Matrix3, Rotation3, Vector2, Vector3};
use serde::{Deserialize, Serialize};

/// The fold is sought up to this radius, 83 degrees from the axis, in steps of this ratio.
const MAX_RADIUS: f64 = 8.0;
const RADIUS_STEP: f64 = 1.01;
/// The polynomial is given up where it has shrunk radial lengths to this share.
const MIN_SLOPE: f64 = 0.05;
/// Newton's method ends after this many steps, or within this distance: a billionth of a pixel.
const MAX_STEPS: usize = 50;
const CONVERGED: f64 = 1e-12;

/// As JSON it is OpenCV's 14 coefficients: k1, k2, p1, p2, k3 to k6, s1 to s4, tau_x and tau_y.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 14]", into = "[f64; 14]")]
pub struct Distortion {
    pub coefficients: [f64; 14],
    /// The `r2` from which `f` is held.
    pub reach: f64,
}

impl Distortion {
    pub const NONE: Self = Self { coefficients: [0.0; 14], reach: f64::INFINITY };

    /// Without the sensor's tilt.
    pub fn apply(&self, point: Vector2<f64>) -> Vector2<f64> {
        let held = point.norm_squared().min(self.reach);
        distorted(&self.coefficients, 1.0, point.into(), held).into()
    }

    /// The inverse of [`Self::apply`], by Newton's method with halved steps; NaN if there is none.
    pub fn undo(&self, target: Vector2<f64>) -> Vector2<f64> {
        const NUDGE: f64 = 1e-7;
        let (mut point, mut miss) = (target, self.apply(target) - target);
        for _ in 0..MAX_STEPS {
            if miss.norm() < CONVERGED * (1.0 + target.norm()) {
                return point;
            }
            let slope = |along| (self.apply(point + along * NUDGE) - target - miss) / NUDGE;
            let jacobian = Matrix2::from_columns(&[slope(Vector2::x()), slope(Vector2::y())]);
            let Some(inverse) = jacobian.try_inverse() else { break };
            let trials = (0..20).map(|halvings| point - inverse * miss * 0.5f64.powi(halvings));
            let mut trials = trials.map(|trial| (trial, self.apply(trial) - target));
            let Some(better) = trials.find(|(_, left)| left.norm() < miss.norm()) else { break };
            (point, miss) = better;
        }
        Vector2::repeat(f64::NAN)
    }

    /// The homography that a tilted sensor applies (Louhichi and others, 2007).
    pub fn tilt(&self) -> Matrix3<f64> {
        let [.., tau_x, tau_y] = self.coefficients;
        if tau_x == 0.0 && tau_y == 0.0 {
            return Matrix3::identity();
        }
        let r = (Rotation3::new(Vector3::y() * -tau_y) * Rotation3::new(Vector3::x() * -tau_x))
            .into_inner();
        Matrix3::new(r.m33, 0.0, -r.m13, 0.0, r.m33, -r.m23, 0.0, 0.0, 1.0) * r
    }
}

/// The formula, for single numbers and vectors alike. `held` is `r2`, or the reach if that is less.
#[inline(always)]
pub fn distorted<T>(coefficients: &[T; 14], one: T, [x, y]: [T; 2], held: T) -> [T; 2]
where
    T: Copy + Add<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    let [_, _, p1, p2, _, _, _, _, s1, s2, s3, s4, ..] = *coefficients;
    let (f, xx, yy, xy) = (radial(coefficients, one, held), x * x, y * y, x * y);
    let r2 = xx + yy;
    [
        x * f + p1 * (xy + xy) + p2 * (r2 + xx + xx) + held * (s1 + held * s2),
        y * f + p1 * (r2 + yy + yy) + p2 * (xy + xy) + held * (s3 + held * s4),
    ]
}

#[inline(always)]
fn radial<T>(&[k1, k2, _, _, k3, k4, k5, k6, ..]: &[T; 14], one: T, r2: T) -> T
where
    T: Copy + Add<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    (one + r2 * (k1 + r2 * (k2 + r2 * k3))) / (one + r2 * (k4 + r2 * (k5 + r2 * k6)))
}

impl From<[f64; 14]> for Distortion {
    fn from(coefficients: [f64; 14]) -> Self {
        if coefficients == Self::NONE.coefficients {
            return Self::NONE;
        }
        let bent = |radius: f64| radius * radial(&coefficients, 1.0, radius * radius);
        let rises = |from: f64, to: f64| bent(to) - bent(from) > MIN_SLOPE * (to - from);
        // A fitted rational model often has a pole and a zero that all but cancel. One bad step
        // there is no fold, so the curve must fall over a longer stretch too.
        let folds = |at: f64| !rises(at, at * RADIUS_STEP) && !rises(at / 1.05, at * 1.1);
        let mut radius = 0.05;
        while radius < MAX_RADIUS && !folds(radius) {
            radius *= RADIUS_STEP;
        }
        Self { coefficients, reach: radius * radius }
    }
}

impl From<Distortion> for [f64; 14] {
    fn from(distortion: Distortion) -> Self {
        distortion.coefficients
    }
}
