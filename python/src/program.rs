//! Formulas, with a kernel for each precision and each choice of scalars that calls have asked for.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use exprbench::ndarray::{ArrayView1, ArrayViewMut1, s};
use exprbench::{Backend, Call, Kernel, KernelBuilder, SavedKernel};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::raised;
use crate::operands::{Column, List, Operand, Real, Targets, Width};

/// Past so many choices of scalars, the oldest kernel is dropped.
const MOST_VARIANTS: usize = 16;
/// In samples × bytes of text. Less work takes some microseconds, which is too short to give up the GIL for.
const WORK_TO_DETACH: usize = 200_000;
/// The samples of a long call's first slice, which take a moment even for the slowest functions.
const FIRST_SLICE: usize = 1 << 14;
/// Slices grow until they take this long. Ctrl-C is seen between them.
const SLICE_TIME: Duration = Duration::from_millis(20);

enum Source {
    Described(KernelBuilder),
    Saved(SavedKernel),
}

/// What computes the terms of scalars alone, in float64, and the kernel that takes those after the scalars.
type Split<T> = (Option<Kernel<f64>>, Kernel<T>);

#[derive(Default)]
pub struct Kernels<T: Real> {
    /// With the declared parameters as its scalars.
    declared: OnceLock<Kernel<T>>,
    /// By whether each input is a scalar. It is locked only under the GIL, so never across a `fork`.
    others: Mutex<Vec<(List<bool>, Split<T>)>>,
}

pub trait Compiled: Real {
    fn kernels(program: &Program) -> &Kernels<Self>;
    fn eval_into(
        call: Call<Self>,
        inputs: &[ArrayView1<Self>],
        outputs: &mut [ArrayViewMut1<Self>],
    ) -> exprbench::Result<()>;
}

macro_rules! compiled {
    ($($real:ty: $field:ident),*) => {$(
        impl Compiled for $real {
            fn kernels(program: &Program) -> &Kernels<Self> {
                &program.$field
            }

            fn eval_into(call: Call<Self>, inputs: &[ArrayView1<Self>], outputs: &mut [ArrayViewMut1<Self>]) -> exprbench::Result<()> {
                call.eval_into(inputs, outputs)
            }
        }
    )*};
}
compiled!(f32: single, f64: double);

/// Its inputs are the variables, then the parameters.
#[pyclass(frozen, module = "exprbench._core")]
pub struct Program {
    source: Source,
    #[pyo3(get)]
    variables: Vec<String>,
    #[pyo3(get)]
    parameters: Vec<String>,
    #[pyo3(get)]
    values: Vec<f64>,
    #[pyo3(get)]
    pub outputs: Vec<String>,
    #[pyo3(get)]
    conditions: Vec<bool>,
    #[pyo3(get)]
    constants: Vec<&'static str>,
    #[pyo3(get)]
    is_float64: bool,
    /// The length of its text, which stands in for its cost.
    weight: usize,
    single: Kernels<f32>,
    double: Kernels<f64>,
}

