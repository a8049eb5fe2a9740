//! The forms that a caller's output buffer takes.

use std::iter::once;

use ndarray::{Array, ArrayViewMut, ArrayViewMut1, Ix1, Ix2};

use super::Element;

/// Where results are written.
///
/// | Outputs | Forms |
/// |---|---|
/// | One | `&mut` of a slice, array, `Vec` or `Array1` of the kernel's [`Element`], or an `ArrayViewMut1` |
/// | Any number | `&mut` of a slice, array or `Vec` of those |
/// | Any number | `&mut Array2` or an `ArrayViewMut2` of samples × outputs, in any layout |
#[expect(private_bounds, reason = "seals the trait and hides its methods")]
pub trait Outputs<T: Element = f32>: Buffer<T> {}

impl<T: Element, B: Buffer<T> + ?Sized> Outputs<T> for &mut B {}
impl<T: Element> Outputs<T> for ArrayViewMut<'_, T, Ix1> {}
impl<T: Element> Outputs<T> for ArrayViewMut<'_, T, Ix2> {}

/// Owned buffers have this without being [`Outputs`], whose results would be dropped with them.
pub(crate) trait Buffer<T: 'static> {
    fn count(&self) -> usize;
    fn columns(&mut self) -> impl Iterator<Item = ArrayViewMut1<'_, T>>;
}

/// The buffer of one output.
pub(crate) trait OutputColumn<T: 'static>: Buffer<T> {}

macro_rules! buffers {
    ($real:ty: $([$($generics:tt)*] $type:ty, |$this:ident| $count:expr, $columns:expr;)*) => {$(
        impl<$($generics)*> Buffer<$real> for $type {
            fn count(&self) -> usize {
                let $this = self;
                let _ = $this;
                $count
            }

            fn columns(&mut self) -> impl Iterator<Item = ArrayViewMut1<'_, $real>> {
                let $this = self;
                $columns
            }
        }
    )*};
}

buffers! { T:
    [T: Element] Array<T, Ix1>, |array| 1, once(array.view_mut());
    [T: Element] ArrayViewMut<'_, T, Ix1>, |view| 1, once(view.view_mut());
    [T: Element] Array<T, Ix2>, |matrix| matrix.ncols(), matrix.columns_mut().into_iter();
    [T: Element] ArrayViewMut<'_, T, Ix2>, |matrix| matrix.ncols(), matrix.columns_mut().into_iter();
    [T: Element, B: Buffer<T> + ?Sized] &mut B, |reference| B::count(reference), B::columns(reference);
}

impl<T: Element> OutputColumn<T> for Array<T, Ix1> {}
impl<T: Element> OutputColumn<T> for ArrayViewMut<'_, T, Ix1> {}
impl<T: Element, C: OutputColumn<T> + ?Sized> OutputColumn<T> for &mut C {}

/// For each type by name, as a list of any `T` would overlap with a list of columns.
macro_rules! lists {
    ($($real:ty),*) => {$(
        buffers! { $real:
            [] [$real], |slice| 1, once(slice.into());
            [const N: usize] [$real; N], |array| 1, once(array.into());
            [] Vec<$real>, |vector| 1, once(vector.into());
            [C: OutputColumn<$real>] [C], |columns| columns.len(), columns.iter_mut().flat_map(C::columns);
            [C: OutputColumn<$real>, const N: usize] [C; N], |columns| N, columns.iter_mut().flat_map(C::columns);
            [C: OutputColumn<$real>] Vec<C>, |columns| columns.len(), columns.iter_mut().flat_map(C::columns);
        }

        impl OutputColumn<$real> for [$real] {}
        impl<const N: usize> OutputColumn<$real> for [$real; N] {}
        impl OutputColumn<$real> for Vec<$real> {}
    )*};
}
lists!(f32, f64);
