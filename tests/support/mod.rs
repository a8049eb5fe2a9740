//! Which backends the tests can run.

#![allow(dead_code, reason = "each test crate uses its own part")]

mod guarded;

use std::io::Write;

use exprbench::{Backend, Kernel, Result};
#[allow(unused_imports, reason = "each test crate uses its own part")]
pub use guarded::Guarded;

/// In CI a backend that was built but cannot run fails the test. Elsewhere it is skipped, visibly.
pub fn usable(what: &str, is_built: bool, started: Result<(), impl std::fmt::Display>) -> bool {
    let Err(error) = started else { return true };
    assert!(!is_built || std::env::var_os("CI").is_none(), "{what} must be available in CI: {error}");
    // Not `eprintln!`, which the test harness would hide.
    let _ = writeln!(std::io::stderr(), "SKIPPED on {what}: {}", error.to_string().lines().next().unwrap_or_default());
    false
}

pub fn available(backend: Backend) -> bool {
    let started = backend.start();
    let is_left_out = started.as_ref().is_err_and(|error| error.to_string().contains("this build leaves it out"));
    let is_for_other_cpus = backend == Backend::Direct && !cfg!(target_arch = "x86_64");
    usable(backend.name(), !is_left_out && !is_for_other_cpus, started)
}

/// Those that promise the same bits: any new one does, until it is listed here.
pub fn cpu_backends() -> Vec<Backend> {
    let is_cpu = |backend: &Backend| !matches!(backend, Backend::Wgpu | Backend::Meval);
    Backend::ALL.iter().copied().filter(is_cpu).filter(|&backend| available(backend)).collect()
}

/// Mesa's two software adapters, SwiftShader, which flushes subnormals as cards do, and the best hardware if there is any.
pub fn adapters() -> Vec<&'static str> {
    let start = |adapter| Kernel::builder().formula("1").backend(Backend::Wgpu).adapter(adapter).build().map(drop);
    let is_expected = cfg!(all(feature = "gpu", target_os = "linux"));
    // Mesa's name ends in its vector width.
    let software = ["bits) via vulkan, software", "gl, software", "swiftshader"];
    let software = software.into_iter().filter(|adapter| usable(adapter, is_expected, start(adapter)));
    software.chain(start("hardware").is_ok().then_some("hardware")).collect()
}

/// Any NaN equals any NaN.
pub fn same_bits<T: Into<f64>>(a: T, b: T) -> bool {
    let (a, b): (f64, f64) = (a.into(), b.into());
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// SplitMix64, which can start anywhere in its sequence.
pub fn random_bits(index: u64) -> u64 {
    let x = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// From U(0, 1).
pub fn random_unit(index: u64) -> f32 {
    (random_bits(index) >> 40) as f32 / (1 << 24) as f32
}

/// The same, with all the digits of a float64.
pub fn random_fraction(index: u64) -> f64 {
    (random_bits(index) >> 11) as f64 / (1_u64 << 53) as f64
}

/// FNV-1a over whole values. Any NaN equals any NaN.
pub fn hash<T: Into<f64>>(values: impl IntoIterator<Item = T>) -> u64 {
    let bits =
        values.into_iter().map(Into::into).map(|value: f64| if value.is_nan() { u64::MAX } else { value.to_bits() });
    bits.fold(0xcbf2_9ce4_8422_2325, |hash, bits| (hash ^ random_bits(bits)).wrapping_mul(0x100_0000_01b3))
}

/// The random choices of one test case.
pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(seed << 20)
    }

    pub fn bits(&mut self) -> u64 {
        self.0 += 1;
        random_bits(self.0)
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.bits() as usize % count
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A shape of at most so many elements, whose lengths lie around those of vectors, leaves and tiles.
    pub fn shape(&mut self, mut most: usize) -> Vec<usize> {
        let lengths = [1, 2, 3, 4, 7, 31, 32, 33, 100, 257, 511, 513, 1_030, 5_000];
        let length = |_| Some(self.pick(&lengths).min(most)).inspect(|length| most /= length);
        let mut shape: Vec<_> = (0..4).filter_map(length).collect();
        shape.truncate(self.pick(&[0, 1, 2, 2, 2, 3, 3, 4]));
        let turn = self.below(shape.len().max(1));
        shape.rotate_left(turn);
        shape
    }
}
