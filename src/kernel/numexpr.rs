//! NumExpr's expressions as kernels, for the Python package.

use super::compile::Lowered;
use super::typed::{Signature, Types};
use super::{Element, Kernel};
use crate::backend::Options;
use crate::engine::Dtype;
use crate::error::Result;
use crate::math::Precision;
use crate::program::Type;
use crate::program::numexpr::lower;
pub use crate::program::numexpr::{Node, Optimization, Rank};

/// It is float32 only if every part of the expression is. Call it with [`Kernel::broadcast`].
#[expect(missing_docs, reason = "they are the two precisions")]
pub enum Compiled {
    Single(Kernel<f32>),
    Double(Kernel<f64>),
}

impl Rank {
    /// The least that holds every value of the type, or else int64.
    pub fn of(dtype: Dtype) -> Self {
        match dtype.held() {
            Type::Truth => Self::Bool,
            Type::Integer { bits: ..32, .. } | Type::Integer { bits: 32, is_signed: true } => Self::Int,
            Type::Integer { .. } | Type::Split => Self::Long,
            Type::Real if dtype.bytes() <= size_of::<f32>() => Self::Float,
            Type::Real => Self::Double,
            Type::Complex => Self::Complex,
        }
    }
}

/// For arrays of these types. The last node is the result.
pub fn compile(nodes: &[Node], inputs: &[Dtype], optimization: Optimization) -> Result<Compiled> {
    fn built<T: Element>(lowered: Lowered) -> Result<Kernel<T>> {
        Kernel::builder().compile(lowered, &Options::new(None)?)
    }
    let types: Types = inputs.iter().map(|dtype| dtype.held()).collect();
    let (graph, precision, kind) = lower(nodes, &types, optimization)?;
    let lowered =
        Lowered::typed(graph, precision, vec!["result".into()], vec![kind], Signature::new(types, precision))?;
    match precision {
        Precision::F32 => built(lowered).map(Compiled::Single),
        Precision::F64 => built(lowered).map(Compiled::Double),
    }
}
