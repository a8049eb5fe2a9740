//! Ufuncs and `where`, in the types that NumPy would choose.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::{LazyLock, Mutex};

use exprbench::Reduction;
use exprbench::nodes::{Op, Type};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyFloat, PyInt, PyTuple};
use smallvec::SmallVec;

use super::cache::Cache;
use super::escape::{Escape, escape_unless};
use super::host::Host;
use super::layout::{Layout, Shape};
use super::operand::{Lazy, Operand};
use super::scalar::{Number, Scalar};
use super::target::Target;
use super::value::{Kind, Value};
use super::variable::Variable;
use super::{Stop, Term, Trace, Traced, lock};
use crate::operands::{descriptor, dtype_of};

/// A whole or half exponent up to this size is part of the kernel, which can then multiply.
const LARGEST_CONSTANT_EXPONENT: f64 = 32.0;

type Few<T> = SmallVec<[T; 3]>;

static LOOPS: LazyLock<Mutex<Cache<Signature, Arc<Resolved>>>> = LazyLock::new(Mutex::default);

/// An operand's type. Python's numbers are *weak*: only their kind counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Given {
    Typed(Type),
    WeakInteger,
    WeakReal,
    WeakComplex,
}

#[derive(PartialEq, Eq, Hash)]
struct Signature {
    function: usize,
    operands: [Option<Given>; 3],
    out: Option<Type>,
}

struct Resolved {
    /// It keeps the address in the signature from being reused.
    _function: Py<PyAny>,
    found: Option<Loop>,
}

/// An operation, with the types that NumPy converts its operands to and gives its result.
struct Loop {
    op: Op,
    operands: Few<Type>,
    result: Type,
    is_power: bool,
}

/// A call with any of a ufunc's arguments.
pub fn call<'py>(
    trace: &Rc<Trace>,
    ufunc: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let traced = || {
        let mut inputs: Few<_> = arguments.iter().collect();
        let arity: usize = ufunc.getattr(pyo3::intern!(ufunc.py(), "nin"))?.extract()?;
        let (mut out, mut condition) = (if inputs.len() == arity + 1 { inputs.pop() } else { None }, None);
        for (name, value) in keywords.into_iter().flatten() {
            match name.extract()? {
                "out" if out.is_none() => out = Some(sole_item(value)),
                "where" => condition = Some(value),
                _ => return Err(Stop::Escape("it has an option other than `out` and `where`")),
            }
        }
        match (out.filter(|out| !out.is_none()), condition) {
            (None, None) => apply(trace, ufunc, &inputs),
            (None, Some(_)) => Err(Stop::Escape("it has `where` without `out`")),
            (Some(out), condition) => apply_into(trace, ufunc, &inputs, &out, condition.as_ref()).map(|()| out),
        }
    };
    let may_write = keywords.is_some_and(|keywords| !keywords.is_empty()) || arguments.len() > 1;
    escape_unless(traced(), trace, Escape { may_write, ..Escape::of(ufunc) }, || {
        Ok((arguments.clone(), keywords.cloned()))
    })
}

fn sole_item(value: Bound<'_, PyAny>) -> Bound<'_, PyAny> {
    let sole =
        value.cast_exact::<PyTuple>().ok().filter(|tuple| tuple.len() == 1).and_then(|tuple| tuple.iter().next());
    sole.unwrap_or(value)
}

pub fn apply<'py>(
    trace: &Rc<Trace>,
    function: &Bound<'py, PyAny>,
    inputs: &[Bound<'py, PyAny>],
) -> Traced<Bound<'py, PyAny>> {
    let py = function.py();
    Ok(Term::of(py, Variable::new(py, trace, result(trace, function, inputs, None)?)?)?)
}

/// With a condition, `out` keeps its numbers where that is false.
pub fn apply_into<'py>(
    trace: &Rc<Trace>,
    ufunc: &Bound<'py, PyAny>,
    inputs: &[Bound<'py, PyAny>],
    out: &Bound<'py, PyAny>,
    condition: Option<&Bound<'py, PyAny>>,
) -> Traced<()> {
    let (py, target) = (ufunc.py(), Target::of(trace, out)?);
    let source = Operand::Array(result(trace, ufunc, inputs, Some(target.dtype()))?);
    match condition.map(|condition| Operand::of(trace, condition)).transpose()? {
        None => target.assign(py, &source),
        Some(condition) if condition.dtype() == Some(Type::Bool) => target.assign_where(py, &condition, &source),
        Some(_) => Err(Stop::Escape("`where` is no mask")),
    }
}

