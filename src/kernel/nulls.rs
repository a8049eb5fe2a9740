//! Which nulls reach a result, for the Python package.
//!
//! A null makes null whatever is computed from it, except that `where`, `and` and `or` may not need it. The rule works
//! on formulas as they were written, since the graph also has those three inside other functions. It gives new
//! formulas, whose inputs are the old ones and then a mask for each that has nulls. A masked value may be anything.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smol_str::{SmolStr, format_smolstr};

use super::KernelBuilder;
use super::builder::Entry;
use crate::error::{Error, Result};
use crate::function::Function::{self, And, BitAnd, BitOr, BitXor, Not, Or, Piecewise, Where};
use crate::list::Id;
use crate::program::nodes::{self, Constant, NodeId, NodeList, Type};
use crate::syntax::{Formula, Name, Node, names};

/// The points on which libraries differ. In all of them, a branch that is not taken has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Logic {
    /// As for NumPy's masked arrays, `and` and `or` are null if either side is.
    Masked,
    /// As in pandas and Arrow, `true or null` is true, and `false and null` is false.
    ThreeValued,
    /// As in Polars, a null test also counts as false, where the others give null.
    Sql,
}

/// What the rule must know of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    /// Whether a mask for it follows the inputs.
    pub has_nulls: bool,
    /// Whether it holds booleans, between which `&` and `|` are logic.
    pub is_condition: bool,
}

/// Two sets of formulas, with the same inputs and as many results.
pub struct Tracked<T> {
    /// The results, wherever they are not null.
    pub values: T,
    /// Whether each result is null.
    pub nulls: T,
    /// Whether all results are null exactly where any mask that `nulls` reads is set.
    pub is_union: bool,
}

/// A list of nodes that refer to earlier ones by their places.
trait Nodes {
    /// Adds a call of `Not`, `And`, `Or` or `Where`, and gives its place.
    fn call(&mut self, function: Function, operands: &[usize]) -> usize;
    fn falsehood(&mut self) -> usize;
}

/// Whether a term is null, by the place of a condition. None stands for never.
type Null = Option<usize>;

#[derive(Clone, Copy)]
struct Term {
    value: usize,
    null: Null,
    is_condition: bool,
}

struct Tracker<N> {
    nodes: N,
    logic: Logic,
    /// Whether some null reaches a term only for some values.
    is_selective: bool,
}

impl<N: Nodes> Tracker<N> {
    fn new(nodes: N, logic: Logic) -> Self {
        Self { nodes, logic, is_selective: false }
    }

    /// `add` writes the call itself, for operands at these places.
    fn apply(&mut self, function: Function, operands: &[Term], add: impl FnOnce(&mut N, &[usize]) -> usize) -> Term {
        let mut operands = operands.to_vec();
        let are_conditions = operands.iter().all(|operand| operand.is_condition);
        let (null, is_condition) = match function {
            Where => {
                let null = self.choice(&mut operands, 0, 1, |operands| operands[2].null);
                (null, operands[1].is_condition && operands[2].is_condition)
            }
            Piecewise => {
                let branches = (0..operands.len() / 2).rev().map(|branch| 2 * branch);
                let null = branches.fold(None, |rest, value| self.choice(&mut operands, value + 1, value, |_| rest));
                (null, operands.iter().step_by(2).all(|value| value.is_condition))
            }
            And | Or => (self.joined(function == Or, &operands), true),
            BitAnd | BitOr if are_conditions => (self.joined(function == BitOr, &operands), true),
            _ => (self.any_null(&operands), function.gives_truth() || (function == BitXor && are_conditions)),
        };
        let value = add(&mut self.nodes, &Vec::from_iter(operands.iter().map(|operand| operand.value)));
        Term { value, null, is_condition }
    }

    /// Where a choice between the operand `yes` and something else is null. It may rewrite the operand `test`.
    fn choice(&mut self, operands: &mut [Term], test: usize, yes: usize, no: impl FnOnce(&[Term]) -> Null) -> Null {
        let (branches, test) = ([operands[yes].null, no(operands)], &mut operands[test]);
        if self.logic == Logic::Sql && test.null.is_some() {
            *test = Term { value: self.is_known_to_be(true, *test), null: None, is_condition: true };
            self.is_selective = true;
        }
        if branches == [None; 2] {
            return test.null;
        }
        self.is_selective = true;
        let [yes, no] = branches.map(|null| null.unwrap_or_else(|| self.nodes.falsehood()));
        let chosen = self.nodes.call(Where, &[test.value, yes, no]);
        self.any([test.null, Some(chosen)])
    }

