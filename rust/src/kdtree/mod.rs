//! Kd-trees over descriptors.

pub mod budgeted;
pub mod bytes;
pub mod nodes;
