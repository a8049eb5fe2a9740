//! Pairs the cells of two records, says how each changed, and decides whether that may pass.

use super::plan::Key;
use super::ratio::Ratio;
use super::record::{Cell, Record};
use super::summary::grouped;
use super::yardstick;

/// A cell in the old record and in the new. At least one side is present.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub old: Option<&'a Cell>,
    pub new: Option<&'a Cell>,
}

/// Which of a cell's times is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    Calls,
    Setup,
}

pub struct Change<'a> {
    /// For a setup, each side is the cell that stands for all the sizes.
    pub pair: Pair<'a>,
    pub measure: Measure,
    /// What the new time is multiplied by, to allow for a change in the speed of the machine.
    pub correction: f64,
    /// The new time over the old, if both count.
    pub ratio: Option<Ratio>,
}

/// Why a change does not pass the gate. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Objection {
    /// The new cell is wrong or failed, or it no longer runs.
    Broken,
    /// It is shown to be slower, and its ratio is past the limit.
    Regressed,
    /// The old cell was timed, and the new record lacks it.
    Vanished,
    /// The interval reaches past the limit.
    TooNoisy,
}

impl Measure {
    pub fn of(self, cell: &Cell) -> Option<f64> {
        cell.timing().and_then(|timing| if self == Self::Calls { Some(timing.median_s) } else { cell.setup_s })
    }
}

impl<'a> Pair<'a> {
    pub fn either(&self) -> &'a Cell {
        self.new.or(self.old).expect("one side is present")
    }

    /// What is amiss with a cell that has no new time.
    pub fn loss(&self) -> Option<Objection> {
        let was_timed = self.old.and_then(Cell::timing).is_some();
        match self.new {
            Some(new) => (new.is_our_fault() || (was_timed && new.timing().is_none())).then_some(Objection::Broken),
            None => was_timed.then_some(Objection::Vanished),
        }
    }
}

impl<'a> Change<'a> {
    /// One for each cell's calls, and then one for each setup, which the sizes share.
    pub fn all(old: &'a Record, new: &'a Record) -> Vec<Self> {
        let pairs = pairs(old, new);
        let of_calls = |&pair: &Pair<'a>| {
            let ratio = pair.new.zip(pair.old).and_then(|(new, old)| Ratio::across(new, old));
            Self { pair, measure: Measure::Calls, correction: 1.0, ratio }
        };
        let of_setup = |(_, sizes): (_, Vec<(&'a Cell, &'a Cell)>)| {
            let (old, new): (Vec<_>, Vec<_>) = sizes.into_iter().unzip();
            let [old, new] = [old, new].map(Cell::with_middle_setup);
            let correction = yardstick::correction(old?, new?);
            let ratio = Ratio::of_setups(new?, old?)?.times(correction);
            Some(Self { pair: Pair { old, new }, measure: Measure::Setup, correction, ratio: Some(ratio) })
        };
        let timed = |side: Option<&'a Cell>| side.filter(|cell| cell.timing().is_some());
        let both = pairs.iter().filter_map(|pair| timed(pair.old).zip(timed(pair.new)));
        let setups = grouped(both, |(_, new)| Key { samples: 0, ..new.key.clone() });
        pairs.iter().map(of_calls).chain(setups.into_iter().filter_map(of_setup)).collect()
    }

    /// It passes only if it is shown to be slower by at most this percentage.
    pub fn objection(&self, percent: f64) -> Option<Objection> {
        let Some(ratio) = self.ratio else { return self.pair.loss() };
        let limit = 1.0 + percent / 100.0;
        let is_shown = ratio.value() > limit && ratio.low() > 1.0;
        (ratio.high() > limit).then_some(if is_shown { Objection::Regressed } else { Objection::TooNoisy })
    }
}

/// Where each side has one thread count, as two machines' defaults do, the counts need not agree.
fn pairs<'a>(old: &'a Record, new: &'a Record) -> Vec<Pair<'a>> {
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
