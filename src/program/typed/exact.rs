//! Our language's rules for whole numbers: they never wrap, and are rounded only where they must be.
//!
//! A step on whole numbers may still give something else, as a division by zero or a negative power does. In those
//! samples the same step on floats gives the value.

use smallvec::SmallVec;

use super::integer::{Integer, bounds_of_product};
use super::{Loss, Typer, Value};
use crate::function::Function::{self, *};
use crate::function::Meaning;
use crate::list::Id;
use crate::math::Precision;
use crate::program::{Term, template};

/// From this size on a number counts as a float. Below it, a float's estimate of a step is off by far less than 2⁶³.
const LARGEST: i128 = 1 << 96;
/// A larger power of anything but -1, 0 and 1 is past [`LARGEST`].
const MOST_EXPONENT: i128 = 127;

/// A condition on the samples. None holds in all of them.
type Condition = Option<Id<Term>>;

#[derive(Clone, Copy)]
pub struct Whole {
    pub integer: Integer,
    /// Elsewhere the value is the integer's float, and its lane is arbitrary.
    is_whole: Condition,
}

impl From<Integer> for Whole {
    fn from(integer: Integer) -> Self {
        Self { integer, is_whole: None }
    }
}

impl Typer {
    /// From the nearest float, which may be NaN, and what that lacks.
    pub(super) fn whole_of_parts(&mut self, nearest: Id<Term>, rest: Id<Term>) -> Whole {
        let Whole { integer, is_whole } = self.whole_of_float(nearest, 1 << 65);
        let rest = self.graph.call(FloatToInt, &[rest]);
        Whole { integer: Integer { low: self.on_lanes(IntAdd, integer.low, rest), nearest, ..integer }, is_whole }
    }

    /// It is whole in the samples where the float is a whole number below this size.
    fn whole_of_float(&mut self, float: Id<Term>, limit: i128) -> Whole {
        let terms = [float, self.graph.constant(limit as f64)];
        let is_whole = Some(self.graph.formula("x == floor(x) and abs(x) < y", &terms));
        Whole { integer: Integer { nearest: float, ..self.integer_of_float(float, [1 - limit, limit - 1]) }, is_whole }
    }

    /// A whole constant that a float's arithmetic would spoil, such as the mask `(1 << 56) - 1`.
    pub(super) fn folded_exactly(&mut self, function: Function, arguments: &[Value]) -> Option<Value> {
        let constant = |value: Value| match value {
            Value::Whole(place) => Some(self.wholes[place]).filter(|own| own.is_whole.is_none())?.integer.constant(),
            Value::Real(term) => self.graph.value(term).and_then(as_integer),
            _ => None,
        };
        let (Add | Sub | Mul | Pow | Mod | FloorDiv | ShiftRight | BitAnd | BitOr | BitXor, &[first, second]) =
            (function, arguments)
        else {
            return None;
        };
        let (x, y) = (constant(first)?, constant(second)?);
        let quotient = || Some(x.checked_div(y)? - i128::from(x % y != 0 && (x < 0) != (y < 0)));
        let exact = match function {
            Add => x + y,
            Sub => x - y,
            Mul => x.checked_mul(y)?,
            Pow => x.checked_pow(y.try_into().ok()?)?,
            Mod => x - quotient()? * y,
            FloorDiv => quotient()?,
            ShiftRight => x.checked_shr(y.try_into().ok()?)?,
            BitAnd => x & y,
            BitOr => x | y,
            _ => x ^ y,
        };
        // Floats keep the sign of a zero, so they do what they can do exactly.
        let needs_integers = matches!(function, BitAnd | BitOr | BitXor) || arguments.iter().any(|one| one.is_whole());
        match as_integer(exact as f64)? == exact {
            true => needs_integers.then(|| self.number(exact as f64)),
            false => Some(self.integer(exact)),
        }
    }

