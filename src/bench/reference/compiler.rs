//! The system's C compiler, with the fastest flags that it takes.

use std::collections::BTreeSet;
use std::ffi::{OsStr, c_void};
use std::fmt;
use std::ops::Range;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, anyhow, ensure};
use libloading::Library;
use tempfile::TempDir;

use super::Matrices;
use super::source::ENTRY;
use crate::bench::contender::Contender;
use crate::engine::Isa;
use crate::error::{Error, ErrorKind, Result};

/// Of each group, the first that the compiler takes is used.
const OPTIONAL_FLAGS: [&[&str]; 4] = [
    &["-march=native", "-mcpu=native"],
    &["-mprefer-vector-width=512"],
    &["-fopenmp-simd"],
    // Clang must be told of the vector math library. Gcc finds it, but would merge a sine and a cosine into a call
    // that the library lacks.
    &["-fveclib=libmvec", "-fno-builtin-sin -fno-builtin-sinf"],
];

const SOURCE_FILE: &str = "formula.c";

type Entry = unsafe extern "C" fn(*const c_void, usize, *mut c_void, usize, usize, usize);

pub struct Compiler {
    command: String,
    version: String,
    flags: Vec<&'static str>,
}

/// The fields are dropped in this order, as some systems cannot delete a library that is in use.
pub struct Loaded {
    entry: Entry,
    _library: Library,
    folder: TempDir,
}

impl Compiler {
    pub fn system() -> Result<&'static Self> {
        static SYSTEM: LazyLock<Result<Compiler>> = LazyLock::new(|| {
            let command = std::env::var("CC").ok().filter(|command| !command.trim().is_empty());
            Compiler::probe(command.unwrap_or("cc".into()), Isa::chosen()?).map_err(|cause| {
                Error::from(ErrorKind::Unavailable { backend: Contender::C.name(), cause: format!("{cause:#}") })
                    .with_hint("install gcc or clang, or name one in CC".to_owned())
            })
        });
        SYSTEM.as_ref().map_err(Clone::clone)
    }

    pub(in crate::bench) fn probe(command: String, isa: &Isa) -> anyhow::Result<Self> {
        let trial = format!(
            "#include <math.h>\nvoid {ENTRY}(float *x) {{ for (int i = 0; i < 64; i++) x[i] = expf(x[i]); }}\n"
        );
        let mut compiler = Self { command, version: String::new(), flags: vec!["-Ofast"] };
        compiler.version = compiler.run("--version", &[])?.lines().next().unwrap_or_default().into();
        compiler.try_to_load(&trial)?;
        // It gets the vectors that our backends have.
        let narrowing: &[_] = match isa.name {
            _ if std::ptr::eq(isa, &Isa::all()[0]) => &[],
            "avx2" => &["-mno-avx512f"],
            "sse4.2" => &["-mno-avx"],
            _ => &["-mno-sse3"],
        };
        for group in OPTIONAL_FLAGS.into_iter().chain([narrowing]) {
            for flag in group {
                compiler.flags.push(flag);
                if compiler.try_to_load(&trial).is_ok() {
                    break;
                }
                compiler.flags.pop();
            }
        }
        Ok(compiler)
    }

    /// The source defines [`ENTRY`].
    pub(in crate::bench) fn load(&self, source: &str) -> Result<Loaded> {
        let failed = |cause| ErrorKind::Backend { backend: Contender::C.name(), cause: format!("{cause:#}") };
        Ok(self.try_to_load(source).map_err(failed)?)
    }

    fn try_to_load(&self, source: &str) -> anyhow::Result<Loaded> {
        let (folder, library) = (tempfile::tempdir()?, format!("formula{}", std::env::consts::DLL_SUFFIX));
        let [text, object, path] = [SOURCE_FILE, "formula.o", &library].map(|name| folder.path().join(name));
        std::fs::write(&text, source)?;
        self.run(&format!("{} -fPIC -c -o", self.flags.join(" ")), &[object.as_ref(), text.as_ref()])?;
        // Linking with -Ofast would add code that turns on flush-to-zero in the thread that loads it. `CC` may ask
        // for that too, so that thread is one that does nothing else.
        self.run("-shared -o", &[path.as_ref(), object.as_ref(), "-lm".as_ref()])?;
        // SAFETY: the library was built from our own source, in a folder that only we can write to.
        let loader = std::thread::Builder::new().spawn(move || unsafe { Library::new(path) })?;
        let library = loader.join().map_err(|_| anyhow!("the loader panicked"))??;
        // SAFETY: `run` calls it only where the source gave it this type, and while the library is loaded.
        let entry = *unsafe { library.get::<Entry>(ENTRY) }?;
        Ok(Loaded { entry, _library: library, folder })
    }

    /// The functions that this code calls only one sample at a time. It compiles the source again, to assembly.
    pub(super) fn scalar_functions(&self, loaded: &Loaded) -> anyhow::Result<Vec<String>> {
        let source = loaded.folder.path().join(SOURCE_FILE);
        Ok(scalar_calls(&self.run(&format!("{} -fPIC -S -o -", self.flags.join(" ")), &[source.as_ref()])?))
    }

    /// Gives what it prints. It runs in the user's folder, as `CC` may hold a relative path.
    fn run(&self, flags: &str, arguments: &[&OsStr]) -> anyhow::Result<String> {
        let mut words = self.command.split_whitespace().chain(flags.split_whitespace());
        let ran = Command::new(words.next().unwrap_or_default()).args(words).args(arguments).output();
        let ran = ran.with_context(|| format!("cannot run `{}`", self.command))?;
        let complaint = String::from_utf8_lossy(&ran.stderr);
        let cause = complaint.lines().find(|line| line.contains("error")).unwrap_or(complaint.trim());
        ensure!(ran.status.success(), "`{}` ended with {}: {cause}", self.command, ran.status);
        Ok(String::from_utf8_lossy(&ran.stdout).into())
    }
}

