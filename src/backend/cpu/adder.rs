//! Sums in float64 over a few hundred results, in vector instructions.
//!
//! The lanes are fixed in number and are added up in a fixed order, so every CPU gives the same bits.

use super::Isa;
use super::isa::with_vectors;
use crate::backend::batch::Results;
use crate::math::Real;
use crate::scratch::{Recycled, recyclable};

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
    /// All but the first output are derivatives, in which NaN counts as 0. Where the value is finite, it
    /// comes of 0·∞, as in `sqrt(a*x)` at 0 or far out in a logistic curve.
    fn products(&self, results: Results<T>, products: &mut [f64]);

    /// Of the values after the line is applied to them.
    fn squared_error(&self, rows: Weighted<T>, line: Line) -> f64;
    fn absolute_error(&self, rows: Weighted<T>, line: Line) -> f64;

    /// With the values `f` and the targets `y` less these origins: the sums of `f`, `f²` and `f·y`.
    fn moments(&self, rows: Weighted<T>, origins: [f64; 2]) -> [f64; 3];
}

impl<T: Real> Adder<T> for Isa {
    fn sum(&self, values: &[T]) -> f64 {
        with_vectors!(self.unit, f64, _vectors => add_up([values], |value| value)[0])
    }

    fn products(&self, results: Results<T>, products: &mut [f64]) {
        let mut columns = Recycled::<Columns>::take();
        with_vectors!(self.unit, f64, _vectors => multiply(results, &mut columns.0, products));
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
    /// Four AVX-512 vectors, to fill the time that an addition takes.
    const LANES: usize = 32;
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
    totals.iter_mut().zip(sums).for_each(|(total, lanes)| *total = across(lanes));
    for row in len - len % LANES..len {
        totals.iter_mut().zip(terms(columns.map(|column| column[row].into()))).for_each(|(total, term)| *total += term);
    }
    totals
}

#[inline(always)]
fn across<const LANES: usize>(mut lanes: [f64; LANES]) -> f64 {
    for halving in 1..=LANES.ilog2() {
        let half = LANES >> halving;
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
    }
    lanes[0]
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Vector([f64; 8]);

#[derive(Default)]
struct Columns(Vec<Vector>);
recyclable!(Columns);

/// Two rows and two columns at a time, which halves the loads.
#[inline(always)]
fn multiply<T: Real>(results: Results<T>, buffer: &mut Vec<Vector>, products: &mut [f64]) {
    let (count, len) = (results.outputs, results.len.div_ceil(8));
    buffer.resize(count * len, Vector::default());
    for (output, vectors) in buffer.chunks_exact_mut(len).enumerate() {
        let widen = |value: T| if output > 0 && value.into().is_nan() { 0.0 } else { value.into() };
        let (whole, rest) = results.column(output).as_chunks::<8>();
        vectors.iter_mut().zip(whole).for_each(|(vector, values)| vector.0 = values.map(widen));
        if let Some(last) = vectors.get_mut(whole.len()) {
            last.0 = std::array::from_fn(|lane| rest.get(lane).map_or(0.0, |&value| widen(value)));
        }
    }
    let pair = |first: usize| [first, (first + 1).min(count - 1)];
    for top in (0..count).step_by(2) {
        for left in (0..=top).step_by(2) {
            let ([a, b], [c, d]) = (pair(top), pair(left));
            let [a, b, c, d] = [a, b, c, d].map(|output| &buffer[output * len..][..len]);
            let mut sums = [[0.0; 8]; 4];
            for at in 0..len {
                for (sum, (x, y)) in sums.iter_mut().zip([(a, c), (a, d), (b, c), (b, d)]) {
                    *sum = std::array::from_fn(|lane| sum[lane] + x[at].0[lane] * y[at].0[lane]);
                }
            }
            for (corner, sum) in sums.into_iter().enumerate() {
                let (row, column) = (pair(top)[corner / 2], pair(left)[corner % 2]);
                if column <= row {
                    products[row * (row + 1) / 2 + column] = across(sum);
                }
            }
        }
    }
}
