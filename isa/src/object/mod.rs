//! Code objects: reading them, alone or out of bundles, and loading them at an address.
//!
//! Every address here is the object's own, as if it were loaded at 0. Add the base given to [`CodeObject::load`].

mod bundle;
pub(crate) mod descriptor;
mod load;
pub(crate) mod metadata;
pub(crate) mod module;
mod read;
pub(crate) mod relocation;
pub(crate) mod write;

use std::collections::HashMap;

use object::elf;

pub use self::bundle::{is_binary, read_for, targets_in};
pub use self::descriptor::{KernelDescriptor, UserSgpr};
pub use self::load::{Image, Segment};
pub use self::metadata::{Argument, KernelMetadata};
pub use self::module::Symbol;
use self::module::{Module, OS_ABI_HSA, Place};
use crate::{Target, TargetError};

/// The most bytes that a loaded object may span.
pub(crate) const MAX_IMAGE_SIZE: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ObjectError {
    #[error("not an AMDGPU code object, an offload bundle, or a binary that holds one")]
    NotCode,
    #[error("the file is damaged: {0}")]
    Damaged(String),
    #[error("code object version {0} is not supported; versions 3 to 6 are")]
    Version(u32),
    #[error("{what} is larger than the limit of {} MiB", limit >> 20)]
    TooLarge { what: &'static str, limit: u64 },
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error("the file holds code for {}; choose one with --mcpu", names(.0))]
    SeveralTargets(Vec<Target>),
    #[error("the file holds no code for {wanted}, only for {}", names(present))]
    NoSuchTarget { wanted: Target, present: Vec<Target> },
    #[error("symbol `{0}` is used but not defined; link the code that defines it")]
    Undefined(String),
    #[error("a relocation against `{0}` does not fit its field")]
    OutOfRange(String),
}

fn names(targets: &[Target]) -> String {
    targets.iter().map(|target| target.name()).collect::<Vec<_>>().join(", ")
}

