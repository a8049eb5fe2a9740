//! What the vector backends share: instruction sets, layouts, tails and threads.

mod adder;
mod driver;
mod granule;
mod isa;
mod loops;
mod pipeline;
mod pool;
pub mod threads;
mod transfer;
mod transpose;

pub use adder::{Adder, Line, Weighted};
pub use driver::{Arrays, Driver, VectorCode, is_uncached};
pub use granule::Granule;
pub use isa::Isa;
pub use loops::{Arguments, Loop, Operand};
pub use pool::set_max_threads;
