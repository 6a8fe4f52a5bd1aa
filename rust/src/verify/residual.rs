//! How far each pixel of an aligned pair is from what was predicted, and the pair's similarity.
//!
//! The difference `scene - predicted` is smoothed with its sign, so that the gaps of opposite sign
//! which a slight misalignment leaves cancel. What noise, resampling and an uneven ground explain is
//! taken off its length, and the rest is the pixel's *excess*.

use super::pair::{Pair, WIDE_BLUR};
use super::pixel::{channels, colours, gaps, steepness};
use crate::base::simd::*;
use crate::base::statistics::median;
use crate::geometry::{Point, length};
use crate::image::{Plane, Planes};

/// Luma is compared nearly pixel by pixel. Cameras and JPEG keep chroma far coarser.
pub const NARROW_BLUR: [f32; 2] = [0.5, 0.25];
/// Opponent colours span half the levels that red, green and blue do.
pub const CHROMA_WEIGHT: f32 = 1.5;
/// What is explained: these levels, so many times the noise, this share of the brightness, and a
/// shift of the prediction by this many pixels.
const FLOOR: f32 = 3.0;
const NOISE: f32 = 2.0;
const SHADING: f32 = 0.02;
const PLAY: f32 = 0.3;
/// Excess is in levels of the view, but a dim instance's errors are magnified by at most this.
pub const MAX_MAGNIFICATION: f32 = 3.0;

/// Each of these alone takes the similarity to 0.9: the excess of the worst pixel, the mean excess,
/// an offset of this share of white (exposure is a gain, and has none), and this tint.
const WORST: f32 = 14.0;
const MEAN: f32 = 1.0;
const FADE: f32 = 0.12;
const TINT: f32 = 0.05;

pub struct Residual {
    /// Zero where the picture ends.
    pub excess: Plane,
    /// The greatest and the mean excess within the view.
    pub worst: f32,
    pub mean: f32,
    /// The share of the view that lies in the picture.
    pub in_frame: f32,
}

impl Residual {
    #[simd]
    pub fn new<S: Simd>(simd: S, pair: &Pair) -> Self {
        let Plane { width, height, stride, .. } = pair.coverage;
        let smooth = differences(simd, pair);
        let (zero, mut excess) = (splat(simd, 0.0), Plane::new(width, height));
        let (mut worst, mut sums) = (zero, [zero; 3]);
        let (floor, magnification) = (
            FLOOR + NOISE * pair.patch.noise,
            pair.photometry.gain.max(MAX_MAGNIFICATION.recip()).recip(),
        );
        for at in (stride..stride * (height - 1)).step_by(LANES) {
            let (cover, seen) =
                (load(simd, &pair.coverage.values, at), load(simd, &pair.patch.seen.values, at));
            let distance = distance(simd, &smooth, at);
            let unknown = (-cover + 1.0) * (2.0 * pair.ground.spread[1]);
            let explained = steepness(simd, &pair.predicted, at).sqrt().mul_add(
                PLAY,
                load(simd, &pair.predicted[0].values, at).mul_add(SHADING, unknown + floor),
            );
            let inside = ones(cover.simd_gt(0.5));
            let over = (distance - explained).max(0.0) * (seen * inside * magnification);
            store(over, &mut excess.values, at);
            worst = worst.max(over);
            sums = [sums[0] + over, inside.mul_add(seen, sums[1]), sums[2] + inside];
        }
        let [total, seen, area] = totals(&sums);
        Self {
            excess,
            worst: worst.reduce_max(),
            mean: total / seen.max(1.0),
            in_frame: seen / area.max(1.0),
        }
    }

    /// The median excess within the view, which a hidden part does not move.
    pub fn typical(&self, pair: &Pair) -> f32 {
        let inside = pair.patch.sample(|at| pair.coverage.values[at] > 0.5);
        median(inside.iter().map(|&at| self.excess.values[at]))
    }

    /// Up to `count` pixels with more than this excess, spread evenly over the worse half of them.
    pub fn worst_places(&self, least: f32, count: usize) -> Vec<Point> {
        if self.worst <= least || count == 0 {
            return Vec::new();
        }
        let Plane { stride, height, ref values, .. } = self.excess;
        let mut places = Vec::from_iter((0..stride * height).filter(|&at| values[at] > least));
        if places.len() > 2 * count {
            let middle = median(places.iter().map(|&at| values[at]));
            places.retain(|&at| values[at] >= middle);
        }
        let spread = places.iter().step_by(places.len().div_ceil(count).max(1));
        spread.map(|at| [(at % stride) as f32, (at / stride) as f32]).collect()
    }

    /// From 0 to 1: how nearly the instance is a copy of its view.
    pub fn similarity(&self, pair: &Pair) -> f32 {
        // Each fault is measured against the size at which it ends a true copy.
        let faults = [
            self.worst / WORST,
            self.mean / MEAN,
            fade(pair).abs() / FADE,
            length(pair.photometry.tint) / TINT,
        ];
        let fault = faults.into_iter().fold(0.0, f32::max);
        // This is 0.9 at 1, and falls slowly enough to rank poor copies too.
        self.in_frame / (1.0 + fault.powi(2).ln_1p() / (9.0 * std::f32::consts::LN_2))
    }
}

/// The scene less the prediction, each channel smoothed with its sign.
#[inline(always)]
pub fn differences<S: Simd>(simd: S, pair: &Pair) -> Planes {
    let Plane { width, height, stride, .. } = pair.coverage;
    let (mut difference, mut smooth) =
        (Plane::new(width, height), [(); 3].map(|()| Plane::default()));
    for channel in 0..channels(&pair.predicted) {
        for at in (0..stride * height).step_by(LANES) {
            let gap = load(simd, &pair.patch.colours[channel].values, at)
                - load(simd, &pair.predicted[channel].values, at);
            // An uneven ground must not be smeared into the view.
            let cover = load(simd, &pair.coverage.values, at);
            store(
                gap * cover * load(simd, &pair.patch.seen.values, at),
                &mut difference.values,
                at,
            );
        }
        match channel {
            0 => difference.smooth(simd, NARROW_BLUR, &mut smooth[0]),
            _ => difference.smooth(simd, WIDE_BLUR, &mut smooth[channel]),
        }
    }
    smooth
}

/// The length of such a difference.
#[inline(always)]
pub fn distance<S: Simd>(simd: S, differences: &Planes, at: usize) -> F<S> {
    let [luma, red, yellow] = colours(simd, differences, at);
    gaps([luma, red * CHROMA_WEIGHT, yellow * CHROMA_WEIGHT], [splat(simd, 0.0); 3]).sqrt()
}

/// The fitted offset, as a share of what the view's white has become.
pub fn fade(pair: &Pair) -> f32 {
    let (gain, offset) = (pair.photometry.gain.max(0.0), pair.photometry.offset);
    offset / (255.0 * gain + offset.max(0.0) + 20.0)
}

#[test]
fn the_worst_places_may_be_none() {
    let residual = |excess: f32| Residual {
        excess: Plane::from_fn(8, 8, |x, y| if (x, y) == (3, 4) { excess } else { 0.0 }),
        worst: excess,
        mean: 0.0,
        in_frame: 1.0,
    };
    assert_eq!(residual(50.0).worst_places(20.0, 5), [[3.0, 4.0]]);
    assert!(residual(50.0).worst_places(20.0, 0).is_empty());
    assert!(residual(f32::NAN).worst_places(20.0, 5).is_empty());
}
