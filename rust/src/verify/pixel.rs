//! Reading and comparing colours in planes of luma and chroma. A pixel is named by its place in the
//! planes' values. Planes of a grey picture may lack their chroma, which then reads as 0.

use crate::base::simd::*;
use crate::base::statistics::median;
use crate::image::gradients::differences;
use crate::image::{Plane, Planes};

pub type Colour = [f32; 3];

#[inline(always)]
pub fn colour([luma, red, yellow]: &Planes, at: usize) -> Colour {
    if red.is_absent() {
        return [luma.values[at], 0.0, 0.0];
    }
    [luma.values[at], red.values[at], yellow.values[at]]
}

#[inline(always)]
pub fn colours<S: Simd>(simd: S, [luma, red, yellow]: &Planes, at: usize) -> [F<S>; 3] {
    if red.is_absent() {
        return [load(simd, &luma.values, at), splat(simd, 0.0), splat(simd, 0.0)];
    }
    [load(simd, &luma.values, at), load(simd, &red.values, at), load(simd, &yellow.values, at)]
}

/// How many of the planes are there.
#[inline(always)]
pub fn channels(planes: &Planes) -> usize {
    if planes[1].is_absent() { 1 } else { 3 }
}

/// The median of each channel over some pixels.
pub fn median_colour(planes: &Planes, pixels: &[usize]) -> Colour {
    let of = |plane: &Plane| median(pixels.iter().map(|&at| plane.values[at]));
    planes.each_ref().map(|plane| if plane.is_absent() { 0.0 } else { of(plane) })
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
    if planes[1].is_absent() {
        let [x, y] = differences(simd, &planes[0].values, at, stride);
        return x.mul_add(x, y * y) * 0.25;
    }
    let across = gaps(colours(simd, planes, at + 1), colours(simd, planes, at - 1));
    (across + gaps(colours(simd, planes, at + stride), colours(simd, planes, at - stride))) * 0.25
}
