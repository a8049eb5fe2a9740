//! Any bytes as an input give columns of one length, or an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for has_names in [true, false] {
        if let Ok(columns) = exprbench::cli::read_table(bytes.into(), has_names) {
            assert_eq!(columns[0].len(), columns[1].len());
        }
    }
});
