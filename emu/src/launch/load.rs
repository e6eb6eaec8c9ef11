//! Turns a launch into guest memory and a dispatch.

use std::collections::HashMap;

use wavetank_isa::Family;
use wavetank_isa::object::Kernel;

use super::abi::{Abi, PACKET_BYTES, QUEUE_BYTES, SERVICES, put};
use super::arguments::Arguments;
use super::error::{LaunchError, require};
use super::placement::{IMAGE_BASE, MAX_BUFFER_BYTES, MAX_BUFFERS, Placer};
use super::shape::Shape;
use super::{Address, Buffer, Launch, Value, no_buffer};
use crate::machine::Dispatch;
use crate::{Memory, Region};

/// Enough for any OpenCL type.
const LDS_ALIGNMENT: u64 = 128;

/// The memory borrows the launch's buffers. They are untouched if the launch is refused.
pub(super) fn load<'a>(launch: &'a mut Launch<'_>) -> Result<(Dispatch, Memory<'a>), LaunchError> {
    let (kernel, mut placer) = (launch.kernel, Placer::after_image());
    let mut resolver = Resolver::new(launch, &mut placer)?;
    let arguments = Arguments::of(launch)?;
    let values = arguments.values.iter().map(|&(offset, value)| Ok((offset as usize, resolver.bytes(value)?)));
    let values: Vec<_> = values.collect::<Result<_, LaunchError>>()?;
    let patches =
        launch.patches.iter().map(|(at, value)| Ok((resolver.address(at, value.size())?, resolver.bytes(value)?)));
    let patches: Vec<_> = patches.collect::<Result<_, LaunchError>>()?;
    let abi = Abi {
        kernel,
        code_object_version: launch.object.version(),
        shape: Shape::of(launch, resolver.lds_end - u64::from(kernel.descriptor.group_segment_size()))?,
        arguments: placer.place(arguments.size.into()),
        packet: placer.place(PACKET_BYTES as u64),
        queue: placer.place(QUEUE_BYTES as u64),
        services: SERVICES.iter().map(|_| placer.place(0)).collect(),
    };
    let mut kernarg = abi.hidden_arguments(&arguments);
    values.iter().for_each(|(offset, bytes)| put(&mut kernarg, *offset, bytes));

    let addresses = resolver.addresses;
    let mut memory = Memory::default();
    map_image(&mut memory, launch)?;
    map_runtime(&mut memory, &abi, &kernarg)?;
    for (buffer, address) in launch.buffers.iter_mut().zip(addresses) {
        memory.map(Region::borrowed(format!("buffer `{}`", buffer.name), address, &mut buffer.bytes)?)?;
    }
    patches.iter().try_for_each(|(address, bytes)| memory.write(*address, bytes))?;
    Ok((dispatch(&abi), memory))
}

/// Gives buffers and dynamic LDS their addresses, and values their bytes.
struct Resolver<'a> {
    launch: &'a Launch<'a>,
    by_name: HashMap<&'a str, usize>,
    addresses: Vec<u64>,
    lds_end: u64,
}

impl<'a> Resolver<'a> {
    fn new(launch: &'a Launch<'a>, placer: &mut Placer) -> Result<Self, LaunchError> {
        let sizes = launch.buffers.iter().map(|buffer| buffer.bytes.len() as u64);
        require(sizes.len() <= MAX_BUFFERS && sizes.sum::<u64>() <= MAX_BUFFER_BYTES, || {
            format!("a launch may have {MAX_BUFFERS} buffers, of {} GiB together", MAX_BUFFER_BYTES >> 30)
        })?;
        let mut by_name = HashMap::new();
        for (index, buffer) in launch.buffers.iter().enumerate() {
            let is_new = by_name.insert(buffer.name.as_str(), index).is_none();
            require(is_new, || format!("two buffers are named `{}`", buffer.name))?;
        }
        let lds_end = u64::from(launch.kernel.descriptor.group_segment_size()) + u64::from(launch.dynamic_lds);
        let address = |buffer: &Buffer| buffer.address.unwrap_or_else(|| placer.place(buffer.bytes.len() as u64));
        Ok(Self { launch, by_name, addresses: launch.buffers.iter().map(address).collect(), lds_end })
    }

