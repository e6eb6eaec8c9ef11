//! Buffer descriptors: each generation's layout, and its addressing and range rules.

use std::array::from_fn;

use wavetank_isa::{Family, Generation, Modifier, Role, Target};

use super::Name;
use super::address::{Addresses, Interleave, lanes_where};
use super::row::Rise;
use crate::finding::Stop;
use crate::lower::{Lowering, Scalar};
use crate::machine::{ROW_LANES, Sreg, Vreg, Wave};

/// 128 bits of a descriptor.
#[derive(Clone, Copy)]
pub(super) struct Bits(pub u128);

impl Bits {
    #[inline]
    pub fn read(wave: &Wave, first: Sreg) -> Self {
        Self(u128::from(wave.pair(first)) | u128::from(wave.pair(first + 2)) << 64)
    }

    /// Bits `high:low`, as the guides write them.
    #[inline]
    pub fn get(self, high: u32, low: u32) -> u64 {
        (self.0 >> low) as u64 & u64::MAX >> (63 - (high - low))
    }

    #[inline]
    pub fn flag(self, bit: u32) -> bool {
        self.0 >> bit & 1 != 0
    }
}

pub(super) struct Descriptor {
    pub base: u64,
    /// Before any scaling.
    pub stride: u64,
    pub records: u64,
    /// In the numbering of the target's typed instructions.
    pub format: u32,
    /// Three bits for each component.
    pub selects: u32,
    stride_scale: u64,
    swizzle: Option<Swizzle>,
    adds_lane: bool,
    range_mode: u64,
    is_bound: bool,
}

/// Records are stored in groups, which take turns by element. Both sizes are logarithms.
#[derive(Clone, Copy)]
struct Swizzle {
    element: u32,
    group: u32,
}

const STRIDE_SCALES: [u64; 4] = [1, 4, 8, 32];

impl Descriptor {
    #[inline]
    pub fn new(bits: Bits, target: Target) -> Self {
        if target.family() == Family::Gfx1250 {
            return Self::of_gfx1250(bits);
        }
        let generation = target.generation();
        let (format, element) = match generation {
            Generation::Gfx9 => (bits.get(114, 111) | bits.get(110, 108) << 4, bits.flag(63).then_some(2)),
            Generation::Gfx10 => (bits.get(114, 108), bits.flag(63).then_some(2)),
            _ => (bits.get(113, 108), (bits.get(63, 62) != 0).then(|| bits.get(63, 62) as u32 + 1)),
        };
        let data_format = if generation == Generation::Gfx9 { format & 15 } else { format };
        let (adds_lane, is_gfx12) = (bits.flag(119), generation == Generation::Gfx12);
        Self {
            base: bits.get(47, 0),
            stride: bits.get(61, 48),
            records: bits.get(95, 64),
            format: format as u32,
            selects: bits.get(107, 96) as u32,
            stride_scale: if is_gfx12 { STRIDE_SCALES[bits.get(115, 114) as usize] } else { 1 },
            swizzle: element.map(|element| Swizzle { element, group: 3 + bits.get(118, 117) as u32 }),
            adds_lane,
            range_mode: bits.get(125, 124),
            is_bound: bits.get(127, 126) == 0 && (data_format != 0 || adds_lane || is_gfx12),
        }
    }

    #[inline]
    fn of_gfx1250(bits: Bits) -> Self {
        Self {
            base: bits.get(56, 0),
            stride: bits.get(121, 108),
            records: bits.get(101, 57),
            format: 0,
            selects: 0,
            stride_scale: STRIDE_SCALES[bits.get(123, 122) as usize],
            swizzle: bits.flag(124).then_some(Swizzle { element: 4, group: 5 }),
            adds_lane: false,
            range_mode: bits.get(125, 125),
            is_bound: bits.get(127, 126) == 0,
        }
    }
}

/// What an access must stay within.
#[derive(Clone, Copy)]
struct Limits {
    indices: u64,
    /// Of its offset in a record.
    record_bytes: u64,
    /// Of its offset from the base.
    total_bytes: u64,
}

