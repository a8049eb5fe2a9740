//! Some rows of the columns in use.

use anyhow::Result;
use ndarray::Array2;

use crate::kernel::{Element, zeros};
use crate::program::Type;

/// From here on, float64 skips whole numbers.
pub const LARGE: f64 = 2.0 / f64::EPSILON;

/// What one float does not hold of a cell: an imaginary part, or what it rounds off a [`LARGE`] whole number.
pub type Rest = (Type, f64);

#[derive(Clone)]
pub struct Block<T> {
    /// Rows × variables.
    pub values: Array2<T>,
    /// For each variable that has any: whether they make it complex or whole, and one for each row.
    pub rests: Vec<Option<(Type, Vec<T>)>>,
    /// The rows of each column that is kept as text.
    pub texts: Vec<Vec<String>>,
    /// What a message calls each row: its line, or its index in an array.
    pub places: Vec<u64>,
}

impl<T: Element> Block<T> {
    pub fn new(rows: usize, variables: usize) -> Result<Self> {
        let values = zeros(rows, variables)?;
        Ok(Self { values, rests: vec![None; variables], texts: Vec::new(), places: Vec::new() })
    }

    pub fn capacity(&self) -> usize {
        self.values.nrows()
    }

    pub fn clear(&mut self) {
        self.rests.fill(None);
        self.places.clear();
        self.texts.iter_mut().for_each(Vec::clear);
    }

    /// In a complex column, whole numbers are rounded like any others.
    pub fn set_rest(&mut self, sample: usize, variable: usize, (held, value): Rest) {
        let rows = self.capacity();
        let own = &mut self.rests[variable];
        own.take_if(|(earlier, _)| (*earlier, held) == (Type::Split, Type::Complex));
        let (kind, rests) = own.get_or_insert_with(|| (held, vec![T::default(); rows]));
        if *kind == held {
            rests[sample] = T::nearest(value);
        }
    }
}
