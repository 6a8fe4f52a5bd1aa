//! The piece of the scene that lies under a view, resampled onto the view's own upright grid.

use std::sync::Arc;

use super::pixel::{Colour, channels, colour, gap, median_colour};
use crate::base::memory;
use crate::base::simd::*;
use crate::base::threads::Control;
use crate::geometry::Transform;
use crate::image::{Plane, Planes, Scene};
use crate::model::{Appearance, Rendition};
use crate::search::Search;

/// Pixels per unit beyond which more detail is not worth its time, in telling rivals apart.
pub const FINEST: f32 = 4.0;
const RUNGS_PER_OCTAVE: f32 = 12.0;
/// A median is taken of about this many pixels.
const SAMPLED: usize = 300;
/// Pixels covered less than this show the ground alone.
pub const OUTSIDE: f32 = 0.01;

/// A piece of the scene, resampled onto a grid.
#[derive(Clone)]
pub struct Patch {
    pub colours: Planes,
    /// 1 where a pixel lies in the picture and has all its neighbours on the grid, else 0.
    pub seen: Plane,
    /// In levels.
    pub noise: f32,
    pub in_colour: bool,
}

/// The scene around an instance.
#[derive(Clone, Copy)]
pub struct Ground {
    /// The median colour.
    pub colour: Colour,
    /// The distances from it that half of the pixels, and nine in ten, stay within.
    pub spread: [f32; 2],
}

/// The most pixels per unit that both a view and its instance have, up to `limit`.
pub fn resolution(look: &Appearance, pose: &Transform, limit: f32) -> f32 {
    let kept = if look.has_detail() { look.detail().scale() } else { look.finest().grid.scale };
    let wanted = pose.scale().min(limit).min(kept);
    // A stored scale needs no resampling, so one that is nearly right is preferred. Others are rounded
    // to a ladder, so that instances of about one size share a drawing.
    let mut stored = look.templates.iter().map(|template| template.grid.scale).chain([kept]);
    let rounded = || ((wanted.log2() * RUNGS_PER_OCTAVE).round() / RUNGS_PER_OCTAVE).exp2();
    stored.rfind(|scale| (0.9 * wanted..=1.05 * wanted).contains(scale)).unwrap_or_else(rounded)
}

/// The [`resolution`] of a first look and of a full one. A first look that would cost nearly as much
/// as the full one is not worth taking, so the two are then equal.
pub fn resolutions(look: &Appearance, pose: &Transform, limits: [f32; 2]) -> [f32; 2] {
    const WORTH_A_LOOK: f32 = 1.3;
    let [first, full] = limits.map(|limit| resolution(look, pose, limit));
    [if WORTH_A_LOOK * first > full { full } else { first }, full]
}

/// A view upright on a grid of its own, and the scene under it.
pub fn lay(
    search: &Search,
    look: &Appearance,
    pose: &Transform,
    scale: f32,
) -> (Arc<Rendition>, Patch) {
    let drawn = look.upright(scale);
    let (size, scene_from_grid) =
        ([drawn.coverage.width, drawn.coverage.height], *pose * drawn.units_from_grid);
    let mut colours = Planes::default();
    // This one instance is soon read, so it is not stopped halfway, except by a shortage of memory.
    let (scene, control) = (search.scene, &Control::default());
    let wanted = &mut colours[..if scene.in_colour && !look.shape.grey { 3 } else { 1 }];
    let resampled = scene.resample(search.pixels, &scene_from_grid, size, wanted, control);
    resampled.unwrap_or_else(|_| memory::exhausted());
    (drawn, vectorised!(simd => Patch::new(simd, scene, &scene_from_grid, colours)))
}

impl Patch {
    /// Of `colours` that were sampled on a grid.
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        scene: &Scene,
        scene_from_grid: &Transform,
        colours: Planes,
    ) -> Self {
        let Plane { width, height, .. } = colours[0];
        let mut patch = Self {
            in_colour: scene.in_colour && channels(&colours) > 1,
            colours,
            seen: Plane::new(width, height),
            noise: scene.noise(scene.pyramid.level_for(scene_from_grid.scale())),
        };
        let level_from_grid = scene.pyramid.level_from_picture(0) * *scene_from_grid;
        for y in 1..height - 1 {
            for x in (0..width).step_by(LANES) {
                let columns = ramp(simd) + x as f32;
                let (u, v) = level_from_grid.apply_lanes(columns, splat(simd, y as f32));
                let inner = columns.simd_gt(0.0) & columns.simd_lt(width as f32 - 1.0);
                patch.seen.store(x, y, ones(inner & scene.pyramid.levels[0].contains(u, v)));
            }
        }
        patch
    }

    pub fn drop_colour(&mut self) {
        self.in_colour = false;
        self.colours[1..].iter_mut().for_each(|chroma| chroma.values.fill(0.0));
    }

    /// Up to [`SAMPLED`] of the seen pixels that pass a test, spread evenly.
    pub fn sample(&self, passes: impl Fn(usize) -> bool) -> Vec<usize> {
        let count = self.seen.stride * self.seen.height;
        // The stride is even, so an odd step does not meet the same columns in every row.
        let all = (0..count).step_by((count / (4 * SAMPLED)) | 1);
        let all = Vec::from_iter(all.filter(|&at| self.seen.values[at] > 0.0 && passes(at)));
        all.iter().copied().step_by(all.len().div_ceil(SAMPLED).max(1)).collect()
    }
}

impl Ground {
    pub fn of(patch: &Patch, coverage: &Plane) -> Self {
        let around = patch.sample(|at| coverage.values[at] < OUTSIDE);
        let middle = median_colour(&patch.colours, &around);
        let mut distances =
            Vec::from_iter(around.iter().map(|&at| gap(colour(&patch.colours, at), middle).sqrt()));
        let mut within = |share: f32| match distances.len() {
            0 => 255.0,
            count => {
                *distances.select_nth_unstable_by((share * count as f32) as usize, f32::total_cmp).1
            }
        };
        Self { colour: middle, spread: [within(0.5), within(0.9)] }
    }
}
