//! A fit's data, curve and residuals, as SVG.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use ndarray::{Array1, ArrayView1, Axis};
use plotters::coord::Shift;
use plotters::prelude::*;

use super::units;
use crate::{Dataset, Element, Fit};

const SIZE: (u32, u32) = (680, 520);
const UPPER_HEIGHT: u32 = 350;
const FONT: (&str, u32) = ("sans-serif", 17);
const DATA: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const CURVE: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
/// More rows are drawn as the cells of this many pixels that they fall in, so that the picture's size is bounded.
const MOST_MARKERS: usize = 1_000;
const CELL: i32 = 2;
const MOST_ERROR_BARS: usize = 200;

/// The values along one side, less an origin if they are close together far from zero, as timestamps are.
struct Side {
    title: String,
    origin: f64,
    range: Range<f64>,
}

impl Side {
    fn new(name: &str, values: impl Iterator<Item = f64>) -> Self {
        let finite = values.filter(|value| value.abs() < 1e300);
        let (low, high) =
            finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let width = if high - low > 1e-290 { high - low } else { low.abs().max(1.0) };
        let unit = 10_f64.powf(width.log10().ceil());
        let origin = if low.abs() > 1e4 * width { (low / unit).floor() * unit } else { 0.0 };
        let sign = if origin > 0.0 { '−' } else { '+' };
        let title =
            if origin == 0.0 { name.into() } else { format!("{name} {sign} {}", units::rounded(origin.abs(), 15)) };
        Self { title: super::inert(&title), origin, range: low - origin - 0.03 * width..high - origin + 0.03 * width }
    }
}

struct Panel<'a> {
    x: &'a Side,
    y: Side,
    /// Each with its σ, or 0.
    points: Vec<[f64; 3]>,
    line: Vec<[f64; 2]>,
    has_x_labels: bool,
}

/// Against the model's one variable or, if it has several, against the model's own values.
pub fn draw<T: Element>(fit: &Fit, data: &Dataset<T>, target: &str, has_sigma: bool) -> Result<String> {
    let widened = |column: &[T]| Vec::from_iter(column[..data.rows()].iter().map(|&value| value.into()));
    let (model, targets) = (fit.predict(data)?, widened(data.targets().targets));
    let has_curve = matches!(fit.variables(), [only] if !data.is_column_complex(only));
    let (name, mut xs) = match fit.variables() {
        [only] if has_curve => (only.as_str(), widened(data.column(only)?)),
        _ => ("model", model.clone()),
    };
    // Doses and frequencies are spaced by ratios, and most would else crowd at zero.
    let largest = xs.iter().copied().fold(0.0, f64::max);
    let is_crowded = 3 * xs.iter().filter(|&&x| x < largest / 30.0).count() > xs.len();
    let is_logarithmic = is_crowded && has_curve && xs.iter().all(|&x| x > 0.0);
    xs.iter_mut().filter(|_| is_logarithmic).for_each(|x| *x = x.log10());
    let x = Side::new(&if is_logarithmic { format!("log₁₀ {name}") } else { name.into() }, xs.iter().copied());
    let finite = || xs.iter().copied().filter(|value| value.is_finite());
    let grid = Array1::linspace(finite().fold(f64::MAX, f64::min), finite().fold(f64::MIN, f64::max), 600);
    let inputs = grid.mapv(|x| if is_logarithmic { 10_f64.powf(x) } else { x });
    let curves =
        if has_curve { fit.kernel().build_as::<f64>()?.eval_all([&inputs])? } else { inputs.insert_axis(Axis(1)) };
    // A complex model has one for each part, with a break between them.
    let points =
        |curve: ArrayView1<f64>| Vec::from_iter(grid.iter().zip(curve).map(|(&x, &y)| [x, y]).chain([[f64::NAN; 2]]));
    let line = curves.columns().into_iter().flat_map(points).collect();
    let target = &if data.is_complex() { format!("{target}: re and im") } else { target.into() };

    let sigmas = match data.root_weights().filter(|_| has_sigma && data.rows() <= MOST_ERROR_BARS) {
        Some(roots) => roots.iter().map(|&root| root.into().recip()).collect(),
        None => vec![0.0; data.rows()],
    };
    let panel = |title: &str, ys: &[f64], line: Vec<[f64; 2]>, has_x_labels| {
        let points = Vec::from_iter(xs.iter().zip(ys).zip(&sigmas).map(|((&x, &y), &sigma)| [x, y, sigma]));
        let extent = points.iter().flat_map(|[_, y, sigma]| [y - sigma, y + sigma]);
        let y = if has_x_labels {
            Side::new(title, extent.chain([0.0]))
        } else {
            Side::new(title, extent.chain(model.iter().copied()))
        };
        Panel { x: &x, y, points, line, has_x_labels }
    };
    let residuals = Vec::from_iter(targets.iter().zip(&model).map(|(target, model)| target - model));
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        root.fill(&WHITE)?;
        let (upper, lower) = root.split_vertically(UPPER_HEIGHT);
        panel(target, &targets, line, false).draw(&upper)?;
        panel("residual", &residuals, vec![[grid[0], 0.0], [grid[grid.len() - 1], 0.0]], true).draw(&lower)?;
        root.present()?;
    }
    Ok(svg)
}

