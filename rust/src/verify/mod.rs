//! Measuring the evidence that an aligned hypothesis is really there, and which of several is.
//!
//! There are two ways to lay the scene over a view. [`compare`] is the quick one: it works on
//! [`blocks`] of 4 x 4 pixels and on [`edges`], and gives [`features`] and [`support`]. The aligned
//! [`pair`] is the exact one: it predicts each pixel of a [`patch`] of the scene. Its [`residual`] gives
//! the similarity, and serves [`contradiction`] and [`disambiguation`]. [`symmetry`] and [`mirror`]
//! pair a view with a [`drawing`] of itself. [`colour`] adds evidence for plain views.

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
pub mod patch;
mod photometry;
pub mod pixel;
mod rated;
pub mod residual;
mod sectors;
pub mod support;
pub mod symmetry;
