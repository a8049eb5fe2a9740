//! The reductions that floats cannot do: those of integers, which wrap, and products of complex numbers.
//!
//! The values are evaluated a slab at a time, and combined in their own type.

use ndarray::{ArrayD, Axis, Slice};
use num_complex::Complex;

use super::arrays::Broadcast;
use super::{Element, Kernel};
use crate::array::{self, Dtype, Number, Reduction, View, ViewMut};
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::program::Kind;

/// It fits the second-level cache.
const SLAB: usize = 1 << 15;

/// Combines two values, and changes none when it is given the first here.
type Monoid<E> = (E, fn(E, E) -> E);

macro_rules! of_integers {
    ($type:ty, $reduction:expr) => {
        match $reduction {
            Reduction::Sum => (0, <$type>::wrapping_add as fn(_, _) -> _),
            Reduction::Product => (1, <$type>::wrapping_mul as _),
            Reduction::Min | Reduction::NanMin => (<$type>::MAX, <$type>::min as _),
            Reduction::Max | Reduction::NanMax => (<$type>::MIN, <$type>::max as _),
            Reduction::Mean => return Err(Error::of_type("integers have no mean of their own type")),
        }
    };
}

impl<T: Element> Broadcast<'_, T> {
    /// Does the reduction if it is one of these, and says whether it was. The output has the reduced shape.
    pub(super) fn fold_exactly(&self, reduction: Reduction, axes: &[usize], outputs: &mut [ViewMut]) -> Result<bool> {
        let is_extreme = !matches!(reduction, Reduction::Sum | Reduction::Mean | Reduction::Product);
        let (kinds, is_empty) = (self.kinds(), axes.iter().any(|&axis| self.shape()[axis] == 0));
        match (kinds, reduction) {
            _ if is_extreme && kinds.contains(&Kind::Complex) => Err(Error::of_type("complex numbers have no order")),
            _ if is_extreme && is_empty => Err(Error::usage("an axis of length 0 has no minimum or maximum")),
            ([Kind::Int32], _) => self.fold(of_integers!(i32, reduction), axes, &mut outputs[0]),
            ([Kind::Int64], _) => self.fold(of_integers!(i64, reduction), axes, &mut outputs[0]),
            ([Kind::Complex], Reduction::Product) => {
                self.fold((Complex::new(1.0_f64, 0.0), |a, b| a * b), axes, &mut outputs[0])
            }
            (_, Reduction::Product) if kinds.contains(&Kind::Complex) => {
                Err(Error::of_type("a complex product must be a kernel's only result"))
            }
            _ => Ok(false),
        }
    }

    fn fold<E: Number>(&self, (neutral, combine): Monoid<E>, axes: &[usize], output: &mut ViewMut) -> Result<bool> {
        if output.dtype() != Dtype::of::<E>() {
            return Err(Error::of_type("the array does not have the result's type"));
        }
        let mut totals = ArrayD::from_elem(Vec::from_iter(output.shape()), neutral);
        let copier = Kernel::builder().formula("x != 0").backend(Backend::Ndarray).build()?;
        for slab in array::slabs(self.shape(), SLAB) {
            let shape = Vec::from_iter(slab.iter().map(|range| range.len()));
            let mut values = ArrayD::from_elem(&*shape, neutral);
            let inputs: Vec<View> = self.inputs.iter().map(|input| input.window(&slab)).collect();
            self.with_inputs(&inputs)?.eval_into(&mut [(&mut values).into()])?;
            for mask in self.masks {
                let mut is_masked = ArrayD::from_elem(&*shape, false);
                copier.broadcast(&[mask.window(&slab)])?.eval_into(&mut [(&mut is_masked).into()])?;
                values.zip_mut_with(&is_masked, |value, &is_masked| *value = if is_masked { neutral } else { *value });
            }
            for &axis in axes {
                values = values
                    .map_axis(Axis(axis), |lane| lane.fold(neutral, |all, &one| combine(all, one)))
                    .insert_axis(Axis(axis));
            }
            let own = |axis: usize| if axes.contains(&axis) { Slice::from(..) } else { slab[axis].clone().into() };
            let mut part = totals.slice_each_axis_mut(|along| own(along.axis.index()));
            part.zip_mut_with(&values, |total, &value| *total = combine(*total, value));
        }
        output.assign(&totals);
        Ok(true)
    }
}
