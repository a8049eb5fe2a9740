//! Numbers of 192 bits, which resolve a float64's error to a tiny fraction of its last place.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use astro_float_num::{BigFloat, Consts, RoundingMode, Sign};

const BITS: usize = 192;
const EVEN: RoundingMode = RoundingMode::ToEven;

thread_local!(static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().unwrap()));

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub struct Wide(BigFloat);

pub fn wide(value: f64) -> Wide {
    let (fraction, exponent) = libm::frexp(value);
    let mut number = BigFloat::from_f64(fraction, BITS);
    if value != 0.0 {
        number.set_exponent(exponent);
    }
    Wide(number)
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Wide {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self(BigFloat::$method(&self.0, &other.0, BITS, EVEN))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Wide {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

macro_rules! functions {
    ($($name:ident)*) => {$(
        pub fn $name(self) -> Self {
            Self(CONSTANTS.with_borrow_mut(|constants| self.0.$name(BITS, EVEN, constants)))
        }
    )*};
}

impl Wide {
    functions!(exp ln sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh);

    pub fn pi() -> Self {
        Self(CONSTANTS.with_borrow_mut(|constants| constants.pi(BITS, EVEN)))
    }

    pub fn sqrt(self) -> Self {
        Self(self.0.sqrt(BITS, EVEN))
    }

    pub fn recip(self) -> Self {
        wide(1.0) / self
    }

    pub fn expm1(self) -> Self {
        (self.clone() / wide(2.0)).exp() * (self / wide(2.0)).sinh() * wide(2.0)
    }

    pub fn log1p(self) -> Self {
        if self.0.exponent() > Some(0) {
            (self + wide(1.0)).ln()
        } else {
            (self.clone() / (self + wide(2.0))).atanh() * wide(2.0)
        }
    }

    /// By a series of positive terms.
    pub fn erf(self) -> Self {
        let square = self.clone() * self.clone();
        let (mut term, mut sum) = (self.clone(), self);
        for n in 1..260 {
            term = term * square.clone() / wide(f64::from(n) + 0.5);
            sum = sum + term.clone();
        }
        sum * (-square).exp() * wide(2.0) / Self::pi().sqrt()
    }

    /// By its continued fraction, where the difference from 1 would cancel.
    pub fn erfc(self) -> Self {
        if self < wide(4.0) {
            return wide(1.0) - self.erf();
        }
        let fraction = (1..80).rev().fold(self.clone(), |rest, n| self.clone() + wide(f64::from(n) / 2.0) / rest);
        (-(self.clone() * self)).exp() / Self::pi().sqrt() / fraction
    }

    /// How far a finite float64 is from this, in units of this number's last place as a float64.
    pub fn ulps_to(self, found: f64) -> f64 {
        let last_place = (self.0.exponent().expect("a finite value") - 53).max(-1074);
        let difference = (wide(found) - self).0;
        let (words, _, _, exponent, _) = difference.as_raw_parts().expect("a finite value");
        words.last().map_or(0.0, |&top| libm::ldexp(top as f64, exponent - 64 - last_place))
    }
}

/// For a result that is real and not zero.
pub fn power(x: f64, y: f64) -> Wide {
    let mut magnitude = (wide(x.abs()).ln() * wide(y)).exp();
    magnitude.0.set_sign(if x < 0.0 && y % 2.0 != 0.0 { Sign::Neg } else { Sign::Pos });
    magnitude
}

pub fn atan2(y: f64, x: f64) -> Wide {
    let angle = if x == 0.0 { Wide::pi() / wide(2.0) } else { (wide(y.abs()) / wide(x.abs())).atan() };
    (if x < 0.0 { Wide::pi() - angle } else { angle }) * wide(y.signum())
}
