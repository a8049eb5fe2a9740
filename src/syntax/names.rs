//! How names are spelled, quoted, ordered and suggested, and which of them are constants.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::f64::consts::{E, PI};

use crate::error::{Error, ErrorKind};
use crate::function::Function;

const KEYWORDS: [&str; 3] = ["and", "or", "not"];
/// The names that a text takes for constants, unless they are declared.
pub const CONSTANTS: [(&str, f64); 9] = [
    ("pi", PI),
    ("π", PI),
    ("e", E),
    ("E", E),
    ("oo", f64::INFINITY),
    ("inf", f64::INFINITY),
    ("nan", f64::NAN),
    ("True", 1.0),
    ("False", 0.0),
];

pub fn constant(name: &str) -> Option<(&'static str, f64)> {
    CONSTANTS.into_iter().find(|&(spelling, _)| spelling == name)
}

/// After a module's prefix there are more, as those can be no variable's name.
pub fn qualified_constant(name: &str) -> Option<(&'static str, f64)> {
    let more = [("NINF", f64::NEG_INFINITY), ("NaN", f64::NAN), ("Inf", f64::INFINITY), ("tau", 2.0 * PI)];
    constant(name).or_else(|| more.into_iter().find(|&(spelling, _)| spelling == name))
}

/// Other languages' constants, each with our spelling. They are free names, but nothing makes up a value for one.
const FOREIGN_CONSTANTS: [(&[&str], &str); 24] = [
    (&["Pi", "PI", "M_PI", "𝜋"], "pi"),
    (&["ℯ", "M_E"], "exp(1)"),
    (&["Inf", "INF", "Infinity", "INFINITY", "HUGE_VAL"], "inf"),
    (&["NaN", "NAN", "Indeterminate", "zoo", "ComplexInfinity"], "nan"),
    (&["true", "TRUE"], "True"),
    (&["false", "FALSE"], "False"),
    (&["M_PI_2"], "(pi/2)"),
    (&["M_PI_4"], "(pi/4)"),
    (&["M_1_PI"], "(1/pi)"),
    (&["M_2_PI"], "(2/pi)"),
    (&["M_2_SQRTPI"], "(2/sqrt(pi))"),
    (&["M_SQRT2"], "sqrt(2)"),
    (&["M_SQRT1_2"], "sqrt(0.5)"),
    (&["M_LN2"], "log(2)"),
    (&["M_LN10"], "log(10)"),
    (&["M_LOG2E"], "(1/log(2))"),
    (&["M_LOG10E"], "(1/log(10))"),
    (&["DBL_EPSILON"], "2**-52"),
    (&["FLT_EPSILON"], "2**-23"),
    (&["Degree"], "(pi/180)"),
    (&["EulerGamma"], "(-digamma(1))"),
    (&["GoldenRatio"], "((1 + sqrt(5))/2)"),
    (&["Catalan"], "0.915965594177219"),
    (&["TribonacciConstant"], "1.839286755214161"),
];

/// Our spelling of a name that is a constant in another language, as `M_PI` is in C and `Sqrt[2]` in Mathematica.
pub fn foreign_constant(name: &str) -> Option<String> {
    if let Some((function, argument)) = name.strip_suffix(']').and_then(|call| call.split_once('[')) {
        let is_call = is_mathematica_function(function) && !argument.starts_with(':');
        return is_call.then(|| format!("{}({argument})", function.to_lowercase()));
    }
    FOREIGN_CONSTANTS.iter().find(|(theirs, _)| theirs.contains(&name)).map(|&(_, ours)| ours.into())
}

/// Whether it is a constant here or in another language, and so a variable only if the user says so.
pub fn may_be_constant(name: &str) -> bool {
    constant(name).is_some() || foreign_constant(name).is_some()
}

/// Whether it is one of our functions with a capital. Shorter names, such as `Re` and `E1`, are more likely variables.
pub fn is_mathematica_function(name: &str) -> bool {
    let is_ours = || name.len() > 2 && !Function::named(&name.to_lowercase()).is_empty();
    name == "If" || (name.starts_with(|c: char| c.is_ascii_uppercase()) && is_ours())
}

pub fn can_start(c: char) -> bool {
    c == '_' || unicode_ident::is_xid_start(c)
}

