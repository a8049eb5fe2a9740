//! Samples from NumPy's `.npy` arrays and `.npz` archives.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order};
use zip::ZipArchive;

use super::{Block, Source};
use crate::cli::console;
use crate::syntax::names;
use crate::{Dtype, Element, limits};

pub struct NpySource {
    storage: Storage,
    names: Vec<String>,
    /// For each name, with the reason if it cannot be read.
    columns: Vec<Result<Column, String>>,
    chosen: Vec<Column>,
    rows: u64,
    next_row: u64,
}

enum Storage {
    /// One array, row after row.
    Stream(Box<dyn Read>),
    /// The data of each array starts at its position.
    Spooled(File, BTreeMap<usize, u64>),
    /// Until the arrays in use are known.
    Archive(Box<ZipArchive<File>>),
}

#[derive(Clone, Copy)]
struct Column {
    run: Run,
    /// In bytes, from the start of a row.
    offset: usize,
    scalar: Dtype,
    rows: u64,
}

/// Rows that lie one after another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    array: usize,
    start: u64,
    row_bytes: usize,
}

/// With its own name, if it has one, and with the reason if it cannot be read.
type Found = (Option<String>, Result<Column, String>);

fn columns_of(header: &NpyHeader, array: usize) -> Result<Vec<Found>> {
    let (dtype, item_bytes) = (header.dtype(), header.dtype().num_bytes().filter(|&bytes| bytes <= 1 << 20));
    let scalar =
        |dtype: &DType| real_type(dtype).ok_or(format!("its dtype is {}, which is no real number", dtype.descr()));
    let (item_bytes, shape) = (
        item_bytes.with_context(|| format!("its dtype is {}, which is no real number", dtype.descr()))?,
        header.shape(),
    );
    let (rows, count) = match (shape, &dtype) {
        (&[rows], DType::Record(fields)) => {
            let (run, mut end) = (Run { array, start: 0, row_bytes: item_bytes }, 0);
            let field = |field: &npyz::Field| {
                let offset = end;
                end += field.dtype.num_bytes().unwrap_or(0);
                (Some(field.name.clone()), scalar(&field.dtype).map(|scalar| Column { run, offset, scalar, rows }))
            };
            return Ok(fields.iter().map(field).collect());
        }
        (&[rows], _) => (rows, 1),
        (&[rows, count], _) => (rows, count as usize),
        _ => bail!("its shape is {shape:?}, but it must be samples × variables"),
    };
    limits::NAMES.check(count)?;
    let column = |index: usize| match header.order() {
        Order::C => (Run { array, start: 0, row_bytes: count * item_bytes }, index * item_bytes),
        Order::Fortran => {
            (Run { array, start: rows.saturating_mul((index * item_bytes) as u64), row_bytes: item_bytes }, 0)
        }
    };
    Ok((0..count)
        .map(column)
        .map(|(run, offset)| (None, scalar(&dtype).map(|scalar| Column { run, offset, scalar, rows })))
        .collect())
}

fn real_type(dtype: &DType) -> Option<Dtype> {
    let DType::Plain(plain) = dtype else { return None };
    let is_swapped = ![Endianness::of_machine(), Endianness::Irrelevant].contains(&plain.endianness());
    Dtype::from_numpy(plain.type_char().to_str().as_bytes()[0], plain.size_field() as usize, is_swapped)
}

fn spooled(mut stream: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut stream, &mut file).map(|_| file)
}

impl NpySource {
    /// `file` is the same again, if it can be read in any order.
    pub fn array(
        mut stream: Box<dyn Read>,
        file: Option<File>,
        names: Vec<String>,
        wanted: Option<&[&str]>,
    ) -> Result<Self> {
        let header = NpyHeader::from_reader(&mut stream).context("not a readable .npy file")?;
        let storage = match (header.order(), file) {
            (Order::C, _) => Storage::Stream(stream),
            (Order::Fortran, None) => Storage::Spooled(spooled(stream)?, [(0, 0)].into()),
            (Order::Fortran, Some(mut file)) => {
                NpyHeader::from_reader(&mut file)?;
                let start = file.stream_position()?;
                Storage::Spooled(file, [(0, start)].into())
            }
        };
        Self::new(storage, columns_of(&header, 0)?, names, wanted)
    }

    /// An array of one column has its own name, and the columns of `X` are `X0`, `X1` and so on.
    pub fn archive(stream: Box<dyn Read>, file: Option<File>, names: Vec<String>) -> Result<Self> {
        let mut archive =
            ZipArchive::new(file.map_or_else(|| spooled(stream), Ok)?).context("not a readable .npz file")?;
        let mut all = Vec::new();
        for array in 0..archive.len() {
            let mut member = archive.by_index(array)?;
            let name =
                member.name()?.strip_suffix(".npy").context("it is an archive, but not one of NumPy's")?.to_owned();
            let header =
                NpyHeader::from_reader(&mut member).with_context(|| format!("`{name}` is no readable array"))?;
            let columns = columns_of(&header, array).unwrap_or_else(|cause| vec![(None, Err(cause.to_string()))]);
            let is_single = columns.len() == 1;
            let own = |index| if is_single { name.clone() } else { format!("{name}{index}") };
            all.extend(
                columns
                    .into_iter()
                    .zip(0..)
                    .map(|((field, column), index)| (field.or_else(|| Some(own(index))), column)),
            );
            limits::NAMES.check(all.len())?;
        }
        Self::new(Storage::Archive(archive.into()), all, names, None)
    }

