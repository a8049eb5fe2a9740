//! One pass over the curves that the lanes hold: the model, the loss, and the sums of products.

use std::ops::Range;

use super::algebra::Point;
use super::code::{Code, Pass, Passes};
use super::row::{LANES, Lanes, Row};
use super::slab::Slab;
use crate::engine::isa::with_vectors;
use crate::engine::{Batch, Controls};
use crate::error::Result;
use crate::math::Vectors;
use crate::model::FitLoss;
use crate::model::losses::Weighing;

/// The rows that all of a tile's columns may have together, and still fit the first-level cache.
const TILE_ROWS: usize = 240;
/// With fewer, generated code would not have a whole iteration to run.
const FEWEST_ROWS: usize = 2;

pub struct Evaluator<'a> {
    code: &'a Code,
    /// The variables and the target, with a row for each sample. A missing sample repeats another, with no weight.
    columns: Vec<Vec<Row>>,
    root_weights: Vec<Row>,
    pub magnitude: Row,
    /// What each lane's curve multiplies the scale of the loss by.
    loss_scales: Row,
    /// The curve that each lane has.
    held: [Option<usize>; LANES],
    /// Whether each lane has the shared columns unaltered, and whether any of its weights is not 1.
    is_intact: [bool; LANES],
    is_weighted: [bool; LANES],
    /// The samples in a tile.
    tile: usize,
    /// For each parameter and each early result, a tile that repeats it.
    repeated: Vec<Row>,
    results: Vec<Row>,
}

impl<'a> Evaluator<'a> {
    pub fn new(code: &'a Code) -> Self {
        Self {
            code,
            columns: vec![Vec::new(); code.variables.len() + 1],
            root_weights: Vec::new(),
            magnitude: Row::ZERO,
            loss_scales: Row::all(1.0),
            held: [None; LANES],
            is_intact: [false; LANES],
            is_weighted: [false; LANES],
            tile: 0,
            repeated: Vec::new(),
            results: Vec::new(),
        }
    }

    /// Forgets the last slab.
    pub fn begin(&mut self, slab: &Slab) {
        let Code { parameters, bare: bare @ Passes { last, .. }, guarded, .. } = self.code;
        let early_results = |stages: &Passes| stages.early.iter().map(|stage| stage.outputs).sum::<usize>();
        let longest = (TILE_ROWS / (last.reads.len() + last.outputs)).max(2 * FEWEST_ROWS);
        self.tile = slab.samples.div_ceil(slab.samples.div_ceil(longest)).next_multiple_of(FEWEST_ROWS);
        self.repeated.resize((parameters + early_results(bare).max(early_results(guarded))) * self.tile, Row::ZERO);
        self.results.resize(last.outputs * self.tile, Row::ZERO);
        self.columns.iter_mut().for_each(|column| column.resize(slab.samples, Row::ZERO));
        self.root_weights.clear();
        self.root_weights.resize(slab.samples, Row::all(1.0));
        self.held = [None; LANES];
        (self.is_intact, self.is_weighted) = Default::default();
    }

    #[inline]
    pub fn load(&mut self, lane: usize, slab: &Slab, curve: usize) {
        if self.held[lane].replace(curve) == Some(curve) {
            return;
        }
        self.magnitude[lane] = slab.curves[curve].magnitude;
        self.loss_scales[lane] = slab.curves[curve].loss_scale;
        for (rows, column) in self.columns.iter_mut().zip(&slab.columns) {
            if column.pitch > 0 || !self.is_intact[lane] {
                rows.iter_mut().zip(slab.of(column, curve)).for_each(|(row, &value)| row[lane] = value);
            }
        }
        self.is_intact[lane] = slab.curves[curve].rows == slab.samples;
        let is_weighted = slab.weights.is_some() || !self.is_intact[lane];
        if std::mem::replace(&mut self.is_weighted[lane], is_weighted) || is_weighted {
            self.load_weights(lane, slab, curve);
        }
    }

    fn load_weights(&mut self, lane: usize, slab: &Slab, curve: usize) {
        let stand_in = (0..slab.samples).find(|&sample| slab.weight(curve, sample) > 0.0).unwrap_or(0);
        for (sample, roots) in self.root_weights.iter_mut().enumerate() {
            roots[lane] = slab.weight(curve, sample).sqrt();
            if roots[lane] == 0.0 {
                self.columns.iter_mut().for_each(|rows| rows[sample][lane] = rows[stand_in][lane]);
            }
        }
    }

