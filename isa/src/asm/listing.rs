//! A file as llvm-mc lists it: macros expanded, instructions in their canonical spelling, and directives as written.

use super::{AsmError, Assembler, Options, main_file};
use crate::parse::{Fixup, FixupKind};
use crate::print::SYMBOL;
use crate::{Inst, Target, mc};

/// They decide what is read, so what they stand for is listed in their place.
const EXPANDED: [&str; 8] = [".macro", ".purgem", ".exitm", ".rept", ".rep", ".irp", ".irpc", ".include"];
/// The length of `0x00,`.
const BYTE_TEXT: usize = 5;

/// What [`list`] gives. As with llvm-mc, the lines without errors are listed in any case.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    pub text: String,
    pub errors: Vec<AsmError>,
    pub warnings: Vec<AsmError>,
    /// The files that `.include` and `.incbin` read.
    pub included: Vec<std::path::PathBuf>,
}

pub(super) struct Lister {
    text: String,
    show_encoding: bool,
}

/// Lists `text`, the contents of the file `name`. Symbols need not be defined, since nothing is laid out.
pub fn list(name: &str, text: &[u8], target: Target, options: &Options, show_encoding: bool) -> Listing {
    let file = match main_file(name, text) {
        Ok(file) => file,
        Err(errors) => return Listing { errors, ..Listing::default() },
    };
    let lister = Some(Lister { text: String::new(), show_encoding });
    let mut assembler = Assembler { lister, ..Assembler::new(target, options) };
    assembler.read_whole(file);
    Listing {
        errors: assembler.explain(&assembler.errors),
        warnings: assembler.explain(&assembler.warnings),
        text: assembler.lister.map(|lister| lister.text).unwrap_or_default(),
        included: assembler.included.into_iter().collect(),
    }
}

impl Lister {
    pub fn line(&mut self, parts: [&str; 2]) {
        self.text.extend([parts[0], parts[1], "\n"]);
    }

    /// `name` is in lower case.
    pub fn directive(&mut self, name: &str, text: &str) {
        if !EXPANDED.contains(&name) {
            self.line(["\t", text]);
        }
    }

    /// `source` is the statement that gave `inst`. The bytes that wait for a symbol are shown as `A`.
    pub fn instruction(&mut self, inst: &Inst, gap: Option<&Fixup>, source: &str) {
        let Some(Fixup { span, kind }) = gap else { return mc::list(inst, self.show_encoding, &mut self.text) };
        let value = &source[span.clone()];
        let text = inst.to_string().replace(SYMBOL, value);
        if !self.show_encoding {
            return self.line(["\t", &text]);
        }
        let (offset, size) = match kind {
            FixupKind::Branch => (0, 2),
            FixupKind::Literal32 => (inst.size() - 4, 4),
            FixupKind::Literal64 => (inst.size() - 8, 8),
        };
        let mut bytes = String::new();
        mc::list_bytes(inst, &mut bytes);
        let first = 1 + offset * BYTE_TEXT;
        bytes.replace_range(first..first + size * BYTE_TEXT - 1, &vec!["A"; size].join(","));
        let kind = match kind {
            FixupKind::Branch => "fixup_si_sopp_br".to_owned(),
            _ if value.contains("@abs") || value.contains('-') && !value.contains('@') => format!("FK_Data_{size}"),
            _ => format!("FK_PCRel_{size}"),
        };
        let width = mc::TEXT_WIDTH - 1;
        self.line(["\t", &format!("{text:width$} ; encoding: {bytes}")]);
        self.line([
            &" ".repeat(mc::TEXT_WIDTH),
            &format!(";   fixup A - offset: {offset}, value: {value}, kind: {kind}"),
        ]);
    }
}
