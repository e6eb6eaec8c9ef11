//! Where a form keeps an operand or a modifier, and what it may be.

use std::hint::select_unpredictable as select;

use crate::bits::{Field, Words};
use crate::constant::Reading;
use crate::source::{FEWEST_SGPRS, FIRST_VECTOR};
use crate::syntax::{Keyword, Syntax};
use crate::table::{Spec, names};
use crate::{OperandType, Reg, RegFile, Role};

bitflags::bitflags! {
    /// What the assembler lets an operand be.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Accepts: u16 {
        const VGPR = 1;
        const AGPR = 1 << 1;
        /// Every scalar register that has no flag of its own.
        const SGPR = 1 << 2;
        const M0 = 1 << 3;
        const EXEC_LO = 1 << 4;
        const EXEC_HI = 1 << 5;
        const NULL = 1 << 6;
        const LDS_DIRECT = 1 << 7;
        const INTEGER = 1 << 8;
        const FLOAT = 1 << 9;
        const LITERAL = 1 << 10;

        /// SCC, the apertures and their like, which can only be read.
        const STATUS = 1 << 11;

        const EXEC = Self::EXEC_LO.bits() | Self::EXEC_HI.bits();
        const INLINE = Self::INTEGER.bits() | Self::FLOAT.bits();
        const VECTOR = Self::VGPR.bits() | Self::AGPR.bits();
        const SCALAR = Self::SGPR.bits() | Self::M0.bits() | Self::EXEC.bits() | Self::NULL.bits() | Self::STATUS.bits();
        const SOURCE = !Self::AGPR.bits() & 0xfff;
    }
}

impl Accepts {
    pub fn of(reg: Reg) -> Self {
        match reg.file() {
            RegFile::Vgpr => Self::VGPR,
            RegFile::Agpr => Self::AGPR,
            RegFile::M0 => Self::M0,
            RegFile::Exec if reg.index() == 0 => Self::EXEC_LO,
            RegFile::Exec => Self::EXEC_HI,
            RegFile::Null => Self::NULL,
            RegFile::LdsDirect => Self::LDS_DIRECT,
            file if file.is_inline_value() => Self::STATUS,
            _ => Self::SGPR,
        }
    }
}

/// How many registers an operand has. None means that it is absent, or `off`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    Fixed(u8),
    /// One more with `tfe`.
    WithStatus(u8),
    /// By `offen`, `idxen` and `addr64`.
    BufferAddress,
    /// By `dmask`, `d16` and `tfe`.
    Texels,
    /// What an image atomic returns: half of what a compare-and-swap sends.
    ReturnedTexels,
    /// A whole image address in one tuple.
    ImageAddress,
    /// One of an image's address fields, of which the last takes all that remains if it `takes_rest`.
    ImageAddressPart {
        index: u8,
        takes_rest: bool,
    },
    /// By the number format that this field names. The width is that of fp8.
    Matrix {
        format: Field,
        dwords: u8,
    },
    /// One register, if this field is set.
    Enabled(Field),
}

/// An operand. Its source code is `field << shift ^ flip`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub role: Role,
    pub ty: OperandType,
    pub reading: Reading,
    pub written_as: Reading,
    pub width: Width,
    pub field: Field,
    pub shift: u8,
    pub flip: u16,
    pub accepts: Accepts,
    /// Turns a VGPR into an AGPR.
    pub agpr: Field,
    /// Picks the high half of a true16 operand. In a short encoding it is the top bit of the register's number.
    pub half: Field,
    /// Only v0 to v127 can be named.
    pub low128: bool,
    pub neg: Field,
    pub abs: Field,
    pub sext: Field,
    /// `neg` and `abs` of a number are worked out by the assembler, for want of a field.
    pub folds_sign: bool,
    pub read: bool,
    pub written: bool,
    /// Which two bits of `s_set_vgpr_msb` extend the register's number.
    pub bank: Option<u8>,
}

