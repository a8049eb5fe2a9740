//! The choices for one loop: the order of its nodes, its vectors, and how it divides the registers.

use super::Target;
use super::node::{Kind, NONE, Node, Value};
use crate::codegen::schedule::{self, Pace};

/// An instruction has up to three operands that are not uniform.
const FEWEST_GROUPS: usize = 3;
/// The values that may wait in memory before two vectors do better than four.
const TOLERATED_SPILLS: usize = 3;
/// A longer loop would lose more to the room that addresses take in the cache of decoded instructions.
const MOST_NODES_TO_FOLD: usize = 400;

/// A node in its place, with the positions at which its result and its operands are next read.
#[derive(Clone, Copy)]
pub struct Turn {
    pub value: Value,
    pub first_use: u32,
    pub next_uses: [u32; 3],
}

pub struct Plan {
    pub order: Vec<Turn>,
    /// How many one iteration works on, to fill the time in which each waits for its results.
    pub vectors: u8,
    /// Of as many registers as there are vectors.
    pub groups: u8,
    /// The registers that uniform values pass through.
    pub passing: u8,
    /// Whether each constant is a whole vector in memory, which an instruction can read as it is.
    pub folds_constants: bool,
    /// The uniform values that stay in the registers that are left.
    pub residents: Vec<Value>,
}

impl Plan {
    /// Four vectors if they spill little, and else two, with more chains open at a time.
    pub fn new(nodes: &[Node], target: Target, may_take_four: bool) -> Self {
        let folds_constants = !target.is_avx512 && nodes.len() <= MOST_NODES_TO_FOLD;
        // An instruction has up to two uniform operands besides one that it overwrites, and may fold a constant.
        let is_unfoldable = |node: &Node| match node.kind {
            Kind::Blend => nodes[node.operands[2] as usize].is_uniform(),
            kind => kind == Kind::Parameter,
        };
        let passing = if folds_constants && !nodes.iter().any(is_unfoldable) { 1 } else { 2 };
        let most_groups = |vectors: u8| usize::from((target.registers() - passing) / vectors);
        let attempt =
            |vectors: u8, float_latency, reach| (vectors, Liveness::of(nodes, target, Pace { float_latency, reach }));
        let with_four = may_take_four.then(|| attempt(4, if target.is_avx512 { 2 } else { 1 }, 48));
        let with_four = with_four.filter(|(_, liveness)| liveness.peak <= most_groups(4) + TOLERATED_SPILLS);
        let (vectors, Liveness { order, peak, mut uniforms }) =
            with_four.unwrap_or_else(|| attempt(2, 3, if target.is_avx512 { 128 } else { 80 }));

        let groups = peak.clamp(FEWEST_GROUPS, most_groups(vectors)) as u8;
        let spare = usize::from(target.registers() - passing - groups * vectors);
        if spare < uniforms.len() {
            uniforms.select_nth_unstable_by(spare, |a, b| b.cmp(a));
        }
        let residents = uniforms.iter().take(spare).map(|&(_, value)| value).collect();
        Self { order, vectors, groups, passing, folds_constants, residents }
    }
}

struct Liveness {
    order: Vec<Turn>,
    /// The most values that need vector registers of their own at one time.
    peak: usize,
    /// Each after the number of its uses.
    uniforms: Vec<(u32, Value)>,
}

impl Liveness {
    fn of(nodes: &[Node], target: Target, pace: Pace) -> Self {
        let mut order: Vec<_> = schedule::interleave(nodes, pace)
            .into_iter()
            .map(|value| Turn { value, first_use: NONE, next_uses: [NONE; 3] })
            .collect();
        let takes_group = |node: &Node| usize::from(!(node.is_uniform() || target.is_avx512 && node.gives_mask()));
        // For each value, its next use and the number of those from there on.
        let mut uses = vec![(NONE, 0); nodes.len()];
        let (mut live, mut peak, mut uniforms) = (0, 0, Vec::with_capacity(nodes.len() / 2));
        for (position, Turn { value, first_use, next_uses }) in order.iter_mut().enumerate().rev() {
            let (node, (first, count)) = (&nodes[*value as usize], uses[*value as usize]);
            *first_use = first;
            if node.is_uniform() {
                uniforms.push((count, *value));
            }
            live -= if count > 0 { takes_group(node) } else { 0 };
            next_uses.iter_mut().zip(node.values()).for_each(|(next, &operand)| *next = uses[operand as usize].0);
            for &operand in node.values() {
                let (next, count) = &mut uses[operand as usize];
                live += if *count == 0 { takes_group(&nodes[operand as usize]) } else { 0 };
                (*next, *count) = (position as u32, *count + 1);
            }
            peak = peak.max(live);
        }
        Self { order, peak, uniforms }
    }
}
