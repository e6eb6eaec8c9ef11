//! The halves of VOPD and VOPD3. Each is a form of its own over the pair's words.

use super::builder::Builder;
use super::vector::SOURCES;
use super::{Accepts, Slot};
use crate::bits::{Field, bit, bits};
use crate::table::Flag;
use crate::{Encoding, OperandType, Role, WaveSize};

struct Fields {
    destination: Field,
    sources: [Field; 3],
    /// The first of three bits that negate the sources.
    neg: Option<u8>,
}

const X: Fields = Fields { destination: bits(56, 8), sources: [bits(0, 9), bits(9, 8), Field::NONE], neg: None };
/// The low bit of Y's destination is the opposite of X's.
const Y: Fields =
    Fields { destination: bit(56).then(49, 7), sources: [bits(32, 9), bits(41, 8), Field::NONE], neg: None };
const X3: Fields = Fields { destination: bits(64, 8), sources: [bits(0, 9), bits(48, 8), bits(56, 8)], neg: Some(41) };
const Y3: Fields = Fields { destination: bits(88, 8), sources: [bits(32, 9), bits(72, 8), bits(80, 8)], neg: Some(44) };

pub(super) fn halves<'a>(x: Builder<'a>, y: Builder<'a>) -> Vec<Builder<'a>> {
    let [x_fields, y_fields] = if x.form.encoding == Encoding::Vopd { [&X, &Y] } else { [&X3, &Y3] };
    let exists = |b: &Builder<'_>, name| b.row.has_form(name) && b.target.wave_size() == WaveSize::Wave32;
    let halves = [(x, "x", x_fields), (y, "y", y_fields)].into_iter();
    halves.filter(|(b, name, _)| exists(b, *name)).map(|(b, _, fields)| half(b, fields)).collect()
}

fn half<'a>(mut b: Builder<'a>, fields: &Fields) -> Builder<'a> {
    let row = b.row;
    let mut destination = Slot::vector(Role::Dst, &row.results[0], fields.destination);
    destination.flip |= u16::from(fields.destination == Y.destination);
    b.operand(destination);
    let mut next = 0;
    for (spec, role) in row.sources.iter().zip(SOURCES) {
        if spec.is_constant() {
            b.constant(role, spec);
            continue;
        }
        let field = fields.sources[next];
        let neg = fields.neg.filter(|_| spec.neg).map_or(Field::NONE, |first| bit(first + next as u8));
        let accepts = match (fields.neg, spec.ty) {
            (None, _) => Accepts::SOURCE,
            (Some(_), OperandType::PackedF16 | OperandType::PackedBf16) => {
                Accepts::SOURCE - Accepts::LITERAL - Accepts::FLOAT
            }
            (Some(_), _) => Accepts::SOURCE - Accepts::LITERAL,
        };
        match (spec.ty, next) {
            (OperandType::Mask, _) => b.mask(role, field),
            (_, 0) => b.operand(Slot { neg, ..Slot::source(role, spec, field, accepts) }),
            _ => b.operand(Slot { neg, ..Slot::vector(role, spec, field) }),
        }
        next += 1;
    }
    if fields.neg.is_none() && row.source("mask").is_some() {
        // VOPD never shows its VCC.
        b.form.args.pop();
    }
    b.modifier_if(b.has(Flag::Bitop3), "bitop3", fields.sources[2]);
    b
}
