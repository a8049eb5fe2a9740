//! Arrays as NumPy may hand them over: every type at its extremes, in either byte order, unaligned, interleaved and
//! overlapping. The expected bytes come from plain casts and from the interpreter, one point at a time.

#![allow(unsafe_code)]

use exprbench::ndarray::{Array1, Dimension, indices};
use exprbench::{Backend, Dtype, Element, Kernel, View, ViewMut};
use half::f16;

use crate::support::{self, Dice, Guarded, same_bits};

/// The ends of every type's range, ties that each rounds differently, and values whose sine takes the slow path.
#[rustfmt::skip]
const EXTREMES: [f64; 24] = [
    0.0, 0.5, 0.999, 1.0, 1.5, 127.5, 128.0, 255.5, 256.0, 2_049.0, 32_767.5, 32_768.0, 65_519.9, 65_520.0, 65_536.0,
    16_777_217.0, 2_147_483_647.5, 4_294_967_296.0, 1.9e19, 3.5e38, 6e-8, 1e-320, f64::INFINITY, f64::NAN,
];

/// The `half` crate ignores the low 32 bits of a float64, and so takes a value just past a tie for the tie.
fn nearest_float16(value: f64) -> f16 {
    let (near, miss) = (f16::from_f64_const(value), |half: f16| (half.to_f64_const() - value).abs());
    let next = f16::from_bits(near.to_bits().wrapping_add(1));
    if miss(next) < miss(near) { next } else { near }
}

/// A type as NumPy describes it. Each part of a complex number is a float of this size.
#[derive(Clone, Copy, Debug)]
struct Format {
    letter: u8,
    bytes: usize,
    is_swapped: bool,
}

impl Format {
    fn real(dice: &mut Dice) -> Self {
        let letter = dice.pick(b"biuffff");
        let sizes: &[_] = match letter {
            b'b' => &[1],
            b'f' => &[2, 4, 4, 8, 8],
            _ => &[1, 2, 4, 8],
        };
        Self { letter, bytes: dice.pick(sizes), is_swapped: dice.below(5) == 0 }
    }

    fn complex(dice: &mut Dice) -> Self {
        Self { letter: b'c', bytes: dice.pick(&[4, 8]), is_swapped: dice.below(5) == 0 }
    }

    fn parts(self) -> usize {
        1 + usize::from(self.letter == b'c')
    }

    fn size(self) -> usize {
        self.bytes * self.parts()
    }

    fn load(self, memory: &[u8]) -> u64 {
        let bytes = memory[..self.bytes].iter();
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.is_swapped == cfg!(target_endian = "little") { bytes.fold(0, append) } else { bytes.rfold(0, append) }
    }

    fn store(self, bits: u64, memory: &mut [u8]) {
        memory[..self.bytes].copy_from_slice(&bits.to_le_bytes()[..self.bytes]);
        if self.is_swapped == cfg!(target_endian = "little") {
            memory[..self.bytes].reverse();
        }
    }

    /// The number rounded once, to float32 and to float64.
    fn decode(self, bits: u64) -> (f32, f64) {
        let unused = 64 - 8 * self.bytes;
        let whole = match (self.letter, self.bytes) {
            (b'b', _) => i128::from(bits != 0),
            (b'u', _) => bits.into(),
            (b'i', _) => ((bits << unused) as i64 >> unused).into(),
            (_, 2) => return (f16::from_bits(bits as u16).into(), f16::from_bits(bits as u16).into()),
            (_, 4) => return (f32::from_bits(bits as u32), f32::from_bits(bits as u32).into()),
            _ => return (f64::from_bits(bits) as f32, f64::from_bits(bits)),
        };
        (whole as f32, whole as f64)
    }

