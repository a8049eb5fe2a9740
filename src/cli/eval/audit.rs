//! What the user should know of the results: how many are no finite number, and where float32 is not enough.

use anyhow::Result;
use ndarray::{Array2, ArrayView2, ShapeBuilder};

use crate::backend::Options;
use crate::cli::console;
use crate::cli::input::Block;
use crate::cli::view::units;
use crate::kernel::Blueprint;
use crate::math::{Precision, Real};
use crate::program::Graph;
use crate::verify::drift::Drift;
use crate::{Backend, Kernel};

/// As many of the first rows are checked as hold this many results, within the bounds that follow.
const FIRST_RESULTS: u64 = 40_000;
const FIRST_ROWS: [u64; 2] = [1_000, 20_000];
/// Of the later rows, about one in this many is.
const SPREAD: u64 = 64;

pub struct Audit<'a> {
    names: &'a [String],
    rows: u64,
    /// For each output, the results that are NaN and those that are infinite.
    counts: Vec<[usize; 2]>,
    second_opinion: Option<SecondOpinion>,
}

/// The same formulas in float64.
struct SecondOpinion {
    kernel: Kernel<f64>,
    graph: Graph,
    parameters: Vec<f64>,
    drift: Drift,
}

impl<'a> Audit<'a> {
    pub fn new(blueprint: &Blueprint, precision: Precision, names: &'a [String], parameters: Vec<f64>) -> Result<Self> {
        let second_opinion = match precision {
            Precision::F32 => {
                let builder = blueprint.builder()?.backend(Backend::Ndarray);
                let lowered = builder.lower(Precision::F64)?;
                let graph = lowered.code.graph.clone();
                let kernel = builder.compile(lowered, &Options::new(None)?)?;
                Some(SecondOpinion { kernel, graph, parameters, drift: Drift::new(names.len()) })
            }
            Precision::F64 => None,
        };
        Ok(Self { names, rows: 0, counts: vec![[0; 2]; names.len()], second_opinion })
    }

    /// Takes the results of the block's first rows.
    pub fn observe<T: Real>(&mut self, block: &Block<T>, results: ArrayView2<T>) -> Result<()> {
        let mut chosen = self.spread(results.nrows());
        for (column, [nan, infinite]) in results.columns().into_iter().zip(&mut self.counts) {
            if column.fold(true, |all, &value| all & value.into().is_normal()) {
                continue;
            }
            // Overflow and underflow show in the result, so those rows need not be left to chance.
            let mut quotas = [0, 1, 2].map(|_| 0..=results.nrows() / (4 * SPREAD as usize * results.ncols()));
            for (sample, value) in column.iter().map(|&value| value.into()).enumerate() {
                if value == 0.0 || !value.is_finite() {
                    *nan += usize::from(value.is_nan());
                    *infinite += usize::from(value.is_infinite());
                    let kind = usize::from(value != 0.0) + usize::from(value.is_nan());
                    chosen.extend(quotas[kind].next().map(|_| sample));
                }
            }
        }
        self.rows += results.nrows() as u64;
        let Some(SecondOpinion { kernel, parameters, drift, .. }) = &mut self.second_opinion else { return Ok(()) };
        chosen.sort_unstable();
        chosen.dedup();
        let inputs = Array2::from_shape_fn((chosen.len(), block.unrounded.ncols()), |(row, column)| {
            block.unrounded[[chosen[row], column]]
        });
        let mut narrow = Array2::zeros((chosen.len(), results.ncols()).f());
        for (mut to, from) in narrow.columns_mut().into_iter().zip(results.columns()) {
            to.iter_mut().zip(&chosen).for_each(|(to, &sample)| *to = from[sample].into() as f32);
        }
        let wide = kernel.with_parameters(parameters).eval_all(&inputs)?;
        let rows: Vec<_> = chosen.iter().map(|&sample| block.row_numbers[sample]).collect();
        drift.observe(&rows, inputs.view(), narrow.view(), wide.view());
        Ok(())
    }

    /// Uneven steps, so that no period in the data hides from them, and the last row.
    fn spread(&self, count: usize) -> Vec<usize> {
        let first_rows = (FIRST_RESULTS / self.names.len() as u64).clamp(FIRST_ROWS[0], FIRST_ROWS[1]);
        let step = |row: u64| {
            if row < first_rows { 1 } else { 1 + (row.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % (2 * SPREAD) }
        };
        let samples = std::iter::successors(Some(0), |&sample| Some(sample + step(self.rows + sample as u64) as usize));
        samples.take_while(|&sample| sample < count).chain(count.checked_sub(1)).collect()
    }

    /// `has_rows` is false for a single point.
    pub fn report(self, has_rows: bool) {
        if let Some(SecondOpinion { graph, parameters, drift, .. }) = self.second_opinion {
            for (output, difference) in drift.findings(&graph, &parameters) {
                let place = if has_rows { format!(" in row {}", difference.row) } else { String::new() };
                console::warn(format!("for `{}`{place}, {difference}", self.names[output]));
            }
        }
        for (name, counts) in self.names.iter().zip(self.counts).filter(|(_, counts)| *counts != [0; 2]) {
            let kinds = counts.into_iter().zip(["NaN", "infinite"]).filter(|&(count, _)| count > 0);
            let kinds: Vec<_> = kinds.map(|(count, kind)| format!("{} {kind}", units::grouped(count))).collect();
            let (rows, plural) = (units::grouped(self.rows as usize), if self.rows == 1 { "" } else { "s" });
            console::note(format!("`{name}` has {} among {rows} result{plural}", kinds.join(" and ")));
        }
    }
}
