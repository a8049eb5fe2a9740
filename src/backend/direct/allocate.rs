//! Register allocation, in one pass along with encoding.
//!
//! An iteration works on several vectors in step, so a value takes a group of adjacent registers and
//! each choice is made once for all of them. When no group is free, the value whose next use is
//! furthest away makes room.

use super::Target;
use super::columns::Columns;
use super::encode::{Assembler, Gpr, Instruction, Rm};
use super::frame::{SAMPLE, SAVED, UNIFORMS};
use super::node::{Kind, NONE, Node, Value};
use super::opcode::Opcode;
use super::plan::Plan;
use super::transfer::Load;
use crate::codegen::jit::SavedSlots;

const NOWHERE: u8 = u8::MAX;

/// Where the first vector of a value is.
#[derive(Clone, Copy)]
pub struct Place {
    pub first: Rm,
    /// To the next vector, in registers or bytes. Zero for a uniform value.
    pub step: u8,
}

impl Place {
    #[inline(always)]
    pub fn of(self, vector: u8) -> Rm {
        self.first.after(usize::from(self.step) * usize::from(vector))
    }
}

/// The registers of a value's vectors.
#[derive(Clone, Copy)]
pub struct Registers {
    first: u8,
    step: u8,
}

impl Registers {
    /// For an instruction that has no such operand.
    pub const UNUSED: Self = Self::one(0);

    pub const fn one(register: u8) -> Self {
        Self { first: register, step: 0 }
    }

    #[inline(always)]
    pub fn of(self, vector: u8) -> u8 {
        self.first + self.step * vector
    }
}

impl From<Registers> for Place {
    fn from(Registers { first, step }: Registers) -> Self {
        Self { first: Rm::Register(first), step }
    }
}

#[derive(Clone, Copy)]
pub struct State {
    /// The position of the next instruction that reads it.
    pub next_use: u32,
    /// Its spill slot, or for a constant its position in the code.
    pub home: u32,
    group: u8,
    bank: u8,
    is_uniform: bool,
    /// The register of a uniform value that stays in one.
    residence: u8,
}

impl State {
    pub fn of(node: &Node, target: Target) -> Self {
        let (bank, is_uniform) = (u8::from(target.is_avx512 && node.gives_mask()), node.is_uniform());
        Self { next_use: NONE, home: NONE, group: NOWHERE, bank, is_uniform, residence: NOWHERE }
    }
}

/// The registers of one kind, in groups.
struct Bank {
    first: u8,
    holders: [Value; 16],
    /// These three have a bit for each group. The instruction in hand needs those that are pinned.
    all: u16,
    free: u16,
    pinned: u16,
}

impl Bank {
    fn new(first: u8, groups: u8) -> Self {
        let all = (1 << groups) - 1;
        Self { first, holders: [NONE; 16], all, free: all, pinned: 0 }
    }
}

pub struct Allocator<'a> {
    pub assembler: &'a mut Assembler,
    pub nodes: &'a [Node],
    pub states: &'a mut [State],
    pub vectors: u8,
    pub columns: Columns,
    pub slots: SavedSlots,
    /// The vectors', then the masks'.
    banks: [Bank; 2],
    /// The last `passing` vector registers take turns to hold the uniform values that have no residence.
    shared: [Value; 2],
    older_shared: usize,
    passing: u8,
    folds_constants: bool,
    free_spills: Vec<u32>,
    spills: u32,
}

impl<'a> Allocator<'a> {
    /// Loads the plan's residents, so it belongs just before the loop.
    pub fn new(
        assembler: &'a mut Assembler,
        nodes: &'a [Node],
        states: &'a mut [State],
        plan: &Plan,
        slots: SavedSlots,
        columns: Columns,
    ) -> Self {
        let &Plan { vectors, groups, passing, folds_constants, .. } = plan;
        // Mask register 0 cannot be a predicate.
        let (banks, shared, free_spills) = ([Bank::new(0, groups), Bank::new(1, 7 / vectors)], [NONE; _], Vec::new());
        let mut allocator = Self {
            assembler,
            nodes,
            states,
            vectors,
            columns,
            slots,
            banks,
            shared,
            older_shared: 0,
            passing,
            folds_constants,
            free_spills,
            spills: 0,
        };
        for (&value, register) in plan.residents.iter().zip(groups * vectors..) {
            allocator.fill(register, value);
            allocator.states[value as usize].residence = register;
        }
        allocator
    }

    pub fn spill_bytes(&self) -> usize {
        self.spills as usize * usize::from(self.vectors) * self.assembler.target.vector_bytes()
    }

