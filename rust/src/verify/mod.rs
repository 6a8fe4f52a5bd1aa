//! Deciding whether an aligned hypothesis is really there, and which of several is.

pub mod blocks;
mod board;
pub mod compare;
pub mod duel;
pub mod edges;
pub mod features;
mod halves;
mod null_hypothesis;
pub mod overlap;
mod photometry;
mod rated;
mod sectors;
