//! Formulas as Python holds them: a kernel for each precision, and how their outputs make up results.

use std::sync::OnceLock;

use exprbench::nulls::{Tracked, of_formulas};
use exprbench::numexpr::Compiled;
use exprbench::{Backend, Kernel, KernelBuilder, SavedKernel};
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple, PyType};

use crate::calls::{self, Real};
use crate::error::raised;
use crate::nulls::{self, Masks, Way, Ways};
use crate::numexpr::{self, Expression};
use crate::operands::{Array, Fresh, List, Operand, descriptor};
use crate::results::Group;

enum Source {
    Described(KernelBuilder),
    Saved(SavedKernel),
    /// One of NumExpr's expressions, which has one kernel.
    Expression(Expression),
}

/// Which precision a call computes in.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// Float32 if every array is, and one of them is read.
    OfAll,
    /// The same, of the arrays that are read alone.
    OfRead,
    Float32,
    Float64,
}

const RULES: [(&str, Rule); 4] =
    [("all", Rule::OfAll), ("read", Rule::OfRead), ("float32", Rule::Float32), ("float64", Rule::Float64)];

/// The groups of outputs, by default one for each, and the name of a [`Rule`].
type Shaping = (Option<Vec<Group>>, String);

/// Its inputs are the variables, then the parameters.
#[pyclass(frozen, module = "exprbench._core")]
pub struct Program {
    source: Source,
    backend: Backend,
    rule: Rule,
    #[pyo3(get)]
    pub variables: Vec<String>,
    #[pyo3(get)]
    pub parameters: Vec<String>,
    #[pyo3(get)]
    pub values: Vec<f64>,
    #[pyo3(get)]
    pub outputs: Vec<String>,
    pub groups: Vec<Group>,
    pub has_given_groups: bool,
    /// Whether a result is complex even for real inputs.
    pub is_complex: bool,
    pub constants: Vec<&'static str>,
    is_read: Vec<bool>,
    /// That of its first kernel, and of its file.
    #[pyo3(get)]
    is_float64: bool,
    /// The length of its text, which stands in for its cost.
    pub weight: usize,
    pub single: OnceLock<Kernel<f32>>,
    pub double: OnceLock<Kernel<f64>>,
    pub ways: Ways,
}

#[pymethods]
impl Program {
    #[new]
    #[pyo3(signature = (equations, entries, variables, parameters, values, gradient, backend, shaping = (None, "all".into())))]
    #[expect(clippy::too_many_arguments, reason = "they are the builder's")]
    fn new(
        equations: &str,
        entries: Vec<(Option<String>, String, bool)>,
        variables: Option<Vec<String>>,
        parameters: Vec<String>,
        values: Vec<f64>,
        gradient: Vec<String>,
        backend: &str,
        shaping: Shaping,
    ) -> PyResult<Self> {
        let backend = backend.parse().map_err(raised)?;
        let mut builder = Kernel::builder().equations(equations);
        for (name, text, is_output) in &entries {
            builder = match name {
                Some(name) if *is_output => builder.named(name, text),
                Some(name) => builder.define(name, text),
                None => builder.formula(text),
            };
        }
        builder = variables.into_iter().fold(builder, KernelBuilder::variables);
        let weight =
            (equations.len() + entries.iter().map(|entry| entry.1.len()).sum::<usize>()) * (1 + gradient.len());
        let builder = builder.parameters(parameters).parameter_values(values.iter().copied()).gradient(gradient);
        let is_float64 = backend != Backend::Wgpu && shaping.1 != "float32";
        Self::blank(Source::Described(builder.backend(backend)), backend, values, is_float64, weight, &shaping.1)?
            .named(shaping.0)
    }

    #[classmethod]
    #[pyo3(signature = (bytes, backend, shaping = (None, "all".into())))]
    fn from_bytes(_: &Bound<PyType>, bytes: &[u8], backend: &str, shaping: Shaping) -> PyResult<Self> {
        let backend = backend.parse().map_err(raised)?;
        let saved = SavedKernel::from_bytes(bytes).map_err(raised)?.backend(backend);
        let (values, is_float64) = (saved.parameter_values().to_vec(), saved.is_float64());
        Self::blank(Source::Saved(saved), backend, values, is_float64, bytes.len() / 4, &shaping.1)?.named(shaping.0)
    }

    /// For arrays of these types only.
    #[classmethod]
    fn from_numexpr(
        _: &Bound<PyType>,
        nodes: Vec<numexpr::Part>,
        dtypes: Vec<Bound<PyArrayDescr>>,
        optimization: &str,
    ) -> PyResult<Self> {
        Self::of_expression(numexpr::read(&nodes, &dtypes, optimization)?)
    }

