//! What the vector backends share: instruction sets, layouts, tails and threads.

mod driver;
mod granule;
mod isa;
mod loops;
mod pipeline;
mod threads;
mod transfer;
mod transpose;

pub use driver::{Arrays, Driver, VectorCode, is_uncached};
pub use granule::Granule;
pub use isa::Isa;
pub use loops::{Arguments, Loop, Operand};
