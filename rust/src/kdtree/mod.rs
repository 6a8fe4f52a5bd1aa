//! Kd-trees over descriptors.

pub mod budgeted;
pub mod bytes;
pub mod fans;
pub mod nodes;
pub mod priority;
pub mod words;
