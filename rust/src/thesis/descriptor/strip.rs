//! One channel of some rows of a picture, with the border repeated by a pixel.

use crate::base::simd::*;
use crate::image::Plane;
use crate::thesis::disc::Place;

pub struct Strip {
    pub signal: Plane,
    /// What a difference of colours is divided by. Other signals are divided by themselves.
    pub light: Option<Plane>,
    pub(super) top: i32,
}

impl Strip {
    /// Where a pixel of the picture lies in the planes' values.
    #[inline(always)]
    pub fn index(&self, [x, y]: Place) -> usize {
        (y - self.top) as usize * self.signal.stride + (x + 1) as usize
    }

    /// Pixel differences along x and y (3.1), for sixteen pixels from `index` on.
    #[inline(always)]
    pub fn gradients<S: Simd>(&self, simd: S, index: usize) -> [F<S>; 2] {
        let Plane { values, stride, .. } = &self.signal;
        [
            load(simd, values, index + 1) - load(simd, values, index - 1),
            load(simd, values, index + stride) - load(simd, values, index - stride),
        ]
    }
}
