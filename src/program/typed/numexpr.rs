//! NumExpr's rules: each operation has a type of its own, and integers wrap.

use std::fmt;

use super::whole::{LARGEST, Whole};
use super::{Kind, Type, Typer, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::function::Function::{self, *};
use crate::math::Precision;
use crate::program::{Graph, template};

/// An operation has the highest rank among its operands. So, unlike in NumPy, float32 outranks int64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "they are NumExpr's names")]
pub enum Rank {
    Bool,
    Int,
    Long,
    Float,
    Double,
    Complex,
}

impl Rank {
    fn integer_bits(self) -> Option<u32> {
        match self {
            Self::Int => Some(32),
            Self::Long => Some(64),
            _ => None,
        }
    }

    fn is_integer(self) -> bool {
        self.integer_bits().is_some()
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["bool", "int32", "int64", "float32", "float64", "complex128"][*self as usize])
    }
}

/// A node of an expression, whose operands are earlier ones.
#[derive(Clone, Debug)]
pub enum Node {
    /// The input at this position.
    Variable(usize, Rank),
    /// An integer or a truth value.
    Whole(i64, Rank),
    /// A float or a complex number, by its two parts.
    Number([f64; 2], Rank),
    /// An operator or a function, by NumPy's name for it.
    Call(String, Vec<usize>),
}

/// Which constant exponents NumExpr would multiply out. Those have no say in a power's type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are NumExpr's names")]
pub enum Optimization {
    None,
    Moderate,
    Aggressive,
}

/// The rank that a node's operands are converted to, and that of its result.
#[derive(Clone, Copy)]
struct Ranks {
    working: Rank,
    result: Rank,
}

/// The last node is the result.
pub fn lower(nodes: &[Node], inputs: &[Type], optimization: Optimization) -> Result<(Graph, Precision, Kind)> {
    let mut ranks: Vec<Ranks> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let own = match *node {
            Node::Variable(_, rank) | Node::Whole(_, rank) | Node::Number(_, rank) => {
                Ranks { working: Rank::Bool, result: rank }
            }
            Node::Call(ref name, ref operands) => {
                let exponent = operands.get(1).and_then(|&second| constant(&nodes[second]));
                ranks_of(name, &Vec::from_iter(operands.iter().map(|&one| ranks[one].result)), exponent, optimization)?
            }
        };
        ranks.push(own);
    }
    let result = ranks.last().ok_or_else(|| Error::usage("the expression is empty"))?.result;
    let used = || ranks.iter().map(|own| own.working).chain([result]);
    let is_single = used().all(|rank| matches!(rank, Rank::Bool | Rank::Float));
    let mut typer = Typer::new(if is_single { Precision::F32 } else { Precision::F64 });

    let mut values: Vec<Value> = Vec::with_capacity(nodes.len());
    for (node, own) in nodes.iter().zip(&ranks) {
        let value = match *node {
            Node::Variable(input, _) => {
                typer.input(inputs[..input].iter().map(|held| held.slots()).sum(), inputs[input])
            }
            Node::Whole(value, Rank::Bool) => Value::Truth(typer.graph.constant(value as f64)),
            Node::Whole(value, _) => typer.integer(value.into()),
            Node::Number(parts, Rank::Complex) => Value::Complex(parts.map(|part| typer.graph.constant(part))),
            Node::Number([value, _], _) => typer.number(value),
            Node::Call(ref name, ref operands) => {
                let converted = |(place, &operand): (usize, &usize)| match (name.as_str(), place) {
                    ("where", 0) => values[operand],
                    _ => typer.converted(values[operand], ranks[operand].result, own.working),
                };
                let operands = Vec::from_iter(operands.iter().enumerate().map(converted));
                typer.operate(name, &operands, *own)?
            }
        };
        values.push(value);
        typer.graph.check_size()?;
    }
    let value = values[nodes.len() - 1];
    let (outputs, kind) = match result {
        Rank::Int => {
            let whole = typer.known_whole(value).low_part();
            (vec![typer.graph.rounded(whole)], Kind::Int32)
        }
        Rank::Long => {
            let whole = typer.known_whole(value);
            (vec![typer.graph.joined(whole)], Kind::Int64)
        }
        Rank::Float if !is_single => (typer.outputs(value).into_vec(), Kind::Narrowed),
        Rank::Float | Rank::Double => (typer.outputs(value).into_vec(), Kind::Real),
        Rank::Bool => (typer.outputs(value).into_vec(), Kind::Condition),
        Rank::Complex => (typer.pair(value).into(), Kind::Complex),
    };
    Ok((typer.graph.finish(outputs), typer.precision, kind))
}

