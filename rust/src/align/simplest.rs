//! Choosing between a similarity, an affine map and a homography.
//!
//! A freer pose always meets the edges a little better, by fitting their noise. It is reported only
//! where it gains clearly more than that, so a flat part under a fixed camera gets an exact
//! similarity, and the precision that comes with few parameters.

use super::edges::Aligner;
use crate::base::simd::*;
use crate::geometry::step::{AFFINE, HOMOGRAPHY, SIMILARITY};
use crate::geometry::{Fit, Transform};

/// Template pixels within which an edge is met.
const TOLERANCE: f32 = 0.4;
/// The share of the remaining misfit that each step in freedom must gain. Edges err together, along
/// a contour, so this does not fall with their number.
const CLEAR_GAIN: f32 = 0.25;
/// What two parameters gain by chance, in multiples of one edge's misfit, and a little to spare.
const CHANCE_GAIN: f32 = 8.0;

/// The pose of the kind that the aligner's freedom names, or else of the simplest kind that fits.
#[simd]
pub fn simplest<S: Simd>(simd: S, aligner: &Aligner, pose: Transform) -> Transform {
    let free = fitted(simd, aligner, Fit::Homography, pose, &[TOLERANCE]);
    let steps = [1.5 * TOLERANCE, TOLERANCE];
    if let Some(fit) = aligner.freedom.fit {
        return fitted(simd, aligner, fit, free, &steps);
    }
    let (met, found) = aligner.meet(simd, &free, TOLERANCE);
    let price = (found - met + 0.01 * found) * (CLEAR_GAIN + CHANCE_GAIN / (found + 1.0));
    for fit in [Fit::Similarity, Fit::Affine] {
        let simpler = fitted(simd, aligner, fit, free, &steps);
        if aligner.meet(simd, &simpler, TOLERANCE).0 + price >= met {
            return simpler;
        }
    }
    fitted(simd, aligner, Fit::Homography, free, &[TOLERANCE])
}

#[simd]
pub fn fitted<S: Simd>(
    simd: S,
    aligner: &Aligner,
    fit: Fit,
    pose: Transform,
    tolerances: &[f32],
) -> Transform {
    let pose = aligner.freedom.impose(fit.reduce(pose));
    match fit {
        Fit::Similarity => aligner.align::<S, SIMILARITY>(simd, pose, tolerances),
        Fit::Affine => aligner.align::<S, AFFINE>(simd, pose, tolerances),
        Fit::Homography => aligner.align::<S, HOMOGRAPHY>(simd, pose, tolerances),
    }
}
