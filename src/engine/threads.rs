//! Shares a range of samples between the caller and helpers from its rayon pool.
//!
//! `rayon::join` and `scope` would put the caller to sleep while it enters the pool, and then wait
//! for every task to start. Here the caller works from the first moment, and a helper that wakes up
//! late finds nothing left and delays no one. Each thread begins on a home of its own, the same in every call, so that
//! the data of a repeated call is still in that core's caches.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::iter;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::pool;
use crate::error::Result;

/// The vector instructions, some 40 µs of them, that make waking one more thread worth its cost.
const WORK_TO_WAKE: usize = 250_000;
/// Those that make it worth sharing with one more thread that is awake.
const WORK_TO_SHARE: usize = 30_000;
/// Roughly, how long rayon's idle threads spin before they sleep.
const STILL_AWAKE: Duration = Duration::from_micros(10);
/// The least work in one part, which is the longest that the caller may have to wait.
const WORK_PER_PART: usize = 10_000;

type PartTask<'a> = dyn Fn(Range<usize>) + Sync + 'a;

/// A stretch of the samples. It fills a cache line, which only its owner then writes until others come to help.
#[repr(align(64))]
struct Home {
    start: usize,
    /// The first sample that no one has claimed.
    next: AtomicUsize,
    end: usize,
}

/// One call of [`split`], as its threads see it.
struct Sharing {
    task: *const PartTask<'static>,
    homes: Vec<Home>,
    alignment: usize,
    shortest: usize,
    finished: AtomicUsize,
    /// Those that have taken on a part.
    helpers: AtomicUsize,
    /// The first, on any thread. Rayon would abort the process for one on a helper.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the task is `Sync`, and is only called while `split` waits for it.
unsafe impl Send for Sharing {}
// SAFETY: as above.
unsafe impl Sync for Sharing {}

/// Calls `task` on disjoint parts that cover `0..len` and start on multiples of `alignment`. `work`
/// estimates its vector instructions. A panic in any part goes on in the caller.
#[inline]
pub fn split(len: usize, alignment: usize, work: usize, most_threads: usize, task: &PartTask) {
    match most_threads.min(work / WORK_TO_SHARE) {
        0 | 1 => task(0..len),
        useful => in_streak(work, |streak| {
            share(len, alignment, work, worth_waking(streak, useful.min(len / alignment)), task)
        }),
    }
}

#[inline]
pub fn may_share(work: usize, most_threads: usize) -> bool {
    most_threads > 1 && work >= 2 * WORK_TO_SHARE
}

/// As [`split`], for a task that may fail. Gives the first error.
#[inline(always)]
pub fn try_split(
    len: usize,
    alignment: usize,
    work: usize,
    most_threads: usize,
    task: impl Fn(Range<usize>) -> Result<()> + Sync,
) -> Result<()> {
    if !may_share(work, most_threads) {
        return task(0..len);
    }
    let failure = OnceLock::new();
    split(len, alignment, work, most_threads, &|part| drop(task(part).map_err(|error| failure.set(error))));
    failure.into_inner().map_or(Ok(()), Err)
}

/// The threads for this much work, the caller included.
pub fn worth_waking(work: usize, most: usize) -> usize {
    match most.min(work / WORK_TO_WAKE) {
        0 | 1 => 1,
        worthwhile => worthwhile.min(pool::size()),
    }
}

thread_local!(static HELPERS: Cell<usize> = const { Cell::new(0) });

/// The helpers that finished a part, summed over this thread's calls since it last asked.
pub fn take_helper_count() -> usize {
    HELPERS.take()
}

/// Calls that follow one another at once wake the helpers only once, so `call` gets their total work.
fn in_streak(work: usize, call: impl FnOnce(usize)) {
    thread_local!(static LAST: Cell<Option<(Instant, usize)>> = const { Cell::new(None) });
    let earlier = LAST.get().filter(|(ended, _)| ended.elapsed() < STILL_AWAKE);
    let streak = earlier.map_or(work, |(_, earlier)| earlier.saturating_add(work));
    call(streak);
    LAST.set(Some((Instant::now(), streak)));
}

fn share(len: usize, alignment: usize, work: usize, threads: usize, task: &PartTask) {
    if threads == 1 {
        return task(0..len);
    }
    // SAFETY: this only erases the lifetime. A helper calls the task only on a part that it has
    // claimed, and this function returns only when all parts are finished.
    let task = unsafe { std::mem::transmute::<*const PartTask, *const PartTask<'static>>(task) };
    let shortest = (len / (work / WORK_PER_PART)).max(1);
    let edge = |home: usize| len.min((len / threads * home + home.min(len % threads)).next_multiple_of(alignment));
    let homes = (0..threads).map(|home| Home { start: edge(home), next: edge(home).into(), end: edge(home + 1) });
    let (finished, helpers, panic) = Default::default();
    let sharing = Arc::new(Sharing { task, homes: homes.collect(), alignment, shortest, finished, helpers, panic });
    let (wait, shared) = (Wait(&sharing), Arc::clone(&sharing));
    pool::spawn(threads - 1, move || shared.work(1 + rayon::current_thread_index().unwrap_or(0) % (threads - 1)));
    sharing.work(0);
    drop(wait);
    HELPERS.set(HELPERS.get().wrapping_add(sharing.helpers.load(Relaxed)));
    if let Some(payload) = sharing.panic.lock().unwrap_or_else(PoisonError::into_inner).take() {
        panic::resume_unwind(payload);
    }
}

impl Sharing {
    /// Parts shrink as the work runs out: long runs suit the prefetcher, and short ones end together.
    fn claim(&self, home: &Home) -> Option<Range<usize>> {
        let end_from = |start: usize| {
            home.end.min(start + ((home.end - start) / 2).max(self.shortest).next_multiple_of(self.alignment))
        };
        let start = home.next.try_update(Relaxed, Relaxed, |start| (start < home.end).then(|| end_from(start)));
        start.ok().map(|start| start..end_from(start))
    }

    /// Finishes this home, and then helps with each of the others.
    fn work(&self, own: usize) {
        let homes = self.homes[own..].iter().chain(&self.homes[..own]);
        for (earlier, part) in homes.flat_map(|home| iter::from_fn(|| self.claim(home))).enumerate() {
            if earlier == 0 && own != 0 {
                self.helpers.fetch_add(1, Relaxed);
            }
            let len = part.len();
            // SAFETY: `share` is still waiting, as this part is not finished.
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| unsafe { (*self.task)(part) })) {
                self.panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(payload);
            }
            self.finished.fetch_add(len, Release);
        }
    }
}

