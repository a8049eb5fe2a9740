//! Our language's rules for whole numbers: they never wrap, and are rounded only where they must be.

use super::whole::{LARGEST, Whole};
use super::{Typer, Value};
use crate::function::Function::{self, *};
use crate::function::Meaning;
use crate::program::template;

impl Typer {
    /// A whole constant that a float's arithmetic would spoil, such as the mask `(1 << 56) - 1`.
    pub(super) fn folded_exactly(&mut self, function: Function, arguments: &[Value]) -> Option<Value> {
        let constant = |value: Value| match value {
            Value::Whole(place) => self.wholes[place].constant(),
            Value::Real(term) => self.graph.value(term).and_then(as_integer),
            _ => None,
        };
        let (Add | Sub | Mul | Pow | BitAnd | BitOr | BitXor, &[x, y]) = (function, arguments) else { return None };
        let (x, y) = (constant(x)?, constant(y)?);
        let exact = match function {
            Add => x + y,
            Sub => x - y,
            Mul => x.checked_mul(y)?,
            Pow => x.checked_pow(y.try_into().ok()?)?,
            BitAnd => x & y,
            BitOr => x | y,
            _ => x ^ y,
        };
        match as_integer(exact as f64)? == exact {
            true => matches!(function, BitAnd | BitOr | BitXor).then(|| self.number(exact as f64)),
            false => Some(self.integer(exact)),
        }
    }

    /// None if floats will do as well, or must.
    pub(super) fn call_exactly(&mut self, function: Function, arguments: &[Value]) -> Option<Value> {
        let has_large = arguments.iter().any(|one| matches!(*one, Value::Whole(at) if !self.wholes[at].is_small()));
        let whole = match (function, arguments) {
            (Positive | Real | Conjugate | Floor | Ceil | Round | Trunc, &[x]) => return Some(x),
            (Greater, &[x, y]) => return self.call_exactly(Less, &[y, x]),
            (GreaterOrEqual, &[x, y]) => return self.call_exactly(LessOrEqual, &[y, x]),
            (Neg | Abs, &[x]) => {
                let x = self.as_whole(x).filter(|x| !x.is_small())?;
                if function == Neg { self.graph.whole_negated(x) } else { self.whole_magnitude(x) }
            }
            (Where, &[test, yes, no]) => {
                let (yes, no, test) = (self.as_whole(yes)?, self.as_whole(no)?, self.real(test));
                Some(self.graph.whole_chosen(test, yes, no)).filter(|chosen| !chosen.is_small())?
            }
            (BitAnd | BitOr | BitXor, &[x, y]) => {
                let (x, y) = (self.if_whole(x), self.if_whole(y));
                self.graph.whole_bits(function, x, y)
            }
            (ShiftLeft | ShiftRight, &[x, count]) => {
                let (x, count) = (self.if_whole(x), self.real(count));
                let power = self.graph.formula("where(x == floor(abs(x)), exp2(min(x, 77)), nan)", &[count]);
                let is_count =
                    self.graph.value(count).is_some_and(|count| count.fract() == 0.0 && (0.0..77.0).contains(&count));
                let power = self.graph.whole_of_float(power, [1, LARGEST]).or_missing(!is_count);
                match function {
                    ShiftLeft => self.graph.whole_product(x, power).filter(|_| is_count)?,
                    _ => self.graph.whole_divided(x, power)[0],
                }
            }
            (Min | Max, [first, rest @ ..]) if rest.len() > 1 => {
                return rest.iter().try_fold(*first, |all, &next| self.call(function, &[all, next]).ok());
            }
            (Piecewise, _) if has_large => {
                // A last branch that is always taken leaves no NaN among the values.
                let branch = |typer: &mut Self, rest, pair: &[Value]| {
                    let test = typer.real(pair[1]);
                    let is_taken = typer.graph.value(test).is_some_and(|test| test != 0.0);
                    if is_taken { Some(pair[0]) } else { typer.call(Where, &[pair[1], pair[0], rest]).ok() }
                };
                let no_branch = self.number(f64::NAN);
                return arguments.rchunks(2).try_fold(no_branch, |rest, pair| branch(self, rest, pair));
            }
            (Fmod, _) if has_large => {
                return self.splice(&template::graph("copysign(mod(abs(x), abs(y)), x)"), arguments).ok();
            }
            (Clamp | Fmin | Fmax | Relu | CopySign, _) if has_large => {
                let Meaning::Shorthand(text) = function.row().meaning else { unreachable!("{function:?} is one") };
                return self.splice(&template::graph(text), arguments).ok();
            }
            (_, &[x, y]) => match (self.as_whole(x), self.as_whole(y)) {
                (Some(x), Some(y)) => return self.on_two_wholes(function, x, y),
                (x_whole, y_whole) => {
                    let large = x_whole.or(y_whole).filter(|whole| !whole.is_small())?;
                    return self.beside_a_float(function, [x, y], large, x_whole.is_some());
                }
            },
            _ => return None,
        };
        Some(self.keep_if_it_fits(whole))
    }

