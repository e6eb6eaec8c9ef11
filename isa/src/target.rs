//! Processors, and the settings that change how their code is read.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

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

impl Family {
    /// From the oldest.
    pub const ALL: [Self; 15] = {
        use Family::*;
        [
            Gfx600, Gfx700, Gfx803, Gfx900, Gfx906, Gfx908, Gfx90a, Gfx942, Gfx950, Gfx1010, Gfx1030, Gfx1100, Gfx1151,
            Gfx1201, Gfx1250,
        ]
    };

    /// The processor that the family is named after.
    pub fn target(self) -> Target {
        let processor = PROCESSORS.iter().position(|row| Self::numbered(&row.0[3..]) == Some(self));
        Target::new(processor.expect("a processor for each family"))
    }

    /// The family that the instruction table calls by a number such as `90a`.
    pub(crate) fn numbered(number: &str) -> Option<Self> {
        use Family::*;
        Some(match number {
            "600" => Gfx600,
            "700" => Gfx700,
            "803" => Gfx803,
            "900" => Gfx900,
            "906" => Gfx906,
            "908" => Gfx908,
            "90a" => Gfx90a,
            "942" => Gfx942,
            "950" => Gfx950,
            "1010" => Gfx1010,
            "1030" => Gfx1030,
            "1100" => Gfx1100,
            "1151" => Gfx1151,
            "1201" => Gfx1201,
            "1250" => Gfx1250,
            _ => return None,
        })
    }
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

/// The older names that LLVM still takes.
#[rustfmt::skip]
const ALIASES: &[(&str, &str)] = &[
    ("generic", "gfx600"), ("generic-hsa", "gfx700"), ("tahiti", "gfx600"), ("pitcairn", "gfx601"), ("verde", "gfx601"),
    ("hainan", "gfx602"), ("oland", "gfx602"), ("kaveri", "gfx700"), ("hawaii", "gfx701"), ("kabini", "gfx703"),
    ("mullins", "gfx703"), ("bonaire", "gfx704"), ("carrizo", "gfx801"), ("iceland", "gfx802"), ("tonga", "gfx802"),
    ("fiji", "gfx803"), ("polaris10", "gfx803"), ("polaris11", "gfx803"), ("tongapro", "gfx805"), ("stoney", "gfx810"),
];

/// What some processors have and others lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feature {
    /// Tuples of vector registers start at an even one.
    AlignedVgprs,
    /// gfx10's dot products.
    Dot,
    /// DPP on 64-bit operands.
    Dpp64,
    /// A scalar or an inline constant as the second source of VOP3 with DPP.
    DppScalarSource,
    FmaMix,
    /// gfx942's fp8 and xf32.
    Fp8,
    MadMix,
    /// Two 16-bit texels to a register.
    PackedD16,
    RayTracing,
    Sramecc,
    /// AGPRs that memory instructions can reach.
    UnifiedRegisters,
    Xnack,
}

