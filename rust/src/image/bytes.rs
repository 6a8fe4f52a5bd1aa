//! Byte pictures for the region cue, and their halves.

use super::{Pixels, Values};
use crate::base::memory;
use crate::geometry::complex::Point;
use rayon::prelude::*;

/// Red, green, blue, and a fourth byte that pads them to a word.
pub type Colour = [u8; 4];

/// The greatest difference in red, green or blue.
#[inline(always)]
pub fn distance(a: Colour, b: Colour) -> u8 {
    let difference = |channel: usize| a[channel].abs_diff(b[channel]);
    difference(0).max(difference(1)).max(difference(2))
}

pub struct ByteImage {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<Colour>,
    /// Scene pixels per pixel of this picture.
    pub shrink: usize,
}

impl ByteImage {
    /// The scene, with a gain that makes its white 255.
    pub fn new(scene: &Pixels) -> Self {
        let gain = 255.0 / scene.white();
        let scaled = |value: f32| (value * gain + 0.5) as u8;
        let pixels = match scene.values {
            Values::U8(values) => {
                let table: [u8; 256] = std::array::from_fn(|value| scaled(value as f32));
                colours(values, scene.channels, |value| table[usize::from(value)])
            }
            Values::U16(values) => colours(values, scene.channels, |value| scaled(value.into())),
            Values::F32(values) => colours(values, scene.channels, scaled),
        };
        Self { width: scene.width, height: scene.height, pixels, shrink: 1 }
    }

    /// The means of blocks of 2 x 2 pixels. Both sides must be 2 or more.
    pub fn halved(&self) -> Self {
        let (width, height) = (self.width / 2, self.height / 2);
        let mut pixels = memory::zeros::<Colour>(width * height);
        let pairs = self.pixels.par_chunks_exact(2 * self.width);
        (pixels.par_chunks_mut(width).zip(pairs)).for_each(|(out, rows)| {
            let (upper, lower) = rows.split_at(self.width);
            let blocks = upper.chunks_exact(2).zip(lower.chunks_exact(2));
            for (out, (upper, lower)) in out.iter_mut().zip(blocks) {
                let block = [upper[0], upper[1], lower[0], lower[1]];
                let sum = |c: usize| block.iter().map(|pixel| u16::from(pixel[c])).sum::<u16>();
                *out = std::array::from_fn(|c| ((sum(c) + 2) / 4) as u8);
            }
        });
        Self { width, height, pixels, shrink: 2 * self.shrink }
    }

    pub fn is_grey(&self) -> bool {
        self.pixels.iter().all(|&[red, green, blue, _]| red == green && green == blue)
    }

    /// The pixel nearest to a point, if that is within the picture.
    #[inline(always)]
    pub fn at(&self, point: Point) -> Option<Colour> {
        let (x, y) = (point.re + 0.5, point.im + 0.5);
        let within = x >= 0.0 && y >= 0.0 && x < self.width as f32 && y < self.height as f32;
        within.then(|| self.pixels[y as usize * self.width + x as usize])
    }

    /// Where a point of this picture lies in the scene.
    pub fn to_scene(&self, point: Point) -> Point {
        let half = Point::new(0.5, 0.5);
        (point + half) * self.shrink as f32 - half
    }
}

fn colours<T: Copy + Sync>(
    values: &[T],
    channels: usize,
    byte: impl Fn(T) -> u8 + Sync,
) -> Vec<Colour> {
    let (green, blue) = (1 % channels, 2 % channels);
    let pixels = values.par_chunks_exact(channels).with_min_len(1 << 14);
    memory::par_collect(
        pixels.map(|pixel| [byte(pixel[0]), byte(pixel[green]), byte(pixel[blue]), 0]),
    )
}
