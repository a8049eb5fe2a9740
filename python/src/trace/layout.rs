//! Shapes and strides, with NumPy's rules for broadcasting and for a result's order in memory.

use smallvec::SmallVec;

pub type Shape = SmallVec<[usize; 4]>;

/// The strides of stored numbers are in bytes. Those of a pending value only say how its axes will be ordered.
#[derive(Default, PartialEq)]
pub struct Layout {
    pub shape: Shape,
    pub strides: SmallVec<[isize; 4]>,
}

impl Clone for Layout {
    /// The derived one would push item by item, at a cost that each traced operation would feel.
    fn clone(&self) -> Self {
        Self::new(&self.shape, &self.strides)
    }
}

impl Layout {
    pub fn new(shape: &[usize], strides: &[isize]) -> Self {
        Self { shape: Shape::from_slice(shape), strides: SmallVec::from_slice(strides) }
    }

    /// Adjacent numbers, whose axes lie in this order from the slowest.
    pub fn dense(shape: &[usize], order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let (mut strides, mut stride) = (SmallVec::from_elem(0, shape.len()), 1_isize);
        for axis in order.rev() {
            strides[axis] = stride;
            stride = stride.saturating_mul(shape[axis] as isize);
        }
        Self { shape: Shape::from_slice(shape), strides }
    }

    pub fn row_major(shape: &[usize]) -> Self {
        Self::dense(shape, 0..shape.len())
    }

    /// That of a ufunc's result. There is none if the shapes do not broadcast.
    pub fn of_result<'a>(operands: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        let mut arrays = operands.clone().filter(|operand| operand.rank() > 0);
        if let Some(first) = arrays.next().filter(|first| !first.strides.contains(&0))
            && arrays.all(|other| other.shape == first.shape && (first.rank() == 1 || other.strides == first.strides))
        {
            return Some(first.clone());
        }
        let rank = operands.clone().map(Self::rank).max()?;
        let mut shape = Shape::from_elem(1, rank);
        for operand in operands.clone() {
            for (common, &len) in shape.iter_mut().rev().zip(operand.shape.iter().rev()) {
                match (*common, len) {
                    (1, _) => *common = len,
                    _ if len == 1 || len == *common => {}
                    _ => return None,
                }
            }
        }
        if rank < 2 {
            return Some(Self::row_major(&shape));
        }
        // An axis moves inside another only if every operand that varies along both has it there.
        let is_inside = |axis: usize, other: usize| {
            let strides = operands.clone().map(|one| [axis, other].map(|axis| one.stride(axis, rank).unsigned_abs()));
            strides.filter(|pair| !pair.contains(&0)).map(|[own, theirs]| own < theirs).reduce(|all, one| all && one)
        };
        let mut order = Shape::new();
        for axis in (0..rank).rev() {
            let verdicts =
                order.iter().enumerate().filter_map(|(place, &other)| Some((place, is_inside(axis, other)?)));
            let passed = verdicts.take_while(|&(_, is_inside)| is_inside).last();
            order.insert(passed.map_or(0, |(place, _)| place + 1), axis);
        }
        Some(Self::dense(&shape, order.into_iter()))
    }

    /// That of a copy which keeps the order of the axes.
    pub fn of_copy(&self) -> Self {
        if self.rank() < 2 {
            return Self::row_major(&self.shape);
        }
        Self::dense(&self.shape, self.order().into_iter())
    }

    /// The axes, from the slowest.
    pub fn order(&self) -> Shape {
        let mut order = Shape::from_iter(0..self.rank());
        order.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis].unsigned_abs()));
        order
    }

    pub fn has_row_major_order(&self) -> bool {
        self.order().into_iter().filter(|&axis| self.shape[axis] > 1).is_sorted()
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn samples(&self) -> usize {
        self.shape.iter().fold(1, |count, &len| count.saturating_mul(len))
    }

    /// Its stride along an axis of a shape with `rank` axes that it broadcasts to.
    pub fn stride(&self, axis: usize, rank: usize) -> isize {
        let own = (axis + self.rank()).checked_sub(rank);
        own.filter(|&own| self.shape[own] > 1).map_or(0, |own| self.strides[own])
    }

    pub fn broadcasts_to(&self, shape: &[usize]) -> bool {
        let fits = |(&own, &len): (&usize, &usize)| own == 1 || own == len;
        self.rank() <= shape.len() && self.shape.iter().rev().zip(shape.iter().rev()).all(fits)
    }
}