/// For each processor, a bit for each feature that it has.
static FEATURES: LazyLock<Vec<u16>> = LazyLock::new(|| {
    use Family::*;
    use Feature::*;
    let features = |&(name, _, family): &(&str, u8, Family)| {
        let is = |names: &[&str]| names.contains(&&name[3..]);
        let is_cdna2_on = matches!(family, Gfx90a | Gfx942 | Gfx950);
        let has = [
            (AlignedVgprs, is_cdna2_on || family == Gfx1250),
            (Dot, !is(&["1010", "1013", "10-1-generic"])),
            (Dpp64, is_cdna2_on || is(&["1251"])),
            (DppScalarSource, family >= Gfx1151),
            (FmaMix, family > Gfx900 || is(&["904"])),
            (Fp8, !is(&["9-4-generic"])),
            (MadMix, family == Gfx900 && !is(&["904", "9-generic"])),
            (PackedD16, family > Gfx803 || is(&["810"])),
            (RayTracing, family > Gfx1010 || is(&["1013"])),
            (Sramecc, (Gfx906..=Gfx950).contains(&family) || family == Gfx1250),
            (UnifiedRegisters, is_cdna2_on),
            (Xnack, (Gfx900..=Gfx1010).contains(&family) || family == Gfx1250 || is(&["801", "810"])),
        ];
        has.into_iter().fold(0, |bits, (feature, has)| bits | u16::from(has) << feature as u16)
    };
    PROCESSORS.iter().map(features).collect()
});

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    #[error("`{0}` is not an AMDGPU processor")]
    UnknownProcessor(String),
    #[error("e_flags names processor {0:#x}, which wavetank does not know")]
    UnknownMachine(u8),
    #[error("{target} has no wave{lanes} mode")]
    NoSuchWaveSize { target: Target, lanes: usize },
    #[error("{target} has no {feature} setting")]
    NoSuchSetting { target: Target, feature: &'static str },
    #[error("unknown feature `{0}`; the features are wavefrontsize32, wavefrontsize64, real-true16, xnack and sramecc")]
    UnknownFeature(String),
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
        let mut target =
            Self { processor: processor as u8, wave_size, true16, xnack: Setting::Any, sramecc: Setting::Any };
        if !target.has(Feature::Xnack) {
            target.xnack = Setting::Unsupported;
        }
        if !target.has(Feature::Sramecc) {
            target.sramecc = Setting::Unsupported;
        }
        target
    }

    pub(crate) fn has(self, feature: Feature) -> bool {
        FEATURES[usize::from(self.processor)] >> feature as u16 & 1 != 0
    }

    /// How many ways there are to read instructions.
    pub(crate) const DIALECTS: usize = 4 * PROCESSORS.len();

    pub(crate) fn dialect(self) -> usize {
        4 * usize::from(self.processor) + 2 * self.wave_size as usize + usize::from(self.true16)
    }

    /// The VGPRs that a tuple may reach.
    pub(crate) fn addressable_vgprs(self) -> u32 {
        if self.family() == Family::Gfx1250 { 1024 } else { 256 }
    }

    /// Every processor, with its default settings.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..PROCESSORS.len()).map(Self::new)
    }

    pub fn from_elf_flags(e_flags: u32) -> Result<Self, TargetError> {
        let machine = e_flags as u8;
        let processor = PROCESSORS.iter().position(|row| row.1 == machine);
        let target = Self::new(processor.ok_or(TargetError::UnknownMachine(machine))?);
        let setting = |usual, shift: u32| match (usual, e_flags >> shift & 3) {
            (Setting::Any, 2) => Setting::Off,
            (Setting::Any, 3) => Setting::On,
            _ => usual,
        };
        Ok(Self { xnack: setting(target.xnack, 8), sramecc: setting(target.sramecc, 10), ..target })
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
        let generic_version = u32::from(self.name().ends_with("generic"));
        u32::from(self.elf_machine()) | (self.xnack as u32) << 8 | (self.sramecc as u32) << 10 | generic_version << 24
    }

    /// Applies a list such as `+wavefrontsize64,-real-true16`, as llvm-mc's `-mattr` does.
    pub fn with_attributes(self, list: &str) -> Result<Self, TargetError> {
        list.split(',').map(str::trim).filter(|item| !item.is_empty()).try_fold(self, |target, item| {
            target.with_feature(&item.trim_start_matches(['+', '-']).to_ascii_lowercase(), !item.starts_with('-'))
        })
    }

    fn with_feature(self, feature: &str, on: bool) -> Result<Self, TargetError> {
        let set = |old, feature| match (old, on) {
            (Setting::Unsupported, true) => Err(TargetError::NoSuchSetting { target: self, feature }),
            (Setting::Unsupported, false) => Ok(old),
            (_, true) => Ok(Setting::On),
            (_, false) => Ok(Setting::Off),
        };
        match feature {
            "wavefrontsize32" if on => self.with_wave_size(WaveSize::Wave32),
            "wavefrontsize64" if on => self.with_wave_size(WaveSize::Wave64),
            // Turning one size off is only ever said beside turning the other on.
            "wavefrontsize32" | "wavefrontsize64" => Ok(self),
            "real-true16" => Ok(self.with_true16(on)),
            "xnack" => Ok(Self { xnack: set(self.xnack, "xnack")?, ..self }),
            "sramecc" => Ok(Self { sramecc: set(self.sramecc, "sramecc")?, ..self }),
            _ => Err(TargetError::UnknownFeature(feature.to_owned())),
        }
    }
}

/// Reads a processor's name, or a target id such as `gfx90a:sramecc+:xnack-`.
impl FromStr for Target {
    type Err = TargetError;

    fn from_str(id: &str) -> Result<Self, TargetError> {
        let mut parts = id.split(':');
        let given = parts.next().unwrap_or(id);
        let name = ALIASES.iter().find(|alias| alias.0.eq_ignore_ascii_case(given)).map_or(given, |alias| alias.1);
        let found = PROCESSORS.iter().position(|row| row.0.eq_ignore_ascii_case(name));
        let target = Self::new(found.ok_or_else(|| TargetError::UnknownProcessor(given.to_owned()))?);
        parts.try_fold(target, |target, part| match part {
            "xnack+" | "xnack-" | "sramecc+" | "sramecc-" => {
                target.with_feature(&part[..part.len() - 1], part.ends_with('+'))
            }
            _ => Err(TargetError::UnknownProcessor(id.to_owned())),
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
