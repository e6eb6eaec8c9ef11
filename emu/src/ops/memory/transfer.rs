//! Plain loads and stores, in every address space.

use std::hint::black_box;

use wavetank_isa::{Modifier, Role};

use super::address::Addressing;
use super::port::{Part, Port};
use super::registers::{Tuple, Values, active_rows, keeps_other_half};
use super::{Name, Width, accesses_per_lane, row};
use crate::Simd;
use crate::finding::Stop;
use crate::lower::Lowering;
use crate::machine::{Field, Machine, ROW_LANES, Sreg, Wave, lanes_of};
use crate::observer::Peer;
use crate::ops::{Lowered, Op};

/// What loads and stores have in common.
pub(super) struct Transfer {
    pub addressing: Addressing,
    pub width: Width,
    /// Each access of a lane, and its registers.
    pub parts: Vec<(Part, Tuple)>,
    /// A block transfer has 32 parts, of which M0 chooses.
    is_block: bool,
    /// The part of the register, if it is not all of it.
    half: Option<Field>,
    keeps_other_half: bool,
    simd: Simd,
}

/// Serves some lanes of a row.
type Slowly = fn(&Transfer, &mut Port<'_, '_>, usize, u32);

impl Transfer {
    pub fn of(cx: &Lowering<'_>, loads: bool) -> Result<Self, Stop> {
        let (name, width) = (Name(cx.name), Width::of(cx)?);
        let (is_block, half) = (name.has("block"), name.has("d16").then(|| Field::half(name.has("hi"))));
        let mut accesses = match is_block {
            true => (0..32).map(|dword| (4 * dword, Role::Data0)).collect(),
            false => accesses_per_lane(cx, width.bytes),
        };
        if !loads {
            // With equal offsets only the first value is stored (CDNA4 guide, 11.3.1).
            accesses.dedup_by_key(|(offset, _)| *offset);
        }
        let part = |((offset, data), index)| {
            let role = if loads { Role::Dst } else { data };
            let dword = if loads || is_block { index * width.dwords() } else { 0 };
            let position = 4 * dword + half.map_or(0, |half| half.0 / 8);
            let part = Part { offset, bytes: width.bytes, peer: Peer::Operand(role), position };
            Ok((part, Tuple { first: cx.vector(role)? + dword, dwords: width.dwords(), simd: cx.simd }))
        };
        let parts = accesses.into_iter().zip(0..).map(part).collect::<Result<_, Stop>>()?;
        Ok(Self {
            addressing: Addressing::of(cx, width.bytes)?,
            width,
            parts,
            is_block,
            half,
            keeps_other_half: keeps_other_half(cx.target),
            simd: cx.simd,
        })
    }

