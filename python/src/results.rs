//! How a program's outputs become what a call returns.

use numpy::{PyArray1, PyArrayDescr, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyList};

use crate::calls;
use crate::operands::{List, Operand, numpy_float};
use crate::program::Program;

/// Those of one point.
pub type Values = smallvec::SmallVec<[f64; 64]>;

/// Consecutive outputs that make one result: a lone value, or a matrix of this shape.
#[derive(Clone, FromPyObject)]
pub struct Group(pub Vec<usize>, pub bool);

impl Group {
    pub fn outputs(&self) -> usize {
        self.0.iter().product()
    }

    pub fn is_condition(&self) -> bool {
        self.1
    }
}

/// A program, with the form of its return value.
pub struct Returner {
    pub program: Py<Program>,
    /// Makes the return value of a list of the groups' results. Without it there is one group.
    pack: Option<Py<PyAny>>,
    /// Whether a lone number is Python's, and not NumPy's.
    is_plain: bool,
    float64: Py<PyArrayDescr>,
}

impl Returner {
    pub fn new(program: Bound<Program>, pack: Option<Py<PyAny>>, is_plain: bool) -> Self {
        let float64 = PyArrayDescr::of::<f64>(program.py()).unbind();
        Self { program: program.unbind(), pack, is_plain, float64 }
    }

    /// It makes no array, as an ODE solver calls it for one point at a time.
    pub fn at_point<'py>(&self, py: Python<'py>, point: &[f64]) -> PyResult<Bound<'py, PyAny>> {
        let (program, mut values) = (self.program.get(), Values::new());
        if !program.takes_points() {
            return self.over_arrays(py, &Vec::from_iter(point.iter().copied().map(Operand::Number)));
        }
        values.resize(program.outputs.len(), 0.0);
        program.at_point(point, &mut values)?;
        let mut rest = &values[..];
        let result = |group: &Group| {
            let values = rest.split_off(..group.outputs()).expect("the groups cover the outputs");
            match (&group.0[..], group.is_condition(), self.is_plain) {
                ([], false, false) => numpy_float(self.float64.bind(py), values[0]),
                ([], false, true) => Ok(PyFloat::new(py, values[0]).into_any()),
                ([], true, false) => PyArray1::from_slice(py, &[values[0] != 0.0]).get_item(0),
                ([], true, true) => Ok(PyBool::new(py, values[0] != 0.0).to_owned().into_any()),
                (shape, true, _) => {
                    Ok(PyArray1::from_iter(py, values.iter().map(|&value| value != 0.0)).reshape(shape)?.into_any())
                }
                (shape, ..) => Ok(PyArray1::from_slice(py, values).reshape(shape)?.into_any()),
            }
        };
        self.packed(py, program.groups.iter().map(result))
    }

    pub fn over_arrays<'py>(&self, py: Python<'py>, operands: &[Operand]) -> PyResult<Bound<'py, PyAny>> {
        if let Some(point) = self.program.get().as_point(operands)? {
            return self.at_point(py, &point);
        }
        let mut results = List::new();
        calls::arrays(self.program.get(), py, operands, &mut results)?;
        self.packed(py, results.iter().map(|result| self.unwrapped(result.array())))
    }

    /// An array with no axes becomes a number.
    pub fn unwrapped<'py>(&self, array: Bound<'py, PyUntypedArray>) -> PyResult<Bound<'py, PyAny>> {
        match (array.ndim(), self.is_plain) {
            (0, true) => array.call_method0(intern!(array.py(), "item")),
            (0, false) => array.get_item(()),
            _ => Ok(array.into_any()),
        }
    }

    #[inline]
    fn packed<'py>(
        &self,
        py: Python<'py>,
        mut results: impl ExactSizeIterator<Item = PyResult<Bound<'py, PyAny>>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Some(pack) = &self.pack else { return results.next().expect("there is a group") };
        let mut all = Vec::with_capacity(results.len());
        for result in results {
            all.push(result?);
        }
        let list = PyList::new(py, all)?.into_any();
        if pack.is(py.get_type::<PyList>()) { Ok(list) } else { pack.bind(py).call1((list,)) }
    }
}
