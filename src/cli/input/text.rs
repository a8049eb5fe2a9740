//! Samples from a table of text, from its first row to its footer.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use super::cells::{Cell, other_mark};
use super::column::Column;
use super::layout::Header;
use super::locate::{Preview, Table};
use super::runs::{cut_remark, is_blank};
use super::skipped::Skipped;
use super::{Block, Layout, Origin, Source, Wanted};
use crate::Element;
use crate::cli::console;
use crate::cli::files::rows::{Lines, Row, Splitter};

/// A row with one of these words in its label may sum up the others.
const TOTALS: [&str; 8] = ["total", "totals", "subtotal", "sum", "summe", "gesamt", "totaal", "totale"];
const STATISTICS: [&str; 14] = [
    "mean", "average", "avg", "median", "min", "max", "minimum", "maximum", "count", "std", "stdev", "stddev", "sd",
    "overall",
];

pub struct TextSource {
    lines: Lines,
    splitter: Splitter,
    layout: Layout,
    table: Table,
    /// The cells that a row must have.
    fewest: usize,
    size: Option<u64>,
    line: String,
    row: Row,
    chosen: Vec<Column>,
    kept: Vec<usize>,
    /// The decimal marks that the first rows show, in any column.
    marks: Vec<char>,
    /// Of each chosen column so far.
    sums: Vec<f64>,
    /// The last line of the last row, if there has been any.
    last_row: Option<u64>,
    /// The last line that is not blank.
    last_filled: u64,
    /// The first of the latest rows, if their labels say that they may be no data.
    doubt: Option<Error>,
    skipped: Skipped,
}

