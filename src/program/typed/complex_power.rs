//! Complex powers.
//!
//! In `exp(w*log(z))` the logarithm's rounding is magnified by the exponent, and the result's by the product. So both are
//! worked out to twice the precision, as pairs of a float and what it lacks.

use super::complex::Pair;
use super::complex_formulas::EXP;
use super::{Typer, Value};
use crate::error::Result;
use crate::function::Function::{Neg, Where};
use crate::list::Id;
use crate::math::Precision;
use crate::program::{Term, template};

const SUM: &str = "s = x + u; t = s - x; r = (x - (s - t)) + (u - t) + (y + v); h = s + r; h; r - (h - s)";
const PRODUCT: &str = "p = x*u; r = fma(x, u, -p) + fma(x, v, y*u); h = p + r; h; r - (h - p)";
const QUOTIENT: &str = "q = x/u; r = (fma(-q, u, x) + fma(-q, v, y))/u; h = q + r; h; r - (h - q)";

const THIRD: [f64; 2] = [1.0 / 3.0, 1.850_371_707_708_594e-17];
const LN_2: [f64; 2] = [std::f64::consts::LN_2, 2.319_046_813_846_299_6e-17];
const HALF_PI: [f64; 2] = [std::f64::consts::FRAC_PI_2, 6.123_233_995_736_766e-17];
/// Of 1, 2, 3 and 4 quarters.
const ARCTANGENTS: [[f64; 2]; 4] = [
    [0.244_978_663_126_864_14, 1.069_875_561_873_445_1e-17],
    [0.463_647_609_000_806_1, 2.269_877_745_296_168_7e-17],
    [0.643_501_108_793_284_4, 1.583_478_505_144_428_6e-17],
    [std::f64::consts::FRAC_PI_4, 3.061_616_997_868_383e-17],
];

impl Typer {
    pub(super) fn power(&mut self, z: Pair, w: Pair) -> Result<Pair> {
        // Products and roots are quicker, while their errors stay within the bound.
        let formula = match self.graph.value(w[0]).filter(|_| self.is_zero(w[1])) {
            Some(exponent @ 2.0..=8.0) if exponent.fract() == 0.0 => return Ok(self.multiplied_out(z, exponent as u32)),
            Some(0.0) => "1",
            Some(1.0) => "x",
            Some(0.5) => "sqrt(x)",
            Some(1.5) => "x*sqrt(x)",
            Some(-0.5) => "1/sqrt(x)",
            Some(-1.0) => return self.reciprocal(z),
            Some(-2.0) => "(1/x)**2",
            Some(-3.0) => "(1/x)**3",
            exponent => {
                let mut value = self.any_power(z, w);
                if let Some(whole) = exponent.filter(|exponent| exponent.fract() == 0.0 && exponent.abs() < 100.0) {
                    value = self.exact_on_axes(value, z, whole)?;
                }
                return self.with_slopes(
                    value,
                    &["where(y == 0, 0, y*x**(y - 1))", "where(f == 0, 0, f*log(x))"],
                    [z, w],
                );
            }
        };
        self.splice(&template::graph(formula), &[Value::Complex(z)]).map(|value| self.pair(value))
    }

    /// As in NumPy, a part that is zero has the sign of the limit, which it need not have in a quotient.
    pub(super) fn reciprocal(&mut self, z: Pair) -> Result<Pair> {
        let quotient = self.splice(&template::graph("1/x"), &[Value::Complex(z)])?;
        let quotient = self.pair(quotient);
        let value = self.pair_formula("flip_sign(abs(x), u); flip_sign(abs(y), -v)", quotient, z);
        self.with_slopes(value, &["-f*f"], [z, z])
    }

    /// The products are NumPy's, as their order decides the sign of a part that is zero.
    fn multiplied_out(&mut self, z: Pair, exponent: u32) -> Pair {
        let one = self.number(1.0);
        let (mut power, mut square) = ((exponent > 3).then(|| self.pair(one)), z);
        for bit in 0..=exponent.ilog2() {
            if exponent >> bit & 1 == 1 {
                power = Some(power.map_or(square, |power| self.product(power, square)));
            }
            square = self.product(square, square);
        }
        power.expect("the exponent has a bit")
    }

    /// A whole power of a point on an axis lies on one too. NumPy multiplies it out, and so has a zero with a sign.
    fn exact_on_axes(&mut self, power: Pair, z: Pair, exponent: f64) -> Result<Pair> {
        let direction = self.pair_formula("flip_sign(x != 0, x); flip_sign(y != 0, y)", z, z);
        let direction = Value::Complex(self.multiplied_out(direction, exponent.abs() as u32));
        let direction = self.splice(&template::graph(if exponent < 0.0 { "1/x" } else { "x" }), &[direction])?;
        let (direction, text) = (self.pair(direction), "where((x == 0 or y == 0) and z == 0, z, f)");
        Ok([0, 1].map(|part| self.graph.formula(text, &[z[0], z[1], direction[part], power[part]])))
    }

    fn any_power(&mut self, z: Pair, w @ [c, d]: Pair) -> Pair {
        let [modulus, angle] = self.long_logarithm(z);
        let [mut growth, mut turn] = [modulus, angle].map(|part| self.scaled(part, c));
        if !self.is_zero(d) {
            let minus_d = self.graph.call(Neg, &[d]);
            let crossed = [self.scaled(angle, minus_d), self.scaled(modulus, d)];
            [growth, turn] = [self.long(SUM, growth, crossed[0]), self.long(SUM, turn, crossed[1])];
        }
        let rough = self.pair_formula(EXP, [growth[0], turn[0]], w);
        // What a huge angle lacks is not small.
        let mended = "is_finite = max(abs(x), abs(y)) < inf; c = cos(v) - 1 + u; s = sin(v);
            where(is_finite, x + fma(x, c, -(y*s)), x); where(is_finite, y + fma(y, c, x*s), y)";
        let power = self.pair_formula(mended, rough, [growth[1], turn[1]]);
        let special = "is_one = u == 0 and v == 0; is_one or x == 0 and y == 0;
            where(is_one, 1, where(u > 0, 0, inf)); where(is_one or u > 0, 0, nan)";
        let [is_special, re, im] = self.formulas(special, z, w);
        [(re, power[0]), (im, power[1])].map(|(special, usual)| self.graph.call(Where, &[is_special, special, usual]))
    }

