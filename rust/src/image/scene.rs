//! A picture made ready for searching.

use super::{Image, Pixels, Pyramid};
use crate::base::error::Result;
use crate::base::simd::*;
use crate::base::threads::Control;

/// Levels per pixel that rounding and resampling add to any gradient.
const MIN_NOISE: f32 = 0.3;
/// A picture whose chroma stays within this many levels of none is grey.
const GREY: f32 = 1.5;

pub struct Scene {
    pub pyramid: Pyramid,
    pub in_colour: bool,
    /// Of the gradients of the first level.
    noise: f32,
}

impl Scene {
    pub fn new(pixels: &Pixels, levels: &[(f32, bool)], control: &Control) -> Result<Self> {
        let shrinks: Vec<f32> = levels.iter().map(|&(shrink, _)| shrink).collect();
        let pyramid = Pyramid::new(pixels, &shrinks, control)?;
        // Any coloured object that could be found shows on this level.
        let coarse = &pyramid.levels[pyramid.level_for(4.0 * shrinks[0])];
        let in_colour = pixels.channels > 1 && vectorised!(simd => has_colour(simd, coarse));
        let noise = vectorised!(simd => noise(simd, &pyramid.levels[0]));
        Ok(Self { pyramid, in_colour, noise })
    }

    /// The noise in a level's gradients, in levels per pixel.
    #[inline]
    pub fn noise(&self, level: usize) -> f32 {
        MIN_NOISE + self.noise * self.pyramid.shrinks[0] / self.pyramid.shrinks[level]
    }
}

#[simd]
fn has_colour<S: Simd>(simd: S, image: &Image) -> bool {
    for y in 0..image.height() {
        for x in (0..image.width()).step_by(LANES) {
            let [_, red, yellow] = image.load(simd, x, y);
            if (red.abs().max(yellow.abs()).simd_gt(GREY)
                & (ramp(simd) + x as f32).simd_lt(image.width() as f32))
            .any_true()
            {
                return true;
            }
        }
    }
    false
}

/// From the mixed second difference, which edges along the axes do not reach, in the calmest
/// fifth of some short runs of pixels.
#[simd]
fn noise<S: Simd>(simd: S, image: &Image) -> f32 {
    const RUNS: usize = 400;
    let (Some(columns), Some(rows)) =
        (image.width().checked_sub(LANES + 1), image.height().checked_sub(2))
    else {
        return 0.0;
    };
    let mut levels = [0.0; RUNS];
    for (run, level) in levels.iter_mut().enumerate() {
        let (x, y) = (run * 151 % RUNS * columns / RUNS, run * rows / RUNS);
        let fall = image.load(simd, x, y + 1)[0] - image.load(simd, x, y)[0];
        let twist = image.load(simd, x + 1, y + 1)[0] - image.load(simd, x + 1, y)[0] - fall;
        *level = twist.abs().reduce_sum() / LANES as f32;
    }
    *levels.select_nth_unstable_by(RUNS / 5, f32::total_cmp).1
}
