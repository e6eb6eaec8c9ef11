//! The guest's global address space. An address is looked up among the regions, never dereferenced.

mod bytes;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

pub(crate) use bytes::{Bytes, Cell};

use crate::machine::SCRATCH_ARENA;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MapError {
    #[error("cannot allocate {bytes} bytes for {name}")]
    OutOfMemory { name: String, bytes: u64 },
    #[error("{name} does not end below {SCRATCH_ARENA:#x}, where scratch begins")]
    OutOfRange { name: String },
    #[error("{name} overlaps {other}")]
    Overlap { name: String, other: String },
    #[error("the bytes of {name} and its address differ in their alignment to 8 bytes")]
    Misaligned { name: String },
    #[error("no region holds the {bytes} bytes at {address:#x}")]
    Unmapped { address: u64, bytes: usize },
}

enum Storage<'a> {
    Owned(Box<[AtomicU64]>),
    Borrowed(Bytes<'a>),
}

/// Consecutive guest bytes: a buffer, a segment of a code object, or the kernel's arguments.
pub struct Region<'a> {
    name: String,
    address: u64,
    len: usize,
    storage: Storage<'a>,
    writable: bool,
    executable: bool,
    modelled: bool,
}

impl<'a> Region<'a> {
    /// The host gives pages only as they are touched. Findings use `name` as it is, as in "buffer `out`".
    pub fn zeroed(name: impl Into<String>, address: u64, bytes: u64) -> Result<Self, MapError> {
        let name = name.into();
        let allocate = || {
            let len = usize::try_from(bytes).ok()?;
            // One spare word, so that the bytes can start as far into a word as the address does.
            Some((len, bytemuck::try_zeroed_slice_box(len.div_ceil(8) + 1).ok()?))
        };
        match allocate() {
            Some((len, words)) => Ok(Self::new(name, address, len, Storage::Owned(words))),
            None => Err(MapError::OutOfMemory { name, bytes }),
        }
    }

    /// A region that starts as a copy of `bytes`.
    pub fn copied(name: impl Into<String>, address: u64, bytes: &[u8]) -> Result<Self, MapError> {
        let region = Self::zeroed(name, address, bytes.len() as u64)?;
        region.bytes().write(bytes);
        Ok(region)
    }

    /// A region that the kernel changes in place.
    pub fn borrowed(name: impl Into<String>, address: u64, bytes: &'a mut [u8]) -> Result<Self, MapError> {
        let host = bytes.as_ptr().addr();
        Self::over(name.into(), address, host, Bytes::from_mut(bytes))
    }

    /// A region that others may change while a kernel runs.
    pub(crate) fn shared(name: String, address: u64, cells: &'a [AtomicU8]) -> Result<Self, MapError> {
        Self::over(name, address, cells.as_ptr().addr(), Bytes::from_cells(cells))
    }

    fn over(name: String, address: u64, host: usize, bytes: Bytes<'a>) -> Result<Self, MapError> {
        if bytes.len() > 0 && host as u64 % 8 != address % 8 {
            return Err(MapError::Misaligned { name });
        }
        Ok(Self::new(name, address, bytes.len(), Storage::Borrowed(bytes)))
    }

    fn new(name: String, address: u64, len: usize, storage: Storage<'a>) -> Self {
        Self { name, address, len, storage, writable: true, executable: false, modelled: true }
    }

    /// Makes a kernel's store to the region a finding.
    pub fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    /// Lets waves run the region's bytes. Code is decoded once, so this also makes it read-only.
    pub fn executable(self) -> Self {
        Self { executable: true, ..self.read_only() }
    }

    /// Stands for a part of the runtime that is missing, so that an access near it is not judged.
    pub(crate) fn unmodelled(self) -> Self {
        Self { modelled: false, ..self }
    }

