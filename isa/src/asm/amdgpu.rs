//! The directives that are particular to AMDGPU: targets, kernel descriptors and notes.

use object::elf;

use super::cursor::Cursor;
use super::fixups::{Field, Fixup};
use super::kernel::{self, Directive};
use super::source::{Position, line_end};
use super::symbols::{Definition, Expr};
use super::{Assembler, Error, Os, Result, metadata};
use crate::object::descriptor::ENTRY_OFFSET;
use crate::object::metadata::{NOTE_NAME, NOTE_TYPE};
use crate::object::module::Section;
use crate::object::relocation::RelocationKind;
use crate::{Setting, Target};

/// A descriptor whose values may name symbols that are defined after it.
pub(super) struct Kernel {
    at: Position,
    section: usize,
    offset: usize,
    values: Vec<(&'static Directive, Expr, Position)>,
}

/// Reads `amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-`. Newer LLVMs spell the architecture otherwise.
fn parse_target_id(id: &str) -> std::result::Result<(Os, Target), String> {
    let [_, _, os, _, processor] = id.splitn(5, '-').collect::<Vec<_>>()[..] else {
        return Err(format!("expected a target such as \"amdgcn-amd-amdhsa--gfx942\", not \"{id}\""));
    };
    Ok((Os::named(os), processor.parse::<Target>().map_err(|error| error.to_string())?))
}

impl Assembler<'_> {
    /// `.amdgcn_target`, which may add XNACK and SRAM ECC settings to the target in use.
    pub(super) fn declare_target(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.skip_blanks();
        let id = parse_target_id(cursor.raw_string()?);
        let refuse = |message| Error::fatal(cursor.since(start), message);
        let (os, declared) = id.map_err(refuse)?;
        self.declared_target = Some(declared);
        if self.seeks_target {
            return Ok(());
        }
        if declared.name() != self.target.name() {
            return Err(refuse(format!("this is for {declared}, but the target is {}", self.target)));
        }
        let settings = [(self.target.xnack(), declared.xnack()), (self.target.sramecc(), declared.sramecc())];
        if settings.iter().any(|&(asked, declared)| asked != Setting::Any && asked != declared) {
            return Err(refuse("the target has other XNACK or SRAM ECC settings".to_owned()));
        }
        let declared = declared.with_true16(self.target.true16());
        (self.os, self.target) = (os, declared.with_wave_size(self.target.wave_size()).unwrap_or(declared));
        Ok(())
    }

    pub(super) fn open_kernel(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let (section, offset, at) = (self.sections.current, self.sections.offset(), cursor.whole);
        let outer = self.open_kernel.replace(Kernel { at, section, offset: offset as usize, values: Vec::new() });
        outer.inspect(|outer| self.report(outer.unclosed()));
        self.sections.room_for(64, at)?.extend([0; 64]);
        let code_name = cursor.name()?;
        let descriptor = self.symbols.define(&format!("{code_name}.kd"), Definition::Label { section, offset }, at)?;
        let code_id = self.symbols.intern(code_name);
        let code = self.symbols.get_mut(code_id);
        let (binding, visibility) = (code.binding.or((!code.is_defined()).then_some(elf::STB_GLOBAL)), code.visibility);
        // The descriptor holds the distance to the code, so no other object may replace the code.
        if visibility == elf::STV_DEFAULT {
            code.visibility = elf::STV_PROTECTED;
        }
        let entry = self.symbols.get_mut(descriptor);
        (entry.kind, entry.size, entry.binding, entry.visibility) =
            (elf::STT_OBJECT, Some(Expr::Known(64)), binding, visibility);
        let (field, value) = (Field::Relocation(RelocationKind::Rel64), Expr::address(code_id, ENTRY_OFFSET, at));
        self.fixups.push(Fixup { section, offset: offset + ENTRY_OFFSET as u64, field, value, at });
        Ok(())
    }

