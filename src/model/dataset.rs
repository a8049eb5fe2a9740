//! The rows that formulas are fitted to and scored on.

use std::fmt;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};

use ndarray::{ArrayView1, AsArray, s};
use rustc_hash::FxHashMap;

use crate::error::{Error, ErrorKind, Result};
use crate::kernel::{Element, Inputs, Table, check_length};
use crate::matrix::Matrix;
use crate::run::Weighted;
use crate::syntax::{Formula, names};

/// So that no vector code has a tail to deal with.
pub const PADDING: usize = 64;

/// Columns of samples, the target that a formula of them should give, and optional weights.
///
/// It holds a copy, laid out for speed. A row with NaN in any of its columns is missing, and is
/// [`dropped`](Self::dropped), so give it only the columns that matter.
pub struct Dataset<T: Element = f64> {
    names: Vec<String>,
    positions: FxHashMap<String, usize>,
    /// The variables, the target, then any weights and their roots. The last row is repeated as padding.
    matrix: Matrix<T>,
    rows: usize,
    dropped: usize,
    is_weighted: bool,
    should_stop: Option<Box<dyn Fn() -> bool + Send + Sync + RefUnwindSafe + UnwindSafe>>,
}

impl<T: Element> Dataset<T> {
    /// Inputs without names are called `x0`, `x1` and so on.
    pub fn new<'a>(inputs: impl Inputs<T>, target: impl AsArray<'a, T>) -> Result<Self> {
        Self::copy(&inputs, target.into(), None)
    }

    /// Each row's error counts in proportion to its weight, which for a standard deviation σ is 1/σ².
    pub fn weighted<'a, 'b>(
        inputs: impl Inputs<T>,
        target: impl AsArray<'a, T>,
        weights: impl AsArray<'b, T>,
    ) -> Result<Self> {
        Self::copy(&inputs, target.into(), Some(weights.into().view()))
    }

    fn copy(inputs: &impl Table<T>, target: ArrayView1<T>, weights: Option<ArrayView1<T>>) -> Result<Self> {
        let (mut names, mut positions, mut columns) = (Vec::new(), FxHashMap::default(), Vec::new());
        for index in 0..inputs.count() {
            let (name, column) = inputs.column(index);
            let name = name.map_or_else(|| format!("x{index}"), String::from);
            check_length(&name, target.len(), column.len())?;
            if positions.insert(name.clone(), index).is_some() {
                return Err(ErrorKind::DuplicateName { name }.into());
            }
            names.push(name);
            columns.push(column);
        }
        weights.iter().try_for_each(|weights| check_length("weights", target.len(), weights.len()))?;
        columns.extend([target.view()].into_iter().chain(weights.as_ref().map(|weights| weights.view())));
        let (kept, dropped) = usable_rows(&columns, target, weights)?;

        let (rows, is_weighted) = (target.len() - kept.iter().filter(|&&kept| !kept).count(), weights.is_some());
        if rows == 0 {
            let cause = if dropped > 0 {
                format!("all {dropped} have a missing value or no weight")
            } else {
                "none has any weight".into()
            };
            return Err(Error::usage(if target.is_empty() {
                "the data has no rows".into()
            } else {
                format!("no row is left: {cause}")
            }));
        }
        let mut matrix =
            Matrix::zeros(rows.next_multiple_of(PADDING), columns.len() + usize::from(is_weighted), false)?;
        for (index, mut to) in matrix.view_mut().columns_mut().into_iter().enumerate() {
            let from = columns[index.min(columns.len() - 1)];
            if rows == from.len() {
                to.slice_mut(s![..rows]).assign(&from);
            } else {
                to.iter_mut()
                    .zip(from.iter().zip(&kept).filter(|(_, kept)| **kept))
                    .for_each(|(to, (&from, _))| *to = from);
            }
            if index == columns.len() {
                to.mapv_inplace(|weight| T::nearest(weight.into().sqrt()));
            }
            let last = to[rows - 1];
            to.slice_mut(s![rows..]).fill(last);
        }
        Ok(Self { names, positions, matrix, rows, dropped, is_weighted, should_stop: None })
    }

    /// Makes fits and scores on this data end early with [`ErrorKind::Interrupted`], and change nothing. Any of
    /// their threads may ask at any time, and once the answer is `true` it must stay so.
    #[must_use]
    pub fn stop_when(
        self,
        should_stop: impl Fn() -> bool + Send + Sync + RefUnwindSafe + UnwindSafe + 'static,
    ) -> Self {
        Self { should_stop: Some(Box::new(should_stop)), ..self }
    }

    pub(super) fn check_interrupt(&self) -> Result<()> {
        if self.should_stop.as_ref().is_some_and(|ask| ask()) { Err(ErrorKind::Interrupted.into()) } else { Ok(()) }
    }

    /// The names of its columns.
    pub fn variables(&self) -> &[String] {
        &self.names
    }

    /// The rows that count: those with no missing value, and a weight above zero.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The rows that were left out for a missing value.
    pub fn dropped(&self) -> usize {
        self.dropped
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// The formula's names that stand for columns, in natural order.
    pub(super) fn columns_of<'a>(&self, formula: &'a Formula) -> Vec<&'a str> {
        names::in_natural_order(formula.names().filter(|name| self.has(name)))
    }

    fn position(&self, name: &str) -> Option<usize> {
        names::find(name, |name| self.positions.get(name).copied())
    }

    fn padded(&self, column: usize) -> &[T] {
        self.matrix.view().index_axis_move(ndarray::Axis(1), column).to_slice().expect("columns are contiguous")
    }

    /// With the padding.
    pub(super) fn column(&self, name: &str) -> Result<&[T]> {
        let missing = || {
            Error::from(ErrorKind::MissingInput { name: name.into() })
                .with_hint(names::suggest(name, self.names.iter().map(String::as_str)))
        };
        Ok(self.padded(self.position(name).ok_or_else(missing)?))
    }

    pub(super) fn root_weights(&self) -> Option<&[T]> {
        self.is_weighted.then(|| &self.padded(self.names.len() + 2)[..self.rows])
    }

    /// With the targets as the values too.
    pub(super) fn targets(&self) -> Weighted<'_, T> {
        let column = |offset| &self.padded(self.names.len() + offset)[..self.rows];
        Weighted { values: column(0), targets: column(0), weights: self.is_weighted.then(|| column(1)) }
    }

    pub(super) fn total_weight(&self) -> f64 {
        self.targets().weights.map_or(self.rows as f64, |weights| weights.iter().map(|&weight| weight.into()).sum())
    }
}

