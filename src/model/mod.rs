//! Formulas against data: fitting one, and scoring or fitting thousands.

mod cholesky;
mod dataset;
mod fit;
mod levenberg;
mod problem;

pub use dataset::Dataset;
pub use fit::{Fit, Fitter, Stop};
