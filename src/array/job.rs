//! One call on arrays: from its views to a nest, and through that a block at a time.

#![allow(unsafe_code)]

use super::blocks::{self, Buffer};
use super::fold::Running;
use super::nest::{self, Nest, Operand, Order, members};
use super::region::{Grid, PerLoop, Region, Span, volume};
use super::stages::{Key, Scalars, Stage, Stages};
use super::sweep::{Leaves, Settings, Sink, Sweep};
use super::{Reduction, Source, View, ViewMut, convert, overlap};
use crate::backend::Evaluable;
use crate::error::{Error, ErrorKind, Result};
use crate::program::Axes;
use crate::run::Isa;
use crate::scratch::{Lines, Recycled, recyclable};

/// Everything broadcasts to the shape, and the outputs have the shape that the task gives.
pub struct Job<'a, T: Evaluable> {
    pub source: &'a dyn Source<T>,
    pub shape: &'a [usize],
    pub inputs: &'a [View<'a>],
    /// The inputs that follow.
    pub parameters: &'a [T],
    pub masks: &'a [View<'a>],
    pub outputs: &'a [ViewMut<'a>],
    pub task: Task<'a>,
    pub threads: usize,
    pub should_stop: Option<&'a (dyn Fn() -> bool + Sync)>,
}

#[derive(Clone, Copy)]
pub enum Task<'a> {
    Evaluate,
    /// The outputs have length 1 along these axes, and overlap nothing.
    Reduce(Reduction, &'a [usize]),
}

/// What the slots after the inputs point into.
#[derive(Default)]
struct Memory<T> {
    wide_scalars: Vec<f64>,
    scalars: Vec<T>,
    early: Lines<T>,
    leaves: Lines<f64>,
}
recyclable!(Memory<T>: wide_scalars, scalars, early, leaves);

impl<T: Evaluable> Job<'_, T> {
    pub fn run(&self) -> Result<()> {
        if self.shape.contains(&0) {
            return self.run_on_nothing();
        }
        let (mut nest, mut memory) = (Recycled::<Nest>::take(), Recycled::<Memory<T>>::take());
        let (nest, Memory { wide_scalars, scalars, early, leaves }) = (&mut *nest, &mut *memory);
        self.lay_out(nest);
        let key = Key::new::<T>(nest, |input| self.inputs.get(input).is_some_and(|view| view.axes.is_empty()));
        let stages = self.source.variants().get(&key, self.source)?;
        let mut settings =
            Settings { options: self.source.options(), threads: self.threads, should_stop: self.should_stop };
        // SAFETY: the operands are borrowed views, stepped through within their shapes. The memory that further slots
        // point into outlives the nest's use.
        unsafe {
            add_scalars(nest, stages.wide_scalars.as_ref(), wide_scalars);
            add_scalars(nest, stages.scalars.as_ref(), scalars);
            let mut overlaps = Overlaps::default();
            if self.outputs.iter().any(|output| output.may_overlap) {
                overlaps = Overlaps::<T>::resolve(nest, settings.options.isa)?;
                settings.threads = if overlaps.among_outputs { 1 } else { settings.threads };
            }
            let mut blocks = Blocks { first_early: nest.inputs.len(), nest, stages: &stages, early, settings };
            match self.task {
                Task::Evaluate => blocks.evaluate(overlaps.is_in_place),
                Task::Reduce(reduction, _) => blocks.reduce(reduction, leaves),
            }
        }
    }

    fn lay_out(&self, nest: &mut Nest) {
        let order: Order = match self.task {
            Task::Evaluate => nest::order_for_output(&self.outputs[0].view, self.shape),
            Task::Reduce(_, axes) => nest::order_for_reduction(self.inputs, self.shape, |axis| axes.contains(&axis)),
        };
        let operand = |view: &View| view.operand(&order, self.shape.len());
        nest.reset(self.shape, &order);
        nest.inputs.extend(self.inputs.iter().map(operand));
        nest.inputs.extend(self.parameters.iter().map(|value| Operand::scalar(value, nest.loops.len())));
        nest.outputs.extend(self.outputs.iter().map(|output| operand(&output.view)));
        nest.masks.extend(self.masks.iter().map(operand));
        nest.merge();
    }

    fn run_on_nothing(&self) -> Result<()> {
        let Task::Reduce(reduction, axes) = self.task else { return Ok(()) };
        if axes.iter().all(|&axis| self.shape[axis] > 0) {
            return Ok(());
        }
        let value =
            reduction.of_nothing().ok_or_else(|| Error::usage("an axis of length 0 has no minimum or maximum"))?;
        for ViewMut { view, .. } in self.outputs {
            let region = Region::from_iter(view.shape().map(Span::whole));
            let strides = view.axes.iter().map(|run| run.stride).collect();
            let (output, ones) =
                (Operand { start: view.start, dtype: view.dtype, strides }, PerLoop::from_elem(1, region.len()));
            let grid = Grid { region: &region, steps: &ones };
            for cell in (0..volume(&region)).map(|number| grid.cell(number, 0..region.len())) {
                // SAFETY: the cell is one index of a borrowed view.
                unsafe { convert::scatter(self.source.options().isa, &value, &output, &cell) };
            }
        }
        Ok(())
    }
}

