//! The graph of what a function has computed so far.
//!
//! A value's numbers never change while anything refers to it, as each write first computes the values that read its
//! target. Only the way to get them changes: a pending value becomes a stored one, and then lets its operands go.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use exprbench::nodes::{Op, Type};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::layout::Layout;
use super::memory::Memory;
use super::scalar::{Number, Scalar};
use super::window::{Part, Window};

/// A graph that weighs more is computed. An operation weighs 1.
pub const MOST_WEIGHT: usize = 1_000;
/// So is a deeper one, as the walks over a graph recurse, and a thread may have little stack.
pub const MOST_DEPTH: usize = 250;
/// That of an intermediate array, so that a graph keeps no more than 16 of them alive.
const ARRAY_WEIGHT: usize = MOST_WEIGHT / 16;

/// The weight of all values that were ever made.
static CLOCK: AtomicUsize = AtomicUsize::new(0);

/// Gives the time before the step. The GIL is held, so this needs no locked instruction.
fn tick(weight: usize) -> usize {
    let now = CLOCK.load(Relaxed);
    CLOCK.store(now + weight, Relaxed);
    now
}

#[derive(Clone)]
pub enum Kind {
    Stored(Rc<Memory>),
    /// An input of the kernel, so that another number needs no other kernel.
    Scalar(Scalar),
    /// A part of the kernel, such as a small exponent.
    Constant(Scalar),
    /// The parameter of a fit with this number, and its first value.
    Parameter(usize, Scalar),
    /// A copy, converted to the value's type and broadcast to its shape.
    Cast(Rc<Value>),
    Apply(Op, SmallVec<[Rc<Value>; 3]>),
}

impl Kind {
    pub fn operands(&self) -> &[Rc<Value>] {
        match self {
            Self::Cast(only) => std::slice::from_ref(only),
            Self::Apply(_, operands) => operands,
            _ => &[],
        }
    }
}

pub struct State {
    pub kind: Kind,
    /// Whether a kernel has computed it without storing it.
    pub was_computed: bool,
    /// Whether it reads memory that may be written unseen, so that it cannot wait.
    pub is_volatile: bool,
    /// Whether it depends on a parameter of a fit.
    pub is_parametric: bool,
    /// An upper bound on the weight of its graph.
    pub weight: usize,
    pub depth: usize,
    /// The clock before the first value in its graph that weighs anything.
    since: usize,
}

impl State {
    #[inline]
    fn new(kind: Kind, own_weight: usize) -> Self {
        let now = if own_weight == 0 { usize::MAX } else { tick(own_weight) };
        let (mut weight, mut since, mut depth) = (own_weight, now, 0);
        let (mut is_volatile, mut is_parametric) = (false, matches!(kind, Kind::Parameter(..)));
        for operand in kind.operands() {
            let operand = operand.state();
            (weight, since) = (weight + operand.weight, since.min(operand.since));
            depth = depth.max(operand.depth + 1);
            (is_volatile, is_parametric) = (is_volatile | operand.is_volatile, is_parametric | operand.is_parametric);
        }
        // The sum counts a shared operand again for each use, and the clock counts unrelated values.
        let weight = weight.min(now - since + own_weight);
        Self { kind, was_computed: false, is_volatile, is_parametric, weight, depth, since }
    }
}

pub struct Value {
    pub dtype: Type,
    pub layout: Layout,
    state: RefCell<State>,
}

impl Value {
    #[inline]
    pub fn new(dtype: Type, layout: Layout, kind: Kind) -> Rc<Self> {
        let own_weight = usize::from(!kind.operands().is_empty());
        Rc::new(Self { dtype, layout, state: RefCell::new(State::new(kind, own_weight)) })
    }

    pub fn stored(memory: Memory) -> Rc<Self> {
        Self::new(memory.dtype, memory.layout.clone(), Kind::Stored(Rc::new(memory)))
    }

    /// An array that the function made, which a graph would keep alive past its last use.
    pub fn intermediate(memory: Memory) -> Rc<Self> {
        let (dtype, layout) = (memory.dtype, memory.layout.clone());
        Rc::new(Self { dtype, layout, state: RefCell::new(State::new(Kind::Stored(Rc::new(memory)), ARRAY_WEIGHT)) })
    }

    /// There is none where [`Scalar::new`] has none, but for float16.
    pub fn scalar(number: Number, dtype: Type) -> Option<Rc<Self>> {
        let scalar = Scalar::new(number, if dtype == Type::F16 { Type::F64 } else { dtype })?;
        Some(Self::new(scalar.dtype, Layout::default(), Kind::Scalar(scalar)).converted(dtype))
    }

    /// The operands have the types that the operation takes, and their shapes broadcast to the layout's.
    pub fn apply(name: &str, dtype: Type, layout: Layout, operands: &[Rc<Self>]) -> Rc<Self> {
        let op = Op::named(name, operands.len()).expect("the tracer names only operations that exist");
        Self::new(dtype, layout, Kind::Apply(op, operands.into()))
    }

    /// It is the value itself if that has the type.
    pub fn converted(self: Rc<Self>, dtype: Type) -> Rc<Self> {
        if self.dtype == dtype { self } else { self.copied(dtype, self.layout.clone()) }
    }

