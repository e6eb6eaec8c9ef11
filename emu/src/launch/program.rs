//! The code that a file holds, and the kernels in it.

use std::path::Path;

use wavetank_isa::Target;
use wavetank_isa::asm::{self, AsmError, Assembly};
use wavetank_isa::object::{self, CodeObject, Kernel, ObjectError};

use super::error::LaunchError;
use super::source::{self, SourceLine};

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProgramError {
    #[error(transparent)]
    Object(#[from] ObjectError),
    #[error("the file is empty")]
    Empty,
    #[error("not an AMDGPU code object or a bundle, and not assembly text in UTF-8, since it has NUL bytes")]
    Unrecognised,
    #[error("the text does not assemble")]
    Assembly(Vec<AsmError>),
}

/// The code objects of one target.
#[derive(Debug)]
pub struct Program(Origin);

#[derive(Debug)]
enum Origin {
    Binary(Vec<CodeObject>),
    Text(Box<Assembly>),
}

impl Program {
    /// Reads a code object, linked or not, assembly text, an offload bundle, or a host binary that holds bundles.
    /// `target` picks among bundled objects, and is needed for text that names none. Text may include files, which
    /// are looked for beside `path`.
    pub fn read(path: &Path, bytes: &[u8], target: Option<Target>) -> Result<Self, ProgramError> {
        if object::is_binary(bytes) {
            return Ok(Self(Origin::Binary(object::read_for(bytes, target)?)));
        }
        if bytes.is_empty() {
            return Err(ProgramError::Empty);
        }
        if bytes.contains(&0) {
            return Err(ProgramError::Unrecognised);
        }
        let mut options = asm::Options::default();
        options.target = target;
        let assembly = asm::assemble(&path.to_string_lossy(), bytes, &options).map_err(ProgramError::Assembly)?;
        Ok(Self(Origin::Text(Box::new(assembly))))
    }

    /// Present if the file was assembly text.
    pub fn assembly(&self) -> Option<&Assembly> {
        match &self.0 {
            Origin::Binary(_) => None,
            Origin::Text(assembly) => Some(assembly),
        }
    }

    pub fn objects(&self) -> &[CodeObject] {
        match &self.0 {
            Origin::Binary(objects) => objects,
            Origin::Text(assembly) => std::slice::from_ref(assembly.object()),
        }
    }

    /// The name may be left out when there is only one kernel.
    pub(super) fn find(&self, name: Option<&str>) -> Result<(&CodeObject, &Kernel), LaunchError> {
        let all: Vec<_> = self.objects().iter().flat_map(|o| o.kernels().iter().map(move |k| (o, k))).collect();
        let problem = match (name, &all[..]) {
            (_, []) => {
                let hint = "a kernel needs a descriptor, which `.amdhsa_kernel` makes in assembly";
                return Err(LaunchError::new("the file holds no kernel").note(hint));
            }
            (None, [only]) => return Ok(*only),
            (None, _) => format!("there are {} kernels, so one must be named", all.len()),
            (Some(name), _) => match self.objects().iter().find_map(|object| Some((object, object.kernel(name)?))) {
                Some(found) => return Ok(found),
                None => format!("there is no kernel named `{name}`"),
            },
        };
        let mut names: Vec<_> = all.iter().map(|(_, kernel)| &kernel.name).collect();
        // Likely ones first: a mangled name contains the one in the source.
        let wanted = name.unwrap_or_default().to_lowercase();
        names.sort_by_cached_key(|name| !name.to_lowercase().contains(&wanted));
        Err(LaunchError::new(problem).list(names.iter().map(|name| format!("there is a kernel `{name}`"))))
    }

    pub(crate) fn source_at(&self, object: &CodeObject, address: u64) -> Vec<SourceLine> {
        match self.assembly() {
            Some(assembly) => assembly.source_at(address).into_iter().flatten().map(SourceLine::Assembly).collect(),
            // Damaged debug information is no reason to withhold a finding.
            None => source::from_dwarf(object, address).unwrap_or_default(),
        }
    }
}