/// Runs a stage of scalars, and adds a slot for each of its results, which `values` holds.
///
/// # Safety
/// The inputs can be read.
unsafe fn add_scalars<T: Evaluable>(nest: &mut Nest, stage: Option<&Scalars<T>>, values: &mut Vec<T>) {
    let Some(Scalars { prologue, reads }) = stage else { return };
    values.clear();
    // SAFETY: by this function's contract.
    values.extend(reads.iter().map(|&slot| unsafe { convert::read::<T>(&nest.inputs[slot], &[]) }));
    prologue.extend(values);
    nest.inputs.extend(values[reads.len()..].iter().map(|value| Operand::scalar(value, nest.loops.len())));
}

/// How a call deals with outputs that share memory with its other arrays.
#[derive(Default)]
struct Overlaps<T> {
    is_in_place: bool,
    among_outputs: bool,
    /// What some inputs now point into.
    copies: Vec<Vec<T>>,
}

impl<T: Evaluable> Overlaps<T> {
    /// Replaces by a copy each input that an output could change before it is read.
    ///
    /// # Safety
    /// The inputs have the nest's numbers.
    unsafe fn resolve(nest: &mut Nest, isa: &Isa) -> Result<Self> {
        let (whole, Nest { loops, inputs, outputs, .. }) = (nest.region(), nest);
        let is_shared = |(index, output): (usize, &Operand)| {
            overlap::may_overlap_itself(output, loops)
                || outputs[..index].iter().any(|other| overlap::may_overlap(output, other, loops))
        };
        let among_outputs = outputs.iter().enumerate().any(is_shared);
        let mut found = Self { is_in_place: among_outputs, among_outputs, copies: Vec::new() };
        for input in inputs {
            let mut sharing = outputs.iter().filter(|output| overlap::may_overlap(input, output, loops)).peekable();
            if sharing.peek().is_none() {
                continue;
            }
            if !among_outputs && sharing.all(|output| overlap::coincide(input, output)) {
                found.is_in_place = true;
                continue;
            }
            let own = part_along(&whole, input.axes());
            let too_large = |()| ErrorKind::OutOfMemory { samples: volume(&own), outputs: 1 };
            let copy =
                found.copies.push_mut(bytemuck::try_zeroed_vec(volume(&own) + convert::OVERRUN).map_err(too_large)?);
            // SAFETY: by this function's contract, and the copy has room.
            unsafe { convert::gather(isa, input, &own, copy.as_mut_ptr()) };
            *input = Operand::dense(copy.as_mut_ptr(), &own, members(input.axes()));
        }
        Ok(found)
    }
}

/// With only the first index of each other loop.
fn part_along(region: &[Span], axes: Axes) -> Region {
    region
        .iter()
        .enumerate()
        .map(|(axis, &span)| if axes >> axis & 1 == 1 { span } else { Span { len: 1, ..span } })
        .collect()
}

/// Each of its methods needs the nest's operands to be valid, as for [`Sweep::run`].
struct Blocks<'a, T: Evaluable> {
    nest: &'a mut Nest,
    stages: &'a Stages<T>,
    /// The slot of the first early stage's first output.
    first_early: usize,
    early: &'a mut Lines<T>,
    settings: Settings<'a>,
}

