//! The lines of a file that were no data, for one note.

use std::ops::RangeInclusive;

const MOST_SHOWN: usize = 8;

#[derive(Default)]
pub struct Skipped {
    ranges: Vec<RangeInclusive<u64>>,
    /// The lines that those have no room for.
    more: u64,
}

impl Skipped {
    /// In ascending order.
    pub fn add(&mut self, lines: RangeInclusive<u64>) {
        let has_room = self.ranges.len() < MOST_SHOWN;
        match self.ranges.last_mut() {
            _ if lines.is_empty() => {}
            Some(last) if last.end() + 1 == *lines.start() => *last = *last.start()..=*lines.end(),
            _ if has_room => self.ranges.push(lines),
            _ => self.more += lines.end() - lines.start() + 1,
        }
    }

    pub fn note(&self, header_line: Option<u64>) -> Option<String> {
        let shown = |range: &RangeInclusive<u64>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        };
        let mut parts =
            Vec::from_iter(self.ranges.iter().map(shown).chain((self.more > 0).then(|| format!("{} more", self.more))));
        let last = parts.pop()?;
        let list = match &parts[..] {
            [] if !last.contains(' ') => format!("line {last}"),
            [] => format!("lines {last}"),
            others => format!("lines {} and {last}", others.join(", ")),
        };
        let header = header_line.map(|line| format!(", and took line {line} for the header")).unwrap_or_default();
        Some(format!("skipped {list} of the input{header}"))
    }
}