impl Limits {
    const NONE: Self = Self { indices: u64::MAX, record_bytes: u64::MAX, total_bytes: u64::MAX };
    const NOTHING: Self = Self { record_bytes: 0, ..Self::NONE };
}

/// The operands of a buffer instruction.
#[derive(Clone)]
pub(super) struct Buffer {
    descriptor: Sreg,
    index: Option<Vreg>,
    lane_offset: Option<Vreg>,
    scalar_offset: Scalar,
    offset: u32,
    has_format: bool,
    target: Target,
}

impl Buffer {
    pub fn of(cx: &Lowering<'_>) -> Result<Self, Stop> {
        let (indexed, offset) = (cx.flag(Modifier::Idxen), cx.flag(Modifier::Offen));
        let first = (indexed || offset).then(|| cx.vector(Role::Addr)).transpose()?;
        Ok(Self {
            descriptor: cx.scalars(Role::Base)?,
            index: first.filter(|_| indexed),
            lane_offset: first.filter(|_| offset).map(|first| first + u32::from(indexed)),
            scalar_offset: cx.scalar(Role::ScalarOffset)?,
            offset: cx.field(Modifier::Offset),
            has_format: Name(cx.name).has("format"),
            target: cx.target,
        })
    }

    #[inline]
    pub fn descriptor(&self, wave: &Wave) -> Descriptor {
        Descriptor::new(Bits::read(wave, self.descriptor), self.target)
    }

    #[inline(always)]
    pub fn row(&self, wave: &Wave, row: usize, bytes: u32) -> Addresses {
        let descriptor = self.descriptor(wave);
        let (stride, scalar_offset) = (self.stride(&descriptor), u64::from(self.scalar_offset.read(wave) as u32));
        let limits = self.limits(&descriptor, stride, scalar_offset);
        let column = |register: Option<Vreg>| register.map_or(&[0; ROW_LANES], |register| wave.row(register, row));
        let (base, shared_offset, offset_mask) = self.origin(&descriptor, scalar_offset);
        let (indices, offsets) = (column(self.index), column(self.lane_offset));
        let offset = |lane: usize| (u64::from(offsets[lane]) + shared_offset) & offset_mask;
        if let Some(end) = self.linear_end(&descriptor, limits) {
            let room = |lane| end.saturating_sub(offset(lane));
            return cut(Addresses::global(row, from_fn(|lane| base + offset(lane))), bytes, room);
        }
        let lane_number = |lane| if descriptor.adds_lane { (row * ROW_LANES + lane) as u32 } else { 0 };
        let index = |lane: usize| u64::from(indices[lane].wrapping_add(lane_number(lane)));
        let Swizzle { element, group } = descriptor.swizzle.unwrap_or(Swizzle { element: 0, group: 0 });
        let from_base = |lane| {
            let (index, offset) = (index(lane), offset(lane));
            let (in_group, in_element) = (index & ((1 << group) - 1), offset & ((1 << element) - 1));
            (((index >> group) * stride + offset - in_element) << group) + (in_group << element) + in_element
        };
        let mut addresses = Addresses::global(row, from_fn(|lane| base + from_base(lane)));
        // Larger elements hold a whole access.
        if element == 2 {
            addresses.interleave = Interleave { lanes: u32::MAX, base: Some(base), pitch: 4 << group };
        }
        let room = |lane| {
            let in_record = if index(lane) < limits.indices { limits.record_bytes } else { 0 };
            in_record.saturating_sub(offset(lane)).min(limits.total_bytes.saturating_sub(from_base(lane)))
        };
        cut(addresses, bytes, room)
    }