impl<T: Evaluable> Blocks<'_, T> {
    unsafe fn evaluate(&mut self, is_in_place: bool) -> Result<()> {
        let (whole, steps) = (self.nest.region(), blocks::steps(&self.nest.loops, self.buffers()));
        let (grid, mut previous) = (Grid { region: &whole, steps: &steps }, Region::new());
        for block in (0..grid.count()).map(|number| grid.cell(number, 0..whole.len())) {
            // SAFETY: by this type's contract.
            unsafe {
                self.run_early(&block, &previous, &steps)?;
                self.sweep(&self.stages.last, &block, Sink::Store { outputs: &self.nest.outputs, is_in_place })?;
            }
            previous = block;
        }
        Ok(())
    }

    unsafe fn reduce(&mut self, reduction: Reduction, memory: &mut Lines<f64>) -> Result<()> {
        let (whole, loops, outputs) = (self.nest.region(), self.nest.loops.clone(), self.nest.outputs.len());
        let (leaf_order, kept) = (blocks::leaf_order(&loops), blocks::kept(&loops));
        let terms = volume(&whole) / kept.clone().map(|axis| loops[axis].len).product::<usize>();
        let divisor = (reduction == Reduction::Mean).then_some(terms as f64);
        // A leaf waits with its result's running total beside it.
        let waiting = Buffer { axes: self.nest.all_axes(), bytes: 3 * size_of::<f64>() * outputs, is_of_leaves: true };
        let steps = blocks::steps(&loops, self.buffers().chain((!leaf_order.is_empty()).then_some(waiting)));
        let (grid, mut previous) = (Grid { region: &whole, steps: &steps }, Region::new());
        let mut running = Running::new(reduction, 0);

        for block in (0..grid.count()).map(|number| grid.cell(number, kept.clone().chain(leaf_order.iter().copied()))) {
            // SAFETY: by this type's contract.
            unsafe { self.run_early(&block, &previous, &steps)? };
            previous.clone_from(&block);
            let (last, masks, targets) = (&self.stages.last, &self.nest.masks[..], &self.nest.outputs[..]);
            if leaf_order.is_empty() {
                let leaves = Leaves { reduction, loops: &loops, masks, outputs: targets, divisor };
                // SAFETY: by this type's contract. Each result has one leaf, and so goes straight to its place.
                unsafe { self.sweep(last, &block, Sink::Reduce(leaves))? };
                continue;
            }

            let leaves: Region = block.iter().zip(&loops).map(|(&span, one)| one.leaves_of(span)).collect();
            let results = part_along(&block, kept.clone().fold(0, |axes, axis| axes | 1 << axis));
            let (count, width) = (volume(&leaves), volume(&results));
            let (first, order) = (memory.reserve(outputs * count), leaf_order.iter().copied().chain(kept.clone()));
            let dense = |output: usize| Operand::dense(first.wrapping_add(output * count), &leaves, order.clone());
            let waiting: PerLoop<_> = (0..outputs).map(dense).collect();
            let sink = Sink::Reduce(Leaves { reduction, loops: &loops, masks, outputs: &waiting, divisor: None });
            // SAFETY: by this type's contract, and there is room for each leaf of the block.
            unsafe { self.sweep(last, &block, sink)? };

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
                for (totals, target) in totals.chunks_exact(width).zip(targets) {
                    // SAFETY: by this type's contract, and there is a total for each of these results.
                    unsafe { convert::scatter(self.settings.options.isa, totals.as_ptr(), target, &results) };
                }
            }
        }
        Ok(())
    }

    fn buffers(&self) -> impl Iterator<Item = Buffer> + Clone {
        let buffer =
            |stage: &Stage<T>| Buffer { axes: stage.axes, bytes: stage.outputs * size_of::<T>(), is_of_leaves: false };
        self.stages.early.iter().map(buffer)
    }

    /// Brings the early stages' slots up to date for a block. Those that it shares with the last one are kept.
    unsafe fn run_early(&mut self, block: &[Span], previous: &[Span], steps: &[usize]) -> Result<()> {
        let pitch = |stage: &Stage<T>| {
            members(stage.axes).map(|axis| steps[axis]).product::<usize>().next_multiple_of(T::PER_LINE)
        };
        if self.stages.early.is_empty() {
            return Ok(());
        }
        let mut next = self.early.reserve(self.stages.early.iter().map(|stage| stage.outputs * pitch(stage)).sum());
        self.nest.inputs.truncate(self.first_early);
        for stage in &self.stages.early {
            let (part, first) = (part_along(block, stage.axes), self.nest.inputs.len());
            for _ in 0..stage.outputs {
                self.nest.inputs.push(Operand::dense(next, &part, members(stage.axes)));
                next = next.wrapping_add(pitch(stage));
            }
            if previous.is_empty() || members(stage.axes).any(|axis| block[axis] != previous[axis]) {
                // SAFETY: by this type's contract, and each output has memory of its own for the part.
                unsafe {
                    self.sweep(stage, &part, Sink::Store { outputs: &self.nest.inputs[first..], is_in_place: false })?
                };
            }
        }
        Ok(())
    }

    unsafe fn sweep(&self, stage: &Stage<T>, region: &[Span], sink: Sink) -> Result<()> {
        // SAFETY: by this type's contract.
        unsafe { Sweep { stage, inputs: &self.nest.inputs, sink, region, settings: self.settings }.run() }
    }
}
