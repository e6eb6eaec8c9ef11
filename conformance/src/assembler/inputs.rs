//! What to ask an assembler: valid instructions, their near neighbours, and smaller forms of an input.

use std::collections::BTreeSet;
use std::ops::Range;

use arbitrary::Unstructured;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use wavetank_isa::{Inst, Target};

use super::tool::{Input, SEPARATOR, bytes_of};

/// More than the generator takes for any instruction.
const RANDOM_BYTES: usize = 160;
/// The codes of a source field that ask for a literal of 32 and of 64 bits.
const LITERAL_CODES: [u8; 2] = [0xff, 0xfe];

/// Operands at the edges of the rules for constants and registers.
#[rustfmt::skip]
const OPERANDS: [&str; 20] = [
    "lit(0x3f800000)", "lit(42)", "lit(1.0)", "lit64(42)", "0x1234", "0x12345678", "65", "-17", "1.0", "0.1",
    "s1", "s[2:3]", "v1", "v[2:3]", "vcc", "exec_lo", "m0", "null", "src_scc", "a1",
];

/// An instruction as text and as bytes, and a neighbour of each.
pub(super) fn random(target: Target, rng: &mut SmallRng) -> Vec<Input> {
    let mut choices = [0; RANDOM_BYTES];
    rng.fill_bytes(&mut choices);
    let Ok(inst) = Inst::arbitrary_for(target, &mut Unstructured::new(&choices)) else { return Vec::new() };
    let (text, bytes) = (inst.to_string(), bytes_of(&inst));
    let mut other_text = text.clone();
    if let (Some(span), Some(operand)) = (operands(&text).choose(rng), OPERANDS.choose(rng)) {
        other_text.replace_range(span.clone(), operand);
    }
    let mut other_bytes = bytes.clone();
    if rng.random_ratio(1, 4) {
        // Source fields start a word. The literal may or may not follow.
        other_bytes[4 * rng.random_range(0..bytes.len() / 4)] = LITERAL_CODES[rng.random_range(0..2)];
        other_bytes.extend(&choices[..4 * rng.random_range(0..=2)]);
    } else {
        other_bytes[rng.random_range(0..bytes.len())] ^= 1 << rng.random_range(0..8);
    }
    let inputs = [Input::Text(text), Input::Bytes(bytes), Input::Text(other_text), Input::Bytes(other_bytes)];
    inputs.into_iter().filter(|input| !is_separator(target, input)).collect()
}

/// One instruction of each form, and the words one bit away from them that are no instruction of ours.
pub(super) fn table(target: Target) -> Vec<Input> {
    let mut inputs = BTreeSet::new();
    for sample in Inst::samples(target) {
        let bytes = bytes_of(&sample);
        // Opcodes lie above the first source field, and an extension word adds none.
        for bit in (8..32).filter(|_| sample.extension().is_none()) {
            let mut other = bytes.clone();
            other[bit / 8] ^= 1 << (bit % 8);
            if Inst::decode(target, &[&other[..], &[0; 16]].concat()).is_err() {
                inputs.insert(Input::Bytes(other));
            }
        }
        inputs.extend([Input::Text(sample.to_string()), Input::Bytes(bytes)]);
    }
    inputs.into_iter().collect()
}

fn is_separator(target: Target, input: &Input) -> bool {
    match input {
        Input::Text(text) => text == SEPARATOR,
        Input::Bytes(bytes) => Inst::decode(target, bytes).is_ok_and(|inst| inst.to_string() == SEPARATOR),
    }
}

/// The words after the mnemonic, without their commas. Brackets keep their contents together.
fn words(text: &str) -> Vec<Range<usize>> {
    let (mut words, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, letter) in text.char_indices().chain([(text.len(), ' ')]) {
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        if letter == ' ' && depth == 0 {
            words.push(start..start + text[start..at].trim_end_matches(',').len());
            start = at + 1;
        }
    }
    words.split_off(1.min(words.len()))
}

/// The words that have a comma before or after them, or else the first.
fn operands(text: &str) -> Vec<Range<usize>> {
    let is_operand = |(index, word): &(usize, Range<usize>)| {
        *index == 0 || text[word.end..].starts_with(',') || text[..word.start].ends_with(", ")
    };
    words(text).into_iter().enumerate().filter(is_operand).map(|(_, word)| word).collect()
}

/// Less is smaller.
pub(super) fn size(input: &Input) -> (usize, u32) {
    match input {
        Input::Text(text) => (text.len(), 0),
        Input::Bytes(bytes) => (bytes.len(), bytes.iter().map(|byte| byte.count_ones()).sum()),
    }
}

/// Inputs that are one step smaller.
pub(super) fn smaller(input: &Input) -> Vec<Input> {
    let candidates: Vec<_> = match input {
        Input::Text(text) => {
            let replaced = |word: Range<usize>, new: &str| [&text[..word.start], new, &text[word.end..]].concat();
            let simpler = |word: Range<usize>| {
                let bare = text[word.clone()].trim_matches(['-', '|']);
                let plain = ["v0", "s0", "v[0:1]", "s[0:1]", "v[0:3]", "s[0:3]", "0", bare];
                let without = replaced(word.start - 1..word.end, "");
                plain.map(|new| replaced(word.clone(), new)).into_iter().chain([without])
            };
            words(text).into_iter().flat_map(simpler).map(Input::Text).collect()
        }
        Input::Bytes(bytes) => {
            let masked = |at: usize, mask: u8| [&bytes[..at], &[bytes[at] & mask], &bytes[at + 1..]].concat();
            let cleared = (0..bytes.len()).flat_map(|at| [0, 1, 0xc0].map(|mask| masked(at, mask)));
            let shorter = (bytes.len() > 4).then(|| bytes[..bytes.len() - 4].to_vec());
            cleared.chain(shorter).map(Input::Bytes).collect()
        }
    };
    candidates.into_iter().filter(|candidate| size(candidate) < size(input)).collect()
}
