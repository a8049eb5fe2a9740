//! Samples from a file, a block at a time.

mod csv;
mod decimals;
mod npy;
mod spaced;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ndarray::Array2;

use super::files;
use super::flags::{self, Number};
use crate::kernel::{Element, zeros};

pub trait Source<T> {
    /// The name of each column, used or not.
    fn names(&self) -> &[String];

    /// Which columns `read` gives. A name is one of `names`.
    fn choose(&mut self, names: &[String]) -> Result<()>;

    /// Fills the first rows and says how many; fewer than all only at the end.
    fn read(&mut self, block: &mut Block<T>) -> Result<usize>;

    /// How far it is and how far it will go, in any one unit.
    fn progress(&self) -> (u64, Option<u64>);
}

pub struct Block<T> {
    /// Rows × variables.
    pub values: Array2<T>,
    /// The same, before they were rounded to `T`.
    pub unrounded: Array2<f64>,
    /// What messages call each row.
    pub row_numbers: Vec<u64>,
}

impl<T: Element> Block<T> {
    pub fn new(rows: usize, variables: usize) -> Result<Self> {
        let (values, unrounded) = (zeros(rows, variables)?, Array2::zeros((rows, variables)));
        Ok(Self { values, unrounded, row_numbers: vec![0; rows] })
    }

    pub fn capacity(&self) -> usize {
        self.row_numbers.len()
    }

    #[inline]
    pub fn set(&mut self, sample: usize, variable: usize, number: Number) {
        self.values[[sample, variable]] = number.get();
        self.unrounded[[sample, variable]] = number.wide;
    }
}

/// Formats that would else be taken for CSV.
pub fn check_format(path: &Path) -> Result<()> {
    let is_other =
        ["npz", "xlsx", "xls", "parquet", "json", "gz"].iter().any(|extension| files::has_extension(path, extension));
    ensure!(!is_other, "{} is neither a CSV nor a .npy file", path.display());
    Ok(())
}

pub fn open<T: Element>(path: &Path, vars: &[String], wanted: &[&str]) -> Result<Box<dyn Source<T>>> {
    if files::has_extension(path, "npy") {
        return npy::open(path, flags::name_list(vars).context("in --vars")?, wanted);
    }
    let size = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
    Ok(Box::new(csv::CsvSource::open(files::open(path)?, size, flags::name_list(vars).context("in --vars")?, wanted)?))
}
