//! How generated code is called: a loop for each segment, in turn, over blocks of samples.
//!
//! The loops have no slow paths. When a lane needs one, such as the sine of a huge angle, its loop
//! stops, and the `ndarray` backend, which gives the same bits, does the next stretch.

#![allow(unsafe_code)]

use std::mem::offset_of;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use once_cell::race::OnceBox;

use super::calls::Calls;
use super::segments::Segments;
use crate::backend::blockwise::Passes;
use crate::engine::{
    Column, Executable, Granule, Intake, Interface, Isa, OpArgument, OpArguments, OpLoop, Takes, Tile,
};
use crate::error::Result;
use crate::math::{Op, Precision, Real};
use crate::program::Program;
use crate::scratch::{LINE_BYTES, Lines, Recycled};

/// The samples that the `ndarray` backend does each time a loop stops.
const STRETCH: usize = 512;
/// The hardware's own prefetcher stops at each page, and follows only so many columns.
pub const AHEAD_BYTES: usize = 512;
/// The bytes of one operand in the area through which a call passes its operands and its result.
pub const EXCHANGE_BYTES: usize = 4 * Isa::WIDEST;

/// Evaluates whole iterations of `start..end`, which is not empty. Returns `end`, or the start of
/// the first iteration that needs a slow path.
pub type Entry = unsafe extern "C" fn(frame: &Frame, start: usize, end: usize) -> usize;

/// Its floats are of the program's precision.
#[repr(C)]
pub struct Frame {
    pub inputs: *const Column<()>,
    pub outputs: *const Column<()>,
    pub uniforms: *const (),
    /// Where sample 0 of slot 0 would be. Only the block in hand is there.
    pub saved: *mut (),
    /// How many floats past each input's sample to prefetch.
    pub ahead: isize,
    /// All ones if the columns are likely to be in the cache, so that a loop need not prefetch, and else zero.
    pub cached: usize,
    pub call: unsafe extern "C" fn(frame: &Frame, op: usize, exchange: *mut (), lanes: usize),
    isa: &'static Isa,
}

impl Frame {
    pub fn new<T: Real>(tile: &Tile<T>, isa: &'static Isa) -> Self {
        Self {
            inputs: tile.inputs().as_ptr().cast(),
            outputs: tile.outputs().as_ptr().cast(),
            uniforms: tile.uniforms.as_ptr().cast(),
            saved: std::ptr::null_mut(),
            ahead: tile.ahead.unwrap_or((AHEAD_BYTES / size_of::<T>()) as isize),
            cached: if tile.is_of_long_call || tile.ahead.is_some() { 0 } else { usize::MAX },
            call: call::<T>,
            isa,
        }
    }
}

/// Where a column's start is in a frame's list of columns, in bytes.
pub fn column_offset(index: usize) -> usize {
    index * size_of::<Column<()>>() + offset_of!(Column<()>, start)
}

/// Whether an iteration may gain by working on four vectors, and not two.
pub fn suits_four_vectors(program: &Program, vector_bytes: usize) -> bool {
    /// A longer program has enough independent work of its own.
    const MOST_COST: usize = 400;
    /// An iteration must not ask for more cache lines than can be on their way from memory.
    const MOST_LINES: usize = 28;
    let columns = program.inputs_as_loaded().count() + program.outputs.len();
    program.cost() <= MOST_COST && (vector_bytes < LINE_BYTES || 4 * columns <= MOST_LINES)
}

/// The slots in which values wait for later segments.
#[derive(Clone, Copy)]
pub struct SavedSlots {
    count: usize,
    /// The samples in each.
    block: usize,
    precision: Precision,
}

impl SavedSlots {
    pub fn new(segments: &Segments) -> Self {
        /// A part of a typical second-level cache.
        const ALL_BYTES: usize = 256 << 10;
        const LONGEST_BYTES: usize = 4 << 10;
        let (count, precision) = (segments.slot_count, segments.program.precision);
        let bytes = (ALL_BYTES / count.max(1)).clamp(LINE_BYTES, LONGEST_BYTES);
        Self { count, block: Granule::LARGEST.round_up(bytes / precision.bytes()), precision }
    }

    /// In bytes. A line apart, so that the slots do not compete for the same cache sets.
    pub fn offset(self, slot: usize) -> usize {
        slot * (self.block * self.precision.bytes() + LINE_BYTES)
    }
}

/// Applies an op to the first `lanes` of up to three operands, and leaves the result in the first.
///
/// # Safety
/// `exchange` has room for three operands, of which those that the op takes are written.
unsafe extern "C" fn call<T: Real>(frame: &Frame, op: usize, exchange: *mut (), lanes: usize) {
    let (op, exchange) = (Op::ALL[op], exchange.cast::<T>());
    let padded = lanes.max(OpLoop::<T>::granule(frame.isa).samples());
    let starts = [0, 1, 2].map(|operand| exchange.wrapping_byte_add(operand * EXCHANGE_BYTES));
    // SAFETY: `padded` is a power of two within one operand's room, and all of it is written.
    unsafe {
        for start in &starts[..op.arity()] {
            slice::from_raw_parts_mut(start.add(lanes), padded - lanes).fill(T::nearest(1.0));
        }
        let operands = starts.map(|start| OpArgument { start, uniform: false });
        OpLoop::of(op).run(frame.isa, &OpArguments { operands, result: exchange, len: padded, upcoming: exchange });
    }
}