#[pymethods]
impl Program {
    #[new]
    fn new(
        equations: &str,
        entries: Vec<(Option<String>, String, bool)>,
        variables: Option<Vec<String>>,
        parameters: Vec<String>,
        values: Vec<f64>,
        gradient: Vec<String>,
        backend: &str,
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
        Self::of(Source::Described(builder.backend(backend)), values, backend != Backend::Wgpu, weight)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8], backend: &str) -> PyResult<Self> {
        let saved = SavedKernel::from_bytes(bytes).map_err(raised)?.backend(backend.parse().map_err(raised)?);
        let (values, is_float64) = (saved.parameter_values().to_vec(), saved.is_float64());
        Self::of(Source::Saved(saved), values, is_float64, bytes.len() / 4)
    }

    fn to_bytes(&self, is_float64: bool) -> PyResult<Vec<u8>> {
        if is_float64 { self.declared::<f64>()?.to_bytes() } else { self.declared::<f32>()?.to_bytes() }.map_err(raised)
    }

    /// Writes the outputs in their own precision. False if the arrays need to be copied or converted first.
    fn fill(&self, py: Python, inputs: Vec<Bound<PyAny>>, outputs: Vec<Bound<PyAny>>) -> PyResult<bool> {
        let Some(operands) = inputs.iter().map(Operand::of).collect::<Option<List<_>>>() else { return Ok(false) };
        let Some(columns) = outputs.iter().map(Column::of).collect::<Option<List<_>>>() else { return Ok(false) };
        let Some(first) = columns.first() else { return Ok(true) };
        let (width, are_alike) =
            (first.width(), Operand::columns(&operands).chain(&columns).all(|other| other.is_like(first)));
        match (Targets::checked(columns, &operands), width) {
            (Some(mut targets), Width::Single) if are_alike => {
                self.run::<f32>(py, &operands, targets.views().collect())?
            }
            (Some(mut targets), Width::Double) if are_alike => {
                self.run::<f64>(py, &operands, targets.views().collect())?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Of numbers, and of arrays that [`fill`](Self::fill) would take in this precision.
    fn sum(&self, py: Python, inputs: Vec<Bound<PyAny>>, is_float64: bool) -> PyResult<Vec<f64>> {
        let width = if is_float64 { Width::Double } else { Width::Single };
        let operands = inputs.iter().map(Operand::of).collect::<Option<List<_>>>();
        let operands = operands.filter(|all| Operand::columns(all).all(|column| column.width() == width));
        let operands = operands.ok_or_else(|| PyValueError::new_err("the inputs need to be converted first"))?;
        if is_float64 { self.add_up::<f64>(py, &operands) } else { self.add_up::<f32>(py, &operands) }
    }
}

impl Program {
    /// Builds the first kernel, which finds any error.
    fn of(source: Source, values: Vec<f64>, is_float64: bool, weight: usize) -> PyResult<Self> {
        let (variables, parameters, outputs, conditions, constants, single, double) = Default::default();
        let blank = Self {
            source,
            variables,
            parameters,
            values,
            outputs,
            conditions,
            constants,
            is_float64,
            weight,
            single,
            double,
        };
        if is_float64 { blank.named::<f64>() } else { blank.named::<f32>() }
    }

    fn named<T: Compiled>(self) -> PyResult<Self> {
        let kernel = self.declared::<T>()?.clone();
        Ok(Self {
            variables: kernel.variables().into(),
            parameters: kernel.parameters().into(),
            outputs: kernel.outputs().into(),
            conditions: (0..kernel.outputs().len()).map(|output| kernel.is_condition(output)).collect(),
            constants: kernel.constants().into(),
            ..self
        })
    }

    fn declared<T: Compiled>(&self) -> PyResult<&Kernel<T>> {
        let declared = &T::kernels(self).declared;
        if let Some(kernel) = declared.get() {
            return Ok(kernel);
        }
        let kernel = match &self.source {
            Source::Described(builder) => builder.build_as(),
            Source::Saved(saved) => saved.build_as(),
        };
        kernel.map(|kernel| declared.get_or_init(|| kernel)).map_err(raised)
    }

    /// The kernel whose parameters are the scalars among these, so that their part is computed once.
    fn kernel_for<T: Compiled>(&self, operands: &[Operand]) -> PyResult<Split<T>> {
        let is_scalar: List<_> = operands.iter().map(|operand| operand.scalar().is_some()).collect();
        if is_scalar.iter().enumerate().all(|(input, &is_scalar)| is_scalar == (input >= self.variables.len())) {
            return Ok((None, self.declared()?.clone()));
        }
        let mut others = T::kernels(self).others.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, kernel)) = others.iter().find(|(known, _)| *known == is_scalar) {
            return Ok(kernel.clone());
        }
        let builder = match &self.source {
            Source::Described(builder) => builder.clone(),
            Source::Saved(saved) => saved.builder().map_err(raised)?,
        };
        let names = |scalars: bool| {
            let inputs = self.variables.iter().chain(&self.parameters).zip(&is_scalar);
            inputs.filter_map(move |(name, &is_scalar)| (is_scalar == scalars).then_some(name))
        };
        let kernel = builder.variables(names(false)).parameters(names(true)).build_split().map_err(raised)?;
        if others.len() == MOST_VARIANTS {
            others.remove(0);
        }
        others.push((is_scalar, kernel.clone()));
        Ok(kernel)
    }

    /// The kernel for these operands, and the values of its parameters.
    fn prepare<T: Compiled>(&self, operands: &[Operand]) -> PyResult<(Kernel<T>, List<T>)> {
        let ((first, kernel), given) =
            (self.kernel_for::<T>(operands)?, List::from_iter(operands.iter().filter_map(Operand::scalar)));
        let mut derived = List::from_elem(0.0, kernel.parameters().len().saturating_sub(given.len()));
        first
            .iter()
            .try_for_each(|first| first.with_parameters(&given).eval_point_into(&[], &mut derived))
            .map_err(raised)?;
        Ok((kernel, given.into_iter().chain(derived).map(T::rounded).collect()))
    }

    /// The outputs at one value of each input.
    pub fn at_point(&self, point: &[f64], results: &mut [f64]) -> PyResult<()> {
        let (variables, parameters) = point.split_at(self.variables.len().min(point.len()));
        self.declared()?.with_parameters(parameters).eval_point_into(variables, results).map_err(raised)
    }

    /// The arrays among the operands are in this precision.
    pub fn run<T: Compiled>(
        &self,
        py: Python,
        operands: &[Operand],
        mut outputs: List<ArrayViewMut1<T>>,
    ) -> PyResult<()> {
        let ((kernel, scalars), inputs) = (self.prepare::<T>(operands)?, views(operands));
        let (call, samples) = (kernel.with_parameters(&scalars), outputs.first().map_or(0, |output| output.len()));
        if samples.saturating_mul(self.weight) < WORK_TO_DETACH {
            return T::eval_into(call, &inputs, &mut outputs).map_err(raised);
        }
        let (mut done, mut slice) = (0, FIRST_SLICE);
        while done < samples {
            let (part, began) = (done..samples.min(done + slice), Instant::now());
            let inputs: List<_> = inputs.iter().map(|input| input.slice(s![part.clone()])).collect();
            let mut outputs: List<_> = outputs.iter_mut().map(|output| output.slice_mut(s![part.clone()])).collect();
            let parameters = &scalars[..];
            py.detach(|| T::eval_into(kernel.with_parameters(parameters), &inputs, &mut outputs)).map_err(raised)?;
            py.check_signals()?;
            (done, slice) = (part.end, if began.elapsed() < SLICE_TIME { 4 * slice } else { (slice / 2).max(64) });
        }
        Ok(())
    }

    fn add_up<T: Compiled>(&self, py: Python, operands: &[Operand]) -> PyResult<Vec<f64>> {
        let ((kernel, scalars), inputs) = (self.prepare::<T>(operands)?, views::<T>(operands));
        py.detach(|| kernel.with_parameters(&scalars).sum(&inputs[..])).map(|sums| sums.to_vec()).map_err(raised)
    }
}

fn views<'a, T: Real>(operands: &'a [Operand]) -> List<ArrayView1<'a, T>> {
    Operand::columns(operands).map(Column::view).collect()
}
