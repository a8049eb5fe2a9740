//! The triangle of a tall matrix's QR, a leaf at a time. `Q` is never formed.

use super::cholesky::Symmetric;

/// Modified Gram–Schmidt, whose triangle is as precise as Householder's. It uses the columns up, and writes `Rᵀ` row
/// after row.
#[inline(always)]
pub fn triangle(columns: &mut [f64], count: usize, lower: &mut [f64]) {
    let (len, mut rest) = (columns.len() / count, columns);
    for pivot in 0..count {
        let (own, later) = rest.split_at_mut(len);
        let square = dot(own, own);
        let (length, reciprocal) = (square.sqrt(), if square < f64::MIN_POSITIVE { 0.0 } else { square.recip() });
        lower[Symmetric::position(pivot, pivot)] = length;
        for (other, row) in later.chunks_exact_mut(len).zip(pivot + 1..) {
            let share = dot(own, other) * reciprocal;
            lower[Symmetric::position(row, pivot)] = share * length;
            other.iter_mut().zip(&*own).for_each(|(other, own)| *other -= share * own);
        }
        rest = later;
    }
}

/// In a fixed number of lanes, so that it is vector code with the same bits on every CPU.
#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest), mut lanes) = (a.as_chunks::<16>(), b.as_chunks::<16>(), [0.0; 16]);
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    crate::engine::sum::across(lanes, |a, b| a + b) + super::cholesky::dot(a_rest, b_rest)
}

/// Makes `total` the triangle of both matrices, one above the other, by Givens' rotations.
pub fn merge(total: &mut [f64], other: &[f64], count: usize) {
    let mut row = vec![0.0; count];
    for first in 0..count {
        (first..count).for_each(|column| row[column] = other[Symmetric::position(column, first)]);
        for pivot in first..count {
            let (own, new) = (total[Symmetric::position(pivot, pivot)], row[pivot]);
            if new != 0.0 {
                let length = own.hypot(new);
                let (cos, sin) = (own / length, new / length);
                for (column, entry) in row.iter_mut().enumerate().skip(pivot) {
                    let kept = &mut total[Symmetric::position(column, pivot)];
                    (*kept, *entry) = (cos * *kept + sin * *entry, cos * *entry - sin * *kept);
                }
            }
        }
    }
}
