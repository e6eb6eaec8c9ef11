//! Where each lane's bytes are.

use wavetank_isa::{Encoding, Family, Modifier, Role};

use super::Name;
use super::buffer::Buffer;
use crate::Simd;
use crate::finding::Stop;
use crate::lower::{Lowering, Scalar};
use crate::machine::{PRIVATE_APERTURE, ROW_LANES, SHARED_APERTURE, Sreg, Vreg, Wave, lanes_of};

#[derive(Clone, Copy, Debug)]
pub(super) enum Location {
    Lds(u64),
    /// In global memory, which holds scratch too. If `base` is in a wave's scratch, so is the access, however far off.
    Memory {
        address: u64,
        base: u64,
    },
}

impl Location {
    pub fn global(address: u64) -> Self {
        Self::Memory { address, base: address }
    }
}

/// Memory in which lanes take turns by dword.
#[derive(Clone, Copy, Default)]
pub(super) struct Interleave {
    /// The lanes that use it.
    pub lanes: u32,
    /// Where it starts, unless each address stands for itself.
    pub base: Option<u64>,
    /// Bytes from one dword of a lane to its next.
    pub pitch: u64,
}

/// The addresses of one row of lanes. A set of lanes has a bit for each of the row's.
pub(super) struct Addresses {
    /// Each lane's first byte. In LDS only the low half counts.
    pub at: [u64; ROW_LANES],
    pub row: usize,
    pub in_lds: u32,
    pub interleave: Interleave,
    /// The lanes that a range check cuts short.
    pub short: u32,
    /// For those, how many bytes pass it.
    pub room: [u8; ROW_LANES],
}

impl Addresses {
    #[inline(always)]
    pub fn global(row: usize, at: [u64; ROW_LANES]) -> Self {
        Self { at, row, in_lds: 0, interleave: Interleave::default(), short: 0, room: [0; ROW_LANES] }
    }

    /// Where the byte `offset` after a lane's first is, and how many bytes at most follow on from there.
    pub fn locate(&self, lane: usize, offset: u32) -> (Location, u32) {
        let at = self.at[lane];
        if self.in_lds >> lane & 1 != 0 {
            (Location::Lds((at as u32).wrapping_add(offset).into()), u32::MAX)
        } else if self.interleave.lanes >> lane & 1 != 0 {
            let phase = at.wrapping_sub(self.interleave.base.unwrap_or(0)) % 4;
            let byte = phase + u64::from(offset);
            let address = at.wrapping_sub(phase).wrapping_add(byte / 4 * self.interleave.pitch + byte % 4);
            (Location::Memory { address, base: self.interleave.base.unwrap_or(address) }, 4 - byte as u32 % 4)
        } else {
            (Location::global(at.wrapping_add(offset.into())), u32::MAX)
        }
    }

    /// Makes some lanes touch nothing.
    pub fn drop_lanes(&mut self, lanes: u32) {
        self.short |= lanes;
        lanes_of(lanes.into()).for_each(|lane| self.room[lane] = 0);
    }

    pub fn is_short(&self, lane: usize) -> bool {
        self.short >> lane & 1 != 0
    }

    /// A lane's number in the wave.
    pub fn lane_number(&self, lane: usize) -> u8 {
        (self.row * ROW_LANES + lane) as u8
    }
}

#[inline(always)]
pub(super) fn lanes_where(mut test: impl FnMut(usize) -> bool) -> u32 {
    (0..ROW_LANES).fold(0, |lanes, lane| lanes | u32::from(test(lane)) << lane)
}

/// `std::array::from_fn` is not always inlined, and then misses the wider instructions.
#[inline(always)]
fn each_lane(address: impl Fn(usize) -> u64) -> [u64; ROW_LANES] {
    let mut at = [0; ROW_LANES];
    for (lane, at) in at.iter_mut().enumerate() {
        *at = address(lane);
    }
    at
}

/// How an instruction finds its addresses.
pub(super) struct Addressing {
    rule: Rule,
    simd: Simd,
}

enum Rule {
    Lds(Sum),
    Global(Sum),
    Scratch(Sum),
    /// The pointer chooses the space before the offset is added, and a private one reaches the lane's own scratch.
    Flat(Sum),
    /// gfx1250's: the final address chooses the space, and a private one names a lane of any wave.
    SharedFlat(Sum),
    Buffer(Buffer),
}