    /// One instruction for each vector.
    #[inline]
    pub fn repeat(&mut self, opcode: Opcode, register: Registers, other: Registers, rm: Place, immediate: u8) {
        self.repeat_within(Registers::UNUSED, opcode, register, other, rm, immediate);
    }

    pub fn repeat_within(
        &mut self,
        mask: Registers,
        opcode: Opcode,
        register: Registers,
        other: Registers,
        rm: Place,
        immediate: u8,
    ) {
        for vector in 0..self.vectors {
            let plain = Instruction::new(opcode, register.of(vector), other.of(vector), rm.of(vector));
            self.assembler.vector(Instruction { mask: mask.of(vector), immediate, ..plain });
        }
    }

    #[inline]
    fn bank_of(&self, value: Value) -> usize {
        usize::from(self.states[value as usize].bank & 1)
    }

    #[inline]
    fn group(&self, bank: usize, group: u8) -> Registers {
        Registers { first: self.banks[bank].first + group * self.vectors, step: 1 }
    }

    #[inline]
    pub fn is_held(&self, value: Value) -> bool {
        self.states[value as usize].group != NOWHERE
    }

    /// Whether it must be loaded or folded into the instruction.
    #[inline]
    pub fn is_in_memory(&self, value: Value) -> bool {
        !self.is_held(value) && !self.states[value as usize].is_uniform
    }

    /// Whether it is a constant that an instruction would rather read from memory than have broadcast.
    #[inline]
    pub fn is_folded(&self, value: Value) -> bool {
        self.folds_constants
            && self.nodes[value as usize].kind == Kind::Constant
            && self.states[value as usize].residence == NOWHERE
    }

    /// Whether the instruction in hand is the last to read it.
    #[inline]
    pub fn dies(&self, value: Value) -> bool {
        self.states[value as usize].next_use == NONE
    }

    /// Loads an operand if need be, and keeps it there for the instruction in hand.
    #[inline]
    pub fn in_registers(&mut self, value: Value) -> Registers {
        if self.states[value as usize].is_uniform {
            return self.broadcast(value);
        }
        let bank = self.bank_of(value);
        if !self.is_held(value) {
            let registers = self.define(value);
            self.load(registers, value);
        }
        let group = self.states[value as usize].group;
        self.banks[bank].pinned |= 1 << group;
        self.group(bank, group)
    }

    /// An operand that may stay in memory. It must be the last to be asked for, as its address may need a register.
    #[inline]
    pub fn anywhere(&mut self, value: Value) -> Place {
        let bank = self.bank_of(value);
        if self.is_folded(value) && !self.shared.contains(&value) {
            return self.address(value);
        }
        let is_worth_loading = !self.dies(value) && self.banks[bank].free.count_ones() > 1;
        let is_converted = matches!(self.nodes[value as usize].kind, Kind::Input(load) if load != Load::Lanes);
        if self.is_in_memory(value) && !is_worth_loading && !is_converted {
            self.address(value)
        } else {
            self.in_registers(value).into()
        }
    }

    /// Registers that an instruction may overwrite, with a copy of the value in them, for the result.
    pub fn overwritable(&mut self, value: Value, result: Value) -> Registers {
        let (from, bank) = (self.states[value as usize].group, 0);
        if self.is_held(value) && self.dies(value) {
            self.banks[bank].holders[from as usize] = result;
            self.states[result as usize].group = from;
            self.banks[bank].pinned |= 1 << from;
            return self.group(bank, from);
        }
        if self.is_held(value) {
            self.banks[bank].pinned |= 1 << from;
        }
        let registers = self.define(result);
        if self.is_held(value) {
            self.repeat(Opcode::Load, registers, Registers::UNUSED, self.group(bank, from).into(), 0);
            self.banks[bank].pinned &= !(1 << from);
        } else {
            self.load(registers, value);
        }
        self.banks[bank].pinned |= 1 << self.states[result as usize].group;
        registers
    }

    /// Frees what the operands that die hold. Each vector is read before its result is written, so the
    /// result may then take the registers of any of them.
    #[inline]
    pub fn release(&mut self, operands: &[Value]) {
        for &value in operands {
            if self.dies(value) {
                let (bank, state) = (self.bank_of(value), &mut self.states[value as usize]);
                let (bank, group) = (&mut self.banks[bank], std::mem::replace(&mut state.group, NOWHERE));
                if group != NOWHERE && bank.holders[group as usize] == value {
                    bank.free |= 1 << group;
                }
            }
        }
        (self.banks[0].pinned, self.banks[1].pinned) = (0, 0);
    }

