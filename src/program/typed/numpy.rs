//! Writes a list of typed nodes as a graph, with NumPy's meaning for each op and each cast.

use smallvec::SmallVec;

use super::complex_formulas::recipe;
use super::integer::Integer;
use super::wrapping::Wrapped;
use super::{Kind, Typer, Value};
use crate::error::Result;
use crate::function::Function::{self, *};
use crate::list::Id;
use crate::math::Precision;
use crate::program::Term;
use crate::program::nodes::{Constant, Node, NodeId, NodeList, Type};

/// The nearest float16 to `x`, which has 11 bits and no exponent below -14.
const NEAREST_HALF: &str = "scale = unit(clamp(abs(x), 2**-14, 65536))*512; rounded = round(x*scale)/scale;
    along(held(where(abs(rounded) > 65504, rounded*inf, rounded)), x, 1)";

/// What a node is in the graph.
#[derive(Clone, Copy)]
enum Written {
    /// A boolean, a real number or a complex one.
    Floats(Value),
    Integer(Wrapped),
}

impl Written {
    fn floats(self) -> Value {
        match self {
            Self::Floats(value) => value,
            Self::Integer(integer) => Value::Real(integer.value.nearest),
        }
    }

    fn integer(self) -> Option<Wrapped> {
        if let Self::Integer(integer) = self { Some(integer) } else { None }
    }
}

impl Typer {
    /// Gives the terms of the list's outputs, and each one's kind. `leaf` takes an input's position and one of its parts.
    pub fn add_nodes(
        &mut self,
        list: &NodeList,
        leaf: impl Fn(usize, usize) -> Term,
    ) -> Result<(Vec<Id<Term>>, Vec<Kind>)> {
        let mut values: Vec<Written> = Vec::with_capacity(list.nodes().len());
        for (index, node) in list.nodes().iter().enumerate() {
            let operands: SmallVec<[Written; 4]> = node.operands().iter().map(|id| values[id.index()]).collect();
            let value = match *node {
                Node::Input(position, dtype) => self.typed_input(dtype, |part| leaf(position as usize, part)),
                Node::Constant(value) => self.typed_constant(value),
                Node::Cast(operand, to) => self.cast(operands[0], list.dtype(operand), to)?,
                Node::Apply(op, _) => {
                    let dtypes = [node.operands()[op.arity() - 1], NodeId::new(index)];
                    self.ufunc(op.function, &operands, dtypes.map(|id| list.dtype(id)))?
                }
            };
            values.push(value);
            self.graph.check_size()?;
        }
        let (mut outputs, mut kinds) = (Vec::new(), Vec::new());
        for output in list.outputs() {
            match values[output.index()] {
                Written::Floats(value) => outputs.extend(self.outputs(value)),
                Written::Integer(integer) => outputs.push(integer.congruent),
            }
            kinds.push(match list.dtype(*output) {
                Type::Bool => Kind::Condition,
                dtype if dtype.is_complex() => Kind::Complex,
                dtype if dtype.is_integer() => Kind::Integer,
                _ => Kind::Real,
            });
        }
        Ok((outputs, kinds))
    }

    fn typed_input(&mut self, dtype: Type, leaf: impl Fn(usize) -> Term) -> Written {
        let first = self.graph.leaf(leaf(0));
        Written::Floats(match dtype {
            Type::Bool => Value::Truth(first),
            _ if dtype.is_integer() => return Written::Integer(self.integer_of_lane(first, dtype.range()).into()),
            _ if dtype.is_complex() => Value::Complex([first, self.graph.leaf(leaf(1))]),
            _ => Value::Real(first),
        })
    }

    fn typed_constant(&mut self, value: Constant) -> Written {
        let parts @ [real, _] = value.to_parts().map(|part| self.graph.constant(part));
        Written::Floats(match (value.dtype(), value.to_integer()) {
            (Type::Bool, _) => Value::Truth(real),
            (_, Some(integer)) => return Written::Integer(self.integer_constant(integer).into()),
            (dtype, None) if dtype.is_complex() => Value::Complex(parts),
            _ => Value::Real(real),
        })
    }

