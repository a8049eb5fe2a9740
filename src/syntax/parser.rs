//! Tokens to AST, by operator precedence on explicit stacks, so that nesting costs no call stack.

use std::ops::Range;

use smallvec::SmallVec;

use super::ambiguity::{self, Context, Subtree};
use super::callee::Module;
use super::formula::Name;
use super::lexer::{Lexer, Token};
use super::operator::{Precedence, precedence};
use super::{Dialect, Node, Scope, callee, names};
use crate::error::{Error, Result};
use crate::function::Function;
use crate::limits;
use crate::list::Id;

type Span = Range<usize>;

const TYPICAL_DEPTH: usize = 16;

pub fn parse(text: &str, scope: &mut Scope) -> Result<Vec<Node>> {
    limits::TEXT_BYTES.check(text.len())?;
    let mut parser = Parser {
        lexer: Lexer::new(text),
        scope,
        nodes: Vec::with_capacity(text.len().min(256) / 2),
        operands: Vec::with_capacity(TYPICAL_DEPTH),
        pending: Vec::with_capacity(TYPICAL_DEPTH),
    };
    loop {
        parser.operand()?;
        if !parser.operator()? {
            return Ok(parser.nodes);
        }
        limits::TERMS.check(parser.nodes.len())?;
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    scope: &'a mut Scope,
    nodes: Vec<Node>,
    operands: Vec<Subtree>,
    pending: Vec<(Pending<'a>, Span)>,
}

/// Something whose last operand is still being read.
#[derive(Clone, Copy)]
enum Pending<'a> {
    Prefix(Function),
    Infix(Function),
    /// `first` is where its contents start among the operands.
    Bracket {
        kind: Bracket<'a>,
        first: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Bracket<'a> {
    Group,
    Call(&'a str, Option<Module>, &'static [Function]),
    /// Of a user's function, with where its arguments start among the nodes.
    OwnCall(&'a str, usize),
    /// A `(value, condition)` of `Piecewise`.
    Branch,
}

impl<'a> Parser<'a> {
    /// Reads signs and opening brackets, up to and including one number or name.
    fn operand(&mut self) -> Result<()> {
        loop {
            limits::TERMS.check(self.pending.len())?;
            let (token, span) = self.lexer.next()?;
            if self.in_piecewise() {
                if token != Token::Open {
                    return Err(self.bad_branch(span));
                }
                self.open(Bracket::Branch, span);
                continue;
            }
            let leaf = match token {
                Token::Number(value) => {
                    self.push(Node::Number(value), false);
                    // PySR prints a negative constant without parentheses, even as a base.
                    if self.scope.dialect == Dialect::Pysr
                        && self
                            .pending
                            .pop_if(|(pending, sign)| {
                                matches!(pending, Pending::Prefix(Function::Neg)) && sign.end == span.start
                            })
                            .is_some()
                    {
                        self.call(Function::Neg, 1, false);
                    }
                    return Ok(());
                }
                Token::Integer(value) => Node::Integer(value),
                Token::Imaginary(value) => Node::Imaginary(value),
                Token::Name(text) => self.scope.leaf(Name { text, span }),
                Token::Qualified(name) => match names::qualified_constant(name) {
                    Some((name, _)) => Node::Constant(name),
                    None => return Err(self.lexer.error(format!("unknown constant `{name}`"), span)),
                },
                other => {
                    self.prefix(other, span)?;
                    continue;
                }
            };
            self.push(leaf, false);
            return Ok(());
        }
    }

    fn prefix(&mut self, token: Token<'a>, span: Span) -> Result<()> {
        match token {
            Token::Operator(Function::Add) => {}
            Token::Operator(Function::Sub) => self.pending.push((Pending::Prefix(Function::Neg), span)),
            Token::Operator(Function::Not) => {
                let function = if &self.lexer.text[span.clone()] == "~" { Function::Invert } else { Function::Not };
                self.pending.push((Pending::Prefix(function), span));
            }
            Token::Open => self.open(Bracket::Group, span),
            Token::Call(name, None)
                if self.scope.has(name).map_err(|error| error.at(self.lexer.text, span.clone()))? =>
            {
                self.open(Bracket::OwnCall(name, self.nodes.len()), span);
            }
            Token::Call(name, None) if let Some(internal) = self.scope.internal(name) => {
                self.open(Bracket::Call(name, None, internal), span);
            }
            Token::Call(name, module) => {
                let found =
                    callee::candidates(name, module, self.scope.dialect, &self.lexer.text[span.end - name.len()..]);
                let candidates = found.map_err(|error| error.at(self.lexer.text, span.clone()))?;
                self.open(Bracket::Call(name, module, candidates), span);
            }
            Token::End if span.start == 0 => return Err(self.lexer.error("the formula is empty", span)),
            Token::End => return Err(self.lexer.unexpected("the formula ends where a value should follow", span)),
            _ => {
                if let (Token::Close, Some((Pending::Bracket { kind: Bracket::Call(..), first }, _))) =
                    (token, self.pending.last())
                    && *first == self.operands.len()
                {
                    // No function takes zero arguments, so this says how many it does take.
                    self.close(span.clone())?;
                }
                let found = &self.lexer.text[span.clone()];
                return Err(self.lexer.unexpected(format!("expected a value, found `{found}`"), span));
            }
        }
        Ok(())
    }

    /// Reads closing brackets, up to and including one operator or comma. False at the end.
    fn operator(&mut self) -> Result<bool> {
        let mut follows_bracket = false;
        loop {
            let (token, span) = self.lexer.next()?;
            match token {
                Token::Close => {
                    self.close(span)?;
                    follows_bracket = true;
                }
                Token::Comma => {
                    self.reduce_while(|_| true)?;
                    return match self.pending.last() {
                        Some((
                            Pending::Bracket {
                                kind: Bracket::Call(..) | Bracket::OwnCall(..) | Bracket::Branch, ..
                            },
                            _,
                        )) => Ok(true),
                        _ => Err(self
                            .lexer
                            .error("a comma outside a function's arguments", span)
                            .with_hint("write decimals with a point, as in `1.5`".to_owned())),
                    };
                }
                Token::End => {
                    self.reduce_while(|_| true)?;
                    return match self.pending.pop() {
                        Some((_, span)) => Err(self
                            .lexer
                            .error("this bracket is never closed", span)
                            .with_hint("add a `)`".to_owned())),
                        None => Ok(false),
                    };
                }
                _ if self.in_piecewise() => return Err(self.bad_branch(span)),
                Token::Operator(function) if function != Function::Not => {
                    let level = precedence(function);
                    self.reduce_while(|earlier| earlier >= level && level != Precedence::Power)?;
                    // As in Python, `~(x > 0)*y` negates only the bracket.
                    if follows_bracket && matches!(level, Precedence::Sum | Precedence::Product) {
                        while !self.operands[self.operands.len() - 1].is_bare
                            && self
                                .pending
                                .pop_if(|(own, _)| matches!(own, Pending::Prefix(Function::Invert)))
                                .is_some()
                        {
                            self.tilde();
                            self.reduce_while(|earlier| earlier >= level)?;
                        }
                    }
                    self.pending.push((Pending::Infix(function), span));
                    return Ok(true);
                }
                _ => {
                    let found = &self.lexer.text[span.clone()];
                    let error = self.lexer.unexpected(format!("expected an operator before `{found}`"), span);
                    return Err(match self.nodes.last() {
                        _ if error.hint().is_some() => error,
                        Some(Node::Name(name)) if !Function::named(&name.text).is_empty() => {
                            error.with_hint(format!("to call it, write `{}(…)`", name.text))
                        }
                        _ => error.with_hint(format!("to multiply, write `*` before `{found}`")),
                    });
                }
            }
        }
    }

    fn in_piecewise(&self) -> bool {
        matches!(
            self.pending.last(),
            Some((Pending::Bracket { kind: Bracket::Call(.., [Function::Piecewise]), .. }, _))
        )
    }

    fn bad_branch(&self, span: Span) -> Error {
        let error = self.lexer.error("`Piecewise` takes pairs of a value and a condition", span);
        error.with_hint("write `Piecewise((x, x > 0), (0, True))`".to_owned())
    }

    fn open(&mut self, kind: Bracket<'a>, span: Span) {
        self.pending.push((Pending::Bracket { kind, first: self.operands.len() }, span));
    }

    fn close(&mut self, closer: Span) -> Result<()> {
        self.reduce_while(|_| true)?;
        let Some((Pending::Bracket { kind, first }, span)) = self.pending.pop() else {
            return Err(self.lexer.error("this bracket closes nothing", closer));
        };
        let count = self.operands.len() - first;
        match kind {
            Bracket::Group => self.operands[first].is_bare = false,
            Bracket::Branch if count == 2 => {}
            Bracket::Branch => return Err(self.bad_branch(span.start..closer.end)),
            Bracket::OwnCall(name, start) => {
                let roots: Vec<_> = self.operands.drain(first..).map(|operand| operand.node).collect();
                let expanded = self.scope.expand(name, span.clone(), &mut self.nodes, start, &roots);
                expanded.map_err(|error| error.at(self.lexer.text, span))?;
                self.operands.push(Subtree { node: Id::new(self.nodes.len() - 1), is_bare: false });
            }
            Bracket::Call(name, module, candidates) => {
                let checked = ambiguity::check_call(name, module, candidates, count);
                let found = checked.and_then(|()| callee::with_arity(name, candidates, count));
                let function = found.map_err(|error| error.at(self.lexer.text, span.clone()))?;
                if module == Some(Module::Numpy) && *function.row().arity.end() == usize::MAX && count != 2 {
                    let error = self
                        .lexer
                        .error(format!("NumPy's `{name}` takes two values, and a third would be its output"), span);
                    return Err(error.with_hint("nest the calls".to_owned()));
                }
                if function == Function::Clamp {
                    self.open_ends(first);
                }
                self.call(function, count, false);
            }
        }
        Ok(())
    }

    /// Applies pending operators, back to the nearest bracket, while they bind tightly enough.
    fn reduce_while(&mut self, binds: impl Fn(Precedence) -> bool) -> Result<()> {
        while let Some((operator, span)) = self.pending.pop_if(|(pending, _)| match *pending {
            Pending::Prefix(function) | Pending::Infix(function) => binds(precedence(function)),
            Pending::Bracket { .. } => false,
        }) {
            match operator {
                Pending::Prefix(Function::Invert) if self.ends_in_bare_arithmetic() => {
                    let error = self.lexer.error("it is unclear how much this `~` negates", span);
                    return Err(error.with_hint("put that in parentheses, as in `~(mask)*x`".to_owned()));
                }
                Pending::Prefix(Function::Invert) => self.tilde(),
                Pending::Prefix(function) => self.call(function, 1, false),
                Pending::Infix(function) => self.infix(function, span)?,
                Pending::Bracket { .. } => unreachable!("brackets stay on the stack"),
            }
        }
        Ok(())
    }

    fn infix(&mut self, function: Function, span: Span) -> Result<()> {
        let first = self.operands.len() - 2;
        let (left, right) = (self.operands[first].node, self.operands[first + 1].node);
        let (context, symbol) = (Context { nodes: &self.nodes, scope: self.scope }, &self.lexer.text[span.clone()]);
        let checked = context.check_infix(symbol, self.operands[first], self.operands[first + 1]);
        checked.map_err(|error| error.at(self.lexer.text, span))?;
        let function = match symbol {
            "&" | "|" if [left, right].iter().all(|side| self.nodes[side.index()].is_condition()) => function,
            "&" => Function::BitAnd,
            "|" => Function::BitOr,
            _ => function,
        };
        let is_chain = self.operands[first].is_bare && self.level(left) == Precedence::Comparison;
        if is_chain && precedence(function) == Precedence::Comparison {
            self.operands.truncate(first);
            self.push(Node::Chain { earlier: left, relation: function, last: right }, true);
        } else {
            self.call(function, 2, true);
        }
        Ok(())
    }

    /// Applies `~` to the last operand, whose root is the last node. In `~q == 0`, NumPy would invert the bits of `q`.
    fn tilde(&mut self) {
        let root = &self.nodes[self.nodes.len() - 1];
        let is_bare_equality = self.operands[self.operands.len() - 1].is_bare
            && matches!(root, Node::Call(Function::Equal | Function::NotEqual, _));
        self.call(if is_bare_equality { Function::Invert } else { root.tilde() }, 1, false);
    }

    fn level(&self, id: Id<Node>) -> Precedence {
        self.nodes[id.index()].level()
    }

    fn ends_in_bare_arithmetic(&self) -> bool {
        self.operands.last().is_some_and(|last| {
            last.is_bare && (Precedence::Shift..=Precedence::Product).contains(&self.level(last.node))
        })
    }

    /// A bound of `clip` that is `None` is an infinity.
    fn open_ends(&mut self, first: usize) {
        for (position, bound) in [(1, "NINF"), (2, "inf")] {
            let node = &mut self.nodes[self.operands[first + position].node.index()];
            if matches!(node, Node::Name(name) if name.text == "None") {
                *node = Node::Constant(bound);
            }
        }
    }

    fn call(&mut self, function: Function, count: usize, is_bare: bool) {
        let first = self.operands.len() - count;
        let mut arguments = SmallVec::new();
        self.operands[first..].iter().for_each(|operand| arguments.push(operand.node));
        self.operands.truncate(first);
        self.push(Node::Call(function, arguments), is_bare);
    }

    fn push(&mut self, node: Node, is_bare: bool) {
        self.operands.push(Subtree { node: Id::new(self.nodes.len()), is_bare });
        self.nodes.push(node);
    }
}
