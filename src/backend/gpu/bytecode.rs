//! Long programs as data, for a small shader that loops over them.
//!
//! Shader compilers take minutes over a thousand loads, and overflow their stacks on a long chain.

use std::collections::BTreeSet;

use crate::math::Op;
use crate::program::{Instruction, Place, Placed, Program, Work};

/// An op, its result and three operands.
const WORDS: usize = 5;

pub struct Bytecode {
    /// The instructions, then the constants.
    pub words: Vec<u32>,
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
    let (placed, temporaries) = program.place(program.instructions.iter().map(work), |op| op);
    let used = program.inputs();
    let (first, end) = (starts + used.len(), starts + used.len() + WORDS * placed.len());
    let places = || placed.iter().flat_map(|step| &step.operands);
    let uniforms = end + places().filter(|place| matches!(place, Place::Constant(_))).count();

    let (mut words, mut constants) = (Vec::new(), Vec::new());
    for &Placed { code, operands: [a, b, c], result } in &placed {
        words.push(code as u32);
        words.extend([result, a, b, c].map(|place| {
            let (index, kind) = match place {
                Place::Temporary(index) => (index as usize, 0),
                Place::Output(index) => (index as usize, 1),
                Place::Input(input) => (starts + used.partition_point(|&other| other < input as usize), 2),
                Place::Uniform(index) => (uniforms + index as usize, 3),
                Place::Constant(value) => {
                    constants.push(value.to_bits());
                    (end + constants.len() - 1, 3)
                }
            };
            (index as u32) << 2 | kind
        }));
    }
    words.extend(constants);

    let ops: BTreeSet<_> = placed.iter().map(|step| step.code).collect();
    let cases: String = ops
        .iter()
        .map(|&op| format!("            case {}u: {{ result = op_{op:?}(x, y, z); }}\n", op as u32))
        .collect();
    let fetch = |name: &str, word: usize| {
        format!(
            "        var {name}: f32;
        {{
            let index = table[at + {word}u] >> 2u;
            switch table[at + {word}u] & 3u {{
                case 0u: {{ {name} = temporaries[index]; }}
                case 1u: {{ {name} = outputs[index * pitch + i]; }}
                case 2u: {{ {name} = inputs[table[index] + i]; }}
                default: {{ {name} = bitcast<f32>(table[index]); }}
            }}
        }}\n"
        )
    };
    let (temporaries, [x, y, z]) = (temporaries.max(1), [fetch("x", 2), fetch("y", 3), fetch("z", 4)]);
    let main = format!(
        "    var temporaries: array<f32, {temporaries}>;
    for (var at = {first}u; at < ({end}u | zeros.x); at += {WORDS}u) {{
{x}{y}{z}        var result = 0.0;
        switch table[at] {{
{cases}            default: {{}}
        }}
        let place = table[at + 1u];
        if (place & 3u) == 0u {{ temporaries[place >> 2u] = result; }} else {{ outputs[(place >> 2u) * pitch + i] = result; }}
    }}\n"
    );
    Bytecode { words, ops, main }
}
