//! The adapters that can run a compute shader, and the choice among them.

use std::fmt;
use std::sync::LazyLock;

use wgpu::{DeviceType, DownlevelFlags};

use crate::backend::Backend;
use crate::error::{Error, Result};

pub struct Adapter {
    pub(super) handle: wgpu::Adapter,
    info: wgpu::AdapterInfo,
}

impl Adapter {
    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_software() { "software" } else { "hardware" };
        write!(f, "{} via {}, {kind}", self.info.name, self.info.backend)
    }
}

/// Best first: hardware before software, and GL last among equals.
pub fn all() -> &'static [Adapter] {
    static ALL: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let mut adapters: Vec<_> = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
            .into_iter()
            .filter(|handle| handle.get_downlevel_capabilities().flags.contains(DownlevelFlags::COMPUTE_SHADERS))
            .map(|handle| Adapter { info: handle.get_info(), handle })
            .collect();
        adapters.sort_by_key(|adapter @ Adapter { info, .. }| {
            (adapter.is_software(), info.device_type != DeviceType::DiscreteGpu, info.backend == wgpu::Backend::Gl)
        });
        adapters
    });
    &ALL
}

/// The best adapter whose description contains `wanted`, in any case.
pub fn find(wanted: Option<&str>) -> Result<&'static Adapter> {
    if all().is_empty() {
        let remedy = "install your GPU's Vulkan, Metal, DX12 or GL driver; with no GPU, Mesa's software \
                      Vulkan will do (Debian and Ubuntu: `apt install mesa-vulkan-drivers`)";
        return Err(Backend::Wgpu.unavailable("no adapter can run compute shaders", remedy));
    }
    let Some(wanted) = wanted else { return Ok(&all()[0]) };
    all().iter().find(|adapter| adapter.to_string().to_lowercase().contains(&wanted.to_lowercase())).ok_or_else(|| {
        let known: Vec<_> = all().iter().map(Adapter::to_string).collect();
        Error::usage(format!("no adapter matches `{wanted}`"))
            .with_hint(format!("the adapters are: {}", known.join("; ")))
    })
}
