//! A formula's residuals on a data set, reduced to what a step needs. No Jacobian is stored.

use std::cell::Cell;

use super::cholesky::{Symmetric, dot};
use super::curvature::Curvature;
use super::losses::Weighing;
use super::{Dataset, FitLoss, cache, qr, rules};
use crate::backend::Backend;
use crate::engine::sum::{LEAF, Terms, Totals};
use crate::engine::{Isa, Line, Results};
use crate::error::{Error, ErrorKind, Result};
use crate::function::Function;
use crate::kernel::{Element, Kernel};
use crate::limits;
use crate::math::{Precision, Shortest};
use crate::scratch::{Lines, Recycled, recyclable};
use crate::syntax::{Formula, names};

/// No column or parameter has these names, which cannot be typed.
pub const TARGET: &str = "\0target";
const ROOT_WEIGHT: &str = "\0weight";

#[derive(Clone, Copy)]
pub enum Method {
    /// `JᵀJ` in the data's precision. A few damped steps need no more. A gradient without its guards is much less work, and
    /// is the same wherever it is finite.
    Rough { is_guarded: bool, backend: Backend },
    /// `JᵀJ` in float64 where that is safe, and else a QR.
    Careful(Weighing),
    /// The same for least squares, with a gradient that has no guards.
    Unguarded,
}

/// One more residual, which pulls a quantity of the parameters towards a goal.
#[derive(Clone)]
pub struct Penalty {
    /// It takes the problem's parameters, and gives the quantity and its gradient.
    pub kernel: Kernel<f64>,
    pub goal: f64,
    pub root_weight: f64,
}

#[derive(Clone)]
pub struct Problem<'a, T: Element> {
    /// Gives the residual and its derivatives. Its parameters are the free ones, and then the fixed.
    kernel: Kernel<T>,
    fixed: Vec<T>,
    data: &'a Dataset<T>,
    columns: Vec<&'a [T]>,
    method: Method,
    penalty: Option<Penalty>,
    /// Whether the last point needed a QR, so that the next most likely does.
    needs_root: Cell<bool>,
    pub rows: usize,
    /// The weighted sum of the targets' squares.
    pub magnitude: f64,
}

/// The problem at some values of the parameters.
#[derive(Clone)]
pub struct Point {
    pub values: Vec<f64>,
    /// The sum of the rows' losses.
    pub cost: f64,
    /// The weighted sum of the squared residuals, whatever the loss.
    pub squares: f64,
    /// `-Jᵀr`.
    pub descent: Vec<f64>,
    pub curvature: Curvature,
    /// A parameter whose derivative is NaN in some row, and counted as 0 there.
    pub undefined: Option<usize>,
}

#[derive(Default)]
struct Leaf(Lines<f64>);
recyclable!(Leaf: 0);

impl<'a, T: Element> Problem<'a, T> {
    pub fn new(
        formula: &Formula,
        free: &[String],
        fixed: &[(String, f64)],
        data: &'a Dataset<T>,
        method: Method,
        threads: usize,
    ) -> Result<Self> {
        limits::FITTED.check(free.len())?;
        let formula = &data.real_form(formula)?;
        let mut variables = data.columns_of(formula);
        let mut columns =
            variables.iter().map(|name| Ok(&data.column(name)?[..data.rows()])).collect::<Result<Vec<_>>>()?;
        // The model of a count may be far below it, and would be lost in the difference.
        let mut residual = match method {
            Method::Careful(Weighing { loss: FitLoss::Poisson, .. }) => formula.clone(),
            _ => formula.combined(Function::Sub, TARGET),
        };
        variables.push(TARGET);
        columns.push(data.targets().targets);
        if let Some(roots) = data.root_weights() {
            residual = residual.combined(Function::Mul, ROOT_WEIGHT);
            variables.push(ROOT_WEIGHT);
            columns.push(roots);
        }
        let parameters = free.iter().chain(fixed.iter().map(|(name, _)| name));
        let builder = || {
            let builder = Kernel::builder().formula(&residual).variables(&variables).parameters(parameters.clone());
            builder.gradient(free).threads(threads)
        };
        let kernel: Kernel<T> = match method {
            Method::Rough { is_guarded, backend } => {
                let builder = builder().guarded(is_guarded);
                // A JIT may be unavailable or refuse the formula, which `auto` never does.
                builder.clone().backend(backend).build_as().or_else(|_| builder.build_as())?
            }
            Method::Careful(_) | Method::Unguarded => {
                let names = variables.iter().copied().chain(parameters.clone().map(String::as_str));
                let is_guarded = matches!(method, Method::Careful(_));
                let numbers = [variables.len(), free.len(), threads, is_guarded.into()];
                cache::compiled(&residual, names, &numbers, || builder().guarded(is_guarded).build_as())?
            }
        };
        if kernel.outputs().len() > 1 + free.len() {
            return Err(complex_model());
        }
        let magnitude = kernel.adder().squared_error(data.targets(), Line { slope: 0.0, intercept: 0.0 });
        let fixed = fixed.iter().map(|&(_, value)| T::nearest(value)).collect();
        Ok(Self {
            kernel,
            fixed,
            data,
            columns,
            method,
            penalty: None,
            needs_root: false.into(),
            rows: data.rows(),
            magnitude,
        })
    }

