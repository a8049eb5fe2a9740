//! Exact arithmetic on whole numbers of up to 78 bits, in float64 terms.
//!
//! Each value carries bounds, so one that fits a single float costs no more than a float does.

use crate::function::Function::{self, *};
use crate::list::Id;
use crate::program::{GraphBuilder, Term, template};

const WORD: i128 = 1 << 32;
/// The most that a low part may hold. A sum of two is then exact, and so are its bits and its quotients.
const SMALL: i128 = 1 << 50;
/// The most that an operand may hold.
pub const LARGEST: i128 = 1 << 78;
/// Arithmetic modulo this many bits tells apart any two sums of operands.
const AMPLE_BITS: u32 = 81;

/// The least and the greatest value.
pub type Bounds = [i128; 2];

/// The exact sum of two terms.
#[derive(Clone, Copy)]
pub struct Whole {
    /// A multiple of [`WORD`]. A value within [`SMALL`] has none.
    high: Option<Id<Term>>,
    low: Id<Term>,
    pub bounds: Bounds,
    low_bounds: Bounds,
    /// Whether it may be NaN or infinite instead, which its low part then is.
    pub may_be_missing: bool,
}

fn size([least, greatest]: Bounds) -> i128 {
    least.saturating_abs().max(greatest.saturating_abs())
}

fn is_within(inner: Bounds, outer: Bounds) -> bool {
    outer[0] <= inner[0] && inner[1] <= outer[1]
}

fn hull(a: Bounds, b: Bounds) -> Bounds {
    [a[0].min(b[0]), a[1].max(b[1])]
}

fn signed(bits: u32) -> Bounds {
    [-1 << (bits - 1), (1 << (bits - 1)) - 1]
}

fn bounds_of_product(a: Bounds, b: Bounds) -> Bounds {
    let [first, second] = a.map(|end| b.map(|other| end.saturating_mul(other))).map(|[x, y]| [x.min(y), x.max(y)]);
    hull(first, second)
}

impl Whole {
    /// The bounds are within [`SMALL`].
    pub fn small(term: Id<Term>, bounds: Bounds) -> Self {
        Self { high: None, low: term, bounds, low_bounds: bounds, may_be_missing: false }
    }

    pub fn is_small(self) -> bool {
        self.high.is_none()
    }

    pub fn size(self) -> i128 {
        size(self.bounds)
    }

    pub fn constant(self) -> Option<i128> {
        (self.bounds[0] == self.bounds[1] && !self.may_be_missing).then_some(self.bounds[0])
    }

    pub fn or_missing(mut self, may_be_missing: bool) -> Self {
        self.may_be_missing |= may_be_missing;
        self
    }

    /// A small whole number with the same low 32 bits.
    pub fn low_part(self) -> Self {
        Self::small(self.low, self.low_bounds)
    }

    pub fn may_be_zero(self) -> bool {
        is_within([0, 0], self.bounds)
    }
}

impl GraphBuilder {
    /// A formula of `x`, `y`, `z` and `f`.
    pub(in crate::program) fn formula(&mut self, text: &'static str, inputs: &[Id<Term>]) -> Id<Term> {
        self.splice(&template::graph(text), inputs)
    }

    fn with_constant(&mut self, function: Function, term: Id<Term>, value: f64) -> Id<Term> {
        let constant = self.constant(value);
        self.call(function, &[term, constant])
    }

    pub(super) fn whole_constant(&mut self, value: i128) -> Whole {
        let low = if value.abs() <= SMALL { value } else { value.rem_euclid(WORD) };
        let high = (low != value).then(|| self.constant((value - low) as f64));
        Whole { high, bounds: [value; 2], ..Whole::small(self.constant(low as f64), [low; 2]) }
    }

    pub(super) fn whole_input(&mut self, input: Id<Term>, bits: u32, is_signed: bool) -> Whole {
        let bounds = if is_signed { signed(bits) } else { [0, (1 << bits) - 1] };
        if bits < 64 {
            return Whole::small(input, bounds);
        }
        let high = self.call(HighWord, &[input]);
        let high = if is_signed { high } else { self.formula("where(x < 0, x + 2**64, x)", &[high]) };
        Whole { high: Some(high), bounds, ..Whole::small(self.call(LowWord, &[input]), [0, WORD - 1]) }
    }

    /// From the nearest float, and what that lacks.
    pub(super) fn whole_of_parts(&mut self, nearest: Id<Term>, rest: Id<Term>) -> Whole {
        let nearest = Whole { may_be_missing: true, ..self.whole_of_float(nearest, signed(66)) };
        self.whole_sum(Add, nearest, Whole::small(rest, signed(13)))
    }

