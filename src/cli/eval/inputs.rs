//! A block's columns and the scalars, as the floats that a kernel takes.

use anyhow::Result;
use ndarray::{ArrayView1, ShapeBuilder, s};

use crate::cli::flags::Number;
use crate::cli::input::Block;
use crate::math::Precision;
use crate::program::Type;
use crate::{Element, Kernel};

pub struct Scalars<T> {
    /// Each one's value and its rest, and what that rest is.
    all: Vec<([T; 2], Type)>,
    /// The rest of a column that has none.
    zero: T,
}

/// A kernel with all that it reads.
pub struct Bound<'a, T: Element> {
    pub kernel: Kernel<T>,
    pub parameters: Vec<T>,
    pub columns: Vec<ArrayView1<'a, T>>,
}

impl<T: Element> Scalars<T> {
    pub fn new(numbers: &[Number]) -> Self {
        let scalar = |number: &Number| {
            let held = number.imaginary.map(|_| Type::Complex).or(number.rest.map(|_| Type::Split));
            ([number.get(), T::nearest(number.imaginary.or(number.rest).unwrap_or(0.0))], held.unwrap_or(Type::Real))
        };
        Self { all: numbers.iter().map(scalar).collect(), zero: T::default() }
    }

    /// Beside a large whole number, all that is whole in these rows is computed with exactly.
    pub fn bind<'a>(&'a self, kernel: &Kernel<T>, block: &'a Block<T>, rows: usize) -> Result<Bound<'a, T>> {
        let repeated = |value: &'a T| {
            ArrayView1::from_shape((rows,).strides((0,)), std::slice::from_ref(value))
                .expect("one value serves all rows")
        };
        let column = |(variable, rests): (usize, &'a Option<(Type, Vec<T>)>)| {
            let (held, rests) = rests
                .as_ref()
                .map_or((Type::Real, repeated(&self.zero)), |(held, rests)| (*held, rests[..rows].into()));
            ([block.values.slice(s![..rows, variable]), rests], held)
        };
        let scalars = self.all.iter().map(|(parts, held)| (parts.each_ref().map(repeated), *held));
        let mut inputs = Vec::from_iter(block.rests.iter().enumerate().map(column).chain(scalars));

        let is_exact = T::PRECISION == Precision::F64 && inputs.iter().any(|(_, held)| *held == Type::Split);
        for ([values, _], held) in inputs.iter_mut().filter(|(_, held)| *held != Type::Complex) {
            let is_whole = |value: f64| value.is_nan() || (value.fract() == 0.0 && value.abs() <= u64::MAX as f64);
            *held =
                if is_exact && values.iter().all(|&value| is_whole(value.into())) { Type::Split } else { Type::Real };
        }
        let types = Vec::from_iter(inputs.iter().map(|(_, held)| *held));
        Ok(if types.iter().all(|&held| held == Type::Real) {
            let columns = inputs[..block.rests.len()].iter().map(|([values, _], _)| *values).collect();
            Bound {
                kernel: kernel.clone(),
                parameters: self.all.iter().map(|([value, _], _)| *value).collect(),
                columns,
            }
        } else {
            let columns = inputs.into_iter().flat_map(|(parts, held)| parts.into_iter().take(held.slots())).collect();
            Bound { kernel: kernel.for_types(&types)?, parameters: Vec::new(), columns }
        })
    }
}
