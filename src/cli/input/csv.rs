//! Samples from the columns of a CSV file.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::decimals::Decimals;
use super::{Block, Source};
use crate::Element;
use crate::cli::files::sheet::Sheet;
use crate::cli::{console, files};

pub struct CsvSource {
    sheet: Sheet,
    size: Option<u64>,
    chosen: Vec<usize>,
    decimals: Decimals,
    has_mentioned_gap: bool,
}

impl CsvSource {
    pub fn open(path: &Path, wanted: &[&str]) -> Result<Self> {
        let wanted: HashSet<_> = wanted.iter().copied().collect();
        let sheet = Sheet::open(files::open(path)?, |cell| wanted.contains(cell))?;
        let size = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        let is_header = sheet
            .header()
            .iter()
            .any(|cell| wanted.contains(cell.as_str()) || cell.replace(',', ".").parse::<f64>().is_err());
        ensure!(is_header, "its first row holds numbers; add a header that names the columns");
        let decimals = Decimals::new(sheet.delimiter());
        Ok(Self { sheet, size, chosen: Vec::new(), decimals, has_mentioned_gap: false })
    }
}

impl<T: Element> Source<T> for CsvSource {
    fn names(&self) -> &[String] {
        self.sheet.header()
    }

    fn choose(&mut self, names: &[String]) -> Result<()> {
        let choose = |name: &String| self.sheet.named(name)?.context("a column is missing");
        self.chosen = names.iter().map(choose).collect::<Result<_>>()?;
        Ok(())
    }

    fn read(&mut self, block: &mut Block<T>) -> Result<usize> {
        for sample in 0..block.capacity() {
            if !self.sheet.advance()? {
                return self.decimals.check_settled().map(|()| sample);
            }
            let row = self.sheet.row();
            if self.sheet.follows_gap() && !std::mem::replace(&mut self.has_mentioned_gap, true) {
                console::note(format!(
                    "blank rows, such as the one before row {row}, are skipped and get no output row"
                ));
            }
            block.row_numbers[sample] = row;
            for (position, column) in self.chosen.iter().enumerate() {
                let place = || format!("row {row}, column `{}`", self.sheet.header()[*column]);
                block.set(sample, position, self.decimals.parse(self.sheet.cell(*column), row).with_context(place)?);
            }
            self.decimals.consult((0..self.sheet.header().len()).map(|column| self.sheet.cell(column)));
        }
        Ok(block.capacity())
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.sheet.bytes_read(), self.size)
    }
}
