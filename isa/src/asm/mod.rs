//! The assembler for whole files: llvm-mc's directives and macros around [`crate::Inst`]'s parser, and a linker.
//!
//! An instruction's size never depends on a label's address, so one pass places everything. Values that name later
//! symbols are filled in when the file ends.

mod amdgpu;
mod assembly;
mod conditions;
mod cursor;
mod data;
mod directives;
mod fixups;
mod instruction;
pub(crate) mod kernel;
mod lines;
mod listing;
mod macros;
pub(crate) mod metadata;
mod reader;
pub(crate) mod sections;
mod source;
mod symbols;
pub(crate) mod unused;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use object::elf;

pub use self::assembly::{Assembly, RegisterName};
use self::cursor::Cursor;
use self::fixups::Finisher;
pub use self::listing::{Listing, list};
pub use self::source::Location;
use self::source::{Passage, Position, Sources};
use self::symbols::Expr;
use crate::expr::Term;
use crate::object::KernelDescriptor;
use crate::object::module::{Module, OS_ABI_HSA};
use crate::{Family, Target, WaveSize};

/// The most bytes of one source or included file, and of all sections together.
const MAX_OUTPUT_SIZE: u64 = 256 << 20;
/// The most bytes of text that macros, loops and includes may add to a file.
const MAX_EXPANSION: usize = 128 << 20;
/// How deep macros, loops and includes may nest.
const MAX_DEPTH: usize = 200;
/// A mistake in a macro is repeated at each use, so only so many of those are reported.
const MAX_ERRORS_IN_EXPANSIONS: usize = 1000;

/// A value for this symbol asks the linker to put the current section there. To llvm-mc it is a plain temporary.
pub(crate) const SECTION_ADDRESS: &str = ".Lsection_address";

/// The system that a target triple names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Os {
    #[default]
    Hsa,
    Pal,
    Mesa,
    Unknown,
}

impl Os {
    pub(crate) const ALL: [(Self, &str, elf::OsAbi); 4] = [
        (Self::Hsa, "amdhsa", OS_ABI_HSA),
        (Self::Pal, "amdpal", elf::OsAbi(65)),
        (Self::Mesa, "mesa3d", elf::OsAbi(66)),
        (Self::Unknown, "unknown", elf::ELFOSABI_NONE),
    ];

    /// From the third part of a triple, such as `amdhsa`.
    pub fn named(name: &str) -> Self {
        Self::ALL.iter().find(|row| row.1 == name).map_or(Self::Unknown, |row| row.0)
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Needed unless the text has `.amdgcn_target`. Its wave size is the default of the descriptors.
    pub target: Option<Target>,
    /// `.amdgcn_target` overrides it.
    pub os: Os,
    /// 4 to 6. `.amdhsa_code_object_version` overrides it.
    pub code_object_version: u8,
    /// Where to look for included files, besides the working folder and the including file's. `None` refuses them.
    pub include_folders: Option<Vec<PathBuf>>,
    /// Symbols that have a value from the start.
    pub symbols: Vec<(String, i64)>,
    /// Write a relocatable object, not a linked one.
    pub relocatable: bool,
    /// Read instructions as llvm-mc does: only at the target's own wave size and true16 setting, and with no more than
    /// a warning for a line that LLVM takes although its bytes cannot say all of it.
    pub like_llvm: bool,
    pub(crate) max_expansion: usize,
    pub(crate) max_output: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: None,
            os: Os::Hsa,
            code_object_version: 6,
            include_folders: Some(Vec::new()),
            symbols: Vec::new(),
            relocatable: false,
            like_llvm: false,
            max_expansion: MAX_EXPANSION,
            max_output: MAX_OUTPUT_SIZE,
        }
    }
}

/// An error or a warning.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct AsmError {
    pub message: String,
    /// What to write in its place.
    pub fix: Option<String>,
    /// Where it is, then each macro call, loop or include that led there. Empty if it is about the whole file.
    pub locations: Vec<Location>,
}

impl AsmError {
    fn of_whole_file(name: &str, problem: impl std::fmt::Display) -> Vec<Self> {
        vec![Self { message: format!("{name}: {problem}"), fix: None, locations: Vec::new() }]
    }
}

/// Assembles `text`, the contents of the file `name`, or gives all that is wrong with it.
pub fn assemble(name: &str, text: &[u8], options: &Options) -> std::result::Result<Assembly, Vec<AsmError>> {
    let file = main_file(name, text)?;
    let target = options.target.map_or_else(|| declared_target(&file, options), Ok)?;
    let mut assembler = Assembler::new(target, options);
    let mut module = assembler.run(file.clone());
    // A descriptor usually follows its code, so code of the other wave size is read twice.
    let waves = assembler.kernel_waves(&module);
    if !options.like_llvm && waves.iter().any(|&(_, wave)| wave != target.wave_size()) {
        assembler = Assembler::new(target, options);
        (assembler.wave, assembler.kernel_waves) = (waves[0].1, waves.into_iter().collect());
        module = assembler.run(file);
    }
    if !assembler.errors.is_empty() {
        return Err(assembler.explain(&assembler.errors));
    }
    Assembly::new(assembler, module).map_err(|error| AsmError::of_whole_file(name, error))
}