/// What runs a segment.
pub enum Part<L = Entry> {
    Loop(L),
    Calls(Calls),
}

/// A program's machine code.
pub struct Loops<M> {
    pub parts: Vec<Part>,
    #[expect(dead_code, reason = "it keeps the loops valid")]
    pub memory: M,
    pub slots: SavedSlots,
    /// In one vector.
    pub lanes: usize,
    /// The most that one iteration of a loop works on.
    pub vectors: usize,
}

pub struct Generated<T, M> {
    loops: Loops<M>,
    interface: Interface,
    program: Arc<Program>,
    /// Few kernels ever need it.
    slow_path: OnceBox<Passes<T>>,
}

impl<M: Send + Sync + 'static> Loops<M> {
    /// # Safety
    /// As for [`Self::into_generated`].
    #[cfg(any(feature = "cranelift", feature = "llvm"))]
    pub unsafe fn into_executable<T: Real>(self, program: &Arc<Program>, isa: &'static Isa) -> Box<dyn Executable<T>> {
        // SAFETY: by this function's contract.
        Box::new(unsafe { self.into_generated(program, isa) })
    }

    /// # Safety
    /// These are the loops of the program, whose precision is that of `T`.
    pub unsafe fn into_generated<T: Real>(self, program: &Arc<Program>, isa: &'static Isa) -> Generated<T, M> {
        let granule = Granule::new(self.vectors * self.lanes).max(OpLoop::<T>::granule(isa));
        let interface =
            Interface::new(program, Intake::Vector { granule, vector_bytes: self.lanes * size_of::<T>() }, isa);
        Generated { loops: self, interface, program: Arc::clone(program), slow_path: OnceBox::new() }
    }
}

impl<T: Real, M> Generated<T, M> {
    /// For an owner that runs the tiles in these formats itself.
    pub fn taking(mut self, takes: Takes) -> Self {
        self.interface.formats = Some(takes);
        self
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn slow_path(&self) -> &Passes<T> {
        self.slow_path.get_or_init(|| Box::new(Passes::new(&self.program, self.interface.isa)))
    }

    /// Says from which sample on the outputs are not done.
    ///
    /// # Safety
    /// The frame is that of a tile that suits the interface, and these are some whole granules of it.
    #[inline(always)]
    unsafe fn run_until_stopped(&self, frame: &mut Frame, Range { start, end }: Range<usize>) -> usize {
        let Loops { parts, slots, .. } = &self.loops;
        if let [Part::Loop(only)] = parts[..] {
            // SAFETY: by this function's contract.
            return start + self.interface.granule().round_down(unsafe { only(frame, start, end) } - start);
        }
        let mut saved = Recycled::<Lines<T>>::take();
        let buffer = saved.reserve(slots.offset(slots.count) / size_of::<T>());
        for first in (start..end).step_by(slots.block) {
            let last = end.min(first + slots.block);
            frame.saved = buffer.wrapping_sub(first).cast();
            for part in parts {
                // SAFETY: a block is whole granules, and each slot has room for one.
                unsafe {
                    match part {
                        Part::Calls(calls) => calls.run::<T>(frame, *slots, first..last),
                        Part::Loop(entry) if entry(frame, first, last) < last => return first,
                        Part::Loop(_) => {}
                    }
                }
            }
        }
        end
    }
}

impl<T: Real, M: Send + Sync + 'static> Executable<T> for Generated<T, M> {
    fn interface(&self) -> &Interface {
        &self.interface
    }

    fn run(&self, tile: &Tile<T>) -> Result<()> {
        tile.check_for_vectors(&self.interface);
        let mut frame = Frame::new(tile, self.interface.isa);
        run_with_stops(
            tile.samples(),
            // SAFETY: the tile is checked, and what is left of it is whole granules.
            |rest| unsafe { self.run_until_stopped(&mut frame, rest) },
            |stretch| self.slow_path().run(&tile.part(stretch)),
        )
    }
}

/// `fast` says at which of the samples that are left it has stopped, and `slow` then does a stretch from there.
#[inline(always)]
pub fn run_with_stops(
    Range { mut start, end }: Range<usize>,
    mut fast: impl FnMut(Range<usize>) -> usize,
    slow: impl Fn(Range<usize>) -> Result<()>,
) -> Result<()> {
    while start < end {
        let stopped = fast(start..end);
        start = end.min(stopped + STRETCH);
        if stopped < end {
            slow(stopped..start)?;
        }
    }
    Ok(())
}
