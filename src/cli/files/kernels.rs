//! Saved kernels on disk.

use std::path::Path;

use anyhow::{Context, Result};

use crate::math::Precision;
use crate::{KernelBuilder, SavedKernel, destination};

pub fn read(path: &Path) -> Result<SavedKernel> {
    let saved = super::open(path)
        .map_err(Into::into)
        .and_then(super::read_bytes)
        .and_then(|bytes| Ok(SavedKernel::from_bytes(&bytes)?));
    saved.with_context(|| super::describe(path))
}

pub fn write(path: &Path, builder: &KernelBuilder, precision: Precision) -> Result<()> {
    let bytes = match precision {
        Precision::F32 => builder.build()?.to_bytes()?,
        Precision::F64 => builder.build_as::<f64>()?.to_bytes()?,
    };
    destination::write(path, &bytes)
}
