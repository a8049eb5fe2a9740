//! The tile loop: fill the inputs' slots, run the code, and drain the outputs' slots.
//!
//! Running the code is pure, so it may repeat samples and compute padding. Draining happens once for each sample.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use super::batch::Lists;
use super::loops::prefetch;
use super::operand::Strided;
use super::region::{Grid, Region, Span, ranges, volume};
use super::routes::{self, Group, Route, Router};
use super::sink::{Results, Sink};
use super::slots::{Scratch, Slots};
use super::sum::LEAF;
use super::tiling::{FEWEST_SAMPLES, NEAR_BYTES, Tiling, between_stops};
use super::transfer::{self, RowMajor};
use super::{Column, Executable, Granule, Interface, Tile, is_uncached, threads};
use crate::error::{ErrorKind, Result};
use crate::math::Real;
use crate::program::Axes;
use crate::scratch::Recycled;

/// In instructions for one lane. Asking whether to stop may read a clock, which a cheap tile would feel.
const WORK_BETWEEN_ASKS: usize = 1 << 18;

/// What the caller chooses for a call.
#[derive(Clone, Copy)]
pub struct Controls<'a> {
    pub threads: usize,
    /// Is asked before the first tile, and then after every so much work.
    pub should_stop: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl Controls<'_> {
    pub fn threads(threads: usize) -> Self {
        Self { threads, should_stop: None }
    }

    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        if self.should_stop.is_some_and(|ask| ask()) { Err(ErrorKind::Interrupted.into()) } else { Ok(()) }
    }
}

#[derive(Clone, Copy)]
pub enum Uniforms<'a, T> {
    Values(&'a [T]),
    /// These inputs, which do not vary within a tile.
    Inputs(&'a [usize]),
}

/// One piece of code, over a region of a nest.
pub struct Sweep<'a, T, A> {
    pub code: &'a dyn Executable<T>,
    pub inputs: &'a [A],
    pub uniforms: Uniforms<'a, T>,
    pub sink: &'a Sink<'a, T, A>,
    /// It is not empty, and cuts no leaf.
    pub region: &'a [Span],
    pub tiling: &'a Tiling,
    pub controls: Controls<'a>,
}

// SAFETY: the operands are only dereferenced in `run_tiles`, where each thread has its own tiles.
unsafe impl<T: Sync, A> Sync for Sweep<'_, T, A> {}

