//! CSV as people save it: any usual delimiter and line ending, padding, blank rows, a title on top.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Chain, Cursor, Read, Take};

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, ReaderBuilder, StringRecord, Terminator};

use crate::limits;

/// How far down the header may be.
const PREVIEW_BYTES: u64 = 4 << 20;
const PREVIEW_ROWS: usize = 30;
/// What makes a spreadsheet run a cell as a formula.
const TRIGGERS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// The text, with a `'` in front if a spreadsheet would run it.
pub fn defused(text: &str) -> String {
    if text.trim_start_matches('\'').starts_with(TRIGGERS) { format!("'{text}") } else { text.into() }
}

/// Undoes [`defused`].
pub fn restored(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.trim_start_matches('\'').starts_with(TRIGGERS)).unwrap_or(text)
}

pub struct Sheet {
    /// Each row may take only so many bytes.
    reader: csv::Reader<Chain<Take<Box<dyn Read>>, End>>,
    delimiter: u8,
    terminator: u8,
    header: Vec<String>,
    positions: HashMap<String, Vec<usize>>,
    record: StringRecord,
    /// The memory for the next one.
    spare: Option<ByteRecord>,
    row: u64,
    follows_gap: bool,
    has_comments: bool,
}

impl Sheet {
    /// The header is the row, and the delimiter the one, that shows the most wanted names.
    pub fn open(source: Box<dyn Read>, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        Self::open_at_best(source, |cells| cells.iter().filter(|cell| is_wanted(cell)).count())
    }

    /// The header is the first of the rows whose cells have the best score.
    pub fn open_at_best(mut source: Box<dyn Read>, score: impl Fn(&[&str]) -> usize) -> Result<Self> {
        let mut preview = Vec::new();
        source.by_ref().take(PREVIEW_BYTES).read_to_end(&mut preview)?;
        // CRLF ends at its LF, so that the reader counts lines; the CR goes with the padding.
        let terminator = if preview.contains(&b'\n') || !preview.contains(&b'\r') { b'\n' } else { b'\r' };
        let mut candidates = Vec::new();
        for delimiter in [b',', b';', b'\t'] {
            let records = dialect(delimiter, terminator).from_reader(&preview[..]).into_byte_records();
            for (index, record) in records.map_while(Result::ok).take(PREVIEW_ROWS).enumerate() {
                let record = StringRecord::from_byte_record_lossy(record);
                let mut cells: Vec<_> = header_names(&record).collect();
                let (wanted, is_comment) = (score(&cells), record.as_slice().starts_with("# "));
                cells.retain(|cell| !cell.is_empty());
                let rank = (
                    wanted,
                    cells.len().min(2),
                    wanted > 0 && !is_comment,
                    Reverse(index),
                    record.len(),
                    delimiter == b',',
                );
                candidates.extend((!cells.is_empty()).then_some((rank, index, delimiter)));
                // A header is never below the numbers.
                if !is_comment && 2 * cells.iter().filter(|cell| cell.parse::<f64>().is_ok()).count() > cells.len() {
                    break;
                }
            }
        }
        let (_, titles, delimiter) = candidates.into_iter().max().context("it is empty")?;
        let whole = Cursor::new(preview).chain(source).chain(Cursor::new([terminator]));
        let reader = dialect(delimiter, terminator)
            .from_reader((Box::new(whole) as Box<dyn Read>).take(0).chain(End::default()));
        let mut sheet = Self {
            reader,
            delimiter,
            terminator,
            header: Vec::new(),
            positions: HashMap::new(),
            record: StringRecord::new(),
            spare: None,
            row: 0,
            follows_gap: false,
            has_comments: false,
        };
        (0..=titles).try_for_each(|_| sheet.read().map(drop))?;
        ensure!(!sheet.record.as_slice().contains('\0'), "it is not UTF-8; save the file as UTF-8");
        sheet.set_header(header_names(&sheet.record).map(String::from).collect());
        Ok(sheet)
    }

    pub fn set_header(&mut self, header: Vec<String>) {
        self.positions.clear();
        for (column, name) in header.iter().enumerate() {
            self.positions.entry(name.clone()).or_default().push(column);
        }
        self.header = header;
    }

    /// From now on, a row that starts with `#` and is not as wide as the header is skipped.
    pub fn allow_comments(&mut self) {
        self.has_comments = true;
    }

    pub fn header(&self) -> &[String] {
        &self.header
    }

    pub fn delimiter(&self) -> u8 {
        self.delimiter
    }

