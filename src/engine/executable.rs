//! What the engine asks of a backend's code.

use std::any::Any;

use super::sum::Totals;
use super::{Direction, Format, Isa, Takes, Tile, sweep};
use crate::error::Result;
use crate::math::{Op, Real};
use crate::program::{Instruction, Program};
use crate::scratch::LINE_BYTES;

/// Columns of fewer bytes are probably in the cache already.
const UNCACHED_FROM: usize = 128 << 10;
/// In vector instructions. For a cheap formula, waiting for memory is most of what threads can share.
const WORK_TO_FETCH_A_LINE: usize = 12;

pub fn is_uncached<T>(samples: usize) -> bool {
    samples >= UNCACHED_FROM / size_of::<T>()
}

/// A compiled program. It knows nothing of threads or tails.
pub trait Executable<T: Real>: Any + Send + Sync {
    fn interface(&self) -> &Interface;

    /// Fills the tile's outputs. It may write a sample twice, and read back what it has written. It panics unless the
    /// tile suits the interface.
    fn run(&self, tile: &Tile<T>) -> Result<()>;

    /// Is told of each call before it starts, and may give faster code to make it with.
    fn promoted(&self, _samples: usize, _threads: usize) -> Option<&dyn Executable<T>> {
        None
    }

    /// Evaluates one sample.
    fn run_point(&self, point: &[T], uniforms: &[T], results: &mut [T]) -> Result<()> {
        let drain = |output: usize, slot: &[T]| results[output] = slot[0];
        sweep::run_granule(self, point.len(), uniforms, |input, slot| slot.fill(point[input]), drain)
    }

    /// Adds up each output where it is computed, if that is not in the host's memory.
    fn sum_remotely(&self, _tile: &Tile<T>, _totals: &mut Totals) -> Option<Result<()>> {
        None
    }
}

impl<T: Real> dyn Executable<T> {
    /// The code to make a call with.
    #[inline]
    pub(super) fn for_call(&self, samples: usize, threads: usize) -> &Self {
        self.promoted(samples, threads).unwrap_or(self)
    }

    #[inline]
    pub fn work(&self, samples: usize) -> usize {
        self.interface().work::<T>(samples)
    }
}

/// What some code reads and writes, and how it takes its samples.
pub struct Interface {
    /// The inputs that it reads, in ascending order.
    pub inputs: Vec<usize>,
    pub outputs: usize,
    pub uniforms: usize,
    /// Roughly, its instructions for one sample or one vector.
    pub cost: usize,
    pub has_scalar_calls: bool,
    pub intake: Intake,
    /// Which columns it converts itself, if any.
    pub formats: Option<Takes>,
    pub isa: &'static Isa,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intake {
    /// It takes whole granules of contiguous columns, on any number of threads.
    Vector { granule: Granule, vector_bytes: usize },
    /// It takes any columns, on one thread.
    Scalar,
    /// It packs any columns for another device, and each trip there costs much.
    Remote,
}

impl Interface {
    pub fn new(program: &Program, intake: Intake, isa: &'static Isa) -> Self {
        let uniforms = program.instructions.iter().map(|instruction| match instruction {
            Instruction::Parameter(index) => index + 1,
            _ => 0,
        });
        let (outputs, uniforms) = (program.outputs.len(), uniforms.max().unwrap_or(0));
        let (inputs, cost, has_scalar_calls) = (program.inputs(), program.cost(), program.ops().any(Op::is_scalar));
        Self { inputs, outputs, uniforms, cost, has_scalar_calls, intake, formats: None, isa }
    }

    #[inline]
    pub fn granule(&self) -> Granule {
        if let Intake::Vector { granule, .. } = self.intake { granule } else { Granule(1) }
    }

    #[inline]
    pub fn takes_strides(&self) -> bool {
        !matches!(self.intake, Intake::Vector { .. })
    }

    #[inline]
    pub fn takes(&self, format: Format, direction: Direction) -> bool {
        format == Format::Lanes || self.formats.is_some_and(|takes| takes(format, direction))
    }

    /// Of the formats that a tile lists. Code that takes none must see no list, even where only unread inputs have one.
    #[inline]
    pub fn takes_all(&self, formats: &[Format]) -> bool {
        let (inputs, outputs) = formats.split_at(formats.len() - self.outputs);
        self.formats.is_some()
            && self.inputs.iter().all(|&input| self.takes(inputs[input], Direction::Load))
            && outputs.iter().all(|&format| self.takes(format, Direction::Store))
    }

    /// Roughly, the vector instructions for so many samples. It is zero for code that stays on one thread.
    #[inline]
    pub fn work<T: Real>(&self, samples: usize) -> usize {
        let Intake::Vector { vector_bytes, .. } = self.intake else { return 0 };
        let uncached = if is_uncached::<T>(samples) { self.inputs.len() + self.outputs } else { 0 };
        let for_a_line = self.cost * (LINE_BYTES >> vector_bytes.trailing_zeros()) + uncached * WORK_TO_FETCH_A_LINE;
        (samples / T::PER_LINE).saturating_mul(for_a_line)
    }
}

/// What the length of a run of vector code is a multiple of. It is a power of two, up to [`Self::LARGEST`], so of any
/// two granules the smaller divides the larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Granule(usize);

impl Granule {
    pub const LARGEST: Self = Self(64);

    pub fn new(samples: usize) -> Self {
        assert!(samples.is_power_of_two() && samples <= Self::LARGEST.0, "{samples} samples are no granule");
        Self(samples)
    }

    pub const fn samples(self) -> usize {
        self.0
    }

    pub fn round_down(self, len: usize) -> usize {
        len & !(self.0 - 1)
    }

    pub fn round_up(self, len: usize) -> usize {
        self.round_down(len + (self.0 - 1))
    }
}