impl<'a, T> Weighted<'a, T> {
    /// These rows, with a model's values for them.
    pub(super) fn with(self, rows: Range<usize>, values: &'a [T]) -> Self {
        Self {
            values: &values[..rows.len()],
            targets: &self.targets[rows.clone()],
            weights: self.weights.map(|all| &all[rows]),
        }
    }
}

/// Whether each row counts, and how many have a missing value.
fn usable_rows<T: Element>(
    columns: &[ArrayView1<T>],
    target: ArrayView1<T>,
    weights: Option<ArrayView1<T>>,
) -> Result<(Vec<bool>, usize)> {
    let mut kept = ndarray::Array1::from_elem(target.len(), true);
    columns.iter().for_each(|column| kept.zip_mut_with(column, |kept, &value| *kept &= !value.into().is_nan()));
    let dropped = kept.iter().filter(|&&kept| !kept).count();
    if let Some(weights) = weights {
        if let Some(weight) = weights.iter().find(|&&weight| weight.into() < 0.0 || weight.into().is_infinite()) {
            return Err(Error::usage(format!("a weight is {weight:?}, but weights must be finite and not negative")));
        }
        kept.zip_mut_with(&weights, |kept, &weight| *kept &= weight.into() > 0.0);
    }
    if ndarray::Zip::from(&target)
        .and(&kept)
        .fold(false, |any, &value, &kept| any | (kept & value.into().is_infinite()))
    {
        return Err(Error::usage(format!("the target is infinite in some row, in float{}", T::PRECISION.bits())));
    }
    Ok((kept.into_raw_vec_and_offset().0, dropped))
}

impl<T: Element> fmt::Debug for Dataset<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset").field("variables", &self.names).field("rows", &self.rows).finish_non_exhaustive()
    }
}
