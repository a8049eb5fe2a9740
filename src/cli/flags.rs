//! The values that flags take, some of which equation files take too.

use std::collections::HashSet;
use std::hash::Hash;
use std::num::ParseFloatError;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use crate::bench::plan::Shard;
use crate::math::{Precision, Real};
pub use crate::syntax::lines::{assignment, list};
use crate::syntax::names;
use crate::{Dialect, Kernel, limits};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DialectFlag {
    /// Mathematics as people, SymPy and NumPy write it
    Standard,
    /// gplearn's prefix programs, with its protected div, inv, log and sqrt
    Gplearn,
    /// PySR's equations; the default for its hall of fame
    Pysr,
}

impl From<DialectFlag> for Dialect {
    fn from(flag: DialectFlag) -> Self {
        match flag {
            DialectFlag::Standard => Self::Standard,
            DialectFlag::Gplearn => Self::Gplearn,
            DialectFlag::Pysr => Self::Pysr,
        }
    }
}

/// A name, bare or in backticks.
pub fn name(text: &str) -> Result<String> {
    let text = text.trim();
    let name = match names::unquote(text) {
        Some((name, length)) if length == text.len() => name,
        _ if text.contains('`') => bail!("the backticks in {text} do not enclose one name"),
        _ => text.into(),
    };
    ensure!(!name.is_empty(), "a name is missing");
    Ok(name)
}

/// Names with commas between, where `x1..x3` stands for `x1,x2,x3`.
pub fn name_list(texts: &[String]) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for item in texts.iter().flat_map(|text| list(text)) {
        let Some((first, last)) = item.split_once("..").filter(|_| !item.contains('`')) else {
            all.push(name(item)?);
            continue;
        };
        let [(prefix, from), (other_prefix, to)] = [first, last].map(|end| {
            let end = end.trim();
            end.split_at(end.trim_end_matches(|c: char| c.is_ascii_digit()).len())
        });
        let (Ok(low), Ok(high), true) = (from.parse::<usize>(), to.parse::<usize>(), prefix == other_prefix) else {
            bail!("`{item}` is no range of names, such as x1..x9");
        };
        ensure!(low <= high, "the range `{item}` is reversed");
        limits::NAMES.check((high - low).saturating_add(all.len() + 1))?;
        all.extend((low..=high).map(|number| format!("{prefix}{number:0width$}", width = from.len())));
    }
    Ok(all)
}

/// Lists of `NAME=VALUE`, with real values.
pub fn assignments(texts: &[String]) -> Result<Vec<(String, Number)>> {
    assignments_of(texts, number)
}

/// The same, where they may be complex.
pub fn any_assignments(texts: &[String]) -> Result<Vec<(String, Number)>> {
    assignments_of(texts, any_number)
}

fn assignments_of(texts: &[String], value: fn(&str) -> Result<Number>) -> Result<Vec<(String, Number)>> {
    let scalar = |text: &str| {
        let (left, right) = assignment(text).with_context(|| format!("expected NAME=VALUE, found `{text}`"))?;
        Ok((name(left)?, value(right)?))
    };
    texts.iter().flat_map(|text| list(text)).map(scalar).collect()
}

/// A decimal rounded to each precision, as rounding twice may miss the nearest float32.
#[derive(Clone, Copy)]
pub struct Number {
    pub narrow: f32,
    pub wide: f64,
    /// What `wide` lacks of a whole number that float64 may not hold.
    pub rest: Option<f64>,
    pub imaginary: Option<f64>,
}

impl From<f64> for Number {
    fn from(wide: f64) -> Self {
        Self { narrow: wide as f32, wide, rest: None, imaginary: None }
    }
}

impl FromStr for Number {
    type Err = ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self {
            narrow: text.parse()?,
            wide: text.parse()?,
            rest: super::input::rest_of_whole(text),
            imaginary: None,
        })
    }
}

impl Number {
    /// The float64 that is nearest, unless that would round to another value in this precision.
    pub fn for_saving(self, precision: Precision) -> f64 {
        if precision == Precision::F64 || self.wide as f32 == self.narrow { self.wide } else { self.narrow.into() }
    }

    pub fn get<T: Real>(self) -> T {
        T::nearest(if T::PRECISION == Precision::F32 { self.narrow.into() } else { self.wide })
    }
}

/// A number, or a constant formula such as `pi/2` or `1 + 2j`.
fn any_number(text: &str) -> Result<Number> {
    let constant = || {
        let parts = Kernel::builder().formula(text).build_as::<f64>().ok()?.eval_all(()).ok()?;
        Some(Number { imaginary: parts.get([0, 1]).copied(), ..parts[[0, 0]].into() })
    };
    text.trim().parse().ok().or_else(constant).with_context(|| format!("`{}` is not a number", text.trim()))
}

/// The same, if it is real.
pub fn number(text: &str) -> Result<Number> {
    let number = any_number(text)?;
    ensure!(number.imaginary.is_none(), "`{}` is complex, and must be real here", text.trim());
    Ok(number)
}

pub fn range(text: &str) -> Result<RangeInclusive<f64>> {
    let text = text.trim();
    let ends = text.split_once("..").filter(|_| !text.contains("..."));
    let (low, high) = ends.with_context(|| format!("`{text}` is no range, such as -1..2.5"))?;
    let (low, high) = (number(low)?.wide, number(high)?.wide);
    ensure!(low.is_finite() && high.is_finite(), "the range `{text}` needs finite ends");
    ensure!(low <= high, "the range `{text}` is reversed");
    Ok(low..=high)
}

/// A positive whole number, which may be written as `1e6` or `1_000_000`.
pub fn count(text: &str) -> Result<usize> {
    let value: f64 = text.trim().replace('_', "").parse().ok().context("expected a number, such as 1000 or 1e6")?;
    ensure!(value >= 1.0 && value.fract() == 0.0, "expected a whole number of at least 1");
    Ok(value as usize)
}

pub fn non_negative(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .context("expected a number of at least 0")
}

pub fn shard(text: &str) -> Result<Shard> {
    let parsed = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    parsed.filter(|shard| (1..=shard.count).contains(&shard.index)).context("expected I/N, with I from 1 to N")
}

/// Without repeats, in the order given.
pub fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// Lists of `NAME=LOW..HIGH`, where either end may be left out.
pub fn bounds(texts: &[String]) -> Result<Vec<(String, RangeInclusive<f64>)>> {
    let one = |text: &str| {
        let parts = assignment(text)
            .and_then(|(left, right)| Some((left, right.split_once("..").filter(|_| !right.contains("..."))?)));
        let (left, (low, high)) =
            parts.with_context(|| format!("expected NAME=LOW..HIGH, such as k=0..1 or k=0.., found `{text}`"))?;
        let end = |text: &str, open: f64| {
            if text.trim().is_empty() { Ok(open) } else { number(text).map(|number| number.wide) }
        };
        Ok((name(left)?, end(low, f64::NEG_INFINITY)?..=end(high, f64::INFINITY)?))
    };
    texts.iter().flat_map(|text| list(text)).map(one).collect()
}
