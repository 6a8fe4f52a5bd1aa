//! Small operations on planes that the steps of an inspection share.

use std::ops::Range;

use crate::base::simd::*;
use crate::geometry::{Point, Transform};
use crate::image::{Plane, Spacing};

/// The taps of a Gaussian, from its centre outward.
pub fn gaussian<const N: usize>(sigma: f32) -> [f32; N] {
    let taps: [f32; N] = std::array::from_fn(|at| (-0.5 * (at as f32 / sigma).powi(2)).exp());
    let total = 2.0 * taps.iter().sum::<f32>() - taps[0];
    taps.map(|tap| tap / total)
}

#[inline(always)]
pub fn smoothed<S: Simd, const N: usize>(simd: S, plane: &Plane, taps: [f32; N]) -> Plane {
    let mut into = Plane::default();
    plane.smooth(simd, taps, &mut into);
    into
}

pub fn size(plane: &Plane) -> [usize; 2] {
    [plane.width, plane.height]
}

/// On a grid with the same outer corner whose pixels are `step` wide, blurred by `variance` of those.
pub fn shrunk(plane: &Plane, step: f32, size: [usize; 2], variance: f32) -> Plane {
    /// A kernel reaches far enough for a standard deviation of this many pixels.
    const WIDEST: f32 = 2.8;
    let spacing = |step: f32| Spacing { start: [0.5 * step - 0.5; 2], step };
    if variance.sqrt() * step > WIDEST && step >= 2.0 {
        let half = [plane.width.div_ceil(2), plane.height.div_ceil(2)];
        return shrunk(&plane.resized(spacing(2.0), half, 1.0), step / 2.0, size, variance);
    }
    plane.resized(spacing(step), size, variance * (step * step - 1.0))
}

/// The reverse of [`shrunk`], by bilinear interpolation.
pub fn enlarged(plane: &Plane, step: f32, size: [usize; 2]) -> Plane {
    plane.resized(Spacing { start: [0.5 / step - 0.5; 2], step: step.recip() }, size, 0.0)
}

pub fn blurred(plane: &Plane, variance: f32) -> Plane {
    plane.resized(Spacing { start: [0.0; 2], step: 1.0 }, size(plane), variance)
}

/// The value of the pixel nearest to a point, or 0 beyond the plane.
pub fn nearest(plane: &Plane, [x, y]: Point) -> f32 {
    let (x, y) = (x + 0.5, y + 0.5);
    let is_inside = x >= 0.0 && y >= 0.0 && x < plane.width as f32 && y < plane.height as f32;
    if is_inside { plane[(x as usize, y as usize)] } else { 0.0 }
}

/// The columns and rows of all pixels.
pub fn places([width, height]: [usize; 2]) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..height).flat_map(move |y| (0..width).map(move |x| (x, y)))
}

/// The centres of a grid's four corner pixels, under a transform.
pub fn corners([width, height]: [usize; 2], transform: &Transform) -> [Point; 4] {
    let (right, bottom) = (width as f32 - 1.0, height as f32 - 1.0);
    [[0.0, 0.0], [right, 0.0], [right, bottom], [0.0, bottom]].map(|at| transform.apply(at))
}

/// The places within `reach` of one, on an axis that ends before `end`.
#[inline(always)]
pub fn around(at: usize, reach: usize, end: usize) -> Range<usize> {
    at.saturating_sub(reach)..(at + reach + 1).min(end)
}

/// The greatest value within `reach` pixels along each axis.
pub fn dilated(plane: &Plane, reach: usize) -> Plane {
    let [width, height] = size(plane);
    let across = |x, y| around(x, reach, width).map(|x| plane[(x, y)]).fold(0.0, f32::max);
    let across = Plane::from_fn(width, height, across);
    Plane::from_fn(width, height, |x, y| {
        around(y, reach, height).map(|y| across[(x, y)]).fold(0.0, f32::max)
    })
}

/// The greatest value in each square of `side` pixels, or 0.
#[simd]
pub fn maxima<S: Simd>(simd: S, plane: &Plane, side: usize, [columns, rows]: [usize; 2]) -> Plane {
    let (mut maxima, mut line) = (Plane::new(columns, rows), vec![0.0; plane.stride]);
    for (row, top) in (0..plane.height).step_by(side).enumerate() {
        for x in (0..plane.width).step_by(LANES) {
            let mut most = splat(simd, 0.0);
            for y in top..(top + side).min(plane.height) {
                most = most.max(plane.load(simd, x, y));
            }
            store(most, &mut line, x);
        }
        for (into, run) in maxima.row_mut(row).iter_mut().zip(line[..plane.width].chunks(side)) {
            *into = run.iter().fold(0.0, |most, &value| if value > most { value } else { most });
        }
    }
    maxima
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn shrinking_and_enlarging_keep_places(step in 1f32..9.0) {
        let ramp = Plane::from_fn(200, 190, |x, y| (x + 2 * y) as f32);
        let small = shrunk(&ramp, step, size(&ramp).map(|side| (side as f32 / step) as usize), 0.75);
        let [x, y] = Transform::resize(step).apply([9.0, 8.0]);
        proptest::prop_assert!((small[(9, 8)] - x - 2.0 * y).abs() < 0.01);
        proptest::prop_assert!((enlarged(&small, step, size(&ramp))[(90, 100)] - 290.0).abs() < 0.01);
    }

    #[test]
    fn maxima_are_those_of_the_squares(width in 1usize..50, height in 1usize..20, side in 1usize..9) {
        let plane = Plane::from_fn(width, height, |x, y| ((x * 37 + y * 101) % 53) as f32);
        let cells = [width.div_ceil(side), height.div_ceil(side)];
        let got = vectorised!(simd => maxima(simd, &plane, side, cells));
        for cell in places(cells) {
            let within = places([width, height]).filter(|&(x, y)| (x / side, y / side) == cell);
            proptest::prop_assert_eq!(got[cell], within.map(|at| plane[at]).fold(0.0, f32::max));
        }
    }
}
