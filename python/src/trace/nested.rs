//! Arrays within tuples, lists and dicts.
//!
//! A walk looks at a limited number of objects, so that no call takes time in proportion to a user's data. Terms that
//! it misses still act as arrays.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyTuple};

use super::{Exactly, Term};
use crate::operands::List;

type Object<'py> = Bound<'py, PyAny>;

pub const MOST_ITEMS: usize = 1_024;
const MOST_DEPTH: usize = 4;

struct Walk {
    items_left: usize,
}

/// Whether the test passes for the object, or for anything in it.
pub fn any<'py>(object: &Object<'py>, test: &mut impl FnMut(&Object<'py>) -> bool) -> bool {
    Walk { items_left: MOST_ITEMS }.any(object, test, 0)
}

/// Puts in what `new` gives, where it gives anything. Lists and dicts are changed in place, and tuples are made anew.
pub fn replace<'py>(
    object: &Object<'py>,
    new: &mut impl FnMut(&Object<'py>) -> PyResult<Option<Object<'py>>>,
) -> PyResult<Object<'py>> {
    Ok(Walk { items_left: MOST_ITEMS }.replaced(object, new, 0)?.unwrap_or_else(|| object.clone()))
}

impl Walk {
    /// A container is entered whole or not at all.
    fn enters(&mut self, len: usize, depth: usize) -> bool {
        let left = self.items_left.checked_sub(len).filter(|_| depth < MOST_DEPTH);
        left.map(|left| self.items_left = left).is_some()
    }

    fn any<'py>(&mut self, object: &Object<'py>, test: &mut impl FnMut(&Object<'py>) -> bool, depth: usize) -> bool {
        if test(object) {
            true
        } else if is_leaf(object) {
            false
        } else if let Some(list) = object.exactly::<PyList>() {
            self.enters(list.len(), depth) && list.iter().any(|item| self.any(&item, test, depth + 1))
        } else if let Some(dict) = object.exactly::<PyDict>() {
            self.enters(dict.len(), depth) && dict.values().iter().any(|item| self.any(&item, test, depth + 1))
        } else if object.is_instance_of::<PyTuple>() {
            let tuple = object.cast::<PyTuple>().expect("it is one");
            self.enters(tuple.len(), depth) && tuple.iter_borrowed().any(|item| self.any(&item, test, depth + 1))
        } else {
            false
        }
    }

    fn replaced<'py>(
        &mut self,
        object: &Object<'py>,
        new: &mut impl FnMut(&Object<'py>) -> PyResult<Option<Object<'py>>>,
        depth: usize,
    ) -> PyResult<Option<Object<'py>>> {
        let found = new(object)?;
        if found.is_some() || is_leaf(object) {
            return Ok(found);
        }
        if let Some(list) = object.exactly::<PyList>().filter(|list| self.enters(list.len(), depth)) {
            for (place, item) in list.iter().enumerate() {
                self.replaced(&item, new, depth + 1)?.map(|item| list.set_item(place, item)).transpose()?;
            }
        } else if let Some(dict) = object.exactly::<PyDict>().filter(|dict| self.enters(dict.len(), depth)) {
            for (key, item) in Vec::from_iter(dict) {
                self.replaced(&item, new, depth + 1)?.map(|item| dict.set_item(key, item)).transpose()?;
            }
        } else if let Some(tuple) = object.exactly::<PyTuple>().filter(|tuple| self.enters(tuple.len(), depth)) {
            let (mut items, mut has_changed) = (List::new(), false);
            for item in tuple {
                let found = self.replaced(&item, new, depth + 1)?;
                has_changed |= found.is_some();
                items.push(found.unwrap_or(item));
            }
            return has_changed.then(|| PyTuple::new(object.py(), items).map(Bound::into_any)).transpose();
        }
        Ok(None)
    }
}

/// Whether it is one of the commonest arguments, which hold no others.
fn is_leaf(object: &Object) -> bool {
    object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<Term>()
}
