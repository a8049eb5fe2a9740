//! Each math function on one thread, over 4,096 ordinary samples.

mod support;

use divan::Bencher;
use divan::counter::ItemsCount;
use exprbench::Backend;
use support::{Case, FUNCTIONS, cases, columns, cpu_backends, on_one_thread};

const SAMPLES: usize = 4_096;

fn main() {
    divan::main();
}

fn vector_backends() -> Vec<Backend> {
    cpu_backends().into_iter().filter(|backend| !matches!(backend, Backend::Interpreter | Backend::Auto)).collect()
}

#[divan::bench(args = cases(&vector_backends(), FUNCTIONS))]
fn function(bencher: Bencher, &Case(backend, text): &Case<&str>) {
    let kernel = on_one_thread(text, backend);
    let (inputs, mut output) = (columns(kernel.variables().len(), SAMPLES), vec![0.0; SAMPLES]);
    bencher.counter(ItemsCount::new(SAMPLES)).bench_local(|| kernel.eval_into(&inputs, &mut output).unwrap());
}
