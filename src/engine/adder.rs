//! Sums in float64 over a few hundred results, in vector instructions.
//!
//! The lanes are fixed in number and are added up in a fixed order, so every CPU gives the same bits.

use std::ops::{Add, Mul};

use super::isa::with_vectors;
use super::sum::{LANES, across, fold_leaf};
use super::{Isa, Results};
use crate::math::{Precision, Real};
use crate::scratch::{Lines, Recycled};

trait Lane: Real + Add<Output = Self> + Mul<Output = Self> {}
impl Lane for f32 {}
impl Lane for f64 {}

/// A model's values beside what they should be.
#[derive(Clone, Copy)]
pub struct Weighted<'a, T> {
    pub values: &'a [T],
    pub targets: &'a [T],
    pub weights: Option<&'a [T]>,
}

#[derive(Clone, Copy)]
pub struct Line {
    pub slope: f64,
    pub intercept: f64,
}

pub trait Adder<T>: Sync {
    fn sum(&self, values: &[T]) -> f64;

    /// The dot product of each output with itself and with each before it, row by row.
    ///
    /// Only the first product is in float64 whatever the `precision`.
    fn products(&self, results: Results<T>, precision: Precision, products: &mut [f64]);

    /// Of the values after the line is applied to them.
    fn squared_error(&self, rows: Weighted<T>, line: Line) -> f64;
    fn absolute_error(&self, rows: Weighted<T>, line: Line) -> f64;

    /// With the values `f` and the targets `y` less these origins: the sums of `f`, `f²` and `f·y`.
    fn moments(&self, rows: Weighted<T>, origins: [f64; 2]) -> [f64; 3];
}

impl<T: Real> Adder<T> for Isa {
    fn sum(&self, values: &[T]) -> f64 {
        with_vectors!(self.unit, f64, _vectors => fold_leaf(values, 0.0, f64::add))
    }

    fn products(&self, results: Results<T>, precision: Precision, products: &mut [f64]) {
        if precision == Precision::F64 {
            return with_vectors!(self.unit, f64, _vectors => multiply::<T, f64, 8>(results, products));
        }
        with_vectors!(self.unit, f32, _vectors => {
            multiply::<T, f32, 16>(results, products);
            products[0] = add_up([results.column(0)], |[value]| [value * value])[0];
        });
    }

    fn squared_error(&self, rows: Weighted<T>, line: Line) -> f64 {
        with_vectors!(self.unit, f64, _vectors => rows.add_up(|value, target| [line.miss(value, target) * line.miss(value, target)])[0])
    }

    fn absolute_error(&self, rows: Weighted<T>, line: Line) -> f64 {
        with_vectors!(self.unit, f64, _vectors => rows.add_up(|value, target| [line.miss(value, target).abs()])[0])
    }

    fn moments(&self, rows: Weighted<T>, [first, second]: [f64; 2]) -> [f64; 3] {
        let terms = |value: f64, target: f64| {
            [value - first, (value - first) * (value - first), (value - first) * (target - second)]
        };
        with_vectors!(self.unit, f64, _vectors => rows.add_up(terms))
    }
}

impl Line {
    pub const IDENTITY: Self = Self { slope: 1.0, intercept: 0.0 };

    #[inline(always)]
    fn miss(self, value: f64, target: f64) -> f64 {
        self.slope * value + (self.intercept - target)
    }
}

impl<T: Real> Weighted<'_, T> {
    #[inline(always)]
    fn add_up<const N: usize>(self, terms: impl Fn(f64, f64) -> [f64; N]) -> [f64; N] {
        let Self { values, targets, weights } = self;
        match weights {
            None => add_up([values, targets], |[value, target]| terms(value, target)),
            Some(weights) => add_up([values, targets, weights], |[value, target, weight]| {
                terms(value, target).map(|term| weight * term)
            }),
        }
    }
}

