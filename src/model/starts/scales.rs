//! Values that a parameter may plausibly have, given one curve's numbers.

use std::f64::consts::{PI, TAU};
use std::sync::OnceLock;

use fastrand::Rng;
use ndarray::{Array1, Axis, aview1};

use crate::error::Result;
use crate::kernel::Kernel;
use crate::model::swarm::Slab;

/// The most periods that the periodogram looks for. Its angles then still fit float32.
const MOST_CYCLES: usize = 16_384;

struct Variable {
    values: Vec<f64>,
    span: f64,
    /// The angular frequencies at which the target has most power, if they were asked for.
    frequencies: Vec<f64>,
}

pub struct Scales {
    /// Those that vary.
    variables: Vec<Variable>,
    targets: Vec<f64>,
    median: f64,
}

impl Scales {
    pub fn new(slab: &Slab, curve: usize, has_waves: bool) -> Result<Self> {
        let rows = Vec::from_iter((0..slab.samples).filter(|&sample| slab.weight(curve, sample) > 0.0));
        let mut columns = Vec::from_iter(
            slab.columns.iter().map(|column| Vec::from_iter(rows.iter().map(|&row| slab.of(column, curve)[row]))),
        );
        let targets = columns.pop().expect("there is a target");
        let median = *targets.clone().select_nth_unstable_by(targets.len() / 2, f64::total_cmp).1;
        let mut variables = Vec::new();
        for values in columns {
            let span =
                values.iter().copied().fold(f64::MIN, f64::max) - values.iter().copied().fold(f64::MAX, f64::min);
            if span.is_normal() {
                let mut frequencies = Vec::new();
                if has_waves {
                    // Values repeat on a grid's axis, which resolves no more for having many rows.
                    let distinct = distinct(&values).len();
                    let places = if distinct * 10 < values.len() * 9 { distinct } else { distinct + slab.left_out };
                    frequencies = strongest_frequencies(&values, span, &targets, MOST_CYCLES.min(places / 2))?;
                }
                variables.push(Variable { values, span, frequencies });
            }
        }
        Ok(Self { variables, targets, median })
    }

    /// For each variable, the least distance between two of its values.
    pub fn spacings(&self) -> Vec<f64> {
        let least = |sorted: Vec<f64>| sorted.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::MAX, f64::min);
        let is_of_waves = |variable: &&Variable| !variable.frequencies.is_empty();
        self.variables.iter().filter(is_of_waves).map(|variable| least(distinct(&variable.values))).collect()
    }

    pub fn draw(&self, random: &mut Rng, [low, high]: [f64; 2], is_angular: bool) -> f64 {
        let inside = (0..4).map(|_| self.any(random, is_angular)).find(|&value| low < value && value < high);
        match (inside, (high - low).is_finite()) {
            (Some(value), is_bounded) if !is_bounded || random.bool() => value,
            (_, true) => low + (high - low) * random.f64(),
            _ if low.is_finite() => low + self.any(random, is_angular).abs(),
            _ => high - self.any(random, is_angular).abs(),
        }
    }

    fn any(&self, random: &mut Rng, is_angular: bool) -> f64 {
        let sign = if random.u8(..5) == 0 && !is_angular { -1.0 } else { 1.0 };
        let Some(Variable { values, span, frequencies }) = random.choice(&self.variables) else {
            return sign * spread(random, 1e-3, 1e3);
        };
        if is_angular && !frequencies.is_empty() && random.u8(..4) > 0 {
            let frequency = frequencies[random.usize(..frequencies.len()).min(random.usize(..frequencies.len()))];
            // It may be a frequency in either unit, that of a squared wave, a period, or a phase.
            let (phase, half) = (PI * (2.0 * random.f64() - 1.0), if random.u8(..4) == 0 { 0.5 } else { 1.0 });
            return [
                frequency * half,
                frequency * half / TAU,
                TAU / (frequency * half),
                1.0 / (frequency * half),
                phase,
                phase,
            ][random.usize(..6)];
        }
        let (value, finest) = (values[self.row(random)], 1.0 / values.len().max(30) as f64);
        match random.u8(..16) {
            0..4 => value,
            4..7 => sign * span * spread(random, finest, 2.0),
            7..10 => sign / span * spread(random, 0.3, 1.0 / finest),
            10 => sign * self.targets[self.row(random)],
            11 => sign * value * spread(random, 0.1, 100.0),
            12 if !is_angular => {
                sign * (span * spread(random, finest.sqrt() / 3.0, 1.0)).powi([2, -2, -2, -3][random.usize(..4)])
            }
            _ => sign * spread(random, 1e-2, 10.0),
        }
    }

    /// Often one where the target stands out, as it does at a peak.
    fn row(&self, random: &mut Rng) -> usize {
        let distance = |row: &usize| (self.targets[*row] - self.median).abs();
        let rivals = (0..[1, 1, 6, 48][random.usize(..4)]).map(|_| random.usize(..self.targets.len()));
        rivals.max_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
    }
}

/// In ascending order.
fn distinct(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.dedup();
    sorted
}

/// With an even chance for each order of magnitude.
fn spread(random: &mut Rng, low: f64, high: f64) -> f64 {
    low * libm::exp(random.f64() * libm::log(high / low))
}

/// The highest peaks of the periodogram, highest first, up to so many periods in the span.
fn strongest_frequencies(places: &[f64], span: f64, targets: &[f64], cycles: usize) -> Result<Vec<f64>> {
    const STEPS_PER_CYCLE: usize = 3;
    static WAVES: OnceLock<Result<Kernel<f32>>> = OnceLock::new();
    let builder = || Kernel::builder().formula("y*cos(w*x)").formula("y*sin(w*x)").variables(["w", "x", "y"]);
    let waves = WAVES.get_or_init(|| builder().threads(1).build()).clone()?;

    // In units of the span and of the largest swing, float32 will do.
    let (x, y) = ((&aview1(places) - places[0]) / span, &aview1(targets) - aview1(targets).mean().unwrap_or(0.0));
    let y = &y / y.fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
    let turns = Array1::from_shape_fn(STEPS_PER_CYCLE * cycles, |step| TAU * step as f64 / STEPS_PER_CYCLE as f64);
    let sums = waves.broadcast(&[turns.view().insert_axis(Axis(1)).into(), (&x).into(), (&y).into()])?.sum(&[1])?;
    let power = Vec::from_iter(sums[0].iter().zip(&sums[1]).map(|(a, b)| a * a + b * b));
    let mut peaks = Vec::from_iter(
        (1..power.len().saturating_sub(1))
            .filter(|&step| power[step - 1] < power[step] && power[step] >= power[step + 1]),
    );
    peaks.sort_by(|&a, &b| power[b].total_cmp(&power[a]));
    Ok(peaks.into_iter().take(4).map(|step| turns[step] / span).collect())
}
