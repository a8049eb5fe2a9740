//! Exact arithmetic on integer lanes.
//!
//! A lane holds an integer's low bits. The nearest float tells apart the integers that share those, so the two together
//! are exact well past the lane's width. Every integer has both terms, and lowering drops the one that nothing uses.
//! It also has bounds, which pick the cheapest way to do each step.

use super::Typer;
use crate::function::Function::{self, *};
use crate::list::Id;
use crate::math::Precision;
use crate::program::Term;

/// The least and the greatest value.
pub type Bounds = [i128; 2];

#[derive(Clone, Copy)]
pub struct Integer {
    /// A lane with its low bits, in two's complement.
    pub low: Id<Term>,
    /// The nearest float. A zero is positive.
    pub nearest: Id<Term>,
    pub bounds: Bounds,
}

impl Integer {
    /// A bound on its absolute value.
    pub fn size(self) -> i128 {
        size(self.bounds)
    }

    pub fn constant(self) -> Option<i128> {
        (self.bounds[0] == self.bounds[1]).then_some(self.bounds[0])
    }

    pub fn may_be_negative(self) -> bool {
        self.bounds[0] < 0
    }

    pub fn may_be_zero(self) -> bool {
        is_within([0, 0], self.bounds)
    }
}

fn size([least, greatest]: Bounds) -> i128 {
    least.saturating_abs().max(greatest.saturating_abs())
}

pub fn is_within(inner: Bounds, outer: Bounds) -> bool {
    outer[0] <= inner[0] && inner[1] <= outer[1]
}

pub fn hull(a: Bounds, b: Bounds) -> Bounds {
    [a[0].min(b[0]), a[1].max(b[1])]
}

pub fn signed(bits: u32) -> Bounds {
    [-1 << (bits - 1), (1 << (bits - 1)) - 1]
}

pub fn unsigned(bits: u32) -> Bounds {
    [0, (1 << bits) - 1]
}

pub fn bounds_of_product(a: Bounds, b: Bounds) -> Bounds {
    let [first, second] = a.map(|end| b.map(|other| end.saturating_mul(other))).map(|[x, y]| [x.min(y), x.max(y)]);
    hull(first, second)
}

/// The exponent of a power of two.
fn exact_log2(value: i128) -> Option<u32> {
    (value > 0 && value & (value - 1) == 0).then(|| value.ilog2())
}

impl Typer {
    pub(super) fn lane_bits(&self) -> u32 {
        self.precision.bits()
    }

    /// The size up to which floats hold integers and their quotients exactly, and convert them in two instructions.
    pub(super) fn small(&self) -> i128 {
        (0.25 / self.precision.epsilon()) as i128
    }

    /// Whether a lane alone tells the value, as a signed integer or as an unsigned one.
    pub(super) fn fits_a_lane(&self, bounds: Bounds) -> bool {
        is_within(bounds, signed(self.lane_bits())) || is_within(bounds, unsigned(self.lane_bits()))
    }

    /// A lane with the low bits of this value.
    pub(super) fn lane(&mut self, value: i128) -> Id<Term> {
        self.graph.leaf(Term::Integer(self.precision.either((value as i32).into(), value as i64)))
    }

    /// `function` takes two lanes and gives one.
    pub(super) fn on_lanes(&mut self, function: Function, x: Id<Term>, y: Id<Term>) -> Id<Term> {
        let (Term::Integer(x_value), Term::Integer(y_value)) = (self.graph.terms[x], self.graph.terms[y]) else {
            return self.graph.call(function, &[x, y]);
        };
        // A shift to the right must not see the copies of a narrow lane's sign.
        let operands = [x_value, y_value, x_value].map(|value| value as u64 & unsigned(self.lane_bits())[1] as u64);
        self.lane((function.core().exact)(operands.map(f64::from_bits)).to_bits().into())
    }

    pub(super) fn with_lane(&mut self, function: Function, x: Id<Term>, constant: i128) -> Id<Term> {
        let y = self.lane(constant);
        self.on_lanes(function, x, y)
    }

    /// Flipping the top bit maps signed integers to unsigned ones in the same order, and back.
    fn top_flipped(&mut self, lane: Id<Term>) -> Id<Term> {
        self.with_lane(IntXor, lane, 1 << (self.lane_bits() - 1))
    }

    /// The least difference between two integers that have the same lane.
    fn lane_period(&mut self) -> Id<Term> {
        self.graph.constant((1_i128 << self.lane_bits()) as f64)
    }

