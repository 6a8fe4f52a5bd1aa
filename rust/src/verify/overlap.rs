//! Where two views overlap on one grid, each fitted to the same piece of the scene.

use super::pair::Pair;
use super::pixel::{colour, gap, steepness};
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
    pub fn new<S: Simd>(simd: S, [first, second]: [&'a Pair; 2]) -> Self {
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
}
