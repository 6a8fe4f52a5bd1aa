//! Colour as a *tone*: the logarithm of its brightness, and its chromaticity.
//!
//! Shading and exposure add to the first, and the colour of the light adds to the other two.

use crate::base::simd::*;
use crate::image::brightness;

/// Below about this level a colour fades to grey, since noise would rule it.
pub const DARK: f32 = 12.0;
/// A tone is stored as signed bytes of these steps per unit.
pub const STEPS: [f32; 3] = [48.0, 160.0, 160.0];
/// The brightness whose tone is 0.
const MIDDLE: f32 = 64.0;

/// From luma and the opponent channels.
pub fn tone([luma, red, yellow]: [f32; 3]) -> [f32; 3] {
    let level = (2.0 * (red * red + yellow * yellow) + luma * luma).sqrt() + DARK;
    [(level / MIDDLE).ln(), red / level, yellow / level]
}

#[inline(always)]
pub fn tones<S: Simd>(colour: [F<S>; 3]) -> [F<S>; 3] {
    let level = brightness(colour) + DARK;
    let inverse = level.approximate_recip();
    // A float's bits are a straight line through its logarithm, and a parabola mends the rest.
    let line =
        level.bitcast::<i32x16<S>>().to_float::<F<S>>().mul_add(1.0 / (1 << 23) as f32, -127.0);
    let part = line - line.floor();
    let log2 = (part - part * part).mul_add(0.3466, line) - MIDDLE.log2();
    [log2 * std::f32::consts::LN_2, colour[1] * inverse, colour[2] * inverse]
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_vector_form_agrees(rgb in proptest::array::uniform3(0f32..255.0)) {
        let colour = crate::image::opponent(rgb);
        let got = vectorised!(simd => tones(colour.map(|value| splat(simd, value))).map(|lanes| lanes[0]));
        proptest::prop_assert!((0..3).all(|at| (got[at] - tone(colour)[at]).abs() < 0.01));
    }
}
