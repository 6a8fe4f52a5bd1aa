//! How the light of a scene changes a solid's tones, and how well a tone then agrees.

use super::context::{Context, Placed, unpack};
use crate::base::simd::*;
use crate::solid::Source;
use crate::solid::aspect::{BYTE_STEPS, Patches};
use crate::solid::tone::{STEPS, tones};

parameters! {
    /// How far a tone may lie from the expected one.
    Tolerance {
        /// In the logarithm of brightness, which shading changes.
        brightness: f32 = 0.5,
        /// In chromaticity.
        hue: f32 = 0.045,
        /// As a share of the expected chromaticity, since cameras differ in saturation.
        saturation: f32 = 0.25,
    }
}

impl Tolerance {
    /// The squared distance of a tone from the expected one, in these tolerances.
    #[inline(always)]
    pub fn square<S: Simd>(&self, seen: [F<S>; 3], expected: [F<S>; 3]) -> F<S> {
        let [_, u, v] = expected;
        let (light, red, yellow) = (seen[0] - expected[0], seen[1] - u, seen[2] - v);
        // The inverse of the covariance hue² I + saturation² c c', by Sherman and Morrison.
        let (along, ratio) = (red.mul_add(u, yellow * v), (self.hue / self.saturation).powi(2));
        let excused = along * along * u.mul_add(u, v.mul_add(v, ratio)).approximate_recip();
        let chroma = red.mul_add(red, yellow * yellow) - excused;
        chroma.mul_add(self.hue.powi(-2), light * light * self.brightness.powi(-2))
    }

    /// From 1 for equal tones, through about a half at a distance of 1.3, to 0.
    #[inline(always)]
    pub fn agreement<S: Simd>(&self, seen: [F<S>; 3], expected: [F<S>; 3]) -> F<S> {
        let root = self.square(seen, expected).mul_add(0.25, 1.0).approximate_recip();
        root * root
    }

    #[inline(always)]
    pub fn widened(&self, factor: f32) -> Self {
        Self { brightness: self.brightness * factor, hue: self.hue * factor, ..*self }
    }
}

/// What the light and the camera do to the solid's tones.
#[derive(Clone, Copy)]
pub struct Light {
    /// The change of the solid's mean tone.
    pub offset: [f32; 3],
    /// The factors of the contrast in brightness and in chromaticity, and what a tone of 0 becomes.
    gains: [f32; 2],
    base: [f32; 3],
}

/// Sixteen points of the surface, and what the picture shows there.
#[derive(Clone, Copy)]
pub struct Sampled<S: Simd> {
    pub seen: [F<S>; 3],
    pub own: [F<S>; 3],
    /// 1 for a point, and 1 for a point within the picture.
    pub exists: F<S>,
    pub weight: F<S>,
    pub pixel: [F<S>; 2],
}

impl<S: Simd> Sampled<S> {
    #[inline(always)]
    pub fn new(simd: S, context: &Context, placed: &Placed, block: &Patches) -> Self {
        let pixel @ [x, y] = placed.project(simd, &block.points).pixel;
        let seen = tones(placed.image.read(&placed.image.locate(x, y)).colour);
        let exists = widen(simd, &block.weights) * BYTE_STEPS.recip();
        let ([light, red, yellow], chroma) =
            (unpack(simd, &block.tones, STEPS), f32::from(context.in_colour));
        let own = [light, red * chroma, yellow * chroma];
        Self { seen, own, exists, weight: exists * ones(placed.image.contains(x, y)), pixel }
    }
}

impl Light {
    /// The commonest change of the samples' tones, by mean shift from none.
    #[inline(always)]
    pub fn of<S: Simd>(
        simd: S,
        context: &Context,
        samples: &[Sampled<S>],
        tolerance: &Tolerance,
    ) -> Self {
        /// The light is taken to change nothing, with the weight of this share of the points.
        const PRIOR: f32 = 0.06;
        /// What holds each contrast as it is, as a variance of the solid's own tones.
        const RIDGE: [f32; 2] = [0.01, 4e-4];
        /// A contrast that could fall further would let any plain patch agree with any solid.
        const SLOPES: [f32; 2] = [-0.2, 0.9];
        let is_bare = context.solid.source == Source::Bare;
        let chroma = f32::from(context.in_colour);
        let mut light = Self { offset: [0.0; 3], gains: [1.0, chroma], base: [0.0; 3] };
        for factor in [if is_bare { 8.0 } else { 2.0 }, 1.4, 1.0] {
            let (tolerance, mut sums) = (tolerance.widened(factor), [splat(simd, 0.0); 11]);
            for &Sampled { seen, own, weight, .. } in samples {
                let weight = weight * tolerance.agreement(seen, light.on(own));
                for part in 0..3 {
                    let (change, weighted, kind) =
                        (seen[part] - own[part], own[part] * weight, part.min(1));
                    sums[part] = change.mul_add(weight, sums[part]);
                    sums[3 + part] += weighted;
                    sums[6 + kind] = weighted.mul_add(own[part], sums[6 + kind]);
                    sums[8 + kind] = weighted.mul_add(change, sums[8 + kind]);
                }
                sums[10] += weight;
            }
            let sums = totals(&sums);
            let (total, all) = (sums[10] + 1e-6, (LANES * samples.len()) as f32);
            let held = total + if is_bare { 0.0 } else { PRIOR * all };
            for (kind, parts) in [(0, 0..1), (1, 1..3)] {
                let (mut variance, mut covariance) = (sums[6 + kind], sums[8 + kind]);
                for part in parts.clone() {
                    variance -= sums[3 + part] * sums[3 + part] / total;
                    covariance -= sums[3 + part] * sums[part] / total;
                }
                let slope = (covariance / (variance.max(0.0) + RIDGE[kind] * all))
                    .clamp(SLOPES[0], SLOPES[1]);
                light.gains[kind] = (1.0 + slope) * if kind == 0 { 1.0 } else { chroma };
                for part in parts {
                    light.offset[part] = sums[part] / held;
                    light.base[part] = light.offset[part] - slope * sums[3 + part] / total;
                }
            }
        }
        light
    }

    /// The tone that is expected of a point with this tone of its own.
    #[inline(always)]
    pub fn on<S: Simd>(&self, [light, red, yellow]: [F<S>; 3]) -> [F<S>; 3] {
        let (Self { gains, base, .. }, chroma) = (self, self.gains[1]);
        [
            light.mul_add(gains[0], base[0]),
            red.mul_add(chroma, base[1]),
            yellow.mul_add(chroma, base[2]),
        ]
    }
}
