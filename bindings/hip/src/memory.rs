//! Allocations, and what programs ask about them.
//!
//! Device memory lies in this process alone, so the host faults on it. Pinned and managed memory is mapped in both
//! processes. Registered memory stays the program's own, and is copied for each launch.

use std::collections::BTreeMap;
use std::ops::Range;

use wavetank_emu::Region;
use wavetank_emu::device::Device;

use crate::copy::CHUNK;
use crate::error::{Answer, Code, Failure, require};
use crate::process::Arguments;
use crate::runtime::Runtime;
use crate::shared::{Mapping, PAGE};

const PITCH_ALIGNMENT: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Pinned,
    Managed,
    Registered,
    /// The memory of a `__managed__` variable, which outlives a reset.
    Variable,
}

struct Allocation {
    kind: Kind,
    size: u64,
    flags: u32,
    mapping: Option<Mapping>,
}

#[derive(Default)]
pub(crate) struct Allocations {
    by_address: BTreeMap<u64, Allocation>,
    registered: Vec<Range<u64>>,
    /// How many of each kind have been made.
    counts: [u64; 5],
    /// Of device and managed memory.
    used: u64,
}

impl Allocations {
    fn holding(&self, address: u64) -> Option<&Allocation> {
        let (start, allocation) = self.by_address.range(..=address).next_back()?;
        (address - start < allocation.size).then_some(allocation)
    }

    /// Whether the host has ever been given memory that a running kernel would see change.
    pub fn has_shared(&self) -> bool {
        [Kind::Pinned, Kind::Managed, Kind::Variable].iter().any(|&kind| self.counts[kind as usize] > 0)
    }

    pub fn is_registered(&self, address: u64) -> bool {
        self.holding(address).is_some_and(|allocation| allocation.kind == Kind::Registered)
    }
}

/// What registered memory held before a launch, by address.
pub(crate) type Snapshot = Vec<(u64, Vec<u8>)>;

