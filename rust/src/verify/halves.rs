//! The features of one half of the sectors, from weighted means over its blocks.
//!
//! `structure` is the mean gradient correlation of the textured blocks. The two patterns are Pearson
//! correlations of template `a` and scene `b` over the blocks, `cov(a, b) / sqrt(var(a) var(b))`,
//! with a little added to each variance so that a flat half gives 0.

use super::edges::Tally;
use super::features::Half;
use super::rated::{BlockPhotometry, Rated};
use super::sectors;
use crate::base::simd::*;

features! {
    /// Weighted sums over the blocks of one half.
    Sums {
        seen, core, texture,
        structure, fine_structure, similarity, flat, clutter, template_gradient, scene_gradient,
        shade, hue, rough_hue,
        a, b, aa, ab, bb,
        red_a, yellow_a, red_b, yellow_b, hue_aa, hue_ab, hue_bb,
    }
}

#[inline(always)]
pub(super) fn sum_half<S: Simd>(
    simd: S,
    rated: &[Rated<S>],
    bits: u8,
    photometry: &BlockPhotometry,
    noise: f32,
) -> Sums {
    let mut sums = [splat(simd, 0.0); Sums::NAMES.len()];
    for r in rated {
        let chosen = sectors::among(r.sector, bits);
        let (seen, core, texture) =
            (r.blocks.seen * chosen, r.blocks.core * chosen, r.texture * chosen);
        let [similarity, shade, hue] = r.under(photometry, noise);
        let ([aa, _, bb], [a, b], [template, scene]) = (r.blocks.products, r.bright, r.hues);
        let (square, flat) = (r.correlation.max(0.0) * r.correlation, core - texture);
        let clutter = bb
            / (aa
                .mul_add(photometry.contrast * photometry.contrast, r.floor(photometry, noise))
                .mul_add(3.0, bb));
        #[rustfmt::skip]
        let terms = [
            seen, core, texture,
            texture * r.correlation, texture * square * square, core * similarity, flat, flat * clutter, core * aa.sqrt(), core * bb.sqrt(),
            seen * shade, seen * hue, seen * r.rough_hue,
            seen * a, seen * b, seen * a * a, seen * a * b, seen * b * b,
            seen * template[0], seen * template[1], seen * scene[0], seen * scene[1],
            seen * template[0].mul_add(template[0], template[1] * template[1]),
            seen * template[0].mul_add(scene[0], template[1] * scene[1]),
            seen * scene[0].mul_add(scene[0], scene[1] * scene[1]),
        ];
        for k in 0..terms.len() {
            sums[k] += terms[k];
        }
    }
    bytemuck::cast(totals(&sums))
}

impl Sums {
    /// The half's features, and how much the template's brightness and hue vary.
    pub(super) fn features(&self, edges: &Tally) -> (Half, [f32; 2]) {
        let per_block = 1.0 / (self.seen + 1e-3);
        let [a, b, red_a, yellow_a, red_b, yellow_b] =
            [self.a, self.b, self.red_a, self.yellow_a, self.red_b, self.yellow_b]
                .map(|sum| sum * per_block);
        let (aa, bb) =
            ((self.aa * per_block - a * a).max(0.0), (self.bb * per_block - b * b).max(0.0));
        let hue_aa = (self.hue_aa * per_block - red_a * red_a - yellow_a * yellow_a).max(0.0);
        let hue_bb = (self.hue_bb * per_block - red_b * red_b - yellow_b * yellow_b).max(0.0);
        let hue_ab = self.hue_ab * per_block - red_a * red_b - yellow_a * yellow_b;
        let [inner, inner_near, outline, outline_near] = edges.shares();
        let half = Half {
            structure: self.structure / (self.texture + 0.5),
            fine_structure: self.fine_structure / (self.texture + 0.5),
            similarity: (self.similarity + 0.15) / (self.core + 0.5),
            clutter: (self.clutter + 0.15) / (self.flat + 0.5),
            shade: self.shade * per_block,
            hue: self.hue * per_block,
            rough_hue: self.rough_hue * per_block,
            shade_pattern: (self.ab * per_block - a * b) / ((aa + 9.0) * (bb + 1.0)).sqrt(),
            hue_pattern: hue_ab / ((hue_aa + 1e-4) * (hue_bb + 1e-4)).sqrt(),
            inner,
            inner_near,
            outline,
            outline_near,
            texture: self.texture.sqrt(),
        };
        (half, [aa.sqrt() / (a + 20.0), hue_aa.sqrt()])
    }
}

#[cfg(test)]
#[path = "halves_tests.rs"]
mod tests;
