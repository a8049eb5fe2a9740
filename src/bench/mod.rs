//! Measuring: what to run, on which data, whether it was right, and how long it took. Prints nothing.

pub mod bottleneck;
pub mod compare;
pub mod contender;
pub mod deviation;
pub mod equation;
pub mod guest;
pub mod interval;
mod judge;
pub mod machine;
pub mod measure;
pub mod merge;
pub mod plan;
pub mod race;
pub mod ratio;
pub mod record;
mod reference;
pub mod rounds;
mod samples;
mod setup;
pub mod statistics;
mod subject;
pub mod summary;
#[cfg(test)]
pub mod tests;
mod timer;
mod yardstick;
