//! Samples from the columns of a CSV file.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ndarray::ArrayViewMut2;

use super::Source;
use super::precision::Watch;
use crate::cli::files::sheet::Sheet;
use crate::cli::{console, files};

pub struct CsvSource {
    sheet: Sheet,
    size: Option<u64>,
    chosen: Vec<(usize, Watch)>,
    marks: DecimalMarks,
    has_mentioned_gap: bool,
}

impl CsvSource {
    pub fn open(path: &Path, wanted: &[&str]) -> Result<Self> {
        let sheet = Sheet::open(files::open(path)?, |cell| wanted.contains(&cell))?;
        let size = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        let marks = DecimalMarks { is_comma_decimal: sheet.delimiter() == b';', ..Default::default() };
        Ok(Self { sheet, size, chosen: Vec::new(), marks, has_mentioned_gap: false })
    }
}

impl Source for CsvSource {
    fn names(&self) -> &[String] {
        self.sheet.header()
    }

    fn choose(&mut self, names: &[String]) -> Result<()> {
        let choose = |name: &String| {
            Ok((self.sheet.column(|cell| cell == name)?.context("a column is missing")?, Watch::new(name)))
        };
        self.chosen = names.iter().map(choose).collect::<Result<_>>()?;
        Ok(())
    }

    fn read(&mut self, mut block: ArrayViewMut2<f32>) -> Result<usize> {
        for sample in 0..block.nrows() {
            if !self.sheet.advance()? {
                return self.marks.check_settled().map(|()| sample);
            }
            let row = self.sheet.row();
            if self.sheet.follows_gap() && !std::mem::replace(&mut self.has_mentioned_gap, true) {
                console::note(format!(
                    "blank rows, such as the one before row {row}, are skipped and get no output row"
                ));
            }
            for (position, (column, watch)) in self.chosen.iter_mut().enumerate() {
                let place = || format!("row {row}, column `{}`", self.sheet.header()[*column]);
                let (narrow, wide) = self.marks.parse(self.sheet.cell(*column), row).with_context(place)?;
                watch.observe(wide, row);
                block[[sample, position]] = narrow;
            }
        }
        Ok(block.nrows())
    }

    fn progress(&self) -> (u64, Option<u64>) {
        (self.sheet.bytes_read(), self.size)
    }
}

/// A file has one decimal mark. If it shows both, one of them groups thousands.
#[derive(Default)]
struct DecimalMarks {
    first_point: Option<u64>,
    /// With its cell.
    first_comma: Option<(u64, String)>,
    /// Known from semicolons between the cells, or from a comma that cannot be grouping thousands.
    is_comma_decimal: bool,
}

impl DecimalMarks {
    /// Rounded from the text to each precision, as rounding twice may miss the nearest float32.
    fn parse(&mut self, cell: &str, row: u64) -> Result<(f32, f64)> {
        if cell.is_empty() || ["NA", "N/A", "#N/A"].iter().any(|missing| cell.eq_ignore_ascii_case(missing)) {
            return Ok((f32::NAN, f64::NAN));
        }
        let plain: Cow<str> =
            if cell.contains([',', '−']) { cell.replace(',', ".").replace('−', "-").into() } else { cell.into() };
        let (Ok(narrow), Ok(wide)) = (plain.parse(), plain.parse()) else { bail!("`{cell}` is not a number") };
        if let Some((whole, fraction)) = cell.split_once(',') {
            let whole = whole.trim_start_matches(['-', '+', '−']);
            self.is_comma_decimal |= fraction.len() != 3 || !(1..=3).contains(&whole.len()) || whole.starts_with('0');
            self.first_comma.get_or_insert_with(|| (row, cell.into()));
        } else if cell.contains('.') {
            self.first_point.get_or_insert(row);
        }
        if let (Some(point), Some((comma, _))) = (self.first_point, &self.first_comma) {
            bail!(
                "row {point} has a number with a point and row {comma} one with a comma; use one decimal mark, and no thousands separator"
            );
        }
        Ok((narrow, wide))
    }

    fn check_settled(&self) -> Result<()> {
        if let Some((row, cell)) = &self.first_comma {
            ensure!(
                self.is_comma_decimal,
                "row {row}: the comma in `{cell}` may mark decimals or thousands; save the file with decimal points"
            );
        }
        Ok(())
    }
}