impl<T: Real, A: Strided> Sweep<'_, T, A> {
    /// # Safety
    /// The inputs and any masks have the region's numbers, and the tiling is the region's. Those of the sink's outputs
    /// are the caller's to write, and overlap others only as the sink allows for, or on one thread.
    #[inline(always)]
    pub unsafe fn run(&self) -> Result<()> {
        let (&Tiling { line, overhead, .. }, threads) = (self.tiling, self.controls.threads);
        let work = match self.code.work(volume(self.region)) {
            0 => 0,
            work => work.saturating_add(overhead),
        };
        let grid = Grid { region: self.region, steps: &self.tiling.steps };
        let Some(axis) = line.filter(|_| threads::may_share(work, threads)) else {
            // SAFETY: by this function's contract, and the tiles are disjoint.
            return threads::try_split(grid.count(), 1, work, threads, |tiles| unsafe { self.run_tiles(&grid, tiles) });
        };
        // Threads share a line by its samples, as even one tile may be much work.
        let alignment = Some(self.sink.unit(axis)).filter(|&unit| unit > 1).unwrap_or(Granule::LARGEST.samples());
        threads::try_split(self.region[axis].len, alignment, work, threads, |samples| {
            let mut part = Region::from_slice(self.region);
            part[axis] = Span { first: part[axis].first + samples.start, len: samples.len() };
            let grid = Grid { region: &part, ..grid };
            // SAFETY: by this function's contract, and the parts are disjoint.
            unsafe { self.run_tiles(&grid, 0..grid.count()) }
        })
    }

    /// # Safety
    /// As for [`Self::run`], on these tiles.
    #[inline(never)]
    unsafe fn run_tiles(&self, grid: &Grid, tiles: Range<usize>) -> Result<()> {
        let loops = if A::HAS_ONE_LOOP { 1 } else { grid.region.len() };
        let grid = &Grid { region: &grid.region[..loops], steps: &grid.steps[..loops] };
        let (interface, scratch) = (self.code.interface(), &mut *Recycled::<Scratch<T>>::take());
        let (router, granule, used) = (Router { interface, grid }, interface.granule(), interface.inputs.len());
        let read_in_place = router.plan_inputs::<T>(self.inputs, &mut scratch.input_groups);
        let written_in_place = router.plan_outputs(self.sink, &mut scratch.output_groups);
        let groups = [&scratch.input_groups[..], &scratch.output_groups];
        routes::list_formats([self.inputs.len(), interface.outputs], groups, &mut scratch.lists.formats);
        let is_staged = read_in_place + written_in_place < used + interface.outputs;
        let most_rows = self.rows_in_one_visit(grid, read_in_place == used, written_in_place == interface.outputs);
        let longest = granule.round_up(if is_staged { most_rows * grid.steps.iter().product::<usize>() } else { 1 });
        // Where the inputs are copied anyway, padding a short tile costs less than a second run for its tail.
        let padded_below = if read_in_place == 0 && used > 0 { FEWEST_SAMPLES } else { granule.samples() };
        let reach = if read_in_place == 0 { 0 } else { self.region[loops - 1].end() };
        let is_of_long_call = is_uncached::<T>(volume(self.region));
        let slots = Slots::new(scratch, interface, self.inputs.len(), longest);

        let (mut spans, mut changed) = (grid.cell(tiles.start, 0..loops), Axes::MAX);
        let (spans, canary, mut unasked) = (&mut spans[..loops], T::nearest(-7.25), WORK_BETWEEN_ASKS);
        // SAFETY: each tile lies in the region, and each slot holds one with its padding and its overrun. The routes
        // hold for every tile of the grid.
        unsafe {
            slots.gaps().for_each(|gap| gap.write(canary));
            let mut left = tiles.len();
            while left > 0 {
                let (len, outer) = (volume(spans), loops.saturating_sub(2));
                let rows = most_rows.min(left).min(grid.region[outer].end() - spans[outer].first);
                left -= rows;
                if unasked >= WORK_BETWEEN_ASKS {
                    unasked = 0;
                    self.controls.check()?;
                }
                unasked += rows * len * interface.cost;
                let padded = if len < padded_below { granule.round_up(len) } else { len };
                let visit = Visit { sweep: self, interface, slots, spans, len, padded };
                visit.fill(changed, scratch);
                let ahead = if left > 0 { visit.next_rows(&scratch.input_groups) } else { None };
                for row in 0..rows {
                    if row > 0 {
                        spans[outer].first += 1;
                        self.step_to_row(spans, outer, &mut scratch.lists);
                    }
                    let Lists { inputs, outputs, uniforms, formats, .. } = &scratch.lists;
                    let uniforms = if let Uniforms::Values(values) = self.uniforms { values } else { uniforms };
                    let mut tile = Tile::new(inputs, outputs, uniforms, padded);
                    (tile.reach, tile.ahead, tile.is_of_long_call) = (reach, ahead, is_of_long_call);
                    tile.formats = if padded == len { formats } else { &[] };
                    run_with_tail(self.code, interface, &mut tile)?;
                }
                if rows == 1 {
                    Visit { sweep: self, interface, slots, spans, len, padded }.drain(scratch);
                } else if is_staged {
                    let (mut all, len) = (Region::from_slice(spans), rows * len);
                    all[outer] = Span { first: spans[outer].end() - rows, len: rows };
                    Visit { sweep: self, interface, slots, spans: &all, len, padded: len }.drain(scratch);
                    scratch
                        .lists
                        .outputs
                        .iter_mut()
                        .zip(0..)
                        .for_each(|(own, output)| own.start = slots.output(output));
                }
                debug_assert!(slots.gaps().all(|gap| gap.read() == canary), "a slot was overrun");
                changed = grid.advance(spans);
            }
        }
        Ok(())
    }

    /// Where a tile is one row and is read in place, several rows share one visit's bookkeeping and one drain.
    #[inline(always)]
    fn rows_in_one_visit(&self, grid: &Grid, is_read_in_place: bool, is_written_in_place: bool) -> usize {
        let (&[ref outer @ .., 1, row], interface) = (grid.steps, self.code.interface()) else { return 1 };
        let is_whole_row = row == grid.region[outer.len() + 1].len && outer.iter().all(|&step| step == 1);
        let may_wait = is_written_in_place || matches!(self.sink, Sink::Fold(_));
        match is_read_in_place && may_wait && is_whole_row && row >= interface.granule().samples() {
            true => ((NEAR_BYTES / size_of::<T>() / interface.outputs).min(between_stops(interface)) / row).max(1),
            false => 1,
        }
    }

    /// Points the lists at a row that follows the last one in the `outer` loop.
    ///
    /// # Safety
    /// The row is in the region, and [`Self::rows_in_one_visit`] allows it.
    #[inline(always)]
    unsafe fn step_to_row(&self, row: &[Span], outer: usize, lists: &mut Lists<T>) {
        let step = |column: &mut Column<T>, array: &A| {
            column.start = column.start.wrapping_byte_offset(array.stride_along(outer))
        };
        // Not only those in use, as the code finds the odd part of a pair by the even one.
        lists.inputs.iter_mut().zip(self.inputs).for_each(|(column, input)| step(column, input));
        match self.sink {
            Sink::Store { outputs, .. } => {
                lists.outputs.iter_mut().zip(*outputs).for_each(|(column, output)| step(column, output))
            }
            _ => lists.outputs.iter_mut().for_each(|slot| slot.start = slot.start.wrapping_add(row[outer + 1].len)),
        }
        if let Uniforms::Inputs(read) = self.uniforms {
            for (value, &input) in lists.uniforms.iter_mut().zip(read) {
                // SAFETY: by this function's contract.
                *value = unsafe { transfer::read(&self.inputs[input], row) };
            }
        }
    }
}