impl Panel<'_> {
    fn draw(&self, area: &DrawingArea<SVGBackend, Shift>) -> Result<()> {
        let Self { x, y, points, line, has_x_labels } = self;
        let mut builder = ChartBuilder::on(area);
        builder.margin(8).margin_right(24).y_label_area_size(84).x_label_area_size(if *has_x_labels { 48 } else { 0 });
        let mut chart = builder.build_cartesian_2d(x.range.clone(), y.range.clone())?;
        let tick = |side: &Side, value: f64| {
            units::figure(if value.abs() < 1e-9 * (side.range.end - side.range.start) { 0.0 } else { value })
        };
        (chart.configure_mesh().x_desc(&x.title).y_desc(&y.title).label_style(FONT).axis_desc_style(FONT))
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.08))
            .x_labels(8)
            .y_labels(if *has_x_labels { 5 } else { 8 })
            .x_label_formatter(&|&value| tick(x, value))
            .y_label_formatter(&|&value| tick(y, value))
            .draw()?;

        let place = |across: f64, up: f64| (across - x.origin, up - y.origin);
        let is_shown = |(across, up): &(f64, f64)| x.range.contains(across) && y.range.contains(up);
        let places = points.iter().map(|&[across, up, _]| place(across, up)).filter(is_shown);
        if points.len() <= MOST_MARKERS {
            let bar = |&[across, up, sigma]: &[f64; 3]| {
                PathElement::new([place(across, up - sigma), place(across, up + sigma)], DATA)
            };
            chart.draw_series(
                points.iter().filter(|point| point[2] > 0.0 && is_shown(&place(point[0], point[1]))).map(bar),
            )?;
            chart.draw_series(
                places.map(|at| Circle::new(at, if points.len() <= MOST_ERROR_BARS { 3 } else { 2 }, DATA.filled())),
            )?;
        } else {
            let ((left, top), mut cells) = (area.get_base_pixel(), BTreeSet::new());
            places
                .map(|at| chart.backend_coord(&at))
                .for_each(|(x, y)| _ = cells.insert(((x - left) / CELL, (y - top) / CELL)));
            for run in Vec::from_iter(cells).chunk_by(|a, b| (a.0, a.1 + 1) == *b) {
                let (first, last) = (run[0], run[run.len() - 1]);
                let corners = [(first.0 * CELL, first.1 * CELL), ((last.0 + 1) * CELL, (last.1 + 1) * CELL)];
                area.draw(&Rectangle::new(corners, DATA.mix(0.7).filled()))?;
            }
        }
        // The curve breaks where it leaves the picture.
        for part in Vec::from_iter(line.iter().map(|&[across, up]| place(across, up))).split(|at| !is_shown(at)) {
            chart.draw_series((part.len() > 1).then(|| PathElement::new(part, CURVE.stroke_width(2))))?;
        }
        Ok(())
    }
}
