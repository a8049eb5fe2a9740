//! Any text is refused, or else prints as an equal formula and survives saving.

#![no_main]

use exprbench::{Dialect, Formula, Kernel};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for dialect in [Dialect::Standard, Dialect::Gplearn, Dialect::Pysr] {
        match Formula::parse_as(text, dialect) {
            Ok(formula) => assert_eq!(Formula::parse(&formula.to_string()), Ok(formula)),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
    if let Ok(kernel) = Kernel::builder().equations(text).build() {
        let loaded = Kernel::<f32>::from_bytes(&kernel.to_bytes().unwrap()).unwrap();
        assert_eq!((loaded.variables(), loaded.outputs()), (kernel.variables(), kernel.outputs()));
    }
});
