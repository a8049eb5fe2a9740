//! Blocks for a terminal.

use comfy_table::{CellAlignment, presets};

use super::{Block, Table};
use crate::cli::console::{BOLD, RED, inert};

pub fn render(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Heading(text) => format!("\n{BOLD}{:=<100}{BOLD:#}\n", format!("== {} ", inert(text))),
        Block::Formula(text) | Block::Text(text) => format!("{}\n", inert(text)),
        Block::Table(table) if table.rows.is_empty() => {
            format!("\n{BOLD}{}{BOLD:#}\n nothing to show\n", inert(&table.title))
        }
        Block::Table(table) => format!("\n{BOLD}{}{BOLD:#}\n{}\n", inert(&table.title), grid(table)),
    };
    blocks.iter().map(block).collect()
}

fn grid(table: &Table) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_header(table.header.iter().map(|cell| inert(cell)));
    grid.add_rows(table.full_rows().map(|row| row.map(inert)));
    grid.column_iter_mut().skip(table.text_columns).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    ["WRONG", "FAILED"].iter().fold(grid.trim_fmt(), |text, fault| text.replace(fault, &format!("{RED}{fault}{RED:#}")))
}
