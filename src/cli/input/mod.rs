//! Samples from a file, a block at a time.

mod csv;
mod decimals;
mod npy;
mod spaced;

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ndarray::{Array2, aview1, s};

pub use self::decimals::is_value;
use super::{files, flags};
use crate::kernel::{Element, zeros};

pub trait Source<T> {
    /// The name of each column, used or not.
    fn names(&self) -> &[String];

    /// Which columns `read` gives, as numbers and as text. A name is one of `names`. It is called once.
    fn choose(&mut self, names: &[String], kept: &[String]) -> Result<()>;

    /// If that is known before they are read.
    fn rows(&self) -> Option<u64> {
        None
    }

    /// Fills the first rows and says how many; fewer than all only at the end.
    fn read(&mut self, block: &mut Block<T>) -> Result<usize>;

    /// How far it is and how far it will go, in any one unit.
    fn progress(&self) -> (u64, Option<u64>);
}

pub struct Block<T> {
    /// Rows × variables.
    pub values: Array2<T>,
    /// The rows of each column that is kept as text.
    pub texts: Vec<Vec<String>>,
}

impl<T: Element> Block<T> {
    pub fn new(rows: usize, variables: usize) -> Result<Self> {
        Ok(Self { values: zeros(rows, variables)?, texts: Vec::new() })
    }

    pub fn capacity(&self) -> usize {
        self.values.nrows()
    }

    pub fn set_column(&mut self, variable: usize, values: &[f64]) {
        let mut column = self.values.slice_mut(s![..values.len(), variable]);
        column.zip_mut_with(&aview1(values), |to, &from| *to = T::nearest(from));
    }
}

/// Formats that would else be taken for CSV.
pub fn check_format(path: &Path) -> Result<()> {
    let is_other =
        ["xlsx", "xls", "parquet", "json", "gz"].iter().any(|extension| files::has_extension(path, extension));
    ensure!(!is_other, "{} is neither a CSV nor a NumPy file", path.display());
    Ok(())
}

/// What to make of an array whose columns have no names.
#[derive(Clone, Copy, PartialEq)]
pub enum Unnamed {
    /// They are the wanted names, in order.
    Wanted,
    Refused,
}

pub fn open<T: Element>(path: &Path, vars: &[String], wanted: &[&str], unnamed: Unnamed) -> Result<Box<dyn Source<T>>> {
    let (names, mut stream, mut start) = (flags::name_list(vars).context("in --vars")?, files::open(path)?, Vec::new());
    // A pipe has no extension to go by.
    stream.by_ref().take(4).read_to_end(&mut start)?;
    let is = |extension, magic: &[u8]| start == magic || files::has_extension(path, extension);
    let (is_array, is_archive) = (is("npy", b"\x93NUM"), is("npz", b"PK\x03\x04"));
    let size =
        path.metadata().ok().filter(|file| file.is_file() && !files::is_standard_stream(path)).map(|file| file.len());
    let (stream, again) = (Box::new(Cursor::new(start).chain(stream)), size.map(|_| File::open(path)).transpose()?);
    Ok(match (is_archive, is_array) {
        (true, _) => Box::new(npy::NpySource::archive(stream, again, names)?),
        (_, true) => {
            Box::new(npy::NpySource::array(stream, again, names, (unnamed == Unnamed::Wanted).then_some(wanted))?)
        }
        _ => Box::new(csv::CsvSource::open(stream, size, names, wanted)?),
    })
}

/// The chosen columns, up to so many rows.
pub fn read_columns<T: Element>(
    source: &mut dyn Source<T>,
    chosen: &[String],
    most_rows: usize,
) -> Result<Vec<Vec<T>>> {
    source.choose(chosen, &[])?;
    let mut block = Block::new((1_usize << 16).div_ceil(chosen.len().max(1)), chosen.len())?;
    let (mut columns, mut rows) = (vec![Vec::new(); chosen.len()], 0);
    loop {
        let count = source.read(&mut block)?.min(most_rows - rows);
        for (all, more) in columns.iter_mut().zip(block.values.slice(s![..count, ..]).columns()) {
            ensure!(all.try_reserve(count).is_ok(), "there is not enough memory for more than {rows} rows");
            all.extend(more);
        }
        rows += count;
        if count < block.capacity() || rows == most_rows {
            return Ok(columns);
        }
    }
}
