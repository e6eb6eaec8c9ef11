//! What a buffer must hold after a run.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

use wavetank_report::Diagnostic;

use super::read::File;
use crate::Prepared;
use crate::data::{self, Element, Tolerance};

/// How many wrong elements a mismatch lists.
const SHOWN: usize = 8;

#[derive(Clone, Debug)]
pub(super) enum Reference {
    /// With the place of each value in the case file.
    Values {
        bytes: Vec<u8>,
        spans: Vec<Range<usize>>,
    },
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub(super) struct Expectation {
    pub buffer: String,
    pub element: Option<Element>,
    pub reference: Reference,
    /// In bytes. Without it, the reference must cover the whole buffer.
    pub offset: Option<usize>,
    pub repeat: bool,
    pub tolerance: Tolerance,
    pub span: Range<usize>,
}

/// A buffer that does not hold what it must.
#[doc(hidden)]
pub struct Mismatch {
    pub(super) diagnostic: Diagnostic,
    pub buffer: String,
    /// Where the first wrong element is.
    pub byte: usize,
    pub element: Element,
}

impl Expectation {
    /// Gives the mismatch, if there is one. It is an error if the reference does not fit the buffer.
    pub fn check(&self, file: &File, prepared: &Prepared<'_>) -> Result<Option<Mismatch>, Diagnostic> {
        let here = |error: Diagnostic| error.at(file.excerpt(self.span.clone()));
        let (buffer, layout) = prepared.buffer(&self.buffer).map_err(here)?;
        let (reference, stored) = match &self.reference {
            Reference::Values { bytes, .. } => (Cow::from(bytes), None),
            Reference::File(path) => {
                data::read_buffer(path).map(|(bytes, l)| (bytes.into(), l.element)).map_err(here)?
            }
        };
        let element = self.element.or(stored).or(layout.element).unwrap_or(Element::untyped(reference.len()));
        let got = self.part_of(buffer, &reference, element).map_err(|error| file.error(self.span.clone(), error))?;
        let period = reference.len() / element.size();
        let pairs = element.values(got).zip(element.values(&reference).cycle()).enumerate();
        let mut wrong = pairs.filter(|&(_, (got, expected))| !element.matches(got, expected, self.tolerance));
        let shown: Vec<_> = wrong.by_ref().take(SHOWN).collect();
        let Some(&(first, _)) = shown.first() else { return Ok(None) };

        let (count, total) = (shown.len() + wrong.count(), got.len() / element.size());
        let message = format!("{count} of {total} {element} elements of buffer `{}` are wrong", self.buffer);
        let span = match &self.reference {
            Reference::Values { spans, .. } => &spans[first % period],
            Reference::File(_) => &self.span,
        };
        let mismatch = Diagnostic::finding("mismatch", message).at(file.excerpt(span.clone()));
        let diagnostic = shown.into_iter().fold(mismatch, |mismatch, (index, (got, expected))| {
            let byte = self.offset.unwrap_or(0) + index * element.size();
            let (got, expected) = (element.show_exactly(got), element.show_exactly(expected));
            mismatch.note(format!("[{index}], at byte {byte}: got {got}, expected {expected}"))
        });
        let byte = self.offset.unwrap_or(0) + first * element.size();
        Ok(Some(Mismatch { diagnostic, buffer: self.buffer.clone(), byte, element }))
    }

    /// The bytes of `buffer` that `reference` speaks of.
    fn part_of<'a>(&self, buffer: &'a [u8], reference: &[u8], element: Element) -> Result<&'a [u8], String> {
        let (size, wanted, offset) = (buffer.len(), reference.len(), self.offset.unwrap_or(0));
        if wanted == 0 {
            return Err("this expectation is empty, so it checks nothing".to_owned());
        }
        if !wanted.is_multiple_of(element.size()) {
            return Err(format!("{wanted} expected bytes are not a whole number of {element} elements"));
        }
        if self.tolerance != Tolerance::default() && !element.is_float() {
            return Err(format!("a tolerance needs a float `type`, not {element}"));
        }
        match buffer.get(offset..).filter(|rest| rest.len() >= wanted) {
            None => Err(format!("{wanted} expected bytes at offset {offset} do not fit a buffer of {size}")),
            Some(rest) if self.repeat && rest.len().is_multiple_of(wanted) => Ok(rest),
            Some(rest) if self.repeat => Err(format!("{wanted} bytes do not repeat evenly over {}", rest.len())),
            Some(rest) if self.offset.is_some() || wanted == size => Ok(&rest[..wanted]),
            Some(_) => Err(format!("only {wanted} of the buffer's {size} bytes are given; `offset = 0` allows that")),
        }
    }
}
