//! Runs one stage over a region, a tile at a time: gather the inputs, run the code, drain the outputs.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;
use std::sync::OnceLock;

use super::Dtype;
use super::convert::{self, OVERRUN};
use super::leaves::Leaves;
use super::nest::Operand;
use super::pairs;
use super::region::{Grid, PerLoop, Region, Span, volume};
use super::stages::{Compiled, Stage};
use crate::backend::{Evaluable, Kind, Options};
use crate::error::{ErrorKind, Result};
use crate::run::reduce::ranges;
use crate::run::{Batch, Column, Granule, threads};
use crate::scratch::{Lines, Recycled, recyclable};

/// The columns of a tile fill about this much of a second-level cache. Smaller tiles lose more to their bookkeeping.
const TILE_BYTES: usize = 48 << 10;
/// Each trip to the GPU costs more than a small tile's work.
const GPU_TILE_BYTES: usize = 16 << 20;
const FEWEST_SAMPLES: usize = 256;
/// From this length on, a row gains more by having uniforms than it loses by being a call of its own.
const LONG_ROW: usize = 512;
/// The side of a tile that reads or reduces across the grain of an array.
const CROSSWISE: usize = 32;

/// What is the same for every sweep of a call.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub options: Options<'a>,
    pub threads: usize,
    pub should_stop: Option<&'a (dyn Fn() -> bool + Sync)>,
}

#[derive(Clone, Copy)]
pub enum Sink<'a> {
    /// An output that is also an input must not be written until its whole tile is computed.
    Store {
        outputs: &'a [Operand],
        is_in_place: bool,
    },
    Reduce(Leaves<'a>),
}

pub struct Sweep<'a, T: Evaluable> {
    pub stage: &'a Stage<T>,
    /// One for each slot.
    pub inputs: &'a [Operand],
    pub sink: Sink<'a>,
    /// It has one index in each loop that the stage does not vary along, and no part of a leaf.
    pub region: &'a [Span],
    pub settings: Settings<'a>,
}

#[derive(Default)]
struct Scratch<T> {
    columns: Lines<T>,
    leaves: Lines<f64>,
}
recyclable!(Scratch<T>: columns, leaves);

