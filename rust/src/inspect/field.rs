//! The direction of the edges at each pixel, whatever their colour, contrast and sign.
//!
//! With the structure tensor `J` summed over the channels, the field is
//! `(Jxx - Jyy, 2 Jxy) / (Jxx + Jyy + weak²)`: a vector at twice the gradient's angle (Granlund,
//! 1978), of length 1 on a clear edge and 0 on plain ground. A part in another colour or under another
//! light has nearly the same field, which is why parts are sought by it.

use super::grid::{gaussian, smoothed};
use crate::base::simd::*;
use crate::image::{Plane, Planes};

/// An edge of this many levels per pixel counts half.
const WEAK: f32 = 3.0;
/// The standard deviation, in pixels, of what counts as soft.
const SOFT: f32 = 1.5;
const WINDOW: [f32; 2] = [0.5, 0.25];

pub type Field = [Plane; 2];

#[simd]
pub fn field<S: Simd>(simd: S, picture: &Planes) -> Field {
    let Plane { width, height, stride, .. } = picture[0];
    // Soft shadows and uneven light are taken out first.
    let picture = picture.each_ref().map(|plane| {
        let mut detail = smoothed(simd, plane, gaussian::<4>(SOFT));
        detail
            .values
            .iter_mut()
            .zip(plane.values.iter())
            .for_each(|(soft, own)| *soft = own - *soft);
        detail
    });
    let (mut tensor, zero) = ([(); 3].map(|()| Plane::new(width, height)), splat(simd, 0.0));
    for y in 1..height.max(1) - 1 {
        for x in (0..width).step_by(LANES) {
            let (at, column) = (y * stride + x, ramp(simd) + x as f32);
            let inside = ones(column.simd_gt(0.0) & column.simd_lt(width as f32 - 1.0)) * 0.5;
            let [mut xx, mut xy, mut yy] = [zero; 3];
            for Plane { values, .. } in &picture {
                let across = (load(simd, values, at + 1) - load(simd, values, at - 1)) * inside;
                let down =
                    (load(simd, values, at + stride) - load(simd, values, at - stride)) * inside;
                (xx, xy, yy) =
                    (across.mul_add(across, xx), across.mul_add(down, xy), down.mul_add(down, yy));
            }
            store(xx - yy, &mut tensor[0].values, at);
            store(xy + xy, &mut tensor[1].values, at);
            store(xx + yy, &mut tensor[2].values, at);
        }
    }
    let energy = smoothed(simd, &tensor[2], WINDOW);
    let mut field = [smoothed(simd, &tensor[0], WINDOW), smoothed(simd, &tensor[1], WINDOW)];
    for at in (0..stride * height).step_by(LANES) {
        let norm = (load(simd, &energy.values, at) + WEAK * WEAK).recip();
        for plane in &mut field {
            store(load(simd, &plane.values, at) * norm, &mut plane.values, at);
        }
    }
    field
}

/// A field without its details: a thread or a comb is then one even stretch, wherever its teeth are.
#[inline(always)]
pub fn pooled<S: Simd>(simd: S, field: &Field) -> Field {
    /// The standard deviation, in pixels of one unit.
    const SIGMA: f32 = 3.0;
    [
        smoothed(simd, &field[0], gaussian::<8>(SIGMA)),
        smoothed(simd, &field[1], gaussian::<8>(SIGMA)),
    ]
}

pub fn strength([cos, sin]: &Field, at: (usize, usize)) -> f32 {
    (cos[at] * cos[at] + sin[at] * sin[at]).sqrt()
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_field_has_twice_the_angle_whatever_the_colour(angle in 0f32..6.3, channel in 0usize..3, slope in 60f32..120.0) {
        let (sin, cos) = angle.sin_cos();
        let ramp = |c: usize| Plane::from_fn(25, 15, |x, y| f32::from(c == channel) * slope * (cos * (x as f32 - 17.0) + sin * (y as f32 - 7.0)).tanh());
        let got = vectorised!(simd => field(simd, &[0, 1, 2].map(ramp))).map(|plane| plane[(17, 7)]);
        proptest::prop_assert!(crate::geometry::distance(got, [(2.0 * angle).cos(), (2.0 * angle).sin()]) < 0.25);
    }
}
