//! Loops through the compiler and the interpreter.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_emu::properties::engines_agree(bytes));