    pub(crate) fn is_modelled(&self) -> bool {
        self.modelled
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// The first address after the region.
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.len as u64)
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.writable
    }

    pub(crate) fn is_executable(&self) -> bool {
        self.executable
    }

    #[inline(always)]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.len as u64
    }

    #[inline]
    pub(crate) fn bytes(&self) -> Bytes<'_> {
        match &self.storage {
            Storage::Owned(words) => {
                Bytes::from_words(words).get(self.address % 8, self.len).expect("there is a spare word")
            }
            Storage::Borrowed(bytes) => *bytes,
        }
    }

    /// The bytes at a guest address, if all of them are inside.
    #[inline]
    pub(crate) fn get(&self, address: u64, len: usize) -> Option<Bytes<'_>> {
        self.bytes().get(address.checked_sub(self.address)?, len)
    }

    /// Up to `len` bytes at a guest address, if that is inside.
    #[inline]
    pub(crate) fn rest(&self, address: u64, len: usize) -> Option<Bytes<'_>> {
        let left = self.end().checked_sub(address).filter(|&left| left > 0)?;
        self.get(address, left.min(len as u64) as usize)
    }

    /// How far an address is from the region's start or end, or 0 if it is between them.
    pub(crate) fn distance(&self, address: u64) -> u64 {
        address.abs_diff(address.clamp(self.address, self.end()))
    }
}

/// Which region an instruction found last. A search takes longer than the rest of most accesses.
#[derive(Default)]
pub(crate) struct Hint(AtomicUsize);

#[derive(Default)]
pub struct Memory<'a> {
    /// In order of address.
    regions: Vec<Region<'a>>,
}

impl<'a> Memory<'a> {
    pub fn map(&mut self, region: Region<'a>) -> Result<(), MapError> {
        if region.end() > SCRATCH_ARENA {
            return Err(MapError::OutOfRange { name: region.name });
        }
        let at = self.regions.partition_point(|other| (other.address, other.len) <= (region.address, region.len));
        let mut neighbours = self.regions.iter().skip(at.saturating_sub(1)).take(2);
        if let Some(other) = neighbours.find(|other| other.address < region.end() && region.address < other.end()) {
            return Err(MapError::Overlap { name: region.name, other: other.name.clone() });
        }
        self.regions.insert(at, region);
        Ok(())
    }

    /// Takes out the region that starts at an address.
    pub(crate) fn unmap(&mut self, address: u64) -> Option<Region<'a>> {
        let at = self.regions.binary_search_by_key(&address, |region| region.address).ok()?;
        Some(self.regions.remove(at))
    }

    pub(crate) fn region_count(&self) -> usize {
        self.regions.len()
    }

    pub fn read(&self, address: u64, out: &mut [u8]) -> Result<(), MapError> {
        self.get(address, out.len()).map(|bytes| bytes.read(out))
    }

    /// Writes as the host does, to read-only regions too.
    pub fn write(&mut self, address: u64, data: &[u8]) -> Result<(), MapError> {
        self.get(address, data.len()).map(|bytes| bytes.write(data))
    }

    pub(crate) fn get(&self, address: u64, len: usize) -> Result<Bytes<'_>, MapError> {
        let bytes = self.region_from(address).and_then(|region| region.get(address, len));
        bytes.ok_or(MapError::Unmapped { address, bytes: len })
    }

    /// The last region that starts at or below an address: the only one that can hold it.
    pub(crate) fn region_from(&self, address: u64) -> Option<&Region<'a>> {
        self.regions[..self.regions.partition_point(|region| region.address <= address)].last()
    }

    /// The region that holds an address.
    #[inline(always)]
    pub(crate) fn region_at(&self, address: u64, hint: &Hint) -> Option<&Region<'a>> {
        let hinted = self.regions.get(hint.0.load(Relaxed));
        hinted.filter(|region| region.holds(address)).or_else(|| self.search(address, hint))
    }

    #[cold]
    fn search(&self, address: u64, hint: &Hint) -> Option<&Region<'a>> {
        let index = self.regions.partition_point(|region| region.address <= address).checked_sub(1)?;
        hint.0.store(index, Relaxed);
        Some(&self.regions[index]).filter(|region| region.holds(address))
    }

    /// The region that a wild address most likely was meant for.
    pub(crate) fn nearest(&self, address: u64) -> Option<&Region<'a>> {
        self.regions.iter().min_by_key(|region| region.distance(address))
    }
}
