//! Formulas against data: fitting one to a curve or to millions, and scoring or fitting thousands.

mod bounds;
mod cache;
mod cholesky;
mod curvature;
mod dataset;
mod each;
mod fit;
mod fitter;
mod levenberg;
pub mod local;
mod losses;
mod parameters;
mod population;
mod predict;
mod problem;
mod profile;
mod qr;
mod residuals;
mod robust;
mod rows;
mod rules;
mod score;
mod search;
mod starts;
mod statistics;
mod swarm;
mod traced;
mod trust;

pub use dataset::Dataset;
#[cfg(feature = "cli")]
pub(crate) use dataset::{low_bits_of, whole_column};
pub use each::{Curves, Ending, Fits, Groups, Setting};
pub use fit::{Fit, Stop};
pub use fitter::Fitter;
pub use losses::FitLoss;
pub use population::Population;
pub use predict::{Band, Prediction, Predictor};
pub use rows::Weights;
pub use score::{Loss, Scaled};
pub use statistics::Estimate;
#[cfg(feature = "cli")]
pub(crate) use statistics::explained;
