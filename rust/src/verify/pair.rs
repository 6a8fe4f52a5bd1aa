//! Two views and the scene on one grid, under one light, for a duel.

use crate::base::simd::*;
use crate::base::statistics::median;
use crate::geometry::Transform;
use crate::image::Scene;
use crate::image::{Plane, Planes};
use crate::model::{Appearance, Cutout};

/// The coverage from which a pixel is free of background.
const SURELY: f32 = 0.97;
/// This many pixels are enough to fit the light, or to tell the noise.
const SAMPLED: usize = 500;

pub type Colour = [f32; 3];
/// A view's colours and coverage on the grid.
pub type Drawn = (Planes, Plane);

/// A pixel is named by its place in the planes' values.
pub struct Pair {
    pub scene: Planes,
    pub views: [Planes; 2],
    /// The scene's squared gradient, or that which both views have.
    pub steepness: Plane,
    /// The pixels in the picture that lie well inside both views: as 1 or 0, and listed.
    pub is_shared: Plane,
    pub shared: Vec<usize>,
    /// For each view, those that lie well inside it and well outside the other.
    pub lone: [Vec<usize>; 2],
}

impl Pair {
    /// With `scale` pixels per unit of the first view. `holder` keeps that view as it is drawn.
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        scene: &Scene,
        pair: [(&Appearance, &Transform); 2],
        scale: f32,
        holder: &mut Option<Drawn>,
    ) -> Self {
        let (look, pose) = pair[0];
        let size @ [width, height] = look.shape.extent().map(|side| (side * scale) as usize + 2);
        let units_from_grid = Transform::scale_then_shift(
            scale.recip(),
            size.map(|side| (1.0 - side as f32) / 2.0 / scale),
        );
        let scene_from_grid = *pose * units_from_grid;
        let draw = |(look, own): (&Appearance, &Transform)| {
            let template = look
                .templates
                .iter()
                .find(|template| template.grid.scale >= 0.95 * scale)
                .unwrap_or(look.finest());
            let units_from_grid =
                if own == pose { units_from_grid } else { own.inverse() * scene_from_grid };
            let coarsest = units_from_grid.scale().recip().max(0.1);
            Cutout::from_template(template, &look.shape, coarsest).draw(&units_from_grid, size)
        };
        let ((first, first_coverage), (second, second_coverage)) =
            (&*holder.get_or_insert_with(|| draw(pair[0])), draw(pair[1]));
        let mut aligned = Self {
            scene: Planes::default(),
            views: [first.clone(), second],
            steepness: Plane::new(width, height),
            is_shared: Plane::new(width, height),
            shared: Vec::new(),
            lone: Default::default(),
        };
        scene.pyramid.render(&scene_from_grid, size, &mut aligned.scene);
        let level_from_grid = scene.pyramid.level_from_picture(0) * scene_from_grid;
        for y in 1..height - 1 {
            for x in (0..width).step_by(LANES) {
                let (at, columns) = (y * aligned.steepness.stride + x, ramp(simd) + x as f32);
                let (u, v) = level_from_grid.apply_lanes(columns, splat(simd, y as f32));
                let seen = scene.pyramid.levels[0].contains(u, v)
                    & columns.simd_gt(0.0)
                    & columns.simd_lt(width as f32 - 1.0);
                let (ours, theirs) =
                    (first_coverage.load(simd, x, y), second_coverage.load(simd, x, y));
                let shared = seen & ours.min(theirs).simd_gt(SURELY);
                aligned.is_shared.store(x, y, ones(shared));
                aligned.shared.extend(lanes_of(shared).map(|lane| at + lane));
                for (lone, lead) in aligned.lone.iter_mut().zip([ours - theirs, theirs - ours]) {
                    lone.extend(lanes_of(seen & lead.simd_gt(SURELY)).map(|lane| at + lane));
                }
                let both = steepness(simd, &aligned.views[0], at).min(steepness(
                    simd,
                    &aligned.views[1],
                    at,
                ));
                aligned.steepness.store(x, y, steepness(simd, &aligned.scene, at).max(both));
            }
        }
        aligned
    }

    pub fn drop_colour(&mut self) {
        for planes in self.views.iter_mut().chain([&mut self.scene]) {
            planes[1..].iter_mut().for_each(|chroma| chroma.values.fill(0.0));
        }
    }

    /// Some of the shared pixels, of which there is at least one.
    pub fn sample(&self) -> impl Iterator<Item = usize> {
        self.shared.iter().copied().step_by(self.shared.len().div_ceil(SAMPLED))
    }

    /// How far each view is from the scene at a pixel.
    pub fn errors(&self, at: usize) -> [f32; 2] {
        self.views.each_ref().map(|view| gap(colour(view, at), colour(&self.scene, at)))
    }

    /// Fits one view to the scene's light, robustly: a gain and an offset in luma, and a tint in
    /// proportion to it. Returns the tint.
    #[simd]
    pub fn relight<S: Simd>(&mut self, _: S, view: usize) -> [f32; 2] {
        let (mut gain, mut offset, mut tint) = (1.0, 0.0, [0.0; 2]);
        let lit = |[luma, red, yellow]: Colour, gain: f32, offset: f32, tint: [f32; 2]| {
            let luma = gain * luma + offset;
            [luma, gain * red + tint[0] * luma, gain * yellow + tint[1] * luma]
        };
        let pairs: Vec<_> = self
            .sample()
            .map(|at| (colour(&self.views[view], at), colour(&self.scene, at)))
            .collect();
        let (mut errors, mut spread) = (vec![0.0; pairs.len()], 1.0);
        for round in 0..3 {
            if round > 0 {
                for (error, &(ours, theirs)) in errors.iter_mut().zip(&pairs) {
                    *error = gap(lit(ours, gain, offset, tint), theirs);
                }
                spread = 2.0 * median(errors.iter().copied()) + 1.0;
            }
            let mut sums = [1e-6; 9];
            for (&([a, red, yellow], [b, their_red, their_yellow]), error) in
                pairs.iter().zip(&errors)
            {
                let terms = [1.0, a, b, a * a, a * b, red, yellow, their_red, their_yellow];
                let weight = spread / (spread + error);
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
            }
            let [_, a, b, aa, ab, red, yellow, their_red, their_yellow] =
                sums.map(|sum| sum / sums[0]);
            // On a plain object, where the offset is not determined, it stays near 0.
            gain = (ab - 0.9 * a * b + 1.0) / (aa - 0.9 * a * a + 1.0);
            offset = b - gain * a;
            tint = [their_red - gain * red, their_yellow - gain * yellow]
                .map(|excess| excess / (b + 10.0));
        }
        let [luma, red, yellow] = self.views[view].each_mut().map(|plane| &mut *plane.values);
        for ((luma, red), yellow) in luma.iter_mut().zip(red).zip(yellow) {
            [*luma, *red, *yellow] = lit([*luma, *red, *yellow], gain, offset, tint);
        }
        tint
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

#[inline(always)]
pub fn colour([luma, red, yellow]: &Planes, at: usize) -> Colour {
    [luma.values[at], red.values[at], yellow.values[at]]
}

#[inline(always)]
pub fn colours<S: Simd>(simd: S, [luma, red, yellow]: &Planes, at: usize) -> [F<S>; 3] {
    [load(simd, &luma.values, at), load(simd, &red.values, at), load(simd, &yellow.values, at)]
}

/// The squared distance between two colours.
#[inline(always)]
fn gap(a: Colour, b: Colour) -> f32 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)
}

#[inline(always)]
pub fn gaps<S: Simd>(a: [F<S>; 3], b: [F<S>; 3]) -> F<S> {
    let [luma, red, yellow] = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    luma.mul_add(luma, red.mul_add(red, yellow * yellow))
}

#[inline(always)]
fn steepness<S: Simd>(simd: S, planes: &Planes, at: usize) -> F<S> {
    let stride = planes[0].stride;
    let across = gaps(colours(simd, planes, at + 1), colours(simd, planes, at - 1));
    (across + gaps(colours(simd, planes, at + stride), colours(simd, planes, at - stride))) * 0.25
}
