//! How values are shown: one alone, or a register's lanes in a few lines.

use wavetank_emu::stepping::{FloatType, Scalar};
use wavetank_isa::Target;

use crate::error::{Result, fail};
use crate::expr::{Context, float_of, view};
use crate::value::{Content, OPTIMIZED_OUT, Type, Value, low_bits, sign_extended};

pub(crate) const DEFAULT_ELEMENTS: usize = 200;
/// Bits with no type are decimal below this, and else hexadecimal.
const LARGE: u64 = 1 << 20;
const LINE_WIDTH: usize = 78;

/// What follows the `/` of `print`, `display` or `x`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Format {
    pub count: Option<i64>,
    pub letter: Option<char>,
    /// In bits, from one of gdb's size letters.
    pub size: Option<u32>,
    pub element: Option<Scalar>,
}

impl Format {
    pub fn letter(letter: char) -> Self {
        Self { letter: Some(letter), ..Self::default() }
    }

    /// Also gives the rest of the text.
    pub fn parse(text: &str, target: Target) -> Result<(Self, &str)> {
        let mut format = Self::default();
        let Some(text) = text.trim_start().strip_prefix('/') else { return Ok((format, text.trim())) };
        let (spec, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '-').unwrap_or(text.len()));
        let (count, letters) = spec.split_at(spec.find(char::is_alphabetic).unwrap_or(spec.len()));
        if !count.is_empty() {
            format.count = Some(count.parse().or_else(|_| fail(format!("Invalid count \"{count}\".")))?);
        }
        format.element = Scalar::named(&letters.to_ascii_lowercase(), target);
        for letter in letters.chars().filter(|_| format.element.is_none()) {
            match "bhwg".find(letter) {
                Some(size) => format.size = Some(8 << size),
                None if "xzduotcfasiml".contains(letter) && !letters.contains(char::is_numeric) => {
                    format.letter = Some(letter)
                }
                None => {
                    let known = "x, z, d, u, o, t, c, f, a, m (matrix), l (lanes), or a type";
                    return fail(format!("Undefined output format \"{letters}\". Use {known}: {}.", Scalar::NAMES));
                }
            }
        }
        Ok((format, rest.trim()))
    }

    /// The value with the type that the format asks for.
    pub fn apply(self, value: &Value) -> Result<Value> {
        self.element.or(self.size.map(Scalar::Bits)).map_or_else(|| Ok(value.clone()), |element| view(value, element))
    }

    /// Chooses between decimal and hexadecimal for values that are shown together.
    pub fn settled<'a>(self, cx: &Context<'_, '_>, values: impl IntoIterator<Item = &'a Value>) -> Self {
        fn has_large(cx: &Context<'_, '_>, value: &Value) -> bool {
            match &value.ty {
                Type::Scalar(Scalar::Bits(_)) => cx.bits(value).is_ok_and(|bits| bits >= LARGE),
                Type::Array(element, _) if matches!(**element, Type::Scalar(Scalar::Bits(_))) => (0..DEFAULT_ELEMENTS
                    as u64)
                    .map_while(|index| value.child(index))
                    .any(|(_, element)| has_large(cx, &element)),
                _ => false,
            }
        }
        let is_open = matches!(self.letter, None | Some('l'));
        let wants_hex =
            matches!(self.element, Some(Scalar::Bits(_))) || values.into_iter().any(|value| has_large(cx, value));
        if is_open && wants_hex { Self { letter: Some('x'), ..self } } else { self }
    }

    pub fn number(self, scalar: Scalar, bits: u64) -> String {
        let width = scalar.bits();
        let signed = sign_extended(bits, width);
        match (self.letter, scalar) {
            (Some('x' | 'a'), _) => format!("{bits:#x}"),
            (Some('z'), _) => format!("{bits:#0digits$x}", digits = 2 + width.div_ceil(4) as usize),
            (Some('o'), _) => format!("0{bits:o}"),
            (Some('t'), _) => format!("{bits:b}"),
            (Some('c'), _) => format!("{} '{}'", bits as i8, (bits as u8).escape_ascii()),
            (Some('d' | 'u'), Scalar::Float(float)) => (float.decode(bits) as i64).to_string(),
            (_, Scalar::Float(float)) => shortest(float, width, bits),
            (Some('f'), Scalar::Bits(_)) if let Some(float) = float_of(width) => self.number(float, bits),
            (Some('u'), _) => bits.to_string(),
            (Some('d'), _) | (_, Scalar::Signed(_)) if width > 1 => signed.to_string(),
            _ => bits.to_string(),
        }
    }

    /// At most `elements` elements of arrays are shown.
    pub fn show(self, cx: &Context<'_, '_>, value: &Value, elements: usize) -> Result<String> {
        let value = self.apply(value)?;
        self.settled(cx, [&value]).show_typed(cx, &value, &mut elements.clone())
    }

    /// Shows why, if it cannot be shown.
    pub fn show_or_why(self, cx: &Context<'_, '_>, value: &Value) -> String {
        self.show(cx, value, DEFAULT_ELEMENTS).unwrap_or_else(|error| format!("<{}>", error.0.trim_end_matches('.')))
    }

    pub fn show_typed(self, cx: &Context<'_, '_>, value: &Value, budget: &mut usize) -> Result<String> {
        /// As in gdb.
        const REPEATS: usize = 10;
        match (&value.ty, &value.content) {
            (_, Content::Unavailable(why)) => Ok(format!("<{why}>")),
            (Type::Scalar(_) | Type::Pointer(..), Content::Bytes(_)) if cx.bits(value).is_err() => {
                Ok(format!("<{OPTIMIZED_OUT}>"))
            }
            (Type::Void, _) => Ok("void".into()),
            (Type::Scalar(_), _) if self.letter == Some('a') => Ok(cx.name_location(cx.address(value)?)),
            (Type::Scalar(scalar), _) => Ok(self.number(*scalar, cx.bits(value)?)),
            (Type::Pointer(..), _) if matches!(self.letter, None | Some('a')) => {
                Ok(cx.name_location(cx.address(value)?))
            }
            (Type::Pointer(..), _) => Ok(self.number(Scalar::Unsigned(64), cx.bits(value)?)),
            (Type::Array(..) | Type::Record(_), _) => {
                let mut parts = Vec::new();
                while let Some((name, child)) = value.child(parts.len() as u64).filter(|_| *budget > 0) {
                    *budget -= 1;
                    let text = self.show_typed(cx, &child, budget)?;
                    parts.push(
                        name.filter(|name| !name.is_empty()).map_or(text.clone(), |name| format!("{name} = {text}")),
                    );
                }
                let runs = parts.chunk_by(|a, b| a == b).map(|run| match run.len() {
                    ..REPEATS => run.join(", "),
                    count => format!("{} <repeats {count} times>", run[0]),
                });
                let more = if (parts.len() as u64) < value.children() { "..." } else { "" };
                Ok(format!("{{{}{more}}}", runs.collect::<Vec<_>>().join(", ")))
            }
        }
    }

    /// Each lane's text.
    pub fn cells(self, cx: &Context<'_, '_>, lanes: &[Result<Value>]) -> Result<Vec<String>> {
        let typed = lanes.iter().map(|lane| lane.as_ref().ok().map(|value| self.apply(value)).transpose());
        let typed: Vec<_> = typed.collect::<Result<_>>()?;
        let format = self.settled(cx, typed.iter().flatten());
        let show = |(lane, value): (usize, &Option<Value>)| {
            format.show_typed(&cx.in_lane(lane % cx.now.lanes()), value.as_ref()?, &mut DEFAULT_ELEMENTS.clone()).ok()
        };
        Ok(typed.iter().enumerate().map(|lane| show(lane).unwrap_or_else(|| "<error>".into())).collect())
    }
}

