//! Reads a row of the table. The table is part of the program, so a mistake in it is a panic, and a test reads it all.

use super::Flags;
use crate::constant::Reading;
use crate::form::Accepts;
use crate::{Family, OperandType, RegFile};

fn columns<const N: usize>(line: &'static str) -> [&'static str; N] {
    let mut rest = line;
    std::array::from_fn(|_| {
        let end = rest.bytes().position(|byte| byte == b'|').unwrap_or(rest.len());
        let column = rest[..end].trim_ascii();
        rest = rest.get(end + 1..).unwrap_or("");
        column
    })
}

/// Whether a list such as `600-700,1250` holds the family.
fn includes(list: &str, family: Family) -> bool {
    let named = |name| Family::numbered(name).unwrap_or_else(|| panic!("unknown family {name}"));
    list.as_bytes().split(|&byte| byte == b',').any(|range| {
        let mut ends = range.split(|&byte| byte == b'-').map(|end| named(str::from_utf8(end).unwrap_or("")));
        ends.next().is_some_and(|first| (first..=ends.next().unwrap_or(first)).contains(&family))
    })
}

/// Where one family puts a row.
pub(super) struct Place {
    pub encoding: &'static str,
    pub opcode: u16,
    pub mnemonic: &'static str,
}

pub(super) fn place(line: &'static str, family: Family) -> Option<Place> {
    let [operation, encoding, places] = columns(line);
    let mut places = places.split_ascii_whitespace().map(|place| place.split_once('=').expect("FAMILIES=OPCODE"));
    let (_, place) = places.find(|(families, _)| includes(families, family))?;
    let (opcode, mnemonic) = place.split_once(':').unwrap_or((place, operation));
    let opcode = u16::from_str_radix(&opcode[2..], 16).expect("a hexadecimal opcode");
    Some(Place { encoding: encoding.split_ascii_whitespace().next()?, opcode, mnemonic })
}

pub(super) fn alias(line: &'static str, family: Family) -> Option<(&'static str, &'static str)> {
    let [alias, mnemonic, families] = columns(line);
    includes(families, family).then_some((alias, mnemonic))
}

/// One word of the operands column.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spec {
    /// The word without its marks: a type, or a name that the encoding knows, such as `addr`.
    pub word: &'static str,
    pub ty: OperandType,
    /// How hardware reads a constant.
    pub reading: Reading,
    /// How LLVM reads and prints a constant.
    pub written_as: Reading,
    pub dwords: u8,
    /// `None` leaves it to the encoding.
    pub accepts: Option<Accepts>,
    pub refuses: Accepts,
    /// Both read and written.
    pub tied: bool,
    pub neg: bool,
    pub sext: bool,
}

impl Spec {
    pub fn parse(text: &'static str) -> Self {
        let word = text.trim_start_matches(['+', '-', '~']);
        let marks = &text[..text.len() - word.len()];
        let (class, word) = word.split_once(':').map_or((None, word), |(class, word)| (Some(class), word));
        let (word, refused) = word.split_once('!').unwrap_or((word, ""));
        let (word, other) = word.split_once('/').unwrap_or((word, ""));
        let (ty, reading, dwords) = shape(word);
        let (reading, written_as) = match other {
            "" => (reading, reading),
            "splat" => (Reading::SplatF16, Reading::SplatF16),
            _ => (reading, shape(other).1),
        };
        let refuses = match refused {
            "" => Accepts::empty(),
            "m0" => Accepts::M0,
            "exec" => Accepts::EXEC,
            "status" => Accepts::STATUS,
            _ => panic!("unknown register in {text}"),
        };
        let (tied, neg, sext) = (marks.contains('+'), marks.contains('-'), marks.contains('~'));
        Self { word, ty, reading, written_as, dwords, accepts: class.map(accepts), refuses, tied, neg, sext }
    }

    pub fn is_constant(&self) -> bool {
        self.accepts == Some(Accepts::LITERAL)
    }

    pub fn is_16_bit(&self) -> bool {
        self.reading.is_16_bit() && self.dwords == 1
    }
}

