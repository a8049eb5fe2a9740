//! Every function's rule against float64 differences, and the conventions where there is no slope.

use super::support::random_unit;
use super::trees;
use crate::Kernel;
use crate::function::Function;
use crate::math::Precision;
use crate::program::{Graph, Term};

fn in_float64(graph: &Graph, point: [f64; 3]) -> f64 {
    let mut values: Vec<f64> = Vec::new();
    for &term in &graph.terms {
        let value = match term {
            Term::Constant(bits) => f64::from_bits(bits),
            Term::Integer(value) => f64::from_bits(value.cast_unsigned()),
            Term::Input(index) | Term::Parameter(index) => point[index],
            // The slope of a rounding is that of what it rounds, which its steps would hide from a difference.
            Term::Apply(Function::Narrow, [x, ..]) => values[x.index()],
            Term::Apply(function, arguments) => (function.core().exact)(arguments.map(|id| values[id.index()])),
        };
        values.push(value);
    }
    values[graph.outputs[0].index()]
}

#[test]
fn every_rule_matches_central_differences() {
    const STEP: f64 = 1e-7;
    for &function in Function::ALL {
        // Near their poles, float32's rounding of `x ± y` is magnified. The next test goes there.
        let arguments = match function {
            Function::Beta | Function::Betaln | Function::Binomial | Function::Comb => {
                ["abs(x) + abs(y)", "abs(y)", "z"]
            }
            _ => ["x", "y", "z"],
        };
        let builder = Kernel::builder().formula(trees::call(function, &arguments)).variables(["x", "y", "z"]);
        let graph = builder.lower(Precision::F64).unwrap().code.graph;
        let kernel = builder.gradient(["x", "y", "z"]).build().unwrap();
        let mut checked = 0;
        for sample in 0..300 {
            let point = [0, 1, 2].map(|k| (random_unit(3 * sample + k) - 0.4) * 6.0);
            let found = kernel.eval_all(point.map(|value| [value])).unwrap();
            for variable in 0..3 {
                let at = |step: f64| {
                    in_float64(
                        &graph,
                        std::array::from_fn(|k| f64::from(point[k]) + if k == variable { step } else { 0.0 }),
                    )
                };
                let (slope, found) = ((at(STEP) - at(-STEP)) / (2.0 * STEP), f64::from(found[[0, variable + 1]]));
                if slope.abs() < 1e4 {
                    assert!(
                        (found - slope).abs() < 2e-5 * (0.1 + slope.abs()),
                        "{function:?} at {point:?} by {variable}: {found}, not {slope}"
                    );
                    checked += 1;
                }
            }
        }
        assert!(checked > 100, "{function:?}");
    }
}

/// A rule that is good enough for float32, such as a short series, may not be for float64.
#[test]
fn every_rule_holds_to_eleven_digits_in_float64() {
    const STEP: f64 = 1.0 / 4096.0;
    for &function in Function::ALL {
        let builder = Kernel::builder().formula(trees::call(function, &["x", "y", "z"])).variables(["x", "y", "z"]);
        let graph = builder.lower(Precision::F64).unwrap().code.graph;
        let kernel = builder.gradient(["x", "y", "z"]).build_as::<f64>().unwrap();
        let mut checked = 0;
        for (sample, variable) in (0..2700).map(|k| (k as u64 / 3, k % 3)) {
            let point = [0, 1, 2].map(|k| f64::from((random_unit(3 * sample + k) - 0.4) * 6.0));
            let at =
                |step| in_float64(&graph, std::array::from_fn(|k| point[k] + if k == variable { step } else { 0.0 }));
            let fourth_order = |h: f64| (8.0 * (at(h) - at(-h)) - (at(2.0 * h) - at(-2.0 * h))) / (12.0 * h);
            let (slope, scale) = (fourth_order(STEP), 1.0 + at(0.0).abs());
            // Elsewhere a jump or a pole is too near for differences.
            if (slope - fourth_order(2.0 * STEP)).abs() < 1e-11 * scale {
                let found = kernel.eval_all(point.map(|value| [value])).unwrap()[[0, variable + 1]];
                assert!((found - slope).abs() < 1e-11 * scale, "{function:?} at {point:?}: {found}, not {slope}");
                checked += 1;
            }
        }
        assert!(checked > 100, "{function:?}");
    }
}

#[test]
fn conventions() {
    let cases = [
        ("where(x > 0, sqrt(x), 2*x)", -4.0, 2.0),
        ("where(x > 0, log(x)*sqrt(x), 0) + where(x > 1, sqrt(x), x)", -4.0, 1.0),
        ("Piecewise((1/x, Ne(x, 0)), (3*x, True))", 0.0, 3.0),
        ("max(sqrt(x), 1)", 0.0, 0.0),
        ("x**2", 0.0, 0.0),
        ("x**0", 0.0, 0.0),
        ("x**3", -2.0, 12.0),
        ("0**x", 2.0, 0.0),
        ("abs(x)", 0.0, 0.0),
        ("floor(x) + sign(x) + heaviside(x)", 0.0, 0.0),
        ("min(x, 2*x)", 0.0, 1.0),
        ("max(3*x, x)", 0.0, 3.0),
        ("sinc(x)", 0.0, 0.0),
        ("expit(x) + expit(-x)", 200.0, 0.0),
        ("expit(x)", 30.0, 9.357_623e-14),
        ("softplus(x) + softplus(-x)", 200.0, 1.0),
        ("softplus(x) + logaddexp(x, 0)", 0.0, 1.0),
        ("logaddexp(x, 0) + log_expit(-2*x)", 500.0, -1.0),
        ("fmod(x, 3) + fmax(x, nan)", 0.0, 2.0),
        ("tanh(x)", 20.0, 1.699_342e-17),
    ];
    for (formula, x, expected) in cases {
        let found =
            Kernel::builder().formula(formula).gradient(["x"]).build().unwrap().eval_all([[x]]).unwrap()[[0, 1]];
        assert!((found - expected).abs() <= 1e-6 * f32::abs(expected), "{formula}: {found}");
    }
}

