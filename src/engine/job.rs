//! One call on arrays: from its views to a nest, and through that in blocks, stage by stage.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::blocks::{self, BlockBuffer};
use super::fold::Running;
use super::format::Line;
use super::nest::{Nest, Role, members};
use super::operand::{Operand, Strided};
use super::overlap::Overlaps;
use super::region::{Grid, PerLoop, Region, Span, part_along, volume};
use super::sink::{Fold, Sink};
use super::stages::{Identity, Scalars, StageCode, StageKey, Stages};
use super::sum::LEAF;
use super::sweep::{Controls, Sweep, Uniforms};
use super::tiling::Tiling;
use super::{Batch, Compilable, Dtype, Isa, Reduction, Shape, View, ViewMut, transfer};
use crate::backend::{Evaluable, Options};
use crate::error::{Error, ErrorKind, Result};
use crate::math::Real;
use crate::scratch::{Lines, Recycled, recyclable};

pub struct Job<'a, T: Evaluable> {
    pub kernel: &'a dyn Compilable<T>,
    pub arrays: Arrays<'a>,
    /// The inputs that follow those arrays.
    pub parameters: &'a [T],
    pub task: Task<'a>,
    pub controls: Controls<'a>,
}

/// [`Nest::reset`] checks that they fit the shape.
#[derive(Clone, Copy)]
pub struct Arrays<'a> {
    pub shape: &'a [usize],
    pub inputs: &'a [View<'a>],
    pub masks: &'a [View<'a>],
    pub outputs: &'a [ViewMut<'a>],
}

#[derive(Clone, Copy)]
pub enum Task<'a> {
    Evaluate,
    /// The outputs have length 1 along these axes, and overlap nothing.
    Reduce(Reduction, &'a [usize]),
}

/// A call's nest, and what its inputs after the arrays point into.
#[derive(Default)]
struct Memory<T> {
    nest: Nest,
    wide_scalars: Vec<f64>,
    scalars: Vec<T>,
    early: Lines<T>,
    leaves: Lines<f64>,
}
recyclable!(Memory<T>: nest, wide_scalars, scalars, early, leaves);

impl<T: Evaluable> Job<'_, T> {
    pub fn run(&self) -> Result<()> {
        let (Arrays { shape, inputs, outputs, .. }, options) = (self.arrays, self.kernel.options());
        if shape.contains(&0) {
            return self.run_on_nothing();
        }
        let mut memory = Recycled::<Memory<T>>::take();
        let Memory { nest, wide_scalars, scalars, early, leaves } = &mut *memory;
        nest.reset(&self.arrays, self.task);
        self.parameters.iter().for_each(|value| nest.push_scalar(value));
        let key = StageKey::new::<T>(nest, |input| inputs.get(input).is_some_and(|view| view.axes.is_empty()));
        let stages = &*self.kernel.variants().get(&key, || Stages::new(&key, self.kernel).map(Arc::new))?;
        add_scalars(nest, stages.wide_scalars.as_ref(), wide_scalars);
        add_scalars(nest, stages.scalars.as_ref(), scalars);

        let (mut overlaps, mut copies, mut controls) = (Overlaps::default(), Vec::new(), self.controls);
        if outputs.iter().any(|output| output.may_overlap) {
            assert!(matches!(self.task, Task::Evaluate));
            overlaps = Overlaps::find(nest);
            copies = overlaps
                .endangered
                .iter()
                .map(|&input| detach::<T>(nest, input, options.isa))
                .collect::<Result<_>>()?;
            controls.threads = if overlaps.among_outputs { 1 } else { controls.threads };
        }
        let mut run = Prepared { first_early: nest.inputs.len(), nest, stages, early, options, controls };
        let outcome = match self.task {
            Task::Evaluate => run.evaluate(overlaps.is_aliased),
            Task::Reduce(reduction, _) => run.reduce(reduction, leaves),
        };
        drop(copies);
        outcome
    }

    fn run_on_nothing(&self) -> Result<()> {
        let Task::Reduce(reduction, axes) = self.task else { return Ok(()) };
        if axes.iter().all(|&axis| self.arrays.shape[axis] > 0) {
            return Ok(());
        }
        let value =
            reduction.of_nothing().ok_or_else(|| Error::usage("an axis of length 0 has no minimum or maximum"))?;
        f64::copy(&vec![View::from(&value); self.arrays.outputs.len()], self.arrays.outputs, 1)
    }
}

