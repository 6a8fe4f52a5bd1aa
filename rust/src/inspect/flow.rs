//! The few pixels by which a part gives: a smooth field of shifts from a good part to this one.
//!
//! It is Lucas and Kanade's flow, from coarse to fine, with one shift for each square block. The
//! equations of neighbouring blocks are pooled, which keeps the field too stiff to bend one digit into
//! another, and carries it across blank stretches.

use std::ops::Range;

use super::grid::{enlarged, gaussian, nearest, places, shrunk, size, smoothed};
use crate::base::simd::*;
use crate::geometry::{Point, Transform};
use crate::image::{Image, Plane, Planes};
use crate::model::SAMPLED;

/// Pixels along a block.
const BLOCK: usize = 16;
/// The levels' steps in pixels.
const STEPS: [usize; 2] = [4, 2];
/// An edge counts fully where the part has a slope of at least one over this of it.
const PRESENT: f32 = 3.0;
/// Pixels by which a block may move.
const MAX_SHIFT: f32 = 8.0;

parameters! {
    Parameters {
        /// The rounds on each level.
        rounds: [usize; 2] = [6, 2],
        /// The standard deviation, in blocks, of the window in which equations are pooled.
        window: f32 = 0.75,
        /// Each pixel holds its block to the neighbours' shift as firmly as a slope of this many
        /// levels per pixel of the frame would.
        stiffness: f32 = 0.7,
        /// A pixel counts half if it differs by this many levels, beyond what a shift by one pixel of its level explains.
        outlying: f32 = 12.0,
    }
}

/// The shifts along x and y of each block, in pixels.
pub struct Flow([Plane; 2]);

/// A picture's luma at each of the levels.
pub fn levels(luma: &Plane) -> [Plane; 2] {
    let half =
        |plane: &Plane| shrunk(plane, 2.0, size(plane).map(|side| side.div_ceil(2)), SAMPLED);
    let finer = half(luma);
    [half(&finer), finer]
}

impl Flow {
    /// From the `good` part to this one, which is `gain` times as bright. Each pixel has a
    /// `weight`.
    pub fn new(
        good: &[Plane; 2],
        part: &[Plane; 2],
        weights: &[Plane; 2],
        gain: f32,
        parameters: &Parameters,
    ) -> Self {
        let [columns, rows] = size(&good[0]).map(|side| side.div_ceil(BLOCK / STEPS[0]));
        let mut flow = Self([(); 2].map(|()| Plane::new(columns, rows)));
        for (level, (step, rounds)) in STEPS.into_iter().zip(parameters.rounds).enumerate() {
            let image = Image::from_planes([&part[level]; 3]);
            for _ in 0..rounds {
                vectorised!(simd => {
                    let sums = flow.sums(simd, &good[level], &image, &weights[level], step, [gain, parameters.outlying]);
                    flow.solve(simd, sums, step, parameters);
                });
            }
        }
        flow
    }

    /// The shift at a place.
    pub fn at(&self, place: Point) -> Point {
        self.0
            .each_ref()
            .map(|plane| nearest(plane, Transform::resize(1.0 / BLOCK as f32).apply(place)))
    }