    /// Fills in the point's sums, from its values. Only the `active` lanes matter.
    pub fn evaluate(&mut self, point: &mut Point, weighing: Weighing, active: Lanes) -> Result<()> {
        self.pass(&self.code.bare, point, weighing)?;
        let unsettled = active
            & self.code.isa.widest(
                #[inline(always)]
                || point.lacks_derivatives(),
            );
        if unsettled.is_some() {
            let bare = point.products.clone();
            self.pass(&self.code.guarded, point, weighing)?;
            (!unsettled)
                .for_each(|lane| point.products.iter_mut().zip(&bare).for_each(|(to, from)| to[lane] = from[lane]));
        }
        Ok(())
    }

    fn pass(&mut self, stages: &Passes, point: &mut Point, weighing: Weighing) -> Result<()> {
        let (code, tile, samples) = (self.code, self.tile, self.root_weights.len());
        self.run_early_stages(stages, &point.values)?;
        // A weight of 1 changes no bit, so one lane's need for this pass does not show in the others.
        let needs_weighing = weighing.loss != FitLoss::Linear || code.gives_model || self.is_weighted.contains(&true);
        point.products.fill(Row::ZERO);
        (point.cost, point.squares) = (Row::ZERO, Row::ZERO);
        for first in (0..samples).step_by(tile) {
            let part = first..samples.min(first + tile);
            run(&stages.last, &self.columns, part.clone(), &self.repeated, &mut self.results, tile)?;
            if needs_weighing {
                code.isa.widest(
                    #[inline(always)]
                    || match weighing.loss {
                        FitLoss::Linear => self.weigh(part.clone(), Weighing::LINEAR, point),
                        _ => self.weigh(part.clone(), weighing, point),
                    },
                );
            }
            with_vectors!(code.isa.unit, f64, vectors => add_products(vectors, &self.results, tile, part.len(), &mut point.products));
        }
        if weighing.loss == FitLoss::Linear {
            (point.cost, point.squares) = (point.products[0], point.products[0]);
        }
        Ok(())
    }

    /// Writes the weighted misses of as many first lanes as there is room for, one curve after another.
    pub fn misses(&mut self, values: &[Row], misses: &mut [f64]) -> Result<()> {
        let (stages, tile, samples) = (&self.code.bare, self.tile, self.root_weights.len());
        self.run_early_stages(stages, values)?;
        for first in (0..samples).step_by(tile) {
            let part = first..samples.min(first + tile);
            run(&stages.last, &self.columns, part.clone(), &self.repeated, &mut self.results, tile)?;
            let (targets, roots) =
                (&self.columns[self.columns.len() - 1][part.clone()], &self.root_weights[part.clone()]);
            for (own, lane) in misses.chunks_exact_mut(samples).zip(0..LANES) {
                for (((miss, value), target), root) in
                    own[part.clone()].iter_mut().zip(&self.results).zip(targets).zip(roots)
                {
                    let plain = if self.code.gives_model { value[lane] - target[lane] } else { value[lane] };
                    *miss = if root[lane] == 0.0 { f64::NAN } else { plain * root[lane] };
                }
            }
        }
        Ok(())
    }

    fn run_early_stages(&mut self, stages: &Passes, values: &[Row]) -> Result<()> {
        let (code, tile, mut filled) = (self.code, self.tile, values.len());
        self.repeated.chunks_exact_mut(tile).zip(values).for_each(|(rows, &value)| rows[..FEWEST_ROWS].fill(value));
        for stage in &stages.early {
            let (earlier, own) = self.repeated.split_at_mut(filled * tile);
            run(stage, &self.columns, 0..FEWEST_ROWS, earlier, own, tile)?;
            filled += stage.outputs;
        }
        code.isa.widest(
            #[inline(always)]
            || {
                for slot in stages.last.reads.iter().filter_map(|slot| slot.checked_sub(self.columns.len())) {
                    let (first, rest) = self.repeated[slot * tile..][..tile].split_at_mut(FEWEST_ROWS);
                    rest.fill(first[0]);
                }
            },
        );
        Ok(())
    }