    /// The lane as an unsigned integer, less its low word.
    fn unsigned_high_word(&mut self, lane: Id<Term>) -> Id<Term> {
        let terms = [self.top_flipped(lane), self.lane_period()];
        self.graph.formula("high_word(x) + y/2", &terms)
    }

    /// An integer whose bounds fit a lane, less its low word. A float holds that exactly.
    fn high_word(&mut self, lane: Id<Term>, bounds: Bounds) -> Id<Term> {
        let is_signed = is_within(bounds, signed(self.lane_bits()));
        if is_signed { self.graph.call(HighWord, &[lane]) } else { self.unsigned_high_word(lane) }
    }

    pub(super) fn integer_constant(&mut self, value: i128) -> Integer {
        Integer { low: self.lane(value), nearest: self.graph.constant(value as f64), bounds: [value; 2] }
    }

    /// The bounds fit a lane.
    pub(super) fn integer_of_lane(&mut self, low: Id<Term>, bounds: Bounds) -> Integer {
        let is_signed = is_within(bounds, signed(self.lane_bits()));
        let nearest = match self.graph.terms[low] {
            _ if bounds[0] == bounds[1] => return self.integer_constant(bounds[0]),
            Term::Integer(value) if is_signed => return self.integer_constant(value.into()),
            Term::Integer(value) => return self.integer_constant(i128::from(value) & unsigned(self.lane_bits())[1]),
            _ if size(bounds) <= self.small() || (is_signed && self.precision == Precision::F32) => {
                self.graph.call(IntToFloat, &[low])
            }
            _ => {
                let high = self.high_word(low, bounds);
                self.graph.formula("x + low_word(y)", &[high, low])
            }
        };
        Integer { low, nearest, bounds }
    }

    /// The integer with these low bits that is closest to the estimate.
    pub(super) fn integer_near(&mut self, low: Id<Term>, estimate: Id<Term>, bounds: Bounds) -> Integer {
        if self.fits_a_lane(bounds) {
            return self.integer_of_lane(low, bounds);
        }
        // Bounds that have saturated are equal too.
        if bounds[0] == bounds[1] && size(bounds) < i128::MAX {
            return self.integer_constant(bounds[0]);
        }
        let terms = [low, estimate, self.lane_period()];
        let nearest = self.graph.formula("fma(round((y - high_word(x))/z), z, high_word(x)) + low_word(x)", &terms);
        Integer { low, nearest, bounds }
    }

    /// Its value is arbitrary where the float is not a whole number within the bounds.
    pub(super) fn integer_of_float(&mut self, float: Id<Term>, bounds: Bounds) -> Integer {
        if let Some(value) = self.graph.value(float) {
            return self.integer_constant((value as i128).clamp(bounds[0], bounds[1]));
        }
        let (word, period) = (1 << (self.lane_bits() / 2), self.lane_period());
        let low = if size(bounds) <= self.small() {
            self.graph.call(FloatToInt, &[float])
        } else {
            let is_huge = size(bounds) > word * self.small();
            let reduced = if is_huge { self.graph.formula("fma(round(x/y), -y, x)", &[float, period]) } else { float };
            let terms = [reduced, self.graph.constant(word as f64)];
            self.graph.formula("high = round(x/y)*y; joined_words(high, x - high)", &terms)
        };
        Integer { low, nearest: self.graph.formula("x + 0", &[float]), bounds }
    }

    pub(super) fn integer_of_truth(&mut self, truth: Id<Term>) -> Integer {
        if let Some(value) = self.graph.value(truth) {
            return self.integer_constant(value as i128);
        }
        // The top three bits of the float 1 are 001.
        let low = self.with_lane(IntShiftRight, truth, (self.lane_bits() - 3).into());
        Integer { low, nearest: truth, bounds: [0, 1] }
    }

    /// The same integer, now known to lie within these bounds.
    pub(super) fn integer_within(&mut self, x: Integer, bounds: Bounds) -> Integer {
        if self.fits_a_lane(bounds) { self.integer_of_lane(x.low, bounds) } else { Integer { bounds, ..x } }
    }

    /// `function` is `Add` or `Sub`.
    pub(super) fn integer_sum(&mut self, function: Function, x: Integer, y: Integer) -> Integer {
        let ([a, b], [c, d]) = (x.bounds, y.bounds);
        let (on_lanes, bounds) = match function {
            Add => (IntAdd, [a.saturating_add(c), b.saturating_add(d)]),
            _ => (IntSub, [a.saturating_sub(d), b.saturating_sub(c)]),
        };
        let (low, estimate) =
            (self.on_lanes(on_lanes, x.low, y.low), self.graph.call(function, &[x.nearest, y.nearest]));
        self.integer_near(low, estimate, bounds)
    }

