//! The one summation.
//!
//! Terms fall into leaves at fixed boundaries, and the leaves' sums are added in order, with compensation. So the bits
//! depend on neither the backend, the threads, the layout, nor on how the samples come in blocks.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::{SmallVec, smallvec};

use super::{Results, ranges};
use crate::math::Real;
use crate::scratch::{Recycled, recyclable};

/// The samples in a leaf. Every block but the last is a multiple of it.
pub const LEAF: usize = 512;
/// The terms of a leaf that are combined side by side: four AVX-512 vectors, to fill the time that an addition takes.
pub const LANES: usize = 32;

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
        // By way of memory. Otherwise the compiler narrows the loop's vectors to the two lanes of the last steps.
        let halved = halved_to::<_, _, 4>(lanes, &combine);
        result = across(black_box([halved[0], halved[1], halved[2], halved[3]]), &combine);
    }
    rest.iter().fold(result, |result, &value| combine(result, value.into()))
}

#[inline(always)]
pub fn across<T: Copy, const N: usize>(lanes: [T; N], combine: impl Fn(T, T) -> T) -> T {
    halved_to::<T, N, 1>(lanes, combine)[0]
}

/// Combines the lanes by halves, until the first `FEW` hold all.
#[inline(always)]
fn halved_to<T: Copy, const N: usize, const FEW: usize>(mut lanes: [T; N], combine: impl Fn(T, T) -> T) -> [T; N] {
    // Written out, so that each is a loop of fixed length.
    macro_rules! halve {
        ($($half:literal),*) => {$(
            if (FEW..N).contains(&$half) {
                let (low, high) = lanes.split_at_mut($half);
                for lane in 0..$half {
                    low[lane] = combine(low[lane], high[lane]);
                }
            }
        )*};
    }
    halve!(16, 8, 4, 2, 1);
    lanes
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

    /// Hands over so many at a time, in order.
    #[inline]
    pub fn rows(&self, width: usize, mut absorb: impl FnMut(&[f64])) {
        let mut row: SmallVec<[f64; 32]> = smallvec![0.0; width];
        for cells in ranges(0..self.0.len(), width) {
            row.iter_mut().zip(cells).for_each(|(value, cell)| *value = self.get(cell));
            absorb(&row);
        }
    }
}

/// Fills in a leaf's terms, given the number of its first sample.
pub type Terms<'a, T> = &'a (dyn Fn(usize, Results<T>, &mut [f64]) + Sync);
