//! Any body behind a true checksum is refused, or else runs on each backend, and its formulas give the same bits on each.

#![no_main]

use exprbench::ndarray::Array2;
use exprbench::{Backend, Element, Kernel, Result, SavedKernel};

const MAGIC_AND_VERSION: usize = 16;
const HEADER: usize = 24;

type Bits = Result<Array2<u64>>;

fn bits<T: Element + From<f32> + Into<f64>>(kernel: Result<Kernel<T>>) -> Bits {
    let kernel = kernel?;
    let sample = |(row, column)| T::from((3 * row + column) as f32 * 0.0371 - 2.0);
    let values = kernel.eval_all(Array2::from_shape_fn((37, kernel.variables().len()), sample))?;
    Ok(values.mapv(Into::<f64>::into).mapv(|value| if value.is_nan() { 1 } else { value.to_bits() }))
}

/// The shape of the program's results, whose values a forger chooses, and the bits of the formulas'.
fn run_as<T: Element + From<f32> + Into<f64>>(saved: &SavedKernel) -> (Result<(usize, usize)>, Bits) {
    let shape = bits(saved.build_as::<T>()).map(|bits| bits.dim());
    (shape, bits(saved.builder().and_then(|builder| builder.build_as::<T>())))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((header, body)) = bytes.split_at_checked(HEADER) else {
        return assert!(SavedKernel::from_bytes(bytes).is_err());
    };
    let seal = [body.len() as u32, crc32fast::hash(body)].map(u32::to_le_bytes);
    let file = [&header[..MAGIC_AND_VERSION], seal.as_flattened(), body].concat();
    let run = |backend| {
        let saved = SavedKernel::from_bytes(&file).ok()?.backend(backend).threads(1);
        Some(if saved.is_float64() { run_as::<f64>(&saved) } else { run_as::<f32>(&saved) })
    };
    let expected = run(Backend::Interpreter);
    for backend in [Backend::Ndarray, Backend::Direct].into_iter().filter(|backend| backend.start().is_ok()) {
        assert_eq!(run(backend), expected, "{backend}");
    }
});