/// Holds the caller back until no helper can use its borrows, even in a panic.
struct Wait<'a>(&'a Sharing);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let claimed = self.0.homes.iter().map(|home| home.next.swap(home.end, Relaxed) - home.start).sum();
        while self.0.finished.load(Acquire) < claimed {
            std::thread::yield_now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_are_aligned_and_cover_every_sample_once() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        for (len, alignment, threads) in [(2, 1, 2), (7, 1, 5), (130, 64, 2), (1_000, 64, 7), (100_003, 16, 3)] {
            let parts = Mutex::new(Vec::new());
            pool.install(|| share(len, alignment, usize::MAX, threads, &|part| parts.lock().unwrap().push(part)));
            let mut parts = parts.into_inner().unwrap();
            parts.sort_by_key(|part| part.start);
            assert!(parts.iter().all(|part| part.start % alignment == 0));
            assert!(parts.into_iter().flatten().eq(0..len));
        }
    }

    #[test]
    fn a_panic_on_a_helper_goes_on_in_the_caller() {
        let (pool, has_helped) = (rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap(), AtomicUsize::new(0));
        let outcome = pool.install(|| {
            let caller = std::thread::current().id();
            let task = |_| {
                if std::thread::current().id() != caller {
                    has_helped.store(1, Relaxed);
                    panic!("on a helper");
                }
                while has_helped.load(Relaxed) == 0 {
                    std::thread::yield_now();
                }
            };
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| share(1_000, 1, usize::MAX, 2, &task)));
            assert_eq!([take_helper_count(), take_helper_count()], [1, 0]);
            outcome
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on a helper"));
    }
}
