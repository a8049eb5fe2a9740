//! The command, run as a user runs it.

#![cfg(feature = "cli")]

mod eval;
mod formulas;
mod models;
mod precision;
mod records;
mod run;
mod saved;
#[path = "../support/mod.rs"]
mod support;
mod tables;
mod types;

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// An empty folder to run in.
struct Desk(TempDir);

#[derive(Debug)]
struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `words` are split at spaces, and `more` are taken whole.
    fn command(&self, words: &str, more: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_exprbench"));
        command.current_dir(self.0.path()).args(words.split_whitespace()).args(more).env_remove("COLUMNS");
        command
    }

    fn run(&self, words: &str, more: &[&str]) -> Ran {
        Ran::of(&mut self.command(words, more))
    }
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    fn fine(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.err);
        self
    }

    #[track_caller]
    fn refused(self, cause: &str) {
        assert!(self.status == 2 && self.err.contains(cause) && self.out.is_empty(), "expected `{cause}` in {self:?}");
    }

    /// The rows of its CSV output, without the header.
    fn rows(&self) -> Vec<Vec<&str>> {
        self.out.lines().skip(1).map(|line| line.split(',').collect()).collect()
    }
}

fn project_file(name: &str) -> String {
    format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))
}
