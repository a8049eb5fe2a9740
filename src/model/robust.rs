//! The scale of a robust loss, and the errors of its fit.
//!
//! Both come from a fit's misses: the weighted differences between the model and the target, in the rows that count.

use super::FitLoss;
use super::losses::Weighing;

/// The median size of normal noise, in standard deviations.
const MEDIAN_OF_NOISE: f64 = 0.674_489_750_196_081_7;
/// The scale and the fit are found in turns, until the scale changes by less than this share, or so many times.
const SETTLED: f64 = 1e-4;
pub const MOST_RESCALINGS: usize = 30;
/// As a share of the targets' size. Below it, rounding would be taken for outliers.
const LEAST_SCALE: f64 = 1e-12;

/// The standard deviation of the noise, whatever the outliers. It reorders the misses. A fit can make as many of them
/// zero as it has parameters, so the smallest of them are left out.
fn deviation(misses: &mut [f64], parameters: usize) -> f64 {
    let Some(last) = misses.len().checked_sub(1) else { return 0.0 };
    let twice_middle = last + parameters.saturating_sub(1).min(last);
    let (lower, upper, _) = misses.select_nth_unstable_by(twice_middle.div_ceil(2), |a, b| a.abs().total_cmp(&b.abs()));
    let below =
        if twice_middle % 2 == 0 { upper.abs() } else { lower.iter().fold(0.0, |most, miss| miss.abs().max(most)) };
    below.midpoint(upper.abs()) / MEDIAN_OF_NOISE
}

/// The scale at which the loss is 95% as efficient as least squares on normal noise. `magnitude` is the weighted sum of
/// the targets' squares.
pub fn scale(loss: FitLoss, misses: &mut [f64], parameters: usize, magnitude: f64) -> f64 {
    let deviations = match loss {
        FitLoss::SoftL1 => 1.287,
        FitLoss::Cauchy => 2.385,
        _ => 1.345,
    };
    let least = LEAST_SCALE * (magnitude / misses.len() as f64).sqrt();
    let scale = (deviations * deviation(misses, parameters)).max(least);
    if scale.is_normal() { scale } else { 1.0 }
}

/// What two minima are compared by. A loss may prefer one that bends the model to an outlier, and so here each row's
/// cost has a limit.
pub fn capped_cost(misses: &[f64], scale: f64) -> f64 {
    misses.iter().map(|miss| miss.abs().min(3.0 * scale).powi(2)).sum()
}

pub fn has_settled(scale: f64, next: f64) -> bool {
    (next - scale).abs() <= SETTLED * scale
}

/// What the noise does to a fit.
#[derive(Clone, Copy, Debug)]
pub struct Scatter {
    /// The factor from the inverse of `JᵀJ` to the covariance.
    pub variance: f64,
    /// The cost's rise at one standard error from the minimum.
    pub rise: f64,
}

impl Scatter {
    /// For least squares and for counts.
    pub fn plain(is_absolute: bool, chi2: f64, dof: f64) -> Self {
        let variance = match is_absolute {
            true => 1.0,
            false if dof > 0.0 => chi2 / dof,
            false => f64::NAN,
        };
        Self { variance, rise: variance }
    }

    /// Huber's sandwich estimator, with his correction for few rows: the mean square of the rows' pulls, over the square
    /// of their mean slope. An outlier adds to it only as much as it pulls. It reorders the misses.
    pub fn robust(weighing: Weighing, is_absolute: bool, misses: &mut [f64], dof: f64) -> Self {
        if is_absolute {
            return Self::expected(weighing);
        }
        let rows = misses.len() as f64;
        // A scale far below the noise leaves hardly a row with any slope of its own, so each is taken over a stretch.
        let reach = (deviation(misses, (rows - dof) as usize) * libm::pow(rows, -0.2) - weighing.scale)
            .max(1e-3 * weighing.scale);
        let (mut pulls, mut slopes, mut squared_slopes) = (0.0, 0.0, 0.0);
        for &miss in &*misses {
            let slope = (weighing.pull(miss + reach) - weighing.pull(miss - reach)) / (2.0 * reach);
            pulls += weighing.pull(miss).powi(2);
            slopes += slope;
            squared_slopes += slope * slope;
        }
        let slope = slopes.abs() / rows;
        let correction = 1.0 + (rows - dof) / rows * (squared_slopes / rows / (slope * slope) - 1.0);
        let variance = Self::plain(false, pulls, dof).variance * (correction / slope).powi(2);
        Self { variance, rise: variance * slope }
    }

    /// The same for normal noise with a deviation of 1, where the mean slope is that of the pull times the miss.
    fn expected(weighing: Weighing) -> Self {
        let (mut total, mut pulls, mut slopes) = (0.0, 0.0, 0.0);
        for miss in (0..48).map(|step| (f64::from(step) + 0.5) / 8.0) {
            let (density, pull) = (libm::exp(-miss * miss / 2.0), weighing.pull(miss));
            total += density;
            pulls += density * pull * pull;
            slopes += density * pull * miss;
        }
        Self { variance: pulls * total / (slopes * slopes), rise: pulls / slopes }
    }
}
