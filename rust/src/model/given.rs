//! A view as the caller gives it.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Placement, Variant};
use crate::base::memory;
use crate::image::Pixels;

#[derive(Clone, Copy)]
pub struct Given<'a> {
    /// A view without a name is a negative.
    pub name: Option<&'a str>,
    /// Names the view in error messages.
    pub label: &'a str,
    pub pixels: Pixels<'a>,
    /// One flag for each pixel. Its edge is the object's outline.
    pub mask: Option<&'a [bool]>,
    /// The first column and row of a box around the object, and those just past its last. It is
    /// learned as a crop of those pixels would be, so its edge is no outline.
    pub frame: Option<[usize; 4]>,
    /// Whether nobody has said which pixels of the box or the picture are the object. All of them
    /// are then learned, and a mask gives only the outline that is reported.
    pub is_unmarked: bool,
    pub viewpoint: [f32; 2],
    pub placement: Option<&'a Arc<Placement>>,
    /// The changes under which the view is to be found too.
    pub either: Variant,
    /// The changes that `pixels` and `mask` have had.
    pub variant: Variant,
}

impl<'a> Given<'a> {
    /// Without a mask that is only an outline.
    pub fn learned(&self) -> Self {
        Self { mask: self.mask.filter(|_| !self.is_unmarked), ..*self }
    }

    /// The box, or else the whole picture.
    pub fn region(&self) -> [usize; 4] {
        self.frame.unwrap_or([0, 0, self.pixels.width, self.pixels.height])
    }

    /// The mask, or else the box as one.
    pub fn flags(&self) -> Option<Cow<'a, [bool]>> {
        let Pixels { width, height, .. } = self.pixels;
        let of_box = |[left, top, right, bottom]: [usize; 4]| {
            let mut flags = memory::zeros(width * height);
            (top..bottom).for_each(|y| flags[y * width..][left..right].fill(true));
            Cow::Owned(flags)
        };
        self.mask.map(Cow::Borrowed).or_else(|| self.frame.map(of_box))
    }

    /// Whether the mask and the box fit the picture.
    pub fn is_sound(&self) -> bool {
        let ([left, top, right, bottom], Pixels { width, height, .. }) =
            (self.region(), self.pixels);
        (left < right && right <= width && top < bottom && bottom <= height)
            && self.mask.is_none_or(|mask| mask.len() == width * height)
    }
}
