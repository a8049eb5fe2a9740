//! Loads an object file with ORC's LLJIT, after which no LLVM context is needed.

use std::ffi::{CStr, CString};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use inkwell::llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use inkwell::llvm_sys::orc2::lljit::{
    LLVMOrcCreateLLJIT, LLVMOrcDisposeLLJIT, LLVMOrcLLJITAddObjectFile, LLVMOrcLLJITGetMainJITDylib,
    LLVMOrcLLJITLookup, LLVMOrcLLJITRef,
};
use inkwell::memory_buffer::MemoryBuffer;

use super::{emit, failure};
use crate::codegen::jit::Entry;
use crate::error::Result;

/// Owns one kernel's code.
pub struct Jit(LLVMOrcLLJITRef);

// SAFETY: an LLJIT is tied to no thread, and all that is done with it after linking is to dispose of it.
unsafe impl Send for Jit {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Jit {}

impl Drop for Jit {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and the only pointer to its code is dropped with it.
        let _ = unsafe { check(LLVMOrcDisposeLLJIT(self.0)) };
    }
}

pub fn link(object: MemoryBuffer, segments: usize) -> Result<(Vec<Entry>, Jit)> {
    // SAFETY: a null builder means the defaults. The JIT takes over the buffer, whose functions
    // have the signature of `Entry`.
    unsafe {
        let mut handle = null_mut();
        check(LLVMOrcCreateLLJIT(&mut handle, null_mut()))?;
        let jit = Jit(handle);
        let object = ManuallyDrop::new(object);
        check(LLVMOrcLLJITAddObjectFile(handle, LLVMOrcLLJITGetMainJITDylib(handle), object.as_mut_ptr()))?;
        let entry = |segment| {
            let (name, mut address) = (CString::new(emit::entry_name(segment)).map_err(failure)?, 0);
            check(LLVMOrcLLJITLookup(handle, &mut address, name.as_ptr()))?;
            Ok(std::mem::transmute::<usize, Entry>(address as usize))
        };
        Ok(((0..segments).map(entry).collect::<Result<_>>()?, jit))
    }
}

/// # Safety
/// `error` is null or an error that nothing else consumes.
unsafe fn check(error: LLVMErrorRef) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the message is a C string that is ours to free.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let failed = failure(CStr::from_ptr(message).to_string_lossy());
        LLVMDisposeErrorMessage(message);
        Err(failed)
    }
}
