//! An object's memory at a chosen address.

use std::borrow::Cow;

use super::module::Module;
use super::{MAX_IMAGE_SIZE, ObjectError};

/// One section's memory, relocated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// Such as `.text` or `.bss`.
    pub name: String,
    /// With the base added.
    pub address: u64,
    pub bytes: Vec<u8>,
    pub writable: bool,
    pub executable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// By address. None is empty and none overlaps another, and all end within [`Image::MAX_SPAN`] of the base.
    pub segments: Vec<Segment>,
}

impl Image {
    pub const MAX_SPAN: u64 = 2 * MAX_IMAGE_SIZE;
}

pub(super) fn image(module: &Module, base: u64) -> Result<Image, ObjectError> {
    base.checked_add(Image::MAX_SPAN)
        .ok_or(ObjectError::TooLarge { what: "the load address", limit: !Image::MAX_SPAN })?;
    let mut module = Cow::Borrowed(module);
    if module.sections.iter().flat_map(|section| &section.relocations).any(|r| r.kind.without_got().is_some()) {
        module.to_mut().add_got();
    }
    let mut segments = Vec::new();
    for (index, section) in module.sections.iter().enumerate() {
        if !section.is_memory() || section.size() == 0 {
            continue;
        }
        let mut bytes = if section.zeros == 0 { section.bytes.clone() } else { vec![0; section.zeros as usize] };
        for relocation in &section.relocations {
            module.apply(relocation, index, base, &mut bytes)?;
        }
        let (writable, executable) = (section.is_writable(), section.is_code());
        segments.push(Segment {
            name: section.name.clone(),
            address: base + section.address,
            bytes,
            writable,
            executable,
        });
    }
    segments.sort_by_key(|segment| segment.address);
    Ok(Image { segments })
}
