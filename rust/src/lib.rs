//! Learn an object from a few pictures and find every instance of it, with its pose.
//!
//! Start reading at [`detect`], which shows the whole default search on one page. The modules are
//! listed in layers: each uses only those above it, which `tests/test_layers.py` checks.
//!
//! Everywhere, x runs to the right and y down, with the first pixel's centre at (0, 0).

#![allow(clippy::needless_range_loop, reason = "kernels index several arrays of vectors in step")]

// What pictures and models are made of.
#[macro_use]
pub mod base;

pub mod store;

pub mod geometry;

pub mod image;

pub mod kdtree;

pub mod solid;

pub mod network;

pub mod model;

#[cfg(test)]
mod testing;

pub mod windows;

// The default search: what its stages share, their kernels, and the stages in their order.
pub mod search;

pub mod align;

pub mod verify;

pub mod parts;

pub mod propose;

pub mod refine;

pub mod select;

pub mod second_look;

pub mod solid_search;

pub mod parameters;

pub mod detect;

pub mod inspect;

pub mod track;

// What only Parks's preset and Furesjö's cues use.
pub mod thesis;

pub mod shape_context;

// The model as Python sees it.
pub mod engine;

#[cfg(feature = "python")]
mod bindings;

#[cfg(test)]
mod solid_tests;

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
