//! Either thing that a kernel is compiled from, for the commands that take both.

use super::compile::Lowered;
use super::{Element, Kernel, KernelBuilder, SavedKernel};
use crate::backend::{Backend, Options};
use crate::error::Result;
use crate::math::Precision;

pub enum Blueprint {
    Parsed(KernelBuilder),
    Saved(SavedKernel),
}

impl Blueprint {
    pub fn on(self, backend: Backend, threads: usize) -> Self {
        match self {
            Self::Parsed(builder) => Self::Parsed(builder.backend(backend).threads(threads)),
            Self::Saved(saved) => Self::Saved(saved.backend(backend).threads(threads)),
        }
    }

    pub fn lower(&self, precision: Precision) -> Result<Lowered> {
        match self {
            Self::Parsed(builder) => builder.lower(precision),
            Self::Saved(saved) => saved.lower(precision),
        }
    }

    pub fn compile<T: Element>(&self, lowered: Lowered, options: &Options) -> Result<Kernel<T>> {
        match self {
            Self::Parsed(builder) => builder.compile(lowered, options),
            Self::Saved(saved) => saved.compile(lowered, options),
        }
    }
}
