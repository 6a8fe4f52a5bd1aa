//! One convolutional layer, which multiplies in whole numbers.
//!
//! Its input is rounded to bytes. Each four of them are broadcast, and multiplied with the weights of
//! a block of outputs. The sums of several pixels stay in registers, so that each weight that is
//! loaded serves them all.

use super::map::Map;
use super::products::{MAX_WEIGHT, add_products};
use crate::base::aligned::Aligned;
use crate::base::simd::*;

/// Layers have a multiple of this many outputs.
const BLOCK: usize = 2 * LANES;

/// What becomes of a layer's sums.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    Linear,
    /// Negative values become zero.
    Rectified,
    /// They are added to what the output holds, and then rectified.
    Residual,
}

/// A kernel of an odd size is centred on its place, and one of an even size tiles the map.
pub struct Convolution {
    size: usize,
    inputs: usize,
    /// By block of outputs, row, column, four inputs, and output within the block.
    weights: Aligned<i32>,
    /// For each output: the sum of its weights, their unit, and its bias.
    totals: Vec<f32>,
    scales: Vec<f32>,
    biases: Vec<f32>,
}

impl Convolution {
    /// `weights` are by output, row, column and input.
    pub fn new(size: usize, weights: &[i8], scales: Vec<f32>, biases: Vec<f32>) -> Self {
        let taps = weights.len() / biases.len();
        assert!(biases.len().is_multiple_of(BLOCK) && taps.is_multiple_of(4 * size * size));
        debug_assert!(weights.iter().all(|weight| weight.unsigned_abs() <= MAX_WEIGHT));
        let mut quads = Aligned::zeros(weights.len() / 4);
        for (output, own) in weights.chunks_exact(taps).enumerate() {
            for (tap, &quad) in own.as_chunks::<4>().0.iter().enumerate() {
                quads[(output / BLOCK * taps / 4 + tap) * BLOCK + output % BLOCK] =
                    bytemuck::cast(quad);
            }
        }
        let total = |own: &[i8]| own.iter().map(|&weight| i32::from(weight)).sum::<i32>() as f32;
        let totals = weights.chunks_exact(taps).map(total).collect();
        Self { size, inputs: taps / (size * size), weights: quads, totals, scales, biases }
    }

    /// The stride is the ratio of the maps' sides.
    #[simd]
    pub fn apply<S: Simd>(&self, simd: S, from: &mut Map, into: &mut Map, output: Output) {
        assert!(from.channels == self.inputs && into.channels == self.biases.len());
        // The sums fill half of the registers: 32 of sixteen lanes, or 16 of eight.
        if size_of::<S::f32s>() == size_of::<F<S>>() {
            self.in_tiles::<S, 8, 2>(simd, from, into, output);
        } else {
            self.in_tiles::<S, 4, 1>(simd, from, into, output);
        }
    }

