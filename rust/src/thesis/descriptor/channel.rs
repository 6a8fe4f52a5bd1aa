//! The three channels in which Parks describes a window: colours (section 5.6), or encodings of
//! the grey picture (section 7.2).

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::encoding::Encoding;
use super::strip::Strip;
use crate::image::{LUMA, Plane};

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Space {
    Rgb,
    Opponent,
    Descriptors,
}

#[derive(Clone, Copy)]
pub struct Channel {
    pub name: &'static str,
    pub encoding: Encoding,
    /// The signal's share of red, green and blue.
    mix: [f32; 3],
}

impl Space {
    pub fn channels(self, encoding: Encoding) -> [Channel; 3] {
        let colour = |(name, mix)| Channel { name, encoding, mix };
        let grey = |encoding| Channel { name: "grey", encoding, mix: LUMA };
        match self {
            Self::Rgb => {
                [("red", [1.0, 0.0, 0.0]), ("green", [0.0, 1.0, 0.0]), ("blue", [0.0, 0.0, 1.0])]
                    .map(colour)
            }
            Self::Opponent => {
                [("grey", LUMA), ("red-green", [1.0, -1.0, 0.0]), ("yellow-blue", [0.5, 0.5, -1.0])]
                    .map(colour)
            }
            Self::Descriptors => [Encoding::Pca, Encoding::GradientPca, Encoding::Gloh].map(grey),
        }
    }
}

impl Channel {
    pub fn strip(&self, rgb: &[Plane; 3], rows: RangeInclusive<i32>) -> Strip {
        let signed = self.mix.iter().any(|&share| share < 0.0);
        let light = signed.then(|| mixed(rgb, LUMA, &rows));
        Strip { signal: mixed(rgb, self.mix, &rows), light, top: rows.start() - 1 }
    }
}

fn mixed(rgb: &[Plane; 3], mix: [f32; 3], rows: &RangeInclusive<i32>) -> Plane {
    let (width, last) = (rgb[0].width, rgb[0].height as i32 - 1);
    let mut plane = Plane::new(width + 2, (rows.end() - rows.start() + 3) as usize);
    for (y, from) in (rows.start() - 1..=rows.end() + 1).enumerate() {
        let [red, green, blue] =
            rgb.each_ref().map(|p| &p.values[from.clamp(0, last) as usize * p.stride..][..width]);
        let row = &mut plane.row_mut(y)[..width + 2];
        for x in 0..width {
            row[x + 1] = mix[0] * red[x] + mix[1] * green[x] + mix[2] * blue[x];
        }
        (row[0], row[width + 1]) = (row[1], row[width]);
    }
    plane
}
