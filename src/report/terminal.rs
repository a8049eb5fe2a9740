//! Blocks for a terminal.

use std::ops::Range;

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::{Block, Table, inert};

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default().bold();

/// No table is wider where the text goes to a file or a pipe.
const USUAL_WIDTH: usize = 120;
const WIDEST_RULE: usize = 100;
/// What a column takes besides its content.
const PADDING: usize = 2;
/// Words wrap until a column of them is this narrow. Figures never wrap, and go on in a table below.
const NARROWEST_WORDS: usize = 16;
/// Stands for a space at which no line may break.
const GLUE: char = '\u{a0}';

/// For a file or a pipe, where each paragraph stays one line.
pub fn render(blocks: &[Block]) -> String {
    render_within(blocks, None)
}

/// No line is wider than so many columns.
pub fn render_within(blocks: &[Block], columns: Option<usize>) -> String {
    let width = columns.unwrap_or(USUAL_WIDTH);
    let prose = |text: &str| columns.map_or_else(|| inert(text), |columns| wrapped(text, columns));
    let block = |block: &Block| match block {
        Block::Heading(text) => {
            let heading = prose(&format!("== {text}"));
            let rest = width.min(WIDEST_RULE).saturating_sub(heading.width());
            format!("\n{BOLD}{heading}{}{BOLD:#}\n", format!("{:=<rest$.rest$}", " ").trim_end())
        }
        Block::Formula(text) | Block::Text(text) => format!("{}\n", prose(text)),
        Block::Table(table) if table.rows.is_empty() => {
            format!("\n{BOLD}{}{BOLD:#}\n nothing to show\n", prose(&table.title))
        }
        Block::Table(table) => {
            let parts = Vec::from_iter(parts(table, width).into_iter().map(|figures| grid(table, figures, width)));
            format!("\n{BOLD}{}{BOLD:#}\n{}\n", prose(&table.title), parts.join("\n\n"))
        }
    };
    blocks.iter().map(block).collect()
}

/// A number stays with its unit and its margin.
fn glued(text: &str) -> String {
    let (mut glued, mut is_in_number, mut last) = (String::new(), false, ' ');
    for next in inert(text).chars() {
        if last == ' ' && (next == '±' || is_in_number) && glued.pop().is_some() {
            glued.push(GLUE);
        }
        is_in_number = next == ' ' && last.is_ascii_digit();
        glued.push(next);
        last = next;
    }
    glued
}

/// A word that is wider than a line gets a line of its own.
fn wrapped(text: &str, columns: usize) -> String {
    let mut lines = Vec::<String>::new();
    for word in glued(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= columns => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n").replace(GLUE, " ")
}

fn cells(table: &Table, column: usize) -> impl Iterator<Item = String> {
    [&table.header].into_iter().chain(&table.rows).filter_map(move |row| row.get(column)).map(|cell| glued(cell))
}

/// The runs of figure columns that fit beside the words.
fn parts(table: &Table, most: usize) -> Vec<Range<usize>> {
    let width = |column| cells(table, column).map(|cell| cell.width()).max().unwrap_or(0);
    let words: usize = (0..table.text_columns).map(|column| width(column).min(NARROWEST_WORDS) + PADDING).sum();
    let (mut parts, mut first, mut taken) = (Vec::new(), table.text_columns, words);
    for column in table.text_columns..table.header.len() {
        if taken + width(column) + PADDING > most && column > first {
            parts.push(first..column);
            (first, taken) = (column, words);
        }
        taken += width(column) + PADDING;
    }
    parts.push(first..table.header.len());
    parts
}

fn grid(table: &Table, figures: Range<usize>, width: usize) -> String {
    let shown = |row: &[String]| {
        let columns = (0..table.text_columns).chain(figures.clone());
        Vec::from_iter(columns.map(|column| row.get(column).map_or(String::new(), |cell| glued(cell))))
    };
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    grid.set_width(width.try_into().unwrap_or(u16::MAX));
    grid.set_header(shown(&table.header)).add_rows(table.rows.iter().map(|row| shown(row)));
    for (index, column) in grid.column_iter_mut().enumerate() {
        if index < table.text_columns {
            let longest_word = |cell: String| cell.split(' ').map(UnicodeWidthStr::width).max();
            let least = cells(table, index).filter_map(longest_word).max().unwrap_or(0).min(NARROWEST_WORDS);
            column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed((least + PADDING) as u16)));
        } else {
            column.set_constraint(ColumnConstraint::ContentWidth).set_cell_alignment(CellAlignment::Right);
        }
    }
    let text = grid.trim_fmt().replace(GLUE, " ");
    ["WRONG", "FAILED"].iter().fold(text, |text, fault| text.replace(fault, &format!("{RED}{fault}{RED:#}")))
}
