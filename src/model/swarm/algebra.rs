//! The normal equations of every lane at once. All of it is inlined, to take the caller's instruction set.

use super::row::{Lanes, Row};
use crate::model::bounds::{blocks, moved, room};
use crate::model::cholesky::Symmetric;
use crate::model::rules::{self, Reading};

/// `L·D·Lᵀ` as a lower triangle, with `1/D` on the diagonal, or 0 for a column that is left out.
pub type Factor = Vec<Row>;

/// Each lane's problem at some values of its parameters.
pub struct Point {
    /// The free ones, and then the fixed.
    pub values: Vec<Row>,
    /// The lower triangle of `[r J]ᵀ[r J]`.
    pub products: Vec<Row>,
    pub cost: Row,
    pub squares: Row,
    /// The rest is of the undamped step.
    pub factor: Factor,
    pub step: Vec<Row>,
    /// 1 or 0, for each free parameter.
    pub is_held: Vec<Row>,
    pub gain: Row,
    /// The least share of its square that a column which is not held has to itself.
    pub weakest_pivot: Row,
    rounding: Row,
    noise: Row,
}

impl Point {
    pub fn new(free: usize, parameters: usize) -> Self {
        let (rows, zero) = (|count| vec![Row::ZERO; count], Row::ZERO);
        Self {
            values: rows(parameters),
            products: rows(Symmetric::position(free + 1, 0)),
            factor: rows(Symmetric::position(free, 0)),
            step: rows(free),
            is_held: rows(free),
            cost: zero,
            squares: zero,
            gain: zero,
            weakest_pivot: zero,
            rounding: zero,
            noise: zero,
        }
    }

    #[inline(always)]
    pub fn curvature(&self, parameter: usize) -> &Row {
        &self.products[Symmetric::position(parameter + 1, parameter + 1)]
    }

    #[inline(always)]
    pub fn reading(&self, lane: usize, rows: &Row) -> Reading {
        Reading {
            cost: self.cost[lane],
            gain: self.gain[lane],
            rounding: self.rounding[lane],
            noise: self.noise[lane],
            rows: rows[lane],
        }
    }

    /// The noise is made of the cost, the values and the curvatures.
    #[inline(always)]
    pub fn is_finite(&self, lane: usize) -> bool {
        (self.noise[lane] + self.gain[lane]).is_finite()
    }

    /// The lanes in which the model is finite, and a derivative is NaN.
    #[inline(always)]
    pub fn lacks_derivatives(&self) -> Lanes {
        let mut sum = Row::ZERO;
        for parameter in 0..self.step.len() {
            let curvature = self.curvature(parameter);
            sum = Row::from(|lane| sum[lane] + curvature[lane]);
        }
        Lanes::with(|lane| self.cost[lane].is_finite() & sum[lane].is_nan())
    }

    pub fn copy_lane(&mut self, from: &Self, lane: usize) {
        macro_rules! copy {
            ($($many:ident)*; $($one:ident)*) => {
                $(self.$many.iter_mut().zip(&from.$many).for_each(|(to, from)| to[lane] = from[lane]);)*
                $(self.$one[lane] = from.$one[lane];)*
            };
        }
        copy!(values products factor step is_held; cost squares gain weakest_pivot rounding noise);
    }
}

pub struct Solver {
    /// The two bounds of each free parameter.
    ranges: Vec<[Row; 2]>,
    /// Without any, the rules for bounds would change nothing, and are skipped.
    pub has_bounds: bool,
    /// These are scratch.
    factor: Factor,
    step: Vec<Row>,
    is_held: Vec<Row>,
    spare: Vec<Row>,
    no_penalties: Vec<Row>,
}

impl Solver {
    pub fn new(free: usize) -> Self {
        let rows = || vec![Row::ZERO; free];
        let factor = vec![Row::ZERO; Symmetric::position(free, 0)];
        Self {
            ranges: vec![[Row::ZERO; 2]; free],
            has_bounds: true,
            factor,
            step: rows(),
            is_held: rows(),
            spare: rows(),
            no_penalties: rows(),
        }
    }

    #[inline(always)]
    pub fn set_range(&mut self, parameter: usize, lane: usize, [low, high]: [f64; 2]) {
        self.ranges[parameter][0][lane] = low;
        self.ranges[parameter][1][lane] = high;
    }

    /// Completes a point whose sums are there.
    #[inline(always)]
    pub fn undamped(&mut self, point: &mut Point, magnitude: &Row) {
        let penalties = std::mem::take(&mut self.no_penalties);
        [point.gain, point.weakest_pivot] = self.solve(point, &penalties);
        self.no_penalties = penalties;
        std::mem::swap(&mut point.factor, &mut self.factor);
        std::mem::swap(&mut point.step, &mut self.step);
        std::mem::swap(&mut point.is_held, &mut self.is_held);
        let mut terms = *magnitude;
        for index in 0..self.step.len() {
            let (value, curvature) = (&point.values[index], point.curvature(index));
            terms = Row::from(|lane| terms[lane] + value[lane] * value[lane] * curvature[lane]);
        }
        point.rounding = Row::from(|lane| rules::rounding(terms[lane], f64::EPSILON));
        point.noise = Row::from(|lane| rules::noise(point.cost[lane].abs(), point.rounding[lane], f64::EPSILON));
    }

    /// Goes along the damped step as far as the first bound. Gives the share of it that was taken, its product with the
    /// descent, and its penalty.
    #[inline(always)]
    pub fn damped(&mut self, point: &Point, penalties: &[Row], next: &mut [Row]) -> [Row; 3] {
        let ([along, _], mut damped) = (self.solve(point, penalties), Row::ZERO);
        for (step, penalty) in self.step.iter().zip(penalties) {
            damped = Row::from(|lane| damped[lane] + penalty[lane] * step[lane] * step[lane]);
        }
        [self.advance(&point.values, &self.step, next), along, damped]
    }

