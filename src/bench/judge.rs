//! Decides whether a cell's output is right.

use std::cell::OnceCell;
use std::hash::Hasher;

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use rustc_hash::FxHasher;

use crate::program::Graph;
use crate::verify::{Expected, Hardware, Verifier};
use crate::{Backend, KernelBuilder, Result};

/// A NaN that no arithmetic makes. An output that still holds it was never written.
pub const SENTINEL: f32 = f32::from_bits(0x7fd5_a5a5);
/// How many samples the verifier checks: spread over the whole, and at the end.
const SPREAD: usize = 2048;
const TAIL: usize = 64;
/// The outputs in one digest.
const CHUNK_FLOATS: usize = 1 << 14;

/// A sample, and what each output should be there.
type Checked = (usize, Vec<Expected>);

pub struct Verdict {
    pub fault: Option<String>,
    pub max_error: f64,
    pub nan_share: f64,
    pub unjudged_share: f64,
}

pub struct Judge<'a> {
    inputs: ArrayView2<'a, f32>,
    graph: Graph,
    /// By [`Hardware`].
    expected: [OnceCell<Vec<Checked>>; 2],
    /// Of the interpreter's results, which would take as much memory as the output to keep.
    digests: OnceCell<Result<Vec<u64>>>,
    builder: KernelBuilder,
}

impl<'a> Judge<'a> {
    pub fn new(builder: KernelBuilder, inputs: ArrayView2<'a, f32>) -> Result<Self> {
        let graph = builder.lower(crate::math::Precision::F32)?.code.graph;
        Ok(Self { inputs, graph, expected: Default::default(), digests: OnceCell::new(), builder })
    }

    pub fn verdict(&self, backend: Backend, outputs: ArrayView2<f32>) -> Result<Verdict> {
        let mut verdict = self.verify(Hardware::of(backend), outputs);
        let unwritten = outputs
            .columns()
            .into_iter()
            .find_map(|column| column.iter().position(|x| x.to_bits() == SENTINEL.to_bits()));
        if let Some(sample) = unwritten {
            verdict.fault = Some(format!("sample {sample} was never written"));
        }
        if verdict.fault.is_none() && backend.kind().has_interpreters_bits() {
            verdict.fault = self.compare_bits(outputs)?;
        }
        Ok(verdict)
    }

    fn verify(&self, hardware: Hardware, outputs: ArrayView2<f32>) -> Verdict {
        let expected = self.expected[hardware as usize].get_or_init(|| {
            let (inputs, graph) = (self.inputs, &self.graph);
            let tail = inputs.nrows().saturating_sub(TAIL);
            // An odd step visits every lane of a vector.
            let samples: Vec<_> = (0..tail).step_by((tail / SPREAD) | 1).chain(tail..inputs.nrows()).collect();
            let verifier = Verifier { graph, precision: crate::math::Precision::F32, hardware, parameters: &[] };
            let expect = |sample| (sample, verifier.expect(|input| inputs[[sample, input]].into()));
            samples.into_par_iter().map(expect).collect()
        });
        let (mut fault, mut max_error) = (None, 0.0_f64);
        for (sample, row) in expected {
            for (output, (expected, &found)) in row.iter().zip(outputs.row(*sample)).enumerate() {
                let reference = expected.reference;
                let error = (f64::from(found) - reference).abs() / (1.0 + reference.abs());
                max_error = if error.is_finite() { max_error.max(error) } else { max_error };
                if fault.is_none() && !expected.allows(found) {
                    let which = if output > 0 { format!("derivative {output} of ") } else { String::new() };
                    fault = Some(format!("{which}sample {sample} is {found:?}, but should be {:?}", reference as f32));
                }
            }
        }
        let share = |counts: fn(&[Expected]) -> bool| {
            expected.iter().filter(|(_, row)| counts(row)).count() as f64 / expected.len() as f64
        };
        let nan_share = share(|row| row[0].reference.is_nan());
        Verdict {
            fault,
            max_error,
            nan_share,
            unjudged_share: share(|row| row.iter().any(Expected::is_ill_conditioned)),
        }
    }

    fn compare_bits(&self, outputs: ArrayView2<f32>) -> Result<Option<String>> {
        let rows = CHUNK_FLOATS.div_ceil(outputs.ncols());
        let digests = self.digests.get_or_init(|| {
            let interpreter = self.builder.clone().backend(Backend::Interpreter).build()?;
            let chunks: Vec<_> = self.inputs.axis_chunks_iter(Axis(0), rows).collect();
            chunks.into_par_iter().map(|chunk| Ok(digest(interpreter.eval_all(chunk)?.view()))).collect()
        });
        let mut pairs = outputs.axis_chunks_iter(Axis(0), rows).zip(digests.as_ref().map_err(Clone::clone)?);
        let differing = pairs.position(|(chunk, &expected)| digest(chunk) != expected);
        Ok(differing
            .map(|chunk| format!("its bits differ from the interpreter's, at or after sample {}", chunk * rows)))
    }
}

/// Any NaN equals any NaN.
fn digest(values: ArrayView2<f32>) -> u64 {
    let mut hasher = FxHasher::default();
    for column in values.columns() {
        column.iter().for_each(|value| hasher.write_u32(if value.is_nan() { u32::MAX } else { value.to_bits() }));
    }
    hasher.finish()
}