    /// For each block: `xx`, `xy` and `yy` of the gradient, and its two products with the error,
    /// each without the block's mean.
    #[simd]
    fn sums<S: Simd>(
        &self,
        simd: S,
        good: &Plane,
        part: &Image,
        weights: &Plane,
        step: usize,
        [gain, outlying]: [f32; 2],
    ) -> [Plane; 5] {
        let (&Plane { width, height, stride, ref values, .. }, side) = (good, BLOCK / step);
        let shifts = self.0.each_ref().map(|plane| enlarged(plane, side as f32, [width, height]));
        let mut blocks = [(); 5].map(|()| Plane::new(self.0[0].width, self.0[0].height));
        let (zero, per_step, per_gain) = (splat(simd, 0.0), (step as f32).recip(), gain.recip());
        for (row, top) in (0..height).step_by(side).enumerate() {
            for x in (0..width).step_by(LANES) {
                let (mut sums, columns) = ([zero; 9], ramp(simd) + x as f32);
                let inside = ones(columns.simd_gt(0.0) & columns.simd_lt(width as f32 - 1.0));
                for y in top.max(1)..(top + side).min(height - 1) {
                    let (at, weight) = (y * stride + x, weights.load(simd, x, y) * inside);
                    if !weight.simd_gt(0.01).any_true() {
                        continue;
                    }
                    let u = shifts[0].load(simd, x, y).mul_add(per_step, columns);
                    let v = shifts[1].load(simd, x, y).mul_add(per_step, y as f32);
                    let seen = part.read(&part.locate(u, v));
                    let error = load(simd, values, at) - seen.colour[0] * per_gain;
                    let across = (load(simd, values, at + 1) - load(simd, values, at - 1)) * 0.5;
                    let down =
                        (load(simd, values, at + stride) - load(simd, values, at - stride)) * 0.5;
                    let explained = across.mul_add(across, down.mul_add(down, outlying * outlying));
                    // An edge that the part lacks must not pull its neighbours into the gap.
                    let [dx, dy] = seen.gradient;
                    let present = (dx.mul_add(dx, dy * dy) * (PRESENT * per_gain).powi(2)
                        / across.mul_add(across, down.mul_add(down, 1.0)))
                    .min(1.0);
                    let weight = weight * present * explained / error.mul_add(error, explained);
                    let (a, b) = (across * weight, down * weight);
                    let terms = [
                        a * across,
                        a * down,
                        b * down,
                        a * error,
                        b * error,
                        a,
                        b,
                        weight * error,
                        weight,
                    ];
                    for i in 0..9 {
                        sums[i] += terms[i];
                    }
                }
                for _ in 0..side.ilog2() {
                    for sum in &mut sums {
                        *sum = pair_sums(*sum, zero);
                    }
                }
                let [xx, xy, yy, xe, ye, across, down, error, count] = sums;
                let share = (count + 1e-3).recip();
                let (a, b) = (across * share, down * share);
                let centred =
                    [xx - a * across, xy - a * down, yy - b * down, xe - a * error, ye - b * error];
                // The lanes after the blocks' own are zeros, which the next run writes over.
                for i in 0..5 {
                    blocks[i].store(x / side, row, centred[i]);
                }
            }
        }
        blocks
    }

    #[simd]
    fn solve<S: Simd>(
        &mut self,
        simd: S,
        mut sums: [Plane; 5],
        step: usize,
        parameters: &Parameters,
    ) {
        let (blocks, window) = (size(&self.0[0]), gaussian::<4>(parameters.window));
        // The equations are pooled as ones for the whole shift, and not for its change.
        for at in places(blocks) {
            let (u, v) = (self.0[0][at], self.0[1][at]);
            sums[3][at] = sums[3][at] * step as f32 + sums[0][at] * u + sums[1][at] * v;
            sums[4][at] = sums[4][at] * step as f32 + sums[1][at] * u + sums[2][at] * v;
        }
        let [xx, xy, yy, xe, ye] = sums.each_ref().map(|plane| smoothed(simd, plane, window));
        let around = self.0.each_ref().map(|plane| smoothed(simd, plane, window));
        let hold = (parameters.stiffness * BLOCK as f32).powi(2);
        for at in places(blocks) {
            let (a, b, c) = (xx[at] + hold, xy[at], yy[at] + hold);
            let (p, q) = (xe[at] + hold * around[0][at], ye[at] + hold * around[1][at]);
            let determinant = a * c - b * b;
            self.0[0][at] = ((c * p - b * q) / determinant).clamp(-MAX_SHIFT, MAX_SHIFT);
            self.0[1][at] = ((a * q - b * p) / determinant).clamp(-MAX_SHIFT, MAX_SHIFT);
        }
    }

