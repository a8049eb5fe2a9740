//! The library's interface: build a kernel, then call it.

mod arrays;
#[cfg(feature = "cli")]
mod blueprint;
mod builder;
mod call;
mod compile;
mod folds;
pub(crate) mod format;
mod inputs;
mod names;
mod nodes;
pub mod nulls;
mod outputs;
#[cfg(feature = "gpu")]
mod resident;
mod saved;
mod sums;
mod typed;

use std::fmt;
use std::sync::{Arc, OnceLock};

use ndarray::{Array1, Array2};

pub use arrays::Broadcast;
#[cfg(feature = "cli")]
pub use blueprint::Blueprint;
pub use builder::KernelBuilder;
pub use call::Call;
pub(crate) use call::check_length;
#[cfg(feature = "cli")]
pub use call::zeros;
pub use inputs::Inputs;
pub(crate) use inputs::Table;
use names::Names;
pub use nodes::AnyKernel;
pub use outputs::Outputs;
#[cfg(feature = "gpu")]
pub use resident::{DeviceInputs, DeviceOutputs};
use saved::Recipe;
pub use saved::SavedKernel;
pub(crate) use typed::any_number;
use typed::{Signature, Types};

use crate::backend::{Backend, Evaluable, Prologue};
use crate::engine::{Adder, Executable, Isa, Number, Variants};
use crate::error::Result;
use crate::program::Kind;
use crate::recent::Recent;
use crate::syntax::IntoFormula;

/// The type of a kernel's inputs, parameters and results, in which it also computes: `f32` or `f64`.
#[expect(private_bounds, reason = "seals the trait and hides its methods")]
pub trait Element: Evaluable + Number {}

impl Element for f32 {}
impl Element for f64 {}

/// One or more formulas, compiled for evaluation over arrays. It is `Send + Sync` and cheap to clone.
///
/// ```
/// let kernel = exprbench::Kernel::new("sqrt(x**2 + y**2)")?;
/// let distance = kernel.eval(&[("x", [3.0, 5.0]), ("y", [4.0, 12.0])])?;
/// assert_eq!(distance.to_vec(), [5.0, 13.0]);
/// # Ok::<(), exprbench::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel<T: Element = f32>(Arc<Compiled<T>>);

struct Compiled<T: Element> {
    names: Names,
    /// For each parameter, or for none.
    values: Vec<T>,
    /// Computes what depends on the parameters alone.
    prologue: Option<Box<dyn Prologue<T>>>,
    executable: Arc<dyn Executable<T>>,
    /// For calls on arrays that broadcast.
    variants: Variants<T>,
    /// For calls on arrays of other types. There is none where this kernel gives the same values.
    typed: Recent<Types, Option<Kernel<T>>>,
    /// The types of its inputs, if it is one of those kernels or comes from a list of nodes.
    signature: Option<Signature>,
    /// Whether each input and each result is one float, as it stands.
    is_plain: bool,
    /// The inputs that the program reads, in ascending order.
    reads: OnceLock<Vec<usize>>,
    isa: &'static Isa,
    adapter: Option<String>,
    adder: &'static dyn Adder<T>,
    backend: Backend,
    threads: usize,
    recipe: Recipe,
}

impl Kernel {
    /// Compiles one formula in float32 for [`Backend::Auto`]. Its variables are those in the text.
    pub fn new(formula: impl IntoFormula) -> Result<Self> {
        Self::builder().formula(formula).build()
    }

    /// Starts a kernel with several formulas, parameters, gradients, float64 or a chosen backend.
    pub fn builder() -> KernelBuilder {
        KernelBuilder::default()
    }
}

impl<T: Element> Kernel<T> {
    /// The variables, in the order in which inputs without names are taken.
    pub fn variables(&self) -> &[String] {
        &self.0.names.variables
    }

    /// The parameters, in the order in which their values are taken.
    pub fn parameters(&self) -> &[String] {
        &self.0.names.parameters
    }

    /// The [values](KernelBuilder::parameter_values) that it was built or saved with. It may have none.
    pub fn parameter_values(&self) -> &[T] {
        &self.0.values
    }

    /// The outputs' names: each formula's, followed by its derivatives as `d_NAME_d_VARIABLE`. A complex one is two
    /// outputs, `NAME_re` and `NAME_im`.
    pub fn outputs(&self) -> &[String] {
        &self.0.names.outputs
    }

    /// The names of the results of [`broadcast`](Self::broadcast), in which a complex one is not split.
    pub fn results(&self) -> &[String] {
        self.0.names.results()
    }

    /// Whether that output is a comparison, a test or logic, whose 1 and 0 stand for true and false.
    pub fn is_condition(&self, output: usize) -> bool {
        self.0.names.kind_of_output(output) == Some(Kind::Condition)
    }

    /// The backend that it was built for.
    pub fn backend(&self) -> Backend {
        self.0.backend
    }

    /// Roughly, the vector instructions that one sample takes.
    #[doc(hidden)]
    pub fn cost(&self) -> usize {
        self.0.recipe.program.cost()
    }

    /// Gives the parameters their values, for the calls that follow on the result.
    pub fn with_parameters<'a>(&'a self, values: &'a [T]) -> Call<'a, T> {
        Call { kernel: &self.0, parameters: values }
    }

    /// [`Call::eval`], with the kernel's own values for any parameters.
    pub fn eval(&self, inputs: impl Inputs<T>) -> Result<Array1<T>> {
        self.with_defaults(&inputs)?.eval(inputs)
    }

    /// [`Call::eval_all`], with the kernel's own values for any parameters.
    pub fn eval_all(&self, inputs: impl Inputs<T>) -> Result<Array2<T>> {
        self.with_defaults(&inputs)?.eval_all(inputs)
    }

    /// [`Call::eval_into`], with the kernel's own values for any parameters.
    pub fn eval_into(&self, inputs: impl Inputs<T>, outputs: impl Outputs<T>) -> Result<()> {
        self.with_defaults(&inputs)?.eval_into(inputs, outputs)
    }

    /// [`Call::eval_point`], with the kernel's own values for any parameters.
    pub fn eval_point(&self, point: &[T]) -> Result<T> {
        self.with_parameters(self.parameter_values()).eval_point(point)
    }

    /// [`Call::eval_point_into`], with the kernel's own values for any parameters.
    pub fn eval_point_into(&self, point: &[T], results: &mut [T]) -> Result<()> {
        self.with_parameters(self.parameter_values()).eval_point_into(point, results)
    }

    /// The constants that its formulas use, such as `e`. An input of such a name is refused.
    pub fn constants(&self) -> &[&'static str] {
        &self.0.names.constants
    }

    fn with_defaults(&self, inputs: &impl Inputs<T>) -> Result<Call<'_, T>> {
        if !self.parameter_values().is_empty() {
            inputs::check_defaults(&self.0.names, inputs)?;
        }
        Ok(self.with_parameters(self.parameter_values()))
    }

    /// Of each result.
    pub(crate) fn kinds(&self) -> &[Kind] {
        &self.0.names.kinds
    }

    pub(crate) fn adder(&self) -> &'static dyn Adder<T> {
        self.0.adder
    }

    #[cfg(test)]
    pub(crate) fn executable(&self) -> &dyn Executable<T> {
        &*self.0.executable
    }
}

impl<T: Element> fmt::Debug for Kernel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("variables", &self.variables())
            .field("parameters", &self.parameters())
            .field("outputs", &self.outputs())
            .field("backend", &self.backend())
            .finish()
    }
}
