//! Coherency: whether a window's match agrees with what lies around it.

pub mod probes;
