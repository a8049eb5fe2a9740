//! Where helper threads come from: the caller's rayon pool, or after a `fork` one of our own.

use std::error::Error;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{panic, process};

use once_cell::race::OnceBox;
use rayon::{ThreadPool, ThreadPoolBuilder};

static MOST: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Caps the threads of every later call in this process, whatever its kernel allows. Zero lifts the cap.
pub fn set_max_threads(most: usize) {
    MOST.store(if most == 0 { usize::MAX } else { most }, Relaxed);
}

/// The helpers of one process, for callers that are in no pool.
struct Helpers {
    process: u32,
    /// One if the system refuses to start threads, where rayon would panic.
    size: usize,
    /// A child of `fork` inherits rayon's global pool without its threads.
    own: Option<ThreadPool>,
    /// A list takes no lock, which a `fork` could leave held for ever.
    of_child: OnceBox<Helpers>,
}

impl Helpers {
    fn current() -> &'static Self {
        static FIRST: OnceBox<Helpers> = OnceBox::new();
        let mut helpers = FIRST.get_or_init(|| Box::new(Self::global()));
        while let Some(later) = helpers.of_child.get() {
            helpers = later;
        }
        if helpers.process == process::id() {
            helpers
        } else {
            helpers.of_child.get_or_init(|| Box::new(helpers.forked()))
        }
    }

    fn global() -> Self {
        let size = match ThreadPoolBuilder::new().build_global() {
            Err(error) if error.source().is_some() => 1,
            // Rayon gives one error for a pool that the program has built and for one that it failed to build.
            _ => panic::catch_unwind(rayon::current_num_threads).unwrap_or(1),
        };
        Self { process: process::id(), size, own: None, of_child: OnceBox::new() }
    }

    fn forked(&self) -> Self {
        let own = ThreadPoolBuilder::new().num_threads(self.size).build().ok();
        Self { process: process::id(), size: if own.is_some() { self.size } else { 1 }, own, of_child: OnceBox::new() }
    }
}

/// The threads that a call may use, the caller included.
pub fn size() -> usize {
    match MOST.load(Relaxed) {
        1 => 1,
        most if rayon::current_thread_index().is_some() => most.min(rayon::current_num_threads()),
        most => most.min(Helpers::current().size),
    }
}

/// Runs `count` copies of the task on helpers, without waiting. [`size`] is above that.
pub fn spawn(count: usize, task: impl FnOnce() + Clone + Send + 'static) {
    let own = rayon::current_thread_index().is_none().then(|| Helpers::current().own.as_ref()).flatten();
    for task in std::iter::repeat_n(task, count) {
        match own {
            Some(pool) => pool.spawn(task),
            None => rayon::spawn(task),
        }
    }
}
