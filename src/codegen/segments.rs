//! Cuts a long program into stretches that are each a loop of their own, over a block of samples.
//!
//! One long loop would overflow the instruction cache, and take a compiler more than linear time.

use std::ops::Range;

use crate::math::Op;
use crate::program::{Instruction, Program};

/// Where a segment finds a value that it does not compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// By its bits in the program's precision.
    Constant(u64),
    Parameter(u32),
    Input(u32),
    /// A slot that an earlier segment has filled.
    Saved(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    Output(u32),
    Saved(u32),
}

/// Turns a segment into a code generator's own terms.
pub trait Translator {
    type Value: Copy;

    /// Called at each use, so that nothing is loaded before it is needed.
    fn load(&mut self, origin: Origin) -> Self::Value;
    fn apply(&mut self, op: Op, operands: [Self::Value; 3]) -> Self::Value;
    fn store(&mut self, destination: Destination, value: Self::Value);
}

pub struct Segments<'a> {
    pub program: &'a Program,
    /// Of instructions.
    ranges: Vec<Range<usize>>,
    /// The slot of each result that a later segment uses. Empty if there is one segment.
    slots: Vec<Option<u32>>,
    pub slot_count: usize,
    /// Each output's register and position, in the order of the registers.
    outputs: Vec<(usize, u32)>,
}

impl<'a> Segments<'a> {
    /// Into segments of about equal cost, and of about `most_cost` at most.
    pub fn new(program: &'a Program, most_cost: usize) -> Self {
        Self::cut(program, most_cost, |_| false)
    }

    /// The same, with each scalar op in a segment of its own.
    pub fn around_calls(program: &'a Program, most_cost: usize) -> Self {
        Self::cut(program, most_cost, |instruction| matches!(instruction, Instruction::Apply(op, _) if op.is_scalar()))
    }

    fn cut(program: &'a Program, most_cost: usize, stands_alone: impl Fn(&Instruction) -> bool) -> Self {
        let mut outputs: Vec<_> = program.outputs.iter().map(|register| register.index()).zip(0..).collect();
        outputs.sort_unstable();
        let (total, instructions) = (program.cost(), &program.instructions);
        let (mut ranges, mut start) = (Vec::new(), 0);
        if total > most_cost || instructions.iter().any(&stands_alone) {
            let share = total.div_ceil(total.div_ceil(most_cost));
            let (mut cost, mut stores) = (0, outputs.iter().peekable());
            for (index, [instruction, next]) in instructions.array_windows().enumerate() {
                cost += instruction.cost(program.precision);
                while stores.next_if(|&&(register, _)| register == index).is_some() {
                    cost += 1;
                }
                if cost >= share || stands_alone(instruction) || stands_alone(next) {
                    ranges.push(start..index + 1);
                    (start, cost) = (index + 1, 0);
                }
            }
        }
        ranges.push(start..instructions.len());
        let (slots, slot_count) = if ranges.len() > 1 { assign_slots(program, &ranges) } else { (Vec::new(), 0) };
        Self { program, ranges, slots, slot_count, outputs }
    }

    /// The scalar op that is all of this segment, if one is.
    pub fn call(&self, segment: usize) -> Option<Op> {
        match self.program.instructions[self.ranges[segment].clone()] {
            [Instruction::Apply(op, _)] if op.is_scalar() => Some(op),
            _ => None,
        }
    }

    pub fn count(&self) -> usize {
        self.ranges.len()
    }

    pub fn translate<T: Translator>(&self, segment: usize, translator: &mut T) {
        let (program, range) = (self.program, self.ranges[segment].clone());
        let mut results: Vec<Option<T::Value>> = Vec::with_capacity(range.len());
        let value = |register: usize, results: &[Option<T::Value>], translator: &mut T| {
            translator.load(match program.instructions[register] {
                Instruction::Constant(bits) => Origin::Constant(program.precision.encode(f64::from_bits(bits))),
                Instruction::Integer(value) => {
                    Origin::Constant(value as u64 & u64::MAX >> (64 - program.precision.bits()))
                }
                Instruction::Parameter(index) => Origin::Parameter(index as u32),
                Instruction::Input(index) => Origin::Input(index as u32),
                Instruction::Apply(..) => match register.checked_sub(range.start) {
                    Some(local) => return results[local].expect("operands come before their uses"),
                    None => Origin::Saved(self.slots[register].expect("it crosses a cut")),
                },
            })
        };
        let mut outputs = &self.outputs[self.outputs.partition_point(|&(register, _)| register < range.start)..];
        for index in range.clone() {
            let mut result = None;
            if let Instruction::Apply(op, registers) = program.instructions[index] {
                let mut operands = [value(registers[0].index(), &results, translator); 3];
                for position in 1..op.arity() {
                    operands[position] = value(registers[position].index(), &results, translator);
                }
                let applied = *result.insert(translator.apply(op, operands));
                if let Some(&Some(slot)) = self.slots.get(index) {
                    translator.store(Destination::Saved(slot), applied);
                }
            }
            results.push(result);
            // At once, so that it holds no register.
            while let [(register, output), rest @ ..] = outputs
                && *register == index
            {
                let stored = value(index, &results, translator);
                translator.store(Destination::Output(*output), stored);
                outputs = rest;
            }
        }
    }
}

/// A slot is free again only after the segment that uses it last, which may reorder its loads and stores.
fn assign_slots(program: &Program, ranges: &[Range<usize>]) -> (Vec<Option<u32>>, usize) {
    let mut last_segment = vec![0; program.instructions.len()];
    for (segment, range) in ranges.iter().enumerate() {
        for instruction in &program.instructions[range.clone()] {
            if let Instruction::Apply(_, operands) = instruction {
                operands.iter().for_each(|operand| last_segment[operand.index()] = segment);
            }
        }
    }
    let (mut slots, mut count) = (vec![None; program.instructions.len()], 0);
    let (mut free, mut expiring) = (Vec::new(), vec![Vec::new(); ranges.len()]);
    for (segment, range) in ranges.iter().enumerate() {
        for index in range.clone() {
            if last_segment[index] > segment && matches!(program.instructions[index], Instruction::Apply(..)) {
                let slot = free.pop().unwrap_or(count);
                count = count.max(slot + 1);
                slots[index] = Some(slot);
                expiring[last_segment[index]].push(slot);
            }
        }
        free.append(&mut expiring[segment]);
    }
    (slots, count as usize)
}
