//! Notices where float32 gives a really different answer from float64.

use std::fmt;

use ndarray::{ArrayView1, ArrayView2};

use super::{Hardware, Verifier, scale};
use crate::math::{Precision, Shortest};
use crate::program::Graph;

/// Of the float64 value.
const TOLERANCE: f64 = 0.01;
/// A difference below this share of the output's scale is a zero crossing or a tail.
const NEGLIGIBLE: f64 = 1.0 / 4096.0;
/// Below this, float32 is running out of range.
const FADING: f64 = 1e-30;

/// One output at one row.
#[derive(Clone, Debug)]
pub struct Difference {
    pub row: u64,
    /// Unrounded.
    pub inputs: Vec<f64>,
    pub narrow: f32,
    pub wide: f64,
}

/// How far apart two values are, or 0 if they agree. Infinite if only one of them is a finite number.
fn gap(narrow: f32, wide: f64) -> f64 {
    let narrow = f64::from(narrow);
    match (narrow - wide).abs() {
        gap if gap.is_finite() => {
            if gap > TOLERANCE * wide.abs() {
                gap
            } else {
                0.0
            }
        }
        // At a pole or past its own range, float64 is no remedy.
        _ if !wide.is_finite() && !narrow.is_finite() => 0.0,
        _ => f64::INFINITY,
    }
}

impl Difference {
    fn gap(&self) -> f64 {
        gap(self.narrow, self.wide)
    }
}

/// The two values, and the remedy.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { narrow, wide, .. } = *self;
        let (narrow, wide) = (Shortest(narrow), Shortest(wide));
        write!(f, "float32 gives {narrow} where float64 gives {wide}; use --precision f64")
    }
}

/// Watches one output, over any number of blocks of rows.
#[derive(Clone, Default)]
struct Watch {
    scale: f64,
    largest: f64,
    worst: Option<Difference>,
}

pub struct Drift(Vec<Watch>);

impl Drift {
    pub fn new(outputs: usize) -> Self {
        Self(vec![Watch::default(); outputs])
    }

    /// Takes some rows' numbers, their inputs, and their outputs in each precision.
    pub fn observe(&mut self, rows: &[u64], inputs: ArrayView2<f64>, narrow: ArrayView2<f32>, wide: ArrayView2<f64>) {
        for (output, watch) in self.0.iter_mut().enumerate() {
            let (narrow, wide) = (narrow.column(output), wide.column(output));
            watch.measure(wide);
            let (mut widest, mut found) = (watch.worst.as_ref().map_or(0.0, Difference::gap), None);
            for (sample, (&narrow, &wide)) in narrow.iter().zip(wide).enumerate() {
                if gap(narrow, wide) > widest {
                    (widest, found) = (gap(narrow, wide), Some(sample));
                }
            }
            if let Some(at) = found {
                let inputs = inputs.row(at).to_vec();
                watch.worst = Some(Difference { row: rows[at], inputs, narrow: narrow[at], wide: wide[at] });
            }
        }
    }

    /// Each output that really differs, by its position, with its worst row.
    pub fn findings(self, graph: &Graph, parameters: &[f64]) -> Vec<(usize, Difference)> {
        /// Each costs a pass over the whole graph.
        const MOST_TERMS_VERIFIED: usize = 200_000;
        let verifier = Verifier { graph, precision: Precision::F64, hardware: Hardware::Cpu, parameters };
        let mut passes = 0..=MOST_TERMS_VERIFIED / graph.terms.len();
        // Such as sin(pi*x) at 1, where neither precision has more than noise.
        let mut is_zero = |output: usize, worst: &Difference| {
            let may_be_noise = worst.narrow == 0.0 || worst.wide.abs() < 1e-6 * worst.gap();
            may_be_noise
                && worst.gap().is_finite()
                && passes.next().is_some()
                && verifier.expect_of_inexact(|input| worst.inputs[input])[output].is_rounding_noise()
        };
        let alarms = self.0.into_iter().map(Watch::alarm).enumerate();
        alarms.filter_map(|(output, worst)| Some((output, worst.filter(|worst| !is_zero(output, worst))?))).collect()
    }
}

impl Watch {
    fn measure(&mut self, values: ArrayView1<f64>) {
        let finite = values.iter().filter(|value| value.is_finite());
        self.largest = finite.fold(self.largest, |largest, value| largest.max(value.abs()));
        self.scale = self.scale.max(scale(values.iter().copied()));
    }

    fn alarm(self) -> Option<Difference> {
        let is_tail = |gap: f64| gap < FADING && gap < f64::from(f32::EPSILON) * self.largest;
        self.worst.filter(|worst| worst.gap() > NEGLIGIBLE * self.scale && !is_tail(worst.gap()))
    }
}
