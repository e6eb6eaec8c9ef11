//! Any text through the reader of LLVM IR, and the oracle.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_ir::properties::read_ir(bytes));
