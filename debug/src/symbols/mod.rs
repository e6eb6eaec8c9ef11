//! What the file says about its code: symbols, source lines, inlined calls, variables and register names.

mod assembly;
mod dwarf;
mod listing;
mod locate;
mod places;
mod types;
mod variables;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use addr2line::gimli;
use wavetank_emu::stepping::Loaded;
use wavetank_isa::asm::Assembly;
use wavetank_isa::flow::Step;
use wavetank_isa::object::{CodeObject, Kernel, Symbol};
use wavetank_isa::{Reg, Target};

use self::dwarf::Dwarf;
pub(crate) use self::places::Site;
use crate::value::Type;

const MAX_SOURCE_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Line {
    pub file: Rc<str>,
    /// From 1.
    pub number: usize,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", short_path(&self.file), self.number)
    }
}

/// Without the working folder.
pub(crate) fn short_path(file: &str) -> &str {
    let inside = std::env::current_dir().ok().and_then(|folder| Path::new(file).strip_prefix(folder).ok());
    inside.and_then(Path::to_str).unwrap_or(file)
}

/// A function, an inlined call or a macro's expansion, and the line that it has reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub function: Rc<str>,
    /// Tells one inlined call or expansion from another.
    pub id: usize,
    pub line: Option<Line>,
}

/// Outermost first, and at least one.
pub(crate) type Scopes = Rc<[Scope]>;

pub(crate) struct Symbols<'a> {
    object: &'a CodeObject,
    assembly: Option<&'a Assembly>,
    target: Target,
    static_lds: u64,
    dwarf: Dwarf,
    /// Why the debug information could not be read.
    pub damage: Option<String>,
    code: OnceCell<Vec<Step>>,
    scopes: RefCell<BTreeMap<u64, Scopes>>,
    types: RefCell<HashMap<usize, Type>>,
    variable_names: OnceCell<HashSet<Rc<str>>>,
    /// The lines of each file that has been asked for, or why it cannot be read.
    sources: RefCell<HashMap<Rc<str>, Source>>,
    folders: Vec<PathBuf>,
}

type Source = Result<Rc<[String]>, String>;

impl<'a> Symbols<'a> {
    pub fn new(loaded: &Loaded<'a>, kernel: &Kernel) -> Self {
        let assembly = loaded.program.assembly();
        let dwarf = if assembly.is_some() { Ok(Dwarf::default()) } else { Dwarf::read(loaded.object) };
        let mut symbols = Self {
            object: loaded.object,
            assembly,
            target: kernel.descriptor.target(),
            static_lds: kernel.descriptor.group_segment_size().into(),
            damage: dwarf.as_ref().err().map(ToString::to_string),
            dwarf: dwarf.unwrap_or_default(),
            code: OnceCell::new(),
            scopes: RefCell::default(),
            types: RefCell::default(),
            variable_names: OnceCell::new(),
            sources: RefCell::default(),
            folders: vec![".".into()],
        };
        if let Some(assembly) = assembly {
            symbols.scopes = assembly::scopes(&symbols, assembly).into();
        }
        symbols
    }

    pub fn is_assembly(&self) -> bool {
        self.assembly.is_some()
    }

    pub fn symbols(&self) -> impl Iterator<Item = &'a Symbol> + use<'a> {
        self.object.symbols()
    }

    /// The function or variable that holds an address, and the offset into it.
    pub fn symbol_at(&self, address: u64) -> Option<(&'a str, u64)> {
        let (symbol, offset) = self.object.symbol_at(address.checked_sub(Loaded::IMAGE_BASE)?)?;
        Some((&symbol.name, offset))
    }

