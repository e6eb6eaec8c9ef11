//! Host memory that a kernel works on in place. Views that overlap become one region, so they alias as on the host.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::AtomicU8;

use super::Call;
use crate::launch::placement::Placer;
use crate::launch::{Address, Buffer, LaunchError, Value};
use crate::{MapError, Region};

/// A guest address is as aligned as the host's up to this, which is the most that a compiler is told about.
const KEPT_ALIGNMENT: usize = 16;

#[derive(Clone, Debug)]
pub struct Loan {
    name: String,
    host: Range<usize>,
    writable: bool,
    /// Whether the kernel finds it at the host's own address, and not far from all else.
    pub keeps_address: bool,
}

impl Loan {
    /// The loans of one call have different names.
    ///
    /// # Safety
    /// The host's bytes at these addresses must stay readable, and writable if that is said, for as long as the loan
    /// or a region made of it is used. Rust must hold no reference to them.
    pub unsafe fn new(name: String, host: Range<usize>, writable: bool) -> Self {
        Self { name, host, writable, keeps_address: false }
    }

    /// Findings use the loan's name as it is.
    pub fn into_region(self, address: u64) -> Result<Region<'static>, MapError> {
        let start = std::ptr::with_exposed_provenance::<AtomicU8>(self.host.start);
        let cells = match self.host.len() {
            0 => &[],
            // SAFETY: `new` promises it of each loan, and a merged loan covers only bytes that one of its parts does.
            len => unsafe { std::slice::from_raw_parts(start, len) },
        };
        let region = Region::shared(self.name, address, cells)?;
        Ok(if self.writable { region } else { region.read_only() })
    }
}

/// Each loan that covers some which overlap, with those. They come in the order of their first parts.
fn merge(loans: &[Loan]) -> Vec<(Loan, Vec<&Loan>)> {
    let mut sorted: Vec<_> = loans.iter().collect();
    sorted.sort_by_key(|loan| (loan.host.start, usize::MAX - loan.host.end));
    let mut merged: Vec<(Loan, Vec<&Loan>)> = Vec::new();
    for loan in sorted {
        match merged.last_mut() {
            Some((whole, parts)) if loan.host.start < whole.host.end || loan.host == whole.host => {
                whole.host.end = whole.host.end.max(loan.host.end);
                // Views that overlap are of one allocation, so all of it can be written if any part can.
                whole.writable |= loan.writable;
                whole.keeps_address |= loan.keeps_address;
                parts.push(loan);
            }
            _ => merged.push((loan.clone(), vec![loan])),
        }
    }
    merged.sort_by_key(|(_, parts)| parts.iter().filter_map(|part| loans.element_offset(part)).min());
    merged
}

type Placed<'a> = (HashMap<&'a str, Range<u64>>, Vec<Region<'static>>);

/// The guest addresses of each loan by its name, and the regions that hold them.
pub(super) fn place<'a>(loans: &'a [Loan], placer: &mut Placer) -> Result<Placed<'a>, LaunchError> {
    let (mut extents, mut regions) = (HashMap::new(), Vec::new());
    for (whole, parts) in merge(loans) {
        let Range { start, end } = whole.host;
        let address = match whole.keeps_address {
            true => start as u64,
            false => placer.place((end - start) as u64) + (start % KEPT_ALIGNMENT) as u64,
        };
        let guest = |host: usize| address + (host - start) as u64;
        extents.extend(parts.iter().map(|part| (part.name.as_str(), guest(part.host.start)..guest(part.host.end))));
        let names: Vec<_> = parts.iter().map(|part| format!("`{}`", part.name)).collect();
        regions.push(Loan { name: format!("buffer {}", names.join(" and ")), ..whole }.into_region(address)?);
    }
    Ok((extents, regions))
}

/// The buffers, the arguments and the pointers inside buffers of a launch that needs no device.
pub type Detached = (Vec<Buffer>, Vec<Value>, Vec<(Address, Address)>);

/// Copies what a call's loans hold now. An aligned word that holds the address of a loan is taken for a pointer.
pub fn detach(call: &Call<'_>) -> Result<Detached, LaunchError> {
    let merged = merge(&call.loans);
    let within =
        |whole: &Loan, host: usize| Address { buffer: whole.name.clone(), offset: (host - whole.host.start) as u64 };
    let pointee = |word: &[u8]| {
        let host = usize::from_le_bytes(word.try_into().ok()?);
        let (whole, _) = merged.iter().find(|(whole, _)| whole.keeps_address && whole.host.contains(&host))?;
        Some(within(whole, host))
    };
    let (mut buffers, mut pointers) = (Vec::new(), Vec::new());
    for (whole, _) in &merged {
        let mut buffer = Buffer::zeroed(&whole.name, whole.host.len() as u64)?;
        whole.clone().into_region(whole.host.start as u64)?.bytes().read(&mut buffer.bytes);
        let words = buffer.bytes.chunks(8).zip((whole.host.start..).step_by(8));
        pointers.extend(words.filter_map(|(word, host)| Some((within(whole, host), pointee(word)?))));
        buffers.push(buffer);
    }
    let moved = |value: &Value| match value {
        Value::Bytes(bytes) => pointee(bytes),
        Value::Address(Address { buffer, offset }) => merged.iter().find_map(|(whole, parts)| {
            let part = parts.iter().find(|part| part.name == *buffer)?;
            Some(within(whole, part.host.start + *offset as usize))
        }),
        _ => None,
    };
    let arguments =
        call.launch.arguments.iter().map(|value| moved(value).map_or_else(|| value.clone(), Value::Address));
    Ok((buffers, arguments.collect(), pointers))
}
