//! Cheaper forms of `x**y` for a constant exponent or base. Each one passes `pow`'s sweep.

use super::Register;
use super::lower::{Known, Lowerer};
use crate::math::Op;

impl Lowerer {
    pub(super) fn power(&mut self, base: Register, exponent: Register) -> Register {
        let special = match (self.value(base), self.value(exponent)) {
            (_, Some(exponent)) => self.fixed_exponent(base, exponent),
            (Some(base), _) => self.fixed_base(base, exponent),
            _ => None,
        };
        let general = if self.known(base) >= Known::Unsigned { Op::PowOfUnsigned } else { Op::Pow };
        special.unwrap_or_else(|| self.emit(general, &[base, exponent]))
    }

    /// Any longer chain would pass 3.5 ULP.
    fn fixed_exponent(&mut self, x: Register, exponent: f32) -> Option<Register> {
        let (op, left, right) = match exponent {
            0.0 => return Some(self.constant(1.0)),
            1.0 => return Some(x),
            0.5 if self.known(x) >= Known::Unsigned => return Some(self.emit(Op::Sqrt, &[x])),
            0.5 => return Some(self.emit(Op::PowHalf, &[x])),
            2.0 | 4.0 => {
                let root = self.fixed_exponent(x, exponent / 2.0)?;
                (Op::Mul, root, root)
            }
            3.0 | 5.0 | 6.0 => (Op::Mul, self.fixed_exponent(x, exponent - 1.0)?, x),
            1.5 => (Op::Mul, self.fixed_exponent(x, 0.5)?, self.emit(Op::Abs, &[x])),
            -0.5 => (Op::Div, self.constant(1.0), self.fixed_exponent(x, 0.5)?),
            -1.5 => (Op::Div, self.fixed_exponent(x, -0.5)?, self.emit(Op::Abs, &[x])),
            // Not `1/(x*x)`, whose square overflows while the result is still subnormal.
            -1.0 | -2.0 | -3.0 => (Op::Div, self.fixed_exponent(x, exponent + 1.0)?, x),
            _ => return None,
        };
        Some(self.emit(op, &[left, right]))
    }

    fn fixed_base(&mut self, base: f32, x: Register) -> Option<Register> {
        if base == 2.0 {
            return Some(self.emit(Op::Exp2, &[x]));
        }
        let log = libm::log2(base.into());
        if !log.is_normal() {
            return None;
        }
        let high = log as f32;
        let reach = 200.0 / high.abs();
        let [lowest, highest, high, low] =
            [-reach, reach, high, (log - f64::from(high)) as f32].map(|value| self.constant(value));
        let clipped = self.emit(Op::Clip, &[x, lowest, highest]);
        Some(self.emit(Op::Exp2OfProduct, &[clipped, high, low]))
    }
}
