//! Running work on the pool without the GIL, while Ctrl-C still gets through.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use pyo3::prelude::*;

use super::allocator::fill_reserve;
use crate::base::error::{Error, Result};
use crate::base::memory::caught;
use crate::base::threads::{self, Control};

const POLL: Duration = Duration::from_millis(100);

/// Python delivers signals to the calling thread only, so that thread waits and polls. If a signal
/// handler or `progress` raises, the work is stopped and their exception is the one returned.
pub fn run<T: Send>(
    py: Python<'_>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Control) -> Result<T> + Send,
) -> PyResult<T> {
    let control = &Control::default();
    fill_reserve()?;
    let pool = threads::pool()?;
    let report = |py: Python<'_>| {
        py.check_signals()?;
        progress.map_or(Ok(()), |progress| progress.call1(py, (control.done(),)).map(drop))
    };
    let result: PyResult<_> = py.detach(|| {
        let (sender, receiver) = sync_channel(1);
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(caught(|| work(control)))));
            loop {
                match receiver.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(report).inspect_err(|_| control.stop())?
                    }
                    received => return Ok(received.unwrap_or(Err(Error::Stopped))),
                }
            }
        })
    });
    let value = result??;
    report(py)?;
    Ok(value)
}