/// The type and width of a word such as `f32x4` or `b96`. Other words are one untyped dword.
fn shape(word: &str) -> (OperandType, Reading, u8) {
    use OperandType::*;
    let number = |digits: &str| digits.parse::<u16>().ok();
    if let Some(bits) = word.strip_prefix('b').and_then(number) {
        return (I32, Reading::B32, (bits / 32) as u8);
    }
    let (name, count) = word.split_once('x').and_then(|(name, n)| Some((name, number(n)?))).unwrap_or((word, 1));
    let (ty, dwords) = match name {
        "i16" => (I16, 1),
        "f16" => (F16, 1),
        "bf16" => (Bf16, 1),
        "f32" => (F32, 1),
        "i64" | "u64" => (I64, 2),
        "f64" => (F64, 2),
        "2i16" => (PackedI16, 1),
        "2f16" => (PackedF16, 1),
        "2bf16" => (PackedBf16, 1),
        "2i32" => (PackedI32, 2),
        "2f32" => (PackedF32, 2),
        "mask" => (Mask, 1),
        _ => (I32, 1),
    };
    (ty, if name == "u64" { Reading::U64 } else { Reading::of(ty) }, dwords * count as u8)
}

fn accepts(class: &str) -> Accepts {
    use Accepts as A;
    match class {
        "v" => A::VGPR,
        "a" => A::AGPR,
        "av" => A::VGPR | A::AGPR,
        "av_inline" => A::VGPR | A::AGPR | A::INLINE,
        "v_inline" => A::VGPR | A::INLINE,
        "v_lds" => A::VGPR | A::LDS_DIRECT,
        "reg" => A::SCALAR,
        "null" => A::NULL,
        "s" => A::SCALAR | A::INLINE | A::LITERAL,
        "s_inline" => A::SCALAR | A::INLINE,
        "s_lds" => A::SCALAR | A::INLINE | A::LITERAL | A::LDS_DIRECT,
        "inline" => A::SOURCE - A::LITERAL,
        "no_inline" => A::SOURCE - A::INLINE,
        "k" => A::LITERAL,
        _ => panic!("unknown operand class {class}"),
    }
}

pub(crate) struct Row {
    pub operation: &'static str,
    pub encoding: &'static str,
    forms: &'static str,
    pub results: Vec<Spec>,
    pub sources: Vec<Spec>,
    pub writes: Vec<RegFile>,
    pub reads: Vec<RegFile>,
    pub flags: Flags,
}

impl Row {
    pub fn parse(line: &'static str) -> Self {
        let [operation, encoding, _, operands, flags] = columns(line);
        let (encoding, forms) = encoding.split_once(' ').unwrap_or((encoding, ""));
        let (results, sources) = operands.split_once('=').expect("RESULTS = SOURCES");
        let ((results, writes), (sources, reads)) = (side(results), side(sources));
        Self { operation, encoding, forms, results, sources, writes, reads, flags: Flags::parse(flags) }
    }

    pub fn has_form(&self, form: &str) -> bool {
        self.forms.split(' ').any(|word| word == form)
    }

    pub fn source(&self, word: &str) -> Option<&Spec> {
        self.sources.iter().find(|spec| spec.word == word)
    }
}

/// The operands on one side of `=`, and the implicit ones in brackets after them.
fn side(text: &'static str) -> (Vec<Spec>, Vec<RegFile>) {
    let (explicit, implicit) = text.split_once('[').unwrap_or((text, ""));
    let file = |name| match name {
        "exec" => RegFile::Exec,
        "vcc" => RegFile::Vcc,
        "scc" => RegFile::Scc,
        "m0" => RegFile::M0,
        "mode" => RegFile::Mode,
        _ => panic!("unknown implicit operand {name}"),
    };
    let implicit = implicit.split([',', ']', ' ']).filter(|name| !name.is_empty());
    (explicit.split_whitespace().map(Spec::parse).collect(), implicit.map(file).collect())
}
