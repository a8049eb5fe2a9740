//! Sums and means of a kernel's outputs.

use ndarray::Array1;

use super::{Call, Element, Inputs, Kernel, inputs};
use crate::error::Result;
use crate::math::Precision;
use crate::run::reduce::{Reduction, Totals};
use crate::run::{Batch, Results};

impl<T: Element> Kernel<T> {
    /// [`Call::sum`], with the kernel's own values for any parameters.
    pub fn sum(&self, inputs: impl Inputs<T>) -> Result<Array1<f64>> {
        self.with_defaults(&inputs)?.sum(inputs)
    }

    /// [`Call::mean`], with the kernel's own values for any parameters.
    pub fn mean(&self, inputs: impl Inputs<T>) -> Result<Array1<f64>> {
        self.with_defaults(&inputs)?.mean(inputs)
    }
}

impl<T: Element> Call<'_, T> {
    /// The sum of each output over the samples, with no array of results. No samples give 0.
    ///
    /// It is added up in float64: terms of one sign are within 10⁻¹² of their true sum. The bits are the
    /// same on every CPU backend, for any threads and layout.
    ///
    /// ```
    /// let kernel = exprbench::Kernel::builder().formula("(x - mu)**2").parameters(["mu"]).gradient(["mu"]).build()?;
    /// assert_eq!(kernel.with_parameters(&[1.0]).sum([[2.0, 3.0, 4.0]])?.to_vec(), [14.0, -12.0]);
    /// # Ok::<(), exprbench::Error>(())
    /// ```
    pub fn sum(&self, inputs: impl Inputs<T>) -> Result<Array1<f64>> {
        let mut totals = Totals::new(self.kernel.names.outputs.len());
        self.add_to(inputs, &mut totals)?;
        Ok(totals.values().collect())
    }

    /// The [`sum`](Self::sum) over the number of samples. No samples give NaN.
    pub fn mean(&self, inputs: impl Inputs<T>) -> Result<Array1<f64>> {
        let mut totals = Totals::new(self.kernel.names.outputs.len());
        let samples = self.add_to(inputs, &mut totals)?;
        Ok(totals.values().map(|sum| sum / samples as f64).collect())
    }

    /// Adds each output's sum to its total. Gives the number of samples.
    pub(crate) fn add_to(&self, inputs: impl Inputs<T>, totals: &mut Totals) -> Result<usize> {
        let (batch, adder) = (self.batch(&inputs)?, self.kernel.adder);
        let sums = |leaf: Results<T>, sums: &mut [f64]| {
            sums.iter_mut().enumerate().for_each(|(output, sum)| *sum = adder.sum(leaf.column(output)));
        };
        self.kernel
            .executable
            .sum_remotely(&batch, totals)
            .unwrap_or_else(|| self.reduce(&batch, &sums, &|| Ok(()), totals))?;
        Ok(batch.len())
    }

    /// As [`Adder::products`](crate::run::Adder::products), over all the samples.
    pub(crate) fn products(
        &self,
        inputs: impl Inputs<T>,
        precision: Precision,
        go_on: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<Vec<f64>> {
        let (outputs, adder) = (self.kernel.names.outputs.len(), self.kernel.adder);
        let mut totals = Totals::new(outputs * (outputs + 1) / 2);
        self.reduce(
            &self.batch(&inputs)?,
            &|leaf, products| adder.products(leaf, precision, products),
            go_on,
            &mut totals,
        )?;
        Ok(totals.values().collect())
    }

    fn batch<'a>(&self, inputs: &'a impl Inputs<T>) -> Result<Batch<'a, T>> {
        let mut batch = inputs::bind(&self.kernel.names, inputs, 1)?;
        self.fill_uniforms(batch.uniforms_mut())?;
        Ok(batch)
    }

    fn reduce(
        &self,
        batch: &Batch<T>,
        terms: &(dyn Fn(Results<T>, &mut [f64]) + Sync),
        go_on: &(dyn Fn() -> Result<()> + Sync),
        totals: &mut Totals,
    ) -> Result<()> {
        let (executable, outputs) = (&*self.kernel.executable, self.kernel.names.outputs.len());
        Reduction { executable, outputs, threads: self.kernel.threads, terms, go_on }.add(batch, totals)
    }
}
