//! Large formulas, on a small stack. Anything worse than linear would not finish.

use exprbench::ndarray::Array2;
use exprbench::{Backend, ErrorKind, Formula, Kernel, KernelBuilder};

use crate::support;

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn sum(terms: impl Iterator<Item = String>) -> String {
    terms.collect::<Vec<_>>().join(" + ")
}

/// The last output at the last of 100 samples, with every variable at 1.
fn last_value(builder: KernelBuilder, backend: Backend) -> f32 {
    let kernel = builder.backend(backend).build().unwrap();
    kernel.eval_all(Array2::ones((100, kernel.variables().len()))).unwrap()[[99, kernel.outputs().len() - 1]]
}

#[test]
fn long_deep_and_wide_formulas() {
    on_a_small_stack(|| {
        let one = |text: String| Kernel::builder().formula(text);
        let long = sum((0..100_000).map(|k| format!("x*{}", k % 2 + 1)));
        assert_eq!(Formula::parse(&long).unwrap().to_string(), long);
        let cases = [
            (one(long.clone()), 150_000.0),
            (one(long).gradient(["x"]), 150_000.0),
            (one(format!("{}x{}", "(1 + ".repeat(2_000), ")".repeat(2_000))), 2_001.0),
            (one(format!("{}x{}", "abs(-".repeat(100_000), ")".repeat(100_000))), 1.0),
            (one(sum((0..10_000).map(|k| format!("x{k}")))), 10_000.0),
            ((1..=2_000).fold(Kernel::builder(), |builder, k| builder.formula(format!("x*{k}"))), 2_000.0),
        ];
        for (builder, expected) in cases {
            for backend in [Backend::Auto, Backend::Ndarray, Backend::Direct]
                .into_iter()
                .filter(|&backend| support::available(backend))
            {
                assert_eq!(last_value(builder.clone(), backend), expected);
            }
        }
    });
}

#[test]
fn every_backend_takes_an_additive_model() {
    on_a_small_stack(|| {
        let shapes =
            ["sin(#)", "exp(-#)", "#**2*x0", "log(1 + #)", "tanh(#*x1)", "sqrt(abs(#))", "cos(3*#)", "max(#, 0)"];
        let model = sum((0..1_100).map(|k| shapes[k % shapes.len()].replace('#', &format!("x{}", k % 1_024))));
        let builder = Kernel::builder().formula(model);
        let expected = last_value(builder.clone(), Backend::Interpreter);
        for backend in Backend::ALL.iter().copied().filter(|&backend| support::available(backend)) {
            assert!((last_value(builder.clone(), backend) / expected - 1.0).abs() < 1e-4, "{backend}");
        }
    });
}

#[test]
fn a_jit_fits_a_small_stack_with_the_most_live_values_it_takes() {
    on_a_small_stack(|| {
        let nested: String = (0..5_300).map(|k| format!("fma(x - {k}.5, x*{k}.25, ")).collect();
        let builder = Kernel::builder().formula(format!("{nested}x{}", ")".repeat(5_300)));
        let values: Vec<_> =
            support::cpu_backends().into_iter().map(|backend| last_value(builder.clone(), backend)).collect();
        assert!(values.iter().all(|&value| value == values[0]));
    });
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let refusal = |builder: KernelBuilder| {
        let error = builder.build().unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Limit { .. }), "{error}");
        error.to_string()
    };
    let one = |text: String| Kernel::builder().formula(text);
    let names = |count: usize| (0..count).map(|k| format!("x{k}"));
    assert!(refusal(one(" ".repeat(17 << 20))).contains("bytes of text"));
    assert!(refusal(one("(".repeat(3_000_000))).contains("2000000"));
    assert!(refusal(one("x+".repeat(1_100_000))).contains("2000000"));
    assert!(refusal(one("x0".into()).variables(names(100_001))).contains("variables"));
    assert!(
        refusal(one("x0".into()).formula("x0").variables(names(60_000)).gradient(names(60_000))).contains("outputs")
    );
    for backend in
        [Backend::Cranelift, Backend::Llvm, Backend::Wgpu].into_iter().filter(|&backend| support::available(backend))
    {
        assert!(refusal(one(sum(names(30_000))).backend(backend)).contains("for a JIT or the GPU"));
    }
}
