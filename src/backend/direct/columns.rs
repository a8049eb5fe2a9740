//! How a loop finds its columns, and asks for their later samples.

use super::allocate::Place;
use super::encode::{Assembler, Gpr, Integer, Rm};
use super::frame::{COLUMN, INPUTS, OUTPUTS, SAMPLE, STARTS, UPCOMING};
use super::node::{Kind, Node};
use super::transfer::{Load, Store};
use crate::codegen::jit::{self, AHEAD_BYTES};
use crate::math::Precision;
use crate::scratch::LINE_BYTES;

/// The most bytes that an address can count its index in.
const LARGEST_SCALE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
struct Column {
    /// Where the frame's list has its start.
    entry: Rm,
    sample_bytes: usize,
}

impl Column {
    #[inline]
    fn of(node: &Node, precision: Precision) -> Option<Self> {
        let (table, index, sample_bytes) = match node.kind {
            Kind::Input(load) => (INPUTS, node.operands[0], load.sample_bytes(precision)),
            Kind::Output(store) => (OUTPUTS, node.operands[1], store.sample_bytes(precision)),
            _ => return None,
        };
        Some(Self { entry: Rm::Based(table, jit::column_offset(index as usize) as i32), sample_bytes })
    }
}

pub struct Columns {
    /// Those whose starts stay in [`STARTS`]. Any other is loaded into [`COLUMN`] for each use.
    resident: Vec<Column>,
    in_hand: Option<Column>,
}

impl Columns {
    pub fn new(nodes: &[Node], precision: Precision) -> Self {
        let columns = nodes.iter().filter_map(|node| Column::of(node, precision));
        let resident = columns.filter(|column| column.sample_bytes <= LARGEST_SCALE).take(STARTS.len()).collect();
        Self { resident, in_hand: None }
    }

    /// How many of [`STARTS`] the loop changes.
    pub fn registers(&self) -> usize {
        self.resident.len()
    }

    /// It belongs just before the loop.
    pub fn load_starts(&self, assembler: &mut Assembler) {
        self.resident
            .iter()
            .zip(STARTS)
            .for_each(|(column, start)| assembler.integer(Integer::Move, start, column.entry));
    }

    /// The iteration's samples in the column that a node loads or stores.
    pub fn place(&mut self, assembler: &mut Assembler, node: &Node) -> Place {
        let column = Column::of(node, assembler.target.precision).expect("it is a load or a store");
        let samples = |start: Gpr| Rm::Indexed(start, SAMPLE, column.sample_bytes.min(LARGEST_SCALE) as u8, 0);
        let start = self.resident.iter().position(|&own| own == column).map_or(COLUMN, |position| STARTS[position]);
        if start == COLUMN && self.in_hand.replace(column) != Some(column) {
            assembler.integer(Integer::Move, COLUMN, column.entry);
            if column.sample_bytes == 2 * LARGEST_SCALE {
                assembler.integer(Integer::Address, COLUMN, samples(COLUMN));
            }
        }
        Place { first: samples(start), step: (column.sample_bytes * assembler.target.lanes()) as u8 }
    }

    /// Asks for an iteration's share of each column. A jump may skip this code.
    pub fn prefetch(&mut self, assembler: &mut Assembler, nodes: &[Node], vectors: u8) {
        assembler.find_upcoming();
        for node in nodes {
            let Place { first, step } = match node.kind {
                Kind::Input(Load::OddBlocks) | Kind::Output(Store::SecondPairs) => continue,
                Kind::Input(_) | Kind::Output(_) => self.place(assembler, node),
                _ => continue,
            };
            let ahead = match (node.kind, first) {
                (Kind::Input(Load::Lanes), Rm::Indexed(start, _, scale, _)) => Rm::Indexed(start, UPCOMING, scale, 0),
                _ => first.after(AHEAD_BYTES),
            };
            let lines = (0..usize::from(vectors) * usize::from(step)).step_by(LINE_BYTES);
            lines.for_each(|line| assembler.prefetch(ahead.after(line)));
        }
        self.in_hand = None;
    }
}
