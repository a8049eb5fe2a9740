//! `exprbench score`: ranks formulas by their errors on a data set.

use anyhow::{Context, Result};

use super::{Arguments, Candidates, formula_cell};
use crate::cli::files::sheet;
use crate::cli::{Outcome, binding, console};
use crate::math::{Precision, Shortest};
use crate::model::explained;
use crate::report::{Block, Table, units};
use crate::{Element, Loss, Population};

pub fn run(arguments: Arguments) -> Result<Outcome> {
    match arguments.precision {
        Precision::F32 => run_as::<f32>(arguments),
        Precision::F64 => run_as::<f64>(arguments),
    }
}

fn run_as<T: Element>(arguments: Arguments) -> Result<Outcome> {
    let Candidates { formulas, are_all_read, data, .. } = arguments.load::<T>(&[], None)?;
    let formulas = Vec::from_iter(formulas.into_iter().filter(|one| one.is_chosen).map(|one| (one.name, one.formula)));
    for (name, formula) in formulas.iter().filter(|(_, formula)| formula.uses(&arguments.target)) {
        formula.check_is_no_equation().with_context(|| format!("in `{name}`"))?;
    }
    binding::report_lone_eulers(formulas.iter().map(|(_, formula)| formula), |name| data.has(name));
    let population = Population::new(data.variables(), formulas.iter().map(|(_, formula)| formula))?;
    population.errors().for_each(|(index, error)| console::error(format!("in `{}`: {error}", formulas[index].0)));
    let (squared, absolute) = (population.score(&data, Loss::Squared)?, population.score(&data, Loss::Absolute)?);
    let non_finite = population.count_non_finite(&data)?;
    let variance = data.variance()?;

    let mut ranking: Vec<_> =
        population.formulas().enumerate().filter(|(_, formula)| formula.is_ok()).map(|(index, _)| index).collect();
    ranking.sort_by(|&a, &b| squared[a].total_cmp(&squared[b]));
    let errors =
        |index: usize| [squared[index], squared[index].sqrt(), absolute[index], explained(squared[index], variance)];
    let title = format!("Against `{}`, on {} rows, best first", arguments.target, units::grouped(data.rows()));
    let mut table = Table::new(title, ["rank", "equation", "formula", "mse", "rmse", "mae", "r²", "rows not finite"])
        .with_text_columns(3);
    for (&index, rank) in ranking.iter().zip(1..) {
        let (name, formula) = &formulas[index];
        let row =
            table.rows.push_mut(vec![format!("{rank}"), name.clone(), units::shortened(&formula.to_string(), 80)]);
        row.extend(errors(index).map(units::figure).into_iter().chain([units::grouped(non_finite[index] as usize)]));
    }
    let row = |&index: &usize| {
        let ((name, formula), [mse, rmse, mae, r2]) =
            (&formulas[index], errors(index).map(|value| Shortest(value).to_string()));
        [sheet::defused(name), formula_cell(formula), mse, rmse, mae, r2, non_finite[index].to_string()]
    };
    let blocks = Vec::from_iter((!ranking.is_empty()).then_some(Block::Table(table)));
    arguments.report(
        &blocks,
        &["equation", "formula", "mse", "rmse", "mae", "r2", "non_finite"],
        ranking.iter().map(row),
    )?;
    Ok(if are_all_read && ranking.len() == formulas.len() { Outcome::Fine } else { Outcome::BadInput })
}
