//! The lines of a file that were no data, for one note.

use std::ops::Range;

use crate::report::units;

/// So many lines next to the data are quoted.
pub const NEAR: u64 = 3;
const MOST_SHOWN: usize = 8;

#[derive(Default)]
pub struct Skipped {
    /// The first gaps in the data, and how many lines the others have.
    gaps: Vec<String>,
    more: u64,
    quotes: Vec<String>,
}

impl Skipped {
    pub fn add(&mut self, Range { start, end }: Range<u64>) {
        match end.saturating_sub(start) {
            0 => {}
            count if self.gaps.len() == MOST_SHOWN => self.more += count,
            1 => self.gaps.push(start.to_string()),
            _ => self.gaps.push(format!("{start} to {}", end - 1)),
        }
    }

    /// Of many lines, the first and the last are shown.
    pub fn quote(&mut self, line: u64, text: &str) {
        self.quotes.push(format!("\n  {line}: {}", units::shortened(text, 100)));
        if self.quotes.len() > 2 * MOST_SHOWN {
            self.quotes.remove(MOST_SHOWN);
        }
    }

    pub fn note(&self, header_line: Option<u64>) -> Option<String> {
        let more = (self.more > 0).then(|| format!("{} more", self.more));
        let mut parts = Vec::from_iter(self.gaps.iter().cloned().chain(more));
        let list = parts.pop().map(|last| match &parts[..] {
            [] => format!("skipped {} {last} of the input", if last.contains(' ') { "lines" } else { "line" }),
            others => format!("skipped lines {} and {last} of the input", others.join(", ")),
        });
        let header = header_line.map(|line| format!("took line {line} for the header"));
        let is_needed = list.is_some() || !self.quotes.is_empty();
        is_needed.then(|| Vec::from_iter(list.into_iter().chain(header)).join(", and ") + &self.quotes.concat())
    }
}
