//! From a segment's nodes to the machine code of its loop.

use std::ops::Range;

use super::allocate::{Allocator, Registers, State};
use super::columns::Columns;
use super::encode::{Assembler, Condition, Instruction, Rm};
use super::node::{Kind, Node, Value};
use super::opcode::Opcode;
use super::plan::{Plan, Turn};
use crate::codegen::jit::SavedSlots;

/// Where a loop is in the code. Its constants come before it.
pub struct EmittedLoop {
    pub instructions: Range<usize>,
    pub entry: usize,
    pub vectors: u8,
}

pub fn segment(
    assembler: &mut Assembler,
    nodes: &[Node],
    plan: &Plan,
    slots: SavedSlots,
    prefetches: bool,
) -> EmittedLoop {
    let mut states: Vec<_> = nodes.iter().map(|node| State::of(node, assembler.target)).collect();
    let (lane_bytes, vector_bytes) = (assembler.target.precision.bytes(), assembler.target.vector_bytes());
    let constant_bytes = if plan.folds_constants { vector_bytes } else { 8 };
    assembler.code.resize(assembler.code.len().next_multiple_of(constant_bytes), 0);
    for (node, state) in nodes.iter().zip(&mut states).filter(|(node, _)| node.kind == Kind::Constant) {
        state.home = assembler.code.len() as u32;
        let bits =
            if lane_bytes == 4 && plan.folds_constants { node.payload() * 0x1_0000_0001 } else { node.payload() };
        (0..constant_bytes / 8).for_each(|_| assembler.code.extend_from_slice(&bits.to_le_bytes()));
    }

    let columns = Columns::new(nodes, assembler.target.precision);
    let starts = columns.registers();
    let stop = assembler.exit(starts);
    let prelude = assembler.code.len();
    columns.load_starts(assembler);
    let mut allocator = Allocator::new(assembler, nodes, &mut states, plan, slots, columns);
    let before_body = allocator.assembler.code.len();
    if prefetches {
        allocator.columns.prefetch(allocator.assembler, nodes, plan.vectors);
    }
    let body = allocator.assembler.code.len();
    for &Turn { value, first_use, next_uses } in &plan.order {
        let node = &nodes[value as usize];
        allocator.states[value as usize].next_use = first_use;
        if node.arity > 0 {
            node.values()
                .iter()
                .zip(next_uses)
                .for_each(|(&operand, next)| allocator.states[operand as usize].next_use = next);
            allocator.instruction(value, node, stop);
            allocator.retire(node.values());
        }
    }
    let spill_bytes = allocator.spill_bytes();
    assembler.next_iteration(usize::from(plan.vectors) * assembler.target.lanes(), before_body, body);
    assembler.exit(starts);
    let entry = assembler.entry(spill_bytes, starts, prelude);
    EmittedLoop { instructions: stop..assembler.code.len(), entry, vectors: plan.vectors }
}

