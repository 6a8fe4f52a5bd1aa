//! Deciding whether an aligned hypothesis is really there, and which of several is.

pub mod blocks;
mod board;
pub mod compare;
mod decoy;
pub mod duel;
pub mod edges;
mod halves;
mod light;
pub mod measures;
pub mod overlap;
mod rated;
mod sectors;
