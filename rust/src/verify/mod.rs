//! Deciding whether an aligned hypothesis is really there, and which of several is.

pub mod blocks;
pub mod colour;
pub mod compare;
pub mod contradiction;
pub mod disambiguation;
pub mod drawing;
pub mod edges;
pub mod features;
mod halves;
pub mod mirror;
mod null_hypothesis;
mod overlap;
pub mod pair;
mod photometry;
mod rated;
pub mod residual;
mod sectors;
pub mod support;
pub mod symmetry;