    /// Columns that have no names, and are given none, are the wanted names that are not constants.
    fn new(storage: Storage, columns: Vec<Found>, mut names: Vec<String>, wanted: Option<&[&str]>) -> Result<Self> {
        let (own, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let count = columns.len();
        if names.is_empty() {
            names = own
                .into_iter()
                .collect::<Option<_>>()
                .map_or_else(|| by_position(count, wanted.context("name its columns with --vars")?), Ok)?;
        }
        ensure!(names.len() == count, "its column count is {count}, but --vars names {}", names.len());
        let rows = columns.iter().flatten().next().map_or(0, |column| column.rows);
        Ok(Self { storage, names, columns, chosen: Vec::new(), rows, next_row: 0 })
    }

    fn find(&self, names: &[String]) -> Result<Vec<Column>> {
        let mut positions = HashMap::<_, Vec<_>>::new();
        self.names.iter().zip(&self.columns).for_each(|(name, column)| positions.entry(name).or_default().push(column));
        let find = |name: &String| match positions.get(name).map(Vec::as_slice) {
            Some([Ok(column)]) => Ok(*column),
            Some([Err(cause)]) => bail!("`{name}` cannot be read: {cause}"),
            _ => bail!("the name `{name}` is used twice"),
        };
        names.iter().map(find).collect()
    }

    /// The bytes of a run's next rows.
    fn fetch(&mut self, run: Run, count: usize) -> Result<Vec<u8>> {
        let (first, mut bytes) = (self.next_row, Vec::with_capacity((count * run.row_bytes).min(1 << 22)));
        let reader: &mut dyn Read = match &mut self.storage {
            Storage::Stream(stream) => stream,
            Storage::Spooled(file, starts) => {
                file.seek(SeekFrom::Start(
                    run.start.saturating_add(starts[&run.array] + first * run.row_bytes as u64),
                ))?;
                file
            }
            Storage::Archive(_) => unreachable!("choosing columns unpacks their arrays"),
        };
        let read = reader.take((count * run.row_bytes) as u64).read_to_end(&mut bytes)?;
        ensure!(
            read == count * run.row_bytes,
            "the file is cut short at row {}",
            first + (read / run.row_bytes) as u64
        );
        Ok(bytes)
    }
}

fn by_position(count: usize, wanted: &[&str]) -> Result<Vec<String>> {
    let variables: Vec<_> = wanted.iter().filter(|name| names::constant(name).is_none()).collect();
    // `X[:, 2]` says which column it is, and so leaves none for a name that does not.
    let stem_before = |mark| variables.iter().find_map(|name| Some(name.split_once(mark)?.0));
    if let Some(stem) = stem_before("[:").or_else(|| stem_before("[")) {
        return Ok((0..count).map(|column| format!("{stem}{column}")).collect());
    }
    ensure!(
        variables.len() == count,
        "its column count is {count} and the variable count is {}; name its columns with --vars",
        variables.len()
    );
    let binding: Vec<_> =
        variables.iter().zip(0..40).map(|(name, column)| format!("column {column} is {name}")).collect();
    console::note(binding.join(", ") + if count > binding.len() { ", and so on" } else { "" });
    Ok(variables.into_iter().map(|&name| name.into()).collect())
}

impl<T: Element> Source<T> for NpySource {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn choose(&mut self, names: &[String], kept: &[String]) -> Result<()> {
        let names = [names, kept].concat();
        self.chosen = self.find(&names)?;
        self.rows = self.chosen.first().map_or(self.rows, |column| column.rows);
        if let Some((name, other)) = names.iter().zip(&self.chosen).find(|(_, column)| column.rows != self.rows) {
            bail!("`{name}` has {} rows, but `{}` has {}", other.rows, names[0], self.rows);
        }
        if let Storage::Archive(archive) = &mut self.storage {
            let mut starts: BTreeMap<_, _> = self.chosen.iter().map(|column| (column.run.array, 0)).collect();
            let mut file = tempfile::tempfile()?;
            for (&array, start) in &mut starts {
                let mut member = archive.by_index(array)?;
                let header = NpyHeader::from_reader(&mut member)?;
                *start = file.stream_position()?;
                let expected = header.len().saturating_mul(header.dtype().num_bytes().unwrap_or(0) as u64);
                let found = io::copy(&mut member.take(expected.saturating_add(1)), &mut file)?;
                ensure!(found == expected, "an array in it does not have the length that its header gives");
            }
            self.storage = Storage::Spooled(file, starts);
        }
        Ok(())
    }

    fn read(&mut self, block: &mut Block<T>) -> Result<usize> {
        let count = (self.rows - self.next_row).min(block.capacity() as u64) as usize;
        let (mut fetched, mut values) = (BTreeMap::new(), Vec::with_capacity(count));
        for position in (0..self.chosen.len()).filter(|_| count > 0) {
            let Column { run, offset, scalar, .. } = self.chosen[position];
            let bytes = match fetched.entry(run) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(self.fetch(run, count)?),
            };
            if let Some(kept) = position.checked_sub(block.values.ncols()) {
                block.texts[kept] = bytes[offset..].chunks(run.row_bytes).map(|row| scalar.text(row)).collect();
            } else {
                values.clear();
                scalar.decode(&bytes[offset..], run.row_bytes, &mut values);
                block.set_column(position, &values);
            }
        }
        self.next_row += count as u64;
        Ok(count)
    }

    fn rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.next_row, Some(self.rows))
    }
}
