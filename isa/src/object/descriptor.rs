//! The 64 bytes that tell the hardware how to start a kernel.

use crate::{Family, Generation, Target, WaveSize};

/// Where the distance from the descriptor to the code is stored.
pub(crate) const ENTRY_OFFSET: usize = 16;

/// Bits within one of the descriptor's dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    dword: u8,
    shift: u8,
    pub width: u8,
}

impl Field {
    /// The `count`th one-bit field after this one.
    pub const fn after(self, count: u8) -> Self {
        Self { shift: self.shift + count, ..self }
    }

    pub fn max(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }
}

#[rustfmt::skip]
pub(crate) mod fields {
    use super::Field;

    const fn whole(dword: u8) -> Field { Field { dword, shift: 0, width: 32 } }
    const fn rsrc3(shift: u8, width: u8) -> Field { Field { dword: 11, shift, width } }
    const fn rsrc1(shift: u8, width: u8) -> Field { Field { dword: 12, shift, width } }
    const fn rsrc2(shift: u8, width: u8) -> Field { Field { dword: 13, shift, width } }
    const fn properties(shift: u8, width: u8) -> Field { Field { dword: 14, shift, width } }

    pub const GROUP_SEGMENT_SIZE: Field = whole(0);
    pub const PRIVATE_SEGMENT_SIZE: Field = whole(1);
    pub const KERNARG_SIZE: Field = whole(2);

    pub const ACCUM_OFFSET: Field = rsrc3(0, 6);
    pub const TG_SPLIT: Field = rsrc3(16, 1);
    pub const SHARED_VGPR_COUNT: Field = rsrc3(0, 4);
    pub const INST_PREF_SIZE_GFX11: Field = rsrc3(4, 6);
    pub const INST_PREF_SIZE_GFX12: Field = rsrc3(4, 8);
    pub const NAMED_BARRIER_COUNT: Field = rsrc3(14, 3);

    pub const VGPR_BLOCKS: Field = rsrc1(0, 6);
    pub const SGPR_BLOCKS: Field = rsrc1(6, 4);
    pub const FLOAT_MODE: Field = rsrc1(12, 8);
    pub const ROUND_MODE_32: Field = rsrc1(12, 2);
    pub const ROUND_MODE_16_64: Field = rsrc1(14, 2);
    pub const DENORM_MODE_32: Field = rsrc1(16, 2);
    pub const DENORM_MODE_16_64: Field = rsrc1(18, 2);
    pub const DX10_CLAMP: Field = rsrc1(21, 1);
    pub const ROUND_ROBIN: Field = rsrc1(21, 1);
    pub const IEEE_MODE: Field = rsrc1(23, 1);
    pub const FP16_OVERFLOW: Field = rsrc1(26, 1);
    pub const WGP_MODE: Field = rsrc1(29, 1);
    pub const MEMORY_ORDERED: Field = rsrc1(30, 1);
    pub const FORWARD_PROGRESS: Field = rsrc1(31, 1);

    pub const PRIVATE_SEGMENT: Field = rsrc2(0, 1);
    pub const USER_SGPR_COUNT: Field = rsrc2(1, 5);
    pub const USER_SGPR_COUNT_GFX1250: Field = rsrc2(1, 6);
    /// For x, with y and z after it.
    pub const WORKGROUP_ID: Field = rsrc2(7, 1);
    pub const WORKGROUP_INFO: Field = rsrc2(10, 1);
    pub const WORKITEM_ID: Field = rsrc2(11, 2);
    /// The first of seven.
    pub const EXCEPTION: Field = rsrc2(24, 1);

    /// The first of seven, in the order of `UserSgpr`.
    pub const USER_SGPR: Field = properties(0, 1);
    pub const WAVE32: Field = properties(10, 1);
    pub const DYNAMIC_STACK: Field = properties(11, 1);
    pub const PRELOAD_LENGTH: Field = properties(16, 7);
    pub const PRELOAD_OFFSET: Field = properties(23, 9);
}

