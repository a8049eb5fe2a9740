//! Measuring: what to run, on which data, whether it was right, and how long it took. Prints nothing.

pub(crate) mod bottleneck;
pub mod calls;
pub(crate) mod compare;
pub(crate) mod contender;
pub(crate) mod deviation;
pub(crate) mod equation;
pub mod guest;
pub mod host;
pub(crate) mod interval;
mod judge;
pub(crate) mod machine;
pub(crate) mod measure;
pub(crate) mod merge;
pub(crate) mod places;
pub(crate) mod plan;
pub(crate) mod race;
pub(crate) mod ranges;
pub(crate) mod ratio;
pub(crate) mod record;
mod reference;
pub(crate) mod rounds;
mod samples;
mod setup;
pub(crate) mod statistics;
mod subject;
pub(crate) mod summary;
pub(crate) mod surroundings;
#[cfg(test)]
pub(crate) mod tests;
mod timer;
mod track;
mod yardstick;
