//! Which of the lines above a run of data names its columns.

use super::Wanted;
use super::cells::Cell;
use super::runs::{Content, Reading, Record, Run};
use crate::cli::files::rows::{BLANKS, Row, Splitter};

/// The rows between a header and its data: of its own width, as units are, and of any other.
pub const MOST_UNITS: usize = 2;
const MOST_STRAYS: usize = 3;

#[derive(Clone)]
pub struct Header {
    /// Among the records.
    pub index: usize,
    pub line: u64,
    pub names: Vec<String>,
    /// How many of the required names it has, and of the others.
    pub score: [usize; 2],
    pub has_numbers: bool,
    /// The line of another that would give the wanted names another meaning.
    pub rival: Option<u64>,
}

pub struct Finder<'a> {
    reading: &'a Reading<'a>,
    wanted: &'a Wanted,
    own: Splitter,
    blanks: Splitter,
}

impl<'a> Finder<'a> {
    pub fn new(reading: &'a Reading<'a>, wanted: &'a Wanted) -> Self {
        Self { reading, wanted, own: Splitter::new(reading.delimiter), blanks: Splitter::new(BLANKS) }
    }

    /// The nearest row above the run that has its width and the most of the wanted names.
    pub fn above(&mut self, run: &Run) -> Option<Header> {
        let (mut best, mut candidates, mut strays) = (None::<Header>, 0, 0);
        for (index, record) in self.reading.records[..run.start].iter().enumerate().rev() {
            let is_apart = record.last_line + 1 < self.reading.records[index + 1].first_line;
            let is_data = record.has(Content::Number) && run.is_as_wide_as(&record.row);
            if candidates > MOST_UNITS || strays > MOST_STRAYS || (candidates > 0 && (is_apart || is_data)) {
                break;
            }
            let found = self.fitting(index, run).filter(|header| !header.has_numbers || record.comment.is_none());
            let Some(header) = found.filter(|header| !header.names.iter().all(|name| is_bracketed(name))) else {
                strays += usize::from(record.comment.is_none());
                continue;
            };
            candidates += 1;
            match &mut best {
                None => best = Some(header),
                // Any sentence splits at its blanks, so such a comment counts only if it is the nearest.
                Some(_) if record.comment.is_some() && !self.is_delimited(record) => {}
                Some(_)
                    if header
                        .names
                        .iter()
                        .skip(1)
                        .zip(&run.contents[1..])
                        .any(|(name, &own)| name.is_empty() && own == Content::Number) => {}
                Some(nearer) if header.score > nearer.score => best = Some(header),
                Some(nearer)
                    if header.score == nearer.score && record.comment.is_none() && self.differ(nearer, &header) =>
                {
                    nearer.rival = Some(header.line);
                }
                Some(_) => {}
            }
            if is_data {
                break;
            }
        }
        best
    }

    /// The record as a header, if it has names and the run's width.
    pub fn fitting(&mut self, index: usize, run: &Run) -> Option<Header> {
        let fits = |row: &Row| {
            // LabVIEW names a last column that its rows lack.
            run.is_as_wide_as(row)
                || (row.len() == run.widest + 1 && row.cell(run.widest).eq_ignore_ascii_case("comment"))
        };
        let row = self.spellings(&self.reading.records[index]).into_iter().find(fits)?;
        let mut header = self.header(index, &row);
        header.names.truncate(if row.filled() > run.widest { run.widest } else { row.len() });
        Some(header)
    }

    /// The record as a header, whatever follows it.
    pub fn alone(&mut self, index: usize) -> Option<Header> {
        let row = self.spellings(&self.reading.records[index]).into_iter().next()?;
        Some(self.header(index, &row))
    }

    fn header(&self, index: usize, row: &Row) -> Header {
        let (record, mut names) = (&self.reading.records[index], Vec::from_iter(row.cells().map(String::from)));
        // A name may start with a comment's mark, as `%RH` does.
        if let Some(marked) =
            record.text.split(char::from(self.reading.delimiter)).next().filter(|first| self.wanted.has(first))
        {
            names[0] = marked.into();
        }
        let has_numbers =
            row.cells().any(|cell| cell == "=" || (Cell::of(cell, false).is_number() && !self.wanted.has(cell)));
        Header { index, line: record.first_line, score: self.wanted.score(&names), names, has_numbers, rival: None }
    }

    /// The ways to split a line into names. A label such as `Columns:` is none of them.
    fn spellings(&mut self, record: &Record) -> Vec<Row> {
        let text = record.comment.unwrap_or(record.text);
        let bare = text
            .trim_start()
            .split_once([' ', '\t'])
            .filter(|(first, _)| first.ends_with(':'))
            .map_or(text, |(_, rest)| rest);
        let mut rows = Vec::new();
        if self.is_delimited(record) || self.reading.delimiter == b',' {
            match record.comment {
                Some(_) => rows.extend([bare.trim_start(), bare].map(|text| self.own.split(text).ok().flatten())),
                None => rows.push(Some(record.row.clone())),
            }
        }
        if !self.is_delimited(record) {
            rows.push(self.blanks.split(bare).ok().flatten());
        }
        let is_name = |cell: &str| self.wanted.has(cell) || Cell::of(cell, false) == Cell::Text;
        let has_names =
            |row: &Row| if record.comment.is_some() { row.cells().any(is_name) } else { record.has(Content::Text) };
        rows.into_iter().flatten().filter(has_names).collect()
    }

    fn is_delimited(&self, record: &Record) -> bool {
        self.reading.delimiter != BLANKS && record.text.contains(char::from(self.reading.delimiter))
    }

    fn differ(&self, a: &Header, b: &Header) -> bool {
        a.names.iter().zip(&b.names).any(|(a, b)| a != b && (self.wanted.has(a) || self.wanted.has(b)))
    }
}

/// As a unit often is.
fn is_bracketed(name: &str) -> bool {
    matches!(name.as_bytes(), [] | [b'[', .., b']'] | [b'(', .., b')'])
}
