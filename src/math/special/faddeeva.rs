//! Faddeeva's function `w(z) = e^(-z²)·erfc(-iz)`, whose real part is Voigt's profile.
//!
//! It is the trapezoidal rule for its integral, plus the pole's residue (Al Azah and Chandler-Wilde, 2021). The real part of
//! each term has the sign of `y`, so that part keeps its relative accuracy in the far wings, where a rational fit would not.

use std::f64::consts::PI;

use super::coefficients::GAUSSIAN;
use super::{exp, half_turns, past_whole, sin_and_cos};
use crate::math::{Float, Lanes, Mask, Real, bits};

/// The real part of `w(x + iy)` and the imaginary one.
#[inline(always)]
pub fn faddeeva<L: Lanes>(x: Float<L>, y: Float<L>) -> [Float<L>; 2] {
    let (largest, far) = (L::Real::PRECISION.largest(), L::Real::PRECISION.either(8_192.0, 1_073_741_824.0));
    let size = x.abs().at_least(y.abs());
    // From `far` on the sum goes as 1/z, so it is taken nearer in, where no square overflows.
    let shrink = bits::unit(size.at_least(far).at_most(largest)) * (far / 2.0);
    let near_x = x.at_least(-largest).at_most(largest) * shrink;
    let near_y = y.at_least(-largest).at_most(largest) * shrink;
    let (is_between, offset) = past_whole(near_x * 4.0);
    let (sum, pole) = (trapezoids(near_x, near_y, is_between), residue(x, y, offset));
    let shrink = size.eq(f64::INFINITY).select(0.0, shrink);
    [sum[0].mul_add(shrink, pole[0]), x.eq(0.0).select(x, sum[1].mul_add(shrink, pole[1]))]
}

/// The nodes are the odd quarters if `x` is nearest to an even one, and else the even ones. So no node is near it.
#[inline(always)]
fn trapezoids<L: Lanes>(x: Float<L>, y: Float<L>, takes_odd: Mask<L>) -> [Float<L>; 2] {
    let (real_of_square, cross) = (x.mul_add(x, -(y * y)), (x + x) * y);
    let (mut plain, mut moment) = (x.constant(0.0), x.constant(0.0));
    macro_rules! add_nodes {
        ($($quarters:literal)*) => {$(
            let [even, odd] = [$quarters as f64 / 4.0, ($quarters + 1) as f64 / 4.0];
            let square = takes_odd.select(odd * odd, even * even);
            let distance = (real_of_square - square).mul_add(real_of_square - square, cross * cross);
            let term = takes_odd.select(GAUSSIAN[$quarters + 1], GAUSSIAN[$quarters]) / distance;
            (plain, moment) = (plain + term, term.mul_add(square, moment));
        )*};
    }
    if L::Real::PRECISION.either(false, true) {
        add_nodes!(22 20 18);
    }
    add_nodes!(16 14 12 10 8 6 4 2 0);
    let norm = x.mul_add(x, y * y);
    [plain.mul_add(norm, moment) * y, plain.mul_add(norm, -moment) * x]
}

/// `2·e^(-z²)/(1 + e^(4πy - iπ·offset))`. Below the real axis it tends to the reflection's own term.
#[inline(always)]
fn residue<L: Lanes>(x: Float<L>, y: Float<L>, offset: Float<L>) -> [Float<L>; 2] {
    let (highest, lowest) = L::Real::PRECISION.either((2.5, -105.0), (5.0, -746.0));
    let exponent = (y.abs() - x.abs()) * (y.abs() + x.abs());
    let is_negligible = y.gt(highest) | exponent.lt(lowest);
    let (x, y) = (is_negligible.select(0.0, x), is_negligible.select(0.0, y));
    let (growth, turn) = (exp(y * (4.0 * PI)), half_turns(offset));
    let (p, q) = (growth.mul_add(turn.1, 1.0), growth * turn.0);
    let size = is_negligible.select(0.0, exp(exponent) / p.mul_add(p, q * q) * 2.0);

    let angle = (x + x) * y;
    let ((sine, cosine), lost) = (sin_and_cos(angle), (x + x).exact_mul_add(y, -angle));
    // More is no small turn. The phase then hangs on the last bit of `z` in any case.
    let lost = lost.abs().lt(1e-3).select(lost, 0.0);
    let (sine, cosine) = (cosine.mul_add(lost, sine), (-sine).mul_add(lost, cosine));
    [cosine.mul_add(p, sine * q) * size, cosine.mul_add(q, -(sine * p)) * size]
}