impl Slot {
    /// A field that holds a source code, or as many of its low bits as fit.
    pub fn source(role: Role, spec: &Spec, field: Field, accepts: Accepts) -> Self {
        let is_result = matches!(role, Role::Dst | Role::MaskDst);
        let bank = match role {
            Role::Src0 | Role::Addr => Some(0),
            Role::Src1 | Role::Data0 | Role::MoreAddr(1) => Some(1),
            Role::Src2 | Role::Data1 | Role::Index | Role::MoreAddr(2) => Some(2),
            Role::Dst | Role::LdsAddr => Some(3),
            _ => None,
        };
        Self {
            role,
            ty: spec.ty,
            reading: spec.reading,
            written_as: spec.written_as,
            width: Width::Fixed(spec.dwords),
            field,
            shift: 0,
            flip: 0,
            accepts: accepts - spec.refuses,
            agpr: Field::NONE,
            half: Field::NONE,
            low128: false,
            neg: Field::NONE,
            abs: Field::NONE,
            sext: Field::NONE,
            folds_sign: false,
            read: !is_result || spec.tied,
            written: is_result || spec.tied,
            bank,
        }
    }

    /// A field that holds a VGPR's number.
    pub fn vector(role: Role, spec: &Spec, field: Field) -> Self {
        Self { flip: FIRST_VECTOR, ..Self::source(role, spec, field, Accepts::VGPR) }
    }

    /// An operand that can be only one thing, and so has no field.
    pub fn fixed(role: Role, spec: &Spec, code: u16, accepts: Accepts) -> Self {
        Self { flip: code, ..Self::source(role, spec, Field::NONE, accepts) }
    }

    pub fn dwords(self, dwords: u8) -> Self {
        Self { width: Width::Fixed(dwords), ..self }
    }

    /// May also be an AGPR, if the field exists.
    pub fn or_agpr(self, agpr: Field) -> Self {
        Self { agpr, accepts: if agpr.exists() { self.accepts | Accepts::AGPR } else { self.accepts }, ..self }
    }

    pub fn is_address(&self) -> bool {
        matches!(self.role, Role::Addr | Role::MoreAddr(_))
    }

    pub fn can_be_inline(&self) -> bool {
        self.accepts.intersects(Accepts::INLINE)
    }

    /// Whether the assembler lets the operand be this kind of register.
    pub fn takes(&self, reg: Reg) -> bool {
        use RegFile::*;
        let kind = Accepts::of(reg);
        // LLVM takes `null` and its like for a barrier's number too, and encodes an unrelated constant.
        let is_like_inline = self.can_be_inline() && self.accepts != Accepts::M0 | Accepts::INLINE;
        if kind != Accepts::STATUS {
            return self.accepts.contains(kind) || (kind == Accepts::NULL && is_like_inline);
        }
        // Only where it stands for a constant does such a register fit any width.
        let is_aperture = matches!(reg.file(), SharedBase | SharedLimit | PrivateBase | PrivateLimit);
        let fits = self.ty == OperandType::Mask || self.width == Width::Fixed(1 + u8::from(is_aperture));
        is_like_inline || (self.accepts.contains(kind) && fits)
    }

    /// An integer that always follows the instruction.
    pub fn is_plain_constant(&self) -> bool {
        self.accepts == Accepts::LITERAL && self.ty == OperandType::I32
    }

    #[inline(always)]
    pub fn code(&self, words: &Words) -> u16 {
        (words.get(self.field) as u16) << self.shift ^ self.flip
    }

    /// Whether the operand is a register or an integer that every target has, which most are.
    #[inline]
    pub fn is_ordinary(&self, words: &Words) -> bool {
        let Width::Fixed(dwords @ 1..) = self.width else { return false };
        let (code, dwords) = (self.code(words), u16::from(dwords));
        let takes_vector = self.accepts.intersects(Accepts::VECTOR);
        let is_vector = takes_vector & (code >= FIRST_VECTOR) & (code + dwords <= 2 * FIRST_VECTOR);
        let is_scalar = (code + dwords <= FEWEST_SGPRS) & ((dwords <= 2) | !takes_vector);
        is_vector | is_scalar | ((128..=208).contains(&code) & !self.written & self.can_be_inline())
    }

