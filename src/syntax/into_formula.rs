//! What may be given wherever a formula is wanted.

use super::{Formula, Scope};
use crate::error::Result;

/// Text in the standard dialect, or a [`Formula`].
#[expect(private_bounds, reason = "seals the trait and hides its methods")]
pub trait IntoFormula: Parse {}

impl<T: Parse> IntoFormula for T {}

pub(crate) trait Parse {
    fn to_formula_in(&self, scope: &mut Scope) -> Result<Formula>;

    fn to_formula(&self) -> Result<Formula> {
        self.to_formula_in(&mut Scope::default())
    }
}

impl Parse for str {
    fn to_formula_in(&self, scope: &mut Scope) -> Result<Formula> {
        scope.parse(self)
    }
}

impl Parse for String {
    fn to_formula_in(&self, scope: &mut Scope) -> Result<Formula> {
        scope.parse(self)
    }
}

impl Parse for Formula {
    fn to_formula_in(&self, _: &mut Scope) -> Result<Formula> {
        Ok(self.clone())
    }
}

impl<T: Parse + ?Sized> Parse for &T {
    fn to_formula_in(&self, scope: &mut Scope) -> Result<Formula> {
        T::to_formula_in(self, scope)
    }
}
