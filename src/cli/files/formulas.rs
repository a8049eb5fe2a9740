//! Lists of formulas: equation files, CSV files with a formula column, and formulas in flags.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;

use super::sheet::{self, Sheet};
use crate::cli::flags::{self, DialectFlag};
use crate::cli::{Outcome, console};
use crate::syntax::lines::{self, Line, split_at_word};
use crate::syntax::{Scope, names};
use crate::{Dialect, Formula, Kernel, KernelBuilder, limits};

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

/// How every command reads formulas.
#[derive(Args)]
pub struct Reading {
    /// A function of your own, such as 'f(u) = u**2', or to score and fit a formula, such as 'b = 2*a'; may be repeated
    #[arg(long, value_name = "TEXT")]
    define: Vec<String>,
    /// Whose conventions the formulas follow [default: standard]
    #[arg(long, value_enum)]
    pub dialect: Option<DialectFlag>,
}

#[derive(Default)]
pub struct Formulas {
    pub entries: Vec<Entry>,
    /// Whether to go on past a line that cannot be read, as it does past a row of a table.
    pub is_tolerant: bool,
    /// How many lines could not be read. They have been reported.
    pub failures: usize,
    /// Whether they are PySR's or gplearn's, whose names are all features.
    pub are_evolved: bool,
    /// How many of the first entries `--define` gave.
    pub defined: usize,
    /// Of all the entries.
    terms: usize,
    /// The names of the lines that failed, which later ones must not take for variables.
    failed_names: HashSet<String>,
    positions: HashMap<String, usize>,
    pub scope: Scope,
    is_dialect_chosen: bool,
}

impl Formulas {
    pub fn new(reading: &Reading) -> Result<Self> {
        if let Some(text) = reading.define.iter().find(|text| Line::new(text).parameters.is_none()) {
            bail!("--define takes a function, such as 'f(u) = u**2', but found `{text}`");
        }
        Self::with_definitions(reading)
    }

    /// `--define` may also name formulas, which become the first entries.
    pub fn with_definitions(Reading { define, dialect }: &Reading) -> Result<Self> {
        let scope = Scope::new(dialect.map(Dialect::from).unwrap_or_default());
        let are_evolved = scope.dialect != Dialect::Standard;
        let mut formulas = Self { scope, are_evolved, is_dialect_chosen: dialect.is_some(), ..Self::default() };
        for text in define {
            ensure!(
                Line::new(text).name.is_some(),
                "--define takes a function or `NAME = FORMULA`, but found `{text}`"
            );
            formulas.add_argument(text).context("in --define")?;
        }
        formulas.defined = formulas.entries.len();
        Ok(formulas)
    }

    /// From the file, or else from the text.
    pub fn add_either(&mut self, file: Option<&Path>, text: Option<&str>) -> Result<()> {
        let text = text.unwrap_or_default();
        match file {
            Some(path) => self.add_file(path)?,
            None if lines::numbered(text).nth(1).is_some() && lines::has_names(text) => self.add_lines(text)?,
            None => self.add_argument(text)?,
        }
        ensure!(
            self.entries.len() > self.defined,
            "a function alone has no value; pass it with --define, beside a formula that calls it"
        );
        Ok(())
    }

    /// The entries whose names match, or all if there is no pattern.
    pub fn choose(&self, patterns: &[String]) -> Result<Vec<usize>> {
        let patterns = flags::name_list(patterns).context("in --equations")?;
        let names: Vec<_> = self.entries.iter().map(|entry| Some(entry.name.as_str())).collect();
        let chosen = lines::choose(&patterns, &names)?;
        Ok((0..names.len()).filter(|&index| chosen[index] || patterns.is_empty()).collect())
    }

    /// These entries and all that they use.
    pub fn needed_for(&self, chosen: &[usize]) -> BTreeSet<usize> {
        let (mut needed, mut waiting) = (BTreeSet::new(), chosen.to_vec());
        while let Some(next) = waiting.pop() {
            if needed.insert(next) {
                waiting.extend(&self.entries[next].uses);
            }
        }
        needed
    }

    /// A kernel whose outputs are the chosen entries, which are in ascending order.
    pub fn builder(&self, chosen: &[usize]) -> KernelBuilder {
        self.needed_for(chosen).iter().fold(Kernel::builder(), |builder, index| {
            let Entry { name, formula, is_usable, .. } = &self.entries[*index];
            match (chosen.binary_search(index).is_ok(), is_usable) {
                (false, _) => builder.define(name, formula),
                (true, true) => builder.named(name, formula),
                (true, false) => builder.labelled(name, formula),
            }
        })
    }

    /// The outcome of a command that otherwise ended so.
    pub fn outcome(&self, otherwise: Outcome) -> Outcome {
        if self.failures > 0 && otherwise == Outcome::Fine { Outcome::BadInput } else { otherwise }
    }