fn main_file(name: &str, text: &[u8]) -> std::result::Result<Passage, Vec<AsmError>> {
    if text.len() as u64 > MAX_OUTPUT_SIZE {
        Err(AsmError::of_whole_file(name, format!("assembly text may have at most {} MiB", MAX_OUTPUT_SIZE >> 20)))
    } else if text[..text.len().min(4096)].contains(&0) {
        Err(AsmError::of_whole_file(
            name,
            "this is not assembly text: it has NUL bytes, as UTF-16 does; save it as UTF-8",
        ))
    } else {
        Ok(Passage::of_file(name, text))
    }
}

/// Follows macros and includes as far as the first `.amdgcn_target`.
fn declared_target(file: &Passage, options: &Options) -> std::result::Result<Target, Vec<AsmError>> {
    let any = Target::all().find(|target| target.family() == Family::Gfx900).expect("it is in the table");
    let mut scout = Assembler { seeks_target: true, ..Assembler::new(any, options) };
    scout.read(file.clone());
    scout.errors.retain(|error| error.fatal);
    scout.declared_target.ok_or_else(|| match scout.errors[..] {
        [] => {
            AsmError::of_whole_file(&file.file, "the text has no `.amdgcn_target`, so name the processor with --mcpu")
        }
        _ => scout.explain(&scout.errors),
    })
}

struct Error {
    at: Position,
    message: String,
    fix: Option<String>,
    /// Whether reading on would only give errors that follow from this one.
    fatal: bool,
}

impl Error {
    fn new(at: Position, message: impl ToString) -> Self {
        Self { at, message: message.to_string(), fix: None, fatal: false }
    }

    fn fatal(at: Position, message: impl ToString) -> Self {
        Self { fatal: true, ..Self::new(at, message) }
    }
}

type Result<T> = std::result::Result<T, Error>;

struct Assembler<'a> {
    options: &'a Options,
    target: Target,
    os: Os,
    version: u8,
    /// Whether this run only looks for `.amdgcn_target`.
    seeks_target: bool,
    declared_target: Option<Target>,
    /// That of the kernel whose label came last.
    wave: WaveSize,
    kernel_waves: HashMap<String, WaveSize>,

    sources: Sources,
    frames: Vec<reader::Frame>,
    conditions: Vec<conditions::Condition>,
    macros: HashMap<Arc<str>, macros::Macro>,
    macro_count: u64,
    alternate_macros: bool,
    work_left: usize,
    included: BTreeSet<PathBuf>,

    sections: sections::Sections,
    symbols: symbols::Table,
    fixups: Vec<fixups::Fixup>,
    open_kernel: Option<amdgpu::Kernel>,
    kernels: Vec<amdgpu::Kernel>,
    lines: lines::LineTable,
    record: assembly::Record,
    unused_bits: unused::UnusedBits,
    lister: Option<listing::Lister>,

    errors: Vec<Error>,
    warnings: Vec<Error>,
    errors_in_expansions: usize,
    stopped: bool,
}

impl<'a> Assembler<'a> {
    fn new(target: Target, options: &'a Options) -> Self {
        Self {
            options,
            target,
            os: options.os,
            version: options.code_object_version.clamp(4, 6),
            seeks_target: false,
            declared_target: None,
            wave: target.wave_size(),
            kernel_waves: HashMap::new(),
            sources: Sources::default(),
            frames: Vec::new(),
            conditions: Vec::new(),
            macros: HashMap::new(),
            macro_count: 0,
            alternate_macros: false,
            work_left: options.max_expansion,
            included: BTreeSet::new(),
            sections: sections::Sections::new(options.max_output),
            symbols: symbols::Table::predefined(target, &options.symbols),
            fixups: Vec::new(),
            open_kernel: None,
            kernels: Vec::new(),
            lines: lines::LineTable::default(),
            record: assembly::Record::default(),
            unused_bits: unused::UnusedBits::default(),
            lister: None,
            errors: Vec::new(),
            warnings: Vec::new(),
            errors_in_expansions: 0,
            stopped: false,
        }
    }

    fn read_whole(&mut self, file: Passage) {
        self.read(file);
        self.write_line_table().unwrap_or_else(|error| self.report(error));
        for (index, section) in self.sections.all.iter().enumerate() {
            self.symbols.define_section(&section.name, index);
        }
        self.symbols.close().into_iter().for_each(|error| self.report(error));
        self.finish_kernels();
    }

