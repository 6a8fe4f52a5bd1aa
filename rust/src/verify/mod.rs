//! Deciding whether an aligned hypothesis is really there, and which of several is.

pub mod blocks;
pub mod colour;
pub mod compare;
pub mod disambiguation;
pub mod edges;
pub mod features;
mod halves;
mod null_hypothesis;
mod pair;
mod photometry;
mod rated;
mod sectors;
