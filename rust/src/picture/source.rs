//! The caller's pixels, borrowed.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::simd::*;
use crate::statistics::median;

#[derive(Clone, Copy)]
pub enum Values<'a> {
    U8(&'a [u8]),
    U16(&'a [u16]),
    F32(&'a [f32]),
}

/// Rows of grey, RGB, or RGB and a fourth channel that is ignored.
#[derive(Clone, Copy)]
pub struct Pixels<'a> {
    pub values: Values<'a>,
    pub width: usize,
    pub height: usize,
    pub channels: usize,
}

/// Evaluates `$body` for the pixels' own type, with `$items` their values as arrays of channels.
macro_rules! for_layout {
    ($pixels:expr, $items:ident => $body:expr) => {
        match $pixels.values {
            Values::U8(values) => for_layout!(@channels $pixels, values, $items => $body),
            Values::U16(values) => for_layout!(@channels $pixels, values, $items => $body),
            Values::F32(values) => for_layout!(@channels $pixels, values, $items => $body),
        }
    };
    (@channels $pixels:expr, $values:ident, $items:ident => $body:expr) => {
        match $pixels.channels {
            1 => { let $items = $values.as_chunks::<1>().0; $body }
            3 => { let $items = $values.as_chunks::<3>().0; $body }
            _ => { let $items = $values.as_chunks::<4>().0; $body }
        }
    };
}

impl<'a> Pixels<'a> {
    pub fn new(values: Values<'a>, [height, width, channels]: [usize; 3]) -> Result<Self> {
        let count = match values {
            Values::U8(values) => values.len(),
            Values::U16(values) => values.len(),
            Values::F32(values) => values.len(),
        };
        if count == 0 || count != width * height * channels || ![1, 3, 4].contains(&channels) {
            return Err(Error::Input(format!(
                "a picture cannot have the shape ({height}, {width}, {channels})"
            )));
        }
        Ok(Self { values, width, height, channels })
    }

    /// The red, green and blue of one pixel, in the picture's own range.
    pub fn rgb(&self, x: usize, y: usize) -> [f32; 3] {
        for_layout!(self, items => colour(&items[y * self.width + x]))
    }

    /// The median brightness at those of `places` that lie in the picture, as a share of the
    /// type's white. Unlike all else that we measure, it depends on the exposure.
    pub fn lightness(&self, places: impl Iterator<Item = [f32; 2]>) -> f32 {
        let white = match self.values {
            Values::U8(_) => 255.0,
            Values::U16(_) => 65535.0,
            Values::F32(_) => 1.0,
        };
        let inside = places.map(|at| at.map(|at| at + 0.5)).filter(|&[x, y]| {
            (0.0..self.width as f32).contains(&x) && (0.0..self.height as f32).contains(&y)
        });
        let mut levels = inside
            .map(|[x, y]| self.rgb(x as usize, y as usize).into_iter().fold(0.0, f32::max))
            .peekable();
        if levels.peek().is_none() { f32::NAN } else { median(levels) / white }
    }

    /// The greatest value of any colour channel.
    pub fn peak(&self) -> f32 {
        for_layout!(self, items => {
            let parts = items.par_chunks(1 << 16);
            parts.map(|part| vectorised!(simd => peak(simd, part))).reduce(|| 0.0, f32::max)
        })
    }

    /// Writes what `convert` makes of the red, green and blue of some columns of row `y`.
    #[simd]
    pub fn read_row<S: Simd>(
        &self,
        _: S,
        y: usize,
        columns: Range<usize>,
        convert: impl Fn([f32; 3]) -> [f32; 3],
        rows: [&mut [f32]; 3],
    ) {
        let ([first, second, third], count) = (rows, columns.len());
        let (first, second, third) =
            (&mut first[..count], &mut second[..count], &mut third[..count]);
        for_layout!(self, items => {
            let row = &items[y * self.width + columns.start..][..count];
            for x in 0..count {
                [first[x], second[x], third[x]] = convert(colour(&row[x]));
            }
        });
    }
}

#[inline(always)]
fn colour<T: Copy + Into<f32>, const C: usize>(pixel: &[T; C]) -> [f32; 3] {
    [pixel[0].into(), pixel[1 % C].into(), pixel[2 % C].into()]
}

#[simd]
fn peak<S: Simd, T: Copy + Default + PartialOrd + Into<f32>, const C: usize>(
    _: S,
    pixels: &[[T; C]],
) -> f32 {
    // Whole pixels of any layout fill this many lanes, so each lane keeps to one channel.
    const SPAN: usize = 192;
    let (runs, rest) = pixels.as_flattened().as_chunks::<SPAN>();
    let mut peaks = [T::default(); SPAN];
    peaks[..rest.len()].copy_from_slice(rest);
    for run in runs {
        for lane in 0..SPAN {
            peaks[lane] = if run[lane] > peaks[lane] { run[lane] } else { peaks[lane] };
        }
    }
    peaks.as_chunks::<C>().0.iter().flat_map(colour).fold(0.0, f32::max)
}
