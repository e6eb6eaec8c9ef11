//! Guest bytes that threads share. Every access is atomic, so a kernel's race never tears a host invariant.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use bytemuck::Pod;

use crate::Simd;
#[cfg(target_arch = "x86_64")]
use crate::jit::Unit;

/// As many dwords as the widest vector holds.
pub(crate) type Line = [u32; 16];

/// A view of guest bytes. Its host address and its guest address are equally aligned, up to 8 bytes.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a>(&'a [AtomicU8]);

impl<'a> Bytes<'a> {
    pub(super) fn from_words(words: &'a [AtomicU64]) -> Self {
        // SAFETY: both are plain shared cells with no padding, and bytes need no alignment.
        Self(unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) })
    }

    pub(super) fn from_cells(cells: &'a [AtomicU8]) -> Self {
        Self(cells)
    }

    pub(super) fn from_mut(bytes: &'a mut [u8]) -> Self {
        // SAFETY: `AtomicU8` is laid out as `u8`, and the exclusive borrow keeps plain accesses away meanwhile.
        Self(unsafe { std::slice::from_raw_parts(bytes.as_mut_ptr().cast(), bytes.len()) })
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    /// For compiled code, whose accesses are as atomic as those here.
    pub fn host_address(self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    #[inline]
    pub fn get(self, offset: u64, len: usize) -> Option<Self> {
        self.0.get(usize::try_from(offset).ok()?..)?.get(..len).map(Self)
    }

    /// The aligned cells in the view, and how many bytes come before the first.
    #[inline]
    pub fn cells<C: Cell>(self) -> (usize, &'a [C]) {
        // SAFETY: any shared bytes are a valid cell, as `Cell` promises, and `align_to` sees to the alignment.
        let (before, cells, _) = unsafe { self.0.align_to() };
        (before.len(), cells)
    }

    /// The view as cells, if it is made of whole aligned ones.
    #[inline]
    pub fn whole_cells<C: Cell>(self) -> Option<&'a [C]> {
        Some(self.cells().1).filter(|cells| size_of_val(*cells) == self.len())
    }

    /// `out` is as long as the view. An aligned value of up to 8 bytes is read in one piece.
    #[inline]
    pub fn read(self, out: &mut [u8]) {
        if let Some(cells) = self.whole_cells() {
            AtomicU64::read_all(cells, out);
        } else if let Some(cells) = self.whole_cells() {
            AtomicU32::read_all(cells, out);
        } else if let Some(cells) = self.whole_cells() {
            AtomicU16::read_all(cells, out);
        } else {
            AtomicU8::read_all(self.0, out);
        }
    }

    /// As `read`, with whole vectors.
    #[inline(always)]
    pub fn read_lines(self, simd: Simd, out: &mut [Line]) {
        let lines = &self.0.as_chunks::<{ size_of::<Line>() }>().0[..out.len()];
        for (line, out) in lines.iter().zip(out) {
            match simd.unit() {
                // SAFETY: the host has the unit, and both are a line long.
                #[cfg(target_arch = "x86_64")]
                Some(unit) => unsafe { copy_line(unit, line.as_ptr().cast(), out.as_mut_ptr().cast()) },
                _ => Self(line).read(bytemuck::cast_slice_mut(out)),
            }
        }
    }

    #[inline(always)]
    pub fn write_lines(self, simd: Simd, data: &[Line]) {
        let lines = &self.0.as_chunks::<{ size_of::<Line>() }>().0[..data.len()];
        for (line, data) in lines.iter().zip(data) {
            match simd.unit() {
                // SAFETY: as above, and shared cells may be written.
                #[cfg(target_arch = "x86_64")]
                Some(unit) => unsafe { copy_line(unit, data.as_ptr().cast(), line.as_ptr().cast_mut().cast()) },
                _ => Self(line).write(bytemuck::cast_slice(data)),
            }
        }
    }

    pub fn holds(self, data: &[u8]) -> bool {
        self.0.chunks(16).zip(data.chunks(16)).all(|(bytes, data)| {
            let held = &mut [0; 16][..bytes.len()];
            Self(bytes).read(held);
            held == data
        })
    }

    /// `data` is as long as the view. An aligned value of up to 8 bytes is written in one piece.
    pub fn write(self, data: &[u8]) {
        if let Some(cells) = self.whole_cells() {
            AtomicU64::write_all(cells, data);
        } else if let Some(cells) = self.whole_cells() {
            AtomicU32::write_all(cells, data);
        } else if let Some(cells) = self.whole_cells() {
            AtomicU16::write_all(cells, data);
        } else {
            AtomicU8::write_all(self.0, data);
        }
    }

    /// Changes the view atomically, if it is an aligned value of 4 or 8 bytes, and gives the old value.
    pub fn update(self, change: impl Fn(u64) -> u64) -> Option<u64> {
        if let Some([cell]) = self.whole_cells::<AtomicU32>() {
            Some(cell.update(SeqCst, SeqCst, |old| change(old.into()) as u32).into())
        } else if let Some([cell]) = self.whole_cells::<AtomicU64>() {
            Some(cell.update(SeqCst, SeqCst, change))
        } else {
            None
        }
    }
}

