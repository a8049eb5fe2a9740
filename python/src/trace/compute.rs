//! When pending values are computed, and which of them are stored.
//!
//! A value is stored when something needs its numbers. The values on the way to it are not, even if the function can
//! still name them: it is cheaper to compute most of them twice. One that would repeat much work is stored as well.

use std::rc::Rc;
use std::sync::LazyLock;

use exprbench::Reduction;
use exprbench::nodes::{Op, Type};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::host::Host;
use super::kernel::Listing;
use super::layout::{Layout, Shape};
use super::memory::Memory;
use super::value::{Kind, Value};
use super::{Trace, explain};
use crate::operands::{Fresh, List};

/// In additions, about the cost of an elementary function, and of storing a new array.
const COSTLY: usize = 16;

/// More results take further passes, so that no kernel grows too large to compile.
const MOST_OUTPUTS: usize = 64;

pub type Values = List<Rc<Value>>;

impl Trace {
    /// Stores the values. Those of one shape are computed in one pass.
    pub fn compute(&self, py: Python, mut values: Values) -> PyResult<()> {
        values.retain(|value| value.is_pending());
        if values.is_empty() {
            return Ok(());
        }
        values.extend(self.live_within(&values, COSTLY));
        self.store(py, values)
    }

    /// Stores the value and all live ones in its graph, so that a loop goes on with a graph of no weight.
    pub fn cut(&self, py: Python, value: Rc<Value>) -> PyResult<()> {
        let mut values = Values::from_iter([value]);
        values.extend(self.live_within(&values, 0));
        self.store(py, values)
    }

    pub fn memory_of(&self, py: Python, value: &Rc<Value>) -> PyResult<Rc<Memory>> {
        if let Some(memory) = value.memory() {
            return Ok(memory);
        }
        self.compute(py, Values::from_iter([Rc::clone(value)]))?;
        Ok(value.memory().expect("it was just stored"))
    }

    /// Computes each value into its target, in one pass. The targets have one shape, and no other value reads them.
    pub fn fill(&self, py: Python, values: &[Rc<Value>], targets: &[Rc<Memory>]) -> PyResult<()> {
        self.store(py, self.live_within(values, COSTLY))?;
        let listing = self.listing(py, values, &targets[0].layout.shape, "written in place")?;
        listing.evaluate(py, &mut List::from_iter(targets.iter().map(|target| target.view_mut(py, false))))
    }

    /// The result has length 1 along the axes, and the value's type.
    pub fn reduce(&self, py: Python, value: &Rc<Value>, reduction: Reduction, axes: &[usize]) -> PyResult<Memory> {
        let values = std::slice::from_ref(value);
        self.store(py, self.live_within(values, COSTLY))?;
        let mut shape = value.layout.shape.clone();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        let result = Memory::fresh(py, value.dtype, &Layout::dense(&shape, value.layout.order().into_iter()), None)?;
        let listing = self.listing(py, values, &value.layout.shape, explain::purpose(reduction))?;
        listing.reduce(py, (reduction, axes), &value.layout.shape, result.view_mut(py, true))?;
        Ok(result)
    }

    fn store(&self, py: Python, mut values: Values) -> PyResult<()> {
        if values.len() < 2 {
            return self.store_alike(py, values);
        }
        // A smaller value may be an operand of a larger one, and never the other way round.
        values.sort_by_key(|value| value.layout.samples());
        while let Some(first) = values.first() {
            let (shape, mut alike) = (Shape::from_slice(&first.layout.shape), Values::new());
            values.retain(|value| {
                let is_taken = value.layout.shape == shape && alike.len() < MOST_OUTPUTS;
                if is_taken && value.is_pending() && !alike.iter().any(|other| Rc::ptr_eq(other, value)) {
                    alike.push(Rc::clone(value));
                }
                !is_taken
            });
            self.store_alike(py, alike)?;
        }
        Ok(())
    }

    fn store_alike(&self, py: Python, mut values: Values) -> PyResult<()> {
        for zeros in values.iter().filter(|value| is_zeros(value)) {
            let array = Host::get(py).zeros(py, &zeros.layout.shape, zeros.dtype)?;
            let memory = Memory::of(&array).expect("no value is empty");
            self.reclaim(&memory);
            zeros.store(memory);
        }
        values.retain(|value| value.is_pending());
        let Some(first) = values.first() else { return Ok(()) };
        let are_large = Fresh::are_worth_huge_pages(values.len(), first.layout.samples());
        let fresh = |(place, value): (usize, &Rc<Value>)| {
            Memory::fresh(py, value.dtype, &value.layout, are_large.then_some(place))
        };
        let arrays = values.iter().enumerate().map(fresh).collect::<PyResult<Vec<_>>>()?;
        let listing = self.listing(py, &values, &first.layout.shape, "stored")?;
        listing.evaluate(py, &mut List::from_iter(arrays.iter().map(|array| array.view_mut(py, true))))?;
        for (value, array) in values.iter().zip(arrays) {
            self.reclaim(&array);
            value.store(array);
        }
        Ok(())
    }

    fn listing(&self, py: Python, values: &[Rc<Value>], shape: &[usize], purpose: &str) -> PyResult<Listing> {
        if values.iter().any(|value| value.is_parametric()) {
            self.lose_slopes(py)?;
        }
        let listing = Listing::of(values, self.backend);
        self.note_kernel(|| explain::kernel(&listing, shape, purpose));
        Ok(listing)
    }

    /// The live pending values in these graphs, for which a kernel would repeat at least so much work.
    fn live_within(&self, values: &[Rc<Value>], least: usize) -> Values {
        if least > 0 && !self.has_run_a_kernel() {
            return Values::new();
        }
        let mut costs = FxHashMap::default();
        values.iter().for_each(|value| _ = repeated_cost(value, &mut costs));
        let is_wanted = |value: &Rc<Value>| costs.get(&Rc::as_ptr(value)).is_some_and(|&cost| cost >= least);
        let live = self.live().into_iter().flat_map(|variable| variable.pending_values());
        live.filter(|value| is_wanted(value) && !value.is_parametric()).collect()
    }
}

/// The system gives zeroed pages for nothing.
fn is_zeros(value: &Value) -> bool {
    let is_zero = |only: &Value| matches!(&only.state().kind, Kind::Scalar(scalar) if scalar.bytes == [0; 16]);
    value.layout.strides.is_sorted_by(|outer, inner| outer >= inner)
        && matches!(&value.state().kind, Kind::Cast(only) if is_zero(only))
}

fn repeated_cost(value: &Rc<Value>, costs: &mut FxHashMap<*const Value, usize>) -> usize {
    let state = value.state();
    if state.kind.operands().is_empty() {
        return 0;
    }
    if let Some(&cost) = costs.get(&Rc::as_ptr(value)) {
        return cost;
    }
    let own = match state.kind {
        Kind::Apply(op, _) if state.was_computed => cost(op, value.dtype),
        _ => 0,
    };
    let total = state.kind.operands().iter().map(|operand| repeated_cost(operand, costs)).sum::<usize>() + own;
    costs.insert(Rc::as_ptr(value), total.min(COSTLY));
    total.min(COSTLY)
}

fn cost(op: Op, result: Type) -> usize {
    static CHEAP: LazyLock<Vec<Op>> = LazyLock::new(|| {
        let names = "add subtract multiply divide negative absolute square sqrt minimum maximum where clip real imag";
        names.split(' ').flat_map(|name| (1..=3).filter_map(move |arity| Op::named(name, arity))).collect()
    });
    if result == Type::Bool || result.is_integer() || CHEAP.contains(&op) { 1 } else { COSTLY }
}
