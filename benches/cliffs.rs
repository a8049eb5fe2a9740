//! What unusual inputs cost, as a multiple of ordinary ones. Prints each backend's worst function.

mod support;

use std::time::Instant;

use exprbench::ndarray::Array1;
use exprbench::{Backend, Element, Kernel};
use support::{FUNCTIONS, columns, cpu_backends, widened};

const SAMPLES: usize = 4_096;

struct Kind {
    name: &'static str,
    from_unit: fn(f32) -> f32,
    applies: fn(&str) -> bool,
}

fn is_periodic(text: &str) -> bool {
    ["sin(x)", "cos(x)", "tan(x)"].contains(&text)
}

const KINDS: [Kind; 6] = [
    Kind { name: "NaN", from_unit: |_| f32::NAN, applies: |_| true },
    Kind { name: "±∞", from_unit: |u| f32::INFINITY.copysign(u - 0.5), applies: |_| true },
    Kind { name: "out of domain", from_unit: |u| -2.0 - u, applies: |_| true },
    Kind { name: "huge angle", from_unit: |u| 2e12 * (u * 55.0).exp(), applies: is_periodic },
    Kind { name: "overflow", from_unit: |u| 800.0 + u, applies: |_| true },
    Kind { name: "underflow", from_unit: |u| -800.0 - u, applies: |_| true },
];

/// The fastest of many calls on each, in turns.
fn slowdown<T: Element + From<f32>>(kernel: &Kernel<T>, from_unit: fn(f32) -> f32) -> f64 {
    let ordinary = columns(kernel.variables().len(), SAMPLES);
    let mut unusual = ordinary.clone();
    unusual[0].iter_mut().for_each(|value| *value = from_unit(*value));
    let [ordinary, unusual] = [ordinary, unusual].map(widened::<T>);
    let (mut output, mut fastest) = (Array1::from_elem(SAMPLES, T::from(0.0)), [f64::INFINITY; 2]);
    for turn in 0..100 {
        let start = Instant::now();
        kernel.eval_into([&ordinary, &unusual][turn % 2], &mut output).unwrap();
        fastest[turn % 2] = fastest[turn % 2].min(start.elapsed().as_secs_f64());
    }
    fastest[1] / fastest[0]
}

fn main() {
    println!("| backend | {} |\n|---|{}", KINDS.map(|kind| kind.name).join(" | "), "---|".repeat(KINDS.len()));
    rows::<f32>();
    rows::<f64>();
}

fn rows<T: Element + From<f32>>() {
    for backend in cpu_backends().into_iter().filter(|&backend| backend != Backend::Auto) {
        let build = |text| Kernel::builder().formula(text).backend(backend).threads(1).build_as::<T>().unwrap();
        let kernels: Vec<_> = FUNCTIONS.iter().map(|&text| (text, build(text))).collect();
        let worst = KINDS.map(|kind| {
            let slowdowns = kernels
                .iter()
                .filter(|(text, _)| (kind.applies)(text))
                .map(|(text, kernel)| (slowdown(kernel, kind.from_unit), text));
            let (ratio, text) = slowdowns.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            format!("{ratio:.1} `{text}`")
        });
        println!("| `{backend}`, {} | {} |", std::any::type_name::<T>(), worst.join(" | "));
    }
}
