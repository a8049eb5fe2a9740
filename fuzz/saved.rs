//! Any body behind a true checksum is refused, or else runs to the same bits on each backend.

#![no_main]

use exprbench::ndarray::Array2;
use exprbench::{Backend, Element, Result, SavedKernel};

const MAGIC_AND_VERSION: usize = 16;
const HEADER: usize = 24;

fn bits<T: Element + From<f32> + Into<f64>>(saved: SavedKernel) -> Result<Array2<u64>> {
    let kernel = saved.build_as::<T>()?;
    let sample = |(row, column)| T::from((3 * row + column) as f32 * 0.0371 - 2.0);
    let values = kernel.eval_all(Array2::from_shape_fn((37, kernel.variables().len()), sample))?;
    Ok(values.mapv(Into::<f64>::into).mapv(|value| if value.is_nan() { 1 } else { value.to_bits() }))
}

fn run(file: &[u8], backend: Backend) -> Result<Array2<u64>> {
    let saved = SavedKernel::from_bytes(file)?.backend(backend).threads(1);
    if saved.is_float64() { bits::<f64>(saved) } else { bits::<f32>(saved) }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((header, body)) = bytes.split_at_checked(HEADER) else {
        return assert!(SavedKernel::from_bytes(bytes).is_err());
    };
    let seal = [body.len() as u32, crc32fast::hash(body)].map(u32::to_le_bytes);
    let file = [&header[..MAGIC_AND_VERSION], seal.as_flattened(), body].concat();
    let expected = run(&file, Backend::Interpreter);
    for backend in [Backend::Ndarray, Backend::Direct].into_iter().filter(|backend| backend.start().is_ok()) {
        assert_eq!(run(&file, backend), expected, "{backend}");
    }
});
