//! Moves undefined bits along with the bytes that a memory instruction logs.

use std::collections::HashMap;

use wavetank_isa::{Class, Encoding, Role};

use super::operands::Operands;
use super::origin::{Origin, Source, Use};
use super::registers::Registers;
use crate::check::Findings;
use crate::lower::Lowering;
use crate::machine::{Cluster, Field, Sreg, lanes_of};
use crate::observer::{Access, AccessKind, Peer, Reach, Space, Step};
use crate::ops::{Name, Transpose, keeps_other_half};

/// The undefined bits of an access, from its first byte on, and where they came from.
type Undefined = Option<(u128, Origin)>;

/// So many bytes of memory share one origin.
const GRANULE: usize = 64;

/// One workgroup's LDS, or one wave's scratch. All is undefined beyond what the lists cover.
#[derive(Clone, Default)]
struct Bytes {
    undefined: Vec<u8>,
    /// Of the undefined bits that were last stored in each granule.
    origins: Vec<Option<Origin>>,
}

impl Bytes {
    #[inline]
    fn read(&self, access: &Access) -> u128 {
        let known = self.undefined.get(access.address as usize..).unwrap_or_default();
        let bytes = known.first_chunk().copied().unwrap_or_else(|| {
            let mut bytes = [u8::MAX; Access::MAX_BYTES];
            bytes[..known.len()].copy_from_slice(known);
            bytes
        });
        u128::from_le_bytes(bytes) & all_of(access)
    }

    #[inline]
    fn reserve(&mut self, end: usize) {
        if self.undefined.len() < end {
            self.undefined.resize(end.next_multiple_of(GRANULE), u8::MAX);
            self.origins.resize(self.undefined.len() / GRANULE, None);
        }
    }

    /// Follows an access that sends defined bits, unless it would read undefined ones.
    #[inline]
    fn follow_defined(&mut self, access: &Access) -> bool {
        let range = access.address as usize..access.address as usize + usize::from(access.len);
        if let AccessKind::Store { .. } = access.kind {
            self.reserve(range.end);
            self.undefined[range].fill(0);
            return true;
        }
        self.undefined.get(range).is_some_and(|bytes| bytes.iter().fold(0, |any, bits| any | bits) == 0)
    }

    #[inline]
    fn write(&mut self, access: &Access, undefined: Undefined) {
        let start = access.address as usize;
        self.reserve(start + Access::MAX_BYTES);
        let bytes = self.undefined[start..].first_chunk_mut().expect("there is room");
        *bytes = (u128::from_le_bytes(*bytes) & !all_of(access) | undefined.map_or(0, |(bits, _)| bits)).to_le_bytes();
        if let Some((_, origin)) = undefined {
            self.origins[start / GRANULE] = Some(origin);
        }
    }
}

/// A one for each bit that an access covers.
#[inline]
fn all_of(access: &Access) -> u128 {
    u128::MAX >> (128 - 8 * u32::from(access.len))
}

/// The LDS and the scratch of a cluster.
pub(in crate::check) struct LocalMemory {
    lds: Vec<Bytes>,
    scratch: Vec<Bytes>,
}

impl LocalMemory {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self {
            lds: vec![Bytes::default(); cluster.groups.len()],
            scratch: vec![Bytes::default(); cluster.scratch.len()],
        }
    }

    /// As for `Bytes`.
    #[inline]
    fn follow_defined(&mut self, access: &Access) -> bool {
        match (access.reach, access.space) {
            (Reach::Inside, Space::Lds { group }) => self.lds[group].follow_defined(access),
            (Reach::Inside, Space::Scratch { wave }) => self.scratch[wave].follow_defined(access),
            (reach, _) => reach != Reach::PastEnd,
        }
    }

    #[inline]
    fn read(&self, access: &Access, step: &Step<'_>) -> Undefined {
        let (bytes, source) = match (access.reach, access.space) {
            (Reach::Inside, Space::Lds { group }) => (&self.lds[group], Source::Lds),
            (Reach::Inside, Space::Scratch { wave }) => (&self.scratch[wave], Source::Scratch),
            (Reach::PastEnd, _) => return Some((all_of(access), Origin::new(Source::PastEnd).read_by(step))),
            _ => return None,
        };
        let bits = bytes.read(access);
        let stored = || bytes.origins.get(access.address as usize / GRANULE).copied().flatten();
        (bits != 0).then(|| (bits, stored().unwrap_or(Origin::new(source)).read_by(step)))
    }

    /// Gives back undefined bits that reach global memory.
    #[inline]
    fn write(&mut self, access: &Access, undefined: Undefined) -> Undefined {
        match (access.reach, access.space) {
            (Reach::Inside, Space::Global) => return undefined,
            (Reach::Inside, Space::Lds { group }) => self.lds[group].write(access, undefined),
            (Reach::Inside, Space::Scratch { wave }) => self.scratch[wave].write(access, undefined),
            _ => {}
        }
        None
    }
}

