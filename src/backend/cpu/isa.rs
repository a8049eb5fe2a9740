//! The instruction sets that this machine can run.

use std::sync::LazyLock;

use fearless_simd::Level;

use crate::error::{Error, Result};

/// Names a narrower instruction set to use in place of the widest.
const OVERRIDE: &str = "EXPRBENCH_SIMD";

#[derive(Debug)]
pub struct Isa {
    pub name: &'static str,
    /// What the code that is compiled ahead of time uses.
    pub level: Level,
    /// The float32s in one of its vectors.
    pub lanes: usize,
    /// The float32s in the widest vector that a JIT can use.
    pub widest: usize,
    /// Whether fused multiply-add and rounding are single instructions.
    pub has_fma: bool,
}

impl Isa {
    /// The most lanes in a vector of any instruction set.
    pub const WIDEST: usize = 16;

    /// Widest first.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Isa>> = LazyLock::new(|| {
            let present = |(name, level, [lanes, widest], has_fma): Candidate| {
                Some(Isa { name, level: level?, lanes, widest, has_fma })
            };
            candidates(Level::new()).into_iter().filter_map(present).collect()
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
        format!("{}, {}-bit vectors", self.name, self.widest * 32)
    }
}

type Candidate = (&'static str, Option<Level>, [usize; 2], bool);

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
fn candidates(best: Level) -> Vec<Candidate> {
    // fearless_simd wants Ice Lake's AVX-512. With Skylake's, only a JIT can use the full width.
    let is_early_avx512 = is_x86_feature_detected!("avx512dq") && best.as_avx512().is_none();
    vec![
        ("avx512", best.as_avx512().map(Level::Avx512), [16, 16], true),
        ("avx512", best.as_avx2().map(Level::Avx2).filter(|_| is_early_avx512), [8, 16], true),
        ("avx2", best.as_avx2().map(Level::Avx2), [8, 8], true),
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2), [4, 4], false),
        ("sse2", best.as_sse2().map(Level::Sse2), [4, 4], false),
        ("portable", best.as_sse2().is_none().then_some(best), [4, 4], false),
    ]
}

#[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
fn candidates(best: Level) -> Vec<Candidate> {
    let is_neon = cfg!(target_arch = "aarch64");
    vec![(if is_neon { "neon" } else { "portable" }, Some(best), [4, 4], is_neon)]
}