    pub fn copied(self: &Rc<Self>, dtype: Type, layout: Layout) -> Rc<Self> {
        Self::new(dtype, layout, Kind::Cast(Rc::clone(self)))
    }

    /// The value itself if it is pending, and else a copy of it, so that storing the result gives new memory.
    pub fn pending(self: Rc<Self>) -> Rc<Self> {
        if self.is_pending() { self } else { self.copied(self.dtype, self.layout.of_copy()) }
    }

    /// No Python code may run while this is held.
    pub fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    pub fn memory(&self) -> Option<Rc<Memory>> {
        if let Kind::Stored(memory) = &self.state().kind { Some(Rc::clone(memory)) } else { None }
    }

    pub fn is_pending(&self) -> bool {
        !matches!(self.state().kind, Kind::Stored(_))
    }

    pub fn is_parametric(&self) -> bool {
        self.state().is_parametric
    }

    /// If another thread has stored it meanwhile, that array stays, as it may have been written to.
    pub fn store(&self, memory: Memory) {
        if self.is_pending() {
            let stored = State::new(Kind::Stored(Rc::new(memory)), ARRAY_WEIGHT);
            drop(self.state.replace(stored));
        }
    }

    /// Whether any array that it is computed from passes the test. `known` remembers the answers for shared operands.
    pub fn reads(&self, test: &impl Fn(&Memory) -> bool, known: &mut FxHashMap<*const Self, bool>) -> bool {
        match &self.state().kind {
            Kind::Stored(memory) => test(memory),
            _ if let Some(&answer) = known.get(&std::ptr::from_ref(self)) => answer,
            kind => {
                let answer = kind.operands().iter().any(|operand| operand.reads(test, known));
                known.insert(self, answer);
                answer
            }
        }
    }

    /// Whether both are computed in the same way from the same numbers. It gives up on large graphs.
    pub fn is_same_as(self: &Rc<Self>, other: &Rc<Self>) -> bool {
        fn compare(a: &Rc<Value>, b: &Rc<Value>, steps_left: &mut usize) -> bool {
            if Rc::ptr_eq(a, b) {
                return true;
            }
            let Some(fewer) = steps_left.checked_sub(1) else { return false };
            *steps_left = fewer;
            let [own, theirs] = [a, b].map(|value| value.state().kind.clone());
            let is_alike = match (&own, &theirs) {
                (Kind::Stored(a), Kind::Stored(b)) => a.is(b),
                (Kind::Scalar(a), Kind::Scalar(b)) | (Kind::Constant(a), Kind::Constant(b)) => a == b,
                (Kind::Cast(_), Kind::Cast(_)) => true,
                (Kind::Apply(a, _), Kind::Apply(b, _)) => a == b,
                _ => false,
            };
            is_alike
                && (a.dtype, &a.layout.shape) == (b.dtype, &b.layout.shape)
                && own.operands().iter().zip(theirs.operands()).all(|(a, b)| compare(a, b, steps_left))
        }
        compare(self, other, &mut { MOST_WEIGHT })
    }

    /// A view of a pending value is the same graph, over views of its arrays.
    pub fn through(self: &Rc<Self>, py: Python, window: &Window) -> PyResult<Rc<Self>> {
        let (layout, mut of_pairs) = (window.over(&self.layout).1, window.clone());
        let part = of_pairs.part.take();
        let view = self.rebuilt(&layout, &mut FxHashMap::default(), &mut |value| {
            let state = value.state();
            let Kind::Stored(memory) = &state.kind else { return Ok(None) };
            let view = Self::stored(memory.through(py, &of_pairs));
            view.state().is_volatile = state.is_volatile;
            Ok(Some(view))
        })?;
        Ok(match part {
            Some(Part::Real) => Self::apply("real", self.dtype.part(), layout, &[view]),
            Some(Part::Imaginary) => Self::apply("imag", self.dtype.part(), layout, &[view]),
            None => view,
        })
    }

    /// The same graph in another layout, over what `replace` gives for its arrays. Scalars stay as they are.
    pub fn rebuilt(
        self: &Rc<Self>,
        layout: &Layout,
        known: &mut FxHashMap<*const Self, Rc<Self>>,
        replace: &mut impl FnMut(&Rc<Self>) -> PyResult<Option<Rc<Self>>>,
    ) -> PyResult<Rc<Self>> {
        if self.layout.rank() == 0 {
            return Ok(Rc::clone(self));
        }
        if let Some(rebuilt) = known.get(&Rc::as_ptr(self)) {
            return Ok(Rc::clone(rebuilt));
        }
        let rebuilt = if let Some(replacement) = replace(self)? {
            replacement
        } else {
            let mut kind = self.state().kind.clone();
            let operands = match &mut kind {
                Kind::Cast(only) => std::slice::from_mut(only),
                Kind::Apply(_, operands) => operands,
                _ => unreachable!("every array is replaced"),
            };
            for operand in operands {
                *operand = operand.rebuilt(layout, known, replace)?;
            }
            Self::new(self.dtype, layout.clone(), kind)
        };
        known.insert(Rc::as_ptr(self), Rc::clone(&rebuilt));
        Ok(rebuilt)
    }
}
