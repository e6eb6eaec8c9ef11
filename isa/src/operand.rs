//! The words in which an instruction is described: encodings, operand roles and types, and modifiers.

use crate::constant::Reading;
use crate::{Reg, RegFile, WaveSize};

/// The layout of an instruction's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Vopd,
    Vopd3,
    Vintrp,
    Vinterp,
    LdsDirect,
    Ds,
    Flat,
    Global,
    Scratch,
    Buffer,
    TypedBuffer,
    Image,
    Export,
}

impl Encoding {
    pub(crate) fn is_valu(self) -> bool {
        use Encoding::*;
        matches!(self, Vop1 | Vop2 | Vopc | Vop3 | Vop3p | Vopd | Vopd3 | Vintrp | Vinterp)
    }

    pub(crate) fn is_salu(self) -> bool {
        use Encoding::*;
        matches!(self, Sop1 | Sop2 | Sopc | Sopk | Sopp)
    }
}

/// An extra word that chooses where a vector ALU instruction's sources come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extension {
    Dpp16,
    Dpp8,
    Sdwa,
}

/// What an operand is for, whichever field holds it and wherever it is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// The result. A returning atomic has one even where a single field holds both it and `Data0`.
    Dst,
    /// A lane mask that is written: a comparison's result or a carry out. Present also where it can only be VCC.
    MaskDst,
    Src0,
    /// Also the constant of `fmamk`.
    Src1,
    /// Also a lane mask that is read, even where it can only be VCC, and the constant of `fmaak`.
    /// An instruction that accumulates into `Dst` has none.
    Src2,
    /// Block scales of a matrix instruction's A.
    Scale0,
    /// Block scales of a matrix instruction's B.
    Scale1,
    /// The sparsity indices of a matrix instruction's A.
    Index,
    /// Each lane's address, or its offset from `Base`. Absent when `off`.
    Addr,
    /// What a store or an atomic sends.
    Data0,
    Data1,
    /// Each lane's address in LDS, for a copy between LDS and global memory.
    LdsAddr,
    /// A scalar base address or a resource descriptor. Absent when `off`.
    Base,
    /// An offset in a scalar register, or an inline constant.
    ScalarOffset,
    /// An image instruction's sampler descriptor.
    Sampler,
    /// The addresses after `Addr` of an image instruction that lists them one by one, or the descriptor groups after
    /// `Addr` of a tensor instruction, from 1.
    MoreAddr(u8),
    /// The fourth source of an export.
    Src3,
}

/// How an operand's bits are read, which decides what a constant means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OperandType {
    I16,
    F16,
    Bf16,
    I32,
    F32,
    I64,
    F64,
    PackedI16,
    PackedF16,
    PackedBf16,
    PackedI32,
    PackedF32,
    /// One bit for each lane.
    Mask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Reg(Reg),
    /// An inline constant, by its code in a source field (128 to 208, 240 to 248).
    Inline(u8),
    /// The dword that follows the instruction.
    Literal(u32),
    /// The two dwords that follow the instruction.
    Literal64(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Operand {
    pub value: Value,
    pub ty: OperandType,
    pub neg: bool,
    pub abs: bool,
    /// Sign-extend the part that SDWA selects.
    pub sext: bool,
    pub(crate) reading: Reading,
}

/// A field that is not a register or a source. Values are the hardware's, and offsets are signed bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Modifier {
    /// The 16 bits of SOPK and SOPP, not extended; also the mode of `s_set_gpr_idx_on` and the message of
    /// `s_sendmsg_rtn`. The constant of `s_setreg_imm32_b32` is `Role::Src0`.
    Imm,
    Offset,
    /// In elements, as in `ds_read2_b32`.
    Offset0,
    Offset1,
    Clamp,
    Omod,
    /// Bit n for source n, and bit 3 for the destination.
    OpSel,
    OpSelHi,
    NegLo,
    NegHi,
    DppCtrl,
    Dpp8Lanes,
    RowMask,
    BankMask,
    BoundCtrl,
    FetchInactive,
    DstSel,
    DstUnused,
    Src0Sel,
    Src1Sel,
    ByteSel,
    Bitop3,
    ScaleSel,
    Cbsz,
    Abid,
    /// Also `neg` of an f64 MFMA.
    Blgp,
    IndexKey,
    MatrixAFormat,
    MatrixBFormat,
    MatrixAScale,
    MatrixBScale,
    MatrixAScaleFormat,
    MatrixBScaleFormat,
    /// Also `sc0`.
    Glc,
    /// Also `nt`.
    Slc,
    Dlc,
    /// Also `sc1`.
    Scc,
    TemporalHint,
    Scope,
    ScaleOffset,
    Offen,
    Idxen,
    Addr64,
    Lds,
    Gds,
    Tfe,
    Format,
    NonVolatile,
    MatrixAReuse,
    MatrixBReuse,
    Dmask,
    Dim,
    Unorm,
    R128,
    A16,
    Lwe,
    Da,
    D16,
    /// An attribute's number times four, plus its channel.
    Attribute,
    /// Which of P10, P20 and P0 `v_interp_mov_f32` moves.
    Parameter,
    High,
    WaitExp,
    WaitVdst,
    WaitVsrc,
    ExportTarget,
    Done,
    Compressed,
    ValidMask,
    RowEnable,
}

impl Operand {
    pub(crate) fn implicit(file: RegFile, wave: WaveSize) -> Self {
        let is_mask = matches!(file, RegFile::Exec | RegFile::Vcc);
        let (ty, dwords) = if is_mask { (OperandType::Mask, wave.lanes() as u8 / 32) } else { (OperandType::I32, 1) };
        let value = Value::Reg(Reg::first(file, dwords));
        Self { value, ty, neg: false, abs: false, sext: false, reading: Reading::of(ty) }
    }

    /// The register, unless this is a constant.
    pub fn reg(&self) -> Option<Reg> {
        match self.value {
            Value::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// The bits that hardware reads for an inline constant or a literal, before `neg`, `abs` and op_sel.
    /// An operand of 16 bits gets a whole dword, and one of packed dwords has zero in the high one.
    /// `None` for a register.
    pub fn constant(&self) -> Option<u64> {
        match self.value {
            Value::Reg(_) => None,
            Value::Inline(code) => Some(self.reading.inline_bits(code)),
            Value::Literal(bits) => Some(self.reading.literal_bits(bits)),
            Value::Literal64(bits) => Some(bits),
        }
    }
}

/// An operand, and what the instruction does with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// `None` for an implicit operand: EXEC, VCC, SCC, M0 or MODE.
    pub role: Option<Role>,
    pub operand: Operand,
    /// Also true of a destination that is accumulated into, or partly kept.
    pub read: bool,
    pub written: bool,
}