/// A load, a store, an atomic or a copy.
pub(in crate::check) struct Transfer {
    address: Operands,
    /// Empty if the wave runs the instruction as a whole.
    exec: Operands,
    /// `Data0` and `Data1`.
    data: [Operands; 2],
    destination: Operands,
    /// The part of each of the destination's registers that is written.
    written: Field,
    /// The part that a load of less than a dword fills with its sign, if it does, and the sign's place.
    sign: Option<(Field, u32)>,
    /// M0 chooses the registers.
    is_block: bool,
    /// An atomic whose result does not depend on the old value.
    exchanges: bool,
    /// A formatted store of halves, which may leave one half of a register unused.
    packs_halves: bool,
}

impl Transfer {
    pub(super) fn of(cx: &Lowering<'_>) -> Self {
        let (name, is_data) = (Name(cx.name), |role| matches!(role, Some(Role::Dst | Role::Data0 | Role::Data1)));
        let is_exec = |operand: wavetank_isa::Operand| operand.reg().and_then(Sreg::of) == Some(Sreg::EXEC);
        let by_lanes = cx.inst.encoding() != Encoding::Smem && !name.has("tensor");
        let is_half = name.has("d16") && !name.has_any(&["xy", "xyz", "xyzw"]);
        let field = if is_half { Field::half(name.has("hi")) } else { Field::WHOLE };
        let sign = [("i8", 7), ("i16", 15)].into_iter().find(|(ty, _)| name.has(ty));
        Self {
            address: Operands::of(cx, |access| access.read && !is_data(access.role) && !is_exec(access.operand)),
            exec: if by_lanes { Operands::exec(cx) } else { Operands::default() },
            data: [Role::Data0, Role::Data1].map(|role| Operands::in_role(cx, role)),
            destination: Operands::in_role(cx, Role::Dst),
            written: if keeps_other_half(cx.target) { field } else { Field::WHOLE },
            sign: sign.map(|(_, bit)| (field, bit)),
            is_block: name.has("block"),
            exchanges: cx.inst.is(Class::Atomic) && name.has_any(&["swap", "storexchg"]),
            packs_halves: name.has("d16"),
        }
    }

    /// Comes before the access, which a wild address may stop.
    pub(super) fn check_address(&self, step: &Step<'_>, registers: &Registers, findings: &mut Findings) {
        let by_lanes = !self.exec.scalars.is_empty();
        let lanes = if by_lanes { step.wave.exec() } else { u64::MAX };
        if let Some(origin) = registers.origin(&self.exec, u64::MAX) {
            origin.report(Use::Lanes, None, step, findings);
        } else if let Some(origin) = registers.origin(&self.address, lanes) {
            let lanes = by_lanes.then(|| lanes & registers.undefined_lanes(&self.address));
            origin.report(Use::Address, lanes, step, findings);
        }
    }

    pub(super) fn follow(
        &self,
        step: &Step<'_>,
        registers: &mut Registers,
        memory: &mut LocalMemory,
        findings: &mut Findings,
    ) {
        let data_is_defined = self.data.iter().all(|data| registers.undefined_lanes(data) == 0);
        let plain = step.accesses.iter().take_while(|access| data_is_defined && memory.follow_defined(access)).count();
        if plain == step.accesses.len() {
            return self.define_destination(step, registers);
        }
        let (mut loaded, mut copied) = (Vec::new(), HashMap::new());
        let (mut escaped, mut escaped_lanes) = (None, None);
        for access in step.accesses[plain..].iter().flat_map(Access::by_lane) {
            let access = &access;
            let old = if let AccessKind::Store { .. } = access.kind { None } else { memory.read(access, step) };
            match (old, access.peer) {
                (Some(old), Peer::Copy) => copied.extend(bytes_of(access, old)),
                (Some(old), _) => loaded.push((*access, old)),
                (None, _) => {}
            }
            if access.kind == AccessKind::Load {
                continue;
            }
            let new = match access.peer {
                Peer::Copy => gather(access, &copied),
                _ if data_is_defined => None,
                _ => self.sent(access, registers).map(|(bits, origin)| (bits, origin.read_by(step))),
            };
            if let Some((_, origin)) = memory.write(access, if self.exchanges { new } else { union(old, new) }) {
                escaped.get_or_insert(origin);
                escaped_lanes = access.lane.map(|lane| escaped_lanes.unwrap_or(0) | 1 << lane);
            }
        }
        escaped.inspect(|origin| origin.report(Use::Store, escaped_lanes, step, findings));
        self.define_destination(step, registers);
        loaded.into_iter().for_each(|(access, undefined)| self.receive(&access, undefined, step, registers));
    }

