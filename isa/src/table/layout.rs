//! How each generation marks an encoding, and where it keeps the opcode.

use arrayvec::ArrayVec;

use crate::bits::{Field, bits};
use crate::{Family, Generation, Target};

/// An opcode space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(crate) enum Format {
    Sop1, Sop2, Sopc, Sopk, Sopp, Smem, Vop1, Vop2, Vopc, Vop3, Vop3p, VopdX, VopdY, Vopd3X, Vopd3Y, Vintrp, Vinterp,
    LdsDirect, Ds, Flat, Buffer, TypedBuffer, Image, Sample, Export,
}

impl Format {
    pub const COUNT: usize = Self::Export as usize + 1;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub format: Format,
    /// The top bits of the first word, and how many they are.
    pub prefix: (u32, u8),
    pub opcode: Field,
    /// Without a literal or an extension.
    pub words: u8,
}

impl Layout {
    pub fn of(format: Format, target: Target) -> Option<Self> {
        use Format::*;
        use Generation::*;
        let (prefix, opcode, words) = match (format, target.generation()) {
            (Sop1, _) => ((0b1_0111_1101, 9), bits(8, 8), 1),
            (Sop2, _) => ((0b10, 2), bits(23, 7), 1),
            (Sopc, _) => ((0b1_0111_1110, 9), bits(16, 7), 1),
            (Sopk, _) => ((0b1011, 4), bits(23, 5), 1),
            (Sopp, _) => ((0b1_0111_1111, 9), bits(16, 7), 1),
            (Smem, Gfx6 | Gfx7) => ((0b11000, 5), bits(22, 5), 1),
            (Smem, Gfx8 | Gfx9) => ((0b110000, 6), bits(18, 8), 2),
            (Smem, Gfx10 | Gfx11) => ((0b111101, 6), bits(18, 8), 2),
            (Smem, Gfx12) => ((0b111101, 6), bits(13, 6), 2),
            (Vop1, _) => ((0b011_1111, 7), bits(9, 8), 1),
            (Vop2, _) => ((0, 1), bits(25, 6), 1),
            (Vopc, _) => ((0b011_1110, 7), bits(17, 8), 1),
            (Vop3, Gfx6 | Gfx7) => ((0b110100, 6), bits(17, 9), 2),
            (Vop3, Gfx8 | Gfx9) => ((0b110100, 6), bits(16, 10), 2),
            (Vop3, _) => ((0b110101, 6), bits(16, 10), 2),
            (Vop3p, Gfx9) => ((0b1_1010_0111, 9), bits(16, 7), 2),
            (Vop3p, Gfx12) if target.family() == Family::Gfx1250 => ((0xcc, 8), bits(16, 8), 2),
            (Vop3p, Gfx10 | Gfx11 | Gfx12) => ((0xcc, 8), bits(16, 7), 2),
            (VopdX, Gfx11 | Gfx12) => ((0b110010, 6), bits(22, 4), 2),
            (VopdY, Gfx11 | Gfx12) => ((0b110010, 6), bits(17, 5), 2),
            (Vopd3X, Gfx12) => ((0xcf, 8), bits(18, 6), 3),
            (Vopd3Y, Gfx12) => ((0xcf, 8), bits(12, 6), 3),
            (Vintrp, Gfx6 | Gfx7 | Gfx10) => ((0b110010, 6), bits(16, 2), 1),
            (Vintrp, Gfx8 | Gfx9) => ((0b110101, 6), bits(16, 2), 1),
            (Vinterp, Gfx11 | Gfx12) => ((0xcd, 8), bits(16, 7), 2),
            (LdsDirect, Gfx11 | Gfx12) => ((0xce, 8), bits(20, 2), 1),
            (Ds, Gfx8 | Gfx9) => ((0b110110, 6), bits(17, 8), 2),
            (Ds, _) => ((0b110110, 6), bits(18, 8), 2),
            (Flat, Gfx12) => ((0b111011, 6), bits(14, 8), 3),
            (Flat, _) => ((0b110111, 6), bits(18, 7), 2),
            (Buffer, Gfx12) => ((0b110001, 6), bits(14, 8), 3),
            (Buffer, Gfx10 | Gfx11) => ((0b111000, 6), bits(18, 8), 2),
            (Buffer, _) => ((0b111000, 6), bits(18, 7), 2),
            (TypedBuffer, Gfx6 | Gfx7) => ((0b111010, 6), bits(16, 3), 2),
            (TypedBuffer, Gfx10) => ((0b111010, 6), bits(16, 3).then(53, 1), 2),
            (TypedBuffer, Gfx8 | Gfx9 | Gfx11) => ((0b111010, 6), bits(15, 4), 2),
            (Image, Gfx12) => ((0b110100, 6), bits(14, 8), 3),
            (Image, Gfx11) => ((0b111100, 6), bits(18, 8), 2),
            (Image, _) => ((0b111100, 6), bits(18, 7).then(0, 1), 2),
            (Sample, Gfx12) => ((0b111001, 6), bits(14, 8), 3),
            (Export, Gfx8 | Gfx9) => ((0b110001, 6), Field::NONE, 2),
            (Export, _) => ((0b111110, 6), Field::NONE, 2),
            _ => return None,
        };
        Some(Self { format, prefix, opcode, words })
    }

