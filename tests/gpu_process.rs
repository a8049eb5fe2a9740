//! The GPU backend and its process: `fork`, and memory. One test, as others would disturb both.

#![cfg(all(feature = "gpu", target_os = "linux"))]
#![allow(unsafe_code)]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use exprbench::{Backend, ErrorKind, Kernel, Result};

/// It sees our memory and wgpu's, and not the driver's.
struct Counting;

static HELD: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it passes every call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.fetch_add(layout.size(), Relaxed);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn adding(k: usize, adapter: &str) -> Result<Kernel> {
    Kernel::builder().formula(format!("x + {k}")).backend(Backend::Wgpu).adapter(adapter).build()
}

fn dropped_kernels_leave_nothing_behind(adapter: &str) {
    let cycle = |k| assert_eq!(adding(k, adapter).unwrap().eval_point(&[1.0]), Ok(k as f32 + 1.0));
    (0..50).for_each(cycle);
    let before = HELD.load(Relaxed);
    (50..250).for_each(cycle);
    assert!(HELD.load(Relaxed) < before + 4_000, "{adapter}: {before} bytes grew to {HELD:?}");
}

fn a_forked_child_gets_errors(adapter: &str) {
    let kernel = adding(1, adapter).unwrap();
    // SAFETY: the child only leaves through `_exit`, or the alarm, and the parent waits for it.
    unsafe {
        let (id, mut status) = (libc::fork(), 0);
        if id == 0 {
            libc::alarm(60);
            let results = [kernel.eval_point(&[1.0]).map(drop), adding(2, adapter).map(drop)];
            drop(kernel);
            let is_refused = |result: &Result<()>| {
                result.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Unavailable { .. }))
            };
            libc::_exit((!results.iter().all(is_refused)).into());
        }
        assert_eq!((libc::waitpid(id, &mut status, 0), status), (id, 0), "{adapter}");
    }
    assert_eq!(kernel.eval_point(&[1.0]), Ok(2.0));
}

#[test]
fn memory_and_fork() {
    for adapter in support::adapters() {
        dropped_kernels_leave_nothing_behind(adapter);
        a_forked_child_gets_errors(adapter);
    }
}
