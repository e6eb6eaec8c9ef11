//! The MessagePack note that describes each kernel's arguments and limits.

use std::collections::HashMap;

use object::read::elf::NoteIterator;
use object::{LittleEndian as LE, elf};
use rmpv::Value;

use super::module::Module;
use super::{ObjectError, damaged, read};

pub(crate) const NOTE_NAME: &[u8] = b"AMDGPU";
pub(crate) const NOTE_TYPE: u32 = 32;
pub(crate) const MAX_DEPTH: usize = 64;
const MAX_SIZE: u64 = 64 << 20;

type Result<T> = std::result::Result<T, ObjectError>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    pub name: Option<String>,
    pub type_name: Option<String>,
    /// In bytes, from the start of the arguments.
    pub offset: u32,
    pub size: u32,
    /// Such as `by_value`, `global_buffer`, `dynamic_shared_pointer` or `hidden_block_count_x`.
    pub value_kind: String,
    /// Such as `global` or `local`.
    pub address_space: Option<String>,
    /// For a `dynamic_shared_pointer`.
    pub pointee_alignment: Option<u32>,
}

impl Argument {
    /// Whether the runtime supplies it, not the caller.
    pub fn is_hidden(&self) -> bool {
        self.value_kind.starts_with("hidden_")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelMetadata {
    /// The name in the source.
    pub name: String,
    pub arguments: Vec<Argument>,
    pub kernarg_size: u32,
    pub kernarg_alignment: u32,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    /// The most work-items in a group.
    pub max_block: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub cluster_dims: Option<[u32; 3]>,
    pub uses_dynamic_stack: bool,
    pub sgpr_count: u32,
    pub vgpr_count: u32,
    pub agpr_count: u32,
}

#[derive(Default)]
pub(super) struct Metadata {
    /// By the descriptor's symbol, without `.kd`.
    pub kernels: HashMap<String, KernelMetadata>,
    pub printf_formats: Vec<String>,
}

/// The contents of each metadata note. Linking several objects leaves one from each.
pub(crate) fn notes(module: &Module) -> Result<Vec<&[u8]>> {
    let mut found = Vec::new();
    for section in module.sections.iter().filter(|section| section.kind == elf::SHT_NOTE) {
        let mut notes = NoteIterator::<read::Header>::new(LE, section.alignment, &section.bytes)?;
        while let Some(note) = notes.next()? {
            if note.name() == NOTE_NAME && note.n_type(LE).0 == NOTE_TYPE {
                found.push(note.desc());
            }
        }
    }
    Ok(found)
}

pub(crate) fn decode(mut note: &[u8]) -> Result<Value> {
    if note.len() as u64 > MAX_SIZE {
        return Err(ObjectError::TooLarge { what: "the metadata", limit: MAX_SIZE });
    }
    let decoded = rmpv::decode::read_value_with_max_depth(&mut note, 2 * MAX_DEPTH + 4);
    decoded.map_err(|_| damaged("its metadata is not MessagePack"))
}

pub(super) fn read(module: &Module) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    for note in notes(module)? {
        let root = decode(note)?;
        for entry in list(&root, "amdhsa.kernels")? {
            let kernel = kernel(entry)?;
            let symbol = text(entry, ".symbol").unwrap_or_else(|| kernel.name.clone());
            metadata.kernels.insert(symbol.strip_suffix(".kd").unwrap_or(&symbol).to_owned(), kernel);
        }
        metadata
            .printf_formats
            .extend(list(&root, "amdhsa.printf")?.iter().filter_map(Value::as_str).map(str::to_owned));
    }
    Ok(metadata)
}

fn kernel(entry: &Value) -> Result<KernelMetadata> {
    let count = |key| Ok::<_, ObjectError>(number(entry, key)?.unwrap_or(0));
    Ok(KernelMetadata {
        name: text(entry, ".name").unwrap_or_default(),
        arguments: list(entry, ".args")?.iter().map(argument).collect::<Result<_>>()?,
        kernarg_size: count(".kernarg_segment_size")?,
        kernarg_alignment: count(".kernarg_segment_align")?,
        group_segment_size: count(".group_segment_fixed_size")?,
        private_segment_size: count(".private_segment_fixed_size")?,
        max_block: number(entry, ".max_flat_workgroup_size")?,
        required_block: dimensions(entry, ".reqd_workgroup_size")?,
        cluster_dims: dimensions(entry, ".cluster_dims")?,
        uses_dynamic_stack: entry[".uses_dynamic_stack"].as_bool().unwrap_or(false),
        sgpr_count: count(".sgpr_count")?,
        vgpr_count: count(".vgpr_count")?,
        agpr_count: count(".agpr_count")?,
    })
}

fn argument(entry: &Value) -> Result<Argument> {
    let required = |key| number(entry, key)?.ok_or_else(|| wrong(key));
    Ok(Argument {
        name: text(entry, ".name"),
        type_name: text(entry, ".type_name"),
        offset: required(".offset")?,
        size: required(".size")?,
        value_kind: text(entry, ".value_kind").ok_or_else(|| wrong(".value_kind"))?,
        address_space: text(entry, ".address_space"),
        pointee_alignment: number(entry, ".pointee_align")?,
    })
}

fn wrong(key: &str) -> ObjectError {
    damaged(format!("`{key}` in its metadata is missing or has a wrong value"))
}

fn text(map: &Value, key: &str) -> Option<String> {
    map[key].as_str().map(str::to_owned)
}

fn list<'a>(map: &'a Value, key: &str) -> Result<&'a [Value]> {
    match &map[key] {
        Value::Nil => Ok(&[]),
        Value::Array(items) => Ok(items),
        _ => Err(wrong(key)),
    }
}

fn as_number(value: &Value, key: &str) -> Result<u32> {
    value.as_u64().and_then(|value| value.try_into().ok()).ok_or_else(|| wrong(key))
}

fn number(map: &Value, key: &str) -> Result<Option<u32>> {
    Some(&map[key]).filter(|value| !value.is_nil()).map(|value| as_number(value, key)).transpose()
}

/// All zeros, which the format gives as the default, counts as absent.
fn dimensions(map: &Value, key: &str) -> Result<Option<[u32; 3]>> {
    match list(map, key)? {
        [] => Ok(None),
        [x, y, z] => {
            Ok(Some([as_number(x, key)?, as_number(y, key)?, as_number(z, key)?]).filter(|&all| all != [0; 3]))
        }
        _ => Err(wrong(key)),
    }
}
