//! Brings arrays of any shape, type and layout to compiled code, a tile at a time.
//!
//! ```text
//! views ─→ Job: nest, stages, blocks ─┬→ Sweep ─→ tiles ─→ Executable ─→ Sink
//! columns ─→ Batch ───────────────────┘
//! ```
//!
//! A [`Nest`](nest::Nest) is the loops that visit the broadcast shape. A [`Job`] splits the program into stages by the
//! loops that each term varies along, and cuts the nest into *blocks*, which have room for the early stages' results.
//! A [`Batch`] is a call with one loop and one stage. Either way a [sweep](sweep) goes through the loops in *tiles*,
//! which the code sees as plain columns. What cannot be used in place passes through a *slot* of scratch memory.
//!
//! Some code takes columns in other [formats](Format) too, and converts them in its own loop.
//!
//! Contiguous arrays are a batch too, and a batch that needs no slots goes straight to the code.

mod adder;
mod batch;
mod blocks;
mod dtype;
mod executable;
mod fold;
mod format;
pub mod isa;
mod job;
mod loops;
mod nest;
mod operand;
mod overlap;
mod pool;
mod range;
mod region;
mod routes;
mod sink;
mod slots;
mod stages;
pub mod sum;
mod sweep;
pub mod threads;
mod tiling;
mod transfer;
mod view;

pub use adder::{Adder, Line, Weighted};
pub use batch::{Batch, Tile};
pub use dtype::{Dtype, Number, Primitive};
pub use executable::{Executable, Granule, Intake, Interface, is_uncached};
pub use fold::Reduction;
pub use format::{Direction, Format, Takes};
pub use isa::Isa;
pub use job::{Arrays, Job, Task, copy};
#[cfg(feature = "cli")]
pub use loops::prefetch;
pub use loops::{OpArgument, OpArguments, OpLoop};
pub use nest::{Shape, broadcast, memory_order};
pub use operand::Column;
pub use pool::set_max_threads;
pub use region::{ranges, slabs};
pub use sink::{Leaves, Results};
pub use stages::{Compilable, Variants};
pub use sweep::{Controls, run_staged};
pub use view::{View, ViewMut};