impl TextSource {
    /// `names` replace those of the first columns. With them, the file needs no header.
    pub fn open(
        stream: Box<dyn Read>,
        size: Option<u64>,
        names: &[String],
        layout: &Layout,
        wanted: &Wanted,
    ) -> Result<Self> {
        let (mut lines, mut layout) = (Lines::new(stream)?, layout.clone());
        let first_line = match layout.header {
            Some(Header::Line(line)) => line,
            Some(Header::Absent) if names.is_empty() => bail!("--header none needs --vars, to name the columns"),
            Some(Header::Absent) => layout.first_row().unwrap_or(1),
            None => 1,
        };
        lines.skip_to(first_line)?;
        let (ahead, is_whole) = lines.look_ahead()?;
        ensure!(
            !ahead.iter().take(2).any(|line| line.contains('\0')),
            "it is not UTF-8, nor UTF-16 with a byte-order mark"
        );
        let within = layout.last_row().map_or(u64::MAX, |last| (last + 1).saturating_sub(first_line));
        let ahead = &ahead[..within.min(ahead.len() as u64) as usize];
        let locate = |layout: &Layout| -> Result<_> {
            let preview = Preview { lines: ahead, first_line, is_whole, layout, names, wanted };
            let readings = preview.readings()?;
            Ok((preview.locate(&readings), readings.iter().any(|reading| !reading.runs.is_empty())))
        };
        let (mut table, has_numbers) = locate(&layout)?;
        // If every row starts as `#12` does, those are labels.
        if !has_numbers
            && layout.comment.is_none()
            && ahead.iter().rfind(|line| !line.is_empty()).is_some_and(|line| is_attached(&layout, line))
        {
            layout.comment = Some("# ".into());
            table = locate(&layout)?.0;
        }
        let table = table?;
        Ok(Self {
            splitter: Splitter::new(table.delimiter),
            fewest: table.names.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1),
            lines,
            layout,
            table,
            size,
            line: String::new(),
            row: Row::default(),
            chosen: Vec::new(),
            kept: Vec::new(),
            marks: Vec::new(),
            sums: Vec::new(),
            last_row: None,
            last_filled: 0,
            doubt: None,
            skipped: Skipped::default(),
        })
    }

    fn cell(&self, column: usize) -> Cell<'_> {
        self.layout.cell(self.row.cell(column), self.table.delimiter)
    }

    /// Passes over the lines above the data. Those that `--rows` leaves out may hold another table.
    fn start(&mut self) -> Result<()> {
        let Table { header_line, first_line, names, .. } = &self.table;
        self.lines.skip_to(header_line.map_or(*first_line, |line| line + 1))?;
        let is_watched = self.layout.header.is_none() && self.layout.first_row().is_some();
        while self.lines.number + 1 < *first_line && self.lines.next(&mut self.line)? {
            let row = if is_watched { self.splitter.split(&self.line)?.unwrap_or_default() } else { continue };
            let is_moved = |column: &Column| {
                row.cells().position(|cell| cell == names[column.position]).is_some_and(|own| own != column.position)
            };
            let is_far = header_line.is_some_and(|line| self.lines.number > line + super::header::MOST_UNITS as u64);
            ensure!(
                !(is_far && self.chosen.iter().any(is_moved)),
                "line {} may be another header\nhint: choose with --header",
                self.lines.number
            );
        }
        if self.layout.first_row().is_none() {
            self.skipped.add(1..=header_line.unwrap_or(*first_line) - 1);
            header_line.iter().for_each(|line| self.skipped.add(line + 1..=first_line - 1));
        }
        Ok(())
    }

    /// Moves to the next row that is neither blank nor a comment. Gives its first line.
    fn advance(&mut self) -> Result<Option<u64>> {
        while self.layout.last_row().is_none_or(|last| self.lines.number < last) && self.lines.next(&mut self.line)? {
            let number = self.lines.number;
            if self.layout.comment(&self.line).is_some() {
                self.last_filled = number;
                self.check_comment()?;
                continue;
            }
            let has_hash = self.line.contains('#');
            self.splitter.read(&mut self.line, &mut self.lines, &mut self.row)?;
            if has_hash {
                cut_remark(&mut self.row, self.fewest, &self.layout, self.table.delimiter);
            }
            if !is_blank(&self.line, &self.row) {
                self.last_filled = self.lines.number;
                return Ok(Some(number));
            }
        }
        Ok(None)
    }

    /// In a column of labels, `#B` may be one more, or `B` commented out.
    fn check_comment(&mut self) -> Result<()> {
        if !self.table.starts_with_number && self.layout.comment.is_none() && is_attached(&self.layout, &self.line) {
            self.row = self.splitter.split(&self.line)?.unwrap_or_default();
            let (number, label) = (self.lines.number, self.row.cell(0));
            ensure!(
                !self.is_like_data(),
                "row {number} may be commented out, or have the label `{label}`\nhint: pass --comment '{}' or --comment none",
                &label[..1]
            );
        }
        Ok(())
    }

    fn has_width(&self) -> bool {
        (self.fewest <= self.row.len() || self.row.filled() == 0) && self.row.filled() <= self.table.names.len()
    }

    fn has_numbers(&self) -> bool {
        (0..self.row.len()).any(|column| self.cell(column).is_number())
    }

    fn is_like_data(&self) -> bool {
        self.has_width()
            && self.has_numbers()
            && self.chosen.iter().all(|column| self.cell(column.position) != Cell::Text)
    }

    /// The first cell that has anything, if it is text.
    fn label(&self) -> Option<&str> {
        let (column, first) = self.row.cells().enumerate().find(|(_, cell)| !cell.is_empty())?;
        (!first.starts_with(|c: char| c.is_ascii_digit()) && self.cell(column) == Cell::Text).then_some(first)
    }

    fn parse<T: Element>(&mut self, number: u64, block: &mut Block<T>, sample: usize) -> Result<()> {
        if !self.has_width() {
            let (found, expected) = (self.row.len(), self.table.names.len());
            let hint = if found > expected && self.table.delimiter == b',' {
                "; decimal commas need semicolons or quotes"
            } else {
                ""
            };
            bail!("row {number} is ragged: its width is {found}, but the header's is {expected}{hint}");
        }
        for (variable, column) in self.chosen.iter_mut().enumerate() {
            let value = column.parse(self.row.cell(column.position), number, &self.layout, self.table.delimiter);
            let (value, rest) =
                value.with_context(|| format!("row {number}, column `{}`", self.table.names[column.position]))?;
            block.values[[sample, variable]] = value;
            rest.inspect(|&rest| block.set_rest(sample, variable, rest));
        }
        Ok(())
    }

    /// Whether a row that could not be read is words, and no row with a fault in it.
    fn may_start_footer(&self) -> bool {
        self.label().is_some_and(|label| match (self.has_width(), self.has_numbers()) {
            (true, _) if self.table.names.len() == 1 => label.contains(' '),
            (_, true) => {
                self.table.starts_with_number
                    && label.starts_with(|c| !"<>~.+-−$€£".contains(c) || label.starts_with("--"))
            }
            (has_width, false) => !has_width || self.table.starts_with_number,
        })
    }

    /// Whether the row is the sum of those above it, and so starts the footer. One that only may be is put in doubt.
    fn is_total<T: Element>(&mut self, number: u64, block: &Block<T>, sample: usize) -> bool {
        let is_near = |(value, sum): (&T, &f64)| *sum != 0.0 && ((*value).into() / sum - 1.0).abs() < 1e-3;
        let is_sum = || block.values.row(sample).iter().zip(&self.sums).any(is_near);
        let label = self.label().unwrap_or_default();
        let is_among = |words: &[&str], word: &str| words.iter().any(|own| own.eq_ignore_ascii_case(word));
        let is_total = label.split(|c: char| !c.is_alphabetic()).any(|word| is_among(&TOTALS, word));
        if is_total && is_sum() {
            return true;
        }
        let is_odd = match label {
            "" => {
                self.row.cell(0).is_empty()
                    && !self.table.names[0].is_empty()
                    && self.last_row > Some(self.table.first_line + 1)
                    && is_sum()
            }
            _ => {
                is_total
                    || (self.table.starts_with_number && label.starts_with(char::is_alphabetic))
                    || is_among(&STATISTICS, label.trim_end_matches([':', '.']))
            }
        };
        match (is_odd, self.last_row) {
            (true, Some(last)) if self.doubt.is_none() => {
                let hint =
                    format!("hint: pass --rows ..{last} to end above it, or give --rows the last line to keep it");
                self.doubt = Some(anyhow!("row {number}, labelled `{label}`, may sum up the others\n{hint}"));
            }
            (true, _) => {}
            (false, _) => self.doubt = None,
        }
        false
    }

    /// A footer runs to the end of the file. If data follows it, the table has a fault.
    fn pass_footer(&mut self, fault: Error) -> Result<()> {
        while let Some(number) = self.advance()? {
            if self.is_like_data()
                && !(self.label().is_some_and(|label| self.table.starts_with_number || is_summary(label)))
            {
                let last = self.last_row.unwrap_or_default();
                bail!(
                    "{fault:#}\nhint: more data follows in row {number}; if the table ends before that, pass --rows ..{last}"
                );
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.doubt.take().map_or(Ok(()), Err)?;
        let usual = if self.table.delimiter == b';' { ',' } else { '.' };
        let is_decimal = |mark: char| {
            let is_backed = mark == usual || self.chosen.iter().any(|column| column.decimal() == Some(mark));
            (mark, self.table.delimiter) == ('.', b',') || (is_backed && !self.marks.contains(&other_mark(mark)))
        };
        self.chosen.iter().try_for_each(|column| column.check_settled(is_decimal))?;
        if let (Some(first), None) = (self.layout.first_row(), self.last_row) {
            bail!("it has no rows from line {first} on");
        }
        self.skipped.add(self.last_row.map_or(self.table.first_line, |last| last + 1)..=self.last_filled);
        Ok(())
    }
}

fn is_summary(label: &str) -> bool {
    label
        .split(|c: char| !c.is_alphabetic())
        .any(|word| TOTALS.iter().chain(&STATISTICS).any(|own| own.eq_ignore_ascii_case(word)))
}

/// Whether the line starts with a comment's mark, and no space parts that from what follows.
fn is_attached(layout: &Layout, line: &str) -> bool {
    layout.comment(line).is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace()))
}

