//! Goes through a nest in blocks, so that what waits between two steps takes little memory.

#![allow(unsafe_code)]

use super::fold::Running;
use super::leaves::Leaves;
use super::nest::{Loop, Nest, Operand, Role, members};
use super::region::{Grid, PerLoop, Region, Span, part_along, volume};
use super::stages::{Stage, Stages};
use super::sweep::{Settings, Sink, Sweep};
use super::{Reduction, convert};
use crate::backend::Evaluable;
use crate::error::Result;
use crate::program::Axes;
use crate::run::reduce::LEAF;
use crate::scratch::Lines;

/// Of all the buffers of a block.
const MOST_BYTES: usize = 2 << 20;

/// Each of its methods needs the nest's operands to be valid, as for [`Sweep::run`].
pub struct Blocks<'a, T: Evaluable> {
    pub nest: &'a mut Nest,
    pub stages: &'a Stages<T>,
    /// The slot of the first early stage's first output.
    pub first_early: usize,
    pub early: &'a mut Lines<T>,
    pub settings: Settings<'a>,
}

impl<T: Evaluable> Blocks<'_, T> {
    pub unsafe fn evaluate(&mut self, is_in_place: bool) -> Result<()> {
        let whole = self.nest.region();
        if self.stages.early.is_empty() {
            // SAFETY: by this type's contract.
            return unsafe {
                self.sweep(&self.stages.last, &whole, Sink::Store { outputs: &self.nest.outputs, is_in_place })
            };
        }
        let steps = steps(&self.nest.loops, self.buffers());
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

    pub unsafe fn reduce(&mut self, reduction: Reduction, memory: &mut Lines<f64>) -> Result<()> {
        let (whole, Nest { loops, masks, outputs, .. }) = (self.nest.region(), &*self.nest);
        let terms = loops.iter().filter(|one| one.role != Role::Kept).map(|one| one.len).product::<usize>();
        let divisor = (reduction == Reduction::Mean).then_some(terms as f64);
        if self.stages.early.is_empty() && terms <= LEAF {
            let sink = Sink::Reduce(Leaves { reduction, loops, masks, outputs, divisor });
            // SAFETY: by this type's contract. Each result has one leaf, and so goes straight to its place.
            return unsafe { self.sweep(&self.stages.last, &whole, sink) };
        }
        let (loops, outputs) = (loops.clone(), outputs.len());
        let (leaf_order, kept) = (leaf_order(&loops), kept(&loops));
        // A leaf waits with its result's running total beside it.
        let waiting = Buffer { axes: self.nest.all_axes(), bytes: 3 * size_of::<f64>() * outputs, is_of_leaves: true };
        let steps = steps(&loops, self.buffers().chain((!leaf_order.is_empty()).then_some(waiting)));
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

/// Memory that holds so many bytes for each index of some loops, or for each leaf in them.
#[derive(Clone, Copy)]
struct Buffer {
    axes: Axes,
    bytes: usize,
    is_of_leaves: bool,
}

impl Buffer {
    fn size(self, loops: &[Loop], steps: &[usize]) -> usize {
        let count =
            |axis: usize| if self.is_of_leaves { steps[axis].div_ceil(loops[axis].in_a_leaf()) } else { steps[axis] };
        members(self.axes).map(count).fold(self.bytes, usize::saturating_mul)
    }
}

/// The loops in which one result has several leaves, in the order in which those are taken in, from the slowest.
///
/// The loop that is cut comes first. So a block can be narrow in it and still hold all of the others, and then a term
/// that varies along it alone is computed only once.
fn leaf_order(loops: &[Loop]) -> PerLoop<usize> {
    let rank = |&axis: &usize| match loops[axis].role {
        Role::Cut(_) => Some(0),
        Role::Outer(logical) => Some(1 + logical),
        Role::Kept | Role::Within => None,
    };
    let mut order: PerLoop<_> = (0..loops.len()).filter(|axis| rank(axis).is_some()).collect();
    order.sort_by_key(rank);
    order
}

fn kept(loops: &[Loop]) -> impl DoubleEndedIterator<Item = usize> + Clone {
    (0..loops.len()).filter(|&axis| loops[axis].role == Role::Kept)
}

/// A block's length in each loop.
fn steps(loops: &[Loop], buffers: impl Iterator<Item = Buffer> + Clone) -> PerLoop<usize> {
    let mut steps: PerLoop<_> = loops.iter().map(|one| one.len).collect();
    while buffers.clone().map(|buffer| buffer.size(loops, &steps)).fold(0, usize::saturating_add) > MOST_BYTES {
        let largest = buffers.clone().max_by_key(|buffer| buffer.size(loops, &steps)).map_or(0, |buffer| buffer.axes);
        let units = |axis: usize| steps[axis].div_ceil(loops[axis].in_a_leaf());
        // Cutting any later one of these would take the leaves out of their order.
        let slowest = leaf_order(loops).into_iter().find(|&axis| units(axis) > 1);
        let candidates = kept(loops).chain(slowest).filter(|&axis| units(axis) > 1);
        let Some(axis) = candidates.filter(|axis| largest >> axis & 1 == 1).max_by_key(|&axis| steps[axis]).or(slowest)
        else {
            break;
        };
        steps[axis] = units(axis).div_ceil(2) * loops[axis].in_a_leaf();
    }
    steps
}
