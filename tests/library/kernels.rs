//! Building and calling kernels on columns.

use exprbench::ndarray::{Array1, Array2, ShapeBuilder, arr1, arr2, s};
use exprbench::{Backend, Error, ErrorKind, Formula, Kernel};

use crate::support;

fn message<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn variables_are_found_in_natural_order_or_declared() {
    assert_eq!(Kernel::new("x10 + x2*pi + a").unwrap().variables(), ["a", "x2", "x10"]);
    let kernel = Kernel::builder().formula("e - b").variables(["unused", "e", "b"]).build().unwrap();
    assert_eq!(kernel.eval_point(&[9.0, 5.0, 1.0]).unwrap(), 4.0);
    let error = Kernel::builder().formula("2*speed").variables(["sped"]).build().unwrap_err();
    assert_eq!((error.span(), error.hint()), (Some(2..7), Some("did you mean `sped`?")));
}

#[test]
fn every_form_of_input_gives_the_same_result() {
    let kernel = Kernel::new("x - y").unwrap();
    let (x, y, expected) = (vec![5.0, 7.0], vec![1.0, 2.0], arr1(&[4.0, 5.0]));
    let matrix = arr2(&[[5.0, 1.0], [7.0, 2.0]]);
    let results = [
        kernel.eval([&x, &y]),
        kernel.eval(&[&x[..], &y[..]][..]),
        kernel.eval(vec![arr1(&x), arr1(&y)]),
        kernel.eval([("y", &y), ("other", &vec![0.0]), ("x", &x)]),
        kernel.eval(vec![("x".to_owned(), matrix.column(0)), ("y".to_owned(), matrix.column(1))]),
        kernel.eval(&matrix),
        kernel.eval(arr2(&[[2.0, 7.0], [1.0, 5.0]]).slice(s![..;-1, ..;-1])),
    ];
    for result in results {
        assert_eq!(result.unwrap(), expected);
    }
    assert_eq!(kernel.eval(arr1(&[3.0, 1.0]).broadcast((100, 2)).unwrap()).unwrap(), Array1::from_elem(100, 2.0));
}

#[test]
fn every_form_of_output_is_filled() {
    let kernel = Kernel::builder().named("double", "2*x").formula("double + 1").build().unwrap();
    assert_eq!(kernel.outputs(), ["double", "expr2"]);
    let (mut a, mut b) = (vec![0.0; 2], vec![0.0; 2]);
    kernel.eval_into([[1.0, 2.0]], &mut [&mut a, &mut b]).unwrap();
    assert_eq!((a, b), (vec![2.0, 4.0], vec![3.0, 5.0]));
    for mut matrix in [Array2::zeros((2, 2)), Array2::zeros((2, 2).f())] {
        kernel.eval_into([[1.0, 2.0]], &mut matrix).unwrap();
        assert_eq!(matrix, arr2(&[[2.0, 3.0], [4.0, 5.0]]));
    }
}

#[test]
fn zero_samples_and_constant_formulas() {
    for backend in Backend::ALL.iter().copied().filter(|&backend| support::available(backend)) {
        let build = |text| Kernel::builder().formula(text).backend(backend).build().unwrap();
        assert!(build("x + 1").eval([[0.0; 0]]).unwrap().is_empty());
        let constant = build("2**3");
        assert_eq!(constant.eval(Array2::zeros((70, 0))).unwrap(), Array1::from_elem(70, 8.0));
        assert_eq!(constant.eval([("x", [0.0; 3])]).unwrap().len(), 3);
        assert_eq!(constant.eval_point(&[]).unwrap(), 8.0);
        let mut filled = [0.0; 5];
        constant.eval_into((), &mut filled).unwrap();
        assert_eq!(filled, [8.0; 5]);
    }
}

#[test]
fn a_bad_call_is_an_error_that_names_the_cause() {
    let kernel = Kernel::new("x + y*E").unwrap();
    let (two, three) = (&[0.0; 2][..], &[0.0; 3][..]);
    assert_eq!(message(kernel.eval([two])), "no input for the variable `y`");
    assert_eq!(
        message(kernel.eval([("x", two), ("Y", two)])),
        "no input for the variable `y`\nhint: did you mean `Y`?"
    );
    assert_eq!(message(kernel.eval([two, three])), "`y` has 3 samples, but the others have 2");
    assert_eq!(message(kernel.eval_into([two, two], &mut [0.0; 3])), "`expr1` has 3 samples, but the others have 2");
    assert_eq!(message(kernel.eval([("x", two), ("x", two)])), "the name `x` is used twice");
    assert!(message(kernel.eval([two, two, two])).starts_with("wrong number of inputs: expected 2, found 3"));
    assert!(message(kernel.eval([("x", two), ("y", two), ("E", two)])).contains("`E` has an input"));
    assert!(message(kernel.with_parameters(&[1.0]).eval([two, two])).contains("parameter values: expected 0, found 1"));
    let endless = arr1(&[0.0, 0.0]);
    assert!(matches!(
        kernel.eval(endless.broadcast((1 << 60, 2)).unwrap()).unwrap_err().kind(),
        ErrorKind::OutOfMemory { .. }
    ));
}

