//! The features that one comparison of a template with the scene gives to the classifiers.

use super::null_hypothesis::NullTest;

/// What distortion costs a view's fit: the nearest view needs the least.
const ANISOTROPY_COST: f32 = 0.3;

features! {
    /// Agreements over one half of the sectors, mostly from 0 to 1.
    Half {
        /// The correlation of gradients, where the template has any.
        structure,
        /// That correlation's fourth power, which only a close match reaches.
        fine_structure,
        /// The agreement of gradients in magnitude as well as direction, flat places included.
        similarity,
        /// Gradients in the scene where the template is flat.
        clutter,
        /// The agreement of brightness, after the fitted gain.
        shade,
        /// The agreement of hue: a strict one after the fitted tint, and a lenient one before it.
        hue,
        rough_hue,
        /// The correlations of brightness and of hue over the blocks.
        shade_pattern,
        hue_pattern,
        /// The shares of inner and outline edges that are met exactly, and anywhere in reach.
        inner,
        inner_near,
        outline,
        outline_near,
        /// The number of textured blocks, as a root.
        texture,
    }
}

features! {
    /// The context in which the halves' features are read.
    Whole {
        /// The quality of the best sector, of the third and sixth, and of the worst.
        first,
        third,
        sixth,
        last,
        /// The root of the number of blocks whose structure matches closely.
        evidence,
        /// The roots of the template's numbers of edges.
        inner_count,
        outline_count,
        /// The outline's strength, against the scene's gradients inside the object.
        outline_contrast,
        /// How much brightness and hue vary in the template's better half, and its saturation.
        variation,
        saturation,
        hue_variation,
        /// The fitted photometry: the change of hue, across the template's own and along it, and the
        /// logarithms of the gain and of the contrast beyond the gain.
        tint_across,
        tint_along,
        log_gain,
        log_contrast,
        /// How much that gain changes over the object.
        unevenness,
        in_colour,
        in_frame,
        /// The scene's noise, against the template's texture.
        noise,
        /// Scene pixels per template pixel, as a logarithm, up to 0.
        log_resolution,
        anisotropy,
    }
}

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Comparison {
    pub best: Half,
    pub rest: Half,
    pub whole: Whole,
    pub null_test: NullTest,
}

impl Comparison {
    /// Of one comparison at each of these resolutions.
    pub fn names(resolutions: &[&str]) -> Vec<String> {
        let parts = [
            ("best_", Half::NAMES),
            ("rest_", Half::NAMES),
            ("", Whole::NAMES),
            ("", NullTest::NAMES),
        ];
        let mut names = Vec::new();
        for resolution in resolutions {
            for (half, part) in parts {
                names.extend(part.iter().map(|name| format!("{resolution}_{half}{name}")));
            }
        }
        names
    }

    pub fn row(&self) -> &[f32] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    /// A smooth measure of the fit, from 0 to 1, for choosing among the views of one object.
    pub fn fit(&self) -> f32 {
        let half = |h: &Half| {
            2.0 * h.similarity
                + h.structure
                + h.fine_structure
                + h.shade
                + h.hue
                + h.inner
                + h.outline
        };

        (half(&self.best) + half(&self.rest)) / 16.0 - ANISOTROPY_COST * self.whole.anisotropy
    }
}
