//! A Python function as a fit's model. It is traced once for each path through its branches on parameters.

use exprbench::local::{TracedModel, TracedValue};
use numpy::PyUntypedArray;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::trace::{Model, Place, Source, trace_model};

/// Each branch may double them, and a loop that tests a parameter has no end of them.
const MOST_PATHS: usize = 64;

/// A result, or the cause for which the function has no exact slopes.
pub type Followed<T> = PyResult<Result<T, String>>;

/// The call of a function, in which some arguments are parameters.
pub struct Call<'a, 'py> {
    pub function: &'a Bound<'py, PyAny>,
    pub arguments: &'a Bound<'py, PyTuple>,
    pub keywords: Option<&'a Bound<'py, PyDict>>,
    pub parameters: &'a [Place],
    /// Whether the fit searches, and so may stray far from the start.
    pub is_searched: bool,
}

/// The model's names are the parameters, and then the arrays.
pub struct Paths<'a, 'py> {
    call: Call<'a, 'py>,
    pub model: TracedModel,
    pub arrays: Vec<Bound<'py, PyUntypedArray>>,
    /// Of the function's result, on the path that the start takes.
    pub shape: Vec<usize>,
    count: usize,
    /// Whether the function raises on some path, where the model is NaN.
    pub may_raise: bool,
}

impl<'a, 'py> Paths<'a, 'py> {
    /// The model keeps these arrays in their places, whether it reads them or not.
    pub fn new(call: Call<'a, 'py>, arrays: Vec<Bound<'py, PyUntypedArray>>) -> Self {
        Self { call, model: TracedModel::default(), arrays, shape: Vec::new(), count: 0, may_raise: false }
    }

    /// The function's result on all paths that begin with these answers.
    pub fn follow(&mut self, forced: &[bool]) -> Followed<TracedValue> {
        let traced = self.trace(forced)?;
        traced.map_or_else(|cause| Ok(Err(cause)), |path| self.with_others(forced.len(), path))
    }

    fn trace(&mut self, forced: &[bool]) -> Followed<Model<'py>> {
        self.count += 1;
        if self.count > MOST_PATHS {
            return Ok(Err(format!("its branches on parameters have more than {MOST_PATHS} paths")));
        }
        let Call { function, arguments, keywords, parameters, .. } = self.call;
        trace_model(function, arguments, keywords, parameters, forced)
    }

    /// Adds a path, and those that part from it after so many branches.
    fn with_others(&mut self, settled: usize, path: Model<'py>) -> Followed<TracedValue> {
        let Model { nodes, inputs, shape, answers } = path;
        if settled == 0 {
            self.shape = shape;
        } else if !shape.is_empty() && shape != self.shape {
            return Ok(Err("the shape of its result depends on a parameter".into()));
        }
        let parameters = self.call.parameters.len();
        let names = Vec::from_iter(inputs.into_iter().map(|input| match input {
            Source::Parameter(number) => number,
            Source::Array(array) => parameters + self.place_of(array),
        }));
        let outputs = match self.model.add(&nodes, &names) {
            Ok(outputs) => outputs,
            Err(error) => return Ok(Err(error.to_string())),
        };
        let mut value = outputs[0];
        for branch in (settled..answers.len()).rev() {
            match self.follow_or_undefined(&[&answers[..branch], &[!answers[branch]]].concat())? {
                Ok(other) => {
                    let values = if answers[branch] { [value, other] } else { [other, value] };
                    value = self.model.choose(outputs[1 + branch], values);
                }
                cause => return Ok(cause),
            }
        }
        Ok(Ok(value))
    }

    /// Where the function raises, its parameters are out of their range.
    fn follow_or_undefined(&mut self, forced: &[bool]) -> Followed<TracedValue> {
        let mut traced = self.trace(forced);
        // As in `if a < 0 and b < 0: raise`, one more branch may have decided that.
        for answer in [false, true] {
            if self.call.is_searched && self.is_refusal(&traced) {
                traced = self.trace(&[forced, &[answer]].concat());
            }
        }
        if self.is_refusal(&traced) {
            self.may_raise = true;
            return Ok(Ok(self.model.undefined()));
        }
        traced?.map_or_else(|cause| Ok(Err(cause)), |path| self.with_others(forced.len(), path))
    }

    fn is_refusal(&self, traced: &Followed<Model>) -> bool {
        traced.as_ref().is_err_and(|error| error.is_instance_of::<PyException>(self.call.function.py()))
    }

    fn place_of(&mut self, array: Bound<'py, PyUntypedArray>) -> usize {
        self.arrays.iter().position(|known| known.is(&array)).unwrap_or_else(|| {
            self.arrays.push(array);
            self.arrays.len() - 1
        })
    }
}

/// The function as the text of a formula, and the arrays that it reads besides its columns, each with its name.
///
/// `keywords` are all its arguments, among which the parameters are floats and the columns are arrays.
#[pyfunction]
#[expect(clippy::type_complexity, reason = "Python unpacks it")]
pub fn formula_of<'py>(
    function: &Bound<'py, PyAny>,
    keywords: &Bound<'py, PyDict>,
    parameters: Vec<String>,
    columns: Vec<(String, Bound<'py, PyUntypedArray>)>,
) -> PyResult<(String, Vec<(String, Bound<'py, PyUntypedArray>)>)> {
    let (places, arguments) =
        (Vec::from_iter(parameters.iter().cloned().map(Place::Keyword)), PyTuple::empty(function.py()));
    let call =
        Call { function, arguments: &arguments, keywords: Some(keywords), parameters: &places, is_searched: true };
    let mut paths = Paths::new(call, columns.iter().map(|(_, array)| array.clone()).collect());
    let value = paths.follow(&[])?.map_err(|cause| {
        pyo3::exceptions::PyTypeError::new_err(format!(
            "the function has no exact derivatives, as {cause}\nhint: `curve_fit` hands such a model to SciPy"
        ))
    })?;
    let others = Vec::from_iter(
        paths.arrays.drain(columns.len()..).zip(1..).map(|(array, number)| (format!("array {number}"), array)),
    );
    let names =
        Vec::from_iter(parameters.into_iter().chain(columns.iter().chain(&others).map(|(name, _)| name.clone())));
    Ok((paths.model.text(value, &names).map_err(crate::error::raised)?, others))
}
