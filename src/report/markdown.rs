//! Blocks as Markdown.

use super::{Block, Table, inert};

pub fn render(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Heading(text) => format!("## {}\n\n", escaped(text)),
        Block::Formula(text) | Block::Text(text) => format!("{}\n\n", escaped(text)),
        Block::Table(table) => format!("### {}\n\n{}\n", escaped(&table.title), grid(table)),
    };
    blocks.iter().map(block).collect()
}

fn grid(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = (0..table.header.len()).map(|column| if column < table.text_columns { "---" } else { "--:" }.into());
    let rows: String = table.full_rows().map(|row| line(row.map(escaped).collect())).collect();
    line(table.header.iter().map(|cell| escaped(cell)).collect()) + &line(rule.collect()) + &rows
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => format!("\\{c}"),
        _ => c.to_string(),
    };
    inert(text).chars().map(escape).collect()
}
