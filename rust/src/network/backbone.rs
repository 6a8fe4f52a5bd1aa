//! The first layers, which turn a small picture into features of its edges, print and shapes.
//!
//! They are the stem and two blocks of ResNet-18 (He and others, 2016), as fitted to ImageNet, in 46
//! million multiply-adds. `training/network/backbone.py` is this file's twin.

use std::cell::Cell;

use super::Output::{Linear, Rectified, Residual};
use super::{Convolution, Map, layers};
use crate::base::lazy::Lazy;
use crate::base::simd::*;
use crate::base::threads::with_scratch;

pub const SIDE: usize = 64;
/// The channels of the maps of [`Features`].
pub const CHANNELS: usize = 4;
const FINE: usize = 64;
const COARSE: usize = 128;
pub const TEXTURE: usize = 64;

pub struct Features {
    /// Red, green and blue from 0 to 1, and then 1; or four zeros where the colour is unknown.
    pub pixels: Map,
    /// At a quarter and at an eighth of the picture's resolution.
    pub fine: Map,
    pub coarse: Map,
    /// The principal components of `coarse`.
    pub textures: Map,
    stem: Map,
    within_fine: Map,
    within_coarse: Map,
}

struct Backbone {
    stem: Convolution,
    fine: [Convolution; 2],
    coarse: [Convolution; 2],
    shortcut: Convolution,
    texture: Convolution,
}

/// Lets `read` read the features of the picture that `draw` makes, by writing all of a map.
pub fn with_features<R>(draw: impl FnOnce(&mut Map), read: impl FnOnce(&mut Features) -> R) -> R {
    static BACKBONE: Lazy<Backbone> = Lazy::new(Backbone::compiled_in);
    thread_local!(static FEATURES: Cell<Option<Box<Features>>> = Cell::default());
    with_scratch(&FEATURES, |features| {
        let features = features.get_or_insert_with(|| {
            Box::new(Features {
                pixels: Map::zeros(SIDE, CHANNELS),
                fine: Map::zeros(SIDE / 4, FINE),
                coarse: Map::zeros(SIDE / 8, COARSE),
                textures: Map::zeros(SIDE / 8, TEXTURE),
                stem: Map::zeros(SIDE / 2, FINE),
                within_fine: Map::zeros(SIDE / 4, FINE),
                within_coarse: Map::zeros(SIDE / 8, COARSE),
            })
        });
        draw(&mut features.pixels);
        vectorised!(simd => BACKBONE.run(simd, features));
        read(features)
    })
}

impl Backbone {
    fn compiled_in() -> Self {
        let layer = layers(include_bytes!("../../data/backbone.safetensors"));
        Self {
            stem: layer("stem"),
            fine: ["fine_a", "fine_b"].map(&layer),
            coarse: ["coarse_a", "coarse_b"].map(&layer),
            shortcut: layer("shortcut"),
            texture: layer("texture"),
        }
    }

    #[simd]
    fn run<S: Simd>(&self, simd: S, features: &mut Features) {
        let Features { pixels, fine, coarse, textures, stem, within_fine, within_coarse } =
            features;
        self.stem.apply(simd, pixels, stem, Linear);
        fine.pool(simd, stem);
        self.fine[0].apply(simd, fine, within_fine, Rectified);
        self.fine[1].apply(simd, within_fine, fine, Residual);
        self.shortcut.apply(simd, fine, coarse, Linear);
        self.coarse[0].apply(simd, fine, within_coarse, Rectified);
        self.coarse[1].apply(simd, within_coarse, coarse, Residual);
        self.texture.apply(simd, coarse, textures, Linear);
    }
}
