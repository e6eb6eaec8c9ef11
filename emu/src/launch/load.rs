//! Turns a launch into guest memory and a dispatch.

use std::collections::HashMap;
use std::ops::Range;

use wavetank_isa::Family;
use wavetank_isa::object::{CodeObject, Kernel, Segment};

use super::abi::{Abi, PACKET_BYTES, QUEUE_BYTES, SERVICES, put};
use super::arguments::Arguments;
use super::error::{LaunchError, require};
use super::placement::{IMAGE_BASE, MAX_BUFFER_BYTES, MAX_BUFFERS, Placer};
use super::shape::Shape;
use super::{Address, Launch, Value, no_buffer};
use crate::machine::Dispatch;
use crate::{Memory, Region};

/// Enough for any OpenCL type.
const LDS_ALIGNMENT: u64 = 128;

/// The memory borrows the launch's buffers. They are untouched if the launch is refused.
pub(super) fn load<'a>(launch: &'a mut Launch<'_>) -> Result<(Dispatch, Memory<'a>), LaunchError> {
    let mut placer = Placer::after_image();
    let buffers = place_buffers(launch, &mut placer)?;
    let addresses: Vec<_> = launch.buffers.iter().map(|buffer| buffers[buffer.name.as_str()].start).collect();
    let Prepared { dispatch, regions, patches } =
        prepare(launch, Surroundings { image: IMAGE_BASE, buffers, services: Vec::new(), placer })?;
    let mut memory = Memory::default();
    image_regions(launch.object, IMAGE_BASE)?.into_iter().chain(regions).try_for_each(|region| memory.map(region))?;
    for (buffer, address) in launch.buffers.iter_mut().zip(addresses) {
        memory.map(Region::borrowed(format!("buffer `{}`", buffer.name), address, &mut buffer.bytes)?)?;
    }
    patches.iter().try_for_each(|(address, bytes)| memory.write(*address, bytes))?;
    Ok((dispatch, memory))
}

/// The addresses of each buffer, by its name.
type Extents<'a> = HashMap<&'a str, Range<u64>>;

/// Where everything lies that a launch does not bring with it.
pub(crate) struct Surroundings<'a> {
    pub image: u64,
    pub buffers: Extents<'a>,
    /// The kind of each hidden argument that points to a working service, and its value.
    pub services: Vec<(&'static str, u64)>,
    /// For the arguments, the packet and the rest.
    pub placer: Placer,
}

pub(crate) struct Prepared {
    pub dispatch: Dispatch,
    /// What the runtime gives the kernel.
    pub regions: Vec<Region<'static>>,
    patches: Vec<(u64, Vec<u8>)>,
}

pub(crate) fn prepare(launch: &Launch<'_>, surroundings: Surroundings<'_>) -> Result<Prepared, LaunchError> {
    let Surroundings { image, buffers, services, mut placer } = surroundings;
    let (kernel, static_lds) = (launch.kernel, u64::from(launch.kernel.descriptor.group_segment_size()));
    let mut resolver = Resolver { launch, buffers, lds_end: static_lds + u64::from(launch.dynamic_lds) };
    let arguments = Arguments::of(launch)?;
    let values = arguments.values.iter().map(|&(offset, value)| Ok((offset as usize, resolver.bytes(value)?)));
    let values: Vec<_> = values.collect::<Result<_, LaunchError>>()?;
    let patches =
        launch.patches.iter().map(|(at, value)| Ok((resolver.address(at, value.size())?, resolver.bytes(value)?)));
    let patches: Vec<_> = patches.collect::<Result<_, LaunchError>>()?;
    let provided = |kind: &str| services.iter().find(|service| service.0 == kind).map(|service| service.1);
    let abi = Abi {
        kernel,
        code_object_version: launch.object.version(),
        shape: Shape::of(launch, resolver.lds_end - static_lds)?,
        image,
        arguments: placer.place(arguments.size.into()),
        packet: placer.place(PACKET_BYTES as u64),
        queue: placer.place(QUEUE_BYTES as u64),
        services: SERVICES.iter().map(|(kind, _)| provided(kind).unwrap_or_else(|| placer.place(0))).collect(),
    };
    let mut kernarg = abi.hidden_arguments(&arguments);
    values.iter().for_each(|(offset, bytes)| put(&mut kernarg, *offset, bytes));

    let mut regions = vec![
        Region::copied("the kernel's arguments", abi.arguments, &kernarg)?.read_only(),
        Region::copied("the dispatch packet", abi.packet, &abi.packet())?.read_only(),
        Region::copied("the queue", abi.queue, &abi.queue())?.read_only(),
    ];
    for ((kind, purpose), &address) in SERVICES.iter().zip(&abi.services) {
        if provided(kind).is_none() {
            regions.push(Region::zeroed(format!("{purpose} ({kind})"), address, 0)?.unmodelled());
        }
    }
    Ok(Prepared { dispatch: dispatch(&abi), regions, patches })
}

