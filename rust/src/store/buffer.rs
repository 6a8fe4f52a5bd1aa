//! A shared, immutable array, which may be a part of a larger one.

use std::any::Any;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytemuck::Pod;

#[derive(Clone)]
pub struct Buffer<T> {
    items: *const [T],
    owner: Arc<dyn Any + Send + Sync>,
}

// SAFETY: the items are never written, and `owner` keeps them alive on any thread.
unsafe impl<T: Sync> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl<T: Pod> Buffer<T> {
    pub fn slice(&self, range: Range<usize>) -> Option<Self> {
        Some(Self { items: self.get(range)?, owner: self.owner.clone() })
    }

    /// `None` if the length or the alignment does not suit `U`.
    pub fn cast<U: Pod>(&self) -> Option<Buffer<U>> {
        let items = if self.is_empty() { &[] } else { bytemuck::try_cast_slice(self).ok()? };
        Some(Buffer { items, owner: self.owner.clone() })
    }
}

impl<T: Send + Sync + 'static> From<Vec<T>> for Buffer<T> {
    fn from(items: Vec<T>) -> Self {
        let owner = Arc::new(items);
        Self { items: owner.as_slice(), owner }
    }
}

impl<T: Send + Sync + 'static> Default for Buffer<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `items` points into what `owner` holds, which neither moves nor changes.
        unsafe { &*self.items }
    }
}
