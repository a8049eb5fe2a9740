//! Text as numbered lines, and lines as rows of cells.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use crate::limits;

/// The delimiter that stands for any run of spaces and tabs.
pub const BLANKS: u8 = b' ';

/// Bytes that are not UTF-8 become the replacement character, and so matter only in a cell that is used.
pub struct Lines {
    reader: Box<dyn BufRead>,
    terminator: u8,
    bytes: Vec<u8>,
    /// Those that have been looked at, but not yet taken.
    ahead: VecDeque<String>,
    /// Of the last one that was taken, from 1.
    pub number: u64,
    pub bytes_read: u64,
}

impl Lines {
    pub fn new(source: impl Read + 'static) -> Result<Self> {
        let (mut source, mut start) = (super::decoded(source), Vec::new());
        source.by_ref().take(limits::PREAMBLE_BYTES.most as u64).read_to_end(&mut start)?;
        let terminator = if start.contains(&b'\n') || !start.contains(&b'\r') { b'\n' } else { b'\r' };
        let reader = Box::new(BufReader::with_capacity(1 << 16, Cursor::new(start).chain(source)));
        Ok(Self { reader, terminator, bytes: Vec::new(), ahead: VecDeque::new(), number: 0, bytes_read: 0 })
    }

    /// The next lines, up to the limits on a preamble, and whether they are the last. They stay to be taken.
    pub fn look_ahead(&mut self) -> Result<(&[String], bool)> {
        // However wide a table is, these hold its header and a row.
        const FEWEST: usize = 4;
        let (end, mut line, mut is_last) = (self.bytes_read + limits::PREAMBLE_BYTES.most as u64, String::new(), false);
        while !is_last && self.ahead.len() < if self.bytes_read < end { limits::PREAMBLE_LINES.most } else { FEWEST } {
            is_last = !self.read(&mut line)?;
            self.ahead.extend((!is_last).then(|| line.clone()));
        }
        Ok((self.ahead.make_contiguous(), is_last))
    }

    /// Takes the next one, without its ending. False at the end.
    pub fn next(&mut self, line: &mut String) -> Result<bool> {
        let is_found = match self.ahead.pop_front() {
            Some(earlier) => {
                *line = earlier;
                true
            }
            None => self.read(line)?,
        };
        self.number += u64::from(is_found);
        Ok(is_found)
    }

    pub fn skip_to(&mut self, number: u64) -> Result<()> {
        let mut line = String::new();
        while self.number + 1 < number {
            ensure!(self.next(&mut line)?, "it has only {} lines, and so no line {number}", self.number);
        }
        Ok(())
    }

    fn read(&mut self, line: &mut String) -> Result<bool> {
        self.bytes.clear();
        let mut bounded = self.reader.by_ref().take(limits::ROW_BYTES.most as u64 + 1);
        let count = bounded.read_until(self.terminator, &mut self.bytes)?;
        limits::ROW_BYTES.check(count).with_context(|| format!("row {}", self.number + self.ahead.len() as u64 + 1))?;
        self.bytes_read += count as u64;
        line.clear();
        let text = str::from_utf8(&self.bytes).map_or_else(|_| String::from_utf8_lossy(&self.bytes), Into::into);
        line.push_str(text.trim_end_matches(['\r', '\n']));
        Ok(count > 0)
    }
}

/// Cells without their quotes and their padding.
#[derive(Clone, Default)]
pub struct Row {
    text: String,
    cells: Vec<Range<usize>>,
}

impl Row {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Empty past the end.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| &self.text[cell.clone()])
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| &self.text[cell.clone()])
    }

    /// The width without the empty cells at the end, which may come of a last delimiter.
    pub fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// Blanks in a run part no empty cells.
    #[inline]
    fn push(&mut self, padded: Range<usize>, delimiter: u8) {
        let cell = unpadded(&self.text, padded);
        self.cells.extend((delimiter != BLANKS || !cell.is_empty()).then_some(cell));
    }

    /// Ends the row after so many bytes of this column.
    pub fn cut(&mut self, column: usize, bytes: usize) {
        self.cells[column].end = self.cells[column].start + bytes;
        self.cells.truncate(column + usize::from(bytes > 0));
    }
}

