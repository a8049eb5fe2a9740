//! Formulas against data: fitting one, and scoring or fitting thousands.

mod cholesky;
mod dataset;
mod fit;
mod levenberg;
mod population;
mod problem;
mod score;

pub use dataset::Dataset;
pub use fit::{Fit, Fitter, Stop};
pub use population::Population;
pub use score::{Loss, Scaled};
