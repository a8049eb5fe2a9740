//! Setup and throughput on all ten equations together, on one thread, beside the Rust peers.

mod support;

use std::hint::black_box;

use divan::Bencher;
use divan::counter::ItemsCount;
use exmex::Express;
use exprbench::{Backend, Formula};
use fasteval::{Compiler, Evaler};
use support::{Case, cases, columns, cpu_backends, equations, on_one_thread};

const PEER_SAMPLES: usize = 10_000;

fn main() {
    divan::main();
}

#[divan::bench(args = cpu_backends(), max_time = 2)]
fn setup(bencher: Bencher, backend: Backend) {
    let equations = equations();
    bencher.counter(equations.len()).bench(|| {
        for text in &equations {
            let kernel = on_one_thread(text, backend);
            black_box(kernel.eval_point(&[0.5; 10][..kernel.variables().len()]).unwrap());
        }
    });
}

#[divan::bench(args = cases(&cpu_backends(), &[100, PEER_SAMPLES]), max_time = 1)]
fn throughput(bencher: Bencher, &Case(backend, samples): &Case<usize>) {
    let kernels: Vec<_> = equations().iter().map(|text| on_one_thread(text, backend)).collect();
    let (inputs, mut output) = (columns(10, samples), vec![0.0; samples]);
    bencher.counter(ItemsCount::new(samples * kernels.len())).bench_local(|| {
        kernels.iter().for_each(|kernel| kernel.eval_into(&inputs[..kernel.variables().len()], &mut output).unwrap());
    });
}

/// Times a peer in float64, one point at a time, after checking it at one. `prepare` gets the text in
/// the common syntax and its variables, and gives a function of their values.
fn peer<F: FnMut(&[f64]) -> f64>(bencher: Bencher, prepare: impl Fn(&str, &[&str]) -> F) {
    let mut functions: Vec<_> = (equations().into_iter())
        .map(|text| {
            let formula = Formula::parse(text).unwrap();
            let names = formula.variables();
            let mut function =
                prepare(&text.replace("**", "^").replace("log", "ln").replace("pi", "3.141592653589793"), &names);
            let point = &[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95][..names.len()];
            let expected = on_one_thread(text, Backend::Ndarray)
                .eval_point(&point.iter().map(|&x| x as f32).collect::<Vec<_>>())
                .unwrap();
            assert!((function(point) - f64::from(expected)).abs() < 1e-4, "{text}");
            (function, names.len())
        })
        .collect();
    let rows: Vec<Vec<f64>> =
        columns(PEER_SAMPLES, 10).iter().map(|row| row.iter().map(|&x| x.into()).collect()).collect();
    bencher.counter(ItemsCount::new(PEER_SAMPLES * functions.len())).bench_local(|| {
        for (function, variables) in &mut functions {
            rows.iter().for_each(|row| _ = black_box(function(&row[..*variables])));
        }
    });
}

#[divan::bench(max_time = 2)]
fn peer_meval(bencher: Bencher) {
    peer(bencher, |text, names| {
        let names = names.iter().map(|name| &*name.to_string().leak()).collect::<Vec<_>>().leak();
        text.parse::<meval::Expr>().unwrap().bindn(names).unwrap()
    });
}

#[divan::bench(max_time = 2)]
fn peer_exmex(bencher: Bencher) {
    peer(bencher, |text, names| {
        let expression = exmex::parse::<f64>(text).unwrap();
        let order: Vec<_> =
            expression.var_names().iter().map(|own| names.iter().position(|name| name == own).unwrap()).collect();
        let mut values = vec![0.0; order.len()];
        move |point| {
            values.iter_mut().zip(&order).for_each(|(value, &position)| *value = point[position]);
            expression.eval(&values).unwrap()
        }
    });
}

#[divan::bench(max_time = 2)]
fn peer_fasteval(bencher: Bencher) {
    peer(bencher, |text, names| {
        let mut slab = fasteval::Slab::with_capacity(256);
        let code =
            fasteval::Parser::new().parse(text, &mut slab.ps).unwrap().from(&slab.ps).compile(&slab.ps, &mut slab.cs);
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        move |point| {
            let mut lookup = |name: &str, arguments: Vec<f64>| match name {
                "sqrt" => Some(arguments[0].sqrt()),
                "exp" => Some(arguments[0].exp()),
                "ln" => Some(arguments[0].ln()),
                _ => Some(point[names.iter().position(|known| known == name)?]),
            };
            code.eval(&slab, &mut lookup).unwrap()
        }
    });
}