impl Addressing {
    /// By the instruction's encoding. `bytes` is what `scale_offset` multiplies by.
    pub fn of(cx: &Lowering<'_>, bytes: u32) -> Result<Self, Stop> {
        let rule = match cx.inst.encoding() {
            Encoding::Ds if cx.has(Role::Addr) => return Self::lds_by_register(cx, Role::Addr),
            Encoding::Ds => return Self::lds_by_m0(cx, 4),
            Encoding::Global => Rule::Global(Sum::of(cx, bytes)?),
            Encoding::Scratch => Rule::Scratch(Sum::of(cx, bytes)?),
            Encoding::Flat if cx.target.family() == Family::Gfx1250 => Rule::SharedFlat(Sum::of(cx, bytes)?),
            Encoding::Flat => Rule::Flat(Sum::of(cx, bytes)?),
            _ => Rule::Buffer(Buffer::of(cx)?),
        };
        Ok(Self { rule, simd: cx.simd })
    }

    /// The guides to gfx9 say that M0 limits these addresses, but that ended with gfx8: LLVM does not set it.
    pub fn lds_by_register(cx: &Lowering<'_>, role: Role) -> Result<Self, Stop> {
        let sum = Sum::new(cx, Scalar::constant(0), PerLane::Unsigned(cx.vector(role)?), 1);
        Ok(Self { rule: Rule::Lds(sum), simd: cx.simd })
    }

    /// Lanes are `stride` bytes apart, from M0 on.
    pub fn lds_by_m0(cx: &Lowering<'_>, stride: u32) -> Result<Self, Stop> {
        let base_mask = match cx.target.family() {
            Family::Gfx1250 => 0xf_ffff,
            Family::Gfx950 => 0x3_ffff,
            _ => 0xffff,
        };
        let sum = Sum { base_mask, ..Sum::new(cx, Scalar::dword(Sreg::M0), PerLane::Number, stride) };
        Ok(Self { rule: Rule::Lds(sum), simd: cx.simd })
    }

    /// The sum that is an address in a region, if there is a region there, or else in LDS, which the flag says.
    #[inline(always)]
    pub fn linear(&self) -> Option<(&Sum, bool)> {
        match &self.rule {
            Rule::Global(sum) | Rule::Flat(sum) | Rule::SharedFlat(sum) => Some((sum, false)),
            Rule::Lds(sum) => Some((sum, true)),
            Rule::Scratch(_) | Rule::Buffer(_) => None,
        }
    }

    /// The register and the offset, if they add up to an address in LDS.
    #[inline(always)]
    pub fn in_lds(&self) -> Option<(Vreg, u32)> {
        let Rule::Lds(Sum { per_lane: PerLane::Unsigned(register), offset, .. }) = self.rule else { return None };
        Some((register, offset as u32))
    }

    pub fn buffer(&self) -> Option<&Buffer> {
        if let Rule::Buffer(buffer) = &self.rule { Some(buffer) } else { None }
    }

    /// For accesses of `bytes` bytes.
    pub fn row(&self, wave: &Wave, row: usize, bytes: u32) -> Addresses {
        self.simd.run(
            #[inline(always)]
            || match &self.rule {
                Rule::Lds(sum) => Addresses { in_lds: u32::MAX, ..Addresses::global(row, sum.row(wave, row)) },
                Rule::Global(sum) => Addresses::global(row, sum.row(wave, row)),
                Rule::Scratch(sum) => own_scratch(wave, Addresses::global(row, sum.row(wave, row)), u32::MAX),
                Rule::Flat(sum) => flat(wave, Addresses::global(row, sum.row(wave, row)), sum.offset),
                Rule::SharedFlat(sum) => shared_flat(Addresses::global(row, sum.row(wave, row))),
                Rule::Buffer(buffer) => buffer.row(wave, row, bytes),
            },
        )
    }
}

/// Turns the offsets of some lanes into addresses in their scratch.
#[inline(always)]
fn own_scratch(wave: &Wave, mut addresses: Addresses, lanes: u32) -> Addresses {
    let (base, pitch) = (wave.pair(Sreg::FLAT_SCRATCH), 4 * wave.lane_count() as i32);
    let first = (addresses.row * ROW_LANES) as i64;
    for (lane, at) in addresses.at.iter_mut().enumerate() {
        let offset = *at as i32;
        let swizzled = i64::from(offset >> 2) * i64::from(pitch) + 4 * (first + lane as i64) + i64::from(offset & 3);
        *at = if lanes >> lane & 1 != 0 { base.wrapping_add_signed(swizzled) } else { *at };
    }
    addresses.interleave = Interleave { lanes, base: Some(base), pitch: pitch as u64 };
    addresses
}

