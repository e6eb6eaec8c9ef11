//! Plain loads and stores, in every address space.

use wavetank_isa::{Encoding, Modifier, Role};

use super::address::Addressing;
use super::lds::{InLds, LdsLoads};
use super::port::{Part, Port};
use super::registers::{Tuple, Values, active_rows, keeps_other_half};
use super::row::{Consecutive, InGlobal};
use super::{Name, Width, accesses_per_lane, plain_access};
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

    /// Whether a full row may go without the port.
    fn is_plain(&self) -> bool {
        self.width.bytes >= 4 && !self.is_block
    }

    /// Serves the full rows that `quickly` can, and the other rows through the port.
    fn into_op(
        self,
        quickly: impl Fn(&mut Machine<'_>, usize, Simd) -> bool + Send + Sync + 'static,
        slowly: Slowly,
    ) -> Op {
        Op::vectorised(
            self.simd,
            #[inline(always)]
            move |machine, simd| {
                let mut served = 0;
                if machine.accesses.is_none() && machine.wave[Sreg::EXEC] == u32::MAX && quickly(machine, 0, simd) {
                    if machine.wave.rows_per_register == 1
                        || machine.wave[Sreg::EXEC + 1] == u32::MAX && quickly(machine, 1, simd)
                    {
                        return Ok(());
                    }
                    served = 1;
                }
                self.through_port(machine, served, slowly)
            },
        )
    }

    /// The same for an access that is not to LDS. `finish` takes the addresses of a row's halves.
    fn into_global_op(
        self,
        finish: impl Fn(&InGlobal, &mut Machine<'_>, usize, [u64; 2], Simd) -> bool + Send + Sync + 'static,
        slowly: Slowly,
    ) -> Op {
        let (access, bytes) = (InGlobal::new(self.parts[0].1), self.width.bytes);
        let sum = self.addressing.linear().filter(|&(_, is_lds)| !is_lds && self.is_plain());
        if let Some(addresses) = sum.and_then(|(&sum, _)| Consecutive::new(sum, bytes)) {
            self.into_op(
                #[inline(always)]
                move |machine, row, simd| match addresses.starts(machine.wave, row) {
                    Some(starts) => finish(&access, machine, row, starts, simd),
                    None => false,
                },
                slowly,
            )
        } else if let Some(buffer) = self.addressing.buffer().filter(|_| self.is_plain()).cloned() {
            self.into_op(
                #[inline(always)]
                move |machine, row, simd| match buffer.consecutive(machine.wave, row, bytes) {
                    Some(starts) => finish(&access, machine, row, starts, simd),
                    None => false,
                },
                slowly,
            )
        } else {
            Op::machine(move |machine| self.through_port(machine, 0, slowly))
        }
    }

    #[inline(never)]
    fn through_port(&self, machine: &mut Machine<'_>, served: usize, serve: Slowly) -> Result<(), Stop> {
        let rest = active_rows(machine.wave).skip(served);
        Port::open(machine, |port| rest.for_each(|(row, lanes)| serve(self, port, row, lanes)))
    }

    fn in_lds(&self) -> Option<InLds> {
        let (addresses, offset) = self.addressing.in_lds().filter(|_| self.is_plain())?;
        let dwords = |&(part, Tuple { first, dwords, .. }): &(Part, Tuple)| {
            (0..dwords).map(move |dword| (offset + part.offset + 4 * dword, first + dword))
        };
        InLds::new(addresses, self.parts.iter().flat_map(dwords).collect(), self.width.bytes == 4)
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
    let load = match transfer.in_lds() {
        Some(access) => transfer.into_op(
            #[inline(always)]
            move |machine, row, simd| access.load(machine, row, simd),
            Transfer::load,
        ),
        None => transfer.into_global_op(
            #[inline(always)]
            |access, machine, row, starts, simd| access.load(machine, row, starts, simd),
            Transfer::load,
        ),
    };
    with_status(cx, load)
}

/// A load from LDS in a form that can be joined to others.
pub(crate) fn lds_load(cx: &Lowering<'_>) -> Option<LdsLoads> {
    let is_load = cx.inst.encoding() == Encoding::Ds && plain_access(cx) == Some(true);
    LdsLoads::of(is_load.then(|| Transfer::of(cx, true))?.ok()?.in_lds()?)
}

pub(super) fn store(cx: &Lowering<'_>) -> Lowered {
    let transfer = Transfer::of(cx, false)?;
    Ok(match transfer.in_lds() {
        Some(access) => transfer.into_op(
            #[inline(always)]
            move |machine, row, _| access.store(machine, row),
            Transfer::store,
        ),
        None => transfer.into_global_op(
            #[inline(always)]
            |access, machine, row, starts, simd| access.store(machine, row, starts, simd),
            Transfer::store,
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
