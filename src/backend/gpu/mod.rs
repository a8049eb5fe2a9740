//! The `wgpu` backend: a generated compute shader, one invocation per sample.
//!
//! Samples travel in chunks. A chunk's columns are packed one after another in one buffer, so that
//! loads coalesce and any number of columns takes one binding.

mod adapters;
mod bytecode;
mod device;
mod hiding;
mod resident;
mod sums;
mod transfer;
pub mod wgsl;

use std::sync::Arc;

#[cfg(feature = "cli")]
pub use adapters::all as adapters;
use device::Device;
pub use resident::{Results, Uploaded};
use transfer::Wanted;

use super::reduce::Totals;
use super::{Batch, Code, Compiler, Engine, Executable, Options};
use crate::error::Result;

/// Columns start on a multiple of this many floats.
const COLUMN_ALIGNMENT: usize = 64;
const FLOAT_BYTES: usize = size_of::<f32>();

pub struct Wgpu;

impl Engine for Wgpu {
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
        Ok(Box::new(Shader::new(code, Device::shared(options.adapter)?)?))
    }
}

pub struct Shader {
    device: Arc<Device>,
    pipeline: wgpu::ComputePipeline,
    bytecode: Vec<u32>,
    used: Vec<usize>,
    outputs: usize,
    /// The columns that it writes: the outputs, then any temporaries.
    written: usize,
}

impl Shader {
    fn new(code: &Code, device: Arc<Device>) -> Result<Self> {
        let wgsl::Source { text, bytecode, temporaries } = wgsl::source(&code.program)?;
        let pipeline = device.pipeline(text)?;
        let (used, outputs) = (code.program.inputs(), code.program.outputs.len());
        Ok(Self { device, pipeline, bytecode, used, outputs, written: outputs + temporaries })
    }

    /// The inputs that it reads, in ascending order.
    pub fn used(&self) -> &[usize] {
        &self.used
    }
}

impl Executable<f32> for Shader {
    fn run(&self, batch: &Batch<f32>, _: usize) -> Result<()> {
        self.device.guarded(|slots| transfer::run(self, slots, batch, Wanted::Results))
    }

    fn sum_remotely(&self, batch: &Batch<f32>, totals: &mut Totals) -> Option<Result<()>> {
        let sum =
            |pipeline| self.device.guarded(|slots| transfer::run(self, slots, batch, Wanted::Sums(pipeline, totals)));
        Some(if batch.len() == 0 { Ok(()) } else { self.device.summing().and_then(sum) })
    }
}

fn dispatch(
    pass: &mut wgpu::ComputePass,
    pipeline: &wgpu::ComputePipeline,
    bindings: &wgpu::BindGroup,
    samples: usize,
) {
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, bindings, &[]);
    pass.dispatch_workgroups(samples.div_ceil(wgsl::WORKGROUP) as u32, 1, 1);
}

/// The floats from one column of a chunk to the next.
fn pitch(samples: usize) -> usize {
    samples.next_multiple_of(COLUMN_ALIGNMENT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::Precision;
    use crate::tests::support::available;
    use crate::{Backend, ErrorKind, Kernel};

    fn private_device() -> Option<Arc<Device>> {
        available(Backend::Wgpu).then(|| Device::open(adapters::find(None).unwrap()).unwrap())
    }

    fn assert_fails<T>(result: Result<T>) {
        assert!(matches!(result.err().expect("an error").kind(), ErrorKind::Backend { backend: "wgpu", .. }));
    }

    #[test]
    fn a_rejected_shader_or_an_impossible_buffer_is_an_error_and_the_device_lives_on() {
        let Some(device) = private_device() else { return };
        assert_fails(device.pipeline("fn main( {".into()));
        assert_fails(device.guarded(|_| Ok(device.buffer(1 << 50, wgpu::BufferUsages::STORAGE))));
        Shader::new(&Kernel::builder().formula("x").lower(Precision::F32).unwrap().code, device).unwrap();
    }

    #[test]
    fn a_lost_device_is_an_error() {
        let Some(device) = private_device() else { return };
        let shader = Shader::new(&Kernel::builder().formula("1").lower(Precision::F32).unwrap().code, device).unwrap();
        let mut values = [0.0; 8];
        let mut batch = Batch::new(8);
        batch.push_output((&mut values).into());
        shader.run(&batch, 1).unwrap();
        shader.device.handle.destroy();
        assert_fails(shader.run(&batch, 1));
        assert_fails(shader.run(&batch, 1));
    }
}