/// The tile loop's visit to one tile. Its unsafe methods have the contract of [`Sweep::run`], on this tile.
struct Visit<'a, T, A> {
    sweep: &'a Sweep<'a, T, A>,
    interface: &'a Interface,
    slots: Slots<T>,
    spans: &'a [Span],
    len: usize,
    /// The samples that the code computes. If they are more, every column is in its slot.
    padded: usize,
}

impl<T: Real, A: Strided> Visit<'_, T, A> {
    /// Points the lists at the tile. It differs from the last one in the loops that have `changed`.
    #[inline(always)]
    unsafe fn fill(&self, changed: Axes, Scratch { lists, input_groups, output_groups, .. }: &mut Scratch<T>) {
        let &Self { sweep, interface: &Interface { isa, ref inputs, .. }, slots, spans, len, padded } = self;
        // SAFETY: by the type's contract.
        unsafe {
            for Group { operands, used, route, format } in input_groups.iter() {
                if format.is_some() && padded == len {
                    operands.clone().for_each(|index| lists.inputs[index].start = sweep.inputs[index].at(spans).cast());
                    continue;
                } else if format.is_some() {
                    lists.inputs[operands.clone()].fill(Column::contiguous(slots.spare()));
                    used.clone().for_each(|used| lists.inputs[inputs[used]].start = slots.input(used));
                }
                let (input, to) = (&sweep.inputs[operands.start], &mut lists.inputs[operands.clone()]);
                let (start, slot) = (input.at(spans).cast::<T>(), slots.input(used.start));
                match *route {
                    Route::InPlace(stride) if padded == len => to[0] = Column { start, stride },
                    Route::InPlace(_) => {
                        slot.copy_from_nonoverlapping(start, len);
                        to[0].start = slot;
                    }
                    // The slot still has the same numbers.
                    Route::Alone if changed != Axes::MAX && changed & input.axes() == 0 => {}
                    Route::Alone => transfer::gather(isa, input, spans, slot),
                    Route::Pair => transfer::split_pair(isa, input, spans, [to[0].start, to[1].start]),
                    Route::Rows(stride) => {
                        let rows = RowMajor { leftmost: Column { start, stride }, first: operands.start, count: len };
                        rows.transpose(isa, &inputs[used.clone()], to);
                    }
                }
            }
            for used in (0..inputs.len()).filter(|_| padded > len) {
                // Not what an earlier call left, which might take a slow path.
                transfer::repeat(T::nearest(1.0), slots.input(used).add(len), padded - len);
            }
            if let Uniforms::Inputs(read) = sweep.uniforms {
                lists.uniforms.clear();
                lists.uniforms.extend(read.iter().map(|&input| transfer::read::<T>(&sweep.inputs[input], spans)));
            }
        }
        let Sink::Store { outputs, .. } = sweep.sink else { return };
        for Group { operands, route, format, .. } in output_groups.iter() {
            let stride = match (*route, format) {
                (Route::InPlace(stride), _) => stride,
                (_, Some(_)) => 1,
                (_, None) => continue,
            };
            for output in operands.clone() {
                let start = if padded == len { outputs[output].at(spans).cast() } else { slots.output(output) };
                lists.outputs[output] = Column { start, stride };
            }
        }
    }

    /// If the inputs are one dense matrix: how far its next rows are from the first slot, in floats. Prefetching that
    /// far from each input's slot covers those rows, or as large a share of them as the columns in use.
    #[inline(always)]
    fn next_rows(&self, groups: &[Group]) -> Option<isize> {
        let [Group { operands, route, format: None, .. }] = groups else { return None };
        let first = &self.sweep.inputs[operands.start];
        (*route == Route::Pair || *route == Route::Rows(operands.len() as isize)).then(|| {
            let next = first.at(self.spans).wrapping_add(self.len * operands.len() * first.dtype().bytes());
            // The code would skip those that fall between two slots.
            (1..operands.len())
                .for_each(|k| prefetch(next.cast::<T>().wrapping_add(k * self.slots.pitch - T::PER_LINE)));
            next.addr().wrapping_sub(self.slots.input(0).addr()) as isize / size_of::<T>() as isize
        })
    }

    /// Hands the results that are in slots to the sink.
    #[inline(always)]
    unsafe fn drain(&self, Scratch { output_groups, leaves: memory, .. }: &mut Scratch<T>) {
        let &Self { interface: &Interface { isa, outputs: count, .. }, slots, spans, len, padded, .. } = self;
        // SAFETY: by the type's contract.
        unsafe {
            match *self.sweep.sink {
                Sink::Store { outputs, .. } => {
                    for &Group { operands: Range { start: index, .. }, route, format, .. } in output_groups.iter() {
                        let (output, slot) = (&outputs[index], slots.output(index));
                        match route {
                            _ if format.is_some() && padded == len => {}
                            Route::InPlace(_) if padded == len => {}
                            Route::InPlace(_) => slot.copy_to_nonoverlapping(output.at(spans).cast(), len),
                            Route::Pair => transfer::merge_pair(isa, [slot, slots.output(index + 1)], output, spans),
                            Route::Alone | Route::Rows(_) => transfer::scatter(isa, slot, output, spans),
                        }
                    }
                }
                Sink::Fold(fold) => {
                    let (mut leaves, values) = (Region::new(), |slot| slice::from_raw_parts_mut(slot, len));
                    let layout = fold.leaves_of(spans, &mut leaves);
                    for mask in fold.masks {
                        transfer::gather(isa, mask, spans, slots.spare());
                        (0..count).for_each(|index| fold.mask(values(slots.output(index)), values(slots.spare())));
                    }
                    for index in 0..count {
                        let results = fold.reduce(isa, values(slots.output(index)), layout, memory);
                        transfer::scatter(isa, results.as_ptr(), &fold.outputs[index], &leaves);
                    }
                }
                Sink::Leaves { leaves, first, cells } => {
                    let floats = slice::from_raw_parts(slots.output(0), count * slots.pitch);
                    let keep = |sample, terms: &[f64]| cells.set((sample - first) / LEAF * leaves.width, terms);
                    leaves.each(
                        spans[0].first,
                        Results { floats, pitch: slots.pitch, outputs: count, len },
                        memory,
                        keep,
                    );
                }
            }
        }
    }
}

