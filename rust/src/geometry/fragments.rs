//! Stretches of contour, compared whatever their position, size and rotation.
//!
//! A fragment is a few evenly spaced points, less their mean and scaled to unit length as a complex
//! vector. The Hermitian product of two fragments then has the cosine of their Procrustes distance
//! as its modulus, and the rotation between them as its argument. A stretch survives where the
//! whole contour does not: where an object is partly hidden, or runs into its own colour.

use super::complex::{Point, Similarity, length};
use super::contour::Contour;
use crate::base::simd::*;

const SAMPLES: usize = 12;
/// A view's fragments are centred at this many places round its outline,
const PLACES: usize = 64;
/// and span these shares of it, so close that the ends of any stretch are within 4% of one's.
const SPANS: [f32; 9] = [1.0, 0.86, 0.74, 0.63, 0.54, 0.46, 0.4, 0.34, 0.29];

pub struct Fragment {
    shape: [Point; SAMPLES],
    centre: Point,
    size: f32,
}

impl Fragment {
    /// `middle` and `span` are shares of the way round.
    pub fn new(contour: &Contour, middle: f32, span: f32) -> Self {
        let share = |i: usize| middle + span * ((i as f32 + 0.5) / SAMPLES as f32 - 0.5);
        let points: [Point; SAMPLES] = std::array::from_fn(|i| contour.at(share(i)));
        let centre = points.iter().sum::<Point>() / SAMPLES as f32;
        let energy: f32 = points.iter().map(|p| (p - centre).norm_sqr()).sum();
        let size = energy.sqrt().max(1e-6);
        Self { shape: points.map(|point| (point - centre) / size), centre, size }
    }

    /// Its shape, rotated so that it runs along the real axis on the whole; its centre; and the factor
    /// that gives that shape its size and rotation back. Similar fragments then have
    /// similar coordinates.
    pub fn upright(&self) -> ([Point; SAMPLES], Point, Point) {
        let run: Point = (0u8..).zip(&self.shape).map(|(i, point)| point * f32::from(i)).sum();
        let direction = if length(run) > 0.0 { run / length(run) } else { Point::new(1.0, 0.0) };
        (self.shape.map(|point| point * direction.conj()), self.centre, direction * self.size)
    }
}

/// The real and the imaginary parts of 16 fragments, sample by sample.
type Block = [[[f32; LANES]; 2]; SAMPLES];

/// Every fragment of one view's outline, the whole-outline ones first.
pub struct Fragments {
    blocks: Vec<Block>,
    /// The centre and size of each.
    frames: Vec<(Point, f32)>,
}

impl Fragments {
    pub fn new(contour: &Contour) -> Self {
        let at_each_place = |span: f32| {
            (0..PLACES).map(move |place| Fragment::new(contour, place as f32 / PLACES as f32, span))
        };
        let all: Vec<Fragment> = SPANS.into_iter().flat_map(at_each_place).collect();
        let interleave = |group: &[Fragment]| -> Block {
            std::array::from_fn(|i| {
                let points: [Point; LANES] = std::array::from_fn(|lane| group[lane].shape[i]);
                [points.map(|point| point.re), points.map(|point| point.im)]
            })
        };
        Self {
            blocks: all.chunks_exact(LANES).map(interleave).collect(),
            frames: all.iter().map(|part| (part.centre, part.size)).collect(),
        }
    }

    /// The fragments at every second place round the outline.
    pub fn sparse(&self) -> impl Iterator<Item = Fragment> {
        self.frames.iter().enumerate().step_by(2).map(|(index, &(centre, size))| {
            let (block, lane) = (&self.blocks[index / LANES], index % LANES);
            let shape = block.each_ref().map(|[re, im]| Point::new(re[lane], im[lane]));
            Fragment { shape, centre, size }
        })
    }

    /// Visit each pose that lays a fragment on `seen` with a squared cosine of `least` or more.
    /// With `whole`, only the whole outline is tried.
    pub fn matches(
        &self,
        seen: &Fragment,
        whole: bool,
        least: f32,
        mut visit: impl FnMut(f32, Similarity),
    ) {
        let count = if whole { PLACES } else { self.frames.len() };
        let blocks = &self.blocks[..count / LANES];
        let mut close = Vec::new();
        vectorised!(simd => close_products(simd, blocks, seen, least, &mut close));
        for (index, product) in close {
            let (centre, size) = self.frames[index];
            let factor = product * (seen.size / (size * length(product)));
            let shift = seen.centre - factor * centre;
            visit(product.norm_sqr(), Similarity { factor, shift });
        }
    }
}

#[simd]
fn close_products<S: Simd>(
    simd: S,
    blocks: &[Block],
    seen: &Fragment,
    least: f32,
    close: &mut Vec<(usize, Point)>,
) {
    for (number, block) in blocks.iter().enumerate() {
        let (mut real, mut imaginary) = (splat(simd, 0.0), splat(simd, 0.0));
        for ([xs, ys], point) in block.iter().zip(&seen.shape) {
            let (xs, ys) = (F::from_slice(simd, xs), F::from_slice(simd, ys));
            real += xs * point.re + ys * point.im;
            imaginary += xs * point.im - ys * point.re;
        }
        for lane in lanes_of((real * real + imaginary * imaginary).simd_ge(least)) {
            close.push((number * LANES + lane, Point::new(real[lane], imaginary[lane])));
        }
    }
}
