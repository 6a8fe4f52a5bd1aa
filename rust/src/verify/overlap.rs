//! Where two views overlap on one grid, each fitted to the same piece of the scene.

use super::pair::{Colour, Pair, colour, colours, gap, gaps, steepness};
use crate::base::simd::*;
use crate::image::{Plane, Planes};

/// The coverage from which a pixel is free of background.
const SURELY: f32 = 0.97;
/// This many pixels are enough to tell the noise.
const SAMPLED: usize = 500;

/// A pixel is named by its place in the planes' values.
pub struct Overlap<'a> {
    pub scene: &'a Planes,
    pub views: [&'a Planes; 2],
    /// The scene's squared gradient, or that which both views have.
    pub steepness: Plane,
    /// The pixels in the picture that lie well inside both views: as 1 or 0, and listed.
    pub is_shared: Plane,
    pub shared: Vec<usize>,
    /// For each view, those that lie well inside it and well outside the other.
    pub lone: [Vec<usize>; 2],
}

impl<'a> Overlap<'a> {
    #[simd]
    pub fn new<S: Simd>(simd: S, [first, second]: [&'a Pair<'a>; 2]) -> Self {
        let Plane { width, height, stride, .. } = first.coverage;
        let mut overlap = Self {
            scene: &first.patch.colours,
            views: [&first.predicted, &second.predicted],
            steepness: Plane::new(width, height),
            is_shared: Plane::new(width, height),
            shared: Vec::new(),
            lone: Default::default(),
        };
        for at in (stride..stride * (height - 1)).step_by(LANES) {
            let seen = load(simd, &first.patch.seen.values, at).simd_gt(0.0);
            let (one, other) =
                (load(simd, &first.coverage.values, at), load(simd, &second.coverage.values, at));
            let shared = seen & one.min(other).simd_gt(SURELY);
            store(ones(shared), &mut overlap.is_shared.values, at);
            overlap.shared.extend(lanes_of(shared).map(|lane| at + lane));
            for (lone, lead) in overlap.lone.iter_mut().zip([one - other, other - one]) {
                lone.extend(lanes_of(seen & lead.simd_gt(SURELY)).map(|lane| at + lane));
            }
            let both =
                steepness(simd, overlap.views[0], at).min(steepness(simd, overlap.views[1], at));
            store(steepness(simd, overlap.scene, at).max(both), &mut overlap.steepness.values, at);
        }
        overlap
    }

    /// Some of the shared pixels, of which there is at least one.
    pub fn sample(&self) -> impl Iterator<Item = usize> {
        self.shared.iter().copied().step_by(self.shared.len().div_ceil(SAMPLED))
    }

    /// How far each view is from the scene at a pixel.
    pub fn errors(&self, at: usize) -> [f32; 2] {
        self.views.map(|view| gap(colour(view, at), colour(self.scene, at)))
    }

    /// The least gap between a colour and the `planes` at the shared pixels up to `reach` times
    /// `step` from `centre`, and where it is.
    #[inline(always)]
    pub fn nearest<S: Simd>(
        &self,
        simd: S,
        wanted: Colour,
        planes: &Planes,
        centre: usize,
        [reach, step]: [usize; 2],
    ) -> (f32, usize) {
        let Plane { width, height, stride, .. } = self.is_shared;
        let [(left, right), (top, bottom)] = [(centre % stride, width), (centre / stride, height)]
            .map(|(at, end)| {
                (at - (at / step).min(reach) * step, (at + reach * step + 1).min(end))
            });
        let (mut least, mut places) = (splat(simd, f32::MAX), splat(simd, centre as f32));
        for x in (left..right).step_by(LANES) {
            let steps = (ramp(simd) + (x - left) as f32) / step as f32;
            let columns = steps.simd_eq(steps.floor()) & ramp(simd).simd_lt((right - x) as f32);
            for at in (top..bottom).step_by(step).map(|y| y * stride + x) {
                let error = gaps(
                    colours(simd, planes, at),
                    [splat(simd, wanted[0]), splat(simd, wanted[1]), splat(simd, wanted[2])],
                );
                let nearer = columns
                    & load(simd, &self.is_shared.values, at).simd_gt(0.0)
                    & error.simd_lt(least);
                (least, places) =
                    (nearer.select(error, least), nearer.select(ramp(simd) + at as f32, places));
            }
        }
        let lane = lanes_of(least.simd_eq(least.reduce_min())).next().unwrap_or(0);
        (least[lane], places[lane] as usize)
    }
}
