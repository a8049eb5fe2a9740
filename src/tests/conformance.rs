//! One suite for every backend, instruction set and adapter.
//!
//! Each result must lie in the verifier's interval, and a CPU backend's must have the interpreter's bits.

use std::sync::LazyLock;

use ndarray::{Array1, Array2, ArrayView2, Axis, ShapeBuilder, s};
use proptest::prelude::*;

use super::support::{adapters, available, cpu_backends, random_unit, same_bits};
use super::trees;
use crate::backend::{Isa, Kind, Options};
use crate::function::Function;
use crate::verify::{self, Hardware};
use crate::{Backend, ErrorKind, Kernel, KernelBuilder};

#[derive(Clone, Copy, Debug)]
struct Target {
    backend: Backend,
    isa: &'static Isa,
    adapter: Option<&'static str>,
}

static TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| {
    let on = |backend, adapter| Target { backend, isa: &Isa::all()[0], adapter };
    let cpus = cpu_backends()
        .into_iter()
        .flat_map(|backend| Isa::all().iter().map(move |isa| Target { backend, isa, adapter: None }));
    let gpus = adapters().into_iter().map(|adapter| on(Backend::Wgpu, Some(adapter)));
    cpus.chain(gpus).chain(available(Backend::Meval).then(|| on(Backend::Meval, None))).collect()
});

impl Target {
    /// None if the backend cannot express the formulas, which only meval may say.
    fn compile(self, builder: &KernelBuilder) -> Option<Kernel> {
        let builder = builder.clone().backend(self.backend);
        match builder.compile(builder.lower().unwrap(), &Options { isa: self.isa, adapter: self.adapter }) {
            Err(error) if self.backend == Backend::Meval && matches!(error.kind(), ErrorKind::Unsupported { .. }) => {
                None
            }
            result => Some(result.unwrap()),
        }
    }
}

/// The values of `a` and `b`.
const PARAMETERS: [f32; 2] = [0.625, -3.5];

fn builder(formulas: &[String]) -> KernelBuilder {
    formulas.iter().fold(Kernel::builder().variables(["x", "y", "z"]), KernelBuilder::formula)
}

fn check(formulas: &[String], inputs: ArrayView2<f32>) {
    let builder = builder(formulas).parameters(["a", "b"]);
    let graph = builder.lower().unwrap().code.graph;
    let expect = |hardware| {
        inputs
            .rows()
            .into_iter()
            .map(|row| verify::expect(&graph, |input| row[input], &PARAMETERS, hardware))
            .collect::<Vec<_>>()
    };
    let (on_cpu, on_gpu) = (expect(Hardware::Cpu), expect(Hardware::Gpu));
    let reference = TARGETS[0].compile(&builder).unwrap().with_parameters(&PARAMETERS).eval_all(inputs).unwrap();
    for target in TARGETS.iter() {
        let Some(kernel) = target.compile(&builder) else { continue };
        for ((sample, output), &found) in kernel.with_parameters(&PARAMETERS).eval_all(inputs).unwrap().indexed_iter() {
            let expected = if target.backend == Backend::Wgpu { &on_gpu } else { &on_cpu }[sample][output];
            let (formula, point, bits) = (&formulas[output], inputs.row(sample), reference[[sample, output]]);
            // Special values are required of Mesa only.
            let is_exempt =
                target.adapter == Some("hardware") && point.iter().chain([&bits]).any(|value| !value.is_normal());
            assert!(
                is_exempt || expected.allows(found),
                "{target:?}: {formula} at {point} is {found:?}, not {expected:?}"
            );
            let must_agree = target.backend.kind().has_interpreters_bits();
            assert!(
                !must_agree || same_bits(found, bits),
                "{target:?}: {formula} at {point} is {found:?}, not {bits:?}"
            );
        }
    }
}

/// Every pair of some special values, with a third that varies, then ordinary points.
fn points(specials: &[f32], ordinary: usize) -> Array2<f32> {
    let values: Vec<_> = specials.iter().flat_map(|&value| [value, -value]).collect();
    let count = values.len();
    Array2::from_shape_fn((count * count + ordinary, 3), |(row, column)| match row < count * count {
        true => values[[row / count, row, row / count + 3 * row][column] % count],
        false => (random_unit((3 * row + column) as u64) - 0.4) * [1.0, 8.0, 300.0][row % 3],
    })
}

