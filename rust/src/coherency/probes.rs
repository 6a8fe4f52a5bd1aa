//! Testing the pose that one match implies, at a few places all over the object.
//!
//! This is Parks's spatial coherency without further searches: the match predicts colours and edge
//! directions elsewhere, and a coarse level of the scene is asked about them directly.

use bytemuck::Zeroable;

use crate::gallery::{Appearance, Edgels, Spots};
use crate::geometry::{Point, Transform};
use crate::measures;
use crate::picture::{Image, brightness, chromaticity};
use crate::simd::*;

/// Units from the window at which a probe counts half as near.
const NEAR: f32 = 14.0;

/// What probing needs of a view, in one piece of memory.
#[derive(Clone, Copy)]
pub struct Probes {
    /// Pixels per unit of the level to probe.
    pub scale: f32,
    pub object: u32,
    pub grey: bool,
    spots: Spots,
    edgels: [Edgels; 2],
}

measures! {
    /// Agreements run from 0 to 1. Those called near favour the window's surroundings, which are
    /// more likely to be in sight and in place.
    Probed {
        /// Between the descriptors.
        distance,
        hue,
        hue_near,
        /// Of brightness, after one gain.
        shade,
        shade_near,
        /// Of the scene's brightness with the view's.
        correlation,
        /// Of the view; 0 if the scene or the view is grey.
        saturation,
        /// Of the view's brightness.
        variation,
        /// Edge directions that agree, above chance, in standard deviations.
        inner,
        outline,
        edges_near,
        inner_share,
        /// How steep the scene is at the spots, against at the edges.
        flatness,
        in_frame,
    }
}

impl Probes {
    pub fn new(object: u32, look: &Appearance) -> Self {
        let template = &look.templates[0];
        let edgels =
            [0, 1].map(|block| template.edgels.get(block).copied().unwrap_or(Edgels::zeroed()));
        Self {
            scale: template.grid.scale,
            object,
            grey: look.shape.is_grey(),
            spots: look.shape.spots,
            edgels,
        }
    }

    /// Adds the measures of edges to those that [`Self::test_colours`] gave.
    #[inline(always)]
    pub fn test_edges<S: Simd>(
        &self,
        simd: S,
        level: &Image,
        level_from_units: &Transform,
        window: Point,
        mut probed: Probed,
    ) -> Probed {
        let m = level_from_units.0;
        let zero = splat(simd, 0.0);
        let [
            mut inner,
            mut inner_count,
            mut outline,
            mut outline_count,
            mut near,
            mut near_count,
            mut slopes,
        ] = [zero; 7];
        for block in &self.edgels {
            let edgels = block.lanes(simd);
            let (x, y) = level_from_units.apply_lanes(edgels.x, edgels.y);
            let ([gx, gy], seen) = (level.sample(x, y).slope, ones(level.contains(x, y)));
            // The scene's gradient, in the view's axes.
            let (gx, gy) = (gx.mul_add(m.m11, gy * m.m21), gx.mul_add(m.m12, gy * m.m22));
            let (across, square) =
                (gx.mul_add(edgels.normal[0], gy * edgels.normal[1]), gx.mul_add(gx, gy * gy));
            let signed = across * across.abs() / (square + 0.1);
            let (inner_weight, outline_weight) =
                (edgels.inner * edgels.step[0] * seen, edgels.outline * seen);
            // By chance, the signed squared cosine has the mean 0, and the unsigned has 1/2.
            let (inner_gain, outline_gain) =
                (signed * inner_weight, signed.abs().mul_add(2.0, -1.0) * outline_weight);
            let nearness = nearness(edgels.x, edgels.y, window);
            (inner, inner_count) = (inner + inner_gain, inner_count + inner_weight);
            (outline, outline_count) = (outline + outline_gain, outline_count + outline_weight);
            near = (inner_gain + outline_gain).mul_add(nearness, near);
            near_count = (inner_weight + outline_weight).mul_add(nearness, near_count);
            slopes += square.sqrt();
        }
        let (inner_count, outline_count) = (inner_count.reduce_sum(), outline_count.reduce_sum());
        probed.inner = inner.reduce_sum() / (inner_count + 1.0).sqrt();
        probed.outline = outline.reduce_sum() / (outline_count + 1.0).sqrt();
        probed.edges_near = near.reduce_sum() / (near_count.reduce_sum() + 0.5);
        probed.inner_share = inner_count / (inner_count + outline_count + 1.0);
        let edge_slope = slopes.reduce_sum() / (2.0 * (m.m11 * m.m22 - m.m12 * m.m21).abs().sqrt());
        probed.flatness /= probed.flatness + edge_slope + 1.0;
        probed
    }

    /// Gives the measures up to `variation`, which is enough to dismiss most matches. `window` is
    /// in units.
    #[inline(always)]
    pub fn test_colours<S: Simd>(
        &self,
        simd: S,
        level: &Image,
        level_from_units: &Transform,
        window: Point,
        in_colour: bool,
    ) -> Probed {
        let mut probed = Probed::default();
        const SHARE: f32 = 1.0 / LANES as f32;
        let (u, v) = self.spots.position(simd);
        let (x, y) = level_from_units.apply_lanes(u, v);
        let (sample, expected) = (level.sample(x, y), self.spots.colour(simd));
        let (near, seen) = (nearness(u, v, window), ones(level.contains(x, y)));
        let (mut hue, mut ours, mut theirs) = (splat(simd, 0.5), expected[0], sample.colour[0]);
        if in_colour && !self.grey {
            let (a, b) = (chromaticity(expected, 8.0), chromaticity(sample.colour, 4.0));
            let (red, yellow) = (a[0] - b[0], a[1] - b[1]);
            let square = a[0].mul_add(a[0], a[1] * a[1]);
            hue = agreement(red.mul_add(red, yellow * yellow) / square.mul_add(8.0, 1.0), 0.06);
            probed.saturation = (square.reduce_sum() * SHARE).sqrt();
            (ours, theirs) = (brightness(expected), brightness(sample.colour));
        }
        let (weight, near_total) = (hue * near * seen, near.reduce_sum());
        let gain = ((theirs * weight).reduce_sum() + 1e-3) / ((ours * weight).reduce_sum() + 1e-3);
        let error = (theirs - ours * gain) / (ours.mul_add(gain, theirs) + 10.0);
        let shade = agreement(error * error, 0.08);
        let (our_mean, their_mean) = (ours.reduce_sum() * SHARE, theirs.reduce_sum() * SHARE);
        let (a, b) = (ours - our_mean, theirs - their_mean);
        let (aa, bb) = ((a * a).reduce_sum() + 100.0, (b * b).reduce_sum() + 16.0);
        probed.hue = hue.reduce_sum() * SHARE;
        probed.hue_near = (hue * near).reduce_sum() / near_total;
        probed.shade = shade.reduce_sum() * SHARE;
        probed.shade_near = (shade * near).reduce_sum() / near_total;
        probed.correlation = (a * b).reduce_sum() / (aa * bb).sqrt();
        probed.variation = (aa * SHARE).sqrt() / (our_mean + 20.0);
        probed.in_frame = seen.reduce_sum() * SHARE;
        let [gx, gy] = sample.slope;
        probed.flatness = gx.mul_add(gx, gy * gy).sqrt().reduce_sum();
        probed
    }
}

#[inline(always)]
fn nearness<S: Simd>(x: F<S>, y: F<S>, window: Point) -> F<S> {
    let (dx, dy) = (x - window[0], y - window[1]);
    agreement(dx.mul_add(dx, dy * dy), NEAR)
}