    /// Where `and` or `or` is null. One operand with the `decisive` truth settles it.
    fn joined(&mut self, decisive: bool, operands: &[Term]) -> Null {
        let some = self.any_null(operands)?;
        if self.logic == Logic::Masked {
            return Some(some);
        }
        self.is_selective = true;
        let deciders = Vec::from_iter(operands.iter().map(|&operand| Some(self.is_known_to_be(decisive, operand))));
        let is_settled = self.any(deciders)?;
        let is_open = self.nodes.call(Not, &[is_settled]);
        Some(self.nodes.call(And, &[some, is_open]))
    }

    fn is_known_to_be(&mut self, truth: bool, term: Term) -> usize {
        let agrees = if truth { term.value } else { self.nodes.call(Not, &[term.value]) };
        let Some(null) = term.null else { return agrees };
        let is_known = self.nodes.call(Not, &[null]);
        self.nodes.call(And, &[agrees, is_known])
    }

    fn any_null(&mut self, operands: &[Term]) -> Null {
        self.any(operands.iter().map(|operand| operand.null))
    }

    fn any(&mut self, conditions: impl IntoIterator<Item = Null>) -> Null {
        conditions.into_iter().flatten().reduce(|a, b| if a == b { a } else { self.nodes.call(Or, &[a, b]) })
    }
}

fn pushed<T>(nodes: &mut Vec<T>, node: T) -> usize {
    nodes.push(node);
    nodes.len() - 1
}

/// The same nodes, with this one as the root.
fn rooted<T: Clone>(nodes: &[T], root: usize) -> Vec<T> {
    nodes.iter().chain([&nodes[root]]).cloned().collect()
}

impl Nodes for Vec<Node> {
    fn call(&mut self, function: Function, operands: &[usize]) -> usize {
        pushed(self, Node::Call(function, operands.iter().copied().map(Id::new).collect()))
    }

    fn falsehood(&mut self) -> usize {
        pushed(self, Node::Number(0.0))
    }
}

/// Typed nodes, with the first error that adding one gave.
#[derive(Default)]
struct Typed {
    list: NodeList,
    error: Option<Error>,
}

impl Typed {
    fn place(&mut self, added: Result<NodeId>) -> usize {
        added.map_err(|error| self.error.get_or_insert(error)).map_or(0, NodeId::index)
    }

    fn push(&mut self, node: nodes::Node) -> usize {
        let added = self.list.push(node);
        self.place(added)
    }
}

fn ids(places: &[usize]) -> Vec<NodeId> {
    places.iter().copied().map(NodeId::new).collect()
}

impl Nodes for Typed {
    fn call(&mut self, function: Function, operands: &[usize]) -> usize {
        // Logic takes any number for a condition, but a typed op takes no mixed types.
        let truths = Vec::from_iter(ids(operands).into_iter().map(|operand| self.list.cast(operand, Type::Bool)));
        let added = self.list.call(function.name(), &truths);
        self.place(added)
    }

    fn falsehood(&mut self) -> usize {
        self.list.constant(Constant::bool(false)).index()
    }
}

/// What is known of an input or a definition.
#[derive(Clone)]
struct Named {
    /// The name that says whether it is null.
    null: Option<SmolStr>,
    is_condition: bool,
}

fn name(text: SmolStr) -> Node {
    Node::Name(Name { text, span: 0..0 })
}

/// For a kernel's formulas or nodes. The parameters become variables, and a derivative is null where its formula is.
pub fn tracked(builder: &KernelBuilder, inputs: &[Input], logic: Logic) -> Result<Tracked<KernelBuilder>> {
    match &builder.list {
        Some(list) => of_nodes(builder, list, inputs, logic),
        None => of_formulas(builder, inputs, logic),
    }
}

fn of_formulas(builder: &KernelBuilder, inputs: &[Input], logic: Logic) -> Result<Tracked<KernelBuilder>> {
    let declared = builder.names()?;
    let mut variables = [&declared.variables[..], &declared.parameters].concat();
    let mut known = FxHashMap::default();
    for (position, &Input { has_nulls, is_condition }) in inputs.iter().enumerate() {
        let null = has_nulls.then(|| format_smolstr!("null in input {position}"));
        variables.extend(null.as_deref().map(String::from));
        known.insert(variables[position].clone(), Named { null, is_condition });
    }
    let (mut values, mut nulls, mut is_selective) = (Vec::new(), Vec::new(), false);
    for (index, entry) in builder.entries.iter().enumerate() {
        let mut tracker = Tracker::new(Vec::new(), logic);
        let (root, own) = (tracker.add(&entry.formula, &known), format_smolstr!("null in formula {index}"));
        let null = root.null.unwrap_or_else(|| tracker.nodes.falsehood());
        let with = |name: Option<String>, nodes, is_output| Entry {
            name,
            formula: entry.formula.with_nodes(nodes),
            is_output,
            label: None,
        };
        // The formula comes second, as its name may hide one that both read.
        let null = with(Some(own.to_string()), rooted(&tracker.nodes, null), false);
        let value = with(entry.name.clone(), rooted(&tracker.nodes, root.value), false);
        nulls.extend([null.clone(), value.clone()]);
        values.extend([null, Entry { formula: value.formula, ..entry.clone() }]);
        let results = if entry.is_output { 1 + builder.gradient.len() } else { 0 };
        nulls.extend((0..results).map(|_| with(None, vec![name(own.clone())], true)));
        let named = Named { null: root.null.map(|_| own), is_condition: root.is_condition };
        known.extend(entry.name.clone().map(|name| (name, named)));
        is_selective |= tracker.is_selective;
    }
    let with = |entries| {
        let mut builder = builder.clone().variables(&variables).parameters([""; 0]).parameter_values([]);
        builder.entries = Arc::new(entries);
        builder
    };
    let is_union = !is_selective && builder.entries.iter().filter(|entry| entry.is_output).count() == 1;
    Ok(Tracked { values: with(values), nulls: with(nulls).gradient([""; 0]), is_union })
}

