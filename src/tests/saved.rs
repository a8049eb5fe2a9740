//! Saved kernels: the round trip, and files that no release would write.

use proptest::prelude::*;
use proptest::sample::Index;

use super::support::cpu_backends;
use super::trees;
use crate::kernel::format::{self, Contents};
use crate::{Backend, Element, ErrorKind, Kernel, KernelBuilder, Result, SavedKernel};

fn describe(first: &str, second: &str) -> KernelBuilder {
    let builder = Kernel::builder().define("w", first).named("first", "w").formula(format!("w + ({second})"));
    builder.variables(["z", "x", "y"]).parameters(["a", "b"]).parameter_values([0.1, -2.5]).gradient(["x", "a"])
}

/// With one NaN for all.
fn bits<T: Element>(kernel: &Kernel<T>) -> Result<Vec<u64>> {
    let sample = |(row, column)| T::nearest((3 * row + column) as f64 * 0.0371 - 2.0);
    let values = kernel.eval_all(ndarray::Array2::from_shape_fn((37, kernel.variables().len()), sample))?;
    Ok(values
        .iter()
        .map(|&value| value.into())
        .map(|value: f64| if value.is_nan() { 1 } else { value.to_bits() })
        .collect())
}

/// As another release would see it.
fn without_shortcut(bytes: &[u8]) -> Vec<u8> {
    let Contents { description, values, extension, shortcut } = format::read(bytes).unwrap();
    assert!(shortcut.is_some());
    format::write(&description, &values, &extension, None).unwrap()
}

fn survives_saving<T: Element>(builder: &KernelBuilder, backends: &[Backend]) {
    let kernel = builder.build_as::<T>().unwrap();
    let (bytes, expected) = (kernel.to_bytes().unwrap(), bits(&kernel).unwrap());
    for file in [&bytes, &without_shortcut(&bytes)] {
        for &backend in backends {
            let loaded = SavedKernel::from_bytes(file).unwrap().backend(backend).build_as::<T>().unwrap();
            assert_eq!(bits(&loaded).unwrap(), expected, "{backend}");
            assert_eq!((loaded.variables(), loaded.outputs()), (kernel.variables(), kernel.outputs()));
            assert_eq!(loaded.to_bytes().unwrap(), bytes);
        }
    }
}

fn example() -> Vec<u8> {
    describe("sin(a*b)*x**3 + gamma(y)", "where(z > b, z % y, pi**x)").build().unwrap().to_bytes().unwrap()
}

proptest! {
    #![proptest_config(trees::seeded(300))]

    #[test]
    fn a_random_kernel_loads_with_its_bits(first in trees::formula(), second in trees::formula()) {
        survives_saving::<f32>(&describe(&first, &second), &[Backend::Auto]);
        survives_saving::<f64>(&describe(&first, &second), &[Backend::Auto]);
    }
}

proptest! {
    #![proptest_config(trees::seeded(10_000))]

    #[test]
    fn no_forged_file_makes_a_backend_panic(edits in prop::collection::vec((any::<Index>(), 0..80_u8), 1..3)) {
        static EXAMPLE: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| {
            describe("sin(a*b)*x**3", "where(z > b, z % y, pi**x)").build().unwrap().to_bytes().unwrap()
        });
        let mut body = format::unsealed(&EXAMPLE).unwrap().1.to_vec();
        edits.into_iter().for_each(|(place, byte)| *place.get_mut(&mut body) = byte);
        let run = |backend| bits(&SavedKernel::from_bytes(&format::sealed(2, &body))?.backend(backend).build_as::<f32>()?);
        let expected = run(Backend::Interpreter).map(|bits| bits.len());
        for backend in [Backend::Ndarray, Backend::Direct].into_iter().filter(|backend| backend.start().is_ok()) {
            prop_assert_eq!(&run(backend).map(|bits| bits.len()), &expected);
        }
    }
}

#[test]
fn a_constant_that_the_precision_cannot_hold_is_refused() {
    let bytes = Kernel::new("x + 0.1").unwrap().to_bytes().unwrap();
    let mut body = format::unsealed(&bytes).unwrap().1.to_vec();
    let place = body.windows(8).position(|bytes| bytes == f64::from(0.1_f32).to_le_bytes()).unwrap();
    body[place..][..8].copy_from_slice(&0.1_f64.to_le_bytes());
    let error = Kernel::<f32>::from_bytes(&format::sealed(2, &body)).unwrap_err();
    assert!(error.to_string().contains("its program is not valid"), "{error}");
}

#[test]
fn every_cpu_backend_loads_the_same_bits() {
    let builder = describe("exp(-a*x)*sin(b*y) + z**2.5", "hypot(x, a*b) % 0.7");
    survives_saving::<f32>(&builder, &cpu_backends());
    survives_saving::<f64>(&builder, &cpu_backends());
}

#[test]
fn every_cut_and_every_changed_byte_is_refused() {
    let bytes = example();
    let problem = |bytes: &[u8]| match Kernel::<f32>::from_bytes(bytes).unwrap_err().kind() {
        ErrorKind::Unreadable { problem } => problem.clone(),
        other => panic!("{other}"),
    };
    for position in 0..bytes.len() {
        assert!(problem(&bytes[..position]).contains("cut short"));
        let mut edited = bytes.clone();
        edited[position] ^= 0x10;
        let expected = match position {
            0..12 => "not a saved kernel",
            12..16 => "format version",
            16..20 => "",
            _ => "checksum",
        };
        assert!(problem(&edited).contains(expected), "{position}");
    }
    assert!(problem(&[&bytes[..], b"\n"].concat()).contains("edited"));
    let too_large = Kernel::<f32>::from_bytes(&vec![0; (256 << 20) + 1]).unwrap_err();
    assert!(matches!(too_large.kind(), ErrorKind::Limit { .. }));
}

#[test]
fn a_call_saves_its_values_and_a_kernel_need_have_none() {
    let kernel =
        Kernel::builder().function("twice", ["u"], "2*u").formula("twice(k)*e").variables(["e"]).parameters(["k"]);
    let kernel = kernel.build().unwrap();
    let load = |bytes: Result<Vec<u8>>| Kernel::<f32>::from_bytes(&bytes.unwrap()).unwrap();
    assert!(load(kernel.to_bytes()).eval_point(&[5.0]).is_err());
    assert_eq!(load(kernel.with_parameters(&[3.0]).to_bytes()).eval_point(&[5.0]), Ok(30.0));
    assert!(load(kernel.with_parameters(&[f32::NAN]).to_bytes()).parameter_values()[0].is_nan());
    assert!(
        Kernel::<f64>::from_bytes(&kernel.to_bytes().unwrap()).unwrap_err().to_string().contains("saved in float32")
    );
}
