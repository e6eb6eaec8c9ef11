//! Images, ray tracing and tensor copies.

use super::builder::{Builder, CacheBits};
use super::{Accepts, Arg, Slot, Width};
use crate::bits::{Field, bit, bits};
use crate::table::{Flag, Format, Row, Spec};
use crate::target::Feature;
use crate::{Generation, Inst, Modifier, Role, Target, source};

pub(crate) struct Dimension {
    pub name: &'static str,
    coordinates: u32,
    gradients: u32,
    pub is_multisampled: bool,
}

const fn dimension(name: &'static str, coordinates: u32, gradients: u32, is_multisampled: bool) -> Dimension {
    Dimension { name, coordinates, gradients, is_multisampled }
}

/// In the order of the `dim` field.
pub(crate) const DIMENSIONS: [Dimension; 8] = [
    dimension("1D", 1, 2, false),
    dimension("2D", 2, 4, false),
    dimension("3D", 3, 6, false),
    dimension("CUBE", 3, 4, false),
    dimension("1D_ARRAY", 2, 2, false),
    dimension("2D_ARRAY", 3, 4, false),
    dimension("2D_MSAA", 3, 4, true),
    dimension("2D_MSAA_ARRAY", 4, 4, true),
];

/// How many registers an image's address takes. Before gfx10 the encoding does not say, and this is the fewest.
pub(crate) fn address_dwords(inst: &Inst) -> u32 {
    let form = inst.form();
    if inst.target().generation() < Generation::Gfx10 {
        return form.flags.numbers("tuples").next().unwrap_or(1).into();
    }
    let dimension = &DIMENSIONS[inst.modifier(Modifier::Dim) as usize];
    let components = u32::from(form.has(Flag::Coordinates)) * dimension.coordinates + u32::from(form.has(Flag::Lod));
    let gradients = match (form.has(Flag::Gradients), form.has(Flag::G16)) {
        (false, _) => 0,
        (true, false) => dimension.gradients,
        (true, true) => (dimension.gradients / 2).next_multiple_of(2),
    };
    let extra = u32::from(form.flags.numbers("extra").next().unwrap_or(0));
    extra + gradients + components.div_ceil(1 + inst.modifier(Modifier::A16) as u32)
}

/// Whether the assembler takes a tuple of this width for the address, although the address may be narrower.
pub(crate) fn takes_address_tuple(inst: &Inst, dwords: u32) -> bool {
    if inst.target().generation() < Generation::Gfx10 {
        inst.form().flags.numbers("tuples").any(|tuple| dwords == tuple.into())
    } else {
        dwords == 8 && (5..8).contains(&address_dwords(inst))
    }
}

/// Whether the extra words of an image instruction are just enough for its address, as the assembler makes them.
pub(crate) fn lists_each_address(inst: &Inst) -> bool {
    let is_part = |slot: &&Slot| matches!(slot.width, Width::ImageAddressPart { .. });
    let fields = inst.form().slots.iter().filter(is_part).count() as u32;
    match inst.target().generation() {
        _ if fields == 0 => true,
        Generation::Gfx10 => (fields - 3..=fields).contains(&address_dwords(inst)),
        Generation::Gfx11 => address_dwords(inst) > 1,
        _ => true,
    }
}

pub(super) fn uses_sample_format(target: Target, row: &Row) -> bool {
    target.generation() == Generation::Gfx12 && (row.source("sampler").is_some() || row.flags.has(Flag::Msaa))
}

fn cache_bits(generation: Generation) -> CacheBits {
    match generation {
        Generation::Gfx11 => CacheBits { glc: 14, slc: 12, dlc: 13, scc: 0 },
        _ => CacheBits { glc: 13, slc: 25, dlc: 7, scc: 7 },
    }
}

fn a16_bit(generation: Generation) -> Field {
    match generation {
        Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => Field::NONE,
        Generation::Gfx9 => bit(15),
        Generation::Gfx10 => bit(62),
        Generation::Gfx11 => bit(16),
        Generation::Gfx12 => bit(6),
    }
}

