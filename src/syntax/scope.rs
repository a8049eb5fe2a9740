//! What a text is read with: a dialect, and the user's own functions, whose calls are written out.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::formula::Name;
use super::{Dialect, Formula, Node, bits, foreign, names, parser};
use crate::error::{Error, ErrorKind, Result};
use crate::function::Function;
use crate::limits;
use crate::list::Id;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub dialect: Dialect,
    /// Our own templates may call the internal functions.
    is_template: bool,
    /// The names of earlier formulas that are conditions, or may be.
    conditions: FxHashSet<String>,
    functions: FxHashMap<String, Arc<Definition>>,
    /// The function whose body is being read, with the positions of its parameters.
    unfinished: Option<(String, FxHashMap<String, usize>)>,
    /// The nodes that all calls so far have made.
    written: usize,
}

#[derive(Debug)]
struct Definition {
    arity: usize,
    /// Its parameters have names that cannot be typed, so that a caller's names stay apart from them.
    body: Vec<Node>,
}

const PARAMETER: char = '\0';

impl Scope {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }

    pub fn for_templates() -> Self {
        Self { is_template: true, ..Self::default() }
    }

    pub(super) fn internal(&self, name: &str) -> Option<&'static [Function]> {
        let mut functions = if self.is_template { Function::INTERNAL } else { &[] }.iter();
        functions.find(|function| function.name() == name).map(std::slice::from_ref)
    }

    /// Notes that later texts may use a formula by this name.
    pub fn name(&mut self, name: &str, formula: &Formula) {
        if formula.is_condition() {
            self.conditions.insert(name.into());
        }
    }

    pub(super) fn is_condition(&self, name: &str) -> bool {
        matches!(name, "True" | "False") || self.conditions.contains(name)
    }

    pub fn parse(&mut self, text: &str) -> Result<Formula> {
        Ok(Formula { nodes: self.checked_nodes(text)?.into(), text: text.into() })
    }

    fn checked_nodes(&mut self, text: &str) -> Result<Vec<Node>> {
        let nodes = parser::parse(text, self)?;
        foreign::check(text, self.dialect)?;
        bits::check(text, &nodes, self.dialect)?;
        Ok(nodes)
    }

    /// It hides a built-in function of the same name.
    pub fn define(&mut self, name: &str, parameters: &[String], body: &str) -> Result<()> {
        if names::quoted(name) != name || parameters.is_empty() {
            return Err(Error::usage(format!("the function `{name}` needs a plain name, and at least one parameter")));
        }
        let positions: FxHashMap<_, _> = parameters.iter().cloned().zip(0..).collect();
        let repeated = parameters.iter().enumerate().find(|&(position, name)| positions[name] != position);
        if let Some(name) =
            repeated.map(|(_, name)| name.as_str()).or(self.functions.contains_key(name).then_some(name))
        {
            return Err(ErrorKind::DuplicateName { name: name.into() }.into());
        }
        self.unfinished = Some((name.into(), positions));
        let body = self.checked_nodes(body);
        self.unfinished = None;
        self.functions.insert(name.into(), Arc::new(Definition { arity: parameters.len(), body: body? }));
        Ok(())
    }

    pub(super) fn leaf(&self, mut name: Name) -> Node {
        if let Some(position) = self.unfinished.as_ref().and_then(|(_, positions)| positions.get(&*name.text)) {
            name.text = format!("{PARAMETER}{position}").into();
        }
        Node::Name(name)
    }

    pub(super) fn has(&self, name: &str) -> Result<bool> {
        if self.unfinished.as_ref().is_some_and(|(own, _)| own == name) {
            return Err(ErrorKind::Syntax { problem: format!("`{name}` cannot call itself") }.into());
        }
        Ok(!self.functions.is_empty() && self.functions.contains_key(name))
    }

    /// Replaces the arguments, which are the nodes from `start` on, each up to its root.
    pub(super) fn expand(
        &mut self,
        name: &str,
        span: Range<usize>,
        nodes: &mut Vec<Node>,
        start: usize,
        roots: &[Id<Node>],
    ) -> Result<()> {
        let Definition { arity, body } = &*self.functions[name];
        if roots.len() != *arity {
            let error = Error::from(ErrorKind::ArgumentCount { name: name.into(), found: roots.len() });
            return Err(error.with_hint(format!("`{name}` takes {arity}")));
        }
        let (arguments, mut moved) = (nodes.split_off(start), Vec::<Id<Node>>::with_capacity(body.len()));
        for node in body {
            let before = nodes.len();
            match node {
                Node::Name(name)
                    if let Some(Ok(position)) = name.text.strip_prefix(PARAMETER).map(str::parse::<usize>)
                        && position < roots.len() =>
                {
                    let first = position.checked_sub(1).map_or(start, |previous| roots[previous].index() + 1);
                    let argument = &arguments[first - start..=roots[position].index() - start];
                    nodes
                        .extend(argument.iter().map(|node| node.renumbered(|id| Id::new(id.index() - first + before))));
                }
                // An error points at the call.
                Node::Name(name) => nodes.push(Node::Name(Name { text: name.text.clone(), span: span.clone() })),
                // The argument shows what a `~` before a parameter means.
                Node::Call(Function::Invert, only) => {
                    nodes.push(Node::Call(nodes[before - 1].tilde(), smallvec![moved[only[0].index()]]))
                }
                _ => nodes.push(node.renumbered(|id| moved[id.index()])),
            }
            moved.push(Id::new(nodes.len() - 1));
            self.written += nodes.len() - before;
            limits::EXPANDED.check(self.written)?;
        }
        Ok(())
    }
}
