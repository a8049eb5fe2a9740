//! Host arrays in and out: while the device works on one chunk, the host packs the next.

use std::ops::Range;

use wgpu::{Buffer, BufferUsages};

use super::device::{Device, bytes, failure};
use super::submission::Pending;
use super::sums::{Partials, Shape};
use super::{FLOAT_BYTES, Shader, pitch, wgsl};
use crate::engine::Tile;
use crate::engine::sum::Totals;
use crate::error::Result;

/// Long enough to amortise a submission, and short enough that most of a large transfer overlaps.
const CHUNK_BYTES: usize = 16 << 20;
/// One being packed, one on the device and one being unpacked.
const SLOTS: usize = 3;

/// What comes back.
pub enum Wanted<'a> {
    Results,
    /// By the device's summing shader.
    Sums(&'a wgpu::ComputePipeline, &'a mut Totals),
}

/// The buffers of one chunk. While it is idle, `upload` is mapped and `download` is not.
pub struct Slot {
    /// The floats of the inputs, the outputs and the table.
    capacity: [usize; 3],
    upload: Buffer,
    inputs: Buffer,
    outputs: Buffer,
    table: Buffer,
    download: Buffer,
    bindings: wgpu::BindGroup,
    partials: Partials,
    in_flight: Option<(Pending, Range<usize>)>,
}

impl Slot {
    fn new(device: &Device, capacity @ [inputs, outputs, table]: [usize; 3]) -> Self {
        let written = BufferUsages::STORAGE | BufferUsages::COPY_DST;
        let upload = device.buffer(inputs + table, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC);
        let download = device.buffer(outputs, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let (inputs, table) = (device.buffer(inputs, written), device.buffer(table, written));
        let outputs = device.buffer(outputs, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        let bindings = device.bind([&inputs, &outputs, &table]);
        let partials = Partials::new(device, &outputs, &table);
        Self { capacity, upload, inputs, outputs, table, download, bindings, partials, in_flight: None }
    }

    fn start(&mut self, shader: &Shader, tile: &Tile<f32>, wanted: &Wanted, samples: Range<usize>) -> Result<()> {
        let pitch = pitch(samples.len());
        let (inputs, outputs) = (shader.interface.inputs.len() * pitch, shader.interface.outputs * pitch);
        let table = wgsl::table(samples.len(), (0..inputs).step_by(pitch), &shader.bytecode, tile.uniforms);
        {
            let mut view = self.upload.get_mapped_range_mut(..bytes(inputs + table.len())).map_err(failure)?;
            pack(tile, shader.interface.inputs.iter().copied(), samples.clone(), &mut view);
            view.slice(inputs * FLOAT_BYTES..).copy_from_slice(bytemuck::cast_slice(&table));
        }
        self.upload.unmap();
        let shape = Shape { samples: samples.len(), outputs: shader.interface.outputs };
        let returned = if let Wanted::Results = wanted { outputs } else { shape.words() };
        let maps = [(&self.upload, self.capacity[0] + self.capacity[2]), (&self.download, returned)];
        let pending = shader.device.submit(&maps, |commands| {
            commands.copy(&self.upload, 0, &self.inputs, inputs);
            commands.copy(&self.upload, inputs, &self.table, table.len());
            commands.dispatch(&shader.pipeline, &self.bindings, [samples.len(), 1], None);
            match wanted {
                Wanted::Results => commands.copy(&self.outputs, 0, &self.download, outputs),
                Wanted::Sums(pipeline, _) => self.partials.compute(commands, pipeline, shape, &self.download),
            }
        });
        self.in_flight = Some((pending, samples));
        Ok(())
    }

    fn finish(&mut self, shader: &Shader, tile: &Tile<f32>, wanted: &mut Wanted) -> Result<()> {
        let Some((pending, samples)) = self.in_flight.take() else { return Ok(()) };
        shader.device.wait(pending)?;
        match wanted {
            Wanted::Results => unpack(&self.download, samples, tile),
            Wanted::Sums(_, totals) => {
                Shape { samples: samples.len(), outputs: shader.interface.outputs }.add(&self.download, totals)
            }
        }
    }
}

pub fn run(shader: &Shader, slots: &mut Vec<Slot>, tile: &Tile<f32>, mut wanted: Wanted) -> Result<()> {
    let device = &shader.device;
    let chunk = device
        .chunk_len(shader.interface.inputs.len().max(shader.written), CHUNK_BYTES, shader.interface.cost)
        .min(pitch(tile.samples().end));
    let table = wgsl::table_len(shader.interface.inputs.len(), &shader.bytecode, tile.uniforms);
    let needed = [shader.interface.inputs.len() * chunk, shader.written * chunk, table];
    for (first, turn) in (0..tile.samples().end).step_by(chunk).zip((0..SLOTS).cycle()) {
        let capacity = slots.get(turn).map_or([0; 3], |slot| slot.capacity);
        if capacity.iter().zip(needed).any(|(&capacity, needed)| capacity < needed) {
            let grown =
                Slot::new(device, [0, 1, 2].map(|index| capacity[index].max(needed[index].next_power_of_two())));
            slots.splice(turn..slots.len().min(turn + 1), [grown]);
        }
        slots[turn].finish(shader, tile, &mut wanted)?;
        slots[turn].start(shader, tile, &wanted, first..tile.samples().end.min(first + chunk))?;
    }
    slots.iter_mut().try_for_each(|slot| slot.finish(shader, tile, &mut wanted))
}

/// Writes these samples of some inputs as one chunk.
pub fn pack(
    tile: &Tile<f32>,
    inputs: impl Iterator<Item = usize>,
    samples: Range<usize>,
    to: &mut wgpu::BufferViewMut,
) {
    // Strided columns go a stretch at a time, so that their rows are read from memory once.
    const STRETCH: usize = 1024;
    let mut strided = Vec::new();
    for (input, start) in inputs.zip((0..).step_by(pitch(samples.len()))) {
        match tile.part(samples.clone()).input_slice(input) {
            Some(values) => write(to, start, values),
            None => strided.push((input, start)),
        }
    }
    let mut values = Vec::new();
    for first in samples.clone().step_by(STRETCH) {
        for &(input, start) in &strided {
            values.clear();
            values.extend((first..samples.end.min(first + STRETCH)).map(|sample| tile.read(input, sample)));
            write(to, start + first - samples.start, &values);
        }
    }
}

fn write(to: &mut wgpu::BufferViewMut, start: usize, values: &[f32]) {
    to.slice(start * FLOAT_BYTES..(start + values.len()) * FLOAT_BYTES).copy_from_slice(bytemuck::cast_slice(values));
}

/// Copies a mapped chunk to these samples of the outputs, and unmaps it.
pub fn unpack(from: &Buffer, samples: Range<usize>, tile: &Tile<f32>) -> Result<()> {
    let pitch = pitch(samples.len());
    let view = from.get_mapped_range(..bytes(tile.outputs().len() * pitch)).map_err(failure)?;
    for (output, column) in bytemuck::cast_slice::<_, f32>(&view).chunks(pitch).enumerate() {
        tile.part(samples.clone()).write_slice(output, &column[..samples.len()]);
    }
    drop(view);
    from.unmap();
    Ok(())
}
