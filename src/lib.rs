#![doc = include_str!("../docs/library.md")]
#![cfg_attr(
    not(all(
        feature = "cli",
        feature = "cranelift",
        feature = "llvm",
        feature = "gpu",
        feature = "meval",
        not(windows)
    )),
    allow(dead_code, reason = "what the backends share is checked in the full build")
)]

mod backend;
#[cfg(feature = "cli")]
mod bench;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod error;
mod function;
mod kernel;
mod limits;
mod list;
mod math;
mod matrix;
mod model;
mod program;
mod scratch;
mod syntax;
#[cfg(test)]
extern crate self as exprbench;
#[cfg(test)]
mod tests;
#[cfg(any(test, feature = "cli"))]
mod verify;

pub use backend::{Backend, set_max_threads};
pub use error::{Error, ErrorKind, Result};
pub use kernel::{Call, Element, Inputs, Kernel, KernelBuilder, Outputs, SavedKernel};
#[cfg(feature = "gpu")]
pub use kernel::{DeviceInputs, DeviceOutputs};
pub use model::{Dataset, Fit, Fitter, Loss, Population, Scaled, Stop};
pub use ndarray;
pub use syntax::{Dialect, Formula, IntoFormula, Lifted, Operator, Symbol};
