//! The rules of a descent: when it is done, how hard it is damped, and which steps it keeps.
//!
//! They work on single numbers, so that a lone fit and each lane of a swarm follow the same ones. Those that every step
//! meets have no branches, and so become vector code there.

/// A lone fit is done once the undamped step is shorter than this many standard errors,
pub const NEGLIGIBLE: f64 = 1e-8;
/// or than this many, if it also changes no parameter by more than this share of its value.
pub const SMALL: f64 = 1e-3;
pub const SETTLED: f64 = 1e-9;
/// Where rounding ends a fit, it is at a minimum only if so few standard errors are left to go.
const TOLERABLE: f64 = 0.1;

/// A column of `JᵀJ` is left out if less than this share of its square is its own, as the rest is rounding.
pub const LOST_PIVOT: f64 = 1e-13;
/// Only a larger share shows that its parameter is determined.
pub const LEAST_PIVOT: f64 = 1e-12;
/// With a smaller share, the standard errors would have fewer than seven digits, and a fit needs a QR.
pub const SOUND_PIVOT: f64 = 1e-9;

/// The data clearly prefer one fit to another if its cost is lower by so many variances, or three standard errors.
pub const CLEAR_RISE: f64 = 9.0;

/// How a step's length is judged.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Damping {
    /// By each parameter's relative change. A parameter that hardly matters so cannot run off to where it
    /// does not matter at all, as a rate in an exponential otherwise does from a poor start.
    #[default]
    Relative,
    /// By each parameter's effect on the residuals, which lets one pass zero freely.
    Marquardt,
}

impl Damping {
    /// What a squared step in one parameter costs, at a strength of 1. `steepest` is its largest curvature so far.
    #[inline(always)]
    pub fn penalty(self, first_value: f64, value: f64, steepest: f64, first_cost: f64) -> f64 {
        let relative = first_cost / value.abs().max(1e-3 * first_value.abs()).powi(2);
        if self == Self::Marquardt || first_value == 0.0 { steepest } else { relative }
    }
}

/// Roughly, the length of the vector of the residuals' rounding errors. `magnitude` is the sum of the squares of the
/// targets and of the model's terms, which may be far larger than its value, as the two of a line on timestamps are.
#[inline(always)]
pub fn rounding(magnitude: f64, epsilon: f64) -> f64 {
    4.0 * epsilon * magnitude.sqrt()
}

/// How much rounding may change the cost.
#[inline(always)]
pub fn noise(cost: f64, rounding: f64, epsilon: f64) -> f64 {
    rounding * (cost.sqrt() + rounding) + 4.0 * epsilon * cost
}

/// A rate has no effect once its amplitude is zero but for rounding, however distinct its derivative is.
#[inline(always)]
pub fn is_inert(first_value: f64, value: f64, curvature: f64, rounding: f64) -> bool {
    (first_value != 0.0) & (value.abs().max(first_value.abs()).powi(2) * curvature <= (16.0 * rounding).powi(2))
}

/// Whether a parameter is where it began but for rounding, as only a symmetry would leave it. The point may then be a saddle.
#[inline(always)]
pub fn is_unmoved(change: f64, curvature: f64, at: &Reading) -> bool {
    change * change * curvature <= (1e-18 * at.cost / at.rows).max(at.rounding * at.rounding)
}

/// What a share of a damped step should take off the cost. `along` is the step times the descent, and `damped` its penalty.
#[inline(always)]
pub fn expected(share: f64, along: f64, damped: f64) -> f64 {
    share * (2.0 - share) * along + share * share * damped
}

/// What the rules need to know of a point.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub cost: f64,
    /// How far the undamped step would lower the cost.
    pub gain: f64,
    pub rounding: f64,
    pub noise: f64,
    pub rows: f64,
}

impl Reading {
    /// The length of the undamped step, in standard errors.
    pub fn distance(&self) -> f64 {
        if self.gain > 0.0 { (self.gain / self.cost * self.rows).sqrt() } else { 0.0 }
    }

    #[inline(always)]
    pub fn is_within(&self, standard_errors: f64) -> bool {
        self.gain * self.rows <= standard_errors * standard_errors * self.cost
    }

    #[inline(always)]
    pub fn is_done(&self, standard_errors: f64) -> bool {
        self.is_within(standard_errors) | (self.cost <= (self.rounding / 16.0).powi(2))
    }

