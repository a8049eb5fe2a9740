//! What an array of the traced function holds now. Writes change a variable, and never a value.

use std::sync::{Arc, Mutex};

use exprbench::nodes::Type;
use numpy::PyUntypedArray;
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::host::Host;
use super::layout::Shape;
use super::memory::Memory;
use super::operand::Lazy;
use super::value::Value;
use super::window::Window;
use super::{Trace, lock};

/// A view of a graph that weighs no more computes its own numbers, and a larger graph is stored first.
const MOST_WEIGHT_TO_REPEAT: usize = 200;

#[derive(Clone)]
pub enum Contents {
    /// No other variable has this value, so storing it gives this one its memory.
    Whole(Arc<Value>),
    /// `value[mask]`, whose length is not known. Both have one shape.
    Selection { value: Arc<Value>, mask: Arc<Value> },
    /// A view of a variable that was pending.
    View { base: Arc<Variable>, window: Arc<Window> },
}

pub struct Variable {
    pub trace: Arc<Trace>,
    contents: Mutex<Contents>,
}

impl Variable {
    pub fn stored(trace: &Arc<Trace>, value: Arc<Value>) -> Arc<Self> {
        Arc::new(Self { trace: Arc::clone(trace), contents: Mutex::new(Contents::Whole(value)) })
    }

    /// The value is new, unless there is a mask.
    pub fn new(py: Python, trace: &Arc<Trace>, lazy: Lazy) -> PyResult<Arc<Self>> {
        Self::pending(py, trace, settled(py, trace, lazy)?)
    }

    fn pending(py: Python, trace: &Arc<Trace>, contents: Contents) -> PyResult<Arc<Self>> {
        let variable = Arc::new(Self { trace: Arc::clone(trace), contents: Mutex::new(contents) });
        trace.register(py, &variable)?;
        Ok(variable)
    }

    pub fn contents(&self) -> Contents {
        lock(&self.contents).clone()
    }

    pub fn set(&self, contents: Contents) {
        let _old_ones_go_after_the_lock = std::mem::replace(&mut *lock(&self.contents), contents);
    }

    /// Overwrites all of a pending variable.
    pub fn replace(&self, py: Python, lazy: Lazy) -> PyResult<()> {
        settled(py, &self.trace, lazy).map(|contents| self.set(contents))
    }

    pub fn is_pending(&self) -> bool {
        !matches!(&*lock(&self.contents), Contents::Whole(value) if !value.is_pending())
    }

    /// Those that it holds itself. A view's are its base's.
    pub fn pending_values(&self) -> SmallVec<[Arc<Value>; 2]> {
        let held = match self.contents() {
            Contents::Whole(value) => [Some(value), None],
            Contents::Selection { value, mask } => [Some(value), Some(mask)],
            Contents::View { .. } => [None, None],
        };
        held.into_iter().flatten().filter(|value| value.is_pending()).collect()
    }

    pub fn dtype(&self) -> Type {
        match &*lock(&self.contents) {
            Contents::Whole(value) | Contents::Selection { value, .. } => value.dtype,
            Contents::View { base, window } if window.part.is_some() => base.dtype().part(),
            Contents::View { base, .. } => base.dtype(),
        }
    }

    /// There is none for a selection.
    pub fn shape(&self) -> Option<Shape> {
        match &*lock(&self.contents) {
            Contents::Whole(value) => Some(Shape::from_slice(&value.layout.shape)),
            Contents::Selection { .. } => None,
            Contents::View { window, .. } => Some(window.shape()),
        }
    }

    /// Its value at this moment.
    pub fn read(&self, py: Python) -> PyResult<Lazy> {
        self.trace.finish_write(py)?;
        let value = match self.contents() {
            Contents::Selection { value, mask } => return Ok(Lazy { value, mask: Some(mask) }),
            Contents::View { base, window } if let Some(value) = base.cheap_to_repeat() => {
                value.through(py, &window)?
            }
            Contents::View { .. } => return self.memory(py).and_then(|_| self.read(py)),
            Contents::Whole(value) => match value.memory() {
                Some(memory) if self.trace.is_exposed(&memory) => self.trace.borrowed(&memory.array(py)?)?,
                _ => value,
            },
        };
        Ok(Lazy { value, mask: None })
    }