/// Converts each array to `T`, and from that into its output. The outputs have one shape, which the arrays broadcast to.
pub fn copy<T: Evaluable>(inputs: &[View], outputs: &[ViewMut], threads: usize) -> Result<()> {
    let shape = &*Shape::from_iter(outputs.iter().take(1).flat_map(ViewMut::shape));
    if outputs.is_empty() || shape.contains(&0) {
        return Ok(());
    }
    let (mut nest, code) = (Recycled::<Nest>::take(), &Identity::new(outputs.len(), Isa::chosen()?));
    nest.reset(&Arrays { shape, inputs, masks: &[], outputs }, Task::Evaluate);
    let is_aliased = outputs.iter().any(|output| output.may_overlap);
    let (inputs, sink) = (&nest.inputs[..], &Sink::Store { outputs: &nest.outputs, is_aliased });
    let (region, tiling) = (&nest.region()[..], &mut Tiling::default());
    tiling.plan::<T, _>(&code.0, inputs, sink, region);
    let controls = Controls::threads(if is_aliased { 1 } else { threads });
    // SAFETY: the nest has checked the views, and any overlap stays on one thread.
    unsafe { Sweep { code, inputs, uniforms: Uniforms::Values(&[]), sink, region, tiling, controls }.run() }
}

// From here on, every operand of a nest is a view that it has checked, or points into memory that `Job::run` holds.

/// Runs a stage of scalars, and adds an input for each of its results, which `values` holds.
fn add_scalars<T: Real>(nest: &mut Nest, stage: Option<&Scalars<T>>, values: &mut Vec<T>) {
    let Some(Scalars { prologue, reads }) = stage else { return };
    values.clear();
    // SAFETY: the shape is not empty, so each input has a first number.
    values.extend(reads.iter().map(|&input| unsafe { transfer::read::<T>(&nest.inputs[input], &[]) }));
    prologue.extend(values);
    values[reads.len()..].iter().for_each(|value| nest.push_scalar(value));
}

/// Points an input at a copy of its numbers.
fn detach<T: Real>(nest: &mut Nest, input: usize, isa: &Isa) -> Result<Vec<T>> {
    let (own, input) = (part_along(&nest.region(), nest.inputs[input].axes()), &mut nest.inputs[input]);
    let too_large = |()| ErrorKind::OutOfMemory { samples: volume(&own), outputs: 1 };
    let mut copy = bytemuck::try_zeroed_vec(volume(&own) + transfer::OVERRUN).map_err(too_large)?;
    // SAFETY: the input has these numbers, and the copy has room.
    unsafe { transfer::gather(isa, input, &own, copy.as_mut_ptr()) };
    *input = Operand::dense(copy.as_mut_ptr(), &own, members(input.axes()));
    Ok(copy)
}

/// A job whose nest and stages are ready.
struct Prepared<'a, T: Evaluable> {
    nest: &'a mut Nest,
    stages: &'a Stages<T>,
    /// The input that is the first early stage's first output.
    first_early: usize,
    early: &'a mut Lines<T>,
    options: Options<'a>,
    controls: Controls<'a>,
}