/// Runs a tile of at least one granule. The granule for its tail overlaps the others, and stores the same values again.
#[inline(always)]
pub fn run_with_tail<T: Real>(code: &dyn Executable<T>, interface: &Interface, tile: &mut Tile<T>) -> Result<()> {
    let (Range { start, end }, granule) = (tile.samples(), interface.granule());
    assert!(end - start >= granule.samples());
    tile.samples.end = start + granule.round_down(end - start);
    code.run(tile)?;
    if tile.samples.end < end {
        tile.samples = end - granule.samples()..end;
        code.run(tile)?;
    }
    Ok(())
}

/// Runs a tile that has formats on code that takes only lanes. The tile is whole granules.
pub fn run_staged<T: Real>(code: &dyn Executable<T>, tile: &Tile<T>) -> Result<()> {
    const STAGED_SAMPLES: usize = 512;
    let (interface, scratch) = (code.interface(), &mut *Recycled::<Scratch<T>>::take());
    let (slots, lists) = (Slots::new(scratch, interface, tile.inputs().len(), STAGED_SAMPLES), &scratch.lists);
    let (inputs, outputs) = tile.formats.split_at(tile.inputs().len());
    for samples in ranges(tile.samples(), STAGED_SAMPLES) {
        let span = &[Span { first: samples.start, len: samples.len() }];
        // SAFETY: the tile has these samples in these formats, and each slot has room for them.
        unsafe {
            for (used, &input) in interface.inputs.iter().enumerate() {
                transfer::gather(
                    interface.isa,
                    &inputs[input].operand(tile.inputs()[input].start),
                    span,
                    slots.input(used),
                );
            }
            code.run(&Tile::new(&lists.inputs, &lists.outputs, tile.uniforms, samples.len()))?;
            for (output, (format, column)) in outputs.iter().zip(tile.outputs()).enumerate() {
                transfer::scatter(interface.isa, slots.output(output), &format.operand(column.start), span);
            }
        }
    }
    Ok(())
}

/// Runs one granule of so many inputs, for a call that is shorter. The closures take an input or an output, and its slot.
#[inline(always)]
pub fn run_granule<T: Real>(
    code: &(impl Executable<T> + ?Sized),
    inputs: usize,
    uniforms: &[T],
    fill: impl Fn(usize, &mut [T]),
    mut drain: impl FnMut(usize, &[T]),
) -> Result<()> {
    let (interface, scratch) = (code.interface(), &mut *Recycled::<Scratch<T>>::take());
    let len = interface.granule().samples();
    let (slots, lists) = (Slots::new(scratch, interface, inputs, len), &scratch.lists);
    // SAFETY: each column is a slot, which holds a granule.
    unsafe {
        for (used, &input) in interface.inputs.iter().enumerate() {
            fill(input, slice::from_raw_parts_mut(slots.input(used), len));
        }
        code.run(&Tile::new(&lists.inputs, &lists.outputs, uniforms, len))?;
        (0..interface.outputs).for_each(|output| drain(output, slice::from_raw_parts(slots.output(output), len)));
    }
    Ok(())
}