    /// As `as` would, which truncates and saturates.
    fn encode(self, value: f64) -> u64 {
        let count = 1_i128 << (8 * self.bytes);
        match (self.letter, self.bytes) {
            (b'b', _) => (value != 0.0).into(),
            (b'u', _) => (value as i128).clamp(0, count - 1) as u64,
            (b'i', _) => ((value as i128).clamp(-count / 2, count / 2 - 1) & (count - 1)) as u64,
            (_, 2) => nearest_float16(value).to_bits().into(),
            (_, 4) => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    fn random(self, dice: &mut Dice) -> u64 {
        let sign = dice.pick(&[1.0, -1.0]);
        match dice.below(8) {
            0 | 1 => self.encode(sign * dice.pick(&EXTREMES)),
            2 | 3 => dice.bits(),
            // As an integer, it rounds up in float32, but down by way of float64.
            4 => (1 << 60) + (1 << 36) + 1,
            _ => self.encode(sign * dice.below(30_000) as f64 / 97.0),
        }
    }
}

/// Where an array's numbers lie in one of a case's allocations.
#[derive(Clone, Debug)]
struct Array {
    format: Format,
    memory: usize,
    offset: usize,
    /// The length and the stride in bytes of each.
    axes: Vec<(usize, isize)>,
}

impl Array {
    /// The address of each part of the number for an index that it broadcasts to.
    fn places(&self, index: &[usize]) -> impl Iterator<Item = usize> + use<> {
        let steps = self.axes.iter().zip(index).map(|(&(len, stride), &at)| (at % len) as isize * stride);
        let (first, bytes) = (self.offset.strict_add_signed(steps.sum()), self.format.bytes);
        (0..self.format.parts()).map(move |part| first + part * bytes)
    }

    fn each_place(&self) -> impl Iterator<Item = usize> {
        let shape = Vec::from_iter(self.axes.iter().map(|&(len, _)| len));
        indices(shape).into_iter().flat_map(|index| self.places(index.slice()))
    }
}

/// Each allocation ends with its last number, so that a guard page or a sanitizer sees any access past it.
struct Case {
    /// Whether most arrays are whole columns, as generated code converts them in its loop.
    has_columns: bool,
    dice: Dice,
    shape: Vec<usize>,
    memories: Vec<Vec<u8>>,
}

impl Case {
    /// So many arrays that are interleaved, as the columns of a matrix are, in any order, direction and spacing.
    fn arrays(&mut self, count: usize, format: Format, shape: &[usize], memory: usize) -> Vec<Array> {
        let (dice, size) = (&mut self.dice, format.size());
        let is_plain = dice.below(if self.has_columns { 12 } else { 2 }) > 0;
        let mut order = Vec::from_iter((0..shape.len()).rev());
        let (mut offset, mut extent, mut pitch) = (0, count * size, count * size);
        if !is_plain {
            (1..order.len()).for_each(|last| order.swap(last, dice.below(last + 1)));
            offset = dice.pick(&[0, 0, 1, size]);
            (extent, pitch) = (extent + offset, pitch + dice.pick(&[0, 0, 0, 1, size, 3 * size]));
        }
        let mut axes = vec![(0, 0); shape.len()];
        for axis in order {
            let (reach, is_reversed) = (pitch * (shape[axis] - 1), !is_plain && dice.below(4) == 0);
            axes[axis] = (shape[axis], if is_reversed { -(pitch as isize) } else { pitch as isize });
            offset += if is_reversed { reach } else { 0 };
            extent += reach;
            pitch *= shape[axis] + usize::from(!is_plain && dice.below(4) == 0);
        }
        self.memories.resize(self.memories.len().max(memory + 1), Vec::new());
        let bytes = &mut self.memories[memory];
        bytes.resize(extent.max(bytes.len()), 0x55);
        bytes.shrink_to_fit();
        (0..count).map(|column| Array { format, memory, offset: offset + column * size, axes: axes.clone() }).collect()
    }

    fn inputs(&mut self, count: usize, format: Format) -> Vec<Array> {
        let shape = Vec::from_iter(self.shape.iter().map(|&len| self.dice.pick(&[1, len, len, len])));
        let shape = if self.has_columns && self.dice.below(12) > 0 { self.shape.clone() } else { shape };
        let arrays = self.arrays(count, format, &shape, self.memories.len());
        for array in &arrays {
            let memory = &mut self.memories[array.memory];
            array.each_place().for_each(|place| format.store(format.random(&mut self.dice), &mut memory[place..]));
        }
        arrays
    }

    /// One that is new, or is this input, or lies anywhere across it.
    fn output(&mut self, format: Format, input: &Array) -> Array {
        let shape = self.shape.clone();
        let fits = input.format.parts() == format.parts() && input.axes.iter().map(|axis| &axis.0).eq(&shape);
        match self.dice.below(6) {
            0 | 1 if fits => input.clone(),
            2 => self.arrays(1, format, &shape, input.memory).remove(0),
            _ => self.arrays(1, format, &shape, self.memories.len()).remove(0),
        }
    }
}

/// Formulas in `x`, `y`, `z` and `w`, and the same results in their real parts, of which `x` and `y` have two if complex.
const REAL: [&str; 3] = ["x", "x*0.5 - y/2.5 + sin(z*1.5)", "z*0.5 > w*0.5"];
const COMPLEX: [&str; 3] = ["conj(x) - y", "im(x)*(z*0.5)", "y"];
const IN_PARTS: [&str; 6] = ["x - y", "-xi - yi", "xi*(z*0.5)", "0", "y", "yi"];

fn kernel<T: Element>(formulas: &[&str], variables: &str, backend: Backend) -> Kernel<T> {
    let builder = Kernel::builder().variables(variables.split(' ')).backend(backend);
    formulas.iter().fold(builder, |builder, &formula| builder.formula(formula)).build_as().unwrap()
}

fn check_case<T: Element + Copy + Default + Into<f64>>(
    seed: u64,
    backends: &[Backend],
    has_columns: bool,
    round: fn((f32, f64)) -> T,
) {
    let mut dice = Dice::new(seed);
    let (is_complex, backend, room) = (dice.below(3) == 0, dice.pick(backends), dice.pick(&[70, 300, 300, 7_000]));
    let shape = Some(dice.shape(room)).filter(|shape| !shape.is_empty()).unwrap_or(vec![room]);
    let mut case = Case { has_columns, dice, shape, memories: Vec::new() };

    let mut inputs = Vec::new();
    while inputs.len() < 4 {
        let (format, end) = match is_complex && inputs.len() < 2 {
            true => (Format::complex(&mut case.dice), 2),
            false => (Format::real(&mut case.dice), 4),
        };
        let count = case.dice.pick(&[1, 1, 1, 2, 3, 4]).min(end - inputs.len());
        inputs.extend(case.inputs(count, format));
    }
    let formats =
        [0; 3].map(|_| if is_complex { Format::complex(&mut case.dice) } else { Format::real(&mut case.dice) });
    let (sharer, shared) = (case.dice.below(3), case.dice.below(4));
    let outputs = [0, 1, 2].map(|output| match output == sharer {
        true => case.output(formats[output], &inputs[shared]),
        false => case.arrays(1, formats[output], &case.shape.clone(), case.memories.len()).remove(0),
    });
    let context = format!("seed {seed} on {backend}: {inputs:?} to {outputs:?}");

    let (tested, reference) = match is_complex {
        true => {
            (kernel::<T>(&COMPLEX, "x y z w", backend), kernel::<T>(&IN_PARTS, "x xi y yi z w", Backend::Interpreter))
        }
        false => (kernel(&REAL, "x y z w", backend), kernel(&REAL, "x y z w", Backend::Interpreter)),
    };
    let (before, mut after) = (case.memories.clone(), case.memories);
    let mut guarded = Vec::from_iter(after.iter().filter(|_| has_columns).map(|memory| Guarded::new(memory, true)));
    let starts = match has_columns {
        true => Vec::from_iter(guarded.iter_mut().map(Guarded::start)),
        false => Vec::from_iter(after.iter_mut().map(|memory| memory.as_mut_ptr())),
    };
    let view = |Array { format, memory, offset, axes }: &Array| {
        let dtype = Dtype::from_numpy(format.letter, format.size(), format.is_swapped).unwrap();
        // SAFETY: the allocation holds the array, and nothing but the call uses it meanwhile.
        unsafe { View::from_raw_parts(starts[*memory].add(*offset), dtype, axes.iter().copied()) }
    };
    let may_overlap = outputs[sharer].memory == inputs[shared].memory;
    // SAFETY: as above, and any overlap is declared.
    let mut views = outputs.each_ref().map(|output| unsafe { ViewMut::from_view(view(output), may_overlap) });
    tested.broadcast(&Vec::from_iter(inputs.iter().map(view))).unwrap().eval_into(&mut views).unwrap();
    after.iter_mut().zip(guarded).for_each(|(memory, guarded)| *memory = guarded.to_vec());

    let (mut point, mut results, mut expected) =
        (Vec::new(), vec![T::default(); reference.outputs().len()], before.clone());
    for index in indices(case.shape) {
        point.clear();
        for input @ Array { format, memory, .. } in &inputs {
            let numbers = input.places(index.slice()).map(|place| format.load(&before[*memory][place..]));
            point.extend(numbers.map(|bits| round(format.decode(bits))));
        }
        reference.eval_point_into(&point, &mut results).unwrap();
        let places = outputs.iter().flat_map(|output| output.places(index.slice()).map(move |place| (output, place)));
        for ((Array { format, memory, .. }, place), &result) in places.zip(&results) {
            let (found, wanted) = (format.load(&after[*memory][place..]), format.encode(result.into()));
            let are_nans = format.decode(found).1.is_nan() && same_bits(format.decode(wanted).1, f64::NAN);
            assert!(found == wanted || are_nans, "{found:#x} is not {wanted:#x} at {index:?}, {context}");
            format.store(found, &mut expected[*memory][place..]);
        }
    }
    assert!(after == expected, "a byte outside the outputs changed, {context}");
}

#[test]
fn every_type_is_read_and_written_exactly_in_any_place() {
    let backends = support::cpu_backends();
    for seed in 0..600 {
        check_case::<f32>(2 * seed, &backends, false, |(single, _)| single);
        check_case::<f64>(2 * seed + 1, &backends, false, |(_, double)| double);
    }
}

#[test]
fn columns_of_every_type_are_converted_in_the_loop_without_touching_a_guard_page() {
    if support::available(Backend::Direct) {
        for seed in 0..400 {
            check_case::<f32>(2 * seed, &[Backend::Direct], true, |(single, _)| single);
            check_case::<f64>(2 * seed + 1, &[Backend::Direct], true, |(_, double)| double);
        }
    }
}

#[test]
fn narrow_columns_keep_their_bits_while_auto_moves_to_other_code() {
    let band = Vec::from_iter((0..3_001_u32).map(|k| (k * 22) as u16));
    let build = |backend| kernel::<f64>(&["sin(1e30*(x > 65000.5) + x*k) > 0.25"], "x k", backend);
    let mask = |kernel: &Kernel<f64>, len: usize| {
        let (mut mask, inputs) = (Array1::from_elem(len, false), [band[..len].into(), (&0.5).into()]);
        kernel.broadcast(&inputs).unwrap().eval_into(&mut [(&mut mask).into()]).unwrap();
        mask
    };
    let (expected, auto) = (mask(&build(Backend::Interpreter), band.len()), build(Backend::Auto));
    for len in (2_900..=band.len()).chain(1..70) {
        assert!(mask(&auto, len).iter().eq(expected.iter().take(len)), "{len}");
    }
}

#[test]
fn outputs_that_share_memory_are_written_in_order() {
    let kernel = kernel::<f64>(&["x + 1", "x + 2"], "x", Backend::Auto);
    let mut numbers = Vec::from_iter((0..5_000).map(f64::from));
    let start = numbers.as_mut_ptr();
    // SAFETY: the vector holds the array, nothing else uses it during the call, and the overlap is declared.
    let (input, mut outputs) = unsafe {
        let view = View::from_raw_parts(start.cast(), Dtype::of::<f64>(), [(5_000, 8)].into_iter());
        (view.clone(), [0; 2].map(|_| ViewMut::from_view(view.clone(), true)))
    };
    kernel.broadcast(&[input]).unwrap().eval_into(&mut outputs).unwrap();
    assert!(numbers.into_iter().eq((2..5_002).map(f64::from)));
}
