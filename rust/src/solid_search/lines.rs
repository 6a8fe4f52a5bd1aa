//! What the picture shows along the normals of a solid's edges.
//!
//! Each maximum of the gradient on such a line may be the edge. Its *response* is high if it runs the
//! right way, and if the colours beside it are the expected ones: the solid's own inside the outline
//! and others outside, or the right change across print.

use super::context::{Placed, unpack};
use super::light::{Light, Tolerance};
use crate::base::simd::*;
use crate::solid::aspect::{BYTE_STEPS, Edges};
use crate::solid::sampling::CHROMA_GAIN;
use crate::solid::tone::{STEPS, tones};

/// The places on a line at which an edge is sought, one step apart.
pub const PLACES: usize = 9;
const SAMPLES: usize = PLACES + 3;

parameters! {
    Parameters {
        /// Half of the full response needs a gradient of this many levels per step, and this share
        /// of the brightness.
        faint: f32 = 1.5,
        faint_share: f32 = 0.025,
        /// The response of an outline whose inside has the wrong colour, as a share of the full one.
        unlike: f32 = 0.1,
        /// How much of the response is lost if the outside has the solid's colour too.
        alike: f32 = 0.6,
    }
}

/// Sixteen lines.
#[derive(Clone, Copy)]
pub struct Lines<S: Simd> {
    /// How far a step of the pose moves each point along its line: a rotation about the sphere's
    /// centre, a shift along the camera's x and y, and a relative change of the distance.
    pub jacobian: [F<S>; 6],
    /// The point's own weight, and the same where it lies within the picture.
    pub exists: F<S>,
    pub weight: F<S>,
    pub pixel: [F<S>; 2],
    /// At each place: where the maximum lies, in steps from the point; and its response.
    pub offsets: [F<S>; PLACES],
    pub responses: [F<S>; PLACES],
    /// The response without regard to colours.
    pub edges: [F<S>; PLACES],
    /// For the outline, how well each sample has the solid's tone. They run outward.
    pub agreements: [F<S>; SAMPLES],
}

impl<S: Simd> Lines<S> {
    /// For the outline, `light` says which tones to expect.
    #[inline(always)]
    pub fn new(
        simd: S,
        placed: &Placed,
        block: &Edges,
        light: Option<(&Light, &Tolerance)>,
        parameters: &Parameters,
    ) -> Self {
        /// Each line is read twice, this many steps to either side.
        const ASIDE: f32 = 0.75;
        let (zero, image, step) = (splat(simd, 0.0), placed.image, placed.level_step);
        let (point, [nx, ny]) =
            (placed.project(simd, &block.points), placed.normals(simd, &block.normals));
        let ([x, y], (dx, dy)) = (point.pixel, (nx * step, ny * step));
        let (mut colours, mut sideways) = ([[zero; 3]; SAMPLES], [[zero; 3]; SAMPLES]);
        for sample in 0..SAMPLES {
            let along = sample as f32 - (SAMPLES - 1) as f32 / 2.0;
            let (x, y) = (dx.mul_add(along, x), dy.mul_add(along, y));
            let left = image.locate(dy.mul_add(ASIDE, x), dx.mul_add(-ASIDE, y));
            let right = image.locate(dy.mul_add(-ASIDE, x), dx.mul_add(ASIDE, y));
            let (left, right) = (image.read(&left).colour, image.read(&right).colour);
            for channel in 0..3 {
                colours[sample][channel] = (left[channel] + right[channel]) * 0.5;
                sideways[sample][channel] = (left[channel] - right[channel]) * (0.25 / ASIDE);
            }
        }
        let (mut changes, mut strengths) = ([[zero; 3]; SAMPLES - 1], [zero; SAMPLES - 1]);
        for at in 0..SAMPLES - 1 {
            for channel in 0..3 {
                let gain = if channel == 0 { 1.0 } else { CHROMA_GAIN };
                changes[at][channel] = (colours[at + 1][channel] - colours[at][channel]) * gain;
            }
            strengths[at] = dot(changes[at], changes[at]).sqrt();
        }

        let exists = widen(simd, &block.weights) * BYTE_STEPS.recip();
        let mut lines = Self {
            jacobian: jacobian(placed, point.offset, point.ray, [nx, ny]),
            exists,
            weight: exists * ones(image.contains(x, y)),
            pixel: point.pixel,
            offsets: [zero; PLACES],
            responses: [zero; PLACES],
            edges: [zero; PLACES],
            agreements: [zero; SAMPLES],
        };
        let own =
            unpack(simd, &block.colours, if light.is_some() { STEPS } else { [BYTE_STEPS; 3] });
        let certainty = dot(own, own).sqrt();
        if let Some((light, tolerance)) = light {
            let expected = light.on(own);
            for sample in 0..SAMPLES {
                lines.agreements[sample] = tolerance.agreement(tones(colours[sample]), expected);
            }
        }
        for place in 0..PLACES {
            let [before, here, after] =
                [strengths[place], strengths[place + 1], strengths[place + 2]];
            let mut across = zero;
            for channel in 0..3 {
                let change = sideways[place + 1][channel] + sideways[place + 2][channel];
                let gain = if channel == 0 { 1.0 } else { CHROMA_GAIN * CHROMA_GAIN };
                across = (change * change).mul_add(gain, across);
            }
            let faint = colours[place + 1][0].mul_add(parameters.faint_share, parameters.faint);
            let rest = across.mul_add(2.5, faint * faint * 0.4);
            let root = here * here * here.mul_add(here, rest).approximate_recip();
            let edge = (here.simd_ge(before) & here.simd_gt(after)).select(root * root, zero);
            let bend = (here + here - before - after).max(1e-6);
            let shift = ((after - before) * 0.5 * bend.approximate_recip()).max(-0.5).min(0.5);
            let colours_agree = if light.is_some() {
                let (inside, outside) = (lines.agreements[place], lines.agreements[place + 3]);
                (inside * outside.mul_add(-parameters.alike, 1.0))
                    .mul_add(1.0 - parameters.unlike, parameters.unlike)
            } else {
                let along = dot(changes[place + 1], own) * (here + 1e-6).approximate_recip();
                along.max(0.0) + (splat(simd, 1.0) - certainty) * 0.8
            };
            lines.offsets[place] = shift + (place as f32 - (PLACES / 2) as f32);
            (lines.edges[place], lines.responses[place]) = (edge, edge * colours_agree);
        }
        lines
    }