impl<T: Evaluable> Prepared<'_, T> {
    fn evaluate(&mut self, is_aliased: bool) -> Result<()> {
        let whole = self.nest.region();
        if self.stages.early.is_empty() {
            if !is_aliased && let Some(outcome) = self.evaluate_as_batch() {
                return outcome;
            }
            return self.sweep(&self.stages.last, &whole, &Sink::Store { outputs: &self.nest.outputs, is_aliased });
        }
        let steps = blocks::steps(&self.nest.loops, self.buffers());
        let (grid, mut previous) = (Grid { region: &whole, steps: &steps }, Region::new());
        for block in (0..grid.count()).map(|number| grid.cell(number, 0..whole.len())) {
            self.run_early(&block, &previous, &steps)?;
            self.sweep(&self.stages.last, &block, &Sink::Store { outputs: &self.nest.outputs, is_aliased })?;
            previous = block;
        }
        Ok(())
    }

    /// Columns and scalars need no plan. None if there are other arrays.
    fn evaluate_as_batch(&self) -> Option<Result<()>> {
        let (&[only], Nest { inputs, outputs, .. }) = (&self.nest.loops[..], &*self.nest) else { return None };
        let line = |one: &Operand| Some(Line { start: one.start, dtype: one.dtype, stride: one.strides[0] });
        // A scalar is a uniform, so the code never reads the column that stands in its place.
        let unread =
            Line { start: std::ptr::null_mut(), dtype: Dtype::of_real::<T>(), stride: size_of::<T>() as isize };
        let columns = inputs.iter().map(|input| if input.strides[0] == 0 { Some(unread) } else { line(input) });
        // SAFETY: the operands have the loop's numbers, and the outputs overlap nothing.
        let mut batch = unsafe { Batch::of_lines(only.len, columns, outputs.iter().map(line)) }?;
        let (executable, uniforms) = match self.stages.last.compiled(&[only.len], &self.options) {
            // A baseline may take a scalar as a column.
            Ok((code, _)) if code.interface().inputs.iter().any(|&input| inputs[input].strides[0] == 0) => return None,
            Ok(compiled) => compiled,
            Err(error) => return Some(Err(error)),
        };
        // SAFETY: each input has a first number.
        batch.uniforms().extend(uniforms.iter().map(|&input| unsafe { transfer::read::<T>(&inputs[input], &[]) }));
        Some(T::evaluate(&batch, executable, self.controls))
    }

    fn reduce(&mut self, reduction: Reduction, memory: &mut Lines<f64>) -> Result<()> {
        let (whole, Nest { loops, masks, outputs, .. }) = (self.nest.region(), &*self.nest);
        let terms = loops.iter().filter(|one| one.role != Role::Kept).map(|one| one.len).product::<usize>();
        let divisor = (reduction == Reduction::Mean).then_some(terms as f64);
        // Where each result has one leaf, that goes straight to its place.
        if self.stages.early.is_empty() && terms <= LEAF {
            return self.sweep(
                &self.stages.last,
                &whole,
                &Sink::Fold(Fold { reduction, loops, masks, outputs, divisor }),
            );
        }
        let (loops, outputs) = (loops.clone(), outputs.len());
        let (leaf_order, kept) = (blocks::leaf_order(&loops), blocks::kept(&loops));
        // A leaf waits with its result's running total beside it.
        let waiting =
            BlockBuffer { axes: self.nest.all_axes(), bytes: 3 * size_of::<f64>() * outputs, is_of_leaves: true };
        let steps = blocks::steps(&loops, self.buffers().chain((!leaf_order.is_empty()).then_some(waiting)));
        let (grid, mut previous) = (Grid { region: &whole, steps: &steps }, Region::new());
        let mut running = Running::new(reduction, 0);

        for block in (0..grid.count()).map(|number| grid.cell(number, kept.clone().chain(leaf_order.iter().copied()))) {
            self.run_early(&block, &previous, &steps)?;
            previous.clone_from(&block);
            let fold = Fold { reduction, loops: &loops, masks: &self.nest.masks, outputs: &self.nest.outputs, divisor };
            if leaf_order.is_empty() {
                self.sweep(&self.stages.last, &block, &Sink::Fold(fold))?;
                continue;
            }

            let leaves: Region = block.iter().zip(&loops).map(|(&span, one)| one.leaves_of(span)).collect();
            let results = part_along(&block, kept.clone().fold(0, |axes, axis| axes | 1 << axis));
            let (count, width) = (volume(&leaves), volume(&results));
            let (first, order) = (memory.reserve(outputs * count), leaf_order.iter().copied().chain(kept.clone()));
            let dense = |output: usize| Operand::dense(first.wrapping_add(output * count), &leaves, order.clone());
            let waiting: PerLoop<_> = (0..outputs).map(dense).collect();
            self.sweep(&self.stages.last, &block, &Sink::Fold(Fold { outputs: &waiting, divisor: None, ..fold }))?;

            if leaf_order.iter().all(|&axis| block[axis].first == 0) {
                running = Running::new(reduction, outputs * width);
            }
            let values = memory.floats(outputs * count);
            for (output, rows) in values.chunks_exact(count).enumerate() {
                rows.chunks_exact(width).for_each(|row| running.absorb(output * width, row));
            }
            if leaf_order.iter().all(|&axis| block[axis].end() == loops[axis].len) {
                let totals = &mut values[..outputs * width];
                running.write(totals);
                divisor.inspect(|divisor| totals.iter_mut().for_each(|total| *total /= divisor));
                for (totals, output) in totals.chunks_exact(width).zip(fold.outputs) {
                    // SAFETY: the output has these results, and there is a total for each.
                    unsafe { transfer::scatter(self.options.isa, totals.as_ptr(), output, &results) };
                }
            }
        }
        Ok(())
    }

    fn buffers(&self) -> impl Iterator<Item = BlockBuffer> + Clone {
        let bytes = |stage: &StageCode<T>| stage.interface.outputs * size_of::<T>();
        self.stages.early.iter().map(move |stage| BlockBuffer {
            axes: stage.axes,
            bytes: bytes(stage),
            is_of_leaves: false,
        })
    }

    /// Brings the early stages' results up to date for a block. Those that it shares with the last one are kept.
    fn run_early(&mut self, block: &[Span], previous: &[Span], steps: &[usize]) -> Result<()> {
        let pitch = |stage: &StageCode<T>| {
            members(stage.axes).map(|axis| steps[axis]).product::<usize>().next_multiple_of(T::PER_LINE)
        };
        let floats = self.stages.early.iter().map(|stage| stage.interface.outputs * pitch(stage));
        let mut next = self.early.reserve(floats.sum());
        self.nest.inputs.truncate(self.first_early);
        for stage in &self.stages.early {
            let (part, first) = (part_along(block, stage.axes), self.nest.inputs.len());
            for _ in 0..stage.interface.outputs {
                self.nest.inputs.push(Operand::dense(next, &part, members(stage.axes)));
                next = next.wrapping_add(pitch(stage));
            }
            if previous.is_empty() || members(stage.axes).any(|axis| block[axis] != previous[axis]) {
                self.sweep(stage, &part, &Sink::Store { outputs: &self.nest.inputs[first..], is_aliased: false })?;
            }
        }
        Ok(())
    }

    fn sweep(&self, stage: &StageCode<T>, region: &[Span], sink: &Sink<T>) -> Result<()> {
        let (inputs, controls) = (&self.nest.inputs[..], self.controls);
        let tiling = &mut Tiling::default();
        tiling.plan(&stage.interface, inputs, sink, region);
        let (executable, uniforms) = stage.compiled(&tiling.steps, &self.options)?;
        let code = executable.for_call(volume(region), controls.threads);
        // SAFETY: the region is part of the nest. The outputs are the call's, whose overlaps are dealt with, or have
        // memory of their own for the region.
        unsafe { Sweep { code, inputs, uniforms: Uniforms::Inputs(uniforms), sink, region, tiling, controls }.run() }
    }
}
