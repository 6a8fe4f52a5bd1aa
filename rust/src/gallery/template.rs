//! A view at one resolution: its pixels for comparing, and its edges for aligning.

use bytemuck::{Pod, Zeroable};

use super::cutout::MARGIN;
use super::{Edgels, Rendition, edgels};
use crate::geometry::{Point, Transform};
use crate::picture::{Plane, Planes, rgb};
use crate::simd::LANES;
use crate::store::Buffer;

/// A grid centred on the mask's box.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Grid {
    /// Pixels per unit.
    pub scale: f32,
    pub width: u32,
    pub height: u32,
}

impl Grid {
    fn chroma_size(&self) -> [usize; 2] {
        [self.width, self.height].map(|side| side.div_ceil(2) as usize)
    }

    pub(super) fn bytes(&self) -> usize {
        let [width, height] = self.chroma_size();
        self.width as usize * self.height as usize + 2 * width * height + LANES
    }
}

#[derive(Clone)]
pub struct Template {
    pub grid: Grid,
    /// Luma, which is 0 outside the mask; each chroma at half the resolution, offset by 128; and a
    /// vector of padding.
    pub(super) pixels: Buffer<u8>,
    pub edgels: Buffer<Edgels>,
}

impl Template {
    pub(super) fn new(rendition: &Rendition, scale: f32, has_outline: bool) -> Self {
        let Rendition { colours, depth, .. } = rendition;
        let [width, height] = [depth.width, depth.height].map(|side| side - 2 * MARGIN);
        let grid = Grid { scale, width: width as u32, height: height as u32 };
        let mut pixels = Vec::with_capacity(grid.bytes());
        for y in MARGIN..MARGIN + height {
            let luma =
                |x| if depth[(x, y)] > 0.0 { ((colours[0][(x, y)] + 0.5) as u8).max(1) } else { 0 };
            pixels.extend((MARGIN..MARGIN + width).map(luma));
        }
        for chroma in &colours[1..] {
            for y in (MARGIN..MARGIN + height).step_by(2) {
                let sum = |x| {
                    chroma[(x, y)]
                        + chroma[(x + 1, y)]
                        + chroma[(x, y + 1)]
                        + chroma[(x + 1, y + 1)]
                };
                pixels.extend(
                    (MARGIN..MARGIN + width).step_by(2).map(|x| (sum(x) / 4.0 + 128.5) as u8),
                );
            }
        }
        pixels.resize(grid.bytes(), 0);
        Self {
            grid,
            pixels: pixels.into(),
            edgels: edgels::choose(rendition, scale, has_outline).into(),
        }
    }

    pub fn size(&self) -> [usize; 2] {
        [self.grid.width as usize, self.grid.height as usize]
    }

    pub fn grid_from_units(&self) -> Transform {
        Transform::scale_then_shift(
            self.grid.scale,
            self.size().map(|side| (side - 1) as f32 / 2.0),
        )
    }

    /// The luma from the start of row `y` on. A vector can be read from any pixel.
    #[inline(always)]
    pub fn luma(&self, y: usize) -> &[u8] {
        &self.pixels[y * self.grid.width as usize..]
    }

    /// As [`Self::luma`] for chroma 0 or 1, with one value for every two pixels.
    #[inline(always)]
    pub fn chroma(&self, channel: usize, y: usize) -> &[u8] {
        let [width, height] = self.grid.chroma_size();
        &self.luma(self.grid.height as usize)[(channel * height + y / 2) * width..]
    }

    /// Whether a point, in units, lies in the mask.
    pub fn covers(&self, at: Point) -> bool {
        let ([x, y], [width, height]) =
            (self.grid_from_units().apply(at).map(|at| at + 0.5), self.size());
        (0.0..width as f32).contains(&x)
            && (0.0..height as f32).contains(&y)
            && self.luma(y as usize)[x as usize] > 0
    }

    /// All zero outside the mask.
    #[inline]
    pub fn colour(&self, x: usize, y: usize) -> [f32; 3] {
        let chroma = |channel| f32::from(self.chroma(channel, y)[x / 2]) - 128.0;
        match self.luma(y)[x] {
            0 => [0.0; 3],
            luma => [luma.into(), chroma(0), chroma(1)],
        }
    }

    /// Each pixel's place and colour, row by row.
    pub fn colours(&self) -> impl Iterator<Item = (usize, usize, [f32; 3])> {
        let [width, height] = self.size();
        (0..height).flat_map(move |y| (0..width).map(move |x| (x, y, self.colour(x, y))))
    }

    /// As floats, within an empty margin.
    pub fn unpack(&self, margin: usize) -> Planes {
        let [width, height] = self.size().map(|side| side + 2 * margin);
        let mut planes = [(); 3].map(|()| Plane::new(width, height));
        let width = width - 2 * margin;
        for y in 0..height - 2 * margin {
            let rows =
                planes.each_mut().map(|plane| &mut plane.row_mut(y + margin)[margin..][..width]);
            let [luma, chromas @ ..] = rows;
            luma.iter_mut().zip(self.luma(y)).for_each(|(value, &level)| *value = level.into());
            for (channel, row) in chromas.into_iter().enumerate() {
                row.chunks_mut(2)
                    .zip(self.chroma(channel, y))
                    .for_each(|(pair, &level)| pair.fill(f32::from(level) - 128.0));
            }
        }
        planes
    }

    pub fn rgba(&self) -> Vec<u8> {
        let pixel = |(_, _, colour): (_, _, [f32; 3])| {
            let [r, g, b] = rgb(colour).map(|level| (level + 0.5) as u8);
            [r, g, b, if colour[0] > 0.0 { 255 } else { 0 }]
        };
        self.colours().flat_map(pixel).collect()
    }
}
