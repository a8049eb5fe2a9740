//! What a view sees of an array: the result of basic indexing, of transposing, and of `.real` or `.imag`.

use pyo3::prelude::*;
use pyo3::types::{PyInt, PySlice, PyTuple};
use smallvec::SmallVec;

use super::Exactly;
use super::host::Host;
use super::layout::{Layout, Shape};

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Real,
    Imaginary,
}

/// An axis of the view, which takes steps along one of the array. A new axis has the step 0.
#[derive(Clone, Copy, PartialEq)]
struct Axis {
    len: usize,
    along: usize,
    step: isize,
}

#[derive(Clone, PartialEq)]
pub struct Window {
    /// The index of its first number in the array.
    first: Shape,
    axes: SmallVec<[Axis; 4]>,
    pub part: Option<Part>,
}

impl Window {
    pub fn whole(shape: &[usize]) -> Self {
        let axes = shape.iter().enumerate().map(|(along, &len)| Axis { len, along, step: 1 }).collect();
        Self { first: Shape::from_elem(0, shape.len()), axes, part: None }
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn shape(&self) -> Shape {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// There is none unless the key is a valid basic index: integers, slices, `None` and one `...`.
    pub fn indexed(&self, key: &Bound<PyAny>) -> Option<Self> {
        let py = key.py();
        let items: SmallVec<[_; 4]> = match key.exactly::<PyTuple>() {
            Some(tuple) => tuple.iter().collect(),
            None => [key.clone()].into_iter().collect(),
        };
        let mut view = Self { first: Shape::from_slice(&self.first), axes: SmallVec::new(), part: self.part };
        let mut rest = &self.axes[..];
        let ellipsis = py.Ellipsis();
        for (place, item) in items.iter().enumerate() {
            if item.is_none() {
                view.axes.push(Axis { len: 1, along: 0, step: 0 });
            } else if item.is(&ellipsis) {
                let later = &items[place + 1..];
                let spanned = rest.len().checked_sub(later.iter().filter(|item| !item.is_none()).count())?;
                later.iter().all(|item| !item.is(&ellipsis)).then_some(())?;
                view.axes.extend_from_slice(rest.split_off(..spanned)?);
            } else {
                view.take(*rest.split_off_first()?, item)?;
            }
        }
        view.axes.extend_from_slice(rest);
        Some(view)
    }

    /// Applies a slice or an integer to an axis.
    fn take(&mut self, axis: Axis, index: &Bound<PyAny>) -> Option<()> {
        let first = if let Ok(slice) = index.cast::<PySlice>() {
            let found = slice.indices(axis.len as isize).ok()?;
            let step = if found.slicelength > 1 { found.step } else { 1 };
            self.axes.push(Axis { len: found.slicelength, step: axis.step * step, ..axis });
            found.start.max(0)
        } else if index.is_exact_instance_of::<PyInt>() || Host::get(index.py()).is_numpy_integer(index) {
            let (given, len) = (index.extract::<isize>().ok()?, axis.len as isize);
            (-len..len).contains(&given).then(|| given.rem_euclid(len))?
        } else {
            return None;
        };
        if axis.step != 0 {
            self.first[axis.along] = self.first[axis.along].wrapping_add_signed(first * axis.step);
        }
        Some(())
    }

    /// `order` is a permutation of its axes.
    pub fn transposed(&self, order: &[usize]) -> Self {
        Self { axes: order.iter().map(|&axis| self.axes[axis]).collect(), ..self.clone() }
    }

    /// With so many new axes at its end.
    pub fn padded(mut self, axes: usize) -> Self {
        self.axes.extend(std::iter::repeat_n(Axis { len: 1, along: 0, step: 0 }, axes));
        self
    }

    pub fn of_part(self, part: Part) -> Self {
        Self { part: Some(part), ..self }
    }

    /// The offset of the view's first number, and its layout, in anything that broadcasts to the array.
    pub fn over(&self, layout: &Layout) -> (isize, Layout) {
        let stride = |axis| layout.stride(axis, self.first.len());
        let offset = self.first.iter().enumerate().map(|(axis, &index)| index as isize * stride(axis)).sum();
        let strides = self.axes.iter().map(|axis| axis.step * stride(axis.along)).collect();
        (offset, Layout { shape: self.shape(), strides })
    }
}
