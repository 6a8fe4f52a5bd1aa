//! What the small networks are made of: their layers, their weights, and the backbone that they share.
//!
//! `training/network/` makes the weights, and holds each network's twin.

mod backbone;
mod convolution;
mod map;
mod products;
#[cfg(test)]
pub mod twins;
mod weights;

pub use backbone::{CHANNELS, Features, SIDE, TEXTURE, with_features};
pub use convolution::{Convolution, Output};
pub use map::Map;
pub use weights::layers;
