//! How a model's parameters enter its graph: linearly, through angles, or in terms that are alike.
//!
//! All of it concerns the first output, and at most 64 first parameters, which are the free ones of a fit.

use std::hash::BuildHasher;
use std::ops::{BitAnd, BitOr, Not};

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use super::{Graph, Term};
use crate::function::Function::{self, *};
use crate::list::Id;

/// A set of numbers below 64. It iterates in ascending order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Set(u64);

impl Set {
    pub const NONE: Self = Self(0);

    /// It is empty for a number from 64 up.
    pub fn only(member: usize) -> Self {
        Self(if member < 64 { 1 << member } else { 0 })
    }

    pub fn has(self, member: usize) -> bool {
        self.meets(Self::only(member))
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Orders sets so that one with a lower member is the greater.
    pub fn precedence(self) -> u64 {
        self.0.reverse_bits()
    }
}

impl Iterator for Set {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let first = (self.0 != 0).then(|| self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        first
    }
}

impl FromIterator<usize> for Set {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        members.into_iter().map(Self::only).fold(Self::NONE, Self::bitor)
    }
}

impl BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for Set {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

/// The leaves that a term depends on.
#[derive(Clone, Copy, Default)]
pub struct Sources {
    pub parameters: Set,
    /// Any later ones count as the last that a set can hold.
    pub inputs: Set,
}

impl Graph {
    /// For each output.
    pub fn sources(&self) -> Vec<Sources> {
        let all = self.sources_through(|_, arguments| Some(arguments));
        self.outputs.iter().map(|output| all[output.index()]).collect()
    }

    /// The parameters that have an effect other than through the angle of a sine, a cosine or a tangent.
    pub fn parameters_outside_angles(&self) -> Set {
        // A complex exponential also shows its angle to a guard for zero, and to the terms that carry its slopes.
        let counted = |function, [x, y, z]: [Id<Term>; 3]| match (function, self.terms[x.index()]) {
            (Where, Term::Apply(Equal, _)) => Some([z; 3]),
            (Along, _) => Some([x; 3]),
            _ => (!is_circular(function)).then_some([x, y, z]),
        };
        self.sources_through(counted)[self.outputs[0].index()].parameters
    }

    /// The parameters in the argument of any function that oscillates.
    pub fn oscillating_parameters(&self) -> Set {
        let sources = self.sources_through(|_, arguments| Some(arguments));
        let oscillates =
            |function| is_circular(function) || matches!(function, Sinc | Mod | BesselJ0 | BesselJ1 | BesselJ);
        let own = |term: &Term| match *term {
            Term::Apply(function, arguments) if oscillates(function) => {
                arguments.map(|id| sources[id.index()].parameters)
            }
            _ => [Set::NONE; 3],
        };
        self.first_terms().iter().flat_map(own).flatten().collect()
    }

    /// The argument of each sine, cosine and tangent that has one of these parameters, as a graph of its own.
    pub fn angles(&self, parameters: Set) -> Vec<Self> {
        let sources = self.sources_through(|_, arguments| Some(arguments));
        let mut angles = Vec::from_iter(self.first_terms().iter().filter_map(|term| match *term {
            Term::Apply(function, [angle, ..]) if is_circular(function) => Some(angle.index()),
            _ => None,
        }));
        angles.retain(|&angle| sources[angle].parameters.meets(parameters));
        angles.sort_unstable();
        angles.dedup();
        angles.into_iter().map(|angle| self.part(Id::new(angle))).collect()
    }

    /// The graph of one term, with nothing that it does not need.
    pub fn part(&self, output: Id<Term>) -> Self {
        let mut is_needed = vec![false; output.index() + 1];
        is_needed[output.index()] = true;
        for index in (0..is_needed.len()).rev() {
            if let (true, Term::Apply(_, arguments)) = (is_needed[index], self.terms[index]) {
                arguments.iter().for_each(|argument| is_needed[argument.index()] = true);
            }
        }
        let (mut terms, mut moved) = (Vec::new(), Vec::<Id<Term>>::new());
        for (&term, is_needed) in self.terms.iter().zip(is_needed) {
            moved.push(Id::new(terms.len()));
            terms.extend(is_needed.then(|| match term {
                Term::Apply(function, arguments) => Term::Apply(function, arguments.map(|id| moved[id.index()])),
                leaf => leaf,
            }));
        }
        Self { terms, outputs: vec![moved[output.index()]] }
    }

