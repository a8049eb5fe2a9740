//! Outputs that share memory with a call's other arrays. Seeing an overlap where there is none only costs a copy.

use super::nest::{Loop, Nest};
use super::operand::Operand;

#[derive(Default)]
pub struct Overlaps {
    /// Whether an output is also an input, or another output.
    pub is_aliased: bool,
    pub among_outputs: bool,
    /// The inputs that an output could change before they are read.
    pub endangered: Vec<usize>,
}

impl Overlaps {
    pub fn find(Nest { loops, inputs, outputs, .. }: &Nest) -> Self {
        let is_shared = |(index, output): (usize, &Operand)| {
            may_overlap_itself(output, loops) || outputs[..index].iter().any(|other| may_overlap(output, other, loops))
        };
        let among_outputs = outputs.iter().enumerate().any(is_shared);
        let mut found = Self { is_aliased: among_outputs, among_outputs, endangered: Vec::new() };
        for (index, input) in inputs.iter().enumerate() {
            let mut sharing = outputs.iter().filter(|output| may_overlap(input, output, loops)).peekable();
            match sharing.peek().is_some() {
                true if !among_outputs && sharing.all(|output| coincide(input, output)) => found.is_aliased = true,
                true => found.endangered.push(index),
                false => {}
            }
        }
        found
    }
}

/// The first byte, and how many follow up to the last, counting only the loops whose strides pass the test.
fn extent(operand: &Operand, loops: &[Loop], counts: impl Fn(usize) -> bool) -> (usize, usize) {
    let (mut first, mut len) = (operand.start.addr(), operand.dtype.bytes());
    for (one, &stride) in loops.iter().zip(&operand.strides).filter(|(_, stride)| counts(stride.unsigned_abs())) {
        let reach = stride.unsigned_abs() * (one.len - 1);
        first -= if stride < 0 { reach } else { 0 };
        len += reach;
    }
    (first, len)
}

fn may_overlap(a: &Operand, b: &Operand, loops: &[Loop]) -> bool {
    let [(first_a, len_a), (first_b, len_b)] = [a, b].map(|operand| extent(operand, loops, |_| true));
    // Different columns of one matrix interleave, but stay apart modulo the length of a row.
    let are_apart_modulo = |period: usize| {
        let [(first_a, len_a), (first_b, len_b)] = [a, b].map(|one| extent(one, loops, |stride| stride % period != 0));
        let gap = (first_b % period + period - first_a % period) % period;
        len_a <= gap && gap + len_b <= period
    };
    let mut periods = a.strides.iter().chain(&b.strides).map(|stride| stride.unsigned_abs()).filter(|&one| one > 0);
    first_a < first_b + len_b && first_b < first_a + len_a && !periods.any(are_apart_modulo)
}

/// Whether two indices may stand for the same memory.
fn may_overlap_itself(operand: &Operand, loops: &[Loop]) -> bool {
    let strides =
        || operand.strides.iter().zip(loops).filter(|(_, one)| one.len > 1).map(|(own, _)| own.unsigned_abs());
    strides().any(|stride| {
        let is_repeated = strides().filter(|&other| other == stride).count() > 1;
        is_repeated || stride < extent(operand, loops, |other| other < stride).1
    })
}

/// Whether each index stands for the same memory in both.
fn coincide(a: &Operand, b: &Operand) -> bool {
    (a.start, a.dtype.bytes(), &a.strides) == (b.start, b.dtype.bytes(), &b.strides)
}
