//! Reading and comparing colours in planes of luma and chroma. A pixel is named by its place in the
//! planes' values.

use crate::base::simd::*;
use crate::image::Planes;

pub type Colour = [f32; 3];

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
pub fn gap(a: Colour, b: Colour) -> f32 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)
}

#[inline(always)]
pub fn gaps<S: Simd>(a: [F<S>; 3], b: [F<S>; 3]) -> F<S> {
    let [luma, red, yellow] = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    luma.mul_add(luma, red.mul_add(red, yellow * yellow))
}

/// The squared gradient of all the channels together.
#[inline(always)]
pub fn steepness<S: Simd>(simd: S, planes: &Planes, at: usize) -> F<S> {
    let stride = planes[0].stride;
    let across = gaps(colours(simd, planes, at + 1), colours(simd, planes, at - 1));
    (across + gaps(colours(simd, planes, at + stride), colours(simd, planes, at - stride))) * 0.25
}