fn damaged(what: impl ToString) -> ObjectError {
    ObjectError::Damaged(what.to_string())
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Kernel {
    /// The descriptor's symbol, without `.kd`.
    pub name: String,
    pub descriptor_address: u64,
    /// The first instruction. Hardware that preloads arguments starts 256 bytes on, before gfx1250.
    pub entry_address: u64,
    pub descriptor: KernelDescriptor,
    pub metadata: Option<KernelMetadata>,
}

impl Kernel {
    /// Lets code that is no kernel run as one.
    #[doc(hidden)]
    pub fn stand_in(name: &str, entry_address: u64, descriptor: KernelDescriptor) -> Self {
        Self { name: name.to_owned(), descriptor_address: 0, entry_address, descriptor, metadata: None }
    }
}

/// An AMDGPU ELF file, linked or relocatable.
#[derive(Clone, Debug)]
pub struct CodeObject {
    pub(crate) module: Module,
    kernels: Vec<Kernel>,
    printf_formats: Vec<String>,
    /// Indices of the named symbols that lie in loaded sections, by address.
    by_address: Vec<usize>,
}

impl CodeObject {
    /// Reads one ELF file. [`read_for`] also takes bundles and host binaries.
    pub fn parse(bytes: &[u8]) -> Result<Self, ObjectError> {
        let mut module = read::module(bytes)?;
        if !module.linked {
            module.assign_addresses()?;
        }
        let metadata = metadata::read(&module)?;
        let kernels = find_kernels(&module, metadata.kernels)?;
        let mut by_address: Vec<_> = (0..module.symbols.len()).filter(|&index| module.is_landmark(index)).collect();
        by_address.sort_by_key(|&index| (module.symbols[index].address, module.symbols[index].size));
        Ok(Self { module, kernels, printf_formats: metadata.printf_formats, by_address })
    }

    /// The processor, at its default wave size. A kernel's descriptor has the size that it runs at.
    pub fn target(&self) -> Target {
        self.module.target
    }

    /// The code object version, or `None` if the code is not for the HSA runtime.
    pub fn version(&self) -> Option<u8> {
        (self.module.os_abi == OS_ABI_HSA).then(|| self.module.abi_version + 2)
    }

    /// In the order of their code.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// Finds a kernel by its own name, its descriptor's, or the one in its metadata.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        let by_symbol = |name| self.kernels.iter().find(|kernel| kernel.name == name);
        let by_metadata =
            || self.kernels.iter().find(|kernel| kernel.metadata.as_ref().is_some_and(|m| m.name == name));
        by_symbol(name).or_else(|| by_symbol(name.strip_suffix(".kd")?)).or_else(by_metadata)
    }

    /// The entries of `amdhsa.printf`.
    pub fn printf_formats(&self) -> &[String] {
        &self.printf_formats
    }

    /// Functions, variables and labels, by address.
    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.by_address.iter().map(|&index| &self.module.symbols[index])
    }

    /// The function or variable that holds `address` (or else the label before it), and the offset into it.
    pub fn symbol_at(&self, address: u64) -> Option<(&Symbol, u64)> {
        let section = Place::Section(self.module.section_at(address)?);
        let before = self.by_address.partition_point(|&index| self.module.symbols[index].address <= address);
        let earlier = self.by_address[..before].iter().rev().map(|&index| &self.module.symbols[index]);
        let mut earlier = earlier.filter(|symbol| symbol.place == section);
        let holds = |symbol: &&Symbol| symbol.size == 0 || address - symbol.address < symbol.size;
        let owner = earlier.clone().find(|symbol| symbol.kind != elf::STT_NOTYPE).filter(holds);
        owner.or_else(|| earlier.next().filter(holds)).map(|symbol| (symbol, address - symbol.address))
    }

    /// The address and bytes of each section of instructions, with no relocation applied.
    pub fn code(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let sections = self.module.sections.iter().filter(|section| section.is_code());
        sections.map(|section| (section.address, &section.bytes[..]))
    }

    /// A section that is not loaded, such as `.debug_line`, with its relocations applied.
    pub fn debug_section(&self, name: &str) -> Option<Vec<u8>> {
        let index = self.module.sections.iter().position(|section| section.name == name)?;
        let mut bytes = self.module.sections[index].bytes.clone();
        for relocation in &self.module.sections[index].relocations {
            let value = self.module.value_of(relocation, index, 0).ok()?;
            relocation.kind.store(value, &mut bytes[relocation.offset as usize..])?;
        }
        Some(bytes)
    }

    /// The object's memory when it is placed at `base`, which should be a multiple of 64 KiB.
    pub fn load(&self, base: u64) -> Result<Image, ObjectError> {
        load::image(&self.module, base)
    }
}

fn find_kernels(module: &Module, mut metadata: HashMap<String, KernelMetadata>) -> Result<Vec<Kernel>, ObjectError> {
    let mut kernels = Vec::new();
    for symbol in module.symbols.iter().filter(|symbol| symbol.kind != elf::STT_FUNC) {
        let (Some(name), Place::Section(index)) = (symbol.name.strip_suffix(".kd"), symbol.place) else { continue };
        let section = &module.sections[index];
        let offset = symbol.address.wrapping_sub(section.address);
        let bytes = section.bytes.get(offset as usize..).and_then(|bytes| bytes.first_chunk());
        let mut bytes = *bytes.ok_or_else(|| damaged(format!("descriptor `{}` is cut short", symbol.name)))?;
        if let Some(relocation) = section.relocation_at(offset + descriptor::ENTRY_OFFSET as u64) {
            relocation.kind.store(module.value_of(relocation, index, 0)?, &mut bytes[descriptor::ENTRY_OFFSET..]);
        }
        let descriptor = KernelDescriptor::new(module.target, bytes);
        kernels.push(Kernel {
            name: name.to_owned(),
            descriptor_address: symbol.address,
            entry_address: symbol.address.wrapping_add_signed(descriptor.entry_offset()),
            descriptor,
            metadata: metadata.remove(name),
        });
    }
    kernels.sort_by(|a, b| (a.entry_address, &a.name).cmp(&(b.entry_address, &b.name)));
    kernels.dedup_by(|a, b| a.name == b.name);
    Ok(kernels)
}