#[test]
fn a_bad_description_is_an_error_that_names_the_cause() {
    let x = || Kernel::builder().formula("x");
    assert_eq!(message(Kernel::builder().build()), "a kernel needs at least one formula");
    assert_eq!(message(x().threads(0).build()), "a kernel needs at least one thread");
    assert_eq!(message(x().variables(["x"]).parameters(["x"]).build()), "the name `x` is used twice");
    assert_eq!(message(x().named("f", "1").define("f", "2").build()), "the name `f` is used twice");
    assert_eq!(message(x().parameters(["a"]).define("a", "2").build()), "the name `a` is used twice");
    assert_eq!(message(x().gradient(["x", "x"]).build()), "the name `d_expr1_d_x` is used twice");
    assert_eq!(message(x().gradient(["t"]).build()), "unknown variable `t`");
    assert!(message(x().formula("x").build().unwrap().eval([[1.0]])).contains("eval_all"));
}

#[test]
fn lifted_literals_become_parameters_and_come_back() {
    let lifted = Formula::parse("-2*x**2 + c0*0.5").unwrap().lift_literals();
    assert_eq!(lifted.formula().to_string(), "c1*x**2 + c0*c2");
    let kernel = Kernel::builder().formula(lifted.formula()).parameters(lifted.parameters()).build().unwrap();
    assert_eq!(kernel.with_parameters(lifted.values()).eval_point(&[4.0, 3.0]).unwrap(), -16.0);
    assert_eq!(lifted.with_values(&[0.1, -3.0]).unwrap().to_string(), "0.1*x**2 + c0*-3");
}

#[test]
fn a_float64_kernel_takes_every_form_and_keeps_every_digit() {
    let lifted = Formula::parse("x*0.1234567890123 + -1e-50").unwrap().lift_literals_as::<f64>();
    assert_eq!(lifted.values(), [0.1234567890123, -1e-50]);
    assert_eq!(lifted.with_values(&[0.1 + 0.2, 1.0]).unwrap().to_string(), "x*0.30000000000000004 + 1");
    let builder = Kernel::builder().formula(lifted.formula()).parameters(lifted.parameters()).gradient(["x"]);
    let kernel: Kernel<f64> = builder.build_as().unwrap();
    let (call, expected) = (kernel.with_parameters(lifted.values()), arr2(&[[-1e-50, 0.1234567890123]]));
    assert_eq!(call.eval_all([("x", vec![0.0])]).unwrap(), expected);
    assert_eq!(call.eval_all(arr2(&[[0.0]])).unwrap(), expected);
    let mut outputs = [[0.0]; 2];
    call.eval_into([[0.0]], &mut outputs).unwrap();
    assert_eq!(arr2(&outputs).t(), expected);
}

#[test]
fn sums_lose_no_small_terms_and_keep_special_values() {
    let kernel = Kernel::builder().formula("x").build_as::<f64>().unwrap();
    let (one, tenth) = (arr1(&[1.0]), arr1(&[0.1]));
    let sum = kernel.sum([tenth.broadcast(100_000_000).unwrap()]).unwrap()[0];
    assert!((sum / 1e7 - 1.0).abs() < 1e-14, "{sum}");
    let lopsided: Vec<_> = [1.0].into_iter().chain(vec![1e-17; 10_000_000]).collect();
    assert!((kernel.sum([lopsided]).unwrap()[0] - (1.0 + 1e-10)).abs() < 1e-14);
    assert_eq!(kernel.mean([one.broadcast(7).unwrap()]).unwrap()[0], 1.0);
    assert_eq!(Kernel::new("x").unwrap().sum([[3e38; 4]]).unwrap()[0], 4.0 * f64::from(3e38_f32));
    assert_eq!(kernel.sum([[1.0, f64::INFINITY]]).unwrap()[0], f64::INFINITY);
    assert_eq!(kernel.sum([[0.0; 0]]).unwrap()[0], 0.0);
    assert!(kernel.mean([[0.0; 0]]).unwrap()[0].is_nan() && kernel.sum([[1.0, f64::NAN]]).unwrap()[0].is_nan());
}

#[test]
fn a_tree_in_postfix_order_is_the_formula_that_its_text_is() {
    use exprbench::{Operator, Symbol};
    let apply = |name, arity| Symbol::Apply(Operator::new(name, arity).unwrap());
    let tree = [
        Symbol::Number(-2.0),
        Symbol::Name("x"),
        apply("**", 2),
        Symbol::Name("a b"),
        apply("-", 1),
        Symbol::Name("pi"),
        apply("max", 3),
    ];
    let formula = Formula::from_postfix(tree).unwrap();
    assert_eq!(formula, Formula::parse("max((-2)**x, -`a b`, pi)").unwrap());
    assert_eq!(message(Kernel::builder().formula(formula).variables(["x"]).build()), "unknown variable `a b`");
    assert_eq!(
        message(Formula::from_postfix(tree[1..].to_vec())),
        "symbol 1, `pow`, needs 2 values before it, and has 1"
    );
    assert_eq!(message(Formula::from_postfix(tree[..6].to_vec())), "the symbols must leave one value, and leave 3");
    assert!(message(Operator::new("sqr", 1)).contains("`sqrt`") && message(Operator::new("*", 3)).contains("takes 2"));
}

