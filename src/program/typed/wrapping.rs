//! NumPy's rules for integers: each result keeps only the low bits that its type has.

use super::Typer;
use super::integer::{Integer, bounds_of_product, is_within};
use crate::function::Function::{self, *};
use crate::list::Id;
use crate::program::Term;
use crate::program::nodes::Type;

/// An integer of some type.
#[derive(Clone, Copy)]
pub struct Wrapped {
    pub value: Integer,
    /// A lane whose bits above the type's are arbitrary. Sums, products and stores need no more, and so a chain of
    /// them wraps only once.
    pub congruent: Id<Term>,
}

impl From<Integer> for Wrapped {
    fn from(value: Integer) -> Self {
        Self { value, congruent: value.low }
    }
}

impl Typer {
    /// The value of a type that has the low bits of a lane.
    fn wrapped(&mut self, congruent: Id<Term>, dtype: Type) -> Wrapped {
        let range @ [least, greatest] = dtype.range();
        let low = if dtype.bits() == self.lane_bits() {
            congruent
        } else if dtype.is_signed() {
            let kept = self.with_lane(IntAnd, congruent, greatest - least);
            let raised = self.with_lane(IntXor, kept, -least);
            self.with_lane(IntAdd, raised, least)
        } else {
            self.with_lane(IntAnd, congruent, greatest)
        };
        Wrapped { value: self.integer_of_lane(low, range), congruent }
    }

    /// An exact result, as a type holds it.
    pub(super) fn fitted(&mut self, exact: Integer, dtype: Type) -> Wrapped {
        if is_within(exact.bounds, dtype.range()) { exact.into() } else { self.wrapped(exact.low, dtype) }
    }

    /// A float's whole part. Out of range, C leaves the result open, and this is what NumPy gives on x86.
    pub(super) fn truncated(&mut self, float: Id<Term>, dtype: Type) -> Wrapped {
        let least: i128 = if is_within(dtype.range(), Type::I32.range()) { -1 << 31 } else { -1 << 63 };
        let end = (-least).max(dtype.range()[1] + 1);
        let terms = [float, self.graph.constant(least as f64), self.graph.constant(end as f64)];
        let text =
            if dtype == Type::U64 { "where(x > y, trunc(min(x, z)), y)" } else { "where(abs(x) < z, trunc(x), y)" };
        let whole = self.graph.formula(text, &terms);
        let exact = self.integer_of_float(whole, [least, if dtype == Type::U64 { end } else { end - 1 }]);
        self.fitted(exact, dtype)
    }

    /// The function takes integers of this type and gives one.
    pub(super) fn call_wrapping(&mut self, function: Function, operands: &[Wrapped], dtype: Type) -> Wrapped {
        let (first, second) = (operands[0], operands[operands.len().min(2) - 1]);
        let (x, y) = (first.value, second.value);
        let [zero, one, all_ones] = [0, 1, dtype.wrap(-1)].map(|value| self.integer_constant(value));
        let exact = match function {
            Positive | Real | Conjugate | Floor | Ceil | Trunc | Round => return first,
            Imaginary | Zeros => zero,
            Ones => one,
            Neg => return self.call_wrapping(Sub, &[zero.into(), first], dtype),
            Invert => return self.call_wrapping(BitXor, &[first, all_ones.into()], dtype),
            Add | Sub => match self.integer_sum(function, x, y) {
                exact if is_within(exact.bounds, dtype.range()) => exact,
                _ => {
                    let low =
                        self.on_lanes(if function == Add { IntAdd } else { IntSub }, first.congruent, second.congruent);
                    return self.wrapped(low, dtype);
                }
            },
            Mul | Square if is_within(bounds_of_product(x.bounds, y.bounds), dtype.range()) => {
                self.integer_product(x, y)
            }
            Mul | Square => {
                // The product of the low words has the low bits of any narrow type.
                let low = match self.lane_bits() {
                    64 if dtype.bits() < 64 => self.on_lanes(IntMulWords, first.congruent, second.congruent),
                    _ => {
                        self.low_product(Integer { low: first.congruent, ..x }, Integer { low: second.congruent, ..y })
                    }
                };
                return self.wrapped(low, dtype);
            }
            Pow => return self.wrapping_power(x, y, dtype),
            ShiftLeft => {
                let low = self.low_shifted_left(x, y);
                match y.constant() {
                    Some(count @ 0..64) if is_within(x.bounds.map(|end| end << count), dtype.range()) => {
                        self.integer_of_lane(low, x.bounds.map(|end| end << count))
                    }
                    _ => return self.wrapped(low, dtype),
                }
            }
            ShiftRight => self.integer_shifted_right(x, y),
            BitAnd | BitOr | BitXor => self.integer_bits(function, x, y),
            Abs => self.integer_magnitude(x),
            Sign => {
                let least = self.integer_constant(dtype.range()[0].max(-1));
                return self.call_wrapping(Clamp, &[first, least.into(), one.into()], dtype);
            }
            Min | Fmin => self.integer_extreme(Min, x, y),
            Max | Fmax => self.integer_extreme(Max, x, y),
            Clamp => {
                let raised = self.integer_extreme(Max, x, y);
                self.integer_extreme(Min, raised, operands[2].value)
            }
            FloorDiv | Mod | Fmod if y.constant() == Some(0) => zero,
            FloorDiv | Mod | Fmod => {
                let result = match function {
                    Fmod => self.integer_fmod(x, y),
                    _ => self.integer_divided(x, y)[usize::from(function == Mod)],
                };
                let is_by_zero = y.may_be_zero().then(|| self.integer_compared(Equal, y, zero));
                is_by_zero.map_or(result, |is_by_zero| self.integer_chosen(is_by_zero, zero, result))
            }
            _ => unreachable!("{function:?} takes no integers"),
        };
        self.fitted(exact, dtype)
    }

    /// A negative exponent gives the whole part of the fraction.
    fn wrapping_power(&mut self, base: Integer, exponent: Integer, dtype: Type) -> Wrapped {
        let low = self.low_power(base, exponent, dtype.bits());
        let power = self.wrapped(low, dtype);
        if !exponent.may_be_negative() {
            return power;
        }
        let is_fraction = self.graph.formula("x < 0 and abs(y) != 1", &[exponent.nearest, base.nearest]);
        let zero = self.integer_constant(0);
        self.integer_chosen(is_fraction, zero, power.value).into()
    }
}
