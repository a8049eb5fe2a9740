//! How a variable was sampled, and so which frequencies its samples can tell apart.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use ndarray::{Array1, Axis, aview1};

use crate::error::Result;
use crate::kernel::Kernel;

/// The most periods that the periodogram looks for. Its angles then still fit float32.
const MOST_CYCLES: f64 = 16_384.0;

#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub low: f64,
    pub span: f64,
    /// The distinct values. They repeat on a grid's axis, which resolves no more for having many rows.
    pub places: usize,
    /// The steps in the span, of the least gap and of the usual one. A wave with so many more cycles looks the same.
    pub steps: [f64; 2],
    /// Whether each gap is a multiple of the least.
    is_lattice: bool,
}

impl Sampling {
    /// Only a model with waves needs more than the range, which takes no sorting.
    pub fn new<T: Copy + Into<f64>>(values: &[T], has_waves: bool) -> Self {
        let finite = || values.iter().map(|&value| value.into()).filter(|value: &f64| value.is_finite());
        let (low, high) = finite().fold((f64::MAX, f64::MIN), |(low, high), value| {
            (if value < low { value } else { low }, if value > high { value } else { high })
        });
        let range = Self { low, span: (high - low).max(0.0), places: values.len(), ..Self::default() };
        if !has_waves || !range.span.is_normal() {
            return range;
        }
        let mut gaps = Vec::from_iter(finite());
        gaps.sort_unstable_by(f64::total_cmp);
        gaps.dedup();
        (1..gaps.len()).for_each(|next| gaps[next - 1] = gaps[next] - gaps[next - 1]);
        gaps.pop();
        let middle = gaps.len() / 2;
        let (usual, least) =
            (*gaps.select_nth_unstable_by(middle, f64::total_cmp).1, gaps.iter().copied().fold(f64::MAX, f64::min));
        Self {
            places: gaps.len() + 1,
            steps: [least, usual].map(|step| gaps.iter().map(|gap| (gap / step).round()).sum()),
            is_lattice: gaps.iter().all(|gap| (gap / least - (gap / least).round()).abs() < 1e-2),
            ..range
        }
    }

    /// The most periods in the span that are worth looking for, at first and at all. Uneven samples have no highest
    /// frequency.
    pub fn most_cycles(&self, is_thorough: bool) -> usize {
        let (places, most) = (self.places as f64, if self.is_lattice { self.steps[0] / 2.0 } else { f64::INFINITY });
        let at_first = (8.0 * places).min(2e5 / places).max(places / 2.0);
        most.min(MOST_CYCLES).min(if is_thorough { 400.0 * places } else { at_first }) as usize
    }

    /// The highest peaks of a signal's periodogram, highest first, as periods in the span.
    pub fn strongest_cycles(&self, places: &[f64], signal: &[f64], most_cycles: usize) -> Result<Vec<f64>> {
        const STEPS_PER_CYCLE: usize = 3;
        static WAVES: OnceLock<Result<Kernel<f32>>> = OnceLock::new();
        let builder = || Kernel::builder().formula("y*cos(w*x)").formula("y*sin(w*x)").variables(["w", "x", "y"]);
        let waves = WAVES.get_or_init(|| builder().threads(1).build()).clone()?;

        // In units of the span and of the largest swing, float32 will do.
        let (x, y) = ((&aview1(places) - self.low) / self.span, &aview1(signal) - aview1(signal).mean().unwrap_or(0.0));
        let y = &y / y.fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
        let cycles = |step: f64| step / STEPS_PER_CYCLE as f64;
        let turns = Array1::from_shape_fn(STEPS_PER_CYCLE * most_cycles + 2, |step| (TAU * cycles(step as f64)) as f32);
        let [x, y] = [x, y].map(|values| values.mapv(|value| value as f32));
        let sums = waves.broadcast(&[turns.view().insert_axis(Axis(1)).into(), (&x).into(), (&y).into()])?.sum(&[1])?;
        let heights = Vec::from_iter(sums[0].iter().zip(&sums[1]).map(|(a, b)| (a * a + b * b).sqrt()));

        // Each peak is the top of the parabola through three heights.
        let mut peaks = Vec::new();
        for (step, &[left, middle, right]) in (1..).zip(heights.array_windows()) {
            let offset = (right - left) / (2.0 * (2.0 * middle - left - right));
            peaks.extend(
                (left < middle && middle >= right)
                    .then_some((middle + offset * (right - left) / 4.0, f64::from(step) + offset)),
            );
        }
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(peaks.into_iter().take(6).map(|(_, step)| cycles(step)).collect())
    }
}