#[test]
fn own_functions_keep_their_names_apart_and_cannot_run_away() {
    let file = "scaled(u) = k*u\nsigmoid(k, unused) = scaled(k + 1) < 9 < k*k # hides ours\nout = sigmoid(x - 1, 0) + scaled(scaled(2))";
    let kernel = Kernel::builder().equations(file).gradient(["k"]).build().unwrap();
    assert_eq!(kernel.eval_all([("k", [1.5]), ("x", [5.0])]).unwrap().row(0).to_vec(), [5.5, 6.0]);
    let refusal = |file: &str| message(Kernel::builder().equations(file).build());
    assert!(refusal("f(u) = f(u - 1)\nf(x)").contains("cannot call itself"));
    assert!(refusal("f(u) = u\nf(x, x)").contains("`f` takes 1"));
    assert!(refusal("f(u, u) = u").contains("used twice"));
    let doubling: String = (1..60).map(|k| format!("f{k}(u) = f{0}(f{0}(u))\n", k - 1)).collect();
    assert!(refusal(&format!("f0(u) = u*u\n{doubling}f59(x)")).contains("the limit is"));
    assert!(message(Kernel::builder().equations(file).outputs(["a*"]).build()).contains("no equation is called `a*`"));
}

#[test]
fn arrays_far_larger_than_the_cache_give_the_same_bits() {
    let columns = Array2::from_shape_fn((8, 700_001), |(k, i)| support::random_unit((8 * i + k) as u64));
    let builder = Kernel::builder().formula("(x1*x2 + x3*x4)/(exp(x5 - x6) + x7*x8)");
    let on = |backend| builder.clone().backend(backend).build().unwrap().eval(columns.t()).unwrap();
    let expected = on(Backend::Interpreter);
    for backend in support::cpu_backends() {
        assert!(on(backend) == expected, "{backend}");
    }
}

#[test]
fn one_kernel_serves_many_threads_and_any_pool() {
    let x: Vec<f32> = (0..300_000).map(support::random_unit).collect();
    let reference = Kernel::builder().formula("sin(x)*exp(x)").backend(Backend::Interpreter).build().unwrap();
    let expected = reference.eval([&x]).unwrap();
    for backend in support::cpu_backends() {
        let kernel = Kernel::builder().formula("sin(x)*exp(x)").backend(backend).build().unwrap();
        std::thread::scope(|scope| {
            for threads in 1..=5 {
                let (kernel, x, expected) = (kernel.clone(), &x, &expected);
                scope.spawn(move || {
                    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                    pool.install(|| {
                        rayon::join(|| assert_eq!(kernel.eval([x]).unwrap(), expected), || kernel.eval([x]).unwrap())
                    });
                });
            }
        });
    }
}

#[test]
fn a_point_has_the_bits_of_a_batch() {
    for terms in [1, 300] {
        let text = Vec::from_iter((1..=terms).map(|k| format!("sin({k}*x + a*a)/y"))).join(" + ");
        let builder = Kernel::builder().formula(text).formula("y > x").formula("a").variables(["unused", "y", "x"]);
        for backend in support::cpu_backends() {
            let kernel = builder.clone().parameters(["a"]).backend(backend).build_as::<f64>().unwrap();
            let (call, mut results) = (kernel.with_parameters(&[0.3]), [0.0; 3]);
            // Enough for `auto` to change tier. The last are huge angles.
            for x in (0..300).map(|power| 1.1_f64.powi(power)) {
                call.eval_point_into(&[9.0, 2.0, x], &mut results).unwrap();
                assert_eq!(call.eval_all([[9.0], [2.0], [x]]).unwrap().row(0).to_vec(), results, "{backend}");
            }
            assert!(call.eval_point_into(&[9.0, 2.0], &mut results).is_err());
            assert!(call.eval_point_into(&[9.0, 2.0, 1.0], &mut results[..2]).is_err());
            assert!(kernel.eval_point_into(&[9.0, 2.0, 1.0], &mut results).is_err());
            assert_eq!([0, 1, 2].map(|output| kernel.is_condition(output)), [false, true, false]);
        }
    }
}

#[test]
fn an_input_never_loses_to_a_parameters_own_value() {
    let kernel = Kernel::builder().formula("a*x").parameters(["a"]).parameter_values([3.0]).build().unwrap();
    let table = [("x", [1.0]), ("a", [5.0])];
    assert!(message(kernel.eval(table)).contains("`a` has an input, but is a parameter"));
    assert_eq!(kernel.with_parameters(&[4.0]).eval(table).unwrap(), arr1(&[4.0]));
}
