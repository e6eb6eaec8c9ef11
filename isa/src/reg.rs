//! The register model: files, tuples, halves and classes, and the numbers that LLVM and DWARF give them.

use std::fmt;

use crate::WaveSize;
use crate::text::push_decimal;

/// A set of registers that are numbered together. A 64-bit special register is a file of two: low, then high.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RegFile {
    Sgpr,
    Vgpr,
    Agpr,
    Ttmp,
    Vcc,
    Exec,
    FlatScratch,
    XnackMask,
    Tba,
    Tma,
    FlatScratchBase,
    M0,
    Null,
    Scc,
    Vccz,
    Execz,
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    PopsExitingWaveId,
    LdsDirect,
    /// The MODE register, which is only ever an implicit operand.
    Mode,
}

/// How a file's registers are spelled.
enum Spelling {
    Numbered(&'static str),
    LowAndHigh(&'static str),
    /// One name, whatever the operand's width.
    Fixed(&'static str),
}

impl RegFile {
    /// The most dwords that any target has in this file.
    pub fn capacity(self) -> u16 {
        match self {
            Self::Sgpr => 106,
            Self::Vgpr => 1024,
            Self::Agpr => 256,
            Self::Ttmp => 16,
            Self::M0 | Self::LdsDirect | Self::Mode => 1,
            _ if self.is_inline_value() => 32,
            _ => 2,
        }
    }

    /// Whether each lane has a value of its own.
    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vgpr | Self::Agpr)
    }

    /// Whether it is one value, named like an inline constant, that fills an operand of any width.
    pub(crate) fn is_inline_value(self) -> bool {
        use RegFile::*;
        matches!(
            self,
            Null | Scc | Vccz | Execz | SharedBase | SharedLimit | PrivateBase | PrivateLimit | PopsExitingWaveId
        )
    }

    fn spelling(self) -> Spelling {
        use Spelling::*;
        match self {
            Self::Sgpr => Numbered("s"),
            Self::Vgpr => Numbered("v"),
            Self::Agpr => Numbered("a"),
            Self::Ttmp => Numbered("ttmp"),
            Self::Vcc => LowAndHigh("vcc"),
            Self::Exec => LowAndHigh("exec"),
            Self::FlatScratch => LowAndHigh("flat_scratch"),
            Self::XnackMask => LowAndHigh("xnack_mask"),
            Self::Tba => LowAndHigh("tba"),
            Self::Tma => LowAndHigh("tma"),
            Self::FlatScratchBase => LowAndHigh("src_flat_scratch_base"),
            Self::M0 => Fixed("m0"),
            Self::Null => Fixed("null"),
            Self::Scc => Fixed("src_scc"),
            Self::Vccz => Fixed("src_vccz"),
            Self::Execz => Fixed("src_execz"),
            Self::SharedBase => Fixed("src_shared_base"),
            Self::SharedLimit => Fixed("src_shared_limit"),
            Self::PrivateBase => Fixed("src_private_base"),
            Self::PrivateLimit => Fixed("src_private_limit"),
            Self::PopsExitingWaveId => Fixed("src_pops_exiting_wave_id"),
            Self::LdsDirect => Fixed("src_lds_direct"),
            Self::Mode => Fixed("mode"),
        }
    }
}

/// Sixteen bits of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Half {
    Low,
    High,
}

/// The registers that an operand may name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RegClass {
    /// Any VGPR.
    All,
    /// v0 to v127, which is all that a true16 operand of a 32-bit encoding reaches.
    Low128,
    /// v0 to v255, which is all that an operand with no bank field reaches.
    Low256,
    /// Single vector registers, and tuples that start at an even one.
    EvenAligned,
    VgprOrAgpr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegError {
    #[error("there is no tuple of {0} registers; tuples have 1 to 12, 16 or 32")]
    Width(u32),
    #[error("register {last} is past the last one, {}", file.capacity() - 1)]
    Range { file: RegFile, last: u64 },
    #[error("{0} has no halves; only a single VGPR does")]
    NoHalves(Reg),
}

/// A register, a tuple of consecutive ones, or half of a VGPR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg {
    file: RegFile,
    index: u16,
    dwords: u8,
    half: Option<Half>,
}

impl Reg {
    pub fn new(file: RegFile, index: u32, dwords: u32) -> Result<Self, RegError> {
        if !matches!(dwords, 1..=12 | 16 | 32) {
            return Err(RegError::Width(dwords));
        }
        let last = u64::from(index) + u64::from(dwords) - 1;
        if last >= u64::from(file.capacity()) {
            return Err(RegError::Range { file, last });
        }
        Ok(Self { file, index: index as u16, dwords: dwords as u8, half: None })
    }

    pub fn with_half(self, half: Half) -> Result<Self, RegError> {
        if self.file == RegFile::Vgpr && self.dwords == 1 {
            Ok(Self { half: Some(half), ..self })
        } else {
            Err(RegError::NoHalves(self))
        }
    }

    pub fn file(self) -> RegFile {
        self.file
    }

    /// The number of the first register within its file.
    pub fn index(self) -> u32 {
        self.index.into()
    }

    pub fn dwords(self) -> u32 {
        self.dwords.into()
    }

    pub fn half(self) -> Option<Half> {
        self.half
    }

