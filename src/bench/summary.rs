//! What the cells add up to: averages, rankings and break-even points. Only right answers count.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use super::places::{Place, are_tied, places};
use super::plan::{Layout, Mode};
use super::ratio::{Ratio, Verdict};
use super::record::Cell;
use super::statistics::{Statistics, ascending, geometric_mean, mean};
use crate::math::Precision;

/// Groups in the order of their first members.
pub fn grouped<T, K: Eq + Hash + Clone>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let (mut groups, mut positions) = (Vec::<(K, Vec<T>)>::new(), HashMap::new());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[position].1.push(item);
    }
    groups
}

/// The cells of one layout, mode and precision.
pub struct Section<'a> {
    pub layout: Layout,
    pub mode: Mode,
    pub precision: Precision,
    pub sizes: Vec<usize>,
    pub series: Vec<Series<'a>>,
}

/// The cells of one backend at one thread count.
pub struct Series<'a> {
    pub label: String,
    pub cells: Vec<&'a Cell>,
    /// The right ones, by size and then equation.
    timed: BTreeMap<usize, BTreeMap<&'a str, &'a Cell>>,
    /// By equation: the cell whose setup time is in the middle.
    setups: BTreeMap<&'a str, &'a Cell>,
}

#[derive(Clone, Copy)]
pub struct Standing<'a> {
    pub series: &'a Series<'a>,
    /// The geometric mean of its medians.
    pub time: f64,
    /// To the leader, on the equations that both got right. The leader has none.
    pub ratio: Option<Ratio>,
    pub equations: usize,
    /// A reference has none, nor has a backend with fewer equations than the leader. All that no other is shown to
    /// beat have 1.
    pub rank: Option<usize>,
}

/// Those that no other is shown to beat.
pub struct FirstPlace<'a> {
    /// The leader comes first.
    pub series: Vec<&'a Series<'a>>,
    /// The leader's time.
    pub time: f64,
    /// Whether each ties with the leader. Otherwise the times are too noisy to tell them apart.
    pub is_certain: bool,
}

impl<'a> FirstPlace<'a> {
    fn of(first: &[Standing<'a>]) -> Option<Self> {
        let series = first.iter().map(|standing| standing.series).collect();
        Some(Self { series, time: first.first()?.time, is_certain: are_tied(first.iter().map(|one| one.ratio)) })
    }
}

pub struct BreakEven<'a> {
    /// The fastest of the other backends that set up sooner.
    pub rival: &'a Series<'a>,
    pub payoff: Payoff,
}

pub enum Payoff {
    AfterSamples(f64),
    /// Neither is faster per call.
    Tie,
    TooNoisy,
    Never,
}

