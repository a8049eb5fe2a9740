//! Orders a loop's steps so that independent chains overlap.
//!
//! A CPU looks only so far ahead, which is less than one long function, and both JITs keep the order
//! that they are given.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use smallvec::SmallVec;

use crate::math::trace::{Arithmetic, Step, Value};

/// How far ahead a step may be taken from: about two long functions. Without a limit, the terms of a
/// long sum would all be computed early, and wait in memory.
const REACH: usize = 128;

/// List scheduling, where `float_latency` steps can start while one float operation is under way.
///
/// Of the steps whose operands would be ready, the earliest goes next. So no more chains are open
/// than it takes to fill the waits, which spares registers. A leaf goes just before its first use.
pub fn interleave(steps: &[Step], float_latency: usize) -> Vec<Step> {
    let mut users = vec![SmallVec::<[usize; 2]>::new(); steps.len()];
    let mut missing = vec![0; steps.len()];
    for (index, mut step) in steps.iter().copied().enumerate() {
        for operand in step.operands_mut().into_iter().filter(|operand| !is_leaf(steps[operand.index()])) {
            users[operand.index()].push(index);
            missing[index] += 1;
        }
    }
    let mut remaining = (0..steps.len()).filter(|&index| !is_leaf(steps[index])).peekable();
    let mut ready: BinaryHeap<_> = remaining.clone().filter(|&index| missing[index] == 0).map(Reverse).collect();
    let (mut waiting, mut ready_at, mut now) = (BinaryHeap::new(), vec![0; steps.len()], 0);
    let mut order = Order { steps, moved: vec![None; steps.len()], placed: Vec::with_capacity(steps.len()) };
    while let Some(&oldest) = remaining.peek() {
        while let Some(&Reverse((time, index))) = waiting.peek()
            && time <= now
        {
            waiting.pop();
            ready.push(Reverse(index));
        }
        let Some(Reverse(index)) = ready.peek_mut().filter(|next| next.0 < oldest + REACH).map(PeekMut::pop) else {
            now += 1;
            continue;
        };
        order.place(index);
        while remaining.next_if(|&index| order.moved[index].is_some()).is_some() {}
        let latency = latency(steps[index], float_latency);
        for &user in &users[index] {
            ready_at[user] = ready_at[user].max(now + latency);
            missing[user] -= 1;
            if missing[user] == 0 {
                waiting.push(Reverse((ready_at[user], user)));
            }
        }
        now += latency.min(1);
    }
    order.placed
}

struct Order<'a> {
    steps: &'a [Step],
    /// Where each step is among those placed.
    moved: Vec<Option<Value>>,
    placed: Vec<Step>,
}

impl Order<'_> {
    /// Of its operands, only leaves may be unplaced.
    fn place(&mut self, index: usize) -> Value {
        let mut step = self.steps[index];
        for operand in step.operands_mut() {
            *operand = self.moved[operand.index()].unwrap_or_else(|| self.place(operand.index()));
        }
        self.placed.push(step);
        *self.moved[index].insert(Value::new(self.placed.len() - 1))
    }
}

fn is_leaf(step: Step) -> bool {
    matches!(step, Step::Input(_) | Step::Parameter(_) | Step::Float(_) | Step::Int(_))
}

/// Zero for a step that needs no vector unit, or usually merges into another.
fn latency(step: Step, float: usize) -> usize {
    match step {
        Step::Arithmetic(Arithmetic::Div, ..) | Step::Sqrt(_) => 5 * float,
        Step::Arithmetic(..) | Step::MulAdd(_) | Step::ExactMulAdd(_) | Step::Compare(..) | Step::Round(..) => float,
        Step::Scale(..) | Step::Mantissa(_) | Step::Exponent(_) | Step::IntToFloat(_) => float,
        Step::Integer(..) | Step::IntLess(..) | Step::Select { .. } => 1,
        Step::ShiftLeft(..) | Step::ShiftRight(..) | Step::ShiftRightUnsigned(..) => 1,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_chain_fills_the_waits_of_the_first_and_a_third_is_not_opened() {
        let square = |index| Step::Arithmetic(Arithmetic::Mul, Value::new(index), Value::new(index));
        let chain = |k: usize| [Step::Input(k), square(4 * k), square(4 * k + 1), square(4 * k + 2)];
        let steps: Vec<_> = (0..3).flat_map(chain).collect();
        let two_chains =
            [Step::Input(0), square(0), Step::Input(1), square(2), square(1), square(3), square(4), square(5)];
        assert_eq!(interleave(&steps, 2)[..8], two_chains);
    }

    #[test]
    fn the_inputs_of_a_sum_are_loaded_as_it_goes() {
        let term =
            |k| [Step::Input(k), Step::Arithmetic(Arithmetic::Add, Value::new(2 * k - 2), Value::new(2 * k - 1))];
        let steps: Vec<_> = [Step::Input(0)].into_iter().chain((1..40).flat_map(term)).collect();
        assert_eq!(interleave(&steps, 4), steps);
    }
}
