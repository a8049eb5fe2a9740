//! Samples from the columns of a NumPy `.npy` file.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{NpyFile, NpyReader, Order};

use super::{Block, Source};
use crate::Element;
use crate::cli::console;
use crate::syntax::names;

struct NpySource<Stored: npyz::Deserialize> {
    reader: NpyReader<Stored, BufReader<File>>,
    layout: Layout,
    next_row: u64,
    /// In the order of the file's columns, each with its position in a block.
    chosen: Vec<(usize, usize)>,
}

struct Layout {
    rows: u64,
    names: Vec<String>,
    order: Order,
}

/// With no `names`, the columns are the wanted names that are not constants.
pub fn open<T: Element>(path: &Path, mut names: Vec<String>, wanted: &[&str]) -> Result<Box<dyn Source<T>>> {
    let file = NpyFile::new(BufReader::new(File::open(path)?)).context("not a readable .npy file")?;
    let (rows, columns) = match *file.shape() {
        [rows, columns] => (rows, columns),
        [rows] => (rows, 1),
        ref shape => bail!("its shape is {shape:?}, but it must be samples × variables"),
    };
    if names.is_empty() {
        names = wanted.iter().filter(|name| names::constant(name).is_none()).map(|&name| name.into()).collect();
        ensure!(
            names.len() as u64 == columns,
            "its column count is {columns} and the variable count is {}; name its columns with --vars",
            names.len()
        );
        let binding: Vec<_> =
            names.iter().enumerate().map(|(column, name)| format!("column {column} is {name}")).collect();
        console::note(binding.join(", "));
    }
    ensure!(names.len() as u64 == columns, "its column count is {columns}, but --vars names {}", names.len());
    let (layout, kind) = (Layout { rows, names, order: file.order() }, file.dtype().descr());
    Ok(match file.try_data::<f32>() {
        Ok(reader) => Box::new(NpySource { reader, layout, next_row: 0, chosen: Vec::new() }),
        Err(file) => {
            let reader = file
                .data::<f64>()
                .ok()
                .with_context(|| format!("its dtype is {kind}, but must be float32 or float64"))?;
            Box::new(NpySource { reader, layout, next_row: 0, chosen: Vec::new() })
        }
    })
}

impl<Stored: npyz::Deserialize + Into<f64>, T: Element> Source<T> for NpySource<Stored> {
    fn names(&self) -> &[String] {
        &self.layout.names
    }

    fn choose(&mut self, names: &[String]) -> Result<()> {
        for (position, name) in names.iter().enumerate() {
            let mut columns = (0..self.layout.names.len()).filter(|&column| self.layout.names[column] == *name);
            self.chosen.extend(columns.next().map(|column| (column, position)));
            ensure!(columns.next().is_none(), "--vars names `{name}` twice");
        }
        self.chosen.sort_by_key(|&(column, ..)| column);
        Ok(())
    }

    fn read(&mut self, block: &mut Block<T>) -> Result<usize> {
        let Self { reader, layout, chosen, .. } = self;
        let (first, count) = (self.next_row, (layout.rows - self.next_row).min(block.capacity() as u64) as usize);
        let next = |reader: &mut NpyReader<Stored, _>, row: u64, column: usize| {
            let value = reader.next().and_then(Result::ok).map(Into::<f64>::into);
            value.with_context(|| format!("the file is cut short at row {row}, column {column}"))
        };
        if layout.order == Order::Fortran {
            for (column, position) in chosen {
                reader.seek_to(*column as u64 * layout.rows + first)?;
                for (sample, row) in (0..count).zip(first..) {
                    block.set(sample, *position, next(reader, row, *column)?.into());
                }
            }
        } else {
            for (sample, row) in (0..count).zip(first..) {
                let mut chosen = chosen.iter().peekable();
                for column in 0..layout.names.len() {
                    let value = next(reader, row, column)?;
                    if let Some((_, position)) = chosen.next_if(|(chosen, ..)| *chosen == column) {
                        block.set(sample, *position, value.into());
                    }
                }
            }
        }
        block.row_numbers[..count].iter_mut().zip(first..).for_each(|(number, row)| *number = row);
        self.next_row += count as u64;
        Ok(count)
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.next_row, Some(self.layout.rows))
    }
}
