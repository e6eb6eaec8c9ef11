//! The one way to global memory, LDS and scratch. It checks bounds, notes effects and logs accesses.

use super::address::{Addresses, Location};
use super::fault::{self, Fault};
use super::{log, window};
use crate::finding::Stop;
use crate::machine::{Dispatch, Machine, lanes_of};
use crate::observer::{AccessKind, Peer, Reach, Space};

/// What the log says of an access, apart from where it is.
#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub lane: Option<u8>,
    pub peer: Peer,
    pub position: u32,
}

impl Tag {
    pub fn of_wave(peer: Peer, position: u32) -> Self {
        Self { lane: None, peer, position }
    }

    pub fn of_lane(lane: u8, peer: Peer) -> Self {
        Self { lane: Some(lane), peer, position: 0 }
    }

    pub fn after(self, bytes: usize) -> Self {
        Self { position: self.position + bytes as u32, ..self }
    }
}

/// One access that every lane of a row makes. The lanes' values lie one after another, each padded to whole dwords.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// From the lane's address.
    pub offset: u32,
    pub bytes: u32,
    pub peer: Peer,
    pub position: u32,
}

impl Part {
    pub fn whole(bytes: u32, peer: Peer) -> Self {
        Self { offset: 0, bytes, peer, position: 0 }
    }
}

/// Consecutive bytes of one space.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub space: Space,
    pub address: u64,
    pub len: usize,
}

/// An access that faults does nothing, and the others go on, so that the finding can name all lanes at fault.
pub(super) struct Port<'m, 'a> {
    pub machine: &'m mut Machine<'a>,
    first_fault: Option<Stop>,
    faulty_lanes: u64,
}

impl<'m, 'a> Port<'m, 'a> {
    /// Runs one instruction's accesses.
    #[inline]
    pub fn open(machine: &'m mut Machine<'a>, accesses: impl FnOnce(&mut Self)) -> Result<(), Stop> {
        let mut port = Self { machine, first_fault: None, faulty_lanes: 0 };
        accesses(&mut port);
        match port.first_fault {
            None => Ok(()),
            Some(stop) if port.faulty_lanes == 0 => Err(stop),
            Some(stop) => Err(stop.in_lanes(port.faulty_lanes)),
        }
    }

    /// If so, registers are left alone, since they may hold the address at fault.
    pub fn has_faulted(&self) -> bool {
        self.first_fault.is_some()
    }

    /// Fills these lanes' bytes of `values`, with zeros where there is nothing to read.
    #[inline]
    pub fn read_lanes(&mut self, addresses: &Addresses, lanes: u32, part: Part, values: &mut [u32]) {
        let (values, quick) = (bytemuck::cast_slice_mut(values), self.quick_lanes(addresses, lanes));
        let served = quick & !window::read(self.machine, addresses, quick, part, values);
        if self.machine.accesses.is_some() {
            log::runs(self.machine, addresses, served, part, None);
        }
        if served != lanes {
            self.each_piece(addresses, lanes & !served, part, &mut |port, piece, tag| {
                let out = &mut values[piece.bytes];
                out.fill(0);
                match piece.is_dropped {
                    false => port.read(piece.location, out, tag),
                    true => port.skip(AccessKind::Load, piece.location, out.len(), tag),
                }
            });
        }
    }

    #[inline]
    pub fn write_lanes(&mut self, addresses: &Addresses, lanes: u32, part: Part, values: &[u32]) {
        let (values, quick) = (bytemuck::cast_slice(values), self.quick_lanes(addresses, lanes));
        let is_logged = self.machine.accesses.is_some();
        let changed = is_logged.then(|| log::changing_lanes(self.machine, addresses, quick, part, values));
        let served = quick & !window::write(self.machine, addresses, quick, part, values);
        self.machine.had_effect |= served != 0;
        if is_logged {
            log::runs(self.machine, addresses, served, part, changed);
        }
        if served != lanes {
            self.each_piece(addresses, lanes & !served, part, &mut |port, piece, tag| match piece.is_dropped {
                false => port.write(piece.location, &values[piece.bytes], tag),
                true => port.skip(AccessKind::Store { changed: false }, piece.location, piece.bytes.len(), tag),
            });
        }
    }

    /// The lanes that the fast path may try. The log has no short form for interleaved memory.
    #[inline]
    fn quick_lanes(&self, addresses: &Addresses, lanes: u32) -> u32 {
        if self.machine.accesses.is_some() && addresses.interleave.lanes != 0 { 0 } else { lanes & !addresses.short }
    }

