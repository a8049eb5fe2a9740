//! Whether two arrays of a call may share memory. A wrong yes only costs a copy.

use super::nest::{Loop, Operand};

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

pub fn may_overlap(a: &Operand, b: &Operand, loops: &[Loop]) -> bool {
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
pub fn may_overlap_itself(operand: &Operand, loops: &[Loop]) -> bool {
    let strides =
        || operand.strides.iter().zip(loops).filter(|(_, one)| one.len > 1).map(|(own, _)| own.unsigned_abs());
    strides().any(|stride| {
        let is_repeated = strides().filter(|&other| other == stride).count() > 1;
        is_repeated || stride < extent(operand, loops, |other| other < stride).1
    })
}

/// Whether each index stands for the same memory in both.
pub fn coincide(a: &Operand, b: &Operand) -> bool {
    (a.start, a.dtype.bytes(), &a.strides) == (b.start, b.dtype.bytes(), &b.strides)
}
