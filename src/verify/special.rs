//! The values of a special function over intervals, in which it need not be monotonic.

use super::interval::Interval;
use crate::function::Function;

/// Over an interval this narrow, and clear of poles, each is nearly a parabola.
const NARROW: f64 = 1e-3;
/// Of the other crates' results, which do not move smoothly in their last digits.
const NOISE: f64 = 1e-12;

/// `y` repeats `x` for a function of one argument.
pub fn image(function: Function, x: Interval, y: Interval) -> Interval {
    use Function::*;
    let is_narrow = |one: Interval| !one.is_wide() || one.high - one.low < NARROW * one.low.abs().min(1.0);
    let holds_pole = |low: f64, high: f64| low.ceil() <= high.min(0.0);
    let is_smooth = match function {
        Polygamma => !x.is_wide() && !holds_pole(y.low, y.high),
        BesselJ | BesselY | BesselI | BesselK => !x.is_wide(),
        LambertW => !y.is_wide(),
        Erfinv => true,
        Beta => x.low > 0.0 && y.low > 0.0,
        Binomial => y.low >= 0.0 && x.low >= y.high,
        _ => !holds_pole(x.low, x.high),
    };
    if !(is_smooth && is_narrow(x) && is_narrow(y)) || x.nan || y.nan {
        return Interval::ANYTHING;
    }
    let [xs, ys] = [x, y].map(|one| [one.low, one.low.midpoint(one.high), one.high]);
    let values = xs.into_iter().flat_map(|x| ys.map(|y| (function.core().exact)([x, y, x])));
    let found = values.fold(Interval::EMPTY, Interval::with);
    let margin = found.high - found.low + NOISE * found.high.abs() + f64::EPSILON;
    if found.nan || !margin.is_finite() {
        Interval::ANYTHING
    } else {
        found.with(found.low - margin).with(found.high + margin)
    }
}
