//! Index modes and microcode versions.

use crate::Inst;
use crate::expr::{Name, Symbols, Term};
use crate::parse::{Cursor, Result};
use crate::text::{push_decimal, push_hex};

const INDEXED: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];
const VERSIONS: [(&str, u32); 4] =
    [("UC_VERSION_GFX7", 0), ("UC_VERSION_GFX10", 4), ("UC_VERSION_GFX11", 6), ("UC_VERSION_GFX12", 9)];
const VERSION_BITS: [(&str, u32); 3] =
    [("UC_VERSION_W64_BIT", 0x2000), ("UC_VERSION_W32_BIT", 0x4000), ("UC_VERSION_MDP_BIT", 0x8000)];

pub(super) fn print_gpr_index(out: &mut String, value: u32) {
    if value > 15 {
        return push_hex(out, value);
    }
    out.push_str("gpr_idx(");
    for (position, bit) in super::set_bits(value as u8).enumerate() {
        out.extend([if position == 0 { "" } else { "," }, INDEXED[usize::from(bit)]]);
    }
    out.push(')');
}

/// After `gpr_idx(`.
pub(super) fn parse_gpr_index(cursor: &mut Cursor<'_>) -> Result<i64> {
    let mut value = 0;
    while !cursor.eat(b')') {
        if value != 0 {
            cursor.expect(b',')?;
        }
        let index = cursor.one_of(&INDEXED, "an index mode")?;
        if value >> index & 1 != 0 {
            return Err(cursor.behind(INDEXED[index].len()).error("this mode is given twice"));
        }
        value |= 1 << index;
    }
    Ok(value)
}

/// As in LLVM, only the disassembler uses the names.
pub(super) fn print_version(out: &mut String, inst: &Inst, value: u32) {
    if inst.spelling().from_text || value & 0x1f00 != 0 {
        return push_hex(out, value);
    }
    let bits = VERSION_BITS.iter().filter(|bit| value & bit.1 != 0);
    out.extend(bits.clone().skip(1).map(|_| '('));
    match VERSIONS.iter().find(|version| version.1 == value & 0xff) {
        Some((name, _)) => out.push_str(name),

        None => push_decimal(out, value & 0xff),
    }
    out.extend(bits.enumerate().flat_map(|(index, bit)| [if index == 0 { "|" } else { ")|" }, bit.0]));
}

/// The caller's symbols, and the names of versions.
struct WithVersions<'a>(&'a mut dyn Symbols);

impl Symbols for WithVersions<'_> {
    fn value(&mut self, name: Name<'_>) -> Term {
        let known = VERSIONS.iter().chain(&VERSION_BITS).find(|known| matches!(name, Name::Symbol(n) if n == known.0));
        known.map_or_else(|| self.0.value(name), |known| Term::Int(known.1.into()))
    }
}

pub(super) fn parse_version(cursor: &mut Cursor<'_>) -> Result<i64> {
    let (text, at, target) = (cursor.text, cursor.here(), cursor.target);
    let mut symbols = WithVersions(cursor.symbols);
    let mut inner = Cursor::new(text, at, target, &mut symbols);
    let (value, span) = inner.integer()?;
    cursor.move_to(span.end);
    Ok(value)
}
