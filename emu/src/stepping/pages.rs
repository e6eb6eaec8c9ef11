//! Versions of global memory that share the pages they have in common.

use std::rc::Rc;

use bitvec::vec::BitVec;

use super::weight::{Scale, Weight};
use crate::memory::Bytes;
use crate::{Memory, Region};

const PAGE: usize = 4096;
const PAGES_IN_A_CHUNK: usize = 256;

struct Page {
    bytes: Box<[u8]>,
    _weight: Weight,
}

#[derive(Clone)]
struct Chunk {
    /// None for a page of zeros.
    pages: [Option<Rc<Page>>; PAGES_IN_A_CHUNK],
    _weight: Weight,
}

#[derive(Clone)]
pub(super) struct Version {
    chunks: Vec<Rc<Chunk>>,
    _weight: Weight,
}

pub(super) struct Pages<'a> {
    /// All but code, in order of address, each with the number of its first page.
    regions: Vec<(&'a Region<'a>, usize)>,
    /// Memory is as this has it, but for the dirty pages.
    base: Version,
    dirty: Vec<usize>,
    is_dirty: BitVec,
    was_ever_dirty: BitVec,
    /// What the first version and the newest one need between them.
    least_bytes: usize,
    /// If so, any page may be dirty.
    is_compared: bool,
    scale: Scale,
}

/// In order of address.
pub(super) fn regions<'a>(memory: &'a Memory<'a>) -> Vec<&'a Region<'a>> {
    let below = |region: &&Region<'_>| memory.region_from(region.address().checked_sub(1)?);
    let mut regions: Vec<_> = std::iter::successors(memory.region_from(u64::MAX), below).collect();
    regions.reverse();
    regions
}

impl<'a> Pages<'a> {
    /// Memory of up to `compared` bytes is compared whole, which costs less than to log each store.
    pub fn new(memory: &'a Memory<'a>, compared: usize, scale: &Scale) -> Self {
        let (mut count, mut numbered) = (0, Vec::new());
        for region in regions(memory).into_iter().filter(|region| !region.is_executable()) {
            numbered.push((region, count));
            count += region.bytes().len().div_ceil(PAGE);
        }
        let zeros = Rc::new(Chunk { pages: [const { None }; _], _weight: scale.weigh(size_of::<Chunk>()) });
        let chunks = vec![zeros; count.div_ceil(PAGES_IN_A_CHUNK)];
        let mut pages = Self {
            regions: numbered,
            base: Version { _weight: scale.weigh(size_of_val(&chunks[..])), chunks },
            dirty: Vec::new(),
            is_dirty: BitVec::repeat(false, count),
            was_ever_dirty: BitVec::repeat(false, count),
            least_bytes: 0,
            is_compared: count * PAGE <= compared,
            scale: scale.clone(),
        };
        (0..count).for_each(|number| pages.save(number));
        pages.least_bytes = scale.total();
        pages
    }

    pub fn least_bytes(&self) -> usize {
        self.least_bytes
    }

    /// Whether it must be told of each write.
    pub fn needs_touches(&self) -> bool {
        !self.is_compared
    }

    /// Takes the pages that may differ from the base.
    fn take_dirty(&mut self) -> Vec<usize> {
        self.dirty.iter().for_each(|&number| self.is_dirty.set(number, false));
        let dirty = std::mem::take(&mut self.dirty);
        if self.is_compared { (0..self.is_dirty.len()).collect() } else { dirty }
    }

    /// Notes a write to bytes that lie in one region.
    pub fn touch(&mut self, address: u64, len: usize) {
        let after = self.regions.partition_point(|(region, _)| region.address() <= address);
        let Some(&(region, first)) = self.regions[..after].last().filter(|_| len > 0) else { return };
        let (start, end) = (address - region.address(), (address + len as u64).min(region.end()) - region.address());
        for number in first + start as usize / PAGE..first + (end as usize).div_ceil(PAGE) {
            if !self.is_dirty.replace(number, true) {
                self.dirty.push(number);
                self.least_bytes += if self.was_ever_dirty.replace(number, true) { 0 } else { PAGE };
            }
        }
    }

    /// Memory as it is now.
    pub fn commit(&mut self) -> Version {
        self.take_dirty().into_iter().for_each(|number| self.save(number));
        self.base.clone()
    }

    pub fn restore(&mut self, version: &Version) {
        let old = std::mem::replace(&mut self.base, version.clone());
        let pairs = old.chunks.iter().zip(&version.chunks).enumerate();
        for (chunk, (old, new)) in pairs.filter(|(_, (old, new))| !Rc::ptr_eq(old, new)) {
            let identity = |chunk: &Chunk, index: usize| chunk.pages[index].as_ref().map(Rc::as_ptr);
            let differing = (0..PAGES_IN_A_CHUNK).filter(|&index| identity(old, index) != identity(new, index));
            differing.for_each(|index| self.load(chunk * PAGES_IN_A_CHUNK + index));
        }
        self.take_dirty().into_iter().for_each(|number| self.load(number));
    }

    fn bytes(&self, number: usize) -> Bytes<'a> {
        let (region, first) = self.regions[self.regions.partition_point(|&(_, first)| first <= number) - 1];
        region.rest(region.address() + ((number - first) * PAGE) as u64, PAGE).expect("each page is in a region")
    }

    fn saved(&self, number: usize, len: usize) -> &[u8] {
        let page = &self.base.chunks[number / PAGES_IN_A_CHUNK].pages[number % PAGES_IN_A_CHUNK];
        page.as_ref().map_or(&[0; PAGE][..len], |page| &page.bytes)
    }

    fn save(&mut self, number: usize) {
        let bytes = self.bytes(number);
        let held = &mut [0; PAGE][..bytes.len()];
        bytes.read(held);
        if held != self.saved(number, held.len()) {
            let page = Page { bytes: held.into(), _weight: self.scale.weigh(PAGE) };
            let chunk = Rc::make_mut(&mut self.base.chunks[number / PAGES_IN_A_CHUNK]);
            chunk.pages[number % PAGES_IN_A_CHUNK] = Some(Rc::new(page));
        }
    }

    fn load(&self, number: usize) {
        let bytes = self.bytes(number);
        bytes.write(self.saved(number, bytes.len()));
    }
}
