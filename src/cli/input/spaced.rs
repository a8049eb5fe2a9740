//! Tables with blanks between their cells, as NumPy's `savetxt` writes them.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use crate::limits;

const PREVIEW_BYTES: u64 = 1 << 20;
const PREVIEW_LINES: usize = 40;

/// With tabs between the cells if it is such a table, and else as it is.
pub fn tabbed(mut source: Box<dyn Read>) -> io::Result<Box<dyn Read>> {
    let mut preview = Vec::new();
    source.by_ref().take(PREVIEW_BYTES).read_to_end(&mut preview)?;
    let text = String::from_utf8_lossy(&preview);
    let rows =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).take(PREVIEW_LINES);
    // A title or a header may hold anything, so the rows with numbers decide.
    let has_number = |line: &&str| line.split([' ', ',', ';', '\t']).any(|cell| cell.parse::<f64>().is_ok());
    let is_spaced = rows
        .clone()
        .filter(has_number)
        .last()
        .is_some_and(|line| line.contains(' ') && !line.contains([',', ';', '\t', '\r']))
        && rows.last().is_some_and(|line| !line.contains([',', ';']));
    let whole = Cursor::new(preview).chain(source);
    Ok(if is_spaced {
        Box::new(Tabbed { lines: BufReader::new(whole), line: Cursor::default() })
    } else {
        Box::new(whole)
    })
}

struct Tabbed<R> {
    lines: R,
    line: Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Tabbed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut line = Vec::new();
        let mut bounded = self.lines.by_ref().take(limits::ROW_BYTES.most as u64 + 1);
        if self.line.fill_buf()?.is_empty() && bounded.read_until(b'\n', &mut line)? > 0 {
            limits::ROW_BYTES.check(line.len()).map_err(io::Error::other)?;
            let (mark, rest) = line.trim_ascii().strip_prefix(b"#").map_or((&b""[..], &line[..]), |rest| (b"# ", rest));
            let cells: Vec<_> = rest.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty()).collect();
            self.line = Cursor::new([mark, &cells.join(&b'\t'), b"\n"].concat());
        }
        self.line.read(buffer)
    }
}