    fn to_bytes(&self, is_float64: bool) -> PyResult<Vec<u8>> {
        if is_float64 { self.kernel::<f64>()?.to_bytes() } else { self.kernel::<f32>()?.to_bytes() }.map_err(raised)
    }

    /// Whether it computes in float64 whatever its inputs are.
    #[getter]
    fn is_always_float64(&self) -> bool {
        self.rule == Rule::Float64
    }

    /// For Dask's workers.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let groups = Vec::from_iter(self.groups.iter().map(|Group(shape, is_condition)| (shape, is_condition)));
        let rule = RULES.iter().find(|(_, rule)| *rule == self.rule).map(|(name, _)| name);
        let arguments =
            (self.to_bytes(self.is_float64)?, self.backend.name(), (self.has_given_groups.then_some(groups), rule));
        (py.get_type::<Self>().getattr("from_bytes")?, arguments).into_pyobject(py)
    }

    /// The type of each group's result.
    fn dtypes<'py>(&self, py: Python<'py>, inputs: &Bound<PyList>) -> PyResult<Vec<Bound<'py, PyArrayDescr>>> {
        Ok(calls::dtypes(self, &operands(inputs)?)?.into_iter().map(|dtype| descriptor(py, dtype)).collect())
    }

    /// A new array for each group.
    fn arrays<'py>(&self, py: Python<'py>, inputs: &Bound<'py, PyList>) -> PyResult<Bound<'py, PyList>> {
        let mut results = List::new();
        calls::arrays(self, py, &operands(inputs)?, &mut results)?;
        PyList::new(py, results.iter().map(Fresh::array))
    }

    /// Writes each output to an array.
    fn fill(&self, py: Python, inputs: &Bound<PyList>, outputs: &Bound<PyList>) -> PyResult<()> {
        let outputs =
            outputs.iter().map(|output| Array::of(&output)).collect::<Option<List<_>>>().ok_or_else(unconverted)?;
        calls::fill(self, py, &operands(inputs)?, &outputs)
    }

    /// Several outputs' results lie along a first axis. Values where a mask is true are left out.
    fn reduce<'py>(
        &self,
        name: &str,
        inputs: &Bound<'py, PyList>,
        masks: &Bound<'py, PyList>,
        axis: &Bound<'py, PyAny>,
        keepdims: bool,
    ) -> PyResult<Bound<'py, PyUntypedArray>> {
        calls::reduce(self, name, &operands(inputs)?, &operands(masks)?, axis, keepdims)
    }

    /// Whether every result is null exactly where any of the masks is set.
    fn passes_every_null(&self, inputs: &Bound<PyList>, masks: Masks, rule: &str) -> PyResult<bool> {
        Ok(nulls::tracked(self, inputs, &masks, rule)?.is_union)
    }

    /// A new array for each group, and one that says where it is null.
    fn arrays_and_nulls<'py>(
        &self,
        inputs: &Bound<'py, PyList>,
        masks: Masks<'py>,
        rule: &str,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        let (py, tracked) = (inputs.py(), nulls::tracked(self, inputs, &masks, rule)?);
        let inputs = PyList::new(py, Vec::from_iter(inputs.iter().chain(masks.into_values())))?;
        Ok((tracked.values.arrays(py, &inputs)?, tracked.nulls.arrays(py, &inputs)?))
    }
}

#[inline(always)]
pub fn operands<'py>(inputs: &Bound<'py, PyList>) -> PyResult<List<Operand<'py>>> {
    let mut operands = List::new();
    for input in inputs {
        operands.push(Operand::of(&input).ok_or_else(unconverted)?);
    }
    Ok(operands)
}

fn unconverted() -> PyErr {
    PyTypeError::new_err("expected numbers, and plain arrays of them")
}

impl Program {
    fn blank(
        source: Source,
        backend: Backend,
        values: Vec<f64>,
        is_float64: bool,
        weight: usize,
        rule: &str,
    ) -> PyResult<Self> {
        let found = RULES.iter().find(|(name, _)| *name == rule);
        Ok(Self {
            source,
            backend,
            rule: found.ok_or_else(|| PyValueError::new_err("unknown rule of precision"))?.1,
            variables: Vec::new(),
            parameters: Vec::new(),
            values,
            outputs: Vec::new(),
            groups: Vec::new(),
            has_given_groups: false,
            is_complex: false,
            constants: Vec::new(),
            is_read: Vec::new(),
            is_float64,
            weight,
            single: OnceLock::new(),
            double: OnceLock::new(),
            ways: Ways::default(),
        })
    }

