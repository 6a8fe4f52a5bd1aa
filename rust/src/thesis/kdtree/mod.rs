//! A kd-tree over descriptors of 16-bit words, searched to within an epsilon.

pub mod fans;
pub mod priority;
mod rows;
pub mod words;