fn constant(node: &Node) -> Option<f64> {
    match *node {
        Node::Whole(value, _) => Some(value as f64),
        Node::Number([value, _], rank) if rank < Rank::Complex => Some(value),
        _ => None,
    }
}

fn undefined(name: &str, rank: Rank) -> Error {
    let is_logic = name.starts_with("bitwise") || name == "invert";
    Error::from(ErrorKind::Unsupported { backend: "NumExpr's language", what: format!("`{name}` of {rank}") })
        .with_hint(is_logic.then(|| "`&` and `|` bind tighter than a comparison, and the power is `**`".into()))
}

/// The table of types. `exponent` is the second operand, if that is a real constant.
fn ranks_of(name: &str, operands: &[Rank], exponent: Option<f64>, optimization: Optimization) -> Result<Ranks> {
    use Rank::{Bool, Complex, Double, Float, Int, Long};
    let common = operands.iter().copied().max().unwrap_or(Bool);
    let at_least = |least: Rank| if common.is_integer() { least.max(Double) } else { least.max(common) };
    let (working, allowed) = match name {
        "equal" | "not_equal" => return Ok(Ranks { working: common, result: Bool }),
        "less" | "less_equal" | "greater" | "greater_equal" if common < Complex => {
            return Ok(Ranks { working: common, result: Bool });
        }
        "less" | "less_equal" | "greater" | "greater_equal" => {
            return Err(Error::of_type("complex numbers have no order"));
        }
        "isnan" | "isinf" | "isfinite" => return Ok(Ranks { working: at_least(Float), result: Bool }),
        "signbit" if common < Complex => return Ok(Ranks { working: at_least(Float), result: Bool }),
        "real" | "imag" => return Ok(Ranks { working: common.max(Double), result: Double }),
        "where" if operands[0] != Bool => return Err(undefined("where(test, …)", operands[0])),
        "add" | "multiply" | "copy" | "ones_like" | "where" => (common, Bool..=Complex),
        "subtract" | "negative" => (common, Int..=Complex),
        "floor_divide" | "remainder" => (common, Int..=Double),
        "divide" => (if common < Float { Double } else { common }, Float..=Complex),
        "power" => (rank_of_power(operands, exponent, optimization)?, Bool..=Complex),
        "bitwise_and" | "bitwise_or" | "bitwise_xor" | "invert" => (common, Bool..=Long),
        "left_shift" | "right_shift" => (common, Int..=Long),
        "round" | "sign" => (if common.is_integer() { common } else { at_least(Double) }, Int..=Complex),
        "trunc" | "hypot" | "nextafter" | "copysign" | "maximum" | "minimum" => (at_least(Double), Double..=Double),
        "ceil" | "floor" | "fmod" | "arctan2" | "signbit" => (at_least(Float), Float..=Double),
        "conj" | "complex" => (Complex, Complex..=Complex),
        _ => (at_least(Float), Float..=Complex),
    };
    if allowed.contains(&working) { Ok(Ranks { working, result: working }) } else { Err(undefined(name, working)) }
}

fn rank_of_power(operands: &[Rank], exponent: Option<f64>, optimization: Optimization) -> Result<Rank> {
    let (base, common) = (operands[0], operands[0].max(operands[1]));
    let Some(exponent) = exponent else {
        return if common == Rank::Bool { Err(undefined("power", common)) } else { Ok(common) };
    };
    if base.is_integer() && operands[1].is_integer() && exponent < 0.0 {
        return Err(Error::usage("integers to negative integer powers are not allowed"));
    }
    let is_multiplied_out = match optimization {
        Optimization::None => false,
        Optimization::Moderate => [-1.0, 0.0, 0.5, 1.0, 2.0].contains(&exponent),
        Optimization::Aggressive => exponent.abs() <= 50.0 && (2.0 * exponent).fract() == 0.0,
    };
    Ok(match is_multiplied_out {
        true if base < Rank::Float && (exponent < 0.0 || exponent.fract() != 0.0) => Rank::Double,
        true => base,
        false => common,
    })
}

