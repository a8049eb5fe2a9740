//! Notices data that float32 cannot hold.

use crate::cli::console;

/// Watches one column, and warns once.
pub struct Watch {
    name: String,
    previous: f64,
    has_warned: bool,
}

impl Watch {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), previous: f64::NAN, has_warned: false }
    }

    pub fn observe(&mut self, value: f64, row: u64) {
        let previous = std::mem::replace(&mut self.previous, value);
        let narrowed = value as f32;
        let problem = if self.has_warned {
            return;
        } else if narrowed.is_infinite() && value.is_finite() {
            format!("{value:e} overflows to {narrowed}; rescale the column")
        } else if narrowed == 0.0 && value != 0.0 {
            format!("{value:e} underflows to 0; rescale the column")
        } else if narrowed == previous as f32 && value != previous {
            format!("the neighbouring values {previous} and {value} collapse into one; subtract an offset first")
        } else {
            return;
        };
        self.has_warned = true;
        console::warn(format!("float32 cannot hold column `{}`: in row {row}, {problem}", self.name));
    }
}