    /// `room` bytes from the address must lie in the buffer.
    fn address(&self, address: &Address, room: usize) -> Result<u64, LaunchError> {
        let index =
            *self.by_name.get(address.buffer.as_str()).ok_or_else(|| no_buffer(self.launch, &address.buffer))?;
        let size = self.launch.buffers[index].bytes.len() as u64;
        require(address.offset.saturating_add(room as u64) <= size, || {
            let value = if room == 0 { String::new() } else { format!("a value of {room} bytes at ") };
            format!("{value}{address} goes past the {size} bytes of its buffer")
        })?;
        Ok(self.addresses[index] + address.offset)
    }

    fn bytes(&mut self, value: &Value) -> Result<Vec<u8>, LaunchError> {
        Ok(match value {
            Value::Bytes(bytes) => bytes.clone(),
            Value::Address(address) => self.address(address, 0)?.to_le_bytes().to_vec(),
            Value::Lds(size) => {
                let start = self.lds_end.next_multiple_of(LDS_ALIGNMENT);
                self.lds_end = start + u64::from(*size);
                (start as u32).to_le_bytes().to_vec()
            }
        })
    }
}

fn map_image(memory: &mut Memory<'_>, launch: &Launch<'_>) -> Result<(), LaunchError> {
    for segment in launch.object.load(IMAGE_BASE)?.segments {
        let name = format!("section `{}`", segment.name);
        // A large .bss then costs only the pages that the kernel writes.
        let region = match segment.bytes.iter().all(|&byte| byte == 0) {
            true => Region::zeroed(name, segment.address, segment.bytes.len() as u64)?,
            false => Region::copied(name, segment.address, &segment.bytes)?,
        };
        memory.map(match (segment.executable, segment.writable) {
            (true, _) => region.executable(),
            (false, true) => region,
            (false, false) => region.read_only(),
        })?;
    }
    Ok(())
}

fn map_runtime(memory: &mut Memory<'_>, abi: &Abi<'_>, kernarg: &[u8]) -> Result<(), LaunchError> {
    memory.map(Region::copied("the kernel's arguments", abi.arguments, kernarg)?.read_only())?;
    memory.map(Region::copied("the dispatch packet", abi.packet, &abi.packet())?.read_only())?;
    memory.map(Region::copied("the queue", abi.queue, &abi.queue())?.read_only())?;
    for ((kind, purpose), &address) in SERVICES.iter().zip(&abi.services) {
        memory.map(Region::zeroed(format!("{purpose} ({kind})"), address, 0)?.unmodelled())?;
    }
    Ok(())
}

fn dispatch(abi: &Abi<'_>) -> Dispatch {
    let Shape { groups, block, cluster, lds_bytes, scratch_bytes } = abi.shape;
    Dispatch {
        target: abi.kernel.descriptor.target(),
        descriptor: abi.kernel.descriptor,
        entry: entry(abi.kernel),
        groups,
        block,
        cluster,
        lds_bytes,
        scratch_bytes,
        kernarg_address: abi.arguments,
        packet_address: abi.packet,
        queue_address: abi.queue,
        preset: None,
        host: None,
        code: Default::default(),
    }
}

/// Firmware that preloads arguments skips the 256 bytes that load them for firmware that cannot. gfx1250 has none.
fn entry(Kernel { descriptor, entry_address, .. }: &Kernel) -> u64 {
    let skips = descriptor.preload_length() > 0 && descriptor.target().family() != Family::Gfx1250;
    entry_address.wrapping_add(IMAGE_BASE + if skips { 256 } else { 0 })
}
