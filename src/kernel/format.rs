//! The bytes of a saved kernel. `docs/saved-kernels.md` has the format.
//!
//! A released file must open for ever. So the types that hold its description never change: a new
//! field takes a new version, beside these.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::error::{Error, ErrorKind, Result};
use crate::program::nodes::StoredNodes;
use crate::program::{Kind, Stored};
use crate::{limits, migrate};

/// Its first byte and its line end show a file that was treated as text.
const MAGIC: &[u8; 12] = b"\x89exprbench\r\n";
/// Version 2 lacks the [`Extension`], and version 1 has an older language too.
const VERSION: u32 = 3;
/// The magic, then the version, and the length and the CRC-32 of the body.
const HEADER_BYTES: usize = MAGIC.len() + 3 * size_of::<u32>();
const SOURCES: &str = env!("EXPRBENCH_SOURCES");

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Description {
    pub is_float64: bool,
    pub variables: Arc<[String]>,
    pub parameters: Vec<String>,
    pub gradient: Vec<String>,
    pub entries: Vec<Text>,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Text {
    pub name: Option<String>,
    pub label: Option<String>,
    pub is_output: bool,
    /// In the standard dialect, with the user's functions written out.
    pub formula: String,
}

/// What version 3 adds. A kernel that needs none of it is saved as version 2, which more releases open.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Extension {
    pub is_precision_fixed: bool,
    /// A list that stands in for the description's entries, after its outputs' labels.
    pub nodes: Option<(Vec<String>, StoredNodes)>,
}

/// What lowering made of the description. Its layout is free to change.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct Shortcut {
    pub constants: Vec<String>,
    pub kinds: Vec<Kind>,
    pub has_bit_operations: bool,
    pub program: Stored,
}

pub struct Contents {
    pub description: Description,
    pub values: Vec<f64>,
    pub extension: Extension,
    /// Only if these very sources wrote it.
    pub shortcut: Option<Shortcut>,
}

pub fn unreadable(problem: impl Into<String>) -> Error {
    ErrorKind::Unreadable { problem: problem.into() }.into()
}

/// The shortcut is left out if it would make the file too large.
pub fn write(
    description: &Description,
    values: &[f64],
    extension: &Extension,
    shortcut: Option<&Shortcut>,
) -> Result<Vec<u8>> {
    let version = if extension.is_precision_fixed || extension.nodes.is_some() { VERSION } else { 2 };
    let written = || {
        // As bits, since borsh refuses NaN.
        let mut body = borsh::to_vec(&(description, Vec::from_iter(values.iter().map(|value| value.to_bits()))))?;
        if version > 2 {
            extension.serialize(&mut body)?;
        }
        match shortcut {
            Some(shortcut) => (SOURCES, shortcut).serialize(&mut body),
            None => "".serialize(&mut body),
        }
        .map(|()| body)
    };
    let body = written().map_err(|cause| Error::usage(format!("cannot save the kernel: {cause}")))?;
    match limits::SAVED_BYTES.check(HEADER_BYTES + body.len()) {
        Err(_) if shortcut.is_some() => write(description, values, extension, None),
        checked => checked.map(|()| sealed(version, &body)),
    }
}

pub fn sealed(version: u32, body: &[u8]) -> Vec<u8> {
    let words = [version, body.len() as u32, crc32fast::hash(body)].map(u32::to_le_bytes);
    [MAGIC, words.as_flattened(), body].concat()
}

pub fn read(bytes: &[u8]) -> Result<Contents> {
    let malformed = |cause| unreadable(format!("its contents are malformed: {cause}"));
    let (version, mut body) = unsealed(bytes)?;
    let (mut description, values) = <(Description, Vec<u64>)>::deserialize(&mut body).map_err(malformed)?;
    let extension =
        if version > 2 { Extension::deserialize(&mut body).map_err(malformed)? } else { Extension::default() };
    let sources = String::deserialize(&mut body).map_err(malformed)?;
    if version == 1 {
        migrate::kernel(&mut description);
    }
    let shortcut = (sources == SOURCES).then(|| borsh::from_slice(body)).transpose().map_err(malformed)?;
    Ok(Contents { description, values: values.into_iter().map(f64::from_bits).collect(), extension, shortcut })
}

/// The format version, and the body.
pub fn unsealed(bytes: &[u8]) -> Result<(u32, &[u8])> {
    limits::SAVED_BYTES.check(bytes.len())?;
    if !bytes.iter().zip(MAGIC).all(|(found, expected)| found == expected) {
        return Err(unreadable("it is not a saved kernel"));
    }
    let cut_short = || unreadable(format!("it is cut short, at {} bytes", bytes.len()));
    let mut body = bytes.get(MAGIC.len()..).ok_or_else(cut_short)?;
    let mut word = || u32::deserialize(&mut body).map_err(|_| cut_short());
    // First, as another version may lay out all the rest in another way.
    let version = word()?;
    if !(1..=VERSION).contains(&version) {
        let error = unreadable(format!("it has format version {version}, and this release reads 1 to {VERSION}"));
        return Err(error.with_hint((version > VERSION).then(|| "upgrade exprbench".into())));
    }
    let (length, checksum) = (word()? as usize, word()?);
    if body.len() < length {
        return Err(cut_short());
    }
    if body.len() > length || crc32fast::hash(body) != checksum {
        return Err(unreadable("it was edited or damaged, as its checksum does not match"));
    }
    Ok((version, body))
}
