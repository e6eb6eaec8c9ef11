//! What must hold for any text. The fuzz targets explore these, and `cargo test` samples them.

use std::collections::BTreeMap;

use wavetank_isa::{Family, Target};

use crate::oracle::{Compiled, Generic, Module, Search, Subject, Wishes};
use crate::{ReadError, mir, reduce};

/// Enough to meet every path, and little enough that a fuzzer is not held up.
const FUNCTIONS: usize = 2;
const CANDIDATES: usize = 24;

fn target() -> Target {
    Family::Gfx942.target()
}

fn run_once(text: &str, subject: Result<Subject, ReadError>) {
    match subject {
        Ok(subject) => drop(Search::new(&subject, 0).attempt()),
        Err(error) => assert!(error.line <= text.split(['\n', '\r']).count() + 1, "{error} is on line {}", error.line),
    }
}

/// Any text is read and run as LLVM IR, or is refused at a line that it has.
pub fn read_ir(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    match Module::read(&text, target(), &BTreeMap::new()) {
        Err(error) => run_once(&text, Err(error)),
        Ok(module) => {
            for function in module.functions().iter().take(FUNCTIONS) {
                run_once(&text, Subject::of_ir(&module, function, &Compiled::default(), &Wishes::default()));
            }
        }
    }
}

/// The same for MIR.
pub fn read_mir(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let file = mir::File::read(&text);
    match Generic::read(&file, target()) {
        Err(error) => run_once(&text, Err(error)),
        Ok(generic) => {
            for function in file.functions.iter().take(FUNCTIONS) {
                run_once(&text, generic.subject(function.name, None, &Wishes::default()));
            }
        }
    }
}

/// Any text is reduced to itself or to something that the predicate accepted, whatever the predicate says.
pub fn reduce(bytes: &[u8]) {
    let (text, mut accepted, mut asked) = (String::from_utf8_lossy(bytes), Vec::new(), 0);
    let result = reduce::reduce(&text, 3, &mut |candidates| {
        asked += candidates.len();
        let holds = |candidate: &String| candidate.len().is_multiple_of(5);
        accepted.extend(candidates.iter().filter(|one| holds(one)).cloned());
        (asked < CANDIDATES).then(|| candidates.iter().map(holds).collect())
    });
    assert!(result == text || accepted.contains(&result));
    reduce::join(&[&text, result.as_str()]);
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::generate::{Recipe, stream};

    /// Copies pieces of a sound file over one another, which gets further than random bytes do.
    fn damaged(text: &str, index: u64) -> Vec<u8> {
        let (mut bytes, mut random) = (text.as_bytes().to_vec(), stream(1, index));
        for _ in 0..random.random_range(1..4) {
            let [from, to] = [(); 2].map(|()| random.random_range(0..bytes.len() - 12));
            bytes.copy_within(from..from + random.random_range(1..12), to);
        }
        bytes
    }

    fn kernel(index: u64) -> Vec<u8> {
        damaged(&Recipe::new(Some(target())).numbered(0, index), index)
    }

    #[test]
    fn damaged_ir_is_read() {
        (0..1000).for_each(|index| read_ir(&kernel(index)));
    }

    #[test]
    fn damaged_ir_is_reduced() {
        (0..100).for_each(|index| reduce(&kernel(index)));
    }

    #[test]
    fn damaged_mir_is_read() {
        (0..1000).for_each(|index| read_mir(&damaged(include_str!("../../fuzz/seeds/generic.mir"), index)));
    }
}