    /// The address of each half of a row, if each lane's `bytes` follow the last one's there, and pass the range check.
    #[inline(always)]
    pub fn consecutive(&self, wave: &Wave, row: usize, bytes: u32) -> Option<[u64; 2]> {
        let firsts = Rise::by(bytes).firsts(wave.row(self.lane_offset?, row))?;
        let (descriptor, scalar_offset) = (self.descriptor(wave), u64::from(self.scalar_offset.read(wave) as u32));
        let end = self.linear_end(&descriptor, self.limits(&descriptor, self.stride(&descriptor), scalar_offset))?;
        let (base, shared_offset, offset_mask) = self.origin(&descriptor, scalar_offset);
        let offsets = [u64::from(firsts[0]) + shared_offset, u64::from(firsts[1]) + shared_offset];
        let is_inside = offsets[0].max(offsets[1]) + u64::from(bytes) * ROW_LANES as u64 / 2 <= end.min(offset_mask);
        is_inside.then_some([base + offsets[0], base + offsets[1]])
    }

    /// The base, what is added to each lane's offset, and the bits of the sum that count.
    #[inline(always)]
    fn origin(&self, descriptor: &Descriptor, scalar_offset: u64) -> (u64, u64, u64) {
        // Before gfx1250 the offset wraps at 32 bits, and the scalar one moves the base.
        match self.target.family() {
            Family::Gfx1250 => (descriptor.base, u64::from(self.offset) + scalar_offset, u64::MAX),
            _ => (descriptor.base + scalar_offset, self.offset.into(), u32::MAX.into()),
        }
    }

    /// The offset at which the range ends, if an address is only the base and an offset.
    #[inline(always)]
    fn linear_end(&self, descriptor: &Descriptor, limits: Limits) -> Option<u64> {
        let end = if limits.indices == 0 { 0 } else { limits.record_bytes.min(limits.total_bytes) };
        (self.index.is_none() && !descriptor.adds_lane && descriptor.swizzle.is_none()).then_some(end)
    }

    #[inline]
    fn stride(&self, descriptor: &Descriptor) -> u64 {
        // For scratch, gfx9 keeps four more bits in place of the data format.
        let is_extended = self.target.generation() == Generation::Gfx9 && descriptor.adds_lane && !self.has_format;
        let high = if is_extended { u64::from(descriptor.format & 15) << 14 } else { 0 };
        (descriptor.stride | high) * descriptor.stride_scale
    }

    /// The guides to gfx9 test only where an access starts, and leave out the scalar offset. Tensile's edge tiles and
    /// Mesa's robust accesses rely on the rule of later guides, which is used here.
    #[inline]
    fn limits(&self, descriptor: &Descriptor, stride: u64, scalar_offset: u64) -> Limits {
        let &Descriptor { records, range_mode, adds_lane, .. } = descriptor;
        let raw = Limits { record_bytes: records.saturating_sub(scalar_offset), ..Limits::NONE };
        let indexed = Limits { indices: records, ..Limits::NONE };
        let (swizzled, has_index) = (descriptor.swizzle.is_some(), self.index.is_some());
        match self.target.family() {
            _ if !descriptor.is_bound => Limits::NOTHING,
            Family::Gfx1250 if swizzled => Limits::NONE,
            Family::Gfx1250 if range_mode == 0 => Limits { total_bytes: records, ..Limits::NONE },
            Family::Gfx1250 => Limits { total_bytes: records, record_bytes: stride, ..Limits::NONE },
            family if family >= Family::Gfx1010 => match range_mode {
                1 => indexed,
                2 if records == 0 => Limits::NOTHING,
                2 => Limits::NONE,
                3 if !swizzled || stride == 0 => raw,
                _ => Limits { record_bytes: stride, ..indexed },
            },
            _ if adds_lane && !has_index => Limits::NONE,
            _ if stride != 0 && (has_index || swizzled) => indexed,
            _ => raw,
        }
    }
}

/// Applies a range check, by which each lane has `room` for so many bytes. It goes by whole dwords.
#[inline(always)]
fn cut(mut addresses: Addresses, bytes: u32, room: impl Fn(usize) -> u64) -> Addresses {
    addresses.short = lanes_where(|lane| room(lane) < bytes.into());
    if addresses.short != 0 {
        addresses.room = from_fn(|lane| room(lane) as u8 & !3);
    }
    addresses
}
