//! Checks a launch's dimensions, LDS and scratch against the hardware's limits and the kernel's.

use wavetank_isa::object::Kernel;
use wavetank_isa::{Family, Generation, Target};

use super::Launch;
use super::error::{LaunchError, require};

const MAX_BLOCK: u128 = 1024;
const MAX_CLUSTER: u128 = 16;
/// wavetank's own limit. Hardware has one for each axis.
const MAX_GROUPS: u128 = u32::MAX as u128;
const DEFAULT_STACK: u32 = 16 << 10;

/// The sizes of a launch, all within their limits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub groups: [u32; 3],
    pub block: [u32; 3],
    pub cluster: [u32; 3],
    /// For each group, static and dynamic together.
    pub lds_bytes: u32,
    /// For each lane, the stack included.
    pub scratch_bytes: u32,
}

impl Shape {
    pub fn of(launch: &Launch<'_>, dynamic_lds: u64) -> Result<Self, LaunchError> {
        let (kernel, groups, block) = (launch.kernel, launch.groups, launch.block);
        let declared = kernel.metadata.as_ref().and_then(|metadata| metadata.cluster_dims);
        let cluster = launch.cluster.or(declared).unwrap_or([1; 3]);
        for (what, size) in [("grid", groups), ("block", block), ("cluster", cluster)] {
            require(volume(size) != 0, || format!("a {what} of {} is empty", spell(size)))?;
        }
        check_block(kernel, block)?;
        check_cluster(kernel, groups, cluster, declared)?;
        let lds_bytes = lds_bytes(kernel, dynamic_lds)?;
        let shape = Self { groups, block, cluster, lds_bytes, scratch_bytes: scratch_bytes(kernel, launch.stack)? };
        shape.check_grid(kernel.descriptor.target())?;
        Ok(shape)
    }

    /// In work-items.
    pub fn grid(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.groups[axis] * self.block[axis])
    }

    /// Up to the last axis that has more than one work-item.
    pub fn dimensions(&self) -> u16 {
        self.grid().iter().rposition(|&size| size > 1).map_or(1, |axis| axis as u16 + 1)
    }

    fn check_grid(&self, target: Target) -> Result<(), LaunchError> {
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let (groups, block) = (self.groups[axis], self.block[axis]);
            require(groups.checked_mul(block).is_some(), || {
                format!("{groups} groups of {block} work-items in {name} do not fit the grid's 32-bit size")
            })?;
            // The two ids share ttmp7.
            let narrow = axis > 0 && target.generation() >= Generation::Gfx12;
            require(!narrow || groups / self.cluster[axis] <= 1 << 16, || {
                format!("{groups} groups in {name} do not fit the 16-bit id that {target} has for them")
            })?;
        }
        require(volume(self.groups) <= MAX_GROUPS, || {
            format!("a grid of {} has more than the limit of {MAX_GROUPS} groups", spell(self.groups))
        })
    }
}

fn check_block(kernel: &Kernel, block: [u32; 3]) -> Result<(), LaunchError> {
    let (name, items) = (&kernel.name, volume(block));
    require(items <= MAX_BLOCK, || {
        format!("a block of {items} work-items is too large; the hardware's limit is {MAX_BLOCK}")
    })?;
    let Some(metadata) = &kernel.metadata else { return Ok(()) };
    if let Some(required) = metadata.required_block {
        require(block == required, || {
            format!("kernel `{name}` requires a block of {}, not {}", spell(required), spell(block))
        })?;
    }
    let limit = metadata.max_block.filter(|&limit| limit != 0).map_or(MAX_BLOCK, u128::from);
    require(items <= limit, || {
        format!("a block of {items} work-items is too large; kernel `{name}` was built for at most {limit}")
    })
}

fn check_cluster(
    kernel: &Kernel,
    groups: [u32; 3],
    cluster: [u32; 3],
    declared: Option<[u32; 3]>,
) -> Result<(), LaunchError> {
    let (target, count) = (kernel.descriptor.target(), volume(cluster));
    require(count == 1 || target.family() == Family::Gfx1250, || format!("{target} has no clusters"))?;
    require(count <= MAX_CLUSTER, || {
        format!("a cluster of {count} groups is too large; the hardware's limit is {MAX_CLUSTER}")
    })?;
    if let Some(declared) = declared {
        require(cluster == declared, || {
            format!("kernel `{}` requires a cluster of {}, not {}", kernel.name, spell(declared), spell(cluster))
        })?;
    }
    require((0..3).all(|axis| groups[axis].is_multiple_of(cluster[axis])), || {
        format!("a grid of {} groups does not divide into clusters of {}", spell(groups), spell(cluster))
    })
}

/// For one workgroup.
pub(crate) fn lds_limit(target: Target) -> u32 {
    match target.family() {
        Family::Gfx600 => 32 << 10,
        Family::Gfx950 => 160 << 10,
        Family::Gfx1250 => 320 << 10,
        _ => 64 << 10,
    }
}

fn lds_bytes(kernel: &Kernel, dynamic: u64) -> Result<u32, LaunchError> {
    let (target, fixed) = (kernel.descriptor.target(), kernel.descriptor.group_segment_size());
    let limit = lds_limit(target);
    require(u64::from(fixed) + dynamic <= limit.into(), || {
        format!("{fixed} bytes of static LDS and {dynamic} of dynamic LDS are more than the {limit} of {target}")
    })?;
    Ok(fixed + dynamic as u32)
}

fn scratch_bytes(kernel: &Kernel, stack: Option<u32>) -> Result<u32, LaunchError> {
    let (target, fixed) = (kernel.descriptor.target(), kernel.descriptor.private_segment_size());
    let dynamic = kernel.descriptor.uses_dynamic_stack()
        || kernel.metadata.as_ref().is_some_and(|metadata| metadata.uses_dynamic_stack);
    let stack = stack.unwrap_or(if dynamic { DEFAULT_STACK } else { 0 });
    // The widest value of COMPUTE_TMPRING_SIZE.WAVESIZE, times its unit.
    let wave_limit: u32 = match target.generation() {
        Generation::Gfx12 => ((1 << 18) - 1) * 256,
        Generation::Gfx11 => ((1 << 15) - 1) * 256,
        _ => ((1 << 13) - 1) * 1024,
    };
    let limit = wave_limit / target.wave_size().lanes() as u32;
    fixed.checked_add(stack).filter(|&total| total <= limit).ok_or_else(|| {
        LaunchError::new(format!(
            "{fixed} bytes of scratch and {stack} of stack are more than the {limit} that a lane of {target} may have"
        ))
    })
}

fn volume(size: [u32; 3]) -> u128 {
    size.into_iter().map(u128::from).product()
}

fn spell([x, y, z]: [u32; 3]) -> String {
    format!("{x},{y},{z}")
}
