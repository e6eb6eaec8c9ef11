//! Which directive does what, and those about symbols, files and messages.

use std::io::Read;
use std::path::{Path, PathBuf};

use object::elf;

use super::cursor::Cursor;
use super::fixups::{Field, Fixup};
use super::source::{Call, Passage, Position};
use super::symbols::{Definition, Entry, Expr};
use super::{Assembler, Error, MAX_OUTPUT_SIZE, Result, SECTION_ADDRESS, unused};
use crate::expr::{SymbolId, Term};
use crate::object::MAX_IMAGE_SIZE;
use crate::object::module::Section;
use crate::object::relocation::RelocationKind;

const STT_AMDGPU_HSA_KERNEL: elf::SymbolType = elf::SymbolType(10);
const NT_AMD_HSA_ISA_NAME: u32 = 11;

impl Assembler<'_> {
    /// Obeys any directive but a conditional. `name` is in lower case, and `word` is where it was written.
    pub(super) fn directive(&mut self, name: &str, word: Position, cursor: &mut Cursor<'_>) -> Result<()> {
        let at = cursor.whole;
        match name {
            ".byte" | ".dc.b" => self.integers(Field::Data(1), cursor),
            ".short" | ".hword" | ".value" | ".2byte" | ".dc.w" => self.integers(Field::Data(2), cursor),
            ".long" | ".int" | ".4byte" | ".dc.l" => self.integers(Field::Data(4), cursor),
            ".quad" | ".8byte" => self.integers(Field::Data(8), cursor),
            ".uleb128" | ".sleb128" => self.integers(Field::Leb128 { signed: name == ".sleb128" }, cursor),
            ".float" | ".single" => self.floats(4, cursor),
            ".double" => self.floats(8, cursor),
            ".ascii" | ".asciz" | ".string" => self.strings(name != ".ascii", cursor),
            ".zero" | ".space" | ".skip" => self.space(cursor),
            ".fill" => self.fill(cursor),
            ".org" => self.origin(cursor),
            ".p2align" | ".balign" | ".align" => self.align(name == ".p2align", 1, cursor),
            ".p2alignw" | ".balignw" => self.align(name == ".p2alignw", 2, cursor),
            ".p2alignl" | ".balignl" => self.align(name == ".p2alignl", 4, cursor),
            ".incbin" => self.include_bytes(cursor),
            ".reloc" => self.relocation(cursor),

            ".text" | ".data" | ".rodata" | ".bss" => self.sections.named(name, at).map(|s| self.sections.switch_to(s)),
            ".section" => self.section(cursor),
            ".pushsection" => self.push_section(cursor),
            ".popsection" => self.sections.pop(at),

            ".set" | ".equ" | ".equiv" => self.set(name == ".equiv", cursor),
            ".globl" | ".global" => {
                self.mark(cursor, |entry| entry.binding = entry.binding.filter(is_weak).or(Some(elf::STB_GLOBAL)))
            }
            ".weak" => self.mark(cursor, |entry| entry.binding = Some(elf::STB_WEAK)),
            ".local" => self.mark(cursor, |entry| entry.binding = Some(elf::STB_LOCAL)),
            ".protected" => self.mark(cursor, |entry| entry.visibility = elf::STV_PROTECTED),
            ".hidden" => self.mark(cursor, |entry| entry.visibility = elf::STV_HIDDEN),
            ".internal" => self.mark(cursor, |entry| entry.visibility = elf::STV_INTERNAL),
            ".amdgpu_hsa_kernel" => self.mark(cursor, |entry| entry.kind = STT_AMDGPU_HSA_KERNEL),
            ".type" => self.symbol_type(cursor),
            ".size" => self.symbol_size(cursor),
            ".comm" | ".common" | ".lcomm" => self.common(name == ".lcomm", cursor),
            ".amdgpu_lds" => self.lds_variable(cursor),

            ".macro" => self.define_macro(cursor),
            ".purgem" => self.purge_macro(cursor),
            ".exitm" => self.leave_expansion(at),
            ".rept" | ".rep" | ".irp" | ".irpc" => self.start_loop(name, cursor),
            ".endm" | ".endmacro" | ".endr" | ".end_amdgpu_metadata" => {
                Err(Error::new(word, format!("`{name}` has nothing to end")))
            }
            ".include" => self.include(cursor),
            ".err" | ".error" | ".abort" | ".warning" | ".print" => self.message(name, cursor),

            ".file" => self.declare_file(cursor),
            ".loc" => self.declare_line(cursor),
            ".ident" => self.ident(cursor),

            ".amdgcn_target" => self.declare_target(cursor),
            ".amdhsa_kernel" => self.open_kernel(cursor),
            ".end_amdhsa_kernel" => self.close_kernel(at),
            ".amdgpu_metadata" | ".amdgpu_pal_metadata" => self.metadata(name, cursor),
            ".amd_amdgpu_isa" => self.add_note(b"AMD", NT_AMD_HSA_ISA_NAME, &cursor.string()?, at),
            ".amd_kernel_code_t" | ".hsa_code_object_version" | ".hsa_code_object_isa" | ".amd_amdgpu_hsa_metadata" => {
                Err(Error::fatal(word, "this is code object version 2; describe the kernel with `.amdhsa_kernel`"))
            }
            _ => self.setting(name, word, cursor),
        }
    }

    /// The directives that only change the assembler's state, or nothing.
    fn setting(&mut self, name: &str, word: Position, cursor: &mut Cursor<'_>) -> Result<()> {
        match name {
            ".amdhsa_code_object_version" => self.version = self.number_in(cursor, 4..=6, "a version")? as u8,
            ".altmacro" | ".noaltmacro" => self.alternate_macros = name == ".altmacro",
            ".previous" => self.sections.switch_back(),
            ".end" => self.frames.clear(),
            ".addrsig" | ".addrsig_sym" | ".extern" | ".no_dead_strip" | ".cg_profile" | ".line" => {
                _ = cursor.take_rest()
            }
            _ if name.starts_with(".cfi_") => _ = cursor.take_rest(),
            _ => {
                let unknown = || Error::new(word, format!("unknown directive `{name}`"));
                self.kernel_directive(name.strip_prefix(".amdhsa_").ok_or_else(unknown)?, word, cursor)?;
            }
        }
        Ok(())
    }

    fn push_section(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.sections.push();
        self.section(cursor)
    }

    fn set(&mut self, only_once: bool, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.skip_blanks();
        let name = cursor.name()?;
        if only_once && self.symbols.find(name).is_some_and(Entry::is_defined) {
            return Err(cursor.error_from(start, format!("symbol `{name}` is already defined")));
        }
        let at = cursor.since(start);
        cursor.expect(',')?;
        self.assign(name, at, cursor)
    }

    pub(super) fn assign(&mut self, name: &str, at: Position, cursor: &mut Cursor<'_>) -> Result<()> {
        if let Some((mnemonic, word)) = unused::named_by(name) {
            let mask = self.number_in(cursor, 0..=u32::MAX.into(), "a mask")?;
            self.unused_bits.set(mnemonic, word, mask as u32);
            return Ok(());
        }
        match name {
            "." => return self.origin(cursor),
            SECTION_ADDRESS => {
                let address = self.number_in(cursor, 0..=MAX_IMAGE_SIZE as i64, "an address")?;
                self.sections.current().address = if self.options.relocatable { 0 } else { address as u64 };
            }
            _ => {
                let value = self.symbols.read(cursor, self.sections.here(), false)?.1;
                self.symbols.assign(name, value, at)?;
            }
        }
        Ok(())
    }

    fn mark(&mut self, cursor: &mut Cursor<'_>, change: fn(&mut Entry)) -> Result<()> {
        self.each(cursor, &|this, cursor| {
            let id = this.symbols.intern(cursor.name()?);
            change(this.symbols.get_mut(id));
            Ok(())
        })
    }

    fn symbol_type(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let id = self.symbols.intern(cursor.name()?);
        cursor.eat(',');
        let start = cursor.skip_blanks();
        self.symbols.get_mut(id).kind = match cursor.take_rest().trim_matches(['@', '%', '#', '"', ' ']) {
            "function" | "STT_FUNC" => elf::STT_FUNC,
            "object" | "STT_OBJECT" | "common" | "STT_COMMON" => elf::STT_OBJECT,
            "notype" | "STT_NOTYPE" => elf::STT_NOTYPE,
            _ => return Err(cursor.error_from(start, "expected `@function`, `@object` or `@notype`")),
        };
        Ok(())
    }

    fn symbol_size(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let id = self.symbols.intern(cursor.name()?);
        cursor.expect(',')?;
        self.symbols.get_mut(id).size = Some(self.symbols.read(cursor, self.sections.here(), false)?.1);
        Ok(())
    }

    /// Reads `NAME, SIZE[, ALIGNMENT]`.
    pub(super) fn sized_variable<'a>(
        &mut self,
        alignment: u64,
        cursor: &mut Cursor<'a>,
    ) -> Result<(&'a str, i64, u64)> {
        let name = cursor.name()?;
        cursor.expect(',')?;
        let size = self.number_in(cursor, 0..=MAX_IMAGE_SIZE as i64, "a size")?;
        Ok((name, size, if cursor.eat(',') { self.alignment(cursor)? } else { alignment }))
    }

    pub(super) fn define_variable(
        &mut self,
        name: &str,
        place: Definition,
        size: i64,
        at: Position,
    ) -> Result<SymbolId> {
        let id = self.symbols.define(name, place, at)?;
        let entry = self.symbols.get_mut(id);
        (entry.kind, entry.size) = (elf::STT_OBJECT, Some(Expr::Known(size)));
        Ok(id)
    }

    /// `.comm` and `.lcomm` take their room in `.bss` at once. Weak binding lets other objects share the former.
    fn common(&mut self, local: bool, cursor: &mut Cursor<'_>) -> Result<()> {
        let ((name, size, alignment), at) = (self.sized_variable(1, cursor)?, cursor.whole);
        let bss = self.sections.named(".bss", at)?;
        let place = self.sections.within(bss, |sections| {
            let padding = sections.padding_to(alignment);
            sections.fill(&[0], padding, at)?;
            let place = sections.here();
            sections.fill(&[0], size as u64, at).map(|()| place)
        })?;
        let id = self.define_variable(name, place, size, at)?;
        let binding = &mut self.symbols.get_mut(id).binding;
        *binding = Some(if local || *binding == Some(elf::STB_LOCAL) { elf::STB_LOCAL } else { elf::STB_WEAK });
        Ok(())
    }

    /// `.reloc PLACE, R_AMDGPU_KIND[, VALUE]`
    fn relocation(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.skip_blanks();
        let place = match self.symbols.read(cursor, self.sections.here(), true)?.0 {
            Term::Int(offset) => Some((self.sections.current, offset as u64)),
            Term::Address(address) if address.minus.is_none() => self
                .symbols
                .place(address.symbol)
                .map(|(section, at)| (section, at.wrapping_add_signed(address.addend))),
            _ => None,
        };
        let (section, offset) =
            place.ok_or_else(|| cursor.error_from(start, "expected an offset, `.` or an earlier label"))?;
        cursor.expect(',')?;
        let start = cursor.skip_blanks();
        let kind =
            RelocationKind::from_name(cursor.word()).ok_or_else(|| cursor.error_from(start, "unknown relocation"))?;
        let value =
            if cursor.eat(',') { self.symbols.read(cursor, self.sections.here(), false)?.1 } else { Expr::Known(0) };
        self.fixups.push(Fixup { section, offset, field: Field::Relocation(kind), value, at: cursor.whole });
        Ok(())
    }

    fn ident(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let comment = Section::new(".comment", elf::SHT_PROGBITS, elf::SHF_MERGE | elf::SHF_STRINGS, 1);
        let section = self.sections.find_or_add(Section { entry_size: 1, ..comment }, None, cursor.whole)?;
        let first: &[u8] = if self.sections.all[section].size() == 0 { &[0] } else { &[] };
        let bytes = [first, &cursor.string()?, &[0]].concat();
        self.sections.within(section, |sections| sections.append(&bytes, cursor.whole))
    }

    fn message(&mut self, directive: &str, cursor: &mut Cursor<'_>) -> Result<()> {
        let quoted = cursor.rest().starts_with('"');
        let text =
            if quoted { cursor.text_string()? } else { format!("`{directive}` was reached {}", cursor.take_rest()) };
        match directive {
            ".warning" | ".print" => self.warn(cursor.whole, text.trim_end()),
            ".abort" => return Err(Error::fatal(cursor.whole, text.trim_end())),
            _ => return Err(Error::new(cursor.whole, text.trim_end())),
        }
        Ok(())
    }

    /// Reads the file that a string names: from the working folder, one of the options', or the including file's.
    fn read_file(&mut self, cursor: &mut Cursor<'_>) -> Result<(PathBuf, Vec<u8>)> {
        let start = cursor.skip_blanks();
        let name = cursor.text_string()?;
        let failure =
            |why: &dyn std::fmt::Display| Error::fatal(cursor.since(start), format!("cannot read \"{name}\": {why}"));
        let folders =
            self.options.include_folders.as_ref().ok_or_else(|| failure(&"this text may not include files"))?;
        let beside = Path::new(self.sources.file(cursor.whole)).parent();
        let folders = [Path::new("")].into_iter().chain(folders.iter().map(PathBuf::as_path)).chain(beside);
        let path = folders.map(|folder| folder.join(&name)).find(|path| path.is_file());
        let path = path.ok_or_else(|| failure(&"there is no such file; -I adds a folder to look in"))?;
        let mut bytes = Vec::new();
        let read = std::fs::File::open(&path).and_then(|file| file.take(MAX_OUTPUT_SIZE + 1).read_to_end(&mut bytes));
        if read.map_err(|error| failure(&error))? as u64 > MAX_OUTPUT_SIZE {
            return Err(failure(&format!("it is larger than {} MiB", MAX_OUTPUT_SIZE >> 20)));
        }
        // Opening a file costs about as much as reading this many bytes of text.
        self.spend(4096, cursor.whole)?;
        self.included.insert(path.clone());
        Ok((path, bytes))
    }

    fn include(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let (path, bytes) = self.read_file(cursor)?;
        self.enter(
            Passage::of_file(&path.to_string_lossy(), &bytes),
            Call { at: cursor.whole, name: ".include".into() },
            None,
        )
    }

    /// `.incbin "FILE"[, SKIP[, COUNT]]`
    fn include_bytes(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let (_, bytes) = self.read_file(cursor)?;
        let (skip, count) = (self.optional_number(cursor)?.unwrap_or(0), self.optional_number(cursor)?);
        let rest = bytes.get(skip as usize..);
        let part = rest.and_then(|rest| rest.get(..count.map_or(rest.len(), |count| count as usize)));
        let part = part.ok_or_else(|| Error::new(cursor.whole, format!("the file has only {} bytes", bytes.len())))?;
        self.spend(bytes.len() - part.len(), cursor.whole)?;
        self.sections.append(part, cursor.whole)
    }
}

fn is_weak(binding: &elf::SymbolBind) -> bool {
    *binding == elf::STB_WEAK
}
