//! Finds the table in the start of a file: first its data, and then the header above that.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};

use super::header::{Finder, Header, MOST_UNITS};
use super::runs::{Content, Reading, Record, Run};
use super::{Layout, Wanted, layout};
use crate::cli::files::rows::{BLANKS, Row};
use crate::limits;

/// Of two that read a file equally well, the later is taken.
const DELIMITERS: [u8; 5] = [BLANKS, b'|', b',', b';', b'\t'];

pub struct Table {
    pub delimiter: u8,
    /// A row may end before the empty ones at the end.
    pub names: Vec<String>,
    pub header_line: Option<u64>,
    pub first_line: u64,
    /// Whether the first column that has anything holds numbers, so that text there is out of place.
    pub starts_with_number: bool,
    /// Its first rows, with their lines.
    pub sample: Vec<(u64, Row)>,
}

/// The start of a file, and what the user has said of it.
pub struct Preview<'a> {
    pub lines: &'a [String],
    pub first_line: u64,
    pub is_whole: bool,
    pub layout: &'a Layout,
    /// From `--vars`.
    pub names: &'a [String],
    pub wanted: &'a Wanted,
}

struct Candidate<'a> {
    reading: &'a Reading<'a>,
    run: Run,
    header: Option<Header>,
}

impl Preview<'_> {
    pub fn readings(&self) -> Result<Vec<Reading<'_>>> {
        let is_present = |&delimiter: &u8| {
            [BLANKS, b','].contains(&delimiter) || self.lines.iter().any(|line| line.contains(char::from(delimiter)))
        };
        let delimiters = self
            .layout
            .delimiter
            .map_or_else(|| DELIMITERS.into_iter().filter(is_present).collect(), |given| vec![given]);
        let is_name = |cell: &str| self.given_line().is_some() || (self.names.is_empty() && self.wanted.has(cell));
        delimiters
            .into_iter()
            .map(|delimiter| Reading::new(self.lines, self.first_line, delimiter, self.layout, is_name))
            .collect()
    }

    pub fn locate(&self, readings: &[Reading]) -> Result<Table> {
        ensure!(readings.iter().any(|reading| !reading.records.is_empty()), "it is empty");
        let candidates = Vec::from_iter(readings.iter().flat_map(|reading| self.candidates(reading)));
        let best = candidates.iter().max_by_key(|candidate| self.rank(candidate));
        match best {
            Some(best) if !self.names.is_empty() && self.given_line().is_none() => self.named_by_flag(best),
            Some(best @ Candidate { header: Some(header), .. }) => {
                self.check_unrivalled(best, header, &candidates)?;
                self.below(best.reading, header, Some(&best.run))
            }
            _ => self.by_header_alone(readings, best),
        }
    }

    fn given_line(&self) -> Option<u64> {
        if let Some(layout::Header::Line(line)) = self.layout.header { Some(line) } else { None }
    }

    fn candidates<'a>(&self, reading: &'a Reading<'a>) -> Vec<Candidate<'a>> {
        let mut finder = Finder::new(reading, self.wanted);
        let mut header = |run: &Run| match self.layout.header {
            Some(layout::Header::Line(line)) => finder.fitting(0, run).filter(|header| header.line == line),
            Some(layout::Header::Absent) => None,
            None => finder.above(run).filter(|header| self.layout.first_row().is_none_or(|first| header.line < first)),
        };
        // A given header is tried on so many runs, as it may be long.
        let most = if self.given_line().is_some() { 16 } else { usize::MAX };
        reading.runs.iter().take(most).map(|run| Candidate { reading, header: header(run), run: run.clone() }).collect()
    }

    /// A table that can be read comes first, then one with the wanted names, and then one with many numbers.
    fn rank(&self, Candidate { run, header, .. }: &Candidate) -> impl Ord + use<> {
        let count = self.names.len();
        let is_named =
            count <= run.widest && (header.is_some() || (self.given_line().is_none() && run.contents.len() <= count));
        let score = header.as_ref().filter(|_| count == 0).map(|header| {
            // `--rows` picks the table that it lies in.
            let nearness = self.layout.first_row().filter(|_| header.score != [0, 0]).map(|_| header.line);
            (header.score, !header.has_numbers, nearness)
        });
        (is_named, score, run.count(Content::Number) * run.len.min(2), Reverse(run.count(Content::Text)), run.len)
    }

    fn check_unrivalled(&self, best: &Candidate, header: &Header, all: &[Candidate]) -> Result<()> {
        let is_table = |other: &&Candidate| {
            other.reading.delimiter == best.reading.delimiter && other.run.count(Content::Number) > 1
        };
        let is_equal = |other: &&Header| other.line != header.line && other.score == header.score && !other.has_numbers;
        let tables = all.iter().filter(is_table).filter_map(|other| other.header.as_ref());
        let other = tables.filter(|_| self.layout.first_row().is_none() && header.score != [0, 0]).find(is_equal);
        if let Some(rival) = header.rival.or(other.map(|other| other.line)) {
            let (first, second) = (header.line.min(rival), header.line.max(rival));
            bail!(
                "lines {first} and {second} may each be the header\nhint: pass --header {first} or --header {second}"
            );
        }
        Ok(())
    }

    /// The data is all that follows the header and its units.
    fn below(&self, reading: &Reading, header: &Header, run: Option<&Run>) -> Result<Table> {
        let (mut first_line, mut units) = (reading.records[header.index].last_line + 1, 0);
        let between = run.and_then(|run| reading.records.get(header.index + 1..run.start)).unwrap_or_default();
        for record in between.iter().filter(|record| record.comment.is_none()) {
            let is_as_wide = run.is_some_and(|run| run.is_as_wide_as(&record.row));
            units += usize::from(is_as_wide);
            let is_row = run.is_some_and(|run| run.admits(record) && record.row.cells().any(|cell| !cell.is_empty()));
            if record.has(Content::Number) || !record.has(Content::Text) || is_row || units > MOST_UNITS {
                break;
            }
            first_line = record.last_line + 1;
        }
        let (count, width) = (self.names.len(), header.names.len());
        ensure!(count <= width, "its column count is {width}, but --vars names {count}");
        let names = [self.names, &header.names[count..]].concat();
        Ok(self.table(reading, names, Some(header.line), first_line, run))
    }

    /// The data starts at the first row that is like those of the run. A setting above it has a name where they have
    /// a number.
    fn named_by_flag(&self, Candidate { reading, run, .. }: &Candidate) -> Result<Table> {
        let (records, count) = (&reading.records, self.names.len());
        let is_like = |record: &Record| run.admits(record) && record.has(Content::Number);
        let start = records.iter().position(is_like).unwrap_or(run.start);
        let is_data = |record: &Record| {
            let is_setting = run.contents[0] != Content::Text
                && record.contents.first() == Some(&Content::Text)
                && !record.row.cell(0).starts_with(|c: char| c.is_ascii_digit());
            let has_values = record.has(Content::Number) || !record.has(Content::Text);
            run.is_as_wide_as(&record.row) && has_values && !is_setting
        };
        let rows = (0..start).rev().filter(|&index| records[index].comment.is_none());
        let run =
            Run { start: rows.take_while(|&index| is_data(&records[index])).last().unwrap_or(start), ..run.clone() };
        let first = &records[run.start];
        let header = self.layout.header.is_none().then(|| Finder::new(reading, self.wanted).above(&run)).flatten();
        ensure!(count <= run.widest, "its column count is {}, but --vars names {count}", run.widest);
        let Some(header) = header else {
            let may_be_two = count == 1
                && self.layout.delimiter.is_none()
                && self.layout.decimal.is_none()
                && reading.delimiter == BLANKS
                && first.text.contains(',');
            let width = run.contents.len().max(1 + usize::from(may_be_two));
            ensure!(
                width <= count,
                "from line {} on it has {width} columns and no header, so --vars must name them all",
                first.first_line
            );
            self.check_not_numbered(&records[run.start..])?;
            return Ok(self.table(reading, self.names.into(), None, first.first_line, Some(&run)));
        };
        let names = [self.names, header.names.get(count..).unwrap_or_default()].concat();
        Ok(self.table(reading, names, Some(header.line), first.first_line, Some(&run)))
    }

    /// Pandas numbers the columns that have no names, and writes every float with a point.
    fn check_not_numbered(&self, records: &[Record]) -> Result<()> {
        let [first, rest @ ..] = records else { return Ok(()) };
        let index = usize::from(first.row.cell(0).is_empty());
        let is_numbered = first.row.len() > 1
            && first.row.cells().skip(index).zip(0..).all(|(cell, place)| cell == place.to_string());
        let are_floats =
            rest.iter().all(|record| record.row.cells().skip(index).all(|cell| cell.is_empty() || cell.contains('.')));
        let is_open = self.layout.header.is_none() && self.layout.first_row().is_none() && first.first_line == 1;
        ensure!(
            !(is_open && is_numbered && rest.len() > 1 && are_floats),
            "line 1 may be data, or a header that numbers the columns\nhint: pass --header none or --header 1"
        );
        Ok(())
    }

    /// Without data to go by, the header is the line with the wanted names. Reading then finds what is wrong below it.
    fn by_header_alone(&self, readings: &[Reading], headless: Option<&Candidate>) -> Result<Table> {
        let mut found = Vec::new();
        for reading in readings {
            let mut finder = Finder::new(reading, self.wanted);
            let may_be = |(_, record): &(usize, &Record)| match self.given_line() {
                Some(line) => record.first_line == line,
                None => self.layout.header.is_none() && (headless.is_none() || record.comment.is_none()),
            };
            found.extend(
                reading
                    .records
                    .iter()
                    .enumerate()
                    .filter(may_be)
                    .filter_map(|(index, _)| Some((reading, finder.alone(index)?))),
            );
        }
        let rank = |(_, header): &(_, Header)| (header.score, Reverse(header.line), header.names.len() > 1);
        let is_enough = |(_, header): &(_, Header)| {
            header.score != [0, 0] || self.given_line().is_some() || (headless.is_none() && self.is_whole)
        };
        if let Some((reading, header)) = found.into_iter().max_by_key(rank).filter(is_enough) {
            return self.below(reading, &header, None);
        }
        if let Some(line) = self.given_line() {
            bail!("line {line} has no names, and so cannot be the header");
        }
        let (lines, mebibytes) = (limits::PREAMBLE_LINES.most, limits::PREAMBLE_BYTES.most >> 20);
        let Candidate { reading, run, .. } = headless.with_context(|| match self.is_whole {
            true => "it holds no table of numbers".into(),
            false => format!(
                "no table starts within the limit of {lines} lines or {mebibytes} MiB\nhint: pass --header LINE"
            ),
        })?;
        let (line, width) = (reading.records[run.start].first_line, run.contents.len());
        bail!(
            "its numbers start on line {line}, and no line above names their {width} columns\nhint: add a header, or pass --vars or --header LINE"
        )
    }

    fn table(
        &self,
        reading: &Reading,
        names: Vec<String>,
        header_line: Option<u64>,
        first_line: u64,
        run: Option<&Run>,
    ) -> Table {
        let first_line =
            self.layout.first_row().map_or(first_line, |given| given.max(header_line.map_or(0, |line| line + 1)));
        let rows = reading.records.iter().filter(|record| record.first_line >= first_line && record.comment.is_none());
        let sample = rows.take_while(|record| run.is_some_and(|run| run.is_as_wide_as(&record.row)));
        Table {
            delimiter: reading.delimiter,
            starts_with_number: run.and_then(|run| run.contents.iter().find(|&&own| own != Content::Nothing))
                == Some(&Content::Number),
            sample: sample.map(|record| (record.first_line, record.row.clone())).collect(),
            names,
            header_line,
            first_line,
        }
    }
}