#[test]
fn every_function_with_variable_and_constant_operands() {
    let inputs =
        points(&[0.0, 1e-42, 1e-20, 0.5, 1.0, 2.5, 3.0, 88.9, 2e5, 1e30, f32::MAX, f32::INFINITY, f32::NAN], 300);
    for &function in Function::ALL {
        let mut formulas = vec![trees::call(function, &["x", "y", "z"])];
        if *function.row().arity.end() > 1 {
            formulas.push(trees::call(function, &["x", "x", "x"]));
            for constant in ["0", "-0", "1", "-1", "2", "0.3", "10", "inf", "nan"] {
                formulas.extend(
                    [["x", constant, "z"], [constant, "y", constant]]
                        .map(|arguments| trees::call(function, &arguments)),
                );
            }
        }
        check(&formulas, inputs.view());
    }
}

/// An input with one use may be folded into its instruction, which may demand an aligned address.
#[test]
fn every_function_alone_on_bare_inputs_at_odd_offsets_and_lengths() {
    let columns = points(&[], 140).t().as_standard_layout().into_owned().reversed_axes();
    for &function in Function::ALL {
        let mut formulas =
            [["x", "y", "z"], ["x", "0.3", "2"], ["0.3", "y", "z"]].map(|list| trees::call(function, &list)).to_vec();
        formulas.dedup();
        for formula in formulas {
            let builder = builder(std::slice::from_ref(&formula));
            let expected = TARGETS[0].compile(&builder).unwrap().eval(&columns).unwrap();
            for target in TARGETS.iter().filter(|target| target.backend.kind().has_interpreters_bits()) {
                let kernel = target.compile(&builder).unwrap();
                for (first, len) in [(0, 101), (1, 131), (2, 7), (3, 65)] {
                    let (part, mut found) = (first..first + len, [0.0; 140]);
                    kernel.eval_into(columns.slice(s![part.clone(), ..]), &mut found[part.clone()]).unwrap();
                    assert!(part.into_iter().all(|at| same_bits(found[at], expected[at])), "{target:?}: {formula}");
                }
            }
        }
    }
}

#[test]
fn rewrites_and_fused_pairs() {
    let inputs = points(&[0.0, 1e-42, 1e-20, 1.0, 2.5, 1e20, f32::INFINITY, f32::NAN], 300);
    let powers = ["3", "4", "5", "6", "7", "12", "16", "17", "-2", "-3", "0.25", "0.5", "-0.5", "1.5", "-1.5", "2.5"]
        .map(|exponent| format!("x**{exponent}"));
    check(&powers, inputs.view());
    let known = [
        "log(x**2 + 1)",
        "log(cosh(x))",
        "log(max(x, 2))",
        "abs(x*x)",
        "abs(x)**y",
        "exp(x)**0.5",
        "1/abs(sqrt(x))",
        "(x + 1e8) - 1e8",
    ];
    check(&known.map(String::from), inputs.view());
    for inner in ["x + y", "x - y", "x*y", "x/y", "abs(x)", "sqrt(x)"] {
        for outer in ["# + z", "z + #", "# - z", "z - #", "#*z", "#/z", "z/#", "abs(#)", "sqrt(#)"] {
            check(&[outer.replace('#', &format!("({inner})"))], inputs.slice(s![..;7, ..]));
        }
    }
}

#[test]
fn arithmetic_is_float32_as_written() {
    let inputs = points(&[0.0, 1e-42, 1.0, 1e30, f32::INFINITY], 2000);
    let builder = builder(&["(x*y + z)/3 - sqrt(abs(x))*0.1 + (y - z/x)/4".into()]);
    let expected = inputs
        .rows()
        .into_iter()
        .map(|p| (p[0] * p[1] + p[2]) / 3.0 - p[0].abs().sqrt() * 0.1 + (p[1] - p[2] / p[0]) / 4.0);
    let expected: Vec<_> = expected.collect();
    for target in TARGETS.iter().filter(|target| target.backend.kind().has_interpreters_bits()) {
        let found = target.compile(&builder).unwrap().eval(&inputs).unwrap();
        assert!(found.iter().zip(&expected).all(|(&a, &b)| same_bits(a, b)), "{target:?}");
    }
}

