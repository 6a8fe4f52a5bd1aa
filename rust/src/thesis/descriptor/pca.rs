//! Principal components of encoded windows (Parks, section 3.3): fitting them, and projecting.
//!
//! Descriptors are 16-bit whole numbers of bounded length, so that their squared distances are
//! exact in 32 bits. `reference/natural_bases.py` computes the natural bases.

use nalgebra::{DMatrix, DVector};
use safetensors::SafeTensors;

use super::channel::Channel;
use crate::base::simd::*;
use crate::thesis::kdtree::words::{self, LONGEST};

static NATURAL: &[u8] = include_bytes!("natural_bases.safetensors");
/// The natural bases are stored as whole numbers, in these parts of 1.
const STORED_UNIT: f32 = 8192.0;
/// A descriptor counts in these parts of its window's brightness: finer than 8-bit pixels know.
const UNIT: f32 = 1024.0;

#[derive(Clone)]
pub struct Basis {
    /// The mean, then each component.
    pub rows: Vec<f32>,
    /// For each sixteen components: their weights of each input in turn, times `UNIT`.
    weights: Vec<[f32; LANES]>,
    length: usize,
}

impl Basis {
    /// `None` unless `rows` hold a mean and `dimensions` components of `length` finite numbers.
    pub fn new(rows: Vec<f32>, length: usize, dimensions: usize) -> Option<Self> {
        if rows.len() != (1 + dimensions) * length || !rows.iter().all(|value| value.is_finite()) {
            return None;
        }
        let weight = |component: usize, input| {
            rows.get((1 + component) * length + input).map_or(0.0, |w| w * UNIT)
        };
        let inputs = (0..words::width(dimensions))
            .step_by(LANES)
            .flat_map(|first| (0..length).map(move |i| (first, i)));
        let weights = inputs
            .map(|(first, input)| std::array::from_fn(|lane| weight(first + lane, input)))
            .collect();
        Some(Self { rows, weights, length })
    }

    /// `None` for a diameter, or more dimensions, than the package has.
    pub fn natural(diameter: usize, channel: &Channel, dimensions: usize) -> Option<Self> {
        let name = format!("{diameter}/{}/{}", channel.name, channel.encoding.name());
        let tensor = SafeTensors::deserialize(NATURAL).ok()?.tensor(&name).ok()?;
        let (words, length) = (tensor.data().as_chunks().0.iter(), tensor.shape()[1]);
        let rows = words
            .take((1 + dimensions) * length)
            .map(|&word| f32::from(i16::from_le_bytes(word)) / STORED_UNIT);
        Self::new(rows.collect(), length, dimensions)
    }

    /// Appends the descriptor (3.11), padded with zeros to whole vectors.
    #[inline(always)]
    pub fn project<S: Simd>(&self, simd: S, vector: &[f32], descriptors: &mut Vec<i16>) {
        let (mut parts, mut squares) =
            ([splat(simd, 0.0); words::MAX_AXES / LANES], splat(simd, 0.0));
        for (part, weights) in parts.iter_mut().zip(self.weights.chunks_exact(self.length)) {
            *part = weighted_sum(simd, &vector[..self.length], &self.rows[..self.length], weights);
            squares += *part * *part;
        }
        let gain = LONGEST / squares.reduce_sum().sqrt().max(LONGEST);
        for &part in &parts[..self.weights.len() / self.length] {
            let whole = (part * gain).round_ties_even().to_int::<i32x16<S>>();
            descriptors.extend_from_slice(whole.narrow(whole).split().0.as_slice());
        }
    }
}

#[inline(always)]
fn weighted_sum<S: Simd>(simd: S, vector: &[f32], mean: &[f32], weights: &[[f32; LANES]]) -> F<S> {
    // Several sums at once hide the latency of an addition.
    const SUMS: usize = 4;
    let mut sums = [splat(simd, 0.0); SUMS];
    let runs = vector.as_chunks::<SUMS>().0.iter().zip(mean.as_chunks::<SUMS>().0);
    for ((values, means), weights) in runs.zip(weights.as_chunks::<SUMS>().0) {
        for i in 0..SUMS {
            sums[i] += F::load_array(simd, weights[i]) * (values[i] - means[i]);
        }
    }
    for i in vector.len() / SUMS * SUMS..vector.len() {
        sums[0] += F::load_array(simd, weights[i]) * (vector[i] - mean[i]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// The sums over a sample of vectors from which their covariance follows (3.7 to 3.9).
pub struct Moments {
    count: usize,
    sums: DVector<f64>,
    products: DMatrix<f64>,
}

impl Moments {
    /// `vectors` lie end to end. Long ones are shortened as their descriptors will be, or a few
    /// windows that are nearly black would decide the components.
    pub fn of(vectors: Vec<f32>, length: usize) -> Self {
        let mut columns = DMatrix::from_vec(length, vectors.len() / length, vectors).cast::<f64>();
        for mut column in columns.column_iter_mut() {
            column /= (column.norm() * f64::from(UNIT / LONGEST)).max(1.0);
        }
        Self {
            count: columns.ncols(),
            sums: columns.column_sum(),
            products: &columns * columns.transpose(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.sums += &other.sums;
        self.products += &other.products;
    }

    /// The strongest components (3.10). Where a vector has fewer numbers, the rest are zero.
    pub fn basis(&self, dimensions: usize) -> Option<Basis> {
        let (count, length) = (self.count.max(1) as f64, self.sums.len());
        let mean = &self.sums / count;
        let eigen = (&self.products / count - &mean * mean.transpose()).symmetric_eigen();
        let mut order: Vec<usize> = (0..length).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let components =
            order.iter().flat_map(|&i| &eigen.eigenvectors.as_slice()[i * length..][..length]);
        let mut rows: Vec<f32> = mean.iter().chain(components).map(|&value| value as f32).collect();
        rows.resize((1 + dimensions) * length, 0.0);
        Basis::new(rows, length, dimensions)
    }
}
