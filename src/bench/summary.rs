//! What the cells add up to: averages, rankings and break-even points. Only right answers count.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use super::plan::{Layout, Mode};
use super::ratio::{Ratio, Verdict, is_beaten, leader};
use super::record::Cell;
use super::statistics::{Statistics, geometric_mean, mean};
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
        let mut ranking: Vec<_> = self.series.iter().filter_map(standing).collect();
        let backends = || ranking.iter().filter(|standing| !standing.series.is_reference());
        let most = backends().map(|standing| standing.equations).max();
        let is_ranked = |standing: &Standing| !standing.series.is_reference() && Some(standing.equations) == most;
        let ranked = Vec::from_iter(backends().filter(|standing| is_ranked(standing)).map(|standing| standing.series));
        let ratio = |one: &Series, other: &Series| one.ratio_to(other, samples);
        let Some(leader) = leader(&ranked, ratio) else { return ranking };
        for standing in ranking.iter_mut().filter(|standing| !std::ptr::eq(standing.series, leader)) {
            standing.ratio = standing.series.ratio_to(leader, samples);
        }
        let lag = |standing: &Standing| standing.ratio.map_or(0.0, Ratio::value);
        let is_first = |standing: &Standing<'a>| {
            standing.ratio.is_none_or(|ratio| ratio.verdict() == Verdict::Tie)
                || !is_beaten(standing.series, &ranked, ratio)
        };
        ranking.sort_by(|a, b| lag(a).total_cmp(&lag(b)));
        ranking.sort_by_cached_key(|standing| (!is_ranked(standing), is_ranked(standing) && !is_first(standing)));
        for (standing, place) in ranking.iter_mut().filter(|standing| is_ranked(standing)).zip(1..) {
            standing.rank = Some(if is_first(standing) { 1 } else { place });
        }
        ranking
    }

    /// The fastest for many calls.
    pub fn fastest(&'a self, samples: usize) -> Option<FirstPlace<'a>> {
        let first = Vec::from_iter(self.ranking(samples).into_iter().filter(|standing| standing.rank == Some(1)));
        Some(FirstPlace {
            series: first.iter().map(|standing| standing.series).collect(),
            time: first.first()?.time,
            is_certain: first.iter().filter_map(|standing| standing.ratio).all(|ratio| ratio.verdict() == Verdict::Tie),
        })
    }

    /// The fastest for one call, setup included.
    pub fn fastest_once(&'a self, samples: usize) -> Option<FirstPlace<'a>> {
        let with_setup = |standing: Standing<'a>| {
            Some((standing.series, [standing.rank.and(standing.series.setup())?, standing.time]))
        };
        let mut all = Vec::from_iter(self.ranking(samples).into_iter().filter_map(with_setup));
        all.sort_by(|(_, a), (_, b)| (a[0] + a[1]).total_cmp(&(b[0] + b[1])));
        let &(best, [setup, call]) = all.first()?;
        let verdict = |&(series, times): &(&'a Series<'a>, _)| {
            let ratio =
                series.ratio_to(best, samples)?.with_setups(series.setup_ratio_to(best)?, [times, [setup, call]]);
            Some((series, ratio.verdict()))
        };
        let close = Vec::from_iter(all[1..].iter().filter_map(verdict).filter(|one| one.1 != Verdict::Slower));
        Some(FirstPlace {
            series: [best].into_iter().chain(close.iter().map(|&(series, _)| series)).collect(),
            time: setup + call,
            is_certain: close.iter().all(|&(_, verdict)| verdict == Verdict::Tie),
        })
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