    /// Splits each lane's access into runs of consecutive bytes.
    fn each_piece(
        &mut self,
        addresses: &Addresses,
        lanes: u32,
        part: Part,
        visit: &mut dyn FnMut(&mut Self, Piece, Tag),
    ) {
        for lane in lanes_of(lanes.into()) {
            let first = lane * part.bytes.next_multiple_of(4) as usize;
            let in_range = if addresses.is_short(lane) { addresses.room[lane].into() } else { part.bytes };
            let tag = Tag::of_lane(addresses.lane_number(lane), part.peer).after(part.position as usize);
            let mut done = 0;
            while done < part.bytes {
                let (location, run) = addresses.locate(lane, part.offset + done);
                let len = run.min(if done < in_range { in_range } else { part.bytes } - done);
                let start = first + done as usize;
                let piece = Piece { location, bytes: start..start + len as usize, is_dropped: done >= in_range };
                visit(self, piece, tag.after(done as usize));
                done += len;
            }
        }
    }

    /// `out` starts as zeros.
    pub fn read(&mut self, location: Location, out: &mut [u8], tag: Tag) {
        let span = self.resolve(location, out.len());
        let inside = match span.space {
            Space::Global => match self.global(span, false) {
                Ok(bytes) => {
                    bytes.read(out);
                    out.len()
                }
                Err(fault) => return self.fault(fault, AccessKind::Load, span, tag),
            },
            Space::Lds { group } => read_start(&self.machine.cluster.groups[group].lds, span.address, out),
            Space::Scratch { .. } if !self.is_in_scratch(span) => {
                return self.fault(Fault::Outside, AccessKind::Load, span, tag);
            }
            Space::Scratch { wave } => {
                read_start(&self.machine.cluster.scratch[wave], span.address, out);
                out.len()
            }
        };
        self.log_split(AccessKind::Load, span, (inside, Reach::OutsideLds), tag);
    }

    /// A scalar load. Compilers widen these, so one that starts inside a region may run past its end.
    #[inline]
    pub fn read_widened(&mut self, address: u64, out: &mut [u8], tag: Tag) {
        let Some(rest) = self.machine.memory.region_from(address).and_then(|region| region.rest(address, out.len()))
        else {
            return self.read(Location::global(address), out, tag);
        };
        rest.read(&mut out[..rest.len()]);
        let span = Span { space: Space::Global, address, len: out.len() };
        self.log_split(AccessKind::Load, span, (rest.len(), Reach::PastEnd), tag);
    }

    pub fn write(&mut self, location: Location, data: &[u8], tag: Tag) {
        let span = self.resolve(location, data.len());
        let is_logged = self.machine.accesses.is_some();
        let written = match span.space {
            Space::Global => self.global(span, true).map(|bytes| {
                let changed = is_logged && !bytes.holds(data);
                bytes.write(data);
                (data.len(), changed)
            }),
            _ => self.local(span).map(|bytes| {
                let changed = is_logged && !data.starts_with(bytes);
                bytes.copy_from_slice(&data[..bytes.len()]);
                (bytes.len(), changed)
            }),
        };
        match written {
            Ok((inside, changed)) => {
                self.machine.had_effect |= inside > 0;
                self.log_split(AccessKind::Store { changed }, span, (inside, Reach::OutsideLds), tag);
            }
            Err(fault) => self.fault(fault, AccessKind::Store { changed: false }, span, tag),
        }
    }

    /// An atomic change of 4 or 8 bytes. It gives the old value.
    pub fn update(&mut self, location: Location, len: usize, tag: Tag, change: &dyn Fn(u64) -> u64) -> u64 {
        let span = self.resolve(location, len);
        let last_new = std::cell::Cell::new(0);
        let change = |old| {
            last_new.set(change(old) & u64::MAX >> (64 - 8 * len));
            last_new.get()
        };
        match self.try_update(span, change) {
            Ok(old) => {
                let changed = old.is_some_and(|old| old != last_new.get());
                self.machine.had_effect |= changed;
                let reach = if old.is_some() { Reach::Inside } else { Reach::OutsideLds };
                self.log(AccessKind::Atomic { changed }, span, reach, tag);
                old.unwrap_or(0)
            }
            Err(fault) => {
                self.fault(fault, AccessKind::Atomic { changed: false }, span, tag);
                0
            }
        }
    }

    /// None if it is outside LDS.
    fn try_update(&mut self, span: Span, change: impl Fn(u64) -> u64) -> Result<Option<u64>, Fault> {
        match span.space {
            Space::Global => return self.global(span, true)?.update(change).map(Some).ok_or(Fault::Misaligned),
            Space::Scratch { .. } if span.len > 4 => return Err(Fault::WideInScratch),
            _ => {}
        }
        let bytes = self.local(span)?;
        if bytes.len() < span.len {
            return Ok(None);
        }
        if !span.address.is_multiple_of(span.len as u64) {
            return Err(Fault::Misaligned);
        }
        let mut old = [0; 8];
        old[..span.len].copy_from_slice(bytes);
        let old = u64::from_le_bytes(old);
        bytes.copy_from_slice(&change(old).to_le_bytes()[..span.len]);
        Ok(Some(old))
    }

