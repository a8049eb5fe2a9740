//! Evaluators that another language calls, such as Python's.

use crate::Backend;

/// It has been given the comparison's equation and samples. An error is its reason for refusing them.
pub trait Guest {
    /// That of its row.
    fn name(&self) -> &str;

    /// The threads that it may use.
    fn threads(&self) -> usize;

    /// The backend of ours that it calls, whose bounds it must then keep.
    fn backend(&self) -> Option<Backend>;

    /// Goes from the text to a first result on one sample.
    fn set_up(&self) -> Result<Box<dyn Evaluator + '_>, String>;
}

/// A guest that is set up.
pub trait Evaluator {
    /// Evaluates all the samples. The first call is not timed.
    fn call(&mut self) -> Result<(), String>;

    /// Makes later calls evaluate so many samples, repeating them if it must.
    fn resize(&mut self, samples: usize) -> Result<(), String>;

    /// The value at each sample, or its two parts.
    fn answer(&mut self) -> Result<Vec<f64>, String>;
}