    fn settle(&mut self, added: Result<()>, line: u64, goes_on: bool) -> Result<()> {
        match added.with_context(|| format!("line {line}")) {
            Err(error) if goes_on => {
                console::error(format!("{error:#}"));
                self.failures += 1;
            }
            result => result?,
        }
        Ok(limits::FILE_TERMS.check(self.terms)?)
    }

    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        self.read(path).with_context(|| super::describe(path))
    }

    fn read(&mut self, path: &Path) -> Result<()> {
        let text = super::read_text(path)?;
        limits::FILE_LINES.check(lines::numbered(&text).count())?;
        let is_csv = ["csv", "tsv"].iter().any(|extension| super::has_extension(path, extension));
        let first_line = text.lines().next().unwrap_or_default().split([',', ';', '\t']);
        if is_csv
            || (first_line.clone().count() > 1
                && first_line.clone().any(|cell| is_formula_header(cell.trim().trim_matches('"'))))
        {
            self.add_sheet(Sheet::open(text, is_formula_header)?)?;
        } else {
            self.add_lines(&text)?;
        }
        ensure!(
            !self.entries.is_empty(),
            "it holds no formula{}",
            if self.failures > 0 { " that can be read" } else { "" }
        );
        Ok(())
    }

    pub fn add_lines(&mut self, text: &str) -> Result<()> {
        for statement in lines::statements(text) {
            let checked =
                statement.checked().inspect_err(|_| self.failed_names.extend(Line::new(&statement.text).name));
            let added = checked.map_err(Into::into).and_then(|line| self.add_argument(line));
            self.settle(added, statement.number, self.is_tolerant)?;
        }
        Ok(())
    }

    /// One line of an equation file.
    pub fn add_argument(&mut self, line: &str) -> Result<()> {
        let Line { name, parameters, formula, ranges: clauses } = Line::new(line);
        if let (Some(name), Some(parameters)) = (&name, parameters) {
            ensure!(clauses.is_none(), "a function has no ranges");
            return Ok(self.scope.define(name, &parameters, formula)?);
        }
        let range = |clause: &str| {
            let (name, range) = split_at_word(clause, "in")
                .with_context(|| format!("expected `NAME in LO..HI` after `for`, found `{clause}`"))?;
            Ok((flags::name(name)?, flags::range(range)?))
        };
        let ranges = clauses.into_iter().flat_map(flags::list).map(range).collect::<Result<_>>()?;
        let is_usable = name.is_some();
        self.add(name, formula, ranges, is_usable)?;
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

    /// PySR's hall of fame, the Feynman set with its names and ranges, or our own results.
    fn add_sheet(&mut self, mut sheet: Sheet) -> Result<()> {
        let column = |name: &str| sheet.named_loosely(name);
        let formulas = column("Formula")?.or(column("Equation")?).context("it has no Formula or Equation column")?;
        let names = column("Name")?.or(column("Filename")?).or(column("Equation")?.filter(|&other| other != formulas));
        let mut variables = Vec::new();
        for number in 1.. {
            match ["name", "low", "high", ""].map(|part| column(&format!("v{number}{part}"))) {
                [Ok(name), Ok(Some(low)), Ok(Some(high)), Ok(bare)] if let Some(name) = name.or(bare) => {
                    variables.push([name, low, high])
                }
                [_, Ok(None), Ok(None), _] => break,
                _ => bail!("a range needs one column each of v{number}_name, v{number}_low and v{number}_high"),
            }
        }
        let usual = self.scope.dialect;
        if column("Complexity")?.is_some()
            && column("Equation")?.is_some()
            && column("Loss")?.or(column("MSE")?).is_some()
        {
            self.scope.dialect = if self.is_dialect_chosen { usual } else { Dialect::Pysr };
            self.are_evolved = true;
        }
        let mut previous = None;
        while sheet.advance()? {
            let name =
                names.map(|column| sheet::restored(sheet.cell(column)).to_owned()).filter(|name| !name.is_empty());
            // The results of `fit` have a row for each parameter of a formula.
            let own = name.clone().map(|name| (name, sheet.cell(formulas).to_owned()));
            if std::mem::replace(&mut previous, own).is_some_and(|earlier| Some(earlier) == previous) {
                continue;
            }
            let range = |&[name, low, high]: &[usize; 3]| {
                let ends = format!("{} .. {}", sheet.cell(low), sheet.cell(high));
                let ends = if sheet.delimiter() == b';' { ends.replace(',', ".") } else { ends };
                Ok((sheet.cell(name).to_owned(), flags::range(&ends)?))
            };
            let ranges =
                variables.iter().filter(|columns| !sheet.cell(columns[0]).is_empty()).map(range).collect::<Result<_>>();
            let added = ranges.and_then(|ranges| self.add(name, sheet::restored(sheet.cell(formulas)), ranges, false));
            self.settle(added, sheet.row(), true)?;
        }
        self.scope.dialect = usual;
        Ok(())
    }

    fn add(&mut self, name: Option<String>, text: &str, ranges: Ranges, is_usable: bool) -> Result<()> {
        let parsed = self.scope.parse(text.trim()).map_err(anyhow::Error::from).and_then(|formula| {
            let failed = formula.names().find(|name| self.failed_names.contains(*name)).map(String::from);
            failed.map_or(Ok(formula), |name| Err(anyhow!("it uses `{name}`, which could not be read")))
        });
        let formula = parsed.inspect_err(|_| self.failed_names.extend(name.clone().filter(|_| is_usable)))?;
        self.terms += formula.nodes().len();
        let (mut uses, mut free) = (Vec::new(), Vec::new());
        for name in names::in_natural_order(formula.names()) {
            match names::find(name, |name| self.positions.get(name).filter(|&&earlier| self.entries[earlier].is_usable))
            {
                Some(&earlier) => uses.push(earlier),
                None => free.push(name.to_owned()),
            }
        }
        let name = name.unwrap_or_else(|| format!("expr{}", self.entries.len() - self.defined + self.failures + 1));
        ensure!(self.positions.insert(name.clone(), self.entries.len()).is_none(), "the name `{name}` is repeated");
        if is_usable {
            self.scope.name(&name, &formula);
        }
        self.entries.push(Entry { name, formula, ranges, is_usable, uses, free });
        Ok(())
    }
}

fn is_formula_header(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("formula") || cell.eq_ignore_ascii_case("equation")
}
