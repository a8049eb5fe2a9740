//! The values of a special function over intervals, in which it need not be monotonic.

use super::interval::Interval;
use crate::function::Function;

/// Over an interval this narrow, and clear of poles, each is nearly a parabola.
const NARROW: f64 = 1e-3;
/// Of the other crates' results, which do not move smoothly in their last digits.
pub const NOISE: f64 = 1e-12;
/// Of a slope by differences, which divide its function's last digits by a short step.
const NOISE_OF_DIFFERENCES: f64 = 1e-10;

/// Arguments past the function's own repeat the first.
pub fn image(function: Function, arguments @ [x, y, _]: [Interval; 3]) -> Interval {
    use Function::*;
    let is_narrow = |one: Interval| !one.is_wide() || one.high - one.low < NARROW * one.low.abs().min(1.0);
    let holds_pole = |low: f64, high: f64| low.ceil() <= high.min(0.0);
    let is_smooth = match function {
        Polygamma => !x.is_wide() && !holds_pole(y.low, y.high),
        BesselJ | BesselY | BesselI | BesselK => !x.is_wide(),
        LambertW => !y.is_wide(),
        Expn | SphericalJ | SphericalY | SphericalI | SphericalK => !x.is_wide(),
        Gamma | LogAbsGamma | Digamma | Trigamma => !holds_pole(x.low, x.high),
        Beta | Betaln => x.low > 0.0 && y.low > 0.0,
        Binomial => y.low >= 0.0 && x.low >= y.high,
        _ => true,
    };
    if !is_smooth || arguments.iter().any(|&one| one.nan || !is_narrow(one)) {
        return Interval::ANYTHING;
    }
    let places = |position: usize| {
        let own = if position < function.core().slopes.len() { arguments[position] } else { Interval::point(0.0) };
        [own.low, own.low.midpoint(own.high), own.high].into_iter().take(if own.is_wide() { 3 } else { 1 })
    };
    let points = places(0).flat_map(|x| places(1).flat_map(move |y| places(2).map(move |z| [x, y, z])));
    let values = points.map(function.core().exact);
    let found = values.fold(Interval::EMPTY, Interval::with);
    let is_by_differences =
        matches!(function, GammaincSlope | LowerGammaSlope | UpperGammaSlope | ExpnSlope | BetaincByA | BetaincByB);
    let noise = if is_by_differences { NOISE_OF_DIFFERENCES } else { NOISE };
    let margin = found.high - found.low + noise * found.high.abs() + f64::EPSILON;
    if found.nan || !margin.is_finite() {
        Interval::ANYTHING
    } else {
        found.with(found.low - margin).with(found.high + margin)
    }
}
