//! Records and fits as people see them. The content is built once, as blocks; each medium then escapes and draws it.

mod answer;
mod axis;
pub(crate) mod changes;
mod charts;
mod distribution;
pub(crate) mod fits;
pub(crate) mod gate;
pub(crate) mod html;
mod loading;
pub mod many;
pub(crate) mod markdown;
mod numpy;
pub mod picture;
mod race;
pub(crate) mod results;
pub(crate) mod terminal;
#[cfg(test)]
mod tests;
pub(crate) mod units;
pub mod views;
mod why;

/// All text in a block is plain.
pub(crate) enum Block {
    Heading(String),
    Formula(String),
    Text(String),
    Table(Table),
}

pub(crate) struct Table {
    pub title: String,
    pub header: Vec<String>,
    /// A row may be shorter than the header.
    pub rows: Vec<Vec<String>>,
    /// How many of the first columns hold words. The others hold figures, aligned to the right.
    pub text_columns: usize,
}

impl Table {
    pub fn new(title: impl Into<String>, header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            title: title.into(),
            header: header.into_iter().map(Into::into).collect(),
            rows: Vec::new(),
            text_columns: 1,
        }
    }

    pub fn with_text_columns(self, text_columns: usize) -> Self {
        Self { text_columns, ..self }
    }

    /// Each as long as the header.
    fn full_rows(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        self.rows.iter().map(|row| (0..self.header.len()).map(|column| row.get(column).map_or("", String::as_str)))
    }
}

/// Users' text on one line, with nothing that a terminal would obey.
pub(crate) fn inert(text: &str) -> String {
    text.replace(char::is_control, " ")
}
