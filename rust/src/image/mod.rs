//! Pictures: the caller's pixels, the packed images that the stages sample, and their pyramid.
//!
//! Colours are held as luma and two opponent channels, in levels from 0 to 255 of the picture's
//! brightest value, so that its overall gain and bit depth make no difference.

pub mod bytes;
pub mod gradients;
pub mod lens;
mod levels;
pub mod morphology;
mod packed;
mod pixels;
mod plane;
mod pyramid;
pub mod refresh;
mod region;
mod resize;
mod scene;

pub use packed::{Image, Located, Sample};
pub use pixels::{Pixels, Values, white};
pub use plane::{Plane, Planes};
pub use pyramid::Pyramid;
pub use region::Region;
pub use resize::Spacing;
pub use scene::Scene;

use std::ops::{Add, Mul, Sub};

use crate::base::simd::*;

/// The shares of red, green and blue with which cameras and libraries make grey (ITU-R BT.601).
pub const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

/// Luma, red less green, and yellow less blue.
#[inline(always)]
pub fn opponent<T>([r, g, b]: [T; 3]) -> [T; 3]
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<f32, Output = T>,
{
    [g + (r - g) * LUMA[0] + (b - g) * LUMA[2], (r - g) * 0.5, (r + g) * 0.25 - b * 0.5]
}

/// [`opponent`] after a gain. What is then brighter than `white` is cut off, or a blur would spread it far.
#[inline(always)]
pub fn exposed([r, g, b]: [f32; 3], gain: f32, white: f32) -> [f32; 3] {
    let level = |value: f32| if value * gain < white { value * gain } else { white };
    opponent([level(r), level(g), level(b)])
}

/// The inverse of [`opponent`].
#[inline(always)]
pub fn rgb<T>([luma, red, yellow]: [T; 3]) -> [T; 3]
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<f32, Output = T>,
{
    let (red_less_green, blue_less_green) = (red * 2.0, red - yellow * 2.0);
    let green = luma - red_less_green * LUMA[0] - blue_less_green * LUMA[2];
    [green + red_less_green, green, green + blue_less_green]
}

/// Luma, raised for strong colours so that a deep blue does not count as black.
#[inline(always)]
pub fn brightness<S: Simd>([luma, red, yellow]: [F<S>; 3]) -> F<S> {
    red.mul_add(red, yellow * yellow).mul_add(2.0, luma * luma).sqrt()
}

/// Colour without its brightness. It fades to grey below the level `dark`, where noise would rule.
#[inline(always)]
pub fn chromaticity<S: Simd>(colour: [F<S>; 3], dark: f32) -> [F<S>; 2] {
    let norm = (brightness(colour) + dark).recip();
    [colour[1] * norm, colour[2] * norm]
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn colours_convert_both_ways(colour in [0f32..255.0, 0f32..255.0, 0f32..255.0]) {
        let back = rgb(opponent(colour));
        proptest::prop_assert!((0..3).all(|c| (back[c] - colour[c]).abs() < 1e-3));
    }
}
