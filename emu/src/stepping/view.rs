//! Reads the state of a run that stands still.

use std::rc::Rc;

use wavetank_isa::{Family, Generation, Inst, Reg, RegFile, Target};

use super::code::Code;
use super::world::{Call, Next, Resident, Track, split};
use super::{Location, MatrixOperand, Space, Stepper, WaveId, pages};
use crate::launch::Run;
use crate::lower::first_agpr;
use crate::machine::{Dispatch, PRIVATE_APERTURE, SHARED_APERTURE, Sreg, Status, Vreg, Wave};
use crate::{Checks, Place, Region};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveState {
    /// Its workgroup is not resident yet.
    NotStarted,
    Ready,
    AtBarrier,
    Ended,
}

/// An instruction that no wait has yet shown to be complete.
#[derive(Clone, Debug)]
pub struct Pending {
    pub counter: &'static str,
    pub address: u64,
    pub inst: Inst,
    /// The laxest wait that would.
    pub wait: String,
}

pub struct WaveView<'a> {
    pub id: WaveId,
    dispatch: &'a Dispatch,
    code: &'a Code<'a>,
    resident: Rc<Resident>,
    has_started: bool,
    index: usize,
}

impl<'a> Stepper<'a> {
    pub fn target(&self) -> Target {
        self.dispatch().target
    }

