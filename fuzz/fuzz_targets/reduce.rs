//! Any text through the reducer.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_ir::properties::reduce(bytes));
