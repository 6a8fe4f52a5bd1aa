//! A good part, as it is kept: its picture on the frame's grid, in bytes.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::base::memory;
use crate::base::simd::*;
use crate::image::{Pixels, Plane, Planes, Values};
use crate::store::Buffer;

/// The byte of each channel that stands for 0.
const ZEROS: [f32; 3] = [0.0, 128.0, 128.0];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// The row of the gallery that it is a sample of.
    pub row: u32,
    pub width: u32,
    pub height: u32,
    /// 1 for luma alone, or 3.
    pub planes: u32,
    /// Pixels of its picture per pixel of the grid.
    pub scale: f32,
    /// 1 if its picture cut it off, near where the reference picture does.
    pub is_cut: u32,
    /// The [`fingerprint`] of its picture.
    pub picture: [u32; 2],
}

#[derive(Clone)]
pub struct Sample {
    pub header: Header,
    pub bytes: Buffer<u8>,
}

impl Sample {
    pub fn new(picture: &Planes, scale: f32, is_cut: bool) -> Self {
        let Plane { width, height, stride, .. } = picture[0];
        let mut bytes = memory::with_capacity(3 * width * height);
        for (plane, zero) in picture.iter().zip(ZEROS) {
            for row in plane.values.chunks(stride).take(height) {
                bytes.extend(row[..width].iter().map(|value| (value + zero + 0.5) as u8));
            }
        }
        let is_grey = bytes[width * height..].iter().all(|&byte| f32::from(byte) == ZEROS[1]);
        let planes = if is_grey { 1 } else { 3 };
        bytes.truncate(planes * width * height);
        bytes.shrink_to_fit();
        let [width, height, planes] = [width, height, planes].map(|count| count as u32);
        let header =
            Header { row: 0, width, height, planes, scale, is_cut: is_cut.into(), picture: [0; 2] };
        Self { header, bytes: bytes.into() }
    }

    pub fn is_sound(&self) -> bool {
        let Header { width, height, planes, scale, .. } = self.header;
        (matches!(planes, 1 | 3) && (1e-4..1e4).contains(&scale) && width > 0 && height > 0)
            && self.bytes.len() as u128
                == u128::from(width) * u128::from(height) * u128::from(planes)
    }

    pub fn size(&self) -> [usize; 2] {
        [self.header.width as usize, self.header.height as usize]
    }

    /// One channel of some strips, one below the other.
    #[simd]
    pub fn plane<S: Simd>(&self, _: S, channel: usize, strips: &[Range<usize>]) -> Plane {
        let ([width, height], rows) = (self.size(), strips.iter().cloned().flatten());
        let mut plane = Plane::new(width, rows.clone().count());
        let all = self.bytes.get(channel * width * height..).filter(|rest| !rest.is_empty());
        for (y, bytes) in rows.filter_map(|y| Some(&all?[y * width..][..width])).enumerate() {
            for (into, &byte) in plane.row_mut(y).iter_mut().zip(bytes) {
                *into = f32::from(byte) - ZEROS[channel];
            }
        }
        plane
    }

    pub fn picture(&self) -> Planes {
        [0, 1, 2].map(|channel| vectorised!(simd => self.plane(simd, channel, std::slice::from_ref(&(0..self.size()[1])))))
    }
}

/// Tells one picture from any other. A picture that is given twice must not pass for two parts that are alike.
pub fn fingerprint(pixels: &Pixels) -> [u32; 2] {
    let hash = xxhash_rust::xxh3::xxh3_64(match pixels.values {
        Values::U8(values) => values,
        Values::U16(values) => bytemuck::cast_slice(values),
        Values::F32(values) => bytemuck::cast_slice(values),
    });
    [hash as u32, (hash >> 32) as u32]
}

#[test]
fn a_picture_comes_back_to_within_half_a_level() {
    for colour in [0.0, 1.0] {
        let level = |channel: usize, x: usize, y: usize| match channel {
            0 => (x * 7 + y) as f32 * 1.3,
            _ => colour * (x as f32 * 9.7 - y as f32 * 20.0),
        };
        let picture = [0, 1, 2].map(|c| Plane::from_fn(13, 5, |x, y| level(c, x, y)));
        let sample = Sample::new(&picture, 1.0, false);
        assert!(sample.is_sound() && sample.header.planes == 1 + 2 * colour as u32);
        for (back, given) in sample.picture().iter().zip(&picture) {
            assert!(
                crate::inspect::grid::places([13, 5]).all(|at| (back[at] - given[at]).abs() <= 0.5)
            );
        }
    }
}
