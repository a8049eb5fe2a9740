//! Random formulas.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::function::Function;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() }
}

/// The call of any function, with as many of the arguments as it needs.
pub fn call(function: Function, arguments: &[impl AsRef<str>; 3]) -> String {
    let [a, b, c] = arguments.each_ref().map(AsRef::as_ref);
    let arity = *function.row().arity.start().max(&(*function.row().arity.end()).min(2));
    match function {
        Function::Piecewise => format!("Piecewise(({a}, {b}), ({c}, {a}))"),
        // An order, a branch or a count of digits is a small whole number.
        Function::BesselJ | Function::BesselY | Function::BesselI | Function::BesselK | Function::Polygamma => {
            format!("{}(floor(min(abs({a}), 3)), {b})", function.name())
        }
        Function::Expn | Function::SphericalJ | Function::SphericalY | Function::SphericalI | Function::SphericalK => {
            format!("{}(floor(min(abs({a}), 3)), {b})", function.name())
        }
        Function::Betainc => format!("betainc(abs({a}), abs({b}), expit({c}))"),
        Function::BetaBetween | Function::BetaincBetween => {
            format!("{}(1 + abs({a}), 1 + abs({b}), 0, expit({c}))", function.name())
        }
        Function::Wofz => format!("im((1 + 2j)*wofz(complex({a}, ({b})/2)))"),
        Function::Voigt => format!("voigt_profile({a}, 0.5 + abs({b}), abs({c}))"),
        Function::BitAnd | Function::BitOr | Function::BitXor => {
            format!("{}(floor(4*({a})), floor(4*({b})))", function.name())
        }
        Function::ShiftLeft | Function::ShiftRight => {
            format!("{}(floor({a}), floor(min(abs({b}), 5)))", function.name())
        }
        Function::LogBase => format!("math.log({a}, {b})"),
        Function::Complex => format!("abs(complex({a}, {b}))"),
        Function::RoundTo => format!("round({a}, floor(clamp({b}, -1, 1)))"),
        Function::LambertW => format!("LambertW({a}, -(({b}) > 1))"),
        Function::Add | Function::Sub | Function::Mul | Function::Div => format!("({a}) {} ({b})", function.name()),
        _ => format!("{}({})", function.name(), [a, b, c, a][..arity].join(", ")),
    }
}

/// In `x`, `y`, `z`, `a` and `b`, with every function and operator.
pub fn formula() -> impl Strategy<Value = String> {
    let leaves =
        &["x", "y", "z", "x", "y", "z", "a", "b", "a", "0", "1", "2", "-3", "0.5", "1e6", "2.5e-7", "pi", "np.e"][..];
    let operators =
        &["+", "-", "*", "/", "+", "*", "%", "**", "<", ">=", "==", "and", "or", "// x *", "* -", "and not"][..];
    select(leaves).prop_map(String::from).prop_recursive(6, 40, 3, move |inner| {
        let three = [inner.clone(), inner.clone(), inner.clone()];
        prop_oneof![
            (select(Function::ALL), three).prop_map(|(function, arguments)| call(function, &arguments)),
            (inner.clone(), select(operators), inner).prop_map(|(a, operator, b)| format!("{a} {operator} {b}")),
        ]
    })
}
