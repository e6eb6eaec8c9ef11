//! A launch that has been checked and loaded, and the address ranges that belong to the machine.

use std::sync::Arc;

use wavetank_isa::object::KernelDescriptor;
use wavetank_isa::{Target, WaveSize};

use super::{Host, Preset};
use crate::lower::Kept;

/// Flat addresses with this high half are in LDS.
pub(crate) const SHARED_APERTURE: u64 = 0x1000_0000_0000_0000;
/// Flat addresses with this high half are in scratch; on gfx1250, those with these top six bits.
pub(crate) const PRIVATE_APERTURE: u64 = 0x2000_0000_0000_0000;
/// Global addresses from here to 2^48 are the waves' scratch.
pub(crate) const SCRATCH_ARENA: u64 = 0xf000_0000_0000;
/// Twice the most scratch that any target gives a wave.
const SCRATCH_PER_WAVE: u64 = 1 << 27;
/// Room for 16 workgroups of 32 waves.
const SCRATCH_PER_CLUSTER: u64 = 512 * SCRATCH_PER_WAVE;

/// The machine relies on the limits given here, so whoever fills this in checks them.
#[derive(Clone, Debug)]
pub(crate) struct Dispatch {
    /// With the kernel's wave size.
    pub target: Target,
    pub descriptor: KernelDescriptor,
    pub entry: u64,
    /// A multiple of `cluster`, with at least 1 and less than 2^64 workgroups in all.
    pub groups: [u32; 3],
    /// From 1 to 1024 work-items in all.
    pub block: [u32; 3],
    /// From 1 to 16 workgroups in all.
    pub cluster: [u32; 3],
    /// For each workgroup, static and dynamic together.
    pub lds_bytes: u32,
    /// For each lane, the dynamic stack included. At most 64 MiB for a wave.
    pub scratch_bytes: u32,
    pub kernarg_address: u64,
    pub packet_address: u64,
    pub queue_address: u64,
    pub preset: Option<Arc<Preset>>,
    pub host: Option<Arc<dyn Host>>,
    /// Shared by the launches of one loaded image.
    pub code: Arc<Kept>,
}

impl Dispatch {
    pub fn items_per_group(&self) -> usize {
        self.block.iter().product::<u32>() as usize
    }

    pub fn waves_per_group(&self) -> usize {
        self.items_per_group().div_ceil(32).div_ceil(if self.target.wave_size() == WaveSize::Wave64 { 2 } else { 1 })
    }

    pub fn groups_per_cluster(&self) -> usize {
        self.cluster.iter().product::<u32>() as usize
    }

    pub fn cluster_count(&self) -> u64 {
        self.clusters().into_iter().map(u64::from).product()
    }

    fn clusters(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.groups[axis] / self.cluster[axis])
    }

    /// A cluster's place in the grid, counted in clusters.
    pub fn cluster_id(&self, number: u64) -> [u32; 3] {
        unflatten(number, self.clusters())
    }

    /// The place in the grid of a workgroup, by its place in the order of dispatch.
    pub fn group_id(&self, number: u64) -> [u32; 3] {
        let groups = self.groups_per_cluster() as u64;
        let (cluster, position) = (self.cluster_id(number / groups), unflatten(number % groups, self.cluster));
        std::array::from_fn(|axis| cluster[axis] * self.cluster[axis] + position[axis])
    }

    pub fn position_in_cluster(&self, group: usize) -> [u32; 3] {
        unflatten(group as u64, self.cluster)
    }

    pub fn item_id(&self, item: usize) -> [u32; 3] {
        unflatten(item as u64, self.block)
    }

    /// The global address of the scratch of a cluster's wave. It does not depend on the order in which waves run.
    pub fn scratch_address(cluster: u64, wave: usize) -> u64 {
        let clusters = ((1 << 48) - SCRATCH_ARENA) / SCRATCH_PER_CLUSTER;
        SCRATCH_ARENA + cluster % clusters * SCRATCH_PER_CLUSTER + wave as u64 * SCRATCH_PER_WAVE
    }

    /// The offset of a global address in the scratch of whichever wave it belongs to.
    pub fn scratch_offset(address: u64) -> Option<u64> {
        (SCRATCH_ARENA..1 << 48).contains(&address).then_some(address % SCRATCH_PER_WAVE)
    }

    /// The wave of this cluster in whose part of the arena a global address lies, and the offset there.
    pub fn scratch_owner(cluster: u64, address: u64) -> Option<(usize, u64)> {
        let offset = address.checked_sub(Self::scratch_address(cluster, 0)).filter(|&at| at < SCRATCH_PER_CLUSTER)?;
        Some(((offset / SCRATCH_PER_WAVE) as usize, offset % SCRATCH_PER_WAVE))
    }
}

fn unflatten(index: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    // Divisions are slow, and most shapes have one axis.
    if index < x {
        return [index as u32, 0, 0];
    }
    [index % x, index / x % y, index / x / y].map(|id| id as u32)
}
