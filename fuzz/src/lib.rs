//! Properties that cargo-fuzz explores and cargo test samples.
