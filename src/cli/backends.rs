//! `exprbench backends`: what is available, and how to get what is not.

use anyhow::Result;

use super::{Outcome, console};
use crate::bench::contender::Contender;
use crate::engine::Isa;
use crate::report::{Block, Table};

pub fn run() -> Result<Outcome> {
    Isa::chosen()?;
    let mut table = Table::new("Backends", ["backend", "status", "details"]).with_text_columns(3);
    for contender in Contender::all() {
        let (status, details) = match contender.describe(None) {
            Ok(description) => ("available", description),
            Err(error) => ("unavailable", format!("{}; {}", error.kind(), error.hint().unwrap_or("see docs/gpu.md"))),
        };
        table.rows.push(vec![contender.name().into(), status.into(), details]);
    }
    let mut adapters = Table::new("Adapters, best first; --adapter takes any part of a line", ["adapter"]);
    #[cfg(feature = "gpu")]
    adapters.rows.extend(crate::backend::gpu::adapters().iter().map(|adapter| vec![adapter.to_string()]));
    if adapters.rows.is_empty() {
        adapters.rows.push(vec!["none".into()]);
    }
    console::show(&[Block::Table(table), Block::Table(adapters)])?;
    Ok(Outcome::Fine)
}
