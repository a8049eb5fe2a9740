//! Results to CSV or `.npy`.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::marker::PhantomData;
use std::path::Path;

use anyhow::Result;
use ndarray::ArrayView2;
use npyz::{AutoSerialize, WriterBuilder};

use crate::cli::files::destination::Destination;
use crate::cli::files::{self, sheet};
use crate::math::{Real, Shortest};

pub struct Sink<T> {
    values: PhantomData<T>,
    destination: Destination,
    format: Format,
}

enum Format {
    /// The header waits for the first rows, so that an early error leaves standard output empty.
    Csv { header: Vec<u8> },
    /// The header needs the number of rows, so the values wait in a nameless file.
    Npy { spool: BufWriter<File>, shape: [u64; 2] },
}

impl<T: Real + AutoSerialize> Sink<T> {
    pub fn create(path: Option<&Path>, names: &[String]) -> Result<Self> {
        let path = path.unwrap_or(Path::new(files::STANDARD_STREAM));
        let destination = Destination::create(path)?;
        let format = if files::has_extension(path, "npy") {
            Format::Npy {
                spool: BufWriter::new(tempfile::tempfile_in(files::folder(path))?),
                shape: [0, names.len() as u64],
            }
        } else {
            let mut header = csv::Writer::from_writer(Vec::new());
            header.write_record(names.iter().map(|name| sheet::defused(name)))?;
            Format::Csv { header: header.into_inner()? }
        };
        Ok(Self { values: PhantomData, destination, format })
    }

    pub fn write(&mut self, block: ArrayView2<T>) -> io::Result<()> {
        match &mut self.format {
            Format::Csv { header } => {
                self.destination.write_all(&std::mem::take(header))?;
                for ((_, column), &value) in block.indexed_iter() {
                    write!(
                        self.destination,
                        "{}{}",
                        Shortest(value),
                        if column + 1 < block.ncols() { ',' } else { '\n' }
                    )?;
                }
                self.destination.flush()
            }
            Format::Npy { spool, shape } => {
                shape[0] += block.nrows() as u64;
                spool.write_all(bytemuck::cast_slice(block.as_standard_layout().as_slice().expect("row-major")))
            }
        }
    }

    pub fn finish(mut self) -> Result<()> {
        if let Format::Npy { spool, shape } = self.format {
            let mut spool = BufReader::new(spool.into_inner()?);
            spool.rewind()?;
            let mut writer = npyz::WriteOptions::<T>::new()
                .default_dtype()
                .shape(&shape)
                .writer(&mut self.destination)
                .begin_nd()?;
            let mut value = T::default();
            for _ in 0..shape[0] * shape[1] {
                spool.read_exact(bytemuck::bytes_of_mut(&mut value))?;
                writer.push(&value)?;
            }
            writer.finish()?;
        }
        self.destination.commit()
    }
}
