//! Reverse-mode differentiation. It extends the graph, so every backend gets it.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{GraphBuilder, Term, template};
use crate::error::Result;
use crate::function::{Function, Slope};
use crate::limits;
use crate::list::Id;
use crate::math::Precision;

/// The derivative of the output with respect to one term.
///
/// Zeroing it in an unselected branch is not enough, as a later slope may be NaN and 0 × NaN is
/// NaN. So it carries a condition, and is replaced by 0 only when it is added up or returned.
#[derive(Clone, Copy)]
struct Adjoint {
    value: Id<Term>,
    /// Where the value counts; everywhere if `None`.
    live: Option<Id<Term>>,
}

impl GraphBuilder {
    /// For each output, its derivatives with respect to each of the leaves.
    pub fn gradients(
        &mut self,
        outputs: &[Id<Term>],
        leaves: &[Term],
        precision: Precision,
    ) -> Result<Vec<Vec<Id<Term>>>> {
        let leaves: Vec<_> = leaves.iter().map(|&leaf| self.leaf(leaf)).collect();
        let chosen: FxHashSet<_> = leaves.iter().copied().collect();
        let mut varies: Vec<bool> = Vec::with_capacity(self.terms.items().len());
        for (index, term) in self.terms.items().iter().enumerate() {
            varies.push(match term {
                Term::Apply(_, arguments) => arguments.iter().any(|argument| varies[argument.index()]),
                _ => chosen.contains(&Id::new(index)),
            });
        }
        let mut steps = 0;
        outputs.iter().map(|&output| self.gradient(output, &leaves, &varies, precision, &mut steps)).collect()
    }

    fn gradient(
        &mut self,
        output: Id<Term>,
        leaves: &[Id<Term>],
        varies: &[bool],
        precision: Precision,
        steps: &mut usize,
    ) -> Result<Vec<Id<Term>>> {
        // By position, so that the last one has heard from all its users.
        let mut waiting = BTreeMap::from([(output.index(), Adjoint { value: self.constant(1.0), live: None })]);
        let mut reached = BTreeMap::new();
        while let Some((index, adjoint)) = waiting.pop_last() {
            let Term::Apply(function, arguments @ [x, y, z]) = self.terms.items()[index] else {
                reached.insert(index, self.settle(adjoint));
                continue;
            };
            for (&slope, argument) in function.core().slopes.iter().zip(arguments) {
                if varies[argument.index()]
                    && let Some(share) = self.pass_back(adjoint, slope, precision, &[x, y, z, Id::new(index)])
                {
                    let earlier = waiting.get(&argument.index()).copied();
                    waiting.insert(argument.index(), earlier.map_or(share, |earlier| self.sum(earlier, share)));
                }
            }
            *steps += 1;
            limits::GRADIENT_STEPS.check(*steps)?;
            self.check_size()?;
        }
        let zero = self.constant(0.0);
        Ok(leaves.iter().map(|leaf| reached.get(&leaf.index()).copied().unwrap_or(zero)).collect())
    }

    fn pass_back(
        &mut self,
        adjoint: Adjoint,
        slope: Slope,
        precision: Precision,
        inputs: &[Id<Term>; 4],
    ) -> Option<Adjoint> {
        match slope {
            Slope::Flat => None,
            Slope::ByPrecision(texts) => {
                self.pass_back(adjoint, Slope::Is(texts[precision as usize]), precision, inputs)
            }
            Slope::Is(text) => {
                let slope = self.splice(&template::graph(text), inputs);
                let value = match (self.value(adjoint.value), self.value(slope)) {
                    (Some(1.0), _) => slope,
                    (_, Some(1.0)) => adjoint.value,
                    _ => self.call(Function::Mul, &[adjoint.value, slope]),
                };
                Some(Adjoint { value, ..adjoint })
            }
            Slope::Passes(text) => {
                let selected = self.splice(&template::graph(text), inputs);
                let live = adjoint.live.map_or(selected, |live| self.call(Function::And, &[live, selected]));
                Some(Adjoint { live: Some(live), ..adjoint })
            }
        }
    }

    fn sum(&mut self, a: Adjoint, b: Adjoint) -> Adjoint {
        if a.live == b.live {
            return Adjoint { value: self.call(Function::Add, &[a.value, b.value]), ..a };
        }
        let values = [self.settle(a), self.settle(b)];
        let live = a.live.zip(b.live).map(|(a, b)| self.call(Function::Or, &[a, b]));
        Adjoint { value: self.call(Function::Add, &values), live }
    }

    fn settle(&mut self, adjoint: Adjoint) -> Id<Term> {
        let zero = self.constant(0.0);
        adjoint.live.map_or(adjoint.value, |live| self.call(Function::Where, &[live, adjoint.value, zero]))
    }
}
