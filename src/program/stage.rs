//! Splits straight-line code by the axes that each value varies along, so that each is computed only as often as
//! it changes. No operation is altered, and so no bit is.

use super::{Graph, Instruction, Program, Term};
use crate::list::Id;
use crate::math::Precision;

/// A set of axes, as one bit each.
pub type Axes = u64;

/// What code reads from outside.
#[derive(Clone, Copy)]
pub enum Read {
    Input(usize),
    Parameter(usize),
}

/// A term of a graph, or an instruction of a program.
pub trait Item: Copy {
    fn operands(&mut self) -> Option<&mut [Id<Self>; 3]>;
    fn read(self) -> Option<Read>;
    fn reading(read: Read) -> Self;
    /// Whether it must stay in the last stage.
    fn is_pinned(self) -> bool;
}

macro_rules! item {
    ($($type:ty: $is_pinned:expr;)*) => {$(
        impl Item for $type {
            fn is_pinned(self) -> bool {
                $is_pinned(self)
            }

            fn operands(&mut self) -> Option<&mut [Id<Self>; 3]> {
                if let Self::Apply(_, operands) = self { Some(operands) } else { None }
            }

            fn read(self) -> Option<Read> {
                match self {
                    Self::Input(index) => Some(Read::Input(index)),
                    Self::Parameter(index) => Some(Read::Parameter(index)),
                    _ => None,
                }
            }

            fn reading(read: Read) -> Self {
                match read {
                    Read::Input(index) => Self::Input(index),
                    Read::Parameter(index) => Self::Parameter(index),
                }
            }
        }
    )*};
}
// A graph's early stages may be lowered in another precision, and an integer's lane does not convert as a float does.
item! {
    Term: |term| matches!(term, Term::Integer(_)) || matches!(term, Term::Apply(function, _) if function.is_on_integers());
    Instruction: |_| false;
}

/// The work that varies along exactly these axes.
///
/// Its inputs are *slots*: the variables, then the parameters, then the outputs of each earlier stage.
#[derive(Clone)]
pub struct Stage<I> {
    pub axes: Axes,
    pub items: Vec<I>,
    pub outputs: Vec<Id<I>>,
}

impl<I: Item> Stage<I> {
    /// All of the code as one stage. It has so many variables.
    fn whole(items: &[I], outputs: &[Id<I>], variables: usize, axes: Axes) -> Self {
        let in_slots = |&item: &I| match item.read() {
            Some(Read::Parameter(index)) => I::reading(Read::Input(variables + index)),
            _ => item,
        };
        Self { axes, items: items.iter().map(in_slots).collect(), outputs: outputs.to_vec() }
    }

    /// The slots that it reads, in ascending order.
    pub fn slots(&self) -> Vec<usize> {
        let mut slots: Vec<_> = self.items.iter().filter_map(|&item| slot(item)).collect();
        slots.sort_unstable();
        slots
    }

    /// With each slot read from the place that is given for it.
    pub fn bound(mut self, place: impl Fn(usize) -> Read) -> Self {
        for item in &mut self.items {
            *item = slot(*item).map_or(*item, |slot| I::reading(place(slot)));
        }
        self
    }

    /// Gives the stages before the last, each after those that it reads, and then the last, which has these outputs.
    /// `slots` says what each slot varies along, and is extended by the new ones.
    pub fn split(&self, slots: &mut Vec<Axes>) -> (Vec<Self>, Self) {
        let varies = self.variation(slots);
        let is_work = |index: usize| { self.items[index] }.operands().is_some();
        let mut is_passed_on = vec![false; self.items.len()];
        self.outputs.iter().for_each(|output| is_passed_on[output.index()] = varies[output.index()] != self.axes);
        for (mut item, &own) in self.items.iter().copied().zip(&varies) {
            for operand in item.operands().into_iter().flatten() {
                is_passed_on[operand.index()] |= varies[operand.index()] != own;
            }
        }
        // A stage reads only those with fewer axes. The sort is stable, so operands stay before their uses.
        let mut work: Vec<_> = (0..self.items.len()).filter(|&index| is_work(index)).collect();
        work.sort_by_key(|&index| (varies[index].count_ones(), varies[index]));
        let (early, late) = work.split_at(work.partition_point(|&index| varies[index] != self.axes));

        let mut copier = Copier { sources: self.items.clone(), copies: vec![None; self.items.len()], stage: 0 };
        let mut stages = Vec::new();
        for members in early.chunk_by(|&a, &b| varies[a] == varies[b]) {
            let passed_on = || members.iter().copied().filter(|&index| is_passed_on[index]);
            let stage = copier.stage(varies[members[0]], members, passed_on());
            for index in passed_on() {
                copier.sources[index] = I::reading(Read::Input(slots.len()));
                slots.push(stage.axes);
            }
            stages.push(stage);
        }
        (stages, copier.stage(self.axes, late, self.outputs.iter().map(|output| output.index())))
    }

