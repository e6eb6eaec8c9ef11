//! `x`: memory, as numbers, strings or instructions.

use wavetank_emu::stepping::{Location, Scalar, Space};

use super::Console;
use crate::error::{Error, Result, fail};
use crate::expr::Expr;
use crate::format::Format;
use crate::value::{Content, Type, Value};

const MAX_COUNT: u64 = 1 << 20;
const MAX_STRING: u64 = 200;

/// What a bare `x` goes on with.
#[derive(Clone, Copy, Default)]
pub(super) struct Examined {
    format: Format,
    next: Option<Location>,
}

impl Console<'_> {
    pub(super) fn examine(&mut self, text: &str) -> Result<()> {
        let (format, text) = Format::parse(text, self.debugger.stepper.target())?;
        let Examined { format: last, next } = self.examined;
        let has_type = |format: Format| format.letter.is_some() || format.size.is_some() || format.element.is_some();
        let (lines, examined) = match (text, next) {
            ("", None) => return fail("Argument required (starting display address)."),
            ("", Some(next)) => {
                let count = format.count.or(last.count);
                self.examine_at(Format { count, ..if has_type(format) { format } else { last } }, next)?
            }
            _ => self.examine_lines(format, &self.debugger.parse(text)?)?,
        };
        self.examined = examined;
        self.say_all(lines);
        Ok(())
    }

    /// With no format, memory is shown as the type that the address has.
    pub(super) fn examine_lines(&self, mut format: Format, address: &Expr) -> Result<(Vec<String>, Examined)> {
        let cx = self.debugger.context();
        let value = cx.evaluate(address)?;
        let own =
            if let Ok(Type::Scalar(own)) = cx.target(&value).map(|target| target.ty) { own } else { Scalar::Bits(32) };
        let is_open = format.size.is_none() && format.element.is_none();
        if is_open && (format.letter.is_none() || format.letter == Some('f') && matches!(own, Scalar::Float(_))) {
            format.element = Some(own);
        }
        self.examine_at(format, cx.address(&value)?)
    }

    fn examine_at(&self, format: Format, start: Location) -> Result<(Vec<String>, Examined)> {
        let count = format.count.unwrap_or(1);
        if count.unsigned_abs() > MAX_COUNT {
            return fail(format!("At most {MAX_COUNT} items can be shown at once."));
        }
        let (lines, next) = match format.letter {
            Some('i') => self.instructions(start, count)?,
            Some('s') => self.strings(start, count)?,
            _ => self.numbers(format, start, count)?,
        };
        Ok((lines, Examined { format, next: Some(next) }))
    }

    fn numbers(&self, format: Format, start: Location, count: i64) -> Result<(Vec<String>, Location)> {
        let cx = self.debugger.context();
        let size = format.size.unwrap_or(match format.letter {
            Some('c') => 8,
            Some('a') => 64,
            _ => 32,
        });
        let element = format.element.unwrap_or(Scalar::Bits(size));
        let is_hex = matches!((format.letter, element), (None | Some('x'), Scalar::Bits(_)));
        let shown = Format { letter: if is_hex { Some('z') } else { format.letter }, ..Format::default() };
        let (bits, in_a_row) = (i64::from(element.bits()), [8, 8, 4, 2][element.bits().max(8).ilog2() as usize - 3]);
        let first = Value::new(Type::Void, Content::Stored(start)).part(Type::Void, count.min(0) * bits);
        let item = |index: i64| first.part(Type::Scalar(element), index * bits);
        let location = |index| item(index).span().map_or(start, |span| span.start);
        let mut lines = Vec::<String>::new();
        for index in 0..count.abs() {
            let text = match shown.show(&cx, &item(index), 1) {
                Err(error) if index == 0 => return Err(error),
                Err(Error(why)) => return Ok((lines.into_iter().chain([why]).collect(), location(index))),
                Ok(text) => text,
            };
            match lines.last_mut().filter(|_| index % in_a_row != 0) {
                Some(line) => *line += &format!("\t{text}"),
                None => lines.push(format!("{}:\t{text}", cx.name_location(location(index)))),
            }
        }
        Ok((lines, location(count.max(0))))
    }

    fn strings(&self, mut at: Location, count: i64) -> Result<(Vec<String>, Location)> {
        let (cx, mut lines) = (self.debugger.context(), Vec::new());
        cx.read(at, &mut [0])?;
        for _ in 0..count {
            let bytes: Vec<_> = (0..MAX_STRING)
                .map_while(|offset| cx.byte(&Content::Stored(at), offset).filter(|&byte| byte != 0))
                .collect();
            lines.push(format!("{}:\t\"{}\"", cx.name_location(at), bytes.escape_ascii()));
            at = at.after((bytes.len() as u64 + 1).min(MAX_STRING));
        }
        Ok((lines, at))
    }

    fn instructions(&self, start: Location, count: i64) -> Result<(Vec<String>, Location)> {
        let symbols = &self.debugger.known.symbols;
        let index = symbols.index_of(start.offset).filter(|_| start.space == Space::Global);
        let index = index.ok_or_else(|| Error(format!("There is no code at {:#x}.", start.offset)))?;
        let other = index.saturating_add_signed(count as isize).min(symbols.code().len());
        let steps = &symbols.code()[index.min(other)..index.max(other)];
        let next = if count < 0 { steps.first().map(|step| step.address) } else { steps.last().map(|step| step.end()) };
        Ok((self.listing(steps, false, false), next.map_or(start, Location::global)))
    }
}
