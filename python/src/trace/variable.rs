//! What an array of the traced function holds now. Writes change a variable, and never a value.

use std::cell::RefCell;
use std::rc::Rc;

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
use super::{Stop, Trace, Traced};

/// A view of a pending value repeats its graph, if that is quicker than storing the value. Tracing one operation takes
/// as long as storing so many numbers.
const SAMPLES_PER_OPERATION: usize = 128;
/// The weight that is always repeated, and the most that ever is.
const REPEATED_WEIGHT: [usize; 2] = [8, 200];

#[derive(Clone)]
pub enum Contents {
    /// No other variable has this value, so storing it gives this one its memory.
    Whole(Rc<Value>),
    /// `value[mask]`, whose length is not known. Both have one shape.
    Selection { value: Rc<Value>, mask: Rc<Value> },
    /// A view of a variable that was pending.
    View { base: Rc<Variable>, window: Rc<Window> },
}

pub struct Variable {
    pub trace: Rc<Trace>,
    contents: RefCell<Contents>,
}

impl Variable {
    pub fn stored(trace: &Rc<Trace>, value: Rc<Value>) -> Rc<Self> {
        Rc::new(Self { trace: Rc::clone(trace), contents: RefCell::new(Contents::Whole(value)) })
    }

    /// The value is new, unless there is a mask.
    pub fn new(py: Python, trace: &Rc<Trace>, lazy: Lazy) -> PyResult<Rc<Self>> {
        Self::pending(py, trace, settled(py, trace, lazy)?)
    }

    fn pending(py: Python, trace: &Rc<Trace>, contents: Contents) -> PyResult<Rc<Self>> {
        let variable = Rc::new(Self { trace: Rc::clone(trace), contents: RefCell::new(contents) });
        trace.register(py, &variable)?;
        Ok(variable)
    }

    pub fn contents(&self) -> Contents {
        self.contents.borrow().clone()
    }

    pub fn set(&self, contents: Contents) {
        drop(self.contents.replace(contents));
    }

    /// Overwrites all of a pending variable.
    pub fn replace(&self, py: Python, lazy: Lazy) -> PyResult<()> {
        settled(py, &self.trace, lazy).map(|contents| self.set(contents))
    }

    pub fn is_pending(&self) -> bool {
        !matches!(&*self.contents.borrow(), Contents::Whole(value) if !value.is_pending())
    }

    /// Those that it holds itself. A view's are its base's.
    pub fn pending_values(&self) -> SmallVec<[Rc<Value>; 2]> {
        let contents = self.contents.borrow();
        let held = match &*contents {
            Contents::Whole(value) => [Some(value), None],
            Contents::Selection { value, mask } => [Some(value), Some(mask)],
            Contents::View { .. } => [None, None],
        };
        held.into_iter().flatten().filter(|value| value.is_pending()).cloned().collect()
    }

    pub fn dtype(&self) -> Type {
        match &*self.contents.borrow() {
            Contents::Whole(value) | Contents::Selection { value, .. } => value.dtype,
            Contents::View { base, window } if window.part.is_some() => base.dtype().part(),
            Contents::View { base, .. } => base.dtype(),
        }
    }

    pub fn rank(&self) -> usize {
        match &*self.contents.borrow() {
            Contents::Whole(value) => value.layout.rank(),
            Contents::Selection { .. } => 1,
            Contents::View { window, .. } => window.rank(),
        }
    }

    /// There is none for a selection.
    pub fn shape(&self) -> Option<Shape> {
        match &*self.contents.borrow() {
            Contents::Whole(value) => Some(Shape::from_slice(&value.layout.shape)),
            Contents::Selection { .. } => None,
            Contents::View { window, .. } => Some(window.shape()),
        }
    }

    /// Its value at this moment.
    pub fn read(&self, py: Python) -> Traced<Lazy> {
        if !self.trace.is_open() {
            return Err(Stop::Escape("tracing has ended"));
        }
        self.trace.finish_write(py)?;
        let value = match self.contents() {
            Contents::Selection { value, mask } => return Ok(Lazy { value, mask: Some(mask) }),
            Contents::View { base, window } if let Some(value) = base.cheap_to_repeat() => {
                value.through(py, &window)?
            }
            Contents::View { .. } => return self.memory(py).map_err(Stop::from).and_then(|_| self.read(py)),
            Contents::Whole(value) => match value.memory() {
                Some(memory) if self.trace.is_exposed(&memory) => self.trace.borrowed(&memory.array(py)?)?,
                _ => value,
            },
        };
        Ok(Lazy { value, mask: None })
    }

    fn cheap_to_repeat(&self) -> Option<Rc<Value>> {
        let Contents::Whole(value) = self.contents() else { return None };
        let most = (value.layout.samples() / SAMPLES_PER_OPERATION).clamp(REPEATED_WEIGHT[0], REPEATED_WEIGHT[1]);
        let is_cheap = value.is_parametric() || value.state().weight <= most;
        (is_cheap && value.is_pending()).then_some(value)
    }

    /// The variable that it is a view of, or else itself, and its window on that. There is none for a selection.
    pub fn window(self: &Rc<Self>) -> Option<(Rc<Self>, Window)> {
        match self.contents() {
            Contents::Whole(value) => Some((Rc::clone(self), Window::whole(&value.layout.shape))),
            Contents::Selection { .. } => None,
            Contents::View { base, window } => Some((base, Window::clone(&window))),
        }
    }

    /// A view of a whole variable. It has at least one number.
    pub fn view(self: Rc<Self>, py: Python, window: Window) -> PyResult<Rc<Self>> {
        if self.is_pending() {
            let trace = Rc::clone(&self.trace);
            return Self::pending(py, &trace, Contents::View { base: self, window: Rc::new(window) });
        }
        Ok(Self::stored(&self.trace, stored_view(py, &*self.memory(py)?, &window)?))
    }

    /// Where nothing else can reach a view's base, only the view's own numbers need be computed.
    pub fn detach_from_base(&self, py: Python) -> PyResult<()> {
        let is_alone = matches!(&*self.contents.borrow(), Contents::View { base, .. } if Rc::strong_count(base) == 1);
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
    pub fn memory(&self, py: Python) -> PyResult<Rc<Memory>> {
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
    pub fn memory_if_any(&self, py: Python) -> PyResult<Option<Rc<Memory>>> {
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

    fn select<'py>(&self, py: Python<'py>, value: Rc<Value>, mask: Rc<Value>) -> PyResult<Bound<'py, PyAny>> {
        self.trace.compute(py, [&value, &mask].into_iter().cloned().collect())?;
        self.trace
            .note_escape(py.None().bind(py), "`x[mask]` fuses only where it is assigned through the same mask")?;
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
fn stored_view(py: Python, base: &Memory, window: &Window) -> PyResult<Rc<Value>> {
    Ok(Value::stored(Memory::of(base.through(py, window).array(py)?.as_any()).expect("a view has numbers")))
}
