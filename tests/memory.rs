//! Allocations per call, and leaks. One test, as another would disturb the counts.

#![allow(unsafe_code)]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use exprbench::ndarray::{Array2, s};
use exprbench::{Backend, Kernel};

struct Counting;

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it passes every call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(layout.size(), Relaxed);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The fewest in any of several calls, which leaves out warming up and the test harness's own.
fn bytes_allocated(mut call: impl FnMut()) -> usize {
    let mut once = || {
        let before = ALLOCATED.load(Relaxed);
        call();
        ALLOCATED.load(Relaxed) - before
    };
    (0..8).map(|_| once()).min().unwrap()
}

fn warm_calls_allocate_nothing_that_grows(backend: Backend) {
    let builder = Kernel::builder().formula("sin(a*x)*exp(a) + y").parameters(["a"]).backend(backend);
    let (rows, mut output) = (Array2::ones((1_000_000, 2)), vec![0.0; 1_000_000]);
    let (alone, threaded) = (builder.clone().threads(1).build().unwrap(), builder.threads(2).build().unwrap());
    let (alone, threaded, column) = (alone.with_parameters(&[2.0]), threaded.with_parameters(&[2.0]), [1.0; 1001]);
    let on_one_thread = bytes_allocated(|| {
        alone.eval_into(rows.slice(s![..1001, ..]), &mut output[..1001]).unwrap();
        alone.eval_into([("y", &column), ("x", &column)], &mut output[..1001]).unwrap();
        alone.eval_point(&[1.0, 2.0]).unwrap();
    });
    assert_eq!(on_one_thread, 0, "{backend}");
    assert!(bytes_allocated(|| threaded.eval_into(&rows, &mut output).unwrap()) < 1024, "{backend}");
}

/// Resident memory, which also sees a JIT's pages and LLVM's own heap.
#[cfg(target_os = "linux")]
fn compiling_and_dropping_leaves_memory_flat(backend: Backend) {
    let resident_kib = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap()
    };
    let cycle = |k: usize| {
        let kernel = Kernel::builder().formula(format!("x*{k} + exp(x)")).backend(backend).build().unwrap();
        assert_eq!(kernel.eval_point(&[0.0]).unwrap(), 1.0);
    };
    (0..100).for_each(cycle);
    let before = resident_kib();
    (0..if backend == Backend::Llvm { 500 } else { 10_000 }).for_each(cycle);
    // One leaked page per cycle would be 2,000 KiB at the least.
    assert!(resident_kib() < before + 1_000, "{backend}: {before} KiB grew to {}", resident_kib());
}

#[test]
fn memory_stays_flat() {
    for backend in support::cpu_backends() {
        #[cfg(target_os = "linux")]
        compiling_and_dropping_leaves_memory_flat(backend);
        warm_calls_allocate_nothing_that_grows(backend);
    }
}
