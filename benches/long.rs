//! Long formulas on one thread: the time for 10,000 samples, and the setup for each operation.

mod support;

use exprbench::ndarray::{Array2, ShapeBuilder};
use exprbench::{Backend, Element, Kernel, KernelBuilder};
use support::{cpu_backends, fastest, random_formulas, random_unit};

const SAMPLES: usize = 10_000;

fn operations(text: &str) -> usize {
    let text = text.replace("**", "*");
    let calls = text.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1] == b'(').count();
    calls + text.matches(['+', '-', '*', '/']).count()
}

/// Lines of `name = formula`, of which those whose names start with `x` are no outputs.
fn describe(text: &str) -> KernelBuilder {
    let lines = text.lines().filter_map(|line| line.split_once(" = "));
    lines.fold(Kernel::builder().threads(1), |builder, (name, formula)| match name.starts_with('x') {
        true => builder.define(name, formula),
        false => builder.named(name, formula),
    })
}

/// A sum of random terms, less those that make huge angles, which would time the slow path.
fn sum_of(count: usize) -> String {
    let terms =
        random_formulas(12).filter(|term| !((term.contains("sin") || term.contains("cos")) && term.contains('/')));
    let mut total = 0;
    let taken = terms.take_while(|term| {
        total += operations(term) + 1;
        total <= count
    });
    format!("f = {}", taken.collect::<Vec<_>>().join(" + "))
}

fn row<T: Element + From<f32>>(name: &str, text: &str, backends: &[Backend]) {
    let count: usize = text.lines().filter_map(|line| line.split_once(" = ")).map(|(_, text)| operations(text)).sum();
    let build = |&backend: &Backend| describe(text).backend(backend).build_as::<T>().unwrap();
    let kernels: Vec<_> = backends.iter().map(build).collect();
    let filled = |columns| {
        Array2::from_shape_fn((SAMPLES, columns).f(), |(row, column)| {
            T::from(0.1 + random_unit((99 * row + column) as u64))
        })
    };
    let (inputs, mut outputs) = (filled(kernels[0].variables().len()), filled(kernels[0].outputs().len()));
    let mut times = vec![f64::INFINITY; backends.len()];
    for turn in (0..backends.len()).cycle().take(5 * backends.len()) {
        times[turn] = times[turn].min(fastest(4, || kernels[turn].eval_into(&inputs, &mut outputs).unwrap()));
    }
    let setup = |backend: &Backend| {
        fastest(if *backend == Backend::Llvm { 1 } else { 9 }, || drop(build(backend))) / count as f64
    };
    let cells = backends.iter().zip(times).map(|(backend, time)| format!(" {time:.0} | {:.2} |", setup(backend)));
    println!("| {name}, {} |{}", std::any::type_name::<T>(), cells.collect::<String>());
}

fn main() {
    let mut backends = cpu_backends();
    backends.retain(|backend| matches!(backend, Backend::Ndarray | Backend::Direct | Backend::Llvm));
    let header: String = backends.iter().map(|backend| format!(" `{backend}` | setup |")).collect();
    println!("| µs |{header}\n|---|{}", "--:|--:|".repeat(backends.len()));
    let pendulum = include_str!("pendulum.txt").to_owned();
    for (name, text) in
        [("1,000 operations", sum_of(1_000)), ("10,000 operations", sum_of(10_000)), ("pendulum", pendulum)]
    {
        row::<f32>(name, &text, &backends);
        row::<f64>(name, &text, &backends);
    }
}