fn slopes(formula: &str, point: &[(&str, f64)]) -> Vec<f64> {
    let (names, values): (Vec<_>, Vec<_>) = point.iter().copied().unzip();
    let kernel = Kernel::builder().formula(formula).variables(&names).gradient(&names).build_as::<f64>().unwrap();
    let mut results = vec![0.0; 1 + names.len()];
    kernel.eval_point_into(&values, &mut results).unwrap();
    results.split_off(1)
}

/// The slopes are by the first variables. The last is the one that sits at the edge.
#[test]
fn a_term_that_is_pinned_at_zero_or_infinity_has_its_true_slope() {
    type Case<'a> = (&'a str, &'a [(&'a str, f64)], &'a [f64]);
    let cases: &[Case] = &[
        ("sqrt(D*t)", &[("D", 2.0), ("t", 0.0)], &[0.0, f64::INFINITY]),
        ("sqrt(4*D*t/(1 + D)) + D", &[("D", 2.0), ("t", 0.0)], &[1.0]),
        ("t*sqrt(D)", &[("D", 0.0), ("t", 0.0)], &[0.0, 0.0]),
        ("x + t*acos(x)", &[("x", 1.0), ("t", 0.0)], &[1.0]),
        ("sqrt((x > c)*(x - c))", &[("c", 1.0), ("x", 0.0)], &[0.0, 0.0]),
        ("(dose/K)**0.5", &[("K", 2.0), ("dose", 0.0)], &[0.0]),
        ("exp(-sqrt(t/tau))/tau", &[("tau", 2.0), ("t", 0.0)], &[-0.25]),
        ("exp(-(t/tau)**beta)", &[("tau", 2.0), ("beta", 0.5), ("t", 0.0)], &[0.0, 0.0]),
        ("sqrt(1 - exp(-k*t))", &[("k", 2.0), ("t", 0.0)], &[0.0]),
        ("sqrt(1 - x**n)", &[("n", 2.0), ("x", 1.0)], &[0.0]),
        ("a/(1 + (K/x)**n)", &[("a", 3.0), ("K", 2.0), ("n", 1.5), ("x", 0.0)], &[0.0, 0.0, 0.0]),
        ("1/(1 + exp(b*(log(x) - log(c))))", &[("b", -2.0), ("c", 3.0), ("x", 0.0)], &[0.0, 0.0]),
        ("1/(1 + exp(b*(log(x) - log(c))))", &[("b", 2.0), ("c", 3.0), ("x", 0.0)], &[0.0, 0.0]),
        ("exp(-q/(k*T))", &[("q", 2.0), ("k", 3.0), ("T", 0.0)], &[0.0, 0.0]),
        ("1/(1 + exp(-k*x))", &[("k", 1.0), ("x", -800.0)], &[0.0, 0.0]),
        ("1/(1 + 10**(k*x)) + 1/cosh(k*x)**2 + k", &[("k", 1.0), ("x", 800.0)], &[1.0, 0.0]),
        ("log(1/(1 + exp(-k*x)))", &[("k", 1.0), ("x", -500.0)], &[-500.0, 1.0]),
    ];
    for &(formula, point, expected) in cases {
        let found = slopes(formula, point);
        let is_right = |(found, expected): (&f64, &f64)| found == expected || (found / expected - 1.0).abs() < 1e-14;
        assert!(found.iter().zip(expected).all(is_right), "{formula}: {found:?}");
    }
}

#[test]
fn a_slope_that_is_not_found_is_never_a_wrong_number() {
    let cases = [
        ("cbrt(x)**3", 0.0, 1.0),
        ("sqrt(x)*sqrt(x)", 0.0, 1.0),
        ("sqrt(x*x*x*x) + x", 0.0, 1.0),
        ("1/(1/x)", 0.0, 1.0),
        ("1/(1 + 2/x)", 0.0, 0.5),
        ("1/(1 + 1/x)", 1e-170, 1.0),
        ("1/(1 + 1/x)", 1e-160, 1.0),
        ("atan(1/x)", 1e-200, -1.0),
        ("1/x**-1", 0.0, 1.0),
        ("1/exp(-log(x))", 0.0, 1.0),
        ("log(1 + exp(x))", 800.0, 1.0),
        ("log(1/(1 + exp(-x)))", -800.0, 1.0),
    ];
    for (formula, x, expected) in cases {
        let found = slopes(formula, &[("x", x)])[0];
        assert!(found.is_nan() || found == expected, "{formula}: {found}");
    }
}
