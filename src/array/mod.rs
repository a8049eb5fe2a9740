//! Arrays of any shape, type and layout, evaluated or reduced a tile at a time.
//!
//! ```text
//! views ─→ Nest ─→ Stages ─→ blocks ─→ tiles ─→ backend ─→ Sink
//! ```
//!
//! A [`Nest`](nest::Nest) is the loops that visit the broadcast shape. The program is split into
//! [`Stages`] by the loops that each term varies along. A *block* is as much of the nest as has room for the results of
//! the early stages. A stage [sweeps](sweep) its part of a block in *tiles*, which a backend sees as plain columns.

mod blocks;
mod convert;
mod dtype;
mod fold;
mod job;
mod leaves;
mod nest;
mod overlap;
mod pairs;
mod region;
mod stages;
mod sweep;
mod view;

pub use dtype::{Dtype, Number};
pub use fold::Reduction;
pub use job::{Job, Task};
pub use nest::{Shape, broadcast, memory_order};
pub use region::slabs;
pub use stages::{Source, Variants};
pub use view::{View, ViewMut};
