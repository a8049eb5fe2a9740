//! Which way of writing a formula is the fastest.

use super::places::{Place, leader, places};
use super::ratio::Ratio;
use super::record::Cell;
use super::summary::{Section, grouped};

/// One formula's cell on its fastest backend, and that backend's row.
pub type Finisher<'a> = Place<(&'a Cell, &'a str)>;

/// The winner, and then the others by their times. A formula that no backend got right is left out.
pub fn finishers<'a>(section: &'a Section, samples: usize) -> Vec<Finisher<'a>> {
    let backends = section.series.iter().filter(|series| !series.is_reference());
    let entries = backends.flat_map(|series| series.timed(samples).map(|cell| (cell, series.label.as_str())));
    let ratio = |over: (&Cell, &str), under: (&Cell, &str)| Ratio::paired(over.0, under.0);
    let formulas = grouped(entries, |(cell, _)| &cell.key.equation);
    places(&Vec::from_iter(formulas.iter().filter_map(|(_, entries)| leader(entries, ratio))), ratio)
}
