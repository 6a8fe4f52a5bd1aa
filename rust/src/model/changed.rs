//! The picture and the mask from which a [`Variant`] is learned.

use super::{Given, Variant};
use crate::base::memory;
use crate::image::{Pixels, Values};

pub struct Changed {
    variant: Variant,
    values: OwnedValues,
    mask: Option<Vec<bool>>,
}

enum OwnedValues {
    U8(Vec<u8>),
    U16(Vec<u16>),
    F32(Vec<f32>),
}

impl Changed {
    /// One for each variant that the view asks for.
    pub fn all(view: &Given) -> Vec<Self> {
        view.either.combinations().map(|variant| Self::new(view, variant)).collect()
    }

    fn new(view: &Given, variant: Variant) -> Self {
        let Pixels { values, width, channels, .. } = view.pixels;
        let layout = [width, channels];
        let values = match values {
            Values::U8(values) => OwnedValues::U8(changed(values, layout, variant, |v| !v)),
            Values::U16(values) => {
                // A camera may fill only the lowest 10 or 12 of the bits.
                let bits = (view.pixels.peak() as u32 + 1).next_power_of_two().max(256);
                let white = (bits - 1) as u16;
                OwnedValues::U16(changed(values, layout, variant, |v| white.saturating_sub(v)))
            }
            Values::F32(values) => {
                let white = view.pixels.peak().max(1.0);
                OwnedValues::F32(changed(values, layout, variant, |v| white - v))
            }
        };
        let mask = view.mask.map(|mask| changed(mask, [width, 1], variant, |flag| flag));
        Self { variant, values, mask }
    }

    /// As if it had been given in place of `source`.
    pub fn as_given<'a>(&'a self, source: &Given<'a>) -> Given<'a> {
        let values = match &self.values {
            OwnedValues::U8(values) => Values::U8(values),
            OwnedValues::U16(values) => Values::U16(values),
            OwnedValues::F32(values) => Values::F32(values),
        };
        let flip = |x: usize| source.pixels.width.saturating_sub(x);
        let moved = |frame @ [left, top, right, bottom]: [usize; 4]| {
            if self.variant.mirrored { [flip(right), top, flip(left), bottom] } else { frame }
        };
        Given {
            frame: source.frame.map(moved),
            pixels: Pixels { values, ..source.pixels },
            mask: self.mask.as_deref(),
            variant: Variant { whole: source.variant.whole, ..self.variant },
            ..*source
        }
    }
}

fn changed<T: Copy>(
    values: &[T],
    [width, channels]: [usize; 2],
    variant: Variant,
    invert: impl Fn(T) -> T,
) -> Vec<T> {
    let mut copy = memory::concat(&[values]);
    if variant.inverted {
        copy.iter_mut().for_each(|value| *value = invert(*value));
    }
    if variant.mirrored {
        for row in copy.chunks_exact_mut(width * channels) {
            row.reverse();
            row.chunks_exact_mut(channels).for_each(<[T]>::reverse);
        }
    }
    copy
}
