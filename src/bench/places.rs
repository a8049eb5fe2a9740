//! Who is first, among backends or formulas, for many calls or for one.

use super::ratio::{Ratio, Verdict};
use super::statistics::ascending;

/// Where one entry of a field finished.
#[derive(Clone, Copy)]
pub struct Place<T> {
    pub entry: T,
    /// To the leader, which has none.
    pub ratio: Option<Ratio>,
    /// Whether it ties with the leader, or no other is shown to beat it.
    pub is_first: bool,
}

/// The leader, then those that share first place with it, and then the rest, each by their times.
///
/// The leader has the least time among those that no other is shown to beat. `ratio` is one entry's time over another's.
pub fn places<T: Copy>(field: &[T], ratio: impl Fn(T, T) -> Option<Ratio>) -> Vec<Place<T>> {
    let by_index = places_by_index(field.len(), &|over, under| ratio(field[over], field[under]));
    Vec::from_iter(by_index.into_iter().map(|Place { entry, ratio, is_first }| Place {
        entry: field[entry],
        ratio,
        is_first,
    }))
}

pub fn leader<T: Copy>(field: &[T], ratio: impl Fn(T, T) -> Option<Ratio>) -> Option<T> {
    places(field, ratio).first().map(|place| place.entry)
}

/// Whether those in first place tie, given their ratios to the leader. Otherwise the times are too noisy to tell.
pub fn are_tied(ratios: impl IntoIterator<Item = Option<Ratio>>) -> bool {
    ratios.into_iter().flatten().all(|ratio| ratio.verdict() == Verdict::Tie)
}

fn places_by_index(count: usize, ratio: &dyn Fn(usize, usize) -> Option<Ratio>) -> Vec<Place<usize>> {
    let is_beaten = |one| (0..count).any(|other| other != one && ratio(one, other).is_some_and(Ratio::is_slower));
    let unbeaten = Vec::from_iter((0..count).filter(|&one| !is_beaten(one)));
    let faster = |best, one| if ratio(one, best).is_some_and(|ratio| ratio.value() < 1.0) { one } else { best };
    let leader = unbeaten.iter().copied().reduce(faster).or_else(|| (0..count).reduce(faster));
    let ratios = Vec::from_iter((0..count).map(|one| ratio(one, leader.filter(|&leader| leader != one)?)));
    let place = |entry: usize| Place {
        entry,
        ratio: ratios[entry],
        is_first: unbeaten.contains(&entry) || are_tied([ratios[entry]]),
    };
    let by_time = ascending(ratios.iter().map(|ratio| ratio.map_or(0.0, Ratio::value)).collect());
    let (first, rest): (Vec<_>, Vec<_>) = by_time.into_iter().map(place).partition(|place| place.is_first);
    [first, rest].concat()
}
