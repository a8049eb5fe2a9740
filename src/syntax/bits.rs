//! `^` and `~` are a power and logic here. Among bit operations, NumPy and C mean Xor and the complement.

use super::{Dialect, Node, lines, names};
use crate::error::{Error, ErrorKind, Result};
use crate::function::Function::{self, *};
use crate::list::Id;

/// What a term holds, as far down as there is only arithmetic.
#[derive(Clone, Copy, Default)]
struct Contents {
    power: bool,
    inversion: bool,
    bit_operation: bool,
    /// A shift, or a bit operation with a literal, and so plainly no condition.
    mask: bool,
}

fn is_bit_operation(function: Function) -> bool {
    matches!(function, BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight)
}

/// Refuses a `^` that meets a bit operation or a mask such as `0xFF`, and a `~` of bits that is no operand of `&`.
pub fn check(text: &str, nodes: &[Node], dialect: Dialect) -> Result<()> {
    let find = |symbol: char| lines::unquoted(text).find(|&(_, c)| c == symbol).map(|(at, _)| at..at + 1);
    let caret = (dialect != Dialect::Pysr && text.contains('^')).then(|| find('^')).flatten();
    let has_literal_mask = caret.is_some() && has_literal_mask(text);
    let is_relevant = |node: &Node| matches!(*node, Node::Call(own, _) if own == Invert || is_bit_operation(own));
    if !has_literal_mask && !nodes.iter().any(is_relevant) {
        return Ok(());
    }
    let refusal = |problem: &str, span: Option<_>, hint: &str| {
        let error = Error::from(ErrorKind::Syntax { problem: problem.into() });
        Err(error.at(text, span.unwrap_or(0..text.len())).with_hint(hint.to_owned()))
    };
    let (misread_power, misread_inversion) = misread(nodes, has_literal_mask);
    if misread_inversion {
        let hint = "for the complement of 16 bits, write `(0xFFFF & ~q)`; for logic, write `not` for `~`";
        return refusal("`~` is logic here, but on bits NumPy and C mean the complement", find('~'), hint);
    }
    if misread_power && caret.is_some() {
        let hint = "for exclusive or, write `bitwise_xor(a, b)`; write each power as `**`";
        return refusal("`^` is a power here, but on bits NumPy and C mean Xor", caret, hint);
    }
    Ok(())
}

fn has_literal_mask(text: &str) -> bool {
    let starts_word = |at: usize| !text[..at].ends_with(names::can_continue);
    lines::unquoted(text).any(|(at, c)| c == '0' && text[at + 1..].starts_with(['x', 'X', 'b', 'B']) && starts_word(at))
}

/// Whether any power, and whether any `~`, stands among bits.
fn misread(nodes: &[Node], has_literal_mask: bool) -> (bool, bool) {
    let node = |id: &Id<Node>| &nodes[id.index()];
    let is_literal = |id: &Id<Node>| matches!(node(id), Node::Number(_) | Node::Integer(_));
    let is_inversion = |id: &Id<Node>| matches!(node(id), Node::Call(Invert, _));
    // No one writes a mask as 2, 10 or a negative number before `^`.
    let is_usual_base = |id: &Id<Node>| match node(id) {
        Node::Call(Neg, only) => is_literal(&only[0]),
        other => matches!(other, Node::Number(2.0 | 10.0)),
    };
    let (mut all, mut power, mut inversion) = (Vec::<Contents>::with_capacity(nodes.len()), false, false);
    for own in nodes {
        let Node::Call(function, arguments) = own else {
            all.push(Contents { mask: matches!(own, Node::Number(2.0..) | Node::Integer(_)), ..Contents::default() });
            continue;
        };
        let any = |has: fn(Contents) -> bool| arguments.iter().any(|id| has(all[id.index()]));
        let inner = Contents {
            power: any(|one| one.power),
            inversion: any(|one| one.inversion),
            bit_operation: any(|one| one.bit_operation),
            mask: any(|one| one.mask),
        };
        let is_shift = matches!(function, ShiftLeft | ShiftRight);
        // Only `&` gives the complement of a mask its meaning.
        inversion |= *function != BitAnd && arguments.iter().any(|id| is_inversion(id) && all[id.index()].mask);
        let is_logic = !is_shift && arguments.iter().any(|id| node(id).is_condition() && !is_inversion(id));
        all.push(match function {
            _ if is_bit_operation(*function) && !is_logic => {
                power |= inner.power;
                inversion |= arguments.iter().any(|id| all[id.index()].inversion && (is_shift || !is_inversion(id)));
                Contents { bit_operation: true, mask: is_shift || inner.mask, ..Contents::default() }
            }
            Pow => {
                power |= (inner.bit_operation || has_literal_mask) && !is_usual_base(&arguments[0]);
                Contents { power: true, ..inner }
            }
            Invert => {
                // Only a `~` before a comparison without parentheses, as in `~q == 0`, inverts a condition.
                inversion |= node(&arguments[0]).is_condition();
                Contents { inversion: true, ..inner }
            }
            Add | Sub | Mul | Div | FloorDiv | Mod | Neg => inner,
            _ => Contents::default(),
        });
    }
    let root = Id::new(nodes.len() - 1);
    (power, inversion || (is_inversion(&root) && all[root.index()].mask))
}
