//! What every format version stores of a view, beside its contours and templates.

use super::{Shape, Variant};

pub(super) struct Record {
    pub object: u32,
    pub viewpoint: [f32; 2],
    pub variant: Variant,
    pub shape: Shape,
}
