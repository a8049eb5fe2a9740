//! Reverse-mode differentiation. It extends the graph, so every backend gets it.

use std::collections::BTreeMap;

use super::pins::Variations;
use super::{GraphBuilder, Term, template};
use crate::error::Result;
use crate::function::{Function, Slope};
use crate::limits;
use crate::list::Id;
use crate::math::Precision;

/// A divisor's share `x`, in each precision. It is NaN where the adjoint has lost its digits and the slope overflows.
const UNLESS_UNDERFLOWED: [&str; 2] = [
    "where(abs(g) < 1.2e-38 and abs(y)*3.4e38 < abs(f), nan, x)",
    "where(abs(g) < 2.3e-308 and abs(y)*1.79e308 < abs(f), nan, x)",
];

/// The derivative of the output with respect to one term.
///
/// Zeroing it in an unselected branch is not enough, as a later slope may be NaN and 0 × NaN is
/// NaN. So it carries a condition, and is replaced by 0 only when it is added up or returned.
#[derive(Clone, Copy)]
struct Adjoint {
    value: Id<Term>,
    /// Where the value counts; everywhere if `None`.
    live: Option<Id<Term>>,
    /// Whether every term on the way from the output is [tame](GraphBuilder::is_tame).
    is_tame: bool,
}

impl GraphBuilder {
    /// For each output, its derivatives with respect to each of the leaves. Without the guards that settle 0 × ∞, they
    /// are the same wherever they are finite.
    pub fn gradients(
        &mut self,
        outputs: &[Id<Term>],
        leaves: &[Term],
        precision: Precision,
        is_guarded: bool,
    ) -> Result<Vec<Vec<Id<Term>>>> {
        let leaves: Vec<_> = leaves.iter().map(|&leaf| self.leaf(leaf)).collect();
        let varies = self.variations(&leaves);
        let mut steps = 0;
        outputs
            .iter()
            .map(|&output| self.gradient(output, &leaves, &varies, precision, is_guarded, &mut steps))
            .collect()
    }

    fn gradient(
        &mut self,
        output: Id<Term>,
        leaves: &[Id<Term>],
        varies: &Variations,
        precision: Precision,
        is_guarded: bool,
        steps: &mut usize,
    ) -> Result<Vec<Id<Term>>> {
        // By position, so that the last one has heard from all its users.
        let seed = Adjoint { value: self.constant(1.0), live: None, is_tame: true };
        let mut waiting = BTreeMap::from([(output.index(), seed)]);
        let mut reached = BTreeMap::new();
        while let Some((index, adjoint)) = waiting.pop_last() {
            let Term::Apply(function, arguments @ [x, y, z]) = self.terms.items()[index] else {
                reached.insert(index, self.settle(adjoint));
                continue;
            };
            let term = Id::new(index);
            for (position, (&slope, argument)) in function.core().slopes.iter().zip(arguments).enumerate() {
                if !varies.follows_any(argument) {
                    continue;
                }
                let Some(mut share) = self.pass_back(adjoint, slope, precision, &[x, y, z, term, adjoint.value]) else {
                    continue;
                };
                if !adjoint.is_tame && (function, position) == (Function::Div, 1) {
                    share.value = self.splice(
                        &template::graph(UNLESS_UNDERFLOWED[precision as usize]),
                        &[share.value, y, z, term, adjoint.value],
                    );
                }
                if let Some(free) = is_guarded.then(|| self.unless_silenced(term, position, varies)).flatten() {
                    share.live = Some(self.both(share.live, free));
                }
                if !adjoint.is_tame
                    && let Some(pin) = self.pin(term, position, varies)
                {
                    // An output that is not finite has no slope, so this is NaN there, and else 0.
                    let nothing = self.call(Function::Sub, &[output, output]);
                    share.value = self.call(Function::Where, &[pin, nothing, share.value]);
                }
                share.is_tame &= !is_guarded || self.is_tame(function, arguments, position);
                let earlier = waiting.get(&argument.index()).copied();
                waiting.insert(argument.index(), earlier.map_or(share, |earlier| self.sum(earlier, share)));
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
        inputs: &[Id<Term>; 5],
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
            Slope::Times(text) => Some(Adjoint { value: self.splice(&template::graph(text), inputs), ..adjoint }),
            Slope::Passes(text) => {
                let selected = self.splice(&template::graph(text), inputs);
                Some(Adjoint { live: Some(self.both(adjoint.live, selected)), ..adjoint })
            }
        }
    }

    fn both(&mut self, live: Option<Id<Term>>, condition: Id<Term>) -> Id<Term> {
        live.map_or(condition, |live| self.call(Function::And, &[live, condition]))
    }

    fn sum(&mut self, a: Adjoint, b: Adjoint) -> Adjoint {
        let is_tame = a.is_tame && b.is_tame;
        if a.live == b.live {
            return Adjoint { value: self.call(Function::Add, &[a.value, b.value]), is_tame, ..a };
        }
        let values = [self.settle(a), self.settle(b)];
        let live = a.live.zip(b.live).map(|(a, b)| self.call(Function::Or, &[a, b]));
        Adjoint { value: self.call(Function::Add, &values), live, is_tame }
    }

    fn settle(&mut self, adjoint: Adjoint) -> Id<Term> {
        let zero = self.constant(0.0);
        adjoint.live.map_or(adjoint.value, |live| self.call(Function::Where, &[live, adjoint.value, zero]))
    }
}
