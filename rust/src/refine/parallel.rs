//! Running a stage on its hypotheses in parallel.

use std::cell::Cell;

use crate::base::error::Result;
use crate::base::threads::{Control, map_as_they_come, with_scratch};
use crate::verify::blocks::Overlay;

/// Runs `work` on each item, a `batch` at a time and with the thread's working memory, and keeps the order.
pub fn each<T: Send, R: Send>(
    control: &Control,
    items: impl Iterator<Item = T> + Send,
    batch: usize,
    work: impl Fn(&mut Overlay, &T) -> Option<R> + Sync,
) -> Result<Vec<R>> {
    thread_local!(static OVERLAY: Cell<Overlay> = Cell::default());
    let results = map_as_they_come(items, batch, |items| {
        control.check().ok()?;
        Some(with_scratch(&OVERLAY, |overlay| {
            Vec::from_iter(items.iter().filter_map(|item| work(overlay, item)))
        }))
    });
    control.check()?;
    Ok(results.into_iter().flatten().flatten().collect())
}
