//! Testing the pose that one match implies, at a few places all over the object.
//!
//! This is Parks's spatial coherency without further searches: the match predicts colours and edge
//! directions elsewhere, and a coarse level of the scene is read there. A colour that is off by `e`
//! agrees by `t² / (t² + e²)` for a tolerance `t`. An edge agrees by the squared cosine between its
//! normal and the scene's gradient, less what chance gives.

use bytemuck::Zeroable;

use crate::base::simd::*;
use crate::geometry::{Point, Transform};
use crate::image::{Image, Located, Pyramid, Sample, brightness, chromaticity};
use crate::model::{Appearance, EdgeBlock, STEPS_PER_UNIT};

/// Units from the window at which a probe counts half as near.
const NEAR: f32 = 14.0;
/// Probes read a level a little coarser than the template, since the pose is still rough.
const BLUR: f32 = 1.15;

/// Hues are kept as whole numbers of these steps.
const HUE_STEPS: f32 = 8192.0;
const SHARE: f32 = 1.0 / LANES as f32;

/// What probing needs of a view, in one piece of memory. What every match reads comes first.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Probes {
    /// Pixels per unit of the level to probe.
    scale: f32,
    pub object: u32,
    grey: bool,
    saturation: f32,
    /// Of the samples: their luma, and their brightness.
    shades: [Shades; 2],
    position: [[i16; LANES]; 2],
    hues: [[i16; LANES]; 2],
    edges: [EdgeBlock; 2],
}

#[derive(Clone, Copy)]
struct Shades {
    levels: [u8; LANES],
    mean: f32,
    /// The root of the summed squares around the mean, and a little more.
    spread: f32,
}

/// Sixteen places on a level.
#[derive(Clone, Copy)]
pub struct Aim<S: Simd> {
    places: Located<S>,
    seen: F<S>,
}

impl<S: Simd> Aim<S> {
    #[inline(always)]
    fn new(level: &Image, (x, y): (F<S>, F<S>)) -> Self {
        Self { places: level.locate(x, y), seen: ones(level.contains(x, y)) }
    }

    #[inline(always)]
    pub fn glance(&self, level: &Image) -> Glance<S> {
        Glance { sample: level.read(&self.places), seen: self.seen }
    }
}

/// The scene at a view's samples.
#[derive(Clone, Copy)]
pub struct Glance<S: Simd> {
    sample: Sample<S>,
    /// 1 inside the picture, else 0.
    seen: F<S>,
}

features! {
    /// Agreements run from 0 to 1. Those called near favour the window's surroundings, which are
    /// more likely to be in sight and in place.
    Probed {
        /// The distance between the descriptors.
        distance,
        /// The agreement of hue.
        hue,
        hue_near,
        /// The agreement of brightness, after one gain.
        shade,
        shade_near,
        /// The correlation of the scene's brightness with the view's.
        correlation,
        /// The view's saturation; 0 if the scene or the view is grey.
        saturation,
        /// How much the view's brightness varies.
        variation,
        /// Edge directions that agree, above chance, in standard deviations.
        inner,
        outline,
        edges_near,
        inner_share,
        /// The scene's gradient magnitude at the samples, as a share of that at samples and edges.
        flatness,
        in_frame,
    }
}

impl Probed {
    /// How many of the features [`Probes::test_colours`] gives.
    pub const OF_COLOURS: usize = 8;
}

impl Probes {
    #[simd]
    pub fn new<S: Simd>(simd: S, object: u32, look: &Appearance) -> Self {
        let (template, samples) = (&look.templates[0], &look.shape.samples);
        let edges =
            [0, 1].map(|block| template.edges.get(block).copied().unwrap_or(EdgeBlock::zeroed()));
        let colours = samples.colour(simd);
        let [red, yellow] = chromaticity(colours, 8.0);
        let steps = |values: F<S>| values.round_ties_even().to_array().map(|value| value as i16);
        Self {
            scale: template.grid.scale,
            object,
            grey: look.shape.grey,
            saturation: (red.mul_add(red, yellow * yellow).reduce_sum() * SHARE).sqrt(),
            shades: [colours[0], brightness(colours)].map(|levels| Shades::new(levels.to_array())),
            position: samples.position,
            hues: [red * HUE_STEPS, yellow * HUE_STEPS].map(steps),
            edges,
        }
    }