impl<T: Element> Source<T> for TextSource {
    fn names(&self) -> &[String] {
        &self.table.names
    }

    fn origin(&self) -> Origin {
        self.table.header_line.map_or(Origin::Names, Origin::Line)
    }

    fn choose(&mut self, names: &[String], kept: &[String]) -> Result<()> {
        let mut positions = HashMap::<_, Vec<_>>::new();
        self.table
            .names
            .iter()
            .enumerate()
            .for_each(|(position, name)| positions.entry(name).or_default().push(position));
        let find = |name: &String| match positions.get(name).map_or(&[][..], Vec::as_slice) {
            [first, second, ..] => {
                bail!("the header `{name}` is repeated, in columns {} and {}", first + 1, second + 1)
            }
            others => others.first().copied().context("a column is missing"),
        };
        let chosen = names.iter().map(find).collect::<Result<Vec<_>>>()?;
        self.kept = kept.iter().map(find).collect::<Result<_>>()?;

        let mut columns = Vec::from_iter((0..self.table.names.len()).map(Column::new));
        for (number, row) in std::mem::take(&mut self.table.sample) {
            columns
                .iter_mut()
                .zip(row.cells())
                .for_each(|(column, cell)| column.learn(self.layout.cell(cell, self.table.delimiter), number));
        }
        self.marks = ['.', ',']
            .into_iter()
            .filter(|&mark| columns.iter().any(|column| column.decimal() == Some(mark)))
            .collect();
        self.chosen = chosen.into_iter().map(|position| columns[position].clone()).collect();
        self.sums = vec![0.0; names.len()];
        self.start()
    }

