//! Functions of complex numbers, as pairs of real terms.
//!
//! A part that is always zero stays out of products and quotients, so `1j*w` is not NaN for an infinite `w`. It still
//! has the sign that NumPy's arithmetic would give it, which picks the side of a branch cut.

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
            Inv => self.reciprocal(z)?,
            Square | Cube | Exp10 | Rational | Radians | Degrees | NormalizedSinc | Positive | Zeros | Ones => {
                let Meaning::Shorthand(text) = function.row().meaning else { unreachable!("{function:?} is one") };
                let value = self.splice(&template::graph(text), arguments)?;
                self.pair(value)
            }
            Complex if arguments.iter().all(|argument| !matches!(argument, Value::Complex(_))) => [re, w[0]],
            Conjugate => [re, self.negated(im)],
            Neg => z.map(|part| self.negated(part)),
            Add | Sub => [0, 1].map(|part| self.sum(function, z[part], w[part])),
            Mul => self.product(z, w),
            Div if self.is_zero(w[0]) || self.is_zero(w[1]) => self.quotient_by_one_part(z, w),
            Exp => {
                let z = [self.without_zeros(re), im];
                self.by_recipe(Exp, arguments, z, z)?
            }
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
            Some(way @ (Recipe::Turned(other) | Recipe::TurnedOn(other))) => {
                let turned = self.turned(z);
                let value = self.by_recipe(other, &[], turned, turned)?;
                Ok(match way {
                    Recipe::TurnedOn(_) => self.turned(value),
                    _ if function == Cos => value,
                    _ => self.turned_back(value),
                })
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

    /// Times `i`.
    fn turned(&mut self, [re, im]: Pair) -> Pair {
        [self.negated(im), re]
    }

    /// Times `-i`.
    fn turned_back(&mut self, [re, im]: Pair) -> Pair {
        [im, self.negated(re)]
    }

    /// Smith's method, for a divisor whose other part is zero.
    fn quotient_by_one_part(&mut self, z: Pair, [c, d]: Pair) -> Pair {
        let (one, is_real) = (self.graph.constant(1.0), self.is_zero(d));
        let (divisor, zero) = if is_real { (c, d) } else { (d, c) };
        let ratio = self.times(zero, divisor);
        let conjugate = if is_real { [one, self.negated(ratio)] } else { [ratio, self.negated(one)] };
        self.product(z, conjugate).map(|part| match self.is_zero(part) && self.graph.value(divisor).is_none() {
            true => self.times(part, divisor),
            false => self.graph.call(Div, &[part, divisor]),
        })
    }

    pub(super) fn product(&mut self, [a, b]: Pair, [c, d]: Pair) -> Pair {
        [(Sub, [[a, c], [b, d]]), (Add, [[a, d], [b, c]])].map(|(function, factors)| {
            let [first, second] = factors.map(|[x, y]| self.times(x, y));
            self.sum(function, first, second)
        })
    }
}
