//! Shape contexts (Belongie, Malik and Puzicha, 2002) and their chi-squared matching.
//!
//! A context counts the contour points round one point in 5 rings, even in log radius, by 12 sectors
//! measured from that point's normal.

use crate::base::simd::*;
use crate::geometry::complex::Point;
use crate::geometry::floor;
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
    let place = |point: &Point| (floor(point.im / radius), point.re);
    let mut sorted: Vec<_> = around.iter().map(|point| (place(point), point.im)).collect();
    sorted.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (places, mut ys): (Vec<_>, Vec<_>) = sorted.into_iter().unzip();
    let mut xs = Vec::from_iter(places.iter().map(|&(_, x)| x));
    xs.extend([0.0; LANES]);
    ys.extend([0.0; LANES]);
    let context = |(&point, &normal): (&Point, &Point)| {
        let mut counts = [0u32; BINS];
        for band in [-1, 0, 1].map(|step| place(&point).0.saturating_add(step)) {
            let before = |x: f32| places.partition_point(|&other| other < (band, x));
            let near = before(point.re - radius)..before(point.re + radius);
            vectorised!(simd => for at in near.clone().step_by(LANES) {
            let offsets = [load(simd, &xs, at) - point.re, load(simd, &ys, at) - point.im];
            let (bins, within) = bins(offsets, normal, radius);
            for lane in lanes_of(within & ramp(simd).simd_lt((near.end - at) as f32)) {
            counts[bins[lane] as usize] += 1;
            }
            });
        }
        let total = counts.iter().sum::<u32>().max(1) as f32;
        counts.map(|count| count as f32 / total)
    };
    points.par_iter().zip(normals).map(context).collect()
}

/// The bin of each offset, and whether it has one. A sector is the nearest multiple of 30 degrees,
/// so a straight contour runs through the middle of two, and not along their edges.
#[inline(always)]
fn bins<S: Simd>([x, y]: [F<S>; 2], normal: Point, radius: f32) -> ([i32; LANES], mask32x16<S>) {
    const TANGENTS: [f32; 3] = [0.267_949_2, 1.0, 3.732_051];
    const TURN: f32 = SECTORS as f32;
    let (along, across) = (x * normal.re + y * normal.im, y * normal.re - x * normal.im);
    let squared = along * along + across * across;
    let (mut ring, mut from_axis, mut edge) =
        (splat(x.token(), 0.0), splat(x.token(), 0.0), radius);
    for _ in 1..RINGS {
        edge /= RING_RATIO;
        ring += ones(squared.simd_lt(edge * edge));
    }
    for tangent in TANGENTS {
        from_axis += ones(across.abs().simd_gt(along.abs() * tangent));
    }
    let upper = along.simd_lt(0.0).select(-from_axis + TURN / 2.0, from_axis);
    let sector = (across.simd_lt(0.0) & upper.simd_gt(0.0)).select(-upper + TURN, upper);
    let bins = ring.mul_add(TURN, sector).to_int::<i32x16<S>>();
    (bins.to_array(), squared.simd_gt(0.0) & squared.simd_lt(radius * radius))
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

/// For histograms that sum to 1, chi-squared is `1 - 2 sum(ab / (a + b))`, so the query's empty bins,
/// which are most of them, cost nothing. Each term is `a - a² / (a + b)`, and four of those fractions
/// share one division.
#[simd]
fn nearest_in<S: Simd>(simd: S, query: &Context, blocks: &[[[f32; LANES]; BINS]]) -> (u32, f32) {
    // A bin, the query's share of it, and that squared. Padding adds nothing.
    let (mut filled, mut count) = ([(0, 1.0, 0.0); BINS], 0usize);
    for (bin, &share) in query.iter().enumerate().filter(|&(_, &share)| share > 0.0) {
        filled[count] = (bin, share, share * share);
        count += 1;
    }
    let (mut index, mut most, total) = (0, 0.0, query.iter().sum());
    for (number, block) in blocks.iter().enumerate() {
        let mut overlap = splat(simd, total);
        for [a, b, c, d] in &filled.as_chunks().0[..count.div_ceil(4)] {
            let (p, q) = (load(simd, &block[a.0], 0) + a.1, load(simd, &block[b.0], 0) + b.1);
            let (r, s) = (load(simd, &block[c.0], 0) + c.1, load(simd, &block[d.0], 0) + d.1);
            let (first, second) = (q.mul_add(a.2, p * b.2), s.mul_add(c.2, r * d.2));
            overlap -= first.mul_add(r * s, second * (p * q)) / ((p * q) * (r * s));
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