impl Tracker<Vec<Node>> {
    fn add(&mut self, formula: &Formula, known: &FxHashMap<String, Named>) -> Term {
        let (nodes, mut terms) = (formula.nodes(), Vec::<Term>::new());
        for node in nodes {
            let mut call = |function, operands: &[Term]| {
                self.apply(function, operands, |nodes, places| nodes.call(function, places))
            };
            let term = match node {
                Node::Call(function, operands) => {
                    call(*function, &Vec::from_iter(operands.iter().map(|operand| terms[operand.index()])))
                }
                Node::Chain { earlier, relation, last } => {
                    let middle = match &nodes[earlier.index()] {
                        Node::Call(_, sides) => sides[1],
                        Node::Chain { last, .. } => *last,
                        _ => unreachable!("a chain continues a comparison"),
                    };
                    let link = call(*relation, &[terms[middle.index()], terms[last.index()]]);
                    call(And, &[terms[earlier.index()], link])
                }
                Node::Name(Name { text, .. }) => {
                    let constant = Named { null: None, is_condition: matches!(&**text, "True" | "False") };
                    let Named { null, is_condition } =
                        names::find(text, |name| known.get(name).cloned()).unwrap_or(constant);
                    let null = null.map(|null| pushed(&mut self.nodes, name(null)));
                    Term { value: pushed(&mut self.nodes, node.clone()), null, is_condition }
                }
                number => Term { value: pushed(&mut self.nodes, number.clone()), null: None, is_condition: false },
            };
            terms.push(term);
        }
        terms[nodes.len() - 1]
    }
}

fn of_nodes(
    builder: &KernelBuilder,
    list: &NodeList,
    inputs: &[Input],
    logic: Logic,
) -> Result<Tracked<KernelBuilder>> {
    let declared = builder.names_of_nodes(list)?;
    let mut variables = [&declared.variables[..], &declared.parameters].concat();
    let (mut tracker, mut terms) = (Tracker::new(Typed::default(), logic), Vec::<Term>::new());
    let mut masks = vec![None; inputs.len()];
    for position in (0..inputs.len()).filter(|&position| inputs[position].has_nulls) {
        masks[position] = Some(tracker.nodes.list.input(variables.len(), Type::Bool)?.index());
        variables.push(format!("null in input {position}"));
    }
    for (index, node) in list.nodes().iter().enumerate() {
        let operands = Vec::from_iter(node.operands().iter().map(|operand| terms[operand.index()]));
        let (value, null) = match *node {
            nodes::Node::Input(position, _) => {
                (tracker.nodes.push(*node), masks.get(position as usize).copied().flatten())
            }
            nodes::Node::Constant(_) => (tracker.nodes.push(*node), None),
            nodes::Node::Cast(_, to) => {
                (tracker.nodes.push(nodes::Node::Cast(NodeId::new(operands[0].value), to)), operands[0].null)
            }
            nodes::Node::Apply(op, _) => {
                let add = |typed: &mut Typed, places: &[usize]| typed.push(nodes::Node::apply(op, &ids(places)));
                let term = tracker.apply(op.function, &operands, add);
                (term.value, term.null)
            }
        };
        terms.push(Term { value, null, is_condition: list.dtype(NodeId::new(index)) == Type::Bool });
    }
    let never = tracker.nodes.falsehood();
    let mut values = tracker.nodes.error.map_or(Ok(tracker.nodes.list), Err)?;
    let mut nulls = values.clone();
    for root in list.outputs().iter().map(|output| terms[output.index()]) {
        values.output(NodeId::new(root.value));
        (0..=builder.gradient.len()).for_each(|_| nulls.output(NodeId::new(root.null.unwrap_or(never))));
    }
    let with = |list| builder.clone().nodes(list).variables(&variables).parameters([""; 0]).parameter_values([]);
    let is_union = !tracker.is_selective && list.outputs().len() == 1;
    Ok(Tracked { values: with(values), nulls: with(nulls).gradient([""; 0]), is_union })
}