    pub fn lines(&self, width: usize) -> Lines {
        Lines(self.0.each_ref().map(|plane| along_rows(plane, width)))
    }
}

/// A flow's rows of blocks, interpolated to each column of the frame.
pub struct Lines([Plane; 2]);

impl Lines {
    /// An image at the shifted pixels of some strips of the frame, one below the other, and which of those lie in it.
    #[simd]
    pub fn warp<S: Simd>(
        &self,
        simd: S,
        image: &Image,
        image_from_grid: &Transform,
        strips: &[Range<usize>],
    ) -> (Planes, Plane) {
        let (lines, rows, mut located) = (&self.0, strips.iter().cloned().flatten(), Vec::new());
        let (width, last) = (lines[0].width, lines[0].height - 1);
        let [luma, red, yellow, mut seen] =
            [(); 4].map(|()| Plane::new(width, rows.clone().count()));
        let mut colours = [luma, red, yellow];
        for (row, y) in rows.enumerate() {
            let between = ((y as f32 + 0.5) / BLOCK as f32 - 0.5).clamp(0.0, last as f32);
            let (above, below, share) =
                (between as usize, (between as usize + 1).min(last), between.fract());
            located.clear();
            for x in (0..width).step_by(LANES) {
                let mut place = [ramp(simd) + x as f32, splat(simd, y as f32)];
                let is_inside = place[0].simd_lt(width as f32);
                for axis in 0..2 {
                    let upper = lines[axis].load(simd, x, above);
                    place[axis] += (lines[axis].load(simd, x, below) - upper).mul_add(share, upper);
                }
                let (u, v) = image_from_grid.apply_lanes(place[0], place[1]);
                seen.store(x, row, ones(image.contains(u, v) & is_inside));
                located.push(image.locate(u, v));
            }
            for (run, place) in located.iter().enumerate() {
                let colour = image.read(place).colour;
                for channel in 0..3 {
                    colours[channel].store(run * LANES, row, colour[channel]);
                }
            }
        }
        (colours, seen)
    }
}

/// Each row of blocks, interpolated to `width` pixels.
fn along_rows(blocks: &Plane, width: usize) -> Plane {
    let last = blocks.width - 1;
    Plane::from_fn(width, blocks.height, |x, y| {
        let between = ((x as f32 + 0.5) / BLOCK as f32 - 0.5).clamp(0.0, last as f32);
        let (left, share) = (between as usize, between - (between as usize) as f32);
        blocks[(left, y)] * (1.0 - share) + blocks[((left + 1).min(last), y)] * share
    })
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_gentle_bend_is_recovered(dx in -3f32..3.0, dy in -3f32..3.0, gain in 0.5f32..1.1) {
        let level = |x: f32, y: f32| 120.0 + 50.0 * (0.21 * x + 0.05 * y).sin() + 50.0 * (0.17 * y - 0.04 * x).cos();
        let shift = |x: f32| [dx, dy * x / 200.0];
        let good = Plane::from_fn(200, 130, |x, y| level(x as f32, y as f32));
        let part = Plane::from_fn(200, 130, |x, y| gain * level(x as f32 - dx, y as f32 - shift(x as f32)[1]));
        let flow = Flow::new(&levels(&good), &levels(&part), &levels(&good.mapped(|_, _| 1.0)), gain, &Default::default());
        for x in [55.5, 103.5, 151.5] {
            proptest::prop_assert!(crate::geometry::distance(flow.at([x, 71.5]), shift(x)) < 0.25);
        }
        let (image, same) = (Image::from_planes([&part; 3]), Transform::resize(1.0));
        let (back, _) = vectorised!(simd => flow.lines(200).warp(simd, &image, &same, &[0..50, 50..130]));
        proptest::prop_assert!((40..160).all(|x| (back[0][(x, 60)] / gain - good[(x, 60)]).abs() < 4.0));
    }
}
