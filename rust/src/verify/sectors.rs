//! Eight sectors around an object's centre. Evidence is summed by sector, so that the half in plain
//! sight can be scored apart from the half that may be hidden.

use crate::base::simd::*;

pub const SECTORS: usize = 8;

/// The sector of each point, given in units, of a box with this extent.
#[inline(always)]
pub fn sector<S: Simd>(x: F<S>, y: F<S>, [width, height]: [f32; 2]) -> i32x16<S> {
    let steep = (y.abs() * width).simd_gt(x.abs() * height);
    ones(x.simd_gt(0.0)).mul_add(4.0, ones(y.simd_gt(0.0)).mul_add(2.0, ones(steep))).to_int()
}

/// Adds each lane's values to the sums of its sector.
#[inline(always)]
pub fn add<S: Simd, const N: usize>(
    sums: &mut [[F<S>; N]; SECTORS],
    sectors: i32x16<S>,
    values: [F<S>; N],
) {
    for (index, sums) in sums.iter_mut().enumerate() {
        let here = sectors.simd_eq(index as i32);
        for k in 0..N {
            sums[k] = here.select(sums[k] + values[k], sums[k]);
        }
    }
}

/// 1 in the lanes whose sector has its bit set.
#[inline(always)]
pub fn among<S: Simd>(sectors: i32x16<S>, bits: u8) -> F<S> {
    ((i32x16::splat(sectors.token(), bits.into()) >> sectors) & 1).to_float()
}
