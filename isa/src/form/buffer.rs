//! Buffers, untyped and typed.

use super::builder::{Builder, CacheBits};
use super::{Accepts, Slot, Width};
use crate::bits::{Field, bit, bits};
use crate::table::Flag;
use crate::target::Feature;
use crate::{Encoding, Generation, Role};

const DEFAULT_FORMAT: u32 = 1;

struct Fields {
    data: Field,
    address: Field,
    offset: Field,
    scalar_offset: Field,
    format: Field,
    offen: u8,
    idxen: u8,
    tfe: u8,
    cache: CacheBits,
}

fn fields(generation: Generation, typed: bool) -> Fields {
    let slc = if !typed && matches!(generation, Generation::Gfx8 | Generation::Gfx9) { 17 } else { 54 };
    let old = Fields {
        data: bits(40, 8),
        address: bits(32, 8),
        offset: bits(0, 12),
        scalar_offset: bits(56, 8),
        format: bits(19, 7),
        offen: 12,
        idxen: 13,
        tfe: 55,
        cache: CacheBits { glc: 14, slc, dlc: 15, scc: if typed { 53 } else { 15 } },
    };
    match generation {
        Generation::Gfx11 => {
            Fields { offen: 54, idxen: 55, tfe: 53, cache: CacheBits { slc: 12, dlc: 13, ..old.cache }, ..old }
        }
        Generation::Gfx12 => Fields {
            data: bits(32, 8),
            address: bits(64, 8),
            offset: bits(72, 24),
            scalar_offset: bits(0, 7),
            format: bits(55, 7),
            offen: 62,
            idxen: 63,
            tfe: 22,
            ..old
        },
        _ => old,
    }
}

pub(super) fn forms(mut b: Builder<'_>) -> Vec<Builder<'_>> {
    let typed = b.form.encoding == Encoding::TypedBuffer;
    let at = fields(b.generation, typed);
    if b.row.sources.is_empty() {
        if b.has(Flag::Cache) && b.is_gfx942_or_950() {
            b.cache_policy(&at.cache);
        }
        return vec![b];
    }
    if b.generation <= Generation::Gfx10 && !typed {
        b.require(bit(16), b.has(Flag::Lds));
    }
    let form = |(mut b, returns)| {
        operands(&mut b, &at, returns);
        modifiers(&mut b, &at, typed);
        b
    };
    b.by_return(at.cache.glc).into_iter().map(form).collect()
}

fn has_tfe(b: &Builder<'_>) -> bool {
    b.has(Flag::Tfe) && !b.target.has(Feature::UnifiedRegisters)
}

fn operands(b: &mut Builder<'_>, at: &Fields, returns: bool) {
    let row = b.row;
    let (agpr, is_gfx12) = (b.agpr_bit(55), b.generation == Generation::Gfx12);
    let data = |role, spec| Slot { bank: Some(3), ..Slot::vector(role, spec, at.data).or_agpr(agpr) };
    for spec in row.results.iter().filter(|_| returns) {
        if b.has(Flag::Atomic) {
            b.hidden(data(Role::Dst, spec));
        } else {
            let width = if has_tfe(b) { Width::WithStatus(spec.dwords) } else { Width::Fixed(spec.dwords) };
            b.operand(Slot { width, ..data(Role::Dst, spec) });
        }
    }
    for spec in &row.sources {
        match spec.word {
            "addr" => b.operand(Slot { width: Width::BufferAddress, ..Slot::vector(Role::Addr, spec, at.address) }),
            "rsrc" if is_gfx12 => b.descriptor(Role::Base, 4, bits(41, 7), 0),
            "rsrc" => b.descriptor(Role::Base, 4, bits(48, 5), 2),
            "soffset" => {
                let accepts = if is_gfx12 { Accepts::SCALAR } else { Accepts::SCALAR | Accepts::INLINE };
                b.operand(Slot::source(Role::ScalarOffset, spec, at.scalar_offset, accepts));
            }
            _ => b.operand(data(Role::Data0, spec)),
        }
    }
}

fn modifiers(b: &mut Builder<'_>, at: &Fields, typed: bool) {
    let is_gfx12 = b.generation == Generation::Gfx12;
    if typed {
        b.modifier("format", at.format).default_to(DEFAULT_FORMAT);
    } else if is_gfx12 {
        b.fill(at.format, DEFAULT_FORMAT);
    }
    if b.row.source("addr").is_some() {
        b.modifier("idxen", bit(at.idxen));
        b.modifier("offen", bit(at.offen));
        b.modifier_if(b.generation <= Generation::Gfx7, "addr64", bit(15));
    }
    let offset = b.modifier("offset", at.offset);
    offset.wraps = !is_gfx12;
    if is_gfx12 {
        offset.signed().min = 0;
    }
    // LLVM prints `lds` first for the one instruction that stores from LDS.
    let stores_from_lds = b.row.source("addr").is_none();
    b.modifier_if(stores_from_lds, "lds", bit(16));
    b.cache_policy(&at.cache);
    b.modifier_if(b.has(Flag::Lds) && !stores_from_lds, "lds", bit(16));
    b.modifier_if(has_tfe(b), "tfe", bit(at.tfe));
}
