//! Workgroup, named and cluster barriers, as the CDNA5 guide's section 5.6 describes them.
//! The `s_barrier` of older targets is a signal and a wait on the workgroup's.

use super::{Cluster, Wave};

pub(crate) const MAX_NAMED_BARRIERS: usize = 16;

/// The barriers that a wave can wait at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BarrierKind {
    Workgroup,
    /// Whichever the wave has joined.
    Named,
    Cluster,
}

/// One of the barriers that a workgroup can signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BarrierId {
    Workgroup,
    Cluster,
    /// By its index, which is its number less one.
    Named(usize),
}

/// The time from one completion of a barrier to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Phase {
    pub barrier: BarrierId,
    /// How often the barrier had completed before.
    pub number: u64,
}

/// Hardware counts signals, and does not know who sent them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Barrier {
    pub members: u32,
    pub signals: u32,
    pub completions: u64,
}

impl Barrier {
    pub fn new(members: usize) -> Self {
        Self { members: members as u32, ..Self::default() }
    }

    /// Starts the next phase if every member has signalled.
    fn completes(&mut self) -> bool {
        let complete = self.members > 0 && self.signals >= self.members;
        if complete {
            (self.signals, self.completions) = (0, self.completions + 1);
        }
        complete
    }
}

/// The barriers of one workgroup. A set of waves is a bit for each.
#[derive(Clone, Debug)]
pub(crate) struct GroupBarriers {
    pub workgroup: Barrier,
    /// Barrier 1 comes first.
    pub named: [Barrier; MAX_NAMED_BARRIERS],
    joined: [u32; MAX_NAMED_BARRIERS],
    /// By kind, the waves that have been told of a completion and have not waited for it yet.
    told: [u32; 3],
}

impl GroupBarriers {
    pub fn new(waves: usize) -> Self {
        Self { workgroup: Barrier::new(waves), named: Default::default(), joined: Default::default(), told: [0; 3] }
    }

    /// The index in `named` of the barrier that a wave has joined.
    pub fn joined_by(&self, wave: &Wave) -> Option<usize> {
        self.joined.iter().position(|waves| waves >> wave.index & 1 != 0)
    }

    pub fn join(&mut self, wave: &Wave, named: Option<usize>) {
        for (index, waves) in self.joined.iter_mut().enumerate() {
            *waves = *waves & !(1 << wave.index) | u32::from(Some(index) == named) << wave.index;
        }
    }

    #[inline(always)]
    pub fn signal_workgroup(&mut self) {
        self.workgroup.signals = self.workgroup.signals.saturating_add(1);
        self.settle_workgroup();
    }

    pub fn settle_workgroup(&mut self) {
        if self.workgroup.completes() {
            self.told[BarrierKind::Workgroup as usize] = u32::MAX;
        }
    }

    pub fn settle_named(&mut self, named: usize) {
        if self.named[named].completes() {
            self.told[BarrierKind::Named as usize] |= self.joined[named];
        }
    }

    /// Lets a waiting wave through if the barrier has completed.
    pub fn passes(&mut self, wave: &Wave, kind: BarrierKind) -> bool {
        let told = &mut self.told[kind as usize];
        let passes = *told >> wave.index & 1 != 0;
        *told &= !(1 << wave.index);
        passes
    }
}

impl Cluster {
    /// The phase that completed last, of the barrier that a wave waits at.
    pub fn completed_phase(&self, wave: &Wave, kind: BarrierKind) -> Phase {
        let (barrier, state) = self.awaited(wave, kind);
        Phase { barrier, number: state.completions.saturating_sub(1) }
    }

    fn awaited(&self, wave: &Wave, kind: BarrierKind) -> (BarrierId, Barrier) {
        let barriers = &self.groups[wave.group].barriers;
        match (kind, barriers.joined_by(wave)) {
            (BarrierKind::Named, Some(named)) => (BarrierId::Named(named), barriers.named[named]),
            (BarrierKind::Cluster, _) => (BarrierId::Cluster, self.barrier),
            _ => (BarrierId::Workgroup, barriers.workgroup),
        }
    }

    pub fn settle_barrier(&mut self) {
        if self.barrier.completes() {
            for group in &mut self.groups {
                group.barriers.told[BarrierKind::Cluster as usize] = u32::MAX;
            }
        }
    }

    /// A wave that has ended no longer holds up its workgroup, nor a workgroup that has ended its cluster.
    pub fn retire(&mut self, wave: &Wave) {
        let barriers = &mut self.groups[wave.group].barriers;
        barriers.workgroup.members -= 1;
        barriers.settle_workgroup();
        if barriers.workgroup.members == 0 {
            self.barrier.members -= 1;
            self.settle_barrier();
        }
    }

    /// Says which barrier a wave waits at, and how far it is from completing.
    pub fn describe_barrier(&self, wave: &Wave, kind: BarrierKind) -> String {
        let (id, barrier) = self.awaited(wave, kind);
        let name = match id {
            BarrierId::Named(named) => format!("named barrier {}", named + 1),
            BarrierId::Cluster => "the cluster barrier".to_owned(),
            BarrierId::Workgroup => "the workgroup barrier".to_owned(),
        };
        format!("{name}, which has {} of its {} signals", barrier.signals, barrier.members)
    }
}
