//! Where a term is pinned at zero or infinity, so that no change in one of its arguments moves it.
//!
//! The chain rule gives 0 × ∞ there, as for `sqrt(D*t)` by `D` at `t = 0`, but the path's true share is 0. A term
//! that only passes through zero is not pinned, and the slope of `cbrt(x)**3` at 0 stays NaN.

use smallvec::{SmallVec, smallvec};

use super::{GraphBuilder, Term, template};
use crate::function::Function;
use crate::list::Id;

/// Which leaves a term varies with, as one bit each. Leaves that share a bit only cost some pins.
pub type Leaves = u128;

/// A long product is searched only so far, so that a gradient's size stays linear.
const MOST_FACTORS: usize = 8;

impl GraphBuilder {
    /// Whether the slope by this argument is finite wherever the result is, and the result is finite only if the
    /// argument is. Below terms that are all tame, no pin is needed.
    pub(super) fn is_tame(&self, function: Function, arguments: [Id<Term>; 3], position: usize) -> bool {
        use Function::{Abs, Add, Cos, Div, Fma, Mul, Neg, Pow, Sin, Sub, Where};
        match function {
            Add | Sub | Mul | Neg | Fma | Abs | Sin | Cos | Where => true,
            Div => position == 0,
            Pow => self.value(arguments[1]).is_some_and(|exponent| exponent >= 1.0),
            _ => false,
        }
    }

    /// The condition under which `term` does not follow its argument at this position, if there is any.
    pub(super) fn pin(&mut self, term: Id<Term>, position: usize, varies: &[Leaves]) -> Option<Id<Term>> {
        use Function::{Cosh, Div, Exp, Exp2, Expm1, Mul, Or, Pow, Sinh};
        const ZERO_OR_INFINITE: &str = "x + x == x";
        const OVERFLOWED: &str = "isinf(x)";

        let Term::Apply(function, arguments) = self.terms[term] else { return None };
        let (moving, other) = (varies[arguments[position].index()], arguments[usize::from(position == 0)]);
        let is_fixed = |id: Id<Term>| varies[id.index()] & moving == 0;
        let mut tests: SmallVec<[(&str, Id<Term>); 4]> = smallvec![];
        if matches!(function, Exp | Exp2 | Expm1 | Sinh | Cosh | Pow) {
            // At a pole the slope of what lies below is infinite, which makes the share NaN again.
            let is_pole = function == Pow && position == 0 && self.value(other).is_none_or(|exponent| exponent < 0.0);
            tests.push((if is_pole { "isinf(x) and y != 0" } else { OVERFLOWED }, term));
        }
        match (function, position) {
            (Mul | Div, _) => tests.extend(self.factors(other, is_fixed).map(|factor| (ZERO_OR_INFINITE, factor))),
            (Pow, 0) if is_fixed(other) => tests.push(("x == 0", other)),
            (Pow, 1) if is_fixed(other) => tests.push(("x*x == x", other)),
            _ => {}
        }
        let mut pin = None;
        for (text, subject) in tests {
            let test = self.splice(&template::graph(text), &[subject, arguments[0]]);
            if self.value(test) != Some(0.0) {
                pin = Some(pin.map_or(test, |earlier| self.call(Or, &[earlier, test])));
            }
        }
        pin
    }

    /// The largest parts of a product or a quotient that are fixed.
    fn factors(&self, product: Id<Term>, is_fixed: impl Fn(Id<Term>) -> bool) -> impl Iterator<Item = Id<Term>> {
        let mut waiting: SmallVec<[Id<Term>; MOST_FACTORS]> = smallvec![product];
        let visit = move || {
            let next = waiting.pop()?;
            match self.terms[next] {
                _ if is_fixed(next) => return Some(Some(next)),
                Term::Apply(Function::Mul | Function::Div, [x, y, _]) => waiting.extend([x, y]),
                Term::Apply(Function::Neg, [x, ..]) => waiting.push(x),
                _ => {}
            }
            Some(None)
        };
        std::iter::from_fn(visit).take(MOST_FACTORS).flatten()
    }
}
