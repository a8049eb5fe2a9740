//! Some curves of one length, in float64.

use crate::model::residuals::Samples;

/// For each curve so many numbers, or the same ones for all.
#[derive(Clone, Default)]
pub struct PerCurve {
    pub values: Vec<f64>,
    /// From one curve's numbers to the next one's. It is 0 if they are shared.
    pub pitch: usize,
}

impl PerCurve {
    pub fn shared(values: Vec<f64>) -> Self {
        Self { values, pitch: 0 }
    }

    #[inline]
    pub fn first(&self, curve: usize) -> f64 {
        self.values[curve * self.pitch]
    }
}

/// The sums over a curve's rows that count.
#[derive(Clone, Copy, Default)]
pub struct Curve {
    pub rows: usize,
    pub total_weight: f64,
    /// The weighted sum of the targets' squares.
    pub magnitude: f64,
    /// Where a robust loss takes its scale from each curve's residuals, that scale, and else 1.
    pub loss_scale: f64,
}

#[derive(Default)]
pub struct Slab {
    /// In each curve, missing ones included.
    pub samples: usize,
    /// The variables, and then the target.
    pub columns: Vec<PerCurve>,
    pub weights: Option<PerCurve>,
    /// The two bounds of each free parameter.
    pub ranges: Vec<[PerCurve; 2]>,
    pub curves: Vec<Curve>,
}

impl Slab {
    #[inline]
    pub fn of<'a>(&self, column: &'a PerCurve, curve: usize) -> &'a [f64] {
        &column.values[curve * column.pitch..][..self.samples]
    }

    pub fn targets(&self, curve: usize) -> &[f64] {
        self.of(&self.columns[self.columns.len() - 1], curve)
    }

    #[inline]
    pub fn range(&self, curve: usize, parameter: usize) -> [f64; 2] {
        let [low, high] = &self.ranges[parameter];
        [low.first(curve), high.first(curve)]
    }

    /// `part` is the variable that tells a complex target's two parts apart.
    pub fn samples(&self, curve: usize, part: Option<usize>) -> Samples<'_, f64> {
        Samples {
            variables: self.columns[..self.columns.len() - 1].iter().map(|column| self.of(column, curve)).collect(),
            part,
            targets: self.targets(curve),
            weights: self.weights.as_ref().map(|weights| self.of(weights, curve)),
        }
    }

    /// Whether all the curves have the same values of the variables.
    pub fn shares_variables(&self) -> bool {
        self.columns[..self.columns.len() - 1].iter().all(|column| column.pitch == 0)
    }

    /// It is 0 for a sample with a missing value.
    pub fn weight(&self, curve: usize, sample: usize) -> f64 {
        let weight = self.weights.as_ref().map_or(1.0, |weights| self.of(weights, curve)[sample]);
        let is_missing = weight.is_nan() || self.columns.iter().any(|column| self.of(column, curve)[sample].is_nan());
        if is_missing { 0.0 } else { weight }
    }

    /// The weighted variance of a curve's noise, as far as second differences show it. A signal can only add to it.
    pub fn roughness(&self, curve: usize) -> f64 {
        let (targets, mut sum, mut count) = (self.targets(curve), 0.0, 0.0);
        let is_plain = self.weights.is_none() && self.curves[curve].rows == self.samples;
        let variance = |sample: usize| if is_plain { 1.0 } else { 1.0 / self.weight(curve, sample) };
        for (first, three) in targets.windows(3).enumerate() {
            let expected = variance(first) + 4.0 * variance(first + 1) + variance(first + 2);
            if expected.is_finite() {
                sum += (three[0] - 2.0 * three[1] + three[2]).powi(2) / expected;
                count += 1.0;
            }
        }
        if count > 0.0 { sum / count } else { f64::INFINITY }
    }

    /// Takes the sums of so many curves, once the columns are filled.
    pub fn survey(&mut self, count: usize) {
        let (target, variables) = self.columns.split_last().expect("there is a target");
        let has_nan = |values: &[f64]| values.iter().fold(false, |any, value| any | value.is_nan());
        let is_plain = self.weights.is_none() && !variables.iter().any(|column| has_nan(&column.values));
        let survey = |curve| {
            let targets = self.of(target, curve);
            let magnitude = if is_plain { sum_of_squares(targets) } else { f64::NAN };
            if !magnitude.is_nan() {
                return Curve { rows: self.samples, total_weight: self.samples as f64, magnitude, loss_scale: 1.0 };
            }
            let mut sums = Curve { rows: 0, total_weight: 0.0, magnitude: 0.0, loss_scale: 1.0 };
            for (weight, target) in (0..self.samples).map(|sample| self.weight(curve, sample)).zip(targets) {
                if weight != 0.0 {
                    sums.rows += 1;
                    sums.total_weight += weight;
                    // The root of a negative weight marks the curve with NaN.
                    sums.magnitude += (weight.sqrt() * target).powi(2);
                }
            }
            sums
        };
        self.curves = (0..count).map(survey).collect();
    }
}

/// In four chains, which the compiler makes vectors of.
fn sum_of_squares(values: &[f64]) -> f64 {
    let ((quads, rest), mut sums) = (values.as_chunks::<4>(), [0.0; 4]);
    for quad in quads {
        (0..4).for_each(|place| sums[place] += quad[place] * quad[place]);
    }
    rest.iter().fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, value| sum + value * value)
}
