//! The user's own samples, for the benchmark.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Arguments;
use crate::bench::surroundings::Data;
use crate::cli::input::{self, Unnamed, Wanted};
use crate::cli::{binding, files};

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
}
