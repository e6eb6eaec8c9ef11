//! What must hold for any input. The fuzz targets call these, and so do the tests, briefly. Each panics if it fails.

mod files;

use arbitrary::{Arbitrary, Unstructured};

pub use self::files::{assemble, load};
use crate::{Inst, Target, mc};

fn split_target(input: &[u8]) -> Option<(Target, &[u8])> {
    let mut input = Unstructured::new(input);
    Some((input.arbitrary().ok()?, input.take_rest()))
}

fn bytes(inst: &Inst) -> Vec<u8> {
    inst.bytes().collect()
}

/// What an instruction does, however it is encoded.
fn meaning(inst: &Inst) -> impl PartialEq + std::fmt::Debug {
    let part = |part: Inst| {
        let modifiers =
            part.form().modifiers.iter().map(|slot| (slot.keyword.modifier, part.modifier(slot.keyword.modifier)));
        (
            part.operation(),
            part.accesses().collect::<Vec<_>>(),
            modifiers.filter(|pair| pair.1 != 0).collect::<Vec<_>>(),
        )
    };
    inst.parts().map(part).collect::<Vec<_>>()
}

/// Any bytes decode or are refused. What decodes gives back its bytes, needs all of them, and can be printed and asked
/// for its operands.
pub fn decode(input: &[u8]) {
    let Some((target, code)) = split_target(input) else { return };
    let Ok(inst) = Inst::decode(target, code) else { return };
    assert_eq!(bytes(&inst), code[..inst.size()], "{inst:?}");
    assert_eq!(Inst::decode(target, &code[..inst.size()]).as_ref(), Ok(&inst));
    assert_ne!(Inst::decode(target, &code[..inst.size() - 1]).as_ref(), Ok(&inst));
    let banked = inst.with_banks(code[code.len() - 1]);
    assert_eq!(banked.accesses().count(), inst.accesses().count(), "{banked:?}");
    if let Ok(again) = Inst::parse(target, &inst.to_string()) {
        assembled_decodes(&again);
    }
}

/// A generated instruction survives encode, decode, print and parse.
pub fn round_trip(input: &[u8]) {
    if let Ok(inst) = Inst::arbitrary(&mut Unstructured::new(input)) {
        round_trips(&inst);
    }
}

fn round_trips(inst: &Inst) {
    assert_eq!(Inst::decode(inst.target(), &bytes(inst)).as_ref(), Ok(inst));
    let parsed = Inst::parse(inst.target(), &inst.to_string()).unwrap_or_else(|error| panic!("{inst:?}: {error}"));
    // Two forms can have one text: a VOPD3 pair that also fits VOPD, for one.
    if parsed.form().is(inst.form()) {
        assert_eq!(&parsed, inst);
    } else {
        assert_eq!(meaning(&parsed), meaning(inst), "{inst:?} became {parsed:?}");
    }
}

/// Any text is an instruction that decodes, or is refused with a span that lies in it. The same goes for llvm-mc's lists
/// of bytes.
pub fn parse(input: &[u8]) {
    let Some((target, text)) = split_target(input) else { return };
    let text = String::from_utf8_lossy(text);
    for result in mc::Disassembly::new(target, &text).chain([Inst::parse(target, &text)]) {
        match result {
            Ok(inst) => assembled_decodes(&inst),
            Err(error) => assert!(text.get(error.span.clone()).is_some(), "{error:?} in {text:?}"),
        }
    }
}

