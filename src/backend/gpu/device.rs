//! An open adapter, shared by all kernels, with every failure turned into an error.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use wgpu::{BufferUsages, ErrorFilter};

use super::adapters::{self, Adapter};
use super::transfer::Slot;
use super::{COLUMN_ALIGNMENT, FLOAT_BYTES, sums, wgsl};
use crate::backend::Backend;
use crate::error::{Error, Result};

/// Far longer than any one submission takes, so that a stuck driver is an error and not a hang.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Device {
    pub adapter: &'static Adapter,
    pub handle: wgpu::Device,
    pub queue: wgpu::Queue,
    layout: wgpu::BindGroupLayout,
    summing: OnceLock<wgpu::ComputePipeline>,
    lost: Arc<OnceLock<String>>,
    /// Also lets one thread use the device at a time: wgpu's GL backend panics when kept waiting.
    slots: Mutex<Vec<Slot>>,
}

pub fn failure(cause: impl ToString) -> Error {
    Backend::Wgpu.failure(cause)
}

impl Device {
    /// The process's device on that adapter. A lost one is replaced.
    pub fn shared(adapter: Option<&str>) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Arc<Device>>> = Mutex::new(Vec::new());
        let adapter = adapters::find(adapter)?;
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|device| device.lost.get().is_none());
        match open.iter().find(|device| std::ptr::eq(device.adapter, adapter)) {
            Some(device) => Ok(Arc::clone(device)),
            None => Ok(Arc::clone(open.push_mut(Self::open(adapter)?))),
        }
    }

    pub fn open(adapter: &'static Adapter) -> Result<Arc<Self>> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.handle.features() & wgpu::Features::TIMESTAMP_QUERY,
            required_limits: adapter.handle.limits(),
            ..Default::default()
        };
        let (handle, queue) = pollster::block_on(adapter.handle.request_device(&descriptor)).map_err(failure)?;
        let lost = Arc::new(OnceLock::new());
        let reason = Arc::clone(&lost);
        handle.set_device_lost_callback(move |kind, detail| drop(reason.set(format!("{kind:?} {detail}"))));
        // `guarded` catches errors; the default for any that it misses is to panic.
        handle.on_uncaptured_error(Arc::new(drop));
        let storage = |binding, read_only| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries = &[storage(0, true), storage(1, false), storage(2, true)];
        let layout = handle.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        Ok(Arc::new(Self { adapter, handle, queue, layout, summing: OnceLock::new(), lost, slots: Mutex::default() }))
    }

    /// Runs `work` with the device to itself, and reports whatever went wrong on the device meanwhile.
    pub fn guarded<T>(&self, work: impl FnOnce(&mut Vec<Slot>) -> Result<T>) -> Result<T> {
        let check_alive = || self.lost.get().map_or(Ok(()), |why| Err(failure(format!("the device was lost: {why}"))));
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        check_alive()?;
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.handle.push_error_scope(filter));
        // wgpu panics when a device is lost while it is being waited for.
        let result = catch_unwind(AssertUnwindSafe(|| work(&mut slots)));
        let caught: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        let result = check_alive().and_then(|()| match caught.first() {
            Some(wgpu::Error::OutOfMemory { .. }) => Err(failure("the device is out of memory")),
            Some(error) => Err(failure(error)),
            None => result.unwrap_or_else(|_| Err(failure("the driver stopped responding"))),
        });
        if result.is_err() {
            slots.clear();
        }
        result
    }

    pub fn pipeline(&self, source: String) -> Result<wgpu::ComputePipeline> {
        self.guarded(|_| {
            let source = wgpu::ShaderSource::Wgsl(source.into());
            let module = self.handle.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            let layout = self.handle.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                bind_group_layouts: &[Some(&self.layout)],
                ..Default::default()
            });
            Ok(self.handle.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&layout),
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            }))
        })
    }

    /// The shader that adds up columns, compiled on first use.
    pub fn summing(&self) -> Result<&wgpu::ComputePipeline> {
        match self.summing.get() {
            Some(pipeline) => Ok(pipeline),
            None => self.pipeline(sums::source()).map(|pipeline| self.summing.get_or_init(|| pipeline)),
        }
    }

    /// The most samples of so many columns that fit `bytes`, one binding and one dispatch.
    pub fn chunk_len(&self, columns: usize, bytes: usize) -> usize {
        let limits = self.handle.limits();
        let bytes = (bytes as u64).min(limits.max_storage_buffer_binding_size).min(limits.max_buffer_size) as usize;
        let dispatch = limits.max_compute_workgroups_per_dimension as usize * wgsl::WORKGROUP;
        let samples = dispatch.min(bytes / FLOAT_BYTES / columns.max(1));
        (samples / COLUMN_ALIGNMENT).max(1) * COLUMN_ALIGNMENT
    }

    /// One that the host writes starts out mapped.
    pub fn buffer(&self, floats: usize, usage: BufferUsages) -> wgpu::Buffer {
        let (size, mapped_at_creation) = (bytes(floats.max(1)), usage.contains(BufferUsages::MAP_WRITE));
        self.handle.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation })
    }

    /// The inputs, the outputs and the table, as the shader numbers them.
    pub fn bind(&self, buffers: [&wgpu::Buffer; 3]) -> wgpu::BindGroup {
        let entry = |binding: usize| wgpu::BindGroupEntry {
            binding: binding as u32,
            resource: buffers[binding].as_entire_binding(),
        };
        let entries = &[0, 1, 2].map(entry);
        self.handle.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries })
    }

    /// Submits what `record` encodes, and maps the first floats of some buffers once it has run.
    pub fn submit(&self, maps: &[(&wgpu::Buffer, usize)], record: impl FnOnce(&mut wgpu::CommandEncoder)) -> Pending {
        let mut encoder = self.handle.create_command_encoder(&Default::default());
        record(&mut encoder);
        let submission = self.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        for &(buffer, floats) in maps {
            let writes = buffer.usage().contains(BufferUsages::MAP_WRITE);
            let (mode, sender) = (if writes { wgpu::MapMode::Write } else { wgpu::MapMode::Read }, sender.clone());
            buffer.map_async(mode, ..bytes(floats), move |result| drop(sender.send(result)));
        }
        Pending { submission, mapped, maps: maps.len() }
    }

    pub fn wait(&self, Pending { submission, mapped, maps }: Pending) -> Result<()> {
        let wait = wgpu::PollType::Wait { submission_index: submission, timeout: Some(PATIENCE) };
        self.handle.poll(wait).map_err(failure)?;
        (0..maps).try_for_each(|_| mapped.try_recv().map_err(failure)?.map_err(failure))
    }
}

#[must_use]
pub struct Pending {
    submission: Option<wgpu::SubmissionIndex>,
    mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
    maps: usize,
}

pub fn bytes(floats: usize) -> u64 {
    (floats * FLOAT_BYTES) as u64
}
