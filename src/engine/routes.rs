//! How each array gets to the code, or back from it. That is settled once for all the tiles of a sweep.

use std::ops::Range;

use super::operand::Strided;
use super::region::Grid;
use super::sink::Sink;
use super::{Direction, Dtype, Format, Interface};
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
    /// That of the first, if the code converts them itself. They then take their route only in a tile that is padded.
    pub format: Option<Format>,
}

/// Lists a sweep's formats as a tile does.
#[inline(always)]
pub fn list_formats(counts: [usize; 2], groups: [&[Group]; 2], formats: &mut Vec<Format>) {
    formats.clear();
    for (groups, first) in groups.into_iter().zip([0, counts[0]]) {
        for (start, format) in groups.iter().filter_map(|group| Some((first + group.operands.start, group.format?))) {
            formats.resize(counts[0] + counts[1], Format::Lanes);
            formats[start] = format;
            if format == Format::Even {
                formats[start + 1] = Format::Odd;
            }
        }
    }
}

pub struct Router<'a> {
    pub interface: &'a Interface,
    pub grid: &'a Grid<'a>,
}

/// Each plan gives the number of columns that are used in place.
impl Router<'_> {
    #[inline(always)]
    pub fn plan_inputs<T: Real>(&self, inputs: &[impl Strided], groups: &mut Vec<Group>) -> usize {
        let used = &self.interface.inputs;
        self.plan::<T>(inputs, used.len(), |position| used[position], |_| true, Some(Direction::Load), groups)
    }

    #[inline(always)]
    pub fn plan_outputs<T: Real>(&self, sink: &Sink<T, impl Strided>, groups: &mut Vec<Group>) -> usize {
        let &Sink::Store { outputs, is_aliased } = sink else {
            groups.clear();
            return 0;
        };
        assert_eq!(outputs.len(), self.interface.outputs);
        let allows = |route| route == Route::Pair || matches!(route, Route::InPlace(_) if !is_aliased);
        self.plan::<T>(outputs, outputs.len(), |used| used, allows, (!is_aliased).then_some(Direction::Store), groups)
    }

    /// For so many of the operands, which `index_of` gives in ascending order. Without a direction, the code may convert
    /// none of them.
    #[inline(always)]
    fn plan<T: Real>(
        &self,
        operands: &[impl Strided],
        count: usize,
        index_of: impl Fn(usize) -> usize,
        allows: impl Fn(Route) -> bool,
        direction: Option<Direction>,
        groups: &mut Vec<Group>,
    ) -> usize {
        groups.clear();
        let (mut first, mut taken, mut in_place) = (0, 0, 0);
        while first < count {
            let index = index_of(first);
            let found = self.quick_route::<T>(operands, index, taken).filter(|&(_, route)| allows(route));
            let (own, route) = found.unwrap_or((index..index + 1, Route::Alone));
            let end = (first + 1..count).find(|&used| index_of(used) >= own.end).unwrap_or(count);
            let format = direction.and_then(|direction| self.format::<T>(&operands[own.start], route, direction));
            if format.is_some() || matches!(route, Route::InPlace(_)) {
                in_place += end - first;
            }
            taken = own.end;
            groups.push(Group { operands: own, used: first..end, route, format });
            first = end;
        }
        in_place
    }

    /// That of a group's first operand, if the code can spare it its route.
    #[inline(always)]
    fn format<T: Real>(&self, operand: &impl Strided, route: Route, direction: Direction) -> Option<Format> {
        let (takes, dtype) = (self.interface.formats?, operand.dtype());
        let format = match route {
            Route::Pair if operand.is_of::<T>() => Format::Even,
            Route::Alone if !dtype.is_lane_of::<T>() && operand.even_stride(self.grid)? == dtype.bytes() as isize => {
                Format::Converted(dtype)
            }
            _ => return None,
        };
        takes(format, direction).then_some(format)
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
