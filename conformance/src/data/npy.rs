//! The header of NumPy's `.npy` files, for arrays of one scalar type.

use std::path::Path;

use super::element::{ELEMENTS, Element, Number};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_DIMENSIONS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("it does not start with a .npy header")]
    Header,
    #[error("its elements are not numbers of one type; save `array.view(numpy.uint8)` or raw bytes")]
    Type,
    #[error("it is big-endian; save `array.astype(array.dtype.newbyteorder('<'))`")]
    BigEndian,
    #[error("it is in Fortran order; save `numpy.ascontiguousarray(array)`")]
    FortranOrder,
    #[error("its header does not describe the {0} bytes that follow")]
    Size(usize),
}

pub fn is_named_by(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// NumPy's letter for the type.
    kind: char,
    item_size: usize,
    shape: Vec<usize>,
}

impl Header {
    /// For `count` elements in one dimension.
    pub fn new(element: Element, count: usize) -> Self {
        Self { kind: kind(element), item_size: element.size(), shape: vec![count] }
    }

    /// Also gives the offset of the elements.
    pub(crate) fn read(file: &[u8]) -> Result<(Self, usize), Error> {
        let (text, data) = split(file).ok_or(Error::Header)?;
        let text: String = text.split_whitespace().collect::<String>().replace('"', "'");
        let field = |start: &str, end: char| Some(text.split_once(start)?.1.split_once(end)?.0);
        let shape = field("'shape':(", ')').and_then(parse_shape).ok_or(Error::Header)?;
        let (order, kind, item_size) = field("'descr':'", '\'').and_then(parse_type).ok_or(Error::Type)?;
        if order == '>' && item_size > 1 {
            return Err(Error::BigEndian);
        }
        if text.contains("'fortran_order':True") && shape.iter().filter(|&&length| length > 1).count() > 1 {
            return Err(Error::FortranOrder);
        }
        if shape.iter().try_fold(item_size, |size, &length| size.checked_mul(length)) != Some(data.len()) {
            return Err(Error::Size(data.len()));
        }
        Ok((Self { kind, item_size, shape }, file.len() - data.len()))
    }

    pub(crate) fn element(&self) -> Option<Element> {
        let known = |element: &Element| kind(*element) == self.kind && element.size() == self.item_size;
        ELEMENTS.iter().copied().find(known).filter(|_| self.kind != 'V')
    }

    /// What goes before the elements in a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { kind, item_size, shape } = self;
        let shape: String = shape.iter().map(|length| format!("{length},")).collect();
        let text = format!("{{'descr': '<{kind}{item_size}', 'fortran_order': False, 'shape': ({shape}), }}");
        let before_text = MAGIC.len() + 4;
        let width = (before_text + text.len() + 1).next_multiple_of(64) - before_text - 1;
        let text = format!("{text:width$}\n");
        [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
    }
}

/// NumPy has no bfloat16 of its own, and saves one as two untyped bytes.
fn kind(element: Element) -> char {
    match element.number {
        Number::Signed => 'i',
        Number::Unsigned | Number::Bits => 'u',
        Number::Float => 'f',
        Number::BrainFloat => 'V',
    }
}

fn split(file: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = match file.strip_prefix(MAGIC)? {
        [1, 0, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    let (text, data) = rest.split_at_checked(length as usize)?;
    Some((str::from_utf8(text).ok()?, data))
}

fn parse_shape(text: &str) -> Option<Vec<usize>> {
    let shape: Vec<usize> = text.split_terminator(',').map(|length| length.parse().ok()).collect::<Option<_>>()?;
    (shape.len() <= MAX_DIMENSIONS).then_some(shape)
}

/// Splits the likes of `<f4`.
fn parse_type(text: &str) -> Option<(char, char, usize)> {
    let mut letters = text.chars();
    let order = letters.next().filter(|&order| "<>|=".contains(order))?;
    let kind = letters.next().filter(|&kind| "biufcV".contains(kind))?;
    Some((order, kind, letters.as_str().parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Laid out as `numpy.save` does.
    fn file(descr: &str, fortran: &str, shape: &str, data: usize) -> Vec<u8> {
        let text = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}");
        [b"\x93NUMPY\x01\x00\x76\x00", format!("{text:117}\n").as_bytes(), &vec![7; data]].concat()
    }

    #[test]
    fn type_and_shape_survive_a_round_trip() {
        let (header, start) = Header::read(&file("'<f2'", "False", "(2, 3)", 12)).unwrap();
        assert_eq!((start, header.element()), (128, "f16".parse().ok()));
        assert_eq!(header.to_bytes(), file("'<f2'", "False", "(2,3,)", 0));
    }

    #[test]
    fn a_scalar_and_a_column_need_no_order() {
        assert_eq!(Header::read(&file("'|b1'", "False", "()", 1)).unwrap().0.shape, [0; 0]);
        assert_eq!(Header::read(&file("'<i4'", "True", "(3, 1)", 12)).unwrap().0.shape, [3, 1]);
    }

    #[test]
    fn what_would_be_misread_is_refused() {
        for (file, error) in [
            (file("'>f4'", "False", "(1,)", 4), Error::BigEndian),
            (file("'<f4'", "True", "(2, 2)", 16), Error::FortranOrder),
            (file("'|O'", "False", "(1,)", 8), Error::Type),
            (file("[('x', '<f4')]", "False", "(1,)", 4), Error::Type),
            (file("'<f4'", "False", "(2,)", 7), Error::Size(7)),
            (file("'<f4'", "False", "(4294967296, 4294967296)", 0), Error::Size(0)),
            (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), Error::Header),
        ] {
            assert_eq!(Header::read(&file), Err(error));
        }
    }
}
