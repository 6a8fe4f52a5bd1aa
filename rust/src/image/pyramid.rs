//! A picture at falling resolutions, each level blurred alike in its own pixels (sigma near 0.8).
//!
//! The caller chooses the levels. Each is made from the one before, by [`super::levels`].

use std::ops::Range;

use super::{Image, Pixels, Planes};
use crate::base::error::Result;
#[cfg(test)]
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::geometry::Transform;

/// A level may be this much coarser than the grid that samples it.
const COARSER_ALLOWED: f32 = 1.06;

pub struct Pyramid {
    pub levels: Vec<Image>,
    /// Pixels of the picture per pixel of each level.
    pub shrinks: Vec<f32>,
    /// The picture's value that is level 255.
    pub white: f32,
}

impl Pyramid {
    /// The first shrink must be a whole number.
    pub fn new(pixels: &Pixels, shrinks: &[f32], control: &Control) -> Result<Self> {
        Self::of_part(pixels, [0..pixels.width, 0..pixels.height], pixels.white(), shrinks, control)
    }

    /// Of some columns and rows, as if they were the whole picture.
    pub(super) fn of_part(
        pixels: &Pixels,
        part: [Range<usize>; 2],
        white: f32,
        shrinks: &[f32],
        control: &Control,
    ) -> Result<Self> {
        let block = (shrinks[0] as usize).clamp(1, part[0].len().min(part[1].len()));
        let extent = part.each_ref().map(|span| (span.len() / block * block) as f32);
        let shrinks: Vec<f32> =
            [block as f32].into_iter().chain(shrinks[1..].iter().copied()).collect();
        let size = |shrink: f32| extent.map(|side| ((side / shrink).round() as usize).max(1));
        let mut levels = vec![Image::of_blocks(pixels, &part, block, white, control)?];
        for (below, pair) in shrinks.windows(2).enumerate() {
            let area = size(pair[1]).map(|side| 0..side);
            levels.push(levels[below].shrunk(pair[1] / pair[0], &area, control)?);
        }
        Ok(Self { levels, shrinks, white })
    }

    /// Whether a level is fine enough to be sampled every `step` pixels of the picture.
    #[inline]
    pub(super) fn suits(shrink: f32, step: f32) -> bool {
        shrink <= COARSER_ALLOWED * step
    }

    /// The level to sample every `step` pixels of the picture: the coarsest that is fine enough.
    #[inline]
    pub fn level_for(&self, step: f32) -> usize {
        // Counting has no chain of loads, as a binary search would.
        self.shrinks.iter().filter(|&&shrink| Self::suits(shrink, step)).count().saturating_sub(1)
    }

    #[inline]
    pub fn level_from_picture(&self, level: usize) -> Transform {
        Transform::resize(1.0 / self.shrinks[level])
    }

    /// Resamples the picture onto a grid, from the level that suits the grid's spacing.
    pub fn render(
        &self,
        picture_from_grid: &Transform,
        [width, height]: [usize; 2],
        into: &mut Planes,
    ) {
        let level = self.level_for(picture_from_grid.scale());
        let level_from_grid = self.level_from_picture(level) * *picture_from_grid;
        vectorised!(simd => self.levels[level].warp(simd, &level_from_grid, width, 0..height, into));
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    /// Blur leaves a ramp as it is, so any level reads a ramp's own value at a point.
    #[test]
    fn levels_keep_their_coordinates(block in 1usize..4, level in 0usize..5, x in 40f32..110.0, y in 40f32..90.0) {
        let values: Vec<f32> = (0..150 * 130).map(|i| (i % 150 + 2 * (i / 150)) as f32).collect();
        let pixels = Pixels::new(super::Values::F32(&values), [130, 150, 1]).unwrap();
        let shrinks: Vec<f32> = (0..5).map(|k| block as f32 * (k as f32 / 3.0).exp2()).collect();
        let pyramid = Pyramid::new(&pixels, &shrinks, &Control::default()).unwrap();
        let [u, v] = pyramid.level_from_picture(level).apply([x, y]);
        let image = &pyramid.levels[level];
        let got = vectorised!(simd => image.read(&image.locate(splat(simd, u), splat(simd, v))).colour[0][0]);
        proptest::prop_assert!((got - (x + 2.0 * y) * 255.0 / 407.0).abs() < 0.1);
    }
}