    pub(super) fn integer_negated(&mut self, x: Integer) -> Integer {
        let zero = self.integer_constant(0);
        self.integer_sum(Sub, zero, x)
    }

    pub(super) fn integer_magnitude(&mut self, x: Integer) -> Integer {
        if !x.may_be_negative() {
            return x;
        }
        let (zero, negated) = (self.integer_constant(0), self.integer_negated(x));
        let is_negative = self.integer_compared(Less, x, zero);
        let magnitude = self.integer_chosen(is_negative, negated, x);
        self.integer_within(magnitude, [0, x.size()])
    }

    /// The low bits of a product. Below AVX-512, a full one of 64 bits takes eight instructions.
    pub(super) fn low_product(&mut self, x: Integer, y: Integer) -> Id<Term> {
        for (factor, other) in [(x, y), (y, x)] {
            match factor.constant().and_then(exact_log2) {
                Some(0) => return other.low,
                Some(count) if count < self.lane_bits() => {
                    return self.with_lane(IntShiftLeft, other.low, count.into());
                }
                _ => {}
            }
        }
        let are_words = self.precision == Precision::F64 && is_within(hull(x.bounds, y.bounds), signed(32));
        self.on_lanes(if are_words { IntMulWords } else { IntMul }, x.low, y.low)
    }

    pub(super) fn integer_product(&mut self, x: Integer, y: Integer) -> Integer {
        let (low, estimate) = (self.low_product(x, y), self.graph.call(Mul, &[x.nearest, y.nearest]));
        self.integer_near(low, estimate, bounds_of_product(x.bounds, y.bounds))
    }

    /// The low bits of a power. Only so many low bits of the exponent count, unless it is a constant.
    pub(super) fn low_power(&mut self, base: Integer, exponent: Integer, most_bits: u32) -> Id<Term> {
        let fixed = exponent.constant().filter(|&exponent| exponent >= 0);
        let bits = if exponent.may_be_negative() { most_bits } else { i128::BITS - exponent.size().leading_zeros() };
        let (mut power, mut square) = (self.integer_constant(1), base);
        for bit in 0..if fixed.is_some() { bits } else { bits.min(most_bits) } {
            let more = self.integer_product(power, square);
            power = match fixed {
                Some(exponent) if exponent >> bit & 1 == 0 => power,
                Some(_) => more,
                None => {
                    let terms = [self.with_lane(IntAnd, exponent.low, 1 << bit), self.lane(0)];
                    let is_clear = self.graph.call(IntEqual, &terms);
                    self.integer_chosen(is_clear, power, more)
                }
            };
            square = self.integer_product(square, square);
        }
        power.low
    }

    /// `function` is any comparison.
    pub(super) fn integer_compared(&mut self, function: Function, x: Integer, y: Integer) -> Id<Term> {
        let both = hull(x.bounds, y.bounds);
        let ([a, b], [c, d]) = (x.bounds, y.bounds);
        let opposite = match function {
            Greater => return self.integer_compared(Less, y, x),
            Less if b < c || a >= d => return self.graph.constant(f64::from(b < c)),
            Equal if b < c || a > d || both[0] == both[1] => return self.graph.constant(f64::from(both[0] == both[1])),
            Less if is_within(both, signed(self.lane_bits())) => return self.graph.call(IntLess, &[x.low, y.low]),
            Less if self.fits_a_lane(both) => {
                let terms = [x.low, y.low].map(|low| self.top_flipped(low));
                return self.graph.call(IntLess, &terms);
            }
            // Rounding keeps the order. Two integers that it makes equal are close, so their difference fits a lane.
            Less => {
                let terms = [x.nearest, y.nearest, self.on_lanes(IntSub, x.low, y.low), self.lane(0)];
                return self.graph.formula("x < y or (x == y and int_less(z, f))", &terms);
            }
            Equal if self.fits_a_lane(both) => return self.graph.call(IntEqual, &[x.low, y.low]),
            Equal => return self.graph.formula("x == y and int_equal(z, f)", &[x.nearest, y.nearest, x.low, y.low]),
            LessOrEqual => Greater,
            GreaterOrEqual => Less,
            _ => Equal,
        };
        let fails = self.integer_compared(opposite, x, y);
        self.graph.call(Not, &[fails])
    }

