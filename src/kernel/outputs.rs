//! The forms that a caller's output buffer takes.

use std::iter::once;

use ndarray::{Array, ArrayViewMut, ArrayViewMut1, Ix1, Ix2};

/// Where results are written.
///
/// | Outputs | Forms |
/// |---|---|
/// | One | `&mut` of a slice, array, `Vec` or `Array1` of `f32`, or an `ArrayViewMut1` |
/// | Any number | `&mut` of a slice, array or `Vec` of those |
/// | Any number | `&mut Array2` or an `ArrayViewMut2` of samples × outputs, in any layout |
#[expect(private_bounds, reason = "seals the trait and hides its methods")]
pub trait Outputs: Buffer {}

impl<T: Buffer + ?Sized> Outputs for &mut T {}
impl Outputs for ArrayViewMut<'_, f32, Ix1> {}
impl Outputs for ArrayViewMut<'_, f32, Ix2> {}

/// Owned buffers have this without being [`Outputs`], whose results would be dropped with them.
pub(crate) trait Buffer {
    fn count(&self) -> usize;
    fn columns(&mut self) -> impl Iterator<Item = ArrayViewMut1<'_, f32>>;
}

/// The buffer of one output.
pub(crate) trait OutputColumn: Buffer {}

macro_rules! buffers {
    ($([$($generics:tt)*] $type:ty, |$this:ident| $count:expr, $columns:expr;)*) => {$(
        impl<$($generics)*> Buffer for $type {
            fn count(&self) -> usize {
                let $this = self;
                let _ = $this;
                $count
            }

            fn columns(&mut self) -> impl Iterator<Item = ArrayViewMut1<'_, f32>> {
                let $this = self;
                $columns
            }
        }
    )*};
}

buffers! {
    [] [f32], |slice| 1, once(slice.into());
    [const N: usize] [f32; N], |array| 1, once(array.into());
    [] Vec<f32>, |vector| 1, once(vector.into());
    [] Array<f32, Ix1>, |array| 1, once(array.view_mut());
    [] ArrayViewMut<'_, f32, Ix1>, |view| 1, once(view.view_mut());
    [] Array<f32, Ix2>, |matrix| matrix.ncols(), matrix.columns_mut().into_iter();
    [] ArrayViewMut<'_, f32, Ix2>, |matrix| matrix.ncols(), matrix.columns_mut().into_iter();
    [C: OutputColumn] [C], |columns| columns.len(), columns.iter_mut().flat_map(C::columns);
    [C: OutputColumn, const N: usize] [C; N], |columns| N, columns.iter_mut().flat_map(C::columns);
    [C: OutputColumn] Vec<C>, |columns| columns.len(), columns.iter_mut().flat_map(C::columns);
    [T: Buffer + ?Sized] &mut T, |reference| T::count(reference), T::columns(reference);
}

impl OutputColumn for [f32] {}
impl<const N: usize> OutputColumn for [f32; N] {}
impl OutputColumn for Vec<f32> {}
impl OutputColumn for Array<f32, Ix1> {}
impl OutputColumn for ArrayViewMut<'_, f32, Ix1> {}
impl<C: OutputColumn + ?Sized> OutputColumn for &mut C {}
