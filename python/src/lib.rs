//! `exprbench._core`: what the Python package needs to be fast. `_core.pyi` describes it.

mod error;
mod function;
mod interrupt;
mod models;
mod operands;
mod pattern;
mod program;
mod results;

#[pyo3::pymodule]
mod _core {
    use std::ffi::OsString;

    use exprbench::cli::hosted;
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::function::Function;
    #[pymodule_export]
    const LARGE_SAMPLES: usize = super::function::LARGE_SAMPLES;
    #[pymodule_export]
    use super::models::{Data, Members, fit, used_columns};
    #[pymodule_export]
    use super::program::Program;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn set_max_threads(most: usize) {
        exprbench::set_max_threads(most);
    }

    #[pyfunction]
    fn cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    #[pyfunction]
    fn run_command(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| exprbench::cli::run_with(words))
    }

    #[pyfunction]
    fn views(record: String) -> PyResult<(String, String)> {
        hosted::views(record).map_err(|error| PyValueError::new_err(format!("{error:#}")))
    }

    #[pyfunction]
    fn slips(text: &str, bound: Vec<String>) -> PyResult<Vec<String>> {
        Ok(hosted::slips(&text.parse().map_err(super::error::raised)?, &bound))
    }

    #[pyfunction]
    fn tree(text: &str) -> PyResult<Vec<hosted::Part>> {
        Ok(hosted::tree(&text.parse().map_err(super::error::raised)?))
    }
}