fn assembled_decodes(inst: &Inst) {
    let decoded = Inst::decode(inst.target(), &bytes(inst)).unwrap_or_else(|error| panic!("{inst:?}: {error}"));
    assert_eq!(bytes(&decoded), bytes(inst), "{inst:?} became {decoded:?}");
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;
    use crate::Family;

    fn check(property: fn(Vec<u8>), tests: u64) {
        QuickCheck::new().rng(Gen::from_size_and_seed(160, 1)).tests(tests).max_tests(tests).quickcheck(property);
    }

    #[test]
    fn any_bytes_decode_or_are_refused() {
        check(|input| decode(&input), 30_000);
    }

    #[test]
    fn generated_instructions_round_trip() {
        check(|input| round_trip(&input), 20_000);
    }

    /// Random bytes are seldom an instruction, so these damage the text of one.
    #[test]
    fn damaged_text_parses_or_is_refused() {
        fn damaged(input: Vec<u8>) {
            let Some((edits, seed)) = input.split_first_chunk::<6>() else { return };
            let Ok(inst) = Inst::arbitrary(&mut Unstructured::new(seed)) else { return };
            let mut text = inst.to_string().into_bytes();
            for &[from, to] in &edits.as_chunks().0[..1 + usize::from(edits[0] % 3)] {
                let (from, to) = (usize::from(from) % text.len(), usize::from(to) % text.len());
                text[to] = text[from];
            }
            let (_, rest) = split_target(seed).expect("a target, as before");
            parse(&[&seed[..seed.len() - rest.len()], &text].concat());
        }
        check(damaged, 10_000);
        check(|input| parse(&input), 1_000);
    }

    /// As bare numbers, these would be assembled as inline constants or as 32-bit literals.
    #[test]
    fn wide_literals_round_trip() {
        let cases: [(&str, &[u32]); 4] = [
            ("gfx1010", &[0xd564_0000, 0x0002_00ff, 2]),
            ("gfx1250", &[0x49a1_a1d0, 0xd0d0_ffff, 0xffff_ffff]),
            ("gfx1250", &[0x7c54_0cfe, 0, 0xff00]),
            ("gfx1250", &[0x4801_90fe, 0, 0x2d]),
        ];
        for (target, words) in cases {
            let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            round_trips(&Inst::decode(target.parse().unwrap(), &bytes).unwrap());
        }
    }

    /// Random operands seldom meet the values at which a literal and an inline constant could be confused.
    #[test]
    fn edge_constants_round_trip_in_every_operation() {
        let inline = ["-1", "-16", "64", "1.0", "-4.0", "0.15915494"].map(str::to_owned);
        let edges =
            [1, 64, 0x3c00, 0x3f80, 0xffff, 0x1_0001, 0x3c00_3c00, 0x3f80_0000, 0x3ff0_0000, 0xffff_fff0, u32::MAX];
        let constants: Vec<_> = inline.into_iter().chain(edges.map(|bits| format!("lit({bits:#x})"))).collect();
        for target in [Family::Gfx950, Family::Gfx1030, Family::Gfx1100, Family::Gfx1250].map(Family::target) {
            for text in Inst::samples(target).filter(|inst| inst.extension().is_none()).map(|inst| inst.to_string()) {
                let Some((head, rest)) = text.split_once(", ") else { continue };
                let tail = rest.trim_start_matches(|letter| !", ".contains(letter));
                for constant in &constants {
                    let Ok(inst) = Inst::parse(target, &format!("{head}, {constant}{tail}")) else { continue };
                    let decoded = Inst::decode(target, &bytes(&inst)).unwrap();
                    assert!(decoded.is_canonical(), "{inst:?} became {decoded:?}");
                }
            }
        }
    }

    #[test]
    fn every_sample_round_trips() {
        for target in Family::ALL.map(Family::target) {
            Inst::samples(target).for_each(|sample| round_trips(&sample));
        }
    }

    #[test]
    fn every_operation_has_a_sample() {
        for target in Family::ALL.map(Family::target) {
            let key = |form: &crate::form::Form| (form.operation, form.encoding, form.extension);
            let sampled: std::collections::HashSet<_> = Inst::samples(target)
                .flat_map(|sample| sample.parts().map(|part| key(part.form())).collect::<Vec<_>>())
                .collect();
            let missing: Vec<_> =
                crate::table::Table::of(target).forms().map(key).filter(|key| !sampled.contains(key)).collect();
            assert_eq!(missing, [], "{target}");
        }
    }
}
