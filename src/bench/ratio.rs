//! One time over another, with the uncertainty that decides whether they differ.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::record::Cell;

/// A smaller difference is a tie however sure it is, as it would not survive another build or machine.
pub const TIE_PERCENT: f64 = 5.0;
/// A close race is judged again after each round, and so has many chances to err.
pub const CONFIDENCE_PERCENT: f64 = 99.0;
/// Fewer times say nothing of their own spread. They are taken to be good to a factor of two.
const FEWEST: usize = 3;
/// How far a setup time may be off, as a share of it.
const SETUP_MARGIN: f64 = 0.2;
/// With so many degrees of freedom, Student's distribution is as good as the normal one.
const AMPLE_FREEDOM: f64 = 1_000.0;

/// An estimate of a ratio's logarithm.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    log: f64,
    variance: f64,
    freedom: f64,
}

impl Ratio {
    /// Of two cells of one comparison. A round's two times share its drift, which so cancels.
    pub fn paired(over: &Cell, under: &Cell) -> Option<Self> {
        let logs = Vec::from_iter(over.rounds_s.iter().zip(&under.rounds_s).map(|(a, b)| (a / b).ln()));
        let summarised = Self::of_summaries(over, under)?;
        Some(if logs.len() < FEWEST { summarised } else { Self::trimmed_mean(logs) })
    }

    /// Of two cells that were timed apart. More rounds cannot average out the drift between two runs, so each run
    /// is as uncertain as one of its rounds.
    pub fn across(over: &Cell, under: &Cell) -> Option<Self> {
        let summarised = Self::of_summaries(over, under)?;
        if over.rounds_s.len().min(under.rounds_s.len()) < FEWEST {
            return Some(summarised);
        }
        let one_round = |cell: &Cell| {
            let all = Self::trimmed_mean(cell.rounds_s.iter().map(|time| time.ln()).collect());
            Self { variance: all.variance * cell.rounds_s.len() as f64, ..all }
        };
        Some(Self { log: summarised.log, ..Self::product(&[one_round(over), one_round(under).inverse()]) })
    }

    pub fn geometric_mean(ratios: impl IntoIterator<Item = Self>) -> Option<Self> {
        let ratios = Vec::from_iter(ratios);
        let (product, count) = (Self::product(&ratios), ratios.len() as f64);
        let mean = Self { log: product.log / count, variance: product.variance / (count * count), ..product };
        (!ratios.is_empty()).then_some(mean)
    }

    /// The ratio of one call each, when the setups are added. `call` is the time under this ratio's line.
    pub fn with_setups(self, call: f64, [over_setup, under_setup]: [f64; 2]) -> Self {
        let [over, under] = [over_setup + call * self.value(), under_setup + call];
        let of_setups = SETUP_MARGIN * (over_setup / over).hypot(under_setup / under);
        Self::with_margin((over / under).ln(), of_setups.hypot(self.log_margin() * call / under))
    }

    pub fn inverse(self) -> Self {
        Self { log: -self.log, ..self }
    }

    pub fn value(self) -> f64 {
        self.log.exp()
    }

    /// The interval runs from the value over 1 + this to the value times 1 + this.
    pub fn margin(self) -> f64 {
        self.log_margin().exp_m1()
    }

    /// Whether 1 lies outside the interval.
    pub fn is_sure(self) -> bool {
        self.log.abs() > self.log_margin()
    }

    pub fn is_tie(self) -> bool {
        !self.is_sure() || self.log.abs() <= log_of_tie()
    }

    pub fn is_slower(self) -> bool {
        self.log > 0.0 && !self.is_tie()
    }

    /// Whether the whole interval is a tie, or none of it is.
    pub fn is_settled(self) -> bool {
        (self.log.abs() - log_of_tie()).abs() > self.log_margin()
    }

    fn log_margin(self) -> f64 {
        quantile(self.freedom) * self.variance.sqrt()
    }

    fn with_margin(log: f64, log_margin: f64) -> Self {
        Self { log, variance: (log_margin / quantile(AMPLE_FREEDOM)).powi(2), freedom: AMPLE_FREEDOM }
    }

    /// From the medians and spreads, which are all that a CSV file has.
    fn of_summaries(over: &Cell, under: &Cell) -> Option<Self> {
        let (over, under) = (over.timing()?, under.timing()?);
        let margin = match over.runs.min(under.runs) {
            ..FEWEST => 2_f64.ln(),
            _ => (over.spread() / over.median_s).hypot(under.spread() / under.median_s),
        };
        Some(Self::with_margin((over.median_s / under.median_s).ln(), margin))
    }

    /// Tukey and McLaughlin's estimate. It leaves out a fifth at each end, so that a few disturbed rounds move
    /// neither the ratio nor its interval.
    fn trimmed_mean(mut logs: Vec<f64>) -> Self {
        logs.sort_by(f64::total_cmp);
        let kept = &logs[logs.len() / 5..logs.len() - logs.len() / 5];
        let winsorised = logs.iter().map(|log| log.clamp(kept[0], kept[kept.len() - 1]));
        let centre = winsorised.clone().sum::<f64>() / logs.len() as f64;
        let squares: f64 = winsorised.map(|log| (log - centre).powi(2)).sum();
        let count = kept.len() as f64;
        Self {
            log: kept.iter().sum::<f64>() / count,
            variance: squares / (count * (count - 1.0)),
            freedom: count - 1.0,
        }
    }

    /// Of independent ratios, with Welch and Satterthwaite's degrees of freedom.
    fn product(ratios: &[Self]) -> Self {
        let sum = |term: fn(&Self) -> f64| ratios.iter().map(term).sum::<f64>();
        let variance = sum(|ratio| ratio.variance);
        // The quotient is NaN where nothing varies, and `min` then gives the other.
        let freedom = (variance.powi(2) / sum(|ratio| ratio.variance.powi(2) / ratio.freedom)).min(AMPLE_FREEDOM);
        Self { log: sum(|ratio| ratio.log), variance, freedom }
    }
}

fn log_of_tie() -> f64 {
    (TIE_PERCENT / 100.0).ln_1p()
}

fn quantile(freedom: f64) -> f64 {
    let distribution = StudentsT::new(0.0, 1.0, freedom).expect("the freedom is positive");
    distribution.inverse_cdf(0.5 + CONFIDENCE_PERCENT / 200.0)
}

/// The first of the items that no later one beats.
pub fn fastest<T: Copy>(items: impl IntoIterator<Item = T>, ratio: impl Fn(T, T) -> Option<Ratio>) -> Option<T> {
    let beats = |item, best| ratio(item, best).is_some_and(|ratio| ratio.log < 0.0);
    items.into_iter().reduce(|best, item| if beats(item, best) { item } else { best })
}
