//! The hardware and the libraries that a record was made with.

use std::collections::BTreeMap;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::Result;
use crate::engine::Isa;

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
    /// Those that hold data, as the first core sees them. Only Linux reports them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caches: Vec<Cache>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cache {
    pub level: u8,
    pub kibibytes: u64,
}

impl fmt::Display for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kibibytes {
            size if size.is_multiple_of(1024) => write!(f, "L{}: {} MiB", self.level, size / 1024),
            size => write!(f, "L{}: {size} KiB", self.level),
        }
    }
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
            caches: caches(),
        })
    }

    /// An old record lacks the caches, so they do not tell machines apart.
    pub fn is_like(&self, other: &Self) -> bool {
        *self == Self { caches: self.caches.clone(), ..other.clone() }
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Self { cpu, cores, vectors, system, caches } = self.clone();
        let caches = (!caches.is_empty()).then(|| Vec::from_iter(caches.iter().map(Cache::to_string)).join(", "));
        let always = [("cpu", cpu), ("cores", cores.to_string()), ("vectors", vectors), ("system", system)];
        always.into_iter().chain(caches.map(|caches| ("caches", caches))).collect()
    }
}

fn caches() -> Vec<Cache> {
    let read = |index: usize, name: &str| {
        let text = fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}")).ok()?;
        Some(text.trim().to_owned())
    };
    let cache = |index| {
        let kibibytes = read(index, "size")?.strip_suffix('K')?.parse().ok()?;
        Some(Cache { level: read(index, "level")?.parse().ok()?, kibibytes })
    };
    let kinds = (0..).map_while(|index| Some((index, read(index, "type")?)));
    kinds.filter(|(_, kind)| kind != "Instruction").filter_map(|(index, _)| cache(index)).collect()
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
