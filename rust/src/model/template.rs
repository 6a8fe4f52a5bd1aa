//! A view at one resolution: its pixels for comparing, and its edges for aligning.

use bytemuck::{Pod, Zeroable};

use super::rendition::MARGIN;
use super::{EdgeBlock, Rendition, edges};
use crate::base::lazy::Memo;
use crate::base::simd::*;
use crate::geometry::{Point, Transform};
use crate::image::{Plane, Planes, rgb};
use crate::store::{Buffer, packing};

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

    /// Of the luma, and of one chroma above the other.
    fn planes(&self) -> [[usize; 2]; 2] {
        let [width, height] = self.chroma_size();
        [[self.width as usize, self.height as usize], [width, 2 * height]]
    }

    pub(super) fn bytes(&self) -> usize {
        let [width, height] = self.chroma_size();
        self.width as usize * self.height as usize + 2 * width * height + LANES
    }
}

#[derive(Clone)]
pub struct Template {
    pub grid: Grid,
    pub(super) pixels: Pixels,
    pub edges: Buffer<EdgeBlock>,
}

#[derive(Clone)]
pub(super) enum Pixels {
    /// Luma, which is 0 outside the mask; each chroma at half the resolution, offset by 128; and a
    /// vector of padding.
    Plain(Buffer<u8>),
    /// A fine template's pixels as a model file holds them, and the plain ones once they have been
    /// read. Most are never read.
    Packed(Buffer<u8>, Memo<Vec<u8>>),
}

impl Template {
    pub(super) fn new(rendition: &Rendition, scale: f32, has_outline: bool) -> Self {
        let Rendition { colours, depth, .. } = rendition;
        let [width, height] = [depth.width, depth.height].map(|side| side - 2 * MARGIN);
        let grid = Grid { scale, width: width as u32, height: height as u32 };
        let mut pixels = vec![0; grid.bytes()];
        let [half_width, half_height] = grid.chroma_size();
        vectorised!(simd => {
            for y in 0..height {
                for x in (0..width).step_by(LANES) {
                    let inside = depth.load(simd, x + MARGIN, y + MARGIN).simd_gt(0.0);
                    let luma = (colours[0].load(simd, x + MARGIN, y + MARGIN) + 0.5).max(1.0);
                    store_bytes(luma * ones(inside), &mut pixels[y * width + x..], width - x);
                }
            }
            for row in 0..2 * half_height {
                let (chroma, y) = (&colours[1 + row / half_height], 2 * (row % half_height) + MARGIN);
                for x in (0..half_width).step_by(LANES) {
                    let (near, far) = (2 * x + MARGIN, 2 * x + MARGIN + LANES);
                    let sums = pair_sums(
                        chroma.load(simd, near, y) + chroma.load(simd, near, y + 1),
                        chroma.load(simd, far, y) + chroma.load(simd, far, y + 1),
                    );
                    let into = &mut pixels[width * height + row * half_width + x..];
                    store_bytes(sums.mul_add(0.25, 128.5), into, half_width - x);
                }
            }
        });
        Self {
            grid,
            pixels: Pixels::Plain(pixels.into()),
            edges: edges::choose(rendition, scale, has_outline).into(),
        }
    }

    #[inline(always)]
    fn pixels(&self) -> &[u8] {
        match &self.pixels {
            Pixels::Plain(pixels) => pixels,
            Pixels::Packed(packed, pixels) => {
                pixels.get_or_init(|| Box::new(packing::unpack(packed, &self.grid.planes(), LANES)))
            }
        }
    }

