//! Windows: where they go, how they are described, and the index of the learned ones.

pub mod descriptor;
pub mod forest;
pub mod index;
mod learn;
pub mod origin;
mod plan;
mod probe_table;
pub mod probes;
pub mod selection;
