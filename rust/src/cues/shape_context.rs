//! Shape contexts (Belongie, Malik and Puzicha, 2002) and their chi-squared matching.
//!
//! A context counts the contour points round one point in 5 rings, even in log radius, by 12 sectors
//! measured from that point's normal.

use super::Point;
use crate::simd::*;
use rayon::prelude::*;

const RINGS: usize = 5;
const SECTORS: usize = 12;
pub const BINS: usize = RINGS * SECTORS;
pub type Context = [f32; BINS];

/// Each ring reaches this many times as far as the one inside it. Belongie's 2 would leave the
/// innermost ring of a 22-pixel context with one pixel.
const RING_RATIO: f32 = 1.6;

/// The context of each point among those `around` it. Each sums to 1, or is empty.
pub fn describe(
    points: &[Point],
    normals: &[Point],
    around: &[Point],
    radius: f32,
) -> Vec<Context> {
    // Sorted by band of height `radius` and then by x, the neighbours are three slices.
    let band = |point: &Point| (point.im / radius).floor();
    let mut sorted = around.to_vec();
    sorted.sort_by(|a, b| band(a).total_cmp(&band(b)).then(a.re.total_cmp(&b.re)));
    let rings: [f32; RINGS] = std::array::from_fn(|i| (radius / RING_RATIO.powi(i as i32)).powi(2));
    let context = |(point, normal): (&Point, &Point)| {
        let mut counts = [0.0; BINS];
        for row in [-1.0, 0.0, 1.0].map(|step| band(point) + step) {
            let before =
                |x: f32| sorted.partition_point(|other| (band(other), other.re) < (row, x));
            for other in &sorted[before(point.re - radius)..before(point.re + radius)] {
                let offset = (other - point) * normal.conj();
                let squared = offset.norm_sqr();
                if squared > 0.0 && squared < rings[0] {
                    let ring = rings[1..].iter().filter(|&&edge| squared < edge).count();
                    counts[ring * SECTORS + sector(offset)] += 1.0;
                }
            }
        }
        let total = counts.iter().sum::<f32>().max(1.0);
        counts.map(|count| count / total)
    };
    points.par_iter().zip(normals).map(context).collect()
}

/// The nearest multiple of 30 degrees. A straight contour thus runs through the middle of two
/// sectors, and not along their edges.
fn sector(offset: Point) -> usize {
    const TANGENTS: [f32; 3] = [0.267_949_2, 1.0, 3.732_051];
    let steeper = |tangent: &&f32| offset.im.abs() > **tangent * offset.re.abs();
    let from_axis = TANGENTS.iter().filter(steeper).count();
    let upper = if offset.re < 0.0 { SECTORS / 2 - from_axis } else { from_axis };
    if offset.im < 0.0 { (SECTORS - upper) % SECTORS } else { upper }
}

/// For each query, the nearest context of the pool and the chi-squared distance to it.
pub fn nearest(queries: &[Context], pool: &[Context]) -> Vec<(u32, f32)> {
    let blocks: Vec<[[f32; LANES]; BINS]> = (pool.chunks(LANES))
        .map(|group| {
            let bin = |bin| std::array::from_fn(|lane| group.get(lane).unwrap_or(&group[0])[bin]);
            std::array::from_fn(bin)
        })
        .collect();
    let search = |query| vectorised!(simd => nearest_in(simd, query, &blocks));
    queries.par_iter().with_min_len(32).map(search).collect()
}

/// For histograms that sum to 1, chi-squared is `1 - sum(2ab / (a + b))`, so the query's empty bins,
/// which are most of them, cost nothing.
#[simd]
fn nearest_in<S: Simd>(simd: S, query: &Context, blocks: &[[[f32; LANES]; BINS]]) -> (u32, f32) {
    let (mut filled, mut count) = ([0; BINS], 0);
    for (bin, &share) in query.iter().enumerate() {
        filled[count] = bin;
        count += usize::from(share > 0.0);
    }
    let (mut index, mut most) = (0, 0.0);
    for (number, block) in blocks.iter().enumerate() {
        let mut overlap = splat(simd, 0.0);
        for &bin in &filled[..count] {
            let shares = F::from_slice(simd, &block[bin]);
            overlap += shares * query[bin] / (shares + query[bin]);
        }
        let best = overlap.reduce_max();
        if best > most {
            // The first of equals, so that the padding of the last block is never chosen.
            let lane = overlap.simd_eq(best).to_bitmask().trailing_zeros();
            (index, most) = ((number * LANES) as u32 + lane, best);
        }
    }
    (index, 1.0 - 2.0 * most)
}
