//! Writes to memory, which must first store the live values that read it.
//!
//! A write waits until the function's next step. In `x += f(x)` the temporary `f(x)` reads `x`, and by then it is dead.
//! Until the write is done, every pending value means the old numbers, and nothing new may read memory.

use std::rc::Rc;
use std::thread::{self, ThreadId};

use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::Trace;
use super::compute::Values;
use super::memory::{Extent, Memory, overlap};
use super::value::Value;
use super::variable::Contents;

pub struct Write {
    pub target: Rc<Memory>,
    /// It has the target's type, and broadcasts to its shape.
    pub new: Rc<Value>,
}

#[derive(Default)]
pub enum LastWrite {
    #[default]
    Done,
    Waiting(Write),
    Running(ThreadId),
}

impl Trace {
    /// With `is_seen`, the function can read the target without a term.
    pub fn write(self: &Rc<Self>, py: Python, write: Write, is_seen: bool) -> PyResult<()> {
        // Python ends `x[1:] += y` by assigning the view to itself.
        if write.new.memory().is_some_and(|memory| memory.is(&write.target)) {
            return Ok(());
        }
        let is_own_thread = Self::current().is_some_and(|current| Rc::ptr_eq(&current, self));
        let is_urgent = is_seen || write.new.state().is_volatile || self.is_exposed(&write.target);
        if is_urgent || !is_own_thread || self.is_writing.replace(true) {
            return self.perform(py, write);
        }
        self.records().last_write = LastWrite::Waiting(write);
        Ok(())
    }

    /// After it, memory holds all that the function has written.
    pub fn finish_write(&self, py: Python) -> PyResult<()> {
        while self.is_writing.get() {
            let (own, mut records) = (thread::current().id(), self.records());
            match std::mem::replace(&mut records.last_write, LastWrite::Running(own)) {
                LastWrite::Running(thread) => {
                    records.last_write = LastWrite::Running(thread);
                    drop(records);
                    if thread == own {
                        break;
                    }
                    py.detach(thread::yield_now);
                }
                last => {
                    drop(records);
                    let outcome = if let LastWrite::Waiting(write) = last { self.perform(py, write) } else { Ok(()) };
                    self.records().last_write = LastWrite::Done;
                    self.is_writing.set(false);
                    outcome?;
                }
            }
        }
        Ok(())
    }

    fn perform(&self, py: Python, Write { target, mut new }: Write) -> PyResult<()> {
        let extent = target.extent();
        let is_elsewhere = |memory: &Memory| overlap(&memory.extent(), &extent) && !memory.coincides_with(&target);
        let mut first = self.readers(&extent);
        if new.reads(&is_elsewhere, &mut FxHashMap::default()) {
            new = new.pending();
            first.push(Rc::clone(&new));
        }
        self.compute(py, first)?;
        match new.memory() {
            // NumPy copies as fast as a kernel, and starts sooner.
            Some(source) => target.array(py)?.set_item(py.Ellipsis(), source.array(py)?),
            None => self.fill(py, &[new], &[target]),
        }
    }

    /// Makes it safe for something else to write the memory.
    pub fn compute_readers(&self, py: Python, extent: &Extent) -> PyResult<()> {
        self.finish_write(py)?;
        self.compute(py, self.readers(extent))
    }

    /// The live values to store before the memory is written. A fit checks its model against the function itself.
    fn readers(&self, extent: &Extent) -> Values {
        let (mut readers, mut known) = (Values::new(), FxHashMap::default());
        let mut protected = |value: Rc<Value>| {
            if value.is_parametric() || !value.reads(&|memory| overlap(extent, &memory.extent()), &mut known) {
                return value;
            }
            let own = value.pending();
            readers.push(Rc::clone(&own));
            own
        };
        for variable in self.live() {
            match variable.contents() {
                Contents::Whole(value) => drop(protected(value)),
                Contents::Selection { value, mask } => {
                    variable.set(Contents::Selection { value: protected(value), mask: protected(mask) });
                }
                Contents::View { .. } => {}
            }
        }
        readers
    }
}