impl<'a> Section<'a> {
    pub fn all(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<Self> {
        let section = |((layout, mode, precision), cells): (_, Vec<&'a Cell>)| {
            let mut sizes: Vec<_> = cells.iter().map(|cell| cell.key.samples).collect();
            sizes.sort_unstable();
            sizes.dedup();
            let groups = grouped(cells, |cell| (cell.backend_label(), cell.key.threads));
            let backends: Vec<_> = groups.iter().map(|((backend, _), _)| backend.clone()).collect();
            let series = groups.into_iter().map(|((backend, threads), cells)| {
                let is_swept = backends.iter().filter(|other| **other == backend).count() > 1;
                Series::new(if is_swept { format!("{backend} ×{threads}") } else { backend }, cells)
            });
            Self { layout, mode, precision, sizes, series: series.collect() }
        };
        grouped(cells, |cell| (cell.key.layout, cell.key.mode, cell.key.precision)).into_iter().map(section).collect()
    }

    /// The leader first, then the other ranked ones by their times, then the rest.
    pub fn ranking(&'a self, samples: usize) -> Vec<Standing<'a>> {
        let standing = |series: &'a Series<'a>| {
            let time = geometric_mean(series.timings(samples).map(|(_, timing)| timing.median_s));
            Some(Standing { series, time, ratio: None, equations: series.timed.get(&samples)?.len(), rank: None })
        };
        let all = Vec::from_iter(self.series.iter().filter_map(standing));
        let most = all.iter().filter(|one| !one.series.is_reference()).map(|one| one.equations).max();
        let (ranked, mut others): (Vec<Standing>, Vec<Standing>) =
            all.iter().partition(|one| !one.series.is_reference() && Some(one.equations) == most);
        let places = places(&ranked, |one, other| one.series.ratio_to(other.series, samples));
        for other in &mut others {
            other.ratio = places.first().and_then(|leader| other.series.ratio_to(leader.entry.series, samples));
        }
        let by_time = ascending(others.iter().map(|other| other.ratio.map_or(0.0, Ratio::value)).collect());
        let placed = |(Place { entry, ratio, is_first }, place)| Standing {
            ratio,
            rank: Some(if is_first { 1 } else { place }),
            ..entry
        };
        places.into_iter().zip(1..).map(placed).chain(by_time.into_iter().map(|at| others[at])).collect()
    }

    /// The fastest for many calls.
    pub fn fastest(&'a self, samples: usize) -> Option<FirstPlace<'a>> {
        let first = self.ranking(samples).into_iter().filter(|standing| standing.rank == Some(1));
        FirstPlace::of(&Vec::from_iter(first))
    }

    /// The fastest for one call, setup included.
    pub fn fastest_once(&'a self, samples: usize) -> Option<FirstPlace<'a>> {
        let with_setup = |standing: Standing<'a>| Some((standing, standing.rank.and(standing.series.setup())?));
        let field = Vec::from_iter(self.ranking(samples).into_iter().filter_map(with_setup));
        let places = places(&field, |(one, own_setup), (other, other_setup)| {
            let totals = [[own_setup, one.time], [other_setup, other.time]];
            let of_calls = one.series.ratio_to(other.series, samples)?;
            Some(of_calls.with_setups(one.series.setup_ratio_to(other.series)?, totals))
        });
        let total = |Place { entry: (one, setup), ratio, .. }: Place<(Standing<'a>, f64)>| Standing {
            time: setup + one.time,
            ratio,
            ..one
        };
        FirstPlace::of(&Vec::from_iter(places.into_iter().filter(|place| place.is_first).map(total)))
    }

    /// After how many samples, in calls of this size, a series has made up for its slower setup.
    pub fn break_even(&'a self, series: &Series, samples: usize) -> Option<BreakEven<'a>> {
        let setup = series.setup()?;
        let is_sooner = |other: &&Series| {
            !other.is_reference()
                && other.backend() != series.backend()
                && other.setup().is_some_and(|other| other < setup)
        };
        let rival = self.ranking(samples).into_iter().map(|standing| standing.series).find(is_sooner)?;
        let shared = || series.beside(rival, samples);
        let gain = rival.ratio_to(series, samples)?;
        let payoff = if gain.is_slower() {
            let time = geometric_mean(shared().filter_map(|(own, _)| Some(own.timing()?.median_s)));
            let setup_of = |series: &Series, cell: &Cell| series.setups.get(cell.key.equation.as_str())?.setup_s;
            let extra =
                mean(shared().filter_map(|(own, other)| Some(setup_of(series, own)? - setup_of(rival, other)?)));
            Payoff::AfterSamples(extra.max(0.0) / (time * (gain.value() - 1.0)) * samples as f64)
        } else {
            match gain.verdict() {
                Verdict::Tie => Payoff::Tie,
                Verdict::TooNoisy => Payoff::TooNoisy,
                Verdict::Faster | Verdict::Slower => Payoff::Never,
            }
        };
        Some(BreakEven { rival, payoff })
    }
}

impl<'a> Series<'a> {
    fn new(label: String, cells: Vec<&'a Cell>) -> Self {
        let right = || cells.iter().copied().filter(|cell| cell.timing().is_some());
        let mut timed = BTreeMap::<_, BTreeMap<_, _>>::new();
        for cell in right() {
            timed.entry(cell.key.samples).or_default().insert(cell.key.equation.as_str(), cell);
        }
        let by_equation = grouped(right(), |cell| cell.key.equation.as_str()).into_iter();
        let setups = by_equation.filter_map(|(name, cells)| Some((name, Cell::with_middle_setup(cells)?))).collect();
        Self { label, cells, timed, setups }
    }

    pub fn is_reference(&self) -> bool {
        self.cells[0].key.is_reference()
    }

    pub fn backend(&self) -> &str {
        &self.cells[0].key.backend
    }

    /// The mean over the equations.
    pub fn setup(&self) -> Option<f64> {
        (!self.setups.is_empty()).then(|| mean(self.setups.values().filter_map(|cell| cell.setup_s)))
    }

    /// Those of the same cells, so they add up to it.
    pub fn phases(&self) -> Option<[f64; 4]> {
        let phases = self.setups.values().map(|cell| cell.setup).collect::<Option<Vec<_>>>()?;
        (!phases.is_empty()).then(|| [0, 1, 2, 3].map(|phase| mean(phases.iter().map(|all| all.seconds()[phase]))))
    }

    /// Its first cell of this size.
    pub fn at(&self, samples: usize) -> Option<&'a Cell> {
        self.cells.iter().copied().find(|cell| cell.key.samples == samples)
    }

    /// Its right cells of this size.
    pub fn timed(&self, samples: usize) -> impl Iterator<Item = &'a Cell> {
        self.timed.get(&samples).into_iter().flat_map(BTreeMap::values).copied()
    }

    pub fn timings(&self, samples: usize) -> impl Iterator<Item = (&'a str, &'a Statistics)> {
        self.timed.get(&samples).into_iter().flatten().filter_map(|(&equation, cell)| Some((equation, cell.timing()?)))
    }

    /// Each statistic's mean over the equations.
    pub fn averages(&self, samples: usize) -> [f64; 6] {
        std::array::from_fn(|index| mean(self.timings(samples).map(|(_, timing)| timing.values()[index])))
    }

    /// Its time over another's of the same section, on the equations that both got right.
    pub fn ratio_to(&self, other: &Series, samples: usize) -> Option<Ratio> {
        Ratio::geometric_mean(self.beside(other, samples).filter_map(|(own, other)| Ratio::paired(own, other)))
    }

    /// The same, where the other is of another section, and so had other rounds.
    pub fn ratio_across(&self, other: &Series, samples: usize) -> Option<Ratio> {
        Ratio::geometric_mean(self.beside(other, samples).filter_map(|(own, other)| Ratio::across(own, other)))
    }

    fn setup_ratio_to(&self, other: &Series<'a>) -> Option<Ratio> {
        let ratio = |(equation, own): (_, &&Cell)| Ratio::of_setups(own, other.setups.get(equation)?);
        Ratio::geometric_mean(self.setups.iter().filter_map(ratio))
    }

    fn beside<'b>(&self, other: &Series<'b>, samples: usize) -> impl Iterator<Item = (&'a Cell, &'b Cell)> {
        let own = self.timed.get(&samples).into_iter().flatten();
        own.filter_map(move |(&equation, &own)| Some((own, *other.timed.get(&samples)?.get(equation)?)))
    }
}
