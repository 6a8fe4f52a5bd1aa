//! A colour image with each pixel packed in 32 bits, so that one load fetches every channel.

use std::mem::MaybeUninit;
use std::ops::Range;

use rayon::prelude::*;

use super::Plane;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::simd::*;
use crate::geometry::{Point, Transform};

/// From the lowest bit: 12 of luma, 10 of red offset by 512, and 10 of signed yellow.
const FIELDS: [i32; 3] = [0xfff, 0x3ff << 12, -1 << 22];
const LEVELS_PER_COUNT: [f32; 3] = [1.0 / 16.0, 0.25 / (1 << 12) as f32, 0.25 / (1 << 22) as f32];
const OFFSETS: [f32; 3] = [0.0, -128.0, 0.0];

pub struct Image {
    width: usize,
    height: usize,
    stride: usize,
    /// Whether it was made of luma alone.
    is_grey: bool,
    /// With a spare row and vector, so that the right and lower neighbours of any pixel exist.
    pixels: Vec<i32>,
}

/// Where sixteen samples lie: the pixel above and to the left of each, and how far past it.
#[derive(Clone, Copy)]
pub struct Located<S: Simd> {
    index: i32x16<S>,
    across: F<S>,
    down: F<S>,
}

impl<S: Simd> Located<S> {
    /// The first pixel of any image.
    #[inline(always)]
    pub fn corner(simd: S) -> Self {
        Self { index: i32x16::splat(simd, 0), across: splat(simd, 0.0), down: splat(simd, 0.0) }
    }
}

/// Sixteen bilinear samples.
#[derive(Clone, Copy)]
pub struct Sample<S: Simd> {
    pub colour: [F<S>; 3],
    /// The gradient of the luma along x and y.
    pub gradient: [F<S>; 2],
}

impl Image {
    /// Made in parallel, in bands of `rows`. `fill` packs each band, given its rows of the image.
    pub(super) fn from_bands(
        [width, height]: [usize; 2],
        is_grey: bool,
        rows: usize,
        fill: impl Fn(Range<usize>, Band) -> Result<Filled> + Sync,
    ) -> Result<Self> {
        /// Fewer pixels than this are done before another thread could start.
        const MIN_PIXELS: usize = 4_000;
        let stride = width.next_multiple_of(LANES);
        let (count, spare) = (stride * height, stride + LANES);
        assert!(count > 0 && count + spare < i32::MAX as usize, "pictures are checked on entry");
        let mut pixels = memory::with_capacity(count + spare);
        let bands = pixels.spare_capacity_mut()[..count].par_chunks_mut(stride * rows).enumerate();
        bands.with_min_len(MIN_PIXELS / (stride * rows) + 1).try_for_each(|(band, pixels)| {
            fill(band * rows..((band + 1) * rows).min(height), Band(pixels)).map(drop)
        })?;
        // SAFETY: every band gave a `Filled`, which only writing all of it does.
        unsafe { pixels.set_len(count) };
        pixels.resize(count + spare, 0);
        Ok(Self { width, height, stride, is_grey, pixels })
    }

    pub fn from_planes(planes: [&Plane; 3]) -> Self {
        let Plane { width, height, .. } = *planes[0];
        let whole = |_, band: Band| Ok(vectorised!(simd => band.pack(simd, &planes, 0)));
        Self::from_bands([width, height], false, height, whole).expect("packing cannot fail")
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    pub(super) fn is_grey(&self) -> bool {
        self.is_grey
    }

    /// Replaces some columns and rows by those of a patch, whose first pixel lies at `corner`.
    pub(super) fn paste(
        &mut self,
        patch: &Self,
        corner: [usize; 2],
        [columns, rows]: [Range<usize>; 2],
    ) {
        self.is_grey &= patch.is_grey;
        for y in rows {
            let row = &patch.pixels[(y - corner[1]) * patch.stride + columns.start - corner[0]..];
            self.pixels[y * self.stride..][columns.clone()].copy_from_slice(&row[..columns.len()]);
        }
    }

    /// Sixteen pixels of a row.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, x: usize, y: usize) -> [F<S>; 3] {
        let packed = i32x16::from_slice(simd, &self.pixels[y * self.stride + x..][..LANES]);
        in_levels([field(packed, 0), field(packed, 1), field(packed, 2)])
    }