    #[inline]
    fn parts(&self, wave: &Wave) -> impl Iterator<Item = (Part, Tuple)> + use<'_> {
        let chosen = if self.is_block { wave[Sreg::M0].into() } else { (1 << self.parts.len()) - 1 };
        lanes_of(chosen).map(|index| self.parts[index])
    }

    /// Serves the full rows that `quickly` can, and the other rows through the port.
    fn into_op(
        self,
        quickly: impl Fn(&Self, &mut Machine<'_>, usize) -> bool + Send + Sync + 'static,
        slowly: Slowly,
    ) -> Op {
        let is_plain = self.width.bytes >= 4 && !self.is_block;
        Op::vectorised(
            self.simd,
            #[inline(always)]
            move |machine| {
                // There are one or two rows, so the black boxes keep the compiler from preparing for many.
                let mut row = 0;
                while is_plain
                    && machine.accesses.is_none()
                    && machine.wave[Sreg::EXEC + row as u32] == u32::MAX
                    && black_box(&quickly)(black_box(&self), machine, row)
                {
                    row += 1;
                    if row == machine.wave.rows_per_register {
                        return Ok(());
                    }
                }
                self.through_port(machine, row, slowly)
            },
        )
    }

    #[inline(never)]
    fn through_port(&self, machine: &mut Machine<'_>, served: usize, serve: Slowly) -> Result<(), Stop> {
        let rest = active_rows(machine.wave).skip(served);
        Port::open(machine, |port| rest.for_each(|(row, lanes)| serve(self, port, row, lanes)))
    }

    /// Each dword that a lane moves: its offset from the lane's address, and its register.
    fn in_lds(&self) -> Option<row::InLds> {
        let (addresses, offset) = self.addressing.in_lds()?;
        let dwords = |&(part, Tuple { first, dwords, .. }): &(Part, Tuple)| {
            (0..dwords).map(move |dword| (offset + part.offset + 4 * dword, first + dword))
        };
        let dwords: Box<[_]> = self.parts.iter().flat_map(dwords).collect();
        let reach = dwords.iter().map(|&(offset, _)| offset as usize + 4).max()?;
        Some(row::InLds { addresses, dwords, reach, is_single: self.width.bytes == 4, simd: self.simd })
    }

    fn load(&self, port: &mut Port<'_, '_>, row: usize, lanes: u32) {
        let mut values: Values = [0; _];
        let addresses = self.addressing.row(port.machine.wave, row, self.width.bytes);
        for (part, destination) in self.parts(port.machine.wave) {
            port.read_lanes(&addresses, lanes, part, &mut values);
            if self.width.bytes < 4 {
                self.widen(&mut values, self.keeps_other_half.then(|| port.machine.wave.row(destination.first, row)));
            }
            if !port.has_faulted() {
                destination.write(port.machine.wave, row, lanes, &values);
            }
        }
    }

    fn widen(&self, values: &mut Values, kept: Option<&[u32; ROW_LANES]>) {
        let field = self.half.unwrap_or(Field::WHOLE);
        for (value, &kept) in values.iter_mut().zip(kept.unwrap_or(&[0; ROW_LANES])) {
            *value = field.set(kept, self.width.extend(*value));
        }
    }

    fn store(&self, port: &mut Port<'_, '_>, row: usize, lanes: u32) {
        let mut values: Values = [0; _];
        let addresses = self.addressing.row(port.machine.wave, row, self.width.bytes);
        for (part, source) in self.parts(port.machine.wave) {
            source.read(port.machine.wave, row, &mut values);
            if let Some(half) = self.half {
                values[..ROW_LANES].iter_mut().for_each(|value| *value = half.get(*value));
            }
            port.write_lanes(&addresses, lanes, part, &values);
        }
    }
}

pub(super) fn load(cx: &Lowering<'_>) -> Lowered {
    let transfer = Transfer::of(cx, true)?;
    let (destination, slowly) = (transfer.parts[0].1, Transfer::load);
    let load = match transfer.in_lds() {
        Some(access) => transfer.into_op(
            #[inline(always)]
            move |_, machine, row| access.load(machine, row),
            slowly,
        ),
        None => transfer.into_op(
            #[inline(always)]
            move |transfer, machine, row| match transfer.addressing.consecutive(machine.wave, row, transfer.width.bytes)
            {
                Some(starts) => row::load_global(machine, row, starts, destination),
                None => false,
            },
            slowly,
        ),
    };
    with_status(cx, load)
}

pub(super) fn store(cx: &Lowering<'_>) -> Lowered {
    let transfer = Transfer::of(cx, false)?;
    let (source, slowly) = (transfer.parts[0].1, Transfer::store);
    Ok(match transfer.in_lds() {
        Some(access) => transfer.into_op(
            #[inline(always)]
            move |_, machine, row| access.store(machine, row),
            slowly,
        ),
        None => transfer.into_op(
            #[inline(always)]
            move |transfer, machine, row| match transfer.addressing.consecutive(machine.wave, row, transfer.width.bytes)
            {
                Some(starts) => row::store_global(machine, row, starts, source),
                None => false,
            },
            slowly,
        ),
    })
}

/// With `tfe`, a buffer load has one more register, which tells of pages that are not resident. Here all are.
pub(super) fn with_status(cx: &Lowering<'_>, load: Op) -> Lowered {
    if !cx.flag(Modifier::Tfe) {
        return Ok(load);
    }
    let status = cx.vector(Role::Dst)? + (cx.dwords(Role::Dst) - 1);
    Ok(load.then(Op::wave(move |wave| lanes_of(wave.exec()).for_each(|lane| wave[status][lane] = 0))))
}
