//! The benchmark, for a host that brings its own data and evaluators.

use std::collections::HashMap;
use std::time::Instant;

pub use anyhow::Error;
use anyhow::{Context, Result, bail, ensure};

use super::calls::{self, Rival};
use super::contender::Contender;
use super::equation::Equation;
use super::guest::Guest;
use super::measure::{Real, measure};
use super::plan::{Comparison, Layout, Mode, Settings, check_memory};
use super::ranges::Ranges;
use super::record::{Invocation, Record, Unavailable};
use super::surroundings::{self, Data, Surroundings};
use crate::Element;
use crate::formulas::{self, BUILT_IN, Formulas, Names};
use crate::math::Precision;
use crate::matrix::Matrix;
use crate::syntax::names;

/// What a host wants measured.
pub struct Request {
    /// Samples per call.
    pub sizes: Vec<usize>,
    /// Otherwise it is float32.
    pub is_float64: bool,
    /// How long to time each cell.
    pub budget_s: f64,
    /// The most that a reference may use.
    pub threads: usize,
    /// The names of the host's evaluators.
    pub guests: Vec<String>,
    /// Any of `c` and `floor`.
    pub references: Vec<String>,
    /// The evaluators that the host lacks, each with the reason.
    pub unavailable: Vec<(String, String)>,
    /// What the user called, for the record.
    pub command: String,
    /// The user's name for the run.
    pub label: Option<String>,
}

/// What a name in the host's data stands for.
pub enum Values {
    /// One value for all samples.
    Scalar(f64),
    /// Rows, which are repeated or cut to each size.
    Column(Vec<f64>),
}

/// The host's formulas.
pub struct EquationFile {
    formulas: Formulas,
    symbols: Vec<String>,
}

impl EquationFile {
    /// By default it is the built-in one. The `symbols` are variables, even where they spell a constant.
    pub fn new(lines: Option<&str>, symbols: Vec<String>) -> Result<Self> {
        let mut formulas = Formulas::default();
        formulas.add_lines(lines.unwrap_or(BUILT_IN))?;
        ensure!(!formulas.entries.is_empty(), "there is no formula to time");
        Ok(Self { formulas, symbols })
    }

    /// Each variable with the one of these columns that it reads, in natural order. With no columns, it reads its name.
    pub fn inputs(&self, columns: Option<&[String]>) -> Result<Vec<(String, String)>> {
        let mut inputs = Vec::new();
        for name in formulas::wanted(self.formulas.entries.iter(), &Names::new()) {
            match names::find(name, |name| columns?.iter().find(|column| *column == name)) {
                Some(column) => inputs.push((name.into(), column.clone())),
                None if names::constant(name).is_some() && !self.symbols.iter().any(|symbol| symbol == name) => {}
                None if columns.is_none() => inputs.push((name.into(), name.into())),
                None => bail!("the data has no column `{name}`"),
            }
        }
        Ok(inputs)
    }
}

/// One formula, as guests need to know it: its text, the earlier ones that it uses by name, and its variables.
pub type Task = (String, Vec<(String, String)>, Vec<String>);

/// A run that the host leads, one comparison at a time. An equation is known by its place among the record's.
pub struct Session {
    record: Record,
    settings: Settings,
    references: Vec<(Contender, usize)>,
}

impl Session {
    pub fn new(request: Request) -> Result<Self> {
        ensure!(request.budget_s >= 0.0 && request.budget_s.is_finite(), "the budget must be a number of seconds");
        let mut references = Vec::new();
        for name in &request.references {
            let reference: Contender = name.parse().map_err(anyhow::Error::msg)?;
            reference.start(None)?;
            references.push((reference, request.threads));
        }
        let settings = Settings {
            backends: [request.guests, request.references].concat(),
            sizes: request.sizes,
            threads: vec![request.threads],
            layouts: vec![Layout::Columns],
            modes: vec![Mode::Value],
            precisions: vec![if request.is_float64 { Precision::F64 } else { Precision::F32 }],
            budget_s: request.budget_s,
            ..Settings::default()
        };
        let mut record = Record::begin(Invocation::now(request.command, request.label), &settings, &[])?;
        record.unavailable.extend(request.unavailable.into_iter().map(|(name, cause)| Unavailable { name, cause }));
        Ok(Self { record, settings, references })
    }

