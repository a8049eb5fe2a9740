//! Output that replaces a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;
use tempfile::TempPath;

pub const STANDARD_STREAM: &str = "-";

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new(STANDARD_STREAM)
}

pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The drafts that may still exist. A draft is made only under this lock.
fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the process from any thread, while others may be writing.
pub fn exit_without_drafts(status: i32) -> ! {
    let drafts = drafts();
    drafts.iter().for_each(|draft| _ = fs::remove_file(draft));
    std::process::exit(status)
}

pub struct Destination {
    writer: BufWriter<Box<dyn Write>>,
    /// The draft, which is deleted if this is dropped, and the file that it is to replace.
    replacement: Option<(File, TempPath, PathBuf)>,
}

impl Destination {
    pub fn create(path: &Path) -> Result<Self> {
        Self::try_create(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn try_create(path: &Path) -> Result<Self> {
        let direct =
            |stream: Box<dyn Write>| Self { writer: BufWriter::with_capacity(1 << 16, stream), replacement: None };
        if is_standard_output(path) {
            return Ok(direct(Box::new(io::stdout())));
        }
        if is_special(path) {
            return Ok(direct(Box::new(File::options().append(true).open(path)?)));
        }
        let is_folder =
            path.is_dir() || path.file_name().is_none() || path.to_string_lossy().ends_with(std::path::is_separator);
        ensure!(!is_folder, "it names a folder");
        let target = resolved(path)?;
        let mut drafts = drafts();
        // Unlike tempfile's own, these files get the usual permissions.
        let draft =
            tempfile::Builder::new().prefix(".exprbench").make_in(folder(&target), |path| File::create_new(path))?;
        let (file, draft) = draft.into_parts();
        drafts.retain(|earlier| earlier.exists());
        drafts.push(draft.to_path_buf());
        if let Ok(old) = target.metadata() {
            ensure!(!old.permissions().readonly(), io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { replacement: Some((file.try_clone()?, draft, target)), ..direct(Box::new(file)) })
    }

    pub fn commit(mut self) -> Result<()> {
        self.writer.flush()?;
        if let Some((file, draft, target)) = self.replacement {
            file.sync_all()?;
            draft.persist(&target).with_context(|| format!("cannot write {}", target.display()))?;
        }
        Ok(())
    }
}

/// Replaces a file by these bytes.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut destination = Destination::create(path)?;
    destination.write_all(bytes)?;
    destination.commit()
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// A pipe or a device, which is written to and not replaced.
fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// Whether the stream has been redirected to this regular file.
fn is_redirected(stream: io::Result<Handle>, path: &Path) -> bool {
    path.is_file() && matches!((stream, Handle::from_path(path)), (Ok(stream), Ok(file)) if stream == file)
}

/// Under any name, such as `/dev/stdout`. To replace its file would lose what is there.
fn is_standard_output(path: &Path) -> bool {
    is_standard_stream(path) || is_redirected(Handle::stdout(), path)
}

/// Whether writing it twice would append instead of replacing.
pub fn is_stream(path: &Path) -> bool {
    is_standard_output(path) || is_special(path)
}

/// With links followed, whether or not the file exists.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| Ok(fs::canonicalize(folder(path))?.join(path.file_name().unwrap_or_default())))
}

/// Fails if the path cannot be written, or is one of the `others`.
pub fn check<'a>(path: &Path, others: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let mut others = others.into_iter();
    if is_standard_output(path) {
        let own = others.find(|other| is_redirected(Handle::stdout(), other));
        return own.map_or(Ok(()), |own| bail!("cannot write {}: this command reads it already", own.display()));
    }
    if is_special(path) {
        return Ok(());
    }
    Destination::create(path)?;
    let target = resolved(path)?;
    let is_taken = others.any(|other| match is_standard_stream(other) {
        true => is_redirected(Handle::stdin(), path),
        false => resolved(other).is_ok_and(|other| other == target),
    });
    ensure!(!is_taken, "cannot write {}: this command reads or writes it already", path.display());
    Ok(())
}
