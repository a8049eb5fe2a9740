//! Which function a call means, and what to say when it means none.

use super::{Dialect, names};
use crate::error::{Error, ErrorKind, Result};
use crate::function::Function;

/// The functions that a name before `(` may mean.
pub fn candidates(name: &str, dialect: Dialect) -> Result<&'static [Function]> {
    let standard = Function::named(name);
    match (dialect, gplearn(name)) {
        (Dialect::Gplearn, Some(special)) => Ok(special),
        _ if !standard.is_empty() => Ok(standard),
        (_, special) => {
            let all = Function::ALL.iter().flat_map(|function| function.row().names).copied();
            let hint = match special {
                Some(_) => "for a gplearn program, pass `--dialect gplearn` (in Rust, `Dialect::Gplearn`)".into(),
                None if name.ends_with(".sinc") => "NumPy's `sinc(x)` is `sinc(pi*x)` here".into(),
                None if name == "select" => "write `where(condition, a, b)` or `Piecewise`".into(),
                None => names::suggest(name, all).unwrap_or(format!(
                    "docs/language.md lists the functions; if `{name}` is a variable, write `{name}*(…)`"
                )),
            };
            Err(Error::from(ErrorKind::UnknownFunction { name: name.into() }).with_hint(hint))
        }
    }
}

fn gplearn(name: &str) -> Option<&'static [Function]> {
    Some(match name {
        "add" => &[Function::Add],
        "sub" => &[Function::Sub],
        "mul" => &[Function::Mul],
        "div" => &[Function::ProtectedDiv],
        "inv" => &[Function::ProtectedInv],
        "log" => &[Function::ProtectedLog],
        "sqrt" => &[Function::ProtectedSqrt],
        _ => return None,
    })
}

/// The candidate that takes `found` arguments.
pub fn with_arity(name: &str, candidates: &[Function], found: usize) -> Result<Function> {
    let fitting = candidates.iter().find(|function| function.row().arity.contains(&found));
    fitting.copied().ok_or_else(|| {
        let describe = |function: &Function| match function.row().arity.clone().into_inner() {
            (fewest, usize::MAX) => format!("{fewest} or more"),
            (count, _) => count.to_string(),
        };
        let expected = candidates.iter().map(describe).collect::<Vec<_>>().join(" or ");
        let plural = if expected == "1" { "" } else { "s" };
        Error::from(ErrorKind::ArgumentCount { name: name.into(), found })
            .with_hint(format!("`{name}` takes {expected} argument{plural}"))
    })
}
