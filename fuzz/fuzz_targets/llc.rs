//! A generated kernel through llc and the emulator, against the oracle.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_conformance::campaign::compiles_rightly(bytes));