    fn is_nonzero(&mut self, value: Written) -> Value {
        let zero = self.integer_constant(0);
        Value::Truth(match value {
            Written::Integer(integer) => self.integer_compared(NotEqual, integer.value, zero),
            Written::Floats(Value::Truth(truth)) => truth,
            Written::Floats(Value::Complex(parts)) => self.graph.call(Or, &parts),
            Written::Floats(real) => {
                let terms = [self.real(real), zero.nearest];
                self.graph.call(NotEqual, &terms)
            }
        })
    }

    fn cast(&mut self, value: Written, from: Type, to: Type) -> Result<Written> {
        if to == Type::Bool {
            return Ok(Written::Floats(self.is_nonzero(value)));
        }
        let real = self.real(value.floats());
        if to.is_integer() {
            return Ok(Written::Integer(match value {
                Written::Integer(integer) => self.fitted(integer.value, to),
                _ if from == Type::Bool => self.integer_of_truth(real).into(),
                _ => self.truncated(real, to),
            }));
        }
        let (real, is_exact) = match value {
            Written::Integer(integer) if to.part() == Type::F32 => {
                (self.rounded_to_odd(integer.value), integer.value.size() <= 1 << f32::MANTISSA_DIGITS)
            }
            Written::Integer(_) => (real, false),
            Written::Floats(_) => (real, from.part().bits() <= to.part().bits()),
        };
        let converted = match value {
            Written::Floats(complex @ Value::Complex(_)) if to.is_complex() => complex,
            _ if to.is_complex() => Value::Complex([real, self.graph.constant(0.0)]),
            _ => Value::Real(real),
        };
        Ok(Written::Floats(if is_exact { converted } else { self.rounded_to(to, converted) }))
    }

    /// A float that rounds to the same float32 as the integer does. The nearest float64 may lie on a tie that it does not.
    fn rounded_to_odd(&mut self, x: Integer) -> Id<Term> {
        const DROPPED: i128 = (1 << 11) - 1;
        if x.size() <= 1 << f64::MANTISSA_DIGITS {
            return x.nearest;
        }
        let dropped = self.with_lane(IntAnd, x.low, DROPPED);
        let sticky = self.with_lane(IntAdd, dropped, DROPPED);
        let marked = self.on_lanes(IntOr, x.low, sticky);
        let low = self.with_lane(IntAnd, marked, !DROPPED);
        let odd = self.integer_of_lane(low, if x.may_be_negative() { Type::I64 } else { Type::U64 }.range());
        self.graph.formula("where(abs(x) < 2**53, x, y)", &[x.nearest, odd.nearest])
    }

    /// Rounding a float64's sum, product, quotient or root to float32 gives what float32 would have.
    pub(super) fn rounded_to(&mut self, dtype: Type, value: Value) -> Value {
        let mut rounded = |term| match dtype.part() {
            Type::F16 => self.graph.formula(NEAREST_HALF, &[term]),
            // Constants are folded in float64, whatever the lanes are.
            Type::F32 if self.precision == Precision::F64 || self.graph.value(term).is_some() => {
                self.graph.call(Narrow, &[term])
            }
            _ => term,
        };
        match value {
            Value::Real(term) => Value::Real(rounded(term)),
            Value::Complex(parts) => Value::Complex(parts.map(rounded)),
            other => other,
        }
    }

    /// The types are those of the last operand and of the result.
    fn ufunc(&mut self, function: Function, operands: &[Written], [dtype, result]: [Type; 2]) -> Result<Written> {
        if matches!(function, Not | And | Or | Xor) {
            let truths: SmallVec<[Value; 2]> = operands.iter().map(|&operand| self.is_nonzero(operand)).collect();
            return self.call(if function == Xor { NotEqual } else { function }, &truths).map(Written::Floats);
        }
        let floats: SmallVec<[Value; 4]> = operands.iter().map(|operand| operand.floats()).collect();
        if !dtype.is_integer() {
            let value = match dtype {
                Type::Bool => self.on_booleans(function, &floats)?,
                _ => self.on_floats(function, &floats, dtype)?,
            };
            return Ok(Written::Floats(match value {
                _ if result.is_complex() => Value::Complex(self.pair(value)),
                _ if result == Type::Bool => Value::Truth(self.real(value)),
                _ => Value::Real(self.real(value)),
            }));
        }
        let integers: SmallVec<[Wrapped; 3]> = operands.iter().filter_map(|operand| operand.integer()).collect();
        let truth = match function {
            Where => {
                let (test, yes, no) = (self.real(floats[0]), integers[0], integers[1]);
                let congruent = self.graph.call(Where, &[test, yes.congruent, no.congruent]);
                return Ok(Written::Integer(Wrapped {
                    value: self.integer_chosen(test, yes.value, no.value),
                    congruent,
                }));
            }
            IsNan | IsInf | IsFinite => self.graph.constant(f64::from(function == IsFinite)),
            _ if result == Type::Bool => self.integer_compared(function, integers[0].value, integers[1].value),
            _ => return Ok(Written::Integer(self.call_wrapping(function, &integers, dtype))),
        };
        Ok(Written::Floats(Value::Truth(truth)))
    }

