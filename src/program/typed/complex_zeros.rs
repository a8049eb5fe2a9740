//! Arithmetic on the parts of complex numbers, where a part may always be zero.
//!
//! Such a part is a constant, or else `flip_sign(0, s)`, which has the sign of the term `s`.

use super::Typer;
use crate::function::Function::{self, Add, FlipSign, Mul, Neg, Sub};
use crate::list::Id;
use crate::program::Term;

impl Typer {
    pub(super) fn is_zero(&self, term: Id<Term>) -> bool {
        self.sign_of_zero(term).is_some()
    }

    /// If the term is always zero, a term that has its sign.
    fn sign_of_zero(&self, term: Id<Term>) -> Option<Id<Term>> {
        match self.graph.terms[term] {
            Term::Apply(FlipSign, [size, sign, _]) if self.graph.value(size).map(f64::to_bits) == Some(0) => Some(sign),
            _ => (self.graph.value(term) == Some(0.0)).then_some(term),
        }
    }

    fn zero_signed_as(&mut self, sign: Id<Term>) -> Id<Term> {
        let zero = self.graph.constant(0.0);
        self.graph.call(FlipSign, &[zero, sign])
    }

    pub(super) fn negated(&mut self, term: Id<Term>) -> Id<Term> {
        let Some(sign) = self.sign_of_zero(term) else { return self.graph.call(Neg, &[term]) };
        let opposite = self.graph.call(Neg, &[sign]);
        self.zero_signed_as(opposite)
    }

    /// A zero stays one, whatever the other factor is.
    pub(super) fn times(&mut self, x: Id<Term>, y: Id<Term>) -> Id<Term> {
        let signs = [x, y].map(|factor| self.sign_of_zero(factor));
        if signs == [None; 2] {
            return self.graph.call(Mul, &[x, y]);
        }
        let (x, y) = (signs[0].unwrap_or(x), signs[1].unwrap_or(y));
        let sign = match [x, y].map(|sign| self.graph.value(sign).map(f64::is_sign_positive)) {
            [Some(true), _] => y,
            [_, Some(true)] => x,
            _ => self.graph.call(FlipSign, &[x, y]),
        };
        self.zero_signed_as(sign)
    }

    /// `function` is `Add` or `Sub`. Adding −0 changes nothing, and any other constant hides the sign of a zero.
    pub(super) fn sum(&mut self, function: Function, x: Id<Term>, y: Id<Term>) -> Id<Term> {
        let addend = self.graph.value(y).map(|value| if function == Sub { -value } else { value });
        let is_neutral = |value: f64| value == 0.0 && value.is_sign_negative();
        let [x, y] = match (self.graph.value(x), addend) {
            (_, Some(value)) if is_neutral(value) => return x,
            (_, Some(_)) => [self.without_zeros(x), y],
            (Some(value), _) if !is_neutral(value) => [x, self.without_zeros(y)],
            _ => [x, y],
        };
        let sum = self.graph.call(function, &[x, y]);
        if self.is_zero(x) && self.is_zero(y) { self.zero_signed_as(sum) } else { sum }
    }

    /// A cheaper term with the same values, except that a zero may have the other sign.
    pub(super) fn without_zeros(&mut self, mut term: Id<Term>) -> Id<Term> {
        loop {
            term = match self.graph.terms[term] {
                _ if self.is_zero(term) => return self.graph.constant(0.0),
                Term::Apply(Add | Sub, [x, y, _]) if self.is_zero(y) => x,
                Term::Apply(Add, [x, y, _]) if self.is_zero(x) => y,
                Term::Apply(Sub, [x, y, _]) if self.is_zero(x) => return self.graph.call(Neg, &[y]),
                _ => return term,
            };
        }
    }
}