impl Runtime<'_> {
    pub fn memory_call(&mut self, name: &str, arguments @ [a, b, c, d, ..]: Arguments) -> Answer {
        match name {
            "hipMalloc" | "hipExtMallocWithFlags" => self.allocate_to(a, Kind::Device, b, 0),
            "hipMallocHost" | "hipMemAllocHost" => self.allocate_to(a, Kind::Pinned, b, 0),
            "hipHostMalloc" | "hipHostAlloc" => self.allocate_to(a, Kind::Pinned, b, c as u32),
            "hipMallocManaged" => self.allocate_to(a, Kind::Managed, b, c as u32),
            "hipMallocPitch" | "hipMemAllocPitch" => self.allocate_rows(a, b, c, d),
            // x86-64 passes the extent on the stack, after the six registers.
            "hipMalloc3D" if cfg!(target_arch = "x86_64") => {
                let [width, height, depth] = [6, 7, 8].map(|index| arguments[index]);
                self.allocate_rows(a, a.wrapping_add(8), width, height.saturating_mul(depth))?;
                self.process.put(a + 16, [width, height])
            }
            "hipFree" | "hipHostFree" | "hipFreeHost" if a == 0 => Ok(()),
            "hipFree" | "hipHostFree" | "hipFreeHost" => match self.allocations.by_address.get(&a).map(|it| it.kind) {
                Some(Kind::Device | Kind::Pinned | Kind::Managed) => self.free(a),
                _ => Err(Code::InvalidValue.because(format!("no allocation starts at {a:#x}"))),
            },
            "hipHostRegister" => self.register(a, b, c as u32),
            "hipHostUnregister" => {
                require(a != 0, Code::InvalidValue)?;
                require(
                    self.allocations.registered.iter().any(|range| range.start == a),
                    Code::HostMemoryNotRegistered,
                )?;
                self.free(a)
            }
            "hipHostGetDevicePointer" => self.host_flags(b).and_then(|_| self.process.put(a, b)),
            "hipHostGetFlags" => self.host_flags(b).and_then(|flags| self.process.put(a, flags)),
            "hipMemGetInfo" => {
                self.process.offer(a, self.log.options.memory - self.allocations.used)?;
                self.process.offer(b, self.log.options.memory)
            }
            "hipMemGetAddressRange" => {
                let extent = self.device.extent(c).ok_or(Code::NotFound)?;
                self.process.offer(a, extent.start)?;
                self.process.offer(b, extent.end - extent.start)
            }
            "hipMemPtrGetInfo" => self.process.put(b, self.allocations.holding(a).ok_or(Code::InvalidValue)?.size),
            "hipPointerGetAttributes" => self.process.put(a, self.attributes(b)),
            "hipPointerGetAttribute" => self.put_attribute(a, b as u32, c),
            // They only say where memory should lie.
            "hipMemAdvise" | "hipMemAdvise_v2" | "hipMemPrefetch" | "hipMemPrefetchAsync_v2" => {
                let fits = self.device.extent(a).is_none_or(|extent| b <= extent.end - a);
                require(a != 0 && b != 0 && fits, Code::InvalidValue)
            }
            "hipStreamAttachMem" => require(b != 0, Code::InvalidValue),
            _ => Err(Failure::NotProvided),
        }
    }

    fn allocate_to(&mut self, result: u64, kind: Kind, size: u64, flags: u32) -> Answer {
        self.process.put(result, 0u64)?;
        if size == 0 {
            return Ok(());
        }
        let address = self.allocate(kind, size, flags)?;
        self.process.put(result, address)
    }

    fn allocate_rows(&mut self, result: u64, pitch_result: u64, width: u64, rows: u64) -> Answer {
        let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Code::OutOfMemory)?;
        self.process.put(pitch_result, pitch)?;
        self.allocate_to(result, Kind::Device, pitch.saturating_mul(rows), 0)
    }

    pub fn allocate(&mut self, kind: Kind, size: u64, flags: u32) -> Answer<u64> {
        let (total, used) = (self.log.options.memory, if kind == Kind::Pinned { 0 } else { self.allocations.used });
        if size > total - used {
            let reason = format!("{size} bytes do not fit the {} that are free; --memory sets the total", total - used);
            return Err(Code::OutOfMemory.because(reason));
        }
        let name = self.next_name(kind);
        let (address, mapping) = if kind == Kind::Device {
            (self.device.allocate(&name, size)?, None)
        } else {
            let wanted = self.device.place(&name, size, PAGE)?;
            let (mapping, offer) = Mapping::new(size).map_err(|error| Code::OutOfMemory.because(error))?;
            let address = self.process.map(&offer.path(), wanted, mapping.size)?;
            mapping.lend(&mut self.device, name, address)?;
            (address, Some(mapping))
        };
        self.allocations.used += if kind == Kind::Pinned { 0 } else { size };
        self.allocations.by_address.insert(address, Allocation { kind, size, flags, mapping });
        Ok(address)
    }

    fn next_name(&mut self, kind: Kind) -> String {
        self.allocations.counts[kind as usize] += 1;
        let number = self.allocations.counts[kind as usize];
        let kind = match kind {
            Kind::Device => "device allocation",
            Kind::Pinned => "pinned allocation",
            Kind::Managed => "managed allocation",
            Kind::Variable => "managed variable",
            Kind::Registered => "registered range",
        };
        format!("{kind} {number}")
    }

    fn register(&mut self, address: u64, size: u64, flags: u32) -> Answer {
        require(address != 0 && size != 0 && size <= self.log.options.memory, Code::InvalidValue)?;
        require(!Device::ADDRESSES.contains(&address), Code::HostMemoryAlreadyRegistered)?;
        let region = Region::zeroed(self.next_name(Kind::Registered), address, size)?;
        self.device.map(region).map_err(|_| Code::HostMemoryAlreadyRegistered)?;
        self.allocations.by_address.insert(address, Allocation { kind: Kind::Registered, size, flags, mapping: None });
        self.allocations.registered.push(address..address + size);
        Ok(())
    }

    pub fn free(&mut self, address: u64) -> Answer {
        let Some(allocation) = self.allocations.by_address.remove(&address) else { return Ok(()) };
        self.device.free(address);
        match allocation.kind {
            Kind::Registered => self.allocations.registered.retain(|range| range.start != address),
            Kind::Pinned => {}
            _ => self.allocations.used -= allocation.size,
        }
        allocation.mapping.map_or(Ok(()), |mapping| self.process.unmap(address, mapping.size))
    }

    pub fn free_all(&mut self) -> Answer {
        let all = self.allocations.by_address.iter().filter(|(_, allocation)| allocation.kind != Kind::Variable);
        all.map(|(&address, _)| address).collect::<Vec<_>>().into_iter().try_for_each(|address| self.free(address))
    }

    fn host_flags(&self, address: u64) -> Answer<u32> {
        let allocation = self.allocations.holding(address).filter(|allocation| allocation.kind != Kind::Device);
        Ok(allocation.ok_or(Code::InvalidValue)?.flags)
    }

    /// A `hipPointerAttribute_t`: the type and the device, two pointers, and whether it is managed with the flags.
    fn attributes(&self, address: u64) -> [u64; 4] {
        const NO_DEVICE: u64 = (-2i32 as u32 as u64) << 32;
        let allocation = self.allocations.holding(address);
        let flags = allocation.map_or(0, |allocation| u64::from(allocation.flags) << 32);
        match allocation.map(|allocation| allocation.kind) {
            Some(Kind::Pinned | Kind::Registered) => [1, address, address, flags],
            Some(Kind::Managed | Kind::Variable) => [3, address, address, flags | 1],
            _ if self.device.extent(address).is_some() => [2, address, 0, flags],
            _ => [NO_DEVICE, 0, 0, 0],
        }
    }

    fn put_attribute(&mut self, result: u64, attribute: u32, address: u64) -> Answer {
        let extent = self.device.extent(address).ok_or(Code::InvalidValue)?;
        let [kind, on_device, on_host, flags] = self.attributes(address);
        match attribute {
            2 => self.process.put(result, kind as u32),
            3 => self.process.put(result, on_device),
            4 => self.process.put(result, on_host).and(require(on_host != 0, Code::InvalidValue)),
            8 => self.process.put(result, flags as u32),
            9 => self.process.put(result, 0),
            11 => self.process.put(result, extent.start),
            12 => self.process.put(result, extent.end - extent.start),
            _ => Err(Failure::NotProvidedFor(format!("for attribute {attribute}"))),
        }
    }

    /// Gives the device what registered memory holds now.
    pub fn fetch_registered(&mut self) -> Answer<Snapshot> {
        let mut snapshot = Vec::new();
        for range in &self.allocations.registered {
            for start in range.clone().step_by(CHUNK as usize) {
                let bytes = self.process.read(start, CHUNK.min(range.end - start))?;
                self.device.write(start, &bytes)?;
                snapshot.push((start, bytes));
            }
        }
        Ok(snapshot)
    }

    /// Writes back only what the kernel changed, since the program's other threads may have changed the rest.
    pub fn return_registered(&mut self, snapshot: Snapshot) -> Answer {
        for (start, before) in snapshot {
            let (mut after, mut at) = (vec![0; before.len()], 0);
            self.device.read(start, &mut after)?;
            while after[at..] != before[at..] {
                let from = (at..).find(|&index| after[index] != before[index]).expect("they differ");
                at = (from..after.len()).find(|&index| after[index] == before[index]).unwrap_or(after.len());
                self.process.write(start + from as u64, &after[from..at])?;
            }
        }
        Ok(())
    }
}
