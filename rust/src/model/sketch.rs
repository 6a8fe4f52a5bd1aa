//! A few numbers of a view that no rotation, mirroring, size or gain changes.
//!
//! With `z` a pixel's place from the mask's centroid as a complex number, they are the magnitudes
//! `|mean(w * ring(|z|) * (z / |z|)^k)|` of its circular harmonics. The channel `w` is 1, for the
//! shape, or the colour less its mean, over the mean luma. The rings are tents whose radii follow the
//! mask's spread. Each number changes by no more than the pixels do on average, so views whose
//! sketches are far apart cannot be the same.

use super::Template;
use crate::base::simd::*;

/// The distance between the peaks of neighbouring rings, in units of the mask's RMS radius.
const RING_STEP: f32 = 0.6;
const RINGS: usize = 3;
/// `k` runs from 0 to one less than this.
const HARMONICS: usize = 5;
/// Shape, luma and two chromas.
const CHANNELS: usize = 4;
/// Levels added to the mean luma, so that the noise of a black object is not magnified.
const BLACK: f32 = 16.0;

/// By channel, ring and harmonic; and last the two mean chromas.
pub const SKETCH: usize = CHANNELS * RINGS * HARMONICS + 2;

#[simd]
pub fn sketch<S: Simd>(simd: S, template: &Template) -> [f32; SKETCH] {
    let ([width, height], zero) = (template.size(), splat(simd, 0.0));
    let mut sums = [zero; 7];
    for y in 0..height {
        for x in (0..width).step_by(LANES) {
            let ([x, y], [inside, luma, red, yellow]) = pixels(simd, template, x, y);
            let terms = [inside, luma, red, yellow, x, y, x * x + y * y];
            for at in 0..terms.len() {
                sums[at] = terms[at].mul_add(inside, sums[at]);
            }
        }
    }
    let sums = totals(&sums);
    let area = sums[0].max(1.0);
    let [_, luma, red, yellow, middle_x, middle_y, square] = sums.map(|sum| sum / area);
    let step = RING_STEP * (square - middle_x * middle_x - middle_y * middle_y).max(0.25).sqrt();
    let (means, gain) = ([0.0, luma, red, yellow], (luma + BLACK).recip());

    let mut moments = [[zero; 2 * HARMONICS]; CHANNELS * RINGS];
    for y in 0..height {
        for x in (0..width).step_by(LANES) {
            let ([x, y], channels) = pixels(simd, template, x, y);
            let (x, y) = (x - middle_x, y - middle_y);
            // The direction fades at the centroid, where it means nothing.
            let radius = (x * x + y * y + 0.25).sqrt();
            let (cos, sin) = (x / radius, y / radius);
            let mut powers = [zero; 2 * HARMONICS];
            powers[0] = channels[0];
            for k in 1..HARMONICS {
                let (real, imaginary) = (powers[2 * k - 2], powers[2 * k - 1]);
                powers[2 * k] = real * cos - imaginary * sin;
                powers[2 * k + 1] = real * sin + imaginary * cos;
            }
            let steps = (radius * step.recip() - 0.5).max(0.0).min(RINGS as f32 - 1.0);
            for ring in 0..RINGS {
                let tent = (-(steps - ring as f32).abs() + 1.0).max(0.0);
                for channel in 0..CHANNELS {
                    let weight = tent * (channels[channel] - means[channel]);
                    let sums = &mut moments[channel * RINGS + ring];
                    for at in 0..2 * HARMONICS {
                        sums[at] = powers[at].mul_add(weight, sums[at]);
                    }
                }
            }
        }
    }
    let mut sketch = [0.0; SKETCH];
    for (at, moments) in moments.iter().enumerate() {
        let (sums, unit) = (totals(moments), if at < RINGS { 1.0 } else { gain } / area);
        for k in 0..HARMONICS {
            sketch[at * HARMONICS + k] = unit * sums[2 * k].hypot(sums[2 * k + 1]);
        }
    }
    sketch[SKETCH - 2..].copy_from_slice(&[gain * red, gain * yellow]);
    sketch
}

/// The places of sixteen pixels; and whether each is inside, and its colour.
#[inline(always)]
fn pixels<S: Simd>(simd: S, template: &Template, x: usize, y: usize) -> ([F<S>; 2], [F<S>; 4]) {
    let luma = template.luma_lanes(simd, x, y);
    let (red, yellow) =
        (template.chroma_lanes(simd, 0, x, y), template.chroma_lanes(simd, 1, x, y));
    ([ramp(simd) + x as f32, splat(simd, y as f32)], [ones(luma.simd_gt(0.0)), luma, red, yellow])
}