    /// A label does not end a kernel that the text has not marked as a function.
    pub fn function_name(&self, address: u64) -> Option<&'a str> {
        let own = address.checked_sub(Loaded::IMAGE_BASE)?;
        let (symbol, _) = self.object.symbol_at(own)?;
        let kernel = || self.object.kernels().iter().rfind(|kernel| kernel.entry_address <= own);
        Some(if symbol.is_function() { &symbol.name } else { kernel().map_or(&symbol.name, |kernel| &kernel.name) })
    }

    pub fn label_at(&self, address: u64) -> Option<&'a str> {
        let own = address.checked_sub(Loaded::IMAGE_BASE)?;
        self.symbols().find(|symbol| symbol.address == own).map(|symbol| symbol.name.as_str())
    }

    /// As findings name it: `symbol+0xOFFSET`.
    pub fn name_address(&self, address: u64) -> String {
        self.symbol_at(address).map_or_else(|| format!("{address:#x}"), |(name, offset)| format!("{name}+{offset:#x}"))
    }

    pub fn scopes(&self, address: u64) -> Scopes {
        self.scopes.borrow_mut().entry(address).or_insert_with(|| self.scopes_from_dwarf(address)).clone()
    }

    fn scopes_from_dwarf(&self, address: u64) -> Scopes {
        let dwarf = &self.dwarf;
        let symbol = || self.function_name(address).unwrap_or("??").into();
        let mut scopes = Vec::<Scope>::new();
        for id in dwarf.nesting(address).filter(|&index| dwarf.entries[index].tag() != gimli::DW_TAG_lexical_block) {
            if matches!(&scopes[..], [kernel] if dwarf.is_body_of(id, kernel.id)) {
                continue;
            }
            scopes.last_mut().into_iter().for_each(|caller| caller.line = dwarf.entries[id].call.clone());
            scopes.push(Scope { function: dwarf.name(id).cloned().unwrap_or_else(symbol), id, line: None });
        }
        if scopes.is_empty() {
            scopes.push(Scope { function: symbol(), id: usize::MAX, line: None });
        }
        scopes.last_mut().expect("there is one").line = dwarf.row(address).and_then(|row| row.line.clone());
        scopes.into()
    }

    /// Whether an address is in an OpenCL kernel that does nothing but call its body.
    pub fn is_in_kernel_stub(&self, address: u64) -> bool {
        let (Some(kernel), Some((name, _))) = (self.dwarf.nesting(address).next(), self.symbol_at(address)) else {
            return false;
        };
        let has_body = self.dwarf.entries[kernel].children.iter().any(|&child| self.dwarf.is_body_of(child, kernel));
        !has_body && self.symbols().any(|symbol| symbol.name.strip_prefix("__clang_ocl_kern_imp_") == Some(name))
    }

    /// Whether a step by lines may stop here.
    pub fn is_statement(&self, address: u64) -> bool {
        self.is_assembly() || self.dwarf.row(address).is_some_and(|row| row.address == address && row.is_statement)
    }

    /// Where the function that holds an address has set up its frame.
    pub fn after_prologue(&self, address: u64) -> Option<u64> {
        let function = &self.dwarf.entries[self.dwarf.nesting(address).next()?];
        let start = function.ranges.iter().map(|range| range.start).min()?;
        let rows = &self.dwarf.rows[self.dwarf.rows.partition_point(|row| row.address < start)..];
        let end = rows.iter().take_while(|row| function.covers(row.address)).find(|row| row.ends_prologue);
        Some(end.map_or(start, |row| row.address))
    }

    /// The register that a `.set` name stands for at an address.
    pub fn register_named(&self, name: &str, address: u64) -> Option<Reg> {
        let mut named = self.assembly?.register_names().iter().filter(|other| other.name == name);
        let earlier = named.clone().filter(|name| name.address + Loaded::IMAGE_BASE <= address);
        earlier.max_by_key(|name| name.address).or_else(|| named.next()).map(|name| name.register)
    }

    /// The `.set` names of registers, with what each stands for at an address.
    pub fn register_names(&self, address: u64) -> BTreeMap<&'a str, Reg> {
        let mut names = BTreeMap::new();
        for name in self.assembly.iter().flat_map(|assembly| assembly.register_names()) {
            let register = names.entry(name.name.as_str()).or_insert(name.register);
            *register = if name.address + Loaded::IMAGE_BASE <= address { name.register } else { *register };
        }
        names
    }

    pub fn add_folder(&mut self, folder: PathBuf) {
        self.folders.insert(0, folder);
        self.sources.get_mut().clear();
    }

    pub fn source(&self, file: &Rc<str>) -> Source {
        let read = || {
            let (path, mut bytes) = (Path::new(&**file), Vec::new());
            // A file that has moved since it was compiled is looked for by its name.
            let moved = self.folders.iter().map(|folder| folder.join(path.file_name().unwrap_or_default()));
            let path = [path.to_owned()].into_iter().chain(moved).find(|path| path.exists()).unwrap_or(path.into());
            if !path.metadata()?.is_file() {
                return Err(std::io::Error::other("it is not a plain file"));
            }
            std::fs::File::open(path)?.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes)?;
            let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
            Ok(text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect())
        };
        let load = || read().map_err(|error| format!("{}: {error}", short_path(file)));
        self.sources.borrow_mut().entry(file.clone()).or_insert_with(load).clone()
    }

    /// A line's text, or else its file.
    pub fn line_text(&self, line: &Line) -> String {
        let text = self.source(&line.file).ok().and_then(|lines| lines.get(line.number.wrapping_sub(1)).cloned());
        text.unwrap_or_else(|| format!("in {}", short_path(&line.file)))
    }
}
