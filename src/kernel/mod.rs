//! The library's interface: build a kernel, then call it.

mod builder;
mod call;
mod compile;
mod inputs;
mod names;
mod outputs;
#[cfg(feature = "gpu")]
mod resident;

use std::fmt;
use std::sync::Arc;

use ndarray::{Array1, Array2};

pub use builder::KernelBuilder;
pub use call::Call;
pub use inputs::Inputs;
use names::Names;
pub use outputs::Outputs;
#[cfg(feature = "gpu")]
pub use resident::{DeviceInputs, DeviceOutputs};

use crate::backend::{Backend, Executable, Interpreted};
use crate::error::Result;
use crate::syntax::IntoFormula;

/// One or more formulas, compiled for evaluation over arrays. It is `Send + Sync` and cheap to clone.
///
/// ```
/// let kernel = exprbench::Kernel::new("sqrt(x**2 + y**2)")?;
/// let distance = kernel.eval(&[("x", [3.0, 5.0]), ("y", [4.0, 12.0])])?;
/// assert_eq!(distance.to_vec(), [5.0, 13.0]);
/// # Ok::<(), exprbench::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel(Arc<Compiled>);

struct Compiled {
    names: Names,
    /// Computes what depends on the parameters alone.
    prologue: Option<Interpreted>,
    executable: Box<dyn Executable>,
    backend: Backend,
    threads: usize,
}

impl Kernel {
    /// Compiles one formula for [`Backend::Auto`]. Its variables are those in the text.
    pub fn new(formula: impl IntoFormula) -> Result<Self> {
        Self::builder().formula(formula).build()
    }

    /// Starts a kernel with several formulas, parameters, gradients or a chosen backend.
    pub fn builder() -> KernelBuilder {
        KernelBuilder::default()
    }

    /// The variables, in the order in which inputs without names are taken.
    pub fn variables(&self) -> &[String] {
        &self.0.names.variables
    }

    /// The parameters, in the order in which their values are taken.
    pub fn parameters(&self) -> &[String] {
        &self.0.names.parameters
    }

    /// The outputs' names: each formula's, followed by its derivatives as `d_NAME_d_VARIABLE`.
    pub fn outputs(&self) -> &[String] {
        &self.0.names.outputs
    }

    /// The backend that it was built for.
    pub fn backend(&self) -> Backend {
        self.0.backend
    }

    /// Gives the parameters their values, for the calls that follow on the result.
    pub fn with_parameters<'a>(&'a self, values: &'a [f32]) -> Call<'a> {
        Call { kernel: &self.0, parameters: values }
    }

    /// [`Call::eval`], for a kernel without parameters.
    pub fn eval(&self, inputs: impl Inputs) -> Result<Array1<f32>> {
        self.with_parameters(&[]).eval(inputs)
    }

    /// [`Call::eval_all`], for a kernel without parameters.
    pub fn eval_all(&self, inputs: impl Inputs) -> Result<Array2<f32>> {
        self.with_parameters(&[]).eval_all(inputs)
    }

    /// [`Call::eval_into`], for a kernel without parameters.
    pub fn eval_into(&self, inputs: impl Inputs, outputs: impl Outputs) -> Result<()> {
        self.with_parameters(&[]).eval_into(inputs, outputs)
    }

    /// [`Call::eval_point`], for a kernel without parameters.
    pub fn eval_point(&self, point: &[f32]) -> Result<f32> {
        self.with_parameters(&[]).eval_point(point)
    }

    #[cfg(test)]
    pub(crate) fn executable(&self) -> &dyn Executable {
        &*self.0.executable
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("variables", &self.variables())
            .field("parameters", &self.parameters())
            .field("outputs", &self.outputs())
            .field("backend", &self.backend())
            .finish()
    }
}
