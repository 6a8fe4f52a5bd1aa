//! How unlike anything on the good parts each cell's [`Texture`] is.
//!
//! A cell seeks its nearest neighbour among the cells of the good parts that lie within a few cells
//! of it, as in PatchCore (Roth and others, 2022). The distance is Mahalanobis's, by the covariance of
//! those cells, as in PaDiM (Defard and others, 2021). So what varies there on good parts, such as a
//! highlight along a shank, counts for little, and what never does counts for much.

use nalgebra::{SMatrix, SVector};
use rayon::prelude::*;

use super::frame::SPAN;
use super::grid::{places, size};
use super::texture::{COLOURS, FEATURES, Texture};
use crate::base::simd::*;
use crate::image::Plane;

parameters! {
    Parameters {
        /// This share of the mean variance is added to each feature's, since few parts cannot show all that varies.
        shrinkage: f32 = 0.1,
        /// So is the square of each of these: for the luma, the chroma, and the other features.
        jitter: [f32; 3] = [2.0, 1.0, 0.5],
        /// So are this share of each colour, for shading, and this share of the luma in the chroma, for white balance.
        light: [f32; 2] = [0.035, 0.015],
        /// These join them, divided by the number of good parts.
        first_jitter: [f32; 3] = [7.0, 3.5, 7.0],
        /// So does this multiple of the difference in noise.
        noise: f32 = 4.0,
        /// What a neighbour costs for each square cell of its distance.
        travel: f32 = 0.15,
    }
}

/// The distance of each cell that is `wanted` from the `good` parts, the first of which is the most like it.
pub fn novelty(
    part: &Texture,
    good: &[&Texture],
    wanted: &Plane,
    in_colour: bool,
    parameters: &Parameters,
) -> Plane {
    let noise = parameters.noise * (part.noise - good[0].noise).abs();
    let jitter = SVector::<f32, FEATURES>::from_fn(|feature, _| {
        let kind = usize::from(feature > 0) + usize::from(feature >= COLOURS);
        let first = parameters.first_jitter[kind] / good.len() as f32;
        let unseen = if kind == 1 && !in_colour { 1e4 } else { 0.0 };
        (parameters.jitter[kind] + unseen).powi(2) + first * first + noise * noise
    });
    let cells = |(x, y): (usize, usize)| {
        (0..LANES).map(move |lane| (SPAN * x + lane % SPAN, SPAN * y + lane / SPAN))
    };
    let tiles = places(size(wanted).map(|side| side / SPAN));
    let tiles = Vec::from_iter(tiles.filter(|&tile| cells(tile).any(|at| wanted[at] > 0.0)));
    let of_tile = |&tile: &(usize, usize)| vectorised!(simd => of_tile(simd, part, good, tile, &jitter, parameters));
    let found: Vec<[f32; LANES]> = tiles.par_iter().with_min_len(16).map(of_tile).collect();
    let mut distances = Plane::new(wanted.width, wanted.height);
    for (&tile, found) in tiles.iter().zip(found) {
        cells(tile).zip(found).for_each(|(at, distance)| distances[at] = distance * wanted[at]);
    }
    distances
}

