//! Adds up a chunk's outputs on the device, so that only partial sums come back.

use wgpu::{Buffer, BufferUsages};

use super::device::{Device, bytes, failure};
use super::submission::Commands;
use super::{COLUMN_ALIGNMENT, wgsl};
use crate::engine::sum::Totals;
use crate::error::Result;

/// In one partial sum. More could overflow it.
const TERMS: usize = 128;
/// Of one partial sum: its exponent and special values, then its two halves.
const WORDS: usize = 3;

pub fn source() -> String {
    format!("const TERMS = {TERMS}u;\nconst WORKGROUP = {}u;\n{}", wgsl::WORKGROUP, include_str!("sums.wgsl"))
}

/// The outputs of one chunk.
#[derive(Clone, Copy)]
pub struct Shape {
    pub samples: usize,
    pub outputs: usize,
}

impl Shape {
    fn sums_per_output(self) -> usize {
        self.samples.div_ceil(TERMS)
    }

    pub fn words(self) -> usize {
        self.outputs * self.sums_per_output() * WORDS
    }

    /// Reads a mapped buffer of partial sums, and unmaps it.
    pub fn add(self, from: &Buffer, totals: &mut Totals) -> Result<()> {
        let view = from.get_mapped_range(..bytes(self.words())).map_err(failure)?;
        for (index, &[head, low, high]) in bytemuck::cast_slice::<_, [u32; WORDS]>(&view).iter().enumerate() {
            let units = (u64::from(high) << 32 | u64::from(low)) as i64;
            let finite = libm::ldexp(units as f64, (head & 0xff) as i32 - 127 - 23 - 31);
            totals.add(
                index / self.sums_per_output(),
                [finite, f64::INFINITY, f64::NEG_INFINITY, f64::NAN][head as usize >> 8 & 3],
            );
        }
        drop(view);
        from.unmap();
        Ok(())
    }
}

/// Room for the partial sums of one buffer of outputs.
pub struct Partials {
    buffer: Buffer,
    bindings: wgpu::BindGroup,
}

impl Partials {
    pub fn new(device: &Device, outputs: &Buffer, table: &Buffer) -> Self {
        let floats = outputs.size() as usize / size_of::<f32>();
        let buffer =
            device.buffer(floats.div_ceil(COLUMN_ALIGNMENT) * WORDS, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        Self { bindings: device.bind([outputs, &buffer, table]), buffer }
    }

    pub fn compute(&self, commands: &mut Commands, pipeline: &wgpu::ComputePipeline, shape: Shape, download: &Buffer) {
        commands.dispatch(pipeline, &self.bindings, [shape.sums_per_output(), shape.outputs], None);
        commands.copy(&self.buffer, 0, download, shape.words());
    }
}
