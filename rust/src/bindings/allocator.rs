//! The extension's memory.
//!
//! Learning and searching make many short-lived, aligned buffers, at which mimalloc is much faster
//! than the C library. But it holds on to freed memory until it is next busy, and never gives up the
//! addresses. So the largest buffers come from the system, and go straight back.

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

const LARGE: usize = 128 << 20;

struct BySize;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

/// Evaluates `$call` with `$heap` as the allocator for blocks of this size.
macro_rules! by_size {
    ($size:expr, $heap:ident => $call:expr) => {
        if $size < LARGE {
            let $heap = MiMalloc;
            $call
        } else {
            let $heap = System;
            $call
        }
    };
}

// SAFETY: a block is freed or resized with the layout that it was made with, and so by the allocator
// that made it. Each method passes its caller's promises on.
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        by_size!(layout.size(), heap => unsafe { heap.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        by_size!(layout.size(), heap => unsafe { heap.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        by_size!(layout.size(), heap => unsafe { heap.dealloc(block, layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if (layout.size() < LARGE) == (size < LARGE) {
            return by_size!(size, heap => unsafe { heap.realloc(block, layout, size) });
        }
        // SAFETY: the caller vouches for the new size, and the two blocks are apart.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