    fn of_expression(expression: Expression) -> PyResult<Self> {
        let (compiled, weight) = (expression.compile()?, 3 * expression.nodes.len());
        let blank = |is_float64, rule| {
            Self::blank(Source::Expression(expression), Backend::Auto, Vec::new(), is_float64, weight, rule)
        };
        match compiled {
            Compiled::Single(kernel) => Self { single: kernel.into(), ..blank(false, "float32")? },
            Compiled::Double(kernel) => Self { double: kernel.into(), ..blank(true, "float64")? },
        }
        .named(None)
    }

    /// The programs for its results and their nulls.
    pub fn tracking(&self, way: &Way) -> PyResult<Tracked<Self>> {
        let builder = match &self.source {
            Source::Described(builder) => builder.clone(),
            Source::Saved(saved) => saved.builder().map_err(raised)?,
            Source::Expression(expression) => {
                let Tracked { values, nulls, is_union } = expression.tracking(&way.inputs, way.logic);
                let (values, nulls) = (Self::of_expression(values)?, Self::of_expression(nulls)?);
                return Ok(Tracked { values, nulls, is_union });
            }
        };
        let Tracked { values, nulls, is_union } = of_formulas(&builder, &way.inputs, way.logic).map_err(raised)?;
        let rule = if way.is_float32 { "float32" } else { "float64" };
        let built = |builder, groups| {
            let source = Source::Described(builder);
            Self::blank(source, self.backend, Vec::new(), !way.is_float32, self.weight, rule)?.named(groups)
        };
        let conditions = self.groups.iter().map(|group| Group(group.0.clone(), true)).collect();
        let groups = self.has_given_groups.then(|| self.groups.clone());
        Ok(Tracked { values: built(values, groups)?, nulls: built(nulls, Some(conditions))?, is_union })
    }

    pub fn reads_its_last(&self, inputs: usize) -> bool {
        self.is_read.iter().rev().take(inputs).all(|&is_read| is_read)
    }

    /// Builds the first kernel, which finds any error.
    fn named(self, groups: Option<Vec<Group>>) -> PyResult<Self> {
        if self.is_float64 { self.named_by::<f64>(groups) } else { self.named_by::<f32>(groups) }
    }

    fn named_by<T: Real>(self, groups: Option<Vec<Group>>) -> PyResult<Self> {
        let kernel = self.kernel::<T>()?.clone();
        let (is_complex, has_given_groups) = (kernel.results().len() < kernel.outputs().len(), groups.is_some());
        // Only a call at one point, which is real, asks a lone group whether it is a condition.
        let lone = |result| Group(Vec::new(), !is_complex && kernel.is_condition(result));
        let groups = groups.unwrap_or_else(|| (0..kernel.results().len()).map(lone).collect());
        if groups.iter().map(Group::outputs).sum::<usize>() != kernel.results().len() {
            return Err(PyValueError::new_err("the groups do not cover the outputs"));
        }
        Ok(Self {
            variables: kernel.variables().into(),
            parameters: kernel.parameters().into(),
            outputs: kernel.results().into(),
            groups,
            has_given_groups,
            is_complex,
            constants: kernel.constants().into(),
            is_read: (0..kernel.variables().len() + kernel.parameters().len())
                .map(|input| kernel.reads(input))
                .collect(),
            ..self
        })
    }

    #[inline]
    pub fn kernel<T: Real>(&self) -> PyResult<&Kernel<T>> {
        let cell = T::cell(self);
        if let Some(kernel) = cell.get() {
            return Ok(kernel);
        }
        let kernel = match &self.source {
            Source::Described(builder) => builder.build_as(),
            Source::Saved(saved) => saved.build_as(),
            Source::Expression(_) => return Err(PyValueError::new_err("the expression has another precision")),
        };
        kernel.map(|kernel| cell.get_or_init(|| kernel)).map_err(raised)
    }

    pub fn is_float32(&self, operands: &[Operand]) -> bool {
        let typed =
            || operands.iter().zip(&self.is_read).filter_map(|(one, &is_read)| Some((one.is_float32()?, is_read)));
        match self.rule {
            Rule::Float32 | Rule::Float64 => self.rule == Rule::Float32,
            rule => {
                let allows = |(is_float32, is_read): (bool, bool)| is_float32 || (!is_read && rule == Rule::OfRead);
                typed().all(allows) && typed().any(|(_, is_read)| is_read)
            }
        }
    }

    /// The outputs at one value of each input.
    pub fn at_point(&self, point: &[f64], results: &mut [f64]) -> PyResult<()> {
        let (variables, parameters) = point.split_at(self.variables.len().min(point.len()));
        self.kernel()?.with_parameters(parameters).eval_point_into(variables, results).map_err(raised)
    }
}
