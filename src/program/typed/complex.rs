//! Functions of complex numbers, as pairs of real terms.
//!
//! A part that is a constant zero stays out of products and quotients. So `1j*w` costs nothing, and is not NaN for an
//! infinite `w`.

use super::complex_formulas::{INPUTS, Recipe, recipe};
use super::{Typer, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::function::Function::{self, *};
use crate::function::Meaning;
use crate::list::Id;
use crate::program::{Term, template};

/// The real part and the imaginary one, or any other two terms that belong together.
pub type Pair = [Id<Term>; 2];

impl Typer {
    /// Some argument is complex, or the function makes one.
    pub(super) fn call_on_complex(&mut self, function: Function, arguments: &[Value]) -> Result<Value> {
        let (z @ [re, im], w) = (self.pair(arguments[0]), self.pair(arguments[arguments.len().min(2) - 1]));
        let truth = |typer: &mut Self, text| Ok(Value::Truth(typer.graph.formula(text, &[re, im, w[0], w[1]])));
        let pair = match function {
            Real => return Ok(Value::Real(re)),
            Imaginary => return Ok(Value::Real(im)),
            Part => return Ok(Value::Real(self.graph.call(Where, &[w[0], im, re]))),
            Arg => return Ok(Value::Real(self.graph.call(Atan2, &[im, re]))),
            Abs => return Ok(Value::Real(self.modulus(z))),
            Equal => return truth(self, "x == z and y == f"),
            NotEqual => return truth(self, "x != z or y != f"),
            IsNan => return truth(self, "isnan(x) or isnan(y)"),
            IsInf => return truth(self, "isinf(x) or isinf(y)"),
            IsFinite => return truth(self, "isfinite(x) and isfinite(y)"),
            Not | And | Or | Xor => {
                let truths = Vec::from_iter(arguments.iter().map(|&argument| self.truth(argument)));
                return self.call(function, &truths);
            }
            Where => return self.chosen(arguments[0], arguments[1], arguments[2]),
            Piecewise => {
                let no_branch = self.number(f64::NAN);
                return arguments.rchunks(2).try_fold(no_branch, |rest, pair| self.chosen(pair[1], pair[0], rest));
            }
            Less | LessOrEqual | Greater | GreaterOrEqual | Min | Max | Clamp | Fmin | Fmax | Relu => {
                let hint = "compare `re(z)`, `im(z)` or `abs(z)`".to_owned();
                return Err(Error::of_type("complex numbers have no order").with_hint(hint));
            }
            Square | Cube | Inv | Exp10 | Rational | Radians | Degrees | NormalizedSinc | Positive | Zeros | Ones => {
                let Meaning::Shorthand(text) = function.row().meaning else { unreachable!("{function:?} is one") };
                let value = self.splice(&template::graph(text), arguments)?;
                self.pair(value)
            }
            Complex if arguments.iter().all(|argument| !matches!(argument, Value::Complex(_))) => [re, w[0]],
            Conjugate => [re, self.graph.call(Neg, &[im])],
            Neg => z.map(|part| self.graph.call(Neg, &[part])),
            Add | Sub => [0, 1].map(|part| self.graph.call(function, &[z[part], w[part]])),
            Mul => self.product(z, w),
            Div if self.is_zero(w[1]) => z.map(|part| self.quotient(part, w[0])),
            Div if self.is_zero(w[0]) => self.turned_back(z).map(|part| self.quotient(part, w[1])),
            Pow => self.power(z, w)?,
            _ => self.by_recipe(function, arguments, z, w)?,
        };
        Ok(Value::Complex(pair))
    }

    fn by_recipe(&mut self, function: Function, arguments: &[Value], z: Pair, w: Pair) -> Result<Pair> {
        match recipe(function) {
            Some(Recipe::Parts(text, slopes)) => {
                let value = self.pair_formula(text, z, w);
                self.with_slopes(value, slopes, [z, w])
            }
            Some(Recipe::Turned(other)) => {
                let turned = [self.graph.call(Neg, &[z[1]]), z[0]];
                let value = self.by_recipe(other, &[], turned, turned)?;
                Ok(if function == Cos { value } else { self.turned_back(value) })
            }
            Some(Recipe::Derived(text)) => self.splice(&template::graph(text), arguments).map(|value| self.pair(value)),
            None => {
                let what = format!("`{}` of a complex number", function.name());
                Err(ErrorKind::Unsupported { backend: "a formula", what }.into())
            }
        }
    }

    pub(super) fn pair(&mut self, value: Value) -> Pair {
        if let Value::Complex(pair) = value { pair } else { [self.real(value), self.graph.constant(0.0)] }
    }

    /// The two outputs of a formula with the [`INPUTS`] of the complex functions.
    pub(super) fn pair_formula(&mut self, text: &'static str, first: Pair, second: Pair) -> Pair {
        self.formulas(text, first, second)
    }

    pub(super) fn formulas<const N: usize>(&mut self, text: &'static str, [x, y]: Pair, [u, v]: Pair) -> [Id<Term>; N] {
        let limits = [self.precision.smallest_normal(), self.precision.largest(), self.precision.epsilon()];
        let [tiny, huge, eps] = limits.map(|limit| self.graph.constant(limit));
        self.graph.splice_all(&template::with_inputs(text, INPUTS), &[x, y, u, v, tiny, huge, eps])
    }

    /// Makes the gradient use these complex slopes, and not the steps that computed the value. Those have kinks
    /// where the function has none.
    pub(super) fn with_slopes(&mut self, value: Pair, slopes: &[&'static str], arguments: [Pair; 2]) -> Result<Pair> {
        if !self.is_differentiated || slopes.is_empty() {
            return Ok(value);
        }
        let [mut re, mut im] = value.map(|part| self.graph.call(Held, &[part]));
        let inputs = [arguments[0], arguments[1], value, value].map(Value::Complex);
        for (text, [x, y]) in slopes.iter().zip(arguments) {
            self.is_differentiated = false;
            let slope = self.splice(&template::graph(text), &inputs);
            self.is_differentiated = true;
            let [p, q] = self.pair(slope?);
            let minus_q = self.graph.call(Neg, &[q]);
            for (part, by, slope) in [(0, x, p), (0, y, minus_q), (1, x, q), (1, y, p)] {
                let term = if part == 0 { &mut re } else { &mut im };
                *term = self.graph.call(Along, &[*term, by, slope]);
            }
        }
        Ok([re, im])
    }

    pub(super) fn is_zero(&self, term: Id<Term>) -> bool {
        self.graph.value(term) == Some(0.0)
    }

    fn truth(&mut self, value: Value) -> Value {
        if let Value::Complex(parts) = value { Value::Truth(self.graph.call(Or, &parts)) } else { value }
    }

    fn chosen(&mut self, test: Value, yes: Value, no: Value) -> Result<Value> {
        let test = self.truth(test);
        if ![yes, no].iter().any(|branch| matches!(branch, Value::Complex(_))) {
            return self.call(Where, &[test, yes, no]);
        }
        let (test, yes, no) = (self.real(test), self.pair(yes), self.pair(no));
        Ok(Value::Complex([0, 1].map(|part| self.graph.call(Where, &[test, yes[part], no[part]]))))
    }

    fn modulus(&mut self, [re, im]: Pair) -> Id<Term> {
        match (self.is_zero(re), self.is_zero(im)) {
            (_, true) => self.graph.call(Abs, &[re]),
            (true, _) => self.graph.call(Abs, &[im]),
            _ => self.graph.call(Hypot, &[re, im]),
        }
    }

    /// Times `-i`.
    fn turned_back(&mut self, [re, im]: Pair) -> Pair {
        [im, self.graph.call(Neg, &[re])]
    }

    fn quotient(&mut self, part: Id<Term>, divisor: Id<Term>) -> Id<Term> {
        if self.is_zero(part) && self.graph.value(divisor).is_none() {
            part
        } else {
            self.graph.call(Div, &[part, divisor])
        }
    }

    pub(super) fn product(&mut self, [a, b]: Pair, [c, d]: Pair) -> Pair {
        [(Sub, [a, c], [b, d]), (Add, [a, d], [b, c])].map(|(function, first, second)| {
            let vanishes = [first, second].map(|factors| factors.iter().any(|&factor| self.is_zero(factor)));
            let is_constant = first.iter().chain(&second).all(|&factor| self.graph.value(factor).is_some());
            if vanishes == [true; 2] && !is_constant {
                return self.graph.constant(0.0);
            }
            // A zero keeps the sign that the full product would give it, which decides the side of a cut.
            let terms = [(first, vanishes[0]), (second, vanishes[1])].map(|([x, y], vanishes)| match vanishes {
                true if self.is_zero(x) => self.graph.call(FlipSign, &[x, y]),
                true => self.graph.call(FlipSign, &[y, x]),
                false => self.graph.call(Mul, &[x, y]),
            });
            self.graph.call(function, &terms)
        })
    }
}
