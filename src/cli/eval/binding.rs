//! What each name in the formulas stands for: a `--set` scalar, a column or a constant.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, anyhow, bail, ensure};

use crate::cli::console;
use crate::cli::files::formulas::Formulas;
use crate::syntax::names;

pub fn check_scalars(scalars: &[String], formulas: &Formulas) -> Result<()> {
    for (index, name) in scalars.iter().enumerate() {
        ensure!(!scalars[..index].contains(name), "--set gives `{name}` twice");
        if !formulas.entries.iter().any(|entry| entry.free.contains(name)) {
            ensure!(
                formulas.entries.iter().all(|entry| entry.name != *name),
                "--set cannot replace the formula `{name}`"
            );
            console::warn(format!("no formula uses `{name}`, which --set gives"));
        }
    }
    Ok(())
}

pub fn report_hidden_columns(columns: &[String], scalars: &[String], formulas: &Formulas) {
    for name in columns.iter().filter(|name| scalars.contains(name)) {
        console::note(format!("--set overrides the column `{name}`"));
    }
    for entry in formulas.entries.iter().flat_map(|entry| &entry.uses).collect::<BTreeSet<_>>() {
        let name = &formulas.entries[*entry].name;
        if columns.contains(name) {
            console::warn(format!("in later formulas, `{name}` is the formula of that name and not the column"));
        }
    }
}

/// The wanted names that are columns. Any other must be a constant.
pub fn variables(wanted: &[&str], columns: &[String], has_input: bool) -> Result<Vec<String>> {
    let present: HashSet<_> = columns.iter().map(String::as_str).collect();
    if let Some(name) = wanted.iter().find(|&name| !present.contains(name) && names::constant(name).is_none()) {
        let set = format!("--set {}=VALUE", names::quoted(name));
        if !has_input {
            bail!("the variable `{name}` has no value\nhint: pass {set}, or --input FILE");
        }
        let shown: Vec<_> = columns.iter().take(20).map(|column| names::quoted(column)).collect();
        let hint = names::suggest(name, columns.iter().map(String::as_str));
        let hint = hint.unwrap_or(format!("the columns start {}; for a scalar, pass {set}", shown.join(", ")));
        return Err(anyhow!("the input has no column `{name}`\nhint: {hint}"));
    }
    Ok(wanted.iter().filter(|&name| present.contains(name)).map(|&name| name.into()).collect())
}
