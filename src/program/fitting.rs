//! The liberties that a fit takes with its model's graph.

use super::{Graph, GraphBuilder, Term};
use crate::error::Result;
use crate::function::Function::Div;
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
        let slopes = builder
            .gradients(&[value], &Vec::from_iter((0..count).map(Term::Parameter)), Precision::F64, false)?
            .remove(0);
        Ok(builder.finish([value].into_iter().chain(slopes).collect()))
    }
}
