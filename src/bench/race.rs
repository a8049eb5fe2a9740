//! Which way of writing a formula is the fastest.

use super::ratio::{Ratio, is_beaten, leader};
use super::record::Cell;
use super::summary::{Section, grouped};

/// One formula, on its fastest backend.
pub struct Finisher<'a> {
    pub cell: &'a Cell,
    /// That backend's row.
    pub backend: &'a str,
    /// To the winner, which has none.
    pub ratio: Option<Ratio>,
    /// Whether no other formula is shown to beat it.
    pub is_first: bool,
}

/// The winner, and then the others by their times. A formula that no backend got right is left out.
pub fn finishers<'a>(section: &'a Section, samples: usize) -> Vec<Finisher<'a>> {
    let backends = section.series.iter().filter(|series| !series.is_reference());
    let entries = backends.flat_map(|series| series.timed(samples).map(|cell| (cell, series.label.as_str())));
    let ratio = |over: (&Cell, &str), under: (&Cell, &str)| Ratio::paired(over.0, under.0);
    let formulas = grouped(entries, |(cell, _)| &cell.key.equation);
    let finalists = Vec::from_iter(formulas.iter().filter_map(|(_, entries)| leader(entries, ratio)));
    let Some(winner) = leader(&finalists, ratio) else { return Vec::new() };
    let finisher = |&entry: &(&'a Cell, &'a str)| {
        let is_winner = std::ptr::eq(entry.0, winner.0);
        let is_first = is_winner || !is_beaten(entry, &finalists, ratio);
        Finisher { cell: entry.0, backend: entry.1, ratio: ratio(entry, winner).filter(|_| !is_winner), is_first }
    };
    let mut finishers = Vec::from_iter(finalists.iter().map(finisher));
    finishers.sort_by(|a, b| a.ratio.map_or(0.0, Ratio::value).total_cmp(&b.ratio.map_or(0.0, Ratio::value)));
    finishers
}
