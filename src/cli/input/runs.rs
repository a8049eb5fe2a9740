//! The start of a file as one delimiter splits it, and the runs of rows in it that may be data.

use anyhow::{Context, Result};

use super::Layout;
use super::cells::Cell;
use crate::cli::files::rows::{BLANKS, Row, Splitter};

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Nothing,
    Number,
    Text,
}

/// A row or a comment. Blank lines have none.
pub struct Record<'a> {
    pub first_line: u64,
    pub last_line: u64,
    /// Its first line.
    pub text: &'a str,
    /// What follows the mark.
    pub comment: Option<&'a str>,
    pub row: Row,
    pub contents: Vec<Content>,
}

impl Record<'_> {
    pub fn has(&self, content: Content) -> bool {
        self.contents.contains(&content)
    }
}

/// Rows of one width, each of whose columns holds either numbers or text.
#[derive(Clone)]
pub struct Run {
    /// Among the records.
    pub start: usize,
    pub len: usize,
    /// As far as any row has something.
    pub contents: Vec<Content>,
    /// With the empty cells that all the rows end in.
    pub widest: usize,
}

impl Run {
    pub fn count(&self, content: Content) -> usize {
        self.contents.iter().filter(|&&own| own == content).count()
    }

    pub fn is_as_wide_as(&self, row: &Row) -> bool {
        self.contents.len() <= row.len() && row.filled() <= self.widest
    }

    pub fn admits(&self, record: &Record) -> bool {
        let agrees = |(own, other): (&Content, &Content)| own == other || [own, other].contains(&&Content::Nothing);
        record.comment.is_none()
            && self.is_as_wide_as(&record.row)
            && self.contents.iter().zip(&record.contents).all(agrees)
    }

    fn add(&mut self, record: &Record) {
        self.contents.resize(self.contents.len().max(record.contents.len()), Content::Nothing);
        self.contents
            .iter_mut()
            .zip(&record.contents)
            .filter(|(own, _)| **own == Content::Nothing)
            .for_each(|(own, new)| *own = *new);
        self.widest = self.widest.min(record.row.len());
        self.len += 1;
    }
}

pub struct Reading<'a> {
    pub delimiter: u8,
    pub records: Vec<Record<'a>>,
    pub runs: Vec<Run>,
}

impl<'a> Reading<'a> {
    /// `is_name` picks the cells of the first line that are text whatever they look like.
    pub fn new(
        lines: &'a [String],
        first_line: u64,
        delimiter: u8,
        layout: &Layout,
        is_name: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let (mut splitter, mut records, mut next) = (Splitter::new(delimiter), Vec::new(), 0);
        let mut may_span_lines = true;
        while let Some(text) = lines.get(next) {
            let (start, comment, mut row) = (next, layout.comment(text), Row::default());
            let mut feed = |line: &String| {
                splitter.feed(line, &mut row).with_context(|| format!("row {}", first_line + start as u64))
            };
            next += 1;
            let mut is_whole = comment.is_some() || feed(text)?;
            while !is_whole && may_span_lines && next < lines.len() {
                is_whole = feed(&lines[next])?;
                next += 1;
            }
            if !is_whole {
                // A title may open a quote that it does not close.
                (may_span_lines, next) = (false, start + 1);
                splitter.reset();
                row = splitter.split(&text.replace('"', ""))?.unwrap_or_default();
            }
            cut_remark(&mut row, 1, layout, delimiter);
            let content = |cell| match layout.cell(cell, delimiter) {
                _ if start == 0 && is_name(cell) => Content::Text,
                Cell::Missing => Content::Nothing,
                Cell::Text => Content::Text,
                _ => Content::Number,
            };
            let contents = row.cells().take(row.filled()).map(content).collect();
            if comment.is_some() || !is_blank(text, &row) {
                let [first_line, last_line] = [start, next - 1].map(|index| first_line + index as u64);
                records.push(Record { first_line, last_line, text, comment, row, contents });
            }
        }
        Ok(Self { delimiter, runs: runs(&records), records })
    }
}

fn runs(records: &[Record]) -> Vec<Run> {
    let (mut runs, mut is_open) = (Vec::<Run>::new(), false);
    for (start, record) in records.iter().enumerate().filter(|(_, record)| record.comment.is_none()) {
        match runs.last_mut().filter(|run| is_open && run.admits(record)) {
            Some(run) => run.add(record),
            None => {
                is_open = record.has(Content::Number);
                runs.extend(is_open.then(|| Run {
                    start,
                    len: 1,
                    contents: record.contents.clone(),
                    widest: record.row.len(),
                }));
            }
        }
    }
    runs
}

/// In a file of one column, `""` is how pandas writes a missing value.
#[inline]
pub fn is_blank(line: &str, row: &Row) -> bool {
    row.filled() == 0 && line != "\"\""
}

/// Removes a `#` that follows a number, and all after it, if that leaves so many cells.
pub fn cut_remark(row: &mut Row, fewest: usize, layout: &Layout, delimiter: u8) {
    let is_number = |text: &str| layout.cell(text, delimiter).is_number();
    let remark = |(column, cell): (usize, &str)| {
        let (before, after) = cell.split_once('#')?;
        let is_remark = match before.trim_end() {
            "" => {
                let is_apart =
                    (delimiter == BLANKS || after.starts_with(' ')) && layout.cell(cell, delimiter) == Cell::Text;
                column >= fewest && is_apart && layout.cell(row.cell(column - 1), delimiter) != Cell::Text
            }
            value => column + 1 >= fewest && is_number(value),
        };
        is_remark.then_some((column, before.trim_end().len()))
    };
    let found =
        row.cells().enumerate().filter(|_| layout.comment.as_deref().is_none_or(|mark| mark == "#")).find_map(remark);
    found.into_iter().for_each(|(column, bytes)| row.cut(column, bytes));
}