pub struct Splitter {
    pub delimiter: u8,
    reader: csv_core::Reader,
    output: Vec<u8>,
    ends: Vec<usize>,
    /// Of those two, for the row in hand.
    written: usize,
    ended: usize,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
        Self { delimiter, reader, output: Vec::new(), ends: vec![0; 16], written: 0, ended: 0 }
    }

    /// The row that starts with this line, which is the last one taken. A quoted cell may go on over more.
    pub fn read(&mut self, line: &mut String, lines: &mut Lines, row: &mut Row) -> Result<()> {
        let first = lines.number;
        while !self.feed(line, row).with_context(|| format!("row {first}"))? {
            ensure!(lines.next(line)?, "a quote that opens in row {first} is never closed");
        }
        Ok(())
    }

    /// One line alone, unless it leaves a quote open.
    pub fn split(&mut self, line: &str) -> Result<Option<Row>> {
        let mut row = Row::default();
        let is_whole = self.feed(line, &mut row)?;
        self.reset();
        Ok(is_whole.then_some(row))
    }

    pub fn reset(&mut self) {
        self.reader.reset();
        (self.written, self.ended) = (0, 0);
    }

    /// Whether this line ends the row, which is then filled in.
    pub fn feed(&mut self, line: &str, row: &mut Row) -> Result<bool> {
        row.text.clear();
        row.cells.clear();
        if self.written + self.ended == 0 && line.trim_start_matches('\u{feff}').is_empty() {
            return Ok(true);
        }
        limits::ROW_BYTES.check(self.written + line.len())?;
        let spaced = (self.delimiter == BLANKS && line.contains('\t')).then(|| line.replace('\t', " "));
        let line = spaced.as_deref().unwrap_or(line);
        // Most lines have no quote, and are split sooner without the CSV reader.
        if self.written + self.ended == 0 && !line.starts_with('\u{feff}') && !line.contains('"') {
            row.text.push_str(line);
            let mut start = 0;
            for cell in line.as_bytes().split(|&byte| byte == self.delimiter) {
                limits::COLUMNS.check(row.cells.len() + 1)?;
                row.push(start..start + cell.len(), self.delimiter);
                start += cell.len() + 1;
            }
            return Ok(true);
        }
        self.output.resize(self.output.len().max(self.written + line.len() + 2), 0);
        self.push(line.as_bytes())?;
        if !self.push(b"\n")? {
            return Ok(false);
        }
        row.text.push_str(str::from_utf8(&self.output[..std::mem::take(&mut self.written)])?);
        let mut start = 0;
        for &end in &self.ends[..std::mem::take(&mut self.ended)] {
            row.push(std::mem::replace(&mut start, end)..end, self.delimiter);
        }
        Ok(true)
    }

    fn push(&mut self, mut input: &[u8]) -> Result<bool> {
        // To the reader, no input means the end of the file.
        while !input.is_empty() {
            let (result, read, written, ended) =
                self.reader.read_record(input, &mut self.output[self.written..], &mut self.ends[self.ended..]);
            input = &input[read..];
            self.written += written;
            self.ended += ended;
            limits::COLUMNS.check(self.ended)?;
            match result {
                ReadRecordResult::Record => return Ok(true),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                _ => {}
            }
        }
        Ok(false)
    }
}

/// The reader takes quotes off only where no padding comes before them.
#[inline]
fn unpadded(text: &str, whole: Range<usize>) -> Range<usize> {
    let trimmed = |range: Range<usize>| {
        let rest = text[range.clone()].trim_start();
        range.end - rest.len()..range.end - rest.len() + rest.trim_end().len()
    };
    let cell = trimmed(whole.clone());
    let is_quoted = cell.start > whole.start && matches!(text[cell.clone()].as_bytes(), [b'"', .., b'"']);
    if is_quoted { trimmed(cell.start + 1..cell.end - 1) } else { cell }
}
