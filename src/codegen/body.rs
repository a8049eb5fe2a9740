//! The steps that Cranelift and LLVM translate: the body of a loop for each segment of a program.

use super::jit::{Entry, Loops, Part, SavedSlots};
use super::schedule::{self, Pace, Schedulable, Timing};
use super::segments::Segments;
use super::steps;
use crate::engine::Isa;
use crate::error::Result;
use crate::math::trace::{self, Arithmetic, Step, Tracer, Value};
use crate::math::{Op, Precision};
use crate::program::Program;

/// Compile time grows faster than a loop's length.
const SEGMENT_COST: usize = 1_000;

pub struct Bodies {
    /// For each segment.
    pub steps: Vec<Vec<Step>>,
    pub slots: SavedSlots,
    pub precision: Precision,
    /// In one vector.
    pub lanes: usize,
    /// How many vectors one iteration works on, to fill the time in which each waits for its results.
    pub vectors: usize,
}

impl Bodies {
    /// `vectors` is 2 or 4, each of `vector_bytes`.
    pub fn new(program: &Program, isa: &Isa, vectors: usize, vector_bytes: usize) -> Result<Self> {
        steps::check_compilable(program)?;
        let (segments, precision) = (Segments::new(program, SEGMENT_COST), program.precision);
        let uses_avx512 = isa.is_avx512() && vector_bytes == isa.vector_bytes;
        let is_called = |op: Op| !isa.has_fma && needs_fma_or_rounding(op, precision);
        // With 16 registers, opening more chains loses to spills what it gains in overlap. The reach is
        // about two long functions.
        let pace = Pace { float_latency: if uses_avx512 { 4 } else { 2 }, reach: 128 };
        let body = |segment| {
            let tracer = Tracer::default().with_exponent_instructions(uses_avx512);
            let steps = steps::of(&segments, segment, tracer, is_called);
            // A call spills every register.
            if steps.iter().any(|step| matches!(step, Step::Call(..))) { steps } else { interleaved(&steps, pace) }
        };
        Ok(Self {
            steps: (0..segments.count()).map(body).collect(),
            slots: SavedSlots::new(&segments),
            precision,
            lanes: vector_bytes / precision.bytes(),
            vectors,
        })
    }

    pub fn loops<M>(&self, entries: Vec<Entry>, memory: M) -> Loops<M> {
        Loops {
            parts: entries.into_iter().map(Part::Loop).collect(),
            memory,
            slots: self.slots,
            lanes: self.lanes,
            vectors: self.vectors,
        }
    }
}

fn needs_fma_or_rounding(op: Op, precision: Precision) -> bool {
    trace::of(op, precision, Tracer::default())
        .iter()
        .any(|step| matches!(step, Step::MulAdd(_) | Step::ExactMulAdd(_) | Step::Round(..)))
}

fn interleaved(steps: &[Step], pace: Pace) -> Vec<Step> {
    let mut moved = vec![Value::new(0); steps.len()];
    let renumber = |(position, index): (usize, u32)| {
        let mut step = steps[index as usize];
        step.operands_mut().into_iter().for_each(|operand| *operand = moved[operand.index()]);
        moved[index as usize] = Value::new(position);
        step
    };
    schedule::interleave(steps, pace).into_iter().enumerate().map(renumber).collect()
}

impl Schedulable for Step {
    fn operands(&self) -> impl Iterator<Item = usize> {
        let mut step = *self;
        let positions: smallvec::SmallVec<[usize; 4]> = step.operands_mut().iter().map(|value| value.index()).collect();
        positions.into_iter()
    }

    fn timing(&self) -> Timing {
        use Step::*;
        match self {
            Arithmetic(self::Arithmetic::Div, ..) | Sqrt(_) => Timing::Division,
            Arithmetic(..) | MulAdd(_) | ExactMulAdd(_) | Compare(..) | Round(..) | Call(..) => Timing::Float,
            Scale(..) | Mantissa(_) | Exponent(_) | IntToFloat(_) => Timing::Float,
            Input(_) | Parameter(_) | Restore(_) | Float(_) | Int(_) | AsInt(_) | AsFloat(_) => Timing::Lazy,
            _ => Timing::Quick,
        }
    }
}
