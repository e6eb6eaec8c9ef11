//! Offload bundles, plain and compressed, and the host binaries that hold them.

use std::io::Read;

use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, elf};

use super::{CodeObject, ObjectError, damaged, read};
use crate::{Family, Target};

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";

/// The most that one compressed bundle may expand to.
const MAX_EXPANDED_SIZE: u64 = 2 << 30;

type Result<T> = std::result::Result<T, ObjectError>;

/// The code objects of one bundle: the same source, compiled for several targets.
type Variants<'a> = [(Target, &'a [u8])];

/// Whether the file starts as a code object, a bundle or a host binary does, and so is not assembly text.
pub fn is_binary(bytes: &[u8]) -> bool {
    let compressed = bytes.starts_with(COMPRESSED) && bytes.get(5) == Some(&0);
    bytes.starts_with(&elf::ELFMAG) || bytes.starts_with(PLAIN) || compressed
}

/// The processors that a code object, a bundle or a host binary has code for.
pub fn targets_in(bytes: &[u8]) -> Result<Vec<Target>> {
    let mut present = Vec::new();
    for_each_bundle(bytes, &mut |variants| {
        note_targets(&mut present, variants);
        Ok(())
    })?;
    Ok(present)
}

/// The code objects for `wanted` in a code object, a bundle or a host binary: at least one, and one from each bundle.
/// Code for a generic processor serves where there is none for the processor itself. With no `wanted`, the file must
/// hold code for only one processor.
pub fn read_for(bytes: &[u8], wanted: Option<Target>) -> Result<Vec<CodeObject>> {
    let (mut present, mut objects) = (Vec::new(), Vec::new());
    for_each_bundle(bytes, &mut |variants| {
        note_targets(&mut present, variants);
        let Some(wanted) = wanted.or(present.first().copied()) else { return Ok(()) };
        let exact = variants.iter().find(|(target, _)| target.name() == wanted.name());
        if let Some((_, bytes)) = exact.or_else(|| variants.iter().find(|(target, _)| stands_for(*target, wanted))) {
            objects.push(CodeObject::parse(bytes)?);
        }
        Ok(())
    })?;
    match wanted {
        _ if present.is_empty() => Err(ObjectError::NotCode),
        None if present.len() > 1 => Err(ObjectError::SeveralTargets(present)),
        Some(wanted) if objects.is_empty() => Err(ObjectError::NoSuchTarget { wanted, present }),
        _ => Ok(objects),
    }
}

fn note_targets(present: &mut Vec<Target>, variants: &Variants<'_>) {
    for &(target, _) in variants {
        if present.iter().all(|known| known.name() != target.name()) {
            present.push(target);
        }
    }
}

fn stands_for(generic: Target, processor: Target) -> bool {
    use Family::*;
    let families = (generic.family(), processor.family());
    let covered =
        families.0 == families.1 || matches!(families, (Gfx900, Gfx906) | (Gfx942, Gfx950) | (Gfx1100, Gfx1151));
    covered && generic.name().ends_with("-generic")
}

/// Only one bundle is expanded at a time, since a library may hold gigabytes.
fn for_each_bundle(bytes: &[u8], visit: &mut dyn FnMut(&Variants<'_>) -> Result<()>) -> Result<()> {
    let mut rest = if bytes.starts_with(&elf::ELFMAG) {
        match read::target(bytes)? {
            Some(target) => return visit(&[(target, bytes)]),
            None => fat_binary(bytes)?,
        }
    } else {
        bytes
    };
    if !rest.starts_with(PLAIN) && !rest.starts_with(COMPRESSED) {
        return Err(ObjectError::NotCode);
    }
    // Bundles follow each other with padding between.
    while let Some(start) =
        (0..rest.len()).find(|&at| rest[at..].starts_with(PLAIN) || rest[at..].starts_with(COMPRESSED))
    {
        rest = &rest[start..];
        if rest.starts_with(PLAIN) {
            visit(&take_variants(&mut rest)?)?;
        } else {
            visit(&take_variants(&mut &take_expanded(&mut rest)?[..])?)?;
        }
    }
    Ok(())
}

fn fat_binary(host: &[u8]) -> Result<&[u8]> {
    let sections = read::Header::parse(host)?.sections(LE, host)?;
    let (_, section) = sections.section_by_name(LE, b".hip_fatbin").ok_or(ObjectError::NotCode)?;
    Ok(section.data(LE, host)?)
}

fn take<'a>(rest: &mut &'a [u8], length: u64) -> Result<&'a [u8]> {
    usize::try_from(length)
        .ok()
        .and_then(|length| rest.split_off(..length))
        .ok_or_else(|| damaged("a bundle is cut short"))
}

fn take_number(rest: &mut &[u8], size: u64) -> Result<u64> {
    Ok(take(rest, size)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// Reads the plain bundle that starts `rest`. Entries that are not code, or are for an unknown processor, are left out.
fn take_variants<'a>(rest: &mut &'a [u8]) -> Result<Vec<(Target, &'a [u8])>> {
    let bundle = *rest;
    let mut header = bundle.strip_prefix(PLAIN).ok_or_else(|| damaged("a compressed bundle holds something else"))?;
    let mut variants = Vec::new();
    for _ in 0..take_number(&mut header, 8)? {
        let (offset, size) = (take_number(&mut header, 8)?, take_number(&mut header, 8)?);
        let name_length = take_number(&mut header, 8)?;
        take(&mut header, name_length)?;
        let mut after = bundle;
        take(&mut after, offset)?;
        let entry = take(&mut after, size)?;
        *rest = std::cmp::min_by_key(*rest, after, |bytes| bytes.len());
        match read::target(entry) {
            Ok(Some(target)) => variants.push((target, entry)),
            Ok(None) | Err(ObjectError::NotCode | ObjectError::Target(_)) => {}
            Err(error) => return Err(error),
        }
    }
    *rest = std::cmp::min_by_key(*rest, header, |bytes| bytes.len());
    Ok(variants)
}

/// Expands the compressed bundle that starts `rest`.
fn take_expanded(rest: &mut &[u8]) -> Result<Vec<u8>> {
    take(rest, COMPRESSED.len() as u64)?;
    let (version, method) = (take_number(rest, 2)?, take_number(rest, 2)?);
    let (total_width, size_width) = match version {
        1 => (0, 4),
        2 => (4, 4),
        3 => (8, 8),
        _ => return Err(damaged(format!("a compressed bundle has version {version}; versions 1 to 3 are known"))),
    };
    // The stream marks its own end, which version 1 does not record.
    take(rest, total_width)?;
    let (size, _hash) = (take_number(rest, size_width)?, take(rest, 8)?);
    if size > MAX_EXPANDED_SIZE {
        return Err(ObjectError::TooLarge { what: "an expanded bundle", limit: MAX_EXPANDED_SIZE });
    }
    let stream: Box<dyn Read + '_> = match method {
        0 => Box::new(flate2::bufread::ZlibDecoder::new(rest)),
        1 => Box::new(ruzstd::decoding::StreamingDecoder::new(rest).map_err(damaged)?),
        _ => return Err(damaged(format!("a bundle is compressed by method {method}, which is neither zlib nor zstd"))),
    };
    let mut expanded = Vec::new();
    stream.take(size + 1).read_to_end(&mut expanded).map_err(damaged)?;
    if expanded.len() as u64 == size { Ok(expanded) } else { Err(damaged("a bundle expands to the wrong size")) }
}