    /// Some argument is whole. None if floats will do as well, or must.
    pub(super) fn call_exactly(&mut self, function: Function, arguments: &[Value]) -> Option<Value> {
        let whole = match (function, arguments) {
            (Positive | Real | Conjugate | Floor | Ceil | Round | Trunc, &[x]) => return Some(x),
            (Min | Max, [first, rest @ ..]) if rest.len() > 1 => {
                return rest.iter().try_fold(*first, |all, &next| self.call(function, &[all, next]).ok());
            }
            (Piecewise, _) if arguments.iter().step_by(2).any(|branch| branch.is_whole()) => {
                let no_branch = self.number(f64::NAN);
                let branch = |rest, pair: &[Value]| self.call(Where, &[pair[1], pair[0], rest]).ok();
                return arguments.rchunks(2).try_fold(no_branch, branch);
            }
            (Fma, _) if arguments.iter().all(|&one| self.as_whole(one).is_some()) => {
                return self.splice(&template::graph("x*y + z"), arguments).ok();
            }
            (Square | Cube | Exp10 | Clamp | Fmin | Fmax | Relu | CopySign, _) => {
                let Meaning::Shorthand(text) = function.row().meaning else { unreachable!("{function:?} is one") };
                return self.splice(&template::graph(text), arguments).ok();
            }
            (Neg | Abs | Sign, &[x]) => {
                let Whole { integer: x, is_whole } = self.as_whole(x)?;
                let integer = match function {
                    Neg => self.integer_negated(x),
                    Abs => self.integer_magnitude(x),
                    _ => {
                        let sign = self.graph.call(Sign, &[x.nearest]);
                        self.integer_of_float(sign, [-1, 1])
                    }
                };
                Whole { integer, is_whole }
            }
            (Where, &[test, yes, no]) if yes.is_whole() || no.is_whole() => self.whole_chosen(test, yes, no)?,
            (BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight, &[x, y]) => {
                // A larger float may have lost its low bits.
                let [x, y] = [x, y].map(|side| self.if_whole(side, self.first_rounded()));
                self.on_two_wholes(function, x, y)?
            }
            (_, &[x, y]) => match [x, y].map(|side| self.as_whole(side)) {
                [Some(x), Some(y)] if is_comparison(function) => return Some(self.wholes_compared(function, x, y)),
                [Some(x), Some(y)] => self.on_two_wholes(function, x, y)?,
                [first, second] => {
                    let is_rounded = |own: &Whole| own.integer.size() > self.first_rounded();
                    let large = first.or(second).filter(|own| self.precision == Precision::F64 && is_rounded(own))?;
                    if !matches!(function, FloorDiv | Mod | Fmod) {
                        return self.beside_a_float(function, [x, y], large, usize::from(first.is_none()));
                    }
                    let [x, y] = [x, y].map(|side| self.if_whole(side, LARGEST));
                    self.on_two_wholes(function, x, y)?
                }
            },
            _ => return None,
        };
        self.settled(function, arguments, whole)
    }

    /// The size from which floats skip whole numbers.
    fn first_rounded(&self) -> i128 {
        (2.0 / self.precision.epsilon()) as i128
    }

    fn all_of(&mut self, conditions: impl IntoIterator<Item = Condition>) -> Condition {
        conditions.into_iter().flatten().reduce(|a, b| if a == b { a } else { self.graph.call(And, &[a, b]) })
    }

    /// Where an integer compares so with zero.
    fn beside_zero(&mut self, function: Function, x: Integer) -> Condition {
        let zero = self.integer_constant(0);
        Some(self.integer_compared(function, x, zero)).filter(|&holds| self.graph.value(holds) != Some(1.0))
    }

    /// Gives a step's result the value that floats have where it is not whole, and their slopes everywhere.
    fn settled(&mut self, function: Function, arguments: &[Value], mut whole: Whole) -> Option<Value> {
        let bounds @ [least, greatest] = whole.integer.bounds;
        if least > LARGEST || greatest < -LARGEST || (self.precision == Precision::F32 && !self.fits_a_lane(bounds)) {
            return None;
        }
        let Whole { integer, is_whole } = &mut whole;
        self.may_lose(Loss::LastBits, integer.size() > self.first_rounded());
        if integer.size() > LARGEST {
            let terms = [integer.nearest, self.graph.constant(LARGEST as f64)];
            let is_in_reach = Some(self.graph.formula("abs(x) < y", &terms));
            *is_whole = self.all_of([*is_whole, is_in_reach]);
            integer.bounds = integer.bounds.map(|end| end.clamp(-LARGEST, LARGEST));
        }
        let floats: SmallVec<[_; 3]> = arguments.iter().map(|&argument| self.real(argument)).collect();
        if let Some(is_whole) = *is_whole {
            let are_whole = arguments.iter().all(|&one| self.as_whole(one).is_some_and(|own| own.is_whole.is_none()));
            let otherwise = match function {
                BitAnd | BitOr | BitXor => self.graph.constant(f64::NAN),
                // Only a divisor of zero is left.
                Mod | Fmod if are_whole => self.graph.constant(f64::NAN),
                FloorDiv if are_whole => self.graph.call(Div, &floats),
                // A large quotient of floats takes a slow path, even where its result is not used.
                Mod | Fmod | FloorDiv => {
                    let dividend = self.graph.formula("where(x, 0, y)", &[is_whole, floats[0]]);
                    self.graph.call(function, &[dividend, floats[1]])
                }
                _ => self.graph.call(function, &floats),
            };
            integer.nearest = self.graph.call(Where, &[is_whole, integer.nearest, otherwise]);
        }
        if self.is_differentiated {
            let terms = [integer.nearest, self.graph.call(function, &floats)];
            integer.nearest = self.graph.formula("along(held(x), y, 1)", &terms);
        }
        Some(self.keep(whole))
    }

