//! The names of registers.

use wavetank_isa::{Reg, RegFile, Target};

use crate::error::{Error, Result};

#[rustfmt::skip]
pub(crate) const SPECIAL_REGISTERS: [&str; 15] = [
    "exec", "exec_lo", "exec_hi", "vcc", "vcc_lo", "vcc_hi", "scc", "m0", "mode", "vccz", "execz", "flat_scratch",
    "flat_scratch_lo", "flat_scratch_hi", "xnack_mask",
];

pub(super) fn file_named(prefix: &str) -> Option<RegFile> {
    Some(match prefix.to_ascii_lowercase().as_str() {
        "v" => RegFile::Vgpr,
        "s" => RegFile::Sgpr,
        "a" | "acc" => RegFile::Agpr,
        "ttmp" => RegFile::Ttmp,
        _ => return None,
    })
}

pub(super) fn numbered(file: RegFile, first: i64, last: i64, target: Target) -> Result<Reg> {
    use wavetank_isa::Family::*;
    let (Ok(index), Ok(dwords @ 1..)) =
        (u32::try_from(first), u32::try_from(last.saturating_sub(first).saturating_add(1)))
    else {
        return Err(Error(format!("There are no registers from {first} to {last}.")));
    };
    match (file, target.family()) {
        (RegFile::Agpr, Gfx908 | Gfx90a | Gfx942 | Gfx950) | (RegFile::Vgpr, Gfx1250) => {}
        (RegFile::Agpr, _) => return Err(Error(format!("{target} has no AGPRs."))),
        (RegFile::Vgpr, _) if last > 255 => return Err(Error(format!("{target} has no VGPR past v255."))),
        _ => {}
    }
    Reg::new(file, index, dwords).map_err(|error| Error(format!("Bad register: {error}.")))
}

/// None if it does not look like one. EXEC and VCC have the wave's width.
pub(crate) fn register_named(name: &str, target: Target) -> Option<Result<Reg>> {
    let name = name.to_ascii_lowercase();
    let (stem, index, dwords) = match name.rsplit_once('_') {
        Some((stem, "lo")) => (stem, 0, Some(1)),
        Some((stem, "hi")) => (stem, 1, Some(1)),
        _ => (name.as_str(), 0, None),
    };
    let mask = target.wave_size().lanes() as u32 / 32;
    let (file, whole) = match (stem, dwords) {
        ("exec", _) => (RegFile::Exec, mask),
        ("vcc", _) => (RegFile::Vcc, mask),
        ("flat_scratch", _) => (RegFile::FlatScratch, 2),
        ("xnack_mask", _) => (RegFile::XnackMask, 2),
        ("scc", None) => (RegFile::Scc, 1),
        ("vccz", None) => (RegFile::Vccz, 1),
        ("execz", None) => (RegFile::Execz, 1),
        ("m0", None) => (RegFile::M0, 1),
        ("mode", None) => (RegFile::Mode, 1),
        _ => {
            let (prefix, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
            let number = digits.parse().ok()?;
            return Some(numbered(file_named(prefix)?, number, number, target));
        }
    };
    Reg::new(file, index, dwords.unwrap_or(whole)).ok().map(Ok)
}