    /// A directive inside `.amdhsa_kernel`, by what follows `.amdhsa_`.
    pub(super) fn kernel_directive(&mut self, name: &str, word: Position, cursor: &mut Cursor<'_>) -> Result<()> {
        let Some(directive) = kernel::directives(self.target).find(|directive| directive.name == name) else {
            return Err(if kernel::DIRECTIVES.iter().any(|directive| directive.name == name) {
                Error::new(word, format!("{} has no `.amdhsa_{name}`", self.target))
            } else {
                Error::new(word, format!("unknown kernel directive `.amdhsa_{name}`"))
            });
        };
        let start = cursor.skip_blanks();
        let value = self.symbols.read(cursor, self.sections.here(), false)?.1;
        let outside = || Error::new(word, "this belongs between `.amdhsa_kernel` and `.end_amdhsa_kernel`");
        let kernel = self.open_kernel.as_mut().ok_or_else(outside)?;
        if kernel.values.iter().any(|(earlier, ..)| earlier.name == name) {
            return Err(Error::new(word, format!("this kernel already has `.amdhsa_{name}`")));
        }
        kernel.values.push((directive, value, cursor.since(start)));
        Ok(())
    }

    pub(super) fn close_kernel(&mut self, at: Position) -> Result<()> {
        self.kernels
            .push(self.open_kernel.take().ok_or_else(|| Error::new(at, "this has no `.amdhsa_kernel` before it"))?);
        Ok(())
    }

    /// Fills the descriptors in, once every symbol has its value.
    pub(super) fn finish_kernels(&mut self) {
        self.open_kernel.take().inspect(|kernel| self.report(kernel.unclosed()));
        for kernel in std::mem::take(&mut self.kernels) {
            let mut values = Vec::new();
            for (directive, value, _) in &kernel.values {
                match self.symbols.number(value) {
                    Ok(value) => values.push((*directive, value)),
                    Err(error) => self.report(error),
                }
            }
            let (descriptor, complaints) = kernel::build(self.target, &values);
            for (index, message) in complaints.into_iter().filter(|_| values.len() == kernel.values.len()) {
                self.report(Error::new(index.map_or(kernel.at, |index| kernel.values[index].2), message));
            }
            let bytes = self.sections.all[kernel.section].bytes.get_mut(kernel.offset..kernel.offset + 64);
            bytes.into_iter().for_each(|bytes| bytes.copy_from_slice(descriptor.bytes()));
        }
    }

    /// `.amdgpu_metadata` or `.amdgpu_pal_metadata`, and the YAML up to its end.
    pub(super) fn metadata(&mut self, directive: &str, cursor: &mut Cursor<'_>) -> Result<()> {
        let closer = format!(".end_{}", &directive[1..]);
        let frame = self.frames.last_mut().expect("a statement is being read");
        let (text, start) = (frame.text.clone(), frame.at);
        let end = loop {
            if frame.at == text.len() {
                return Err(Error::new(cursor.whole, format!("this has no `{closer}`")));
            }
            let line_start = frame.at + 1;
            frame.at = line_end(&text, line_start);
            if (Cursor { text: &text[line_start..frame.at], at: 0, whole: cursor.whole })
                .word()
                .eq_ignore_ascii_case(&closer)
            {
                break line_start;
            }
        };
        let at = frame.position(start..end);
        self.list([&text[start + 1..end], &format!("\t{closer}")]);
        let note = metadata::to_message_pack(&text[start..end], directive == ".amdgpu_metadata");
        match note {
            Ok(note) => self.add_note(NOTE_NAME, NOTE_TYPE, &note, cursor.whole)?,
            Err(problems) => {
                problems.into_iter().for_each(|(span, message)| self.report(Error::new(at.part(span), message)))
            }
        }
        Ok(())
    }

    pub(super) fn add_note(&mut self, owner: &[u8], kind: u32, contents: &[u8], at: Position) -> Result<()> {
        let flags = if self.os == Os::Hsa { elf::SHF_ALLOC } else { elf::SectionFlags::default() };
        let section = self.sections.find_or_add(Section::new(".note", elf::SHT_NOTE, flags, 4), None, at)?;
        let mut note: Vec<_> = [owner.len() as u32 + 1, contents.len() as u32, kind].map(u32::to_le_bytes).concat();
        for part in [&[owner, &[0]].concat(), contents] {
            note.extend(part);
            note.resize(note.len().next_multiple_of(4), 0);
        }
        self.sections.within(section, |sections| sections.append(&note, at))
    }

    /// `.amdgpu_lds NAME, SIZE[, ALIGNMENT]`
    pub(super) fn lds_variable(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let (name, size, alignment) = self.sized_variable(4, cursor)?;
        self.define_variable(name, Definition::Lds { alignment }, size, cursor.whole).map(drop)
    }
}

impl Kernel {
    fn unclosed(&self) -> Error {
        Error::new(self.at, "this has no `.end_amdhsa_kernel`")
    }
}