impl Typer {
    /// An integer is only congruent to its value until something needs more than its low bits.
    fn converted(&mut self, value: Value, from: Rank, to: Rank) -> Value {
        let value = match (value, from.integer_bits()) {
            (Value::Whole(place), Some(bits)) if from != to => {
                let wrapped = self.graph.wrapped(self.wholes[place], bits);
                self.keep(wrapped)
            }
            _ => value,
        };
        // An integer's zero has no sign.
        let value = if from.is_integer() && to >= Rank::Float {
            let zero = self.number(0.0);
            self.call_on_reals(Add, &[value, zero])
        } else {
            value
        };
        match to {
            Rank::Bool | Rank::Int | Rank::Long => value,
            Rank::Float if from != to => self.narrowed(value, to),
            Rank::Float | Rank::Double => Value::Real(self.real(value)),
            Rank::Complex => Value::Complex(self.pair(value)),
        }
    }

    /// Rounding a float64's sum, product, quotient or root to float32 gives what float32 would have.
    fn narrowed(&mut self, value: Value, rank: Rank) -> Value {
        if rank == Rank::Float && self.precision == Precision::F64 && !value.is_truth() {
            self.call_on_reals(Narrow, &[value])
        } else {
            value
        }
    }

    fn known_whole(&mut self, value: Value) -> Whole {
        self.as_whole(value).expect("its rank is that of an integer")
    }

    fn operate(&mut self, name: &str, operands: &[Value], Ranks { working, result }: Ranks) -> Result<Value> {
        if let Some(bits) = working.integer_bits() {
            return Ok(self.on_integers(name, operands, bits));
        }
        let step = |typer: &mut Self, function, operands: &[Value]| {
            typer.call(function, operands).map(|value| typer.narrowed(value, working))
        };
        let formula = |typer: &mut Self, text| typer.splice(&template::graph(text), operands);
        let value = match (name, working) {
            ("copy", _) => operands[0],
            ("add" | "bitwise_or", Rank::Bool) => self.call(Or, operands)?,
            ("multiply" | "bitwise_and", Rank::Bool) => self.call(And, operands)?,
            ("bitwise_xor", _) => self.call(NotEqual, operands)?,
            ("invert", _) => self.call(Not, operands)?,
            ("power", Rank::Bool) => formula(self, "x or y == 0")?,
            ("ones_like", Rank::Bool) => Value::Truth(self.graph.constant(1.0)),
            ("imag", Rank::Double) => self.number(0.0),
            ("signbit", _) => formula(self, "flip_sign(1, x) < 0")?,
            ("copysign", _) => formula(self, "flip_sign(abs(x), y)")?,
            ("nextafter", _) => formula(self, NEXT_AFTER)?,
            ("complex", _) => Value::Complex([self.real(operands[0]), self.real(operands[1])]),
            ("floor_divide" | "remainder", _) => {
                let quotient = step(self, Div, operands)?;
                let quotient = self.call(Floor, &[quotient])?;
                if name == "floor_divide" {
                    return Ok(quotient);
                }
                let multiple = step(self, Mul, &[quotient, operands[1]])?;
                step(self, Sub, &[operands[0], multiple])?
            }
            _ => step(self, function_named(name, operands.len())?, operands)?,
        };
        Ok(if result == Rank::Complex { Value::Complex(self.pair(value)) } else { value })
    }

