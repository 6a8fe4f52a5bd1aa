//! Working inward and outward from the edge of a mask, which must have a clear border.

use super::{Plane, Planes};
use crate::base::simd::*;

/// The chamfer distance to the nearest pixel covered less than `least`, up to `deepest`.
pub fn depth(coverage: &Plane, least: f32, deepest: usize) -> Plane {
    let (mut depth, stride) = (Plane::new(coverage.width, coverage.height), coverage.stride);
    vectorised!(simd => {
        for y in 1..coverage.height - 1 {
            for x in (0..coverage.width).step_by(LANES) {
                let inside = coverage.load(simd, x, y).simd_ge(least) & (ramp(simd) + x as f32).simd_lt(coverage.width as f32);
                depth.store(x, y, ones(inside) * deepest as f32);
            }
        }
        let mut next = depth.clone();
        for _ in 1..deepest {
            for at in (stride + 1..stride * (coverage.height - 1)).step_by(LANES) {
                let mut least = load(simd, &depth.values, at);
                for (step, cost) in [(1, 1.0), (stride, 1.0), (stride - 1, 1.4), (stride + 1, 1.4)] {
                    least = least.min(load(simd, &depth.values, at - step).min(load(simd, &depth.values, at + step)) + cost);
                }
                store(least, &mut next.values, at);
            }
            std::mem::swap(&mut depth, &mut next);
        }
    });
    depth
}

/// Gives each pixel whose `level` is not above `least` the colour of the nearest one that is, by
/// city blocks: along the rows first, and then down and up the columns.
#[simd]
pub fn continue_outward<S: Simd>(simd: S, colours: &mut Planes, level: &Plane, least: f32) {
    let (width, height) = (level.width, level.height);
    let mut distance = Plane::new(width, height);
    for y in 0..height {
        let (levels, mut end) = (&level.values[y * level.stride..][..width], 0);
        let (distances, mut rows) =
            (distance.row_mut(y), colours.each_mut().map(|plane| plane.row_mut(y)));
        while let Some(start) = next(simd, levels, end, least, false) {
            end = next(simd, levels, start, least, true).unwrap_or(width);
            if (start, end) == (0, width) {
                distances.fill((width + height) as f32);
                break;
            }
            let middle = if start == 0 {
                0
            } else if end == width {
                end
            } else {
                (start + end).div_ceil(2)
            };
            for (gap, known) in
                [(start..middle, start.saturating_sub(1)), (middle..end, end.min(width - 1))]
            {
                let steps = gap.start as i32 - known as i32..;
                distances[gap.clone()]
                    .iter_mut()
                    .zip(steps)
                    .for_each(|(d, step)| *d = step.abs() as f32);
                for row in &mut rows {
                    let colour = row[known];
                    row[gap.clone()].fill(colour);
                }
            }
        }
    }
    let sweeps = (1..height).map(|y| (y, y - 1)).chain((1..height).rev().map(|y| (y - 1, y)));
    for (y, from) in sweeps {
        for x in (0..width).step_by(LANES) {
            let (own, through) = (distance.load(simd, x, y), distance.load(simd, x, from) + 1.0);
            distance.store(x, y, own.min(through));
            for plane in colours.iter_mut() {
                plane.store(
                    x,
                    y,
                    through.simd_lt(own).select(plane.load(simd, x, from), plane.load(simd, x, y)),
                );
            }
        }
    }
}

/// The first of the levels, from `start` on, that is or is not `above` the least.
#[inline(always)]
fn next<S: Simd>(simd: S, levels: &[f32], start: usize, least: f32, above: bool) -> Option<usize> {
    let (runs, rest) = levels[start..].as_chunks::<LANES>();
    for (run, levels) in runs.iter().enumerate() {
        let lanes = F::load_array_ref(simd, levels).simd_gt(least).to_bitmask() as u16;
        let lane = if above { lanes.trailing_zeros() } else { lanes.trailing_ones() } as usize;
        if lane < LANES {
            return Some(start + run * LANES + lane);
        }
    }
    Some(levels.len() - rest.len() + rest.iter().position(|&level| (level > least) == above)?)
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn depth_is_near_the_true_distance(holes in proptest::collection::vec((0usize..33, 0usize..21), 0..5), width in 30usize..34) {
        let outside = |x: usize, y: usize| x == 0 || y == 0 || x == width - 1 || y == 20 || holes.contains(&(x, y));
        let found = depth(&Plane::from_fn(width, 21, |x, y| f32::from(!outside(x, y))), 0.5, 5);
        let pixels = || (0..width * 21).map(|i| (i % width, i / width));
        for (x, y) in pixels() {
            let gaps = pixels().filter(|&(u, v)| outside(u, v)).map(|(u, v)| (u as f32 - x as f32).hypot(v as f32 - y as f32));
            let naive = gaps.fold(5.0, f32::min);
            proptest::prop_assert!((found[(x, y)] - naive).abs() <= 0.09 * naive);
        }
    }

    #[test]
    fn colours_come_from_a_nearest_known_pixel(known in proptest::collection::vec((0usize..19, 0usize..13), 1..6)) {
        let mut places = [Plane::from_fn(19, 13, |x, _| x as f32), Plane::from_fn(19, 13, |_, y| y as f32), Plane::new(19, 13)];
        let level = Plane::from_fn(19, 13, |x, y| f32::from(known.contains(&(x, y))));
        vectorised!(simd => continue_outward(simd, &mut places, &level, 0.0));
        for (x, y) in (0..19 * 13).map(|i| (i % 19, i / 19)) {
            let source = (places[0][(x, y)] as usize, places[1][(x, y)] as usize);
            let steps = |&(u, v): &(usize, usize)| u.abs_diff(x) + v.abs_diff(y);
            proptest::prop_assert!(known.contains(&source) && Some(steps(&source)) == known.iter().map(steps).min());
        }
    }
}
