//! What a camera's plane says of a flat object of known size: its scale at every place.
//!
//! A patch of a plane at the distance `d` from a pinhole camera, and at the depth `z`, shows at
//! `fx fy d / z^3` square pixels for each square millimetre.

use crate::geometry::{Camera, Point};
use crate::model::View;

/// By this share an instance may seem larger or smaller than the plane implies: the top of a part
/// 20 mm high does at half a metre.
pub const SIZE_TOLERANCE: f32 = 0.04;

/// Scene pixels per pixel of the view, where it lies on the plane at a place of the picture. It is
/// 0 beyond the horizon, and `None` without a plane or a size.
#[inline]
pub fn scale_on_plane(camera: &Camera, view: &View, place: Point) -> Option<f32> {
    let (plane, flat) = (camera.plane.as_ref()?, view.flat()?);
    let normal = plane.rotation.column(2);
    let distance = normal.dot(&plane.translation);
    let nearness = normal.dot(&camera.unproject(place.map(f64::from))) / distance;
    let area = camera.matrix.m11 * camera.matrix.m22 * distance.abs() * nearness.powi(3);
    Some((area.max(0.0).sqrt() * flat.mm_per_pixel) as f32)
}