    /// Goes along a step as far as the first bound, and gives the share of it that this is. Fixed parameters stay.
    #[inline(always)]
    pub fn advance(&self, values: &[Row], steps: &[Row], next: &mut [Row]) -> Row {
        let mut share = Row::all(1.0);
        for (next, value) in next.iter_mut().zip(values).skip(steps.len()) {
            *next = *value;
        }
        if !self.has_bounds {
            for ((value, step), next) in values.iter().zip(steps).zip(next) {
                *next = Row::from(|lane| value[lane] + step[lane]);
            }
            return share;
        }
        for (((value, step), [low, high]), next) in values.iter().zip(steps).zip(&self.ranges).zip(&mut *next) {
            let own = Row::from(|lane| room([low[lane], high[lane]], value[lane], step[lane]));
            share = Row::from(|lane| if own[lane] < share[lane] { own[lane] } else { share[lane] });
            *next = own;
        }
        for (((value, step), [low, high]), next) in values.iter().zip(steps).zip(&self.ranges).zip(&mut *next) {
            *next = Row::from(|lane| moved([low[lane], high[lane]], value[lane], step[lane], share[lane], next[lane]));
        }
        share
    }

    /// Finds the step in which no parameter leaves a bound outwards. Gives its product with the descent, and the weakest pivot.
    #[inline(always)]
    fn solve(&mut self, point: &Point, penalties: &[Row]) -> [Row; 2] {
        if !self.has_bounds {
            self.is_held.fill(Row::ZERO);
            let weakest = self.factorise(&point.products, penalties);
            return [self.substitute(&point.products), weakest];
        }
        for index in 0..self.step.len() {
            let [low, high] = &self.ranges[index];
            let (value, slope) = (&point.values[index], &point.products[Symmetric::position(index + 1, 0)]);
            self.is_held[index] =
                Row::from(|lane| f64::from(blocks([low[lane], high[lane]], value[lane], -slope[lane])));
        }
        loop {
            let weakest = self.factorise(&point.products, penalties);
            let along = self.substitute(&point.products);
            // As in a lone fit, each round holds only the first parameter that the step would push out.
            let mut has_held = Row::ZERO;
            for (index, step) in self.step.iter().enumerate() {
                let (value, [low, high], is_held) = (&point.values[index], &self.ranges[index], self.is_held[index]);
                let is_first = Row::from(|lane| {
                    let is_blocked = blocks([low[lane], high[lane]], value[lane], step[lane]) & (step[lane] != 0.0);
                    f64::from(is_blocked & (has_held[lane] + is_held[lane] == 0.0))
                });
                self.is_held[index] = Row::from(|lane| is_held[lane] + is_first[lane]);
                has_held = Row::from(|lane| has_held[lane] + is_first[lane]);
            }
            if !Lanes::with(|lane| has_held[lane] != 0.0).is_some() {
                return [along, weakest];
            }
        }
    }

    #[inline(always)]
    fn factorise(&mut self, products: &[Row], penalties: &[Row]) -> Row {
        let (mut weakest, scaled) = (Row::all(1.0), &mut self.spare);
        for row in 0..self.step.len() {
            let (above, own) = self.factor.split_at_mut(Symmetric::position(row, 0));
            let entries = &products[Symmetric::position(row + 1, 1)..][..=row];
            let square = Row::from(|lane| entries[row][lane] + penalties[row][lane]);
            let mut left = square;
            for column in 0..row {
                let (upper, mut entry) = (&above[Symmetric::position(column, 0)..][..=column], entries[column]);
                for inner in 0..column {
                    entry = Row::from(|lane| entry[lane] - scaled[inner][lane] * upper[inner][lane]);
                }
                let share = Row::from(|lane| entry[lane] * upper[column][lane]);
                left = Row::from(|lane| left[lane] - entry[lane] * share[lane]);
                (scaled[column], own[column]) = (entry, share);
            }
            let (is_held, inverse) = (&self.is_held[row], Row::from(|lane| 1.0 / left[lane]));
            let counts =
                Row::from(|lane| if left[lane] > rules::LOST_PIVOT * square[lane] { 1.0 - is_held[lane] } else { 0.0 });
            own[row] = Row::choose(&counts, &inverse, &Row::ZERO);
            let share = Row::choose(&counts, &Row::from(|lane| left[lane] / square[lane]), is_held);
            weakest = Row::from(|lane| if share[lane] < weakest[lane] { share[lane] } else { weakest[lane] });
        }
        weakest
    }

    #[inline(always)]
    fn substitute(&mut self, products: &[Row]) -> Row {
        let (mut along, forward) = (Row::ZERO, &mut self.spare);
        for row in 0..self.step.len() {
            let (own, slope) =
                (&self.factor[Symmetric::position(row, 0)..][..=row], &products[Symmetric::position(row + 1, 0)]);
            let mut entry = Row::from(|lane| -slope[lane]);
            for column in 0..row {
                entry = Row::from(|lane| entry[lane] - own[column][lane] * forward[column][lane]);
            }
            let step = Row::from(|lane| entry[lane] * own[row][lane]);
            along = Row::from(|lane| along[lane] + entry[lane] * step[lane]);
            (forward[row], self.step[row]) = (entry, step);
        }
        for row in (1..self.step.len()).rev() {
            let (own, step) = (&self.factor[Symmetric::position(row, 0)..][..row], self.step[row]);
            for (earlier, share) in self.step.iter_mut().zip(own) {
                *earlier = Row::from(|lane| earlier[lane] - share[lane] * step[lane]);
            }
        }
        along
    }
}
