//! The `llvm` backend: one fused loop of the widest vectors, from a libLLVM found at run time.

#![allow(unsafe_code)]

mod emit;
mod forward;
mod library;
mod link;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::{CodeModel, FileType, RelocMode, Target, TargetMachine};

use super::{Backend, Code, Compiler, Options, Provider};
use crate::codegen::body::Bodies;
use crate::codegen::jit;
use crate::engine::{Executable, Isa};
use crate::error::{Error, Result};
use crate::math::Real;

pub struct Llvm;

impl Provider for Llvm {
    fn start(&self, options: &Options) -> Result<String> {
        Ok(format!("LLVM {}, {}", library::load()?.version, options.isa.describe()))
    }
}

impl<T: Real> Compiler<T> for Llvm {
    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable<T>>> {
        let body = body(code, options.isa)?;
        let (entries, jit) = generate(&body, options.isa, |machine, module| {
            link::link(machine.write_to_memory_buffer(module, FileType::Object).map_err(failure)?, body.steps.len())
        })?;
        // SAFETY: the entries are the loops of `body`, and come with the JIT that holds them.
        Ok(unsafe { body.loops(entries, jit).into_executable(&code.program, options.isa) })
    }
}

#[cfg(feature = "cli")]
pub fn ir(code: &Code, options: &Options) -> Result<String> {
    generate(&body(code, options.isa)?, options.isa, |_, module| Ok(module.print_to_string().to_string()))
}

#[cfg(feature = "cli")]
pub fn assembly(code: &Code, options: &Options) -> Result<String> {
    generate(&body(code, options.isa)?, options.isa, |machine, module| {
        let text = machine.write_to_memory_buffer(module, FileType::Assembly).map_err(failure)?;
        Ok(String::from_utf8_lossy(text.as_slice()).trim_end_matches('\0').into())
    })
}

fn body(code: &Code, isa: &Isa) -> Result<Bodies> {
    let vectors = if jit::suits_four_vectors(&code.program, isa.vector_bytes) { 4 } else { 2 };
    Bodies::new(&code.program, isa, vectors, isa.vector_bytes)
}

fn failure(cause: impl ToString) -> Error {
    Backend::Llvm.failure(cause)
}

/// No IR pass runs: lowering has optimised the program, and the code generator does the rest.
fn generate<T>(body: &Bodies, isa: &Isa, finish: impl FnOnce(&TargetMachine, &Module) -> Result<T>) -> Result<T> {
    library::load()?;
    let context = Context::create();
    let module = emit::module(&context, body).map_err(failure)?;
    finish(&machine(isa)?, &module)
}

fn machine(isa: &Isa) -> Result<TargetMachine> {
    let host = || (TargetMachine::get_host_cpu_name().to_string(), TargetMachine::get_host_cpu_features().to_string());
    let (cpu, features) = match isa.name {
        _ if std::ptr::eq(isa, &Isa::all()[0]) => host(),
        "avx2" => ("x86-64-v3".into(), String::new()),
        "sse4.2" => ("x86-64-v2".into(), String::new()),
        _ => ("x86-64".into(), String::new()),
    };
    let triple = TargetMachine::get_default_triple();
    let target = Target::from_triple(&triple).map_err(failure)?;
    let machine = target.create_target_machine(
        &triple,
        &cpu,
        &features,
        OptimizationLevel::Less,
        RelocMode::PIC,
        CodeModel::Small,
    );
    machine.ok_or_else(|| failure(format!("no code generator for {cpu}")))
}
