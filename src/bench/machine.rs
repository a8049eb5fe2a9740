//! The hardware and the libraries that a record was made with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::Result;
use crate::run::Isa;

/// As far as the manifest fixes them. A test holds them to the lock file.
pub(super) const LIBRARIES: [(&str, &str); 7] = [
    ("cranelift-codegen", "0.135"),
    ("fearless_simd", "1"),
    ("inkwell", "0.11"),
    ("meval", "0.2"),
    ("ndarray", "0.17"),
    ("rayon", "1"),
    ("wgpu", "31"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub cpu: String,
    /// Those that this process may use.
    pub cores: usize,
    pub vectors: String,
    pub system: String,
}

impl Machine {
    pub fn this() -> Result<Self> {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        Ok(Self {
            cpu: system
                .ok()
                .and_then(|system| Some(system.cpus().first()?.brand().trim().into()))
                .unwrap_or("unknown".into()),
            cores: cores(),
            vectors: Isa::chosen()?.describe(),
            system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        })
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Self { cpu, cores, vectors, system } = self.clone();
        vec![("cpu", cpu), ("cores", cores.to_string()), ("vectors", vectors), ("system", system)]
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// In bytes, within this process's control group if it has one.
pub fn free_memory() -> u64 {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    system.map_or(u64::MAX, |system| {
        system.available_memory().min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory))
    })
}

pub fn versions() -> BTreeMap<String, String> {
    let all = LIBRARIES.into_iter().chain([("exprbench", env!("CARGO_PKG_VERSION"))]);
    all.map(|(name, version)| (name.into(), version.into())).collect()
}
