//! All of a run's state but global memory. A clone shares each cluster until one of its waves runs.

use std::rc::Rc;

use super::WaveId;
use super::code::Block;
use super::order::Order;
use super::weight::{Scale, Weight};
use crate::check::ledger::Ledger;
use crate::launch::loaded::Loaded;
use crate::machine::{Cluster, Dispatch, Phase, Wave, start};

/// A call that has not returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub address: u64,
    pub return_address: u64,
    /// The caller's s32 and s33, by which it finds its variables.
    pub stack_pointers: [u32; 2],
}

/// What is kept of a wave beyond its registers.
#[derive(Clone, Default)]
pub(super) struct Track {
    /// The block that it is in the middle of, and its next instruction there.
    pub cursor: Option<(Rc<Block>, usize)>,
    /// The phase of a barrier that has let it go, until it runs again.
    pub passed: Option<Phase>,
    /// Outermost first.
    pub calls: Vec<Call>,
    pub ledger: Ledger,
    /// The time after its last instruction.
    pub idle_since: u64,
}

#[derive(Clone)]
pub(super) struct Resident {
    pub cluster: Cluster,
    pub waves: Vec<Wave>,
    pub tracks: Vec<Track>,
    pub has_run: bool,
    weight: Weight,
}

impl Resident {
    pub fn new(Loaded { dispatch, memory, .. }: &Loaded<'_>, number: u64, scale: &Scale) -> Self {
        let cluster = Cluster::new(dispatch, number);
        let waves = start::waves(dispatch, memory, &cluster);
        Self { cluster, tracks: vec![Track::default(); waves.len()], waves, has_run: false, weight: scale.weigh(0) }
    }

    pub fn has_ended(&self) -> bool {
        self.cluster.barrier.members == 0
    }

    fn bytes(&self) -> usize {
        let waves = self.waves.iter().map(|wave| size_of::<(Wave, Track)>() + size_of_val(&wave.rows[..]));
        let calls = self.tracks.iter().map(|track| size_of_val(&track.calls[..]));
        let lds = self.cluster.groups.iter().map(|group| group.lds.len());
        waves.chain(calls).chain(lds).chain(self.cluster.scratch.iter().map(Vec::len)).sum()
    }
}

/// A wave's place among the residents.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Seat {
    pub resident: usize,
    pub wave: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    Wave(Seat),
    Finished,
    /// Each wave of this resident has ended, or waits at a barrier.
    Deadlock(usize),
    /// All waves poll, and none can end another's loop.
    EndlessWait,
}

#[derive(Clone)]
pub(super) struct World {
    /// Instructions run, by all waves together.
    pub time: u64,
    /// Oldest first.
    pub residents: Vec<Rc<Resident>>,
    /// The cluster that ended last, so that what it left can still be seen.
    pub retired: Option<Rc<Resident>>,
    /// How many clusters have been taken in.
    pub admitted: u64,
    /// The wave that ran the last instruction.
    pub last: WaveId,
    pub order: Order,
    pub next: Next,
}

impl World {
    pub fn seat(&self, dispatch: &Dispatch, wave: WaveId) -> Option<Seat> {
        let (number, wave) = split(dispatch, wave);
        let resident = self.residents.binary_search_by_key(&number, |resident| resident.cluster.number).ok()?;
        Some(Seat { resident, wave })
    }

    pub fn wave_id(&self, seat: Seat) -> WaveId {
        let resident = &self.residents[seat.resident];
        resident.cluster.number * resident.waves.len() as u64 + seat.wave as u64
    }

    pub fn resident_mut(&mut self, index: usize) -> &mut Resident {
        Rc::make_mut(&mut self.residents[index])
    }

    /// Brings the scale up to date, and tells what the residents weigh.
    pub fn weigh(&mut self, scale: &Scale) -> usize {
        for resident in self.residents.iter_mut().chain(&mut self.retired).filter_map(Rc::get_mut) {
            resident.weight = scale.weigh(resident.bytes());
        }
        self.residents.iter().map(|resident| resident.weight.bytes).sum()
    }
}

/// A wave's cluster, and its place there.
pub(super) fn split(dispatch: &Dispatch, wave: WaveId) -> (u64, usize) {
    let waves = (dispatch.groups_per_cluster() * dispatch.waves_per_group()) as u64;
    (wave / waves, (wave % waves) as usize)
}