    /// The level on which to probe a pose with this scale, and the pose there.
    #[inline(always)]
    pub fn level<'a>(
        &self,
        pyramid: &'a Pyramid,
        pose: &Transform,
        scale: f32,
    ) -> (&'a Image, Transform) {
        let level = pyramid.level_for(BLUR * scale / self.scale);
        (&pyramid.levels[level], pose.resized(pyramid.shrinks[level].recip()))
    }

    /// Asks for what [`Self::aim`] and [`Self::test_colours`] read.
    #[inline(always)]
    pub fn prefetch_samples(&self) {
        prefetch(&self.shades);
        prefetch(&self.position);
        prefetch(&self.hues[1]);
    }

    #[inline(always)]
    pub fn prefetch_edges(&self) {
        prefetch(&self.edges);
    }

    #[inline(always)]
    pub fn aim<S: Simd>(&self, simd: S, level: &Image, level_from_units: &Transform) -> Aim<S> {
        let [u, v] = widen_pair(simd, &self.position, STEPS_PER_UNIT);
        Aim::new(level, level_from_units.apply_lanes(u, v))
    }

    /// Adds the features of edges to those that [`Self::test_colours`] gave.
    #[inline(always)]
    pub fn test_edges<S: Simd>(
        &self,
        simd: S,
        level: &Image,
        level_from_units: &Transform,
        window: Point,
        glance: &Glance<S>,
        mut probed: Probed,
    ) -> Probed {
        let m = level_from_units.0;
        let zero = splat(simd, 0.0);
        // Of the inner edges, the outline and those near the window: weighted sums, and their weights.
        let ([mut inner, mut outline, mut near], mut gradients) = ([[zero; 2]; 3], zero);
        let blocks = [self.edges[0].lanes(simd), self.edges[1].lanes(simd)];
        let aims = [
            Aim::new(level, level_from_units.apply_lanes(blocks[0].x, blocks[0].y)),
            Aim::new(level, level_from_units.apply_lanes(blocks[1].x, blocks[1].y)),
        ];
        for (edges, found) in blocks.iter().zip(&[aims[0].glance(level), aims[1].glance(level)]) {
            let ([gx, gy], seen) = (found.sample.gradient, found.seen);
            // The scene's gradient, in the view's axes.
            let (gx, gy) = (gx.mul_add(m.m11, gy * m.m21), gx.mul_add(m.m12, gy * m.m22));
            let (across, square) =
                (gx.mul_add(edges.normal[0], gy * edges.normal[1]), gx.mul_add(gx, gy * gy));
            let signed = across * across.abs() / (square + 0.1);
            let (inner_weight, outline_weight) =
                (edges.inner * edges.step[0] * seen, edges.outline * seen);
            // By chance, the signed squared cosine has the mean 0, and the unsigned has 1/2.
            let (inner_gain, outline_gain) =
                (signed * inner_weight, signed.abs().mul_add(2.0, -1.0) * outline_weight);
            let nearness = nearness(edges.x, edges.y, window);
            inner = [inner[0] + inner_gain, inner[1] + inner_weight];
            outline = [outline[0] + outline_gain, outline[1] + outline_weight];
            near = [
                (inner_gain + outline_gain).mul_add(nearness, near[0]),
                (inner_weight + outline_weight).mul_add(nearness, near[1]),
            ];
            gradients += square.sqrt();
        }
        let [gx, gy] = glance.sample.gradient;
        let sample_gradients = gx.mul_add(gx, gy * gy).sqrt();
        let [inner, inner_count, outline, outline_count, near, near_count] =
            totals(&[inner[0], inner[1], outline[0], outline[1], near[0], near[1]]);
        let [gradients, sample_gradient, seen] =
            totals(&[gradients, sample_gradients, glance.seen]);
        probed.inner = inner / (inner_count + 1.0).sqrt();
        probed.outline = outline / (outline_count + 1.0).sqrt();
        probed.edges_near = near / (near_count + 0.5);
        probed.inner_share = inner_count / (inner_count + outline_count + 1.0);
        let edge_gradient = gradients / (2.0 * (m.m11 * m.m22 - m.m12 * m.m21).abs().sqrt());
        probed.flatness = sample_gradient / (sample_gradient + edge_gradient + 1.0);
        probed.in_frame = seen * SHARE;
        probed
    }

    /// Gives the features up to `variation`, which is enough to dismiss most matches. `window` is
    /// in units.
    #[inline(always)]
    pub fn test_colours<S: Simd>(
        &self,
        simd: S,
        glance: &Glance<S>,
        window: Point,
        in_colour: bool,
    ) -> Probed {
        let (in_colour, colour) = (in_colour && !self.grey, glance.sample.colour);
        let [u, v] = widen_pair(simd, &self.position, STEPS_PER_UNIT);
        let (shades, near) = (&self.shades[usize::from(in_colour)], nearness(u, v, window));
        let (mut hue, template, mut scene) =
            (splat(simd, 0.5), widen(simd, &shades.levels), colour[0]);
        if in_colour {
            let a = widen_pair(simd, &self.hues, HUE_STEPS);
            let b = chromaticity(colour, 4.0);
            let (red, yellow) = (a[0] - b[0], a[1] - b[1]);
            let tolerance = a[0].mul_add(a[0], a[1] * a[1]).mul_add(8.0, 1.0) * (0.06 * 0.06);
            hue = tolerance / red.mul_add(red, yellow.mul_add(yellow, tolerance));
            scene = brightness(colour);
        }
        let (weight, deviation) = (hue * near * glance.seen, scene - scene.reduce_sum() * SHARE);
        let [
            scene_brightness,
            template_brightness,
            near_total,
            hue_total,
            hue_near,
            product,
            squares,
        ] = totals(&[
            scene * weight,
            template * weight,
            near,
            hue,
            hue * near,
            template * deviation,
            deviation * deviation,
        ]);
        let lit = template * ((scene_brightness + 1e-3) / (template_brightness + 1e-3));
        let (error, tolerance) = (scene - lit, (scene + lit + 10.0) * 0.08);
        let shade = tolerance * tolerance / error.mul_add(error, tolerance * tolerance);
        let [shade_total, shade_near] = totals(&[shade, shade * near]);
        Probed {
            hue: hue_total * SHARE,
            hue_near: hue_near / near_total,
            shade: shade_total * SHARE,
            shade_near: shade_near / near_total,
            correlation: product / (shades.spread * (squares + 16.0).sqrt()),
            saturation: if in_colour { self.saturation } else { 0.0 },
            variation: shades.spread * SHARE.sqrt() / (shades.mean + 20.0),
            ..Probed::default()
        }
    }
}

impl Shades {
    fn new(levels: [f32; LANES]) -> Self {
        let levels = levels.map(|level| (level + 0.5) as u8);
        let values = levels.iter().map(|&level| f32::from(level));
        let mean = values.clone().sum::<f32>() * SHARE;
        Self {
            levels,
            mean,
            spread: (values.map(|level| (level - mean).powi(2)).sum::<f32>() + 100.0).sqrt(),
        }
    }
}

#[inline(always)]
fn nearness<S: Simd>(x: F<S>, y: F<S>, window: Point) -> F<S> {
    let (dx, dy) = (x - window[0], y - window[1]);
    agreement(dx.mul_add(dx, dy * dy), NEAR)
}

#[cfg(test)]
#[path = "probes_tests.rs"]
mod tests;
