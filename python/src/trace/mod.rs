//! The tracer behind `jit`, which runs a NumPy function on lazy arrays.
//!
//! The function's body runs on every call, so its branches and side effects are its own. Its arrays are [`Term`]s, whose
//! operations add [`Value`]s to a graph. When numbers are needed, the graph becomes a kernel, which is cached.
//!
//! A step that the tracer cannot follow is an *escape*: its operands are computed, NumPy does the step, and tracing goes
//! on with the result. Invalid steps escape too, so every error is NumPy's own.
//!
//! The GIL guards all of a trace. No Python code runs while a part of one is borrowed, so other threads may use its terms.

mod arguments;
mod cache;
mod call;
mod compute;
mod escape;
mod explain;
mod hooks;
mod host;
mod indexing;
mod jit;
mod kernel;
mod layout;
mod memory;
mod model;
mod nested;
mod operand;
mod operator;
mod primitives;
mod scalar;
mod target;
mod term;
mod ufunc;
mod value;
mod variable;
mod window;
mod write;

use std::cell::{Cell, RefCell, RefMut};
use std::rc::{Rc, Weak};
use std::sync::{Mutex, MutexGuard, PoisonError};

use exprbench::Backend;
use host::Host;
pub use jit::Jit;
use memory::{Extent, Memory, overlap};
pub use model::{Model, Place, Source, is_parametric, trace_model};
pub use primitives::Tracer;
use pyo3::PyTypeInfo;
use pyo3::prelude::*;
pub use term::Term;
use value::Value;
use variable::Variable;

/// After so many pending arrays, all that are live are computed. That bounds the graphs of a loop that keeps its results.
const MOST_PENDING: usize = 2_000;
/// Past so many, the exposed extents are merged into one.
const MOST_EXPOSED: usize = 64;

thread_local! {
    static CURRENT: RefCell<Option<Rc<Trace>>> = const { RefCell::new(None) };
}

/// Why a step was not traced.
enum Stop {
    /// NumPy is to do it, for this reason.
    Escape(&'static str),
    /// It is boxed, as every step returns this type.
    Error(Box<PyErr>),
}

impl From<PyErr> for Stop {
    fn from(error: PyErr) -> Self {
        Self::Error(Box::new(error))
    }
}

type Traced<T> = Result<T, Stop>;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Run,
    /// The first escape is recorded. It is raised when the function has returned, so that no `except` swallows it.
    RunStrictly,
    /// Every kernel and escape is recorded.
    Explain,
    /// The function is the model of a fit. Its first loss of exact slopes is recorded.
    Model,
}

enum Note {
    Kernel(String),
    Escape(String),
}

/// One call of a function.
struct Trace {
    backend: Backend,
    purpose: Purpose,
    /// Once it is closed, its terms are all stored and only stand for their arrays.
    is_open: Cell<bool>,
    has_run_a_kernel: Cell<bool>,
    /// Whether `Records::last_write` is not done.
    is_writing: Cell<bool>,
    nested_calls: Cell<usize>,
    records: RefCell<Records>,
}

#[derive(Default)]
struct Records {
    /// The variables that were pending when they were made.
    pending: Vec<Weak<Variable>>,
    made: usize,
    arguments: Vec<arguments::Argument>,
    /// Memory that the function can write through a real array, unseen.
    exposed: Vec<Extent>,
    notes: Vec<Note>,
    last_write: write::LastWrite,
    branches: model::Branches,
}

impl Trace {
    fn new(backend: Backend, purpose: Purpose) -> Rc<Self> {
        let (has_run_a_kernel, is_writing, nested_calls, records) = Default::default();
        Rc::new(Self { backend, purpose, is_open: true.into(), has_run_a_kernel, is_writing, nested_calls, records })
    }

    /// The trace whose function is running on this thread.
    fn running() -> Option<Rc<Self>> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// The same, if it is open.
    fn current() -> Option<Rc<Self>> {
        Self::running().filter(|trace| trace.is_open())
    }

    /// Does the work with this as the current trace.
    fn within<R>(trace: Option<&Rc<Self>>, work: impl FnOnce() -> R) -> R {
        let outer = CURRENT.replace(trace.cloned());
        let result = work();
        CURRENT.set(outer);
        result
    }

