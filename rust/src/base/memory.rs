//! Running out of memory is an error, and not the end of the host program.
//!
//! Rust aborts when an ordinary allocation fails. Two things keep that from happening:
//!
//! - A buffer that grows with the picture or the model comes from the functions here. If it cannot
//!   be had, they unwind with [`Exhausted`], which [`caught`] turns into an error. Unwinding frees
//!   all that the work held, and spares every kernel a `Result`.
//! - For all other allocations, the extension's allocator keeps a reserve. When one fails, it frees
//!   the reserve, calls [`note_shortage`] and tries again. All work then stops at its next
//!   `Control::check`.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::error::{Error, Result};

/// What the functions here unwind with.
struct Exhausted;

static SHORTAGES: AtomicUsize = AtomicUsize::new(0);
thread_local!(static MAY_FAIL: Cell<bool> = const { Cell::new(false) });

pub fn note_shortage() {
    SHORTAGES.fetch_add(1, Relaxed);
}

/// How often the reserve has been needed.
#[inline]
pub fn shortages() -> usize {
    SHORTAGES.load(Relaxed)
}

/// Whether the allocation that this thread is making has a caller who can do without it.
pub fn may_fail() -> bool {
    MAY_FAIL.get()
}

/// The result of `work`, or an error if it ran out of memory or panicked.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    // Work only reads what it shares with others, so unwinding leaves nothing half changed.
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        if payload.is::<Exhausted>() {
            return Err(Error::OutOfMemory);
        }
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(payload.downcast_ref::<&str>().copied());
        Err(Error::Internal(message.unwrap_or("a panic").into()))
    })
}

#[cold]
fn or_unwind<T, E>(allocate: impl FnOnce() -> std::result::Result<T, E>) -> T {
    MAY_FAIL.set(true);
    let result = allocate();
    MAY_FAIL.set(false);
    result.unwrap_or_else(|_| exhausted())
}

/// Ends work that has run out of memory and has no `Result` to say so in.
#[cold]
pub fn exhausted() -> ! {
    resume_unwind(Box::new(Exhausted))
}

/// Makes room for `more` items.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        or_unwind(|| items.try_reserve(more));
    }
}

pub fn with_capacity<T>(count: usize) -> Vec<T> {
    let mut items = Vec::new();
    reserve(&mut items, count);
    items
}

pub fn zeros<T: Zeroable>(count: usize) -> Vec<T> {
    or_unwind(|| bytemuck::try_zeroed_vec(count))
}

pub fn filled<T: Clone>(value: T, count: usize) -> Vec<T> {
    let mut items = with_capacity(count);
    items.resize(count, value);
    items
}

#[inline]
pub fn push<T>(items: &mut Vec<T>, item: T) {
    reserve(items, 1);
    items.push(item);
}

pub fn extend<T>(items: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    let more = more.into_iter();
    let (least, most) = more.size_hint();
    reserve(items, least);
    if most == Some(least) { items.extend(more) } else { more.for_each(|item| push(items, item)) }
}

pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut all = Vec::new();
    extend(&mut all, items);
    all
}

pub fn par_collect<T: Send>(items: impl IndexedParallelIterator<Item = T>) -> Vec<T> {
    let mut all = with_capacity(items.len());
    items.collect_into_vec(&mut all);
    all
}

pub fn concat<T: Clone>(parts: &[impl AsRef<[T]>]) -> Vec<T> {
    let mut all = with_capacity(parts.iter().map(|part| part.as_ref().len()).sum());
    parts.iter().for_each(|part| all.extend_from_slice(part.as_ref()));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impossible_buffer_is_an_error_on_any_thread() {
        let on_threads = || Ok(par_collect((0..9).into_par_iter().map(|_| zeros::<u8>(1 << 62))));
        assert!(matches!(caught(on_threads), Err(Error::OutOfMemory)));
        assert!(matches!(caught(|| Ok(filled(1u64, usize::MAX))), Err(Error::OutOfMemory)));
    }

    #[test]
    fn giving_up_for_memory_is_no_internal_error() {
        assert!(matches!(caught::<()>(|| exhausted()), Err(Error::OutOfMemory)));
    }

    #[test]
    fn a_panic_is_an_error_with_its_message() {
        let result = caught::<()>(|| panic!("at {}", std::hint::black_box(3)));
        assert!(matches!(result, Err(Error::Internal(message)) if message == "at 3"));
    }
}