    /// Whether the two have any bit in common.
    pub fn overlaps(self, other: Self) -> bool {
        let opposite_halves = self.half.zip(other.half).is_some_and(|(a, b)| a != b);
        self.file == other.file && self.index() < other.end() && other.index() < self.end() && !opposite_halves
    }

    pub fn is_in(self, class: RegClass) -> bool {
        let vgpr = self.file == RegFile::Vgpr;
        match class {
            RegClass::All => vgpr,
            RegClass::Low128 => vgpr && self.end() <= 128,
            RegClass::Low256 => vgpr && self.end() <= 256,
            RegClass::EvenAligned => self.file.is_vector() && (self.dwords == 1 || self.index.is_multiple_of(2)),
            RegClass::VgprOrAgpr => self.file.is_vector(),
        }
    }

    /// LLVM's code for the first register: the index in bits 9:0, then a bit each for VGPR, AGPR and high half.
    /// Trap temporaries and special registers have none here, since theirs depends on the target.
    pub fn llvm_code(self) -> Option<u16> {
        let file = match self.file {
            RegFile::Sgpr => 0,
            RegFile::Vgpr => 1 << 10,
            RegFile::Agpr => 1 << 11,
            _ => return None,
        };
        Some(self.index | file | u16::from(self.half == Some(Half::High)) << 12)
    }

    /// The DWARF number of a whole register, or of EXEC or VCC at the wave's width.
    pub fn dwarf_number(self, wave: WaveSize) -> Option<u16> {
        let mut runs = dwarf_runs(wave).iter();
        let run = runs.find(|run| run.file == self.file && (run.first..run.first + run.count).contains(&self.index))?;
        (self.half.is_none() && self.dwords == run.dwords).then(|| run.number + self.index - run.first)
    }

    pub fn from_dwarf_number(number: u16, wave: WaveSize) -> Option<Self> {
        let run = dwarf_runs(wave).iter().find(|run| (run.number..run.number + run.count).contains(&number))?;
        Some(Self { file: run.file, index: run.first + number - run.number, dwords: run.dwords, half: None })
    }

    pub(crate) fn first(file: RegFile, dwords: u8) -> Self {
        Self { file, index: 0, dwords, half: None }
    }

    /// The register `by` further on. In the last bank a tuple may end past v1023, which hardware finds out of range.
    pub(crate) fn moved_up(self, by: u16) -> Self {
        Self { index: self.index + by, ..self }
    }

    pub(crate) fn aligned_down(self, alignment: u32) -> Self {
        Self { index: self.index & !(alignment as u16 - 1), ..self }
    }

    /// The register in an operand of so many dwords, if it can be one. `null` and its like have no width of their own.
    pub(crate) fn widened(self, dwords: u8) -> Option<Self> {
        let is_whole_base = (self.file, self.index, dwords) == (RegFile::FlatScratchBase, 0, 2);
        (self.dwords == dwords || self.file.is_inline_value() || is_whole_base).then_some(Self { dwords, ..self })
    }

    pub(crate) fn print(self, out: &mut String) {
        match (self.file.spelling(), self.dwords) {
            (Spelling::Numbered(prefix), 1) => {
                out.push_str(prefix);
                push_decimal(out, self.index);
                out.extend(self.half.map(|half| if half == Half::Low { ".l" } else { ".h" }));
            }
            (Spelling::Numbered(prefix), _) => {
                out.push_str(prefix);
                out.push('[');
                push_decimal(out, self.index);
                out.push(':');
                push_decimal(out, self.end() - 1);
                out.push(']');
            }
            (Spelling::LowAndHigh(name), dwords) if dwords == 1 || self.file == RegFile::FlatScratchBase => {
                out.extend([name, if self.index == 0 { "_lo" } else { "_hi" }])
            }
            (Spelling::LowAndHigh(name) | Spelling::Fixed(name), _) => out.push_str(name),
        }
    }

    pub(crate) fn end(self) -> u32 {
        self.index() + self.dwords()
    }
}

/// Consecutive registers with consecutive DWARF numbers.
struct DwarfRun {
    file: RegFile,
    first: u16,
    count: u16,
    dwords: u8,
    number: u16,
}

fn dwarf_runs(wave: WaveSize) -> &'static [DwarfRun] {
    use RegFile::*;
    const fn run(file: RegFile, first: u16, count: u16, dwords: u8, number: u16) -> DwarfRun {
        DwarfRun { file, first, count, dwords, number }
    }
    const WAVE32: &[DwarfRun] = &[
        run(Exec, 0, 1, 1, 1),
        run(Vcc, 0, 1, 1, 512),
        run(Sgpr, 0, 64, 1, 32),
        run(Sgpr, 64, 42, 1, 1088),
        run(Vgpr, 0, 512, 1, 1536),
        run(Agpr, 0, 256, 1, 2048),
        run(Vgpr, 512, 512, 1, 3584),
    ];
    const WAVE64: &[DwarfRun] = &[
        run(Exec, 0, 1, 2, 17),
        run(Vcc, 0, 1, 2, 768),
        run(Sgpr, 0, 64, 1, 32),
        run(Sgpr, 64, 42, 1, 1088),
        run(Vgpr, 0, 512, 1, 2560),
        run(Agpr, 0, 256, 1, 3072),
    ];
    match wave {
        WaveSize::Wave32 => WAVE32,
        WaveSize::Wave64 => WAVE64,
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.print(&mut text);
        f.pad(&text)
    }
}
