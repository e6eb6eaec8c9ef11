//! Any file through the loader.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_isa::properties::load(bytes));
