//! The scene laid over a template, summed in blocks of 4 x 4 pixels.
//!
//! Each block gets the mean colours of template and scene, and the means of `g_t . g_t`, `g_t . g_s`
//! and `g_s . g_s`, where `g` is the gradient of the luma.

use crate::base::simd::*;
use crate::geometry::Transform;
use crate::image::gradients::differences;
use crate::image::{Image, Plane, Planes};
use crate::model::Template;

const SIDE: usize = 4;
/// Empty rows above and below the template, for the neighbours of its first and last. As many
/// empty pixels after each row do the same for the columns.
const PAD: usize = 2;
const SUMS: usize = 14;

/// Sixteen blocks.
#[derive(Clone, Copy)]
pub struct Blocks<S: Simd> {
    /// In pixels of the template.
    pub centre: [F<S>; 2],
    /// The share of the block that lies in the mask, and that of it in the picture too.
    pub area: F<S>,
    pub seen: F<S>,
    /// Mean colours, away from the outline.
    pub template: [F<S>; 3],
    pub scene: [F<S>; 3],
    /// The share of the block that is deep enough inside to have a gradient of its own.
    pub core: F<S>,
    /// Mean products of the luma's gradients there: the template's with itself, with the scene's,
    /// and the scene's with itself.
    pub products: [F<S>; 3],
}

/// A thread's working memory.
#[derive(Default)]
pub struct Overlay {
    luma: Plane,
    seen: Plane,
    scene: Planes,
}

impl Overlay {
    #[simd]
    pub fn blocks<S: Simd>(
        &mut self,
        simd: S,
        template: &Template,
        level: &Image,
        level_from_grid: &Transform,
    ) -> Vec<Blocks<S>> {
        let [width, height] = template.size();
        self.fill(simd, template, level, level_from_grid);
        let zero = splat(simd, 0.0);
        let (mut strips, mut count, mut blocks) =
            ([[zero; SUMS]; SIDE], 0, Vec::with_capacity(width * height / 200 + 2));
        for top in (0..height).step_by(SIDE) {
            for left in (0..width).step_by(LANES) {
                strips[count] = self.strip(simd, template, left, top);
                count += usize::from(strips[count][0].simd_gt(0.0).any_true());
                if count == SIDE {
                    blocks.push(Blocks::new(&strips));
                    count = 0;
                }
            }
        }
        if count > 0 {
            strips[count..].fill([zero; SUMS]);
            blocks.push(Blocks::new(&strips));
        }
        blocks
    }

    #[inline(always)]
    fn fill<S: Simd>(
        &mut self,
        simd: S,
        template: &Template,
        level: &Image,
        level_from_grid: &Transform,
    ) {
        let [width, height] = template.size();
        template.prefetch();
        let [red, yellow, luma] = &mut self.scene;
        for plane in [&mut self.luma, &mut self.seen, red, yellow, luma] {
            plane.reshape(width + PAD, height.next_multiple_of(SIDE) + 2 * PAD);
        }
        self.luma.values[..self.luma.stride * self.luma.height].fill(0.0);
        let mut places = Vec::with_capacity(SIDE * width.div_ceil(LANES));
        for top in (0..height).step_by(SIDE) {
            places.clear();
            for y in top..(top + SIDE).min(height) {
                for x in (0..width).step_by(LANES) {
                    let luma = template.luma_lanes(simd, x, y);
                    if luma.simd_gt(0.0).any_true() {
                        let (u, v) = level_from_grid
                            .apply_lanes(ramp(simd) + x as f32, splat(simd, y as f32));
                        self.luma.store(x, y + PAD, luma);
                        self.seen.store(x, y + PAD, ones(level.contains(u, v)));
                        places.push((level.locate(u, v), x, y + PAD));
                    }
                }
            }
            for (place, x, y) in &places {
                let colour = level.read(place).colour;
                for channel in 0..3 {
                    self.scene[channel].store(*x, *y, colour[channel]);
                }
            }
        }
    }

