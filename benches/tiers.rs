//! What `auto` costs over the better of `ndarray` and `direct`, setup included, and the warm setup of each.

mod support;

use std::hint::black_box;

use exprbench::{Backend, Element, Kernel};
use support::{columns, equations, fastest, random_formulas, widened};

const BACKENDS: [Backend; 3] = [Backend::Ndarray, Backend::Direct, Backend::Auto];
/// Calls, and the samples in each.
const LOADS: [(usize, usize); 11] = [
    (1, 100),
    (30, 100),
    (100, 100),
    (300, 100),
    (1_000, 100),
    (1, 10_000),
    (3, 10_000),
    (10, 10_000),
    (1, 100_000),
    (1, 1_000_000),
    (100, 1_000_000),
];

fn build<T: Element>(text: &str, backend: Backend) -> Kernel<T> {
    Kernel::builder().formula(text).backend(backend).build_as().unwrap()
}

fn table<T: Element + From<f32>>() {
    let (name, formulas) = (std::any::type_name::<T>(), random_formulas(30).take(2_000).collect::<Vec<_>>());
    let setups = BACKENDS
        .map(|backend| fastest(5, || formulas.iter().for_each(|text| _ = black_box(build::<T>(text, backend)))));
    println!("{name}: setup of a 30-node formula, in µs, on {BACKENDS:?}: {:.1?}\n", setups.map(|all| all / 2e3));

    println!(
        "| {name}, calls × samples | `ndarray`, µs | `direct` | `auto` | over the better |\n|---|--:|--:|--:|--:|"
    );
    for (calls, samples) in LOADS {
        let inputs = widened::<T>(columns(10, samples));
        let (mut output, mut logs) = (exprbench::ndarray::Array1::from(inputs[0].clone()), [0.0; 4]);
        for text in equations() {
            let mut times = [f64::INFINITY; 3];
            for turn in (0..3).cycle().take(if calls * samples > 10_000_000 { 6 } else { 30 }) {
                times[turn] = times[turn].min(fastest(1, || {
                    let kernel = build::<T>(text, BACKENDS[turn]);
                    (0..calls)
                        .for_each(|_| kernel.eval_into(&inputs[..kernel.variables().len()], &mut output).unwrap());
                }));
            }
            let [ndarray, direct, auto] = times;
            logs.iter_mut()
                .zip([ndarray, direct, auto, auto / ndarray.min(direct)])
                .for_each(|(sum, value)| *sum += value.ln());
        }
        let [ndarray, direct, auto, ratio] = logs.map(|sum| (sum / equations().len() as f64).exp());
        println!("| {calls} × {samples} | {ndarray:.0} | {direct:.0} | {auto:.0} | {ratio:.2} |");
    }
    println!();
}

fn main() {
    table::<f32>();
    table::<f64>();
}
