//! What each name in the formulas stands for: a `--set` scalar, a column or a constant.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, anyhow, bail, ensure};

use crate::Formula;
use crate::cli::files::formulas::{Entry, Formulas};
use crate::cli::{console, flags};
use crate::syntax::names;

pub type Names<'a> = HashSet<&'a str>;

pub fn set(names: &[String]) -> Names<'_> {
    names.iter().map(String::as_str).collect()
}

pub fn report_hidden_columns(columns: &Names, scalars: &[String], formulas: &Formulas) {
    for name in scalars.iter().filter(|name| columns.contains(name.as_str())) {
        console::note(format!("--set overrides the column `{name}`"));
    }
    for entry in formulas.entries.iter().flat_map(|entry| &entry.uses).collect::<BTreeSet<_>>() {
        let name = &formulas.entries[*entry].name;
        if columns.contains(name.as_str()) {
            console::warn(format!("in later formulas, `{name}` is the formula of that name and not the column"));
        }
    }
}

/// The free names of these entries that no scalar accounts for, in natural order.
pub fn wanted<'a>(entries: impl Iterator<Item = &'a Entry>, scalars: &Names) -> Vec<&'a str> {
    let free = entries.flat_map(|entry| &entry.free).map(String::as_str);
    names::in_natural_order(free.filter(|name| names::find(name, |name| scalars.get(name)).is_none()))
}

pub fn check_scalars(scalars: &[String], formulas: &Formulas) -> Result<()> {
    let free = formulas.entries.iter().flat_map(|entry| &entry.free);
    let used: HashSet<_> = free.flat_map(|name| names::aliases(name).chain([name.clone()])).collect();
    let mut seen = HashSet::new();
    for name in scalars {
        ensure!(seen.insert(name), "--set gives `{name}` twice");
        if !used.contains(name) {
            ensure!(
                formulas.entries.iter().all(|entry| entry.name != *name),
                "--set cannot replace the formula `{name}`"
            );
            console::warn(format!("no formula uses `{name}`, which --set gives"));
        }
    }
    Ok(())
}

/// The columns that the wanted names stand for. Any other must be a constant.
pub fn variables(wanted: &[&str], columns: &[String], has_input: bool) -> Result<Vec<String>> {
    let present = set(columns);
    let column = |name: &str| names::find(name, |name| present.get(name).copied());
    if let Some(name) = wanted.iter().find(|name| column(name).is_none() && names::constant(name).is_none()) {
        let set = format!("--set {}=VALUE", names::quoted(name));
        if !has_input {
            bail!("the variable `{name}` has no value\nhint: pass {set}, or --input FILE");
        }
        let shown: Vec<_> = columns.iter().take(20).map(|column| names::quoted(column)).collect();
        let hint = names::suggest(name, columns.iter().map(String::as_str));
        let hint = hint.unwrap_or(format!(
            "the columns start {}; name them with --vars, or for a scalar pass {set}",
            shown.join(", ")
        ));
        return Err(anyhow!("the input has no column `{name}`\nhint: {hint}"));
    }
    let picks_row = |name: &&&str| {
        !present.contains(**name) && name.split_once('[').is_some_and(|(stem, _)| present.contains(stem))
    };
    if let Some(name) = wanted.iter().find(picks_row) {
        bail!("`{name}` would pick one row of a column, but a formula sees one sample at a time");
    }
    Ok(flags::distinct(wanted.iter().filter_map(|name| column(name)).map(String::from)))
}

/// Warns, once each, of what is valid and most likely not meant.
pub fn report_slips<'a>(formulas: impl IntoIterator<Item = &'a Formula>, is_bound: impl Fn(&str) -> bool) {
    flags::distinct(formulas.into_iter().flat_map(|formula| formula.slips(&is_bound)))
        .into_iter()
        .for_each(console::warn);
}