    pub(super) fn dispatch(&self) -> &'a Dispatch {
        &self.loaded.dispatch
    }

    pub fn lanes(&self) -> usize {
        self.target().wave_size().lanes()
    }

    pub fn waves_per_group(&self) -> u64 {
        self.dispatch().waves_per_group() as u64
    }

    pub fn wave_count(&self) -> u64 {
        let groups = self.dispatch().cluster_count().saturating_mul(self.dispatch().groups_per_cluster() as u64);
        groups.saturating_mul(self.waves_per_group())
    }

    /// How many waves have been resident.
    pub fn waves_started(&self) -> u64 {
        self.world.admitted * self.dispatch().groups_per_cluster() as u64 * self.waves_per_group()
    }

    /// A workgroup's place in the grid, from its place in the order of dispatch.
    pub fn group_id(&self, number: u64) -> [u32; 3] {
        self.dispatch().group_id(number)
    }

    /// The reverse of `group_id`.
    pub fn group_number(&self, id: [u32; 3]) -> Option<u64> {
        let Dispatch { groups, cluster, .. } = self.dispatch();
        let (mut of_cluster, mut within) = (0u64, 0);
        for axis in [2, 1, 0] {
            let (id, size) = (Some(id[axis]).filter(|&id| id < groups[axis])?, cluster[axis]);
            of_cluster = of_cluster * u64::from(groups[axis] / size) + u64::from(id / size);
            within = within * size + id % size;
        }
        Some(of_cluster * self.dispatch().groups_per_cluster() as u64 + u64::from(within))
    }

    pub fn wave_at(&self, place: &Place) -> WaveId {
        self.group_number(place.group).unwrap_or(0) * self.waves_per_group() + u64::from(place.wave)
    }

    /// A lane's place in its workgroup, if it has a work-item.
    pub fn item_id(&self, wave: WaveId, lane: usize) -> Option<[u32; 3]> {
        let item = (wave % self.waves_per_group()) as usize * self.lanes() + lane;
        (item < self.dispatch().items_per_group()).then(|| self.dispatch().item_id(item))
    }

    /// The wave that runs the next instruction.
    pub fn next_wave(&self) -> Option<WaveId> {
        if let Next::Wave(seat) = self.world.next { Some(self.world.wave_id(seat)) } else { None }
    }

    /// The wave that ran the last instruction.
    pub fn last_wave(&self) -> WaveId {
        self.world.last
    }

    pub fn is_finished(&self) -> bool {
        self.world.next == Next::Finished
    }

    pub fn resident_waves(&self) -> impl Iterator<Item = WaveId> {
        self.world.residents.iter().flat_map(|resident| {
            let count = resident.waves.len() as u64;
            resident.cluster.number * count..(resident.cluster.number + 1) * count
        })
    }

    /// A wave that has not started is seen as it will start. None once its workgroup has ended and another after it.
    pub fn wave(&self, id: WaveId) -> Option<WaveView<'_>> {
        let (number, index) = split(self.dispatch(), id);
        let resident = match self.world.seat(self.dispatch(), id) {
            Some(seat) => self.world.residents[seat.resident].clone(),
            None if (self.world.admitted..self.dispatch().cluster_count()).contains(&number) => {
                let mut preview = self.preview.borrow_mut();
                preview.take_if(|other| other.cluster.number != number);
                preview.get_or_insert_with(|| Resident::new(self.loaded, number, &self.scale).into()).clone()
            }
            None => self.world.retired.clone().filter(|last| last.cluster.number == number)?,
        };
        Some(WaveView {
            id,
            dispatch: self.dispatch(),
            code: &self.code,
            resident,
            has_started: number < self.world.admitted,
            index,
        })
    }

    /// How many registers of a file a wave has.
    pub fn register_count(&self, file: RegFile) -> u32 {
        let (descriptor, target) = (&self.dispatch().descriptor, self.target());
        let is_gfx9 = target.generation() <= Generation::Gfx9;
        match (file, descriptor.accum_offset()) {
            (RegFile::Vgpr, first_agpr) => descriptor.vgpr_count().min(first_agpr.unwrap_or(file.capacity().into())),
            (RegFile::Agpr, Some(first)) => descriptor.vgpr_count().saturating_sub(first).min(256),
            (RegFile::Agpr, None) => u32::from(target.family() == Family::Gfx908) * descriptor.vgpr_count(),
            (RegFile::Sgpr, _) if is_gfx9 => descriptor.sgpr_count().min(102),
            _ => file.capacity().into(),
        }
    }

    /// The bytes of LDS that a workgroup has, and of scratch that a lane has.
    pub fn local_bytes(&self) -> [u64; 2] {
        [self.dispatch().lds_bytes, self.dispatch().scratch_bytes.next_multiple_of(4)].map(u64::from)
    }

    pub fn regions(&self) -> Vec<&'a Region<'a>> {
        pages::regions(&self.loaded.memory)
    }

    pub fn region_at(&self, address: u64) -> Option<&'a Region<'a>> {
        self.loaded.memory.region_from(address).filter(|region| address < region.end())
    }

    /// None unless it is a matrix instruction.
    pub fn matrices(&self, inst: &Inst) -> Option<Vec<MatrixOperand>> {
        self.code.matrices(inst)
    }

    /// How the run has gone up to now.
    pub fn summary(&self) -> Run {
        let found = self.findings.iter().take_while(|(time, _)| *time < self.time());
        let findings: Vec<_> = found.map(|(_, finding)| finding.clone()).collect();
        let found_more = findings.len() >= Checks::MAX_FINDINGS;
        Run { findings, found_more, steps: self.time(), approximate: self.code.program.approximations() }
    }

    /// Where a lane's flat pointer leads.
    pub fn flat_location(&self, wave: WaveId, lane: usize, address: u64) -> Location {
        let (space, offset) = if address >> 32 == SHARED_APERTURE >> 32 {
            (Space::Lds(wave / self.waves_per_group()), address)
        } else if self.target().family() == Family::Gfx1250 && address >> 58 == PRIVATE_APERTURE >> 58 {
            let base = self.wave(wave).map_or(0, |view| view.wave().pair(Sreg::FLAT_SCRATCH_BASE));
            (Space::Private(wave, (address >> 52 & 31) as usize), address.wrapping_sub(base))
        } else if address >> 32 == PRIVATE_APERTURE >> 32 {
            (Space::Private(wave, lane), address)
        } else {
            return Location::global(address);
        };
        Location { space, offset: offset & 0xffff_ffff }
    }

    /// Tells whether all the bytes exist.
    #[must_use]
    pub fn read(&self, Location { space, offset }: Location, out: &mut [u8]) -> bool {
        let Some(wave) = self.owner(space) else { return self.loaded.memory.read(offset, out).is_ok() };
        let Some(view) = self.wave(wave).filter(|_| self.room_at(Location { space, offset }) >= out.len() as u64)
        else {
            return false;
        };
        let (cluster, start) = (&view.resident.cluster, offset as usize);
        for (at, byte) in (start..).zip(out) {
            *byte = match space {
                Space::Lds(_) => cluster.groups[view.wave().group].lds[at],
                Space::Private(_, lane) => {
                    cluster.scratch[view.index].get(interleaved(at, lane, self.lanes())).copied().unwrap_or(0)
                }
                Space::Registers(_, file, lane) => view.dword(file, at as u32 / 4, lane).to_le_bytes()[at % 4],
                Space::Global | Space::Pc(_) => view.pc().to_le_bytes()[at],
            };
        }
        true
    }

    /// A wave that has the space, unless it is global.
    pub fn owner(&self, space: Space) -> Option<WaveId> {
        match space {
            Space::Global => None,
            Space::Lds(group) => Some(group.saturating_mul(self.waves_per_group())),
            Space::Private(wave, _) | Space::Registers(wave, ..) | Space::Pc(wave) => Some(wave),
        }
    }

    /// How many bytes there are from a location on.
    pub fn room_at(&self, Location { space, offset }: Location) -> u64 {
        let size = match space {
            Space::Global => self.region_at(offset).map_or(0, Region::end),
            Space::Lds(_) => self.local_bytes()[0],
            Space::Private(_, lane) | Space::Registers(_, _, lane) if lane >= self.lanes() => 0,
            Space::Private(..) => self.local_bytes()[1],
            Space::Registers(_, file, _) if file.is_vector() || file == RegFile::Mode || scalar(file, 0).is_some() => {
                4 * u64::from(file.capacity())
            }
            Space::Registers(..) => 0,
            Space::Pc(_) => 8,
        };
        size.saturating_sub(offset)
    }
}

