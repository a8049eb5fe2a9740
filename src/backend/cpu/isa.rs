//! The instruction sets that this machine can run.

use std::sync::LazyLock;

use fearless_simd::Level;

use crate::error::{Error, Result};

/// Names a narrower instruction set to use in place of the widest.
const OVERRIDE: &str = "EXPRBENCH_SIMD";

#[derive(Debug)]
pub struct Isa {
    pub name: &'static str,
    pub level: Level,
    /// The float32s in one vector.
    pub lanes: usize,
    /// Whether fused multiply-add and rounding are single instructions.
    #[cfg_attr(not(any(feature = "cranelift", feature = "llvm")), expect(dead_code))]
    pub has_fma: bool,
}

impl Isa {
    /// The most lanes in a vector of any instruction set.
    pub const WIDEST: usize = 16;

    /// Widest first.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Isa>> = LazyLock::new(|| {
            let best = Level::new();
            let candidates = cfg_select! {
                any(target_arch = "x86", target_arch = "x86_64") => [
                    ("avx512", best.as_avx512().map(Level::Avx512), 16, true),
                    ("avx2", best.as_avx2().map(Level::Avx2), 8, true),
                    ("sse4.2", best.as_sse4_2().map(Level::Sse4_2), 4, false),
                    ("sse2", Some(Level::baseline()), 4, false),
                ],
                target_arch = "aarch64" => [("neon", Some(best), 4, true)],
                _ => [("portable", Some(best), 4, false)],
            };
            let present =
                |(name, level, lanes, has_fma): (_, Option<_>, _, _)| Some(Isa { name, level: level?, lanes, has_fma });
            candidates.into_iter().filter_map(present).collect()
        });
        &ALL
    }

    pub fn chosen() -> Result<&'static Self> {
        static CHOSEN: LazyLock<Result<&Isa>> = LazyLock::new(|| match std::env::var(OVERRIDE) {
            Ok(name) if !name.is_empty() => Isa::all().iter().find(|isa| isa.name == name).ok_or_else(|| {
                let names: Vec<_> = Isa::all().iter().map(|isa| isa.name).collect();
                Error::usage(format!("{OVERRIDE} is `{name}`, but this machine runs only {}", names.join(", ")))
            }),
            _ => Ok(&Isa::all()[0]),
        });
        CHOSEN.clone()
    }

    pub fn describe(&self) -> String {
        format!("{}, {}-bit vectors", self.name, self.lanes * 32)
    }
}
