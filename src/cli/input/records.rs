//! The start of a file, as one delimiter splits it.

use anyhow::{Context, Result};

use super::Layout;
use super::cells::{Cell, is_flag};
use crate::cli::files::rows::{BLANKS, Row, Splitter};

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Nothing,
    /// Or a limit that stands for one, such as `<0.01`.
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
    pub fn count(&self, content: Content) -> usize {
        self.contents.iter().filter(|&&own| own == content).count()
    }

    pub fn has(&self, content: Content) -> bool {
        self.contents.contains(&content)
    }

    /// Either may end in more empty cells.
    pub fn is_as_wide_as(&self, other: &Self) -> bool {
        self.contents.len() <= other.row.len() && other.contents.len() <= self.row.len()
    }

    /// Whether both have numbers, and neither has text where the other has a number.
    pub fn is_like(&self, other: &Self) -> bool {
        let agrees = |(own, other): (&Content, &Content)| own == other || [own, other].contains(&&Content::Nothing);
        self.has(Content::Number) && self.is_as_wide_as(other) && self.contents.iter().zip(&other.contents).all(agrees)
    }
}

pub struct Reading<'a> {
    pub delimiter: u8,
    pub layout: Layout,
    pub records: Vec<Record<'a>>,
}

impl<'a> Reading<'a> {
    /// `is_name` picks the cells of the first line that are text whatever they look like.
    pub fn new(lines: &'a [String], first_line: u64, layout: Layout, is_name: impl Fn(&str) -> bool) -> Result<Self> {
        let (delimiter, mut may_span_lines) = (layout.delimiter.unwrap_or(BLANKS), true);
        let (mut splitter, mut records, mut next) = (Splitter::new(delimiter), Vec::new(), 0);
        while let Some(text) = lines.get(next) {
            let (start, comment, mut row) = (next, layout.comment(text), Row::default());
            let number = first_line + start as u64;
            let mut feed = |line: &String| splitter.feed(line, &mut row).with_context(|| format!("row {number}"));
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
            cut_remark(&mut row, 1, &layout);
            let content = |cell| match layout.cell(cell) {
                _ if start == 0 && is_name(cell) => Content::Text,
                Cell::Missing => Content::Nothing,
                Cell::Text if !(cell.starts_with(['<', '>']) && is_flag(cell)) => Content::Text,
                _ => Content::Number,
            };
            let contents = row.cells().take(row.filled()).map(content).collect();
            if comment.is_some() || !is_blank(text, &row) {
                let last_line = first_line + next as u64 - 1;
                records.push(Record { first_line: number, last_line, text, comment, row, contents });
            }
        }
        Ok(Self { delimiter, layout, records })
    }

    /// The records that have numbers.
    pub fn data(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.records.len()).filter(|&index| self.records[index].has(Content::Number))
    }

    /// How much this record looks like a row of a table: by its numbers, and by a like row under it.
    pub fn weight(&self, index: usize) -> (usize, isize) {
        let (record, next) = (&self.records[index], self.records[index + 1..].iter().find(|it| it.comment.is_none()));
        let factor = if next.is_some_and(|next| next.is_like(record)) { 3 } else { 1 };
        (factor * record.count(Content::Number), -(record.count(Content::Text) as isize))
    }
}

/// In a file of one column, `""` is how pandas writes a missing value.
#[inline]
pub fn is_blank(line: &str, row: &Row) -> bool {
    row.filled() == 0 && line != "\"\""
}

/// Removes a `#` that follows a number, and all after it, if that leaves so many cells.
pub fn cut_remark(row: &mut Row, fewest: usize, layout: &Layout) {
    let remark = |(column, cell): (usize, &str)| {
        let (before, after) = cell.split_once('#')?;
        let is_remark = match before.trim_end() {
            "" => {
                let is_apart = layout.delimiter == Some(BLANKS) || after.starts_with(' ');
                let is_text = |column| layout.cell(row.cell(column)) == Cell::Text;
                column >= fewest && is_apart && is_text(column) && !is_text(column - 1)
            }
            value => column + 1 >= fewest && layout.cell(value).is_number(),
        };
        is_remark.then_some((column, before.trim_end().len()))
    };
    let has_remarks = layout.comment.as_deref().is_none_or(|mark| mark == "#");
    let found = row.cells().enumerate().filter(|_| has_remarks).find_map(remark);
    found.into_iter().for_each(|(column, bytes)| row.cut(column, bytes));
}
