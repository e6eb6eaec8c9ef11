//! A GPU as a runtime sees it: memory and loaded code that last from one launch to the next, and a host that serves
//! the kernel's `printf`. The Python package and the HIP stand-in are thin layers over it.
#![doc(hidden)]

mod arena;
mod hostcall;
mod loan;
mod module;
mod printf;
mod properties;
mod services;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use self::arena::Arena;
pub use self::loan::{Loan, detach};
pub use self::module::{Function, Module};
pub use self::properties::Properties;
use self::services::Services;
pub use self::services::{Client, Stream};
use crate::launch::placement::Placer;
use crate::launch::resident::{self, Prepared, Surroundings};
use crate::launch::{Launch, LaunchError, Program, Run};
use crate::{MapError, Memory, Region};

/// So many of the allocations that were freed last keep their names for findings.
const REMEMBERED: usize = 256;

/// One launch on a device.
pub struct Call<'a> {
    function: &'a Function,
    /// The shape, the arguments and the settings. Its addresses name loans; its own buffers are not used.
    pub launch: Launch<'a>,
    /// Host memory that the kernel can reach during this launch.
    pub loans: Vec<Loan>,
    /// Whether the kernel may use a grid-wide barrier.
    pub cooperative: bool,
}

#[derive(Default)]
pub struct Device {
    memory: Memory<'static>,
    arena: Arena,
    freed: VecDeque<u64>,
}

impl Device {
    /// Where allocations and images go. Linux puts nothing of a process there unless it is asked to.
    pub const ADDRESSES: Range<u64> = arena::ADDRESSES;

    /// A free address, far from all that is in use. `alignment` is a power of two, up to 2 MiB.
    pub fn place(&mut self, name: &str, size: u64, alignment: u64) -> Result<u64, MapError> {
        let address = self.arena.place(&self.memory, size, alignment);
        address.ok_or_else(|| MapError::OutOfMemory { name: name.to_owned(), bytes: size })
    }

    /// Zeroed memory at a multiple of 256. Findings use `name` as it is.
    pub fn allocate(&mut self, name: &str, size: u64) -> Result<u64, MapError> {
        let address = self.place(name, size, 1)?;
        self.map(Region::zeroed(name, address, size)?).map(|()| address)
    }

    pub fn map(&mut self, region: Region<'static>) -> Result<(), MapError> {
        // The host may use again an address that was freed.
        let is_covered = |address: &mut u64| (region.address()..=region.end()).contains(address);
        self.freed.retain_mut(|address| !is_covered(address) || self.memory.unmap(*address).is_none());
        self.memory.map(region)
    }

    /// Takes away the allocation that starts at an address. An empty region stays, so that a late access is named.
    pub fn free(&mut self, address: u64) {
        let Some(region) = self.memory.unmap(address) else { return };
        let remains = Region::zeroed(format!("the freed {}", region.name()), address, 0);
        if remains.and_then(|remains| self.memory.map(remains)).is_ok() {
            self.freed.push_back(address);
        }
        if self.freed.len() > REMEMBERED {
            self.freed.pop_front().and_then(|oldest| self.memory.unmap(oldest));
        }
    }

    /// The addresses of the allocation, or the section of an image, that holds a byte.
    pub fn extent(&self, address: u64) -> Option<Range<u64>> {
        let region = self.memory.region_from(address)?;
        Some(region.address()..region.end()).filter(|extent| extent.contains(&address))
    }

    pub fn read(&self, address: u64, out: &mut [u8]) -> Result<(), MapError> {
        self.memory.read(address, out)
    }

    /// Writes to constants too, but not to code, which is decoded only once.
    pub fn write(&mut self, address: u64, data: &[u8]) -> Result<(), MapError> {
        if self.memory.region_from(address).is_some_and(Region::is_executable) {
            return Err(MapError::Unmapped { address, bytes: data.len() });
        }
        self.memory.write(address, data)
    }

    /// Gives each of the program's code objects an image, whose variables last until it is unloaded.
    pub fn load(&mut self, program: Program) -> Result<Module, LaunchError> {
        Module::load(self, program)
    }

    pub fn unload(&mut self, module: &Module) {
        module.sections().for_each(|address| drop(self.memory.unmap(address)));
    }

    /// Runs a kernel of one of this device's modules to its end. If the client interrupts it, the last finding says so.
    pub fn launch(&mut self, call: &Call<'_>, client: Arc<dyn Client>) -> Result<Run, LaunchError> {
        let mut placer = Placer::after(Self::ADDRESSES.end);
        let (buffers, lent) = loan::place(&call.loans, &mut placer)?;
        let (services, served) = Services::new(call, client, &mut placer)?;
        let image = call.function.image();
        let Prepared { mut dispatch, regions, .. } =
            resident::prepare(&call.launch, Surroundings { image, buffers, services: services.pointers(), placer })?;
        let services = Arc::new(services);
        dispatch.host = Some(services.clone());
        dispatch.code = call.function.code();

        let mut visit = Visit { memory: &mut self.memory, addresses: Vec::new() };
        lent.into_iter().chain(served).chain(regions).try_for_each(|region| visit.map(region))?;
        let mut run = resident::run(&dispatch, visit.memory, call.launch.settings, image);
        services.finish(visit.memory, call.function.object(), &mut run);
        Ok(run)
    }
}

/// The regions of one launch, which leave with it however it ends.
struct Visit<'a> {
    memory: &'a mut Memory<'static>,
    addresses: Vec<u64>,
}

impl Visit<'_> {
    fn map(&mut self, region: Region<'static>) -> Result<(), MapError> {
        let address = region.address();
        self.memory.map(region).map(|()| self.addresses.push(address))
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.addresses.iter().rev().for_each(|&address| drop(self.memory.unmap(address)));
    }
}