    /// Whether the last point's derivatives were NaN in some row.
    pub fn lacks_derivatives(&self) -> bool {
        self.needs_root.get()
    }

    pub fn parameters(&self) -> &[String] {
        self.kernel.parameters()
    }

    pub fn check_interrupt(&self) -> Result<()> {
        self.data.check_interrupt()
    }

    pub fn rounding(&self, point: &Point) -> f64 {
        let terms = point.values.iter().zip(&point.curvature.diagonal).map(|(value, square)| value * value * square);
        rules::rounding(self.magnitude + terms.sum::<f64>(), T::PRECISION.epsilon())
    }

    pub fn noise(&self, point: &Point) -> f64 {
        rules::noise(point.cost, self.rounding(point), T::PRECISION.epsilon())
    }

    /// `gain` is how far the undamped step would lower the cost.
    pub fn reading(&self, point: &Point, gain: f64) -> rules::Reading {
        let (rounding, rows) = (self.rounding(point), self.rows as f64);
        rules::Reading {
            cost: point.cost,
            gain,
            rounding,
            noise: rules::noise(point.cost, rounding, T::PRECISION.epsilon()),
            rows,
        }
    }

    pub fn with_penalty(&self, penalty: Penalty) -> Self {
        Self { penalty: Some(penalty), ..self.clone() }
    }

    /// The outputs of a kernel that takes all the parameters, at these values of the free ones.
    pub fn derive(&self, kernel: &Kernel<f64>, values: &[f64]) -> Result<Vec<f64>> {
        let all = Vec::from_iter(values.iter().copied().chain(self.fixed.iter().map(|&value| value.into())));
        let mut results = vec![0.0; kernel.outputs().len()];
        kernel.eval_point_into(&all, &mut results)?;
        Ok(results)
    }

    /// Changes the scale of a robust loss.
    pub fn weigh_by(&mut self, weighing: Weighing) {
        self.method = Method::Careful(weighing);
    }

    /// Each row's weighted difference between the model and the target, for any loss but that of counts.
    pub fn misses(&self, values: &[f64]) -> Result<Vec<f64>> {
        let mut misses = Vec::new();
        misses
            .try_reserve_exact(self.rows + LEAF)
            .map_err(|_| ErrorKind::OutOfMemory { samples: self.rows, outputs: 1 })?;
        let terms = |_, leaf: Results<T>, terms: &mut [f64]| {
            terms.iter_mut().zip(leaf.column(0)).for_each(|(term, &miss)| *term = miss.into());
        };
        self.pass(values, LEAF.min(self.rows), &terms, &mut |terms| misses.extend_from_slice(terms))?;
        misses.truncate(self.rows);
        Ok(misses)
    }

    /// The values are first rounded to `T`. If the cost is above the ceiling, the rest may be imprecise.
    pub fn at(&self, values: &[f64], ceiling: f64) -> Result<Point> {
        let mut point = self.of_data_at(values, ceiling)?;
        let Some(Penalty { kernel, goal, root_weight }) = &self.penalty else { return Ok(point) };
        let results = self.derive(kernel, &point.values)?;
        let miss = root_weight * (results[0] - goal);
        let slopes = Vec::from_iter(results[1..=values.len()].iter().map(|slope| root_weight * slope));
        point.descent.iter_mut().zip(&slopes).for_each(|(descent, slope)| *descent -= slope * miss);
        Ok(Point { cost: point.cost + miss * miss, curvature: point.curvature.with_row(&slopes), ..point })
    }

