//! Whether a fit's residuals look like noise.
//!
//! A wrong model or a local minimum leaves residuals that resemble their neighbours along some variable.

use std::cmp::Ordering;

use super::FitLoss;
use super::losses::Weighing;

/// Of more rows than this that are not in order, an even share is sorted.
const MOST_SORTED: usize = 1 << 15;
/// Neighbours along one of many variables are far apart along the others, and show nothing.
const MOST_VARIABLES: usize = 4;
/// Precise data show the flaws of any model. Residuals below this share of the target's spread are worth no warning.
const FAINT: f64 = 1e-2;

/// The numbers of one curve.
pub struct Samples<'a, T> {
    pub variables: Vec<&'a [T]>,
    /// Which of those tells a complex target's two parts apart.
    pub part: Option<usize>,
    pub targets: &'a [T],
    pub weights: Option<&'a [T]>,
}

impl<T: Copy + Into<f64>> Samples<'_, T> {
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row].into())
    }

    /// Whether no value of this row is missing, and it has a weight.
    pub fn counts(&self, row: usize) -> bool {
        self.weight(row) > 0.0
            && self.variables.iter().chain([&self.targets]).all(|column| !column[row].into().is_nan())
    }

    /// The rows in the order of each variable, with a complex target's parts one after the other.
    pub fn sequences(&self) -> Vec<Sequence> {
        let along = (0..self.variables.len()).filter(|&variable| Some(variable) != self.part);
        let sequence = |variable: usize| {
            let compare = |&a: &usize, &b: &usize| {
                let by =
                    |variable: usize| self.variables[variable][a].into().total_cmp(&self.variables[variable][b].into());
                self.part.map_or(Ordering::Equal, by).then_with(|| by(variable))
            };
            let rows = 0..self.targets.len();
            let values = || self.variables[variable].iter().map(|&value| -> f64 { value.into() });
            if self.part.is_none() && (values().is_sorted() || values().rev().is_sorted()) {
                return Sequence::AsGiven(rows.len());
            }
            // An odd stride takes both parts of a complex target.
            let mut rows = Vec::from_iter(rows.step_by((self.targets.len() / MOST_SORTED) | 1));
            rows.sort_by(compare);
            Sequence::Sorted(rows)
        };
        along.take(MOST_VARIABLES).map(sequence).collect()
    }

    /// Takes the misses, with NaN in a row that does not count, and turns them into the pulls that the loss sees.
    pub fn pattern(&self, sequences: &[Sequence], weighing: Weighing, misses: &mut [f64]) -> Pattern {
        let squares: f64 = misses.iter().filter(|miss| !miss.is_nan()).map(|miss| miss * miss).sum();
        if weighing.loss != FitLoss::Linear {
            misses
                .iter_mut()
                .zip(self.targets)
                .for_each(|(miss, &target)| *miss = weighing.evened(*miss, target.into()));
        }
        let patterns = sequences.iter().map(|sequence| match sequence {
            Sequence::AsGiven(_) => Pattern::of(misses.iter().copied()),
            Sequence::Sorted(rows) => Pattern::of(rows.iter().map(|&row| misses[row])),
        });
        let most =
            patterns.fold(Pattern::NONE, |most, own| if own.significance > most.significance { own } else { most });
        if most.significance <= Pattern::SUSPICIOUS {
            return most;
        }
        let (swings, magnitude) = self.swings();
        // What is left of data without noise is their rounding, or the solver's tolerance, and neither is random.
        if squares <= 1e-13 * swings + 1e-26 * magnitude {
            return Pattern::NONE;
        }
        Pattern { is_faint: squares <= FAINT * FAINT * swings && weighing.loss != FitLoss::Poisson, ..most }
    }

    /// The weighted sums of the squares of the targets about their mean, and about zero.
    pub fn swings(&self) -> (f64, f64) {
        let rows = || (0..self.targets.len()).filter(|&row| self.counts(row));
        let sum = |term: &dyn Fn(f64) -> f64| {
            rows().map(|row| self.weight(row) * term(self.targets[row].into())).sum::<f64>()
        };
        let mean = sum(&|target| target) / sum(&|_| 1.0);
        (sum(&|target| (target - mean).powi(2)), sum(&|target| target * target))
    }
}

pub enum Sequence {
    /// So many rows, which ascend or descend as they are.
    AsGiven(usize),
    Sorted(Vec<usize>),
}

impl Sequence {
    /// The one of a curve's single variable if it has all the rows, and else the order that they are given in.
    pub fn main<'a>(sequences: &'a [Self], as_given: &'a Self) -> &'a Self {
        match sequences {
            [only] if only.len() == as_given.len() => only,
            _ => as_given,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::AsGiven(len) => *len,
            Self::Sorted(rows) => rows.len(),
        }
    }

    pub fn row(&self, place: usize) -> usize {
        if let Self::Sorted(rows) = self { rows[place] } else { place }
    }
}

/// How much each residual resembles the one before it.
#[derive(Clone, Copy)]
pub struct Pattern {
    correlation: f64,
    /// Student's t for that correlation. It counts only the rows that bear on it, and so holds for noise of uneven size.
    pub significance: f64,
    is_faint: bool,
}

impl Pattern {
    pub const NONE: Self = Self { correlation: 0.0, significance: 0.0, is_faint: false };
    /// Noise passes this significance once in some thousands of fits.
    pub const SUSPICIOUS: f64 = 3.5;

    fn of(residuals: impl Iterator<Item = f64>) -> Self {
        let (mut squares, mut products, mut squared_products, mut last) = (0.0, 0.0, 0.0, 0.0);
        for residual in residuals.filter(|residual| !residual.is_nan()) {
            let product = residual * last;
            squares += residual * residual;
            products += product;
            squared_products += product * product;
            last = residual;
        }
        let correlation = products / squares;
        let significance = products / (squared_products * (1.0 - correlation * correlation)).sqrt();
        if correlation > 0.05 { Self { correlation, significance, is_faint: false } } else { Self::NONE }
    }

    /// Whether most of what the fit left over is a smooth curve, beyond any chance.
    pub fn is_far_from_random(self) -> bool {
        self.correlation > 0.6 && self.significance > 5.0 && !self.is_faint
    }
}
