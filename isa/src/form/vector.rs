//! VOP1, VOP2, VOPC and VOP3, with SDWA and DPP.

use super::builder::Builder;
use super::{Accepts, Slot, graphics};
use crate::bits::{Field, bit, bits};
use crate::table::{Flag, Spec};
use crate::target::Feature;
use crate::{Encoding, Extension, Generation, OperandType, Role, source};

pub(super) const SOURCES: [Role; 3] = [Role::Src0, Role::Src1, Role::Src2];
const SDWA_DWORD: u32 = 6;
const SDWA_PRESERVE: u32 = 2;

/// What the first source field holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Variant {
    Plain,
    Dpp16,
    Dpp8 { fetch_inactive: bool },
}

impl Variant {
    /// The DPP variants that the target has for a row.
    pub fn dpp(b: &Builder<'_>) -> Vec<Self> {
        let wide = |specs: &[Spec]| specs.iter().any(|spec| spec.dwords > 1);
        let (wide_source, wide_result) = (wide(&b.row.sources), wide(&b.row.results));
        let mut variants = Vec::new();
        if b.generation >= Generation::Gfx8 && (!wide_source || b.target.has(Feature::Dpp64)) {
            variants.push(Self::Dpp16);
        }
        if b.generation >= Generation::Gfx10 && !wide_source && !wide_result {
            variants.extend([false, true].map(|fetch_inactive| Self::Dpp8 { fetch_inactive }));
        }
        variants
    }

    /// The plain variant of a row that has only a long encoding, and its DPP variants.
    pub fn of_long(b: &Builder<'_>) -> Vec<Self> {
        let has_dpp = b.row.has_form("dpp") && b.generation >= Generation::Gfx11;
        [Self::Plain].into_iter().chain(Self::dpp(b).into_iter().filter(|_| has_dpp)).collect()
    }
}

