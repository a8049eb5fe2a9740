//! The C functions that inkwell links to, each passing its call on to the library loaded at run time.
//!
//! When new code needs one more, the linker names it. A debug build needs more than a release build.

#![allow(non_snake_case)]

use std::ffi::{c_int, c_uint, c_ulonglong, c_void};
use std::sync::OnceLock;

use libloading::Library;

type Ptr = *mut c_void;

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

        /// # Safety
        /// The library is a libLLVM, and is never unloaded once this succeeds.
        pub unsafe fn connect(library: &Library) -> Result<(), libloading::Error> {
            // SAFETY: the signatures are those of LLVM's C interface.
            let functions = unsafe { Functions { $($name: *library.get(stringify!($name))?,)* } };
            FUNCTIONS.get_or_init(|| functions);
            Ok(())
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
                let functions = FUNCTIONS.get().expect("LLVM is loaded before it is used");
                // SAFETY: the caller keeps the contract of the function that this stands for.
                unsafe { (functions.$name)($($argument),*) }
            }
        )*
    };
}

forward! {
    LLVMAddAttributeAtIndex(a: Ptr, b: c_uint, c: Ptr);
    LLVMAddFunction(a: Ptr, b: Ptr, c: Ptr) -> Ptr;
    LLVMAddIncoming(a: Ptr, b: Ptr, c: Ptr, d: c_uint);
    LLVMAppendBasicBlockInContext(a: Ptr, b: Ptr, c: Ptr) -> Ptr;
    LLVMArrayType(a: Ptr, b: c_uint) -> Ptr;
    LLVMBuildAShr(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildAdd(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildAlloca(a: Ptr, b: Ptr, c: Ptr) -> Ptr;
    LLVMBuildAnd(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildBitCast(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildBr(a: Ptr, b: Ptr) -> Ptr;
    LLVMBuildCall2(a: Ptr, b: Ptr, c: Ptr, d: Ptr, e: c_uint, f: Ptr) -> Ptr;
    LLVMBuildCondBr(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildFAdd(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildFCmp(a: Ptr, b: c_uint, c: Ptr, d: Ptr, e: Ptr) -> Ptr;
    LLVMBuildFDiv(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildFMul(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildFNeg(a: Ptr, b: Ptr, c: Ptr) -> Ptr;
    LLVMBuildFSub(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildGEP2(a: Ptr, b: Ptr, c: Ptr, d: Ptr, e: c_uint, f: Ptr) -> Ptr;
    LLVMBuildICmp(a: Ptr, b: c_uint, c: Ptr, d: Ptr, e: Ptr) -> Ptr;
    LLVMBuildInsertElement(a: Ptr, b: Ptr, c: Ptr, d: Ptr, e: Ptr) -> Ptr;
    LLVMBuildLShr(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildLoad2(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildMul(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildNot(a: Ptr, b: Ptr, c: Ptr) -> Ptr;
    LLVMBuildOr(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildPhi(a: Ptr, b: Ptr, c: Ptr) -> Ptr;
    LLVMBuildRet(a: Ptr, b: Ptr) -> Ptr;
    LLVMBuildRetVoid(a: Ptr) -> Ptr;
    LLVMBuildSIToFP(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildSelect(a: Ptr, b: Ptr, c: Ptr, d: Ptr, e: Ptr) -> Ptr;
    LLVMBuildShl(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildShuffleVector(a: Ptr, b: Ptr, c: Ptr, d: Ptr, e: Ptr) -> Ptr;
    LLVMBuildStore(a: Ptr, b: Ptr, c: Ptr) -> Ptr;
    LLVMBuildSub(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMBuildXor(a: Ptr, b: Ptr, c: Ptr, d: Ptr) -> Ptr;
    LLVMConstInt(a: Ptr, b: c_ulonglong, c: c_int) -> Ptr;
    LLVMConstNull(a: Ptr) -> Ptr;
    LLVMConstPointerNull(a: Ptr) -> Ptr;
    LLVMConstVector(a: Ptr, b: c_uint) -> Ptr;
    LLVMContextCreate() -> Ptr;
    LLVMContextDispose(a: Ptr);
    LLVMCountParams(a: Ptr) -> c_uint;
    LLVMCreateBuilderInContext(a: Ptr) -> Ptr;
    LLVMCreateStringAttribute(a: Ptr, b: Ptr, c: c_uint, d: Ptr, e: c_uint) -> Ptr;
    LLVMCreateTargetMachine(a: Ptr, b: Ptr, c: Ptr, d: Ptr, e: c_uint, f: c_uint, g: c_uint) -> Ptr;
    LLVMDisposeBuilder(a: Ptr);
    LLVMDisposeErrorMessage(a: Ptr);
    LLVMDisposeExecutionEngine(a: Ptr);
    LLVMDisposeMemoryBuffer(a: Ptr);
    LLVMDisposeMessage(a: Ptr);
    LLVMDisposeModule(a: Ptr);
    LLVMDisposeTargetData(a: Ptr);
    LLVMDisposeTargetMachine(a: Ptr);
    LLVMDoubleTypeInContext(a: Ptr) -> Ptr;
    LLVMFloatTypeInContext(a: Ptr) -> Ptr;
    LLVMFunctionType(a: Ptr, b: Ptr, c: c_uint, d: c_int) -> Ptr;
    LLVMGetBufferSize(a: Ptr) -> usize;
    LLVMGetBufferStart(a: Ptr) -> Ptr;
    LLVMGetDataLayoutStr(a: Ptr) -> Ptr;
    LLVMGetDefaultTargetTriple() -> Ptr;
    LLVMGetErrorMessage(a: Ptr) -> Ptr;
    LLVMGetFirstUse(a: Ptr) -> Ptr;
    LLVMGetHostCPUFeatures() -> Ptr;
    LLVMGetHostCPUName() -> Ptr;
    LLVMGetInstructionOpcode(a: Ptr) -> c_uint;
    LLVMGetIntTypeWidth(a: Ptr) -> c_uint;
    LLVMGetNamedFunction(a: Ptr, b: Ptr) -> Ptr;
    LLVMGetParams(a: Ptr, b: Ptr);
    LLVMGetReturnType(a: Ptr) -> Ptr;
    LLVMGetTargetFromTriple(a: Ptr, b: Ptr, c: Ptr) -> c_int;
    LLVMGetTypeKind(a: Ptr) -> c_uint;
    LLVMGetUndef(a: Ptr) -> Ptr;
    LLVMGetValueKind(a: Ptr) -> c_uint;
    LLVMGetValueName2(a: Ptr, b: Ptr) -> Ptr;
    LLVMGetVectorSize(a: Ptr) -> c_uint;
    LLVMGlobalGetValueType(a: Ptr) -> Ptr;
    LLVMInt16TypeInContext(a: Ptr) -> Ptr;
    LLVMInt32TypeInContext(a: Ptr) -> Ptr;
    LLVMInt64TypeInContext(a: Ptr) -> Ptr;
    LLVMInt8TypeInContext(a: Ptr) -> Ptr;
    LLVMIntTypeInContext(a: Ptr, b: c_uint) -> Ptr;
    LLVMIsABasicBlock(a: Ptr) -> Ptr;
    LLVMIsAConstantArray(a: Ptr) -> Ptr;
    LLVMIsAConstantDataArray(a: Ptr) -> Ptr;
    LLVMIsAFunction(a: Ptr) -> Ptr;
    LLVMIsAInstruction(a: Ptr) -> Ptr;
    LLVMIsAMDNode(a: Ptr) -> Ptr;
    LLVMIsAMDString(a: Ptr) -> Ptr;
    LLVMIsConstant(a: Ptr) -> c_int;
    LLVMIsNull(a: Ptr) -> c_int;
    LLVMIsPoison(a: Ptr) -> c_int;
    LLVMIsUndef(a: Ptr) -> c_int;
    LLVMModuleCreateWithNameInContext(a: Ptr, b: Ptr) -> Ptr;
    LLVMOrcCreateLLJIT(a: Ptr, b: Ptr) -> Ptr;
    LLVMOrcDisposeLLJIT(a: Ptr) -> Ptr;
    LLVMOrcLLJITAddObjectFile(a: Ptr, b: Ptr, c: Ptr) -> Ptr;
    LLVMOrcLLJITGetMainJITDylib(a: Ptr) -> Ptr;
    LLVMOrcLLJITLookup(a: Ptr, b: Ptr, c: Ptr) -> Ptr;
    LLVMPointerTypeInContext(a: Ptr, b: c_uint) -> Ptr;
    LLVMPositionBuilderAtEnd(a: Ptr, b: Ptr);
    LLVMPrintModuleToString(a: Ptr) -> Ptr;
    LLVMPrintTypeToString(a: Ptr) -> Ptr;
    LLVMPrintValueToString(a: Ptr) -> Ptr;
    LLVMSetAlignment(a: Ptr, b: c_uint);
    LLVMSetLinkage(a: Ptr, b: c_uint);
    LLVMSetValueName2(a: Ptr, b: Ptr, c: usize);
    LLVMTargetMachineEmitToMemoryBuffer(a: Ptr, b: Ptr, c: c_uint, d: Ptr, e: Ptr) -> c_int;
    LLVMTypeOf(a: Ptr) -> Ptr;
    LLVMVectorType(a: Ptr, b: c_uint) -> Ptr;
    LLVMVoidTypeInContext(a: Ptr) -> Ptr;
}
