//! `exprbench fit --by`: one model, fitted to each group of rows.

use anyhow::Result;

use super::Candidates;
use super::fit::{Arguments, Fitted, STATISTICS};
use crate::cli::files::sheet;
use crate::cli::{Outcome, console};
use crate::math::Shortest;
use crate::report::many::{self, Overview, Quantity};
use crate::report::{Block, fits, html, picture, units};
use crate::{Element, Ending, Fits, Fitter, Groups, destination};

/// The terminal and the page show so many groups, and the CSV has all.
const MOST_SHOWN: usize = 400;
const HEADER: [&str; 6] = ["group", "parameter", "value", "std_error", "mse", "converged"];

pub fn fit<T: Element>(arguments: &Arguments, job: &Candidates<T>, fitter: &Fitter, by: &str) -> Result<Outcome> {
    let labels = &job.groups.distinct;
    let progress = console::progress(Some(labels.len() as u64));
    let advance = |done| progress.inc(done as u64);
    let groups = Groups::new(&job.data, &job.groups.numbers, labels.len())?.on_progress(&advance);
    let fits = fitter.fit_groups(&groups)?;

    // Each group is taken up alone for what the maps lack. One that could not be fitted at all has nothing more.
    let (mut details, mut sections) = (Vec::new(), Vec::new());
    progress.reset();
    for (group, label) in progress.wrap_iter(labels.iter().enumerate()) {
        let is_drawn = arguments.html.is_some() && group < MOST_SHOWN;
        if !is_drawn && !arguments.has_statistics() {
            break;
        }
        let resumed = groups.data(group).and_then(|data| Ok((fitter.resume(&data, &fits, &[group])?, data)));
        let (fit, data) = match resumed {
            Ok(found) => found,
            Err(error) => {
                let blocks = vec![Block::Heading(label.clone()), Block::Text(format!("It was not fitted: {error}"))];
                sections.extend(is_drawn.then_some((blocks, None)));
                details.push(None);
                continue;
            }
        };
        let fitted = Fitted::new(label, fit, &data, arguments.interval)?;
        if is_drawn {
            sections.push((fitted.blocks(), Some(picture::draw(&fitted.fit, &data, &arguments.style())?)));
        }
        details.push(Some(fitted));
    }
    progress.finish_and_clear();

    let overview = Overview::of(&fits);
    let interval = |group: usize, index: usize| Some(details.get(group)?.as_ref()?.intervals.as_ref()?.1[index]);
    let shown = &labels[..labels.len().min(MOST_SHOWN)];
    let mut blocks = many::listing(&overview, by, shown, arguments.interval.map(|level| (level, &interval as _)));
    if labels.len() > MOST_SHOWN {
        let all = units::grouped(labels.len());
        blocks.extend([
            Block::Text(format!("These are the first of {all} groups. --csv has all.")),
            many::summary(&overview),
        ]);
    }
    blocks.extend([fits::columns(fits.variables()), arguments.job.provenance()]);

    let row = |(group, (index, Quantity { name, values, errors })): (usize, (usize, &Quantity))| {
        let mut row = vec![sheet::defused(&labels[group]), sheet::defused(name)];
        row.extend([values[group], errors[group], overview.mse[group]].map(|number| Shortest(number).to_string()));
        row.push(overview.converged[group].to_string());
        if arguments.has_statistics() {
            row.extend(details[group].as_ref().map(|fitted| fitted.statistics(index)).unwrap_or_default());
        }
        row
    };
    let cells = (0..labels.len()).flat_map(|group| overview.quantities.iter().enumerate().map(move |one| (group, one)));
    let header = [&HEADER[..], if arguments.has_statistics() { &STATISTICS } else { &[] }].concat();
    arguments.job.report(&blocks, &header, cells.map(row))?;
    if let Some(path) = &arguments.html {
        destination::write(path, html::fits(&blocks, &sections).as_bytes())?;
    }
    report_failures(&fits, labels);
    Ok(Outcome::fault_if(overview.converged.contains(&false)))
}

fn report_failures(fits: &Fits, labels: &[String]) {
    let endings = fits.endings();
    for ending in Ending::ALL.iter().filter(|&&ending| ending != Ending::Converged) {
        if let Some(first) = endings.iter().position(|own| own == ending) {
            let count = units::grouped(endings.iter().filter(|&own| own == ending).count());
            let (all, first) = (units::grouped(labels.len()), &labels[first]);
            let cause = fits.common_cause().map(|cause| format!("; {cause}")).unwrap_or_default();
            let message = format!("{count} of {all} groups {ending}; the first is `{first}`{cause}");
            if ending.is_converged() { console::warn(message) } else { console::error(message) }
        }
    }
}