    /// The one column with this name, if there is any.
    pub fn named(&self, name: &str) -> Result<Option<usize>> {
        self.only(self.positions.get(name).into_iter().flatten().copied())
    }

    /// Whatever its case and whatever stands between its letters and digits, which `name` has alone.
    pub fn named_loosely(&self, name: &str) -> Result<Option<usize>> {
        let plain = |column: usize| self.header[column].replace(|c: char| !c.is_alphanumeric(), "");
        self.only((0..self.header.len()).filter(|&column| plain(column).eq_ignore_ascii_case(name)))
    }

    fn only(&self, mut found: impl Iterator<Item = usize>) -> Result<Option<usize>> {
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => {
                bail!("the header `{}` is repeated, in columns {} and {}", self.header[first], first + 1, second + 1)
            }
            (only, _) => Ok(only),
        }
    }

    /// Moves to the next row that is not blank. False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        let mut previous = self.row;
        loop {
            let start = self.bytes_read();
            if !self.read()? {
                return Ok(false);
            }
            if self.has_comments && self.record.len() != self.header.len() && self.cell(0).starts_with('#') {
                previous = self.row;
                continue;
            }
            // In a file of one column, `""` is how pandas writes a missing value.
            let is_empty_quote = self.header.len() == 1
                && self.record.len() == 1
                && (self.record[0].is_empty() || (&self.record[0] == "\r" && self.bytes_read() - start == 4));
            if is_empty_quote || self.record.iter().any(|cell| !unpadded(cell).is_empty()) {
                let (row, found, expected) = (self.row, self.record.len(), self.header.len());
                let hint = if found > expected && self.delimiter == b',' {
                    "; decimal commas need semicolons or quotes"
                } else {
                    ""
                };
                ensure!(
                    found == expected,
                    "row {row} is ragged: its width is {found}, but the header's is {expected}{hint}"
                );
                self.follows_gap = row - previous > 1 + self.record.as_slice().matches('\n').count() as u64;
                return Ok(true);
            }
        }
    }

    pub fn cell(&self, column: usize) -> &str {
        unpadded(&self.record[column])
    }

    /// The line of the file on which the current row ends, from 1.
    pub fn row(&self) -> u64 {
        self.row
    }

    pub fn follows_gap(&self) -> bool {
        self.follows_gap
    }

    pub fn bytes_read(&self) -> u64 {
        self.reader.position().byte()
    }

    fn read(&mut self) -> Result<bool> {
        let first_line = self.reader.position().line();
        // Bytes that are not UTF-8 matter only in a cell that is used, which then is no number.
        let mut bytes = self.spare.take().unwrap_or_default();
        self.reader.get_mut().get_mut().0.set_limit(limits::ROW_BYTES.most as u64 + 1);
        let found = self.reader.read_byte_record(&mut bytes)?;
        let taken = limits::ROW_BYTES.most + 1 - self.reader.get_ref().get_ref().0.limit() as usize;
        let checked = limits::ROW_BYTES.check(taken).and_then(|()| limits::COLUMNS.check(bytes.len()));
        checked.with_context(|| format!("row {first_line}"))?;
        self.spare =
            Some(std::mem::replace(&mut self.record, StringRecord::from_byte_record_lossy(bytes)).into_byte_record());
        let position = self.reader.position();
        self.row = if self.terminator == b'\n' { position.line() - 1 } else { position.record() };
        // The terminator that `open` appends ends every row, except one whose quote is still open.
        let swallowed_the_end = found && self.reader.get_ref().get_ref().1.has_ended;
        ensure!(!swallowed_the_end, "a quote that opens in row {first_line} is never closed");
        Ok(found)
    }
}

/// Notes that a reader has come to the end of its input.
#[derive(Default)]
struct End {
    has_ended: bool,
}

impl Read for End {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.has_ended = true;
        Ok(0)
    }
}

fn dialect(delimiter: u8, terminator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).terminator(Terminator::Any(terminator)).has_headers(false).flexible(true);
    builder
}

/// NumPy's `savetxt` writes the header as a comment.
fn header_names(record: &StringRecord) -> impl Iterator<Item = &str> {
    let name = |(column, cell)| unpadded(cell).strip_prefix("# ").filter(|_| column == 0).unwrap_or(unpadded(cell));
    record.iter().enumerate().map(name)
}

/// The reader takes quotes off only where no padding comes before them.
fn unpadded(cell: &str) -> &str {
    let trimmed = cell.trim();
    let quoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|_| cell.starts_with(' '));
    quoted.map_or(trimmed, str::trim)
}
