//! Lists of formulas: equation files, CSV files with a formula column, and formulas in flags.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::sheet::{self, Sheet};
use crate::cli::flags::{self, DialectFlag};
use crate::syntax::names;
use crate::{Dialect, Formula};

type Ranges = Vec<(String, RangeInclusive<f64>)>;

pub struct Entry {
    pub name: String,
    pub formula: Formula,
    pub ranges: Ranges,
    /// Whether later formulas can use it by name. The rows of a CSV file stand alone.
    pub is_usable: bool,
    /// The earlier entries that it names.
    pub uses: Vec<usize>,
    /// Its other names, constants included.
    pub free: Vec<String>,
}

pub struct Formulas {
    pub entries: Vec<Entry>,
    /// If it is tolerant: each line that could not be read, with its place.
    pub failures: Option<Vec<anyhow::Error>>,
    /// The names of those lines, which later ones must not take for variables.
    failed_names: HashSet<String>,
    positions: HashMap<String, usize>,
    /// If the user chose one.
    dialect: Option<Dialect>,
}

impl Formulas {
    pub fn new(dialect: Option<DialectFlag>) -> Self {
        Self {
            entries: Vec::new(),
            failures: None,
            failed_names: HashSet::new(),
            positions: HashMap::new(),
            dialect: dialect.map(Dialect::from),
        }
    }

    /// One that goes on past a line which cannot be read.
    pub fn tolerant(dialect: Option<DialectFlag>) -> Self {
        Self { failures: Some(Vec::new()), ..Self::new(dialect) }
    }

    fn failure_count(&self) -> usize {
        self.failures.as_ref().map_or(0, Vec::len)
    }

