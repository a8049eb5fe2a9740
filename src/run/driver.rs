//! Runs vector code over a batch of any length and layout.

#![allow(unsafe_code)]

use std::ops::Range;

use super::{Granule, Isa, pipeline, threads};
use crate::error::Result;
use crate::math::Real;
use crate::program::{Instruction, Program};
use crate::run::Executable;
use crate::run::{Batch, Column};

/// Columns of fewer bytes are probably in the cache already.
const UNCACHED_FROM: usize = 128 << 10;
/// In vector instructions. For a cheap formula, waiting for memory is most of what threads can share.
const WORK_TO_FETCH_A_LINE: usize = 12;

pub fn is_uncached<T>(samples: usize) -> bool {
    samples >= UNCACHED_FROM / size_of::<T>()
}

#[derive(Clone, Copy)]
pub struct Arrays<'a, T> {
    pub inputs: &'a [Column<T>],
    pub outputs: &'a [Column<T>],
    pub uniforms: &'a [T],
    /// How many floats past each input's sample to prefetch, if not just the samples that follow.
    pub ahead: Option<isize>,
}

// SAFETY: columns are only dereferenced in unsafe code, which gives each thread its own samples.
unsafe impl<T: Sync> Sync for Arrays<'_, T> {}

/// A program's loop over whole vectors of contiguous columns. It may write a sample twice, and read
/// back what it has written.
pub trait VectorCode: Send + Sync + 'static {
    type Real: Real;

    fn granule(&self) -> Granule;

    /// # Safety
    /// The arrays hold all that the program names. The columns in use have stride 1 and include
    /// `samples`, whose length is a multiple of the granule. Nothing else uses those of the outputs.
    unsafe fn run(&self, arrays: Arrays<Self::Real>, samples: Range<usize>);
}

pub struct Driver<C> {
    pub(super) code: C,
    pub(super) isa: &'static Isa,
    /// The inputs that the program reads, in ascending order.
    pub(super) used: Vec<usize>,
    outputs: usize,
    uniforms: usize,
    /// Roughly, the vector instructions for a cache line of samples.
    cost: usize,
}

impl<C: VectorCode> Driver<C> {
    /// `lanes` is the width of the code's vectors.
    pub fn new(code: C, program: &Program, isa: &'static Isa, lanes: usize) -> Self {
        let uniforms = program.instructions.iter().map(|instruction| match instruction {
            Instruction::Parameter(index) => index + 1,
            _ => 0,
        });
        let (outputs, uniforms) = (program.outputs.len(), uniforms.max().unwrap_or(0));
        Self {
            code,
            isa,
            used: program.inputs(),
            outputs,
            uniforms,
            cost: program.cost() * (C::Real::PER_LINE / lanes),
        }
    }

    /// How many threads would share a lone call.
    pub fn likely_threads(&self, samples: usize, most: usize) -> usize {
        threads::worth_waking(self.work(samples), most)
    }

    /// # Safety
    /// The arrays hold all that the program names, and nothing else uses these samples of the outputs.
    unsafe fn run_part(&self, arrays: Arrays<C::Real>, samples: Range<usize>) {
        let granule = self.code.granule();
        let used = self.used.iter().map(|&input| &arrays.inputs[input]);
        if samples.len() < granule.samples() || used.chain(arrays.outputs).any(|column| column.stride != 1) {
            // SAFETY: by this function's contract.
            return unsafe { pipeline::run(self, arrays, samples) };
        }
        let whole = samples.start..samples.start + granule.round_down(samples.len());
        // SAFETY: both runs are whole granules within `samples`. The tail's overlaps the first, and
        // stores the same values again.
        unsafe {
            self.code.run(arrays, whole.clone());
            if whole.end < samples.end {
                self.code.run(arrays, samples.end - granule.samples()..samples.end);
            }
        }
    }
}

impl<C: VectorCode> Executable<C::Real> for Driver<C> {
    fn work(&self, samples: usize) -> usize {
        let uncached = if is_uncached::<C::Real>(samples) { self.used.len() + self.outputs } else { 0 };
        (samples / C::Real::PER_LINE).saturating_mul(self.cost + uncached * WORK_TO_FETCH_A_LINE)
    }

    fn run_point(&self, inputs: &[C::Real], uniforms: &[C::Real], outputs: &mut [C::Real]) -> bool {
        assert!(outputs.len() == self.outputs && uniforms.len() >= self.uniforms);
        // SAFETY: the counts are checked above.
        unsafe { pipeline::run_point(self, inputs, uniforms, outputs) };
        true
    }

    fn run(&self, batch: &Batch<C::Real>, threads: usize) -> Result<()> {
        let arrays =
            Arrays { inputs: batch.inputs(), outputs: batch.outputs(), uniforms: batch.uniforms(), ahead: None };
        assert!(arrays.outputs.len() == self.outputs && arrays.uniforms.len() >= self.uniforms);
        // Parts of whole granules share no cache line.
        let (first, alignment, work) = (batch.samples().start, Granule::LARGEST.samples(), self.work(batch.len()));
        // SAFETY: the counts are checked above and the inputs by indexing; the parts are disjoint.
        threads::split(batch.len(), alignment, work, threads, &|part| unsafe {
            self.run_part(arrays, first + part.start..first + part.end)
        });
        Ok(())
    }
}
