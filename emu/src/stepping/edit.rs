//! What the user does to a run. Each edit is kept with its time, and is made again whenever a replay comes by.

use wavetank_isa::RegFile;

use super::view::{interleaved, scalar, vector};
use super::world::{Next, Resident};
use super::{Location, Space, Span, Stepper, WaveId, WaveState};
use crate::machine::Sreg;

pub(super) enum Edit {
    Write(Location, Vec<u8>),
    /// The wave runs next, out of turn.
    PutFirst(WaveId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("it does not exist")]
    Missing,
    #[error("it cannot be written")]
    ReadOnly,
    #[error("its workgroup is not running")]
    NotResident,
}

impl Stepper<'_> {
    /// Makes all of the writes or none. What was known of the future is forgotten.
    pub fn write(&mut self, writes: Vec<(Location, Vec<u8>)>) -> Result<(), EditError> {
        writes.iter().try_for_each(|(location, bytes)| self.check_write(*location, bytes.len()))?;
        self.record(writes.into_iter().map(|(location, bytes)| Edit::Write(location, bytes)).collect());
        Ok(())
    }

    /// Lets a wave run next if it can, and so departs from the order that a run has.
    pub fn put_first(&mut self, wave: WaveId) {
        let Some(seat) = self.world.seat(self.dispatch(), wave) else { return };
        let mut trial = self.world.clone();
        trial.put_first(seat);
        if matches!(self.world.next, Next::Wave(_)) && trial.next != self.world.next {
            self.record(vec![Edit::PutFirst(wave)]);
        }
    }

    /// When the user last wrote to any of these bytes, up to now.
    pub fn last_edit(&self, span: Span) -> Option<u64> {
        let writes_it = |edit: &Edit| match edit {
            Edit::Write(location, bytes) => location.span(bytes.len() as u64).overlap(span).is_some(),
            Edit::PutFirst(_) => false,
        };
        self.edits.iter().rfind(|(time, edit)| *time <= self.time() && writes_it(edit)).map(|(time, _)| *time)
    }

    fn check_write(&self, Location { space, offset }: Location, len: usize) -> Result<(), EditError> {
        let owner = self.owner(space);
        let is_halted = |wave| self.wave(wave).is_some_and(|view| view.state() != WaveState::Ready);
        match space {
            _ if self.room_at(Location { space, offset }) < len as u64 => Err(EditError::Missing),
            _ if owner.is_some_and(|wave| self.world.seat(self.dispatch(), wave).is_none()) => {
                Err(EditError::NotResident)
            }
            Space::Global if self.region_at(offset).is_some_and(|region| region.is_executable()) => {
                Err(EditError::ReadOnly)
            }
            Space::Registers(_, RegFile::Null | RegFile::Vccz | RegFile::Execz, _) => Err(EditError::ReadOnly),
            Space::Pc(wave) if is_halted(wave) => Err(EditError::ReadOnly),
            _ => Ok(()),
        }
    }

    fn record(&mut self, edits: Vec<Edit>) {
        let now = self.time();
        self.edits.retain(|(time, _)| *time <= now);
        self.findings.retain(|(time, _)| *time < now);
        self.checking.take_if(|checking| checking.time > now);
        for edit in edits {
            self.apply(&edit);
            self.edits.push((now, edit));
        }
        self.history.forget_from(now);
        self.take_snapshot();
    }

    /// Makes the edits that belong to the present.
    #[cold]
    pub(super) fn replay_edits(&mut self) {
        let (edits, now) = (std::mem::take(&mut self.edits), self.time());
        edits.iter().filter(|(time, _)| *time == now).for_each(|(_, edit)| self.apply(edit));
        self.edits = edits;
    }

    fn apply(&mut self, edit: &Edit) {
        match edit {
            Edit::Write(location, bytes) => self.store(*location, bytes),
            Edit::PutFirst(wave) => {
                self.world.put_first(self.world.seat(self.dispatch(), *wave).expect("it was checked"))
            }
        }
        self.preview.take();
        self.world.disturb(self.loaded, &self.scale);
    }

    fn store(&mut self, Location { space, offset }: Location, bytes: &[u8]) {
        let (dispatch, lanes) = (self.dispatch(), self.lanes());
        let Some(owner) = self.owner(space) else {
            let place = self.region_at(offset).and_then(|region| region.get(offset, bytes.len()));
            place.inspect(|place| place.write(bytes));
            return self.pages.touch(offset, bytes.len());
        };
        let seat = self.world.seat(dispatch, owner).expect("it was checked");
        let Resident { cluster, waves, tracks, .. } = self.world.resident_mut(seat.resident);
        let wave = &mut waves[seat.wave];
        for (at, &byte) in (offset as usize..).zip(bytes) {
            let (index, within) = (at as u32 / 4, at % 4);
            match space {
                Space::Lds(_) => cluster.groups[wave.group].lds[at] = byte,
                Space::Private(_, lane) => {
                    let (scratch, at) = (&mut cluster.scratch[seat.wave], interleaved(at, lane, lanes));
                    scratch.resize(scratch.len().max((at + 1).next_multiple_of(4 * lanes)), 0);
                    scratch[at] = byte;
                }
                Space::Registers(_, RegFile::Mode, _) => bytemuck::bytes_of_mut(&mut wave.mode.0)[within] = byte,
                Space::Registers(_, file, lane) if file.is_vector() => {
                    let register = vector(dispatch, file, index);
                    wave.reserve(register + 1);
                    bytemuck::bytes_of_mut(&mut wave[register][lane])[within] = byte;
                }
                Space::Registers(_, file, _) => {
                    bytemuck::bytes_of_mut(&mut wave[scalar(file, index).expect("it was checked")])[within] = byte;
                }
                Space::Global | Space::Pc(_) => bytemuck::bytes_of_mut(&mut wave.pc)[at] = byte,
            }
        }
        wave[Sreg::SCC] = wave.scc().into();
        // Its block was lowered for the old address and MODE.
        if matches!(space, Space::Pc(_) | Space::Registers(_, RegFile::Mode, _)) {
            (wave.pc, tracks[seat.wave].cursor) = (wave.pc & !3, None);
        }
    }
}
