//! How each array gets to the code, or back from it. That is settled once for all the tiles of a sweep.

use std::ops::Range;

use super::operand::Strided;
use super::region::Grid;
use super::sink::Sink;
use super::{Dtype, Interface};
use crate::math::Real;

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// The code uses the array itself, as a column of this stride.
    InPlace(isize),
    /// It is converted, into its slot or out of it.
    Alone,
    /// Two arrays whose floats alternate, as the parts of complex numbers do, are moved together.
    Pair,
    /// The columns of a row-major matrix, whose rows are so many floats apart, are transposed.
    Rows(isize),
}

/// Adjacent operands that take one route together.
pub struct Group {
    pub operands: Range<usize>,
    /// Those of them that the code uses, by their positions among all that it uses.
    pub used: Range<usize>,
    pub route: Route,
}

pub struct Router<'a> {
    pub interface: &'a Interface,
    pub grid: &'a Grid<'a>,
}

/// Each plan gives the number of columns that are used in place.
impl Router<'_> {
    #[inline(always)]
    pub fn plan_inputs<T: Real>(&self, inputs: &[impl Strided], groups: &mut Vec<Group>) -> usize {
        self.plan::<T>(inputs, self.interface.inputs.len(), |used| self.interface.inputs[used], |_| true, groups)
    }

    #[inline(always)]
    pub fn plan_outputs<T: Real>(&self, sink: &Sink<T, impl Strided>, groups: &mut Vec<Group>) -> usize {
        let &Sink::Store { outputs, is_aliased } = sink else {
            groups.clear();
            return 0;
        };
        assert_eq!(outputs.len(), self.interface.outputs);
        let allows = |route| route == Route::Pair || matches!(route, Route::InPlace(_) if !is_aliased);
        self.plan::<T>(outputs, outputs.len(), |used| used, allows, groups)
    }

    /// For so many of the operands, which `index_of` gives in ascending order.
    #[inline(always)]
    fn plan<T: Real>(
        &self,
        operands: &[impl Strided],
        count: usize,
        index_of: impl Fn(usize) -> usize,
        allows: impl Fn(Route) -> bool,
        groups: &mut Vec<Group>,
    ) -> usize {
        groups.clear();
        let (mut first, mut taken, mut in_place) = (0, 0, 0);
        while first < count {
            let index = index_of(first);
            let found = self.quick_route::<T>(operands, index, taken).filter(|&(_, route)| allows(route));
            let (operands, route) = found.unwrap_or((index..index + 1, Route::Alone));
            let end = (first + 1..count).find(|&used| index_of(used) >= operands.end).unwrap_or(count);
            in_place += usize::from(matches!(route, Route::InPlace(_)));
            taken = operands.end;
            groups.push(Group { operands, used: first..end, route });
            first = end;
        }
        in_place
    }

    /// For an operand and those that share its route, of which none lies before `free`.
    #[inline(always)]
    fn quick_route<T: Real>(
        &self,
        operands: &[impl Strided],
        index: usize,
        free: usize,
    ) -> Option<(Range<usize>, Route)> {
        let operand = &operands[index];
        let stride = operand.even_stride(self.grid)?;
        if let Some(stride) = operand.in_place::<T>(stride, self.interface) {
            return Some((index..index + 1, Route::InPlace(stride)));
        }
        let dtype = operand.dtype();
        let is_float = dtype == Dtype::of::<f32>() || dtype == Dtype::of::<f64>();
        let bytes = (is_float || dtype.is_lane_of::<T>()).then(|| dtype.bytes())?;
        let follows = |next: usize| operands[next].follows(&operands[next - 1], bytes);
        let (mut columns, fits) = (index..index + 1, |width: usize| width * bytes <= stride.unsigned_abs());
        while columns.start > free && fits(columns.len() + 1) && follows(columns.start) {
            columns.start -= 1;
        }
        while columns.end < operands.len() && fits(columns.len() + 1) && follows(columns.end) {
            columns.end += 1;
        }
        // The transposer reads four floats of a row, which is too many for a narrow matrix with gaps.
        let route = match (columns.len(), stride == (columns.len() * bytes) as isize) {
            (2, true) => Route::Pair,
            (3, true) | (4.., _) if operand.is_of::<T>() => Route::Rows(stride / size_of::<T>() as isize),
            _ => return None,
        };
        Some((columns, route))
    }
}