    /// Records an access that a range check has dropped.
    pub fn skip(&mut self, kind: AccessKind, location: Location, len: usize, tag: Tag) {
        if self.machine.accesses.is_some() {
            let span = self.resolve(location, len);
            self.log(kind, span, Reach::Dropped, tag);
        }
    }

    fn resolve(&self, location: Location, len: usize) -> Span {
        let (space, address) = match location {
            Location::Lds(address) => (Space::Lds { group: self.machine.wave.group }, address),
            Location::Memory { address, base } => match scratch_near(self.machine, base) {
                Some((wave, start)) => (Space::Scratch { wave }, address.wrapping_sub(start)),
                None => (Space::Global, address),
            },
        };
        Span { space, address, len }
    }

    fn global(&self, span: Span, writes: bool) -> Result<crate::memory::Bytes<'a>, Fault> {
        let region = self.machine.memory.region_from(span.address).ok_or(Fault::Outside)?;
        let bytes = region.get(span.address, span.len).ok_or(Fault::Outside)?;
        if writes && !region.is_writable() { Err(Fault::ReadOnly) } else { Ok(bytes) }
    }

    /// The bytes of scratch, or as many as are inside LDS, to be written.
    fn local(&mut self, span: Span) -> Result<&mut [u8], Fault> {
        let limit = scratch_limit(self.machine.dispatch);
        let bytes = match span.space {
            Space::Scratch { .. } if !self.is_in_scratch(span) => return Err(Fault::Outside),
            Space::Scratch { wave } => {
                let (bytes, end) = (&mut self.machine.cluster.scratch[wave], span.address as usize + span.len);
                if bytes.len() < end {
                    let len = end.next_power_of_two().min(limit as usize);
                    bytes.try_reserve_exact(len - bytes.len()).map_err(|_| Fault::HostMemory)?;
                    bytes.resize(len, 0);
                }
                &mut bytes[..]
            }
            _ => &mut self.machine.cluster.groups[self.machine.wave.group].lds[..],
        };
        let inside = overlap(bytes.len(), span.address, span.len);
        Ok(&mut bytes[inside])
    }

    fn is_in_scratch(&self, span: Span) -> bool {
        span.address.saturating_add(span.len as u64) <= scratch_limit(self.machine.dispatch)
    }

    #[cold]
    fn fault(&mut self, fault: Fault, kind: AccessKind, span: Span, tag: Tag) {
        self.faulty_lanes |= tag.lane.map_or(0, |lane| 1 << lane);
        self.first_fault.get_or_insert_with(|| fault::explain(self.machine, fault, kind, span));
    }

    /// Logs an access of which only so many bytes are inside.
    #[inline]
    fn log_split(&mut self, kind: AccessKind, span: Span, (inside, beyond): (usize, Reach), tag: Tag) {
        if self.machine.accesses.is_some() {
            self.log(kind, Span { len: inside, ..span }, Reach::Inside, tag);
            let rest = Span { address: span.address.wrapping_add(inside as u64), len: span.len - inside, ..span };
            self.log(kind, rest, beyond, tag.after(inside));
        }
    }

    #[inline]
    fn log(&mut self, kind: AccessKind, span: Span, reach: Reach, tag: Tag) {
        if let Some(accesses) = &mut self.machine.accesses {
            log::single(accesses, kind, span, reach, tag);
        }
    }
}

struct Piece {
    location: Location,
    /// Its place among the row's values.
    bytes: std::ops::Range<usize>,
    is_dropped: bool,
}

/// The bytes of scratch that a wave has.
pub(super) fn scratch_limit(dispatch: &Dispatch) -> u64 {
    u64::from(dispatch.scratch_bytes).next_multiple_of(4) * dispatch.target.wave_size().lanes() as u64
}

/// The wave of this cluster whose scratch an address is in or just outside, and where that scratch starts.
pub(super) fn scratch_near(machine: &Machine<'_>, address: u64) -> Option<(usize, u64)> {
    /// So that a small negative offset is not blamed on the wave before.
    const SLACK: u64 = 1 << 24;
    let (wave, _) = Dispatch::scratch_owner(machine.cluster.number, address.checked_add(SLACK)?)?;
    let is_mapped = || machine.memory.region_from(address).is_some_and(|region| address < region.end());
    (wave < machine.cluster.scratch.len() && (wave > 0 || !is_mapped()))
        .then(|| (wave, Dispatch::scratch_address(machine.cluster.number, wave)))
}

/// The part of `len` bytes at `address` that is below `size`.
fn overlap(size: usize, address: u64, len: usize) -> std::ops::Range<usize> {
    let start = address.min(size as u64) as usize;
    start..size.min(start + len)
}

/// Reads as much as there is, and tells how much that was.
fn read_start(memory: &[u8], address: u64, out: &mut [u8]) -> usize {
    let bytes = &memory[overlap(memory.len(), address, out.len())];
    out[..bytes.len()].copy_from_slice(bytes);
    bytes.len()
}
