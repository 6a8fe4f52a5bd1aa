//! How descriptors lie in memory, in a leaf and in a fan alike.

use crate::base::simd::LANES;

pub const MAX_AXES: usize = 2 * LANES;

/// Two axes of sixteen points, for a multiply-add of pairs. A block of points is a row per pair.
pub type Row = [[i16; 2]; LANES];