#[test]
fn a_program_too_long_to_inline() {
    let terms: Vec<_> =
        (1..60).map(|k| format!("sin({k}*x)*exp(y/{k}) + abs(z)**(y/{k}) + fma(x, y, {k}) % 3")).collect();
    check(
        &[terms[..3].join(" + "), "x".into(), format!("tanh(({})/100)", terms[3..20].join(" + "))],
        points(&[1e7, f32::NAN], 200).view(),
    );
}

#[test]
fn a_result_depends_on_no_length_layout_neighbour_or_thread() {
    let mut rows = Array2::from_shape_fn((150_000, 7), |(row, column)| random_unit((7 * row + column) as u64));
    // Some lanes take the slow path.
    rows.slice_mut(s![70..;4099, 0]).fill(1e25);
    let columns = rows.t().as_standard_layout().into_owned().reversed_axes();
    let builder = Kernel::builder()
        .variables(["a", "b", "c", "d", "e", "f", "g"])
        .formula("sin(a)*b + exp(d) - f/g")
        .formula("g")
        .formula("2");
    for target in TARGETS.iter() {
        let kernel = target.compile(&builder).unwrap();
        let whole = target.compile(&builder.clone().threads(1)).unwrap().eval_all(&columns).unwrap();
        for inputs in [&columns, &rows] {
            for part in [s![.., ..], s![..;-1, ..], s![3..9000;5, ..]] {
                assert_eq!(kernel.eval_all(inputs.slice(part)).unwrap(), whole.slice(part), "{target:?}");
            }
            for len in 0..200 {
                // Row-major, between guards that must stay as they are.
                let mut found = Array2::from_elem((len + 2, 3), -1.0);
                kernel.eval_into(inputs.slice(s![1..=len, ..]), found.slice_mut(s![1..=len, ..])).unwrap();
                assert_eq!(found.slice(s![1..=len, ..]), whole.slice(s![1..=len, ..]), "{target:?}, {len}");
                assert!(found.row(0).iter().chain(found.row(len + 1)).all(|&guard| guard == -1.0));
                assert_eq!(
                    kernel.eval_all(inputs.slice(s![..len, ..])).unwrap(),
                    whole.slice(s![..len, ..]),
                    "{target:?}, {len}"
                );
            }
        }
    }
}

#[test]
fn contiguous_strided_and_repeated_columns_in_one_call() {
    let numbers = Array1::from_iter((0..30_000).map(|k| k as f32));
    let builder = builder(&["x + 2*y - z".into()]);
    for kernel in TARGETS.iter().flat_map(|target| target.compile(&builder)) {
        for len in [1, 63, 64, 1_025, 10_000] {
            let (seven, backwards) = (numbers.slice(s![7..8]), numbers.slice(s![..3 * len;-3]));
            let (x, y) = (numbers.slice(s![..len]), seven.broadcast(len).unwrap());
            assert_eq!(kernel.eval([x, y, backwards]).unwrap(), &x + 14.0 - backwards, "{kernel:?}");
        }
    }
}

#[test]
fn rows_of_every_width_and_stride() {
    for width in 1..=18 {
        let names: Vec<_> = (0..width).map(|column| format!("x{column}")).collect();
        let chosen: Vec<_> = (0..width).filter(|column| width < 6 || column % 7 != 2).collect();
        let builder = chosen
            .iter()
            .map(|&column| &names[column])
            .fold(Kernel::builder().variables(&names), KernelBuilder::formula);
        // The narrow ones are long enough for threads.
        let len = if width < 4 { 200_000 } else { 1_100 };
        let numbered = |columns| Array2::from_shape_fn((len, columns), |(row, column)| (20 * row + column) as f32);
        let (dense, wider) = (numbered(width), numbered(width + 1));
        let (one_row, floats) = (dense.row(1), dense.as_slice().unwrap());
        let overlapping = ArrayView2::from_shape((500, width).strides((1, 1)), floats).unwrap();
        let matrices = [
            dense.view(),
            wider.slice(s![.., 1..]),
            dense.slice(s![..;-1, ..]),
            one_row.broadcast((500, width)).unwrap(),
            overlapping,
        ];
        let has_driver = |target: &&Target| target.backend.kind() == Kind::Vector;
        for target in TARGETS.iter().filter(has_driver) {
            let kernel = target.compile(&builder).unwrap();
            for matrix in &matrices {
                for count in (0..70).chain([matrix.nrows()]) {
                    let rows = matrix.slice(s![matrix.nrows() - count.., ..]);
                    assert_eq!(kernel.eval_all(rows).unwrap(), rows.select(Axis(1), &chosen), "{target:?}");
                }
            }
        }
    }
}

