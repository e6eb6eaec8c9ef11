//! The nine-bit codes by which a field names a register or a constant.

use crate::target::Feature;
use crate::{Family, Generation, Reg, RegFile, Target};

/// What every target has.
pub(crate) const FEWEST_SGPRS: u16 = 102;
pub(crate) const VCC: u16 = 106;
pub(crate) const EXEC: u16 = 126;
pub(crate) const DPP8: u16 = 233;
pub(crate) const DPP8_FETCH_INACTIVE: u16 = 234;
pub(crate) const SDWA: u16 = 249;
pub(crate) const DPP16: u16 = 250;
pub(crate) const LITERAL64: u16 = 254;
pub(crate) const LITERAL: u16 = 255;
pub(crate) const FIRST_VECTOR: u16 = 256;

pub(crate) fn null(target: Target) -> u16 {
    if target.generation() >= Generation::Gfx11 { 124 } else { 125 }
}

/// The code of a scalar file's first register and how many it has, where the target has the file.
pub(crate) fn scalar_file(target: Target, file: RegFile) -> Option<(u16, u16)> {
    use Generation::*;
    let generation = target.generation();
    let (present, first, count) = match (file, generation) {
        (RegFile::Sgpr, Gfx6 | Gfx7) => (true, 0, 104),
        (RegFile::Sgpr, Gfx8 | Gfx9) => (true, 0, 102),
        (RegFile::Sgpr, _) => (true, 0, 106),
        (RegFile::FlatScratch, Gfx7) => (true, 104, 2),
        (RegFile::FlatScratch, Gfx8 | Gfx9) => (true, 102, 2),
        (RegFile::XnackMask, Gfx8 | Gfx9) => (target.has(Feature::Xnack), 104, 2),
        (RegFile::Vcc, _) => (true, VCC, 2),
        (RegFile::Tba, _) => (generation <= Gfx8, 108, 2),
        (RegFile::Tma, _) => (generation <= Gfx8, 110, 2),
        (RegFile::Ttmp, Gfx6 | Gfx7 | Gfx8) => (true, 112, 12),
        (RegFile::Ttmp, _) => (true, 108, 16),
        (RegFile::M0, _) => (true, null(target) ^ 1, 1),
        (RegFile::Null, _) => (generation >= Gfx10, null(target), 1),
        (RegFile::Exec, _) => (true, EXEC, 2),
        (RegFile::FlatScratchBase, _) => (target.family() == Family::Gfx1250, 230, 2),
        (RegFile::SharedBase, _) => (generation >= Gfx9, 235, 1),
        (RegFile::SharedLimit, _) => (generation >= Gfx9, 236, 1),
        (RegFile::PrivateBase, _) => (generation >= Gfx9, 237, 1),
        (RegFile::PrivateLimit, _) => (generation >= Gfx9, 238, 1),
        (RegFile::PopsExitingWaveId, Gfx9 | Gfx10) => (true, 239, 1),
        (RegFile::Vccz, _) => (generation <= Gfx10, 251, 1),
        (RegFile::Execz, _) => (generation <= Gfx10, 252, 1),
        (RegFile::Scc, _) => (true, 253, 1),
        (RegFile::LdsDirect, _) => (!target.has(Feature::AlignedVgprs), 254, 1),
        _ => return None,
    };
    present.then_some((first, count))
}

/// The code of a scalar register, where the target has it.
pub(crate) fn scalar_code(target: Target, reg: Reg) -> Option<u16> {
    let (first, count) = scalar_file(target, reg.file())?;
    (count == 1 || reg.index() + reg.dwords() <= count.into()).then_some(first + reg.index() as u16)
}

/// What a tuple of SGPRs or trap temporaries must start at a multiple of.
pub(crate) fn scalar_alignment(dwords: u32) -> u32 {
    dwords.next_power_of_two().min(4)
}

/// The scalar register or tuple that a code names. Hardware ignores the low bits of a tuple's number.
pub(crate) fn scalar_reg(target: Target, code: u16, dwords: u32) -> Option<Reg> {
    use RegFile::*;
    #[rustfmt::skip]
    const FILES: [RegFile; 19] = [
        Sgpr, Vcc, Exec, Ttmp, Null, M0, FlatScratch, XnackMask, Tba, Tma, FlatScratchBase, SharedBase, SharedLimit,
        PrivateBase, PrivateLimit, PopsExitingWaveId, Vccz, Execz, Scc,
    ];
    let within = |file| {
        let (first, count) = scalar_file(target, file)?;
        code.checked_sub(first).filter(|&index| index < count).map(|index| (file, u32::from(index)))
    };
    let (file, mut index) = FILES.into_iter().find_map(within).or_else(|| within(LdsDirect))?;
    if matches!(file, Sgpr | Ttmp) {
        index &= !(scalar_alignment(dwords) - 1);
    }
    Reg::new(file, index, dwords).ok().filter(|&reg| scalar_code(target, reg).is_some())
}
