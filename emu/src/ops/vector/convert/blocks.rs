//! Scaled conversions of 8, 16 or 32 elements a lane, which lie end to end in a tuple of registers.

use wavetank_isa::{Modifier, Role};

use super::small::{Conversion, Scale};
use crate::finding::Stop;
use crate::lower::{Lowering, Scalar, Source};
use crate::machine::{Field, Wave, lanes_of};
use crate::ops::{Lowered, Op};

pub(super) fn lower(cx: &Lowering<'_>, conversion: Conversion) -> Lowered {
    let sources = [cx.source(Role::Src0)?, cx.source(Role::Src1)?];
    let [seeds, scales] = conversion
        .extra_operands()
        .map(|role| role.map_or(Ok(Source::Repeated(Scalar::constant(0), 1)), |role| cx.source(role)));
    let (seeds, scales) = (seeds?, scales?);
    let sharing = (conversion.scale == Scale::Shared).then(|| Sharing::of(cx, conversion)).transpose()?;
    let (destination, dwords) = (cx.vector(Role::Dst)?, cx.dwords(Role::Dst));
    let (from_bits, to_bits) = (conversion.from.bits(), conversion.to.bits());
    Ok(Op::wave(move |wave| {
        let shared = sharing.map(|sharing| sharing.scales(wave, scales));
        for lane in lanes_of(wave.exec()) {
            let scale = shared.map_or_else(|| conversion.own_scale(scales.read(wave, 0, lane)), |shared| shared[lane]);
            let (mut result, seed) = ([0; 33], seeds.read(wave, 0, lane));
            for element in 0..conversion.count {
                let (role, index) = conversion.place(element);
                let source = sources[usize::from(role == Role::Src1)];
                let value = bits_at(|dword| source.read(wave, dword, lane), index * from_bits, from_bits);
                let random = conversion.random_bits(seed, element);
                put_bits(&mut result, element * to_bits, conversion.apply(value, random, scale));
            }
            (0..dwords).zip(result).for_each(|(dword, value)| wave[destination + dword][lane] = value);
        }
    }))
}

/// Bits from `first` on, of which the lowest `count` are meant.
fn bits_at(dword: impl Fn(u32) -> u32, first: u32, count: u32) -> u32 {
    let window = u64::from(dword(first / 32)) | u64::from(dword((first + count - 1) / 32)) << 32;
    (window >> (first % 32)) as u32
}

fn put_bits(dwords: &mut [u32], first: u32, value: u32) {
    let (index, window) = (first as usize / 32, u64::from(value) << (first % 32));
    dwords[index] |= window as u32;
    dwords[index + 1] |= (window >> 32) as u32;
}

/// Both halves of a wave take their scales from the same 16 lanes (CDNA5 guide, 7.6.3).
#[derive(Clone, Copy)]
struct Sharing {
    first_lane: usize,
    /// The byte for each half.
    bytes: [u32; 2],
}

impl Sharing {
    fn of(cx: &Lowering<'_>, conversion: Conversion) -> Result<Self, Stop> {
        let [bit0, bit1, bit2, bit3] = [0, 1, 2, 3].map(|bit| cx.field(Modifier::ScaleSel) >> bit & 1);
        let (half, bytes) = match (conversion.from.bits(), bit3, bit2) {
            (8, 0, _) => (bit0, [2 * bit1 + bit2; 2]),
            (8, _, 0) => (bit1, [2 * bit1, 2 * bit1 + 1]),
            (8, ..) => return Err(Stop::unsupported(format_args!("a reserved scale_sel in {}", cx.inst.mnemonic()))),
            (.., 0) => (bit0, [2 * bit1, 2 * bit1 + 1]),
            _ => (bit0, [bit1, bit1 + 2]),
        };
        Ok(Self { first_lane: 16 * half as usize, bytes })
    }

    /// Only gfx1250 has these, so a wave has 32 lanes.
    fn scales(self, wave: &Wave, operand: Source) -> [u32; 32] {
        std::array::from_fn(|lane| {
            Field(8 * self.bytes[lane / 16], 8).get(operand.read(wave, 0, self.first_lane + lane % 16))
        })
    }
}
