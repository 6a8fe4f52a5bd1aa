//! One Gauss-Newton step on a pose, from how far points should move along their normals.
//!
//! A step `p` moves the point `x` along its normal `n` by `motion(x, n) . p`. The step that best
//! meets the weighted offsets `d` solves `sum(w m m') p = sum(w m d)`, and the pose is then composed
//! with it on the object's side.

use std::ops::{Add, Mul, Neg, Sub};

use nalgebra::{Matrix3, SMatrix, SVector};

use super::{Freedom, Transform};
use crate::base::simd::*;

/// How many parameters a step may change.
pub const SIMILARITY: usize = 4;
pub const AFFINE: usize = 6;
pub const HOMOGRAPHY: usize = 8;

/// The places of two of them.
const GROWTH: usize = 2;
const ROTATION: usize = 3;

/// The distance from the origin at which each parameter is scaled to move a point by one.
pub const LEVER: f32 = 20.0;
/// Holds still what the points leave free, such as the angle of a disc.
const DAMPING: f32 = 0.1;
/// The priors against stretch, shear and perspective, in points. Stiffer ones keep the pose from
/// reaching a steep slant.
const STIFFNESS: [f32; 4] = [0.05, 0.05, 3.0, 3.0];

/// How far each parameter moves a point along its normal: the shifts, growth, rotation, stretch,
/// shear, and perspective along x and y. It serves single numbers and vectors alike.
#[inline(always)]
pub fn motion<T>([x, y]: [T; 2], [nx, ny]: [T; 2]) -> [T; HOMOGRAPHY]
where
    T: Copy
        + Add<Output = T>
        + Sub<Output = T>
        + Mul<Output = T>
        + Mul<f32, Output = T>
        + Neg<Output = T>,
{
    let (x, y) = (x * LEVER.recip(), y * LEVER.recip());
    let outward = nx * x + ny * y;
    [nx, ny, outward, ny * x - nx * y, nx * x - ny * y, nx * y + ny * x, -outward * x, -outward * y]
}

/// The sums of the normal equations, for a vector of points at a time.
pub struct Equations<S: Simd, const N: usize> {
    normal: [[F<S>; N]; N],
    pull: [F<S>; N],
}

impl<S: Simd, const N: usize> Equations<S, N> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = splat(simd, 0.0);
        Self { normal: [[zero; N]; N], pull: [zero; N] }
    }

    #[inline(always)]
    pub fn add(&mut self, motion: &[F<S>; HOMOGRAPHY], offset: F<S>, weight: F<S>) {
        let Self { normal, pull } = self;
        for i in 0..N {
            let weighted = motion[i] * weight;
            pull[i] = weighted.mul_add(offset, pull[i]);
            for j in 0..=i {
                normal[i][j] = weighted.mul_add(motion[j], normal[i][j]);
            }
        }
    }

    /// The lower half of the matrix, and the vector.
    #[inline(always)]
    pub fn totals(&self) -> (SMatrix<f32, N, N>, SVector<f32, N>) {
        let mut matrix = SMatrix::<f32, N, N>::zeros();
        for i in 0..N {
            for (j, total) in totals(&self.normal[i]).into_iter().enumerate() {
                matrix[(i, j)] = total;
            }
        }
        (matrix, totals(&self.pull).into())
    }
}

/// Solves the normal equations, of which the lower half is given, and moves the pose. Priors, which
/// count for more as the `variance` of a point rises, hold the pose to a similarity as far as the
/// points leave it free.
pub fn step<const N: usize>(
    pose: &Transform,
    mut matrix: SMatrix<f32, N, N>,
    mut vector: SVector<f32, N>,
    variance: f32,
    freedom: &Freedom,
) -> Transform {
    let ([stretch, shear], [tilt_x, tilt_y]) = (pose.anisotropy(), pose.perspective());
    let bent = [stretch * LEVER, shear * LEVER, tilt_x * LEVER * LEVER, tilt_y * LEVER * LEVER];
    for i in 0..N {
        matrix[(i, i)] += DAMPING;
        if let Some(k) = i.checked_sub(SIMILARITY) {
            matrix[(i, i)] += STIFFNESS[k] * variance;
            vector[i] -= STIFFNESS[k] * variance * bent[k];
        }
    }
    for (i, held) in [(GROWTH, freedom.scale), (ROTATION, freedom.angle)] {
        if held.is_some() {
            matrix.row_mut(i).fill(0.0);
            matrix.column_mut(i).fill(0.0);
            (matrix[(i, i)], vector[i]) = (1.0, 0.0);
        }
    }
    let Some(solver) = matrix.cholesky() else { return *pose };
    let mut p = [0.0; HOMOGRAPHY];
    p[..N].copy_from_slice(solver.solve(&vector).as_slice());
    let [dx, dy, grow, rotate, stretch, shear, tilt_x, tilt_y] = p;
    #[rustfmt::skip]
    let change = Matrix3::new(
        LEVER + grow + stretch, shear - rotate, dx * LEVER,
        shear + rotate, LEVER + grow - stretch, dy * LEVER,
        tilt_x / LEVER, tilt_y / LEVER, LEVER,
    );
    let moved = (*pose * Transform(change)).0;
    freedom.impose(Transform(moved / moved.m33))
}

/// The step that takes one pose to another.
pub fn between(from: &Transform, to: &Transform) -> SVector<f32, HOMOGRAPHY> {
    // Far from the picture's corner, single precision would lose the difference.
    let inverse = from.0.cast::<f64>().try_inverse().unwrap_or(Matrix3::repeat(f64::NAN));
    parts(inverse * to.0.cast::<f64>()).cast()
}

/// The step that composes a pose with this change.
pub fn parts(change: Matrix3<f64>) -> SVector<f64, HOMOGRAPHY> {
    let (m, lever) = (change / change.m33 - Matrix3::identity(), f64::from(LEVER));
    let [grow, rotate, stretch, shear] =
        [m.m11 + m.m22, m.m21 - m.m12, m.m11 - m.m22, m.m12 + m.m21]
            .map(|twice| twice * lever / 2.0);
    [m.m13, m.m23, grow, rotate, stretch, shear, m.m31 * lever * lever, m.m32 * lever * lever]
        .into()
}

/// How a misfit changes with a step `p` from a pose: by `p' matrix p - 2 p' vector`.
pub struct Misfit {
    pub pose: Transform,
    pub matrix: SMatrix<f32, HOMOGRAPHY, HOMOGRAPHY>,
    pub vector: SVector<f32, HOMOGRAPHY>,
}

impl Misfit {
    /// The RMS distance in units between two poses, as far as the evidence can see it.
    pub fn distance(&self, a: &Transform, b: &Transform) -> f32 {
        let (step, m) = (between(a, b), &self.matrix);
        (step.dot(&(m * step)) / (m[(0, 0)] + m[(1, 1)])).sqrt()
    }
}
