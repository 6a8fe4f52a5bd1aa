//! The number by which a cache knows an appearance.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Tells an appearance from every other that the process has had.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Serial(u64);

impl Serial {
    pub fn next() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Relaxed))
    }
}
