//! What the two JITs share: the steps that they translate, and how their code is called.
//!
//! The generated loop has no slow paths. When a lane needs one, such as the sine of a huge angle, it
//! stops, and the `ndarray` backend, which gives the same bits, does the next stretch.

#![allow(unsafe_code)]

use std::mem::offset_of;
use std::ops::Range;
use std::slice;

use super::batch::Column;
use super::blockwise::Passes;
use super::cpu::{Arguments, Arrays, Driver, Granule, Loop, Operand, VectorCode};
use super::{Executable, Isa, MOST_INLINED_COST, schedule, steps};
use crate::error::Result;
use crate::math::trace::{self, Step, Tracer};
use crate::math::{Op, Precision, Real};
use crate::program::Program;

/// A longer program has enough independent work of its own to need only two vectors.
const INTERLEAVE_COST: usize = 400;
/// The longest op that is always inlined.
const SHORT_OP: usize = 9;
/// The samples that the `ndarray` backend does each time the loop stops.
const STRETCH: usize = 512;
/// The hardware's own prefetcher stops at each page, and follows only so many columns.
pub const AHEAD_BYTES: usize = 512;
/// The bytes of one operand in the area through which a call passes its operands and its result.
pub const EXCHANGE_BYTES: usize = 4 * Isa::WIDEST;

/// Evaluates whole iterations of `start..end`, which is not empty. Returns `end`, or the start of
/// the first iteration that needs a slow path.
pub type Entry = unsafe extern "C" fn(frame: &Frame, start: usize, end: usize) -> usize;

/// Its columns and uniforms are of the program's precision.
#[repr(C)]
pub struct Frame {
    pub inputs: *const Column<()>,
    pub outputs: *const Column<()>,
    pub uniforms: *const (),
    /// How many floats past each input's sample to prefetch.
    pub ahead: isize,
    pub call: unsafe extern "C" fn(frame: &Frame, op: usize, exchange: *mut (), lanes: usize),
    isa: &'static Isa,
}

/// Where a column's start is in a frame's list of columns, in bytes.
pub fn column_offset(index: usize) -> usize {
    index * size_of::<Column<()>>() + offset_of!(Column<()>, start)
}

/// The body of the loop.
pub struct Body {
    pub precision: Precision,
    /// In one vector.
    pub lanes: usize,
    pub steps: Vec<Step>,
    /// How many vectors one iteration works on, to fill the time in which each waits for its results.
    pub vectors: usize,
    /// Whether the code is too long to be worth optimising.
    pub long: bool,
}

impl Body {
    /// `most_vectors` is 2 or 4, each of `vector_bytes`.
    pub fn new(program: &Program, isa: &Isa, most_vectors: usize, vector_bytes: usize) -> Result<Self> {
        steps::check_compilable(program)?;
        let precision = program.precision;
        let long = program.cost() > MOST_INLINED_COST;
        let uses_avx512 = isa.is_avx512() && vector_bytes == isa.vector_bytes;
        let is_called =
            |op: Op| (long && op.cost(precision) > SHORT_OP) || (!isa.has_fma && needs_fma_or_rounding(op, precision));
        let steps = steps::of(program, Tracer::default().with_exponent_instructions(uses_avx512), is_called);
        // With 16 registers, opening more chains loses to spills what it gains in overlap.
        let float_latency = if uses_avx512 { 4 } else { 2 };
        // A call spills them all.
        let has_calls = steps.iter().any(|step| matches!(step, Step::Call(..)));
        let steps = if long || has_calls { steps } else { schedule::interleave(&steps, float_latency) };
        let vectors = match program.cost() {
            ..=INTERLEAVE_COST => most_vectors,
            // Unoptimised code keeps every value on the stack.
            _ if long && uses_avx512 => 1,
            _ => 2,
        };
        Ok(Self { precision, lanes: vector_bytes / precision.bytes(), steps, vectors, long })
    }
}

fn needs_fma_or_rounding(op: Op, precision: Precision) -> bool {
    trace::of(op, precision).iter().any(|step| matches!(step, Step::MulAdd(_) | Step::ExactMulAdd(_) | Step::Round(..)))
}

/// Applies an op to the first `lanes` of up to three operands, and leaves the result in the first.
///
/// # Safety
/// `exchange` has room for three operands, of which those that the op takes are written.
unsafe extern "C" fn call<T: Real>(frame: &Frame, op: usize, exchange: *mut (), lanes: usize) {
    let (op, exchange) = (Op::ALL[op], exchange.cast::<T>());
    let padded = lanes.max(Loop::<T>::granule(frame.isa).samples());
    let starts = [0, 1, 2].map(|operand| exchange.wrapping_byte_add(operand * EXCHANGE_BYTES));
    // SAFETY: `padded` is a power of two within one operand's room, and all of it is written.
    unsafe {
        for start in &starts[..op.arity()] {
            slice::from_raw_parts_mut(start.add(lanes), padded - lanes).fill(T::nearest(1.0));
        }
        let operands = starts.map(|start| Operand { start, uniform: false });
        Loop::of(op).run(frame.isa, &Arguments { operands, result: exchange, len: padded, upcoming: exchange });
    }
}

/// Machine code, with the memory that holds it.
struct Compiled<T, M> {
    entry: Entry,
    _memory: M,
    granule: Granule,
    isa: &'static Isa,
    slow_path: Option<Passes<T>>,
}

/// # Safety
/// `entry` is `body`, whose precision is that of `T`, and stays valid while `memory` lives.
pub unsafe fn executable<T: Real>(
    (entry, memory): (Entry, impl Send + Sync + 'static),
    body: &Body,
    program: &Program,
    isa: &'static Isa,
) -> Box<dyn Executable<T>> {
    let may_stop = body.steps.iter().any(|step| matches!(step, Step::Rarely { .. }));
    let slow_path = may_stop.then(|| Passes::new(program, isa));
    let granule = Granule::new(body.vectors * body.lanes);
    let granule = slow_path.as_ref().map_or(granule, |passes| granule.max(passes.granule()));
    Box::new(Driver::new(Compiled { entry, _memory: memory, granule, isa, slow_path }, program, isa, body.lanes))
}

impl<T: Real, M: Send + Sync + 'static> VectorCode for Compiled<T, M> {
    type Real = T;

    fn granule(&self) -> Granule {
        self.granule
    }

    unsafe fn run(&self, arrays: Arrays<T>, Range { mut start, end }: Range<usize>) {
        let frame = Frame {
            inputs: arrays.inputs.as_ptr().cast(),
            outputs: arrays.outputs.as_ptr().cast(),
            uniforms: arrays.uniforms.as_ptr().cast(),
            ahead: arrays.ahead.unwrap_or((AHEAD_BYTES / size_of::<T>()) as isize),
            call: call::<T>,
            isa: self.isa,
        };
        while start < end {
            // SAFETY: what is left of the caller's range is whole granules.
            let reached = unsafe { (self.entry)(&frame, start, end) };
            if reached >= end {
                return;
            }
            let slow_path = self.slow_path.as_ref().expect("only a loop with a slow path stops");
            let stopped = start + self.granule.round_down(reached - start);
            start = end.min(stopped + STRETCH);
            // SAFETY: so is this, and the slow path's granule divides ours.
            unsafe { slow_path.run(arrays, stopped..start) };
        }
    }
}