    pub(super) fn integer_chosen(&mut self, test: Id<Term>, yes: Integer, no: Integer) -> Integer {
        if let Some(test) = self.graph.value(test) {
            return if test != 0.0 { yes } else { no };
        }
        let low = self.graph.call(Where, &[test, yes.low, no.low]);
        let chosen = Integer { low, nearest: self.graph.call(Where, &[test, yes.nearest, no.nearest]), ..yes };
        self.integer_within(chosen, hull(yes.bounds, no.bounds))
    }

    /// `function` is `Min` or `Max`.
    pub(super) fn integer_extreme(&mut self, function: Function, x: Integer, y: Integer) -> Integer {
        let takes_second = self.integer_compared(if function == Min { Greater } else { Less }, x, y);
        let chosen = self.integer_chosen(takes_second, y, x);
        let pick = if function == Min { i128::min } else { i128::max };
        self.integer_within(chosen, [0, 1].map(|end| pick(x.bounds[end], y.bounds[end])))
    }

    /// `function` is `BitAnd`, `BitOr` or `BitXor`.
    pub(super) fn integer_bits(&mut self, function: Function, x: Integer, y: Integer) -> Integer {
        let on_lanes = match function {
            BitAnd => IntAnd,
            BitOr => IntOr,
            _ => IntXor,
        };
        let [least, greatest] = hull(x.bounds, y.bounds);
        let bits = i128::BITS - greatest.max(!least).max(0).leading_zeros();
        let least_mask = [x, y].into_iter().filter(|side| !side.may_be_negative()).map(Integer::size).min();
        let bounds = match least_mask {
            Some(mask) if function == BitAnd => [0, mask],
            _ if least >= 0 => unsigned(bits),
            _ => signed(bits + 1),
        };
        let low = self.on_lanes(on_lanes, x.low, y.low);
        if self.fits_a_lane(bounds) {
            return self.integer_of_lane(low, bounds);
        }
        let [x_upper, y_upper] = [x, y].map(|side| self.upper_lane(side));
        let terms = [self.on_lanes(on_lanes, x_upper, y_upper), self.lane_period(), self.unsigned_high_word(low)];
        let estimate = self.graph.formula("fma(int_to_float(x), y, z)", &terms);
        self.integer_near(low, estimate, bounds)
    }

    /// The bits above those of its lane.
    fn upper_lane(&mut self, x: Integer) -> Id<Term> {
        if let Some(value) = x.constant() {
            return self.lane(value >> self.lane_bits());
        }
        let terms = [x.nearest, self.unsigned_high_word(x.low), self.lane_period()];
        self.graph.formula("float_to_int((x - y)/z)", &terms)
    }

    /// A count that the lanes can shift by, and, if it may not be the given one, where it is.
    fn shift_count(&mut self, count: Integer) -> (Id<Term>, Option<Id<Term>>) {
        let most = i128::from(self.lane_bits() - 1);
        match count.constant() {
            _ if is_within(count.bounds, [0, most]) => (count.low, None),
            Some(_) => (self.lane(most), Some(self.graph.constant(0.0))),
            None => {
                let [kept, most] = [self.with_lane(IntAnd, count.low, most), self.lane(most)];
                let is_kept = self.graph.call(IntEqual, &[kept, count.low]);
                (self.graph.call(Where, &[is_kept, kept, most]), Some(is_kept))
            }
        }
    }

    fn zero_unless(&mut self, test: Option<Id<Term>>, lane: Id<Term>) -> Id<Term> {
        let zero = self.lane(0);
        test.map_or(lane, |test| self.graph.call(Where, &[test, lane, zero]))
    }

    /// The low bits of `x << count`. The count fits a lane, and a negative one shifts everything out.
    pub(super) fn low_shifted_left(&mut self, x: Integer, count: Integer) -> Id<Term> {
        let (count, is_kept) = self.shift_count(count);
        let shifted = self.on_lanes(IntShiftLeft, x.low, count);
        self.zero_unless(is_kept, shifted)
    }

    /// Both fit a lane. A negative count shifts everything out.
    pub(super) fn integer_shifted_right(&mut self, x: Integer, count: Integer) -> Integer {
        let bounds = match count.constant() {
            Some(count @ 0..128) => x.bounds.map(|end| end >> count),
            _ => hull(x.bounds, [0, 0]),
        };
        let (count, is_kept) = self.shift_count(count);
        let low = if x.may_be_negative() {
            // AVX2 cannot shift copies of the sign into 64 bits, so an offset makes the integer positive meanwhile.
            let zero = self.lane(0);
            let [shifted, offset] = [x.low, zero].map(|lane| {
                let raised = self.top_flipped(lane);
                self.on_lanes(IntShiftRight, raised, count)
            });
            self.on_lanes(IntSub, shifted, offset)
        } else {
            let shifted = self.on_lanes(IntShiftRight, x.low, count);
            self.zero_unless(is_kept.filter(|_| !is_within(x.bounds, signed(self.lane_bits()))), shifted)
        };
        self.integer_of_lane(low, bounds)
    }

