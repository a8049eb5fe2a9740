//! Numbers in cells, whichever decimal mark the file uses.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};

use crate::cli::flags::Number;

/// A file has one decimal mark. The other one would group thousands, which must not be misread.
pub struct Decimals {
    delimiter: u8,
    /// The first number in use that has a mark: the mark, its row and its text.
    first: Option<(char, u64, String)>,
    /// The marks that have been seen where they cannot be grouping thousands.
    proven: Vec<char>,
}

impl Decimals {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, first: None, proven: Vec::new() }
    }

    pub fn parse(&mut self, cell: &str, row: u64) -> Result<Number> {
        let Ok(number) = plain(cell).parse() else {
            ensure!(!cell.contains(char::REPLACEMENT_CHARACTER), "`{cell}` is not UTF-8, and no number");
            return word(cell).map(Number::from).with_context(|| format!("`{cell}` is not a number"));
        };
        if let Some(mark) = self.note_mark(cell) {
            let (usual, first_row, first) = self.first.get_or_insert_with(|| (mark, row, cell.into()));
            if mark != *usual {
                bail!(
                    "`{cell}` disagrees with `{first}` in row {first_row}; use one decimal mark, and no thousands separator"
                );
            }
        }
        Ok(number)
    }

    /// Learns from the numbers in a whole row, while the columns in use leave the mark in doubt.
    pub fn consult<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        if !self.is_settled() && (self.delimiter != b',' || self.first.is_some()) {
            cells.filter(|cell| plain(cell).parse::<f64>().is_ok()).for_each(|cell| _ = self.note_mark(cell));
        }
    }

    pub fn check_settled(&self) -> Result<()> {
        let Some((mark, row, cell)) = self.first.as_ref().filter(|_| !self.is_settled()) else { return Ok(()) };
        let doubt = format!("row {row}: the `{mark}` in `{cell}` may mark decimals or thousands");
        match (mark, self.delimiter, self.proven.is_empty()) {
            (',', b';', true) | ('.', b'\t', true) => {}
            _ => bail!("{doubt}; save the file with one decimal mark, and no thousands separator"),
        }
        Ok(())
    }

    fn is_settled(&self) -> bool {
        self.first
            .as_ref()
            .is_some_and(|(mark, ..)| self.proven.contains(mark) || (*mark, self.delimiter) == ('.', b','))
    }

    fn note_mark(&mut self, number: &str) -> Option<char> {
        let at = number.find(['.', ','])?;
        let (whole, mark) = (number[..at].trim_start_matches(['-', '+', '−']), char::from(number.as_bytes()[at]));
        let may_group = number.len() == at + 4
            && (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && !number.contains(['e', 'E']);
        if !may_group && !self.proven.contains(&mark) {
            self.proven.push(mark);
        }
        Some(mark)
    }
}

/// Whether the cell is a number, in any of the ways that one is written.
pub fn is_value(cell: &str) -> bool {
    plain(cell).parse::<f64>().is_ok() || (!cell.is_empty() && word(cell).is_some())
}

fn word(cell: &str) -> Option<f64> {
    let words =
        [("", f64::NAN), ("NA", f64::NAN), ("N/A", f64::NAN), ("#N/A", f64::NAN), ("True", 1.0), ("False", 0.0)];
    words.into_iter().find(|(word, _)| cell.eq_ignore_ascii_case(word)).map(|(_, value)| value)
}

fn plain(cell: &str) -> Cow<'_, str> {
    if cell.contains([',', '−']) { cell.replace(',', ".").replace('−', "-").into() } else { cell.into() }
}