    #[inline(always)]
    fn in_tiles<S: Simd, const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        from: &mut Map,
        into: &mut Map,
        output: Output,
    ) {
        let (side, stride, depth) = (into.side, from.side / into.side, self.inputs / 4);
        let border = self.size % 2 * (self.size / 2);
        let pitch = (from.side + 2 * border) * depth;
        let rows = (0..self.size).map(|row| row * pitch);
        let taps = Vec::from_iter(rows.flat_map(|start| start..start + self.size * depth));
        let bytes = from.bytes(simd, border);
        for channel in (0..self.biases.len()).step_by(VECTORS * LANES) {
            let (mut gains, mut shifts) =
                ([splat(simd, 0.0); VECTORS], [splat(simd, 0.0); VECTORS]);
            for vector in 0..VECTORS {
                let at = channel + vector * LANES;
                gains[vector] = load(simd, &self.scales, at) * bytes.step;
                shifts[vector] = load(simd, &self.biases, at)
                    - gains[vector] * load(simd, &self.totals, at) * bytes.zero;
            }
            let (mut x, mut y) = (0, 0);
            for first in (0..side * side).step_by(PIXELS) {
                let mut sources = [0; PIXELS];
                for source in &mut sources {
                    *source = stride * (y * pitch + x * depth);
                    (x, y) = if x + 1 < side { (x + 1, y) } else { (0, y + 1) };
                }
                let sums =
                    self.sums::<S, PIXELS, VECTORS>(simd, bytes.quads, sources, &taps, channel);
                for pixel in 0..PIXELS {
                    for vector in 0..VECTORS {
                        let sum =
                            sums[pixel][vector].to_float::<F<S>>() * gains[vector] + shifts[vector];
                        let at = (first + pixel) * into.channels + channel + vector * LANES;
                        let value = match output {
                            Output::Linear => sum,
                            Output::Rectified => sum.max(0.0),
                            Output::Residual => (sum + load(simd, &into.values, at)).max(0.0),
                        };
                        store(value, &mut into.values, at);
                    }
                }
            }
        }
    }

    /// The outputs from `channel` on, for the kernels that begin at `sources`.
    #[inline(always)]
    fn sums<S: Simd, const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        quads: &[i32],
        sources: [usize; PIXELS],
        taps: &[usize],
        channel: usize,
    ) -> [[i32x16<S>; VECTORS]; PIXELS] {
        let (span, first) = (taps[taps.len() - 1] + 1, channel % BLOCK / LANES);
        let mut under = [&quads[..span]; PIXELS];
        for pixel in 0..PIXELS {
            under[pixel] = &quads[sources[pixel]..][..span];
        }
        let blocks: &[[[i32; LANES]; 2]] = self.weights.as_chunks().0.as_chunks().0;
        let mut sums = [[i32x16::splat(simd, 0); VECTORS]; PIXELS];
        for (&tap, weights) in taps.iter().zip(&blocks[channel / BLOCK * taps.len()..]) {
            for pixel in 0..PIXELS {
                for vector in 0..VECTORS {
                    let weights = i32x16::load_array_ref(simd, &weights[(first + vector) % 2]);
                    sums[pixel][vector] =
                        add_products(simd, sums[pixel][vector], under[pixel][tap], weights);
                }
            }
        }
        sums
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_layer_is_the_sum_that_defines_it(
        (size, stride) in proptest::sample::select(vec![(1usize, 1usize), (1, 2), (3, 1), (3, 2), (7, 2), (4, 4)]),
        side in proptest::sample::select(vec![4usize, 8]),
        inputs in proptest::sample::select(vec![4usize, 8]),
        blocks in 1usize..3,
        zero in proptest::sample::select(vec![0usize, 90]),
        output in proptest::sample::select(vec![Output::Linear, Output::Rectified, Output::Residual]),
    ) {
        // The values are 256 even levels, both ends among them, so that rounding loses nothing.
        let filled = |side: usize, channels: usize| {
            let mut map = Map::zeros(side, channels);
            for (at, value) in map.values.iter_mut().enumerate() {
                *value = ((at * at * 7 % 331).min(255) as f32 - zero as f32) / 64.0;
            }
            map
        };
        let (mut from, outputs, taps) = (filled(side * stride, inputs), blocks * BLOCK, size * size * inputs);
        let weights = Vec::from_iter((0..outputs * taps).map(|at| ((at * at * 5 + at / 7) % 127) as i8 - 63));
        let [scales, biases] = [1e-4, 0.1].map(|unit| Vec::from_iter((1..=outputs).map(|at| unit * at as f32)));
        let layer = Convolution::new(size, &weights, scales.clone(), biases.clone());
        for (level, _) in available() {
            let (before, mut into) = (filled(side, outputs), filled(side, outputs));
            fearless_simd::dispatch!(level, simd => layer.apply(simd, &mut from, &mut into, output));
            for at in 0..side * side * outputs {
                let (x, y, channel) = (at / outputs % side, at / outputs / side, at % outputs);
                let (mut sum, back) = (biases[channel], if size % 2 == 1 { size / 2 } else { 0 });
                for tap in 0..taps {
                    let u = (x * stride + tap / inputs % size).wrapping_sub(back);
                    let v = (y * stride + tap / inputs / size).wrapping_sub(back);
                    if u < from.side && v < from.side {
                        sum += from.at(u, v)[tap % inputs] * f32::from(weights[channel * taps + tap]) * scales[channel];
                    }
                }
                let naive = match output {
                    Output::Linear => sum,
                    Output::Rectified => sum.max(0.0),
                    Output::Residual => (sum + before.at(x, y)[channel]).max(0.0),
                };
                proptest::prop_assert!((into.at(x, y)[channel] - naive).abs() < 1e-3);
            }
        }
    }
}
