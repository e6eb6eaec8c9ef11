//! Any code through the emulator.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_emu::properties::any_code_runs(bytes));
