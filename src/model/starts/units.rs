//! Dimensional analysis of a model, which says what size each parameter is likely to have.
//!
//! The terms of a sum are of like size, and the argument of a function such as `exp` is about 1. So in `exp(-t/tau)`, `tau`
//! is a time. That is only a guide for drawing starts, so where two rules disagree the first one stands.

use ndarray::Array1;

use crate::function::Function::{self, *};
use crate::syntax::{Formula, Node, names};

/// Enough for any ordinary model. It keeps the time linear in the size of a deeply nested one.
const MOST_SWEEPS: usize = 64;

/// The power of each variable, that of the target, and the logarithm of a numeric factor.
pub type Unit = Array1<f64>;

/// What the formula says of one parameter.
#[derive(Clone, Default)]
pub struct Size {
    pub unit: Option<Unit>,
    /// A variable that it is compared with, and the sign with which it then equals that.
    pub place: Option<(usize, f64)>,
}

impl Size {
    /// Whether it is a width, a rate, an amount or the like: it has a unit, and marks no place.
    pub fn is_magnitude(&self) -> bool {
        let has_powers = |unit: &Unit| unit.iter().rev().skip(1).any(|&power| power != 0.0);
        self.place.is_none() && self.unit.as_ref().is_some_and(has_powers)
    }
}

/// The units of these slots, each times its factor, add up to zero. One unknown among them is thereby known.
type Equation = Vec<(usize, f64)>;

/// For each of the free parameters. `fixed` gives the value of any other.
pub fn sizes(formula: &Formula, variables: &[String], free: &[&str], fixed: impl Fn(&str) -> Option<f64>) -> Vec<Size> {
    let (nodes, width) = (formula.nodes(), variables.len() + 2);
    let basic = |place: usize, power: f64| Unit::from_shape_fn(width, |own| if own == place { power } else { 0.0 });
    // There is a slot for each node, each free parameter, and the target.
    let mut units: Vec<Option<Unit>> = vec![None; nodes.len() + free.len()];
    units.push(Some(basic(variables.len(), 1.0)));
    let (mut sizes, mut leaves) = (vec![Size::default(); free.len()], Vec::with_capacity(nodes.len()));
    // A number in a sum may stand for a quantity with a unit, so it is believed only where nothing else tells.
    let (mut firm, mut doubtful) = (vec![vec![(nodes.len() - 1, 1.0), (units.len() - 1, -1.0)]], Vec::new());

    for (own, node) in nodes.iter().enumerate() {
        let leaf = match node {
            Node::Number(value) | Node::Imaginary(value) => Leaf::Number(*value),
            Node::Constant(name) => Leaf::named(name, variables, free, &fixed),
            Node::Name(name) => Leaf::named(&name.text, variables, free, &fixed),
            Node::Call(Neg, operand) if let Leaf::Number(value) = leaves[operand[0].index()] => Leaf::Number(-value),
            _ => Leaf::None,
        };
        leaves.push(leaf);
        let (function, operands) = match (leaf, node) {
            (Leaf::None, Node::Call(function, operands)) => {
                (*function, Vec::from_iter(operands.iter().map(|id| id.index())))
            }
            _ => {
                match leaf {
                    Leaf::Number(value) if value.is_normal() => {
                        units[own] = Some(basic(width - 1, libm::log(value.abs())))
                    }
                    Leaf::Variable(place) => units[own] = Some(basic(place, 1.0)),
                    Leaf::Parameter(index) => firm.push(vec![(own, 1.0), (nodes.len() + index, -1.0)]),
                    _ => {}
                }
                continue;
            }
        };
        let mut alike = |first: usize, second: usize| {
            let has_number = [first, second].iter().any(|&slot| matches!(leaves[slot], Leaf::Number(_)));
            if has_number { &mut doubtful } else { &mut firm }.push(vec![(first, 1.0), (second, -1.0)]);
        };
        match (function, &operands[..]) {
            (
                Add | Sub | Neg | Abs | Min | Max | Hypot | Clamp | Mod | Real | Imaginary | Conjugate | Complex | Relu,
                _,
            ) => {
                operands.iter().for_each(|&operand| alike(own, operand));
            }
            (Where, [_, branches @ ..]) => branches.iter().for_each(|&branch| alike(own, branch)),
            (Piecewise, _) => operands.iter().step_by(2).for_each(|&branch| alike(own, branch)),
            (Less | LessOrEqual | Greater | GreaterOrEqual | Atan2, &[x, y]) => {
                alike(x, y);
                firm.push(vec![(own, 1.0)]);
            }
            (Voigt, &[x, ref widths @ ..]) => {
                widths.iter().for_each(|&width| alike(x, width));
                firm.push(vec![(own, 1.0), (x, 1.0)]);
            }
            (Mul, &[x, y]) => firm.push(vec![(own, -1.0), (x, 1.0), (y, 1.0)]),
            (Div, &[x, y]) => firm.push(vec![(own, -1.0), (x, 1.0), (y, -1.0)]),
            (Sqrt, &[x]) => firm.push(vec![(own, -1.0), (x, 0.5)]),
            (Square, &[x]) => firm.push(vec![(own, -1.0), (x, 2.0)]),
            (Pow, &[x, y]) => match (leaves[x], leaves[y]) {
                (_, Leaf::Number(power)) if power.is_normal() => firm.push(vec![(own, -1.0), (x, power)]),
                (Leaf::Number(_), _) => firm.extend([vec![(own, 1.0)], vec![(y, 1.0)]]),
                // An exponent that is fitted is taken for 1.
                _ => firm.extend([vec![(own, -1.0), (x, 1.0)], vec![(y, 1.0)]]),
            },
            (Log | Log2 | Log10 | LogBase | Sign | Step | Heaviside | Arg, _) => firm.push(vec![(own, 1.0)]),
            _ => firm.extend(operands.iter().chain([&own]).map(|&slot| vec![(slot, 1.0)])),
        }
        if let Some((index, place)) = place(nodes, &leaves, function, &operands) {
            sizes[index].place = Some(place);
        }
    }

    // Equations are in the order of the tree, so a sweep each way carries a unit up it and down it.
    let mut sweep = |equations: &[Equation]| {
        equations.iter().chain(equations.iter().rev()).filter(|equation| solve(equation, &mut units, width)).count() > 0
    };
    for _ in 0..MOST_SWEEPS {
        if !sweep(&firm) && !sweep(&doubtful) {
            break;
        }
    }
    sizes.iter_mut().zip(units.drain(nodes.len()..)).for_each(|(size, unit)| size.unit = unit);
    sizes
}

