//! What the HSA runtime gives a kernel beside its own arguments: hidden ones, the dispatch packet and the queue.

use wavetank_isa::object::Kernel;

use super::arguments::{self, Arguments};
use super::shape::Shape;
use crate::machine::{PRIVATE_APERTURE, SHARED_APERTURE};

pub(super) const PACKET_BYTES: usize = 64;
pub(super) const QUEUE_BYTES: usize = 256;
const HIDDEN_BYTES: u32 = 256;

/// Where code objects keep their hidden arguments from version 5 on, as offset and size.
#[rustfmt::skip]
const FIXED_LAYOUT: &[(&str, u32, u32)] = &[
    ("hidden_block_count_x", 0, 4), ("hidden_block_count_y", 4, 4), ("hidden_block_count_z", 8, 4),
    ("hidden_group_size_x", 12, 2), ("hidden_group_size_y", 14, 2), ("hidden_group_size_z", 16, 2),
    ("hidden_grid_dims", 64, 2),
    ("hidden_printf_buffer", 72, 8), ("hidden_hostcall_buffer", 80, 8), ("hidden_multigrid_sync_arg", 88, 8),
    ("hidden_heap_v1", 96, 8), ("hidden_default_queue", 104, 8), ("hidden_completion_action", 112, 8),
    ("hidden_dynamic_lds_size", 120, 4),
    ("hidden_private_base", 192, 4), ("hidden_shared_base", 196, 4), ("hidden_queue_ptr", 200, 8),
];

/// Hidden pointers to parts of a runtime, and what each is for. A device provides some, and a lone launch none.
pub(super) const SERVICES: &[(&str, &str)] = &[
    ("hidden_printf_buffer", "printf"),
    ("hidden_hostcall_buffer", "a call to the host for printf or assert"),
    ("hidden_multigrid_sync_arg", "a grid-wide barrier"),
    ("hidden_heap_v1", "device-side malloc"),
    ("hidden_default_queue", "device-side enqueue"),
    ("hidden_completion_action", "device-side enqueue"),
];

pub(super) struct Abi<'a> {
    pub kernel: &'a Kernel,
    pub code_object_version: Option<u8>,
    pub shape: Shape,
    /// Where the code object is loaded.
    pub image: u64,
    pub arguments: u64,
    pub packet: u64,
    pub queue: u64,
    /// An address for each of [`SERVICES`].
    pub services: Vec<u64>,
}

impl Abi<'_> {
    /// The arguments' bytes, with the hidden ones filled in.
    pub fn hidden_arguments(&self, arguments: &Arguments<'_>) -> Vec<u8> {
        let mut bytes = vec![0; arguments.size as usize];
        let mut fill = |kind: &str, offset: u32, size: u32| {
            put(&mut bytes, offset as usize, &self.hidden(kind).to_le_bytes()[..size.min(8) as usize]);
        };
        for argument in arguments::described(self.kernel).unwrap_or_default().iter().filter(|a| a.is_hidden()) {
            fill(&argument.value_kind, argument.offset, argument.size);
        }
        // Without metadata, the size of the segment shows whether the compiler left room for them.
        if let Some(start) = arguments.packed_end.map(|end| end.next_multiple_of(8))
            && self.code_object_version.is_none_or(|version| version >= 5)
            && arguments.size == start + HIDDEN_BYTES
        {
            FIXED_LAYOUT.iter().for_each(|&(kind, offset, size)| fill(kind, start + offset, size));
        }
        bytes
    }

    /// Remainders and global offsets are 0, since a launch has whole groups and starts at the origin.
    fn hidden(&self, kind: &str) -> u64 {
        let Shape { groups, block, lds_bytes, .. } = self.shape;
        match kind {
            "hidden_block_count_x" => groups[0].into(),
            "hidden_block_count_y" => groups[1].into(),
            "hidden_block_count_z" => groups[2].into(),
            "hidden_group_size_x" => block[0].into(),
            "hidden_group_size_y" => block[1].into(),
            "hidden_group_size_z" => block[2].into(),
            "hidden_grid_dims" => self.shape.dimensions().into(),
            "hidden_dynamic_lds_size" => (lds_bytes - self.kernel.descriptor.group_segment_size()).into(),
            "hidden_private_base" => PRIVATE_APERTURE >> 32,
            "hidden_shared_base" => SHARED_APERTURE >> 32,
            "hidden_queue_ptr" => self.queue,
            _ => SERVICES.iter().position(|service| service.0 == kind).map_or(0, |index| self.services[index]),
        }
    }

    /// An `hsa_kernel_dispatch_packet_t`.
    pub fn packet(&self) -> Vec<u8> {
        // A kernel dispatch with the barrier bit, that acquires and releases at system scope.
        const HEADER: u16 = 2 | 1 << 8 | 2 << 9 | 2 << 11;
        let mut bytes = vec![0; PACKET_BYTES];
        put(&mut bytes, 0, &HEADER.to_le_bytes());
        put(&mut bytes, 2, &self.shape.dimensions().to_le_bytes());
        put(&mut bytes, 4, self.shape.block.map(|size| (size as u16).to_le_bytes()).as_flattened());
        put(&mut bytes, 12, self.shape.grid().map(u32::to_le_bytes).as_flattened());
        put(&mut bytes, 24, &self.shape.scratch_bytes.to_le_bytes());
        put(&mut bytes, 28, &self.shape.lds_bytes.to_le_bytes());
        put(&mut bytes, 32, &(self.image + self.kernel.descriptor_address).to_le_bytes());
        put(&mut bytes, 40, &self.arguments.to_le_bytes());
        bytes
    }

    /// An `amd_queue_t` whose ring holds the one packet. Code before gfx9 reads the apertures from it.
    pub fn queue(&self) -> Vec<u8> {
        const KERNEL_DISPATCH_FEATURE: u32 = 1;
        let mut bytes = vec![0; QUEUE_BYTES];
        put(&mut bytes, 4, &KERNEL_DISPATCH_FEATURE.to_le_bytes());
        put(&mut bytes, 8, &self.packet.to_le_bytes());
        put(&mut bytes, 24, &1u32.to_le_bytes());
        put(&mut bytes, 64, &self.hidden("hidden_shared_base").to_le_bytes()[..4]);
        put(&mut bytes, 68, &self.hidden("hidden_private_base").to_le_bytes()[..4]);
        bytes
    }
}

pub(super) fn put(bytes: &mut [u8], offset: usize, value: &[u8]) {
    bytes[offset..][..value.len()].copy_from_slice(value);
}