    fn on_two_wholes(&mut self, function: Function, x: Whole, y: Whole) -> Option<Value> {
        let whole = match function {
            Add | Sub => self.graph.whole_sum(function, x, y),
            // The gradient must see the factors, to know where one of them holds the product at zero.
            Mul if self.is_differentiated && x.constant().or(y.constant()).is_none() => return None,
            Mul => self.graph.whole_product(x, y)?,
            FloorDiv | Mod => self.graph.whole_divided(x, y)[usize::from(function == Mod)],
            Less | LessOrEqual | Equal | NotEqual => {
                return Some(Value::Truth(self.graph.whole_compared(function, x, y)));
            }
            Min | Max => self.whole_extreme(function, x, y),
            _ => return None,
        };
        Some(self.keep_if_it_fits(whole))
    }

    /// A whole number that a float holds gives the same bits as that float would.
    fn beside_a_float(&mut self, function: Function, both: [Value; 2], large: Whole, is_first: bool) -> Option<Value> {
        match function {
            Add | Sub => {
                let (rounded, rest) = (self.call_on_reals(function, &both), self.graph.rest(large));
                let terms = [self.real(rounded), rest];
                Some(Value::Real(self.graph.call(if is_first { Add } else { function }, &terms)))
            }
            Less | LessOrEqual | Equal | NotEqual => {
                let difference = [self.beside_a_float(Sub, both, large, is_first)?, self.number(0.0)];
                Some(self.call_on_reals(function, &difference))
            }
            FloorDiv | Mod => {
                let [x, y] = both.map(|value| self.if_whole(value));
                let exact = self.graph.whole_divided(x, y)[usize::from(function == Mod)];
                let (exact, inexact) = (self.graph.rounded(exact), self.call_on_reals(function, &both));
                let terms = [exact, self.real(inexact)];
                Some(Value::Real(self.graph.formula("where(isnan(x), y, x)", &terms)))
            }
            _ => None,
        }
    }

    pub(super) fn whole_magnitude(&mut self, x: Whole) -> Whole {
        let negated = self.graph.whole_negated(x);
        self.whole_extreme(Max, x, negated)
    }

    /// `function` is `Min` or `Max`.
    fn whole_extreme(&mut self, function: Function, x: Whole, y: Whole) -> Whole {
        let (earlier, later) = if function == Min { (y, x) } else { (x, y) };
        let mut takes_second = self.graph.whole_compared(Less, earlier, later);
        if y.may_be_missing {
            let second = self.graph.rounded(y);
            takes_second = self.graph.formula("x or isnan(y)", &[takes_second, second]);
        }
        self.graph.whole_chosen(takes_second, y, x)
    }

    /// If it is known to be whole.
    pub(super) fn as_whole(&mut self, value: Value) -> Option<Whole> {
        match value {
            Value::Whole(place) => Some(self.wholes[place]),
            Value::Truth(term) => Some(self.graph.whole_of_float(term, [0, 1])),
            Value::Real(term) => self.graph.value(term).and_then(as_integer).map(|own| self.graph.whole_constant(own)),
            Value::Complex(_) => None,
        }
    }

    /// It is missing wherever a float turns out not to be whole.
    fn if_whole(&mut self, value: Value) -> Whole {
        self.as_whole(value).unwrap_or_else(|| {
            let float = self.real(value);
            let checked = self.graph.formula("where(x == floor(x) and abs(x) <= 2**66, x, nan)", &[float]);
            self.graph.whole_of_float(checked, [-1 << 66, 1 << 66]).or_missing(true)
        })
    }

    fn keep_if_it_fits(&mut self, whole: Whole) -> Value {
        if whole.size() <= LARGEST { self.keep(whole) } else { Value::Real(self.graph.rounded(whole)) }
    }
}

fn as_integer(value: f64) -> Option<i128> {
    (value.fract() == 0.0 && value.abs() <= LARGEST as f64).then_some(value as i128)
}