/// Unicode counts the middle dot as part of a name, but here it multiplies. PySR prints `x₁`.
pub fn can_continue(c: char) -> bool {
    (unicode_ident::is_xid_continue(c) && c != '·') || ('₀'..='₉').contains(&c)
}

/// The name as a formula must spell it.
pub fn quoted(name: &str) -> Cow<'_, str> {
    if name.starts_with(can_start) && name.chars().all(can_continue) && !KEYWORDS.contains(&name) {
        name.into()
    } else {
        format!("`{}`", name.replace('`', "``")).into()
    }
}

/// The name in backticks that `text` starts with, and its length in the text. Two backticks in a
/// row stand for one.
pub fn unquote(text: &str) -> Option<(String, usize)> {
    let mut end = 0;
    while text[end..].starts_with('`') {
        end += text[end + 1..].find('`')? + 2;
    }
    Some((text.get(1..end.checked_sub(1)?)?.replace("``", "`"), end))
}

/// What a subscripted name stands for where nothing has that very name: `x[0]`, `x[:, 0]` and `x₀` for
/// `x0`, or else `X0`.
pub fn aliases(name: &str) -> impl Iterator<Item = String> + use<> {
    let subscripts = '₀'..='₉';
    let parts = match name.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
        Some((stem, index)) => Some((stem, index.trim_start_matches(":, ").to_owned())),
        None => name.find(|c| subscripts.contains(&c)).map(|at| {
            let digit = |c| subscripts.clone().zip('0'..).find(|&(low, _)| low == c).map_or(c, |(_, digit)| digit);
            (&name[..at], name[at..].chars().map(digit).collect())
        }),
    };
    let spellings = parts.map(|(stem, index)| {
        let other_case = [("x", "X"), ("X", "x")].into_iter().find(|&(own, _)| own == stem).map(|(_, other)| other);
        [Some(stem), other_case].map(|stem| Some(format!("{}{index}", stem?)))
    });
    spellings.into_iter().flatten().flatten()
}

/// What `lookup` has for the name, or else for one of its [`aliases`].
pub fn find<T>(name: &str, lookup: impl Fn(&str) -> Option<T>) -> Option<T> {
    lookup(name).or_else(|| aliases(name).find_map(|alias| lookup(&alias)))
}

/// The distinct names, with runs of digits compared as numbers.
pub fn in_natural_order<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.dedup();
    names.sort_by(|a, b| natural(a, b));
    names
}

fn natural(a: &str, b: &str) -> Ordering {
    // A number sorts where the digit 0 would, then by its length, then by its digits.
    fn pieces(mut rest: &str) -> impl Iterator<Item = (char, usize, &str)> {
        std::iter::from_fn(move || {
            let first = rest.chars().next()?;
            let is_digit = |c: char| c.is_ascii_digit() || ('₀'..='₉').contains(&c);
            let digits = rest.len() - rest.trim_start_matches(is_digit).len();
            let number = rest[..digits].trim_start_matches('0');
            rest = &rest[digits.max(first.len_utf8())..];
            Some((if digits > 0 { '0' } else { first }, number.len(), number))
        })
    }
    pieces(a).cmp(pieces(b))
}

/// For an unknown variable, with a hint at the declared one that it may misspell.
pub fn with_suggestion<'a>(error: Error, declared: impl Iterator<Item = &'a String>) -> Error {
    let ErrorKind::UnknownVariable { name } = error.kind() else { return error };
    let hint = suggest(name, declared.map(String::as_str));
    error.with_hint(hint)
}

/// A hint that names the constant or the candidate which `name` most likely stands for.
pub fn suggest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<String> {
    const LONGEST: usize = 64;
    if let Some(ours) = foreign_constant(name) {
        return Some(format!(
            "for the constant, write `{ours}`; a variable of this name must be declared or given values"
        ));
    }
    if name.len() > LONGEST {
        return None;
    }
    let typed = name.to_lowercase();
    let (distance, _, nearest) = candidates
        .filter(|candidate| candidate.len() <= LONGEST)
        .map(|candidate| {
            let distance = strsim::osa_distance(&typed, &candidate.to_lowercase());
            (distance, !candidate.starts_with(&typed), candidate)
        })
        .min_by_key(|&(distance, unrelated_start, _)| (distance, unrelated_start))?;
    (distance <= name.chars().count() / 3).then(|| format!("did you mean `{nearest}`?"))
}
