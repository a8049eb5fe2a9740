//! Finds and loads a libLLVM, once.

use std::env;
use std::ffi::c_uint;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

use super::forward;
use crate::backend::Backend;
use crate::error::Result;

const OVERRIDE: &str = "EXPRBENCH_LLVM";
/// The first with opaque pointers by default.
const OLDEST: u32 = 15;
/// Past any release so far, so that later ones are found too.
const NEWEST: u32 = 30;
const TARGET: &str = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };

pub struct Loaded {
    pub version: String,
    _library: Library,
}

pub fn load() -> Result<&'static Loaded> {
    static LOADED: OnceLock<Result<Loaded, String>> = OnceLock::new();
    let loaded = LOADED.get_or_init(|| match env::var_os(OVERRIDE).filter(|path| !path.is_empty()) {
        Some(path) => open(path.as_ref()).map_err(|cause| format!("{OVERRIDE} names {}: {cause}", path.display())),
        None => candidates().find_map(|path| open(&path).ok()).ok_or(format!("no libLLVM {OLDEST} or later was found")),
    });
    let remedy = || format!("install Rust with rustup or the libllvm package, or set {OVERRIDE} to a libLLVM's path");
    loaded.as_ref().map_err(|cause| Backend::Llvm.unavailable(cause, remedy()))
}

/// The copies that come with Rust, then the system's, newest first.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let rustup = env::var_os("RUSTUP_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".rustup")));
    let toolchains = rustup.into_iter().flat_map(|home| entries(home.join("toolchains")));
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut bundled: Vec<_> = toolchains.flat_map(|toolchain| entries(toolchain.join("lib"))).collect();
    bundled.retain(|path| name(path).starts_with("libLLVM.") || name(path).starts_with("libLLVM-"));
    bundled.sort_by_key(|path| (name(path).contains("stable"), name(path)));

    let versioned = (OLDEST..=NEWEST).rev().flat_map(|n| [format!("libLLVM.so.{n}.1"), format!("libLLVM-{n}.so.1")]);
    let elsewhere = ["/opt/homebrew/opt/llvm/lib/libLLVM.dylib", "/usr/local/opt/llvm/lib/libLLVM.dylib", "LLVM-C.dll"];
    bundled.into_iter().rev().chain(versioned.map(PathBuf::from)).chain(elsewhere.map(PathBuf::from))
}

fn open(path: &Path) -> Result<Loaded, String> {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        return Err("only x86-64 and AArch64 are supported".into());
    }
    let explain = |error: libloading::Error| std::error::Error::source(&error).unwrap_or(&error).to_string();
    // SAFETY: loading runs libLLVM's initialisers, and these are the signatures of its C interface.
    unsafe {
        let library = Library::new(path).map_err(explain)?;
        let version = match library.get::<unsafe extern "C" fn(&mut c_uint, &mut c_uint, &mut c_uint)>("LLVMGetVersion")
        {
            Ok(get_version) => {
                let (mut major, mut minor, mut patch) = (0, 0, 0);
                get_version(&mut major, &mut minor, &mut patch);
                format!("{major}.{minor}.{patch}")
            }
            // Version 16 added the first function, and 15 the second.
            Err(_) if library.get::<*const ()>("LLVMPointerTypeInContext").is_ok() => OLDEST.to_string(),
            Err(_) => return Err(format!("it is no libLLVM {OLDEST} or later")),
        };
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
            library.get::<unsafe extern "C" fn()>(format!("LLVMInitialize{TARGET}{part}")).map_err(explain)?();
        }
        forward::connect(&library).map_err(explain)?;
        Ok(Loaded { version, _library: library })
    }
}
