//! Some curves of one length, in float64.

/// For each curve so many numbers, or the same ones for all.
#[derive(Clone, Default)]
pub struct Column {
    pub values: Vec<f64>,
    /// From one curve's numbers to the next one's. It is 0 if they are shared.
    pub pitch: usize,
}

impl Column {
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
}

#[derive(Default)]
pub struct Slab {
    /// In each curve, missing ones included.
    pub samples: usize,
    /// The further samples of a longer curve that these were drawn from.
    pub left_out: usize,
    /// The variables, and then the target.
    pub columns: Vec<Column>,
    pub weights: Option<Column>,
    /// The two bounds of each free parameter.
    pub ranges: Vec<[Column; 2]>,
    pub curves: Vec<Curve>,
}

impl Slab {
    #[inline]
    pub fn of<'a>(&self, column: &'a Column, curve: usize) -> &'a [f64] {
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
                return Curve { rows: self.samples, total_weight: self.samples as f64, magnitude };
            }
            let weights = Vec::from_iter((0..self.samples).map(|sample| self.weight(curve, sample)));
            let weighted = |(&weight, target): (&f64, &f64)| if weight == 0.0 { 0.0 } else { weight.sqrt() * target };
            Curve {
                rows: weights.iter().filter(|&&weight| weight != 0.0).count(),
                total_weight: weights.iter().sum(),
                magnitude: sum_of_squares(&Vec::from_iter(weights.iter().zip(targets).map(weighted))),
            }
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