/// The fewest digits that give the same bits again.
fn shortest(float: FloatType, width: u32, bits: u64) -> String {
    match float.decode(bits) {
        value if value.is_nan() => format!("nan({:#x})", low_bits(bits, width)),
        value if width == 64 => format!("{value:?}"),
        value => format!("{:?}", value as f32),
    }
}

/// Lanes that are alike or rise evenly share a line, and others come in rows. `active` has a bit for each lane.
pub(crate) fn lane_lines(cells: &[String], active: u64) -> Vec<String> {
    let is_active = |lane: usize| active >> lane & 1 != 0;
    let width = cells.iter().map(String::len).max().unwrap_or(0);
    let in_a_row = [16, 8, 4, 2].into_iter().find(|count| count * (width + 1) + 8 <= LINE_WIDTH).unwrap_or(1);
    let (mut lines, mut first) = (Vec::new(), 0);
    while first < cells.len() {
        let alike = (first..cells.len()).take_while(|&lane| is_active(lane) == is_active(first)).count();
        let rest = &cells[first..first + alike];
        let (count, text) = run(rest).unwrap_or_else(|| {
            let most = (in_a_row - first % in_a_row).min(alike);
            let count = (1..most).find(|&count| run(&rest[count..]).is_some()).unwrap_or(most);
            (count, rest[..count].iter().map(|cell| format!("{cell:>width$}")).collect::<Vec<_>>().join(" "))
        });
        let lanes = if count == 1 { format!("[{first}]") } else { format!("[{first}-{}]", first + count - 1) };
        lines.push(format!("{lanes:<7} {text}{}", if is_active(first) { "" } else { "  (inactive)" }));
        first += count;
    }
    lines
}

/// How many cells at the start can be told in short, and how.
fn run(cells: &[String]) -> Option<(usize, String)> {
    const LEAST: usize = 8;
    let same = cells.iter().take_while(|cell| **cell == cells[0]).count();
    if same >= LEAST {
        return Some((same, format!("{} <repeats {same} times>", cells[0])));
    }
    let number = |cell: &String| match cell.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => cell.strip_suffix(".0").unwrap_or(cell).parse().ok(),
    };
    let steps = cells.windows(2).map_while(|pair| number(&pair[1])?.checked_sub(number(&pair[0])?));
    let step = steps.clone().next()?;
    let even = 1 + steps.take_while(|&other| other == step).count();
    (even >= LEAST).then(|| (even, format!("{}, {}, {}, ... {}", cells[0], cells[1], cells[2], cells[even - 1])))
}
