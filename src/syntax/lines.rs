//! The lines of an equation file: `[name =] formula [for ranges]`, or `name(a, b) = formula`.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::names;
use crate::error::{Error, ErrorKind, Result};

/// The characters that only stand between two operands.
const INFIXES: [char; 9] = ['*', '/', '^', '&', '|', '<', '>', '×', '·'];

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
    (1..).zip(physical(text).map(uncommented)).filter(|(_, line)| !line.trim().is_empty())
}

fn physical(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

fn uncommented(line: &str) -> &str {
    unquoted(line).find(|&(_, c)| c == '#').map_or(line, |(at, _)| &line[..at])
}

/// A line, with those that continue it.
pub struct Statement<'a> {
    /// Of its first line, from 1.
    pub number: u64,
    pub text: Cow<'a, str>,
    /// Where it has a line that may as well be a formula of its own.
    doubt: Option<usize>,
}

impl Statement<'_> {
    pub fn checked(&self) -> Result<&str> {
        let Some(at) = self.doubt else { return Ok(&self.text) };
        let problem = "this line may continue the one above, or be a formula of its own".into();
        let hint =
            "to continue, indent it and put a blank after its sign; to start a formula, put an empty line above it";
        Err(Error::from(ErrorKind::Syntax { problem }).at(&self.text, at..at).with_hint(hint.to_owned()))
    }
}

/// A line continues the one above if it is indented further than their first, and an operator or an open bracket joins
/// them. An empty line ends a statement.
pub fn statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let depth_of = |line| unquoted(line).map(|(_, c)| i64::from(c == '(') - i64::from(c == ')')).sum::<i64>();
    let is_comment = |line: &str| line.trim_start().starts_with('#');
    let mut lines = (1..).zip(physical(text)).filter(move |(_, line)| !is_comment(line)).peekable();
    std::iter::from_fn(move || {
        let (number, first) = lines.find(|(_, line)| !line.trim().is_empty())?;
        let mut statement = Statement { number, text: uncommented(first).into(), doubt: None };
        let mut depth = depth_of(uncommented(first));
        while let Some(&(_, line)) = lines.peek().filter(|(_, line)| !line.trim().is_empty()) {
            let (is_indented, line) = (indent(line) > indent(first), uncommented(line).trim());
            let after_sign = line.strip_prefix(['+', '-', '−']);
            let is_infix =
                line.starts_with(INFIXES) || after_sign.is_some_and(|rest| rest.starts_with(char::is_whitespace));
            let is_awaited =
                depth > 0 || statement.text.trim_end().ends_with(|c| INFIXES.contains(&c) || "+-−=".contains(c));
            if !(is_indented && (is_infix || is_awaited)) && !(depth > 0 && line.starts_with(')')) {
                // Only a plain `-x`, in line with the others, is an ordinary way to start a formula.
                if !(after_sign.is_some() && (is_indented || is_infix || line.starts_with('+'))) {
                    break;
                }
                statement.doubt.get_or_insert(statement.text.len() + 1);
            }
            statement.text.to_mut().extend(["\n", line]);
            depth += depth_of(line);
            lines.next();
        }
        Some(statement)
    })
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
