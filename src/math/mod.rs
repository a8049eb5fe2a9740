//! The math library. Each function is written once, over the primitives of [`Lanes`].
//!
//! Scalars and SIMD vectors implement those by computing; [`trace`] records them for the code
//! generators. Special values are handled without branches, so no input is slower than another,
//! except for the [`Routine`]s. `docs/accuracy.md` has each function's worst error and its input.
//!
//! Everything here is `#[inline(always)]`: a call that escapes the run-time dispatch loses its
//! instruction set and runs tens of times slower.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod lanes;
mod op;
mod piecewise;
mod scalar;
mod simd;
mod single;
#[cfg(any(feature = "cranelift", feature = "llvm", feature = "gpu"))]
pub mod trace;
mod value;

#[cfg(target_arch = "x86_64")]
pub use avx512::Avx512;
pub use lanes::{Lanes, Rounding, Routine, Vectors};
pub use op::{LaneFunction, Op, Visitor, functions};
pub use scalar::Scalar;
pub use simd::VectorPair;
pub use value::Float;
