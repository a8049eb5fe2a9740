//! Each function and rewrite, with two references that owe nothing to the crate.

use std::f64::consts::{LN_2, PI};

use pxfm::*;

use super::wide::{Wide, atan2, power, wide};
use crate::cases::{Bound, ROUNDED, TIGHT, modulo};

pub struct Case {
    pub formula: &'static str,
    pub bound: Bound,
    /// Quick, and correctly rounded unless it is composed of several functions. It settles special values.
    pub oracle: fn(f64, f64) -> f64,
    /// For finite inputs and results. None where the oracle's bits are required.
    pub exact: Option<fn(f64, f64) -> Wide>,
}

macro_rules! cases {
    ($($formula:literal, $bound:expr, $oracle:expr, $exact:expr;)*) => {
        pub const CASES: &[Case] = &[$(Case { formula: $formula, bound: $bound, oracle: $oracle, exact: $exact }),*];
    };
}

fn leg(x: f64) -> f64 {
    (x.abs() - 1.0).sqrt() * (x.abs() + 1.0).sqrt()
}

cases! {
    "sqrt(x)", ROUNDED, |x, _| x.sqrt(), None;
    "abs(x)", ROUNDED, |x, _| x.abs(), None;
    "floor(x)", ROUNDED, |x, _| x.floor(), None;
    "ceil(x)", ROUNDED, |x, _| x.ceil(), None;
    "round(x)", ROUNDED, |x, _| x.round_ties_even(), None;
    "trunc(x)", ROUNDED, |x, _| x.trunc(), None;
    "mod(x, y)", ROUNDED, modulo, None;
    "cbrt(x)", TIGHT, |x, _| f_cbrt(x), Some(|x, _| (wide(x.abs()).ln() / wide(3.0)).exp() * wide(x.signum()));
    "exp(x)", TIGHT, |x, _| f_exp(x), Some(|x, _| wide(x).exp());
    "exp2(x)", TIGHT, |x, _| f_exp2(x), Some(|x, _| power(2.0, x));
    "expm1(x)", TIGHT, |x, _| f_expm1(x), Some(|x, _| wide(x.max(-100.0)).expm1());
    "log(x)", TIGHT, |x, _| f_log(x), Some(|x, _| wide(x).ln());
    "log2(x)", TIGHT, |x, _| f_log2(x), Some(|x, _| wide(x).ln() / wide(2.0).ln());
    "log10(x)", TIGHT, |x, _| f_log10(x), Some(|x, _| wide(x).ln() / wide(10.0).ln());
    "log1p(x)", TIGHT, |x, _| f_log1p(x), Some(|x, _| wide(x).log1p());
    "sin(x)", TIGHT, |x, _| f_sin(x), Some(|x, _| wide(x).sin());
    "cos(x)", TIGHT, |x, _| f_cos(x), Some(|x, _| wide(x).cos());
    "tan(x)", TIGHT, |x, _| f_tan(x), Some(|x, _| wide(x).tan());
    "asin(x)", TIGHT, |x, _| f_asin(x), Some(|x, _| wide(x).asin());
    "acos(x)", TIGHT, |x, _| f_acos(x), Some(|x, _| wide(x).acos());
    "atan(x)", TIGHT, |x, _| f_atan(x), Some(|x, _| wide(x).atan());
    "sinh(x)", TIGHT, |x, _| f_sinh(x), Some(|x, _| wide(x).sinh());
    "cosh(x)", TIGHT, |x, _| f_cosh(x), Some(|x, _| wide(x).cosh());
    "tanh(x)", TIGHT, |x, _| f_tanh(x), Some(|x, _| wide(x.clamp(-50.0, 50.0)).tanh());
    "asinh(x)", TIGHT, |x, _| f_asinh(x), Some(|x, _| wide(x).asinh());
    "acosh(x)", TIGHT, |x, _| f_acosh(x), Some(|x, _| wide(x).acosh());
    "atanh(x)", TIGHT, |x, _| f_atanh(x), Some(|x, _| wide(x).atanh());
    "erf(x)", TIGHT, |x, _| f_erf(x), Some(|x, _| wide(x.clamp(-7.0, 7.0)).erf());
    "erfc(x)", Bound::Ulps(8.0), |x, _| f_erfc(x), Some(|x, _| wide(x.max(-7.0)).erfc());

    "x**y", TIGHT, f_pow, Some(power);
    "abs(x)**y", TIGHT, |x, y| f_pow(x.abs(), y), Some(|x, y| power(x.abs(), y));
    "atan2(x, y)", TIGHT, f_atan2, Some(atan2);
    "hypot(x, y)", TIGHT, f_hypot, Some(|x, y| (wide(x) * wide(x) + wide(y) * wide(y)).sqrt());
    "log(x, y)", TIGHT, |x, y| f_log(x) / f_log(y), Some(|x, y| wide(x).ln() / wide(y).ln());

    "x**3", TIGHT, |x, _| f_pow(x, 3.0), Some(|x, _| power(x, 3.0));
    "x**4", TIGHT, |x, _| f_pow(x, 4.0), Some(|x, _| power(x, 4.0));
    "x**5", TIGHT, |x, _| f_pow(x, 5.0), Some(|x, _| power(x, 5.0));
    "x**6", TIGHT, |x, _| f_pow(x, 6.0), Some(|x, _| power(x, 6.0));
    "x**7", TIGHT, |x, _| f_pow(x, 7.0), Some(|x, _| power(x, 7.0));
    "x**8", TIGHT, |x, _| f_pow(x, 8.0), Some(|x, _| power(x, 8.0));
    "x**9", TIGHT, |x, _| f_pow(x, 9.0), Some(|x, _| power(x, 9.0));
    "x**10", TIGHT, |x, _| f_pow(x, 10.0), Some(|x, _| power(x, 10.0));
    "x**11", TIGHT, |x, _| f_pow(x, 11.0), Some(|x, _| power(x, 11.0));
    "x**12", TIGHT, |x, _| f_pow(x, 12.0), Some(|x, _| power(x, 12.0));
    "x**13", TIGHT, |x, _| f_pow(x, 13.0), Some(|x, _| power(x, 13.0));
    "x**14", TIGHT, |x, _| f_pow(x, 14.0), Some(|x, _| power(x, 14.0));
    "x**15", TIGHT, |x, _| f_pow(x, 15.0), Some(|x, _| power(x, 15.0));
    "x**16", TIGHT, |x, _| f_pow(x, 16.0), Some(|x, _| power(x, 16.0));
    "x**-2", TIGHT, |x, _| f_pow(x, -2.0), Some(|x, _| power(x, -2.0));
    "x**-3", TIGHT, |x, _| f_pow(x, -3.0), Some(|x, _| power(x, -3.0));
    "x**0.25", TIGHT, |x, _| f_pow(x, 0.25), Some(|x, _| power(x, 0.25));
    "x**0.5", TIGHT, |x, _| f_pow(x, 0.5), Some(|x, _| power(x, 0.5));
    "x**1.5", TIGHT, |x, _| f_pow(x, 1.5), Some(|x, _| power(x, 1.5));
    "x**2.5", TIGHT, |x, _| f_pow(x, 2.5), Some(|x, _| power(x, 2.5));
    "x**-0.5", TIGHT, |x, _| f_pow(x, -0.5), Some(|x, _| power(x, -0.5));
    "x**-1.5", TIGHT, |x, _| f_pow(x, -1.5), Some(|x, _| power(x, -1.5));
    "pi**x", TIGHT, |x, _| f_pow(PI, x), Some(|x, _| power(PI, x));
    "10**x", TIGHT, |x, _| f_pow(10.0, x), Some(|x, _| power(10.0, x));
    "0.999**x", TIGHT, |x, _| f_pow(0.999, x), Some(|x, _| power(0.999, x));
    "1.41**x", TIGHT, |x, _| f_pow(1.41, x), Some(|x, _| power(1.41, x));

    "cot(x)", Bound::Derived, |x, _| 1.0 / f_tan(x), Some(|x, _| wide(x).tan().recip());
    "sec(x)", Bound::Derived, |x, _| 1.0 / f_cos(x), Some(|x, _| wide(x).cos().recip());
    "csc(x)", Bound::Derived, |x, _| 1.0 / f_sin(x), Some(|x, _| wide(x).sin().recip());
    "coth(x)", Bound::Derived, |x, _| 1.0 / f_tanh(x), Some(|x, _| wide(x.clamp(-50.0, 50.0)).tanh().recip());
    "sech(x)", Bound::Derived, |x, _| 1.0 / f_cosh(x), Some(|x, _| wide(x).cosh().recip());
    "csch(x)", Bound::Derived, |x, _| 1.0 / f_sinh(x), Some(|x, _| wide(x).sinh().recip());
    "acot(x)", Bound::Derived, |x, _| if x == 0.0 { PI / 2.0 } else { f_atan2(x.signum(), x.abs()) }, Some(|x, _| atan2(1_f64.copysign(x + 0.0), x.abs()));
    "asec(x)", Bound::Derived, |x, _| f_atan2(leg(x), x.signum()), Some(|x, _| wide(x).recip().acos());
    "acsc(x)", Bound::Derived, |x, _| f_atan2(x.signum(), leg(x)), Some(|x, _| wide(x).recip().asin());
    "acoth(x)", Bound::Derived, |x, _| if x.abs() < 1.0 { f64::NAN } else { (f_log1p(2.0 / (x.abs() - 1.0)) / 2.0).copysign(x) }, Some(|x, _| wide(x).recip().atanh());
    "asech(x)", Bound::Derived, |x, _| f_log1p(((1.0 - x) * (1.0 + x)).sqrt()) - f_log(x), Some(|x, _| wide(x).recip().acosh());
    "acsch(x)", Bound::Derived, |x, _| if x.is_subnormal() { (LN_2 - f_log(x.abs())).copysign(x) } else { f_asinh(1.0 / x) }, Some(|x, _| wide(x).recip().asinh());
    "sinc(x)", Bound::Derived, |x, _| if x == 0.0 { 1.0 } else { f_sin(x) / x }, Some(|x, _| wide(x).sin() / wide(x));
    "expit(x)", Bound::Derived, |x, _| 1.0 / (1.0 + f_exp(-x)), Some(|x, _| (wide(1.0) + wide(-x.clamp(-800.0, 50.0)).exp()).recip());
    "logit(x)", Bound::Derived, |x, _| if x < 0.25 { f_log(x / (1.0 - x)) } else { 2.0 * f_atanh(2.0 * x - 1.0) }, Some(|x, _| (wide(x) / (wide(1.0) - wide(x))).ln());
    "softplus(x)", Bound::Derived, |x, _| if x > 50.0 { x } else { f_log1p(f_exp(x)) }, Some(|x, _| if x > 50.0 { wide(x) } else { wide(x.max(-800.0)).exp().log1p() });
}