    /// Turns a tile's results into terms of least squares.
    #[inline(always)]
    fn weigh(&mut self, part: Range<usize>, weighing: Weighing, point: &mut Point) {
        let (residuals, derivatives) = self.results.split_at_mut(self.tile);
        let (targets, is_of_counts) =
            (&self.columns[self.columns.len() - 1][part.clone()], weighing.loss == FitLoss::Poisson);
        let subtracts = self.code.gives_model && !is_of_counts;
        for (place, ((residual, target), root)) in
            residuals.iter_mut().zip(targets).zip(&self.root_weights[part]).enumerate()
        {
            let mut factor = Row::ZERO;
            for lane in 0..LANES {
                let value = if subtracts { residual[lane] - target[lane] } else { residual[lane] };
                // Counts have no weights, but for the 0 of one that is missing.
                let (inside, outside) = if is_of_counts { (1.0, root[lane]) } else { (root[lane], 1.0) };
                let term = Weighing { scale: weighing.scale * self.loss_scales[lane], ..weighing }
                    .row(value * inside, target[lane]);
                (residual[lane], factor[lane]) = (term.residual * outside, term.factor * root[lane]);
                point.cost[lane] += term.cost * outside;
                point.squares[lane] += term.miss * term.miss * outside;
            }
            for derivative in derivatives.iter_mut().skip(place).step_by(self.tile) {
                *derivative = Row::from(|lane| derivative[lane] * factor[lane]);
            }
        }
    }
}

/// The slots after the columns, and the outputs, are each a tile apart.
fn run(
    stage: &Pass,
    columns: &[Vec<Row>],
    part: Range<usize>,
    repeated: &[Row],
    outputs: &mut [Row],
    tile: usize,
) -> Result<()> {
    let mut batch = Batch::<f64>::new(part.len() * LANES);
    for &slot in &stage.reads {
        let rows = slot
            .checked_sub(columns.len())
            .map_or_else(|| &columns[slot][part.clone()], |slot| &repeated[slot * tile..][..part.len()]);
        batch.push_input(bytemuck::cast_slice(rows).into());
    }
    for rows in outputs.chunks_exact_mut(tile).take(stage.outputs) {
        batch.push_output(bytemuck::cast_slice_mut(&mut rows[..part.len()]).into());
    }
    batch.run(&*stage.executable, Controls::threads(1))
}

/// Adds the products of each pair of columns, over so many rows, to a lower triangle.
#[inline(always)]
fn add_products<V: Vectors<Real = f64>>(vectors: V, results: &[Row], tile: usize, rows: usize, mut sums: &mut [Row]) {
    for (index, own) in results.chunks_exact(tile).enumerate() {
        for first in (0..=index).step_by(4) {
            let (own, others) = (&own[..rows], &results[first * tile..]);
            sums = match index - first {
                0 => add_some::<V, 1>(vectors, own, others, tile, sums),
                1 => add_some::<V, 2>(vectors, own, others, tile, sums),
                2 => add_some::<V, 3>(vectors, own, others, tile, sums),
                _ => add_some::<V, 4>(vectors, own, others, tile, sums),
            };
        }
    }
}

/// Those of one column with `N` others, which stay in registers meanwhile. Gives the sums that are left.
#[inline(always)]
fn add_some<'a, V: Vectors<Real = f64>, const N: usize>(
    vectors: V,
    own: &[Row],
    others: &[Row],
    tile: usize,
    sums: &'a mut [Row],
) -> &'a mut [Row] {
    let (sums, rest) = sums.split_first_chunk_mut::<N>().expect("there is a sum for each pair");
    let others: [&[Row]; N] = std::array::from_fn(|other| &others[other * tile..][..own.len()]);
    for part in 0..LANES / V::LEN {
        let lanes = part * V::LEN..(part + 1) * V::LEN;
        let mut totals = [vectors.float(0.0); N];
        for other in 0..N {
            totals[other] = vectors.load(&sums[other][lanes.clone()]);
        }
        for row in 0..own.len() {
            let factor = vectors.load(&own[row][lanes.clone()]);
            for other in 0..N {
                totals[other] =
                    vectors.mul_add(factor, vectors.load(&others[other][row][lanes.clone()]), totals[other]);
            }
        }
        for other in 0..N {
            vectors.store(totals[other], &mut sums[other][lanes.clone()]);
        }
    }
    rest
}
