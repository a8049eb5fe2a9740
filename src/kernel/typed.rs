//! Kernels for complex and integer arrays. They are compiled when a call first needs them, and see only floats.

use smallvec::SmallVec;

use super::arrays::floats_of;
use super::folds::SLAB;
use super::{Compiled, Element, Kernel};
use crate::engine::{self, Compilable, View, ViewMut};
use crate::error::{Error, Result};
use crate::math::Precision;
use crate::program::{Kind, Type};

/// One for each variable, and then for each parameter.
pub type Types = SmallVec<[Type; 16]>;

/// The inputs that a kernel was compiled for.
pub struct Signature {
    pub types: Types,
    /// The integer inputs that `&` or `|` takes for conditions, by position and name.
    pub conditions: Vec<(usize, String)>,
}

impl Signature {
    pub fn slots(&self) -> usize {
        self.types.iter().map(|held| held.slots()).sum()
    }

    pub fn is_plain(&self, precision: Precision) -> bool {
        self.conditions.is_empty() && self.types.iter().all(|held| held.slots() == 1 && !held.comes_as_bits(precision))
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
            Some(own) if types().eq(own.types.iter().copied()) => Ok(None),
            Some(_) => Err(Error::of_type("the arrays do not have the types that the kernel was compiled for")),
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

/// The floats that the arrays come as.
pub fn input_slots<'a>(inputs: &[View<'a>], precision: Precision) -> SmallVec<[View<'a>; 8]> {
    let mut slots = SmallVec::new();
    for input in inputs {
        match input.parts() {
            Some(parts) => slots.extend(parts),
            None => slots.push(input.bits().filter(|_| precision == Precision::F64).unwrap_or_else(|| input.clone())),
        }
    }
    slots
}

/// Where the outputs go, and the imaginary parts of complex arrays that get a real result.
pub fn output_slots<'a>(results: &'a mut [ViewMut], kinds: &[Kind]) -> Result<[SmallVec<[ViewMut<'a>; 4]>; 2]> {
    let (mut slots, mut unwritten) = (SmallVec::new(), SmallVec::new());
    let misfit = |what: &str| Error::of_type(format!("a result is {what}, but its array is not"));
    for (result, kind) in results.iter_mut().zip(kinds) {
        match (kind, result.dtype().is_complex()) {
            (Kind::Int32, _) => slots.push(result.wrapping().ok_or_else(|| misfit("int32"))?),
            (Kind::Int64, _) => slots.push(result.bits().ok_or_else(|| misfit("int64"))?),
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
