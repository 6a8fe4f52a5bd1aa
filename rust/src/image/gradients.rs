//! Gradients by central differences, and the test of Canny (1986) for an edge point: no stronger
//! gradient lies next to it along its own direction.

use crate::base::simd::*;

/// The tangent of 22.5 degrees, which divides the directions of a pixel's neighbours.
const TAN_EIGHTH: f32 = std::f32::consts::SQRT_2 - 1.0;

/// The greater of the two neighbours that lie most nearly along each lane's direction.
#[inline(always)]
pub fn across<S: Simd>(
    simd: S,
    values: &[f32],
    at: usize,
    stride: usize,
    [x, y]: [F<S>; 2],
) -> F<S> {
    let diagonal = (x * y)
        .simd_gt(0.0)
        .select(sides(simd, values, at, stride + 1), sides(simd, values, at, stride - 1));
    let upright =
        (y.abs() * TAN_EIGHTH).simd_gt(x.abs()).select(sides(simd, values, at, stride), diagonal);
    (x.abs() * TAN_EIGHTH).simd_gt(y.abs()).select(sides(simd, values, at, 1), upright)
}

/// Central differences along x and y.
#[inline(always)]
pub fn differences<S: Simd>(simd: S, values: &[f32], at: usize, stride: usize) -> [F<S>; 2] {
    [
        load(simd, values, at + 1) - load(simd, values, at - 1),
        load(simd, values, at + stride) - load(simd, values, at - stride),
    ]
}

#[inline(always)]
fn sides<S: Simd>(simd: S, values: &[f32], at: usize, step: usize) -> F<S> {
    load(simd, values, at + step).max(load(simd, values, at - step))
}
