//! Runs compiled code over columns: instruction sets, layouts, tails, threads and sums.

mod adder;
mod batch;
mod driver;
mod granule;
pub mod isa;
mod loops;
mod pipeline;
mod pool;
pub mod reduce;
pub mod threads;
mod transfer;
mod transpose;

use std::any::Any;

pub use adder::{Adder, Line, Weighted};
pub use batch::{Batch, Column, Results, Window};
pub use driver::{Arrays, Driver, VectorCode, is_uncached};
pub use granule::Granule;
pub use isa::Isa;
#[cfg(feature = "cli")]
pub use loops::prefetch;
pub use loops::{Arguments, Loop, Operand};
pub use pool::set_max_threads;

use crate::error::Result;
use crate::math::Real;

/// A compiled program.
pub trait Executable<T: Real>: Any + Send + Sync {
    /// Fills the batch's outputs, on at most `threads` threads. Panics unless the batch has every
    /// column and uniform that the program names.
    fn run(&self, batch: &Batch<T>, threads: usize) -> Result<()>;

    /// Evaluates one sample, if it has a quicker way than a batch, and says whether it did.
    fn run_point(&self, _inputs: &[T], _uniforms: &[T], _outputs: &mut [T]) -> bool {
        false
    }

    /// Roughly, the vector instructions for so many samples. Zero keeps them on one thread.
    fn work(&self, _samples: usize) -> usize {
        0
    }

    /// Adds up each output where it is computed, if that is not in the host's memory.
    fn sum_remotely(&self, _batch: &Batch<T>, _totals: &mut reduce::Totals) -> Option<Result<()>> {
        None
    }
}
