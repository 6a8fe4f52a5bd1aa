//! A picture made ready for searching.

use super::{Image, Pixels, Planes, Pyramid};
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

    /// A drawing that is as blurred as a level already, as a scene of that one level.
    pub fn of_drawing(planes: &Planes) -> Self {
        let pyramid = Pyramid {
            levels: vec![Image::from_planes(planes.each_ref())],
            shrinks: vec![1.0],
            white: 255.0,
        };
        Self { pyramid, in_colour: true, noise: 0.0 }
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

/// From the mixed second difference, which edges along the axes do not reach, in the calmest fifth of
/// some short runs of pixels. Runs that are perfectly flat say nothing of the camera: they are padding,
/// or burnt out. But a picture that has many may be a drawing, whose other runs are all detail.
#[simd]
fn noise<S: Simd>(simd: S, image: &Image) -> f32 {
    const PIXELS_PER_RUN: usize = 768;
    const MIN_RUNS: usize = 400;
    /// Below this, a second difference is only the rounding of a level.
    const FLAT: f32 = 0.07;
    const MAX_BESIDE_FLAT: f32 = 1.0;
    let (Some(columns), Some(rows)) =
        (image.width().checked_sub(LANES + 1), image.height().checked_sub(2))
    else {
        return 0.0;
    };
    let runs = (columns * rows / PIXELS_PER_RUN).max(MIN_RUNS);
    let mut levels = Vec::with_capacity(runs);
    for run in 0..runs {
        let (x, y) = (run * 151 % MIN_RUNS * columns / MIN_RUNS, run * rows / runs);
        let fall = image.load(simd, x, y + 1)[0] - image.load(simd, x, y)[0];
        let twist =
            (image.load(simd, x + 1, y + 1)[0] - image.load(simd, x + 1, y)[0] - fall).abs();
        if ones(twist.simd_gt(FLAT)).reduce_sum() >= 0.5 * LANES as f32 {
            levels.push(twist.reduce_sum() / LANES as f32);
        }
    }
    let calmest = levels.len() / 5;
    if calmest == 0 {
        return 0.0;
    }
    let noise = *levels.select_nth_unstable_by(calmest, f32::total_cmp).1;
    if 5 * levels.len() < 4 * runs { noise.min(MAX_BESIDE_FLAT) } else { noise }
}
