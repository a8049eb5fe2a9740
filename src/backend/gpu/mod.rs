//! The `wgpu` backend: a generated compute shader, one invocation per sample.
//!
//! Samples travel in chunks. A chunk's columns are packed one after another in one buffer, so that
//! loads coalesce and any number of columns takes one binding.

mod adapters;
mod bytecode;
mod device;
mod hiding;
mod resident;
mod submission;
mod sums;
#[cfg(test)]
mod tests;
mod transfer;
pub mod wgsl;

use std::sync::Arc;

#[cfg(feature = "cli")]
pub use adapters::all as adapters;
use device::Device;
pub use resident::{DeviceResults, Uploaded};
use transfer::Wanted;

use super::{Code, Compiler, Options, Provider};
use crate::engine::sum::Totals;
use crate::engine::{Executable, Intake, Interface, Isa, Tile};
use crate::error::Result;
use crate::program::Program;

/// Columns start on a multiple of this many floats.
const COLUMN_ALIGNMENT: usize = 64;
/// In instructions, for each word that a sample reads or writes.
const COST_PER_WORD: usize = 10;
const FLOAT_BYTES: usize = size_of::<f32>();

pub struct Wgpu;

impl Provider for Wgpu {
    fn start(&self, options: &Options) -> Result<String> {
        Ok(Device::shared(options.adapter)?.adapter.to_string())
    }
}

impl Compiler<f64> for Wgpu {
    fn compile(&self, _: &Code, _: &Options) -> Result<Box<dyn Executable<f64>>> {
        Err(wgsl::no_float64())
    }
}

impl Compiler<f32> for Wgpu {
    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable<f32>>> {
        let device = Device::shared(options.adapter)?;
        let source = wgsl::source(&code.program)?;
        let source = if options.avoids_caches { source.made_unique() } else { source };
        Ok(Box::new(Shader::new(&code.program, source, device)?))
    }
}

pub struct Shader {
    device: Arc<Device>,
    pipeline: wgpu::ComputePipeline,
    bytecode: Vec<u32>,
    interface: Interface,
    /// The columns that it writes: the outputs, then any temporaries.
    written: usize,
}

impl Shader {
    fn new(program: &Program, source: wgsl::ShaderText, device: Arc<Device>) -> Result<Self> {
        let wgsl::ShaderText { text, bytecode, temporaries } = source;
        let (pipeline, mut interface) =
            (device.pipeline(text)?, Interface::new(program, Intake::Remote, Isa::chosen()?));
        interface.cost += COST_PER_WORD * (interface.inputs.len() + interface.outputs + bytecode.len());
        Ok(Self { device, pipeline, bytecode, written: interface.outputs + temporaries, interface })
    }
}

impl Executable<f32> for Shader {
    fn interface(&self) -> &Interface {
        &self.interface
    }

    fn run(&self, tile: &Tile<f32>) -> Result<()> {
        self.device.guarded(|slots| transfer::run(self, slots, tile, Wanted::Results))
    }

    fn sum_remotely(&self, tile: &Tile<f32>, totals: &mut Totals) -> Option<Result<()>> {
        let sum =
            |pipeline| self.device.guarded(|slots| transfer::run(self, slots, tile, Wanted::Sums(pipeline, totals)));
        Some(if tile.samples().is_empty() { Ok(()) } else { self.device.summing().and_then(sum) })
    }
}

/// The floats from one column of a chunk to the next.
fn pitch(samples: usize) -> usize {
    samples.next_multiple_of(COLUMN_ALIGNMENT)
}
