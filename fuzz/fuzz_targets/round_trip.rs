//! An arbitrary instruction through encode, decode, print and parse.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_isa::properties::round_trip(bytes));
