//! The ways to run a program: one trait, one list, one module each.

mod auto;
mod batch;
mod blockwise;
mod cpu;
#[cfg(feature = "cranelift")]
pub mod cranelift;
#[cfg(feature = "gpu")]
pub mod gpu;
mod interpreter;
#[cfg(any(feature = "cranelift", feature = "llvm"))]
mod jit;
#[cfg(feature = "llvm")]
pub mod llvm;
#[cfg(feature = "meval")]
mod meval;
mod places;
#[cfg(any(feature = "cranelift", feature = "llvm"))]
mod schedule;
#[cfg(any(feature = "cranelift", feature = "llvm", feature = "gpu"))]
mod steps;

use std::any::Any;
use std::fmt;
use std::str::FromStr;

pub use batch::Batch;
pub use cpu::Isa;
pub use interpreter::Interpreted;

use crate::error::{Error, ErrorKind, Result};
use crate::program::{Graph, Program};

/// Compile time grows faster than the code, so in a costlier program a JIT calls the long ops, and is
/// then no faster than the `ndarray` backend.
const MOST_INLINED_COST: usize = 2_000;

/// What evaluates a kernel. All but `Wgpu` and `Meval` give the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Starts on `Ndarray`, and moves to `Llvm` once the work would have paid for compiling.
    #[default]
    Auto,
    /// One sample at a time, on one thread.
    Interpreter,
    /// SIMD, one operation at a time over blocks that fit the cache.
    Ndarray,
    /// One fused loop of 128-bit vectors. Needs the `cranelift` feature.
    Cranelift,
    /// One fused loop of the widest vectors. Needs the `llvm` feature, and a libLLVM at run time.
    Llvm,
    /// A compute shader. Needs the `gpu` feature and an adapter.
    Wgpu,
    /// The meval crate, in float64, as a baseline. Needs the `meval` feature.
    Meval,
}

impl Backend {
    /// Every backend, whether or not it is available.
    pub const ALL: &[Self] =
        &[Self::Interpreter, Self::Ndarray, Self::Cranelift, Self::Llvm, Self::Auto, Self::Meval, Self::Wgpu];

    /// The name that `FromStr` and the command line take.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Interpreter => "interpreter",
            Self::Ndarray => "ndarray",
            Self::Cranelift => "cranelift",
            Self::Llvm => "llvm",
            Self::Wgpu => "wgpu",
            Self::Meval => "meval",
        }
    }

    /// Pays the backend's one-time costs, such as loading LLVM, or says why it cannot run here.
    /// Building a kernel does this too.
    pub fn start(self) -> Result<()> {
        self.engine()?.start(&Options::new(None)?).map(drop)
    }

    pub(crate) fn engine(self) -> Result<&'static dyn Engine> {
        Ok(match self {
            Self::Auto => &auto::Auto,
            Self::Interpreter => &interpreter::Interpreter,
            Self::Ndarray => &blockwise::Blockwise,
            #[cfg(feature = "cranelift")]
            Self::Cranelift => &cranelift::Cranelift,
            #[cfg(feature = "llvm")]
            Self::Llvm => &llvm::Llvm,
            #[cfg(feature = "gpu")]
            Self::Wgpu => &gpu::Wgpu,
            #[cfg(feature = "meval")]
            Self::Meval => &meval::Meval,
            #[allow(unreachable_patterns, reason = "reached only when a feature is off")]
            _ => {
                let feature = if self == Self::Wgpu { "gpu" } else { self.name() };
                return Err(self.unavailable("this build leaves it out", format!("enable the `{feature}` feature")));
            }
        })
    }

    pub(crate) fn unavailable(self, cause: impl ToString, remedy: impl Into<String>) -> Error {
        Error::from(ErrorKind::Unavailable { backend: self.name(), cause: cause.to_string() }).with_hint(remedy.into())
    }

    #[cfg(any(feature = "cranelift", feature = "llvm", feature = "gpu", feature = "meval"))]
    pub(crate) fn failure(self, cause: impl ToString) -> Error {
        ErrorKind::Backend { backend: self.name(), cause: cause.to_string() }.into()
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|backend| backend.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|backend| backend.name()).collect();
            Error::usage(format!("unknown backend `{name}`")).with_hint(format!("choose from {}", names.join(", ")))
        })
    }
}

/// What a backend compiles. Only a baseline reads the graph.
pub struct Code {
    pub graph: Graph,
    pub program: Program,
}

/// Which hardware to compile for.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub isa: &'static Isa,
    pub adapter: Option<&'a str>,
}

impl<'a> Options<'a> {
    pub fn new(adapter: Option<&'a str>) -> Result<Self> {
        Ok(Self { isa: Isa::chosen()?, adapter })
    }
}

pub trait Engine: Sync {
    /// Pays the costs that a process pays once, and describes what will do the work.
    fn start(&self, options: &Options) -> Result<String>;

    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable>>;
}

pub trait Executable: Any + Send + Sync {
    /// Fills the batch's outputs, on at most `threads` threads. Panics unless the batch has every
    /// column and uniform that the program names.
    fn run(&self, batch: &Batch, threads: usize) -> Result<()>;
}
