//! The equations and the data that the benchmarks share.

#![allow(dead_code, reason = "each benchmark uses its own part")]

use std::fmt;

use exprbench::{Backend, Kernel};

#[path = "../../tests/support/mod.rs"]
mod tests;
#[allow(unused_imports, reason = "each benchmark uses its own part")]
pub use tests::{random_bits, random_unit};

/// The text of each Tsang equation.
pub fn equations() -> Vec<&'static str> {
    let lines = include_str!("../../equations/tsang.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| Some(line.split_once('=')?.1.trim())).collect()
}

pub fn cpu_backends() -> Vec<Backend> {
    tests::cpu_backends()
}

/// From U(0, 1).
pub fn columns(count: usize, samples: usize) -> Vec<Vec<f32>> {
    (0..count).map(|column| (0..samples).map(|row| random_unit((column * samples + row) as u64)).collect()).collect()
}

pub fn on_one_thread(text: &str, backend: Backend) -> Kernel {
    Kernel::builder().formula(text).backend(backend).threads(1).build().unwrap()
}

/// One row of a benchmark.
pub struct Case<T>(pub Backend, pub T);

impl<T: fmt::Display> fmt::Display for Case<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

pub fn cases<T: Copy>(backends: &[Backend], subjects: &[T]) -> Vec<Case<T>> {
    backends.iter().flat_map(|&backend| subjects.iter().map(move |&subject| Case(backend, subject))).collect()
}

/// Each is defined on U(0, 1).
#[rustfmt::skip]
pub const FUNCTIONS: &[&str] = &[
    "x/y", "sqrt(x)", "cbrt(x)", "hypot(x, y)", "x % y", "x**y", "pi**x", "exp(x)", "exp2(x)", "expm1(x)", "log(x)",
    "log2(x)", "log10(x)", "log1p(x)", "log(x, y)", "sin(x)", "cos(x)", "tan(x)", "asin(x)", "acos(x)", "atan(x)",
    "atan2(x, y)", "sinh(x)", "cosh(x)", "tanh(x)", "asinh(x)", "acosh(x + 1)", "atanh(x)", "erf(x)", "erfc(x)",
];