    /// How far a step of the pose moves each point along its line.
    #[inline(always)]
    pub fn moved(&self, step: &[f32; 6]) -> F<S> {
        let mut moved = self.jacobian[0] * step[0];
        for part in 1..6 {
            moved = self.jacobian[part].mul_add(step[part], moved);
        }
        moved
    }

    /// The greatest of `values` under a window of a `width` around `centre`, and its offset.
    #[inline(always)]
    pub fn best(&self, values: &[F<S>; PLACES], centre: F<S>, width: f32) -> (F<S>, F<S>) {
        let (mut best, mut offset) = (splat(centre.token(), 0.0), centre);
        for place in 0..PLACES {
            // Tukey's biweight, which ends at twice the width.
            let apart = self.offsets[place] - centre;
            let root = (apart * apart).mul_add(-0.25 / (width * width), 1.0).max(0.0);
            let value = values[place] * root * root;
            offset = value.simd_gt(best).select(self.offsets[place], offset);
            best = best.max(value);
        }
        (best, offset)
    }

    /// The agreement of the tone at a number of steps outward from each point.
    #[inline(always)]
    pub fn agreement_at(&self, steps: F<S>) -> F<S> {
        let at = (steps + (SAMPLES - 1) as f32 / 2.0).max(0.0).min((SAMPLES - 1) as f32);
        let mut sum = splat(at.token(), 0.0);
        for sample in 0..SAMPLES {
            let share = (at - sample as f32).abs().mul_add(-1.0, 1.0).max(0.0);
            sum = self.agreements[sample].mul_add(share, sum);
        }
        sum
    }
}

#[inline(always)]
fn dot<S: Simd>(a: [F<S>; 3], b: [F<S>; 3]) -> F<S> {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}

#[inline(always)]
fn jacobian<S: Simd>(
    placed: &Placed,
    at: [F<S>; 3],
    [x, y, inverse]: [F<S>; 3],
    [nx, ny]: [F<S>; 2],
) -> [F<S>; 6] {
    // `g` is the gradient, by the point's place in space, of its place along the line.
    let (m, inverse) = (&placed.matrix, inverse * placed.level_step.recip());
    let (gx, gy) = (nx * m.m11 * inverse, nx.mul_add(m.m12, ny * m.m22) * inverse);
    let g = [gx, gy, -gx.mul_add(x, gy * y)];
    let moment =
        [at[1] * g[2] - at[2] * g[1], at[2] * g[0] - at[0] * g[2], at[0] * g[1] - at[1] * g[0]];
    [moment[0], moment[1], moment[2], gx, gy, -dot(at, g)]
}
