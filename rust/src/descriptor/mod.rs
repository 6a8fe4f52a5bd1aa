//! Turning a window into a few numbers.

pub mod joint;
