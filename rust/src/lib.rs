//! Learn an object from a few pictures and find every instance of it, with its pose.
//!
//! Data runs one way:
//!
//! ```text
//! picture -> windows -> descriptor -> kdtree -> coherency -> cluster -> pose -> verify
//! ```
//!
//! [`pipeline`] strings the stages together for each preset, [`gallery`] holds what is kept of
//! each view, and [`engine`] is the model that the bindings show to Python.
//!
//! Everywhere, x runs to the right and y down, with the first pixel's centre at (0, 0).

#![allow(clippy::needless_range_loop, reason = "kernels index several arrays of vectors in step")]

#[macro_use]
pub mod base;

#[cfg(feature = "python")]
mod bindings;
pub mod classifier;
pub mod cluster;
pub mod cues;
pub mod engine;
pub mod geometry;
pub mod image;
pub mod kdtree;
pub mod model;
pub mod pipeline;
pub mod pose;
pub mod store;
pub mod thesis;
pub mod verify;
pub mod windows;

/// The settings of every property test: quick, and the same on each run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 48,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