/// Where a byte of a lane's scratch is in its wave's.
pub(super) fn interleaved(offset: usize, lane: usize, lanes: usize) -> usize {
    (offset / 4 * lanes + lane) * 4 + offset % 4
}

pub(super) fn vector(dispatch: &Dispatch, file: RegFile, index: u32) -> Vreg {
    (if file == RegFile::Agpr { first_agpr(dispatch) } else { Vreg::V0 }) + index
}

pub(super) fn scalar(file: RegFile, index: u32) -> Option<Sreg> {
    Sreg::of(Reg::new(file, index, 1).ok()?)
}

impl WaveView<'_> {
    pub(super) fn wave(&self) -> &Wave {
        &self.resident.waves[self.index]
    }

    fn track(&self) -> &Track {
        &self.resident.tracks[self.index]
    }

    pub fn state(&self) -> WaveState {
        match self.wave().status {
            _ if !self.has_started => WaveState::NotStarted,
            Status::Running | Status::Sleeping => WaveState::Ready,
            Status::Waiting(_) => WaveState::AtBarrier,
            Status::Ended => WaveState::Ended,
        }
    }

    /// The instruction that it runs next, or that it waits or ended at.
    pub fn pc(&self) -> u64 {
        let wave = self.wave();
        if matches!(wave.status, Status::Waiting(_) | Status::Ended) { wave.previous_pc } else { wave.pc }
    }

    /// The instruction at `pc`, with true register numbers.
    pub fn inst(&self) -> Option<Inst> {
        self.code.decode(self.pc(), self.wave().mode).ok()
    }

    /// How many instructions it has run.
    pub fn steps(&self) -> u64 {
        self.wave().steps
    }

    /// The time after its last instruction, or 0 if it has run none.
    pub fn idle_since(&self) -> u64 {
        self.track().idle_since
    }

    pub fn exec(&self) -> u64 {
        self.wave().exec()
    }

    /// Outermost first.
    pub fn calls(&self) -> &[Call] {
        &self.track().calls
    }

    /// The barrier that it waits at, and how far that is from completing.
    pub fn barrier(&self) -> Option<String> {
        let Status::Waiting(kind) = self.wave().status else { return None };
        let cluster = &self.resident.cluster;
        let has_completed = cluster.groups[self.wave().group].barriers.clone().passes(self.wave(), kind);
        Some(if has_completed {
            "a barrier that has completed".into()
        } else {
            cluster.describe_barrier(self.wave(), kind)
        })
    }

    /// One register of one lane. What does not exist is zero.
    pub fn dword(&self, file: RegFile, index: u32, lane: usize) -> u32 {
        let wave = self.wave();
        match file {
            RegFile::Vgpr | RegFile::Agpr => wave.lane(vector(self.dispatch, file, index), lane),
            RegFile::Mode => wave.mode.0,
            RegFile::Vccz => (wave.mask(Sreg::VCC) == 0).into(),
            RegFile::Execz => (wave.exec() == 0).into(),
            _ => scalar(file, index).map_or(0, |place| wave[place]),
        }
    }

    /// Counter after counter, oldest first.
    pub fn pending(&self) -> Vec<Pending> {
        let entries = self.track().ledger.entries(self.dispatch.target, super::execute::is_expert(self.wave()));
        let decoded = entries.into_iter().filter_map(|(counter, issue, wait)| {
            let inst = self.code.decode(issue.address, issue.mode).ok()?;
            Some(Pending { counter, address: issue.address, inst, wait })
        });
        decoded.collect()
    }
}