    /// The relocatable object, which is sound only if there are no errors.
    fn run(&mut self, file: Passage) -> Module {
        self.read_whole(file);
        let mut errors = Vec::new();
        let mut finisher = Finisher::new(&self.symbols, &mut self.sections.all, !self.options.relocatable);
        finisher.list_symbols(&mut errors);
        errors.extend(self.fixups.iter().filter(|_| !self.stopped).filter_map(|fixup| finisher.resolve(fixup).err()));
        let symbols = finisher.symbols;
        errors.into_iter().for_each(|error| self.report(error));

        let mut sections = std::mem::take(&mut self.sections.all);
        sections.iter_mut().for_each(|section| section.relocations.sort_by_key(|relocation| relocation.offset));
        let os_abi = Os::ALL.iter().find(|row| row.0 == self.os).map_or(elf::ELFOSABI_NONE, |row| row.2);
        let abi_version = if self.os == Os::Hsa { self.version - 2 } else { 0 };
        Module { target: self.target, os_abi, abi_version, linked: false, sections, symbols }
    }

    /// Each kernel's name and wave size, in the order of their descriptors.
    fn kernel_waves(&self, module: &Module) -> Vec<(String, WaveSize)> {
        let descriptor = |id| {
            let (section, offset) = self.symbols.place(id)?;
            let name = self.symbols.get(id).name.strip_suffix(".kd")?;
            let bytes = module.sections[section].bytes.get(offset as usize..)?.first_chunk()?;
            Some(((section, offset), (name.to_owned(), KernelDescriptor::new(self.target, *bytes).wave_size())))
        };
        let mut kernels: Vec<_> = self.symbols.ids().filter_map(descriptor).collect();
        kernels.sort_by_key(|kernel| kernel.0);
        kernels.into_iter().map(|kernel| kernel.1).collect()
    }

    fn report(&mut self, mut error: Error) {
        let line = |at: Position| (at.buffer, self.sources.line(at));
        if self.stopped || !error.fatal && self.errors.last().is_some_and(|last| line(last.at) == line(error.at)) {
            return;
        }
        self.errors_in_expansions += usize::from(error.at.buffer != 0);
        if self.errors_in_expansions > MAX_ERRORS_IN_EXPANSIONS {
            error = Error::fatal(
                error.at,
                format!("stopping after {MAX_ERRORS_IN_EXPANSIONS} errors in macros and includes"),
            );
        }
        self.stopped = error.fatal;
        self.errors.push(error);
    }

    fn warn(&mut self, at: Position, message: &str) {
        if at.buffer == 0 || self.warnings.len() < MAX_ERRORS_IN_EXPANSIONS {
            self.warnings.push(Error::new(at, message));
        }
    }

    /// In the order of the main file's lines.
    fn explain(&self, errors: &[Error]) -> Vec<AsmError> {
        let explain = |error: &Error| AsmError {
            message: error.message.clone(),
            fix: error.fix.clone(),
            locations: self.sources.locate(error.at),
        };
        let mut explained: Vec<_> = errors.iter().map(explain).collect();
        explained.sort_by_key(|error| error.locations.last().map(|outermost| outermost.line));
        explained
    }

    /// Counts work that the size of the main file does not bound, in bytes of text.
    fn spend(&mut self, work: usize, at: Position) -> Result<()> {
        let limit = self.options.max_expansion >> 20;
        let exhausted =
            || Error::fatal(at, format!("macros, loops and includes expand to more than the limit of {limit} MiB"));
        self.work_left = self.work_left.checked_sub(work).ok_or_else(exhausted)?;
        Ok(())
    }

    /// Reads an expression whose value is needed at once.
    fn number(&mut self, cursor: &mut Cursor<'_>) -> Result<i64> {
        match self.symbols.read(cursor, self.sections.here(), true)? {
            (Term::Int(value), _) | (_, Expr::Known(value)) => Ok(value),
            (_, Expr::Later(deferred)) => Err(self.symbols.not_a_number(&deferred)),
        }
    }

    fn number_in(&mut self, cursor: &mut Cursor<'_>, range: std::ops::RangeInclusive<i64>, what: &str) -> Result<i64> {
        let start = cursor.skip_blanks();
        match (self.number(cursor)?, range.start(), *range.end()) {
            (value, ..) if range.contains(&value) => Ok(value),
            (value, least, i64::MAX) => {
                Err(cursor.error_from(start, format!("expected {what} of {least} or more, not {value}")))
            }
            (value, least, most) => {
                Err(cursor.error_from(start, format!("expected {what} from {least} to {most}, not {value}")))
            }
        }
    }
}
