//! A view's size, its unit of length, and the small summaries that are stored with them.

use bytemuck::Zeroable;

use super::{ColourSamples, Given, Template};
use crate::base::error::{Error, Result};
use crate::geometry::Transform;

/// The root of a mask's area, in units.
pub const UNITS_ACROSS: f32 = 40.0;
/// The longest side of a box in units, which limits the cost of a thin or scattered mask.
const MAX_UNITS: f32 = 200.0;
/// Pixels per unit of the templates, as far as the view's own resolution goes.
const SCALES: [f32; 5] = [0.5, 1.0, 2.0, 4.0, 8.0];
const MIN_LENGTH: usize = 16;
const MIN_AREA: usize = 64;
const SIGNATURE_BYTES: usize = 64;

/// A thumbnail, to find views that look alike: 6 x 6 of luma and 3 x 3 of each chroma.
pub type Signature = [i8; SIGNATURE_BYTES];

#[derive(Clone, Copy, Zeroable)]
pub struct Shape {
    /// Width and height of the picture as it was given.
    pub size: [u32; 2],
    /// The mask's first column and row, and those just past its last.
    pub bounds: [u32; 4],
    /// The same for the box that detections report: the one given, or else the mask's.
    pub frame: [u32; 4],
    /// Pixels of that picture per unit.
    pub unit: f32,
    /// Of the picture as it was given, at the samples.
    pub lightness: f32,
    /// Whether the edge of the mask is the object's own outline, and not merely the picture's.
    pub masked: bool,
    pub grey: bool,
    pub samples: ColourSamples,
    pub signature: Signature,
}

impl Shape {
    pub(super) fn measure(view: &Given) -> Result<Self> {
        let (width, height) = (view.pixels.width, view.pixels.height);
        let mut bounds @ [left, top, right, bottom] = view.region();
        let mut area = (right - left) * (bottom - top);
        if let Some(mask) = view.mask {
            (bounds, area) = ([width, height, 0, 0], 0);
            for (y, row) in mask.chunks_exact(width).enumerate().take(bottom).skip(top) {
                let row: &[u8] = bytemuck::cast_slice(row);
                if let (Some(first), Some(last)) = (memchr::memchr(1, row), memchr::memrchr(1, row))
                {
                    bounds =
                        [bounds[0].min(first), bounds[1].min(y), bounds[2].max(last + 1), y + 1];
                    area += memchr::memchr_iter(1, row).count();
                }
            }
        }
        if area == 0 {
            return Err(Error::Input(format!("{}: the mask is empty", view.label)));
        }
        let [wide, high] = [bounds[2] - bounds[0], bounds[3] - bounds[1]];
        if wide.max(high) < MIN_LENGTH || wide.min(high) < 3 || area < MIN_AREA {
            return Err(Error::Input(format!(
                "{}: the object is too small to learn: it spans {wide} x {high} pixels and covers {area}, \
                 and must span {MIN_LENGTH} x 3 and cover {MIN_AREA}",
                view.label
            )));
        }
        Ok(Self {
            size: [width as u32, height as u32],
            bounds: bounds.map(|edge| edge as u32),
            frame: view.frame.unwrap_or(bounds).map(|edge| edge as u32),
            unit: ((area as f32).sqrt() / UNITS_ACROSS).max(wide.max(high) as f32 / MAX_UNITS),
            masked: view.mask.is_some() && area < width * height,
            ..Self::zeroed()
        })
    }

    /// The width and height of the mask's box, in units.
    pub fn extent(&self) -> [f32; 2] {
        [0, 1].map(|axis| (self.bounds[axis + 2] - self.bounds[axis]) as f32 / self.unit)
    }

    /// The longer of the two.
    pub fn length(&self) -> f32 {
        self.extent().into_iter().fold(0.0, f32::max)
    }

    pub fn view_from_units(&self) -> Transform {
        let centre = [0, 1]
            .map(|axis| (self.bounds[axis] as f32 + self.bounds[axis + 2] as f32 - 1.0) / 2.0);
        Transform::scale_then_shift(self.unit, centre)
    }

    /// Octaves up to the view's own resolution, which is added if it lies well above the last.
    pub(super) fn scales(&self) -> Vec<f32> {
        let room = if self.unit < 1.0 { self.unit / 1.4 } else { self.unit };
        let mut scales: Vec<f32> = SCALES.into_iter().filter(|&scale| scale <= room).collect();
        if scales.len() < SCALES.len() && scales.last().is_none_or(|last| self.unit > 1.25 * last) {
            scales.push(self.unit);
        }
        scales
    }

    pub(super) fn is_sound(&self) -> bool {
        let fits = |[left, top, right, bottom]: [u32; 4]| {
            left < right && right <= self.size[0] && top < bottom && bottom <= self.size[1]
        };
        (fits(self.bounds) && fits(self.frame))
            && (4.0..=MAX_UNITS + 1.0).contains(&self.length())
            && self.unit >= 0.1
    }
}

pub(super) fn signature(template: &Template) -> Signature {
    let [width, height] = template.size();
    let side = width.max(height);
    let (mut sums, mut total) = ([0.0; SIGNATURE_BYTES], 1.0);
    let cells =
        |length: usize| Vec::from_iter((0..length).map(|at| (2 * at + side - length) * 3 / side));
    let (columns, rows) = (cells(width), cells(height));
    template.colours().filter(|(_, _, colour)| colour[0] > 0.0).for_each(
        |(x, y, [luma, red, yellow])| {
            let (column, row) = (columns[x], rows[y]);
            // The constant makes the silhouette count, even of a dark object.
            sums[row * 6 + column] += luma + 60.0;
            sums[36 + row / 2 * 3 + column / 2] += red;
            sums[45 + row / 2 * 3 + column / 2] += yellow;
            total += luma + 60.0;
        },
    );
    sums.map(|sum| (sum * 900.0 / total) as i8)
}