    #[inline(always)]
    pub fn contains<S: Simd>(&self, x: F<S>, y: F<S>) -> mask32x16<S> {
        let (right, bottom) = (self.width as f32 - 0.5, self.height as f32 - 0.5);
        x.simd_ge(-0.5) & y.simd_ge(-0.5) & x.simd_le(right) & y.simd_le(bottom)
    }

    /// Anywhere: the border is repeated outward.
    ///
    /// The first half of a sample. One sample's steps fill the processor's queue while they wait for
    /// each other, so a kernel is faster if it locates several before it reads any.
    #[inline(always)]
    pub fn locate<S: Simd>(&self, x: F<S>, y: F<S>) -> Located<S> {
        // Stopping just short of the last pixel keeps the padding beyond it out of the gradient.
        const SHORT: f32 = 1.0 - f32::EPSILON;
        let x = x.max(0.0).min((self.width as f32 - 1.0) * SHORT);
        let y = y.max(0.0).min((self.height as f32 - 1.0) * SHORT);
        let (column, row): (i32x16<S>, i32x16<S>) = (x.to_int(), y.to_int());
        let (across, down) = (x - column.to_float::<F<S>>(), y - row.to_float::<F<S>>());
        // Whatever the coordinates were, NaN included, the index then names a pixel.
        let index = (row * self.stride as i32 + column)
            .cast_unsigned()
            .min((self.stride * self.height - 1) as u32);
        Located { index: index.cast_signed(), across, down }
    }

    /// The second half, for what this same image located.
    #[inline(always)]
    pub fn read<S: Simd>(&self, located: &Located<S>) -> Sample<S> {
        let (Located { across, down, .. }, [a, b, c, d]) = (*located, self.corners(&located.index));
        let mut sample = Sample { colour: [down; 3], gradient: [down; 2] };
        for channel in 0..3 {
            let (left_top, left_bottom) = (field(a, channel), field(c, channel));
            let (top_step, bottom_step) =
                (field(b, channel) - left_top, field(d, channel) - left_bottom);
            let top = top_step.mul_add(across, left_top);
            let fall = bottom_step.mul_add(across, left_bottom) - top;
            sample.colour[channel] = fall.mul_add(down, top);
            if channel == 0 {
                let rise = (bottom_step - top_step).mul_add(down, top_step);
                sample.gradient = [rise * LEVELS_PER_COUNT[0], fall * LEVELS_PER_COUNT[0]];
            }
        }
        sample.colour = in_levels(sample.colour);
        sample
    }

    /// The pixels at `index`, to its right, below it, and below to the right.
    #[inline(always)]
    fn corners<S: Simd>(&self, index: &i32x16<S>) -> [i32x16<S>; 4] {
        let simd = index.token();
        let count = (self.stride * self.height) as u32;
        assert!(index.cast_unsigned().simd_lt(count).all_true(), "another image located this");
        // SAFETY: the spare row and vector hold the neighbours of the last pixel.
        let ((a, b), (c, d)) = unsafe {
            (
                gather_pairs(simd, &self.pixels, index),
                gather_pairs(simd, &self.pixels[self.stride..], index),
            )
        };
        [a, b, c, d]
    }

    /// Resamples `rows` of a target grid `width` pixels wide into planes that hold just those rows:
    /// the luma alone, or all three channels.
    #[simd]
    pub fn warp<S: Simd>(
        &self,
        simd: S,
        image_from_target: &Transform,
        width: usize,
        rows: Range<usize>,
        into: &mut [Plane],
    ) {
        into.iter_mut().for_each(|plane: &mut Plane| plane.reshape(width, rows.len()));
        let mut places = Vec::with_capacity(width.div_ceil(LANES));
        for (row, y) in rows.enumerate() {
            places.clear();
            for x in (0..width).step_by(LANES) {
                let (u, v) =
                    image_from_target.apply_lanes(ramp(simd) + x as f32, splat(simd, y as f32));
                places.push(self.locate(u, v));
            }
            for (run, place) in places.iter().enumerate() {
                if let [luma] = into {
                    luma.store(run * LANES, row, self.read(place).colour[0]);
                } else {
                    for (plane, levels) in into.iter_mut().zip(self.read(place).colour) {
                        plane.store(run * LANES, row, levels);
                    }
                }
            }
        }
    }