    /// The layout for each value of the top nine bits. A longer prefix wins, and a pair is found by its X half.
    pub(super) fn by_prefix(target: Target) -> [Option<Self>; 512] {
        use Format::*;
        #[rustfmt::skip]
        let shortest_first = [
            Vop2, Sop2, Sopk, Smem, Vop3, VopdX, Vintrp, Ds, Flat, Buffer, TypedBuffer, Image, Sample, Export, Vop1,
            Vopc, Vopd3X, Vinterp, LdsDirect, Vop3p, Sop1, Sopc, Sopp,
        ];
        let mut layouts = [None; 512];
        for layout in shortest_first.into_iter().filter_map(|format| Self::of(format, target)) {
            let (prefix, free) = (layout.prefix.0 as usize, 9 - layout.prefix.1);
            layouts[prefix << free..(prefix + 1) << free].fill(Some(layout));
        }
        layouts
    }
}

/// Each format in which a row may appear, with its opcode there.
pub(crate) fn opcodes(encoding: &str, opcode: u16, target: Target) -> ArrayVec<(Format, u16), 2> {
    use Format::*;
    let generation = target.generation();
    let long_vop1 = if matches!(generation, Generation::Gfx8 | Generation::Gfx9) { 0x140 } else { 0x180 };
    let only = |format| [(format, opcode)].into_iter().collect();
    match encoding {
        "sop1" => only(Sop1),
        "sop2" => only(Sop2),
        "sopc" => only(Sopc),
        "sopk" => only(Sopk),
        "sopp" => only(Sopp),
        "smem" => only(Smem),
        "vop1" => [(Vop1, opcode), (Vop3, opcode + long_vop1)].into(),
        "vop2" => [(Vop2, opcode), (Vop3, opcode + 0x100)].into(),
        "vopc" => [(Vopc, opcode), (Vop3, opcode)].into(),
        "vop3" => only(Vop3),
        "vop3p" => only(Vop3p),
        "vop3px" => [(Vop3p, opcode >> 8)].into_iter().collect(),
        "vopd" => [(VopdX, opcode), (VopdY, opcode)].into(),
        "vopd3" => [(Vopd3X, opcode), (Vopd3Y, opcode)].into(),
        "vintrp" => only(Vintrp),
        "vinterp" => only(Vinterp),
        "ldsdir" => only(LdsDirect),
        "ds" => only(Ds),
        "flat" | "global" | "scratch" => only(Flat),
        "buffer" => only(Buffer),
        "tbuffer" if generation == Generation::Gfx12 => [(Buffer, opcode | 0x80)].into_iter().collect(),
        "tbuffer" => only(TypedBuffer),
        "image" | "tensor" => [(Image, opcode), (Sample, opcode)].into(),
        "export" => only(Export),
        _ => panic!("unknown encoding {encoding}"),
    }
}
