//! Inputs and outputs that stay on the device between runs.

use std::ops::Range;
use std::sync::{Arc, Weak};

use wgpu::{Buffer, BufferUsages};

use super::device::{Device, failure};
use super::submission::{Commands, Pending};
use super::sums::{Partials, Shape};
use super::{Shader, pitch, transfer, wgsl};
use crate::engine::sum::Totals;
use crate::engine::{Tile, ranges};
use crate::error::{Error, Result};

/// Few dispatches, yet a staging copy that is small beside a card's memory.
const CHUNK_BYTES: usize = 256 << 20;

pub struct Uploaded(Arc<Chunks>);

struct Chunks {
    device: Arc<Device>,
    buffers: Vec<(Range<usize>, Buffer)>,
    samples: usize,
}

#[derive(Default)]
pub struct DeviceResults(Option<Layout>);

/// Buffers for so many outputs of one upload.
struct Layout {
    device: Arc<Device>,
    inputs: Weak<Chunks>,
    samples: usize,
    outputs: usize,
    written: usize,
    table_len: usize,
    pieces: Vec<Piece>,
    /// What ran last.
    pipeline: wgpu::ComputePipeline,
}

/// One submission: a chunk of the inputs, or a part of one if there are many outputs or much work.
struct Piece {
    samples: Range<usize>,
    chunk: Range<usize>,
    outputs: Buffer,
    table: Buffer,
    table_words: Vec<u32>,
    bindings: wgpu::BindGroup,
}

impl Shader {
    pub fn upload(&self, tile: &Tile<f32>) -> Result<Uploaded> {
        let (device, columns) = (&self.device, tile.inputs().len());
        let copy = |samples: Range<usize>| {
            let floats = (columns * pitch(samples.len())).max(1);
            let staging = device.buffer(floats, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC);
            let buffer = device.buffer(floats, BufferUsages::STORAGE | BufferUsages::COPY_DST);
            transfer::pack(tile, 0..columns, samples.clone(), &mut staging.get_mapped_range_mut(..).map_err(failure)?);
            staging.unmap();
            device.wait(device.submit(&[], |commands| commands.copy(&staging, 0, &buffer, floats)))?;
            Ok((samples, buffer))
        };
        let chunks = ranges(0..tile.samples().end, device.chunk_len(columns, CHUNK_BYTES, 1));
        let buffers = chunks.map(|samples| device.guarded(|_| copy(samples))).collect::<Result<_>>()?;
        Ok(Uploaded(Arc::new(Chunks { device: Arc::clone(device), buffers, samples: tile.samples().end })))
    }

    /// `columns` says where in the upload each input in use is. After a failure there are no results.
    pub fn run_resident(
        &self,
        inputs: &Uploaded,
        columns: &[usize],
        uniforms: &[f32],
        results: &mut DeviceResults,
    ) -> Result<()> {
        let (device, inputs) = (&self.device, &inputs.0);
        if !Arc::ptr_eq(device, &inputs.device) {
            return Err(Error::usage("the inputs were uploaded to another adapter than the kernel's"));
        }
        let table_len = wgsl::table_len(columns.len(), &self.bytecode, uniforms);
        let fits = |layout: &Layout| {
            layout.inputs.as_ptr() == Arc::as_ptr(inputs)
                && (layout.outputs, layout.written) == (self.interface.outputs, self.written)
                && layout.table_len >= table_len
                && layout.pieces.iter().all(|piece| piece.samples.len() <= self.longest_piece())
        };
        let layout = device.guarded(|_| {
            let mut layout = results.0.take().filter(fits).unwrap_or_else(|| self.layout(inputs, table_len));
            layout.pipeline = self.pipeline.clone();
            for Piece { samples, chunk, table, table_words, .. } in &mut layout.pieces {
                let starts = columns.iter().map(|column| column * pitch(chunk.len()) + samples.start - chunk.start);
                let words = wgsl::table(samples.len(), starts, &self.bytecode, uniforms);
                if words != *table_words {
                    device.queue.write_buffer(table, 0, bytemuck::cast_slice(&words));
                    *table_words = words;
                }
            }
            let pending: Vec<_> = layout.pieces.iter().map(|piece| layout.start(piece, None)).collect();
            pending.into_iter().try_for_each(|pending| device.wait(pending))?;
            Ok(layout)
        })?;
        results.0 = Some(layout);
        Ok(())
    }