    fn on_two_wholes(&mut self, function: Function, first: Whole, second: Whole) -> Option<Whole> {
        let (x, y) = (first.integer, second.integer);
        let (integer, is_defined) = match function {
            Add | Sub => (self.integer_sum(function, x, y), None),
            Mul => (self.integer_product(x, y), None),
            Min | Max => (self.integer_extreme(function, x, y), None),
            BitAnd | BitOr | BitXor => (self.integer_bits(function, x, y), None),
            FloorDiv | Mod => (self.integer_divided(x, y)[usize::from(function == Mod)], self.beside_zero(NotEqual, y)),
            Fmod => (self.integer_fmod(x, y), self.beside_zero(NotEqual, y)),
            Pow | ShiftLeft | ShiftRight if y.bounds[1] >= 0 => {
                let count = if function != Pow && self.fits_a_lane(y.bounds) { y } else { self.capped(y) };
                let integer = match function {
                    Pow => self.exact_power(x, count)?,
                    ShiftLeft => self.exactly_shifted_left(x, count),
                    _ => self.exactly_shifted_right(x, count),
                };
                (integer, self.beside_zero(GreaterOrEqual, y))
            }
            _ => return None,
        };
        let is_scaling = matches!(function, Mul | Pow | ShiftLeft | Min | Max);
        self.may_lose(Loss::Digits, !is_scaling && x.size().max(y.size()) > self.first_rounded());
        Some(Whole { integer, is_whole: self.all_of([first.is_whole, second.is_whole, is_defined]) })
    }

    /// An exponent or a count of at most [`MOST_EXPONENT`], with the same parity. It is arbitrary where that is negative.
    fn capped(&mut self, count: Integer) -> Integer {
        if count.bounds[1] <= MOST_EXPONENT && self.fits_a_lane(count.bounds) {
            return count;
        }
        let most = self.integer_constant(MOST_EXPONENT);
        let parity = self.with_lane(IntAnd, count.low, 1);
        let terms =
            [self.integer_compared(Greater, count, most), self.with_lane(IntOr, parity, MOST_EXPONENT - 1), count.low];
        let low = self.graph.call(Where, &terms);
        match count.bounds {
            [fixed, greatest] if fixed == greatest => self.integer_constant(fixed & 1 | (MOST_EXPONENT - 1)),
            [least, greatest] => {
                self.integer_of_lane(low, [least.clamp(-1, MOST_EXPONENT - 1), greatest.min(MOST_EXPONENT)])
            }
        }
    }

    /// The exponent is [capped](Self::capped). The value is arbitrary where it is negative.
    fn exact_power(&mut self, base: Integer, exponent: Integer) -> Option<Integer> {
        let size = base.size().max(1).saturating_pow(exponent.bounds[1] as u32);
        let bounds = match exponent.constant() {
            // A power of two constants is folded where it can be exact.
            Some(_) if base.constant().is_some() => return None,
            fixed if base.may_be_negative() && fixed.is_none_or(|fixed| fixed % 2 == 1) => [-size, size],
            _ => [0, size],
        };
        // Floats multiply a small power out, and find any other by its logarithm.
        self.may_lose(Loss::LastBits, exponent.constant().is_none_or(|fixed| fixed > 5));
        let estimate = self.graph.call(Pow, &[base.nearest, exponent.nearest]);
        let low = self.low_power(base, exponent, MOST_EXPONENT.count_ones());
        Some(self.integer_near(low, estimate, bounds))
    }

    /// Its value is arbitrary where the count is negative. A count that leaves it past [`LARGEST`] may be cut short.
    fn exactly_shifted_left(&mut self, x: Integer, count: Integer) -> Integer {
        let most = i128::from(LARGEST.ilog2() + 1);
        let bounds = bounds_of_product(x.bounds, count.bounds.map(|end| 1 << end.clamp(0, most)));
        let terms = [x.nearest, count.nearest, self.graph.constant(most as f64)];
        let (low, estimate) = (self.low_shifted_left(x, count), self.graph.formula("x*exp2(min(y, z))", &terms));
        self.integer_near(low, estimate, bounds)
    }

