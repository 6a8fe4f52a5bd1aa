//! The extension's memory.
//!
//! Learning and searching make many short-lived, aligned buffers, at which mimalloc is much faster
//! than the C library. But it holds on to freed memory until it is next busy, and never gives up the
//! addresses. So the largest buffers come from the system, and go straight back.
//!
//! It also keeps the reserve that [`memory`] describes. The reserve is never written to, so it takes
//! addresses but next to no memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel, Ordering::Acquire};
use std::time::Duration;

use mimalloc::MiMalloc;

use crate::base::error::{Error, Result};
use crate::base::{memory, threads};

const LARGE: usize = 128 << 20;
/// The reserve is in pieces, which fit back into a fragmented heap.
const PIECE: Layout = Layout::new::<[u8; 8 << 20]>();
/// The work goes on for a moment after a shortage, and each thread takes pages of its own meanwhile.
const MIN_PIECES: usize = 8;
const THREADS_PER_PIECE: usize = 2;
static RESERVE: [AtomicPtr<u8>; 128] = [const { AtomicPtr::new(null_mut()) }; _];
/// If the reserve was not enough, other threads get this many pauses in which to stop and free theirs.
const RETRIES: usize = 200;
const PAUSE: Duration = Duration::from_millis(10);

/// Fills the reserve. Work must not begin unless nearly all of it could be had.
pub fn fill_reserve() -> Result<()> {
    let fill = |slot: &&AtomicPtr<u8>| {
        if !slot.load(Acquire).is_null() {
            return true;
        }
        // SAFETY: the layout is not empty.
        let piece = unsafe { MiMalloc.alloc(PIECE) };
        exchange(slot, piece);
        !piece.is_null()
    };
    let wanted = RESERVE.len().min(MIN_PIECES + threads::count() / THREADS_PER_PIECE);
    if RESERVE[..wanted].iter().filter(fill).count() + MIN_PIECES / 2 >= wanted {
        Ok(())
    } else {
        Err(Error::OutOfMemory)
    }
}

/// Puts `piece` in a slot of the reserve, and frees what was there.
fn exchange(slot: &AtomicPtr<u8>, piece: *mut u8) {
    let old = slot.swap(piece, AcqRel);
    if !old.is_null() {
        // SAFETY: it was made with this layout, and the swap gave it to this thread alone.
        unsafe { MiMalloc.dealloc(old, PIECE) }
    }
}

/// Calls `allocate`, and if its failure would abort the process, frees the reserve piece by piece.
#[inline(always)]
fn insisting(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if block.is_null() { retry(&allocate) } else { block }
}

#[cold]
fn retry(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    if memory::may_fail() {
        return null_mut();
    }
    memory::note_shortage();
    // Addresses that went back to the system all at once could be taken by anyone: the C library
    // seizes 64 MB for each new thread if it can.
    for attempt in 0..RESERVE.len() + RETRIES {
        match RESERVE.get(attempt) {
            Some(slot) => exchange(slot, null_mut()),
            None => std::thread::sleep(PAUSE),
        }
        let block = allocate();
        if !block.is_null() {
            return block;
        }
    }
    null_mut()
}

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
        insisting(|| by_size!(layout.size(), heap => unsafe { heap.alloc(layout) }))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        insisting(|| by_size!(layout.size(), heap => unsafe { heap.alloc_zeroed(layout) }))
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        by_size!(layout.size(), heap => unsafe { heap.dealloc(block, layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if (layout.size() < LARGE) == (size < LARGE) {
            return insisting(
                || by_size!(size, heap => unsafe { heap.realloc(block, layout, size) }),
            );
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