    /// The float is a whole number within the bounds.
    pub(super) fn whole_of_float(&mut self, term: Id<Term>, bounds: Bounds) -> Whole {
        match self.value(term).filter(|value| value.is_finite()) {
            Some(value) => self.whole_constant(value as i128),
            None if size(bounds) <= SMALL => Whole::small(term, bounds),
            None => self.carried(Whole::small(term, bounds)),
        }
    }

    /// The nearest float.
    pub(super) fn rounded(&mut self, whole: Whole) -> Id<Term> {
        whole.high.map_or(whole.low, |high| self.call(Add, &[high, whole.low]))
    }

    /// What the nearest float lacks.
    pub(super) fn rest(&mut self, whole: Whole) -> Id<Term> {
        let (high, nearest) = (self.high_part(whole), self.rounded(whole));
        self.formula("(x - z) + y", &[high, whole.low, nearest])
    }

    fn high_part(&mut self, whole: Whole) -> Id<Term> {
        whole.high.unwrap_or_else(|| self.constant(0.0))
    }

    /// With a low part of one unsigned word.
    fn carried(&mut self, whole: Whole) -> Whole {
        if is_within(whole.low_bounds, [0, WORD - 1]) {
            return whole;
        }
        let carry = self.formula("floor(x/2**32)*2**32", &[whole.low]);
        let high = whole.high.map_or(carry, |high| self.call(Add, &[high, carry]));
        Whole { high: Some(high), low: self.call(Sub, &[whole.low, carry]), low_bounds: [0, WORD - 1], ..whole }
    }

    /// Restores the rules for the two parts.
    fn settled(&mut self, whole: Whole) -> Whole {
        if whole.size() <= SMALL {
            Whole { high: None, low: self.rounded(whole), low_bounds: whole.bounds, ..whole }
        } else if size(whole.low_bounds) > SMALL {
            self.carried(whole)
        } else {
            whole
        }
    }

    /// `function` is `Add` or `Sub`.
    pub(super) fn whole_sum(&mut self, function: Function, a: Whole, b: Whole) -> Whole {
        let combine = |a: Bounds, b: Bounds| {
            if function == Add { [a[0] + b[0], a[1] + b[1]] } else { [a[0] - b[1], a[1] - b[0]] }
        };
        let high = match (a.high, b.high) {
            (Some(a), Some(b)) => Some(self.call(function, &[a, b])),
            (None, Some(b)) if function == Sub => Some(self.call(Neg, &[b])),
            (a, b) => a.or(b),
        };
        let low = self.call(function, &[a.low, b.low]);
        self.settled(Whole {
            high,
            low,
            bounds: combine(a.bounds, b.bounds),
            low_bounds: combine(a.low_bounds, b.low_bounds),
            may_be_missing: a.may_be_missing || b.may_be_missing,
        })
    }

    pub(super) fn whole_negated(&mut self, whole: Whole) -> Whole {
        let zero = self.whole_constant(0);
        self.whole_sum(Sub, zero, whole)
    }

    /// `function` is `Less`, `Equal` or another comparison.
    pub(super) fn whole_compared(&mut self, function: Function, a: Whole, b: Whole) -> Id<Term> {
        if a.is_small() && b.is_small() {
            return self.call(function, &[a.low, b.low]);
        }
        // Rounding keeps a difference's sign.
        let difference = self.whole_sum(Sub, a, b);
        let difference = self.rounded(difference);
        self.with_constant(function, difference, 0.0)
    }

    pub(super) fn whole_chosen(&mut self, test: Id<Term>, yes: Whole, no: Whole) -> Whole {
        let highs = [self.high_part(yes), self.high_part(no)];
        Whole {
            high: yes.high.or(no.high).map(|_| self.call(Where, &[test, highs[0], highs[1]])),
            low: self.call(Where, &[test, yes.low, no.low]),
            bounds: hull(yes.bounds, no.bounds),
            low_bounds: hull(yes.low_bounds, no.low_bounds),
            may_be_missing: yes.may_be_missing || no.may_be_missing,
        }
    }

    /// None if it may be too large.
    pub(super) fn whole_product(&mut self, a: Whole, b: Whole) -> Option<Whole> {
        (a.size().saturating_mul(b.size()) <= LARGEST / 4).then(|| self.congruent_product(a, b, AMPLE_BITS))
    }

