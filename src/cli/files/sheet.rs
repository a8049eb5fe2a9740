//! CSV files of text with known column names, such as formulas and results.

use std::cmp::Reverse;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::rows::{Lines, Row, Splitter};

/// How far down the header may be.
const MOST_TITLES: usize = 30;
/// What makes a spreadsheet run a cell as a formula.
const TRIGGERS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// The text, with a `'` in front if a spreadsheet would run it.
pub fn defused(text: &str) -> String {
    if text.trim_start_matches('\'').starts_with(TRIGGERS) { format!("'{text}") } else { text.into() }
}

/// For a table that goes to this path: with tabs if its name says so, and else with commas.
pub fn format_of(path: &Path) -> csv::WriterBuilder {
    let mut format = csv::WriterBuilder::new();
    format.delimiter(if super::has_extension(path, "tsv") || super::has_extension(path, "tab") { b'\t' } else { b',' });
    format
}

/// Undoes [`defused`].
pub fn restored(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.trim_start_matches('\'').starts_with(TRIGGERS)).unwrap_or(text)
}

pub struct Sheet {
    lines: Lines,
    splitter: Splitter,
    header: Row,
    row: Row,
}

impl Sheet {
    /// The header is the first row, with any delimiter, that shows the most wanted names.
    pub fn open(text: String, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let (mut lines, mut candidates) = (Lines::new(Cursor::new(text))?, Vec::new());
        for delimiter in [b'\t', b';', b','] {
            let mut splitter = Splitter::new(delimiter);
            for (line, number) in lines.look_ahead()?.0.iter().take(MOST_TITLES).zip(1..) {
                let row = splitter.split(line.trim_start_matches("# "))?.filter(|row| row.filled() > 0);
                candidates.extend(row.map(|row| (row, number, delimiter)));
            }
        }
        let rank = |(row, number, _): &(Row, u64, u8)| {
            (row.cells().filter(|cell| is_wanted(cell)).count(), row.filled().min(2), Reverse(*number), row.len())
        };
        let (header, number, delimiter) = candidates.into_iter().max_by_key(rank).context("it is empty")?;
        lines.skip_to(number + 1)?;
        Ok(Self { lines, splitter: Splitter::new(delimiter), header, row: Row::default() })
    }

    pub fn delimiter(&self) -> u8 {
        self.splitter.delimiter
    }

    /// The one column with this name, if there is any.
    pub fn named(&self, name: &str) -> Result<Option<usize>> {
        self.only(|own| own == name)
    }

    /// Whatever its case and whatever stands between its letters and digits, which `name` has alone.
    pub fn named_loosely(&self, name: &str) -> Result<Option<usize>> {
        self.only(|own| own.replace(|c: char| !c.is_alphanumeric(), "").eq_ignore_ascii_case(name))
    }

    fn only(&self, is_match: impl Fn(&str) -> bool) -> Result<Option<usize>> {
        let mut found = self.header.cells().enumerate().filter(|(_, name)| is_match(name));
        match (found.next(), found.next()) {
            (Some((first, name)), Some((second, _))) => {
                bail!("the header `{name}` is repeated, in columns {} and {}", first + 1, second + 1)
            }
            (only, _) => Ok(only.map(|(column, _)| column)),
        }
    }

    /// Moves to the next row that is not blank. False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        let mut line = String::new();
        while self.lines.next(&mut line)? {
            self.splitter.read(&mut line, &mut self.lines, &mut self.row)?;
            if self.row.filled() > 0 {
                let (number, found, expected) = (self.row(), self.row.len(), self.header.len());
                let fits = self.header.filled() <= found && self.row.filled() <= expected;
                ensure!(fits, "row {number} is ragged: its width is {found}, but the header's is {expected}");
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.row.cell(column)
    }

    /// The line of the file on which the current row ends, from 1.
    pub fn row(&self) -> u64 {
        self.lines.number
    }
}
