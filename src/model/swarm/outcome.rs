//! What a lane says of its fit as that ends.

use super::Swarm;
use crate::model::bounds::{moved, room};
use crate::model::cholesky::Symmetric;
use crate::model::rules::{self, Reading};

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Converged,
    StepLimit,
    Stalled,
    /// At the start.
    NotFinite,
}

pub struct Outcome<'a> {
    pub end: End,
    pub reading: Reading,
    swarm: &'a Swarm<'a>,
    lane: usize,
    /// The inverse of the factor's `L`, once that is asked for.
    inverse: &'a mut Vec<f64>,
}

impl<'a> Outcome<'a> {
    #[inline]
    pub(super) fn new(swarm: &'a Swarm<'a>, lane: usize, end: End, inverse: &'a mut Vec<f64>) -> Self {
        inverse.clear();
        Self { end, reading: swarm.lanes[lane].at, swarm, lane, inverse }
    }

    /// Whether the model itself was finite, whatever its derivatives were.
    pub fn has_cost(&self) -> bool {
        self.swarm.point.cost[self.lane].is_finite()
    }

    /// The weighted sum of the squared residuals, whatever the loss.
    #[inline]
    pub fn squares(&self) -> f64 {
        self.swarm.point.squares[self.lane]
    }

    /// The least share of its square that a derivative has to itself, at the start and at the end.
    #[inline]
    pub fn weakest_pivots(&self) -> [f64; 2] {
        [self.swarm.lanes[self.lane].first_pivot, self.swarm.point.weakest_pivot[self.lane]]
    }

    #[inline]
    pub fn is_held(&self, parameter: usize) -> bool {
        self.swarm.point.is_held[parameter][self.lane] != 0.0
    }

    #[inline]
    pub fn has_effect(&self, parameter: usize) -> bool {
        let (Swarm { point, first_values, .. }, lane) = (self.swarm, self.lane);
        let (value, curvature) = (point.values[parameter][lane], point.curvature(parameter)[lane]);
        curvature > 0.0
            && (self.is_held(parameter)
                || !rules::is_inert(first_values[parameter][lane], value, curvature, self.reading.rounding))
    }

    /// Whether it is where it began but for rounding, as only a symmetry would leave it.
    #[inline]
    pub fn is_unmoved(&self, parameter: usize, value: f64) -> bool {
        let (change, Reading { cost, rows, noise, .. }) =
            (value - self.swarm.first_values[parameter][self.lane], self.reading);
        change * change * self.swarm.point.curvature(parameter)[self.lane] * rows <= 1e-18 * cost
            && cost > noise
            && !self.is_held(parameter)
    }

    /// The share of the undamped step that the bounds allow.
    #[inline]
    pub fn share(&self) -> f64 {
        (0..self.swarm.code.free).map(|parameter| self.room(parameter)).fold(1.0, f64::min)
    }

    #[inline]
    fn room(&self, parameter: usize) -> f64 {
        let (Swarm { point, solver, .. }, lane) = (self.swarm, self.lane);
        room(solver.range(parameter, lane), point.values[parameter][lane], point.step[parameter][lane])
    }

    /// A parameter after this share of the undamped step. A fixed one stays.
    #[inline]
    pub fn value(&self, parameter: usize, share: f64) -> f64 {
        let (Swarm { point, solver, .. }, lane) = (self.swarm, self.lane);
        let value = point.values[parameter][lane];
        match point.step.get(parameter).filter(|_| share > 0.0) {
            Some(step) => {
                let room = if share < 1.0 { self.room(parameter) } else { f64::INFINITY };
                moved(solver.range(parameter, lane), value, step[lane], share, room)
            }
            None => value,
        }
    }

    /// An entry of the inverse of `JᵀJ`, in which the parameters that are held have zeros.
    #[inline]
    pub fn inverse(&mut self, first: usize, second: usize) -> f64 {
        let (free, factor, lane) = (self.swarm.code.free, &self.swarm.point.factor, self.lane);
        let at = Symmetric::position;
        if self.inverse.is_empty() {
            self.inverse.resize(factor.len(), 1.0);
            for row in 1..free {
                for column in 0..row {
                    let terms =
                        (column..row).map(|inner| factor[at(row, inner)][lane] * self.inverse[at(inner, column)]);
                    self.inverse[at(row, column)] = -terms.sum::<f64>();
                }
            }
        }
        let term = |row| self.inverse[at(row, first)] * self.inverse[at(row, second)] * factor[at(row, row)][lane];
        (first.max(second)..free).map(term).sum()
    }
}