#[inline(always)]
fn flat(wave: &Wave, mut addresses: Addresses, offset: u64) -> Addresses {
    let aperture = |lane: usize| addresses.at[lane].wrapping_sub(offset) >> 32;
    let private = lanes_where(|lane| aperture(lane) == PRIVATE_APERTURE >> 32);
    addresses.in_lds = lanes_where(|lane| aperture(lane) == SHARED_APERTURE >> 32);
    if private == 0 { addresses } else { own_scratch(wave, addresses, private) }
}

/// A private pointer has its lane in bits 56:52, and these move to bits 6:2 (CDNA5 guide, 10.2).
#[inline(always)]
fn shared_flat(mut addresses: Addresses) -> Addresses {
    let is_private = |at: u64| at >> 57 == PRIVATE_APERTURE >> 57;
    let lanes = lanes_where(|lane| is_private(addresses.at[lane]));
    addresses.in_lds = lanes_where(|lane| addresses.at[lane] >> 32 == SHARED_APERTURE >> 32);
    addresses.interleave = Interleave { lanes, base: None, pitch: 4 * ROW_LANES as u64 };
    for at in &mut addresses.at {
        let swizzled = (*at & ((1 << 52) - 4)) << 5 | (*at >> 52 & 31) << 2 | *at & 3;
        *at = if is_private(*at) { swizzled } else { *at };
    }
    addresses
}

/// `base + offset + scale × the lane's own part`.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub base: Scalar,
    base_mask: u64,
    pub offset: u64,
    pub per_lane: PerLane,
    pub scale: u32,
}

#[derive(Clone, Copy)]
pub(super) enum PerLane {
    Number,
    Unsigned(Vreg),
    Signed(Vreg),
    /// A whole address, which is never scaled.
    Wide(Vreg),
}

impl PerLane {
    /// The first, and how many.
    pub fn registers(&self) -> Option<(Vreg, u32)> {
        match *self {
            Self::Number => None,
            Self::Unsigned(first) | Self::Signed(first) => Some((first, 1)),
            Self::Wide(first) => Some((first, 2)),
        }
    }
}

impl Sum {
    fn new(cx: &Lowering<'_>, base: Scalar, per_lane: PerLane, scale: u32) -> Self {
        Self { base, base_mask: u64::MAX, offset: cx.inst.modifier(Modifier::Offset) as u64, per_lane, scale }
    }

    fn of(cx: &Lowering<'_>, bytes: u32) -> Result<Self, Stop> {
        let scale = if cx.flag(Modifier::ScaleOffset) { bytes } else { 1 };
        let (per_lane, scale) = match cx.dwords(Role::Addr) {
            0 => (PerLane::Number, if Name(cx.name).has("addtid") { 4 } else { 0 }),
            1 if cx.target.family() == Family::Gfx1250 => (PerLane::Signed(cx.vector(Role::Addr)?), scale),
            1 => (PerLane::Unsigned(cx.vector(Role::Addr)?), scale),
            _ => (PerLane::Wide(cx.vector(Role::Addr)?), 1),
        };
        Ok(Self::new(cx, cx.scalar(Role::Base)?, per_lane, scale))
    }

    #[inline(always)]
    pub fn start(&self, wave: &Wave) -> u64 {
        (self.base.read(wave) & self.base_mask).wrapping_add(self.offset)
    }

    #[inline(always)]
    fn row(&self, wave: &Wave, row: usize) -> [u64; ROW_LANES] {
        let (start, scale) = (self.start(wave), self.scale);
        match self.per_lane {
            PerLane::Number => each_lane(|lane| start.wrapping_add((row * ROW_LANES + lane) as u64 * u64::from(scale))),
            PerLane::Unsigned(offsets) => {
                let offsets = wave.row(offsets, row);
                each_lane(|lane| start.wrapping_add(u64::from(offsets[lane]) * u64::from(scale)))
            }
            PerLane::Signed(offsets) => {
                let offsets = wave.row(offsets, row);
                each_lane(|lane| start.wrapping_add_signed(i64::from(offsets[lane] as i32) * i64::from(scale as i32)))
            }
            PerLane::Wide(first) => {
                let (low, high) = (wave.row(first, row), wave.row(first + 1, row));
                each_lane(|lane| start.wrapping_add(u64::from(low[lane]) | u64::from(high[lane]) << 32))
            }
        }
    }
}
