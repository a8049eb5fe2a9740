//! The instruction sets that this machine can run.

use std::sync::LazyLock;

use fearless_simd::Level;

use crate::error::{Error, Result};
use crate::math::{Precision, Vectors};

/// Names a narrower instruction set to use in place of the widest.
const OVERRIDE: &str = "EXPRBENCH_SIMD";

#[derive(Debug)]
pub struct Isa {
    pub name: &'static str,
    /// What vector code that is compiled ahead of time uses, through [`with_vectors`].
    pub unit: Unit,
    /// What scalar code and plain loops use, through [`with_level`].
    pub level: Level,
    pub vector_bytes: usize,
    /// Whether fused multiply-add and rounding are single instructions.
    pub has_fma: bool,
}

/// Each is one more copy of every op's loop. SSE4.2 has none of its own, as it would still have to emulate fma.
#[derive(Clone, Copy, Debug)]
#[cfg(target_arch = "x86_64")]
pub enum Unit {
    Avx512(crate::math::Avx512),
    Avx2(fearless_simd::Avx2),
    Sse2(fearless_simd::Sse2),
}

#[cfg(not(target_arch = "x86_64"))]
pub type Unit = Level;

/// Evaluates `$body` with a unit's [`Vectors`] of `$real`, and its instructions enabled.
///
/// fearless_simd's `dispatch!` would not do for x86: under `-C target-cpu`, it widens the level.
#[cfg(target_arch = "x86_64")]
macro_rules! with_vectors {
    ($unit:expr, $real:ty, $vectors:ident => $body:expr) => {{
        use $crate::engine::isa::Unit;
        use $crate::math::Real;
        match $unit {
            Unit::Avx512(avx512) => with_vectors!(@ <$real as Real>::avx512_pair(avx512), $vectors => $body),
            Unit::Avx2(simd) => with_vectors!(@ <$real as Real>::vector_pair(simd), $vectors => $body),
            Unit::Sse2(simd) => with_vectors!(@ <$real as Real>::vector_pair(simd), $vectors => $body),
        }
    }};
    (@ $value:expr, $vectors:ident => $body:expr) => {{
        let $vectors = $value;
        $crate::math::Vectors::enable($vectors, #[inline(always)] || $body)
    }};
}

#[cfg(not(target_arch = "x86_64"))]
macro_rules! with_vectors {
    ($unit:expr, $real:ty, $vectors:ident => $body:expr) => {
        fearless_simd::dispatch!($unit, simd => {
            let $vectors = <$real as $crate::math::Real>::vector_pair(simd);
            $body
        })
    };
}
pub(crate) use with_vectors;

/// Evaluates `$body` with a level's token, and its instructions enabled. On x86 it makes two copies, for AVX2 and
/// for SSE2, where `dispatch!` would make four.
macro_rules! with_level {
    (@ $token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        fearless_simd::Simd::vectorize(
            token,
            #[inline(always)]
            || $body,
        )
    }};
    ($level:expr, $simd:pat => $body:expr) => {
        cfg_select! {
            target_arch = "x86_64" => {
                match $level.as_avx2() {
                    Some(avx2) => with_level!(@ avx2, $simd => $body),
                    None => with_level!(@ $level.as_sse2().expect("every x86-64 has it"), $simd => $body),
                }
            }
            _ => { fearless_simd::dispatch!($level, $simd => $body) }
        }
    };
}
pub(crate) use with_level;

impl Isa {
    /// The most bytes in a vector of any instruction set.
    pub const WIDEST: usize = 64;

    /// Widest first.
    pub fn all() -> &'static [Self] {
        fn bytes<V: Vectors>(_: V) -> usize {
            size_of::<V::Float>() / 2
        }
        static ALL: LazyLock<Vec<Isa>> = LazyLock::new(|| {
            let present = |(name, found, has_fma): Candidate| {
                let (unit, level) = found?;
                Some(Isa {
                    name,
                    unit,
                    level,
                    vector_bytes: with_vectors!(unit, f32, vectors => bytes(vectors)),
                    has_fma,
                })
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

    /// Runs plain loops, which the compiler turns into vector code, with AVX2 if there is that. Inline the closure.
    #[inline(always)]
    pub fn vectorized<R>(&self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = self.level.as_avx2() {
            return fearless_simd::Simd::vectorize(avx2, work);
        }
        work()
    }

    /// The same with AVX-512, for loops that gain enough by it to be compiled once more.
    #[inline(always)]
    pub fn widest<R>(&self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if let Unit::Avx512(avx512) = self.unit {
            return avx512.enable(work);
        }
        self.vectorized(work)
    }

    pub fn is_avx512(&self) -> bool {
        self.name == "avx512"
    }

    pub fn lanes(&self, precision: Precision) -> usize {
        self.vector_bytes / precision.bytes()
    }

    pub fn describe(&self) -> String {
        format!("{}, {}-bit vectors", self.name, self.vector_bytes * 8)
    }
}

type Candidate = (&'static str, Option<(Unit, Level)>, bool);

#[cfg(target_arch = "x86_64")]
fn candidates(best: Level) -> Vec<Candidate> {
    let sse2 = best.as_sse2().map(|simd| (Unit::Sse2(simd), Level::Sse2(simd)));
    vec![
        ("avx512", crate::math::Avx512::detect().map(|avx512| (Unit::Avx512(avx512), best)), true),
        ("avx2", best.as_avx2().map(|simd| (Unit::Avx2(simd), Level::Avx2(simd))), true),
        ("sse4.2", best.as_sse4_2().and(sse2), false),
        ("sse2", sse2, false),
    ]
}

#[cfg(not(target_arch = "x86_64"))]
fn candidates(best: Level) -> Vec<Candidate> {
    let is_neon = cfg!(target_arch = "aarch64");
    vec![(if is_neon { "neon" } else { "portable" }, Some((best, best)), is_neon)]
}
