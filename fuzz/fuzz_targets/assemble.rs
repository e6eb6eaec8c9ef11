//! Any text through the assembler.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_isa::properties::assemble(bytes));