    /// The logarithm of the modulus, and the angle.
    fn long_logarithm(&mut self, z: Pair) -> [Pair; 2] {
        // The larger part comes to between 2 and 4, and was 2 to the `exponent` times that.
        let scaled = "k = where(max(abs(x), abs(y)) < tiny, 1/eps**2, 1); a = abs(x)*k; b = abs(y)*k;
            s = unit(clamp(max(a, b), tiny, huge)); max(a, b)*s; min(a, b)*s; -round(log2(s)) - round(log2(k))";
        let [larger, smaller, exponent] = self.formulas(scaled, z, z);
        let [larger, smaller] = [larger, smaller].map(|part| self.pair(Value::Real(part)));
        [self.long_log_of_modulus(larger, smaller, exponent), self.long_angle(larger, smaller, z)]
    }

    fn long_log_of_modulus(&mut self, larger: Pair, smaller: Pair, exponent: Id<Term>) -> Pair {
        let squares = [larger, smaller].map(|part| self.long(PRODUCT, part, part));
        let square = self.long(SUM, squares[0], squares[1]);
        let near_one = "n = round(log2(x)); x*exp2(-n); y*exp2(-n); n/2 + u";
        let [high, low, exponent] = self.formulas(near_one, square, [exponent; 2]);
        let [above, below] = [-1.0, 1.0].map(|offset| {
            let offset = self.long_constant([offset, 0.0]);
            self.long(SUM, [high, low], offset)
        });
        let (ratio, ln_2) = (self.long(QUOTIENT, above, below), self.long_constant(LN_2));
        let parts = [self.scaled(ln_2, exponent), self.odd_series(ratio, false)];
        self.long(SUM, parts[0], parts[1])
    }

    /// The point is turned back by the nearest of five angles, which leaves a slope of at most an eighth.
    fn long_angle(&mut self, larger: Pair, smaller: Pair, z: Pair) -> Pair {
        let [slope, minus_slope] = self.pair_formula("c = round(4*u/x)/4; c; -c", larger, smaller);
        let crossed = [self.scaled(larger, minus_slope), self.scaled(smaller, slope)];
        let (up, across) = (self.long(SUM, smaller, crossed[0]), self.long(SUM, larger, crossed[1]));
        let mut known = self.long_constant([0.0; 2]);
        for (quarters, arctangent) in (1..).zip(ARCTANGENTS) {
            let (own, arctangent) = (self.graph.constant(f64::from(quarters) / 4.0), self.long_constant(arctangent));
            known = [0, 1]
                .map(|part| self.graph.formula("where(x == y, z, f)", &[slope, own, arctangent[part], known[part]]));
        }
        let left = self.long(QUOTIENT, up, across);
        let left = self.odd_series(left, true);
        let (in_octant, half_pi) = (self.long(SUM, known, left), self.long_constant(HALF_PI));
        let octant = "is_steep = abs(y) > abs(x); is_left = flip_sign(1, x) < 0;
            flip_sign(where(is_steep, 1, 2*is_left), y); flip_sign(where(is_steep == is_left, 1, -1), y)";
        let [quarter_turns, direction] = self.pair_formula(octant, z, z);
        let parts = [self.scaled(half_pi, quarter_turns), self.scaled(in_octant, direction)];
        self.long(SUM, parts[0], parts[1])
    }

    /// `atanh`, or `atan` if the signs alternate, of at most 0.18. Only the first two terms need twice the precision.
    fn odd_series(&mut self, t: Pair, alternates: bool) -> Pair {
        let square = self.long(PRODUCT, t, t);
        let square = if alternates { square.map(|part| self.graph.call(Neg, &[part])) } else { square };
        let last = if self.precision == Precision::F32 { 15 } else { 29 };
        let mut tail = self.graph.constant(0.0);
        for degree in (5..=last).rev().step_by(2) {
            let coefficient = self.graph.constant(1.0 / f64::from(degree));
            tail = self.graph.formula("(x + y)*z", &[tail, coefficient, square[0]]);
        }
        let (tail, third) = (self.pair(Value::Real(tail)), self.long_constant(THIRD));
        let share = self.long(SUM, third, tail);
        let share = self.long(PRODUCT, share, square);
        let rest = self.long(PRODUCT, share, t);
        self.long(SUM, t, rest)
    }

    fn scaled(&mut self, long: Pair, factor: Id<Term>) -> Pair {
        let factor = self.pair(Value::Real(factor));
        self.long(PRODUCT, factor, long)
    }

    /// Constants are folded in float64, and must then be split anew for float32.
    fn long(&mut self, operation: &'static str, a: Pair, b: Pair) -> Pair {
        let result = self.pair_formula(operation, a, b);
        match result.map(|part| self.graph.value(part)) {
            [Some(high), Some(low)] => self.long_constant([high, low]),
            _ => result,
        }
    }

    fn long_constant(&mut self, [high, low]: [f64; 2]) -> Pair {
        let nearest = self.precision.round(high);
        [nearest, (high - nearest) + low].map(|part| self.graph.constant(part))
    }
}