    fn variation(&self, slots: &[Axes]) -> Vec<Axes> {
        let mut varies: Vec<Axes> = Vec::with_capacity(self.items.len());
        for mut item in self.items.iter().copied() {
            let own = if item.is_pinned() { self.axes } else { slot(item).map_or(0, |slot| slots[slot]) };
            varies.push(item.operands().into_iter().flatten().fold(own, |all, id| all | varies[id.index()]));
        }
        varies
    }
}

fn slot(item: impl Item) -> Option<usize> {
    if let Some(Read::Input(slot)) = item.read() { Some(slot) } else { None }
}

/// Copies items into one stage after another.
struct Copier<I> {
    /// What a stage holds for each item: at first the item, and once that is passed on, its slot.
    sources: Vec<I>,
    /// The latest copy of each item, with the number of its stage.
    copies: Vec<Option<(usize, Id<I>)>>,
    stage: usize,
}

impl<I: Item> Copier<I> {
    fn stage(&mut self, axes: Axes, members: &[usize], outputs: impl Iterator<Item = usize>) -> Stage<I> {
        self.stage += 1;
        let mut items = Vec::with_capacity(2 * members.len());
        for &member in members {
            let mut item = self.sources[member];
            item.operands().into_iter().flatten().for_each(|id| *id = self.copy(id.index(), &mut items));
            self.copies[member] = Some((self.stage, Id::new(items.len())));
            items.push(item);
        }
        let outputs = outputs.map(|index| self.copy(index, &mut items)).collect();
        Stage { axes, items, outputs }
    }

    /// What is not in the stage yet is a constant or a slot, and is added where it is first needed.
    fn copy(&mut self, index: usize, items: &mut Vec<I>) -> Id<I> {
        match self.copies[index] {
            Some((stage, id)) if stage == self.stage => id,
            _ => {
                items.push(self.sources[index]);
                self.copies[index].insert((self.stage, Id::new(items.len() - 1))).1
            }
        }
    }
}

impl Stage<Term> {
    pub fn into_graph(self) -> Graph {
        Graph { terms: self.items, outputs: self.outputs }
    }
}

impl Stage<Instruction> {
    pub fn into_program(self, precision: Precision) -> Program {
        Program { precision, instructions: self.items, outputs: self.outputs }
    }
}

impl Graph {
    pub fn as_stage(&self, variables: usize, axes: Axes) -> Stage<Term> {
        Stage::whole(&self.terms, &self.outputs, variables, axes)
    }
}

impl Program {
    pub fn as_stage(&self, variables: usize, axes: Axes) -> Stage<Instruction> {
        Stage::whole(&self.instructions, &self.outputs, variables, axes)
    }

    /// If some work depends on no variable: that, and the rest, which takes its results as further parameters.
    pub fn hoisted(&self, variables: usize, parameters: usize) -> Option<[Self; 2]> {
        let mut slots = [vec![1; variables], vec![0; parameters]].concat();
        let (mut early, rest) = self.as_stage(variables, 1).split(&mut slots);
        let place = |slot: usize| slot.checked_sub(variables).map_or(Read::Input(slot), Read::Parameter);
        Some([early.pop()?, rest].map(|stage| stage.bound(place).into_program(self.precision)))
    }
}