/// The columns are as long as the first, or longer.
#[inline(always)]
fn add_up<T: Real, const K: usize, const N: usize>(
    columns: [&[T]; K],
    terms: impl Fn([f64; K]) -> [f64; N],
) -> [f64; N] {
    let (len, mut sums) = (columns[0].len(), [[0.0; LANES]; N]);
    let whole = columns.map(|column| column[..len].as_chunks::<LANES>().0);
    for chunk in 0..len / LANES {
        let chunks = whole.map(|chunks| &chunks[chunk]);
        for lane in 0..LANES {
            sums.iter_mut()
                .zip(terms(chunks.map(|chunk| chunk[lane].into())))
                .for_each(|(sum, term)| sum[lane] += term);
        }
    }
    let mut totals = [0.0; N];
    totals.iter_mut().zip(sums).for_each(|(total, lanes)| *total = across(lanes, f64::add));
    for row in len - len % LANES..len {
        totals.iter_mut().zip(terms(columns.map(|column| column[row].into()))).for_each(|(total, term)| *total += term);
    }
    totals
}

/// In lanes of `Sum`, of which a cache line holds `LANES`.
#[inline(always)]
fn multiply<T: Real, Sum: Lane, const LANES: usize>(results: Results<T>, products: &mut [f64]) {
    if size_of::<T>() == size_of::<Sum>() && results.len.is_multiple_of(LANES) {
        return multiply_columns::<T, Sum, LANES>(results.outputs, |output| results.column(output), products);
    }
    let (count, len, mut buffer) =
        (results.outputs, results.len.next_multiple_of(LANES), Recycled::<Lines<Sum>>::take());
    let columns = buffer.floats(count * len);
    for (output, to) in columns.chunks_exact_mut(len).enumerate() {
        let (to, padding) = to.split_at_mut(results.len);
        to.iter_mut().zip(results.column(output)).for_each(|(to, &value)| *to = Sum::nearest(value.into()));
        padding.fill(Sum::default());
    }
    multiply_columns::<Sum, Sum, LANES>(count, |output| &columns[output * len..][..len], products);
}

/// A column is multiplied by up to six others at once, whose sums then just fit in AVX2's registers.
#[inline(always)]
fn multiply_columns<'a, T: Real, Sum: Lane, const LANES: usize>(
    count: usize,
    column: impl Fn(usize) -> &'a [T],
    products: &mut [f64],
) {
    let vectors = |output: usize| column(output).as_chunks::<LANES>().0;
    for row in 0..count {
        for (group, products) in products[row * (row + 1) / 2..][..=row].chunks_mut(6).enumerate() {
            let (own, other) = (vectors(row), |offset| vectors(6 * group + offset));
            match products.len() {
                1 => dots::<T, Sum, LANES, 1>(own, other, products),
                2 => dots::<T, Sum, LANES, 2>(own, other, products),
                3 => dots::<T, Sum, LANES, 3>(own, other, products),
                4 => dots::<T, Sum, LANES, 4>(own, other, products),
                5 => dots::<T, Sum, LANES, 5>(own, other, products),
                _ => dots::<T, Sum, LANES, 6>(own, other, products),
            }
        }
    }
}

#[inline(always)]
fn dots<'a, T: Real, Sum: Lane, const LANES: usize, const COUNT: usize>(
    own: &[[T; LANES]],
    other: impl Fn(usize) -> &'a [[T; LANES]],
    products: &mut [f64],
) {
    let (mut others, mut sums) = ([own; COUNT], [[Sum::default(); LANES]; COUNT]);
    for (offset, column) in others.iter_mut().enumerate() {
        *column = &other(offset)[..own.len()];
    }
    for (at, &xs) in own.iter().enumerate() {
        for offset in 0..COUNT {
            let (sum, ys) = (sums[offset], others[offset][at]);
            sums[offset] =
                std::array::from_fn(|lane| sum[lane] + Sum::nearest(xs[lane].into()) * Sum::nearest(ys[lane].into()));
        }
    }
    // Where LLVM sees the lanes added up, it builds the loop from half vectors.
    for (product, sum) in products.iter_mut().zip(std::hint::black_box(sums)) {
        *product = across(sum, Sum::add).into();
    }
}
