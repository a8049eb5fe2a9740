//! Pairs the cells of two records and says how each changed.

use super::plan::Key;
use super::ratio::Ratio;
use super::record::{Cell, Record};
use super::summary::grouped;

/// At least one side is present.
pub struct Pair<'a> {
    pub old: Option<&'a Cell>,
    pub new: Option<&'a Cell>,
}

impl<'a> Pair<'a> {
    pub fn either(&self) -> &'a Cell {
        self.new.or(self.old).expect("one side is present")
    }

    /// The new time over the old.
    pub fn change(&self) -> Option<Ratio> {
        Ratio::across(self.new?, self.old?)
    }

    /// A cell that was right and now is not is the worst kind.
    pub fn regressed_by_more_than(&self, percent: f64) -> bool {
        let broke =
            self.old.is_some_and(|old| old.timing().is_some()) && self.new.is_some_and(|new| new.timing().is_none());
        broke || self.change().is_some_and(|change| change.is_sure() && change.value() > 1.0 + percent / 100.0)
    }
}

/// Where each side has one thread count, as two machines' defaults do, the counts need not agree.
pub fn pairs<'a>(old: &'a Record, new: &'a Record) -> Vec<Pair<'a>> {
    let sides = old.cells.iter().map(|cell| (false, cell)).chain(new.cells.iter().map(|cell| (true, cell)));
    let pair = |cells: &[(bool, &'a Cell)]| {
        let side = |is_new| cells.iter().find(|cell| cell.0 == is_new).map(|cell| cell.1);
        Pair { old: side(false), new: side(true) }
    };
    let mut pairs = Vec::new();
    for (_, cells) in grouped(sides, |(_, cell)| Key { threads: 0, ..cell.key.clone() }) {
        match cells[..] {
            [(false, _), (true, _)] => pairs.push(pair(&cells)),
            _ => pairs.extend(grouped(cells, |(_, cell)| cell.key.threads).iter().map(|(_, cells)| pair(cells))),
        }
    }
    pairs
}