    /// As [`Self::warp`] for the first `C` channels, onto an upright grid whose first pixel lies at
    /// `start` and whose pixels are `step` times as wide, where `step >= 1`.
    ///
    /// Sixteen such samples lie in a short run of a row, so a few shifted loads replace a gather.
    #[simd]
    pub(super) fn shrink<S: Simd, const C: usize>(
        &self,
        simd: S,
        [left, top]: Point,
        step: f32,
        width: usize,
        rows: Range<usize>,
        into: &mut [Plane],
    ) {
        into.iter_mut().for_each(|plane| plane.reshape(width, rows.len()));
        let into: &mut [Plane; C] = into.try_into().expect("there is a plane for each channel");
        for x in (0..width).step_by(LANES) {
            let places = (ramp(simd) + x as f32).mul_add(step, left).max(0.0);
            let places = places.min(self.width as f32 - 1.0);
            let first = places[0] as usize;
            // How far beyond its own lane each sample's left pixel lies, in a vector loaded at `first`.
            let shifts = (places.to_int::<i32x16<S>>() - lane_numbers(simd) - first as i32).max(0);
            let run = Run { first, shifts, most: shifts.reduce_max(), across: places.fract() };
            let (mut known, mut below) = (usize::MAX, [splat(simd, 0.0); C]);
            for (row, y) in rows.clone().enumerate() {
                let place = (y as f32 * step + top).clamp(0.0, self.height as f32 - 1.0);
                let upper = place as usize;
                let above = if known == upper { below } else { run.along(self, upper) };
                known = (upper + 1).min(self.height - 1);
                below = run.along(self, known);
                for channel in 0..C {
                    let counts = (below[channel] - above[channel])
                        .mul_add(place - upper as f32, above[channel]);
                    let levels = counts.mul_add(LEVELS_PER_COUNT[channel], OFFSETS[channel]);
                    into[channel].store(x, row, levels);
                }
            }
        }
    }
}

/// Sixteen places along a row, for [`Image::shrink`].
struct Run<S: Simd> {
    first: usize,
    shifts: i32x16<S>,
    /// The greatest of the shifts.
    most: i32,
    across: F<S>,
}

impl<S: Simd> Run<S> {
    /// The first `C` channels there in row `y`, in counts.
    #[inline(always)]
    fn along<const C: usize>(&self, image: &Image, y: usize) -> [F<S>; C] {
        let simd = self.across.token();
        let pixels =
            &image.pixels[y * image.stride + self.first..][..self.most as usize + LANES + 1];
        let (mut left, mut right) = (
            i32x16::from_slice(simd, &pixels[..LANES]),
            i32x16::from_slice(simd, &pixels[1..][..LANES]),
        );
        let mut last = right;
        for (shift, next) in (1..).zip(pixels[2..].windows(LANES)) {
            let (here, next) = (self.shifts.simd_eq(shift), i32x16::from_slice(simd, next));
            (left, right, last) = (here.select(last, left), here.select(next, right), next);
        }
        let mut counts = [self.across; C];
        for channel in 0..C {
            let start = field(left, channel);
            counts[channel] = (field(right, channel) - start).mul_add(self.across, start);
        }
        counts
    }
}

#[inline(always)]
fn field<S: Simd>(packed: i32x16<S>, channel: usize) -> F<S> {
    (packed & FIELDS[channel]).to_float()
}

#[inline(always)]
fn in_levels<S: Simd>(mut counts: [F<S>; 3]) -> [F<S>; 3] {
    for channel in 0..3 {
        counts[channel] = counts[channel].mul_add(LEVELS_PER_COUNT[channel], OFFSETS[channel]);
    }
    counts
}

