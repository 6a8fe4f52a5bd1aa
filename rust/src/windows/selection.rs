//! Windows on edge points of the smoothed picture, oriented along the gradient.
//!
//! A search takes the strongest edge point of each large cell, and learning does so with small
//! cells, so that whichever pixel a search takes, a learned window lies close by.

use std::ops::Range;

use crate::base::simd::*;
use crate::geometry::{Point, length};
use crate::image::gradients::{across, differences};
use crate::image::{Image, Plane};

/// A Gaussian of sigma 1.4, which makes the gradient's direction steady.
const BLUR: [f32; 4] = [0.286, 0.222, 0.104, 0.031];
/// Rows that the blur, the gradient and the test for an edge point reach.
const HALO: usize = BLUR.len() + 1;
/// No window is centred this near the border.
const BORDER: usize = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub at: Point,
    /// A unit vector toward the brighter side.
    pub direction: Point,
    /// Of the gradient, in levels per pixel.
    pub magnitude: f32,
}

/// The strongest edge point of a cell.
#[derive(Clone, Copy, Default)]
pub struct EdgePoint {
    pub x: u32,
    pub y: u32,
    /// Four times the squared gradient magnitude.
    pub energy: f32,
}

/// A thread's working memory.
#[derive(Default)]
pub struct Selector {
    /// The image's row that the planes start with.
    top: usize,
    luma: Plane,
    smooth: Plane,
    energy: Plane,
    /// The greatest key of each column, and of the cell that starts there.
    keys: [Vec<i32>; 2],
    pub points: Vec<EdgePoint>,
}

impl Selector {
    /// The window of each point.
    pub fn windows(&self) -> impl Iterator<Item = Window> {
        self.points.iter().map(|point| self.window(point))
    }