/// Whether 16-bit operands name halves. A true16 target also takes the older spelling with whole registers.
pub(super) fn spellings(b: &Builder<'_>) -> &'static [bool] {
    let has_halves = b.row.results.iter().chain(&b.row.sources).any(|spec| is_half(b, spec));
    match (has_halves && b.target.true16(), b.has(Flag::True16)) {
        (false, _) => &[false],
        (true, true) => &[true],
        (true, false) => &[true, false],
    }
}

fn is_half(b: &Builder<'_>, spec: &Spec) -> bool {
    let is_vector = spec.accepts.is_none_or(|accepts| accepts.contains(Accepts::VGPR));
    b.generation >= Generation::Gfx11 && spec.is_16_bit() && is_vector
}

pub(super) fn short_and_long<'a>(short_start: Builder<'a>, long_start: Builder<'a>) -> Vec<Builder<'a>> {
    let (row, generation) = (short_start.row, short_start.generation);
    let short_dpp = row.has_form("dpp") && (row.encoding != "vopc" || generation >= Generation::Gfx11);
    let long_dpp = row.has_form("e64_dpp") && generation >= Generation::Gfx11;
    let mut forms = Vec::new();
    for &halves in spellings(&short_start) {
        let (short, long) = (|v| short(short_start.clone(), v, halves), |v| long(long_start.clone(), v, halves));
        forms.extend(row.has_form("e32").then(|| short(Variant::Plain)));
        forms.extend(row.has_form("e64").then(|| long(Variant::Plain)));
        if row.has_form("sdwa") && (Generation::Gfx8..=Generation::Gfx10).contains(&generation) {
            forms.extend(sdwa(&short_start));
        }
        forms.extend(Variant::dpp(&short_start).into_iter().filter(|_| short_dpp).map(short));
        forms.extend(Variant::dpp(&short_start).into_iter().filter(|_| long_dpp).map(long));
    }
    forms
}

pub(super) fn long_only(b: Builder<'_>) -> Vec<Builder<'_>> {
    let mut forms = Vec::new();
    for &halves in spellings(&b) {
        forms.extend(Variant::of_long(&b).into_iter().map(|variant| long(b.clone(), variant, halves)));
    }
    forms
}

/// The destination, which is a VGPR unless the row says otherwise.
pub(super) fn destination(spec: &Spec, field: Field) -> Slot {
    match spec.accepts {
        Some(accepts) if accepts.contains(Accepts::SGPR) => Slot::source(Role::Dst, spec, field, Accepts::SCALAR),
        accepts => Slot { accepts: accepts.unwrap_or(Accepts::VGPR), ..Slot::vector(Role::Dst, spec, field) },
    }
}

/// A source in a nine-bit field of a long encoding.
pub(super) fn long_source(b: &Builder<'_>, index: usize, spec: &Spec, variant: Variant) -> Slot {
    let mut accepts = spec.accepts.unwrap_or(Accepts::SOURCE);
    if b.generation < Generation::Gfx10 || variant != Variant::Plain {
        accepts -= Accepts::LITERAL;
    }
    match (variant, index) {
        (Variant::Plain, _) | (_, 2..) => {}
        (_, 0) => return Slot::vector(Role::Src0, spec, bits(64, 8)),
        (_, _) if b.has(Flag::Mix) || b.has(Flag::DppVgprs) || !b.target.has(Feature::DppScalarSource) => {
            accepts = Accepts::VGPR
        }
        (_, _) => {}
    }
    Slot::source(SOURCES[index], spec, bits(32 + 9 * index as u8, 9), accepts)
}

/// Whether a source has `neg` and `abs`, and whether it has `sext`, after a flag such as `dpp0=sext`.
fn source_modifiers(b: &Builder<'_>, key: &str, index: usize, usual: (bool, bool)) -> (bool, bool) {
    b.row.flags.value(&format!("{key}{index}")).map_or(usual, |kind| (kind == "neg", kind == "sext"))
}

pub(super) fn with_modifiers(slot: Slot, (neg, sext): (bool, bool), [neg_bit, abs_bit, sext_bit]: [Field; 3]) -> Slot {
    let only_if = |present, field| if present { field } else { Field::NONE };
    Slot { neg: only_if(neg, neg_bit), abs: only_if(neg, abs_bit), sext: only_if(sext, sext_bit), ..slot }
}

/// A 16-bit operand of a short encoding gives the top bit of its number, at `top`, to the choice of half.
fn short_half(b: &Builder<'_>, spec: &Spec, slot: Slot, top: u8, halves: bool) -> Slot {
    let low128 = is_half(b, spec);
    Slot { low128, half: if low128 && halves { bit(top) } else { Field::NONE }, ..slot }
}

fn short(mut b: Builder<'_>, variant: Variant, halves: bool) -> Builder<'_> {
    let row = b.row;
    for spec in &row.results {
        match spec.ty {
            OperandType::Mask => b.mask(Role::MaskDst, Field::NONE),
            _ => b.operand(short_half(&b, spec, destination(spec, bits(17, 8)), 24, halves)),
        }
    }
    for (index, spec) in row.sources.iter().enumerate() {
        match spec.ty {
            OperandType::Mask => b.mask(SOURCES[index], Field::NONE),
            _ if spec.is_constant() => b.constant(SOURCES[index], spec),
            _ => b.operand(short_source(&b, index, spec, variant, halves)),
        }
    }
    b.form.may_omit_vcc = may_omit_vcc(&b, variant == Variant::Plain);
    let is_bare = row.sources.is_empty() || (variant != Variant::Plain && b.form.encoding == Encoding::Vopc);
    b.form.suffix = match variant {
        _ if is_bare => "",
        Variant::Plain if b.has(Flag::Single) => "",
        Variant::Plain => "_e32",
        _ => "_dpp",
    };
    dpp(&mut b, variant, bits(0, 9));
    b
}

/// Until gfx10, LLVM lets only some plain instructions leave out their VCC.
fn may_omit_vcc(b: &Builder<'_>, is_plain: bool) -> bool {
    match (b.generation, b.row.results.len(), b.row.sources.len()) {
        (Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12, ..) => true,
        (Generation::Gfx9, 2, 2) | (_, ..2, _) => is_plain,
        _ => false,
    }
}

fn short_source(b: &Builder<'_>, index: usize, spec: &Spec, variant: Variant, halves: bool) -> Slot {
    let role = SOURCES[index];
    let accepts = spec.accepts.unwrap_or(Accepts::SOURCE);
    let (slot, low) = match (index, variant) {
        (0, Variant::Plain) => (Slot { folds_sign: spec.neg, ..Slot::source(role, spec, bits(0, 9), accepts) }, 0),
        (0, _) => (Slot::vector(role, spec, bits(32, 8)), 32),
        _ if !accepts.contains(Accepts::VGPR) => (Slot::source(role, spec, bits(9, 8), accepts), 9),
        _ => (Slot::vector(role, spec, bits(9, 8)), 9),
    };
    let slot = short_half(b, spec, slot, low + 7, halves);
    if variant != Variant::Dpp16 {
        return slot;
    }
    let kinds = source_modifiers(b, "dpp", index, (spec.neg, spec.sext || (halves && is_half(b, spec) && !spec.neg)));
    let neg = bit(52 + 2 * index as u8);
    with_modifiers(slot, kinds, [neg, neg.moved(1), neg])
}

/// Adds the DPP word, which `src0` announces.
pub(super) fn dpp(b: &mut Builder<'_>, variant: Variant, src0: Field) {
    let at = 32 * b.form.words;
    match variant {
        Variant::Plain => return,
        Variant::Dpp16 => {
            b.form.extension = Some(Extension::Dpp16);
            b.require(src0, source::DPP16);
            b.modifier("quad_perm", bits(at + 8, 9)).always_printed();
            b.modifier("row_mask", bits(at + 28, 4)).default_to(15).always_printed();
            b.modifier("bank_mask", bits(at + 24, 4)).default_to(15).always_printed();
            b.modifier("bound_ctrl", bit(at + 19));
            b.modifier_if(b.generation >= Generation::Gfx10, "fi", bit(at + 18));
        }
        Variant::Dpp8 { fetch_inactive } => {
            b.form.extension = Some(Extension::Dpp8);
            b.require(src0, if fetch_inactive { source::DPP8_FETCH_INACTIVE } else { source::DPP8 });
            b.modifier("dpp8", bits(at + 8, 24)).always_printed();
            b.modifier("fi", bit(at - 32 + 1));
        }
    }
    b.form.words += 1;
}

fn long(mut b: Builder<'_>, variant: Variant, halves: bool) -> Builder<'_> {
    let row = b.row;
    let has_carry = row.results.len() == 2;
    let half = |b: &Builder<'_>, spec, at| if halves && is_half(b, spec) { bit(at) } else { Field::NONE };
    for spec in &row.results {
        match spec.ty {
            OperandType::Mask => b.mask(Role::MaskDst, if has_carry { bits(8, 7) } else { bits(0, 8) }),
            _ => b.operand(Slot { half: half(&b, spec, 14), ..destination(spec, bits(0, 8)) }),
        }
    }
    if row.encoding == "vopc" && row.results.is_empty() {
        b.fill(bits(0, 8), source::EXEC);
    }
    let interpolates = row.source("attr").is_some();
    for (index, spec) in row.sources.iter().enumerate() {
        // An interpolation keeps its attribute in the first field, and its first source in the second.
        let place = if interpolates && index == 0 { 1 } else { index };
        match spec.word {
            "mask" => b.mask(SOURCES[index], bits(32 + 9 * index as u8, 9)),
            "attr" => _ = b.immediate("attr", graphics::LONG_ATTRIBUTE),
            "slot" => _ = b.immediate("slot", bits(41, 9)),
            _ => {
                let slot = Slot { role: SOURCES[index], ..long_source(&b, place, spec, variant) };
                let neg = bit(61 + place as u8);
                let abs = if has_carry { Field::NONE } else { bit(8 + place as u8) };
                let slot = with_modifiers(slot, (spec.neg, spec.sext), [neg, abs, neg]);
                b.operand(Slot { half: half(&b, spec, 11 + index as u8), ..slot });
            }
        }
    }
    long_modifiers(&mut b, variant, halves);
    let has_suffix = if row.encoding == "vop3" { b.has(Flag::Suffixed) } else { !b.has(Flag::Single) };
    b.form.suffix = match variant {
        Variant::Plain if has_suffix && !row.sources.is_empty() => "_e64",
        Variant::Plain => "",
        _ => "_e64_dpp",
    };
    dpp(&mut b, variant, bits(32, 9));
    b
}

fn long_modifiers(b: &mut Builder<'_>, variant: Variant, halves: bool) {
    let row = b.row;
    let old = b.generation <= Generation::Gfx7;
    b.modifier_if(b.has(Flag::High), "high", bit(40));
    b.modifier_if(b.has(Flag::Bitop3), "bitop3", bits(61, 3).then(8, 3).then(59, 2));
    let op_sel = |b: &mut Builder<'_>| {
        if halves || b.has(Flag::OpSel) {
            let sources = row.sources.iter().filter(|spec| spec.ty != OperandType::Mask).count();
            let lists_result = !row.results.is_empty() && (row.encoding != "vopc" || variant == Variant::Plain);
            let listed = row.flags.mask("selects").unwrap_or(((1 << sources) - 1) | u8::from(lists_result) << 3);
            let taken = [
                (b.has(Flag::ByteSel), 0b0011),
                (b.has(Flag::DstByteSel), 0b1100),
                (halves && sources < 3, 0b0100),
                (row.encoding == "vopc", 0b1000),
            ];
            let allowed = taken.into_iter().filter(|bits| bits.0).fold(listed, |allowed, bits| allowed & !bits.1);
            if listed != 0 {
                b.modifier("op_sel", bits(11, 4)).listing(listed, allowed);
            }
        }
    };
    if !b.has(Flag::High) {
        op_sel(b);
    }
    b.modifier_if(b.has(Flag::ByteSel), "byte_sel", bit(12).then(11, 1));
    b.modifier_if(b.has(Flag::DstByteSel), "byte_sel", bits(13, 2));
    b.modifier_if(b.has(Flag::ScaleSel), "scale_sel", bits(11, 4));
    let clamp = match (old, row.results.len()) {
        (false, _) => bit(15),
        (true, ..2) => bit(11),
        // The carry's register takes the bit.
        (true, _) => Field::NONE,
    };
    b.modifier_if(b.has(Flag::Clamp) || (b.has(Flag::IntClamp) && !old), "clamp", clamp);
    b.modifier_if(b.has(Flag::Omod), "mul", bits(59, 2));
    if b.has(Flag::High) {
        op_sel(b);
    }
    b.modifier_if(b.has(Flag::Fi), "bound_ctrl", bit(12));
    b.modifier_if(b.has(Flag::Fi), "fi", bit(11));
}

/// From gfx9 a comparison may name its mask, which makes a second form.
fn sdwa<'a>(start: &Builder<'a>) -> Vec<Builder<'a>> {
    let names_mask =
        start.row.encoding == "vopc" && start.generation > Generation::Gfx8 && !start.row.results.is_empty();
    let form = |mask: Field| {
        let mut b = start.clone();
        b.form.extension = Some(Extension::Sdwa);
        b.form.words = 2;
        b.require(bits(0, 9), source::SDWA);
        if names_mask {
            b.require(bit(47), mask.exists());
        }
        sdwa_operands(&mut b, mask);
        sdwa_modifiers(&mut b);
        b.form.may_omit_vcc = b.row.encoding != "vopc" && may_omit_vcc(&b, false);
        let is_bare = b.row.sources.is_empty() || (b.row.encoding == "vopc" && b.generation == Generation::Gfx8);
        b.form.suffix = if is_bare { "" } else { "_sdwa" };
        b
    };
    if names_mask { vec![form(Field::NONE), form(bits(40, 7))] } else { vec![form(Field::NONE)] }
}

fn sdwa_operands(b: &mut Builder<'_>, mask: Field) {
    let row = b.row;
    for spec in &row.results {
        match spec.ty {
            OperandType::Mask => b.mask(Role::MaskDst, mask),
            _ => b.operand(destination(spec, bits(17, 8))),
        }
    }
    for (index, spec) in row.sources.iter().enumerate() {
        if spec.ty == OperandType::Mask {
            b.mask(SOURCES[index], Field::NONE);
            continue;
        }
        let (number, at) = if index == 0 { (bits(32, 8), 48) } else { (bits(9, 8), 56) };
        let mut slot = Slot::vector(SOURCES[index], spec, number);
        if b.generation > Generation::Gfx8 {
            slot.field = number.then(at + 7, 1);
            slot.accepts = spec.accepts.unwrap_or(Accepts::SOURCE) - Accepts::LITERAL - Accepts::LDS_DIRECT;
        }
        let kinds = source_modifiers(b, "sdwa", index, (spec.neg, !spec.neg));
        b.operand(with_modifiers(slot, kinds, [bit(at + 4), bit(at + 5), bit(at + 3)]));
    }
}

fn sdwa_modifiers(b: &mut Builder<'_>) {
    use OperandType::*;
    let row = b.row;
    let result = row.results.iter().find(|spec| spec.ty != Mask);
    b.modifier_if(result.is_some() || (b.generation == Generation::Gfx8 && !row.sources.is_empty()), "clamp", bit(45));
    if let Some(result) = result {
        let is_float = matches!(result.ty, F16 | Bf16 | F32 | PackedF16 | PackedF32);
        let has_omod = b.has(Flag::SdwaOmod) || (b.has(Flag::Omod) && is_float);
        b.modifier_if(has_omod && b.generation > Generation::Gfx8, "mul", bits(46, 2));
        if b.has(Flag::SdwaNoDstSel) {
            b.fill(bits(40, 3), SDWA_DWORD);
        } else {
            b.modifier("dst_sel", bits(40, 3)).default_to(SDWA_DWORD).always_printed();
            b.modifier("dst_unused", bits(43, 2)).default_to(SDWA_PRESERVE).always_printed();
        }
    }
    let sources = row.sources.iter().filter(|spec| spec.ty != Mask);
    for (_, (name, at)) in sources.zip([("src0_sel", 48), ("src1_sel", 56)]) {
        b.modifier(name, bits(at, 3)).default_to(SDWA_DWORD).always_printed();
    }
}
