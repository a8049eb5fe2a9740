//! A program's calls on inputs with masks. The crate has the rule for which nulls reach a result.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use exprbench::Dtype;
use exprbench::nulls::{Input, Logic, Tracked};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList};
use rustc_hash::FxHashMap;

use crate::operands::Operand;
use crate::program::{Program, operands};

/// The mask of each input that has nulls, by its place.
pub type Masks<'py> = BTreeMap<usize, Bound<'py, PyAny>>;

/// A program is rarely called in more ways than this, and starts afresh if it is.
const MOST_KEPT: usize = 32;

/// What the programs for a call with masks depend on.
#[derive(PartialEq, Eq, Hash)]
pub struct Way {
    pub inputs: Vec<Input>,
    pub logic: Logic,
    /// The masks must have no say in the precision, so the program's own inputs settle it.
    pub is_float32: bool,
}

#[derive(Default)]
pub struct Ways(Mutex<FxHashMap<Way, Arc<Tracked<Program>>>>);

/// The programs for this call. They take the inputs, and then the masks.
pub fn tracked(
    program: &Program,
    inputs: &Bound<PyList>,
    masks: &Masks,
    rule: &str,
) -> PyResult<Arc<Tracked<Program>>> {
    let logic = match rule {
        "masked" => Logic::Masked,
        "three-valued" => Logic::ThreeValued,
        "sql" => Logic::Sql,
        _ => return Err(PyValueError::new_err(format!("unknown rule for nulls `{rule}`"))),
    };
    let operands = operands(inputs)?;
    let described = inputs.iter().zip(&operands).enumerate().map(|(place, (object, operand))| Input {
        has_nulls: masks.contains_key(&place),
        is_condition: match operand {
            Operand::Array(array) => array.dtype == Dtype::of::<bool>(),
            _ => object.is_instance_of::<PyBool>(),
        },
    });
    let way = Way { inputs: described.collect(), logic, is_float32: program.is_float32(&operands) };
    let kept = || program.ways.0.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(found) = kept().get(&way) {
        return Ok(Arc::clone(found));
    }
    let mut made = program.tracking(&way)?;
    made.is_union &= made.nulls.reads_its_last(masks.len());
    let (made, mut kept) = (Arc::new(made), kept());
    if kept.len() >= MOST_KEPT {
        kept.clear();
    }
    kept.insert(way, Arc::clone(&made));
    Ok(made)
}
