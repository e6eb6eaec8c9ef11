//! DS: the local and global data shares.

use super::Slot;
use super::builder::Builder;
use crate::bits::{bit, bits};
use crate::table::Flag;
use crate::target::Feature;
use crate::{Generation, RegFile, Role};

pub(super) fn forms(mut b: Builder<'_>) -> Vec<Builder<'_>> {
    let row = b.row;
    let agpr = b.agpr_bit(25);
    for spec in &row.results {
        b.operand(Slot::vector(Role::Dst, spec, bits(56, 8)).or_agpr(agpr));
    }
    let first_data = if b.has(Flag::Gws) { 32 } else { 40 };
    let mut data = [(Role::Data0, first_data), (Role::Data1, 48)].into_iter();
    for spec in &row.sources {
        if spec.word == "addr" {
            b.operand(Slot::vector(Role::Addr, spec, bits(32, 8)));
        } else if let Some((role, at)) = data.next() {
            b.operand(Slot::vector(role, spec, bits(at, 8)).or_agpr(agpr));
        }
    }
    b.modifier_if(b.has(Flag::Offset), "offset", bits(0, 16));
    b.modifier_if(b.has(Flag::Swizzle), "swizzle", bits(0, 16));
    b.modifier_if(b.has(Flag::Offset01), "offset0", bits(0, 8));
    b.modifier_if(b.has(Flag::Offset01), "offset1", bits(8, 8));
    let gds = bit(if matches!(b.generation, Generation::Gfx8 | Generation::Gfx9) { 16 } else { 17 });
    let has_gds = b.generation < Generation::Gfx12 && !b.target.has(Feature::UnifiedRegisters);
    b.modifier_if(b.has(Flag::GdsOnly) || (b.has(Flag::Gds) && has_gds), "gds", gds);
    if b.has(Flag::GdsOnly) {
        b.require(gds, true);
    }
    // Until gfx9, M0 bounds every access.
    if b.generation <= Generation::Gfx8 && b.has(Flag::Gds) && !b.form.reads.contains(&RegFile::M0) {
        b.form.reads.push(RegFile::M0);
    }
    vec![b]
}
