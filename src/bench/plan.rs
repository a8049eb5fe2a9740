//! The cells that some settings ask for.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::contender::Contender;
use super::equation::Equation;
use super::machine;
use crate::KernelBuilder;
use crate::math::Precision;
use crate::report::units;

/// How long a cell is timed unless the user says otherwise.
pub const USUAL_BUDGET_S: f64 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// One array per variable
    Columns,
    /// One samples × variables matrix, row-major
    Rows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The formula's value
    Value,
    /// The value and all its partial derivatives
    Gradient,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Columns { "columns" } else { "rows" })
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Value { "value" } else { "gradient" })
    }
}

/// Share `index` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub backends: Vec<String>,
    pub sizes: Vec<usize>,
    pub threads: Vec<usize>,
    pub layouts: Vec<Layout>,
    pub modes: Vec<Mode>,
    #[serde(default = "only_float32")]
    pub precisions: Vec<Precision>,
    pub seed: u64,
    /// Timed batches per cell, in place of the usual rule.
    pub runs: Option<usize>,
    /// How long each cell is timed. With 0, the sizes decide.
    pub budget_s: f64,
    pub adapter: Option<String>,
    pub shard: Option<Shard>,
    /// Whether each cell also times loading its kernel from bytes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub load: bool,
    /// Whether the equations are ways to write one formula, which race each other and are not averaged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub race: bool,
}

fn only_float32() -> Vec<Precision> {
    vec![Precision::F32]
}

/// What sets a cell apart from the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub equation: String,
    pub backend: String,
    pub samples: usize,
    pub threads: usize,
    pub layout: Layout,
    pub mode: Mode,
    #[serde(default)]
    pub precision: Precision,
}

impl Key {
    pub fn is_reference(&self) -> bool {
        [Contender::C, Contender::Floor].iter().any(|reference| reference.name() == self.backend)
    }

    pub fn is_gpu(&self) -> bool {
        self.backend.parse().is_ok_and(Contender::is_gpu)
    }

    /// Its threads, layout and mode, and its precision unless that is float32.
    pub fn circumstances(&self) -> String {
        let Self { threads, layout, mode, precision, .. } = self;
        let precision = if *precision == Precision::F32 { String::new() } else { format!(" {precision}") };
        format!("threads={threads} {layout} {mode}{precision}")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} samples={} {}", self.equation, self.backend, self.samples, self.circumstances())
    }
}

/// Cells that run on the same data, in turns.
#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    pub equation: &'a Equation,
    pub samples: usize,
    pub layout: Layout,
    pub mode: Mode,
    pub precision: Precision,
    /// Each with its threads.
    pub entrants: Vec<(Contender, usize)>,
}

impl Comparison<'_> {
    pub fn key(&self, backend: &str, threads: usize) -> Key {
        let &Self { equation, samples, layout, mode, precision, .. } = self;
        Key { equation: equation.name.clone(), backend: backend.into(), samples, threads, layout, mode, precision }
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.entrants.iter().map(|&(contender, threads)| self.key(contender.name(), threads))
    }

    pub fn builder(&self) -> crate::Result<KernelBuilder> {
        self.equation.builder(self.mode == Mode::Gradient)
    }

    pub fn outputs(&self) -> usize {
        self.equation.outputs(self.mode == Mode::Gradient)
    }

    /// Of the inputs and the outputs.
    pub fn bytes(&self) -> u64 {
        self.bytes_with(self.equation.variables.len())
    }

    /// Those that a call moves if it reads so many of the variables. In rows, the others come along.
    pub fn bytes_with(&self, variables_read: usize) -> u64 {
        let inputs = if self.layout == Layout::Rows { self.equation.variables.len() } else { variables_read };
        let columns = inputs + self.outputs();
        (self.samples as u64).saturating_mul((columns * self.precision.bytes()) as u64)
    }
}

impl Settings {
    pub fn plan<'a>(&self, equations: &'a [Equation]) -> Vec<Comparison<'a>> {
        self.heats(equations).concat()
    }

    /// The comparisons that are timed together: each alone, or in a race one of every equation.
    ///
    /// They come equation by equation. Shards take turns within each size, so that all get like shares of work.
    pub fn heats<'a>(&self, equations: &'a [Equation]) -> Vec<Vec<Comparison<'a>>> {
        let (mut plan, per_heat) = (Vec::new(), if self.race { equations.len().max(1) } else { 1 });
        let kinds = self.precisions.iter().flat_map(|&precision| self.modes.iter().map(move |&mode| (precision, mode)));
        for (precision, mode) in kinds {
            for &layout in &self.layouts {
                let entrants = self.entrants(layout, mode);
                for &samples in self.sizes.iter().filter(|_| !entrants.is_empty()) {
                    let comparison = |equation| Comparison {
                        equation,
                        samples,
                        layout,
                        mode,
                        precision,
                        entrants: entrants.clone(),
                    };
                    plan.extend(
                        equations.chunks(per_heat).map(|heat| heat.iter().map(comparison).collect()).enumerate(),
                    );
                }
            }
        }
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 1, count: 1 });
        let mut share: Vec<_> = plan.into_iter().skip(index.saturating_sub(1)).step_by(count.max(1)).collect();
        share.sort_by_key(|&(equation, _)| equation);
        share.into_iter().map(|(_, heat)| heat).collect()
    }

    pub fn entrants(&self, layout: Layout, mode: Mode) -> Vec<(Contender, usize)> {
        let contenders = self.backends.iter().filter_map(|name| name.parse::<Contender>().ok());
        let with_threads = |contender: Contender| {
            let threads = if contender.is_threaded() { &self.threads[..] } else { &[1] };
            threads.iter().map(move |&threads| (contender, threads))
        };
        contenders.filter(|contender| contender.suits(layout, mode)).flat_map(with_threads).collect()
    }

    /// Each setting's name and value, for people.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        fn list(items: &[impl ToString]) -> String {
            items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        }
        vec![
            ("backends", list(&self.backends)),
            ("sizes", list(&self.sizes)),
            ("threads", list(&self.threads)),
            ("layouts", list(&self.layouts)),
            ("modes", list(&self.modes)),
            ("precisions", list(&self.precisions)),
            ("seed", self.seed.to_string()),
            ("runs", self.runs.map_or("by size".into(), |runs| runs.to_string())),
            ("budget", if self.budget_s > 0.0 { format!("{} s", self.budget_s) } else { "by size".into() }),
            ("adapter", self.adapter.clone().unwrap_or("the best".into())),
            ("shard", self.shard.map_or("whole".into(), |Shard { index, count }| format!("{index}/{count}"))),
            ("load", self.load.to_string()),
            ("race", self.race.to_string()),
        ]
    }
}

/// Refuses a plan whose largest samples would not fit.
pub fn check_memory(plan: &[Comparison]) -> anyhow::Result<()> {
    let free = machine::free_memory();
    if let Some(large) = plan.iter().find(|comparison| comparison.bytes() > free) {
        let (samples, name) = (units::grouped(large.samples), &large.equation.name);
        let (needed, free) = (units::bytes(large.bytes()), units::bytes(free));
        anyhow::bail!("{samples} samples of `{name}` need {needed} of memory, but {free} is free");
    }
    Ok(())
}