    fn of_data_at(&self, values: &[f64], ceiling: f64) -> Result<Point> {
        let (weighing, precision) = match self.method {
            Method::Rough { .. } => (Weighing::LINEAR, T::PRECISION),
            Method::Unguarded => (Weighing::LINEAR, Precision::F64),
            Method::Careful(weighing) if weighing.loss == FitLoss::Linear => (weighing, Precision::F64),
            Method::Careful(weighing) => return self.by_root(values, weighing),
        };
        let is_careful = !matches!(self.method, Method::Rough { .. });
        let needs_root = |point: &Point| is_careful && point.is_finite() && !point.curvature.is_well_conditioned();
        if !self.needs_root.get() {
            let point = self.by_products(values, precision)?;
            // A NaN spoils the products, and only the other pass can leave it out.
            let has_nan = point.curvature.diagonal.iter().any(|square| square.is_nan());
            if !(point.cost.is_finite() && point.cost <= ceiling && (has_nan || needs_root(&point))) {
                return Ok(point);
            }
        }
        let point = self.by_root(values, weighing)?;
        self.needs_root.set(point.undefined.is_some() || needs_root(&point));
        Ok(point)
    }

    /// With the curvature that the standard errors come from.
    pub fn for_errors(&self, point: Point) -> Result<Point> {
        match self.method {
            Method::Careful(weighing) if weighing.loss != FitLoss::Linear => {
                Ok(Point { curvature: self.by_root(&point.values, weighing.for_errors())?.curvature, ..point })
            }
            _ => Ok(point),
        }
    }

    fn rounded(&self, values: &[f64]) -> Vec<T> {
        values.iter().map(|&value| T::nearest(value)).chain(self.fixed.iter().copied()).collect()
    }

    /// One pass over the data, in which `terms` gives so many numbers for each leaf, and `absorb` takes them in order.
    fn pass(&self, values: &[f64], width: usize, terms: Terms<T>, absorb: &mut dyn FnMut(&[f64])) -> Result<Vec<f64>> {
        let (rounded, data) = (self.rounded(values), self.data);
        self.kernel.with_parameters(&rounded).by_leaves(
            &self.columns,
            width,
            terms,
            &|| data.check_interrupt(),
            absorb,
        )?;
        Ok(rounded[..values.len()].iter().map(|&value| value.into()).collect())
    }

    fn by_products(&self, values: &[f64], precision: Precision) -> Result<Point> {
        let (count, adder) = (values.len(), self.kernel.adder());
        let width = Symmetric::position(count + 1, 0);
        let terms = |_, leaf: Results<T>, terms: &mut [f64]| adder.products(leaf, precision, terms);
        let mut totals = Totals::new(width);
        let values = self.pass(values, width, &terms, &mut |terms| totals.add_all(terms))?;
        let products = Vec::from_iter(totals.values());
        let rows = (1..=count).map(|output| Symmetric(&products).row(output));
        let tolerance = Self::tolerance().max(if precision == Precision::F64 { rules::LOST_PIVOT } else { 1e-6 });
        Ok(Point {
            values,
            cost: products[0],
            squares: products[0],
            descent: rows.clone().map(|row| -row[0]).collect(),
            curvature: Curvature::new(rows.flat_map(|row| &row[1..]).copied().collect(), count, false, tolerance),
            undefined: None,
        })
    }

    /// The share of a derivative's square that its own rounding may account for.
    fn tolerance() -> f64 {
        (30.0 * T::PRECISION.epsilon()).max(3e-13).powi(2)
    }

    fn by_root(&self, values: &[f64], weighing: Weighing) -> Result<Point> {
        let (count, targets, isa) = (values.len(), self.data.targets().targets, Isa::chosen()?);
        let terms = |first: usize, leaf: Results<T>, terms: &mut [f64]| {
            let (summary, triangle) = terms.split_first_chunk_mut().expect("there is room for the summary");
            let mut scratch = Recycled::<Leaf>::take();
            let (factors, columns) = scratch.0.floats((count + 2) * leaf.len).split_at_mut(leaf.len);
            isa.vectorized(
                #[inline(always)]
                || {
                    *summary = weigh(leaf, &targets[first..], weighing, factors, columns);
                    qr::triangle(columns, count + 1, triangle);
                },
            )
        };
        let (mut totals, mut undefined) = (Totals::new(2), f64::INFINITY);
        let mut lower = vec![0.0; Symmetric::position(count + 1, 0)];
        let values = self.pass(values, 3 + lower.len(), &terms, &mut |terms| {
            totals.add_all(&terms[..2]);
            undefined = undefined.min(terms[2]);
            qr::merge(&mut lower, &terms[3..], count + 1);
        })?;
        let (residual, totals) = (lower.split_off(Symmetric::position(count, 0)), Vec::from_iter(totals.values()));
        Ok(Point {
            values,
            cost: if totals[0] < 0.0 { 0.0 } else { totals[0] },
            squares: totals[1],
            descent: (0..count).map(|row| -dot(Symmetric(&lower).row(row), &residual)).collect(),
            curvature: Curvature::new(lower, count, true, Self::tolerance()),
            undefined: undefined.is_finite().then_some(undefined as usize),
        })
    }

