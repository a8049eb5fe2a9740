//! Long programs as data, for a small shader that loops over them.
//!
//! Shader compilers take minutes over a thousand loads, and overflow their stacks on a long chain. They
//! do no better with a long private array, so the temporaries are columns after the outputs.

use std::collections::BTreeSet;

use crate::codegen::places::{self, Place, Placed, Work};
use crate::math::Op;
use crate::program::{Instruction, Program};

/// An op, its result and three operands.
const WORDS: usize = 5;

/// Reads a place, which has its kind in the low two bits.
pub const FETCH: &str = "
fn fetch(place: u32, i: u32) -> f32 {
    switch place & 3u {
        case 0u: { return outputs[(place >> 2u) * table[4] + i]; }
        case 1u: { return inputs[table[place >> 2u] + i]; }
        default: { return bitcast<f32>(table[place >> 2u]); }
    }
}
";

pub struct Bytecode {
    /// The instructions, then the constants.
    pub words: Vec<u32>,
    pub temporaries: usize,
    pub ops: BTreeSet<Op>,
    /// The statements of the shader's `main`.
    pub main: String,
}

/// `starts` is where in the table the inputs' starts are. The words follow them, and the uniforms those.
pub fn assemble(program: &Program, starts: usize) -> Bytecode {
    let work = |instruction: &Instruction| match *instruction {
        Instruction::Apply(op, operands) => Some(Work { code: op, operands, arity: op.arity() }),
        _ => None,
    };
    let (placed, temporaries) =
        places::assign::<f32, _>(program, program.use_counts(), program.instructions.iter().map(work), |op| op);
    let used = program.inputs();
    let (first, end) = (starts + used.len(), starts + used.len() + WORDS * placed.len());
    let operands = placed.iter().flat_map(|step| &step.operands);
    let uniforms = end + operands.filter(|place| matches!(place, Place::Constant(_))).count();

    let (mut words, mut constants) = (Vec::new(), Vec::new());
    for &Placed { code, operands: [a, b, c], result } in &placed {
        words.push(code as u32);
        words.extend([result, a, b, c].map(|place| {
            let (index, kind) = match place {
                Place::Output(index) => (index as usize, 0),
                Place::Temporary(index) => (program.outputs.len() + index as usize, 0),
                Place::Input(input) => (starts + used.partition_point(|&other| other < input as usize), 1),
                Place::Uniform(index) => (uniforms + index as usize, 2),
                Place::Constant(value) => {
                    constants.push(value.to_bits());
                    (end + constants.len() - 1, 2)
                }
            };
            (index as u32) << 2 | kind
        }));
    }
    words.extend(constants);

    let ops: BTreeSet<_> = placed.iter().map(|step| step.code).collect();
    let case = |&op: &Op| format!("            case {}u: {{ result = op_{op:?}(x, y, z); }}\n", op as u32);
    let cases: String = ops.iter().map(case).collect();
    // The hidden zero keeps the loop from being unrolled.
    let main = format!(
        "    for (var at = {first}u; at < ({end}u | zeros.x); at += {WORDS}u) {{
        let x = fetch(table[at + 2u], i);
        let y = fetch(table[at + 3u], i);
        let z = fetch(table[at + 4u], i);
        var result = 0.0;
        switch table[at] {{
{cases}            default: {{}}
        }}
        outputs[(table[at + 1u] >> 2u) * pitch + i] = result;
    }}\n"
    );
    Bytecode { words, temporaries, ops, main }
}
