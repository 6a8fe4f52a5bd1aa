//! What every other folder stands on: vector instructions, memory, threads and errors.

#[macro_use]
pub mod simd;
#[macro_use]
mod records;

pub mod aligned;
pub mod error;
pub mod lazy;
pub mod memory;
pub mod statistics;
pub mod threads;
