//! A table's groups of rows, of any lengths, as curves.

use std::collections::BTreeMap;

use ndarray::{Array2, Axis};

use super::{Curves, Fits};
use crate::error::Result;
use crate::kernel::Element;
use crate::model::dataset::Parts;
use crate::model::{Dataset, Fitter, Weights};

impl Fitter {
    /// `groups` has a number below `count` for each row that the data set was given. There is at least one.
    pub(crate) fn fit_groups<T: Element>(
        &self,
        data: &Dataset<T>,
        groups: &[usize],
        count: usize,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Fits> {
        let (mut members, rows) = (vec![Vec::new(); count], data.in_given_shape((0..).map(f64::from)));
        for (given, &group) in rows.outer_iter().zip(groups) {
            members[group].extend(given.iter().filter(|row| !row.is_nan()).map(|&row| row as usize));
        }
        // Groups of like lengths are fitted together, so that padding at most doubles the work.
        let mut by_length = BTreeMap::<usize, Vec<usize>>::new();
        (0..count).for_each(|group| by_length.entry(members[group].len().next_power_of_two()).or_default().push(group));

        let mut all: Option<Fits> = None;
        for alike in by_length.values() {
            let longest = alike.iter().map(|&group| members[group].len()).fold(1, usize::max);
            let padded = |column: &[T]| {
                let value = |(curve, sample): (usize, usize)| {
                    members[alike[curve]].get(sample).map_or(f64::NAN, |&row| column[row].into())
                };
                Array2::from_shape_fn((alike.len(), longest), value)
            };
            let columns = data.names.iter().map(|name| data.column(name).map(padded)).collect::<Result<Vec<_>>>()?;
            let (target, weights) = (padded(data.targets().targets), data.targets().weights.map(padded));
            let parts = Parts {
                names: data.names.clone(),
                views: columns.iter().map(Into::into).collect(),
                target: (&target).into(),
                weights: weights.as_ref().map_or(Weights::Equal, |weights| Weights::Given(weights.into())),
            };
            let fits = self.fit_each(&Curves::of(parts, 1).on_progress(progress))?;
            let all =
                all.get_or_insert_with(|| Fits { table: fits.table.select(Axis(0), &vec![0; count]), ..fits.clone() });
            for (record, &group) in fits.table.outer_iter().zip(alike) {
                all.table.index_axis_mut(Axis(0), group).assign(&record);
            }
        }
        Ok(all.expect("there is a group"))
    }
}