    /// A number that equals the product in so many of its low bits. It is the product if that is small enough.
    pub(super) fn congruent_product(&mut self, a: Whole, b: Whole, bits: u32) -> Whole {
        let (bounds, may_be_missing) = (bounds_of_product(a.bounds, b.bounds), a.may_be_missing || b.may_be_missing);
        let (mut low, mut low_bounds) =
            (self.call(Mul, &[a.low, b.low]), bounds_of_product(a.low_bounds, b.low_bounds));
        // Multiples of a word, each with a bound on its size.
        let mut highs = Vec::new();
        if size(low_bounds) > SMALL {
            let (error, carry) = (self.product_error(a.low, b.low), self.formula("floor(x/2**32)*2**32", &[low]));
            highs.push((carry, 2.0 * size(low_bounds) as f64));
            low = self.formula("(x - y) + z", &[low, carry, error]);
            low_bounds = [-1, 1].map(|sign| sign * (WORD + (size(low_bounds) >> 52)));
        }
        let parts = |whole: Whole| {
            let high = whole.high.map(|high| (high, (whole.size() + size(whole.low_bounds)) as f64, 32));
            high.into_iter().chain([(whole.low, size(whole.low_bounds) as f64, 0)])
        };
        let mut is_exact = true;
        for ((x, x_size, x_zeros), (y, y_size, y_zeros)) in parts(a).flat_map(|x| parts(b).map(move |y| (x, y))) {
            match x_zeros + y_zeros {
                0 => {}
                zeros if zeros >= bits => is_exact = false,
                _ => {
                    highs.push((self.call(Mul, &[x, y]), x_size * y_size));
                    if x_size * y_size > (WORD * SMALL) as f64 {
                        highs.push((self.product_error(x, y), x_size * y_size * f64::EPSILON));
                    }
                }
            }
        }
        let (mut high, mut reach) = (None, size(low_bounds));
        for (mut term, mut term_size) in highs {
            if term_size > LARGEST as f64 {
                (term, term_size, is_exact) = (self.reduced(term, bits), 2_f64.powi(bits as i32 - 1), false);
            }
            high = Some(high.map_or(term, |sum| self.call(Add, &[sum, term])));
            reach += term_size as i128;
        }
        let bounds = if is_exact { bounds } else { [-reach, reach] };
        self.settled(Whole { high, low, bounds, low_bounds, may_be_missing })
    }

    fn product_error(&mut self, a: Id<Term>, b: Id<Term>) -> Id<Term> {
        self.formula("fma(x, y, -(x*y))", &[a, b])
    }

    /// The nearest to zero of the numbers with the same low bits.
    fn reduced(&mut self, term: Id<Term>, bits: u32) -> Id<Term> {
        let modulus = self.constant(2_f64.powi(bits as i32));
        self.formula("fma(round(x/y), -y, x)", &[term, modulus])
    }

    /// As a signed integer of 32 bits or more would hold it.
    pub(super) fn wrapped(&mut self, whole: Whole, bits: u32) -> Whole {
        const WRAPPED: &str = "fma(floor(fma(x, 1/y, 0.5)), -y, x)";
        let (bounds, modulus) = (signed(bits), self.constant(2_f64.powi(bits as i32)));
        if is_within(whole.bounds, bounds) {
            whole
        } else if bits == 32 {
            Whole::small(self.formula(WRAPPED, &[whole.low, modulus]), bounds)
        } else {
            let whole = self.carried(whole);
            Whole { high: whole.high.map(|high| self.formula(WRAPPED, &[high, modulus])), bounds, ..whole }
        }
    }

    /// A float64 with its low 64 bits.
    pub(super) fn joined(&mut self, whole: Whole) -> Id<Term> {
        let high = self.high_part(whole);
        self.call(JoinedWords, &[high, whole.low])
    }

    /// The quotient, rounded down, and the remainder. Those by zero are as for floats.
    pub(super) fn whole_divided(&mut self, a: Whole, b: Whole) -> [Whole; 2] {
        let [mut quotient, remainder] =
            if b.is_small() { self.divided_by_small(a, b) } else { self.long_division(a, b) };
        if b.may_be_zero() && !quotient.is_small() {
            let [a, b] = [a, b].map(|whole| self.rounded(whole));
            let (is_zero, infinite) = (self.with_constant(Equal, b, 0.0), self.call(Div, &[a, b]));
            quotient = self.whole_chosen(is_zero, Whole::small(infinite, [0, 0]), quotient);
        }
        let quotients =
            b.constant().filter(|&divisor| divisor > 0).map(|divisor| a.bounds.map(|end| end.div_euclid(divisor)));
        let remainders = [(b.bounds[0] + 1).min(0), (b.bounds[1] - 1).max(0)];
        let may_be_missing = a.may_be_missing || b.may_be_missing || b.may_be_zero();
        [(quotient, quotients.unwrap_or([-a.size(), a.size()])), (remainder, remainders)]
            .map(|(whole, bounds)| self.settled(Whole { bounds, may_be_missing, ..whole }))
    }

