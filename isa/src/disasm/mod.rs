//! The disassembler for whole code objects. Its output assembles again to the same bytes.
//!
//! Whatever the usual syntax would not reproduce is written as numbers, with its meaning in a comment: an instruction
//! that the assembler refuses, a descriptor with a field that has no directive, metadata in an unusual encoding.

mod code;
mod data;
mod descriptor;
mod names;
mod notes;
mod plan;

use std::collections::HashMap;
use std::io::{self, Write};

use object::elf;

use self::names::Names;
use self::plan::Plan;
use crate::asm::sections::{FLAGS, KINDS};
use crate::asm::unused::UnusedBits;
use crate::asm::{Os, SECTION_ADDRESS};
use crate::flow::Step;
use crate::object::CodeObject;
use crate::object::module::{MAX_ALIGNMENT, Place, Symbol};
use crate::{Setting, Target, WaveSize};

/// What a disassembly met.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    pub instructions: u64,
    /// How many words of code are not instructions.
    pub unknown_words: u64,
    /// The object's index and the address of the first such word.
    pub first_unknown: Option<(usize, u64)>,
}

/// Writes the objects, which are for one processor, as one assembly file. Names that clash are given a suffix.
pub fn disassemble(objects: &[CodeObject], out: &mut dyn Write) -> io::Result<Summary> {
    let mut printer = Printer {
        out,
        summary: Summary::default(),
        sections_named: HashMap::new(),
        unused_bits: UnusedBits::default(),
    };
    let Some(first) = objects.first() else { return Ok(printer.summary) };
    printer.header(first)?;
    let mut names = Names::default();
    let kernels =
        objects.iter().find_map(|object| object.kernels().iter().min_by_key(|kernel| kernel.descriptor_address));
    let mut wave = kernels.map_or(first.target().wave_size(), |kernel| kernel.descriptor.wave_size());
    let mut base = 0;
    for (index, object) in objects.iter().enumerate() {
        if objects.len() > 1 {
            writeln!(printer.out, "\n; Code object {} of {}", index + 1, objects.len())?;
        }
        printer.object(&Plan::new(object, index, &mut names, &mut wave), base)?;
        base += object.module.end().next_multiple_of(MAX_ALIGNMENT);
    }
    Ok(printer.summary)
}

/// Visits the object's code as `disassemble` reads it: without its data, and each kernel at its own wave size.
pub fn for_each_step(object: &CodeObject, visit: impl FnMut(&Step)) {
    let plan = Plan::new(object, 0, &mut Names::default(), &mut object.target().wave_size());
    plan.sections().flat_map(|section| plan.flows(section)).flat_map(|flow| flow.steps()).for_each(visit);
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    summary: Summary,
    /// How many sections have had each name.
    sections_named: HashMap<String, usize>,
    unused_bits: UnusedBits,
}

/// Such as `gfx90a:sramecc+:xnack-`.
fn target_id(target: Target) -> String {
    let suffix = |(name, setting)| match setting {
        Setting::On => format!(":{name}+"),
        Setting::Off => format!(":{name}-"),
        Setting::Any | Setting::Unsupported => String::new(),
    };
    format!("{target}{}", [("sramecc", target.sramecc()), ("xnack", target.xnack())].map(suffix).concat())
}

fn at_wave_size(target: Target, wave: WaveSize) -> Target {
    target.with_wave_size(wave).unwrap_or(target)
}