#[simd]
fn of_tile<S: Simd>(
    simd: S,
    part: &Texture,
    good: &[&Texture],
    tile: (usize, usize),
    jitter: &SVector<f32, FEATURES>,
    parameters: &Parameters,
) -> [f32; LANES] {
    let zero = splat(simd, 0.0);
    let (mut blocks, mut sums) = (Vec::with_capacity(4 * good.len()), [zero; FEATURES]);
    for block in good.iter().flat_map(|texture| texture.around(tile)) {
        let mut features = [zero; FEATURES];
        for i in 0..FEATURES {
            features[i] = F::load_array_ref(simd, &block[i]);
            sums[i] += features[i];
        }
        blocks.push(features);
    }
    let count = (blocks.len() * LANES) as f32;
    let mean = totals(&sums).map(|sum| sum / count);
    for block in &mut blocks {
        for i in 0..FEATURES {
            block[i] -= mean[i];
        }
    }
    let mut covariance = SMatrix::<f32, FEATURES, FEATURES>::zeros();
    for i in 0..FEATURES {
        let mut products = [zero; FEATURES];
        for block in &blocks {
            for j in 0..FEATURES {
                products[j] = block[i].mul_add(block[j], products[j]);
            }
        }
        covariance.set_column(i, &(SVector::from(totals(&products)) / count));
    }
    let light = SVector::<f32, FEATURES>::from_fn(|feature, _| match feature {
        0 => parameters.light[0] * mean[0],
        1..COLOURS => parameters.light[1] * mean[0] + parameters.light[0] * mean[feature].abs(),
        _ => 0.0,
    });
    let jitter = jitter + light.component_mul(&light);
    let added = jitter.add_scalar(parameters.shrinkage * covariance.trace() / FEATURES as f32);
    let Some(root) = (covariance + SMatrix::from_diagonal(&added)).cholesky() else {
        return [0.0; LANES];
    };
    let root = root.unpack();
    let scales = root.diagonal().map(f32::recip).into();

    // Each of the tile's cells lies in one of the part's own four blocks.
    let mut own = [[zero; FEATURES]; 4];
    for (into, block) in own.iter_mut().zip(part.around(tile)) {
        for i in 0..FEATURES {
            into[i] = F::load_array_ref(simd, &block[i]) - mean[i];
        }
        *into = whitened(*into, &root, &scales);
    }
    let place = |cell: usize| (cell % SPAN + SPAN / 2, cell / SPAN + SPAN / 2);
    let cells: [[f32; FEATURES]; LANES] = std::array::from_fn(|cell| {
        let (x, y) = place(cell);
        own[y / SPAN * 2 + x / SPAN].map(|feature| -2.0 * feature[y % SPAN * SPAN + x % SPAN])
    });
    let (across, down) = (
        F::from_fn(simd, |lane| (lane % SPAN) as f32),
        F::from_fn(simd, |lane| (lane / SPAN) as f32),
    );
    let mut best = [splat(simd, f32::MAX); LANES];
    for corner in 0..4 {
        let mut nearest = [splat(simd, f32::MAX); LANES];
        for block in blocks.iter().skip(corner).step_by(4) {
            let (block, mut square) = (whitened(*block, &root, &scales), zero);
            for i in 0..FEATURES {
                square = block[i].mul_add(block[i], square);
            }
            let mut distances = [square; LANES];
            for i in 0..FEATURES {
                for cell in 0..LANES {
                    distances[cell] = block[i].mul_add(cells[cell][i], distances[cell]);
                }
            }
            for cell in 0..LANES {
                nearest[cell] = nearest[cell].min(distances[cell]);
            }
        }
        for cell in 0..LANES {
            let (x, y) = place(cell);
            let (dx, dy) = (
                across + ((corner % 2 * SPAN) as f32 - x as f32),
                down + ((corner / 2 * SPAN) as f32 - y as f32),
            );
            best[cell] =
                best[cell].min(dx.mul_add(dx, dy * dy).mul_add(parameters.travel, nearest[cell]));
        }
    }
    std::array::from_fn(|cell| {
        let own: f32 = cells[cell].iter().map(|feature| 0.25 * feature * feature).sum();
        (own - (-best[cell]).reduce_max()).max(0.0).sqrt()
    })
}

/// Solves `root * whitened = features`. The rows are spelled out, or the compiler keeps the triangle as a loop.
#[inline(always)]
fn whitened<S: Simd>(
    mut features: [F<S>; FEATURES],
    root: &SMatrix<f32, FEATURES, FEATURES>,
    scales: &[f32; FEATURES],
) -> [F<S>; FEATURES] {
    macro_rules! columns {
        ($($j:literal)*) => {$(
            features[$j] *= scales[$j];
            for i in $j + 1..FEATURES {
                features[i] = features[$j].mul_add(-root.data.0[$j][i], features[i]);
            }
        )*};
    }
    columns!(0 1 2 3 4 5 6 7 8 9 10 11 12 13);
    features[FEATURES - 1] *= scales[FEATURES - 1];
    features
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn novelty_is_the_least_mahalanobis_distance(seed in 0usize..1000, count in 1usize..4) {
        let planes = |part: usize| Vec::from_iter((0..FEATURES).map(|i| {
            Plane::from_fn(12, 12, |x, y| ((seed + 7 * part + 13 * i + 1) * (x * 31 + y * y * 17 + i * i + 5) % 41) as f32)
        }));
        let all = Vec::from_iter((0..=count).map(planes));
        let textures = Vec::from_iter(all.iter().map(|planes| Texture::of(planes, 0.0)));
        let parameters = Parameters { jitter: [2.0; 3], first_jitter: [0.0; 3], light: [0.0; 2], ..Default::default() };
        let got = novelty(&textures[0], &Vec::from_iter(&textures[1..]), &Plane::from_fn(12, 12, |_, _| 1.0), true, &parameters);

        let vector = |planes: &[Plane], at| SVector::<f32, FEATURES>::from_fn(|i, _| planes[i][at]);
        let window = || all[1..].iter().flat_map(|planes| places([8, 8]).map(move |(x, y)| ((x + 2, y + 2), vector(planes, (x + 2, y + 2)))));
        let total = (64 * count) as f32;
        let mean = window().map(|(_, v)| v).sum::<SVector<f32, FEATURES>>() / total;
        let covariance = window().map(|(_, v)| (v - mean) * (v - mean).transpose()).sum::<SMatrix<f32, FEATURES, FEATURES>>() / total;
        let added = 4.0 + parameters.shrinkage * covariance.trace() / FEATURES as f32;
        let metric = (covariance + SMatrix::identity() * added).try_inverse().unwrap();
        for (x, y) in [(4usize, 4usize), (7, 5), (6, 7)] {
            let cost = |((u, v), other): ((usize, usize), SVector<f32, FEATURES>)| {
                let gap = vector(&all[0], (x, y)) - other;
                gap.dot(&(metric * gap)) + parameters.travel * (x.abs_diff(u).pow(2) + y.abs_diff(v).pow(2)) as f32
            };
            proptest::prop_assert!((got[(x, y)].powi(2) - window().map(cost).fold(f32::MAX, f32::min)).abs() < 0.01);
        }
    }
}