/// Rust has no atomic vectors. On x86 these moves never tear an aligned value of up to 8 bytes, and keep their order.
///
/// # Safety
/// The host must have the unit, and the pointers must be good for a line.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn copy_line(unit: Unit, from: *const u8, to: *mut u8) {
    use std::arch::asm;

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn whole(from: *const u8, to: *mut u8) {
        // SAFETY: the caller promises it.
        unsafe {
            asm!("vmovdqu64 {0}, [{1}]", "vmovdqu64 [{2}], {0}", out(zmm_reg) _, in(reg) from, in(reg) to, options(nostack));
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn half(from: *const u8, to: *mut u8) {
        // SAFETY: the caller promises it.
        unsafe {
            asm!("vmovdqu {0}, [{1}]", "vmovdqu [{2}], {0}", out(ymm_reg) _, in(reg) from, in(reg) to, options(nostack));
        }
    }

    // SAFETY: the caller promises it.
    unsafe {
        if unit == Unit::Avx512 {
            whole(from, to);
        } else {
            half(from, to);
            half(from.add(32), to.add(32));
        }
    }
}

/// An atomic integer. Guest values are little-endian, as on every supported host.
///
/// # Safety
/// Any shared bytes of the type's size and alignment must be a valid value of it.
pub(crate) unsafe trait Cell: Sized {
    type Value: Pod;

    fn get(&self) -> Self::Value;

    fn set(&self, value: Self::Value);

    #[inline(always)]
    fn read_all(cells: &[Self], out: &mut [u8]) {
        for (out, cell) in out.chunks_exact_mut(size_of::<Self>()).zip(cells) {
            out.copy_from_slice(bytemuck::bytes_of(&cell.get()));
        }
    }

    #[inline(always)]
    fn write_all(cells: &[Self], data: &[u8]) {
        for (data, cell) in data.chunks_exact(size_of::<Self>()).zip(cells) {
            cell.set(bytemuck::pod_read_unaligned(data));
        }
    }
}

// SAFETY: it is a plain shared `u8`.
unsafe impl Cell for AtomicU8 {
    type Value = u8;

    #[inline(always)]
    fn get(&self) -> u8 {
        self.load(Acquire)
    }

    #[inline(always)]
    fn set(&self, value: u8) {
        self.store(value, Release);
    }
}

// SAFETY: it is a plain shared `u16`.
unsafe impl Cell for AtomicU16 {
    type Value = u16;

    #[inline(always)]
    fn get(&self) -> u16 {
        self.load(Acquire)
    }

    #[inline(always)]
    fn set(&self, value: u16) {
        self.store(value, Release);
    }
}

// SAFETY: it is a plain shared `u32`.
unsafe impl Cell for AtomicU32 {
    type Value = u32;

    #[inline(always)]
    fn get(&self) -> u32 {
        self.load(Acquire)
    }

    #[inline(always)]
    fn set(&self, value: u32) {
        self.store(value, Release);
    }
}

// SAFETY: it is a plain shared `u64`.
unsafe impl Cell for AtomicU64 {
    type Value = u64;

    #[inline(always)]
    fn get(&self) -> u64 {
        self.load(Acquire)
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.store(value, Release);
    }
}
