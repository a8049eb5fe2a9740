//! The functions and operators of the language, and all that is known about each.

mod exact;
mod special;
mod table;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::math::Op;
pub use table::Function;

/// One function's row in the table. Formulas in a row call the arguments `x`, `y` and `z`.
pub struct Row {
    /// Every spelling; the printer uses the first.
    pub names: &'static [&'static str],
    pub arity: RangeInclusive<usize>,
    pub meaning: Meaning,
}

pub enum Meaning {
    /// Given more arguments than it has slopes, a core function folds from the left.
    Core(Core),
    /// Stands for this formula, from the start.
    Shorthand(&'static str),
    /// Pairs of a value and a condition; the first true condition wins.
    Piecewise,
    /// A shorthand of `x`, `y` and `u`, in which `tiny`, `huge` and `eps` are the precision's limits.
    WithLimits(&'static str),
    /// Its value is complex even for real arguments.
    Complex,
}

/// A function with its own definition, error bound and derivatives.
pub struct Core {
    /// The definition, in float64. It folds constants, and the verifier judges results by it.
    pub exact: fn([f64; 3]) -> f64,
    pub bound: Bound,
    pub lowering: Lowering,
    /// One for each argument. They may call the function's own value `f`.
    pub slopes: &'static [Slope],
}

/// How far a CPU backend's result may be from the definition.
#[derive(Clone, Copy)]
pub enum Bound {
    /// The nearest float.
    Rounded,
    Ulps(f64),
    /// 16 ULP, on normal results.
    Derived,
    /// 45 ULP, which in float64 is 10⁻¹⁴, of the result or of this size at its first two arguments.
    Special(fn(f64, f64) -> f64),
}

impl Core {
    /// Whether its definition comes from a library of special functions.
    pub fn is_special(&self) -> bool {
        match self.lowering {
            _ if matches!(self.bound, Bound::Special(_)) => true,
            Lowering::Native(op) => op.is_scalar(),
            lowering => matches!(lowering, Lowering::Scalar),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Lowering {
    Native(Op),
    Derived(&'static str),
    /// A call of the definition, with at most two arguments.
    Scalar,
}

/// A partial derivative.
#[derive(Clone, Copy)]
pub enum Slope {
    Flat,
    Is(&'static str),
    /// The slope times the adjoint `g`, in an order that keeps the product in range where the slope alone is not.
    Times(&'static str),
    /// In float32 and in float64, for a series.
    ByPrecision([&'static str; 2]),
    /// 1 where this condition holds. Elsewhere the argument is unselected: not even NaN gets through.
    Passes(&'static str),
}

impl Function {
    /// Every function with this spelling; those that share one differ in arity.
    pub fn named(name: &str) -> &'static [Self] {
        static BY_NAME: LazyLock<FxHashMap<&str, Vec<Function>>> = LazyLock::new(|| {
            let mut by_name = FxHashMap::<_, Vec<_>>::default();
            for &function in Function::ALL {
                for &name in function.row().names {
                    by_name.entry(name).or_default().push(function);
                }
            }
            by_name
        });
        BY_NAME.get(name).map_or(&[], Vec::as_slice)
    }

    /// What a scalar op computes. The last operand of [`Op::Scalar`] is a function's position in the table.
    pub fn call(op: Op, operands @ [x, y, z]: [f64; 3]) -> f64 {
        let numbered =
            || Self::ALL.iter().chain(Self::INTERNAL).nth(z as usize).map(|function| &function.row().meaning);
        match op {
            Op::Betainc => (Self::Betainc.core().exact)(operands),
            Op::BetaTail => (Self::BetaTail.core().exact)(operands),
            Op::BetaincByA => (Self::BetaincByA.core().exact)(operands),
            Op::BetaincByB => (Self::BetaincByB.core().exact)(operands),
            _ if let Some(Meaning::Core(core)) = numbered() => (core.exact)([x, y, x]),
            _ => f64::NAN,
        }
    }

    /// The function of the second argument alone, if that has vector code where the first is this constant.
    pub fn of_order(self, order: f64) -> Option<Self> {
        let first_two = match self {
            Self::BesselJ => [Self::BesselJ0, Self::BesselJ1],
            Self::BesselI => [Self::BesselI0, Self::BesselI1],
            Self::Polygamma => [Self::Digamma, Self::Trigamma],
            _ => return None,
        };
        [0.0, 1.0].iter().position(|&own| own == order).map(|place| first_two[place])
    }

    /// Whether it is a comparison, a test or logic, and so gives 1 or 0.
    pub fn gives_truth(self) -> bool {
        use Function::*;
        matches!(self, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual)
            || matches!(
                self,
                Not | Invert | And | Or | Xor | IsFinite | IsInf | IsNan | SignBit | IsClose | IsCloseWithin
            )
    }

    /// Whether it is a core function that takes or gives a lane with an integer's bits.
    pub fn is_on_integers(self) -> bool {
        matches!(self.row().meaning, Meaning::Core(Core { lowering: Lowering::Native(op), .. }) if op.is_on_integers())
    }

    pub fn name(self) -> &'static str {
        self.row().names[0]
    }

    /// The row of a function that stands in a graph, where all others have been expanded.
    pub fn core(self) -> &'static Core {
        match &self.row().meaning {
            Meaning::Core(core) => core,
            _ => unreachable!("{self:?} is expanded when a graph is built"),
        }
    }
}
