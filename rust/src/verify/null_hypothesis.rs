//! Whether the edges pin the pose down, or would be met anywhere nearby.
//!
//! Stripes meet the long sides of any thin object, and dense texture meets a fair share of any
//! outline. Two tests expose that. The edges that face the template's rarest direction are counted
//! by themselves: each with the weight `cos²` of its normal's angle to that direction. And the
//! template is displaced that way, as a null hypothesis, to see what share of edges chance meets here.

use crate::align::edges::Aligner;
use crate::base::simd::*;
use crate::geometry::{Transform, length};

/// Template pixels by which the template is displaced: beyond the reach of a search along a normal.
const SLIDE: f32 = 4.0;
/// The first blocks of edges spread over the whole object, and are enough for the displaced template.
const NULL_BLOCKS: usize = 2;

features! {
    NullTest {
        /// The share met of the edges that face the rarest direction, and the root of their weight.
        crosswise,
        crosswise_evidence,
        /// The share of edges that the displaced template meets.
        chance,
    }
}

/// Weighted sums of 1 and of the cosine and sine of twice the normals' angle: over all the edges,
/// and over those that were met.
pub type Directions = [[f32; 3]; 2];

#[inline(always)]
pub fn null_test<S: Simd>(
    simd: S,
    aligner: &Aligner,
    pose: &Transform,
    [all, met]: Directions,
) -> NullTest {
    let resultant = length([all[1], all[2]]).max(1e-6);
    let (cos, sin) = (-all[1] / resultant, -all[2] / resultant);
    let facing = |sums: [f32; 3]| (0.5 * (sums[0] + sums[1] * cos + sums[2] * sin)).max(0.0);
    let rarest =
        [(0.5 + 0.5 * cos).max(0.0).sqrt(), (0.5 - 0.5 * cos).max(0.0).sqrt().copysign(sin)];
    let displaced =
        *pose * Transform::scale_then_shift(1.0, rarest.map(|part| part * SLIDE / aligner.scale()));
    let (mut fooled, mut tried) = (splat(simd, 0.0), splat(simd, 0.0));
    for block in 0..aligner.blocks().min(NULL_BLOCKS) {
        let found = aligner.find(simd, &displaced, block);
        let weight = (found.edges.inner + found.edges.outline) * found.seen;
        (fooled, tried) = (found.met(1.0).mul_add(weight, fooled), tried + weight);
    }
    NullTest {
        crosswise: (facing(met) + 0.1) / (facing(all) + 0.5),
        crosswise_evidence: (0.5 * (met[0] - length([met[1], met[2]]))).max(0.0).sqrt(),
        chance: (fooled.reduce_sum() + 0.2) / (tried.reduce_sum() + 1.0),
    }
}