    /// The first output at one point, by the functions' definitions.
    pub fn value_at(&self, inputs: &[f64], parameters: &[f64]) -> f64 {
        let mut values = SmallVec::<[f64; 32]>::new();
        for &term in self.first_terms() {
            values.push(match term {
                Term::Constant(bits) => f64::from_bits(bits),
                Term::Integer(value) => f64::from_bits(value.cast_unsigned()),
                Term::Input(index) => inputs[index],
                Term::Parameter(index) => parameters[index],
                Term::Apply(function, arguments) => (function.core().exact)(arguments.map(|id| values[id.index()])),
            });
        }
        values[self.outputs[0].index()]
    }

    /// Whether the first output is linear in these parameters, all at once.
    pub fn is_linear_in(&self, parameters: Set) -> bool {
        // Each term's degree as a polynomial, or 2 for anything above 1.
        let mut degrees: Vec<u8> = Vec::with_capacity(self.first_terms().len());
        for &term in self.first_terms() {
            let degree = match term {
                Term::Parameter(index) => u8::from(parameters.has(index)),
                Term::Apply(function, arguments) => match (function, arguments.map(|id| degrees[id.index()])) {
                    (Add | Sub | Neg, [x, y, _]) | (Where, [0, x, y]) => x.max(y),
                    (Mul, [x, y, _]) => (x + y).min(2),
                    (Div, [x, 0, _]) => x,
                    (_, all) => 2 * u8::from(all != [0; 3]),
                },
                _ => 0,
            };
            degrees.push(degree);
        }
        degrees[self.outputs[0].index()] <= 1
    }

    /// The families of terms that are equal but for which of these parameters they have, smaller terms first. Each term
    /// is the list of its parameters, and those in the same place of a family's lists play the same part.
    pub fn like_terms(&self, parameters: Set) -> Vec<Vec<SmallVec<[usize; 4]>>> {
        let mut forms = Vec::<(u64, SmallVec<[usize; 4]>)>::new();
        let (mut families, mut places) = (Vec::<Vec<_>>::new(), FxHashMap::default());
        for &term in self.first_terms() {
            let form = match term {
                Term::Parameter(index) if parameters.has(index) => (0, smallvec![index]),
                Term::Apply(function, [x, y, z]) => {
                    let [x, y, z] = [x, y, z].map(|id| &forms[id.index()]);
                    let operands = match function {
                        Add | Mul | Hypot | Min | Max if y.0 < x.0 => [y, x, y],
                        _ => [x, y, z],
                    };
                    let mut list = SmallVec::new();
                    for &index in operands.iter().flat_map(|(_, list)| list) {
                        list.extend((!list.contains(&index)).then_some(index));
                    }
                    let hash = FxBuildHasher.hash_one((function, operands.map(|(hash, _)| hash), list.len()));
                    let place = *places.entry(hash).or_insert(families.len());
                    families.resize_with(places.len(), Vec::new);
                    if !families[place].contains(&list) {
                        families[place].push(list.clone());
                    }
                    (hash, list)
                }
                leaf => (FxBuildHasher.hash_one((1, leaf)), SmallVec::new()),
            };
            forms.push(form);
        }
        families.retain(|family| family.len() > 1);
        families
    }

    /// Those up to the first output, which needs no later one.
    fn first_terms(&self) -> &[Term] {
        &self.terms[..=self.outputs[0].index()]
    }

    /// For each term. `counted` gives the arguments, if any, whose sources a function passes on.
    fn sources_through(&self, counted: impl Fn(Function, [Id<Term>; 3]) -> Option<[Id<Term>; 3]>) -> Vec<Sources> {
        let mut all: Vec<Sources> = Vec::with_capacity(self.terms.len());
        for &term in &self.terms {
            let own = match term {
                Term::Parameter(index) => Sources { parameters: Set::only(index), inputs: Set::NONE },
                Term::Input(index) => Sources { parameters: Set::NONE, inputs: Set::only(index.min(63)) },
                Term::Apply(function, arguments) if let Some(arguments) = counted(function, arguments) => {
                    let [x, y, z] = arguments.map(|id| all[id.index()]);
                    Sources {
                        parameters: x.parameters | y.parameters | z.parameters,
                        inputs: x.inputs | y.inputs | z.inputs,
                    }
                }
                _ => Sources::default(),
            };
            all.push(own);
        }
        all
    }
}

fn is_circular(function: Function) -> bool {
    matches!(function, Sin | Cos | Tan)
}