/// The sweep of `tests/accuracy` runs on one instruction set, and AVX-512 has its own way with exponents.
#[test]
#[cfg(feature = "llvm")]
#[ignore = "takes ten minutes, and needs AVX-512"]
fn exponent_instructions_keep_the_bits_of_every_input() {
    use rayon::prelude::*;

    const CHUNK: u32 = 1 << 14;
    let [widest, next, ..] = Isa::all() else { panic!("this machine has only one instruction set") };
    assert!(widest.is_avx512(), "this machine lacks AVX-512");
    let formulas = [
        "exp(x)",
        "exp2(x)",
        "pi**x",
        "log(x)",
        "log2(x)",
        "log10(x)",
        "erfc(x)",
        "x**y",
        "x**(z/8)",
        "log(x, y)",
        "x % y",
    ];
    for formula in formulas {
        let builder = builder(&[formula.into()]).threads(1);
        let kernels = [(Backend::Ndarray, next), (Backend::Ndarray, widest), (Backend::Llvm, widest)]
            .map(|(backend, isa)| Target { backend, isa, adapter: None }.compile(&builder).unwrap());
        (0..=u32::MAX / CHUNK).into_par_iter().for_each(|chunk| {
            let bits = (0..CHUNK).map(|offset| chunk * CHUNK + offset);
            let scattered = bits.clone().map(|bits| bits.wrapping_mul(0x9e37_79b9));
            let x: Vec<_> = bits.map(f32::from_bits).collect();
            let y: Vec<_> = scattered.clone().map(f32::from_bits).collect();
            let z: Vec<_> = scattered.map(|bits| (bits as i32 >> 25) as f32).collect();
            let [expected, others @ ..] = kernels.each_ref().map(|kernel| kernel.eval([&x, &y, &z]).unwrap());
            for found in others {
                let differs = found.iter().zip(&expected).position(|(&a, &b)| !same_bits(a, b));
                assert_eq!(differs.map(|at| (x[at], y[at], z[at])), None, "{formula}");
            }
        });
    }
}

#[test]
fn parameters_change_between_calls() {
    let short = Kernel::builder().formula("a*x + exp(b)").formula("b").formula("sqrt(a)").parameters(["a", "b"]);
    let long = (0..400).fold(short.clone(), |builder, k| builder.formula(format!("x + {k}")));
    for kernel in TARGETS.iter().flat_map(|target| [&short, &long].map(|builder| target.compile(builder))).flatten() {
        for a in [4.0, 9.0] {
            let found = kernel.with_parameters(&[a, 0.0]).eval_all([[2.0; 100]]).unwrap();
            assert_eq!(found.slice(s![99, ..3]).to_vec(), [2.0 * a + 1.0, 0.0, a.sqrt()], "{kernel:?}");
        }
    }
}

proptest! {
    #![proptest_config(trees::seeded(60))]

    #[test]
    fn random_formulas(formulas in prop::collection::vec(trees::formula(), 1..5)) {
        check(&formulas, points(&[0.0, 1.0, 1e20, f32::INFINITY, f32::NAN], 200).view());
    }
}

proptest! {
    #![proptest_config(trees::seeded(3000))]

    #[test]
    fn the_verifier_raises_no_false_alarm_on_values_or_gradients(formula in trees::formula()) {
        let builder = builder(&[formula]).parameters(["a", "b"]).gradient(["x", "y", "a"]);
        let (graph, inputs) = (builder.lower().unwrap().code.graph, points(&[0.0, 1.0, f32::INFINITY], 30));
        for (point, found) in inputs.rows().into_iter().zip(builder.build().unwrap().with_parameters(&PARAMETERS).eval_all(&inputs).unwrap().rows()) {
            for (expected, &found) in verify::expect(&graph, |input| point[input], &PARAMETERS, Hardware::Cpu).iter().zip(found) {
                prop_assert!(expected.allows(found), "at {point}: {found:?} is not {expected:?}");
            }
        }
    }
}