/// Rows of an image that hold nothing yet: clearing them would cost a tenth of a pyramid's time.
pub(super) struct Band<'a>(&'a mut [MaybeUninit<i32>]);
pub(super) struct Filled(());

impl Band<'_> {
    /// Takes the rows from `top` on of the luma, or of all three channels. They are as wide as the image.
    #[simd]
    pub(super) fn pack<S: Simd>(self, simd: S, planes: &[&Plane], top: usize) -> Filled {
        let (runs, []) = self.0.as_chunks_mut::<LANES>() else {
            unreachable!("rows are whole vectors")
        };
        let count = runs.len();
        let vectors = |channel: usize| {
            let plane = planes.get(channel)?;
            Some(&plane.values[top * plane.stride..].as_chunks().0[..count])
        };
        let (luma, chroma) = (vectors(0).expect("there is a luma"), vectors(1).zip(vectors(2)));
        for (at, run) in runs.iter_mut().enumerate() {
            let mut packed: i32x16<S> =
                F::load_array_ref(simd, &luma[at]).mul_add(16.0, 0.5).max(0.0).min(4095.0).to_int();
            packed |= match chroma {
                Some((red, yellow)) => {
                    (chroma_counts(simd, &red[at]) << 12)
                        | ((chroma_counts(simd, &yellow[at]) - 512) << 22)
                }
                None => i32x16::splat(simd, 512 << 12),
            };
            run.write_copy_of_slice(packed.as_slice());
        }
        Filled(())
    }
}

#[inline(always)]
fn chroma_counts<S: Simd>(simd: S, levels: &[f32; LANES]) -> i32x16<S> {
    F::load_array_ref(simd, levels).mul_add(4.0, 512.5).max(0.0).min(1023.0).to_int()
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn shrinking_is_warping(width in 1usize..70, height in 1usize..9, step in 1f32..2.5) {
        let planes = [0, 1, 2].map(|c| Plane::from_fn(width, height, |x, y| ((x * x * 37 + y * 101 + c * 7) % 120) as f32));
        let (image, from_grid) = (Image::from_planes(planes.each_ref()), Transform::resize(step));
        let [columns, rows] = [width, height].map(|side| ((side as f32 / step).round() as usize).max(1));
        for (level, _) in available() {
            let [mut shrunk, mut warped] = <[super::Planes; 2]>::default();
            fearless_simd::dispatch!(level, simd => {
                image.shrink::<_, 3>(simd, from_grid.centre(), step, columns, 0..rows, &mut shrunk);
                image.warp(simd, &from_grid, columns, 0..rows, &mut warped);
            });
            for at in (0..columns * rows).map(|i| (i % columns, i / columns)) {
                proptest::prop_assert!((0..3).all(|c| (shrunk[c][at] - warped[c][at]).abs() < 1e-2));
            }
        }
    }

    #[test]
    fn sampling_is_bilinear(width in 1usize..35, height in 1usize..6, x in -3f32..38.0, y in -3f32..8.0) {
        let planes = [0, 1, 2].map(|c| {
            Plane::from_fn(width, height, |x, y| ((x * 37 + y * 101 + c * 7) % 200) as f32 - 100.0 * c.min(1) as f32)
        });
        let image = Image::from_planes(planes.each_ref());
        let (u, v) = (x.clamp(0.0, width as f32 - 1.0), y.clamp(0.0, height as f32 - 1.0));
        let hat = |i: usize, at: f32| (1.0 - (i as f32 - at).abs()).max(0.0);
        for (level, _) in available() {
            let got = fearless_simd::dispatch!(level, simd => {
                let lost = splat(simd, f32::NAN);
                image.read(&image.locate(lost, splat(simd, f32::INFINITY)));
                image.read(&image.locate(splat(simd, x), splat(simd, y))).colour.map(|c| c[9])
            });
            for (plane, got) in planes.iter().zip(got) {
                let pixels = (0..width * height).map(|i| (i % width, i / width));
                let naive: f32 = pixels.map(|(i, j)| hat(i, u) * hat(j, v) * plane[(i, j)]).sum();
                proptest::prop_assert!((got - naive).abs() < 1e-2);
            }
        }
    }
}
