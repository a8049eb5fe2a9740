//! Blocks for a terminal.

use std::ops::Range;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};
use unicode_width::UnicodeWidthStr;

use super::{Block, Table};
use crate::cli::console::{BOLD, RED, inert};

/// No table is wider.
const WIDTH: usize = 120;
/// What a column takes besides its content.
const PADDING: usize = 2;
/// Words wrap until a column of them is this narrow. Figures never wrap, and go on in a table below.
const NARROWEST_WORDS: usize = 16;

pub fn render(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Heading(text) => format!("\n{BOLD}{:=<100}{BOLD:#}\n", format!("== {} ", inert(text))),
        Block::Formula(text) | Block::Text(text) => format!("{}\n", inert(text)),
        Block::Table(table) if table.rows.is_empty() => {
            format!("\n{BOLD}{}{BOLD:#}\n nothing to show\n", inert(&table.title))
        }
        Block::Table(table) => {
            let parts = Vec::from_iter(parts(table).into_iter().map(|figures| grid(table, figures)));
            format!("\n{BOLD}{}{BOLD:#}\n{}\n", inert(&table.title), parts.join("\n\n"))
        }
    };
    blocks.iter().map(block).collect()
}

/// The runs of figure columns that fit beside the words.
fn parts(table: &Table) -> Vec<Range<usize>> {
    let width = |column: usize| {
        let cells = [&table.header].into_iter().chain(&table.rows).filter_map(|row| row.get(column));
        cells.map(|cell| inert(cell).width()).max().unwrap_or(0)
    };
    let words: usize = (0..table.text_columns).map(|column| width(column).min(NARROWEST_WORDS) + PADDING).sum();
    let (mut parts, mut first, mut taken) = (Vec::new(), table.text_columns, words);
    for column in table.text_columns..table.header.len() {
        if taken + width(column) + PADDING > WIDTH && column > first {
            parts.push(first..column);
            (first, taken) = (column, words);
        }
        taken += width(column) + PADDING;
    }
    parts.push(first..table.header.len());
    parts
}

fn grid(table: &Table, figures: Range<usize>) -> String {
    let shown = |row: &[String]| {
        let columns = (0..table.text_columns).chain(figures.clone());
        Vec::from_iter(columns.map(|column| row.get(column).map_or(String::new(), |cell| inert(cell))))
    };
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH as u16);
    grid.set_header(shown(&table.header)).add_rows(table.rows.iter().map(|row| shown(row)));
    for column in grid.column_iter_mut().skip(table.text_columns) {
        column.set_constraint(ColumnConstraint::ContentWidth).set_cell_alignment(CellAlignment::Right);
    }
    ["WRONG", "FAILED"].iter().fold(grid.trim_fmt(), |text, fault| text.replace(fault, &format!("{RED}{fault}{RED:#}")))
}
