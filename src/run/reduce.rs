//! Adds up results as they are computed, with no array of them.
//!
//! Samples fall into leaves at fixed boundaries, and the leaves' sums are added in order. So the bits
//! depend on neither the backend, the threads, the layout, nor on how the samples come in blocks.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::{SmallVec, smallvec};

use super::{Batch, Results, Window};
use super::{Executable, threads};
use crate::error::Result;
use crate::math::Real;
use crate::scratch::{Recycled, recyclable};

/// The samples in a leaf. Every block but the last is a multiple of it.
pub const LEAF: usize = 512;
/// The terms of a leaf that are combined side by side: four AVX-512 vectors, to fill the time that an addition takes.
pub const LANES: usize = 32;
/// The results that are computed at a time fit a typical first-level cache.
const WINDOW_BYTES: usize = 16 << 10;
/// The sums that may wait to be added in order.
const MOST_WAITING: usize = 1 << 17;

/// Combines whole chunks lane by lane, then the lanes by halves, and then the rest one at a time.
#[inline(always)]
pub fn fold_leaf<T: Real>(values: &[T], identity: f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let ((chunks, rest), mut result) = (values.as_chunks::<LANES>(), identity);
    if !chunks.is_empty() {
        let mut lanes = [identity; LANES];
        for chunk in chunks {
            for lane in 0..LANES {
                lanes[lane] = combine(lanes[lane], chunk[lane].into());
            }
        }
        result = across(lanes, &combine);
    }
    rest.iter().fold(result, |result, &value| combine(result, value.into()))
}

#[inline(always)]
pub fn across<T: Copy, const N: usize>(mut lanes: [T; N], combine: impl Fn(T, T) -> T) -> T {
    // Written out, so that each is a loop of fixed length.
    macro_rules! halve {
        ($($half:literal),*) => {$(
            if $half < N {
                let (low, high) = lanes.split_at_mut($half);
                for lane in 0..$half {
                    low[lane] = combine(low[lane], high[lane]);
                }
            }
        )*};
    }
    halve!(16, 8, 4, 2, 1);
    lanes[0]
}

/// Running sums, each with what its roundings have lost, by Neumaier's method.
#[derive(Clone, Debug)]
pub struct Totals(SmallVec<[[f64; 2]; 4]>);

impl Totals {
    pub fn new(count: usize) -> Self {
        Self(smallvec![[0.0; 2]; count])
    }

    #[inline]
    pub fn add(&mut self, index: usize, term: f64) {
        let [sum, lost] = &mut self.0[index];
        let (large, small) = if sum.abs() < term.abs() { (term, *sum) } else { (*sum, term) };
        *sum += term;
        *lost += (large - *sum) + small;
    }

    pub fn add_all(&mut self, terms: &[f64]) {
        terms.iter().enumerate().for_each(|(index, &term)| self.add(index, term));
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|&[sum, lost]| if sum.is_finite() { sum + lost } else { sum })
    }
}

/// Floats that threads fill, each its own.
#[derive(Default)]
pub struct Cells(Vec<AtomicU64>);
recyclable!(Cells: 0);

impl Cells {
    /// With arbitrary values.
    pub fn take(count: usize) -> Recycled<Self> {
        let mut cells = Recycled::<Self>::take();
        cells.0.resize_with(count, AtomicU64::default);
        cells
    }

    pub fn set(&self, first: usize, values: &[f64]) {
        self.0[first..].iter().zip(values).for_each(|(cell, value)| cell.store(value.to_bits(), Relaxed));
    }

    pub fn get(&self, index: usize) -> f64 {
        f64::from_bits(self.0[index].load(Relaxed))
    }
}

/// Fills in a leaf's terms, given the number of its first sample.
pub type Terms<'a, T> = &'a (dyn Fn(usize, Results<T>, &mut [f64]) + Sync);

/// One pass over the samples, which brings each leaf down to a few terms.
pub struct Pass<'a, T: Real> {
    pub executable: &'a dyn Executable<T>,
    pub outputs: usize,
    pub threads: usize,
    /// The number of terms.
    pub width: usize,
    pub terms: Terms<'a, T>,
    /// Is asked before each window, and ends the work with its error.
    pub go_on: &'a (dyn Fn() -> Result<()> + Sync),
}

impl<T: Real> Pass<'_, T> {
    /// `absorb` gets each leaf's terms, in order.
    pub fn run(&self, batch: &Batch<T>, mut absorb: impl FnMut(&[f64])) -> Result<()> {
        let (readable, width, failure) = (batch.readable(), self.width, OnceLock::new());
        let window_len = (WINDOW_BYTES / size_of::<T>() / self.outputs / LEAF).max(1) * LEAF;
        for round in ranges(0..batch.len(), MOST_WAITING.div_ceil(width) * LEAF) {
            let leaves = round.len().div_ceil(LEAF);
            let cells = &*Cells::take(leaves * width);
            let add_part = |part: Range<usize>| -> Result<()> {
                let mut window = Window::new(readable, self.outputs, window_len);
                let mut terms: SmallVec<[f64; 32]> = smallvec![0.0; width];
                for samples in ranges(round.start + part.start..round.start + part.end, window_len) {
                    (self.go_on)()?;
                    let firsts = samples.clone().step_by(LEAF);
                    for (leaf, first) in window.evaluate(self.executable, samples)?.chunks(LEAF).zip(firsts) {
                        (self.terms)(first, leaf, &mut terms);
                        cells.set((first - round.start) / LEAF * width, &terms);
                    }
                }
                Ok(())
            };
            // Each term takes about one instruction for a vector of float64s.
            let work = match self.executable.work(round.len()) {
                0 => 0,
                work => work.saturating_add(round.len() / 8 * width),
            };
            threads::split(round.len(), LEAF, work, self.threads, &|part| {
                drop(add_part(part).map_err(|error| failure.set(error)))
            });
            if failure.get().is_some() {
                break;
            }
            let mut terms: SmallVec<[f64; 32]> = smallvec![0.0; width];
            for leaf in 0..leaves {
                terms.iter_mut().zip(leaf * width..).for_each(|(term, cell)| *term = cells.get(cell));
                absorb(&terms);
            }
        }
        failure.into_inner().map_or(Ok(()), Err)
    }
}

/// In consecutive parts.
pub fn ranges(whole: Range<usize>, longest: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(longest).map(move |first| first..whole.end.min(first.saturating_add(longest)))
}
