//! Reading and writing users' files.

pub mod formulas;
pub mod kernels;
pub mod records;
pub mod rows;
pub mod sheet;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};

pub use crate::destination::{STANDARD_STREAM, folder, is_standard_stream};

/// Of a file that is read whole: formulas, a record or a kernel.
const MOST_BYTES: u64 = 256 << 20;

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// For an error message about a file being read.
pub fn describe(path: &Path) -> String {
    if is_standard_stream(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if is_standard_stream(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// UTF-16 with its byte-order mark becomes UTF-8, and all else stays as it is.
fn decoded(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

fn read_bytes(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "it is larger than the limit of {} MiB", MOST_BYTES >> 20);
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(decoded(open(path)?))?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        anyhow!("line {} is not UTF-8; save the file as UTF-8", valid.split(|&byte| byte == b'\n').count())
    })
}
