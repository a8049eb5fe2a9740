//! The benchmark's harness, with Python's callables as its guests. `_compare.py` has the other half.

use std::cell::RefCell;

use exprbench::Backend;
use exprbench::bench::guest::{Evaluator, Guest};
use exprbench::bench::host::{self, Host, Request, Task, Values};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::exceptions::{PyException, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// Of the reason that a peer gives for refusing a formula.
const LONGEST_CAUSE: usize = 200;

#[derive(FromPyObject)]
pub struct Options {
    formulas: Option<String>,
    symbols: Vec<String>,
    columns: Option<Vec<String>>,
    sizes: Vec<usize>,
    is_float64: bool,
    budget: f64,
    threads: usize,
    /// Each one's name and threads, and whether it is the backend of that name.
    guests: Vec<(String, usize, bool)>,
    references: Vec<String>,
    /// Each one's name, and why it cannot run.
    unavailable: Vec<(String, String)>,
    label: Option<String>,
}

/// Gives the record as JSON.
#[pyfunction]
pub fn benchmark(options: Options, host: Bound<PyAny>) -> PyResult<String> {
    let host = Interpreter { host, exception: RefCell::new(None) };
    let peer = |(name, threads, is_ours): (String, _, bool)| Peer {
        backend: name.parse().ok().filter(|_| is_ours),
        name,
        threads,
        interpreter: &host,
    };
    let peers = Vec::from_iter(options.guests.into_iter().map(peer));
    let guests = &Vec::from_iter(peers.iter().map(|peer| peer as &dyn Guest));
    let request = Request {
        formulas: options.formulas,
        symbols: options.symbols,
        columns: options.columns,
        sizes: options.sizes,
        is_float64: options.is_float64,
        budget_s: options.budget,
        threads: options.threads,
        guests,
        references: options.references,
        unavailable: options.unavailable,
        command: "exprbench.compare, from Python".into(),
        label: options.label,
    };
    let record = host::benchmark(&request, &host);
    if let Some(exception) = host.exception.take() {
        return Err(exception);
    }
    record.map_err(|error| match error.downcast_ref().map(exprbench::Error::kind) {
        Some(exprbench::ErrorKind::Unavailable { .. }) => PyRuntimeError::new_err(format!("{error:#}")),
        _ => PyValueError::new_err(format!("{error:#}")),
    })
}

struct Interpreter<'py> {
    host: Bound<'py, PyAny>,
    /// One that ends the run, and is raised again afterwards.
    exception: RefCell<Option<PyErr>>,
}

impl Interpreter<'_> {
    fn or_stop<T>(&self, result: PyResult<T>) -> Option<T> {
        result.map_err(|exception| self.exception.replace(Some(exception))).ok()
    }

    /// Each peer has its own exceptions for a formula that it cannot take. Ctrl-C is none of them.
    fn refusal(&self, exception: PyErr) -> String {
        let py = self.host.py();
        let message = exception.value(py).to_string();
        let cause = message.trim().lines().next().map_or_else(|| exception.to_string(), String::from);
        if !exception.is_instance_of::<PyException>(py) {
            self.exception.replace(Some(exception));
        }
        cause.chars().take(LONGEST_CAUSE).collect()
    }
}

impl Host for Interpreter<'_> {
    fn values(&self, column: &str) -> Option<Values> {
        self.or_stop(self.host.call_method1("values", (column,)).and_then(|values| match floats(&values) {
            Ok(rows) => Ok(Values::Column(rows)),
            Err(_) => values.extract().map(Values::Scalar),
        }))
    }

    fn receive(&self, Task { text, definitions, variables, samples }: Task) {
        let (names, columns): (Vec<_>, Vec<_>) =
            variables.into_iter().map(|(name, values)| (name, values.into_pyarray(self.host.py()))).unzip();
        self.or_stop(self.host.call_method1("receive", (text, definitions, names, columns, samples)));
    }

    fn should_stop(&self) -> bool {
        let has_raised = self.exception.borrow().is_some();
        has_raised || self.or_stop(self.host.py().check_signals()).is_none()
    }
}

fn floats(array: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    Ok(array.extract::<PyReadonlyArray1<f64>>()?.as_array().to_vec())
}

struct Peer<'a, 'py> {
    name: String,
    threads: usize,
    backend: Option<Backend>,
    interpreter: &'a Interpreter<'py>,
}

impl Guest for Peer<'_, '_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn threads(&self) -> usize {
        self.threads
    }

    fn backend(&self) -> Option<Backend> {
        self.backend
    }

    fn set_up(&self) -> Result<Box<dyn Evaluator + '_>, String> {
        let interpreter = self.interpreter;
        let bind =
            interpreter.host.call_method1("set_up", (&self.name,)).map_err(|error| interpreter.refusal(error))?;
        Ok(Box::new(Callable { bind, samples: None, call: None, interpreter }))
    }
}

struct Callable<'a, 'py> {
    /// Gives `call`. It may copy the samples, so it is no part of the setup.
    bind: Bound<'py, PyAny>,
    /// What `bind` is asked for, unless it is all the samples.
    samples: Option<usize>,
    call: Option<Bound<'py, PyAny>>,
    interpreter: &'a Interpreter<'py>,
}

impl<'py> Callable<'_, 'py> {
    fn bound(&mut self) -> PyResult<&Bound<'py, PyAny>> {
        match &mut self.call {
            Some(call) => Ok(call),
            unbound => Ok(unbound.insert(self.bind.call1((self.samples,))?)),
        }
    }
}

impl Evaluator for Callable<'_, '_> {
    fn call(&mut self) -> Result<(), String> {
        self.bound().and_then(|call| call.call0()).map(drop).map_err(|error| self.interpreter.refusal(error))
    }

    fn resize(&mut self, samples: usize) -> Result<(), String> {
        (self.samples, self.call) = (Some(samples), None);
        Ok(())
    }

    fn answer(&mut self) -> Result<Vec<f64>, String> {
        let interpreter = self.interpreter;
        let answer = self.bound().and_then(|call| floats(&interpreter.host.call_method1("answer", (call,))?));
        answer.map_err(|error| interpreter.refusal(error))
    }
}
