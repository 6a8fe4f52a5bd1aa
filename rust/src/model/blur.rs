//! The blurs that drawings of a view allow for, as variances in square pixels.

/// Of a pyramid's level.
pub(super) const LEVEL: f32 = 0.66;
/// What a camera's picture lacks of that.
pub(super) const CAMERA_LACKS: f32 = 0.4;
/// Of a camera's picture.
pub(super) const CAMERA: f32 = LEVEL - CAMERA_LACKS;
/// What hides the squares of a template's chroma.
pub(super) const CHROMA_LACKS: f32 = 0.5;
/// What bilinear sampling adds on average.
pub(super) const BILINEAR: f32 = 1.0 / 6.0;
/// Of a sample from the level that suits it, in the sampling grid's pixels.
pub const SAMPLED: f32 = 0.745;
