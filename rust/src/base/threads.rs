//! The one place that decides on threads.
//!
//! The pool is ours, not rayon's global one, whose workers do not survive `fork`: a child notices
//! that its process id has changed and builds a new pool.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::LocalKey;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::base::error::{Error, Result};

static WANTED: AtomicUsize = AtomicUsize::new(0);
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// `None` means the cores that this process may use.
pub fn set_count(count: Option<NonZero<usize>>) {
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    WANTED.store(count.map_or_else(cores, NonZero::get), Relaxed);
}

pub fn count() -> usize {
    if WANTED.load(Relaxed) == 0 {
        set_count(None);
    }
    WANTED.load(Relaxed)
}

/// Call this with the GIL held, so that no `fork` can find the lock taken.
pub fn pool() -> Result<Arc<ThreadPool>> {
    let mut slot = lock(&POOL);
    let process = std::process::id();
    // Dropping the parent's pool would signal threads that are not there.
    std::mem::forget(slot.take_if(|(owner, _)| *owner != process));
    if let Some((_, pool)) = &*slot
        && pool.current_num_threads() == count()
    {
        return Ok(pool.clone());
    }
    let builder = ThreadPoolBuilder::new().num_threads(count());
    let pool = builder.thread_name(|i| format!("coherency-{i}")).build();
    let pool = Arc::new(pool.map_err(std::io::Error::other)?);
    *slot = Some((process, pool.clone()));
    Ok(pool)
}

/// Lets a caller watch and stop work that runs on the pool.
#[derive(Default)]
pub struct Control {
    stopped: AtomicBool,
    done: AtomicUsize,
}

impl Control {
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// Workers call this between small pieces of work.
    pub fn check(&self) -> Result<()> {
        if self.stopped.load(Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    pub fn advance(&self) {
        self.done.fetch_add(1, Relaxed);
    }

    pub fn done(&self) -> usize {
        self.done.load(Relaxed)
    }
}

/// Lends a thread's working memory, which outlives one search so that the next allocates nothing.
pub fn with_scratch<T: Default, R>(
    key: &'static LocalKey<Cell<T>>,
    work: impl FnOnce(&mut T) -> R,
) -> R {
    let mut scratch = key.take();
    let result = work(&mut scratch);
    key.set(scratch);
    result
}

/// Maps batches of `size` items in parallel while later items are still being made, and keeps the
/// order. A parallel iterator would need them all first, or take a lock to make each.
pub fn map_as_they_come<T: Send, R: Send>(
    mut items: impl Iterator<Item = T> + Send,
    size: usize,
    work: impl Fn(Vec<T>) -> R + Sync,
) -> Vec<R> {
    let (results, work) = (&Mutex::new(Vec::new()), &work);
    rayon::scope_fifo(|scope| {
        let batches = std::iter::repeat_with(|| Vec::from_iter(items.by_ref().take(size)));
        for (index, batch) in batches.take_while(|batch| !batch.is_empty()).enumerate() {
            scope.spawn_fifo(move |_| {
                let result = work(batch);
                lock(results).push((index, result));
            });
        }
    });
    let mut results = std::mem::take(&mut *lock(results));
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// No lock is held during any work, so neither a panic nor a `fork` leaves one in a bad state.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
