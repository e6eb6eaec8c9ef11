//! A form: one row in one encoding on one target, laid out field by field.
//!
//! The decoder, printer, parser and generator know nothing of encodings. They walk a form's slots, which the builders
//! in this folder make from a row.

mod buffer;
mod builder;
mod choice;
mod dual;
mod flat;
mod graphics;
mod image;
mod lds;
mod packed;
mod scalar;
mod slot;
mod vector;

pub(crate) use choice::{Choice, Modifiers, Suffix};
pub(crate) use image::{DIMENSIONS, address_dwords, lists_each_address, takes_address_tuple};
pub(crate) use slot::{Accepts, ModifierSlot, Slot, Width};

use arrayvec::ArrayVec;

use crate::bits::{Pattern, Words};
use crate::syntax::Syntax;
use crate::table::{self, Flag, Flags, Format, Row};
use crate::target::Feature;
use crate::text::Padded;
use crate::{Counter, Encoding, Extension, Generation, Modifier, OperandType, RegFile, Role, Target, WaveSize};
use builder::Builder;

/// One of the comma-separated items after the mnemonic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arg {
    /// An operand, by its place in `slots`.
    Operand(u8),
    /// VCC in a short encoding, which may be left out.
    Vcc(u8),
    /// An operand again: a compressed export lists each source twice.
    Repeat(u8),
    /// An image's addresses, from the first of several slots: `[v1, v2]`.
    Addresses(u8),
    /// A modifier that is written like an operand, by its place in `modifiers`.
    Immediate(u8),
    Off,
}

/// What decoding and printing read comes first, to share cache lines.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub(crate) struct Form {
    pub slots: Vec<Slot>,
    /// In the order of the text.
    pub modifiers: Vec<ModifierSlot>,
    pub format: Format,
    pub encoding: Encoding,
    /// Without a literal.
    pub words: u8,
    /// Whether some value of a modifier's field means nothing.
    pub has_undefined_values: bool,
    pub args: ArrayVec<Arg, 8>,
    /// The mnemonic and the suffix.
    pub head: Padded<40>,
    pub extension: Option<Extension>,
    /// The place of a modifier that has no default.
    pub required_modifier: Option<u8>,
    pub may_omit_vcc: bool,
    /// The bits by which hardware knows the form.
    pub pattern: Pattern,
    /// The encoding before any operand or modifier is given.
    pub blank: Words,
    pub flags: Flags,
    pub operation: &'static str,
    pub mnemonic: &'static str,
    /// What is printed after the mnemonic.
    pub suffix: &'static str,
    pub reads: Vec<RegFile>,
    pub writes: Vec<RegFile>,
    pub counters: Vec<Counter>,
}

impl Form {
    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.has(flag)
    }

    pub fn slot(&self, role: Role) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.role == role)
    }

    pub fn modifier(&self, modifier: Modifier) -> Option<&ModifierSlot> {
        self.modifiers.iter().find(|slot| slot.keyword.modifier == modifier)
    }

    pub fn is_valu(&self) -> bool {
        self.encoding.is_valu()
    }

    pub fn is_salu(&self) -> bool {
        self.encoding.is_salu()
    }

    /// Whether hardware fetches a literal of so many words for an operand.
    pub fn has_room_for(&self, target: Target, slot: &Slot, literal_words: u8) -> bool {
        let is_long = matches!(self.encoding, Encoding::Vop3 | Encoding::Vop3p);
        if literal_words == 2 {
            self.words == 1 && slot.reading.is_64_bit() && slot.accepts.contains(Accepts::LITERAL)
        } else if is_long {
            self.words == 2 && target.generation() >= Generation::Gfx10 && !slot.written
        } else {
            slot.accepts.contains(Accepts::LITERAL)
        }
    }

    /// The format of the other half, if this is the X half of a pair.
    pub fn partner(&self) -> Option<Format> {
        match self.format {
            Format::VopdX => Some(Format::VopdY),
            Format::Vopd3X => Some(Format::Vopd3Y),
            _ => None,
        }
    }

    pub fn is_half(&self) -> bool {
        matches!(self.encoding, Encoding::Vopd | Encoding::Vopd3)
    }

    /// Whether a last operand may be left out, and then is zero.
    pub fn is_optional(&self, arg: Arg) -> bool {
        let Arg::Immediate(place) = arg else { return false };
        let syntax = self.modifiers[usize::from(place)].keyword.syntax;
        self.args.last() == Some(&arg) && matches!(syntax, Syntax::Optional | Syntax::ScalarOffset)
    }

    pub fn required_args(&self) -> usize {
        self.args.iter().filter(|&&arg| !matches!(arg, Arg::Vcc(_)) && !self.is_optional(arg)).count()
    }

    /// Whether DPP runs on the 64-bit ALU, which has few lane patterns.
    pub fn is_double_rate_dpp(&self) -> bool {
        let is_wide = |slot: &Slot| slot.ty != OperandType::Mask && slot.width != Width::Fixed(1);
        self.slots.iter().any(is_wide) || self.flags.value("needs") == Some("dpp64")
    }

    pub fn is_second_half(&self) -> bool {
        matches!(self.format, Format::VopdY | Format::Vopd3Y)
    }
}

