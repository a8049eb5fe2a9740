//! Orders a loop's instructions so that independent chains overlap.
//!
//! A CPU looks only so far ahead, which is less than one long function, and no JIT here changes the
//! order that it is given.

/// An instruction, in a list where operands come before their uses.
pub trait Schedulable {
    /// Their positions in the list.
    fn operands(&self) -> impl Iterator<Item = usize>;
    fn timing(&self) -> Timing;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// It goes just before its first use, and is dropped if it has none.
    Lazy,
    Quick,
    Float,
    Division,
}

#[derive(Clone, Copy)]
pub struct Pace {
    /// The instructions that can start while one float operation is under way.
    pub float_latency: usize,
    /// How many turns before the latest one an instruction may take. Without a limit, the terms of a
    /// long sum would all be computed early, and wait in memory.
    pub reach: usize,
}

/// In one pass, each instruction takes the first free turn at which its operands are ready. So no
/// more chains are open than it takes to fill the waits, which spares registers.
pub fn interleave(list: &[impl Schedulable], pace: Pace) -> Vec<u32> {
    let (mut ready_at, mut turns) = (Vec::with_capacity(list.len()), Turns::default());
    for (index, item) in list.iter().enumerate() {
        let ready = item.operands().fold(0, |ready, operand| ready.max(ready_at[operand]));
        let latency = match item.timing() {
            Timing::Lazy => 0,
            Timing::Quick => 1,
            Timing::Float => pace.float_latency,
            Timing::Division => 5 * pace.float_latency,
        };
        let earliest = ready.max(turns.holders.len().saturating_sub(pace.reach));
        ready_at.push(if latency == 0 { ready } else { turns.take(earliest, index as u32) + latency });
    }
    let mut order = Order { placed: Vec::with_capacity(list.len()), is_placed: vec![false; list.len()] };
    turns.holders.iter().filter(|&&index| index != FREE).for_each(|&index| order.place(list, index as usize));
    order.placed
}

const FREE: u32 = u32::MAX;

#[derive(Default)]
struct Turns {
    holders: Vec<u32>,
    /// A bit for each turn, to find a free one quickly.
    taken: Vec<u64>,
}

impl Turns {
    fn take(&mut self, earliest: usize, holder: u32) -> usize {
        let mut turn = earliest;
        while let Some(word) = self.taken.get(turn / 64)
            && word >> (turn % 64) & 1 == 1
        {
            turn += (word >> (turn % 64)).trailing_ones() as usize;
        }
        if turn >= self.holders.len() {
            self.holders.resize(turn + 1, FREE);
            self.taken.resize(turn / 64 + 1, 0);
        }
        self.holders[turn] = holder;
        self.taken[turn / 64] |= 1 << (turn % 64);
        turn
    }
}

struct Order {
    placed: Vec<u32>,
    is_placed: Vec<bool>,
}

impl Order {
    /// Of its operands, only lazy ones may be unplaced.
    fn place(&mut self, list: &[impl Schedulable], index: usize) {
        for operand in list[index].operands() {
            if !self.is_placed[operand] {
                self.place(list, operand);
            }
        }
        self.is_placed[index] = true;
        self.placed.push(index as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A leaf if it has no operands.
    impl Schedulable for Vec<usize> {
        fn operands(&self) -> impl Iterator<Item = usize> {
            self.iter().copied()
        }

        fn timing(&self) -> Timing {
            if self.is_empty() { Timing::Lazy } else { Timing::Float }
        }
    }

    #[test]
    fn a_second_chain_fills_the_waits_of_the_first_and_a_third_is_not_opened() {
        let chain = |k: usize| [vec![], vec![4 * k], vec![4 * k + 1], vec![4 * k + 2]];
        let list: Vec<_> = (0..3).flat_map(chain).collect();
        assert_eq!(interleave(&list, Pace { float_latency: 2, reach: 128 }), [0, 1, 4, 5, 2, 6, 3, 7, 8, 9, 10, 11]);
    }

    #[test]
    fn the_inputs_of_a_sum_are_loaded_as_it_goes() {
        let term = |k: usize| [vec![], vec![2 * k - 2, 2 * k - 1]];
        let list: Vec<_> = [vec![]].into_iter().chain((1..40).flat_map(term)).collect();
        assert!(interleave(&list, Pace { float_latency: 4, reach: 128 }).into_iter().eq(0..79));
    }
}
