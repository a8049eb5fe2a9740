//! Arrays within tuples, lists and dicts.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyTuple};

use super::{Exactly, Term};

/// A larger container is taken for data, so that no call costs time in proportion to one. Terms in it still act as arrays.
pub const MOST_ITEMS: usize = 1_024;
/// It also ends the walk through a container that holds itself.
pub const MOST_DEPTH: usize = 4;

/// Whether the test passes for the object, or for anything in it.
pub fn any<'py>(object: &Bound<'py, PyAny>, test: &mut impl FnMut(&Bound<'py, PyAny>) -> bool) -> bool {
    fn within<'py>(
        object: &Bound<'py, PyAny>,
        test: &mut impl FnMut(&Bound<'py, PyAny>) -> bool,
        depth: usize,
    ) -> bool {
        if test(object) {
            return true;
        }
        if is_leaf(object) {
            return false;
        }
        let is_entered = |len: usize| depth < MOST_DEPTH && len <= MOST_ITEMS;
        if let Ok(tuple) = object.cast::<PyTuple>() {
            is_entered(tuple.len()) && tuple.iter().any(|item| within(&item, test, depth + 1))
        } else if let Some(list) = object.exactly::<PyList>() {
            is_entered(list.len()) && list.iter().any(|item| within(&item, test, depth + 1))
        } else if let Some(dict) = object.exactly::<PyDict>() {
            is_entered(dict.len()) && dict.values().iter().any(|item| within(&item, test, depth + 1))
        } else {
            false
        }
    }
    within(object, test, 0)
}

/// Whether it is one of the commonest arguments, which hold no others.
fn is_leaf(object: &Bound<PyAny>) -> bool {
    object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<Term>()
}

pub trait Replace<'py>: FnMut(&Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {}

impl<'py, F: FnMut(&Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>>> Replace<'py> for F {}

/// Puts in what `new` gives, where it gives anything. Lists and dicts are changed in place, and tuples are made anew.
pub fn replace<'py>(object: &Bound<'py, PyAny>, new: &mut impl Replace<'py>) -> PyResult<Bound<'py, PyAny>> {
    Ok(replaced(object, new, 0)?.unwrap_or_else(|| object.clone()))
}

/// The same for the items of a list or a dict, and not for the container itself.
pub fn replace_items<'py>(container: &Bound<'py, PyAny>, new: &mut impl Replace<'py>, depth: usize) -> PyResult<()> {
    if let Some(list) = container.exactly::<PyList>() {
        for (place, item) in list.iter().enumerate().take(if list.len() <= MOST_ITEMS { MOST_ITEMS } else { 0 }) {
            replaced(&item, new, depth + 1)?.map(|item| list.set_item(place, item)).transpose()?;
        }
    } else if let Some(dict) = container.exactly::<PyDict>()
        && dict.len() <= MOST_ITEMS
    {
        for (key, item) in Vec::from_iter(dict) {
            replaced(&item, new, depth + 1)?.map(|item| dict.set_item(key, item)).transpose()?;
        }
    }
    Ok(())
}

fn replaced<'py>(
    object: &Bound<'py, PyAny>,
    new: &mut impl Replace<'py>,
    depth: usize,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let found = new(object)?;
    if found.is_some() || is_leaf(object) || depth >= MOST_DEPTH {
        return Ok(found);
    }
    let Some(tuple) = object.cast::<PyTuple>().ok().filter(|tuple| tuple.len() <= MOST_ITEMS) else {
        return replace_items(object, new, depth).map(|()| None);
    };
    let (py, mut items, mut has_changed) = (object.py(), crate::operands::List::new(), false);
    for item in tuple {
        let found = replaced(&item, new, depth + 1)?;
        has_changed |= found.is_some();
        items.push(found.unwrap_or(item));
    }
    if !has_changed {
        return Ok(None);
    }
    let items = PyTuple::new(py, items)?.into_any();
    if object.is_exact_instance_of::<PyTuple>() {
        return Ok(Some(items));
    }
    // Of other kinds of tuple, only a named one can be made anew.
    object.getattr_opt(intern!(py, "_make"))?.map(|make| make.call1((items,))).transpose()
}
