//! The registers that a wave starts with, by "Initial Kernel Execution State" in LLVM's AMDGPUUsage.

use wavetank_isa::object::UserSgpr;
use wavetank_isa::{Family, Generation, Target, WaveSize};

use super::{Cluster, Dispatch, Mode, PRIVATE_APERTURE, Sreg, Vreg, Wave};
use crate::Memory;

/// Every wave of a cluster, workgroup after workgroup.
pub(crate) fn waves(dispatch: &Dispatch, memory: &Memory<'_>, cluster: &Cluster) -> Vec<Wave> {
    let mut waves = alike_in_all_clusters(dispatch, memory);
    set_own_registers(&mut waves, dispatch, memory, cluster);
    waves
}

/// Starts clusters in the waves of those that have ended. For a short kernel, starting costs more than running.
#[derive(Default)]
pub(super) struct Starter {
    fresh: Vec<Wave>,
    pub spare: Option<Vec<Wave>>,
}

impl Starter {
    pub fn waves(&mut self, dispatch: &Dispatch, memory: &Memory<'_>, cluster: &Cluster) -> Vec<Wave> {
        let Some(mut waves) = self.spare.take() else { return waves(dispatch, memory, cluster) };
        if self.fresh.is_empty() {
            self.fresh = alike_in_all_clusters(dispatch, memory);
        }
        waves.iter_mut().zip(&self.fresh).for_each(|(wave, fresh)| wave.reset_to(fresh));
        set_own_registers(&mut waves, dispatch, memory, cluster);
        waves
    }
}

fn alike_in_all_clusters(dispatch: &Dispatch, memory: &Memory<'_>) -> Vec<Wave> {
    let per_group = dispatch.waves_per_group();
    let start = |number: usize| {
        let mut wave = Wave::new(dispatch.target.wave_size(), number / per_group, number % per_group);
        wave.pc = dispatch.entry;
        set_mode(&mut wave, dispatch);
        set_work_items(&mut wave, dispatch);
        set_user_sgprs(&mut wave, dispatch, memory, Scratch { group: 0, wave: 0 });
        wave
    };
    (0..dispatch.groups_per_cluster() * per_group).map(start).collect()
}

fn set_own_registers(waves: &mut [Wave], dispatch: &Dispatch, memory: &Memory<'_>, cluster: &Cluster) {
    let is_scratch = |sgpr| matches!(sgpr, UserSgpr::PrivateSegmentBuffer | UserSgpr::FlatScratchInit);
    let (names_scratch, id) = (dispatch.descriptor.user_sgprs().any(is_scratch), dispatch.cluster_id(cluster.number));
    for (number, wave) in waves.iter_mut().enumerate() {
        let scratch = Scratch {
            group: Dispatch::scratch_address(cluster.number, number - wave.index),
            wave: Dispatch::scratch_address(cluster.number, number),
        };
        if names_scratch {
            set_user_sgprs(wave, dispatch, memory, scratch);
        }
        set_system_sgprs(wave, dispatch, cluster, scratch);
        set_trap_temporaries(wave, dispatch, id);
    }
}

/// Where scratch begins. Older targets get the workgroup's address, and add the wave's offset themselves.
#[derive(Clone, Copy)]
struct Scratch {
    group: u64,
    wave: u64,
}

fn has_architected_scratch(target: Target) -> bool {
    matches!(target.family(), Family::Gfx942 | Family::Gfx950) || target.generation() >= Generation::Gfx11
}

fn packs_item_ids(target: Target) -> bool {
    has_architected_scratch(target) || target.family() == Family::Gfx90a
}

/// How many VGPRs a wave starts with a value in.
pub(crate) fn vgpr_count(dispatch: &Dispatch) -> u32 {
    if packs_item_ids(dispatch.target) { 1 } else { dispatch.descriptor.workitem_id_count().min(3) }
}

/// How many SGPRs a wave starts with a value in.
pub(crate) fn sgpr_count(dispatch: &Dispatch) -> usize {
    dispatch.descriptor.user_sgpr_count() as usize + system_values(dispatch, [0; 3], 0, 0).count()
}

/// What follows the user SGPRs.
fn system_values(dispatch: &Dispatch, group: [u32; 3], info: u32, scratch_offset: u32) -> impl Iterator<Item = u32> {
    let Dispatch { descriptor, target, .. } = dispatch;
    // gfx12 has the ids in trap temporaries alone.
    let ids = (group.into_iter().zip(descriptor.workgroup_ids()))
        .filter_map(|(id, enabled)| (enabled && target.generation() < Generation::Gfx12).then_some(id));
    let needs_offset = descriptor.enables_private_segment() && !has_architected_scratch(*target);
    ids.chain(descriptor.workgroup_info().then_some(info)).chain(needs_offset.then_some(scratch_offset))
}

fn set_mode(wave: &mut Wave, Dispatch { descriptor, .. }: &Dispatch) {
    wave.mode = Mode(descriptor.float_mode().into());
    wave.mode.set(Mode::DX10_CLAMP, descriptor.dx10_clamp().into());
    wave.mode.set(Mode::IEEE, descriptor.ieee_mode().into());
    wave.mode.set(Mode::FP16_OVERFLOW, descriptor.fp16_overflow().into());
}

