//! Results to CSV or `.npy`.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use anyhow::Result;
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};
use npyz::{AutoSerialize, WriterBuilder};
use num_complex::Complex;

use crate::cli::files::{self, sheet};
use crate::cli::input;
use crate::destination::Destination;
use crate::math::Shortest;
use crate::program::Kind;
use crate::{Element, Kernel};

/// A float that NumPy's files can hold.
pub trait Stored: Element + AutoSerialize {
    type Complex: AutoSerialize;
}

impl Stored for f32 {
    type Complex = Complex<f32>;
}

impl Stored for f64 {
    type Complex = Complex<f64>;
}

/// A result, with its imaginary part if it is complex. It prints as Python reads it.
pub struct Cell<T>(T, Option<T>);

impl<T: Element> fmt::Display for Cell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.1 {
            None => Shortest(self.0).fmt(f),
            Some(part) if part.into().is_sign_negative() && !part.into().is_nan() => {
                write!(f, "{}{}j", Shortest(self.0), Shortest(part))
            }
            Some(part) => write!(f, "{}+{}j", Shortest(self.0), Shortest(part)),
        }
    }
}

/// The results in one row of outputs.
pub fn cells<T: Element>(outputs: ArrayView1<T>, kinds: &[Kind]) -> impl Iterator<Item = Cell<T>> {
    let mut outputs = outputs.into_iter().copied();
    kinds
        .iter()
        .map_while(move |&kind| Some(Cell(outputs.next()?, if kind == Kind::Complex { outputs.next() } else { None })))
}

pub struct Writer<T> {
    /// It waits for the first rows, so that an early error leaves standard output empty.
    header: Vec<u8>,
    by_rows: Vec<T>,
    kinds: Vec<Kind>,
    destination: Destination,
    format: Format,
}

enum Format {
    /// With the rows of a block, until they are written.
    Csv(Box<csv::WriterBuilder>, Vec<u8>),
    /// If the number of rows is not known for the header, the values wait in a nameless file.
    Npy { spool: Option<File>, shape: [u64; 2] },
}

impl<T: Stored> Writer<T> {
    /// `kept` names the columns of text.
    pub fn create(
        path: Option<&Path>,
        kept: &[String],
        kernel: &Kernel<impl Element>,
        rows: Option<u64>,
    ) -> Result<Self> {
        let (names, kinds) = ([kept, kernel.results()].concat(), kernel.kinds().to_vec());
        let path = path.unwrap_or(Path::new(files::STANDARD_STREAM));
        let (destination, columns) = (Destination::create(path)?, names.len() as u64);
        let (format, header) = match (files::has_extension(path, "npy"), rows) {
            (false, _) => {
                let format = sheet::format_of(path);
                let mut header = format.from_writer(Vec::new());
                header.write_record(names.iter().map(|name| sheet::defused(name)))?;
                (Format::Csv(format.into(), Vec::new()), header.into_inner()?)
            }
            (true, Some(rows)) => {
                (Format::Npy { spool: None, shape: [0, columns] }, npy_header::<T>([rows, columns], &kinds)?)
            }
            (true, None) => (
                Format::Npy { spool: Some(tempfile::tempfile_in(files::folder(path))?), shape: [0, columns] },
                Vec::new(),
            ),
        };
        Ok(Self { by_rows: Vec::new(), kinds, header, destination, format })
    }

    /// `texts` are columns that go in front, in a CSV file.
    pub fn write(&mut self, texts: &[Vec<String>], block: ArrayView2<T>) -> Result<()> {
        self.destination.write_all(&std::mem::take(&mut self.header))?;
        match &mut self.format {
            Format::Csv(format, bytes) => {
                let (mut writer, mut number) = (format.from_writer(&mut *bytes), String::new());
                for (row, values) in block.rows().into_iter().enumerate() {
                    texts.iter().try_for_each(|column| writer.write_field(kept(&column[row])))?;
                    for cell in cells(values, &self.kinds) {
                        number.clear();
                        write!(number, "{cell}")?;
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
                if self.kinds.contains(&Kind::Complex) {
                    let all = block.rows().into_iter().flat_map(|values| cells(values, &self.kinds));
                    self.by_rows =
                        all.flat_map(|Cell(real, imaginary)| [real, imaginary.unwrap_or_default()]).collect();
                } else {
                    self.by_rows.resize(block.len(), T::default());
                    ArrayViewMut2::from_shape(block.dim(), &mut self.by_rows)?.assign(&block);
                }
                let to = spool.as_mut().map_or(&mut self.destination as &mut dyn Write, |spool| spool);
                to.write_all(bytemuck::cast_slice(&self.by_rows))?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if let Format::Npy { spool: Some(mut spool), shape } = self.format {
            self.destination.write_all(&npy_header::<T>(shape, &self.kinds)?)?;
            spool.rewind()?;
            io::copy(&mut spool, &mut self.destination)?;
        }
        self.destination.commit()
    }
}

/// One complex result makes all of them complex.
fn npy_header<T: Stored>(shape: [u64; 2], kinds: &[Kind]) -> io::Result<Vec<u8>> {
    fn of<E: AutoSerialize>(shape: [u64; 2]) -> io::Result<Vec<u8>> {
        let mut header = Vec::new();
        drop(npyz::WriteOptions::<E>::new().default_dtype().shape(&shape).writer(&mut header).begin_nd()?);
        Ok(header)
    }
    if kinds.contains(&Kind::Complex) { of::<T::Complex>(shape) } else { of::<T>(shape) }
}

/// A signed number is no formula to a spreadsheet, however its digits are grouped.
fn kept(text: &str) -> String {
    let is_digits = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || ".,' \u{a0}\u{202f}%".contains(c));
    let is_number = input::is_value(text) || text.strip_prefix(['-', '+']).is_some_and(is_digits);
    if is_number { text.into() } else { sheet::defused(text) }
}
