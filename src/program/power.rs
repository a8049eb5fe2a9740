//! Cheaper forms of `x**y` for a constant exponent or base. Each one passes `pow`'s sweep.

use super::Register;
use super::lower::{Known, Lowerer};
use crate::math::{Op, Precision};

impl Lowerer {
    pub(super) fn power(&mut self, base: Register, exponent: Register) -> Register {
        let special = match (self.value(base), self.value(exponent)) {
            (_, Some(exponent)) => self.fixed_exponent(base, exponent),
            (Some(base), _) => self.fixed_base(base, exponent),
            _ => None,
        };
        special.unwrap_or_else(|| match self.value(exponent) {
            _ if self.known(base) >= Known::Unsigned => self.emit(Op::PowOfUnsigned, &[base, exponent]),
            Some(value) if value.is_finite() && value.fract() != 0.0 => self.emit(Op::PowOfFraction, &[base, exponent]),
            Some(value) if value % 2.0 == 0.0 => {
                let magnitude = self.emit(Op::Abs, &[base]);
                self.emit(Op::PowOfUnsigned, &[magnitude, exponent])
            }
            _ => self.emit(Op::Pow, &[base, exponent]),
        })
    }

    /// Any longer plain chain would pass 3.5 ULP. That for `x**6` tends to 3.51, which only float32 falls short of.
    fn fixed_exponent(&mut self, x: Register, exponent: f64) -> Option<Register> {
        let first_corrected = if self.precision == Precision::F32 { 7.0 } else { 6.0 };
        let (op, left, right) = match exponent {
            0.0 => return Some(self.constant(1.0)),
            1.0 => return Some(x),
            0.5 if self.known(x) >= Known::Unsigned => return Some(self.emit(Op::Sqrt, &[x])),
            0.5 => return Some(self.emit(Op::PowHalf, &[x])),
            0.25 => {
                let root = self.fixed_exponent(x, 0.5)?;
                return self.fixed_exponent(root, 0.5);
            }
            // One plain square keeps the bound, and lets `x**12` share all of `x**6`, as in Lennard-Jones.
            12.0 | 14.0 | 16.0 if exponent >= 2.0 * first_corrected => {
                let root = self.fixed_exponent(x, exponent / 2.0)?;
                (Op::Mul, root, root)
            }
            ..=16.0 if exponent >= first_corrected && exponent.fract() == 0.0 => {
                let factors = self.factors(x, exponent as u32);
                return Some(self.emit(Op::CorrectedProduct, &factors));
            }
            2.0 | 4.0 => {
                let root = self.fixed_exponent(x, exponent / 2.0)?;
                (Op::Mul, root, root)
            }
            3.0 | 5.0 | 6.0 => (Op::Mul, self.fixed_exponent(x, exponent - 1.0)?, x),
            1.5 => (Op::Mul, self.fixed_exponent(x, 0.5)?, self.emit(Op::Abs, &[x])),
            2.5 => (Op::Mul, self.fixed_exponent(x, 0.5)?, self.fixed_exponent(x, 2.0)?),
            -0.5 => (Op::Div, self.constant(1.0), self.fixed_exponent(x, 0.5)?),
            -1.5 => (Op::Div, self.fixed_exponent(x, -0.5)?, self.emit(Op::Abs, &[x])),
            // Not `1/(x*x)`, whose square overflows while the result is still subnormal.
            -1.0 | -2.0 | -3.0 => (Op::Div, self.fixed_exponent(x, exponent + 1.0)?, x),
            _ => return None,
        };
        Some(self.emit(op, &[left, right]))
    }

    /// Two factors of `x**exponent` by repeated squaring, and the error that the first has gathered.
    /// In a square it is doubled, as `(a + e)² ≈ (a + 2e)·a`.
    fn factors(&mut self, x: Register, exponent: u32) -> [Register; 3] {
        if exponent == 2 {
            return [x, x, self.constant(0.0)];
        }
        let is_square = exponent.is_multiple_of(2);
        let earlier = self.factors(x, if is_square { exponent / 2 } else { exponent - 1 });
        let (power, error) = (self.emit(Op::Mul, &earlier[..2]), self.emit(Op::ProductError, &earlier));
        if is_square { [power, power, self.emit(Op::Add, &[error, error])] } else { [power, x, error] }
    }

    fn fixed_base(&mut self, base: f64, x: Register) -> Option<Register> {
        if base == 2.0 {
            return Some(self.emit(Op::Exp2, &[x]));
        }
        if !(base > 0.0 && base.is_finite() && base != 1.0) {
            return None;
        }
        let [reach, high, low] = self.precision.fixed_base(base);
        let [lowest, highest, high, low] = [-reach, reach, high, low].map(|value| self.constant(value));
        let clipped = self.emit(Op::Clip, &[x, lowest, highest]);
        Some(self.emit(Op::PowOfFixedBase, &[clipped, high, low]))
    }
}
