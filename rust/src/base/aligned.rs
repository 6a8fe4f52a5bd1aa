//! Numbers that start at a cache line, so that a vector at every sixteenth never straddles two.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

use super::memory;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Whole lines of a type whose size divides a line's.
pub struct Aligned<T>(Vec<Line>, PhantomData<T>);

impl<T: Pod> Aligned<T> {
    /// At least `count` zeros.
    pub fn zeros(count: usize) -> Self {
        let mut values = Self::default();
        values.grow(count);
        values
    }

    /// Adds zeros until there are at least `count` values.
    pub fn grow(&mut self, count: usize) {
        let lines = (count * size_of::<T>()).div_ceil(size_of::<Line>());
        if let Some(more) = lines.checked_sub(self.0.len()) {
            memory::reserve(&mut self.0, more);
            self.0.resize(lines, Line::zeroed());
        }
    }
}

impl<T> Clone for Aligned<T> {
    fn clone(&self) -> Self {
        Self(memory::concat(&[&self.0]), PhantomData)
    }
}

impl<T> Default for Aligned<T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<T: Pod> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::must_cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::must_cast_slice_mut(&mut self.0)
    }
}
