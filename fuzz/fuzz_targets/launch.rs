//! Any code object through a launch, with its own descriptor, metadata and line table.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavetank_emu::properties::any_object_launches(bytes));
