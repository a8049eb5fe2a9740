//! The operators' spellings and precedence, shared by the parser and the printer.

use crate::function::Function;

/// From loosest to tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Shift,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

/// Each comes before any shorter one that it starts with. `-` and `+` are signs too.
pub const SYMBOLS: [(&str, Function); 30] = [
    ("**", Function::Pow),
    ("^", Function::Pow),
    ("+", Function::Add),
    ("-", Function::Sub),
    ("*", Function::Mul),
    ("//", Function::FloorDiv),
    ("/", Function::Div),
    ("%", Function::Mod),
    ("<<", Function::ShiftLeft),
    (">>", Function::ShiftRight),
    ("<=", Function::LessOrEqual),
    (">=", Function::GreaterOrEqual),
    ("<", Function::Less),
    (">", Function::Greater),
    ("==", Function::Equal),
    ("!=", Function::NotEqual),
    ("&&", Function::And),
    ("&", Function::And),
    ("||", Function::Or),
    ("|", Function::Or),
    ("~", Function::Not),
    ("−", Function::Sub),
    ("×", Function::Mul),
    ("·", Function::Mul),
    ("⋅", Function::Mul),
    ("∗", Function::Mul),
    ("÷", Function::Div),
    ("≤", Function::LessOrEqual),
    ("≥", Function::GreaterOrEqual),
    ("≠", Function::NotEqual),
];

/// How a function is printed as an operator, and how tightly that binds.
pub fn notation(function: Function) -> Option<(&'static str, Precedence)> {
    Some(match function {
        Function::Or => (" | ", Precedence::Or),
        Function::And => (" & ", Precedence::And),
        Function::Not | Function::Invert => ("~", Precedence::Not),
        Function::Less => (" < ", Precedence::Comparison),
        Function::LessOrEqual => (" <= ", Precedence::Comparison),
        Function::Greater => (" > ", Precedence::Comparison),
        Function::GreaterOrEqual => (" >= ", Precedence::Comparison),
        Function::Equal => (" == ", Precedence::Comparison),
        Function::NotEqual => (" != ", Precedence::Comparison),
        Function::ShiftLeft => (" << ", Precedence::Shift),
        Function::ShiftRight => (" >> ", Precedence::Shift),
        Function::Add => (" + ", Precedence::Sum),
        Function::Sub => (" - ", Precedence::Sum),
        Function::Mul => ("*", Precedence::Product),
        Function::Div => ("/", Precedence::Product),
        Function::FloorDiv => (" // ", Precedence::Product),
        Function::Mod => (" % ", Precedence::Product),
        Function::Neg => ("-", Precedence::Sign),
        Function::Pow => ("**", Precedence::Power),
        _ => return None,
    })
}

pub fn precedence(function: Function) -> Precedence {
    notation(function).map_or(Precedence::Atom, |(_, precedence)| precedence)
}