    /// The quotient, rounded down, and the remainder. Both are arbitrary where the divisor is zero.
    pub(super) fn integer_divided(&mut self, x: Integer, y: Integer) -> [Integer; 2] {
        if let Some(count) = y.constant().and_then(exact_log2).filter(|_| self.fits_a_lane(hull(x.bounds, y.bounds))) {
            let [count, mask] = [count.into(), y.size() - 1].map(|value| self.integer_constant(value));
            return [self.integer_shifted_right(x, count), self.integer_bits(BitAnd, x, mask)];
        }
        let quotients = match y.constant() {
            Some(divisor @ 1..) => x.bounds.map(|end| end.div_euclid(divisor)),
            _ if x.may_be_negative() || y.may_be_negative() => [-x.size(), x.size()],
            _ => [0, x.size()],
        };
        let remainders = [(y.bounds[0] + 1).min(0), (y.bounds[1] - 1).max(0)];
        let is_small = |typer: &Self, x: Integer| x.size().max(y.size()) <= typer.small();
        if is_small(self, x) {
            // Half a step keeps the product with the reciprocal on the right side of each whole number.
            let text = if y.constant().is_some() { "floor(fma(x, 1/y, abs(0.5/y)))" } else { "floor(x/y)" };
            let quotient = self.graph.formula(text, &[x.nearest, y.nearest]);
            let remainder = self.graph.formula("fma(z, -y, x)", &[x.nearest, y.nearest, quotient]);
            return [self.integer_of_float(quotient, quotients), self.integer_of_float(remainder, remainders)];
        }
        let [most, rest] = self.roughly_divided(x, y);
        let [more, remainder] = if is_small(self, rest) {
            self.integer_divided(rest, y)
        } else {
            // A second step leaves less than the divisor, with either sign.
            let [more, rest] = self.roughly_divided(rest, y);
            let is_over = self.graph.formula("x*y < 0", &[rest.nearest, y.nearest]);
            let (excess, mended) = (self.integer_of_truth(is_over), self.integer_sum(Add, rest, y));
            let remainder = self.integer_chosen(is_over, mended, rest);
            [self.integer_sum(Sub, more, excess), self.integer_within(remainder, remainders)]
        };
        let quotient = self.integer_sum(Add, most, more);
        [self.integer_within(quotient, quotients), remainder]
    }

    /// The quotient of the nearest floats, and exactly what that leaves over.
    fn roughly_divided(&mut self, x: Integer, y: Integer) -> [Integer; 2] {
        let text = if y.constant().is_some() { "round(x*(1/y))" } else { "round(x/y)" };
        let (estimate, most) = (self.graph.formula(text, &[x.nearest, y.nearest]), 2 * x.size());
        let most = most / y.constant().map_or(1, |divisor| divisor.abs().max(1)) + 1;
        let quotient = self.integer_of_float(estimate, [-most, most]);
        let most = y.size() / 2 + x.size() / self.small() + 2;
        if self.fits_a_lane(x.bounds) && y.size() <= self.small() {
            // Both steps have small results, and so are exact in floats.
            let terms = [self.high_word(x.low, x.bounds), y.nearest, estimate, x.low];
            let rest = self.graph.formula("fma(z, -y, x) + low_word(f)", &terms);
            return [quotient, self.integer_of_float(rest, [-most, most])];
        }
        let (taken, rest) =
            (self.low_product(quotient, y), self.graph.formula("fma(z, -y, x)", &[x.nearest, y.nearest, estimate]));
        let low = self.on_lanes(IntSub, x.low, taken);
        [quotient, self.integer_near(low, rest, [-most, most])]
    }

    /// The remainder that has the dividend's sign.
    pub(super) fn integer_fmod(&mut self, x: Integer, y: Integer) -> Integer {
        let [x_size, y_size] = [x, y].map(|side| self.integer_magnitude(side));
        let [_, remainder] = self.integer_divided(x_size, y_size);
        if !x.may_be_negative() {
            return remainder;
        }
        let (zero, negated) = (self.integer_constant(0), self.integer_negated(remainder));
        let is_negative = self.integer_compared(Less, x, zero);
        self.integer_chosen(is_negative, negated, remainder)
    }
}