    fn exactly_shifted_right(&mut self, x: Integer, count: Integer) -> Integer {
        if self.fits_a_lane(x.bounds) {
            return self.integer_shifted_right(x, count);
        }
        let one = self.integer_constant(1);
        let power = self.exactly_shifted_left(one, count);
        self.integer_divided(x, power)[0]
    }

    fn whole_chosen(&mut self, test: Value, yes: Value, no: Value) -> Option<Whole> {
        // A constant such as NaN need not make the other branch a float.
        let [yes, no] = [yes, no].map(|branch| match branch {
            Value::Real(term) if self.graph.value(term).is_some() => Some(self.if_whole(branch, 1)),
            _ => self.as_whole(branch),
        });
        let (test, yes, no, always) = (self.real(test), yes?, no?, self.graph.constant(1.0));
        let is_whole = match self.graph.value(test) {
            Some(test) => if test != 0.0 { yes } else { no }.is_whole,
            None => yes.is_whole.or(no.is_whole).map(|_| {
                self.graph.call(Where, &[test, yes.is_whole.unwrap_or(always), no.is_whole.unwrap_or(always)])
            }),
        };
        Some(Whole { integer: self.integer_chosen(test, yes.integer, no.integer), is_whole })
    }

    fn wholes_compared(&mut self, function: Function, x: Whole, y: Whole) -> Value {
        self.may_lose(Loss::Digits, x.integer.size().max(y.integer.size()) > self.first_rounded());
        let exact = self.integer_compared(function, x.integer, y.integer);
        let of_floats = self.graph.call(function, &[x.integer.nearest, y.integer.nearest]);
        let are_whole = self.all_of([x.is_whole, y.is_whole]);
        Value::Truth(are_whole.map_or(exact, |are_whole| self.graph.call(Where, &[are_whole, exact, of_floats])))
    }

    /// A sum or a comparison of a float and the whole number at this place, which no float may hold.
    fn beside_a_float(&mut self, function: Function, both: [Value; 2], large: Whole, place: usize) -> Option<Value> {
        let floats = both.map(|side| self.real(side));
        // A constant that could tie with it would have been whole itself.
        let may_tie = is_comparison(function) && self.graph.value(floats[1 - place]).is_none();
        if !may_tie && !matches!(function, Add | Sub) {
            return None;
        }
        self.may_lose(Loss::LastBits, true);
        let mut rests = [self.graph.constant(0.0); 2];
        rests[place] = self.rest(large);
        let terms = [floats[0], floats[1], self.graph.call(function, &floats), self.graph.call(function, &rests)];
        Some(match may_tie {
            true => Value::Truth(self.graph.formula("where(x == y, f, z)", &terms)),
            false => Value::Real(self.graph.formula("z + f", &terms)),
        })
    }

    /// What the nearest float lacks.
    fn rest(&mut self, Whole { integer: x, is_whole }: Whole) -> Id<Term> {
        let rest = match x.constant() {
            Some(value) => self.graph.constant((value - value as f64 as i128) as f64),
            None => {
                let rounded = self.integer_of_float(x.nearest, [-2 * x.size(), 2 * x.size()]);
                let difference = self.on_lanes(IntSub, x.low, rounded.low);
                self.integer_of_lane(difference, [-self.small(), self.small()]).nearest
            }
        };
        is_whole.map_or(rest, |is_whole| self.graph.formula("where(x, y, 0)", &[is_whole, rest]))
    }

    /// If it is of a whole kind.
    fn as_whole(&mut self, value: Value) -> Option<Whole> {
        match value {
            Value::Whole(place) => Some(self.wholes[place]),
            Value::Truth(term) => Some(self.integer_of_truth(term).into()),
            Value::Real(term) => {
                let is_held = |&own: &i128| self.precision == Precision::F64 || self.fits_a_lane([own; 2]);
                let constant = self.graph.value(term).and_then(as_integer).filter(is_held)?;
                Some(self.integer_constant(constant).into())
            }
            Value::Single(_) | Value::Complex(_) => None,
        }
    }

    /// A float is whole in the samples where it is a whole number below this size.
    fn if_whole(&mut self, value: Value, limit: i128) -> Whole {
        self.as_whole(value).unwrap_or_else(|| {
            let float = self.real(value);
            self.whole_of_float(float, limit)
        })
    }
}

fn is_comparison(function: Function) -> bool {
    matches!(function, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual)
}

fn as_integer(value: f64) -> Option<i128> {
    (value.fract() == 0.0 && value.abs() <= LARGEST as f64).then_some(value as i128)
}
