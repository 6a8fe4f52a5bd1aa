//! Choosing between a similarity, an affine map and a homography.
//!
//! A freer pose always meets the edges a little better, by fitting their noise. It is reported only
//! where it gains clearly more than that, so a flat part under a fixed camera gets an exact
//! similarity, and the precision that comes with few parameters.

use super::edges::Aligner;
use crate::base::simd::*;
use crate::geometry::Transform;
use crate::geometry::step::{AFFINE, HOMOGRAPHY, SIMILARITY};

/// Template pixels within which an edge is met.
const TOLERANCE: f32 = 0.4;
/// The share of the remaining misfit that each step in freedom must gain. Edges err together, along
/// a contour, so this does not fall with their number.
const CLEAR_GAIN: f32 = 0.25;
/// What two parameters gain by chance, in multiples of one edge's misfit, and a little to spare.
const CHANCE_GAIN: f32 = 8.0;

#[simd]
pub fn simplest<S: Simd>(simd: S, aligner: &Aligner, pose: Transform) -> Transform {
    let free = aligner.align::<S, HOMOGRAPHY>(simd, pose, &[TOLERANCE]);
    let (met, found) = meet(simd, aligner, &free);
    let price = (found - met + 0.01 * found) * (CLEAR_GAIN + CHANCE_GAIN / (found + 1.0));
    let similar =
        aligner.align::<S, SIMILARITY>(simd, free.similarity(), &[1.5 * TOLERANCE, TOLERANCE]);
    let similar_met = meet(simd, aligner, &similar).0;
    if similar_met + price >= met {
        return similar;
    }
    let affine = aligner.align::<S, AFFINE>(
        simd,
        Transform::affine(free.linear(), free.centre()),
        &[1.5 * TOLERANCE, TOLERANCE],
    );
    if meet(simd, aligner, &affine).0 + price >= met {
        affine
    } else {
        aligner.align::<S, HOMOGRAPHY>(simd, free, &[TOLERANCE])
    }
}

/// The weight of the edges that are met, and of those that are found at all.
#[inline(always)]
fn meet<S: Simd>(simd: S, aligner: &Aligner, pose: &Transform) -> (f32, f32) {
    let (mut met, mut found) = (splat(simd, 0.0), splat(simd, 0.0));
    for block in 0..aligner.blocks() {
        let edges = aligner.find(simd, pose, block);
        let weight = edges.weight();
        (met, found) = (
            agreement(edges.offset * edges.offset, TOLERANCE).mul_add(weight, met),
            found + weight,
        );
    }
    (met.reduce_sum(), found.reduce_sum())
}
