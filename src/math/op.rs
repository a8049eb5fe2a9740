//! The operations that programs are made of.

use super::piecewise;
use super::piecewise::indicator;
use super::single::{erf, exp, huge_angle, hyperbolic, inverse_trig, log, modulo, pow, roots, trig};
use super::{Float, Lanes, Rounding};

/// An [`Op`] as a type, so that a loop can be compiled for it alone.
pub trait LaneFunction {
    const ARITY: usize;

    /// Ignores the operands past its arity.
    fn apply<L: Lanes>(operands: [Float<L>; 3]) -> Float<L>;
}

/// Something to do with the [`LaneFunction`] of an op that is only known at run time.
pub trait Visitor {
    type Output;

    fn visit<F: LaneFunction>(self) -> Self::Output;
}

macro_rules! ops {
    ($($name:ident $cost:literal |$($operand:ident),+| $body:expr;)*) => {
        /// One lane-wise operation on up to three floats.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op { $($name),* }

        impl Op {
            /// In the order of their discriminants.
            #[cfg(any(feature = "cranelift", feature = "llvm"))]
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn arity(self) -> usize {
                match self { $(Self::$name => [$(stringify!($operand)),+].len()),* }
            }

            /// Roughly, the vector instructions that it takes.
            pub fn cost(self) -> usize {
                match self { $(Self::$name => $cost),* }
            }

            #[inline(always)]
            pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
                match self { $(Self::$name => visitor.visit::<functions::$name>()),* }
            }
        }

        pub mod functions {
            $(pub struct $name;)*
        }

        $(impl LaneFunction for functions::$name {
            const ARITY: usize = [$(stringify!($operand)),+].len();

            #[inline(always)]
            fn apply<L: Lanes>([$($operand),+, ..]: [Float<L>; 3]) -> Float<L> {
                $body
            }
        })*
    };
}

ops! {
    Copy 1 |x| x;
    Neg 1 |x| -x;
    Abs 1 |x| x.abs();
    Add 1 |x, y| x + y;
    Sub 1 |x, y| x - y;
    Mul 1 |x, y| x * y;
    Div 4 |x, y| x / y;
    Fma 1 |x, y, z| x.mul_add(y, z);
    Sqrt 6 |x| x.sqrt();
    Mod 28 |x, y| modulo::modulo(x, y);

    Less 2 |x, y| indicator(x.lt(y));
    LessOrEqual 2 |x, y| indicator(x.le(y));
    Equal 2 |x, y| indicator(x.eq(y));
    NotEqual 2 |x, y| indicator(!x.eq(y));
    Not 2 |x| indicator(x.eq(0.0));
    And 4 |x, y| indicator(!(x.eq(0.0) | y.eq(0.0)));
    Or 4 |x, y| indicator(!(x.eq(0.0) & y.eq(0.0)));
    Where 2 |condition, x, y| piecewise::choose(condition, x, y);
    Min 3 |x, y| piecewise::min(x, y);
    Max 3 |x, y| piecewise::max(x, y);
    Sign 5 |x| piecewise::sign(x);
    Heaviside 6 |x, at_zero| piecewise::heaviside(x, at_zero);
    Floor 1 |x| x.round(Rounding::Down);
    Ceil 1 |x| x.round(Rounding::Up);
    Trunc 1 |x| x.round(Rounding::TowardZero);
    Round 1 |x| x.round(Rounding::HalfToEven);

    Cbrt 36 |x| roots::cbrt(x);
    Hypot 24 |x, y| roots::hypot(x, y);
    Exp 17 |x| exp::exp(x);
    Exp2 17 |x| exp::exp2(x);
    Expm1 19 |x| exp::expm1(x);
    Log 27 |x| log::log(x);
    Log2 27 |x| log::log2(x);
    Log10 29 |x| log::log10(x);
    Log1p 30 |x| log::log1p(x);
    LogBase 96 |x, base| log::log_base(x, base);
    Pow 80 |x, y| pow::pow(x, y);
    Sin 21 |x| trig::sin(x);
    Cos 21 |x| trig::cos(x);
    Tan 28 |x| trig::tan(x);
    Asin 21 |x| inverse_trig::asin(x);
    Acos 19 |x| inverse_trig::acos(x);
    Atan 20 |x| inverse_trig::atan(x);
    Atan2 31 |y, x| inverse_trig::atan2(y, x);
    Sinh 25 |x| hyperbolic::sinh(x);
    Cosh 22 |x| hyperbolic::cosh(x);
    Tanh 23 |x| hyperbolic::tanh(x);
    Asinh 50 |x| hyperbolic::asinh(x);
    Acosh 46 |x| hyperbolic::acosh(x);
    Atanh 44 |x| hyperbolic::atanh(x);
    Erf 32 |x| erf::erf(x);
    Erfc 44 |x| erf::erfc(x);

    // Special cases that lowering picks.
    Clip 2 |x, low, high| x.at_least(low).at_most(high);
    Exp2OfProduct 16 |x, high, low| exp::exp2_of_product(x, high, low);
    LogOfNormal 18 |x| log::log_of_normal(x);
    PowOfUnsigned 64 |x, y| pow::pow_of_unsigned(x, y);
    PowHalf 9 |x| pow::pow_half(x);
    ProductError 3 |x, y, x_error| pow::product_error(x, y, x_error);
    CorrectedProduct 6 |x, y, x_error| pow::corrected_product(x, y, x_error);

    // The bodies of the routines.
    SinOfHuge 110 |x| huge_angle::sin(x);
    CosOfHuge 110 |x| huge_angle::cos(x);
    TanOfHuge 120 |x| huge_angle::tan(x);
    LongRemainder 190 |x, y| modulo::long_remainder(x, y);
}

impl Op {
    #[inline(always)]
    pub fn apply<L: Lanes>(self, lanes: L, [a, b, c]: [L::Float; 3]) -> L::Float {
        struct Apply<L: Lanes>([Float<L>; 3]);
        impl<L: Lanes> Visitor for Apply<L> {
            type Output = Float<L>;
            #[inline(always)]
            fn visit<F: LaneFunction>(self) -> Float<L> {
                F::apply(self.0)
            }
        }
        self.visit(Apply([Float(lanes, a), Float(lanes, b), Float(lanes, c)])).1
    }
}
