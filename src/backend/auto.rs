//! The `auto` backend: `ndarray` at first, and LLVM once compiling would have paid for itself.
//!
//! Cranelift is no step on the way: past a few hundred samples, its 128-bit loop is slower than `ndarray`.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::blockwise::Passes;
use super::cpu::Driver;
use super::{Backend, Batch, Code, Compiler, Engine, Evaluable, Executable, Isa, Options};
use crate::error::Result;
use crate::program::{Graph, Program};

// Rough figures in nanoseconds, as on the ten equations. Erring by a factor of two costs little.
const COMPILE_FIXED: f64 = 5e6;
const COMPILE_PER_COST: f64 = 1e5;
const SAVED_PER_OP_AND_VECTOR: f64 = 0.6;
const SAVED_PER_OP_AND_CALL: f64 = 8.0;

pub struct Auto;

impl Engine for Auto {
    fn start(&self, options: &Options) -> Result<String> {
        Ok(match Backend::Llvm.engine().and_then(|llvm| llvm.start(options)) {
            Ok(_) => "ndarray, then llvm once that pays".into(),
            Err(_) => "ndarray, as llvm is unavailable".into(),
        })
    }
}

impl<T: Evaluable> Compiler<T> for Auto {
    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable<T>>> {
        let (program, isa) = (code.program.clone(), options.isa);
        let ops = program.ops().count().max(1) as f64;
        let compile_time = COMPILE_FIXED + COMPILE_PER_COST * program.cost() as f64;
        Ok(Box::new(Tiered {
            first: Passes::driver(&program, isa),
            second: OnceLock::new(),
            break_even: (compile_time / (ops * SAVED_PER_OP_AND_VECTOR) * isa.lanes(T::PRECISION) as f64) as u64,
            samples_seen: 0.into(),
            tried: (program.cost() > 2_000).into(),
            program,
            isa,
        }))
    }
}

pub struct Tiered<T: Evaluable> {
    first: Driver<Passes<T>>,
    second: OnceLock<Box<dyn Executable<T>>>,
    /// The samples after which the JIT would have saved its compile time.
    break_even: u64,
    samples_seen: AtomicU64,
    /// From the start, for a program that would gain nothing.
    tried: AtomicBool,
    program: std::sync::Arc<Program>,
    isa: &'static Isa,
}

impl<T: Evaluable> Tiered<T> {
    /// One caller compiles, while the others go on with the first tier. A refusal is final.
    fn promote_if_due(&self, samples: usize) {
        let call = (SAVED_PER_OP_AND_CALL / SAVED_PER_OP_AND_VECTOR) as usize * self.isa.lanes(T::PRECISION);
        let in_hand = samples as u64 + call as u64;
        let seen = self.samples_seen.fetch_add(in_hand, Relaxed).saturating_add(in_hand);
        if seen >= self.break_even && !self.tried.swap(true, Relaxed) {
            let code = Code { graph: Graph::default(), program: self.program.clone() };
            let options = Options { isa: self.isa, adapter: None };
            if let Ok(compiled) = T::compiler(Backend::Llvm).and_then(|llvm| llvm.compile(&code, &options)) {
                self.second.get_or_init(|| compiled);
            }
        }
    }
}

impl<T: Evaluable> Executable<T> for Tiered<T> {
    fn run(&self, batch: &Batch<T>, threads: usize) -> Result<()> {
        if !self.tried.load(Relaxed) {
            self.promote_if_due(batch.len());
        }
        match self.second.get() {
            Some(compiled) => compiled.run(batch, threads),
            None => self.first.run(batch, threads),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::any::Any;

    use super::*;
    use crate::Kernel;
    use crate::tests::support::available;

    fn is_compiled(kernel: &Kernel) -> bool {
        let executable: &dyn Any = kernel.executable();
        executable.downcast_ref::<Tiered<f32>>().unwrap().second.get().is_some()
    }

    #[test]
    fn moves_to_the_jit_only_after_enough_work_and_keeps_the_bits() {
        let kernel = Kernel::new("sin(x)*exp(x) + x**2/(1 + x) - 3*x").unwrap();
        let x: Vec<f32> = (0..100_000).map(|i| i as f32 * 1e-4).collect();
        let before = kernel.eval([&x]).unwrap();
        assert!(!is_compiled(&kernel));
        for _ in 0..400 {
            assert_eq!(kernel.eval([&x]).unwrap(), before);
        }
        assert_eq!(is_compiled(&kernel), available(Backend::Llvm));
    }
}
