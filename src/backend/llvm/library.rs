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
/// The last that has been tested. A later one is loaded only if the user names it.
const NEWEST: u32 = 23;
const REMEDY: &str = if cfg!(target_os = "macos") {
    "run `brew install llvm@21`"
} else {
    "install Rust with rustup, or your system's libllvm package"
};
const TARGET: &str = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };

pub struct Loaded {
    pub version: String,
    _library: Library,
}

pub fn load() -> Result<&'static Loaded> {
    static LOADED: OnceLock<Result<Loaded, String>> = OnceLock::new();
    let loaded = LOADED.get_or_init(|| match env::var_os(OVERRIDE).filter(|path| !path.is_empty()) {
        Some(path) => {
            open(path.as_ref(), u32::MAX).map_err(|cause| format!("{OVERRIDE} names {}: {cause}", path.display()))
        }
        None => candidates()
            .find_map(|path| open(&path, NEWEST).ok())
            .ok_or(format!("no libLLVM {OLDEST} to {NEWEST} was found")),
    });
    let remedy = || format!("{REMEDY}, or set {OVERRIDE} to a libLLVM's path");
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

    bundled.into_iter().rev().chain(installed(cfg!(target_os = "macos")).map(PathBuf::from))
}

/// Homebrew's paths, or else the names that distributions and LLVM's own builds give it.
fn installed(is_macos: bool) -> impl Iterator<Item = String> {
    let brewed = |formula: &str| {
        ["/opt/homebrew", "/usr/local"].map(|prefix| format!("{prefix}/opt/{formula}/lib/libLLVM.dylib"))
    };
    let versioned = (OLDEST..=NEWEST).rev().flat_map(move |n| match is_macos {
        true => brewed(&format!("llvm@{n}")).to_vec(),
        false => vec![format!("libLLVM.so.{n}.1"), format!("libLLVM-{n}.so.1"), format!("libLLVM-{n}.so")],
    });
    versioned.chain(is_macos.then(|| brewed("llvm")).into_iter().flatten())
}

fn open(path: &Path, newest: u32) -> Result<Loaded, String> {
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
                if major > newest {
                    return Err(format!("version {major} has not been tested"));
                }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_systems_names_are_tried_newest_first() {
        let place = |is_macos, name| installed(is_macos).position(|other| other == name).unwrap();
        assert!(place(false, "libLLVM.so.19.1") < place(false, "libLLVM-17.so"));
        let brewed = ["/opt/homebrew/opt/llvm@21/lib/libLLVM.dylib", "/usr/local/opt/llvm@15/lib/libLLVM.dylib"];
        assert!(place(true, brewed[0]) < place(true, brewed[1]));
    }

    #[test]
    fn a_version_past_the_limit_is_passed_over() {
        if crate::tests::support::available(Backend::Llvm) && load().unwrap().version != "15" {
            let mut causes = candidates().filter_map(|path| open(&path, OLDEST).err());
            assert!(causes.any(|cause| cause.ends_with("has not been tested")) || env::var_os(OVERRIDE).is_some());
        }
    }
}
