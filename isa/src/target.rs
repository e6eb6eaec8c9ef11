//! Processors, and the settings that change how their code is read.

use std::fmt;
use std::str::FromStr;

/// Processors that share a column of the instruction table, named after one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Family {
    Gfx600,
    Gfx700,
    Gfx803,
    Gfx900,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1010,
    Gfx1030,
    Gfx1100,
    Gfx1151,
    Gfx1201,
    Gfx1250,
}

/// A major version of the architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    Wave32,
    Wave64,
}

impl WaveSize {
    pub fn lanes(self) -> usize {
        match self {
            Self::Wave32 => 32,
            Self::Wave64 => 64,
        }
    }
}

/// What code asks of XNACK or SRAM ECC. The values are those of the two bits in `e_flags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Unsupported = 0,
    Any = 1,
    Off = 2,
    On = 3,
}

/// LLVM's name, the machine field of `e_flags`, and the family.
#[rustfmt::skip]
const PROCESSORS: &[(&str, u8, Family)] = {
    use Family::*;
    &[
        ("gfx600", 0x20, Gfx600), ("gfx601", 0x21, Gfx600), ("gfx602", 0x3a, Gfx600),
        ("gfx700", 0x22, Gfx700), ("gfx701", 0x23, Gfx700), ("gfx702", 0x24, Gfx700),
        ("gfx703", 0x25, Gfx700), ("gfx704", 0x26, Gfx700), ("gfx705", 0x3b, Gfx700),
        ("gfx801", 0x28, Gfx803), ("gfx802", 0x29, Gfx803), ("gfx803", 0x2a, Gfx803),
        ("gfx805", 0x3c, Gfx803), ("gfx810", 0x2b, Gfx803),
        ("gfx900", 0x2c, Gfx900), ("gfx902", 0x2d, Gfx900), ("gfx904", 0x2e, Gfx900),
        ("gfx909", 0x31, Gfx900), ("gfx90c", 0x32, Gfx900), ("gfx9-generic", 0x51, Gfx900),
        ("gfx906", 0x2f, Gfx906), ("gfx908", 0x30, Gfx908), ("gfx90a", 0x3f, Gfx90a),
        ("gfx942", 0x4c, Gfx942), ("gfx9-4-generic", 0x5f, Gfx942), ("gfx950", 0x4f, Gfx950),
        ("gfx1010", 0x33, Gfx1010), ("gfx1011", 0x34, Gfx1010), ("gfx1012", 0x35, Gfx1010),
        ("gfx1013", 0x42, Gfx1010), ("gfx10-1-generic", 0x52, Gfx1010),
        ("gfx1030", 0x36, Gfx1030), ("gfx1031", 0x37, Gfx1030), ("gfx1032", 0x38, Gfx1030),
        ("gfx1033", 0x39, Gfx1030), ("gfx1034", 0x3e, Gfx1030), ("gfx1035", 0x3d, Gfx1030),
        ("gfx1036", 0x45, Gfx1030), ("gfx10-3-generic", 0x53, Gfx1030),
        ("gfx1100", 0x41, Gfx1100), ("gfx1101", 0x46, Gfx1100), ("gfx1102", 0x47, Gfx1100),
        ("gfx1103", 0x44, Gfx1100), ("gfx11-generic", 0x54, Gfx1100),
        ("gfx1150", 0x43, Gfx1151), ("gfx1151", 0x4a, Gfx1151), ("gfx1152", 0x55, Gfx1151),
        ("gfx1153", 0x58, Gfx1151),
        ("gfx1200", 0x48, Gfx1201), ("gfx1201", 0x4e, Gfx1201), ("gfx12-generic", 0x59, Gfx1201),
        ("gfx1250", 0x49, Gfx1250), ("gfx1251", 0x5a, Gfx1250),
    ]
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    #[error("`{0}` is not an AMDGPU processor")]
    UnknownProcessor(String),
    #[error("e_flags names processor {0:#x}, which wavetank does not know")]
    UnknownMachine(u8),
    #[error("{target} has no wave{lanes} mode")]
    NoSuchWaveSize { target: Target, lanes: usize },
}

/// A processor with its settings. True16 starts on wherever the hardware has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    processor: u8,
    wave_size: WaveSize,
    true16: bool,
    xnack: Setting,
    sramecc: Setting,
}

impl Target {
    fn new(processor: usize) -> Self {
        let family = PROCESSORS[processor].2;
        let wave_size = if family >= Family::Gfx1010 { WaveSize::Wave32 } else { WaveSize::Wave64 };
        let true16 = family >= Family::Gfx1100;
        Self { processor: processor as u8, wave_size, true16, xnack: Setting::Any, sramecc: Setting::Any }
    }

    /// Every processor, with its default settings.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..PROCESSORS.len()).map(Self::new)
    }

    pub fn from_elf_flags(e_flags: u32) -> Result<Self, TargetError> {
        let machine = e_flags as u8;
        PROCESSORS.iter().position(|row| row.1 == machine).map(Self::new).ok_or(TargetError::UnknownMachine(machine))
    }

    /// The processor's number in the low byte of `e_flags`.
    pub fn elf_machine(self) -> u8 {
        PROCESSORS[usize::from(self.processor)].1
    }

    pub fn name(self) -> &'static str {
        PROCESSORS[usize::from(self.processor)].0
    }

    pub fn family(self) -> Family {
        PROCESSORS[usize::from(self.processor)].2
    }

    pub fn generation(self) -> Generation {
        use Family::*;
        match self.family() {
            Gfx600 => Generation::Gfx6,
            Gfx700 => Generation::Gfx7,
            Gfx803 => Generation::Gfx8,
            Gfx900 | Gfx906 | Gfx908 | Gfx90a | Gfx942 | Gfx950 => Generation::Gfx9,
            Gfx1010 | Gfx1030 => Generation::Gfx10,
            Gfx1100 | Gfx1151 => Generation::Gfx11,
            Gfx1201 | Gfx1250 => Generation::Gfx12,
        }
    }

    pub fn wave_size(self) -> WaveSize {
        self.wave_size
    }

    pub fn with_wave_size(self, wave_size: WaveSize) -> Result<Self, TargetError> {
        let available = match wave_size {
            WaveSize::Wave32 => self.generation() >= Generation::Gfx10,
            WaveSize::Wave64 => self.family() != Family::Gfx1250,
        };
        if available {
            Ok(Self { wave_size, ..self })
        } else {
            Err(TargetError::NoSuchWaveSize { target: self, lanes: wave_size.lanes() })
        }
    }

    /// Whether 16-bit operands name register halves, as in `v1.h`.
    pub fn true16(self) -> bool {
        self.true16
    }

    /// Has no effect before gfx11.
    pub fn with_true16(self, true16: bool) -> Self {
        Self { true16: true16 && self.generation() >= Generation::Gfx11, ..self }
    }

    pub fn xnack(self) -> Setting {
        self.xnack
    }

    pub fn sramecc(self) -> Setting {
        self.sramecc
    }

    /// The whole of `e_flags` for a code object of version 4 or later.
    pub fn elf_flags(self) -> u32 {
        u32::from(self.elf_machine()) | (self.xnack as u32) << 8 | (self.sramecc as u32) << 10
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(name: &str) -> Result<Self, TargetError> {
        let found = PROCESSORS.iter().position(|row| row.0.eq_ignore_ascii_case(name));
        found.map(Self::new).ok_or_else(|| TargetError::UnknownProcessor(name.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
