//! From a segment of a program to nodes, by copying each op's template.

use super::convert::Converter;
use super::node::{Node, Nodes, Value};
use super::select::Template;
use super::{Target, masks};
use crate::codegen::segments::{Destination, Origin, Translator};
use crate::engine::Format;
use crate::math::Op;

pub struct Expander<'a> {
    pub nodes: Nodes,
    target: Target,
    /// Both are empty if all columns are lanes.
    inputs: &'a [Format],
    outputs: &'a [Format],
    /// The outputs that wait for the other part of their pair.
    waiting: Vec<(u32, Value)>,
    /// What each node of the template in hand has become.
    copies: Vec<Value>,
}

impl<'a> Expander<'a> {
    pub fn new(target: Target, capacity: usize, (inputs, outputs): (&'a [Format], &'a [Format])) -> Self {
        let (nodes, copies) = (Nodes::with_capacity(capacity), Vec::with_capacity(128));
        Self { nodes, target, inputs, outputs, waiting: Vec::new(), copies }
    }

    fn converter(&mut self) -> Converter<'_> {
        Converter { nodes: &mut self.nodes, target: self.target }
    }

    fn store_output(&mut self, output: u32, value: Value) {
        let format = self.outputs[output as usize];
        let even = match format {
            Format::Even => output,
            Format::Odd => output - 1,
            _ => return self.converter().store(output, format, value),
        };
        match self.waiting.iter().find(|&&(own, _)| own == even) {
            Some(&(_, other)) if format == Format::Even => self.converter().store_pair(even, [value, other]),
            Some(&(_, other)) => self.converter().store_pair(even, [other, value]),
            None => self.waiting.push((even, value)),
        }
    }
}

impl Translator for Expander<'_> {
    type Value = Value;

    fn load(&mut self, origin: Origin) -> Value {
        match (origin, self.inputs) {
            (Origin::Input(input), formats @ [_, ..]) => self.converter().load(input, formats[input as usize]),
            _ => self.nodes.insert(Node::leaf(origin)),
        }
    }

    fn apply(&mut self, op: Op, operands: [Value; 3]) -> Value {
        let (Template { nodes, result }, copies) = (Template::of(op, self.target), &mut self.copies);
        copies.clear();
        copies.extend(operands);
        for &(mut node) in &nodes[operands.len()..] {
            for operand in &mut node.operands[..node.arity as usize] {
                *operand = copies[*operand as usize];
            }
            copies.push(masks::insert(&mut self.nodes, node, self.target));
        }
        copies[*result as usize]
    }

    fn store(&mut self, destination: Destination, value: Value) {
        match destination {
            Destination::Output(output) if !self.outputs.is_empty() => self.store_output(output, value),
            _ => self.nodes.list.push(Node::store(destination, value)),
        }
    }
}
