//! What a timed call calls.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::plan::Contender;
use crate::{Element, Kernel, Result};

pub trait Subject<T> {
    fn call(&mut self, inputs: &ArrayView2<T>, outputs: &mut ArrayViewMut2<T>) -> Result<()>;

    /// Brings the results to the host. Gives the shader's own time, where the GPU can tell it.
    fn finish(&self, _outputs: &mut ArrayViewMut2<T>) -> Result<Option<f64>> {
        Ok(None)
    }
}

impl<T: Element> Subject<T> for Kernel<T> {
    fn call(&mut self, inputs: &ArrayView2<T>, outputs: &mut ArrayViewMut2<T>) -> Result<()> {
        self.eval_into(inputs, outputs)
    }
}

/// A float type that can be benchmarked. Only float32 can stay on the GPU.
pub trait Measurable: Element {
    fn subject(kernel: Kernel<Self>, _: Contender, _inputs: ArrayView2<Self>) -> Result<Box<dyn Subject<Self>>> {
        Ok(Box::new(kernel))
    }
}

impl Measurable for f64 {}

impl Measurable for f32 {
    #[cfg(feature = "gpu")]
    fn subject(kernel: Kernel, contender: Contender, inputs: ArrayView2<f32>) -> Result<Box<dyn Subject<f32>>> {
        Ok(match contender.resident {
            true => Box::new(Resident { inputs: kernel.upload(inputs)?, outputs: Default::default(), kernel }),
            false => Box::new(kernel),
        })
    }
}

#[cfg(feature = "gpu")]
struct Resident {
    kernel: Kernel,
    inputs: crate::DeviceInputs,
    outputs: crate::DeviceOutputs,
}

#[cfg(feature = "gpu")]
impl Subject<f32> for Resident {
    fn call(&mut self, _: &ArrayView2<f32>, _: &mut ArrayViewMut2<f32>) -> Result<()> {
        self.kernel.eval_resident(&self.inputs, &mut self.outputs)
    }

    fn finish(&self, outputs: &mut ArrayViewMut2<f32>) -> Result<Option<f64>> {
        const RUNS: usize = 5;
        self.outputs.read_into(outputs)?;
        let times = (0..RUNS).map(|_| self.outputs.0.kernel_time()).collect::<Result<Option<Vec<_>>>>()?;
        Ok(times.map(super::statistics::median))
    }
}