    fn read(&mut self, block: &mut Block<T>) -> Result<usize> {
        block.clear();
        for sample in 0..block.capacity() {
            let Some(number) = self.advance()? else { return self.finish().map(|()| sample) };
            let may_end = self.layout.last_row().is_none();
            let fault = match self.parse(number, block, sample) {
                Err(fault) if may_end && self.last_row.is_some() && self.may_start_footer() => Some(fault),
                Err(fault) => bail!("{fault:#}\nhint: if that row is no data, choose the lines that are with --rows"),
                Ok(()) => (may_end && self.is_total(number, block, sample))
                    .then(|| anyhow!("row {number} is a total of those above it")),
            };
            if let Some(fault) = fault {
                return self.pass_footer(fault).and_then(|()| self.finish()).map(|()| sample);
            }
            for (texts, &column) in block.texts.iter_mut().zip(&self.kept) {
                let (cell, name) = (self.row.cell(column), &self.table.names[column]);
                let is_text = !cell.contains(char::REPLACEMENT_CHARACTER);
                ensure!(is_text, "row {number}, column `{name}` is not UTF-8; save the file as UTF-8");
                texts.push(cell.into());
            }
            let values = (0..self.sums.len()).map(|variable| block.values[[sample, variable]].into());
            self.sums
                .iter_mut()
                .zip(values)
                .filter(|(_, value): &(_, f64)| !value.is_nan())
                .for_each(|(sum, value)| *sum += value);
            self.skipped.add(self.last_row.map_or(self.table.first_line, |last| last + 1)..=number - 1);
            self.last_row = Some(self.lines.number);
        }
        Ok(block.capacity())
    }

    fn report(&self) {
        self.skipped.note(self.table.header_line).into_iter().for_each(console::note);
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.lines.bytes_read, self.size)
    }
}