/// The parameter that this call compares with a variable, as in `x - m`, `f/f0 - 1` or `w0**2 - w**2`, and its place.
fn place(nodes: &[Node], leaves: &[Leaf], function: Function, operands: &[usize]) -> Option<(usize, (usize, f64))> {
    let (Add | Sub | Less | LessOrEqual | Greater | GreaterOrEqual, &[x, y]) = (function, operands) else {
        return None;
    };
    let inner = |outer: usize, at: usize| match &nodes[outer] {
        Node::Call(Pow | Div | Log | Log10 | Square, operands) => Some(leaves[operands.get(at)?.index()]),
        _ => None,
    };
    let is_ratio_to_one =
        |ratio: usize| matches!((&nodes[ratio], leaves[x + y - ratio]), (Node::Call(Div, _), Leaf::Number(1.0)));
    let as_given = Some([leaves[x], leaves[y]]);
    let in_both = |at| Some([inner(x, at)?, inner(y, at)?]);
    let in_ratio = |ratio: usize| Some([inner(ratio, 0)?, inner(ratio, 1)?]).filter(|_| is_ratio_to_one(ratio));
    let pairs = [as_given, in_both(0), in_both(1), in_ratio(x), in_ratio(y)];
    pairs.into_iter().take(if function == Sub { 5 } else { 1 }).find_map(|pair| match pair? {
        [Leaf::Variable(variable), Leaf::Parameter(index)] | [Leaf::Parameter(index), Leaf::Variable(variable)] => {
            Some((index, (variable, if function == Add { -1.0 } else { 1.0 })))
        }
        _ => None,
    })
}

/// Whether it made a unit known.
fn solve(equation: &Equation, units: &mut [Option<Unit>], width: usize) -> bool {
    let mut unknown = equation.iter().filter(|(slot, _)| units[*slot].is_none());
    let (Some(&(slot, factor)), None) = (unknown.next(), unknown.next()) else { return false };
    let mut unit = Unit::zeros(width);
    for (known, power) in equation.iter().filter_map(|&(slot, power)| Some((units[slot].as_ref()?, power))) {
        unit.scaled_add(-power / factor, known);
    }
    units[slot] = Some(unit);
    true
}

#[derive(Clone, Copy)]
enum Leaf {
    None,
    Number(f64),
    Variable(usize),
    Parameter(usize),
}

impl Leaf {
    fn named(name: &str, variables: &[String], free: &[&str], fixed: impl Fn(&str) -> Option<f64>) -> Self {
        (variables.iter().position(|own| own == name).map(Self::Variable))
            .or_else(|| free.iter().position(|&own| own == name).map(Self::Parameter))
            .or_else(|| fixed(name).or(names::constant(name).map(|(_, value)| value)).map(Self::Number))
            .unwrap_or(Self::None)
    }
}
