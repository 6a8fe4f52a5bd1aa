//! The hidden copies of a view that let it be found mirrored, light for dark, or with its ground.
//!
//! A variant is a row of the gallery like any other, learned from a changed copy of the picture. It
//! follows its source row at once. The search needs to know little of it: [`super::Numbering`]
//! reports it as its source.

use nalgebra::Matrix2;

use crate::geometry::Transform;

/// How a row's picture differs from the one that was given. The default is that picture itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Variant {
    /// Left for right, as a flat part looks on its other face.
    pub mirrored: bool,
    /// Each channel is taken from white, as in a photographic negative.
    pub inverted: bool,
    /// All of the box is learned, where the source has only the estimated foreground.
    pub whole: bool,
}

impl Variant {
    pub fn is_source(self) -> bool {
        self == Self::default()
    }

    /// Every combination of one or more of these changes to the picture.
    pub(super) fn combinations(self) -> impl Iterator<Item = Self> {
        let choices = |allowed: bool| [false].into_iter().chain(allowed.then_some(true));
        let all = choices(self.inverted).flat_map(move |inverted| {
            choices(self.mirrored).map(move |mirrored| Self { mirrored, inverted, whole: false })
        });
        all.filter(|variant| !variant.is_source())
    }

    /// From the picture that was given to this variant's, which is `width` pixels wide.
    pub fn picture_from_given(self, width: u32) -> Transform {
        let (sign, shift) = if self.mirrored { (-1.0, width as f32 - 1.0) } else { (1.0, 0.0) };
        Transform::affine(Matrix2::new(sign, 0.0, 0.0, 1.0), [shift, 0.0])
    }
}