use fields::*;

/// A value that a kernel may ask for in its first SGPRs. Those that it asks for are packed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserSgpr {
    PrivateSegmentBuffer,
    DispatchPointer,
    QueuePointer,
    KernargPointer,
    DispatchId,
    FlatScratchInit,
    PrivateSegmentSize,
}

impl UserSgpr {
    const ALL: [Self; 7] = [
        Self::PrivateSegmentBuffer,
        Self::DispatchPointer,
        Self::QueuePointer,
        Self::KernargPointer,
        Self::DispatchId,
        Self::FlatScratchInit,
        Self::PrivateSegmentSize,
    ];

    pub fn dwords(self) -> u32 {
        match self {
            Self::PrivateSegmentBuffer => 4,
            Self::PrivateSegmentSize => 1,
            _ => 2,
        }
    }
}

/// Whether VGPRs and AGPRs share one file, split at `accum_offset`.
pub(crate) fn has_unified_file(target: Target) -> bool {
    matches!(target.family(), Family::Gfx90a | Family::Gfx942 | Family::Gfx950)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelDescriptor {
    target: Target,
    bytes: [u8; 64],
}

impl KernelDescriptor {
    pub fn new(target: Target, bytes: [u8; 64]) -> Self {
        Self { target, bytes }
    }

    pub fn bytes(&self) -> &[u8; 64] {
        &self.bytes
    }

    /// The processor at the kernel's wave size: what to decode its code with.
    pub fn target(&self) -> Target {
        let asked = if self.is_set(WAVE32) { WaveSize::Wave32 } else { WaveSize::Wave64 };
        self.target.with_wave_size(asked).unwrap_or(self.target)
    }

    pub fn wave_size(&self) -> WaveSize {
        self.target().wave_size()
    }

    /// Static LDS, in bytes for each group.
    pub fn group_segment_size(&self) -> u32 {
        self.get(GROUP_SEGMENT_SIZE)
    }

    /// Fixed scratch, in bytes for each lane.
    pub fn private_segment_size(&self) -> u32 {
        self.get(PRIVATE_SEGMENT_SIZE)
    }

    /// In bytes. Hand-written kernels often leave it 0.
    pub fn kernarg_size(&self) -> u32 {
        self.get(KERNARG_SIZE)
    }

    pub fn uses_dynamic_stack(&self) -> bool {
        self.is_set(DYNAMIC_STACK)
    }

    /// Whether scratch is set up. Without architected flat scratch, the last system SGPR then holds the wave's offset.
    pub fn enables_private_segment(&self) -> bool {
        self.is_set(PRIVATE_SEGMENT)
    }

    /// Those that the kernel asks for, from s0. Preloaded arguments follow them.
    pub fn user_sgprs(&self) -> impl Iterator<Item = UserSgpr> {
        UserSgpr::ALL.into_iter().filter(|&sgpr| self.is_set(USER_SGPR.after(sgpr as u8)))
    }

    /// The number of the first system SGPR.
    pub fn user_sgpr_count(&self) -> u32 {
        self.get(self.user_sgpr_count_field())
    }

    /// How many dwords of the arguments are copied to SGPRs.
    pub fn preload_length(&self) -> u32 {
        self.get(PRELOAD_LENGTH)
    }

    /// The first dword of the arguments that is copied.
    pub fn preload_offset(&self) -> u32 {
        self.get(PRELOAD_OFFSET)
    }

    /// Whether the group's x, y and z each get a system SGPR.
    pub fn workgroup_ids(&self) -> [bool; 3] {
        [0, 1, 2].map(|axis| self.is_set(WORKGROUP_ID.after(axis)))
    }

    /// Whether a system SGPR after the ids describes the group.
    pub fn workgroup_info(&self) -> bool {
        self.is_set(WORKGROUP_INFO)
    }

    /// How many of the work-item's x, y and z are set up: 1 to 3.
    pub fn workitem_id_count(&self) -> u32 {
        self.get(WORKITEM_ID).min(2) + 1
    }

    /// The low byte of MODE: two bits each for f32 rounding, f16 and f64 rounding, then denormals in the same order.
    pub fn float_mode(&self) -> u8 {
        self.get(FLOAT_MODE) as u8
    }

    /// The bit in MODE. False from gfx12, which has none.
    pub fn ieee_mode(&self) -> bool {
        self.target.generation() < Generation::Gfx12 && self.is_set(IEEE_MODE)
    }

    /// The bit in MODE. False from gfx12, which has none.
    pub fn dx10_clamp(&self) -> bool {
        self.target.generation() < Generation::Gfx12 && self.is_set(DX10_CLAMP)
    }

    pub fn fp16_overflow(&self) -> bool {
        self.target.generation() >= Generation::Gfx9 && self.is_set(FP16_OVERFLOW)
    }

    /// The seven enable bits of MODE, from invalid operation to integer division by zero.
    pub fn exceptions(&self) -> u8 {
        (0..7).map(|bit| u8::from(self.is_set(EXCEPTION.after(bit))) << bit).sum()
    }

    /// Whether a group may be spread over both compute units of a workgroup processor.
    pub fn wgp_mode(&self) -> bool {
        self.target.generation() >= Generation::Gfx10 && self.is_set(WGP_MODE)
    }

    /// Whether a group may be spread over several compute units, on gfx90a and its successors.
    pub fn tg_split(&self) -> bool {
        has_unified_file(self.target) && self.is_set(TG_SPLIT)
    }

    /// Vector registers for each lane, in whole granules. With one file it includes the AGPRs; gfx908 has as many again.
    pub fn vgpr_count(&self) -> u32 {
        (self.get(VGPR_BLOCKS) + 1) * self.vgpr_granule()
    }

    /// Where a0 is among the vector registers, on targets with one file for both kinds.
    pub fn accum_offset(&self) -> Option<u32> {
        has_unified_file(self.target).then(|| (self.get(ACCUM_OFFSET) + 1) * 4)
    }

    /// SGPRs as the hardware allocates them, VCC and the other registers at the top included. From gfx10, all 106.
    pub fn sgpr_count(&self) -> u32 {
        let asked = (self.get(SGPR_BLOCKS) + 1) * 8;
        match self.target.generation() {
            Generation::Gfx6 | Generation::Gfx7 => asked,
            Generation::Gfx8 | Generation::Gfx9 => asked.next_multiple_of(16),
            _ => 106,
        }
    }

    /// The field counts them in fours.
    pub fn named_barrier_count(&self) -> u32 {
        if self.target.family() == Family::Gfx1250 { self.get(NAMED_BARRIER_COUNT) * 4 } else { 0 }
    }

    pub(crate) fn entry_offset(&self) -> i64 {
        i64::from_le_bytes(self.bytes.as_chunks().0[ENTRY_OFFSET / 8])
    }

    pub(crate) fn vgpr_granule(&self) -> u32 {
        match self.wave_size() {
            _ if self.target.family() == Family::Gfx1250 => 16,
            WaveSize::Wave64 if !has_unified_file(self.target) => 4,
            _ => 8,
        }
    }

    pub(crate) fn user_sgpr_count_field(&self) -> Field {
        if self.target.family() == Family::Gfx1250 { USER_SGPR_COUNT_GFX1250 } else { USER_SGPR_COUNT }
    }

    pub(crate) fn get(&self, field: Field) -> u32 {
        u32::from_le_bytes(self.bytes.as_chunks().0[usize::from(field.dword)]) >> field.shift & field.max()
    }

    /// `value` must fit the field.
    pub(crate) fn set(&mut self, field: Field, value: u32) {
        let dword = &mut self.bytes.as_chunks_mut().0[usize::from(field.dword)];
        *dword = (u32::from_le_bytes(*dword) & !(field.max() << field.shift) | value << field.shift).to_le_bytes();
    }

    fn is_set(&self, field: Field) -> bool {
        self.get(field) != 0
    }
}
