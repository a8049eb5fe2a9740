//! Each function and rewrite, with a float64 reference that owes nothing to the crate.

use std::f64::consts::FRAC_PI_2;
use std::ops::RangeBounds;

#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    Ulps(f64),
    /// 16 ULP, on normal results.
    Derived,
}

impl Bound {
    pub fn ulps(self) -> f64 {
        match self {
            Self::Ulps(bound) => bound,
            Self::Derived => 16.0,
        }
    }
}

/// How a function treats a negated argument, which halves the references that a sweep computes.
#[derive(Clone, Copy, PartialEq)]
pub enum Parity {
    Odd,
    Even,
    Neither,
}

pub struct Case {
    pub formula: &'static str,
    pub bound: Bound,
    pub parity: Parity,
    pub reference: fn(f64, f64) -> f64,
}

pub fn is_binary(formula: &str) -> bool {
    formula.contains(", y") || formula.contains("*y")
}

pub const ROUNDED: Bound = Bound::Ulps(0.5);
pub const TIGHT: Bound = Bound::Ulps(3.5);

macro_rules! cases {
    ($table:ident: $($formula:literal, $bound:expr, $parity:ident, |$x:pat_param, $y:pat_param| $reference:expr;)*) => {
        pub const $table: &[Case] = &[$(
            Case { formula: $formula, bound: $bound, parity: Parity::$parity, reference: |$x: f64, $y: f64| $reference }
        ),*];
    };
}

/// With a base as the formula has it, rounded to float32.
fn power_of(base: f32, x: f64) -> f64 {
    capped(x * f64::from(base).ln()).exp()
}

// The next three only spare the C library its slow error paths, which would take most of a sweep.

/// Still far past where an exponential leaves the range of float32.
fn capped(x: f64) -> f64 {
    if x.is_finite() { x.clamp(-300.0, 300.0) } else { x }
}

fn within(domain: impl RangeBounds<f64>, x: f64, function: impl Fn(f64) -> f64) -> f64 {
    if domain.contains(&x) { function(x) } else { f64::NAN }
}

fn root_power(x: f64, halves: i32) -> f64 {
    if x.is_finite() && x != 0.0 { x.sqrt().powi(halves) } else { x.powf(f64::from(halves) / 2.0) }
}

fn acosh(x: f64) -> f64 {
    within(1.0.., x, libm::acosh)
}

pub fn modulo(x: f64, y: f64) -> f64 {
    match x % y {
        0.0 => 0.0_f64.copysign(y),
        rest if (rest < 0.0) != (y < 0.0) => rest + y,
        rest => rest,
    }
}

// A CPU has these in hardware. Rounding to float64 first changes none of them.
cases! { ARITHMETIC:
    "subtract(x, y)", ROUNDED, Neither, |x, y| x - y;
    "multiply(x, y)", ROUNDED, Neither, |x, y| x * y;
    "divide(x, y)", ROUNDED, Neither, |x, y| x / y;
}

