//! One convolutional layer, on maps that hold each pixel's channels together.
//!
//! A row of a kernel then reads one run of numbers. Each is broadcast, and multiplied with the weights
//! of a block of outputs. The sums of several pixels stay in registers, so that each weight that is
//! loaded serves them all.

use crate::base::aligned::Aligned;
use crate::base::simd::*;

/// Layers have a multiple of this many outputs.
const BLOCK: usize = 2 * LANES;

/// A square of pixels within a border of zeros, which saves the kernel every test for an edge.
pub struct Map {
    side: usize,
    channels: usize,
    values: Aligned<f32>,
}

impl Map {
    pub fn zeros(side: usize, channels: usize) -> Self {
        Self { side, channels, values: Aligned::zeros((side + 2).pow(2) * channels) }
    }

    #[inline(always)]
    fn start(&self, x: usize, y: usize) -> usize {
        ((y + 1) * (self.side + 2) + x + 1) * self.channels
    }

    /// The channels of a pixel, and after them those of the rest of its row.
    #[inline(always)]
    pub fn at(&self, x: usize, y: usize) -> &[f32] {
        &self.values[self.start(x, y)..self.start(self.side, y)]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, x: usize, y: usize) -> &mut [f32] {
        let (start, end) = (self.start(x, y), self.start(self.side, y));
        &mut self.values[start..end]
    }
}

/// What becomes of a layer's sums.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    Linear,
    /// Negative values become zero.
    Rectified,
    /// They are added to what the output holds, and then rectified.
    Residual,
}

/// A kernel wider than one pixel starts one pixel above and to the left of its place.
pub struct Convolution {
    size: usize,
    inputs: usize,
    /// By block of outputs, row, column, input, and output within the block.
    weights: Aligned<f32>,
    biases: Vec<f32>,
}

impl Convolution {
    /// `weight(tap, output)` counts the taps by row, column and input.
    pub fn new(
        size: usize,
        inputs: usize,
        biases: Vec<f32>,
        weight: impl Fn(usize, usize) -> f32,
    ) -> Self {
        assert!(biases.len().is_multiple_of(BLOCK), "outputs come in whole blocks");
        let taps = size * size * inputs;
        let mut weights = Aligned::zeros(taps * biases.len());
        for (block, weights) in weights.chunks_exact_mut(taps * BLOCK).enumerate() {
            for (tap, weights) in weights.chunks_exact_mut(BLOCK).enumerate() {
                for (lane, value) in weights.iter_mut().enumerate() {
                    *value = weight(tap, block * BLOCK + lane);
                }
            }
        }
        Self { size, inputs, weights, biases }
    }

    /// The stride is the ratio of the maps' sides. The output's side is a multiple of four.
    #[simd]
    pub fn apply<S: Simd>(&self, simd: S, from: &Map, into: &mut Map, output: Output) {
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
        from: &Map,
        into: &mut Map,
        output: Output,
    ) {
        let (side, stride) = (into.side, from.side / into.side);
        let pitch = (from.side + 2) * from.channels;
        let back = if self.size > 1 { pitch + from.channels } else { 0 };
        for channel in (0..self.biases.len()).step_by(VECTORS * LANES) {
            for first in (0..side * side).step_by(PIXELS) {
                let (mut sources, mut targets) = ([0; PIXELS], [0; PIXELS]);
                let (mut x, mut y) = (first % side, first / side);
                for pixel in 0..PIXELS {
                    sources[pixel] = from.start(stride * x, stride * y) - back;
                    targets[pixel] = into.start(x, y) + channel;
                    (x, y) = if x + 1 < side { (x + 1, y) } else { (0, y + 1) };
                }
                let sums =
                    self.sums::<S, PIXELS, VECTORS>(simd, &from.values, sources, pitch, channel);
                for pixel in 0..PIXELS {
                    for vector in 0..VECTORS {
                        let (sum, at) = (sums[pixel][vector], targets[pixel] + vector * LANES);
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
        values: &[f32],
        sources: [usize; PIXELS],
        pitch: usize,
        channel: usize,
    ) -> [[F<S>; VECTORS]; PIXELS] {
        let (run, first) = (self.size * self.inputs, channel % BLOCK / LANES);
        let mut biases = [splat(simd, 0.0); VECTORS];
        for vector in 0..VECTORS {
            biases[vector] = load(simd, &self.biases, channel + vector * LANES);
        }
        let mut sums = [biases; PIXELS];
        let blocks: &[[[f32; LANES]; 2]] = self.weights.as_chunks().0.as_chunks().0;
        for row in 0..self.size {
            let weights = &blocks[(channel / BLOCK * self.size + row) * run..][..run];
            let mut runs = [&values[..run]; PIXELS];
            for pixel in 0..PIXELS {
                runs[pixel] = &values[sources[pixel] + row * pitch..][..run];
            }
            for tap in 0..run {
                for vector in 0..VECTORS {
                    let weight = F::load_array_ref(simd, &weights[tap][(first + vector) % 2]);
                    for pixel in 0..PIXELS {
                        sums[pixel][vector] = weight.mul_add(runs[pixel][tap], sums[pixel][vector]);
                    }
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
        (size, stride) in proptest::sample::select(vec![(1usize, 1usize), (3, 1), (3, 2), (6, 4)]),
        side in proptest::sample::select(vec![4usize, 8]),
        inputs in 1usize..6,
        blocks in 1usize..3,
        output in proptest::sample::select(vec![Output::Linear, Output::Rectified, Output::Residual]),
    ) {
        let number = |a: usize, b: usize| ((a * 31 + b * b * 17 + a * b) % 23) as f32 / 11.0 - 1.0;
        let filled = |side: usize, channels: usize| {
            let mut map = Map::zeros(side, channels);
            for y in 0..side {
                map.at_mut(0, y).iter_mut().enumerate().for_each(|(at, value)| *value = number(at, y));
            }
            map
        };
        let (from, outputs) = (filled(side * stride, inputs), blocks * BLOCK);
        let layer = Convolution::new(size, inputs, (0..outputs).map(|at| number(at, 5)).collect(), number);
        for (level, _) in available() {
            let (before, mut into) = (filled(side, outputs), filled(side, outputs));
            fearless_simd::dispatch!(level, simd => layer.apply(simd, &from, &mut into, output));
            for at in 0..side * side * outputs {
                let (x, y, channel) = (at / outputs % side, at / outputs / side, at % outputs);
                let mut sum = number(channel, 5);
                for tap in 0..size * size * inputs {
                    let u = (x * stride + tap / inputs % size).wrapping_sub(usize::from(size > 1));
                    let v = (y * stride + tap / inputs / size).wrapping_sub(usize::from(size > 1));
                    if u < from.side && v < from.side {
                        sum += from.at(u, v)[tap % inputs] * number(tap, channel);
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