    /// Adds each formula as an equation. `data` has the file's [inputs](EquationFile::inputs); without it they are drawn.
    pub fn add_formulas(&mut self, file: &EquationFile, data: Option<Vec<(String, Values)>>) -> Result<Vec<Task>> {
        let (has_data, mut scalars, mut columns) = (data.is_some(), Vec::new(), HashMap::new());
        for (name, values) in data.unwrap_or_default() {
            match values {
                Values::Scalar(value) => scalars.push((name, value.into())),
                Values::Column(rows) if rows.is_empty() => bail!("the data has no rows"),
                Values::Column(rows) => drop(columns.insert(name, rows.into())),
            }
        }
        let surroundings = Surroundings {
            formulas: &file.formulas,
            flagged: &Ranges::usual_for(&file.symbols),
            scalars: &scalars,
            data: has_data.then(|| Data { file: "your data".into(), columns }),
            is_gplearn: false,
        };
        let mut tasks = Vec::new();
        for index in 0..file.formulas.entries.len() {
            let mut equation = surroundings.equation(&[index]);
            surroundings::check(&mut equation, &self.settings.precisions)
                .with_context(|| format!("in `{}`", equation.name))?;
            let definitions = equation.definitions.iter().map(|part| (part.name.clone(), part.text.clone()));
            let variables = equation.variables.iter().map(|variable| variable.name.clone());
            tasks.push((equation.text.clone(), definitions.collect(), variables.collect()));
            self.record.equations.push(equation);
        }
        let largest = self.settings.sizes.iter().copied().max().unwrap_or(1);
        check_memory(&Vec::from_iter((0..tasks.len()).map(|equation| self.comparison(equation, largest))))?;
        Ok(tasks)
    }

    /// Adds a function of the host's as an equation. `call` shows its parameters.
    pub fn add_function(&mut self, name: String, call: String) {
        self.record.equations.push(Equation { name, text: call, ..Equation::default() });
    }

    /// Each variable's samples, which the precision holds exactly.
    pub fn samples(&self, equation: usize, samples: usize) -> Result<Vec<Vec<f64>>> {
        fn drawn<T: Element>(equation: &Equation, samples: usize) -> Result<Vec<Vec<f64>>> {
            let matrix = Matrix::<T>::draw(equation, samples, Layout::Columns, 0)?;
            let column = |index: usize| matrix.view().column(index).iter().map(|&value| value.into()).collect();
            Ok((0..equation.variables.len()).map(column).collect())
        }
        let draw = if self.settings.precisions == [Precision::F64] { drawn::<f64> } else { drawn::<f32> };
        draw(&self.record.equations[equation], samples)
    }

    /// Times the references, and guests that have been given those [`samples`](Self::samples).
    pub fn time_guests(
        &mut self,
        (equation, samples): (usize, usize),
        guests: &[&dyn Guest],
        should_stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let heat = [self.comparison(equation, samples)];
        let cells = measure(&heat, guests, &self.settings, &Real(Instant::now(), should_stop))?;
        self.record.cells.extend(cells);
        Ok(())
    }

    /// Times rivals on the host's own arguments, of which `arguments` is the description.
    pub fn time_calls(
        &mut self,
        (equation, samples): (usize, usize),
        arguments: String,
        rivals: Vec<Rival>,
        calls_write: bool,
        should_stop: &dyn Fn() -> bool,
    ) {
        let own = &mut self.record.equations[equation];
        (own.arguments, own.variables, own.input) = (Some(arguments), Vec::new(), None);
        let (comparison, harness) = (self.comparison(equation, samples), Real(Instant::now(), should_stop));
        let cells = calls::measure(&comparison, rivals, calls_write, &self.settings, &harness);
        self.record.cells.extend(cells);
    }

    /// The record so far.
    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string(&self.record)?)
    }

    fn comparison(&self, equation: usize, samples: usize) -> Comparison<'_> {
        let (equation, precision) = (&self.record.equations[equation], self.settings.precisions[0]);
        let (layout, mode) = (Layout::Columns, Mode::Value);
        Comparison { equation, samples, layout, mode, precision, entrants: self.references.clone() }
    }
}
