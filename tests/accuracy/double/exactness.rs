//! The results that people compare with `==`.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use exprbench::Kernel;

/// Each with its operands as inputs, as constants, and one of each.
#[track_caller]
fn assert_exact(formula: &str, cases: impl IntoIterator<Item = ([f64; 2], f64)>) {
    for (point, expected) in cases {
        for are_constant in [[false, false], [true, false], [false, true], [true, true]] {
            let mut builder = Kernel::builder().variables(["a", "b"]);
            for (position, (name, input)) in [("x", "a"), ("y", "b")].into_iter().enumerate() {
                let constant = format!("{:e}", point[position]);
                builder = builder.define(name, if are_constant[position] { &constant } else { input });
            }
            let found = builder.formula(formula).build_as::<f64>().unwrap().eval_point(&point).unwrap();
            assert_eq!(found, expected, "{formula} at {point:?}, constant: {are_constant:?}");
        }
    }
}

/// The whole powers of a base that float64 holds, with their exponents.
fn powers(base: u128) -> impl Iterator<Item = (f64, f64)> {
    let all = (0..).map_while(move |exponent| Some((f64::from(exponent), base.checked_pow(exponent)?)));
    all.take_while(|&(_, power)| power >> power.trailing_zeros() < 1 << 53)
        .map(|(exponent, power)| (exponent, power as f64))
}

#[test]
fn landmarks() {
    let landmarks = [
        ("cos(x)", 0.0, 1.0),
        ("cos(x)", 1e-9, 1.0),
        ("sin(x)", FRAC_PI_2, 1.0),
        ("cos(x)", PI, -1.0),
        ("cos(x)", 2.0 * PI, 1.0),
        ("exp(x)", 0.0, 1.0),
        ("log(x)", std::f64::consts::E, 1.0),
        ("log(x)", 1.0, 0.0),
        ("cosh(x)", 0.0, 1.0),
        ("tanh(x)", 44.0, 1.0),
        ("erf(x)", 6.0, 1.0),
        ("erfc(x)", 0.0, 1.0),
        ("asin(x)", 1.0, FRAC_PI_2),
        ("acos(x)", 0.0, FRAC_PI_2),
        ("acos(x)", -1.0, PI),
        ("atan(x)", 1.0, FRAC_PI_4),
        ("atan2(0, x)", -1.0, PI),
    ];
    for (formula, x, expected) in landmarks {
        assert_exact(formula, [([x, 0.0], expected)]);
    }
    assert_exact(
        "hypot(x, y)",
        [([5.0, 12.0], 13.0), ([3.0, -4.0], 5.0), ([20.0, 21.0], 29.0), ([119.0, 120.0], 169.0)],
    );
}

#[test]
fn logarithms_of_whole_powers() {
    assert_exact("log2(x)", (-1074..1024).map(|n| ([libm::ldexp(1.0, n), 0.0], n.into())));
    assert_exact("log10(x)", (-307..=308).map(|n| ([format!("1e{n}").parse().unwrap(), 0.0], n.into())));
    let with_base = |base| powers(base).map(move |(exponent, power)| ([power, base as f64], exponent));
    assert_exact("log(x, y)", (2..40).flat_map(with_base));
}

#[test]
fn roots_of_cubes() {
    assert_exact(
        "cbrt(x)",
        (-208_000..208_000).step_by(97).chain(0..200).map(f64::from).map(|root| ([root * root * root, 0.0], root)),
    );
}

#[test]
fn whole_powers_that_float64_holds() {
    assert_exact("exp2(x)", (-1074..1024).map(|n| ([n.into(), 0.0], libm::ldexp(1.0, n))));
    for (sign, unit) in [(1.0_f64, 1.0), (-1.0, 1.0), (1.0, 0.125)] {
        let scaled = |base| {
            powers(base).map(move |(exponent, power)| {
                ([sign * unit * base as f64, exponent], power * libm::pow(sign * unit, exponent))
            })
        };
        assert_exact("x**y", (2..400).chain((400..90_000_000).step_by(99_991)).flat_map(scaled));
    }
}
