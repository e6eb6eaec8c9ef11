//! Moves a row's values between vector registers, which hold them dword by dword, and the port, which takes them
//! lane by lane.

use wavetank_isa::{Family, Setting, Target};

use crate::Simd;
use crate::machine::{ROW_LANES, Vreg, Wave};

/// Room for up to four dwords of each lane of a row.
pub(super) type Values = [u32; 4 * ROW_LANES];

/// The rows that have an active lane, each with those lanes.
#[inline]
pub(super) fn active_rows(wave: &Wave) -> impl Iterator<Item = (usize, u32)> + use<> {
    let exec = wave.exec();
    (0..wave.rows_per_register).map(move |row| (row, (exec >> (ROW_LANES * row)) as u32)).filter(|row| row.1 != 0)
}

/// Whether a load into half of a register leaves the other half. With ECC it writes zeros there.
pub(crate) fn keeps_other_half(target: Target) -> bool {
    use Family::*;
    !matches!(target.family(), Gfx906 | Gfx908 | Gfx90a | Gfx942 | Gfx950 | Gfx1250) || target.sramecc() == Setting::Off
}

/// One to four consecutive vector registers.
#[derive(Clone, Copy)]
pub(super) struct Tuple {
    pub first: Vreg,
    pub dwords: u32,
    pub simd: Simd,
}

impl Tuple {
    pub fn read(self, wave: &Wave, row: usize, values: &mut [u32]) {
        self.simd.run(
            #[inline(always)]
            || match self.dwords {
                1 => read::<1>(wave, self.first, row, values),
                2 => read::<2>(wave, self.first, row, values),
                3 => read::<3>(wave, self.first, row, values),
                _ => read::<4>(wave, self.first, row, values),
            },
        );
    }

    pub fn write(self, wave: &mut Wave, row: usize, lanes: u32, values: &[u32]) {
        self.simd.run(
            #[inline(always)]
            || match self.dwords {
                1 => write::<1>(wave, self.first, row, lanes, values),
                2 => write::<2>(wave, self.first, row, lanes, values),
                3 => write::<3>(wave, self.first, row, lanes, values),
                _ => write::<4>(wave, self.first, row, lanes, values),
            },
        );
    }
}

#[inline(always)]
fn read<const DWORDS: usize>(wave: &Wave, first: Vreg, row: usize, values: &mut [u32]) {
    let columns: [_; DWORDS] = std::array::from_fn(|dword| wave.row(first + dword as u32, row));
    for (lane, value) in values.as_chunks_mut::<DWORDS>().0[..ROW_LANES].iter_mut().enumerate() {
        *value = columns.map(|column| column[lane]);
    }
}

#[inline(always)]
fn write<const DWORDS: usize>(wave: &mut Wave, first: Vreg, row: usize, lanes: u32, values: &[u32]) {
    let mut columns = [[0; ROW_LANES]; DWORDS];
    for (lane, value) in values.as_chunks::<DWORDS>().0[..ROW_LANES].iter().enumerate() {
        for dword in 0..DWORDS {
            columns[dword][lane] = value[dword];
        }
    }
    for (dword, column) in (0..).zip(&columns) {
        let register = wave.row_mut(first + dword, row);
        if lanes == u32::MAX {
            *register = *column;
        } else {
            *register = std::array::from_fn(|lane| if lanes >> lane & 1 != 0 { column[lane] } else { register[lane] });
        }
    }
}
