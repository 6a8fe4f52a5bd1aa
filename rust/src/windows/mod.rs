//! Where to put windows, and which way to turn them.

pub mod disc;
pub mod ridge;
