//! The scalar ALU and scalar memory.

use super::builder::Builder;
use super::{Accepts, Slot};
use crate::bits::{Field, bit, bits};
use crate::table::{Flag, Spec};
use crate::{Encoding, Generation, Role, source};

const DESTINATION: Field = bits(16, 7);

pub(super) fn alu(mut b: Builder<'_>) -> Vec<Builder<'_>> {
    let row = b.row;
    for spec in &row.results {
        b.operand(Slot::source(Role::Dst, spec, DESTINATION, Accepts::SCALAR));
    }
    let has_simm16 = matches!(b.form.encoding, Encoding::Sopk | Encoding::Sopp);
    let mut fields = if has_simm16 { [DESTINATION, Field::NONE] } else { [bits(0, 8), bits(8, 8)] }.into_iter();
    let mut roles = [Role::Src0, Role::Src1, Role::Src2].into_iter();
    let mut next_field = || fields.next().expect("at most two sources in fields");
    for spec in &row.sources {
        if matches!(
            spec.word,
            "imm"
                | "simm16"
                | "uimm16"
                | "optional"
                | "label"
                | "version"
                | "hwreg"
                | "sendmsg"
                | "waitcnt"
                | "depctr"
                | "delay"
                | "gpr_idx"
        ) {
            let slot = b.immediate(spec.word, if has_simm16 { bits(0, 16) } else { next_field() });
            match spec.word {
                "gpr_idx" => slot.max = 15,
                "uimm16" | "optional" | "hwreg" | "sendmsg" => {}
                _ => slot.min = i16::MIN.into(),
            }
            continue;
        }
        let role = roles.next().expect("at most three sources");
        if spec.is_constant() {
            b.constant(role, spec);
        } else if spec.word == "barrier" {
            b.operand(Slot::source(role, spec, next_field(), Accepts::M0 | Accepts::INLINE));
        } else {
            let accepts = spec.accepts.unwrap_or(Accepts::SOURCE) - Accepts::VGPR - Accepts::LDS_DIRECT;
            b.operand(Slot::source(role, spec, next_field(), accepts));
        }
    }
    vec![b]
}

pub(super) fn memory(b: Builder<'_>) -> Vec<Builder<'_>> {
    let mut forms = Vec::new();
    for (mut b, returns) in b.by_return(16) {
        data_and_base(&mut b, returns);
        if b.row.source("offset").is_some() {
            forms.extend(if b.generation <= Generation::Gfx7 { dword_offsets(&b) } else { byte_offsets(&b) });
        } else {
            forms.push(b);
        }
    }
    forms.iter_mut().filter(|b| b.has(Flag::Cache)).for_each(cache_policy);
    forms
}

fn data_and_base(b: &mut Builder<'_>, returns: bool) {
    let row = b.row;
    let (data, base) =
        if b.generation <= Generation::Gfx7 { (bits(15, 7), bits(9, 6)) } else { (bits(6, 7), bits(0, 6)) };
    let data_slot = |role, spec| Slot::source(role, spec, data, Accepts::SGPR | Accepts::NULL | Accepts::STATUS);
    if !b.has(Flag::Atomic) {
        row.results.iter().for_each(|spec| b.operand(data_slot(Role::Dst, spec)));
    }
    for spec in &row.sources {
        match spec.word {
            "base" => b.operand(Slot { shift: 1, ..Slot::source(Role::Base, spec, base, Accepts::SCALAR).dwords(2) }),
            "rsrc" => b.descriptor(Role::Base, 4, base, 1),
            "count" if b.target.generation() >= Generation::Gfx12 => _ = b.immediate("imm", bits(6, 5)),
            "count" => _ = b.immediate("imm", data),
            "pc_offset" => immediate_offset(b, true),
            "soffset" => register_offset(b, bits(57, 7)),
            "offset" => {}
            _ => b.operand(data_slot(Role::Data0, spec)),
        }
    }
    if b.has(Flag::Atomic) && returns {
        b.hidden(data_slot(Role::Dst, &row.results[0]));
    }
}

fn register_offset(b: &mut Builder<'_>, field: Field) {
    b.operand(Slot::source(Role::ScalarOffset, &Spec::parse("b32"), field, Accepts::SCALAR));
}

/// gfx6 and gfx7 count an immediate offset in dwords.
fn dword_offsets<'a>(b: &Builder<'a>) -> Vec<Builder<'a>> {
    let [mut immediate, mut register, mut literal] = [b.clone(), b.clone(), b.clone()];
    immediate.require(bit(8), true);
    immediate.immediate("scalar_offset", bits(0, 8)).scale = 4;
    register.require(bit(8), false);
    register_offset(&mut register, bits(0, 8));
    literal.require(bits(0, 9), source::LITERAL);
    literal.immediate("scalar_offset", bits(32, 32)).scale = 4;
    literal.form.words = 2;
    if b.generation == Generation::Gfx7 { vec![immediate, register, literal] } else { vec![immediate, register] }
}

fn byte_offsets<'a>(b: &Builder<'a>) -> Vec<Builder<'a>> {
    let [mut immediate, mut register, mut both] = [b.clone(), b.clone(), b.clone()];
    immediate_offset(&mut immediate, true);
    register_offset(&mut both, bits(57, 7));
    immediate_offset(&mut both, false);
    if b.generation >= Generation::Gfx10 {
        immediate.require(bits(57, 7), source::null(b.target));
        register_offset(&mut register, bits(57, 7));
        register.require(bits(32, 21), false);

        return if b.generation == Generation::Gfx12 { vec![immediate, both] } else { vec![immediate, register, both] };
    }
    immediate.require(bit(17), true);
    register.require(bit(17), false);
    register_offset(&mut register, bits(32, 7));
    if b.generation == Generation::Gfx8 {
        return vec![immediate, register];
    }
    both.require(bit(17).then(14, 1), 3u8);
    let mut second_field = b.clone();
    second_field.require(bit(17).then(14, 1), 2u8);
    register_offset(&mut second_field, bits(57, 7));
    vec![immediate, register, both, second_field]
}

fn immediate_offset(b: &mut Builder<'_>, positional: bool) {
    let generation = b.generation;
    let field = match generation {
        Generation::Gfx8 => bits(32, 20),
        Generation::Gfx12 => bits(32, 24),
        _ => bits(32, 21),
    };
    let is_buffer = b.row.source("rsrc").is_some();
    let slot = if positional { b.immediate("scalar_offset", field) } else { b.modifier("scalar_offset", field) };
    slot.always_printed();
    if generation > Generation::Gfx8 {
        slot.signed();
    }
    if is_buffer {
        slot.min = 0;
    }
}

fn cache_policy(b: &mut Builder<'_>) {
    match b.generation {
        Generation::Gfx6 | Generation::Gfx7 => {}
        Generation::Gfx8 | Generation::Gfx9 | Generation::Gfx10 => {
            b.modifier("glc", bit(16));
            b.modifier_if(b.generation == Generation::Gfx10, "dlc", bit(14));
        }
        Generation::Gfx11 => {
            b.modifier("glc", bit(14));
            b.modifier("dlc", bit(13));
        }
        Generation::Gfx12 => {
            b.modifier_if(b.is_gfx1250() && b.row.source("base").is_some(), "scale_offset", bit(56));
            b.modifier("th", bits(23, 2));
            b.modifier("scope", bits(21, 2));
            b.modifier_if(b.is_gfx1250(), "nv", bit(20));
        }
    }
}
