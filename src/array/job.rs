//! One call on arrays: from its views to a nest, its stages and its scalars.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::blocks::Blocks;
use super::nest::{self, Nest, Operand, Order};
use super::overlap::Overlaps;
use super::region::{Grid, PerLoop, Region, Span, volume};
use super::stages::{Key, Scalars, Stages};
use super::sweep::Settings;
use super::{Reduction, Source, View, ViewMut, convert};
use crate::backend::Evaluable;
use crate::error::{Error, Result};
use crate::scratch::{Lines, Recycled, recyclable};

/// Everything broadcasts to the shape, and the outputs have the shape that the task gives.
pub struct Job<'a, T: Evaluable> {
    pub source: &'a dyn Source<T>,
    pub shape: &'a [usize],
    pub inputs: &'a [View<'a>],
    /// The inputs that follow.
    pub parameters: &'a [T],
    pub masks: &'a [View<'a>],
    pub outputs: &'a [ViewMut<'a>],
    pub task: Task<'a>,
    pub threads: usize,
    pub should_stop: Option<&'a (dyn Fn() -> bool + Sync)>,
}

#[derive(Clone, Copy)]
pub enum Task<'a> {
    Evaluate,
    /// The outputs have length 1 along these axes, and overlap nothing.
    Reduce(Reduction, &'a [usize]),
}

/// A call's nest, and what its slots after the inputs point into.
#[derive(Default)]
struct Memory<T> {
    nest: Nest,
    wide_scalars: Vec<f64>,
    scalars: Vec<T>,
    early: Lines<T>,
    leaves: Lines<f64>,
}
recyclable!(Memory<T>: nest, wide_scalars, scalars, early, leaves);

impl<T: Evaluable> Job<'_, T> {
    pub fn run(&self) -> Result<()> {
        if self.shape.contains(&0) {
            return self.run_on_nothing();
        }
        let mut memory = Recycled::<Memory<T>>::take();
        let Memory { nest, wide_scalars, scalars, early, leaves } = &mut *memory;
        self.lay_out(nest);
        let key = Key::new::<T>(nest, |input| self.inputs.get(input).is_some_and(|view| view.axes.is_empty()));
        let stages = self.source.variants().get(&key, || Stages::new(&key, self.source).map(Arc::new))?;
        let mut settings =
            Settings { options: self.source.options(), threads: self.threads, should_stop: self.should_stop };
        // SAFETY: the operands are borrowed views, stepped through within their shapes. The memory that further slots
        // point into outlives the nest's use.
        unsafe {
            add_scalars(nest, stages.wide_scalars.as_ref(), wide_scalars);
            add_scalars(nest, stages.scalars.as_ref(), scalars);
            let mut overlaps = Overlaps::default();
            if self.outputs.iter().any(|output| output.may_overlap) {
                overlaps = Overlaps::<T>::resolve(nest, settings.options.isa)?;
                settings.threads = if overlaps.among_outputs { 1 } else { settings.threads };
            }
            let mut blocks = Blocks { first_early: nest.inputs.len(), nest, stages: &stages, early, settings };
            match self.task {
                Task::Evaluate => blocks.evaluate(overlaps.is_in_place),
                Task::Reduce(reduction, _) => blocks.reduce(reduction, leaves),
            }
        }
    }

    fn lay_out(&self, nest: &mut Nest) {
        let mut order = Order::new();
        match self.task {
            Task::Evaluate => nest::order_for_output(&self.outputs[0].view, self.shape, &mut order),
            Task::Reduce(_, axes) => {
                nest::order_for_reduction(self.inputs, self.shape, |axis| axes.contains(&axis), &mut order)
            }
        }
        nest.reset(self, &order);
        nest.merge();
    }

    fn run_on_nothing(&self) -> Result<()> {
        let Task::Reduce(reduction, axes) = self.task else { return Ok(()) };
        if axes.iter().all(|&axis| self.shape[axis] > 0) {
            return Ok(());
        }
        let value =
            reduction.of_nothing().ok_or_else(|| Error::usage("an axis of length 0 has no minimum or maximum"))?;
        for ViewMut { view, .. } in self.outputs {
            let region = Region::from_iter(view.shape().map(Span::whole));
            let strides = view.axes.iter().map(|run| run.stride).collect();
            let (output, ones) =
                (Operand { start: view.start, dtype: view.dtype, strides }, PerLoop::from_elem(1, region.len()));
            let grid = Grid { region: &region, steps: &ones };
            for cell in (0..volume(&region)).map(|number| grid.cell(number, 0..region.len())) {
                // SAFETY: the cell is one index of a borrowed view.
                unsafe { convert::scatter(self.source.options().isa, &value, &output, &cell) };
            }
        }
        Ok(())
    }
}

/// Runs a stage of scalars, and adds a slot for each of its results, which `values` holds.
///
/// # Safety
/// The inputs can be read.
unsafe fn add_scalars<T: Evaluable>(nest: &mut Nest, stage: Option<&Scalars<T>>, values: &mut Vec<T>) {
    let Some(Scalars { prologue, reads }) = stage else { return };
    values.clear();
    // SAFETY: by this function's contract.
    values.extend(reads.iter().map(|&slot| unsafe { convert::read::<T>(&nest.inputs[slot], &[]) }));
    prologue.extend(values);
    nest.inputs.extend(values[reads.len()..].iter().map(|value| Operand::scalar(value, nest.loops.len())));
}
