//! Byte pictures for the region cue, and their halves.

use super::levels::read_blocks;
use super::{Pixels, Plane, Planes};
use crate::base::memory;
use crate::base::simd::*;
use crate::geometry::complex::Point;
use rayon::prelude::*;

/// Rows that one thread takes at a time.
const BAND_ROWS: usize = 16;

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
    /// The means of the scene's squares of `shrink` pixels, with a gain that makes its white 255.
    pub fn new(scene: &Pixels, shrink: usize) -> Self {
        let (width, height) = (scene.width / shrink, scene.height / shrink);
        let gain = 255.0 / scene.white() / (shrink * shrink) as f32;
        let mut pixels = memory::zeros::<Colour>(width * height);
        pixels.par_chunks_mut(BAND_ROWS * width).enumerate().for_each(|(band, pixels)| {
            let (top, mut planes) = (band * BAND_ROWS * shrink, Planes::default());
            let part = [0..scene.width, top..top + pixels.len() / width * shrink];
            vectorised!(simd => {
                let [red, green, blue] = planes.each_mut();
                if scene.channels == 1 {
                    read_blocks(simd, scene, part, shrink, |[grey, ..]| [grey], [&mut *red]);
                    pack(simd, [&*red; 3], gain, pixels);
                } else {
                    read_blocks(simd, scene, part, shrink, |rgb| rgb, [&mut *red, &mut *green, &mut *blue]);
                    pack(simd, [red, green, blue], gain, pixels);
                }
            });
        });
        Self { width, height, pixels, shrink }
    }

    /// The means of blocks of 2 x 2 pixels. Both sides must be 2 or more.
    pub fn halved(&self) -> Self {
        let (width, height) = (self.width / 2, self.height / 2);
        let mut pixels = memory::zeros::<Colour>(width * height);
        let pairs = self.pixels.par_chunks_exact(2 * self.width);
        pixels.par_chunks_mut(width).zip(pairs).with_min_len(BAND_ROWS).for_each(|(out, rows)| {
            let (upper, lower) = rows.split_at(self.width);
            vectorised!(simd => halve(simd, upper, lower, out));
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

/// Red, green and blue, times a gain, as bytes.
#[simd]
fn pack<S: Simd>(simd: S, planes: [&Plane; 3], gain: f32, into: &mut [Colour]) {
    for (y, row) in into.chunks_mut(planes[0].width).enumerate() {
        for (x, run) in (0..).step_by(LANES).zip(row.chunks_mut(LANES)) {
            let mut words = i32x16::splat(simd, 0);
            for (byte, plane) in (0..).zip(planes) {
                let levels = plane.load(simd, x, y).mul_add(gain, 0.5).max(0.0).min(255.0);
                words |= levels.to_int::<i32x16<S>>() << (8 * byte);
            }
            let colours = words.to_array().map(i32::to_le_bytes);
            match run.first_chunk_mut() {
                Some(whole) => *whole = colours,
                None => run.copy_from_slice(&colours[..run.len()]),
            }
        }
    }
}

/// The rounded means of the blocks of 2 x 2 pixels in two rows.
#[simd]
fn halve<S: Simd>(_: S, upper: &[Colour], lower: &[Colour], into: &mut [Colour]) {
    // Every second byte of a word has room for the sum of four.
    const SECOND: u32 = 0x00ff_00ff;
    for ((mean, [a, b]), [c, d]) in
        into.iter_mut().zip(upper.as_chunks().0).zip(lower.as_chunks().0)
    {
        let [mut even, mut odd] = [0x0002_0002; 2];
        for pixel in [a, b, c, d] {
            let word = u32::from_ne_bytes(*pixel);
            (even, odd) = (even + (word & SECOND), odd + (word >> 8 & SECOND));
        }
        *mean = (even >> 2 & SECOND | (odd >> 2 & SECOND) << 8).to_ne_bytes();
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_half_holds_the_means_of_the_pixels(width in 2usize..40, height in 2usize..5) {
        let values = Vec::from_iter((0..3 * width * height).map(|i| if i < 6 { 255 } else { (i * i % 251) as u8 }));
        let half = ByteImage::new(&Pixels::new(super::Values::U8(&values), [height, width, 3]).unwrap(), 1).halved();
        for (at, pixel) in half.pixels.iter().enumerate() {
            let first = 2 * (at / half.width * width + at % half.width);
            let mean = |c: usize| [0, 1, width, width + 1].map(|k| u32::from(values[3 * (first + k) + c])).iter().sum::<u32>() as f32 / 4.0;
            proptest::prop_assert_eq!(*pixel, [mean(0), mean(1), mean(2), 0.0].map(|mean| mean.round() as u8));
        }
    }
}