    fn on_booleans(&mut self, function: Function, operands: &[Value]) -> Result<Value> {
        let logic = match function {
            Add | BitOr | Max | Fmax => Or,
            Mul | BitAnd | Min | Fmin => And,
            BitXor => NotEqual,
            Invert => Not,
            Imaginary => Zeros,
            other => other,
        };
        let terms: SmallVec<[_; 3]> = operands.iter().map(|&operand| self.real(operand)).collect();
        Ok(Value::Truth(self.graph.call(logic, &terms)))
    }

    fn on_floats(&mut self, function: Function, operands: &[Value], dtype: Type) -> Result<Value> {
        let precision = if dtype.part() == Type::F32 { Precision::F32 } else { Precision::F64 };
        let [x, y] = [operands[0], operands[operands.len() - 1]].map(|operand| self.real(operand));
        let value = match function {
            _ if dtype.is_complex() => self.call(function, operands)?,
            Imaginary => self.number(0.0),
            // The language takes the sign of a NaN for positive, and NumPy reads its bit.
            SignBit => Value::Truth(self.graph.formula("flip_sign(1, x) < 0", &[x])),
            CopySign => {
                let text = "along(held(flip_sign(abs(x), y)), x, flip_sign(sign(x), y))";
                Value::Real(self.graph.formula(text, &[x, y]))
            }
            NanToNum => {
                let terms = [x, self.graph.constant(precision.largest())];
                Value::Real(self.graph.formula("where(isnan(x), 0, clamp(x, -y, y))", &terms))
            }
            NextAfter => Value::Real(self.next_after(x, y, precision)),
            _ => self.call(function, operands)?,
        };
        let is_exact = matches!(function, Where | Neg | Positive | Conjugate | Real | Imaginary | Complex)
            || (dtype.is_float() && selects_or_rounds(function));
        Ok(if is_exact { value } else { self.rounded_to(dtype, value) })
    }

    /// It still has to be rounded to that precision.
    fn next_after(&mut self, x: Id<Term>, toward: Id<Term>, precision: Precision) -> Id<Term> {
        // A little over half of the last place rounds to the neighbour. Among the subnormals that is too little.
        const NEXT: &str = "a = min(abs(x), z); way = where(x == 0 or (y > x) == (x > 0), 1, -1);
            next = where(isinf(x), a, where(a*f < g, a + way*g, fma(a*way, f, a)));
            where(isnan(x) or isnan(y), x + y, where(x == y, y, flip_sign(next, where(x == 0, y, x))))";
        let limits =
            [precision.largest(), 0.625 * precision.epsilon(), precision.smallest_normal() * precision.epsilon()];
        let [largest, step, least] = limits.map(|limit| self.graph.constant(limit));
        let next = self.graph.formula(NEXT, &[x, toward, largest, step, least]);
        self.graph.formula("along(held(y), x, 1)", &[x, next])
    }
}

/// Whether its real result is exact in any precision that holds its arguments.
pub(super) fn selects_or_rounds(function: Function) -> bool {
    matches!(function, Where | Neg | Positive | Conjugate | Real | Abs | Sign | CopySign | Heaviside)
        || matches!(function, Min | Max | Fmin | Fmax | Clamp | Floor | Ceil | Trunc | Round)
}

/// Whether it takes complex numbers and gives one.
pub fn takes_complex(function: Function) -> bool {
    matches!(function, Add | Sub | Mul | Div | Pow | Neg | Positive | Conjugate | Zeros | Ones)
        || matches!(function, Square | Cube | Inv | Exp10 | Rational | Radians | Degrees | NormalizedSinc)
        || recipe(function).is_some()
}