cases! { CASES:
    "sqrt(x)", ROUNDED, Neither, |x, _| x.sqrt();
    "abs(x)", ROUNDED, Even, |x, _| x.abs();
    "sign(x)", ROUNDED, Neither, |x, _| if x == 0.0 { 0.0 } else { x.signum() };
    "heaviside(x)", ROUNDED, Neither, |x, _| if x == 0.0 { 0.5 } else { (x.signum() + 1.0) / 2.0 };
    "floor(x)", ROUNDED, Neither, |x, _| x.floor();
    "ceil(x)", ROUNDED, Neither, |x, _| x.ceil();
    "round(x)", ROUNDED, Odd, |x, _| x.round_ties_even();
    "trunc(x)", ROUNDED, Odd, |x, _| x.trunc();
    "cbrt(x)", TIGHT, Odd, |x, _| x.cbrt();
    "exp(x)", TIGHT, Neither, |x, _| capped(x).exp();
    "exp2(x)", TIGHT, Neither, |x, _| capped(x).exp2();
    "expm1(x)", TIGHT, Neither, |x, _| capped(x).exp_m1();
    "log(x)", TIGHT, Neither, |x, _| within(0.0.., x, f64::ln);
    "log2(x)", TIGHT, Neither, |x, _| within(0.0.., x, f64::log2);
    "log10(x)", TIGHT, Neither, |x, _| within(0.0.., x, f64::log10);
    "log1p(x)", TIGHT, Neither, |x, _| within(-1.0.., x, f64::ln_1p);
    "sin(x)", TIGHT, Odd, |x, _| x.sin();
    "cos(x)", TIGHT, Even, |x, _| x.cos();
    "tan(x)", TIGHT, Odd, |x, _| x.tan();
    "asin(x)", TIGHT, Odd, |x, _| within(-1.0..=1.0, x, f64::asin);
    "acos(x)", TIGHT, Neither, |x, _| within(-1.0..=1.0, x, f64::acos);
    "atan(x)", TIGHT, Odd, |x, _| x.atan();
    "sinh(x)", TIGHT, Odd, |x, _| capped(x).sinh();
    "cosh(x)", TIGHT, Even, |x, _| capped(x).cosh();
    "tanh(x)", TIGHT, Odd, |x, _| x.tanh();
    "asinh(x)", TIGHT, Odd, |x, _| libm::asinh(x);
    "acosh(x)", TIGHT, Neither, |x, _| acosh(x);
    "atanh(x)", TIGHT, Odd, |x, _| within(-1.0..=1.0, x, libm::atanh);
    "erf(x)", TIGHT, Odd, |x, _| libm::erf(x);
    "erfc(x)", Bound::Ulps(8.0), Neither, |x, _| libm::erfc(if x.is_finite() { x.clamp(-20.0, 20.0) } else { x });

    "x**y", TIGHT, Neither, |x, y| x.powf(y);
    "abs(x)**y", TIGHT, Neither, |x, y| x.abs().powf(y);
    "atan2(x, y)", TIGHT, Neither, |x, y| x.atan2(y);
    "hypot(x, y)", TIGHT, Neither, |x, y| x.hypot(y);
    "log(x, y)", TIGHT, Neither, |x, y| x.ln() / y.ln();
    "mod(x, y)", ROUNDED, Neither, |x, y| modulo(x, y);

    "x**3", TIGHT, Odd, |x, _| x * x * x;
    "x**4", TIGHT, Even, |x, _| (x * x) * (x * x);
    "x**5", TIGHT, Odd, |x, _| (x * x) * (x * x) * x;
    "x**6", TIGHT, Even, |x, _| (x * x) * (x * x) * (x * x);
    "x**7", TIGHT, Odd, |x, _| x.powi(7);
    "x**8", TIGHT, Even, |x, _| x.powi(8);
    "x**9", TIGHT, Odd, |x, _| x.powi(9);
    "x**10", TIGHT, Even, |x, _| x.powi(10);
    "x**11", TIGHT, Odd, |x, _| x.powi(11);
    "x**12", TIGHT, Even, |x, _| x.powi(12);
    "x**13", TIGHT, Odd, |x, _| x.powi(13);
    "x**14", TIGHT, Even, |x, _| x.powi(14);
    "x**15", TIGHT, Odd, |x, _| x.powi(15);
    "x**16", TIGHT, Even, |x, _| x.powi(16);
    "x**-2", TIGHT, Even, |x, _| 1.0 / (x * x);
    "x**-3", TIGHT, Odd, |x, _| 1.0 / (x * x * x);
    "x**0.25", TIGHT, Neither, |x, _| root_power(x, 1).sqrt();
    "x**0.5", TIGHT, Neither, |x, _| root_power(x, 1);
    "x**1.5", TIGHT, Neither, |x, _| root_power(x, 3);
    "x**2.5", TIGHT, Neither, |x, _| root_power(x, 5);
    "x**-0.5", TIGHT, Neither, |x, _| root_power(x, -1);
    "x**-1.5", TIGHT, Neither, |x, _| root_power(x, -3);
    "pi**x", TIGHT, Neither, |x, _| power_of(std::f32::consts::PI, x);
    "10**x", TIGHT, Neither, |x, _| power_of(10.0, x);
    "0.999**x", TIGHT, Neither, |x, _| power_of(0.999, x);

    "cot(x)", Bound::Derived, Odd, |x, _| 1.0 / x.tan();
    "sec(x)", Bound::Derived, Even, |x, _| 1.0 / x.cos();
    "csc(x)", Bound::Derived, Odd, |x, _| 1.0 / x.sin();
    "coth(x)", Bound::Derived, Odd, |x, _| 1.0 / x.tanh();
    "sech(x)", Bound::Derived, Even, |x, _| 1.0 / capped(x).cosh();
    "csch(x)", Bound::Derived, Odd, |x, _| 1.0 / capped(x).sinh();
    "acot(x)", Bound::Derived, Neither, |x, _| if x == 0.0 { FRAC_PI_2 } else { x.recip().atan() };
    "asec(x)", Bound::Derived, Neither, |x, _| within(-1.0..=1.0, x.recip(), f64::acos);
    "acsc(x)", Bound::Derived, Odd, |x, _| within(-1.0..=1.0, x.recip(), f64::asin);
    "acoth(x)", Bound::Derived, Odd, |x, _| within(-1.0..=1.0, x.recip(), libm::atanh);
    "asech(x)", Bound::Derived, Neither, |x, _| if x == 0.0 { f64::INFINITY } else { acosh(x.recip()) };
    "acsch(x)", Bound::Derived, Odd, |x, _| libm::asinh(x.recip());
    "sinc(x)", Bound::Derived, Even, |x, _| if x == 0.0 { 1.0 } else { x.sin() / x };
    "expit(x)", Bound::Derived, Neither, |x, _| 1.0 / (1.0 + capped(-x).exp());
    "logit(x)", Bound::Derived, Neither, |x, _| within(0.0..=1.0, x, |x| (x / (1.0 - x)).ln());
    "softplus(x)", Bound::Derived, Neither, |x, _| if x > 40.0 { x } else { capped(x).exp().ln_1p() };
}
