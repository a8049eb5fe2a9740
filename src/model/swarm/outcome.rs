//! What a lane says of its fit as that ends.

use super::Swarm;
use super::algebra::{Point, Solver};
use super::row::{Lanes, Row};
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

/// It is worked out for all lanes whenever some end, which is quicker than for those alone.
pub struct Ends {
    pub not_finite: Lanes,
    pub converged: Lanes,
    pub stalled: Lanes,
    /// After as much of the undamped step as the bounds allow.
    next_values: Vec<Row>,
    share: Row,
    /// The inverse of the factor's `L`, and the diagonal of that of `JᵀJ`.
    inverse: Vec<Row>,
    variances: Vec<Row>,
    /// The parameters that no bound holds.
    rank: Row,
    /// Where some parameter has no effect, and where one has not moved.
    inert: Lanes,
    unmoved: Lanes,
}

impl Ends {
    pub fn new(free: usize, parameters: usize) -> Self {
        let none = Lanes::default();
        Self {
            not_finite: none,
            converged: none,
            stalled: none,
            next_values: vec![Row::ZERO; parameters],
            share: Row::ZERO,
            inverse: vec![Row::all(1.0); Symmetric::position(free, 0)],
            variances: vec![Row::ZERO; free],
            rank: Row::ZERO,
            inert: none,
            unmoved: none,
        }
    }

    #[inline(always)]
    pub fn prepare(&mut self, point: &Point, solver: &Solver, first_values: &[Row], rows: &Row) {
        self.share = solver.advance(&point.values, &point.step, &mut self.next_values);
        self.invert(&point.factor);
        self.rank = Row::ZERO;
        (self.inert, self.unmoved) = Default::default();
        for (index, first) in first_values.iter().enumerate() {
            let (next, curvature, is_held) = (&self.next_values[index], point.curvature(index), &point.is_held[index]);
            self.rank = Row::from(|lane| self.rank[lane] + 1.0 - is_held[lane]);
            self.inert = self.inert
                | Lanes::with(|lane| {
                    let is_inert =
                        rules::is_inert(first[lane], next[lane], curvature[lane], point.reading(lane, rows).rounding);
                    (curvature[lane] == 0.0) | (is_held[lane] == 0.0) & is_inert
                });
            self.unmoved = self.unmoved
                | Lanes::with(|lane| {
                    let (change, at) = (next[lane] - first[lane], point.reading(lane, rows));
                    rules::is_unmoved(change, curvature[lane], &at) & (at.cost > at.noise) & (is_held[lane] == 0.0)
                });
        }
    }

    #[inline(always)]
    fn invert(&mut self, factor: &[Row]) {
        for row in 0..self.variances.len() {
            let own = &factor[Symmetric::position(row, 0)..][..=row];
            let (above, inverse) = self.inverse.split_at_mut(Symmetric::position(row, 0));
            self.variances[row] = own[row];
            for column in 0..row {
                let mut entry = Row::ZERO;
                for (inner, share) in own.iter().enumerate().take(row).skip(column) {
                    let upper = &above[Symmetric::position(inner, column)];
                    entry = Row::from(|lane| entry[lane] - share[lane] * upper[lane]);
                }
                let (variance, pivot) = (&mut self.variances[column], &own[row]);
                *variance = Row::from(|lane| variance[lane] + entry[lane] * entry[lane] * pivot[lane]);
                inverse[column] = entry;
            }
        }
    }
}

pub struct Outcome<'a> {
    pub end: End,
    pub reading: Reading,
    swarm: &'a Swarm<'a>,
    lane: usize,
}

impl<'a> Outcome<'a> {
    #[inline]
    pub(super) fn new(swarm: &'a Swarm<'a>, lane: usize) -> Self {
        let end = match &swarm.ends {
            ends if ends.not_finite.has(lane) => End::NotFinite,
            ends if ends.converged.has(lane) => End::Converged,
            ends if ends.stalled.has(lane) => End::Stalled,
            _ => End::StepLimit,
        };
        Self { end, reading: swarm.point.reading(lane, &swarm.rows), swarm, lane }
    }

    /// The weighted sum of the squared residuals, whatever the loss.
    #[inline]
    pub fn squares(&self) -> f64 {
        self.swarm.point.squares[self.lane]
    }

    /// Whether the model's terms are so much larger than the targets that rounding decides the cost.
    pub fn is_lost_in_rounding(&self) -> bool {
        let magnitude = self.swarm.evaluator.magnitude[self.lane];
        magnitude > 0.0 && self.reading.rounding.powi(2) > 1e-6 * magnitude
    }

    /// The least share of its square that a derivative has to itself, at the start and at the end.
    #[inline]
    pub fn weakest_pivots(&self) -> [f64; 2] {
        [self.swarm.first_pivot[self.lane], self.swarm.point.weakest_pivot[self.lane]]
    }

    /// The rows, less the parameters that no bound holds.
    #[inline]
    pub fn dof(&self) -> f64 {
        self.reading.rows - self.swarm.ends.rank[self.lane]
    }

    #[inline]
    pub fn is_held(&self, parameter: usize) -> bool {
        self.swarm.point.is_held[parameter][self.lane] != 0.0
    }

    /// Whether some parameter has no effect.
    #[inline]
    pub fn has_inert(&self) -> bool {
        self.swarm.ends.inert.has(self.lane)
    }

    /// Whether some parameter is where it began but for rounding, as only a symmetry would leave it.
    #[inline]
    pub fn has_unmoved(&self) -> bool {
        self.swarm.ends.unmoved.has(self.lane)
    }

    /// The share of the undamped step that the bounds allow.
    pub fn share(&self) -> f64 {
        self.swarm.ends.share[self.lane]
    }

    /// All the parameters, before that share of the step or after it.
    #[inline]
    pub fn values(&self, takes_step: bool) -> impl Iterator<Item = f64> {
        if takes_step { &self.swarm.ends.next_values } else { &self.swarm.point.values }
            .iter()
            .map(|row| row[self.lane])
    }

    /// An entry of the inverse of `JᵀJ`, in which the parameters that are held have zeros.
    #[inline]
    pub fn inverse(&self, first: usize, second: usize) -> f64 {
        let (Swarm { ends, point, code, .. }, lane, at) = (self.swarm, self.lane, Symmetric::position);
        if first == second {
            return ends.variances[first][lane];
        }
        let term = |row| {
            ends.inverse[at(row, first)][lane] * ends.inverse[at(row, second)][lane] * point.factor[at(row, row)][lane]
        };
        (first.max(second)..code.free).map(term).sum()
    }
}
