//! `exprbench compare`: two records side by side.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::files::records;
use super::view::{changes, terminal};
use super::{Outcome, console, flags};
use crate::bench::compare::pairs;
use crate::bench::merge::abridged;

#[derive(Args)]
pub struct Arguments {
    /// The earlier record, in JSON or CSV
    old: PathBuf,
    /// The later one
    new: PathBuf,
    /// Exit with 1 if a cell is slower by more than this, beyond its interval, or is no longer right
    #[arg(long, value_name = "PERCENT", value_parser = flags::non_negative)]
    fail_above: Option<f64>,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let (old, new) = (records::read(&arguments.old)?, records::read(&arguments.new)?);
    let pairs = pairs(&old, &new);
    console::print(terminal::render(&changes::blocks(&old, &new, &pairs)))?;
    for equation in &new.equations {
        if old.equations.iter().any(|other| other.name == equation.name && !other.matches(equation)) {
            console::warn(format!("`{}` has another formula or other ranges in the two records", equation.name));
        }
    }
    let Some(percent) = arguments.fail_above else { return Ok(Outcome::Fine) };
    let is_shared = pairs.iter().any(|pair| pair.old.is_some() && pair.new.is_some());
    ensure!(is_shared, "the two records have no cell in common, so --fail-above has nothing to check");
    let dropped: Vec<_> = pairs.iter().filter(|pair| pair.new.is_none()).map(|pair| &pair.either().key).collect();
    if !dropped.is_empty() {
        console::warn(format!("missing from the new record, and so unchecked: {}", abridged(dropped.into_iter())));
    }
    let regressed = pairs.iter().filter(|pair| pair.regressed_by_more_than(percent));
    let keys: Vec<_> = regressed.map(|pair| &pair.either().key).collect();
    if !keys.is_empty() {
        console::error(format!("regressed by more than {percent}%: {}", abridged(keys.iter().copied())));
    }
    Ok(Outcome::fault_if(!keys.is_empty()))
}
