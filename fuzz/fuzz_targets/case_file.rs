//! Any file as a case, and as a NumPy array.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    wavetank_conformance::properties::case_file(bytes);
    wavetank_conformance::properties::array_file(bytes);
});
