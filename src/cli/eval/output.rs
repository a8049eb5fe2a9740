//! Results to CSV or `.npy`.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use anyhow::Result;
use ndarray::{ArrayView2, ArrayViewMut2};
use npyz::{AutoSerialize, WriterBuilder};

use crate::cli::files::destination::Destination;
use crate::cli::files::{self, sheet};
use crate::cli::input;
use crate::math::{Real, Shortest};

pub struct Sink<T> {
    /// It waits for the first rows, so that an early error leaves standard output empty.
    header: Vec<u8>,
    by_rows: Vec<T>,
    destination: Destination,
    format: Format,
}

enum Format {
    /// The rows of a block, until they are written.
    Csv(Vec<u8>),
    /// If the number of rows is not known for the header, the values wait in a nameless file.
    Npy { spool: Option<File>, shape: [u64; 2] },
}

impl<T: Real + AutoSerialize> Sink<T> {
    pub fn create(path: Option<&Path>, names: &[String], rows: Option<u64>) -> Result<Self> {
        let path = path.unwrap_or(Path::new(files::STANDARD_STREAM));
        let (destination, columns) = (Destination::create(path)?, names.len() as u64);
        let (format, header) = match (files::has_extension(path, "npy"), rows) {
            (false, _) => (Format::Csv(Vec::new()), csv_row(names.iter().map(|name| sheet::defused(name)))?),
            (true, Some(rows)) => (Format::Npy { spool: None, shape: [0, columns] }, npy_header::<T>([rows, columns])?),
            (true, None) => (
                Format::Npy { spool: Some(tempfile::tempfile_in(files::folder(path))?), shape: [0, columns] },
                Vec::new(),
            ),
        };
        Ok(Self { by_rows: Vec::new(), header, destination, format })
    }

    /// `texts` are columns that go in front, in a CSV file.
    pub fn write(&mut self, texts: &[Vec<String>], block: ArrayView2<T>) -> Result<()> {
        self.destination.write_all(&std::mem::take(&mut self.header))?;
        match &mut self.format {
            Format::Csv(bytes) => {
                let (mut writer, mut number) = (csv::Writer::from_writer(&mut *bytes), String::new());
                for (row, values) in block.rows().into_iter().enumerate() {
                    texts.iter().try_for_each(|column| writer.write_field(kept(&column[row])))?;
                    for &value in values {
                        number.clear();
                        write!(number, "{}", Shortest(value))?;
                        writer.write_field(&number)?;
                    }
                    writer.write_record(None::<&[u8]>)?;
                }
                self.destination.write_all(writer.into_inner().map_err(|error| error.into_error())?)?;
                bytes.clear();
                self.destination.flush()?;
            }
            Format::Npy { spool, shape } => {
                shape[0] += block.nrows() as u64;
                self.by_rows.resize(block.len(), T::default());
                ArrayViewMut2::from_shape(block.dim(), &mut self.by_rows)?.assign(&block);
                let to = spool.as_mut().map_or(&mut self.destination as &mut dyn Write, |spool| spool);
                to.write_all(bytemuck::cast_slice(&self.by_rows))?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if let Format::Npy { spool: Some(mut spool), shape } = self.format {
            self.destination.write_all(&npy_header::<T>(shape)?)?;
            spool.rewind()?;
            io::copy(&mut spool, &mut self.destination)?;
        }
        self.destination.commit()
    }
}

fn npy_header<T: AutoSerialize>(shape: [u64; 2]) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    drop(npyz::WriteOptions::<T>::new().default_dtype().shape(&shape).writer(&mut header).begin_nd()?);
    Ok(header)
}

fn csv_row(cells: impl Iterator<Item = String>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(writer.into_inner()?)
}

/// A signed number is no formula to a spreadsheet, however its digits are grouped.
fn kept(text: &str) -> String {
    let is_digits = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || ".,' \u{a0}\u{202f}%".contains(c));
    let is_number = input::is_value(text) || text.strip_prefix(['-', '+']).is_some_and(is_digits);
    if is_number { text.into() } else { sheet::defused(text) }
}
