//! Per-thread memory that outlives a call, so that the next one allocates nothing.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

use crate::math::Real;

pub type Spare<T> = LocalKey<Cell<Option<Box<Link<T>>>>>;

/// A thread's spares are a stack, so that one may be taken while another is in use.
#[derive(Default)]
pub struct Link<T> {
    value: T,
    next: Option<Box<Self>>,
}

pub trait Recyclable: Default + 'static {
    fn spare() -> &'static Spare<Self>;
}

macro_rules! recyclable {
    (@spare $type:ty) => {{
        thread_local!(static SPARE: std::cell::Cell<Option<Box<$crate::scratch::Link<$type>>>> = const { std::cell::Cell::new(None) });
        &SPARE
    }};
    ($type:ident<T>) => {
        impl<T: $crate::math::Real> $crate::scratch::Recyclable for $type<T> {
            #[inline(always)]
            fn spare() -> &'static $crate::scratch::Spare<Self> {
                // A static cannot be generic. The choice is made at compile time.
                let spares: [&dyn std::any::Any; 2] = [recyclable!(@spare $type<f32>), recyclable!(@spare $type<f64>)];
                spares[T::PRECISION as usize].downcast_ref().expect("one for each precision")
            }
        }
    };
    ($type:ident) => {
        impl $crate::scratch::Recyclable for $type {
            #[inline(always)]
            fn spare() -> &'static $crate::scratch::Spare<Self> {
                recyclable!(@spare $type)
            }
        }
    };
}
pub(crate) use recyclable;

/// A spare `T` of the thread's, as it was left, or else a new one. Goes back when dropped.
pub struct Recycled<T: Recyclable>(Option<Box<Link<T>>>);

impl<T: Recyclable> Recycled<T> {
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
    fn drop(&mut self) {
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

impl<T: Real> Lines<T> {
    /// Room for `count` floats, with arbitrary values.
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
