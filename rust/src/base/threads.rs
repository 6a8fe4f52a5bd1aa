//! The one place that decides on threads.
//!
//! The pool is ours, not rayon's global one, whose workers do not survive `fork`: a child notices
//! that its process id has changed and builds a new pool.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::num::NonZero;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::LocalKey;

use arc_swap::ArcSwapOption;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::base::error::{Error, Result};
use crate::base::memory;

/// The most addresses that a starting thread takes: its stack, and twice a heap of glibc's.
const THREAD_WITH_HEAP: Layout = Layout::new::<[u8; 132 << 20]>();
/// Far more than a stack, since glibc may serve a smaller request from what it already has.
const THREAD_ALONE: Layout = Layout::new::<[u8; 33 << 20]>();

static WANTED: AtomicUsize = AtomicUsize::new(0);
static POOL: ArcSwapOption<Known> = ArcSwapOption::const_empty();

struct Known {
    /// The id of the process that built the pool, and how many threads it asked for.
    process: u32,
    wanted: usize,
    pool: Arc<ThreadPool>,
}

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

/// Call this with the GIL held, so that no `fork` can come while the workers start.
pub fn pool() -> Result<Arc<ThreadPool>> {
    let (process, wanted) = (std::process::id(), count());
    if let Some(known) = POOL.load_full() {
        if known.process != process {
            // Dropping the parent's pool would signal threads that are not there.
            std::mem::forget(known);
        } else if known.wanted == wanted {
            return Ok(known.pool.clone());
        }
    }
    let builder = ThreadPoolBuilder::new().num_threads(affordable(wanted)?);
    let pool = builder.thread_name(|i| format!("coherency-{i}")).build();
    let pool = Arc::new(pool.map_err(|cause| Error::NoThreads(cause.to_string()))?);
    // A worker's first search for work sets up rayon's globals, under locks of their own.
    pool.broadcast(|_| rayon::yield_now());
    POOL.store(Some(Arc::new(Known { process, wanted, pool: pool.clone() })));
    Ok(pool)
}

/// glibc ends the process when a thread without a heap of its own finds no page for its locals. So
/// under a limit on addresses there are only as many threads as can have a heap, or else one.
fn affordable(wanted: usize) -> Result<usize> {
    if !cfg!(target_os = "linux") {
        return Ok(wanted);
    }
    match room_for(wanted, THREAD_WITH_HEAP) {
        0 if room_for(1, THREAD_ALONE) == 0 => Err(Error::OutOfMemory),
        count => Ok(count.max(1)),
    }
}

/// How many blocks, up to `most`, the system has addresses for. None of them is touched.
fn room_for(most: usize, block: Layout) -> usize {
    // SAFETY: neither of our layouts is empty.
    let take = || NonNull::new(std::hint::black_box(unsafe { System.alloc(block) }));
    let mut taken = Vec::with_capacity(most);
    taken.extend(std::iter::from_fn(take).take(most));
    // SAFETY: each was just made with this layout.
    taken.iter().for_each(|start| unsafe { System.dealloc(start.as_ptr(), block) });
    taken.len()
}

/// Lets a caller watch and stop work that runs on the pool.
pub struct Control {
    stopped: AtomicBool,
    done: AtomicUsize,
    /// [`memory::shortages`] when the work began.
    shortages: usize,
}

impl Default for Control {
    fn default() -> Self {
        Self { stopped: false.into(), done: 0.into(), shortages: memory::shortages() }
    }
}

impl Control {
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// Workers call this between small pieces of work.
    pub fn check(&self) -> Result<()> {
        if memory::shortages() != self.shortages {
            return Err(Error::OutOfMemory);
        }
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
    let (sender, results) = mpsc::channel();
    let (sender, work) = (&sender, &work);
    rayon::scope_fifo(|scope| {
        let batches = std::iter::repeat_with(|| Vec::from_iter(items.by_ref().take(size)));
        for (index, batch) in batches.take_while(|batch| !batch.is_empty()).enumerate() {
            scope.spawn_fifo(move |_| drop(sender.send((index, work(batch)))));
        }
    });
    let mut results = Vec::from_iter(results.try_iter());
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
