//! Samples from the columns of a CSV file.

use std::collections::HashSet;
use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::decimals::{self, Decimals};
use super::{Block, Source, spaced};
use crate::Element;
use crate::cli::console;
use crate::cli::files::sheet::Sheet;
use crate::syntax::names;

pub struct CsvSource {
    sheet: Sheet,
    size: Option<u64>,
    chosen: Vec<usize>,
    kept: Vec<usize>,
    decimals: Decimals,
    /// Whether the row in hand is still to be read, as the first is in a file with no header.
    holds_row: bool,
    has_mentioned_gap: bool,
    has_mentioned_hash: bool,
}

impl CsvSource {
    /// `names` replace those of the first columns. With them, the file needs no header.
    pub fn open(stream: Box<dyn Read>, size: Option<u64>, names: Vec<String>, wanted: &[&str]) -> Result<Self> {
        let (stream, aliases) = (spaced::tabbed(stream)?, wanted.iter().flat_map(|name| names::aliases(name)));
        let wanted: HashSet<_> = wanted.iter().map(|&name| name.to_owned()).chain(aliases).collect();
        let mut sheet = match names.len() {
            0 => Sheet::open(stream, |cell| wanted.contains(cell))?,
            count => Sheet::open_at_best(stream, |cells| {
                {
                    // The commas of `1,5;2` mark decimals.
                    let is_split = cells.iter().all(|cell| !cell.contains([';', '\t']));
                    usize::from(is_split) * (usize::from(cells.len() >= count) + usize::from(cells.len() == count))
                }
            })?,
        };
        sheet.allow_comments();
        let (header, mut holds_row) = (sheet.header(), false);
        if names.is_empty() {
            let is_header = header.iter().any(|cell| wanted.contains(cell) || !decimals::is_value(cell));
            ensure!(is_header, "its first row holds numbers; add a header that names the columns, or pass --vars");
        } else {
            ensure!(
                names.len() <= header.len(),
                "its column count is {}, but --vars names {}",
                header.len(),
                names.len()
            );
            holds_row = header.iter().any(|cell| decimals::is_value(cell)) && !sheet.cell(0).starts_with("# ");
            ensure!(
                !holds_row || names.len() == header.len(),
                "it has {} columns and no header, so --vars must name them all",
                header.len()
            );
            if holds_row
                && header.len() > 1
                && header.iter().zip(0..).all(|(cell, position)| *cell == position.to_string())
            {
                console::warn(format!(
                    "row {} is read as data, though it looks like pandas' default header",
                    sheet.row()
                ));
            }
            let others = header[names.len()..].iter().cloned();
            sheet.set_header(names.into_iter().chain(others).collect());
        }
        let decimals = Decimals::new(sheet.delimiter());
        Ok(Self {
            sheet,
            size,
            chosen: Vec::new(),
            kept: Vec::new(),
            decimals,
            holds_row,
            has_mentioned_gap: false,
            has_mentioned_hash: false,
        })
    }

    /// Moves to the next row of data.
    fn advance(&mut self) -> Result<bool> {
        while std::mem::take(&mut self.holds_row) || self.sheet.advance()? {
            let (first, row) = (self.sheet.cell(0), self.sheet.row());
            let Some(rest) = first.strip_prefix('#').filter(|_| !decimals::is_value(first)) else { return Ok(true) };
            // Otherwise it may be a label, such as `#12`, or a spreadsheet's error.
            let is_comment =
                rest.is_empty() || rest.starts_with(' ') || (self.chosen.contains(&0) && decimals::is_value(rest));
            if !std::mem::replace(&mut self.has_mentioned_hash, true) {
                console::warn(format!(
                    "row {row} starts with `#`: a row is a comment if a space follows that, or a number in use; others are data"
                ));
            }
            if !is_comment {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<T: Element> Source<T> for CsvSource {
    fn names(&self) -> &[String] {
        self.sheet.header()
    }

    fn choose(&mut self, names: &[String], kept: &[String]) -> Result<()> {
        let choose = |name: &String| self.sheet.named(name)?.context("a column is missing");
        self.chosen = names.iter().map(choose).collect::<Result<_>>()?;
        self.kept = kept.iter().map(choose).collect::<Result<_>>()?;
        Ok(())
    }

    fn read(&mut self, block: &mut Block<T>) -> Result<usize> {
        block.texts.iter_mut().for_each(Vec::clear);
        for sample in 0..block.capacity() {
            if !self.advance()? {
                return self.decimals.check_settled().map(|()| sample);
            }
            let row = self.sheet.row();
            if self.sheet.follows_gap() && !std::mem::replace(&mut self.has_mentioned_gap, true) {
                console::note(format!(
                    "blank rows, such as the one before row {row}, are skipped and get no output row"
                ));
            }
            for (position, column) in self.chosen.iter().enumerate() {
                let place = || format!("row {row}, column `{}`", self.sheet.header()[*column]);
                let number = self.decimals.parse(self.sheet.cell(*column), row).with_context(place)?;
                block.values[[sample, position]] = number.get();
            }
            for (texts, &column) in block.texts.iter_mut().zip(&self.kept) {
                let (cell, name) = (self.sheet.cell(column), &self.sheet.header()[column]);
                ensure!(
                    !cell.contains(char::REPLACEMENT_CHARACTER),
                    "row {row}, column `{name}` is not UTF-8; save the file as UTF-8"
                );
                texts.push(cell.into());
            }
            self.decimals.consult((0..self.sheet.header().len()).map(|column| self.sheet.cell(column)));
        }
        Ok(block.capacity())
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.sheet.bytes_read(), self.size)
    }
}