    fn longest_piece(&self) -> usize {
        self.device.chunk_len(self.written, CHUNK_BYTES, self.interface.cost)
    }

    fn layout(&self, inputs: &Arc<Chunks>, table_len: usize) -> Layout {
        let (device, outputs, written) = (Arc::clone(&self.device), self.interface.outputs, self.written);
        let mut pieces = Vec::new();
        for (chunk, buffer) in &inputs.buffers {
            pieces.extend(ranges(chunk.clone(), self.longest_piece()).map(|samples| {
                let outputs =
                    device.buffer(written * pitch(samples.len()), BufferUsages::STORAGE | BufferUsages::COPY_SRC);
                let table = device.buffer(table_len, BufferUsages::STORAGE | BufferUsages::COPY_DST);
                let bindings = device.bind([buffer, &outputs, &table]);
                Piece { samples, chunk: chunk.clone(), outputs, table, table_words: Vec::new(), bindings }
            }));
        }
        let (samples, pipeline) = (inputs.samples, self.pipeline.clone());
        Layout { device, inputs: Arc::downgrade(inputs), samples, outputs, written, table_len, pieces, pipeline }
    }
}

impl Layout {
    fn start(&self, piece: &Piece, timestamps: Option<&wgpu::QuerySet>) -> Pending {
        self.device.submit(&[], |commands| {
            commands.dispatch(&self.pipeline, &piece.bindings, [piece.samples.len(), 1], timestamps)
        })
    }
}

impl DeviceResults {
    /// The samples and the outputs.
    pub fn shape(&self) -> (usize, usize) {
        self.0.as_ref().map_or((0, 0), |layout| (layout.samples, layout.outputs))
    }

    /// The tile has the same shape.
    pub fn read(&self, tile: &Tile<f32>) -> Result<()> {
        let Some(Layout { device, pieces, outputs, .. }) = &self.0 else { return Ok(()) };
        let floats = |piece: &Piece| outputs * pitch(piece.samples.len());
        device.guarded(|_| {
            let longest = pieces.iter().map(floats).max().unwrap_or(0);
            let download = device.buffer(longest, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
            pieces.iter().try_for_each(|piece| {
                let copy = |commands: &mut Commands| commands.copy(&piece.outputs, 0, &download, floats(piece));
                device.wait(device.submit(&[(&download, floats(piece))], copy))?;
                transfer::unpack(&download, piece.samples.clone(), tile)
            })
        })
    }

    pub fn sum(&self, totals: &mut Totals) -> Result<()> {
        let Some(Layout { device, pieces, outputs, .. }) = &self.0 else { return Ok(()) };
        let pipeline = device.summing()?;
        let add = |piece: &Piece| {
            let (shape, partials) = (
                Shape { samples: piece.samples.len(), outputs: *outputs },
                Partials::new(device, &piece.outputs, &piece.table),
            );
            let download = device.buffer(shape.words(), BufferUsages::MAP_READ | BufferUsages::COPY_DST);
            device.wait(device.submit(&[(&download, shape.words())], |commands| {
                partials.compute(commands, pipeline, shape, &download)
            }))?;
            shape.add(&download, totals)
        };
        device.guarded(|_| pieces.iter().try_for_each(add))
    }

    /// Runs the last evaluation again and gives its nanoseconds by the device's clock, if it has one.
    #[cfg(feature = "cli")]
    pub fn kernel_time(&self) -> Result<Option<f64>> {
        const WORDS: usize = 4;
        let timed = |layout: &&Layout| layout.device.handle.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        let Some(layout @ Layout { device, .. }) = self.0.as_ref().filter(timed) else { return Ok(None) };
        let ticks = |piece| {
            let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
            let timestamps = &device.handle.create_query_set(&descriptor);
            let resolved = device.buffer(WORDS, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
            let download = device.buffer(WORDS, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
            device.wait(layout.start(piece, Some(timestamps)))?;
            // In a later submission, as Metal may otherwise resolve them before the pass has ended.
            device.wait(device.submit(&[(&download, WORDS)], |commands| {
                commands.resolve(timestamps, &resolved);
                commands.copy(&resolved, 0, &download, WORDS);
            }))?;
            let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(&download.get_mapped_range(..).map_err(failure)?);
            Ok((end > start).then(|| end - start))
        };
        let total: Option<u64> = device.guarded(|_| layout.pieces.iter().map(ticks).sum())?;
        Ok(total.map(|ticks| ticks as f64 * f64::from(device.queue.get_timestamp_period())))
    }
}
