//! HIP passes code by its address alone, so its size has to be read from its own headers.

use crate::error::{Answer, Code, require};
use crate::process::Process;

/// What the compiler wraps around a fat binary: this, a version, and the address.
const WRAPPER: [u8; 4] = *b"FPIH";
const ELF: [u8; 4] = *b"\x7fELF";
const BUNDLE: [u8; 4] = *b"__CL";
const COMPRESSED_BUNDLE: [u8; 4] = *b"CCOB";
const MAX_BUNDLE_ENTRIES: u64 = 4096;

pub(crate) fn read(process: &mut Process, mut address: u64) -> Answer<Vec<u8>> {
    if process.get::<[u8; 4]>(address)? == WRAPPER {
        address = process.get(address + 8)?;
    }
    let size = match process.get(address)? {
        ELF => elf_size(process, address)?,
        BUNDLE => bundle_size(process, address)?,
        COMPRESSED_BUNDLE => match process.get::<u16>(address + 4)? {
            2 => process.get::<u32>(address + 8)?.into(),
            3 => process.get(address + 8)?,
            other => {
                return Err(Code::InvalidImage.because(format!("a compressed bundle has version {other}, not 2 or 3")));
            }
        },
        _ => return Err(Code::InvalidImage.because("it is neither a code object nor an offload bundle")),
    };
    process.read(address, size)
}

/// To the end of the section headers, or of the last section with bytes.
fn elf_size(process: &mut Process, address: u64) -> Answer<u64> {
    const NO_BITS: u64 = 8;
    const HEADER_BYTES: u64 = 64;
    let table: u64 = process.get(address + 40)?;
    let length = u64::from(process.get::<u16>(address + 60)?) * HEADER_BYTES;
    require(table < 1 << 32, Code::InvalidImage)?;
    let headers = process.read(address + table, length)?;
    let sections = headers.chunks(HEADER_BYTES as usize).map(bytemuck::pod_read_unaligned::<[u64; 8]>);
    let ends = sections.filter(|words| words[0] >> 32 != NO_BITS).map(|words| words[3].saturating_add(words[4]));
    Ok(ends.fold(table + length, u64::max))
}

/// After the magic and the count, each entry is an offset, a size, the length of a name, and the name.
fn bundle_size(process: &mut Process, address: u64) -> Answer<u64> {
    let (count, mut header, mut end) = (process.get::<u64>(address + 24)?, 32, 0);
    require(count <= MAX_BUNDLE_ENTRIES, Code::InvalidImage)?;
    for _ in 0..count {
        let [offset, size, name_length]: [u64; 3] = process.get(address + header)?;
        require(name_length < 1 << 16, Code::InvalidImage)?;
        (header, end) = (header + 24 + name_length, offset.saturating_add(size).max(end));
    }
    Ok(end.max(header))
}
