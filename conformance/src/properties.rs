//! What must hold for any input. The fuzz targets explore these, and `cargo test` samples them.

use std::path::Path;

use crate::Case;
use crate::data::npy;

/// Any bytes are a case, or are refused with a message that names the file. No other file is read.
pub fn case_file(bytes: &[u8]) {
    match Case::parse(Path::new("case.toml"), bytes.to_vec()) {
        Ok(case) => assert!(!case.targets(&[]).is_empty()),
        Err(error) => assert!(error.to_string().contains("case.toml"), "{error}"),
    }
}

/// Any bytes are refused as an array, or have a header that means the same when it is written again.
pub fn array_file(bytes: &[u8]) {
    if let Ok((header, start)) = npy::Header::read(bytes) {
        let again = [&header.to_bytes(), &bytes[start..]].concat();
        assert_eq!(npy::Header::read(&again).map(|(header, _)| header), Ok(header));
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    /// Copies pieces of a sound file over one another, which gets further than random bytes do.
    fn shuffled(mut file: Vec<u8>, moves: Vec<(usize, usize, u8)>) -> Vec<u8> {
        for (from, to, length) in moves.into_iter().take(3) {
            let room = file.len() - 8;
            file.copy_within(from % room..from % room + usize::from(length % 8), to % room);
        }
        file
    }

    fn sample(property: fn(Vec<(usize, usize, u8)>)) {
        QuickCheck::new().rng(Gen::from_size_and_seed(1 << 10, 1)).tests(2000).quickcheck(property);
    }

    #[test]
    fn damaged_cases() {
        sample(|moves| case_file(&shuffled(include_bytes!("../cases/launch/pointer-table.toml").to_vec(), moves)));
    }

    #[test]
    fn damaged_arrays() {
        sample(|moves| {
            let header = npy::Header::new("f32".parse().unwrap(), 2).to_bytes();
            array_file(&shuffled([header, vec![0; 8]].concat(), moves));
        });
    }
}
