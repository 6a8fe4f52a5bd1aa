//! Turning a window into a few numbers.

pub mod channel;
pub mod encoding;
pub mod histogram;
pub mod pca;
pub mod strip;
