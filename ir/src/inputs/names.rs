//! Inputs as text, such as `%x@3=0x05 *%in+8=0x3f800000`: a place, a work-item, and two digits for each byte.

use std::fmt::Write;

use super::{Entry, Input};
use crate::run::{Location, Space, buffer_address, buffer_of};
use crate::types::{Leaf, MAX_WIDTH};
use crate::value::Int;

/// Where the values that MIR hands to `S_NOP` or `S_ENDPGM` are kept, among the AGPRs.
pub(crate) const SINKS: u64 = 4096;

const SPACES: [(&str, Space); 5] = [
    ("kernarg", Space::Kernarg),
    ("lds", Space::Lds),
    ("private", Space::Private(0)),
    ("memory", Space::Global),
    ("sink", Space::Agpr(0)),
];
const REGISTERS: [(&str, Space); 3] = [("s", Space::Sgpr(0)), ("v", Space::Vgpr(0)), ("a", Space::Agpr(0))];

/// The places that have names in the program, each with its size.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names(Vec<(String, Location, u64)>);

impl Names {
    pub fn add(&mut self, name: String, start: Location, bytes: u64) {
        self.0.push((name, start, bytes));
    }

    /// For a buffer, which reaches both ways.
    pub fn add_buffer(&mut self, name: &str, buffer: u32) {
        self.add(format!("*{name}"), Location { space: Space::Global, offset: buffer_address(buffer) }, 0);
    }

    /// `own` asks for the names of the program's inputs.
    pub fn of(&self, location: Location, own: bool) -> String {
        let Location { space, offset } = Location { space: location.space.of_item(0), ..location };
        let buffer = buffer_of(offset).filter(|_| space == Space::Global);
        let holds = |(_, start, bytes): &&(String, Location, u64)| {
            start.space == space
                && (buffer.map(buffer_address) == Some(start.offset)
                    || own && offset.wrapping_sub(start.offset) < *bytes)
        };
        let of_space =
            |all: &[(&'static str, Space)]| all.iter().find(|known| known.1 == space).map_or("", |known| known.0);
        let (mut name, start) = match (self.0.iter().find(holds), buffer) {
            (Some((name, start, _)), _) => (name.clone(), start.offset),
            (_, Some(buffer)) => (format!("buffer{buffer}"), buffer_address(buffer)),
            _ if space.is_register() && offset < SINKS => {
                (format!("{}{}", of_space(&REGISTERS), offset / 4), offset / 4 * 4)
            }
            _ => (of_space(&SPACES).to_owned(), if space.is_register() { SINKS } else { 0 }),
        };
        if offset != start {
            let _ = write!(name, "{:+}", offset.wrapping_sub(start) as i64);
        }
        name
    }

    /// Leaves out what has its default.
    pub fn print(&self, input: &Input) -> String {
        let print = |(location, Entry { bits, bytes, .. }): (&Location, &Entry)| {
            let item = location.space.item().filter(|_| !matches!(location.space, Space::Sgpr(_)));
            let item = item.map(|item| format!("@{item}")).unwrap_or_default();
            format!("{}{item}=0x{bits:0digits$x}", self.of(*location, true), digits = 2 * *bytes as usize)
        };
        input.0.iter().filter(|(_, entry)| entry.bits != entry.default).map(print).collect::<Vec<_>>().join(" ")
    }

    pub fn parse(&self, text: &str) -> Result<Input, String> {
        let mut input = Input::default();
        for word in text.split([' ', ',', '\n', '\r', '\t']).filter(|word| !word.is_empty()) {
            let (location, entry) = self.entry(word).ok_or_else(|| {
                format!(
                    "`{word}` is not a place of this function and its bytes, as in `*%in+8=0x0000002a` or `%x@3=0x2a`"
                )
            })?;
            let before = input.0.range(..location.plus(entry.bytes)).next_back();
            if before.is_some_and(|(start, other)| start.space == location.space && start.plus(other.bytes) > location)
            {
                return Err(format!("`{word}` overlaps another value"));
            }
            input.0.insert(location, entry);
        }
        Ok(input)
    }

    fn entry(&self, word: &str) -> Option<(Location, Entry)> {
        let (place, value) = word.split_once('=')?;
        let digits = value.strip_prefix("0x").or(value.strip_prefix("0X"))?;
        (digits.len() % 2 == 0
            && digits.len() as u32 <= MAX_WIDTH / 4
            && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then_some(())?;
        let (place, item) =
            place.split_once('@').map_or(Some((place, 0)), |(place, item)| Some((place, item.parse().ok()?)))?;
        let (name, delta) =
            place.find(['+', '-']).map_or(Some((place, 0)), |at| Some((&place[..at], place[at..].parse().ok()?)))?;
        let numbered = |prefix: &str| name.strip_prefix(prefix)?.parse::<u16>().ok();
        let start = (self.0.iter().find(|known| known.0 == name).map(|known| known.1))
            .or_else(|| {
                SPACES[..4].iter().find(|known| known.0 == name).map(|known| Location { space: known.1, offset: 0 })
            })
            .or_else(|| {
                REGISTERS
                    .iter()
                    .find_map(|&(prefix, space)| Some(Location { space, offset: 4 * u64::from(numbered(prefix)?) }))
            })
            .or_else(|| Some(Location { space: Space::Global, offset: buffer_address(numbered("buffer")?.into()) }))?;
        let location = Location {
            space: start.space.of_item(item),
            offset: start.offset.checked_add_signed(delta).filter(|offset| offset >> 48 == 0)?,
        };
        let (bits, bytes) = (Int::parse(digits, 16)?, digits.len() as u32 / 2);
        Some((
            location.of_input(),
            Entry { bits, bytes, default: Int::Small(-1), leaf: Leaf::Int(8 * bytes), site: 0, item },
        ))
    }
}