    fn settle(&mut self, added: Result<()>, line: u64) -> Result<()> {
        match (added.with_context(|| format!("line {line}")), &mut self.failures) {
            (Err(error), Some(failures)) => failures.push(error),
            (result, _) => result?,
        }
        Ok(())
    }

    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        self.read(path).with_context(|| super::describe(path))
    }

    fn read(&mut self, path: &Path) -> Result<()> {
        let text = super::read_text(path)?;
        let is_csv = ["csv", "tsv"].iter().any(|extension| super::has_extension(path, extension));
        let first_line = text.lines().next().unwrap_or_default().split([',', ';', '\t']);
        if is_csv
            || (first_line.clone().count() > 1
                && first_line.clone().any(|cell| is_formula_header(cell.trim().trim_matches('"'))))
        {
            self.add_sheet(Sheet::open(Box::new(Cursor::new(text)), is_formula_header)?)?;
        } else {
            self.add_lines(&text)?;
        }
        ensure!(self.entries.len() + self.failure_count() > 0, "it holds no formula");
        Ok(())
    }

    pub fn add_lines(&mut self, text: &str) -> Result<()> {
        for (line, number) in text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')).zip(1..) {
            let comment = flags::unquoted(line).find(|&(_, c)| c == '#').map_or(line.len(), |(at, _)| at);
            if !line[..comment].trim().is_empty() {
                let added = self.add_argument(&line[..comment]);
                self.settle(added, number)?;
            }
        }
        Ok(())
    }

    /// `[name =] formula [for name in low..high, …]`.
    pub fn add_argument(&mut self, line: &str) -> Result<()> {
        let is_name = |text: &str| {
            names::quoted(text) == text || names::unquote(text).is_some_and(|(_, length)| length == text.len())
        };
        let (name, rest) = match flags::assignment(line) {
            Some((name, rest)) if is_name(name.trim()) && !rest.starts_with('=') => (Some(flags::name(name)?), rest),
            _ => (None, line),
        };
        let (text, clauses) = split_at_word(rest, "for").filter(|(text, _)| !text.trim().is_empty()).unzip();
        let range = |clause: &str| {
            let (name, range) = split_at_word(clause, "in")
                .with_context(|| format!("expected `NAME in LO..HI` after `for`, found `{clause}`"))?;
            Ok((flags::name(name)?, flags::range(range)?))
        };
        let ranges = clauses.into_iter().flat_map(flags::list).map(range).collect::<Result<_>>()?;
        let is_usable = name.is_some();
        self.add(name, text.unwrap_or(rest), ranges, is_usable)?;
        self.check_ranges()
    }

    /// A range for a name that the formula lacks is most likely a typo.
    fn check_ranges(&self) -> Result<()> {
        let Some(last) = self.entries.last().filter(|entry| !entry.ranges.is_empty()) else { return Ok(()) };
        let earlier = if last.uses.is_empty() { &[][..] } else { &self.entries };
        let known: HashSet<_> = earlier.iter().chain([last]).flat_map(|entry| &entry.free).collect();
        let mut seen = HashSet::new();
        for (name, _) in &last.ranges {
            ensure!(known.contains(name), "`{name}` has a range, but is no variable of the formula");
            ensure!(seen.insert(name), "`{name}` has two ranges");
        }
        Ok(())
    }

    /// PySR's hall of fame, or the Feynman set with its names and ranges.
    fn add_sheet(&mut self, mut sheet: Sheet) -> Result<()> {
        let column = |name: &str| sheet.named_in_any_case(name);
        let formulas = column("Formula")?.or(column("Equation")?).context("it has no Formula or Equation column")?;
        let names = column("Name")?.or(column("Filename")?);
        let mut variables = Vec::new();
        while let [Some(name), Some(low), Some(high)] =
            ["name", "low", "high"].map(|part| column(&format!("v{}_{part}", variables.len() + 1)).ok().flatten())
        {
            variables.push([name, low, high]);
        }
        let chosen = self.dialect;
        if column("Complexity")?.is_some()
            && column("Equation")?.is_some()
            && column("Loss")?.or(column("MSE")?).is_some()
        {
            self.dialect.get_or_insert(Dialect::Pysr);
        }
        while sheet.advance()? {
            let name =
                names.map(|column| sheet::restored(sheet.cell(column)).to_owned()).filter(|name| !name.is_empty());
            let range = |&[name, low, high]: &[usize; 3]| {
                let ends = format!("{} .. {}", sheet.cell(low), sheet.cell(high));
                let ends = if sheet.delimiter() == b';' { ends.replace(',', ".") } else { ends };
                Ok((sheet.cell(name).to_owned(), flags::range(&ends)?))
            };
            let ranges =
                variables.iter().filter(|columns| !sheet.cell(columns[0]).is_empty()).map(range).collect::<Result<_>>();
            let added = ranges.and_then(|ranges| self.add(name, sheet::restored(sheet.cell(formulas)), ranges, false));
            self.settle(added, sheet.row())?;
        }
        self.dialect = chosen;
        Ok(())
    }

    fn add(&mut self, name: Option<String>, text: &str, ranges: Ranges, is_usable: bool) -> Result<()> {
        let parsed = Formula::parse_as(text.trim(), self.dialect.unwrap_or_default())
            .map_err(anyhow::Error::from)
            .and_then(|formula| {
                let failed = formula.names().find(|name| self.failed_names.contains(*name)).map(String::from);
                failed.map_or(Ok(formula), |name| Err(anyhow!("it uses `{name}`, which could not be read")))
            });
        let formula = parsed.inspect_err(|_| self.failed_names.extend(name.clone().filter(|_| is_usable)))?;
        let (mut uses, mut free) = (Vec::new(), Vec::new());
        for name in names::in_natural_order(formula.names()) {
            match self.positions.get(name).filter(|&&earlier| self.entries[earlier].is_usable) {
                Some(&earlier) => uses.push(earlier),
                None => free.push(name.to_owned()),
            }
        }
        let name = name.unwrap_or_else(|| format!("expr{}", self.entries.len() + self.failure_count() + 1));
        ensure!(self.positions.insert(name.clone(), self.entries.len()).is_none(), "the name `{name}` is repeated");
        self.entries.push(Entry { name, formula, ranges, is_usable, uses, free });
        Ok(())
    }
}

fn is_formula_header(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("formula") || cell.eq_ignore_ascii_case("equation")
}

/// Around the first use of the word that has blanks on both sides and is outside backticks.
fn split_at_word<'a>(text: &'a str, word: &str) -> Option<(&'a str, &'a str)> {
    flags::unquoted(text).filter(|(_, c)| c.is_whitespace()).find_map(|(at, blank)| {
        let after = text[at + blank.len_utf8()..].strip_prefix(word)?;
        after.starts_with(char::is_whitespace).then_some((&text[..at], after))
    })
}
