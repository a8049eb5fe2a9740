//! The part that each free parameter plays in a model, as far as its formula shows.

use smallvec::SmallVec;

use super::units::{self, Size};
use super::waves::Waves;
use crate::error::Result;
use crate::model::parameters::Model;
use crate::model::swarm::Code;
use crate::program::Set;

/// A part of the model that can be moved by itself, such as one peak among several.
pub struct Component {
    pub shape: Set,
    pub amplitudes: Set,
}

pub struct Roles {
    /// Those that were given no start.
    pub unknown: Set,
    /// The model is linear in each of these, while the others stay as they are. The others are its shapes.
    pub factors: Set,
    /// The unknown factors that the model is linear in all at once, which one step solves for.
    pub solved: Set,
    /// Those in the argument of a function that oscillates.
    pub oscillating: Set,
    /// For each, the parameters that its derivative depends on.
    pub partners: Vec<Set>,
    pub sizes: Vec<Size>,
    pub components: Vec<Component>,
    /// As [`Graph::like_terms`](crate::program::Graph::like_terms) gives them, for the unknown parameters.
    pub like_terms: Vec<Vec<SmallVec<[usize; 4]>>>,
    pub waves: Waves,
}

impl Roles {
    /// None if the model is linear, and so has one minimum.
    pub fn new(model: &Model, code: &Code) -> Result<Option<Self>> {
        let (graph, free) = (&code.graph, Set::from_iter(0..code.free));
        if graph.is_linear_in(free) {
            return Ok(None);
        }
        let parameter = |index: usize| &model.parameters[code.places[index]];
        let unknown = Set::from_iter(free.filter(|&index| !parameter(index).has_start));
        let factors = Set::from_iter(free.filter(|&index| graph.is_linear_in(Set::only(index))));
        let partners = Vec::from_iter(graph.sources()[1..].iter().map(|sources| sources.parameters & free));

        // In `s*(a*f + b*g)`, solving for `s` would rule out both of the others.
        let mut candidates = Vec::from_iter(factors & unknown);
        candidates.sort_by_key(|&index| (partners[index] & factors).count());
        let add =
            |all: Set, index| Some(all | Set::only(index)).filter(|&more| graph.is_linear_in(more)).unwrap_or(all);

        let mut components = Vec::<Component>::new();
        for (index, shape) in factors.map(|index| (Set::only(index), partners[index] & !factors)) {
            match components.iter_mut().find(|other| other.shape == shape) {
                Some(other) => other.amplitudes = other.amplitudes | index,
                None => components.extend((!shape.is_empty()).then_some(Component { shape, amplitudes: index })),
            }
        }
        let names = Vec::from_iter(free.map(|index| parameter(index).name.as_str()));
        let fixed = |name: &str| model.parameters.iter().find(|one| one.name == name).map(|one| one.start);
        let sizes = units::sizes(&model.formula, &code.variables, &names, fixed);
        Ok(Some(Self {
            solved: candidates.into_iter().fold(Set::NONE, add),
            oscillating: graph.oscillating_parameters() & free,
            like_terms: graph.like_terms(unknown),
            waves: Waves::new(graph, free, &sizes)?,
            unknown,
            factors,
            partners,
            sizes,
            components,
        }))
    }

    /// The parameters whose starts are drawn at random.
    pub fn drawn(&self) -> Set {
        self.unknown & !self.solved
    }
}
