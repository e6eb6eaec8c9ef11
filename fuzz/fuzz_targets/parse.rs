//! Any text through the parser of instructions.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_isa::properties::parse(bytes));
