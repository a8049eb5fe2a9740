//! Counts the results that are no finite number.

use ndarray::ArrayView2;

use crate::cli::console;
use crate::math::Real;
use crate::report::units;

pub struct Census {
    names: Vec<String>,
    rows: usize,
    /// For each output, the results that are NaN and those that are infinite.
    counts: Vec<[usize; 2]>,
}

impl Census {
    pub fn new(names: &[String]) -> Self {
        Self { names: names.into(), rows: 0, counts: vec![[0; 2]; names.len()] }
    }

    pub fn observe<T: Real>(&mut self, results: ArrayView2<T>) {
        self.rows += results.nrows();
        for (column, counts) in results.columns().into_iter().zip(&mut self.counts) {
            *counts = column.fold(*counts, |[nan, infinite], &value| {
                [nan + usize::from(value.into().is_nan()), infinite + usize::from(value.into().is_infinite())]
            });
        }
    }

    pub fn report(self) {
        for (name, counts) in self.names.iter().zip(self.counts).filter(|(_, counts)| *counts != [0; 2]) {
            let kinds = counts.into_iter().zip(["NaN", "infinite"]).filter(|&(count, _)| count > 0);
            let kinds: Vec<_> = kinds.map(|(count, kind)| format!("{} {kind}", units::grouped(count))).collect();
            let (rows, plural) = (units::grouped(self.rows), if self.rows == 1 { "" } else { "s" });
            console::note(format!("`{name}` has {} among {rows} result{plural}", kinds.join(" and ")));
        }
    }
}
