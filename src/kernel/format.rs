//! The bytes of a saved kernel. `docs/saved-kernels.md` has the format.
//!
//! A released file must open for ever. So the types that hold its description never change: a new
//! field takes a new version, beside these.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::error::{Error, ErrorKind, Result};
use crate::program::{Kind, Stored};
use crate::{limits, migrate};

/// Its first byte and its line end show a file that was treated as text.
const MAGIC: &[u8; 12] = b"\x89exprbench\r\n";
/// Version 1 has the same layout, and an older language.
const VERSION: u32 = 2;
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
    /// Only if these very sources wrote it.
    pub shortcut: Option<Shortcut>,
}

pub fn unreadable(problem: impl Into<String>) -> Error {
    ErrorKind::Unreadable { problem: problem.into() }.into()
}

/// The shortcut is left out if it would make the file too large.
pub fn write(description: &Description, values: &[f64], shortcut: Option<&Shortcut>) -> Result<Vec<u8>> {
    // As bits, since borsh refuses NaN.
    let values_bits: Vec<_> = values.iter().map(|value| value.to_bits()).collect();
    let written = match shortcut {
        Some(shortcut) => borsh::to_vec(&(description, values_bits, SOURCES, shortcut)),
        None => borsh::to_vec(&(description, values_bits, "")),
    };
    let body = written.map_err(|cause| Error::usage(format!("cannot save the kernel: {cause}")))?;
    match limits::SAVED_BYTES.check(HEADER_BYTES + body.len()) {
        Err(_) if shortcut.is_some() => write(description, values, None),
        checked => checked.map(|()| sealed(&body)),
    }
}

pub fn sealed(body: &[u8]) -> Vec<u8> {
    let words = [VERSION, body.len() as u32, crc32fast::hash(body)].map(u32::to_le_bytes);
    [MAGIC, words.as_flattened(), body].concat()
}

pub fn read(bytes: &[u8]) -> Result<Contents> {
    let malformed = |cause| unreadable(format!("its contents are malformed: {cause}"));
    let (version, mut body) = unsealed(bytes)?;
    let (mut description, values, sources) =
        <(Description, Vec<u64>, String)>::deserialize(&mut body).map_err(malformed)?;
    if version == 1 {
        migrate::kernel(&mut description);
    }
    let shortcut = (sources == SOURCES).then(|| borsh::from_slice(body)).transpose().map_err(malformed)?;
    Ok(Contents { description, values: values.into_iter().map(f64::from_bits).collect(), shortcut })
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
