//! One channel of floats, for work in progress.

use std::ops::{Index, IndexMut};

use crate::base::aligned::Aligned;
use crate::base::simd::*;

/// Values after the last row.
const SPARE: usize = 2 * LANES;

/// Rows are padded to whole vectors, and a vector may start at any pixel.
#[derive(Clone, Default)]
pub struct Plane {
    pub width: usize,
    pub height: usize,
    pub stride: usize,
    pub values: Aligned<f32>,
}

/// Luma, red less green, and yellow less blue.
pub type Planes = [Plane; 3];

impl Plane {
    pub fn new(width: usize, height: usize) -> Self {
        let mut plane = Self::default();
        plane.reshape(width, height);
        plane
    }

    pub fn from_fn(
        width: usize,
        height: usize,
        mut value: impl FnMut(usize, usize) -> f32,
    ) -> Self {
        let mut plane = Self::new(width, height);
        for y in 0..height {
            for x in 0..width {
                plane[(x, y)] = value(x, y);
            }
        }
        plane
    }

    /// What `change` makes of each value and its index, padding included.
    pub fn mapped(&self, change: impl Fn(usize, f32) -> f32) -> Self {
        let mut plane = Self::new(self.width, self.height);
        for (at, (into, &value)) in plane.values.iter_mut().zip(&*self.values).enumerate() {
            *into = change(at, value);
        }
        plane
    }

    /// Whether it was never given a size.
    #[inline(always)]
    pub fn is_absent(&self) -> bool {
        self.stride == 0
    }

    /// Reuses the memory, and leaves old values in it.
    pub fn reshape(&mut self, width: usize, height: usize) {
        (self.width, self.height, self.stride) = (width, height, width.next_multiple_of(LANES));
        self.values.grow(self.stride * height + SPARE);
    }

    #[inline(always)]
    pub fn row_mut(&mut self, y: usize) -> &mut [f32] {
        &mut self.values[y * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, x: usize, y: usize) -> F<S> {
        load(simd, &self.values, y * self.stride + x)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, x: usize, y: usize, vector: F<S>) {
        store(vector, &mut self.values, y * self.stride + x);
    }

    /// Of a plane with two or more columns and rows. The border is repeated outward.
    #[inline]
    pub fn bilinear(&self, [x, y]: [f32; 2]) -> f32 {
        let (left, top) = ((x as usize).min(self.width - 2), (y as usize).min(self.height - 2));
        let [across, down] = [x - left as f32, y - top as f32].map(|past| past.clamp(0.0, 1.0));
        let row = |y: usize| self[(left, y)] * (1.0 - across) + self[(left + 1, y)] * across;
        row(top) * (1.0 - down) + row(top + 1) * down
    }

    /// The greatest value, or 0.
    #[inline(always)]
    pub fn greatest<S: Simd>(&self, simd: S) -> f32 {
        let mut most = splat(simd, 0.0);
        for values in self.values[..self.stride * self.height].as_chunks().0 {
            most = most.max(F::load_array_ref(simd, values));
        }
        most.reduce_max()
    }

    /// Sums each `run` of the first `count` values.
    #[inline(always)]
    pub fn sum_runs(&self, count: usize, run: usize, into: &mut [f32]) {
        #[inline(always)]
        fn sums(values: &[f32], run: usize, into: &mut [f32]) {
            let (whole, rest) = (values.len() / run, values.chunks_exact(run).remainder());
            for (sum, values) in into.iter_mut().zip(values.chunks_exact(run)) {
                *sum = values.iter().sum();
            }
            if !rest.is_empty() {
                into[whole] = rest.iter().sum();
            }
        }
        // The compiler uses vectors where it knows the run.
        match run {
            1 => sums(&self.values[..count], 1, into),
            2 => sums(&self.values[..count], 2, into),
            3 => sums(&self.values[..count], 3, into),
            4 => sums(&self.values[..count], 4, into),
            _ => sums(&self.values[..count], run, into),
        }
    }

    /// Convolves with a symmetric kernel, given from its centre outward. The border is repeated.
    #[simd]
    pub fn smooth<S: Simd, const N: usize>(&self, simd: S, taps: [f32; N], into: &mut Plane) {
        into.reshape(self.width, self.height);
        let (line, count) = (&mut *Aligned::zeros(self.stride + 2 * LANES), self.stride / LANES);
        let row = |y: usize| {
            &self.values.as_chunks::<LANES>().0[y.min(self.height - 1) * count..][..count]
        };
        for y in 0..self.height {
            let pairs: [_; N] = std::array::from_fn(|k| [row(y.saturating_sub(k)), row(y + k)]);
            for (at, mixed) in line.as_chunks_mut().0[1..][..count].iter_mut().enumerate() {
                let mut sum = F::load_array_ref(simd, &pairs[0][0][at]) * taps[0];
                for k in 1..N {
                    let [above, below] = pairs[k];
                    sum = (F::load_array_ref(simd, &above[at])
                        + F::load_array_ref(simd, &below[at]))
                    .mul_add(taps[k], sum);
                }
                *mixed = sum.to_array();
            }
            store(splat(simd, line[LANES]), line, 0);
            store(splat(simd, line[LANES + self.width - 1]), line, LANES + self.width);
            for (at, smooth) in into.row_mut(y).as_chunks_mut().0.iter_mut().enumerate() {
                let around = &line[at * LANES..][..3 * LANES];
                let mut sum = load(simd, around, LANES) * taps[0];
                for k in 1..N {
                    sum = (load(simd, around, LANES - k) + load(simd, around, LANES + k))
                        .mul_add(taps[k], sum);
                }
                *smooth = sum.to_array();
            }
        }
    }
}

impl Index<(usize, usize)> for Plane {
    type Output = f32;

    #[inline(always)]
    fn index(&self, (x, y): (usize, usize)) -> &f32 {
        &self.values[y * self.stride + x]
    }
}

impl IndexMut<(usize, usize)> for Plane {
    #[inline(always)]
    fn index_mut(&mut self, (x, y): (usize, usize)) -> &mut f32 {
        &mut self.values[y * self.stride + x]
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn smoothing_is_a_convolution(width in 1usize..40, height in 1usize..9) {
        let plane = Plane::from_fn(width, height, |x, y| ((x * 37 + y * 101) % 53) as f32);
        let taps = [0.4, 0.2, 0.1];
        let at = |i: usize, k: isize, end: usize| i.saturating_add_signed(k).min(end - 1);
        for (level, _) in available() {
            let mut smooth = Plane::default();
            fearless_simd::dispatch!(level, simd => plane.smooth(simd, taps, &mut smooth));
            for (x, y) in (0..width * height).map(|i| (i % width, i / width)) {
                let terms = (-2..=2isize).flat_map(|j| (-2..=2isize).map(move |i| (i, j)));
                let naive: f32 = terms
                    .map(|(i, j)| taps[i.unsigned_abs()] * taps[j.unsigned_abs()] * plane[(at(x, i, width), at(y, j, height))])
                    .sum();
                proptest::prop_assert!((smooth[(x, y)] - naive).abs() < 1e-3);
            }
        }
    }
}
