//! A program of one loop, compiled again for each list of formats that its columns come in.

use std::ops::Range;

use once_cell::race::OnceBox;

use super::memory::Pages;
use super::{Layout, Target, assemble_for};
use crate::codegen::jit::{self, Entry, Frame, Generated};
use crate::engine::{self, Executable, Format, Interface, Tile};
use crate::error::Result;
use crate::math::Real;

/// Columns in yet other formats are staged.
const MOST_VARIANTS: usize = 16;

struct Variant {
    formats: Box<[Format]>,
    /// None if there was no executable memory for it.
    code: Option<(Entry, Pages)>,
}

pub struct Variants<T> {
    plain: Generated<T, Pages>,
    target: Target,
    /// Filled from the front. They take no lock, which a `fork` could leave held for ever.
    known: [OnceBox<Variant>; MOST_VARIANTS],
}

impl<T: Real> Variants<T> {
    pub fn new(plain: Generated<T, Pages>, target: Target) -> Self {
        Self { plain, target, known: Default::default() }
    }

    fn entry(&self, formats: &[Format]) -> Option<Entry> {
        let mut variants = self.known.iter().map(|place| place.get_or_init(|| self.compile(formats)));
        variants.find(|variant| *variant.formats == *formats)?.code.as_ref().map(|&(entry, _)| entry)
    }

    #[cold]
    fn compile(&self, formats: &[Format]) -> Box<Variant> {
        // An iteration must not be longer than the granule.
        let may_take_four = self.interface().granule().samples() >= 4 * self.target.lanes();
        let assembled = assemble_for(self.plain.program(), self.target, Layout { formats, may_take_four });
        let position = assembled.loops().next().expect("the program is one loop").entry;
        // SAFETY: a loop has the signature of `Entry`, and the variant keeps its pages.
        let linked = |pages: Pages| (unsafe { std::mem::transmute::<*const u8, Entry>(pages.at(position)) }, pages);
        Box::new(Variant { formats: formats.into(), code: Pages::holding(&assembled.bytes).ok().map(linked) })
    }
}

impl<T: Real> Executable<T> for Variants<T> {
    fn interface(&self) -> &Interface {
        self.plain.interface()
    }

    fn run(&self, tile: &Tile<T>) -> Result<()> {
        if tile.formats().is_empty() {
            return self.plain.run(tile);
        }
        let interface = self.interface();
        tile.check_for_granules(interface);
        let Some(entry) = self.entry(tile.formats()) else { return engine::run_staged(&self.plain, tile) };
        let frame = Frame::new(tile, interface.isa);
        let fast = |Range { start, end }| {
            // SAFETY: the tile is checked, the loop is for its formats, and what is left of it is whole granules.
            start + interface.granule().round_down(unsafe { entry(&frame, start, end) } - start)
        };
        jit::run_with_stops(tile.samples(), fast, |slow| engine::run_staged(self.plain.slow_path(), &tile.part(slow)))
    }
}
