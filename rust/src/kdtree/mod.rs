//! Kd-trees over descriptors.

pub mod budgeted;
pub mod bytes;
mod descent;
pub mod fans;
pub mod nodes;
pub mod priority;
pub mod words;
