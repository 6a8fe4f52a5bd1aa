//! Resampling planes along their own axes, with a chosen blur.
//!
//! Whole rows are mixed, which needs no gathering. A pass does that and writes the result
//! transposed, so two passes resample both axes.

use super::Plane;
use crate::base::simd::*;
use crate::geometry::Point;

/// Below this variance, three taps make a better kernel than a sampled Gaussian does.
const NARROW: f32 = 0.4;
/// Standard deviations at which a Gaussian is cut off.
const REACH: f32 = 2.6;
/// Enough for a step of an octave and more. A wider kernel is cut to this.
const MAX_TAPS: usize = 16;

/// Where new pixels lie among the old: the first at `start`, and each next a `step` further.
#[derive(Clone, Copy)]
pub struct Spacing {
    pub start: Point,
    pub step: f32,
}

impl Plane {
    /// Blurs by a `variance` in square pixels, and then samples bilinearly. The border is repeated.
    pub fn resized(&self, spacing: Spacing, [width, height]: [usize; 2], variance: f32) -> Plane {
        let (kernel, Spacing { start: [left, top], step }) = (kernel(variance), spacing);
        vectorised!(simd => {
            let turned = self.mix_rows(simd, &kernel, top, step, height);
            turned.mix_rows(simd, &kernel, left, step, width)
        })
    }

    /// Column `i` of the result is what this plane holds at row `start + i * step`.
    #[simd]
    fn mix_rows<S: Simd>(
        &self,
        simd: S,
        kernel: &[f32],
        start: f32,
        step: f32,
        count: usize,
    ) -> Plane {
        let mut turned = Plane::new(count, self.stride);
        let (from, vectors) = (self.values.as_chunks::<LANES>().0, self.stride / LANES);
        let (into, into_vectors) =
            (turned.values.as_chunks_mut::<LANES>().0, turned.stride / LANES);
        // For each tap: the weight, and the first vector, of the old row that it gives each new one.
        let mut taps = [([0.0; LANES], [0; LANES]); MAX_TAPS];
        let taps = &mut taps[..kernel.len() - 1];
        for run in 0..into_vectors {
            let places = (ramp(simd) + (run * LANES) as f32).mul_add(step, start);
            let share = places - places.floor();
            let mut row = places.floor() + (1 - kernel.len() as i32 / 2) as f32;
            for (tap, pair) in taps.iter_mut().zip(kernel.windows(2)) {
                let inside = row.max(0.0).min(self.height as f32 - 1.0).to_int::<i32x16<S>>();
                let firsts = (inside * vectors as i32).cast_unsigned();
                *tap = (share.mul_add(pair[0] - pair[1], pair[1]).to_array(), firsts.to_array());
                row += 1.0;
            }
            for vector in 0..vectors {
                let (mut tile, from) = ([splat(simd, 0.0); LANES], &from[vector..]);
                for (weights, firsts) in taps.iter() {
                    for lane in 0..LANES {
                        let values = F::load_array_ref(simd, &from[firsts[lane] as usize]);
                        tile[lane] = values.mul_add(weights[lane], tile[lane]);
                    }
                }
                let (tile, into) =
                    (transposed(tile), &mut into[vector * LANES * into_vectors + run..]);
                for lane in 0..LANES {
                    into[lane * into_vectors] = tile[lane].to_array();
                }
            }
        }
        turned.height = self.width;
        turned
    }
}

/// A symmetric kernel that sums to 1, with a zero at each end.
fn kernel(variance: f32) -> Vec<f32> {
    if variance <= 0.0 {
        return vec![0.0, 1.0, 0.0];
    }
    if variance < NARROW {
        return vec![0.0, variance / 2.0, 1.0 - variance, variance / 2.0, 0.0];
    }
    let radius = (REACH * variance.sqrt()).round().min((MAX_TAPS / 2 - 1) as f32) as i32;
    let taps = (-radius..=radius).map(|at| (-0.5 * (at * at) as f32 / variance).exp());
    let total: f32 = taps.clone().sum();
    [0.0].into_iter().chain(taps.map(|tap| tap / total)).chain([0.0]).collect()
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// A blur leaves a ramp as it is, and raises a parabola by its variance.
    #[test]
    fn places_and_blur_are_those_asked_for(
        left in 6f32..9.0, top in 6f32..9.0, step in 0.7f32..2.2, variance in 0f32..2.5, width in 1usize..20,
    ) {
        let plane = Plane::from_fn(60, 57, |x, y| 0.1 * x as f32 + (y as f32 - 28.0).powi(2));
        let resized = plane.resized(Spacing { start: [left, top], step }, [width, 18], variance);
        for (x, y) in (0..width * 18).map(|i| (i % width, i / width)) {
            let (u, v) = (left + x as f32 * step, top + y as f32 * step);
            let naive = 0.1 * u + (v - 28.0).powi(2) + v.fract() * (1.0 - v.fract()) + variance;
            proptest::prop_assert!((resized[(x, y)] - naive).abs() < 0.02 + 0.05 * variance);
        }
    }
}
