//! The AMDGPU relocations.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Relocation {
    /// From the start of the section that it changes.
    pub offset: u64,
    pub kind: RelocationKind,
    pub symbol: Option<usize>,
    pub addend: i64,
}

/// The values are those of `R_AMDGPU_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RelocationKind {
    Abs32Lo = 1,
    Abs32Hi = 2,
    Abs64 = 3,
    Rel32 = 4,
    Rel64 = 5,
    Abs32 = 6,
    GotPcRel = 7,
    GotPcRel32Lo = 8,
    GotPcRel32Hi = 9,
    Rel32Lo = 10,
    Rel32Hi = 11,
    /// The load address plus the addend.
    Relative64 = 13,
    /// A branch: dwords from the next instruction.
    Rel16 = 14,
}

use RelocationKind::*;

impl RelocationKind {
    #[rustfmt::skip]
    const NAMES: [(Self, &str); 13] = [
        (Abs32Lo, "ABS32_LO"), (Abs32Hi, "ABS32_HI"), (Abs32, "ABS32"), (Abs64, "ABS64"), (Relative64, "RELATIVE64"),
        (Rel32Lo, "REL32_LO"), (Rel32Hi, "REL32_HI"), (Rel32, "REL32"), (Rel64, "REL64"), (Rel16, "REL16"),
        (GotPcRel32Lo, "GOTPCREL32_LO"), (GotPcRel32Hi, "GOTPCREL32_HI"), (GotPcRel, "GOTPCREL"),
    ];

    pub fn from_number(number: u32) -> Option<Self> {
        Self::NAMES.iter().map(|row| row.0).find(|&kind| kind as u32 == number)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|row| name.strip_prefix("R_AMDGPU_") == Some(row.1)).map(|row| row.0)
    }

    /// What follows `R_AMDGPU_`.
    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|row| row.0 == self).map_or("NONE", |row| row.1)
    }

    /// In bytes.
    pub fn size(self) -> usize {
        match self {
            Abs64 | Rel64 | Relative64 => 8,
            Rel16 => 2,
            _ => 4,
        }
    }

    pub fn is_pc_relative(self) -> bool {
        !matches!(self, Abs32Lo | Abs32Hi | Abs32 | Abs64 | Relative64)
    }

    /// For one that reaches a symbol's slot in the global offset table, the kind that reaches a plain address.
    pub fn without_got(self) -> Option<Self> {
        match self {
            GotPcRel => Some(Rel32),
            GotPcRel32Lo => Some(Rel32Lo),
            GotPcRel32Hi => Some(Rel32Hi),
            _ => None,
        }
    }

    /// Writes this kind's part of `value` at the start of `bytes`, unless it does not fit.
    pub fn store(self, value: u64, bytes: &mut [u8]) -> Option<()> {
        let field = match self {
            Abs32Hi | Rel32Hi | GotPcRel32Hi => value >> 32,
            Rel16 => i16::try_from((value as i64 >> 2) - 1).ok().filter(|_| value.is_multiple_of(4))? as u64,
            Rel32 | GotPcRel => i32::try_from(value as i64).ok()? as u64,
            Abs32 if u32::try_from(value).is_err() => i32::try_from(value as i64).ok()? as u64,
            _ => value,
        };
        bytes[..self.size()].copy_from_slice(&field.to_le_bytes()[..self.size()]);
        Some(())
    }
}
