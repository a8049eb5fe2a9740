//! The sizes past which input is refused. `docs/library.md` lists them for users.

use crate::error::{ErrorKind, Result};

/// The most of something that is accepted.
#[derive(Clone, Copy)]
pub struct Limit {
    what: &'static str,
    pub most: usize,
}

pub const TEXT_BYTES: Limit = Limit { what: "bytes of text in a formula", most: 16 << 20 };
pub const TERMS: Limit = Limit { what: "numbers, names and operations", most: 2_000_000 };
pub const EXPANDED: Limit = Limit { what: "terms in the calls of your functions, written out", most: 2_000_000 };
pub const INLINED: Limit = Limit { what: "terms in the definitions that formulas use, written out", most: 2_000_000 };
#[cfg(feature = "cli")]
pub const FILE_LINES: Limit = Limit { what: "formulas in a file", most: 500_000 };
#[cfg(feature = "cli")]
pub const FILE_TERMS: Limit = Limit { what: "numbers, names and operations in a file", most: 8_000_000 };
#[cfg(feature = "cli")]
pub const ROW_BYTES: Limit = Limit { what: "bytes in one row", most: 16 << 20 };
#[cfg(feature = "cli")]
pub const PREAMBLE_BYTES: Limit = Limit { what: "bytes above a table", most: 1 << 20 };
#[cfg(feature = "cli")]
pub const PREAMBLE_LINES: Limit = Limit { what: "lines above a table", most: 20_000 };
#[cfg(feature = "cli")]
pub const COLUMNS: Limit = Limit { what: "columns", most: 1_000_000 };
/// A C compiler takes minutes to vectorise a longer loop.
#[cfg(feature = "cli")]
pub const C_TERMS: Limit = Limit { what: "numbers, names and operations for the C compiler", most: 5_000 };
pub const NAMES: Limit = Limit { what: "variables and parameters", most: 100_000 };
pub const OUTPUTS: Limit = Limit { what: "outputs", most: 100_000 };
/// Each repeats the names of a formula and a variable, so a short input could ask for gigabytes.
pub const DERIVATIVE_NAMES: Limit = Limit { what: "bytes in the names of the derivatives", most: 256 << 20 };
pub const SAVED_BYTES: Limit = Limit { what: "bytes in a saved kernel", most: 256 << 20 };
/// The work for each row grows with their square.
pub const FITTED: Limit = Limit { what: "parameters to fit", most: 1_000 };
/// Reverse mode walks the shared terms again for each output.
pub const GRADIENT_STEPS: Limit = Limit { what: "terms to differentiate, summed over the formulas", most: 4_000_000 };
/// A JIT may give each value 64 bytes of a 2 MiB stack.
#[cfg(any(feature = "cranelift", feature = "llvm", feature = "gpu"))]
pub const COMPILED_SIZE: Limit = Limit { what: "operations, inputs and outputs for a JIT or the GPU", most: 16_000 };

impl Limit {
    #[inline]
    pub fn check(self, count: usize) -> Result<()> {
        if count > self.most {
            return Err(ErrorKind::Limit { what: self.what, limit: self.most }.into());
        }
        Ok(())
    }
}
