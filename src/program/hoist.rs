//! Takes work that is the same for every sample out of the loop.

use super::{Graph, Instruction, Program, Term};
use crate::list::Id;

impl Program {
    /// Replaces each needed result that depends on no input by a new parameter, numbered from
    /// `parameters` on. Returns the program that computes those, if there are any.
    pub fn hoist(&mut self, parameters: usize) -> Option<Self> {
        let mut varies: Vec<bool> = Vec::with_capacity(self.instructions.len());
        let mut crosses = vec![false; self.instructions.len()];
        self.outputs.iter().for_each(|output| crosses[output.index()] = true);
        for instruction in &self.instructions {
            varies.push(match instruction {
                Instruction::Apply(_, operands) if operands.iter().any(|operand| varies[operand.index()]) => {
                    operands.iter().for_each(|operand| crosses[operand.index()] = true);
                    true
                }
                other => matches!(other, Instruction::Input(_)),
            });
        }
        let hoisted: Vec<_> = (0..self.instructions.len())
            .filter(|&index| crosses[index] && !varies[index])
            .filter(|&index| matches!(self.instructions[index], Instruction::Apply(..)))
            .map(Id::new)
            .collect();
        if hoisted.is_empty() {
            return None;
        }
        let prologue = Self::pruned(self.precision, &self.instructions, &hoisted);
        for (position, register) in hoisted.iter().enumerate() {
            self.instructions[register.index()] = Instruction::Parameter(parameters + position);
        }
        *self = Self::pruned(self.precision, &self.instructions, &self.outputs);
        Some(prologue)
    }
}

impl Graph {
    /// The same before lowering, so that the two parts may have different precisions.
    pub fn hoist(&mut self, parameters: usize) -> Option<Self> {
        let (mut varies, mut crossing) = (Vec::<bool>::with_capacity(self.terms.len()), self.outputs.clone());
        for term in &self.terms {
            let arguments = if let Term::Apply(_, arguments) = term { &arguments[..] } else { &[] };
            let has_input = matches!(term, Term::Input(_)) || arguments.iter().any(|id| varies[id.index()]);
            crossing.extend(if has_input { arguments } else { &[] });
            varies.push(has_input);
        }
        crossing.retain(|id| !varies[id.index()] && matches!(self.terms[id.index()], Term::Apply(..)));
        crossing.sort_by_key(|id| id.index());
        crossing.dedup();
        let hoisted = Self { terms: self.terms.clone(), outputs: crossing };
        hoisted
            .outputs
            .iter()
            .zip(parameters..)
            .for_each(|(id, index)| self.terms[id.index()] = Term::Parameter(index));
        (!hoisted.outputs.is_empty()).then_some(hoisted)
    }
}
