//! What limits a backend's speed, from the times that were measured beside it.

use super::contender::Contender;
use super::record::Cell;
use super::statistics::mean;
use super::summary::Section;

/// The overhead limits a call if it is this share of the time.
const OVERHEAD_SHARE: f64 = 0.5;
/// Memory limits a call if the floor is this share of the time after the overhead. It is over a half because moving
/// data and computing overlap.
const MEMORY_SHARE: f64 = 2.0 / 3.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Overhead,
    Memory,
    Arithmetic,
}

/// Two times, each as a share of a backend's own, where the record has them.
#[derive(Clone, Copy, Debug)]
pub struct Bottleneck {
    /// The part that does not grow with the samples.
    pub overhead: Option<f64>,
    /// That of the floor, which only moves the data.
    pub floor: Option<f64>,
}

impl Bottleneck {
    /// On average over some cells of the section.
    pub fn of(section: &Section, cells: &[&Cell]) -> Self {
        let share = |time: &dyn Fn(&Cell) -> Option<f64>| {
            let shares = cells.iter().map(|cell| Some(time(cell)? / cell.timing()?.median_s));
            shares.collect::<Option<Vec<_>>>().map(mean)
        };
        let floor = |cell: &Cell| {
            let rows = section.series.iter().filter(|series| series.backend() == Contender::Floor.name());
            let is_beside =
                |row: &&Cell| (&row.key.equation, row.key.threads) == (&cell.key.equation, cell.key.threads);
            let row =
                rows.flat_map(|series| series.timed(cell.key.samples)).find(is_beside).filter(|_| !cell.key.is_gpu());
            row.and_then(Cell::timing).map(|timing| timing.median_s).or(cell.floor_s)
        };
        Self { overhead: share(&|cell| cell.overhead_s), floor: share(&floor) }
    }

    /// A GPU has no floor, so there only the overhead can be named.
    pub fn limit(self) -> Option<Limit> {
        match (self.overhead.unwrap_or(0.0), self.floor) {
            (OVERHEAD_SHARE.., _) => Some(Limit::Overhead),
            (overhead, Some(floor)) if floor >= MEMORY_SHARE * (1.0 - overhead) => Some(Limit::Memory),
            (_, floor) => floor.map(|_| Limit::Arithmetic),
        }
    }
}
