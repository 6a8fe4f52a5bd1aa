//! How well each block of the scene agrees with the template's, before and after the photometry is known.
//!
//! Before, the gradient correlation of template and scene over one block is
//! `sum(g_t . g_s) / (|g_t| |g_s|)`. After, with the fitted contrast `c`, their similarity is
//! `(2 c sum(g_t . g_s) + f) / (c² |g_t|² + |g_s|² + f)`, where the floor `f` is what noise explains.
//! This is the contrast and structure term of SSIM (Wang and others, 2004), on gradients.

use super::blocks::Blocks;
use super::sectors;
use crate::base::simd::*;
use crate::geometry::Transform;
use crate::image::{brightness, chromaticity};

/// Levels per pixel at which a block of the template counts as half textured.
const TEXTURE: f32 = 3.0;

/// How the scene's brightness, gradients and hue relate to the template's.
pub(super) struct BlockPhotometry {
    pub gain: f32,
    pub contrast: f32,
    pub tint: [f32; 2],
    /// The template's mean hue.
    pub hue: [f32; 2],
}

/// Sixteen blocks, with what can be said of them before the photometry is known.
#[derive(Clone, Copy)]
pub(super) struct Rated<S: Simd> {
    pub blocks: Blocks<S>,
    pub at: [F<S>; 2],
    pub sector: i32x16<S>,
    pub texture: F<S>,
    pub correlation: F<S>,
    /// The template's and the scene's.
    pub bright: [F<S>; 2],
    pub hues: [[F<S>; 2]; 2],
    pub rough_hue: F<S>,
}

impl<S: Simd> Rated<S> {
    #[inline(always)]
    pub(super) fn new(
        blocks: &Blocks<S>,
        units_from_grid: &Transform,
        extent: [f32; 2],
        in_colour: bool,
        noise: f32,
    ) -> Self {
        let (x, y) = units_from_grid.apply_lanes(blocks.centre[0], blocks.centre[1]);
        let ([aa, ab, bb], zero) = (blocks.products, splat(x.token(), 0.0));
        let (bright, hues) = if in_colour {
            (
                [brightness(blocks.template), brightness(blocks.scene)],
                [chromaticity(blocks.template, 8.0), chromaticity(blocks.scene, 4.0)],
            )
        } else {
            ([blocks.template[0], blocks.scene[0]], [[zero; 2]; 2])
        };
        Self {
            blocks: *blocks,
            at: [x, y],
            sector: sectors::sector(x, y, extent),
            texture: blocks.core * aa / (aa + TEXTURE * TEXTURE),
            correlation: ab / ((aa + 0.1) * (bb + 0.1 * noise * noise)).sqrt(),
            bright,
            hues,
            rough_hue: hue_agreement(hues, [0.0; 2], 0.09),
        }
    }

    /// The agreements of gradients, of brightness and of hue, under a photometry.
    #[inline(always)]
    pub(super) fn under(&self, photometry: &BlockPhotometry, noise: f32) -> [F<S>; 3] {
        let ([aa, ab, bb], [template, scene]) = (self.blocks.products, self.bright);
        let (contrast, floor) = (photometry.contrast, self.floor(photometry, noise));
        let error = (scene - template * photometry.gain)
            / (template.mul_add(photometry.gain, scene) + 12.0);
        [
            ab.mul_add(2.0 * contrast, floor) / (aa.mul_add(contrast * contrast, bb) + floor),
            agreement(error * error, 0.06),
            hue_agreement(self.hues, photometry.tint, 0.03),
        ]
    }

    /// The squared gradient that noise and small changes of light explain.
    #[inline(always)]
    pub(super) fn floor(&self, photometry: &BlockPhotometry, noise: f32) -> F<S> {
        let gradient = self.bright[1].mul_add(0.008, photometry.contrast.min(photometry.gain));
        gradient.mul_add(gradient, 2.0 * noise * noise)
    }
}

/// Strong colours vary more between cameras, so the `width` grows with the saturation.
#[inline(always)]
pub(super) fn hue_agreement<S: Simd>(
    [template, scene]: [[F<S>; 2]; 2],
    tint: [f32; 2],
    width: f32,
) -> F<S> {
    let (red, yellow) = (scene[0] - template[0] - tint[0], scene[1] - template[1] - tint[1]);
    agreement(
        red.mul_add(red, yellow * yellow)
            / template[0].mul_add(template[0], template[1] * template[1]).mul_add(8.0, 1.0),
        width,
    )
}