impl Printer<'_> {
    fn header(&mut self, object: &CodeObject) -> io::Result<()> {
        let os = Os::ALL.iter().find(|row| row.2 == object.module.os_abi).map_or("unknown", |row| row.1);
        writeln!(self.out, "\t.amdgcn_target \"amdgcn-amd-{os}--{}\"", target_id(object.target()))?;
        object
            .version()
            .iter()
            .try_for_each(|version| writeln!(self.out, "\t.amdhsa_code_object_version {}", version.max(&4)))
    }

    /// `base` moves the object clear of those before it.
    fn object(&mut self, plan: &Plan<'_>, base: u64) -> io::Result<()> {
        let module = &plan.object.module;
        for (symbol, name) in plan.named_symbols().filter(|(symbol, _)| !matches!(symbol.place, Place::Section(_))) {
            self.attributes(symbol, name, true)?;
            match symbol.place {
                Place::Absolute => writeln!(self.out, "\t.set {name}, {:#x}", symbol.address)?,
                Place::Lds => writeln!(self.out, "\t.amdgpu_lds {name}, {}, {}", symbol.size, symbol.address)?,
                _ => {}
            }
        }
        for index in plan.sections() {
            self.section_header(plan, index)?;
            if module.linked {
                writeln!(self.out, "\t.set {SECTION_ADDRESS}, {:#x}", base + module.sections[index].address)?;
            }
            self.section(plan, index)?;
        }
        self.notes(plan)
    }

    fn section_header(&mut self, plan: &Plan<'_>, index: usize) -> io::Result<()> {
        let section = &plan.object.module.sections[index];
        let flags: String = FLAGS.iter().filter(|row| section.flags.contains(row.2)).map(|row| row.0).collect();
        let kind = KINDS.iter().find(|row| row.1 == section.kind).map_or("progbits", |row| row.0);
        let name = names::spelled(&section.name).unwrap_or_else(|| ".unnamed".to_owned());
        write!(self.out, "\n\t.section {name},\"{flags}\",@{kind}")?;
        if section.flags.contains(elf::SHF_MERGE) {
            write!(self.out, ",{}", section.entry_size.min(u32::MAX.into()))?;
        }
        // The assembler starts with a `.text` of its own, which only an ordinary one can be.
        let odd_text = name == ".text" && (flags != "ax" || kind != "progbits" || section.alignment < 4);
        let earlier = self.sections_named.entry(name).or_insert(odd_text.into());
        if *earlier != 0 {
            write!(self.out, ",unique,{earlier}")?;
        }
        *earlier += 1;
        writeln!(self.out, "\n\t.p2align {}", section.alignment.ilog2())
    }

    fn section(&mut self, plan: &Plan<'_>, index: usize) -> io::Result<()> {
        let section = &plan.object.module.sections[index];
        let mut address = section.address;
        for flow in plan.flows(index) {
            let (Some(first), Some(last)) = (flow.steps().first(), flow.steps().last()) else { continue };
            self.data(plan, index, address..first.address)?;
            self.code(plan, index, flow.steps())?;
            address = last.end();
        }
        self.data(plan, index, address..section.end())?;
        self.labels(plan, index, section.end()..section.end() + 1)
    }

    /// Defines the labels of `addresses`, the first of which is the current one.
    fn labels(&mut self, plan: &Plan<'_>, section: usize, addresses: std::ops::Range<u64>) -> io::Result<()> {
        for (address, label) in plan.labels_in(section, addresses.clone()) {
            if let Some(symbol) = label.symbol {
                if symbol.kind != elf::STT_NOTYPE {
                    writeln!(self.out)?;
                }
                self.attributes(symbol, &label.name, !plan.is_protected_by_its_descriptor(symbol))?;
            }
            match address - addresses.start {
                0 => writeln!(self.out, "{}:", label.name)?,
                offset => writeln!(self.out, "\t.set {}, .+{offset}", label.name)?,
            }
        }
        Ok(())
    }

    fn attributes(&mut self, symbol: &Symbol, name: &str, with_visibility: bool) -> io::Result<()> {
        let binding = match symbol.binding {
            elf::STB_LOCAL => None,
            elf::STB_WEAK => Some("weak"),
            _ => Some("globl"),
        };
        let visibility = match symbol.visibility {
            elf::STV_PROTECTED => Some("protected"),
            elf::STV_HIDDEN => Some("hidden"),
            elf::STV_INTERNAL => Some("internal"),
            _ => None,
        };
        for directive in binding.into_iter().chain(visibility.filter(|_| with_visibility)) {
            writeln!(self.out, "\t.{directive} {name}")?;
        }
        match symbol.kind {
            elf::STT_FUNC => writeln!(self.out, "\t.type {name},@function")?,
            elf::STT_OBJECT => writeln!(self.out, "\t.type {name},@object")?,
            _ => {}
        }
        if symbol.size != 0 { writeln!(self.out, "\t.size {name}, {}", symbol.size) } else { Ok(()) }
    }
}