fn result(trace: &Rc<Trace>, function: &Bound<PyAny>, inputs: &[Bound<PyAny>], out: Option<Type>) -> Traced<Lazy> {
    let py = function.py();
    trace.check_can_fuse(py)?;
    if inputs.len() > 3 {
        return Err(Stop::Escape("it has too many operands"));
    }
    let mut operands = Few::new();
    for input in inputs {
        operands.push(Operand::of(trace, input)?);
    }
    let resolved = resolve(function, &operands, out)?;
    let found = resolved.found.as_ref().ok_or(Stop::Escape("no kernel has this function for these types"))?;
    let arrays = || operands.iter().filter_map(Operand::lazy);
    let mask = trace.common_mask(py, arrays())?;
    let layout = Layout::of_result(arrays().map(|lazy| &lazy.value.layout));
    let layout = layout.ok_or(Stop::Escape("the shapes do not broadcast"))?;

    let mut values = Few::new();
    for (operand, &dtype) in operands.iter().zip(&found.operands) {
        values.push(operand.converted(dtype)?.converted(lanes_of(dtype)));
    }
    let op = if found.is_power { power(trace, py, &operands[1], &mut values)?.unwrap_or(found.op) } else { found.op };
    let value = Value::new(lanes_of(found.result), layout, Kind::Apply(op, values));
    Ok(Lazy { value: value.converted(found.result), mask })
}

/// NumPy, too, computes float16 in float32 and rounds each result.
pub fn lanes_of(dtype: Type) -> Type {
    if dtype == Type::F16 { Type::F32 } else { dtype }
}

/// Makes a small exponent a constant. For three of them it gives the operation that NumPy uses instead.
fn power(trace: &Trace, py: Python, exponent: &Operand, values: &mut Few<Rc<Value>>) -> Traced<Option<Op>> {
    let dtype = values[1].dtype;
    let negative = Stop::Escape("an integer has a negative exponent");
    let number = match exponent {
        Operand::Array(Lazy { value, .. }) if dtype.is_integer() && value.dtype.is_signed() => {
            let least = trace.reduce(py, value, Reduction::Min, &Shape::from_iter(0..value.layout.rank()))?;
            return if least.array(py)?.call_method0("item")?.lt(0)? { Err(negative) } else { Ok(None) };
        }
        Operand::Array(_) | Operand::Scalar(Number::Complex(..), _) => return Ok(None),
        Operand::Scalar(number, _) => *number,
    };
    let name = match number.parts()[0] {
        ..0.0 if dtype.is_integer() => return Err(negative),
        2.0 => "square",
        0.5 => "sqrt",
        -1.0 => "reciprocal",
        small if small.abs() <= LARGEST_CONSTANT_EXPONENT && (2.0 * small).fract() == 0.0 => {
            let constant = Scalar::new(number, dtype).expect("it was converted before");
            values[1] = Value::new(dtype, Layout::default(), Kind::Constant(constant));
            return Ok(None);
        }
        _ => return Ok(None),
    };
    values.truncate(1);
    Ok(Op::named(name, 1))
}

fn resolve(function: &Bound<PyAny>, operands: &[Operand], out: Option<Type>) -> PyResult<Arc<Resolved>> {
    let given = |operand: &Operand| match (operand.dtype(), operand) {
        (Some(dtype), _) => Given::Typed(dtype),
        (None, Operand::Scalar(Number::Integer(_), _)) => Given::WeakInteger,
        (None, Operand::Scalar(Number::Real(_), _)) => Given::WeakReal,
        (None, _) => Given::WeakComplex,
    };
    let operands = std::array::from_fn(|place| operands.get(place).map(given));
    let signature = Signature { function: function.as_ptr().addr(), operands, out };
    if let Some(known) = lock(&LOOPS).get(&signature) {
        return Ok(known);
    }
    let resolved = Arc::new(Resolved { _function: function.clone().unbind(), found: ask_numpy(function, &signature)? });
    let _forgotten = lock(&LOOPS).insert(signature, Arc::clone(&resolved));
    Ok(resolved)
}

fn ask_numpy(function: &Bound<PyAny>, Signature { operands, out, .. }: &Signature) -> PyResult<Option<Loop>> {
    let py = function.py();
    let given = operands.iter().flatten().map(|given| match *given {
        Given::Typed(dtype) => descriptor(py, dtype.into()).into_any(),
        Given::WeakInteger => py.get_type::<PyInt>().into_any(),
        Given::WeakReal => py.get_type::<PyFloat>().into_any(),
        Given::WeakComplex => py.get_type::<PyComplex>().into_any(),
    });
    let out = out.map(|dtype| descriptor(py, dtype.into()));
    let answer = Host::get(py).resolve.bind(py).call1((function, PyTuple::new(py, Few::from_iter(given))?, out))?;
    let answer: Option<(String, Vec<Bound<numpy::PyArrayDescr>>)> = answer.extract()?;
    Ok(answer.and_then(|(name, descriptors)| {
        let mut operands: Few<_> =
            descriptors.iter().map(|one| dtype_of(one).map(Type::from)).collect::<Option<_>>()?;
        let (result, op) = (operands.pop()?, Op::named(&name, operands.len())?);
        let ours = op.result(&Few::from_iter(operands.iter().copied().map(lanes_of)))?;
        (ours == lanes_of(result)).then_some(Loop { op, operands, result, is_power: name.ends_with("power") })
    }))
}

impl Trace {
    pub fn check_can_fuse(&self, py: Python) -> Traced<()> {
        match self.is_open() {
            false => Err(Stop::Escape("tracing has ended")),
            true if Host::get(py).reports_float_errors(py)? => Err(Stop::Escape("`np.errstate` asks for errors")),
            true => Ok(()),
        }
    }
}
