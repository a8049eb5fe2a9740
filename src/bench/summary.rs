//! What the cells add up to: averages, rankings and break-even points. Only right answers count.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use super::plan::{Layout, Mode};
use super::record::Cell;
use super::statistics::{Statistics, geometric_mean, mean, median};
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
    /// By size, then equation.
    timings: BTreeMap<usize, BTreeMap<&'a str, &'a Statistics>>,
    /// By equation: the median of its cells' setup times.
    setups: BTreeMap<&'a str, f64>,
}

pub struct Standing<'a> {
    pub series: &'a Series<'a>,
    /// The geometric mean of its medians.
    pub time: f64,
    /// To the leader, on the equations that both got right.
    pub ratio: f64,
    pub equations: usize,
    /// False if it has fewer equations than the leader, which leaves it unranked.
    pub is_complete: bool,
}

pub struct BreakEven<'a> {
    /// The fastest of the other backends that set up sooner.
    pub rival: &'a Series<'a>,
    /// None if the rival is faster per call too.
    pub samples: Option<f64>,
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

    /// Fastest first, and the incomplete last.
    pub fn ranking(&'a self, samples: usize) -> Vec<Standing<'a>> {
        let standing = |series: &'a Series<'a>| {
            let timings = series.timings.get(&samples)?;
            let time = geometric_mean(timings.values().map(|timing| timing.median_s));
            Some(Standing { series, time, ratio: 1.0, equations: timings.len(), is_complete: true })
        };
        let mut ranking: Vec<_> = self.series.iter().filter_map(standing).collect();
        ranking.sort_by(|a, b| b.equations.cmp(&a.equations).then(a.time.total_cmp(&b.time)));
        if let Some(&Standing { series: leader, equations, .. }) = ranking.first() {
            for standing in &mut ranking {
                standing.ratio = standing.series.ratio_to(leader, samples);
                standing.is_complete = standing.equations == equations;
            }
        }
        ranking
    }

    /// After how many samples, in calls of this size, a series has made up for its slower setup.
    pub fn break_even(&'a self, series: &Series, samples: usize) -> Option<BreakEven<'a>> {
        let setup = series.setup()?;
        let is_sooner = |standing: &Standing| {
            standing.series.backend() != series.backend() && standing.series.setup().is_some_and(|other| other < setup)
        };
        let rival = self.ranking(samples).into_iter().find(is_sooner)?.series;
        let shared: Vec<_> = series.medians_beside(rival, samples).collect();
        let saved = geometric_mean(shared.iter().map(|pair| pair.2)) - geometric_mean(shared.iter().map(|pair| pair.1));
        let extra =
            mean(shared.iter().filter_map(|(name, ..)| Some(series.setups.get(name)? - rival.setups.get(name)?)));
        (!shared.is_empty())
            .then(|| BreakEven { rival, samples: (saved > 0.0).then(|| extra.max(0.0) / saved * samples as f64) })
    }
}

impl<'a> Series<'a> {
    fn new(label: String, cells: Vec<&'a Cell>) -> Self {
        let mut timings = BTreeMap::<_, BTreeMap<_, _>>::new();
        let mut setups = BTreeMap::<_, Vec<_>>::new();
        for cell in &cells {
            if let Some(timing) = cell.timing() {
                timings.entry(cell.key.samples).or_default().insert(cell.key.equation.as_str(), timing);
                cell.setup_s.inspect(|&setup| setups.entry(cell.key.equation.as_str()).or_default().push(setup));
            }
        }
        Self { label, cells, timings, setups: setups.into_iter().map(|(name, times)| (name, median(times))).collect() }
    }

    pub fn backend(&self) -> &str {
        &self.cells[0].key.backend
    }

    /// The mean over the equations.
    pub fn setup(&self) -> Option<f64> {
        (!self.setups.is_empty()).then(|| mean(self.setups.values().copied()))
    }

    /// Each phase's median over the cells.
    pub fn phases(&self) -> Option<[f64; 4]> {
        let phases: Vec<_> =
            self.cells.iter().filter(|cell| cell.timing().is_some()).filter_map(|cell| cell.setup).collect();
        (!phases.is_empty()).then(|| [0, 1, 2, 3].map(|phase| median(phases.iter().map(|all| all.seconds()[phase]))))
    }

    pub fn timings(&self, samples: usize) -> impl Iterator<Item = (&'a str, &'a Statistics)> {
        self.timings.get(&samples).into_iter().flatten().map(|(&equation, &timing)| (equation, timing))
    }

    pub fn timing(&self, samples: usize, equation: &str) -> Option<&'a Statistics> {
        self.timings.get(&samples)?.get(equation).copied()
    }

    /// Each statistic's mean over the equations.
    pub fn averages(&self, samples: usize) -> [f64; 6] {
        std::array::from_fn(|index| mean(self.timings(samples).map(|(_, timing)| timing.values()[index])))
    }

    /// Its time over another's, on the equations that both got right. NaN if there are none.
    pub fn ratio_to(&self, other: &Series, samples: usize) -> f64 {
        geometric_mean(self.medians_beside(other, samples).map(|(_, own, other)| own / other))
    }

    fn medians_beside(&self, other: &Series, samples: usize) -> impl Iterator<Item = (&'a str, f64, f64)> {
        self.timings(samples)
            .filter_map(move |(name, own)| Some((name, own.median_s, other.timing(samples, name)?.median_s)))
    }
}
