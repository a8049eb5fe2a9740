//! What a fit wants to know of its model's graph, and the liberties that it takes with it.

use super::{Graph, GraphBuilder, Term};
use crate::error::Result;
use crate::function::Function::{self, *};
use crate::list::Id;
use crate::math::Precision;

impl Graph {
    /// With each quotient as a product with a reciprocal. A gradient divides by the same few terms again and again, and
    /// many of those do not change along a curve. It moves last bits, so only a fit's own kernel may have it.
    pub fn with_shared_reciprocals(&self) -> Self {
        let (mut builder, mut moved) = (GraphBuilder::default(), Vec::<Id<Term>>::with_capacity(self.terms.len()));
        for &term in &self.terms {
            let id = match term {
                Term::Apply(function, arguments) => match (function, arguments.map(|id| moved[id.index()])) {
                    (Div, [top, bottom, _]) => builder.formula("x*(1/y)", &[top, bottom]),
                    (_, arguments) => builder.leaf(Term::Apply(function, arguments)),
                },
                leaf => builder.leaf(leaf),
            };
            moved.push(id);
        }
        builder.finish(self.outputs.iter().map(|output| moved[output.index()]).collect())
    }

    /// The first output, and its derivatives by so many first parameters, which may be NaN where a guard would settle them.
    pub fn with_bare_gradient(&self, count: usize) -> Result<Self> {
        let (mut builder, value) = (GraphBuilder::default(), self.outputs[0]);
        // No two terms are equal, so each keeps its place.
        self.terms[..=value.index()].iter().for_each(|&term| _ = builder.leaf(term));
        let slopes = builder.bare_gradient(value, &Vec::from_iter((0..count).map(Term::Parameter)), Precision::F64)?;
        Ok(builder.finish([value].into_iter().chain(slopes).collect()))
    }

    /// Which of so many first parameters the first output is linear in, all at once. Of two factors it takes the earlier.
    pub fn linear_parameters(&self, count: usize) -> Vec<bool> {
        let mut is_linear = vec![false; count];
        for parameter in 0..count {
            is_linear[parameter] = true;
            is_linear[parameter] = self.degrees(&is_linear)[self.outputs[0].index()] <= 1;
        }
        is_linear
    }

    /// Which of those linear parameters scale a shape that the others set. The later outputs are the derivatives.
    pub fn amplitudes(&self, is_linear: &[bool]) -> Vec<usize> {
        let degrees = self.degrees(&Vec::from_iter(is_linear.iter().map(|linear| !linear)));
        (0..is_linear.len()).filter(|&index| is_linear[index] && degrees[self.outputs[1 + index].index()] > 0).collect()
    }

    /// Whether each of so many first parameters is part of an angle in the first output.
    pub fn angular_parameters(&self, count: usize) -> Vec<bool> {
        let is_angular = |parameter| {
            let degrees = self.degrees(&Vec::from_iter((0..count).map(|other| other == parameter)));
            let is_wave = |term: &Term| matches!(term, Term::Apply(function, [angle, ..]) if is_periodic(*function) && degrees[angle.index()] > 0);
            self.terms[..=self.outputs[0].index()].iter().any(is_wave)
        };
        (0..count).map(is_angular).collect()
    }

    /// Each term's degree as a polynomial in the chosen parameters, or 2 for anything above 1.
    fn degrees(&self, is_chosen: &[bool]) -> Vec<u8> {
        let mut degrees: Vec<u8> = Vec::with_capacity(self.terms.len());
        for &term in &self.terms {
            let degree = match term {
                Term::Parameter(index) => u8::from(is_chosen.get(index) == Some(&true)),
                Term::Apply(function, arguments) => match (function, arguments.map(|id| degrees[id.index()])) {
                    (Add | Sub | Neg, [x, y, _]) | (Where, [0, x, y]) => x.max(y),
                    (Mul, [x, y, _]) => (x + y).min(2),
                    (Div, [x, 0, _]) => x,
                    (_, all) => 2 * u8::from(all != [0; 3]),
                },
                _ => 0,
            };
            degrees.push(degree);
        }
        degrees
    }
}

fn is_periodic(function: Function) -> bool {
    matches!(function, Sin | Cos | Tan | Sinc | Mod | BesselJ0 | BesselJ1 | BesselJ)
}
