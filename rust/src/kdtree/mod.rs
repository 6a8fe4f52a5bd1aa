//! A kd-tree over descriptors of bytes, searched within a budget of leaves.

pub mod budgeted;
pub mod bytes;
mod descent;
pub mod nodes;
