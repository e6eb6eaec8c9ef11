//! What must hold for any whole file: assembly text, a code object or a bundle.

use crate::asm::{self, AsmError, Options};
use crate::disasm::disassemble;
use crate::object::module::{Module, Place, Section, Symbol};
use crate::object::relocation::Relocation;
use crate::object::{self, CodeObject};
use crate::{Family, Target};

/// Far below the usual limits, so that an input that reaches them is quick too.
const MAX_EXPANSION: usize = 1 << 15;
const MAX_OUTPUT: u64 = 1 << 13;
/// A larger object is mostly zeros, which are slow to compare.
const MAX_COMPARED: u64 = 1 << 18;
const BASE: u64 = 0x7f00_1234_0000;

/// Any text is refused with spans that lie in it, or gives an object that survives disassembly.
pub fn assemble(input: &[u8]) {
    let names_target = String::from_utf8_lossy(input).contains(".amdgcn_target");
    let options = Options {
        target: (!names_target).then(|| Family::ALL[input.len() / 2 % Family::ALL.len()].target()),
        relocatable: input.len() % 2 == 1,
        include_folders: None,
        max_expansion: MAX_EXPANSION,
        max_output: MAX_OUTPUT,
        ..Options::default()
    };
    match asm::assemble("input.s", input, &options) {
        Ok(assembly) => {
            assembly.object().code().for_each(|(address, _)| drop(assembly.source_at(address)));
            survives_disassembly(assembly.object()).unwrap_or_else(|errors| panic!("{:?}", errors[0]));
        }
        Err(errors) => {
            assert!(!errors.is_empty());
            for location in errors.iter().flat_map(|error| &error.locations) {
                assert!(location.text.get(location.span.clone()).is_some(), "{location:?}");
            }
        }
    }
}

/// Any file is refused, or holds objects that answer every question, and never reassemble to other bytes.
pub fn load(input: &[u8]) {
    let targets: Vec<Target> = object::targets_in(input).unwrap_or_default();
    for object in targets.into_iter().take(2).flat_map(|target| object::read_for(input, Some(target))).flatten() {
        for kernel in object.kernels() {
            assert!(object.kernel(&kernel.name).is_some());
            object.symbol_at(kernel.entry_address);
        }
        object.debug_section(".debug_line");
        // A damaged object can say what no text can, such as that a kernel is undefined.
        let _ = survives_disassembly(&object);
    }
}

/// If the disassembly of an ordinary object assembles, it has the same contents.
fn survives_disassembly(object: &CodeObject) -> Result<(), Vec<AsmError>> {
    let mut text = Vec::new();
    disassemble(std::slice::from_ref(object), &mut text).expect("a vector takes any bytes");
    if object.module.end() <= MAX_COMPARED && is_ordinary(&object.module) && object.load(BASE).is_ok() {
        let options = Options { relocatable: !object.module.linked, include_folders: None, ..Options::default() };
        let same = contents(asm::assemble("again.s", &text, &options)?.object()) == contents(object);
        assert!(same, "this assembles to other bytes:\n{}", String::from_utf8_lossy(&text));
    }
    Ok(())
}

/// Whether a linker could have placed its sections, and each relocation has a field of its own and a target in memory.
fn is_ordinary(module: &Module) -> bool {
    let is_inside = |symbol: &Symbol| match symbol.place {
        Place::Section(home) => module.sections[home].is_memory(),
        _ => true,
    };
    let is_sound = |relocation: &Relocation| {
        let is_left_to_loader = module.linked && relocation.kind.is_pc_relative();
        !is_left_to_loader && relocation.symbol.is_none_or(|symbol| is_inside(&module.symbols[symbol]))
    };
    module.sections.iter().filter(|section| section.is_loaded()).all(
        |Section { address, alignment, relocations, .. }| {
            let apart =
                relocations.windows(2).all(|pair| pair[0].offset + pair[0].kind.size() as u64 <= pair[1].offset);
            *address != 0 && address.is_multiple_of(*alignment) && apart && relocations.iter().all(is_sound)
        },
    )
}

/// The memory of a linked object. The sections of a relocatable one have no addresses yet, and no order.
fn contents(object: &CodeObject) -> Vec<(u64, Vec<u8>)> {
    if object.module.linked {
        let segments = object.load(BASE).expect("it can be loaded").segments;
        return segments.into_iter().map(|segment| (segment.address, segment.bytes)).collect();
    }
    let sections = object.module.sections.iter().filter(|section| section.is_memory() && section.size() != 0);
    let mut sections: Vec<_> = sections.map(|section| (section.size(), section.bytes.clone())).collect();
    sections.sort();
    sections
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    const SOURCES: [&str; 2] =
        [include_str!("../../tests/files/directives.s"), include_str!("../../tests/files/kernel.s")];

    /// Which file, and where to copy how many bytes from and to.
    type Damage = (bool, Vec<(usize, usize, u8)>);

    fn check(property: fn(Damage), tests: u64) {
        QuickCheck::new().rng(Gen::from_size_and_seed(4, 1)).tests(tests).max_tests(tests).quickcheck(property);
    }

    fn damaged(mut bytes: Vec<u8>, edits: &[(usize, usize, u8)]) -> Vec<u8> {
        for &(from, to, length) in edits {
            let length = 1 + usize::from(length) % 4;
            let (from, to) = (from % (bytes.len() - length), to % (bytes.len() - length));
            bytes.copy_within(from..from + length, to);
        }
        bytes
    }

    #[test]
    fn damaged_text_assembles_or_is_refused() {
        check(|(second, edits)| assemble(&damaged(SOURCES[usize::from(second)].into(), &edits)), 500);
    }

    #[test]
    fn a_damaged_object_loads_or_is_refused() {
        fn property((relocatable, edits): Damage) {
            let assembly = asm::assemble("k.s", SOURCES[1].as_bytes(), &Options { relocatable, ..Options::default() });
            load(&damaged(assembly.unwrap().bytes().to_vec(), &edits));
        }
        check(property, 500);
    }
}
