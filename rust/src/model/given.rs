//! A view as the caller gives it.

use crate::image::Pixels;

pub struct Given<'a> {
    pub name: &'a str,
    /// Names the view in error messages.
    pub label: &'a str,
    pub pixels: Pixels<'a>,
    /// One flag for each pixel. Without it, the whole picture is the object.
    pub mask: Option<&'a [bool]>,
    pub viewpoint: [f32; 2],
}
