//! The benchmark, for a host that brings its own data and evaluators.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::contender::Contender;
use super::equation::{Equation, Variable};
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
pub struct Request<'a> {
    /// The lines of an equation file, in place of the built-in one.
    pub formulas: Option<String>,
    /// Names that are variables, even where they spell a constant.
    pub symbols: Vec<String>,
    /// The names in the host's data, if it has any.
    pub columns: Option<Vec<String>>,
    /// Samples per call.
    pub sizes: Vec<usize>,
    /// Otherwise it is float32.
    pub is_float64: bool,
    /// How long to time each cell.
    pub budget_s: f64,
    /// The most that a reference may use.
    pub threads: usize,
    /// The host's evaluators.
    pub guests: &'a [&'a dyn Guest],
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

/// One comparison, as its guests need to know it.
pub struct Task<'a> {
    /// The formula.
    pub text: &'a str,
    /// The earlier formulas that it uses, by name and in order.
    pub definitions: Vec<(&'a str, &'a str)>,
    /// Each with its samples, which the precision holds exactly.
    pub variables: Vec<(&'a str, Vec<f64>)>,
    /// Their number, which a constant formula has too.
    pub samples: usize,
}

/// The program that the guests live in.
pub trait Host {
    /// One of the request's columns, unless it cannot be read.
    fn values(&self, column: &str) -> Option<Values>;

    /// The guests' next setups and calls are for this task.
    fn receive(&self, task: Task);

    /// Whether the user has interrupted, or the host has failed.
    fn should_stop(&self) -> bool;
}

/// Gives the record as JSON, with the cells that were finished.
pub fn benchmark(request: &Request, host: &dyn Host) -> Result<String> {
    ensure!(request.budget_s >= 0.0 && request.budget_s.is_finite(), "the budget must be a number of seconds");
    let precision = if request.is_float64 { Precision::F64 } else { Precision::F32 };
    let equations = read_equations(request, host, precision)?;
    let guests = request.guests.iter().map(|guest| guest.name().into());
    let settings = Settings {
        backends: guests.chain(request.references.clone()).collect(),
        sizes: request.sizes.clone(),
        threads: vec![request.threads],
        layouts: vec![Layout::Columns],
        modes: vec![Mode::Value],
        precisions: vec![precision],
        seed: 0,
        runs: None,
        budget_s: request.budget_s,
        adapter: None,
        shard: None,
        load: false,
        race: false,
    };
    let mut entrants = Vec::new();
    for name in &request.references {
        let reference: Contender = name.parse().map_err(anyhow::Error::msg)?;
        reference.start(None)?;
        entrants.push((reference, request.threads));
    }
    let comparison = |equation, samples| {
        let (layout, mode) = (Layout::Columns, Mode::Value);
        Comparison { equation, samples, layout, mode, precision, entrants: entrants.clone() }
    };
    let plan = equations.iter().flat_map(|equation| request.sizes.iter().map(|&size| comparison(equation, size)));
    let plan = Vec::from_iter(plan);
    check_memory(&plan)?;

    let harness = Real(Instant::now(), || host.should_stop());
    let run = |comparison: &Comparison, settings: &Settings| -> Result<_> {
        host.receive(if request.is_float64 { task::<f64>(comparison)? } else { task::<f32>(comparison)? });
        Ok(measure(std::slice::from_ref(comparison), request.guests, settings, &harness)?)
    };
    // This keeps imports and other one-time costs out of the setup times.
    let variables = vec![Variable { name: "x".into(), low: 0.0, high: 1.0 }];
    let first = Equation { name: "first".into(), text: "exp(x) + 1".into(), variables, ..Equation::default() };
    run(&comparison(&first, 1), &Settings { runs: Some(1), ..settings.clone() })?;

    let mut record =
        Record::begin(Invocation::now(request.command.clone(), request.label.clone()), &settings, &equations)?;
    record.unavailable.extend(request.unavailable.iter().cloned().map(|(name, cause)| Unavailable { name, cause }));
    for comparison in plan.iter().take_while(|_| !host.should_stop()) {
        record.cells.extend(run(comparison, &settings)?);
    }
    Ok(serde_json::to_string(&record)?)
}

fn read_equations(request: &Request, host: &dyn Host, precision: Precision) -> Result<Vec<Equation>> {
    let mut formulas = Formulas::default();
    formulas.add_lines(request.formulas.as_deref().unwrap_or(BUILT_IN))?;
    ensure!(!formulas.entries.is_empty(), "there is no formula to time");
    let (mut scalars, mut columns) = (Vec::new(), HashMap::new());
    if let Some(present) = &request.columns {
        for name in formulas::wanted(formulas.entries.iter(), &Names::new()) {
            match names::find(name, |name| present.iter().find(|column| *column == name)) {
                Some(column) => {
                    match host.values(column).with_context(|| format!("cannot read the column `{column}`"))? {
                        Values::Scalar(value) => scalars.push((column.clone(), value.into())),
                        Values::Column(rows) if rows.is_empty() => bail!("the data has no rows"),
                        Values::Column(rows) => drop(columns.insert(column.clone(), rows.into())),
                    }
                }
                None if names::constant(name).is_some() && !request.symbols.iter().any(|symbol| symbol == name) => {}
                None => bail!("the data has no column `{name}`"),
            }
        }
    }
    let surroundings = Surroundings {
        formulas: &formulas,
        flagged: &Ranges::usual_for(&request.symbols),
        scalars: &scalars,
        data: request.columns.as_ref().map(|_| Data { file: "your data".into(), columns }),
        is_gplearn: false,
    };
    let checked = |index| {
        let mut equation = surroundings.equation(&[index]);
        surroundings::check(&mut equation, &[precision]).with_context(|| format!("in `{}`", equation.name))?;
        Ok(equation)
    };
    (0..formulas.entries.len()).map(checked).collect()
}

fn task<'a, T: Element>(&Comparison { equation, samples, layout, .. }: &Comparison<'a>) -> Result<Task<'a>> {
    let drawn = Matrix::<T>::draw(equation, samples, layout, 0)?;
    let column = |index: usize| drawn.view().column(index).iter().map(|&value| value.into()).collect();
    Ok(Task {
        text: &equation.text,
        definitions: equation.definitions.iter().map(|part| (&*part.name, &*part.text)).collect(),
        variables: equation.variables.iter().enumerate().map(|(index, one)| (&*one.name, column(index))).collect(),
        samples,
    })
}
