//! A picture at falling resolutions, each level blurred alike in its own pixels (sigma near 0.8).
//!
//! The caller chooses the levels. Each is made from the one before, in bands that stay in the cache.

use std::cell::Cell;
use std::ops::Range;

use super::{Image, Pixels, Plane, Planes, exposed};
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::threads::{Control, with_scratch};
use crate::geometry::Transform;

/// Takes a camera's own blur to that of a level.
pub(super) const SMOOTHING: [f32; 2] = [0.6, 0.2];
/// Restores that blur after a third of an octave of bilinear shrinking.
pub(super) const RESMOOTHING: [f32; 2] = [0.86, 0.07];
/// A level may be this much coarser than the grid that samples it.
const COARSER_ALLOWED: f32 = 1.06;
const BAND_ROWS: usize = 24;

pub struct Pyramid {
    pub levels: Vec<Image>,
    /// Pixels of the picture per pixel of each level.
    pub shrinks: Vec<f32>,
    /// The picture's value that is level 255.
    pub white: f32,
}

impl Pyramid {
    /// The first shrink must be a whole number.
    pub fn new(pixels: &Pixels, shrinks: &[f32], control: &Control) -> Result<Self> {
        Self::of_part(pixels, [0..pixels.width, 0..pixels.height], pixels.white(), shrinks, control)
    }

    /// Of some columns and rows, as if they were the whole picture.
    pub(super) fn of_part(
        pixels: &Pixels,
        part: [Range<usize>; 2],
        white: f32,
        shrinks: &[f32],
        control: &Control,
    ) -> Result<Self> {
        let block = (shrinks[0] as usize).clamp(1, part[0].len().min(part[1].len()));
        let extent = part.each_ref().map(|span| (span.len() / block * block) as f32);
        let shrinks: Vec<f32> =
            [block as f32].into_iter().chain(shrinks[1..].iter().copied()).collect();
        let size = |shrink: f32| extent.map(|side| ((side / shrink).round() as usize).max(1));
        let gain = 255.0 / white;
        let mut levels = vec![build(size(shrinks[0]), SMOOTHING, control, |rows, planes| {
            vectorised!(simd => read_blocks(simd, pixels, &part, block, gain, rows, planes));
        })?];
        for (below, pair) in shrinks.windows(2).enumerate() {
            let (below_from_level, size) = (Transform::resize(pair[1] / pair[0]), size(pair[1]));
            let below = &levels[below];
            let level = build(size, RESMOOTHING, control, |rows, planes| {
                vectorised!(simd => below.warp(simd, &below_from_level, size[0], rows, planes));
            })?;
            levels.push(level);
        }
        Ok(Self { levels, shrinks, white })
    }

    /// Whether a level is fine enough to be sampled every `step` pixels of the picture.
    #[inline]
    pub(super) fn suits(shrink: f32, step: f32) -> bool {
        shrink <= COARSER_ALLOWED * step
    }

    /// The level to sample every `step` pixels of the picture: the coarsest that is fine enough.
    #[inline]
    pub fn level_for(&self, step: f32) -> usize {
        // Counting has no chain of loads, as a binary search would.
        self.shrinks.iter().filter(|&&shrink| Self::suits(shrink, step)).count().saturating_sub(1)
    }

    #[inline]
    pub fn level_from_picture(&self, level: usize) -> Transform {
        Transform::resize(1.0 / self.shrinks[level])
    }

    /// Resamples the picture onto a grid, from the level that suits the grid's spacing.
    pub fn render(
        &self,
        picture_from_grid: &Transform,
        [width, height]: [usize; 2],
        into: &mut Planes,
    ) {
        let level = self.level_for(picture_from_grid.scale());
        let level_from_grid = self.level_from_picture(level) * *picture_from_grid;
        vectorised!(simd => self.levels[level].warp(simd, &level_from_grid, width, 0..height, into));
    }
}

/// Fills, smooths and packs an image, band by band.
pub(super) fn build(
    size: [usize; 2],
    taps: [f32; 2],
    control: &Control,
    fill: impl Fn(Range<usize>, &mut Planes) + Sync,
) -> Result<Image> {
    thread_local!(static PLANES: Cell<[Planes; 2]> = Cell::default());
    // An even number of equal bands keeps two threads busy to the end.
    let rows = size[1].div_ceil(size[1].div_ceil(BAND_ROWS).next_multiple_of(2));
    Image::from_bands(size, rows, |rows, band| {
        control.check()?;
        let top = rows.start.saturating_sub(1);
        Ok(with_scratch(&PLANES, |[sharp, smooth]| {
            fill(top..(rows.end + 1).min(size[1]), sharp);
            vectorised!(simd => {
                for (from, into) in sharp.iter().zip(smooth.iter_mut()) {
                    from.smooth(simd, taps, into);
                }
                band.pack(simd, smooth.each_ref(), rows.start - top)
            })
        }))
    })
}

/// Reads `rows` of a part of the picture as it is after averaging squares of `block` pixels.
#[simd]
pub(super) fn read_blocks<S: Simd>(
    simd: S,
    pixels: &Pixels,
    [columns, part_rows]: &[Range<usize>; 2],
    block: usize,
    gain: f32,
    rows: Range<usize>,
    into: &mut Planes,
) {
    into.iter_mut().for_each(|plane| plane.reshape(columns.len() / block, rows.len()));
    let (gain, top) = (gain / (block * block) as f32, part_rows.start);
    let most = 255.0 / (block * block) as f32;
    let levels = |rgb| exposed(rgb, gain, most);
    if block == 1 {
        for (row, y) in rows.enumerate() {
            pixels.read_row(
                simd,
                top + y,
                columns.clone(),
                levels,
                into.each_mut().map(|plane| plane.row_mut(row)),
            );
        }
        return;
    }
    // Row 0 sums the block's rows, which are read into row 1.
    let mut lines = [(); 3].map(|()| Plane::new(columns.len(), 2));
    for (row, y) in rows.enumerate() {
        for k in 0..block {
            let targets = lines.each_mut().map(|line| line.row_mut(k.min(1)));
            pixels.read_row(simd, top + y * block + k, columns.clone(), levels, targets);
            for line in lines.iter_mut().filter(|_| k > 0) {
                for x in (0..columns.len()).step_by(LANES) {
                    line.store(x, 0, line.load(simd, x, 0) + line.load(simd, x, 1));
                }
            }
        }
        for (line, plane) in lines.iter().zip(into.iter_mut()) {
            line.sum_runs(columns.len() / block * block, block, plane.row_mut(row));
        }
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// Blur leaves a ramp as it is, so any level reads a ramp's own value at a point.
    #[test]
    fn levels_keep_their_coordinates(block in 1usize..4, level in 0usize..5, x in 40f32..110.0, y in 40f32..90.0) {
        let values: Vec<f32> = (0..150 * 130).map(|i| (i % 150 + 2 * (i / 150)) as f32).collect();
        let pixels = Pixels::new(super::Values::F32(&values), [130, 150, 1]).unwrap();
        let shrinks: Vec<f32> = (0..5).map(|k| block as f32 * (k as f32 / 3.0).exp2()).collect();
        let pyramid = Pyramid::new(&pixels, &shrinks, &Control::default()).unwrap();
        let [u, v] = pyramid.level_from_picture(level).apply([x, y]);
        let image = &pyramid.levels[level];
        let got = vectorised!(simd => image.read(&image.locate(splat(simd, u), splat(simd, v))).colour[0][0]);
        proptest::prop_assert!((got - (x + 2.0 * y) * 255.0 / 407.0).abs() < 0.1);
    }
}
