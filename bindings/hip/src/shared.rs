//! Memory that both the program and this process map, for pinned and managed allocations.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use wavetank_emu::MapError;
use wavetank_emu::device::{Device, Loan};

/// The largest that Linux uses.
pub(crate) const PAGE: u64 = 64 << 10;

/// Whoever drops one that a device has must first free it there.
pub(crate) struct Mapping {
    start: *mut c_void,
    /// A page more than was asked for, so that an overrun never reaches the next one.
    pub size: u64,
}

/// Lets the program map the same bytes, for as long as it is open.
pub(crate) struct Offer(OwnedFd);

impl Offer {
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}

impl Mapping {
    pub fn new(bytes: u64) -> io::Result<(Self, Offer)> {
        let (file, size) = (memfd_create("wavetank", MemfdFlags::CLOEXEC)?, bytes + PAGE);
        ftruncate(&file, size)?;
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the system chooses the address, so nothing is replaced.
        let start = unsafe { mmap(std::ptr::null_mut(), size as usize, protection, MapFlags::SHARED, &file, 0) }?;
        Ok((Self { start, size }, Offer(file)))
    }

    /// `address` is where the program has it.
    pub fn lend(&self, device: &mut Device, name: String, address: u64) -> Result<(), MapError> {
        let start = self.start.expose_provenance();
        // SAFETY: nothing else here touches the bytes, and the device gives up the region before they are unmapped.
        let loan = unsafe { Loan::new(name, start..start + (self.size - PAGE) as usize, true) };
        device.map(loan.into_region(address)?)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `new` mapped it, and no region is left that refers to it.
        let _ = unsafe { munmap(self.start, self.size as usize) };
    }
}