    /// The operand's place in `Names`.
    #[inline(always)]
    pub fn name_code(&self, words: &Words) -> u16 {
        let code = self.code(words);
        let number = code & if self.low128 & self.half.exists() { 127 } else { 255 };
        let is_agpr = (self.accepts & Accepts::VECTOR == Accepts::AGPR) | words.is_set(self.agpr);
        let whole = select(is_agpr, names::FIRST_AGPR, FIRST_VECTOR);
        let half = select(words.is_set(self.half), names::FIRST_HIGH_HALF, names::FIRST_LOW_HALF);
        select(code < FIRST_VECTOR, code, select(self.half.exists(), half, whole) + number)
    }

    /// What the field must hold to name `code`, if it can.
    pub fn field_value(&self, code: u16) -> Option<u32> {
        let value = u32::from(code ^ self.flip);
        (value.trailing_zeros() >= self.shift.into() && value >> self.shift <= self.field.max())
            .then_some(value >> self.shift)
    }
}

/// A modifier, or an immediate that is not a source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ModifierSlot {
    pub keyword: &'static Keyword,
    pub field: Field,
    /// What the field holds when the text does not say.
    pub default: u32,
    /// The value that is not printed.
    pub quiet: Option<u32>,
    /// The top bit of a signed field, or 0.
    sign: u32,
    /// The values that the assembler takes.
    pub min: i64,
    pub max: i64,
    /// For a list such as `op_sel`, the bits that the text shows, and those of them that may be set.
    pub listed: u8,
    pub allowed: u8,
    /// Bytes for each unit of an offset.
    pub scale: u8,
    /// LLVM takes 16 bits, though the field has fewer.
    pub wraps: bool,
    /// It stands among the operands.
    pub positional: bool,
}

impl ModifierSlot {
    pub fn new(name: &str, field: Field) -> Self {
        Self {
            keyword: Keyword::known(name),
            field,
            default: 0,
            quiet: Some(0),
            sign: 0,
            min: 0,
            max: field.max().into(),
            listed: 0,
            allowed: 0,
            scale: 1,
            wraps: false,
            positional: false,
        }
    }

    pub fn default_to(&mut self, default: u32) -> &mut Self {
        (self.default, self.quiet) = (default, Some(default));
        self
    }

    pub fn always_printed(&mut self) -> &mut Self {
        self.quiet = None;
        self
    }

    pub fn signed(&mut self) -> &mut Self {
        self.sign = self.field.max() / 2 + 1;
        self.max /= 2;
        self.min = -self.max - 1;
        self
    }

    pub fn listing(&mut self, listed: u8, allowed: u8) -> &mut Self {
        (self.listed, self.allowed) = (listed, allowed);
        self
    }

    /// A list's bits as the text shows them. The addend of a true16 `fmac` has no bit, and repeats the destination's.
    pub fn shown(&self, bits: u8) -> u8 {
        let bits = bits & self.allowed;
        bits | (bits >> 1 & 0b100 & self.listed & !self.allowed)
    }

    pub fn has_undefined_values(&self) -> bool {
        match self.keyword.syntax {
            Syntax::Dpp => true,
            Syntax::Named(names) => names.len() <= self.field.max() as usize,
            _ => false,
        }
    }

    #[inline]
    pub fn is_quiet(&self, value: i64) -> bool {
        let shown = if self.listed == 0 { -1 } else { self.allowed.into() };
        self.quiet.is_some() & ((value ^ i64::from(self.quiet.unwrap_or(0))) & shown == 0)
    }

    /// The value as the text has it.
    #[inline(always)]
    pub fn value(&self, words: &Words) -> i64 {
        let value = i64::from(words.get(self.field));
        // Extends the sign without a branch.
        let sign = i64::from(self.sign);
        (value ^ sign) - sign
    }
}