    fn records(&self) -> RefMut<'_, Records> {
        self.records.borrow_mut()
    }

    fn is_open(&self) -> bool {
        self.is_open.get()
    }

    fn is_model(&self) -> bool {
        self.purpose == Purpose::Model
    }

    fn has_run_a_kernel(&self) -> bool {
        self.has_run_a_kernel.get()
    }

    fn register(&self, py: Python, variable: &Rc<Variable>) -> PyResult<()> {
        let mut records = self.records();
        records.pending.push(Rc::downgrade(variable));
        records.made += 1;
        let is_due = records.made.is_multiple_of(MOST_PENDING);
        drop(records);
        if is_due { self.compute_live(py) } else { Ok(()) }
    }

    /// The pending variables that the function can still reach.
    fn live(&self) -> Vec<Rc<Variable>> {
        let mut live = Vec::new();
        let keep = |variable: &Weak<Variable>| {
            variable.upgrade().filter(|variable| variable.is_pending()).map(|variable| live.push(variable)).is_some()
        };
        self.records().pending.retain(keep);
        live
    }

    fn compute_live(&self, py: Python) -> PyResult<()> {
        let values = self.live().into_iter().flat_map(|variable| variable.pending_values());
        self.compute(py, values.filter(|value| !value.is_parametric()).collect())
    }

    /// Computes all that is live, in as few passes as their shapes allow.
    fn close(&self, py: Python) -> PyResult<()> {
        self.finish_write(py)?;
        self.is_open.set(false);
        let weak = std::mem::take(&mut self.records().pending);
        let live = || weak.iter().filter_map(Weak::upgrade);
        live().try_for_each(|variable| variable.detach_from_base(py))?;
        self.compute(py, live().flat_map(|variable| variable.pending_values()).collect())?;
        live().try_for_each(|variable| variable.memory_if_any(py).map(drop))
    }

    /// Another library's arrays would take terms for real ones and keep them, so NumPy does all the rest.
    fn give_up(&self, container: &Bound<PyAny>) -> PyResult<()> {
        self.note_escape(container.get_type().as_any(), "another library's array, so the rest is not traced")?;
        self.close(container.py())
    }

    /// From now on, what reads this memory cannot wait.
    fn expose(&self, py: Python, extent: Extent) -> PyResult<()> {
        self.compute_readers(py, &extent)?;
        let exposed = &mut self.records().exposed;
        if exposed.len() == MOST_EXPOSED {
            let hull = exposed.drain(..).reduce(|all, one| all.start.min(one.start)..all.end.max(one.end));
            exposed.extend(hull);
        }
        if !exposed.contains(&extent) {
            exposed.push(extent);
        }
        Ok(())
    }

    fn is_exposed(&self, memory: &Memory) -> bool {
        self.records().exposed.iter().any(|exposed| overlap(exposed, &memory.extent()))
    }

    /// A new array may lie where an exposed one was freed.
    fn reclaim(&self, new: &Memory) {
        let is_outside = |exposed: &Extent| exposed.start < new.extent().start || new.extent().end < exposed.end;
        self.records().exposed.retain(is_outside);
    }

    fn note_kernel(&self, text: impl FnOnce() -> String) {
        self.has_run_a_kernel.set(true);
        if self.purpose == Purpose::Explain {
            let note = Note::Kernel(text());
            self.records().notes.push(note);
        }
    }

    fn note_escape(&self, step: &Bound<PyAny>, reason: &str) -> PyResult<()> {
        if self.purpose == Purpose::Explain || self.purpose == Purpose::RunStrictly && self.records().notes.is_empty() {
            let note = Note::Escape(Host::get(step.py()).describe(step, reason)?);
            self.records().notes.push(note);
        }
        Ok(())
    }

    fn first_escape(&self) -> Option<String> {
        self.records()
            .notes
            .iter()
            .find_map(|note| if let Note::Escape(text) = note { Some(text.clone()) } else { None })
    }

    /// The value, computed now if it cannot wait or has grown too large.
    fn settled(&self, py: Python, value: Rc<Value>) -> PyResult<Rc<Value>> {
        let state = value.state();
        let (is_volatile, is_heavy) =
            (state.is_volatile, state.weight > value::MOST_WEIGHT || state.depth > value::MOST_DEPTH);
        drop(state);
        if is_volatile {
            let own = value.pending();
            self.memory_of(py, &own)?;
            return Ok(own);
        }
        if is_heavy {
            self.cut(py, Rc::clone(&value))?;
        }
        Ok(value)
    }
}

/// Every lock is taken with the GIL, and no Python code runs under it. So nothing waits, and a `fork` finds none held.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

trait Exactly<'py> {
    /// As `cast_exact`, which is slow to fail, as it makes an error.
    fn exactly<T: PyTypeInfo>(&self) -> Option<&Bound<'py, T>>;
}

impl<'py> Exactly<'py> for Bound<'py, PyAny> {
    #[inline]
    fn exactly<T: PyTypeInfo>(&self) -> Option<&Bound<'py, T>> {
        if self.is_exact_instance_of::<T>() { self.cast_exact().ok() } else { None }
    }
}