fn is_available(target: Target, row: &Row) -> bool {
    let other_wave = if target.wave_size() == WaveSize::Wave32 { Flag::Wave64 } else { Flag::Wave32 };
    let has_needs = row.flags.value("needs").is_none_or(|needs| match needs {
        "dot" => target.has(Feature::Dot),
        "dpp64" => target.has(Feature::Dpp64),
        "no-dpp64" => !target.has(Feature::Dpp64),
        "fma-mix" => target.has(Feature::FmaMix),
        "mad-mix" => target.has(Feature::MadMix),
        "fp8" => target.has(Feature::Fp8),
        "packed-d16" => target.has(Feature::PackedD16),
        "unpacked-d16" => !target.has(Feature::PackedD16),
        "ray-tracing" => target.has(Feature::RayTracing),
        _ => panic!("unknown feature {needs}"),
    });
    has_needs && !row.flags.has(other_wave) && (target.true16() || !row.flags.has(Flag::True16))
}

/// The forms of a row, in the order in which the assembler tries them.
pub(crate) fn build(target: Target, row: &Row, mnemonic: &'static str, opcode: u16) -> Box<[Form]> {
    if !is_available(target, row) {
        return Box::default();
    }
    let places = table::opcodes(row.encoding, opcode, target);
    let start = |place: usize, encoding| Builder::new(target, row, mnemonic, places[place], encoding);
    let forms = match row.encoding {
        "sop1" => scalar::alu(start(0, Encoding::Sop1)),
        "sop2" => scalar::alu(start(0, Encoding::Sop2)),
        "sopc" => scalar::alu(start(0, Encoding::Sopc)),
        "sopk" => scalar::alu(start(0, Encoding::Sopk)),
        "sopp" => scalar::alu(start(0, Encoding::Sopp)),
        "smem" => scalar::memory(start(0, Encoding::Smem)),
        "vop1" => vector::short_and_long(start(0, Encoding::Vop1), start(1, Encoding::Vop3)),
        "vop2" => vector::short_and_long(start(0, Encoding::Vop2), start(1, Encoding::Vop3)),
        "vopc" => vector::short_and_long(start(0, Encoding::Vopc), start(1, Encoding::Vop3)),
        "vop3" => vector::long_only(start(0, Encoding::Vop3)),
        "vop3p" => packed::plain(start(0, Encoding::Vop3p)),
        "vop3px" => packed::scaled(start(0, Encoding::Vop3p), opcode & 0xff),
        "vopd" => dual::halves(start(0, Encoding::Vopd), start(1, Encoding::Vopd)),
        "vopd3" => dual::halves(start(0, Encoding::Vopd3), start(1, Encoding::Vopd3)),
        "vintrp" => graphics::vintrp(start(0, Encoding::Vintrp)),
        "vinterp" => graphics::vinterp(start(0, Encoding::Vinterp)),
        "ldsdir" => graphics::lds_direct(start(0, Encoding::LdsDirect)),
        "export" => graphics::export(start(0, Encoding::Export)),
        "ds" => lds::forms(start(0, Encoding::Ds)),
        "flat" => flat::forms(start(0, Encoding::Flat)),
        "global" => flat::forms(start(0, Encoding::Global)),
        "scratch" => flat::forms(start(0, Encoding::Scratch)),
        "buffer" => buffer::forms(start(0, Encoding::Buffer)),
        "tbuffer" => buffer::forms(start(0, Encoding::TypedBuffer)),
        "tensor" => image::tensor(start(0, Encoding::Image)),
        _ => image::forms(start(usize::from(image::uses_sample_format(target, row)), Encoding::Image)),
    };
    forms.into_iter().map(Builder::finish).collect()
}
