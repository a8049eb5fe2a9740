//! Where a term is pinned at zero or infinity, so that no change in one of its arguments moves it.
//!
//! The chain rule gives 0 × ∞ there, as for `sqrt(D*t)` by `D` at `t = 0`, but the path's true share is 0. A term
//! that only passes through zero is not pinned, and the slope of `cbrt(x)**3` at 0 stays NaN.

use smallvec::{SmallVec, smallvec};

use super::{GraphBuilder, Term, template};
use crate::function::{Function, Slope};
use crate::list::Id;

/// The most words in all the terms' sets of leaves. Past that, leaves share bits, which loses some pins.
const MOST_WORDS: usize = 1 << 25;

/// How each term follows the leaves that are differentiated by.
pub struct Variations {
    /// For each term, so many words with one bit for each leaf.
    leaves: Vec<u64>,
    words: usize,
    /// Whether its slope may be infinite where it is finite, as that of `sqrt(x)` is at 0.
    is_steep: Vec<bool>,
}

impl Variations {
    fn of(&self, term: Id<Term>) -> &[u64] {
        &self.leaves[term.index() * self.words..][..self.words]
    }

    pub fn follows_any(&self, term: Id<Term>) -> bool {
        self.of(term).iter().any(|&word| word != 0)
    }

    /// Whether no leaf moves both terms.
    fn are_independent(&self, first: Id<Term>, second: Id<Term>) -> bool {
        self.of(first).iter().zip(self.of(second)).all(|(first, second)| first & second == 0)
    }
}

/// A long product is searched only so far, so that a gradient's size stays linear.
const MOST_FACTORS: usize = 8;

impl GraphBuilder {
    /// Of the terms so far. A comparison or a `floor` follows nothing.
    pub(super) fn variations(&self, leaves: &[Id<Term>]) -> Variations {
        use Function::{Acos, Acosh, Asin, Cbrt, Pow, Sqrt};
        let count = self.terms.items().len();
        let words = leaves.len().div_ceil(64).min(MOST_WORDS / count.max(1)).max(1);
        let mut all = Variations { leaves: vec![0; count * words], words, is_steep: vec![false; count] };
        for (place, leaf) in leaves.iter().enumerate() {
            all.leaves[leaf.index() * words + place / 64 % words] |= 1 << (place % 64);
        }
        for (index, term) in self.terms.items().iter().enumerate() {
            let Term::Apply(function, arguments) = *term else { continue };
            let is_root = matches!(function, Sqrt | Cbrt | Asin | Acos | Acosh)
                || (function == Pow && self.value(arguments[1]).is_none_or(|power| 0.0 < power && power < 1.0));
            all.is_steep[index] = is_root && all.follows_any(arguments[0]);
            for (_, argument) in
                function.core().slopes.iter().zip(arguments).filter(|(slope, _)| !matches!(slope, Slope::Flat))
            {
                let (earlier, own) = all.leaves.split_at_mut(index * words);
                own.iter_mut()
                    .zip(&earlier[argument.index() * words..][..words])
                    .for_each(|(own, below)| *own |= below);
                all.is_steep[index] |= all.is_steep[argument.index()];
            }
        }
        all
    }

    /// Where a fixed factor of zero does not silence a steep one, as `t` does in `t*sqrt(D)`. `None` is everywhere.
    pub(super) fn unless_silenced(&mut self, term: Id<Term>, position: usize, varies: &Variations) -> Option<Id<Term>> {
        let Term::Apply(Function::Mul, factors) = self.terms[term] else { return None };
        let (moving, other) = (factors[position], factors[1 - position]);
        let may_silence =
            varies.is_steep[moving.index()] && varies.are_independent(other, moving) && self.value(other).is_none();
        may_silence.then(|| self.splice(&template::graph("x != 0 or y != 0"), &[other, term]))
    }

    /// Whether the slope by this argument is finite wherever the result is, and the result is finite only if the
    /// argument is. Below terms that are all tame, no pin is needed.
    pub(super) fn is_tame(&self, function: Function, arguments: [Id<Term>; 3], position: usize) -> bool {
        use Function::{Abs, Add, Cos, Div, Fma, Mul, Neg, Pow, Sin, Sub, Where};
        match function {
            Add | Sub | Mul | Neg | Fma | Abs | Sin | Cos | Where => true,
            Div | Function::Along => position == 0,
            Pow => self.value(arguments[1]).is_some_and(|exponent| exponent >= 1.0),
            _ => false,
        }
    }

    /// The condition under which `term` does not follow its argument at this position, if there is any.
    pub(super) fn pin(&mut self, term: Id<Term>, position: usize, varies: &Variations) -> Option<Id<Term>> {
        use Function::{Cosh, Div, Exp, Exp2, Expm1, Mul, Or, Pow, Sinh};
        const ZERO_OR_INFINITE: &str = "x + x == x";
        const OVERFLOWED: &str = "isinf(x)";

        let Term::Apply(function, arguments) = self.terms[term] else { return None };
        let (moving, other) = (arguments[position], arguments[usize::from(position == 0)]);
        let is_fixed = |id: Id<Term>| varies.are_independent(id, moving);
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
