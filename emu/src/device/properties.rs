//! What a runtime tells programs about the device.

use wavetank_isa::object::Kernel;
use wavetank_isa::{Generation, Target};

use crate::launch::resident::lds_limit;

/// The limits are the target's own. The rest describes no real card: it is small, since programs size grids by it.
#[derive(Clone, Copy, Debug)]
pub struct Properties {
    pub wave_size: u32,
    /// For one workgroup.
    pub lds_bytes: u32,
    pub registers_per_unit: u32,
}

impl Properties {
    pub const COMPUTE_UNITS: u32 = 8;
    pub const MAX_BLOCK: u32 = 1024;
    pub const ITEMS_PER_UNIT: u32 = 2048;
    pub const CLOCK_KHZ: u32 = 1_000_000;
    pub const BUS_BITS: u32 = 256;

    pub fn of(target: Target) -> Self {
        let registers_per_unit = if target.generation() > Generation::Gfx9 { 128 << 10 } else { 64 << 10 };
        Self { wave_size: target.wave_size().lanes() as u32, lds_bytes: lds_limit(target), registers_per_unit }
    }

    /// The most work-items that a workgroup of the kernel may have.
    pub fn max_block(kernel: &Kernel) -> u32 {
        let declared = kernel.metadata.as_ref().and_then(|metadata| metadata.max_block).filter(|&most| most != 0);
        declared.map_or(Self::MAX_BLOCK, |most| most.min(Self::MAX_BLOCK))
    }

    /// The VGPRs that the kernel uses, or else those that it is given.
    pub fn registers(kernel: &Kernel) -> u32 {
        kernel.metadata.as_ref().map_or_else(|| kernel.descriptor.vgpr_count(), |metadata| metadata.vgpr_count)
    }

    /// How many workgroups share a compute unit, going by their waves and their LDS.
    pub fn groups_per_unit(&self, kernel: &Kernel, block: u32, dynamic_lds: u64) -> u32 {
        if !(1..=Self::max_block(kernel)).contains(&block) {
            return 0;
        }
        let lds = dynamic_lds.saturating_add(kernel.descriptor.group_segment_size().into());
        let by_lds = u64::from(self.lds_bytes) / lds.max(1);
        (Self::ITEMS_PER_UNIT / block.next_multiple_of(self.wave_size)).min(by_lds as u32)
    }
}
