//! Ctrl-C, for long work that runs in one piece without the GIL.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::error::raised;

/// Taking the GIL may mean waiting 5 ms for another thread.
const PERIOD: Duration = Duration::from_millis(50);

pub struct Watch {
    /// Only it can see a signal.
    caller: ThreadId,
    began: Instant,
    checks: AtomicU32,
    is_stopped: AtomicBool,
    exception: Mutex<Option<PyErr>>,
}

impl Watch {
    pub fn new() -> Self {
        let (checks, is_stopped, exception) = Default::default();
        Self { caller: thread::current().id(), began: Instant::now(), checks, is_stopped, exception }
    }

    pub fn should_stop(&self) -> bool {
        if thread::current().id() == self.caller && self.began.elapsed() > PERIOD * (self.checks.load(Relaxed) + 1) {
            self.checks.fetch_add(1, Relaxed);
            self.stop_if_raised(Python::attach(|py| py.check_signals()));
        }
        self.is_stopped.load(Relaxed)
    }

    pub fn stop_if_raised(&self, outcome: PyResult<()>) {
        if let Err(exception) = outcome {
            *self.exception.lock().unwrap_or_else(PoisonError::into_inner) = Some(exception);
            self.is_stopped.store(true, Relaxed);
        }
    }

    /// Runs the work without the GIL. What a signal's handler raised comes before the work's own error.
    pub fn over<R: Send>(&self, py: Python, work: impl FnOnce() -> exprbench::Result<R> + Send) -> PyResult<R> {
        let result = py.detach(work);
        self.exception.lock().unwrap_or_else(PoisonError::into_inner).take().map_or_else(|| result.map_err(raised), Err)
    }
}
