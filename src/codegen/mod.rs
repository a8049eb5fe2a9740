//! What the backends that generate code share: segments, their steps in order, places for values, and the calls.

#[cfg(any(feature = "cranelift", feature = "llvm"))]
pub mod body;
pub mod calls;
pub mod jit;
pub mod places;
pub mod schedule;
pub mod segments;
#[cfg(any(feature = "cranelift", feature = "llvm", feature = "gpu"))]
pub mod steps;
