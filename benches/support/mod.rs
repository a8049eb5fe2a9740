//! The equations and the data that the benchmarks share.

#![allow(dead_code, reason = "each benchmark uses its own part")]

use std::fmt;
use std::time::Instant;

use exprbench::{Backend, Kernel};

#[path = "../../tests/support/mod.rs"]
mod tests;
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

pub fn widened<T: From<f32>>(columns: Vec<Vec<f32>>) -> Vec<Vec<T>> {
    columns.into_iter().map(|column| column.into_iter().map(T::from).collect()).collect()
}

pub fn on_one_thread(text: &str, backend: Backend) -> Kernel {
    Kernel::builder().formula(text).backend(backend).threads(1).build().unwrap()
}

/// The least time of several tries, in microseconds.
pub fn fastest(tries: usize, mut task: impl FnMut()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        task();
        start.elapsed().as_secs_f64() * 1e6
    };
    (0..tries).map(once).fold(f64::INFINITY, f64::min)
}

pub const VARIABLES: [&str; 5] = ["x0", "x1", "x2", "x3", "x4"];

/// In the `VARIABLES`, and the same in every run.
pub fn random_formulas(nodes: u64) -> impl Iterator<Item = String> {
    let mut draws = 0..;
    std::iter::repeat_with(move || formula(nodes, &mut |below| random_bits(draws.next().unwrap()) % below))
}

/// Valid in Python too. A leaf is a constant only on the right of an operator, so nothing folds.
fn formula(nodes: u64, random: &mut impl FnMut(u64) -> u64) -> String {
    match nodes {
        1 => VARIABLES[random(5) as usize].into(),
        _ if nodes == 2 || random(4) == 0 => {
            format!(
                "{}({})",
                ["sin", "cos", "exp", "log", "sqrt", "abs", "tanh"][random(7) as usize],
                formula(nodes - 1, random)
            )
        }
        _ => {
            let right = 1 + random(nodes - 2);
            let (left, operator) = (formula(nodes - 1 - right, random), ["+", "-", "*", "/"][random(4) as usize]);
            let is_constant = right == 1 && random(2) == 0;
            let right =
                if is_constant { format!("{}", (1 + random(500)) as f64 / 100.0) } else { formula(right, random) };
            format!("({left} {operator} {right})")
        }
    }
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
