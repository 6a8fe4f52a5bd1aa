//! Deciding whether an aligned hypothesis is really there, and which of several is.

pub mod blocks;
pub mod compare;
mod decoy;
pub mod duel;
pub mod edges;
pub mod overlap;
mod sectors;
