//! The classes of instructions that the masks of `sched_barrier` and `sched_group_barrier` name.

use std::fmt;
use std::ops::BitOr;

/// A mask, or every class that one instruction is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Classes(u16);

/// Each with its letter in a picture. A class comes after those that hold it.
const NAMES: [(Classes, &str, char); 11] = [
    (Classes::ALU, "ALU", 'a'),
    (Classes::VALU, "VALU", 'v'),
    (Classes::SALU, "SALU", 's'),
    (Classes::MATRIX, "MFMA/WMMA", 'M'),
    (Classes::VMEM, "VMEM", 'G'),
    (Classes::VMEM_READ, "VMEM read", 'L'),
    (Classes::VMEM_WRITE, "VMEM write", 'S'),
    (Classes::DS, "DS", 'D'),
    (Classes::DS_READ, "DS read", 'R'),
    (Classes::DS_WRITE, "DS write", 'W'),
    (Classes::TRANS, "transcendental", 't'),
];

impl Classes {
    pub const NONE: Self = Self(0);
    pub const ALU: Self = Self(1);
    pub const VALU: Self = Self(2);
    pub const SALU: Self = Self(4);
    pub const MATRIX: Self = Self(8);
    pub const VMEM: Self = Self(0x10);
    pub const VMEM_READ: Self = Self(0x20);
    pub const VMEM_WRITE: Self = Self(0x40);
    pub const DS: Self = Self(0x80);
    pub const DS_READ: Self = Self(0x100);
    pub const DS_WRITE: Self = Self(0x200);
    pub const TRANS: Self = Self(0x400);

    pub fn of_mask(mask: i128) -> Self {
        Self(mask as u16 & 0x7ff)
    }

    pub fn bits(self) -> u16 {
        self.0
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn common(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    /// What may not cross a `sched_barrier` with this mask. To allow a class allows its parts, and to allow a part
    /// leaves only the other parts forbidden.
    pub fn forbidden(self) -> Self {
        let families = [
            (Self::ALU, Self::VALU | Self::SALU | Self::MATRIX | Self::TRANS),
            (Self::VMEM, Self::VMEM_READ | Self::VMEM_WRITE),
            (Self::DS, Self::DS_READ | Self::DS_WRITE),
        ];
        let barred = families.into_iter().filter(|&(whole, _)| !self.meets(whole));
        barred.fold(Self::NONE, |all, (whole, parts)| all | Self(parts.0 & !self.0) | whole.when(!self.meets(parts)))
    }

    /// The name and the letter of the narrowest class of an instruction.
    pub fn narrowest(self) -> (&'static str, char) {
        let found = NAMES.iter().rfind(|(class, ..)| self.meets(*class));
        found.map_or(("other", '.'), |&(_, name, letter)| (name, letter))
    }

    pub fn mask_letter(self) -> char {
        if self.0.count_ones() == 1 { self.narrowest().1 } else { '*' }
    }
}

impl BitOr for Classes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Classes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = NAMES.iter().filter(|(class, ..)| self.meets(*class)).map(|(_, name, _)| *name).collect();
        if names.is_empty() { f.write_str("no class") } else { f.write_str(&names.join(" or ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pairs are those of LLVM's test `sched.barrier.inverted.mask.ll`.
    #[test]
    fn a_barrier_forbids_what_llvm_does() {
        let pairs = [(1, 1008), (2, 2044), (4, 2042), (8, 2038), (16, 1935), (32, 1999), (64, 1967), (128, 1151)];
        for (mask, forbidden) in pairs.into_iter().chain([(256, 1663), (512, 1407), (1024, 1022), (0, 2047)]) {
            assert_eq!(Classes::of_mask(mask).forbidden().bits(), forbidden, "{mask}");
        }
    }
}