fn set_work_items(wave: &mut Wave, dispatch: &Dispatch) {
    let first = wave.index * wave.lane_count();
    let active = wave.lane_count().min(dispatch.items_per_group() - first);
    wave.set_mask(Sreg::EXEC, u64::MAX >> (64 - active));
    wave.reserve(Vreg::V0 + 3);
    let packed = packs_item_ids(dispatch.target);
    let axes = dispatch.descriptor.workitem_id_count();
    let mut id = dispatch.item_id(first);
    for lane in 0..active {
        for (axis, id) in (0..axes).zip(id) {
            let (register, shift) = if packed { (Vreg::V0, 10 * axis) } else { (Vreg::V0 + axis, 0) };
            wave[register][lane] |= id << shift;
        }
        id = if id[0] + 1 < dispatch.block[0] { [id[0] + 1, id[1], id[2]] } else { dispatch.item_id(first + lane + 1) };
    }
}

fn set_user_sgprs(wave: &mut Wave, dispatch: &Dispatch, memory: &Memory<'_>, scratch: Scratch) {
    let descriptor = &dispatch.descriptor;
    let requested = descriptor.user_sgprs().flat_map(|sgpr| {
        let value: u128 = match sgpr {
            UserSgpr::PrivateSegmentBuffer => scratch_descriptor(dispatch.target, scratch.group),
            UserSgpr::DispatchPointer => dispatch.packet_address.into(),
            UserSgpr::QueuePointer => dispatch.queue_address.into(),
            UserSgpr::KernargPointer => dispatch.kernarg_address.into(),
            UserSgpr::DispatchId => 0,
            UserSgpr::FlatScratchInit => scratch.group.into(),
            UserSgpr::PrivateSegmentSize => dispatch.scratch_bytes.next_multiple_of(4).into(),
        };
        (0..sgpr.dwords()).map(move |dword| (value >> (32 * dword)) as u32)
    });
    let preloaded = (0..descriptor.preload_length()).map(|dword| {
        let address = dispatch.kernarg_address + 4 * u64::from(descriptor.preload_offset() + dword);
        // The arguments may end inside a dword, and what follows them reads as zero.
        u32::from_le_bytes([0, 1, 2, 3].map(|byte| {
            let mut value = [0];
            memory.read(address + byte, &mut value).map_or(0, |()| value[0])
        }))
    });
    for (index, value) in (0..descriptor.user_sgpr_count()).zip(requested.chain(preloaded)) {
        wave[Sreg(0) + index] = value;
    }
}

/// A buffer that is swizzled so that lanes interleave by dword, and has no bound of its own.
pub(super) fn scratch_descriptor(target: Target, address: u64) -> u128 {
    const SWIZZLE: u128 = 1 << 63;
    const SELECT_XYZW: u32 = 0xfac;
    const ADD_LANE: u32 = 1 << 23;
    /// Format 32_UINT, resource level 1, and the bounds mode that checks only for an empty buffer.
    const GFX10_FIELDS: u32 = 20 << 12 | 1 << 24 | 2 << 28;
    let index_stride = if target.wave_size() == WaveSize::Wave64 { 3 << 21 } else { 2 << 21 };
    let recent = if target.generation() >= Generation::Gfx10 { GFX10_FIELDS } else { 0 };
    let flags = SELECT_XYZW | index_stride | ADD_LANE | recent;
    u128::from(address) | SWIZZLE | u128::from(u32::MAX) << 64 | u128::from(flags) << 96
}

fn set_system_sgprs(wave: &mut Wave, dispatch: &Dispatch, cluster: &Cluster, scratch: Scratch) {
    let Dispatch { descriptor, target, .. } = dispatch;
    let wave_id = if target.family() >= Family::Gfx942 { (wave.index as u32) << 20 } else { 0 };
    let info = u32::from(wave.index == 0) << 31 | wave_id | dispatch.waves_per_group() as u32;
    let values = system_values(dispatch, cluster.groups[wave.group].id, info, (scratch.wave - scratch.group) as u32);
    for (index, value) in (descriptor.user_sgpr_count()..).zip(values) {
        wave[Sreg(0) + index] = value;
    }
    if has_architected_scratch(*target) {
        wave.set_pair(Sreg::FLAT_SCRATCH, scratch.wave);
        // A flat pointer leaves out the five lane bits of the address (CDNA5 guide, 6.10).
        wave.set_pair(Sreg::FLAT_SCRATCH_BASE, PRIVATE_APERTURE | scratch.wave >> 5);
    }
}

fn set_trap_temporaries(wave: &mut Wave, dispatch: &Dispatch, [x, y, z]: [u32; 3]) {
    let index = wave.index as u32;
    if dispatch.target.generation() >= Generation::Gfx12 {
        const HAS_Y_AND_Z: u32 = 1 << 30;
        let sizes = dispatch.cluster.into_iter().chain([dispatch.groups_per_cluster() as u32]).map(|size| size - 1);
        let nibbles = dispatch.position_in_cluster(wave.group).into_iter().chain(sizes);
        wave[Sreg::TTMP0 + 6] = nibbles.zip(0..).map(|(nibble, place)| nibble << (4 * place)).sum();
        wave[Sreg::TTMP0 + 7] = y & 0xffff | z << 16;
        wave[Sreg::TTMP0 + 8] = HAS_Y_AND_Z | index << 25;
        wave[Sreg::TTMP0 + 9] = x;
    } else if matches!(dispatch.target.family(), Family::Gfx942 | Family::Gfx950) {
        for (register, value) in (8..).zip([x, y, z, index]) {
            wave[Sreg::TTMP0 + register] = value;
        }
    }
}
