//! Any bytes through the decoder.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_isa::properties::decode(bytes));
