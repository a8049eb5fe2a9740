//! The last few models, parsed and compiled. A loop over small fits would otherwise spend most of its time on that.

use std::any::{Any, TypeId};
use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::error::Result;
use crate::recent::Recent;
use crate::syntax::Formula;

/// A larger model is not kept, as it would hold on to much memory.
const MOST_BYTES: usize = 4_000;
const MOST_NODES: usize = 2_000;

type Definitions = Vec<(Option<String>, Formula)>;

/// The definitions in a text.
pub fn parsed(text: &str, parse: impl Fn() -> Result<Definitions>) -> Result<Definitions> {
    static KNOWN: LazyLock<Recent<String, Option<Definitions>>> = LazyLock::new(Recent::default);
    // A short text may be long once its definitions are written out.
    let is_small =
        |all: &Definitions| all.iter().map(|(_, formula)| formula.nodes().len()).sum::<usize>() <= MOST_NODES;
    let known =
        if text.len() > MOST_BYTES { None } else { KNOWN.get(&text.into(), || Ok(Some(parse()?).filter(is_small)))? };
    known.map_or_else(parse, Ok)
}

/// What `compile` gives, which must depend only on the formula, these names in their order, and these numbers.
pub fn compiled<'a, V: Clone + Send + Sync + 'static>(
    formula: &Formula,
    names: impl Iterator<Item = &'a str>,
    numbers: &[usize],
    compile: impl FnOnce() -> Result<V>,
) -> Result<V> {
    type Key = (TypeId, SmallVec<[usize; 4]>, Vec<SmolStr>, Formula);
    static KNOWN: LazyLock<Recent<Key, Arc<dyn Any + Send + Sync>>> = LazyLock::new(Recent::default);
    if formula.nodes().len() > MOST_NODES {
        return compile();
    }
    let key = (TypeId::of::<V>(), numbers.into(), names.map(SmolStr::from).collect(), formula.clone());
    let known = KNOWN.get(&key, || Ok(Arc::new(compile()?)))?;
    Ok(known.downcast_ref::<V>().expect("the key has the type").clone())
}
