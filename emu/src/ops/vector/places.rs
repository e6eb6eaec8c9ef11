//! The rows that a step reads and writes. One check of the wave's size stands for those of all of them, which took a
//! third of a step's time.
#![allow(unsafe_code)]

use crate::machine::Row;

/// Offsets count in these, which the host's addressing scales for nothing.
type Unit = u64;
const UNITS_PER_ROW: usize = size_of::<Row>() / size_of::<Unit>();

/// The low and the high dword of three inputs, and of a result, and then a row for a scalar.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Places {
    offsets: [u16; 9],
    /// The last row that they name.
    last: u16,
}

impl Places {
    pub const RESULT: usize = 6;
    pub const SPLAT: usize = 8;

    pub fn new(rows: [usize; 9]) -> Self {
        let offsets = rows.map(|row| u16::try_from(row * UNITS_PER_ROW).expect("no operand reaches row 4096"));
        Self { offsets, last: rows.into_iter().max().unwrap_or(0) as u16 }
    }

    #[inline(always)]
    pub fn among<'a>(&'a self, rows: &'a mut [Row]) -> Rows<'a> {
        assert!(usize::from(self.last) < rows.len(), "a wave has room for the registers of its block");
        Rows { offsets: &self.offsets, rows }
    }
}

pub(crate) struct Rows<'a> {
    offsets: &'a [u16; 9],
    rows: &'a mut [Row],
}

impl Rows<'_> {
    #[inline(always)]
    pub fn get(&self, place: usize) -> &Row {
        // SAFETY: the offset is that of a row up to `last`, which `among` found to be there.
        unsafe { &*self.rows.as_ptr().cast::<Unit>().add(self.offsets[place].into()).cast() }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, place: usize) -> &mut Row {
        // SAFETY: as above.
        unsafe { &mut *self.rows.as_mut_ptr().cast::<Unit>().add(self.offsets[place].into()).cast() }
    }
}
