//! What ties a view's pixels to millimetres.
//!
//! A view that was shot through a lens, or at a slant to the plane that it lay on, is resampled before
//! it is learned. "The picture" here is the one that the core got, and variants share their source's.

use serde::{Deserialize, Serialize};

use crate::geometry::{Camera, Rigid};

/// The limit on any picture.
const MAX_PIXELS: u64 = 250_000_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    pub flat: Option<Flat>,
    /// The picture's pinhole camera, for a view of a solid whose pose is known.
    pub posed: Option<Shot>,
    /// The picture as the user gave it, if the core got a resampled one. Only Python reads it.
    pub original: Option<Original>,
}

/// A picture that faces a flat object squarely. The object's x and y are the picture's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flat {
    pub mm_per_pixel: f64,
    /// The pixel at the object's origin; `None` for the centre of the view's box.
    pub origin: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shot {
    pub camera: Camera,
    /// `camera_from_object`.
    pub pose: Rigid,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Original {
    pub camera: Camera,
    /// Takes a pixel of the resampled picture to its ray in that camera; row by row.
    pub rays: [[f64; 3]; 3],
    /// The width and height of the picture.
    pub size: [u32; 2],
    /// The outer edges of the view's box.
    pub frame: [f64; 4],
}

impl Placement {
    pub fn is_sound(&self) -> bool {
        self.flat.is_none_or(|flat| (1e-9..1e9).contains(&flat.mm_per_pixel))
            && self.posed.is_none_or(|shot| shot.camera.is_pinhole())
            && self.original.is_none_or(
                |Original { rays, size, frame: [x0, y0, x1, y1], .. }| {
                    (1..=MAX_PIXELS).contains(&(u64::from(size[0]) * u64::from(size[1])))
                        && x0 < x1
                        && y0 < y1
                        && nalgebra::Matrix3::from(rays).determinant() > 0.0
                },
            )
    }
}