    /// The sums down four rows of sixteen columns. What the planes hold outside the mask is stale,
    /// and is only ever selected away.
    #[inline(always)]
    fn strip<S: Simd>(
        &self,
        simd: S,
        template: &Template,
        left: usize,
        top: usize,
    ) -> [F<S>; SUMS] {
        let zero = splat(simd, 0.0);
        let (mut sums, stride) = ([zero; SUMS], self.luma.stride);
        // Slices of one length and start need few checks.
        let span = top * stride + left..(top + SIDE + 2 * PAD - 1) * stride + left + LANES;
        let [template_luma, in_frame, scene_luma, red, yellow] =
            [&self.luma, &self.seen, &self.scene[0], &self.scene[1], &self.scene[2]]
                .map(|plane| &plane.values[span.clone()]);
        for row in top..(top + SIDE).min(template.size()[1]) {
            let at = (row - top + PAD) * stride;
            let here = load(simd, template_luma, at);
            let (west, east) =
                (load(simd, template_luma, at - 1), load(simd, template_luma, at + 1));
            let (north, south) =
                (load(simd, template_luma, at - stride), load(simd, template_luma, at + stride));
            let inside = here.min(west.min(east)).min(north.min(south)).simd_gt(0.0);
            let beyond = load(simd, template_luma, at - 2)
                .min(load(simd, template_luma, at + 2))
                .min(load(simd, template_luma, at - 2 * stride).min(load(
                    simd,
                    template_luma,
                    at + 2 * stride,
                )));
            let seen = inside & load(simd, in_frame, at).simd_gt(0.0);
            let core = seen & beyond.simd_gt(0.0);
            let ([ax, ay], [bx, by]) =
                ([east - west, south - north], differences(simd, scene_luma, at, stride));
            let one = splat(simd, 1.0);
            let terms = [
                (inside, one),
                (seen, one),
                (core, one),
                (inside, ramp(simd) + left as f32),
                (inside, splat(simd, row as f32)),
                (seen, here),
                (seen, template.chroma_lanes(simd, 0, left, row)),
                (seen, template.chroma_lanes(simd, 1, left, row)),
                (seen, load(simd, scene_luma, at)),
                (seen, load(simd, red, at)),
                (seen, load(simd, yellow, at)),
                (core, ax.mul_add(ax, ay * ay)),
                (core, ax.mul_add(bx, ay * by)),
                (core, bx.mul_add(bx, by * by)),
            ];
            for k in 0..SUMS {
                sums[k] = terms[k].0.select(sums[k] + terms[k].1, sums[k]);
            }
        }
        sums
    }
}

impl<S: Simd> Blocks<S> {
    #[inline(always)]
    fn new(strips: &[[F<S>; SUMS]; SIDE]) -> Self {
        let mut sums = strips[0];
        for (k, sum) in sums.iter_mut().enumerate() {
            *sum = pair_sums(
                pair_sums(strips[0][k], strips[1][k]),
                pair_sums(strips[2][k], strips[3][k]),
            );
        }
        let [area, seen, core, x, y, a0, a1, a2, b0, b1, b2, aa, ab, bb] = sums;
        // Central differences span two pixels.
        let (per_area, per_seen, per_core) =
            (area.max(1.0).recip(), seen.max(1.0).recip(), core.max(1.0).recip() * 0.25);
        let share = 1.0 / (SIDE * SIDE) as f32;
        Self {
            centre: [x * per_area, y * per_area],
            area: area * share,
            seen: seen * share,
            template: [a0 * per_seen, a1 * per_seen, a2 * per_seen],
            scene: [b0 * per_seen, b1 * per_seen, b2 * per_seen],
            core: core * share,
            products: [aa * per_core, ab * per_core, bb * per_core],
        }
    }
}

#[cfg(test)]
#[path = "blocks_tests.rs"]
mod tests;
