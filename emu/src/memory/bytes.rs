//! Guest bytes that threads share. Every access is atomic, so a kernel's race never tears a host invariant.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// A view of guest bytes. Its host address and its guest address are equally aligned, up to 8 bytes.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a>(&'a [AtomicU8]);

impl<'a> Bytes<'a> {
    pub(super) fn from_words(words: &'a [AtomicU64]) -> Self {
        // SAFETY: both are plain shared cells with no padding, and bytes need no alignment.
        Self(unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) })
    }

    pub(super) fn from_mut(bytes: &'a mut [u8]) -> Self {
        // SAFETY: `AtomicU8` is laid out as `u8`, and the exclusive borrow keeps plain accesses away meanwhile.
        Self(unsafe { std::slice::from_raw_parts(bytes.as_mut_ptr().cast(), bytes.len()) })
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    pub fn get(self, offset: u64, len: usize) -> Option<Self> {
        self.0.get(usize::try_from(offset).ok()?..)?.get(..len).map(Self)
    }

    /// The view as dwords, if it is made of whole aligned ones. They are little-endian, as on every supported host.
    pub fn dwords(self) -> Option<&'a [AtomicU32]> {
        // SAFETY: any four shared bytes are a valid `AtomicU32`, and `align_to` sees to the alignment.
        let (before, dwords, after) = unsafe { self.0.align_to() };
        (before.is_empty() && after.is_empty()).then_some(dwords)
    }

    /// The view as one aligned 64-bit cell, if it is one.
    pub fn qword(self) -> Option<&'a AtomicU64> {
        // SAFETY: as for `dwords`.
        match unsafe { self.0.align_to() } {
            ([], [qword], []) => Some(qword),
            _ => None,
        }
    }

    /// `out` is as long as the view.
    pub fn read(self, out: &mut [u8]) {
        if let Some(qword) = self.qword() {
            out.copy_from_slice(&qword.load(Acquire).to_ne_bytes());
        } else if let Some(dwords) = self.dwords() {
            for (out, dword) in out.as_chunks_mut().0.iter_mut().zip(dwords) {
                *out = dword.load(Acquire).to_ne_bytes();
            }
        } else {
            for (out, byte) in out.iter_mut().zip(self.0) {
                *out = byte.load(Acquire);
            }
        }
    }

    /// `data` is as long as the view.
    pub fn write(self, data: &[u8]) {
        if let (Some(qword), Ok(data)) = (self.qword(), data.try_into()) {
            qword.store(u64::from_ne_bytes(data), Release);
        } else if let Some(dwords) = self.dwords() {
            for (data, dword) in data.as_chunks().0.iter().zip(dwords) {
                dword.store(u32::from_ne_bytes(*data), Release);
            }
        } else {
            for (data, byte) in data.iter().zip(self.0) {
                byte.store(*data, Release);
            }
        }
    }
}