    fn cheap_to_repeat(&self) -> Option<Arc<Value>> {
        let Contents::Whole(value) = self.contents() else { return None };
        let is_cheap = value.is_parametric() || value.state().weight <= MOST_WEIGHT_TO_REPEAT;
        (is_cheap && value.is_pending()).then_some(value)
    }

    /// The variable that it is a view of, or else itself, and its window on that. There is none for a selection.
    pub fn window(self: &Arc<Self>) -> Option<(Arc<Self>, Window)> {
        match self.contents() {
            Contents::Whole(value) => Some((Arc::clone(self), Window::whole(&value.layout.shape))),
            Contents::Selection { .. } => None,
            Contents::View { base, window } => Some((base, Window::clone(&window))),
        }
    }

    /// A view of a whole variable. It has at least one number.
    pub fn view(self: Arc<Self>, py: Python, window: Window) -> PyResult<Arc<Self>> {
        if self.is_pending() {
            let trace = Arc::clone(&self.trace);
            return Self::pending(py, &trace, Contents::View { base: self, window: Arc::new(window) });
        }
        Ok(Self::stored(&self.trace, stored_view(py, &*self.memory(py)?, &window)?))
    }

    /// Where nothing else can reach a view's base, only the view's own numbers need be computed.
    pub fn detach_from_base(&self, py: Python) -> PyResult<()> {
        let is_alone = matches!(&*lock(&self.contents), Contents::View { base, .. } if Arc::strong_count(base) == 1);
        if is_alone
            && let Contents::View { base, window } = self.contents()
            && let Contents::Whole(value) = base.contents()
            && value.is_pending()
        {
            self.set(Contents::Whole(value.through(py, &window)?));
        }
        Ok(())
    }

    /// Stores it. It must not be a selection, which may turn out to be empty.
    pub fn memory(&self, py: Python) -> PyResult<Arc<Memory>> {
        match self.contents() {
            Contents::Whole(value) => self.trace.memory_of(py, &value),
            Contents::Selection { .. } => unreachable!("a selection has no memory"),
            Contents::View { base, window } => {
                self.set(Contents::Whole(stored_view(py, &*base.memory(py)?, &window)?));
                self.memory(py)
            }
        }
    }

    /// Stores it, even if it is a selection. An empty selection has no memory, and stays one.
    pub fn memory_if_any(&self, py: Python) -> PyResult<Option<Arc<Memory>>> {
        if let Contents::Selection { value, mask } = self.contents() {
            let Some(selected) = Memory::of(&self.select(py, value, mask)?) else { return Ok(None) };
            self.set(Contents::Whole(Value::intermediate(selected)));
        }
        self.memory(py).map(Some)
    }

    /// The real array. A caller that hands it to the function must expose it.
    pub fn array<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyUntypedArray>> {
        self.trace.finish_write(py)?;
        match self.memory_if_any(py)? {
            Some(memory) => memory.array(py),
            None => Host::get(py).zeros(py, &[0], self.dtype()),
        }
    }

    fn select<'py>(&self, py: Python<'py>, value: Arc<Value>, mask: Arc<Value>) -> PyResult<Bound<'py, PyAny>> {
        self.trace.compute(py, [&value, &mask].into_iter().cloned().collect())?;
        self.trace.note_escape(py.None().bind(py), "a mask's selection is not only assigned through that mask")?;
        let [value, mask] = [value, mask].map(|value| self.trace.memory_of(py, &value)?.array(py));
        value?.get_item(mask?)
    }
}

fn settled(py: Python, trace: &Trace, Lazy { value, mask }: Lazy) -> PyResult<Contents> {
    let value = trace.settled(py, value)?;
    Ok(match mask {
        Some(mask) => Contents::Selection { value, mask: trace.settled(py, mask)? },
        None => Contents::Whole(value),
    })
}

/// It has an array of its own, so that the function finds the same one each time.
fn stored_view(py: Python, base: &Memory, window: &Window) -> PyResult<Arc<Value>> {
    Ok(Value::stored(Memory::of(base.through(py, window).array(py)?.as_any()).expect("a view has numbers")))
}
