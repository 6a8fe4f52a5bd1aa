//! Making one level of a pyramid: the first from the picture, and each other from the one before.
//!
//! A level is filled, smoothed and packed in bands that stay in the cache. Of a picture with one
//! channel, only the luma is worked on.

use std::cell::Cell;
use std::ops::Range;

use super::{Image, Pixels, Plane, Planes, exposed};
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::threads::{Control, with_scratch};
use crate::geometry::Transform;

/// Takes a camera's own blur to that of a level.
const SMOOTHING: [f32; 2] = [0.6, 0.2];
/// Restores that blur after a third of an octave of bilinear shrinking.
const RESMOOTHING: [f32; 2] = [0.86, 0.07];
/// About so many rows of a level are made at a time.
const BAND_ROWS: usize = 24;

impl Image {
    /// Some columns and rows of a picture, after averaging squares of `block` pixels.
    pub(super) fn of_blocks(
        pixels: &Pixels,
        part: &[Range<usize>; 2],
        block: usize,
        white: f32,
        control: &Control,
    ) -> Result<Self> {
        let (size, area) = (part.each_ref().map(|span| span.len() / block), (block * block) as f32);
        let levels = |rgb| exposed(rgb, 255.0 / white / area, 255.0 / area);
        build(size, pixels.channels == 1, SMOOTHING, control, |rows, planes| {
            let rows = part[1].start + rows.start * block..part[1].start + rows.end * block;
            let part = [part[0].clone(), rows];
            vectorised!(simd => match planes {
                [luma] => read_blocks(simd, pixels, part, block, |rgb| [levels(rgb)[0]], [luma]),
                [luma, red, yellow] => read_blocks(simd, pixels, part, block, levels, [luma, red, yellow]),
                _ => unreachable!("a level is grey or in colour"),
            });
        })
    }

    /// Some columns and rows of the level whose pixels are `step` times as wide, where `step >= 1`.
    pub(super) fn shrunk(
        &self,
        step: f32,
        area: &[Range<usize>; 2],
        control: &Control,
    ) -> Result<Self> {
        let corner =
            Transform::scale_then_shift(1.0, area.each_ref().map(|span| span.start as f32));
        let (start, size) =
            ((Transform::resize(step) * corner).centre(), area.each_ref().map(Range::len));
        build(size, self.is_grey(), RESMOOTHING, control, |rows, planes| {
            vectorised!(simd => match planes.len() {
                1 => self.shrink::<_, 1>(simd, start, step, size[0], rows, planes),
                _ => self.shrink::<_, 3>(simd, start, step, size[0], rows, planes),
            });
        })
    }
}

/// `fill` is given some rows, and the planes to hold them: one if the level is grey, else three.
fn build(
    size: [usize; 2],
    is_grey: bool,
    taps: [f32; 2],
    control: &Control,
    fill: impl Fn(Range<usize>, &mut [Plane]) + Sync,
) -> Result<Image> {
    thread_local!(static PLANES: Cell<[Planes; 2]> = Cell::default());
    // An even number of equal bands keeps two threads busy to the end.
    let rows = size[1].div_ceil(size[1].div_ceil(BAND_ROWS).next_multiple_of(2));
    Image::from_bands(size, is_grey, rows, |rows, band| {
        control.check()?;
        let (top, channels) = (rows.start.saturating_sub(1), if is_grey { 1 } else { 3 });
        Ok(with_scratch(&PLANES, |[sharp, smooth]| {
            fill(top..(rows.end + 1).min(size[1]), &mut sharp[..channels]);
            vectorised!(simd => {
                for (from, into) in sharp.iter().zip(&mut smooth[..channels]) {
                    from.smooth(simd, taps, into);
                }
                band.pack(simd, &smooth.each_ref()[..channels], rows.start - top)
            })
        }))
    })
}

/// Sums the `levels` of each square of `block` pixels in a part of the picture.
#[simd]
pub(super) fn read_blocks<S: Simd, const C: usize>(
    simd: S,
    pixels: &Pixels,
    [columns, rows]: [Range<usize>; 2],
    block: usize,
    levels: impl Fn([f32; 3]) -> [f32; C] + Copy,
    mut into: [&mut Plane; C],
) {
    let (width, height) = (columns.len() / block, rows.len() / block);
    into.iter_mut().for_each(|plane| plane.reshape(width, height));
    if block == 1 {
        for (row, y) in rows.enumerate() {
            let targets = into.each_mut().map(|plane| plane.row_mut(row));
            pixels.read_row(simd, y, columns.clone(), levels, targets);
        }
        return;
    }
    // Row 0 sums the block's rows, which are read into row 1.
    let mut lines = [(); C].map(|()| Plane::new(columns.len(), 2));
    for row in 0..height {
        for k in 0..block {
            let targets = lines.each_mut().map(|line| line.row_mut(k.min(1)));
            pixels.read_row(simd, rows.start + row * block + k, columns.clone(), levels, targets);
            for line in lines.iter_mut().filter(|_| k > 0) {
                let (sums, latest) = line.values.split_at_mut(line.stride);
                sums.iter_mut().zip(latest).for_each(|(sum, level)| *sum += *level);
            }
        }
        for (line, plane) in lines.iter().zip(&mut into) {
            line.sum_runs(width * block, block, plane.row_mut(row));
        }
    }
}
