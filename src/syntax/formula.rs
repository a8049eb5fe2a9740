//! The AST.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::operator::{Precedence, precedence};
use super::{Scope, names, parser};
use crate::error::{Error, Result};
use crate::function::Function;
use crate::list::Id;

/// Which tool's conventions a text follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Mathematics as people, SymPy and NumPy write it.
    #[default]
    Standard,
    /// gplearn's prefix programs, whose `div`, `inv`, `log` and `sqrt` are protected.
    Gplearn,
    /// PySR's equations, with Julia's `sinc`, logic on positive values, and `-2.0 ^ x` for `(-2)**x`.
    Pysr,
}

/// A parsed formula. It prints as text that parses to an equal formula.
///
/// ```
/// let formula: exprbench::Formula = "x10 * np.arcsin((x2)) ^ 2".parse()?;
/// assert_eq!(formula.variables(), ["x2", "x10"]);
/// assert_eq!(formula.to_string(), "x10*asin(x2)**2");
/// # Ok::<(), exprbench::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Formula {
    /// A tree in post-order: never empty, children before their parent, the root last.
    pub(super) nodes: Arc<[Node]>,
    /// What the spans refer to.
    pub(super) text: Arc<str>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// Never negative or NaN.
    Number(f64),
    /// A whole number that no float64 holds.
    Integer(u64),
    /// As in `2j`.
    Imaginary(f64),
    /// A variable, a parameter, an earlier formula or a constant, as the kernel decides.
    Name(Name),
    /// A constant that nothing shadows, written as `np.pi` or `math.pi`.
    Constant(&'static str),
    Call(Function, SmallVec<[Id<Node>; 3]>),
    /// `… < b < last`, where `earlier` is the comparison or chain that ends in `b`.
    Chain {
        earlier: Id<Node>,
        relation: Function,
        last: Id<Node>,
    },
}

impl Node {
    /// How tightly it binds, where it is written as an operator.
    pub(super) fn level(&self) -> Precedence {
        match *self {
            Self::Call(function, _) => precedence(function),
            Self::Chain { .. } => Precedence::Comparison,
            _ => Precedence::Atom,
        }
    }

    /// Whether it is a comparison, a test or logic, and so gives 1 or 0.
    pub(crate) fn is_condition(&self) -> bool {
        match self {
            Self::Call(function, _) => function.gives_truth(),
            other => matches!(other, Self::Chain { .. }),
        }
    }

    /// What a `~` before it means.
    pub(crate) fn tilde(&self) -> Function {
        if self.is_condition() { Function::Not } else { Function::Invert }
    }

    /// Whether it is a `&` or a `|` whose operands may be conditions or numbers.
    pub(super) fn is_join(&self) -> bool {
        matches!(self, Self::Call(Function::BitAnd | Function::BitOr, _))
    }
}

/// Equal to the same name in another place.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: SmolStr,
    pub span: Range<usize>,
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Formula {
    /// Parses text in the standard dialect.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_as(text, Dialect::Standard)
    }

    /// Parses text in the given dialect.
    pub fn parse_as(text: &str, dialect: Dialect) -> Result<Self> {
        Scope::new(dialect).parse(text)
    }

    /// The tree that the grammar alone gives, whatever the text would mean in another language.
    pub(crate) fn nodes_of(text: &str, dialect: Dialect) -> Result<Vec<Node>> {
        parser::parse(text, &mut Scope::new(dialect))
    }

    /// From a tree in post-order. It has no text for errors to point at.
    pub(crate) fn of_nodes(nodes: Vec<Node>) -> Self {
        Self { nodes: nodes.into(), text: Arc::default() }
    }

    /// The names that are not constants, in natural order: `x2` comes before `x10`.
    pub fn variables(&self) -> Vec<&str> {
        names::in_natural_order(self.names().filter(|name| names::constant(name).is_none()))
    }

    /// Whether an input of this name would stand for any of its names, as `x0` does for `x[0]` and `e` for `e`.
    pub fn uses(&self, input: &str) -> bool {
        self.names().any(|name| names::find(name, |name| (name == input).then_some(())).is_some())
    }

    /// Every use of a name, constants included.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Name(name) => Some(&*name.text),
            _ => None,
        })
    }

    /// Whether it is a condition, or may be one.
    pub(super) fn is_condition(&self) -> bool {
        self.nodes.last().is_some_and(|root| root.is_condition() || root.is_join())
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Other nodes, whose spans refer to the same text. They may share children, and then it must not be printed.
    pub(crate) fn with_nodes(&self, nodes: Vec<Node>) -> Self {
        Self { nodes: nodes.into(), text: self.text.clone() }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes
    }
}

impl FromStr for Formula {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}