    /// Once the instruction is written, the spill slots of the operands that die can be used again.
    #[inline]
    pub fn retire(&mut self, operands: &[Value]) {
        for &value in operands {
            let state = &mut self.states[value as usize];
            if state.next_use == NONE && state.home != NONE && self.nodes[value as usize].arity > 0 {
                self.free_spills.push(std::mem::replace(&mut state.home, NONE));
            }
        }
    }

    /// Gives a value registers of its own.
    #[inline]
    pub fn define(&mut self, value: Value) -> Registers {
        let bank = self.bank_of(value);
        let group = match self.banks[bank].free {
            0 => self.evict(bank),
            free => free.trailing_zeros() as u8,
        };
        self.banks[bank].free &= !(1 << group);
        self.banks[bank].holders[group as usize] = value;
        self.states[value as usize].group = group;
        self.group(bank, group)
    }

    fn evict(&mut self, bank: usize) -> u8 {
        let Bank { holders, all, pinned, .. } = self.banks[bank];
        let candidates = (0..all.count_ones() as u8).filter(|group| pinned >> group & 1 == 0);
        // One that has no next use is an operand of the instruction in hand, and wraps around to last.
        let next_use = |&group: &u8| self.states[holders[group as usize] as usize].next_use.wrapping_add(1);
        let group = candidates.max_by_key(next_use).expect("no instruction needs every group");
        let value = holders[group as usize];
        self.states[value as usize].group = NOWHERE;
        if self.nodes[value as usize].arity > 0 && self.states[value as usize].home == NONE {
            let slot = self.free_spills.pop().unwrap_or(self.spills);
            (self.states[value as usize].home, self.spills) = (slot, self.spills.max(slot + 1));
            let (opcode, address) = ([Opcode::Store, Opcode::MaskStore][bank], self.address(value));
            self.repeat(opcode, self.group(bank, group), Registers::UNUSED, address, 0);
        }
        group
    }

    fn load(&mut self, to: Registers, value: Value) {
        if let Kind::Input(load) = self.nodes[value as usize].kind {
            let from = self.address(value);
            return (0..self.vectors).for_each(|vector| self.assembler.load(load, to.of(vector), from.of(vector)));
        }
        // A move between registers costs less than a broadcast for each vector.
        let from =
            if self.states[value as usize].is_uniform { self.broadcast(value).into() } else { self.address(value) };
        self.repeat([Opcode::Load, Opcode::MaskLoad][self.bank_of(value)], to, Registers::UNUSED, from, 0);
    }

    fn fill(&mut self, register: u8, uniform: Value) {
        let address = self.address(uniform).first;
        self.assembler.vector(Instruction::new(Opcode::Broadcast, register, 0, address));
    }

    fn broadcast(&mut self, value: Value) -> Registers {
        if self.states[value as usize].residence != NOWHERE {
            return Registers::one(self.states[value as usize].residence);
        }
        let found = self.shared.iter().position(|&held| held == value);
        let turn = found.unwrap_or(self.older_shared);
        let register = self.assembler.target.registers() - self.passing + turn as u8;
        if found.is_none() {
            self.fill(register, value);
        }
        (self.shared[turn], self.older_shared) = (value, usize::from(self.passing) - 1 - turn);
        Registers::one(register)
    }

    /// Of a leaf, or of a value that was spilled.
    pub fn address(&mut self, value: Value) -> Place {
        let (node, home, target) =
            (&self.nodes[value as usize], self.states[value as usize].home, self.assembler.target);
        let (index, step) = (node.operands[0], target.vector_bytes() as u8);
        match node.kind {
            Kind::Constant => Place { first: Rm::Code(home), step: 0 },
            Kind::Parameter => {
                Place { first: Rm::Based(UNIFORMS, (index as usize * target.precision.bytes()) as i32), step: 0 }
            }
            Kind::Restore => self.saved(index),
            Kind::Input(_) => self.columns.place(self.assembler, node),
            _ => Place { first: Rm::Based(Gpr::RSP, (home * u32::from(self.vectors) * u32::from(step)) as i32), step },
        }
    }

    pub fn saved(&self, slot: u32) -> Place {
        let first = Rm::Indexed(
            SAVED,
            SAMPLE,
            self.assembler.target.precision.bytes() as u8,
            self.slots.offset(slot as usize) as i32,
        );
        Place { first, step: self.assembler.target.vector_bytes() as u8 }
    }
}
