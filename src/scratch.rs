//! Per-thread memory that outlives a call, so that the next one allocates nothing.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

pub trait Recyclable: Default + 'static {
    const SPARE: &'static LocalKey<Cell<Option<Box<Self>>>>;
}

macro_rules! recyclable {
    ($type:ty) => {
        impl $crate::scratch::Recyclable for $type {
            const SPARE: &'static std::thread::LocalKey<std::cell::Cell<Option<Box<Self>>>> = {
                thread_local!(static SPARE: std::cell::Cell<Option<Box<$type>>> = const { std::cell::Cell::new(None) });
                &SPARE
            };
        }
    };
}
pub(crate) use recyclable;

/// The thread's spare `T` as it was left, or a new one if that is in use. Goes back when dropped.
pub struct Recycled<T: Recyclable>(Option<Box<T>>);

impl<T: Recyclable> Recycled<T> {
    pub fn take() -> Self {
        Self(Some(T::SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default()))
    }
}

impl<T: Recyclable> Drop for Recycled<T> {
    fn drop(&mut self) {
        // A thread that is exiting has nowhere to keep it.
        let _ = T::SPARE.try_with(|spare| spare.set(self.0.take()));
    }
}

impl<T: Recyclable> Deref for Recycled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("present until dropped")
    }
}

impl<T: Recyclable> DerefMut for Recycled<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("present until dropped")
    }
}

/// The floats in a cache line.
pub const LINE_FLOATS: usize = 16;

/// Floats that start on a cache line.
#[derive(Default)]
pub struct Lines(Vec<f32>);

impl Lines {
    /// Room for `count` floats, with arbitrary values.
    pub fn reserve(&mut self, count: usize) -> *mut f32 {
        let padded = count + LINE_FLOATS;
        if self.0.len() < padded {
            self.0 = vec![0.0; padded];
        }
        self.0.as_mut_ptr().map_addr(|address| address.next_multiple_of(LINE_FLOATS * size_of::<f32>()))
    }
}