    /// Its pixels for a model file. Pixels that were loaded packed are always stored so again.
    pub(super) fn stored(&self, is_packed: bool) -> Buffer<u8> {
        match &self.pixels {
            Pixels::Plain(pixels) if is_packed => packing::pack(pixels, &self.grid.planes()).into(),
            Pixels::Plain(bytes) | Pixels::Packed(bytes, _) => bytes.clone(),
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

    /// Asks for the first pixels and edges.
    #[inline(always)]
    pub fn prefetch(&self) {
        let pixels = self.pixels();
        prefetch(&self.edges[..self.edges.len().min(12)]);
        prefetch(&pixels[..pixels.len().min(4096)]);
    }

    /// The luma from the start of row `y` on. A vector can be read from any pixel.
    #[inline(always)]
    pub fn luma(&self, y: usize) -> &[u8] {
        &self.pixels()[y * self.grid.width as usize..]
    }

    /// As [`Self::luma`] for chroma 0 or 1, with one value for every two pixels.
    #[inline(always)]
    fn chroma(&self, channel: usize, y: usize) -> &[u8] {
        let [width, height] = self.grid.chroma_size();
        &self.luma(self.grid.height as usize)[(channel * height + y / 2) * width..]
    }

    /// Sixteen pixels of luma, with zeros past the row's end.
    #[inline(always)]
    pub fn luma_lanes<S: Simd>(&self, simd: S, x: usize, y: usize) -> F<S> {
        widen(simd, &self.luma(y)[x..])
            * ones((ramp(simd) + x as f32).simd_lt(self.grid.width as f32))
    }

    /// Sixteen pixels of chroma 0 or 1, from an even `x`.
    #[inline(always)]
    pub fn chroma_lanes<S: Simd>(&self, simd: S, channel: usize, x: usize, y: usize) -> F<S> {
        let halves = widen(simd, &self.chroma(channel, y)[x / 2..]);
        halves.zip_low(halves) - 128.0
    }

    /// Of the pixel nearest to a point in units, if that lies in the mask.
    #[inline]
    pub fn colour_at(&self, at: Point) -> Option<[f32; 3]> {
        let [width, height] = self.size().map(|side| side as f32);
        let (x, y) =
            (at[0] * self.grid.scale + width / 2.0, at[1] * self.grid.scale + height / 2.0);
        let inside = (0.0..width).contains(&x) && (0.0..height).contains(&y);
        inside.then(|| self.colour(x as usize, y as usize)).filter(|colour| colour[0] > 0.0)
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

    /// The share of the mask in which the luma does not change at all along a short run of a row.
    pub(super) fn even_share(&self) -> f32 {
        const RUN: usize = 6;
        let ([width, height], mut even, mut inside) = (self.size(), 0u32, 1u32);
        for y in (0..height).step_by(2) {
            for run in self.luma(y)[..width].as_chunks::<RUN>().0.iter().filter(|run| run[0] > 0) {
                even += u32::from(*run == [run[0]; RUN]);
                inside += 1;
            }
        }
        even as f32 / inside as f32
    }

    /// Each pixel's place and colour, row by row.
    pub fn colours(&self) -> impl Iterator<Item = (usize, usize, [f32; 3])> {
        let [width, height] = self.size();
        (0..height).flat_map(move |y| (0..width).map(move |x| (x, y, self.colour(x, y))))
    }

    /// As floats, within an empty [`MARGIN`]. Chroma means nothing outside the mask.
    #[simd]
    pub(super) fn unpack<S: Simd>(&self, simd: S) -> Planes {
        let [width, height] = self.size();
        let mut planes = [(); 3].map(|()| Plane::new(width + 2 * MARGIN, height + 2 * MARGIN));
        for y in 0..height {
            for x in (0..width).step_by(LANES) {
                planes[0].store(x + MARGIN, y + MARGIN, self.luma_lanes(simd, x, y));
                for channel in 0..2 {
                    planes[1 + channel].store(
                        x + MARGIN,
                        y + MARGIN,
                        self.chroma_lanes(simd, channel, x, y),
                    );
                }
            }
        }
        planes
    }

    /// All zero outside the mask.
    #[simd]
    pub fn rgba<S: Simd>(&self, simd: S) -> Vec<u8> {
        let [width, height] = self.size();
        let mut pixels: Vec<[u8; 4]> = Vec::with_capacity(width * height);
        for y in 0..height {
            for x in (0..width).step_by(LANES) {
                let luma = self.luma_lanes(simd, x, y);
                let colours =
                    rgb([luma, self.chroma_lanes(simd, 0, x, y), self.chroma_lanes(simd, 1, x, y)]);
                let mut words = i32x16::splat(simd, 255 << 24);
                for (byte, levels) in (0..).zip(colours) {
                    words |= (levels + 0.5).max(0.0).min(255.0).to_int::<i32x16<S>>() << (8 * byte);
                }
                let words = luma.simd_gt(0.0).select(words, i32x16::splat(simd, 0)).to_array();
                pixels.extend(words[..LANES.min(width - x)].iter().map(|word| word.to_le_bytes()));
            }
        }
        pixels.into_flattened()
    }
}

/// Writes a vector of bytes, with zeros after the first `count`.
#[inline(always)]
fn store_bytes<S: Simd>(levels: F<S>, into: &mut [u8], count: usize) {
    let kept = ones(ramp(levels.token()).simd_lt(count as f32));
    let whole = (levels.max(0.0).min(255.0) * kept).to_int::<i32x16<S>>().to_array();
    into[..LANES].copy_from_slice(&whole.map(|level| level as u8));
}
