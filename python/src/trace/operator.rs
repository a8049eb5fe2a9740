//! Python's operators on terms.

use exprbench::nodes::Type;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::escape::{Escape, escape_unless};
use super::host::Host;
use super::{Stop, Term, ufunc};

macro_rules! operators {
    ($($operator:ident $ufunc:literal $function:literal,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Operator { $($operator),* }

        impl Operator {
            /// Each one's name in NumPy, and in Python's module `operator`.
            pub const NAMES: &[[&str; 2]] = &[$([$ufunc, $function]),*];
        }
    };
}

operators! {
    Add "add" "add",
    Subtract "subtract" "sub",
    Multiply "multiply" "mul",
    Divide "divide" "truediv",
    FloorDivide "floor_divide" "floordiv",
    Remainder "remainder" "mod",
    And "bitwise_and" "and_",
    Or "bitwise_or" "or_",
    Xor "bitwise_xor" "xor",
    LeftShift "left_shift" "lshift",
    RightShift "right_shift" "rshift",
    Negative "negative" "neg",
    Positive "positive" "pos",
    Absolute "absolute" "abs",
    Invert "invert" "invert",
    Power "power" "pow",
    Less "less" "lt",
    LessOrEqual "less_equal" "le",
    Equal "equal" "eq",
    NotEqual "not_equal" "ne",
    Greater "greater" "gt",
    GreaterOrEqual "greater_equal" "ge",
}

impl Operator {
    /// An escape runs the operator and not its ufunc, as another kind of operand may give it another meaning.
    pub fn on<'py>(self, operands: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
        let (py, trace) = (operands[0].py(), &operands.iter().find_map(Term::variable).expect("one is a term").trace);
        let [ufunc, function] = &Host::get(py).operators[self as usize];
        let traced = if self == Self::Power && Term::variable(&operands[0]).is_some_and(|x| x.dtype() == Type::Bool) {
            Err(Stop::Escape("the type of a power of booleans depends on its exponent"))
        } else {
            ufunc::apply(trace, ufunc.bind(py), operands)
        };
        escape_unless(traced, trace, Escape::of(function.bind(py)), || Ok((PyTuple::new(py, operands)?, None)))
    }
}