    /// Near the minimum, rounding hides what is left to gain from the cost, but not from its gradient.
    #[inline(always)]
    pub fn is_near(&self) -> bool {
        self.gain <= self.noise
    }

    /// The most that a trial may cost and still be kept.
    #[inline(always)]
    pub fn ceiling(&self) -> f64 {
        self.cost + self.noise
    }

    /// Whether to move on to a finite trial. `share` is how much of the step the bounds allowed.
    #[inline(always)]
    pub fn gives_way_to(&self, next: &Self, share: f64) -> bool {
        let is_better = self.is_near() & (next.gain < self.gain) | !self.is_near() & (next.cost < self.cost);
        (next.cost <= self.ceiling()) & ((share < 1.0) | is_better)
    }
}

/// What follows a step that was not kept.
pub enum Verdict {
    Retry,
    Converged,
    Stalled,
}

/// The strength of the damping, by Nielsen's rule.
#[derive(Clone, Copy)]
pub struct Throttle {
    pub strength: f64,
    /// Its factor after the next step that is not kept.
    pub growth: f64,
}

impl Throttle {
    pub fn new(damping: Damping) -> Self {
        Self { strength: if damping == Damping::Relative { 0.1 } else { 1e-3 }, growth: 2.0 }
    }

    #[inline(always)]
    pub fn strength_at(self, at: &Reading) -> f64 {
        if at.is_near() { 0.0 } else { self.strength }
    }

    /// Whether a step is too short to show in the cost, though not for want of anything to gain.
    #[inline(always)]
    pub fn is_too_tight(self, at: &Reading, share: f64, expected: f64) -> bool {
        (expected <= at.noise)
            & !at.is_near()
            & (share == 1.0)
            & (self.growth == 2.0)
            & (self.strength > f64::MIN_POSITIVE)
    }

    pub fn eased(self) -> Self {
        Self { strength: self.strength / 10.0, ..self }
    }

    /// After a step that was kept, and gained this share of what was expected.
    #[inline(always)]
    pub fn relaxed(self, agreement: f64) -> Self {
        Self { strength: self.strength * (1.0 - (2.0 * agreement.max(0.0) - 1.0).powi(3)).max(0.1), growth: 2.0 }
    }

    /// After a step that was not kept.
    pub fn tighten(&mut self, at: &Reading, is_in_place: bool) -> Verdict {
        if at.is_near() && (at.gain <= at.rounding.powi(2) || at.is_within(TOLERABLE)) {
            Verdict::Converged
        } else if at.is_near() || is_in_place || !self.strength.is_finite() {
            Verdict::Stalled
        } else {
            self.strength = self.strength.max(f64::MIN_POSITIVE) * self.growth;
            self.growth *= 2.0;
            Verdict::Retry
        }
    }
}

/// How well an attempt did.
#[derive(Clone, Copy)]
pub struct Merit {
    pub is_converged: bool,
    pub chi2: f64,
    pub dof: f64,
    /// How much rounding may change χ², here or at a twin. It is 0 where that is not known.
    pub noise: f64,
}

impl Merit {
    /// Of two attempts from one start, of which the first did not converge.
    pub fn beats(self, first: Self) -> bool {
        self.chi2 <= first.chi2 * if self.is_converged { 1.0 + 1e-9 } else { 1.0 - 1e-9 }
    }

    /// Whether an attempt from another start should replace the first. A minimum gives way only to one that the data
    /// prefers by more than a standard error, or by three to a point that is no sound minimum.
    pub fn clearly_beats(self, first: Self) -> bool {
        let margin = if self.is_converged { 1.0 } else { CLEAR_RISE } / self.dof.max(1.0);
        if first.is_converged { self.chi2 * (1.0 + margin) < first.chi2 } else { self.beats(first) }
    }

    /// Whether an attempt has converged, and fits as well as the first but for the solver's tolerance.
    pub fn ties(self, first: Self) -> bool {
        self.is_converged && self.chi2 <= first.chi2 * (1.0 + 1e-2 / self.dof.max(1.0)) + self.noise
    }

    /// Whether a twin that people would expect should replace the first, which the data do not clearly prefer.
    pub fn matches(self, first: Self) -> bool {
        (self.is_converged || !first.is_converged)
            && self.chi2 <= first.chi2 * (1.0 + CLEAR_RISE / self.dof.max(1.0)) + self.noise
    }
}