    fn on_integers(&mut self, name: &str, operands: &[Value], bits: u32) -> Value {
        let [x, y] =
            [operands.len().saturating_sub(2), operands.len() - 1].map(|place| self.known_whole(operands[place]));
        let [exact_x, exact_y] = [x, y].map(|whole| self.graph.wrapped(whole, bits));
        let [zero, one] = [0, 1].map(|value| self.graph.whole_constant(value));
        let whole = match name {
            "copy" | "round" => x,
            "ones_like" => one,
            "add" => self.graph.whole_sum(Add, x, y),
            "subtract" => self.graph.whole_sum(Sub, x, y),
            "negative" => self.graph.whole_negated(x),
            "multiply" => self.graph.congruent_product(x, y, bits),
            "power" => self.integer_power(x, exact_y, bits),
            "where" => {
                let test = self.real(operands[0]);
                self.graph.whole_chosen(test, x, y)
            }
            "sign" => {
                let rounded = self.graph.rounded(exact_x);
                Whole::small(self.graph.call(Sign, &[rounded]), [-1, 1])
            }
            "invert" => {
                let negated = self.graph.whole_negated(x);
                self.graph.whole_sum(Sub, negated, one)
            }
            "bitwise_and" => self.graph.whole_bits(BitAnd, x, y),
            "bitwise_or" => self.graph.whole_bits(BitOr, x, y),
            "bitwise_xor" => self.graph.whole_bits(BitXor, x, y),
            "left_shift" | "right_shift" => {
                // Any other count shifts everything out.
                let terms = [self.graph.rounded(exact_y), self.graph.constant(bits.into())];
                let power = self.graph.formula("exp2(where(0 <= x < y, x, y))", &terms);
                let power = self.graph.whole_of_float(power, [1, 1 << bits]);
                match name {
                    "left_shift" => self.graph.congruent_product(x, power, bits),
                    _ => self.graph.whole_divided(exact_x, power)[0],
                }
            }
            "floor_divide" | "remainder" => {
                let mut result = self.graph.whole_divided(exact_x, exact_y)[usize::from(name == "remainder")];
                if exact_y.may_be_zero() {
                    let is_zero = self.graph.whole_compared(Equal, exact_y, zero);
                    result = self.graph.whole_chosen(is_zero, zero, result);
                    result.may_be_missing = false;
                }
                result
            }
            comparison => {
                let function = function_named(comparison, 2).expect("the others have no integer rank");
                return Value::Truth(self.graph.whole_compared(function, exact_x, exact_y));
            }
        };
        let whole = self.in_reach(whole, bits);
        self.keep(whole)
    }

    /// With the same low bits, and small enough to be an operand.
    fn in_reach(&mut self, whole: Whole, bits: u32) -> Whole {
        match bits {
            32 => whole.low_part(),
            _ if whole.size() > LARGEST => self.graph.wrapped(whole, bits),
            _ => whole,
        }
    }

    /// A negative exponent gives the whole part of the fraction. Past 63 only the powers of -1, 0 and 1 fit, so of a
    /// larger one that varies only the parity counts.
    fn integer_power(&mut self, base: Whole, exponent: Whole, bits: u32) -> Whole {
        let [zero, one] = [0, 1].map(|value| self.graph.whole_constant(value));
        let parity = self.graph.whole_bits(BitAnd, exponent, one);
        let terms = [self.graph.rounded(exponent), self.graph.rounded(parity)];
        let count = self.graph.formula("where(0 <= x < 64, x, 62 + y)", &terms);
        let (mut power, mut square, fixed) = (one, base, exponent.constant().filter(|&exponent| exponent >= 0));
        for bit in 0..fixed.map_or(6, |exponent| 128 - exponent.leading_zeros()) {
            let more =
                if power.constant() == Some(1) { square } else { self.graph.congruent_product(power, square, bits) };
            let more = self.in_reach(more, bits);
            power = match fixed {
                Some(exponent) if exponent >> bit & 1 == 1 => more,
                Some(_) => power,
                None => {
                    let terms = [count, self.graph.constant(f64::from(1 << bit))];
                    let is_set = self.graph.call(AndOfSmall, &terms);
                    self.graph.whole_chosen(is_set, more, power)
                }
            };
            square = self.graph.congruent_product(square, square, bits);
            square = self.in_reach(square, bits);
        }
        if exponent.bounds[0] >= 0 {
            return power;
        }
        let base = self.graph.wrapped(base, bits);
        let terms = [terms[0], self.graph.rounded(base)];
        let is_fraction = self.graph.formula("x < 0 and abs(y) != 1", &terms);
        self.graph.whole_chosen(is_fraction, zero, power)
    }
}

/// A little over half of the last place rounds to the neighbour. Among the subnormals it rounds to nothing.
const NEXT_AFTER: &str = "
    a = min(abs(x), 1.7976931348623157e308); way = where(x == 0 or (y > x) == (x > 0), 1, -1);
    near = fma(a*way, 1.1102230246251568e-16, a);
    next = where(isinf(x), a, where(near == a, a + way*5e-324, near));
    where(isnan(x) or isnan(y), x + y, where(x == y, y, flip_sign(next, where(x == 0, y, x))))";

fn function_named(name: &str, arity: usize) -> Result<Function> {
    let found =
        Function::named(if name == "add" { "+" } else { name }).iter().find(|one| one.row().arity.contains(&arity));
    found.copied().ok_or_else(|| ErrorKind::UnknownFunction { name: name.into() }.into())
}
