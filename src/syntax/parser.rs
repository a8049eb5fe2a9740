//! Tokens to AST, by operator precedence on explicit stacks, so that nesting costs no call stack.

use std::ops::Range;

use smallvec::SmallVec;

use super::formula::Name;
use super::lexer::{Lexer, Token};
use super::operator::{Precedence, precedence};
use super::{Dialect, Node, callee, names};
use crate::error::{Error, Result};
use crate::function::Function;
use crate::limits;
use crate::list::Id;

type Span = Range<usize>;

const TYPICAL_DEPTH: usize = 16;

pub fn parse(text: &str, dialect: Dialect) -> Result<Vec<Node>> {
    limits::TEXT_BYTES.check(text.len())?;
    let mut parser = Parser {
        lexer: Lexer::new(text),
        dialect,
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
    dialect: Dialect,
    nodes: Vec<Node>,
    operands: Vec<Subtree>,
    pending: Vec<(Pending<'a>, Span)>,
}

struct Subtree {
    node: Id<Node>,
    /// A comparison outside parentheses, which another one continues.
    chains: bool,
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
    Call(&'a str, &'static [Function]),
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
                Token::Number(value) => Node::Number(value),
                Token::Name(text) => Node::Name(Name { text, span }),
                Token::Qualified(name) => match names::constant(name) {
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
            Token::Operator(Function::Not) => self.pending.push((Pending::Prefix(Function::Not), span)),
            Token::Open => self.open(Bracket::Group, span),
            Token::Call(name) => {
                let found = callee::candidates(name, self.dialect);
                let candidates = found.map_err(|error| error.at(self.lexer.text, span.clone()))?;
                self.open(Bracket::Call(name, candidates), span);
            }
            Token::End if span.start == 0 => return Err(self.lexer.error("the formula is empty", span)),
            Token::End => return Err(self.lexer.error("the formula ends where a value should follow", span)),
            _ => {
                if let (Token::Close, Some((Pending::Bracket { kind: Bracket::Call(..), first }, _))) =
                    (token, self.pending.last())
                    && *first == self.operands.len()
                {
                    // No function takes zero arguments, so this says how many it does take.
                    self.close(span.clone())?;
                }
                let found = &self.lexer.text[span.clone()];
                return Err(self.lexer.error(format!("expected a value, found `{found}`"), span));
            }
        }
        Ok(())
    }

    /// Reads closing brackets, up to and including one operator or comma. False at the end.
    fn operator(&mut self) -> Result<bool> {
        loop {
            let (token, span) = self.lexer.next()?;
            match token {
                Token::Close => self.close(span)?,
                Token::Comma => {
                    self.reduce_while(|_| true)?;
                    return match self.pending.last() {
                        Some((Pending::Bracket { kind: Bracket::Call(..) | Bracket::Branch, .. }, _)) => Ok(true),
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
                    self.pending.push((Pending::Infix(function), span));
                    return Ok(true);
                }
                _ => {
                    let found = &self.lexer.text[span.clone()];
                    let error = self.lexer.error(format!("expected an operator before `{found}`"), span);
                    return Err(error.with_hint(match self.nodes.last() {
                        _ if found == "if" => "write `where(condition, a, b)`".into(),
                        Some(Node::Name(name)) if !Function::named(&name.text).is_empty() => {
                            format!("to call it, write `{}(…)`", name.text)
                        }
                        _ => format!("to multiply, write `*` before `{found}`"),
                    }));
                }
            }
        }
    }

    fn in_piecewise(&self) -> bool {
        matches!(self.pending.last(), Some((Pending::Bracket { kind: Bracket::Call(_, [Function::Piecewise]), .. }, _)))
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
            Bracket::Group => self.operands[first].chains = false,
            Bracket::Branch if count == 2 => {}
            Bracket::Branch => return Err(self.bad_branch(span.start..closer.end)),
            Bracket::Call(name, candidates) => {
                let found = callee::with_arity(name, candidates, count);
                self.call(found.map_err(|error| error.at(self.lexer.text, span))?, count, false);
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
        if &self.lexer.text[span.clone()] == "^" && self.is_condition(left) && self.is_condition(right) {
            let error = self.lexer.error("`^` is a power here, but between conditions SymPy means Xor", span);
            return Err(error.with_hint("for exclusive or, write `(a) != (b)`".to_owned()));
        }
        let compares = precedence(function) == Precedence::Comparison;
        if compares && self.operands[first].chains {
            self.operands.truncate(first);
            self.push(Node::Chain { earlier: left, relation: function, last: right }, true);
        } else {
            self.call(function, 2, compares);
        }
        Ok(())
    }

    fn is_condition(&self, id: Id<Node>) -> bool {
        match self.nodes[id.index()] {
            Node::Call(function, _) => precedence(function) <= Precedence::Comparison,
            Node::Chain { .. } => true,
            _ => false,
        }
    }

    fn call(&mut self, function: Function, count: usize, chains: bool) {
        let first = self.operands.len() - count;
        let mut arguments = SmallVec::new();
        self.operands[first..].iter().for_each(|operand| arguments.push(operand.node));
        self.operands.truncate(first);
        self.push(Node::Call(function, arguments), chains);
    }

    fn push(&mut self, node: Node, chains: bool) {
        self.operands.push(Subtree { node: Id::new(self.nodes.len()), chains });
        self.nodes.push(node);
    }
}
