//! The lines of an equation file: `[name =] formula [for ranges]`, or `name(a, b) = formula`.

use rustc_hash::FxHashMap;

use super::names;
use crate::error::{Error, Result};

pub struct Line<'a> {
    pub name: Option<String>,
    /// Of a function.
    pub parameters: Option<Vec<String>>,
    pub formula: &'a str,
    /// What follows `for`.
    pub ranges: Option<&'a str>,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        let head = assignment(text).filter(|(_, rest)| !rest.starts_with('='));
        let named =
            head.and_then(|(head, rest)| match head.trim().strip_suffix(')').and_then(|call| call.split_once('(')) {
                Some((name, inside)) if !name.contains('`') => Some((
                    whole_name(name)?,
                    Some(list(inside).into_iter().map(whole_name).collect::<Option<_>>()?),
                    rest,
                )),
                _ => Some((whole_name(head)?, None, rest)),
            });
        let (name, parameters, rest) =
            named.map_or((None, None, text), |(name, parameters, rest)| (Some(name), parameters, rest));
        let (formula, ranges) = split_at_word(rest, "for").filter(|(formula, _)| !formula.trim().is_empty()).unzip();
        Self { name, parameters, formula: formula.unwrap_or(rest).trim(), ranges }
    }
}

/// Those with more than a comment, each with its number from 1.
pub fn numbered(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    let uncommented = lines.map(|line| unquoted(line).find(|&(_, c)| c == '#').map_or(line, |(at, _)| &line[..at]));
    (1..).zip(uncommented).filter(|(_, line)| !line.trim().is_empty())
}

fn whole_name(text: &str) -> Option<String> {
    let text = text.trim();
    let quoted = names::unquote(text).filter(|(name, length)| *length == text.len() && !name.is_empty());
    quoted.map(|(name, _)| name).or_else(|| (names::quoted(text) == text).then(|| text.into()))
}

/// For each name, whether it matches any of the patterns. A pattern that matches none is an error.
pub fn choose(patterns: &[String], names: &[Option<&str>]) -> Result<Vec<bool>> {
    let positions: FxHashMap<_, _> = names.iter().copied().zip(0..).collect();
    let mut chosen = vec![false; names.len()];
    for pattern in patterns {
        let found: Vec<_> = match positions.get(&Some(pattern.as_str())) {
            Some(&only) => vec![only],
            None => (0..names.len()).filter(|&index| names[index].is_some_and(|name| matches(pattern, name))).collect(),
        };
        if found.is_empty() {
            let known: Vec<_> = names.iter().flatten().take(20).copied().collect();
            return Err(Error::usage(format!(
                "no equation is called `{pattern}`; the names start {}",
                known.join(", ")
            )));
        }
        found.into_iter().for_each(|index| chosen[index] = true);
    }
    Ok(chosen)
}

/// Whether the name is the pattern, in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let rest = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// The characters outside backticks, with their positions.
pub fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut inside = false;
    text.char_indices().filter(move |&(_, c)| {
        inside ^= c == '`';
        !inside && c != '`'
    })
}

/// Splits at the commas that are outside backticks and brackets.
pub fn list(text: &str) -> Vec<&str> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in unquoted(text) {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        if c == ',' && depth <= 0 {
            items.push(text[start..at].trim());
            start = at + 1;
        }
    }
    items.push(text[start..].trim());
    items
}

/// `NAME=REST`, split at the first `=` outside backticks.
pub fn assignment(text: &str) -> Option<(&str, &str)> {
    unquoted(text).find(|&(_, c)| c == '=').map(|(at, _)| (&text[..at], &text[at + 1..]))
}

/// Around the first use of the word that has blanks on both sides and is outside backticks.
pub fn split_at_word<'a>(text: &'a str, word: &str) -> Option<(&'a str, &'a str)> {
    unquoted(text).filter(|(_, c)| c.is_whitespace()).find_map(|(at, blank)| {
        let after = text[at + blank.len_utf8()..].strip_prefix(word)?;
        after.starts_with(char::is_whitespace).then_some((&text[..at], after))
    })
}

/// Whether any line defines something. If none does, the text is one formula, however it is broken.
pub fn has_names(text: &str) -> bool {
    numbered(text).any(|(_, line)| Line::new(line).name.is_some())
}
