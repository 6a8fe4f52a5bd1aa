//! Values that are made on first use, and that no thread ever waits for.
//!
//! The standard library's cells make latecomers wait for the first thread. In a forked child that
//! thread may be gone, and they would wait for ever. Here, threads that arrive together each make
//! the value, and all of them then use the one that was ready first.

use std::ops::Deref;

/// For a field, in place of `OnceLock`.
pub use once_cell::race::OnceBox as Memo;

/// For a static, in place of `LazyLock`.
pub struct Lazy<T> {
    value: Memo<T>,
    make: fn() -> T,
}

impl<T> Lazy<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self { value: Memo::new(), make }
    }
}

impl<T> Deref for Lazy<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value.get_or_init(|| Box::new((self.make)()))
    }
}

#[test]
fn a_thread_does_not_wait_for_one_that_never_finishes() {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    static ENTERED: AtomicBool = AtomicBool::new(false);
    static VALUE: Lazy<u8> = Lazy::new(|| {
        if !ENTERED.swap(true, SeqCst) {
            loop {
                std::thread::park();
            }
        }
        7
    });
    std::thread::spawn(|| *VALUE);
    while !ENTERED.load(SeqCst) {
        std::thread::yield_now();
    }
    assert_eq!(*VALUE, 7);
}
