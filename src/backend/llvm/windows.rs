//! What stands in for the `llvm` backend on Windows, where inkwell cannot be linked without a whole LLVM.

use super::{Backend, Code, Compiler, Executable, Options, Provider};
use crate::error::{Error, Result};
use crate::math::Real;

pub struct Llvm;

fn unavailable() -> Error {
    Backend::Llvm.unavailable(
        "this build leaves it out, as all do on Windows",
        "use `direct`, which is about as fast, or run under WSL",
    )
}

impl Provider for Llvm {
    fn start(&self, _: &Options) -> Result<String> {
        Err(unavailable())
    }
}

impl<T: Real> Compiler<T> for Llvm {
    fn compile(&self, _: &Code, _: &Options) -> Result<Box<dyn Executable<T>>> {
        Err(unavailable())
    }
}
