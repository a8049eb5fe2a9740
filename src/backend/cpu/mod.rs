//! What the vector backends share: instruction sets, layouts, tails and threads.

mod driver;
mod isa;
mod loops;
mod staging;
mod threads;
mod transpose;

pub use driver::{Arrays, Driver, UNCACHED_FROM, VectorCode};
pub use isa::Isa;
pub use loops::{Arguments, Loop, Operand};
