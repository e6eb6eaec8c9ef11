//! Any text through the reader of MIR.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_ir::properties::read_mir(bytes));
