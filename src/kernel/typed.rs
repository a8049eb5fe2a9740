//! Kernels for complex and integer arrays. They are compiled when a call first needs them, and see only floats.

use smallvec::SmallVec;

use super::arrays::floats_of;
use super::call::check_count;
use super::folds::SLAB;
use super::{Compiled, Element, Kernel};
use crate::engine::{self, Compilable, Dtype, View, ViewMut};
use crate::error::{Error, Result};
use crate::math::Precision;
use crate::program::{Kind, Type, nodes};

/// One for each variable, and then for each parameter.
pub type Types = SmallVec<[Type; 16]>;

/// The inputs that a kernel was compiled for.
pub struct Signature {
    pub types: Types,
    /// For each input, whether its lanes hold the bits of its integers.
    pub is_raw: Vec<bool>,
    /// The integer inputs that `&` or `|` takes for conditions, by position and name.
    pub conditions: Vec<(usize, String)>,
    pub declared: Option<Declared>,
}

/// The types of a list of nodes.
pub struct Declared {
    /// An input that has the kernel's own float takes any real array, and has none here.
    pub inputs: Vec<Option<Dtype>>,
    pub results: Vec<Dtype>,
}

impl Signature {
    pub fn new(types: Types, precision: Precision) -> Self {
        let is_raw = types.iter().map(|held| held.comes_as_bits(precision)).collect();
        Self { types, is_raw, conditions: Vec::new(), declared: None }
    }

    pub fn declared(inputs: &[nodes::Type], declared: Declared) -> Self {
        let types = inputs.iter().map(|&dtype| Dtype::from(dtype).held()).collect();
        let is_raw = inputs.iter().map(|dtype| dtype.is_integer()).collect();
        Self { types, is_raw, conditions: Vec::new(), declared: Some(declared) }
    }

    /// `parameters` counts the floats that follow the arrays.
    #[inline]
    fn check(&self, inputs: &[View], parameters: usize) -> Result<()> {
        check_count("inputs", self.types.len(), inputs.len() + parameters)?;
        let Some(Declared { inputs: declared, .. }) = &self.declared else {
            let is_same = inputs.iter().zip(&self.types).all(|(input, &held)| input.dtype().held() == held);
            return if is_same { Ok(()) } else { Err(Error::of_type("the kernel was compiled for other types")) };
        };
        for (position, (input, &expected)) in inputs.iter().map(View::dtype).zip(declared).enumerate() {
            if expected.map_or(input.is_complex(), |expected| input.in_native_order() != expected) {
                let expected = expected.map_or("real".into(), |dtype| nodes::Type::from(dtype).to_string());
                let found = nodes::Type::from(input);
                return Err(Error::of_type(format!("input {position} is {found}, but its node is {expected}")));
            }
        }
        Ok(())
    }

    pub fn slots(&self) -> usize {
        self.types.iter().map(|held| held.slots()).sum()
    }

    pub fn is_plain(&self) -> bool {
        self.conditions.is_empty() && self.slots() == self.types.len() && !self.is_raw.contains(&true)
    }

    /// Where an integer is neither 0 nor 1, its truth and its bits give two answers.
    pub fn check_conditions(&self, inputs: &[View]) -> Result<()> {
        for (position, name) in &self.conditions {
            let input = &inputs[*position];
            for part in engine::slabs(&Vec::from_iter(input.shape()), SLAB).map(|slab| input.window(&slab)) {
                let floats = floats_of(part.clone(), &Vec::from_iter(part.shape()))?;
                if floats.iter().fold(true, |all, &value| all & ((value == 0.0) | (value == 1.0))) {
                    continue;
                }
                let problem = format!("`{name}` has integers other than 0 and 1, but is taken for a condition");
                return Err(Error::usage(problem)
                    .with_hint(format!("write `({name} != 0)`, or for its bits `({name} & 1) != 0`")));
            }
        }
        Ok(())
    }
}

impl<T: Element> Kernel<T> {
    /// The kernel whose variables are the floats that inputs of these types come as. It has no parameters.
    #[cfg(feature = "cli")]
    pub(crate) fn for_types(&self, types: &[Type]) -> Result<Self> {
        self.0.for_types(&types.into())
    }
}

impl<T: Element> Compiled<T> {
    /// None if it serves these arrays itself. `parameters` counts the floats that follow them.
    #[inline]
    pub(super) fn for_inputs(&self, inputs: &[View], parameters: usize) -> Result<Option<Kernel<T>>> {
        let types = || inputs.iter().map(|input| input.dtype().held());
        let matters = |held: Type| {
            held != Type::Real
                && (held == Type::Complex || held.comes_as_bits(T::PRECISION) || self.names.has_bit_operations)
        };
        match &self.signature {
            Some(own) => own.check(inputs, parameters).map(|()| None),
            None if types().any(matters) => {
                self.for_types(&types().chain(std::iter::repeat_n(Type::Real, parameters)).collect()).map(Some)
            }
            None => Ok(None),
        }
    }

    fn for_types(&self, types: &Types) -> Result<Kernel<T>> {
        self.typed.get(types, || {
            let builder = self.recipe.origin.builder(&self.names)?.parameter_values([]);
            let lowered = builder.lower_typed(T::PRECISION, types)?;
            builder.backend(self.backend).threads(self.threads).compile(lowered, &self.options())
        })
    }
}

/// The lanes that the arrays come as.
pub fn input_slots<'a>(inputs: &[View<'a>], signature: Option<&Signature>) -> SmallVec<[View<'a>; 8]> {
    let (mut slots, is_raw) = (SmallVec::new(), |position: usize| signature.is_some_and(|own| own.is_raw[position]));
    for (position, input) in inputs.iter().enumerate() {
        match input.parts() {
            Some(parts) => slots.extend(parts),
            None if is_raw(position) => slots.push(input.raw().expect("the signature was checked")),
            None => slots.push(input.clone()),
        }
    }
    slots
}

/// Where the outputs go, and the imaginary parts of complex arrays that get a real result.
pub fn output_slots<'a>(
    results: &'a mut [ViewMut],
    kinds: &[Kind],
    dtypes: impl Iterator<Item = Dtype>,
) -> Result<[SmallVec<[ViewMut<'a>; 4]>; 2]> {
    let (mut slots, mut unwritten) = (SmallVec::new(), SmallVec::new());
    let misfit = |what: &str| Error::of_type(format!("a result is {what}, but its array is not"));
    for ((result, kind), dtype) in results.iter_mut().zip(kinds).zip(dtypes) {
        match (kind, result.dtype().is_complex()) {
            (Kind::Integer, _) if result.dtype().in_native_order() == dtype => slots.extend(result.raw()),
            (Kind::Integer, _) => return Err(misfit(&nodes::Type::from(dtype).to_string())),
            (Kind::Int32, _) => slots.push(result.wrapping().ok_or_else(|| misfit("int32"))?),
            (Kind::Int64, _) => {
                slots.push(result.raw().filter(|own| own.dtype().bytes() == 8).ok_or_else(|| misfit("int64"))?)
            }
            (Kind::Complex, false) => {
                let hint = "call `eval_complex` or `sum_complex`, or take `re`, `im` or `abs` in the formula";
                return Err(misfit("complex").with_hint(hint.to_owned()));
            }
            (_, false) => slots.push(result.lend()),
            (_, true) => {
                let [real, imaginary] = result.parts().expect("it is complex");
                slots.push(real);
                if *kind == Kind::Complex { &mut slots } else { &mut unwritten }.push(imaginary);
            }
        }
    }
    Ok([slots, unwritten])
}