/// A vector loop ends with scalar calls too, so a function counts only if no vector form of it is called. The vector
/// ABI names those as in `_ZGVdN8v_expf`.
fn scalar_calls(assembly: &str) -> Vec<String> {
    fn callee(line: &str) -> Option<&str> {
        let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        matches!(words.next()?, "call" | "callq" | "bl").then(|| words.next())?
    }
    let (vector, scalar): (BTreeSet<_>, BTreeSet<_>) =
        assembly.lines().filter_map(callee).partition(|name| name.starts_with("_ZGV"));
    let has_vector_form = |name: &str| vector.iter().any(|form| form.rsplit('_').next() == Some(name));
    // Mach-O starts each name with `_`. The runtime's own helpers have more underscores, or move memory.
    let names = scalar.into_iter().map(|name| name.strip_prefix('_').unwrap_or(name));
    let is_math = |name: &&str| !name.contains('_') && !name.starts_with("mem");
    names.filter(is_math).filter(|name| !has_vector_form(name)).map(String::from).collect()
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.version, self.flags.join(" "))
    }
}

impl Loaded {
    /// # Safety
    /// The source was written for the matrices' shape. They have these samples, and nothing else uses those of the
    /// outputs.
    pub(super) unsafe fn run(&self, matrices: &Matrices, samples: Range<usize>) {
        let &Matrices { inputs, input_pitch, outputs, output_pitch } = matrices;
        // SAFETY: by this function's contract.
        unsafe { (self.entry)(inputs, input_pitch, outputs, output_pitch, samples.start, samples.end) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_function_is_scalar_unless_a_vector_form_is_called() {
        let assembly = "\tcallq\t_ZGVdN8v_expf@PLT\n\tcallq\texpf@PLT\n\tcall\t*tanhf@GOTPCREL(%rip)\n\tbl\t_erf\n\
            \tcall\t_ZGVdN8v_asinf@PLT\n\tcall\tsinf@PLT\n\tcall\t__stack_chk_fail@PLT\n\tcall\tmemset@PLT\n";
        assert_eq!(super::scalar_calls(assembly), ["erf", "sinf", "tanhf"]);
    }
}
