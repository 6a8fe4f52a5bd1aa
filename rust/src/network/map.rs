//! A square of pixels with each pixel's channels together, as a layer reads and writes it.

use crate::base::aligned::Aligned;
use crate::base::simd::*;

pub struct Map {
    pub side: usize,
    pub channels: usize,
    pub(super) values: Aligned<f32>,
    /// The memory of [`Bytes`].
    quads: Aligned<i32>,
}

/// A map rounded to bytes, within a border of zeros that saves a kernel every test for an edge.
pub struct Bytes<'a> {
    /// Four channels in each.
    pub quads: &'a [i32],
    /// A value is `step * (byte - zero)`.
    pub step: f32,
    pub zero: f32,
}

impl Map {
    /// The side and the channels are multiples of four.
    pub fn zeros(side: usize, channels: usize) -> Self {
        let values = Aligned::zeros(side * side * channels);
        Self { side, channels, values, quads: Aligned::default() }
    }

    /// The channels of a pixel, and after them those of the rest of its row.
    #[inline(always)]
    pub fn at(&self, x: usize, y: usize) -> &[f32] {
        &self.values[self.rest_of_row(x, y)]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, x: usize, y: usize) -> &mut [f32] {
        let range = self.rest_of_row(x, y);
        &mut self.values[range]
    }

    #[inline(always)]
    fn rest_of_row(&self, x: usize, y: usize) -> std::ops::Range<usize> {
        (y * self.side + x) * self.channels..(y + 1) * self.side * self.channels
    }

    /// The bytes span the map's own range, so no layer needs to know the range in advance.
    #[inline(always)]
    pub(super) fn bytes<S: Simd>(&mut self, simd: S, border: usize) -> Bytes<'_> {
        let (mut least, mut most) = (splat(simd, 0.0), splat(simd, 1e-6));
        for vector in self.values.as_chunks::<LANES>().0 {
            let vector = F::load_array_ref(simd, vector);
            (least, most) = (least.min(vector), most.max(vector));
        }
        let step = (most.reduce_max() - least.reduce_min()) / 255.0;
        let zero = (-least.reduce_min() / step).round();
        let (row, pitch) = (self.side * self.channels, (self.side + 2 * border) * self.channels);
        self.quads.grow(pitch * (self.side + 2 * border) / 4);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.quads);
        bytes.fill(zero as u8);
        for y in 0..self.side {
            let into = &mut bytes[(y + border) * pitch + border * self.channels..][..row];
            let from = self.values[y * row..][..row].as_chunks::<LANES>().0;
            for (into, from) in into.as_chunks_mut::<LANES>().0.iter_mut().zip(from) {
                let levels =
                    (F::load_array_ref(simd, from) * step.recip() + (zero + 0.5)).min(255.0);
                let levels = levels.to_int::<i32x16<S>>().to_array();
                for lane in 0..LANES {
                    into[lane] = levels[lane] as u8;
                }
            }
        }
        Bytes { quads: &self.quads, step, zero }
    }

    /// Becomes the maximum of each 3 x 3 pixels around every second pixel of `from`, or zero.
    #[simd]
    pub fn pool<S: Simd>(&mut self, simd: S, from: &Map) {
        for (y, x) in (0..from.side / 2).flat_map(|y| (0..from.side / 2).map(move |x| (y, x))) {
            let [columns, rows] = [x, y].map(|at| [(2 * at).saturating_sub(1), 2 * at, 2 * at + 1]);
            for channel in (0..self.channels).step_by(LANES) {
                let mut most = splat(simd, 0.0);
                for row in rows {
                    for column in columns {
                        let at = (row * from.side + column) * from.channels + channel;
                        most = most.max(load(simd, &from.values, at));
                    }
                }
                store(most, self.at_mut(x, y), channel);
            }
        }
    }

    /// Adds a map of half the side, and rectifies the sum.
    #[inline(always)]
    pub fn add_enlarged(&mut self, coarser: &Map) {
        for y in 0..self.side {
            for x in 0..self.side {
                let added = &coarser.at(x / 2, y / 2)[..self.channels];
                for (value, added) in self.at_mut(x, y).iter_mut().zip(added) {
                    *value = (*value + added).max(0.0);
                }
            }
        }
    }
}
