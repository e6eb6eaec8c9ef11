//! A buffer, or part of one, seen as elements of a type: what `--print` shows and `--save` writes.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use wavetank_conformance::Prepared;
use wavetank_conformance::data::{Element, npy, parse_count};
use wavetank_report::{Diagnostic, Values, printable};

use crate::files::Draft;
use crate::outcome::Refusal;

const VALUES_IN_A_ROW: usize = 8;
/// Anything longer is for `--save`.
const MAX_PRINTED: usize = 1 << 22;

/// `INDEX|NAME[:TYPE[:START..END]]`
#[derive(Clone)]
pub(super) struct View {
    buffer: String,
    element: Option<Element>,
    range: Option<Range<usize>>,
}

impl FromStr for View {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.splitn(3, ':');
        let buffer = parts.next().unwrap_or_default().to_owned();
        let element = parts.next().map(str::parse).transpose()?;
        let range = parts.next().map(|range| {
            let (start, end) = range.split_once("..").ok_or("write the elements as START..END")?;
            Ok::<_, String>(parse_count(start)?..parse_count(end)?)
        });
        Ok(Self { buffer, element, range: range.transpose()? })
    }
}

impl View {
    /// `untyped` gives the type where neither the view nor the buffer has one.
    fn select<'a>(
        &self,
        prepared: &'a Prepared<'_>,
        untyped: impl Fn(usize) -> Element,
    ) -> Result<(&'a [u8], Element), Diagnostic> {
        let (bytes, layout) = prepared.buffer(&self.buffer)?;
        let element = self.element.or(layout.element).unwrap_or(untyped(bytes.len()));
        let (name, size, count) = (&self.buffer, element.size(), bytes.len() / element.size());
        let problem = match &self.range {
            Some(Range { start, end }) if start <= end && *end <= count => {
                return Ok((&bytes[start * size..end * size], element));
            }
            Some(range) => format!("buffer `{name}` has {count} {element} elements, so {range:?} is not in it"),
            None if bytes.len().is_multiple_of(size) => return Ok((bytes, element)),
            None => format!("the {} bytes of buffer `{name}` are not a whole number of {element}", bytes.len()),
        };
        Err(Diagnostic::error(problem))
    }

    /// For use before a run, so that a long one is not lost to a slip.
    pub(super) fn check(&self, prepared: &Prepared<'_>) -> Result<(), Diagnostic> {
        self.select(prepared, Element::untyped).map(drop)
    }

    pub(super) fn values(&self, prepared: &Prepared<'_>) -> Result<Values, Diagnostic> {
        let (bytes, element) = self.select(prepared, Element::untyped)?;
        if bytes.len() / element.size() > MAX_PRINTED {
            let error = Diagnostic::error(format!("buffer `{}` has too many elements to print", self.buffer));
            return Err(error.help(format!("add a range of at most {MAX_PRINTED}, or use --save")));
        }
        Ok(Values {
            buffer: self.buffer.clone(),
            element: element.to_string(),
            start: self.range.as_ref().map_or(0, |range| range.start),
            values: element.values(bytes).map(|bits| element.show(bits)).collect(),
        })
    }

    /// A `.npy` file keeps the type and shape that the buffer came with, unless the view has a type.
    pub(super) fn save(&self, prepared: &Prepared<'_>, path: &Path) -> Result<Draft, Refusal> {
        let (bytes, element) = self.select(prepared, |_| Element::untyped(1))?;
        let header = match &prepared.buffer(&self.buffer)?.1.header {
            _ if !npy::is_named_by(path) => Vec::new(),
            Some(header) if self.element.is_none() => header.to_bytes(),
            _ => npy::Header::new(element, bytes.len() / element.size()).to_bytes(),
        };
        Draft::new(path, |file| file.write_all(&header).and_then(|()| file.write_all(bytes)))
    }
}

/// In columns, each row after the index of its first element.
pub(super) fn print(out: &mut impl Write, Values { buffer, element, start, values }: &Values) -> io::Result<()> {
    writeln!(out, "buffer {}, as {element}:", printable(buffer))?;
    let width = values.iter().map(String::len).max().unwrap_or(0);
    let margin = format!("[{}]", start + values.len().saturating_sub(1)).len();
    for (row, values) in values.chunks(VALUES_IN_A_ROW).enumerate() {
        write!(out, "{:>margin$}", format!("[{}]", start + row * VALUES_IN_A_ROW))?;
        values.iter().try_for_each(|value| write!(out, " {value:>width$}"))?;
        writeln!(out)?;
    }
    Ok(())
}
