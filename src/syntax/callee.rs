//! Which function a call means, and what to say when it means none.

use super::{Dialect, hints};
use crate::error::{Error, ErrorKind, Result};
use crate::function::Function;

/// What the prefix of a name says of its meaning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Module {
    /// Or one that follows it, such as JAX or SciPy.
    Numpy,
    Math,
    Sympy,
    /// People import either as `sp`.
    SympyOrScipy,
}

/// Each comes before any shorter one that it starts with.
pub const PREFIXES: [(&str, Module); 13] = [
    ("np.", Module::Numpy),
    ("numpy.", Module::Numpy),
    ("jnp.", Module::Numpy),
    ("jax.numpy.", Module::Numpy),
    ("jax.nn.", Module::Numpy),
    ("jax.scipy.special.", Module::Numpy),
    ("scipy.special.", Module::Numpy),
    ("sp.special.", Module::Numpy),
    ("special.", Module::Numpy),
    ("math.", Module::Math),
    ("sympy.", Module::Sympy),
    ("sp.", Module::SympyOrScipy),
    ("sym.", Module::Sympy),
];

/// The functions that a name before `(` may mean. `call` is the text from the name on.
pub fn candidates(name: &str, module: Option<Module>, dialect: Dialect, call: &str) -> Result<&'static [Function]> {
    if let Some(error) = hints::another_meaning(name, module) {
        return Err(error);
    }
    let own = match (module, dialect) {
        (Some(Module::Numpy), _) => numpy(name),
        (Some(Module::Sympy), _) => sympy(name),
        (None, Dialect::Gplearn) => gplearn(name),
        (None, Dialect::Pysr) => pysr(name),
        _ => None,
    };
    match own.unwrap_or_else(|| Function::named(name)) {
        [] => {
            let dialect =
                [("gplearn", gplearn(name)), ("pysr", pysr(name))].into_iter().find(|(_, found)| found.is_some());
            let hint = hints::for_unknown(name, call, dialect.map(|(dialect, _)| dialect), numpy(name));
            Err(Error::from(ErrorKind::UnknownFunction { name: name.into() }).with_hint(hint))
        }
        found => Ok(found),
    }
}

/// The names that mean something else, or nothing, without a prefix of NumPy's or SciPy's.
pub fn numpy(name: &str) -> Option<&'static [Function]> {
    Some(match name {
        "add" => &[Function::Add],
        "sinc" => &[Function::NormalizedSinc],
        "log" => &[Function::Log],
        "factorial" => &[Function::FactorialOrZero],
        // Without a prefix, these are more likely variables.
        "psi" => &[Function::Digamma],
        "y0" => &[Function::BesselY0],
        "y1" => &[Function::BesselY1],
        "i0" => &[Function::BesselI0],
        "i1" => &[Function::BesselI1],
        "k0" => &[Function::BesselK0],
        "k1" => &[Function::BesselK1],
        _ => return None,
    })
}

fn sympy(name: &str) -> Option<&'static [Function]> {
    Some(match name {
        "jn" => &[Function::SphericalJ],
        "yn" => &[Function::SphericalY],
        _ => return None,
    })
}

fn pysr(name: &str) -> Option<&'static [Function]> {
    Some(match name {
        "plus" => &[Function::Add],
        "sub" => &[Function::Sub],
        "mult" => &[Function::Mul],
        "div" => &[Function::Div],
        "rem" => &[Function::Fmod],
        "muladd" => &[Function::Fma],
        "sinc" => &[Function::NormalizedSinc],
        "logical_and" => &[Function::BothPositive],
        "logical_or" => &[Function::EitherPositive],
        // Julia's `log(base, x)` has the other order.
        "log" => &[Function::Log],
        "atan" => &[Function::Atan, Function::Atan2],
        "safe_sqrt" => &[Function::Sqrt],
        "safe_asin" => &[Function::Asin],
        "safe_acos" => &[Function::Acos],
        "safe_acosh" => &[Function::Acosh],
        "safe_atanh" => &[Function::Atanh],
        _ => return None,
    })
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