fn place_buffers<'a>(launch: &'a Launch<'_>, placer: &mut Placer) -> Result<Extents<'a>, LaunchError> {
    let sizes = launch.buffers.iter().map(|buffer| buffer.bytes.len() as u64);
    require(sizes.len() <= MAX_BUFFERS && sizes.sum::<u64>() <= MAX_BUFFER_BYTES, || {
        format!("a launch may have {MAX_BUFFERS} buffers, of {} GiB together", MAX_BUFFER_BYTES >> 30)
    })?;
    let mut extents = HashMap::new();
    for buffer in &launch.buffers {
        let size = buffer.bytes.len() as u64;
        let start = buffer.address.unwrap_or_else(|| placer.place(size));
        let is_new = extents.insert(buffer.name.as_str(), start..start.saturating_add(size)).is_none();
        require(is_new, || format!("two buffers are named `{}`", buffer.name))?;
    }
    Ok(extents)
}

/// Gives dynamic LDS its addresses, and values their bytes.
struct Resolver<'a> {
    launch: &'a Launch<'a>,
    buffers: Extents<'a>,
    lds_end: u64,
}

impl Resolver<'_> {
    /// `room` bytes from the address must lie in the buffer.
    fn address(&self, address: &Address, room: usize) -> Result<u64, LaunchError> {
        let extent =
            self.buffers.get(address.buffer.as_str()).ok_or_else(|| no_buffer(self.launch, &address.buffer))?;
        let size = extent.end - extent.start;
        require(address.offset.saturating_add(room as u64) <= size, || {
            let value = if room == 0 { String::new() } else { format!("a value of {room} bytes at ") };
            format!("{value}{address} goes past the {size} bytes of its buffer")
        })?;
        Ok(extent.start + address.offset)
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

pub(crate) fn image_regions(object: &CodeObject, base: u64) -> Result<Vec<Region<'static>>, LaunchError> {
    let region = |segment: Segment| {
        let name = format!("section `{}`", segment.name);
        // A large .bss then costs only the pages that the kernel writes.
        let region = match segment.bytes.iter().all(|&byte| byte == 0) {
            true => Region::zeroed(name, segment.address, segment.bytes.len() as u64)?,
            false => Region::copied(name, segment.address, &segment.bytes)?,
        };
        Ok(match (segment.executable, segment.writable) {
            (true, _) => region.executable(),
            (false, true) => region,
            (false, false) => region.read_only(),
        })
    };
    object.load(base)?.segments.into_iter().map(region).collect()
}

fn dispatch(abi: &Abi<'_>) -> Dispatch {
    let Shape { groups, block, cluster, lds_bytes, scratch_bytes } = abi.shape;
    Dispatch {
        target: abi.kernel.descriptor.target(),
        descriptor: abi.kernel.descriptor,
        entry: entry(abi.kernel, abi.image),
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
fn entry(Kernel { descriptor, entry_address, .. }: &Kernel, image: u64) -> u64 {
    let skips = descriptor.preload_length() > 0 && descriptor.target().family() != Family::Gfx1250;
    entry_address.wrapping_add(image + if skips { 256 } else { 0 })
}
