//! The user's own samples, for the benchmark.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Arguments;
use crate::bench::equation::{Input, Variable};
use crate::cli::input::{self, Unnamed, Wanted};
use crate::cli::{binding, files};
use crate::syntax::names;

pub struct Data {
    pub file: String,
    pub columns: HashMap<String, Arc<[f64]>>,
}

impl Data {
    /// As many rows as the largest size takes.
    pub fn read(path: &Path, wanted: &[&str], arguments: &Arguments) -> Result<Self> {
        let mut source = input::open::<f64>(path, &arguments.input_layout, &Wanted::new(wanted, &[]), Unnamed::Wanted)?;
        let chosen = binding::variables(wanted, source.names(), source.origin())?;
        let columns = input::read_columns(&mut *source, &chosen, arguments.sizes().into_iter().max().unwrap_or(1))?;
        ensure!(columns.iter().all(|column| !column.is_empty()), "it has no rows");
        let file = path.file_name().map_or_else(|| files::describe(path), |name| name.to_string_lossy().into());
        Ok(Self { file, columns: chosen.into_iter().zip(columns.into_iter().map(Arc::from)).collect() })
    }

    /// Of the names that are columns.
    pub fn select(&self, wanted: &[&str]) -> (Vec<Variable>, Input) {
        let find = |name: &&str| {
            let column = names::find(name, |name| self.columns.get(name))?;
            let finite = || column.iter().copied().filter(|value| value.is_finite());
            let [low, high] = [f64::min, f64::max].map(|pick| finite().reduce(pick).unwrap_or(0.0));
            Some((Variable { name: (*name).into(), low, high }, Arc::clone(column)))
        };
        let (variables, columns) = wanted.iter().filter_map(find).unzip();
        let rows = self.columns.values().next().map_or(0, |column| column.len());
        (variables, Input { file: self.file.clone(), rows, columns })
    }
}
