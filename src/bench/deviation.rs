//! How far the values of two formulas in a race differ on the same samples.

use ndarray::{ArrayView2, s};
use serde::{Deserialize, Serialize};

use super::plan::Comparison;
use crate::{Backend, Element, Result};

/// The first so many samples are compared.
const MOST_SAMPLES: usize = 100_000;

/// Of one formula's outputs from another's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deviation {
    /// How many values were compared.
    pub values: usize,
    /// How many of them are not equal. Any NaN equals any NaN.
    pub unequal: usize,
    /// How many of those are NaN or infinite on a side. They do not count in the largest differences.
    pub non_finite: usize,
    pub largest_absolute: f64,
    /// As a share of the larger of the two values.
    pub largest_relative: f64,
}

impl Deviation {
    /// Our CPU backends have the same bits, so one of them speaks for all.
    pub fn between<T: Element>(formulas: [&Comparison; 2], inputs: ArrayView2<T>) -> Result<Self> {
        let inputs = inputs.slice(s![..inputs.nrows().min(MOST_SAMPLES), ..]);
        let [one, other] =
            formulas.map(|formula| formula.builder()?.backend(Backend::Ndarray).build_as::<T>()?.eval_all(inputs));
        Ok(one?.iter().zip(&other?).fold(Self::default(), |found, (&one, &other)| found.with(one.into(), other.into())))
    }

    fn with(mut self, one: f64, other: f64) -> Self {
        self.values += 1;
        if one == other || (one.is_nan() && other.is_nan()) {
            return self;
        }
        self.unequal += 1;
        let difference = (one - other).abs();
        if difference.is_finite() {
            self.largest_absolute = self.largest_absolute.max(difference);
            self.largest_relative = self.largest_relative.max(difference / one.abs().max(other.abs()));
        } else {
            self.non_finite += 1;
        }
        self
    }
}