    /// What a store or an atomic takes from its registers.
    fn sent(&self, access: &Access, registers: &Registers) -> Undefined {
        let lane = access.lane.map_or(0, usize::from);
        let dwords = |data: &Operands| -> Vec<u32> {
            let vectors = data.vectors.iter().map(|&register| registers.lane(register, lane));
            vectors.chain(data.scalars.iter().map(|&register| registers.scalar(register))).collect()
        };
        let from = |data: &Operands| {
            let origin = registers.origin(data, 1 << lane)?;
            let dwords = dwords(data);
            let bits = match access.peer {
                Peer::Operand(_) => {
                    let mut bytes = dwords.iter().flat_map(|dword| dword.to_le_bytes()).skip(access.position as usize);
                    u128::from_le_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0)))
                }
                _ if self.packs_halves && !dwords.contains(&u32::MAX) => 0,
                _ => u128::MAX,
            };
            Some((bits & all_of(access), origin)).filter(|(bits, _)| *bits != 0)
        };
        match access.peer {
            Peer::Operand(role) => from(&self.data[usize::from(role == Role::Data1)]),
            _ => self.data.iter().find_map(from),
        }
    }

    fn define_destination(&self, step: &Step<'_>, registers: &mut Registers) {
        let is_transposed = matches!(step.accesses.first(), Some(Access { peer: Peer::Transposed(_), .. }));
        let lanes = if is_transposed { step.wave.all_lanes } else { step.wave.exec() };
        if self.is_block {
            let chosen = lanes_of(step.wave[Sreg::M0].into()).filter_map(|index| self.destination.vectors.get(index));
            chosen.for_each(|&register| registers.define_lanes(register, lanes));
        } else if self.written == Field::WHOLE {
            registers.define(&self.destination, lanes);
        } else if let Some(&register) = self.destination.vectors.first() {
            for lane in lanes_of(lanes & registers.undefined_lanes(&self.destination)) {
                registers.set_lane(register, lane, self.written.set(registers.lane(register, lane), 0), None);
            }
        }
    }

    /// Adds undefined bits that were loaded to the destination.
    fn receive(&self, access: &Access, (bits, origin): (u128, Origin), step: &Step<'_>, registers: &mut Registers) {
        let mut add = |lanes: u64, position: u32, bits: u128| {
            let shift = 8 * (position % 4);
            let dwords = (0..4).map(|index| (bits << shift >> (32 * index)) as u32);
            for (bits, index) in dwords.zip(position as usize / 4..).filter(|(bits, _)| *bits != 0) {
                if let Some(&register) = self.destination.scalars.get(index) {
                    registers.set_scalar(register, registers.scalar(register) | bits, Some(origin));
                }
                for (&register, lane) in self.destination.vectors.get(index).into_iter().cycle().zip(lanes_of(lanes)) {
                    registers.set_lane(register, lane, registers.lane(register, lane) | bits, Some(origin));
                }
            }
        };
        let lanes = access.lane.map_or(step.wave.exec(), |lane| 1 << lane);
        match (access.peer, access.kind, self.sign) {
            (Peer::Transposed(transpose), ..) => {
                let row = (usize::from(access.lane.unwrap_or(0)), bits << (8 * access.position));
                (0..step.wave.lane_count()).for_each(|lane| add(1 << lane, 0, column(transpose, row, lane)));
            }
            (Peer::Computed, AccessKind::Load, _) => add(lanes, 0, u128::MAX),
            (_, _, Some((field, sign))) if bits >> sign & 1 != 0 => {
                add(lanes, 0, field.set(0, bits as u32 | u32::MAX << sign).into());
            }
            _ => add(lanes, access.position, bits),
        }
    }
}

fn union(a: Undefined, b: Undefined) -> Undefined {
    a.zip(b).map(|((a, origin), (b, _))| (a | b, origin)).or(a).or(b)
}

/// The undefined bytes of a copy, by lane and position.
type Copied = HashMap<(Option<u8>, u32), (u8, Origin)>;

fn bytes_of(access: &Access, (bits, origin): (u128, Origin)) -> Copied {
    let bytes = bits.to_le_bytes().into_iter().zip(access.position..).filter(|(bits, _)| *bits != 0);
    bytes.map(|(bits, position)| ((access.lane, position), (bits, origin))).collect()
}

#[inline]
fn gather(access: &Access, copied: &Copied) -> Undefined {
    let len = if copied.is_empty() { 0 } else { access.len.into() };
    (0..len).fold(None, |gathered, index| {
        let byte = copied.get(&(access.lane, access.position + index));
        union(gathered, byte.map(|&(bits, origin)| (u128::from(bits) << (8 * index), origin)))
    })
}

/// The part of what one lane fetched that a transposing load gives to another.
fn column(transpose: Transpose, (fetcher, row): (usize, u128), lane: usize) -> u128 {
    let width = usize::from(transpose.element_bits);
    (0..transpose.elements()).fold(0, |bits, element| match transpose.source(lane, element) {
        (source, index) if source == fetcher => {
            bits | (row >> (index * width) & ((1 << width) - 1)) << (element * width)
        }
        _ => bits,
    })
}