impl Allocator<'_> {
    /// The registers of a result, which may be those of an operand.
    #[inline]
    fn result(&mut self, value: Value, node: &Node) -> Registers {
        self.release(node.values());
        self.define(value)
    }

    /// Whether it should be an instruction's one operand in memory, and not the other.
    #[inline]
    fn is_better_in_memory(&self, value: Value, other: Value) -> bool {
        self.is_in_memory(value) || (self.is_folded(value) && !self.is_in_memory(other))
    }

    #[inline]
    fn instruction(&mut self, value: Value, node: &Node, stop: usize) {
        const UNUSED: Registers = Registers::UNUSED;
        let Node { operands: [a, b, c], immediate, .. } = *node;
        match node.kind {
            Kind::Binary(opcode) | Kind::Compare(opcode) => {
                let (a, b) = if opcode.is_commutative() && self.is_better_in_memory(a, b) { (b, a) } else { (a, b) };
                let (a, b) = (self.in_registers(a), self.anywhere(b));
                let result = self.result(value, node);
                self.repeat(opcode, result, a, b, immediate);
            }
            Kind::Fma => self.fma(value, node),
            Kind::Logic => self.logic(value, node),
            Kind::Unary(opcode) => {
                let (a, result) = (self.anywhere(a), self.result(value, node));
                self.repeat(opcode, result, UNUSED, a, immediate);
            }
            Kind::Shift(direction) => {
                let (a, result) = (self.in_registers(a), self.result(value, node));
                self.repeat(Opcode::Shift, Registers::one(direction), result, a.into(), immediate);
            }
            Kind::Blend | Kind::CompareWithin(_) => {
                let (mask, a, b) = (self.in_registers(c), self.in_registers(a), self.anywhere(b));
                let result = self.result(value, node);
                match node.kind {
                    Kind::CompareWithin(opcode) => self.repeat_within(mask, opcode, result, a, b, immediate),
                    _ if self.assembler.target.is_avx512 => {
                        self.repeat_within(mask, Opcode::BlendByMask, result, a, b, 0)
                    }
                    _ => (0..self.vectors).for_each(|vector| {
                        let blend =
                            Instruction::new(Opcode::BlendByVector, result.of(vector), a.of(vector), b.of(vector));
                        self.assembler.vector(Instruction { immediate: mask.of(vector) << 4, ..blend });
                    }),
                }
            }
            Kind::BinaryWithin(opcode) => {
                let (mask, result) = (self.in_registers(c), self.overwritable(a, value));
                let b = self.anywhere(b);
                self.repeat_within(mask, opcode, result, result, b, 0);
                self.release(node.values());
            }
            Kind::OfMasks(opcode) => {
                // There may be only one group, so the other operand passes through mask register 0.
                let (a, b) = if self.is_held(b) { (b, a) } else { (a, b) };
                let (a, b) = (self.in_registers(a), self.anywhere(b));
                let result = self.result(value, node);
                for vector in 0..self.vectors {
                    self.assembler.vector(Instruction::new(Opcode::MaskLoad, 0, 0, b.of(vector)));
                    self.assembler.vector(Instruction::new(opcode, result.of(vector), a.of(vector), Rm::Register(0)));
                }
            }
            Kind::InvertMask => {
                let (a, result) = (self.in_registers(a), self.result(value, node));
                self.repeat(Opcode::MaskNot, result, UNUSED, a.into(), 0);
            }
            Kind::Stop => self.stop_if(a, stop),
            Kind::Output(store) => {
                let stored = self.in_registers(a);
                let work = if store.narrows() { self.result(value, node) } else { stored };
                let place = self.columns.place(self.assembler, node);
                self.assembler.store(store, self.vectors, stored, work, place);
                self.release(&[a, value]);
            }
            Kind::Save => {
                let stored = self.in_registers(a);
                self.repeat(Opcode::Store, stored, UNUSED, self.saved(b), 0);
                self.release(&[a]);
            }
            Kind::Constant | Kind::Parameter | Kind::Input(_) | Kind::Restore => unreachable!("its user loads a leaf"),
        }
    }

    fn stop_if(&mut self, mask: Value, stop: usize) {
        let (registers, is_avx512) = (self.in_registers(mask), self.assembler.target.is_avx512);
        let (opcode, at_once) = if is_avx512 { (Opcode::MaskTest, 2) } else { (Opcode::Test, 1) };
        for first in (0..self.vectors).step_by(at_once.into()) {
            let last = Rm::Register(registers.of(first + at_once - 1));
            self.assembler.vector(Instruction::new(opcode, registers.of(first), 0, last));
            self.assembler.jump_if(Condition::NotZero, stop);
        }
        self.release(&[mask]);
    }

    /// For an instruction that overwrites one of three operands. Gives the positions of that one, of one
    /// in registers and of one that may be in memory.
    #[inline]
    fn roles(&self, operands: [Value; 3]) -> [usize; 3] {
        // Best is one that is no longer needed, and then one that must be loaded in any case.
        let merit = |position: &usize| match operands[*position] {
            value if self.is_held(value) => {
                if self.dies(value) {
                    3
                } else {
                    0
                }
            }
            value => 1 + usize::from(self.is_in_memory(value)),
        };
        let overwritten = (0..3).max_by_key(merit).unwrap_or_default();
        let (second, third) = ((overwritten + 1) % 3, (overwritten + 2) % 3);
        if self.is_better_in_memory(operands[second], operands[third]) {
            [overwritten, third, second]
        } else {
            [overwritten, second, third]
        }
    }

    #[inline]
    fn overwrite(&mut self, value: Value, node: &Node, roles: [usize; 3], opcode: Opcode, immediate: u8) {
        let [first, second, third] = roles.map(|position| node.operands[position]);
        // So that making room for the result does not evict it.
        if self.is_held(second) {
            self.in_registers(second);
        }
        let result = self.overwritable(first, value);
        let (second, third) = (self.in_registers(second), self.anywhere(third));
        self.repeat(opcode, result, second, third, immediate);
        self.release(node.values());
    }

    fn fma(&mut self, value: Value, node: &Node) {
        const ADDEND: usize = 2;
        let roles = self.roles(node.operands);
        let opcode = match roles {
            [ADDEND, ..] => Opcode::Fma231,
            [_, ADDEND, _] => Opcode::Fma132,
            _ => Opcode::Fma213,
        };
        self.overwrite(value, node, roles, opcode, node.immediate);
    }

    fn logic(&mut self, value: Value, node: &Node) {
        let roles = self.roles(node.operands);
        // A row of the truth table has a bit for each operand, the first one's highest.
        let row_before = |row: usize| (0..3).map(|role| (row >> (2 - role) & 1) << (2 - roles[role])).sum::<usize>();
        let table = (0..8).map(|row| (node.immediate >> row_before(row) & 1) << row).sum();
        self.overwrite(value, node, roles, Opcode::Logic, table);
    }
}