    fn divided_by_small(&mut self, a: Whole, b: Whole) -> [Whole; 2] {
        let is_fixed = b.constant().is_some_and(|divisor| divisor != 0);
        if let Some(high) = a.high {
            // What a float's quotient leaves over is small, and so exact.
            let nearest = self.rounded(a);
            let most = self.formula(if is_fixed { "round(x*(1/y))" } else { "round(x/y)" }, &[nearest, b.low]);
            let rest = self.formula("fma(z, -f, x) + y", &[high, a.low, most, b.low]);
            let [more, remainder] = self.divided_by_small(Whole::small(rest, [-SMALL, SMALL]), b);
            let most = self.whole_of_float(most, [-2 * a.size(), 2 * a.size()]);
            return [self.whole_sum(Add, most, Whole::small(more.low, signed(32))), remainder];
        }
        // Half a step keeps the product with the reciprocal on the right side of each whole number.
        let quotient =
            self.formula(if is_fixed { "floor(fma(x, 1/y, abs(0.5/y)))" } else { "floor(x/y)" }, &[a.low, b.low]);
        let remainder = self.formula("fma(z, -y, x)", &[a.low, b.low, quotient]);
        [Whole::small(quotient, [-a.size(), a.size()]), Whole::small(remainder, [-b.size(), b.size()])]
    }

    /// Two quotients of floats leave at most half of the divisor, with either sign.
    fn long_division(&mut self, a: Whole, b: Whole) -> [Whole; 2] {
        let (mut quotient, mut remainder, divisor) = (self.whole_constant(0), a, self.rounded(b));
        for most in [2 * a.size(), a.size() / SMALL + 2] {
            let dividend = self.rounded(remainder);
            let step = self.formula("round(x/y)", &[dividend, divisor]);
            let step = self.whole_of_float(step, [-most, most]);
            let taken = self.congruent_product(step, b, AMPLE_BITS);
            remainder = self.whole_sum(Sub, remainder, taken);
            remainder = self.wrapped(remainder, AMPLE_BITS);
            quotient = self.whole_sum(Add, quotient, step);
        }
        let (left, mended) = (self.rounded(remainder), self.whole_sum(Add, remainder, b));
        let is_over = self.formula("x*y < 0", &[left, divisor]);
        [self.whole_sum(Sub, quotient, Whole::small(is_over, [0, 1])), self.whole_chosen(is_over, mended, remainder)]
    }

    /// `function` is `BitAnd`, `BitOr` or `BitXor`.
    pub(super) fn whole_bits(&mut self, function: Function, a: Whole, b: Whole) -> Whole {
        let bits = 129 - a.size().max(b.size()).leading_zeros();
        let unsigned = |whole: Whole| (whole.bounds[0] >= 0).then_some(whole.bounds[1]);
        let both =
            self.whole_and(a, b, [a, b].into_iter().filter_map(unsigned).min().map_or(signed(bits), |most| [0, most]));
        let either = match function {
            BitAnd => return both,
            BitOr => a,
            _ => self.whole_sum(Sub, a, both),
        };
        let only_second = self.whole_sum(Sub, b, both);
        let sum = self.whole_sum(Add, either, only_second);
        let bounds = if unsigned(a).and(unsigned(b)).is_some() { [0, signed(bits)[1]] } else { signed(bits) };
        self.settled(Whole { bounds, ..sum })
    }

    fn whole_and(&mut self, a: Whole, b: Whole, bounds: Bounds) -> Whole {
        let mut both = if (a.is_small() && b.is_small()) || is_within(bounds, [0, WORD - 1]) {
            Whole::small(self.call(AndOfSmall, &[a.low, b.low]), bounds)
        } else {
            let (a, b) = (self.carried(a), self.carried(b));
            let highs = [self.high_part(a), self.high_part(b)];
            let high = self.formula("and_of_small(x/2**32, y/2**32)*2**32", &highs);
            Whole { high: Some(high), bounds, ..Whole::small(self.call(AndOfSmall, &[a.low, b.low]), [0, WORD - 1]) }
        };
        if a.may_be_missing || b.may_be_missing {
            both.low = self.formula("x + 0*floor(y + z)", &[both.low, a.low, b.low]);
            both.may_be_missing = true;
        }
        self.settled(both)
    }
}
