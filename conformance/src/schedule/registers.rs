//! Which parts of which registers an instruction reads and writes.

use wavetank_ir::mir::{Instruction, Register};
use wavetank_isa::RegFile;

use super::opcode::Traits;

/// Two bits for each dword, since its halves can be written apart.
pub(super) type Lanes = u64;

const DWORD: Lanes = 0b11;

/// A virtual register, or one dword of a physical one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Touch<'a> {
    /// A physical register has no `$`.
    pub name: &'a str,
    pub lanes: Lanes,
    pub writes: bool,
    /// A write that nothing reads.
    pub is_dead: bool,
    /// A write that leaves the register's other lanes undefined.
    pub resets: bool,
}

impl Touch<'_> {
    pub fn is_virtual(&self) -> bool {
        self.name.starts_with('%')
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.lanes & other.lanes != 0 && self.name == other.name
    }
}

/// Reads come first.
pub(super) fn touches<'a>(instruction: &Instruction<'a>, traits: &Traits) -> Vec<Touch<'a>> {
    let mut all = Vec::new();
    for register in instruction.registers().filter(|register| register.is_def || !register.is_undef) {
        let (writes, is_dead, resets) = (register.is_def, register.is_dead, register.is_undef);
        all.extend(parts(register).into_iter().map(|(name, lanes)| Touch { name, lanes, writes, is_dead, resets }));
    }
    for (files, writes) in [(&traits.reads, false), (&traits.writes, true)] {
        for name in files.iter().filter_map(|&file| implicit_name(file)) {
            // Where MIR names the register, it also knows the wave size, and whether the value matters.
            let is_it = |register: &Register<'_>| register.is_def == writes && register.name[1..].starts_with(name);
            if !instruction.registers().any(is_it) {
                all.push(Touch { name, lanes: DWORD, writes, is_dead: false, resets: false });
            }
        }
    }
    all.sort_by_key(|touch| touch.writes);
    all
}

fn implicit_name(file: RegFile) -> Option<&'static str> {
    Some(match file {
        RegFile::Exec => "exec",
        RegFile::Vcc => "vcc",
        RegFile::Scc => "scc",
        RegFile::M0 => "m0",
        RegFile::Mode => "mode",
        _ => return None,
    })
}

fn parts<'a>(register: &Register<'a>) -> Vec<(&'a str, Lanes)> {
    let Some(name) = register.name.strip_prefix('$') else {
        return vec![(register.name, register.subregister.map_or(Lanes::MAX, subregister_lanes))];
    };
    let (name, half) = split_half(name);
    if name == "noreg" || name.starts_with("sgpr_null") {
        Vec::new()
    } else if ["vgpr", "sgpr", "agpr", "ttmp"].iter().any(|file| name.starts_with(file)) {
        name.split('_').map(|dword| (dword, half)).collect()
    } else if let Some(pair) = name.strip_suffix("_lo") {
        vec![(pair, half)]
    } else if let Some(pair) = name.strip_suffix("_hi") {
        vec![(pair, half << 2)]
    } else {
        vec![(name, Lanes::MAX)]
    }
}

fn split_half(name: &str) -> (&str, Lanes) {
    let half = |suffix, lanes| Some((name.strip_suffix(suffix)?.trim_end_matches('_'), lanes));
    half("lo16", 0b01).or(half("hi16", 0b10)).unwrap_or((name, DWORD))
}

/// Of `sub2_sub3`, `sub1_hi16` or `lo16`. A name that is not known covers the register.
fn subregister_lanes(name: &str) -> Lanes {
    let (dwords, half) = split_half(name);
    let lanes = |dword: &str| half.checked_shl(dword.strip_prefix("sub")?.parse::<u32>().ok()?.checked_mul(2)?);
    match dwords {
        "" => half,
        _ => dwords.split('_').fold(0, |all, dword| all | lanes(dword).unwrap_or(Lanes::MAX)),
    }
}