impl<T: Evaluable> Sweep<'_, T> {
    /// # Safety
    /// The inputs that the stage reads, and any masks, have the region's numbers. Those of the outputs are the
    /// caller's to write, and overlap others only as the sink allows for, or on one thread.
    pub unsafe fn run(&self) -> Result<()> {
        let (samples, Settings { options, threads, .. }) = (volume(self.region), &self.settings);
        let failure = OnceLock::new();
        let note = |outcome: Result<()>| drop(outcome.map_err(|error| failure.set(error)));
        if self.stage.is_uniform_or_full {
            let (code, mut batch) = (self.stage.compiled(false, options)?, Batch::new(0));
            // SAFETY: by this function's contract.
            if unsafe { self.bind_whole(code, &mut batch) } {
                if samples <= self.stage.longest_run {
                    return code.executable.run(&batch, *threads);
                }
                threads::split(samples, Granule::LARGEST.samples(), code.executable.work(samples), *threads, &|part| {
                    // SAFETY: by this function's contract, and the parts are disjoint.
                    note(unsafe { self.run_columns(code, part) })
                });
                return failure.into_inner().map_or(Ok(()), Err);
            }
        }

        let mut steps = PerLoop::new();
        self.region.iter().for_each(|span| steps.push(span.len));
        if samples > FEWEST_SAMPLES {
            self.shorten(&mut steps);
        }
        let (grid, innermost) = (Grid { region: self.region, steps: &steps }, self.stage.axes.ilog2() as usize);
        let is_one_row = |axis: usize| axis == innermost || steps[axis] == 1;
        let code = self.stage.compiled(steps[innermost] >= LONG_ROW && (0..steps.len()).all(is_one_row), options)?;
        let work = match code.executable.work(samples) {
            0 => 0,
            work => work.saturating_add(samples / 4 * (code.columns.len() + self.stage.outputs)),
        };
        threads::split(grid.count(), 1, work, *threads, &|tiles| {
            // SAFETY: by this function's contract, and the tiles are disjoint.
            note(unsafe { self.run_tiles(code, &grid, tiles) })
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn check_interrupt(&self) -> Result<()> {
        if self.settings.should_stop.is_some_and(|ask| ask()) { Err(ErrorKind::Interrupted.into()) } else { Ok(()) }
    }

    fn is_on_gpu(&self) -> bool {
        self.stage.backend.kind() == Kind::Gpu
    }

    /// From the region's length in each loop to a tile's. It takes whole leaves, and fills up from the innermost loop.
    fn shorten(&self, steps: &mut [usize]) {
        let bytes = if self.is_on_gpu() { GPU_TILE_BYTES } else { TILE_BYTES };
        let columns = self.stage.reads.iter().filter(|&&(_, axes)| axes != 0).count() + self.stage.outputs;
        let samples = (bytes / size_of::<T>() / columns).max(FEWEST_SAMPLES).min(self.stage.longest_run);
        let unit = |axis: usize| match self.sink {
            Sink::Reduce(leaves) => leaves.loops[axis].in_a_leaf(),
            Sink::Store { .. } => 1,
        };
        let innermost = self.stage.axes.ilog2() as usize;
        let mut room = (samples / (0..steps.len()).map(unit).product::<usize>()).max(1);
        for (axis, step) in steps.iter_mut().enumerate().rev() {
            let units = step.div_ceil(unit(axis));
            let mut most = room;
            if axis == innermost && unit(axis) == 1 {
                match self.sink {
                    Sink::Reduce(_) => most = room.max(CROSSWISE.min(8 * samples / FEWEST_SAMPLES)),
                    Sink::Store { .. } if self.is_crosswise(axis) => most = room.min(2 * CROSSWISE),
                    Sink::Store { .. } => {}
                }
            }
            // Even parts leave no sliver at the end.
            let even = units.div_ceil(units.div_ceil(most));
            let taken = if even * unit(axis) > CROSSWISE && unit(axis) == 1 { even.next_multiple_of(16) } else { even };
            *step = (*step).min(taken * unit(axis));
            let is_long_row = axis == innermost && *step >= LONG_ROW && !self.is_on_gpu();
            room = if is_long_row { 1 } else { (room / taken.min(units)).max(1) };
        }
    }

    /// Whether an input has a cache line for each index of this loop, and lies in order along another.
    fn is_crosswise(&self, axis: usize) -> bool {
        self.stage.reads.iter().any(|&(slot, _)| {
            let pace = |axis: usize| self.inputs[slot].strides[axis].unsigned_abs();
            pace(axis) >= 64 && (0..axis).any(|other| (1..64).contains(&pace(other)) && self.region[other].len > 1)
        })
    }

    /// The tile as a column that a backend can use in place, if it is one.
    #[inline]
    fn in_place(operand: &Operand, tile: &[Span]) -> Option<Column<T>> {
        let (start, size) = (operand.at(tile).cast::<T>(), size_of::<T>() as isize);
        let stride = operand.even_stride(tile).filter(|&stride| stride != 0 && stride % size == 0)?;
        (operand.dtype == Dtype::of_real::<T>() && start.is_aligned())
            .then_some(Column { start, stride: stride / size })
    }

    #[inline]
    fn starts_input_pair(&self, code: &Compiled<T>, index: usize, tile: &[Span]) -> bool {
        matches!(code.columns[index..], [first, second, ..] if pairs::alternate(&self.inputs[first], &self.inputs[second], tile))
    }

    #[inline]
    fn starts_output_pair(&self, output: usize, tile: &[Span]) -> bool {
        let Sink::Store { outputs, .. } = self.sink else { return false };
        matches!(&outputs[output..], [first, second, ..] if pairs::alternate(first, second, tile))
    }

    /// Makes the batch the whole region, if nothing needs to be gathered or drained, and says whether it did.
    ///
    /// # Safety
    /// As for [`Self::run`].
    unsafe fn bind_whole(&self, code: &Compiled<T>, batch: &mut Batch<T>) -> bool {
        let Sink::Store { outputs, is_in_place: false } = self.sink else { return false };
        if (0..code.columns.len()).any(|index| self.starts_input_pair(code, index, self.region))
            || (0..outputs.len()).any(|output| self.starts_output_pair(output, self.region))
        {
            return false;
        }
        // SAFETY: by this function's contract.
        unsafe {
            batch.restart(0..volume(self.region));
            for &slot in &code.columns {
                let Some(column) = Self::in_place(&self.inputs[slot], self.region) else { return false };
                batch.push_raw_input(column);
            }
            for output in outputs {
                let Some(column) = Self::in_place(output, self.region) else { return false };
                batch.push_raw_output(column);
            }
            for &slot in &code.uniforms {
                batch.uniforms_mut().push(convert::read(&self.inputs[slot], self.region));
            }
        }
        true
    }

    /// # Safety
    /// As for [`Self::run`], on these samples of a region that [`Self::bind_whole`] takes.
    unsafe fn run_columns(&self, code: &Compiled<T>, samples: Range<usize>) -> Result<()> {
        let mut batch = Batch::new(0);
        // SAFETY: by this function's contract.
        assert!(unsafe { self.bind_whole(code, &mut batch) });
        ranges(samples, self.stage.longest_run).try_for_each(|part| {
            self.check_interrupt()?;
            // SAFETY: the columns have the region's samples.
            unsafe { batch.set_samples(part) };
            code.executable.run(&batch, 1)
        })
    }

    /// # Safety
    /// As for [`Self::run`], on these tiles.
    unsafe fn run_tiles(&self, code: &Compiled<T>, grid: &Grid, tiles: Range<usize>) -> Result<()> {
        let (isa, mut scratch, mut batch) = (self.settings.options.isa, Recycled::<Scratch<T>>::take(), Batch::new(0));
        // A line apart, so that the columns do not compete for the same cache sets.
        let pitch = (grid.steps.iter().product::<usize>() + OVERRUN).next_multiple_of(T::PER_LINE) + T::PER_LINE;
        let (inputs, outputs) = (code.columns.len(), self.stage.outputs);
        let start = scratch.columns.reserve((inputs + outputs + 1) * pitch);
        let room = |index: usize| start.wrapping_add(index * pitch);
        let is_paired = |output: usize, tile: &[Span]| {
            (output.saturating_sub(1)..=output).any(|first| self.starts_output_pair(first, tile))
        };
        let stored_in_place = |output: usize, tile: &[Span]| match self.sink {
            Sink::Store { outputs, is_in_place: false } if !is_paired(output, tile) => {
                Self::in_place(&outputs[output], tile)
            }
            _ => None,
        };

        let mut previous = Region::new();
        for tile in tiles.map(|number| grid.cell(number, 0..self.region.len())) {
            self.check_interrupt()?;
            // SAFETY: the tile lies in the region. Each column has a room of its own, which holds a tile and its
            // overrun. What was in place for the last tile is so for an equal one, so any other is in its room.
            unsafe {
                batch.restart(0..volume(&tile));
                let mut columns = code.columns.iter().map(|&slot| &self.inputs[slot]).enumerate();
                while let Some((index, input)) = columns.next() {
                    if self.starts_input_pair(code, index, &tile) {
                        let rooms = [room(index), room(index + 1)];
                        pairs::split(isa, input, &tile, rooms);
                        rooms.into_iter().for_each(|room| batch.push_raw_input(Column::contiguous(room)));
                        columns.next();
                        continue;
                    }
                    batch.push_raw_input(Self::in_place(input, &tile).unwrap_or_else(|| {
                        if !input.is_same_on(&tile, &previous) {
                            convert::gather(isa, input, &tile, room(index));
                        }
                        Column::contiguous(room(index))
                    }));
                }
                batch
                    .uniforms_mut()
                    .extend(code.uniforms.iter().map(|&slot| convert::read::<T>(&self.inputs[slot], &tile)));
                for output in 0..outputs {
                    batch.push_raw_output(
                        stored_in_place(output, &tile).unwrap_or(Column::contiguous(room(inputs + output))),
                    );
                }
                code.executable.run(&batch, 1)?;
                let mut staged = (0..outputs).filter(|&output| stored_in_place(output, &tile).is_none());
                while let Some(output) = staged.next() {
                    let values = slice::from_raw_parts_mut(room(inputs + output), batch.len());
                    match self.sink {
                        Sink::Store { outputs, .. } if self.starts_output_pair(output, &tile) => {
                            pairs::merge(
                                isa,
                                [values.as_mut_ptr(), room(inputs + output + 1)],
                                &outputs[output],
                                &tile,
                            );
                            staged.next();
                        }
                        Sink::Store { outputs, .. } => convert::scatter(isa, values.as_ptr(), &outputs[output], &tile),
                        Sink::Reduce(leaves) => {
                            leaves.apply_masks(isa, values, &tile, room(inputs + outputs));
                            leaves.reduce(isa, values, output, &tile, &mut scratch.leaves);
                        }
                    }
                }
            }
            previous = tile;
        }
        Ok(())
    }
}