    /// Says what is not finite at the start, and in which row.
    pub fn explain(&self, start: &Point) -> Result<Error> {
        let (rounded, targets) = (self.rounded(&start.values), self.data.targets().targets);
        let weighing = if let Method::Careful(weighing) = self.method { weighing } else { Weighing::LINEAR };
        let (call, mut cause) = (self.kernel.with_parameters(&rounded), "its squared error overflows".to_owned());
        for (row, &target) in targets.iter().enumerate() {
            self.check_interrupt()?;
            let results = call.eval_all(self.columns.iter().map(|column| &column[row..=row]).collect::<Vec<_>>())?;
            let is_bad = |&(output, &value): &(usize, &T)| match (output, weighing.loss) {
                (0, FitLoss::Poisson) => !weighing.row(value.into(), target.into()).cost.is_finite(),
                (0, _) => !value.into().is_finite(),
                _ => value.into().is_infinite(),
            };
            if let Some((output, &value)) = results.iter().enumerate().find(is_bad) {
                let what = match (output, weighing.loss) {
                    (0, FitLoss::Poisson) => "the model of a count, which must be positive,".into(),
                    (0, _) => "the formula".into(),
                    _ => format!("its derivative by `{}`", self.parameters()[output - 1]),
                };
                let inputs =
                    self.kernel.variables().iter().zip(&self.columns).filter(|(name, _)| !name.starts_with('\0'));
                let place = Vec::from_iter(
                    inputs.map(|(name, column)| format!("{} = {}", names::quoted(name), Shortest(column[row]))),
                );
                let joint = if place.is_empty() { "" } else { " where " };
                cause = format!("{what} is {}{joint}{}", Shortest(value), place.join(", "));
                break;
            }
        }
        Ok(Error::usage(format!("the start is not finite: {cause}")).with_hint(
            "give the parameters other starting values, or leave out the rows outside the domain".to_owned(),
        ))
    }
}

pub fn complex_model() -> Error {
    let hint = "fit `re`, `im` or `abs` of it, or give a complex target".to_owned();
    Error::of_type("the model is complex, but the target is real").with_hint(hint)
}

/// Fills the columns with a leaf's weighted derivatives, and then its residuals. Gives its cost, its squares, and the
/// first parameter with a derivative that is NaN, or else infinity.
#[inline(always)]
fn weigh<T: Element>(
    leaf: Results<T>,
    targets: &[T],
    weighing: Weighing,
    factors: &mut [f64],
    columns: &mut [f64],
) -> [f64; 3] {
    let (derivatives, residuals) = columns.split_at_mut(columns.len() - leaf.len);
    let (mut cost, mut squares, mut undefined) = (0.0, 0.0, f64::INFINITY);
    for (((&value, &target), factor), residual) in leaf.column(0).iter().zip(targets).zip(&mut *factors).zip(residuals)
    {
        let row = weighing.row(value.into(), target.into());
        (*factor, *residual) = (row.factor, row.residual);
        cost += row.cost;
        squares += row.miss * row.miss;
    }
    for (parameter, column) in derivatives.chunks_exact_mut(leaf.len).enumerate() {
        let mut has_nan = false;
        for ((entry, &derivative), factor) in column.iter_mut().zip(leaf.column(parameter + 1)).zip(&*factors) {
            has_nan |= derivative.into().is_nan();
            *entry = if derivative.into().is_nan() { 0.0 } else { derivative.into() * factor };
        }
        undefined = if has_nan { undefined.min(parameter as f64) } else { undefined };
    }
    [cost, squares, undefined]
}

impl Point {
    /// Whether it is finite, with a derivative by each parameter in every row.
    pub fn has_slopes(&self) -> bool {
        self.is_finite() && self.undefined.is_none()
    }

    pub fn is_finite(&self) -> bool {
        self.cost.is_finite()
            && self.curvature.is_finite()
            && self.values.iter().chain(&self.descent).all(|value| value.is_finite())
    }
}