/// The ways to give the address, each with its fields: one tuple, or a list in extra words.
fn by_address_fields<'a>(b: &Builder<'a>) -> Vec<(Builder<'a>, Vec<Field>)> {
    let with_extra_words = |count: Field, extra: u8| {
        let mut b = b.clone();
        b.require(count, extra);
        b.form.words += extra;
        (b, [bits(32, 8)].into_iter().chain((0..4 * extra).map(|i| bits(64 + 8 * i, 8))).collect())
    };
    match b.generation {
        Generation::Gfx10 => (0..4).map(|extra| with_extra_words(bits(1, 2), extra)).collect(),
        Generation::Gfx11 => (0..2).map(|extra| with_extra_words(bit(0), extra)).collect(),
        Generation::Gfx12 => {
            let count = if b.form.format == Format::Sample { 4 } else { 5 };
            vec![(b.clone(), [64, 72, 80, 88, 56].into_iter().take(count).map(|at| bits(at, 8)).collect())]
        }
        _ => vec![with_extra_words(Field::NONE, 0)],
    }
}

fn address_role(index: usize) -> Role {
    if index == 0 { Role::Addr } else { Role::MoreAddr(index as u8) }
}

pub(super) fn forms(b: Builder<'_>) -> Vec<Builder<'_>> {
    let mut forms = Vec::new();
    for (b, fields) in by_address_fields(&b) {
        if b.has(Flag::Bvh) {
            forms.extend([false, true].into_iter().filter_map(|a16| ray(b.clone(), &fields, a16)));
            continue;
        }
        let glc = cache_bits(b.generation).glc;
        let discards = (b.has(Flag::Discards) && b.generation >= Generation::Gfx10).then(|| (b.clone(), false));
        for (mut b, returns) in b.by_return(glc).into_iter().chain(discards) {
            texels(&mut b, returns);
            address(&mut b, &fields);
            descriptors(&mut b, 8);
            modifiers(&mut b);
            forms.push(b);
        }
    }
    forms
}

fn data_field(b: &Builder<'_>) -> Field {
    bits(if b.generation == Generation::Gfx12 { 32 } else { 40 }, 8)
}

fn texels(b: &mut Builder<'_>, returns: bool) {
    let (field, agpr) = (data_field(b), b.agpr_bit(16));
    let data =
        |role, width| Slot { width, bank: Some(3), ..Slot::vector(role, &Spec::parse("b32"), field).or_agpr(agpr) };
    match (b.row.source("texels").is_some(), returns) {
        (true, _) => b.operand(data(Role::Data0, Width::Texels)),
        (false, true) => b.operand(data(Role::Dst, Width::Texels)),
        (false, false) => b.off(),
    }
    if b.has(Flag::Atomic) && returns {
        b.hidden(data(Role::Dst, Width::ReturnedTexels));
    }
}

fn address(b: &mut Builder<'_>, fields: &[Field]) {
    let spec = Spec::parse("b32");
    if let [field] = *fields {
        return b.operand(Slot { width: Width::ImageAddress, ..Slot::vector(Role::Addr, &spec, field) });
    }
    b.form.args.push(Arg::Addresses(b.form.slots.len() as u8));
    for (index, &field) in fields.iter().enumerate() {
        let takes_rest = b.generation >= Generation::Gfx11 && index == fields.len() - 1;
        let width = Width::ImageAddressPart { index: index as u8, takes_rest };
        b.hidden(Slot { width, ..Slot::vector(address_role(index), &spec, field) });
    }
}

fn descriptors(b: &mut Builder<'_>, dwords: u8) {
    let (resource, sampler, shift) = match b.generation {
        Generation::Gfx12 => (bits(41, 7), bits(55, 7), 0),
        Generation::Gfx11 => (bits(48, 5), bits(58, 5), 2),
        _ => (bits(48, 5), bits(53, 5), 2),
    };
    b.descriptor(Role::Base, dwords, resource, shift);
    if b.row.source("sampler").is_some() {
        b.descriptor(Role::Sampler, 4, sampler, shift);
    }
}

fn modifiers(b: &mut Builder<'_>) {
    use Generation::*;
    let generation = b.generation;
    let is_sample = b.form.format == Format::Sample;
    let only_if = |present, at| if present { bit(at) } else { Field::NONE };
    let (dim, unorm, r128, tfe, lwe, d16) = match generation {
        Gfx12 => (
            bits(0, 3),
            only_if(is_sample, 13),
            bit(4),
            bit(if is_sample { 3 } else { 55 }),
            only_if(is_sample, 40),
            bit(5),
        ),
        Gfx11 => (bits(2, 3), bit(7), bit(15), bit(53), bit(54), bit(17)),
        Gfx10 => (bits(3, 3), bit(12), bit(15), bit(16), bit(17), bit(63)),
        _ => {
            let tfe = only_if(!b.target.has(Feature::UnifiedRegisters), 16);
            (Field::NONE, bit(12), only_if(generation < Gfx9, 15), tfe, bit(17), only_if(generation >= Gfx8, 63))
        }
    };
    b.modifier("dmask", bits(if generation == Gfx12 { 22 } else { 8 }, 4));
    if dim.exists() {
        b.modifier("dim", dim).always_printed();
    }
    b.modifier_if(unorm.exists(), "unorm", unorm);
    b.cache_policy(&cache_bits(generation));
    let (da, d16) = (only_if(generation < Gfx10, 14), if b.has(Flag::D16) { d16 } else { Field::NONE });
    let flags = [("r128", r128), ("a16", a16_bit(generation)), ("tfe", tfe), ("lwe", lwe), ("da", da), ("d16", d16)];
    for (name, field) in flags {
        b.modifier_if(field.exists(), name, field);
    }
}

/// A ray's parts go in a field each from gfx11, and a dword to a field on gfx10. `a16` packs its last two parts.
fn ray<'a>(mut b: Builder<'a>, fields: &[Field], a16: bool) -> Option<Builder<'a>> {
    let row = b.row;
    let mut parts = row.sources[..row.sources.len() - 1].to_vec();
    let can_pack = !parts.iter().any(|part| part.tied);
    if a16 {
        parts.pop().filter(|_| can_pack)?;
    }
    let dwords: u8 = parts.iter().map(|part| part.dwords).sum();
    if fields.len() == 1 {
        parts = vec![Spec { dwords, ..parts[0] }];
    } else if b.generation == Generation::Gfx10 {
        parts = vec![Spec { dwords: 1, ..parts[0] }; dwords.into()];
        (fields.len().checked_sub(parts.len())? < 4).then_some(())?;
    }
    b.operand(Slot::vector(Role::Dst, &row.results[0], data_field(&b)));
    let first = b.form.slots.len() as u8;
    b.form.args.push(if parts.len() == 1 { Arg::Operand(first) } else { Arg::Addresses(first) });
    for (index, (part, &field)) in parts.iter().zip(fields).enumerate() {
        b.hidden(Slot::vector(address_role(index), part, field));
    }
    descriptors(&mut b, 4);
    let (dmask, unorm, r128) = match b.generation {
        Generation::Gfx12 => (bits(22, 4), Field::NONE, bit(4)),
        Generation::Gfx11 => (bits(8, 4), bit(7), bit(15)),
        _ => (bits(8, 4), bit(12), bit(15)),
    };
    [dmask, unorm, r128].into_iter().for_each(|field| b.fill(field, u32::MAX));
    if b.generation == Generation::Gfx12 {
        b.cache_policy(&cache_bits(b.generation));
    }
    b.require(a16_bit(b.generation), a16);
    b.modifier_if(can_pack, "a16", a16_bit(b.generation));
    Some(b)
}

/// A tensor of up to two dimensions needs only the first two groups of its descriptor.
pub(super) fn tensor(mut b: Builder<'_>) -> Vec<Builder<'_>> {
    let null = source::null(b.target);
    b.fill(bit(0).then(22, 1), 3u8);
    b.fill(bits(56, 8), null);
    let form = |groups: usize| {
        let mut b = b.clone();
        for (index, spec) in b.row.sources.iter().enumerate() {
            let field = bits(64 + 8 * index as u8, 8);
            if index < groups {
                b.operand(Slot::source(address_role(index), spec, field, Accepts::SGPR));
            } else {
                b.require(field, null);
            }
        }
        b.cache_policy(&cache_bits(b.generation));
        b
    };
    vec![form(2), form(4)]
}
