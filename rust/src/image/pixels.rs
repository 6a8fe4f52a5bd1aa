//! The caller's pixels, borrowed.

use std::ops::Range;

use rayon::prelude::*;

use crate::base::error::{Error, Result};
use crate::base::simd::*;
use crate::base::statistics::median;

#[derive(Clone, Copy)]
pub enum Values<'a> {
    U8(&'a [u8]),
    U16(&'a [u16]),
    F32(&'a [f32]),
}

/// Rows of grey, RGB, or RGB and alpha, which only the detail of a masked view heeds.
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

    /// Whether the four pixels round a point are all in the picture.
    #[inline]
    pub fn surrounds(&self, [x, y]: [f32; 2]) -> bool {
        let within = |at: f32, side: usize| (0.0..(side - 1) as f32).contains(&at);
        within(x, self.width) && within(y, self.height)
    }

    /// The mean of those four, if they are.
    #[inline]
    pub fn mean_around(&self, [x, y]: [f32; 2]) -> Option<[f32; 3]> {
        self.surrounds([x, y]).then(|| {
            let (at, width) = (y as usize * self.width + x as usize, self.width);
            let [a, b, c, d] = for_layout!(self, items => [
                colour(&items[at]), colour(&items[at + 1]), colour(&items[at + width]), colour(&items[at + width + 1]),
            ]);
            std::array::from_fn(|i| (a[i] + b[i] + c[i] + d[i]) / 4.0)
        })
    }

    /// The last channel of one pixel, which is its alpha if there are four.
    pub fn alpha(&self, x: usize, y: usize) -> f32 {
        let at = (y * self.width + x + 1) * self.channels - 1;
        match self.values {
            Values::U8(values) => values[at].into(),
            Values::U16(values) => values[at].into(),
            Values::F32(values) => values[at],
        }
    }

    /// The greatest value that the pixels' type stands for.
    pub fn full_scale(&self) -> f32 {
        match self.values {
            Values::U8(_) => 255.0,
            Values::U16(_) => 65535.0,
            Values::F32(_) => 1.0,
        }
    }

    /// The median brightness at those of `places` that lie in the picture, as a share of the
    /// type's white. Unlike all else that we measure, it depends on the exposure.
    pub fn lightness(&self, places: impl Iterator<Item = [f32; 2]>) -> f32 {
        let inside = places.map(|at| at.map(|at| at + 0.5)).filter(|&[x, y]| {
            (0.0..self.width as f32).contains(&x) && (0.0..self.height as f32).contains(&y)
        });
        let mut levels = inside
            .map(|[x, y]| self.rgb(x as usize, y as usize).into_iter().fold(0.0, f32::max))
            .peekable();
        if levels.peek().is_none() { f32::NAN } else { median(levels) / self.full_scale() }
    }

    /// The greatest value of any colour channel.
    pub fn peak(&self) -> f32 {
        self.peaks()[0]
    }

    /// The value that counts as white; see [`white`].
    pub fn white(&self) -> f32 {
        white(self.peaks())
    }

    fn peaks(&self) -> [f32; 2] {
        for_layout!(self, items => {
            let parts = items.par_chunks(1 << 16).map(|part| vectorised!(simd => peaks(simd, part)));
            parts.reduce(|| [0.0; 2], |a, b| [a[0].max(b[0]), a[1].max(b[1])])
        })
    }

    /// Writes what `convert` makes of the red, green and blue of some columns of row `y`.
    #[simd]
    pub fn read_row<S: Simd, const C: usize>(
        &self,
        _: S,
        y: usize,
        columns: Range<usize>,
        convert: impl Fn([f32; 3]) -> [f32; C],
        mut rows: [&mut [f32]; C],
    ) {
        let count = columns.len();
        for row in &mut rows {
            *row = &mut std::mem::take(row)[..count];
        }
        for_layout!(self, items => {
            let row = &items[y * self.width + columns.start..][..count];
            for x in 0..count {
                let values = convert(colour(&row[x]));
                for channel in 0..C {
                    rows[channel][x] = values[channel];
                }
            }
        });
    }
}

#[inline(always)]
fn colour<T: Copy + Into<f32>, const C: usize>(pixel: &[T; C]) -> [f32; 3] {
    [pixel[0].into(), pixel[1 % C].into(), pixel[2 % C].into()]
}

/// From the greatest value, and the greatest that two neighbouring pixels reach. A sensor's hot
/// pixels stand alone, and must not turn the rest of a dim picture black.
pub fn white([alone, paired]: [f32; 2]) -> f32 {
    if paired > 0.0 { alone.min(2.0 * paired) } else { alone.max(1e-20) }
}

#[simd]
fn peaks<S: Simd, T: Copy + Default + PartialOrd + Into<f32>, const C: usize>(
    _: S,
    pixels: &[[T; C]],
) -> [f32; 2] {
    // Whole pixels of any layout fill this many lanes, so each lane keeps to one channel.
    const SPAN: usize = 192;
    let [mut alone, mut paired] = [[T::default(); SPAN]; 2];
    let (values, last) = (pixels.as_flattened(), pixels[pixels.len() - 1]);
    alone[..C].copy_from_slice(&last);
    for (run, next) in values.chunks(SPAN).zip(values[C..].chunks(SPAN)) {
        for (((&value, &next), alone), paired) in
            run.iter().zip(next).zip(&mut alone).zip(&mut paired)
        {
            let both = if next < value { next } else { value };
            *alone = if value > *alone { value } else { *alone };
            *paired = if both > *paired { both } else { *paired };
        }
    }
    [alone, paired]
        .map(|lanes| lanes.as_chunks::<C>().0.iter().flat_map(colour).fold(0.0, f32::max))
}