    /// Finds the point of each square of `cell` pixels, at most 16, within `rows`.
    #[simd]
    pub fn survey<S: Simd>(
        &mut self,
        simd: S,
        image: &Image,
        rows: Range<usize>,
        cell: usize,
        min_magnitude: f32,
    ) {
        let (width, height) = (image.width(), image.height());
        self.points.clear();
        if width.min(height) <= 2 * BORDER + 1 {
            return;
        }
        self.top = rows.start.saturating_sub(HALO);
        self.measure(simd, image, self.top..(rows.end + HALO).min(height));
        let (smooth, energy, stride) =
            (&*self.smooth.values, &*self.energy.values, self.smooth.stride);
        self.keys.iter_mut().for_each(|keys| keys.resize(stride + LANES, 0));
        self.points.resize(rows.len().div_ceil(cell) * width.div_ceil(cell), EdgePoint::default());
        let ([columns, cells], mut count) = (&mut self.keys, 0);
        let (none, lanes) = (i32x16::splat(simd, 0), lane_numbers(simd));
        for first in rows.clone().step_by(cell) {
            let inside = first.max(BORDER)..(first + cell).min(rows.end).min(height - BORDER);
            for x in (0..width).step_by(LANES) {
                let mut best = none;
                for y in inside.clone() {
                    let at = (y - self.top) * stride + x;
                    let (gradient, here) =
                        (differences(simd, smooth, at, stride), load(simd, energy, at));
                    let on_edge = here.simd_ge(across(simd, energy, at, stride, gradient))
                        & here.simd_gt(4.0 * min_magnitude * min_magnitude);
                    // The row within the cell, and the lane, ride in the low bits of the energy.
                    let key =
                        (here.bitcast::<i32x16<S>>() & !255) | ((y - first) << 4) as i32 | lanes;
                    best = on_edge.select(best.max(key), best);
                }
                let column = lanes + x as i32;
                let allowed =
                    column.simd_ge(BORDER as i32) & column.simd_lt((width - BORDER) as i32);
                allowed.select(best, none).store_slice(&mut columns[x..x + LANES]);
            }
            none.store_slice(&mut columns[stride..]);
            for x in (0..width).step_by(LANES) {
                let mut best = none;
                for keys in columns[x..].windows(LANES).take(cell) {
                    best = best.max(i32x16::from_slice(simd, keys));
                }
                best.store_slice(&mut cells[x..x + LANES]);
            }
            for left in (0..width as u32).step_by(cell) {
                let key = cells[left as usize] as u32;
                self.points[count] = EdgePoint {
                    x: left + (key.wrapping_sub(left) & 15),
                    y: first as u32 + (key >> 4 & 15),
                    energy: f32::from_bits(key),
                };
                count += usize::from(key > 0);
            }
        }
        self.points.truncate(count);
    }

    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, image: &Image, rows: Range<usize>) {
        self.luma.reshape(image.width(), rows.len());
        self.energy.reshape(image.width(), rows.len());
        for (row, y) in rows.clone().enumerate() {
            for x in (0..image.width()).step_by(LANES) {
                self.luma.store(x, row, image.load(simd, x, y)[0]);
            }
        }
        self.luma.smooth(simd, BLUR, &mut self.smooth);
        let stride = self.smooth.stride;
        for at in (stride..stride * (rows.len() - 1)).step_by(LANES) {
            let [gx, gy] = differences(simd, &self.smooth.values, at, stride);
            store(gx.mul_add(gx, gy * gy), &mut self.energy.values, at);
        }
    }

    /// The window of an edge point, moved to where the gradient peaks.
    #[inline]
    pub fn window(&self, point: &EdgePoint) -> Window {
        let (x, row) = (point.x as usize, point.y as usize - self.top);
        let (smooth, energy) = (&self.smooth, &self.energy);
        let gradient = [
            smooth[(x + 1, row)] - smooth[(x - 1, row)],
            smooth[(x, row + 1)] - smooth[(x, row - 1)],
        ];
        let size = length(gradient).max(1e-9);
        let direction = [gradient[0] / size, gradient[1] / size];
        let axis = usize::from(direction[1].abs() > direction[0].abs());
        let (before, after) =
            (energy[(x + axis - 1, row - axis)], energy[(x + 1 - axis, row + axis)]);
        let peak = 0.5 * (after - before) / (2.0 * energy[(x, row)] - before - after).max(1e-9);
        let shift = peak.clamp(-0.8, 0.8) * direction[axis];
        let at = [x as f32 + shift * direction[0], point.y as f32 + shift * direction[1]];
        Window { at, direction, magnitude: size / 2.0 }
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn windows_lie_on_an_edge_and_face_across_it(angle in 0f32..std::f32::consts::TAU, offset in -1f32..1.0, split in 1usize..5) {
        let (sin, cos) = angle.sin_cos();
        let beyond = |[x, y]: Point| (x - 20.0) * cos + (y - 20.0) * sin - offset;
        let luma = Plane::from_fn(41, 40, |x, y| 128.0 + 100.0 * beyond([x as f32, y as f32]).tanh());
        let image = Image::from_planes([&luma, &Plane::new(41, 40), &Plane::new(41, 40)]);
        let (mut selector, mut whole, mut banded) = (Selector::default(), Vec::new(), Vec::new());
        let mut select = |rows, windows: &mut Vec<Window>| {
            vectorised!(simd => selector.survey(simd, &image, rows, 8, 1.0));
            windows.extend(selector.windows());
        };
        select(0..40, &mut whole);
        select(0..8 * split, &mut banded);
        select(8 * split..40, &mut banded);
        proptest::prop_assert!(whole.iter().map(|w| w.at).eq(banded.iter().map(|w| w.at)));
        whole.retain(|window| crate::geometry::distance(window.at, [20.0, 20.0]) < 14.0);
        proptest::prop_assert!(whole.len() >= 2);
        for window in whole {
            proptest::prop_assert!(beyond(window.at).abs() < 0.2);
            proptest::prop_assert!(crate::geometry::distance(window.direction, [cos, sin]) < 0.05);
        }
    }
}
