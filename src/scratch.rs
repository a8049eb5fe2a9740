//! Per-thread memory that outlives a call, so that the next one allocates nothing.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

use crate::math::Real;

/// A larger spare is freed. The call that needs one is long enough not to notice.
const MOST_KEPT_BYTES: usize = 4 << 20;

pub type Spare<T> = LocalKey<Cell<Option<Box<Link<T>>>>>;

/// A thread's spares are a stack, so that one may be taken while another is in use.
#[derive(Default)]
pub struct Link<T> {
    value: T,
    next: Option<Box<Self>>,
}

pub trait Recyclable: Buffer + Default + 'static {
    fn spare() -> &'static Spare<Self>;
}

/// What holds memory on the heap.
pub trait Buffer {
    fn bytes(&self) -> usize;
}

impl<T> Buffer for Vec<T> {
    fn bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

/// Takes a type, and its fields that are buffers.
macro_rules! recyclable {
    (@spare $type:ty) => {{
        thread_local!(static SPARE: std::cell::Cell<Option<Box<$crate::scratch::Link<$type>>>> = const { std::cell::Cell::new(None) });
        &SPARE
    }};
    (@impl [$($generics:tt)*] $type:ty, $spare:expr, $($field:tt),*) => {
        impl<$($generics)*> $crate::scratch::Recyclable for $type {
            #[inline(always)]
            fn spare() -> &'static $crate::scratch::Spare<Self> {
                $spare
            }
        }

        impl<$($generics)*> $crate::scratch::Buffer for $type {
            #[inline(always)]
            fn bytes(&self) -> usize {
                0 $(+ $crate::scratch::Buffer::bytes(&self.$field))*
            }
        }
    };
    ($type:ident<T>: $($field:tt),*) => {
        recyclable!(@impl [T: $crate::math::Real] $type<T>, {
            // A static cannot be generic. The choice is made at compile time.
            let spares: [&dyn std::any::Any; 2] = [recyclable!(@spare $type<f32>), recyclable!(@spare $type<f64>)];
            spares[T::PRECISION as usize].downcast_ref().expect("one for each precision")
        }, $($field),*);
    };
    ($type:ident: $($field:tt),*) => {
        recyclable!(@impl [] $type, recyclable!(@spare $type), $($field),*);
    };
}
pub(crate) use recyclable;

/// A spare `T` of the thread's, as it was left, or else a new one. Goes back when dropped.
pub struct Recycled<T: Recyclable>(Option<Box<Link<T>>>);

impl<T: Recyclable> Recycled<T> {
    #[inline]
    pub fn take() -> Self {
        let pop = |spare: &Cell<Option<Box<Link<T>>>>| {
            let mut top = spare.take()?;
            spare.set(top.next.take());
            Some(top)
        };
        Self(Some(T::spare().try_with(pop).ok().flatten().unwrap_or_default()))
    }
}

impl<T: Recyclable> Drop for Recycled<T> {
    #[inline]
    fn drop(&mut self) {
        if self.bytes() > MOST_KEPT_BYTES {
            return;
        }
        // A thread that is exiting has nowhere to keep it.
        let _ = T::spare().try_with(|spare| {
            self.0.iter_mut().for_each(|link| link.next = spare.take());
            spare.set(self.0.take());
        });
    }
}

impl<T: Recyclable> Deref for Recycled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.as_ref().expect("present until dropped").value
    }
}

impl<T: Recyclable> DerefMut for Recycled<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0.as_mut().expect("present until dropped").value
    }
}

/// Of a cache line.
pub const LINE_BYTES: usize = 64;

/// Floats that start on a cache line.
#[derive(Default)]
pub struct Lines<T>(Vec<T>);
recyclable!(Lines<T>: 0);

impl<T: Real> Lines<T> {
    /// Room for `count` floats, with arbitrary values.
    #[inline]
    pub fn reserve(&mut self, count: usize) -> *mut T {
        let padded = count + T::PER_LINE;
        if self.0.len() < padded {
            self.0 = vec![T::default(); padded];
        }
        self.0.as_mut_ptr().map_addr(|address| address.next_multiple_of(LINE_BYTES))
    }

    /// The same, as a slice.
    pub fn floats(&mut self, count: usize) -> &mut [T] {
        let first = (self.reserve(count).addr() - self.0.as_ptr().addr()) / size_of::<T>();
        &mut self.0[first..][..count]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Bytes {
        all: Vec<u8>,
    }
    recyclable!(Bytes: all);

    #[test]
    fn only_a_small_spare_is_kept() {
        for (size, kept) in [(1_000, 1_000), (MOST_KEPT_BYTES + 1, 0)] {
            Recycled::<Bytes>::take().all.resize(size, 0);
            assert_eq!(Recycled::<Bytes>::take().all.len(), kept);
        }
    }
}
