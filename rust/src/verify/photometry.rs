//! Fitting the photometry of a comparison, from the blocks of the better half.
//!
//! A plane fitted to `log2(scene / template)` gives the ramp, which is divided out of the scene. The
//! gain is then the ratio of mean brightnesses, the contrast that of mean gradient magnitudes, and the
//! tint the difference of mean hues. These need no iteration, so every hypothesis can afford them. The
//! aligned pair fits a closer model to single pixels, for the few that reach verification.

use std::f32::consts::LN_2;

use nalgebra::{Matrix2, Vector2};

use super::rated::{BlockPhotometry, Rated};
use super::sectors;
use crate::base::simd::*;
use crate::model::UNITS_ACROSS;

/// Divides the scene by the ramp of brightness that fits it best, and returns the ramp's steepness.
/// Blocks outside the better half take part as far as their structure matches.
#[inline(always)]
pub(super) fn even_out<S: Simd>(simd: S, rated: &mut [Rated<S>], bits: u8) -> f32 {
    const PER_UNIT: f32 = 2.0 / UNITS_ACROSS;
    let mut sums = [splat(simd, 0.0); 9];
    for r in rated.iter() {
        let matched = r.correlation.max(0.0) * r.correlation * r.texture;
        let weight =
            sectors::among(r.sector, bits).mul_add(0.5, matched) * r.blocks.seen * r.rough_hue;
        let (x, y) = (r.at[0] * PER_UNIT, r.at[1] * PER_UNIT);
        // A float's bits are its logarithm, to within 0.06 octaves.
        let ratio = ((r.bright[1] + 4.0) / (r.bright[0] + 8.0)).bitcast::<i32x16<S>>()
            - 1f32.to_bits() as i32;
        let octaves = ratio.to_float::<F<S>>() * (1.0 / (1 << 23) as f32);
        let terms =
            [splat(simd, 1.0), x, y, x * x, x * y, y * y, octaves, octaves * x, octaves * y];
        for k in 0..terms.len() {
            sums[k] = terms[k].mul_add(weight, sums[k]);
        }
    }
    let sums = totals(&sums);
    let [_, x, y, xx, xy, yy, v, vx, vy] = sums.map(|sum| sum / (sums[0] + 1e-6));
    let spread = Matrix2::new(xx - x * x + 0.03, xy - x * y, xy - x * y, yy - y * y + 0.03);
    let ramp = spread.try_inverse().unwrap_or_default() * Vector2::new(vx - v * x, vy - v * y);
    for r in rated {
        let octaves = (r.at[0].mul_add(PER_UNIT, -x) * ramp.x
            + r.at[1].mul_add(PER_UNIT, -y) * ramp.y)
            .max(-2.0)
            .min(2.0);
        let root = octaves.mul_add(-0.5 * LN_2, 1.0) + octaves * octaves * (0.125 * LN_2 * LN_2);
        let factor = root * root;
        r.bright[1] *= factor;
        r.blocks.products[1] *= factor;
        r.blocks.products[2] *= factor * factor;
    }
    ramp.norm().min(2.0)
}

#[inline(always)]
pub(super) fn fit_photometry<S: Simd>(simd: S, rated: &[Rated<S>], bits: u8) -> BlockPhotometry {
    let mut sums = [splat(simd, 0.0); 9];
    for r in rated {
        let chosen = sectors::among(r.sector, bits);
        let weight = chosen * r.blocks.seen * r.rough_hue;
        let matched = chosen * r.texture * r.correlation.max(0.0) * r.correlation;
        let ([template, scene], [aa, _, bb]) = (r.hues, r.blocks.products);
        let terms = [
            weight,
            weight * r.bright[0],
            weight * r.bright[1],
            weight * template[0],
            weight * template[1],
            weight * scene[0],
            weight * scene[1],
            matched * aa.sqrt(),
            matched * bb.sqrt(),
        ];
        for k in 0..terms.len() {
            sums[k] += terms[k];
        }
    }
    let [
        weight,
        template,
        scene,
        red,
        yellow,
        scene_red,
        scene_yellow,
        template_gradient,
        scene_gradient,
    ] = totals(&sums);
    let weight = weight + 1e-6;
    let gain = (scene / weight + 3.0) / (template / weight + 3.0);
    BlockPhotometry {
        gain,
        contrast: (scene_gradient + 2.0 * gain) / (template_gradient + 2.0),
        tint: [(scene_red - red) / weight, (scene_yellow - yellow) / weight],
        hue: [red / weight, yellow / weight],
    }
}
