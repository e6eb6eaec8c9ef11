//! The one interface through which traces and checkers watch a run. An observed run uses one thread.

use wavetank_isa::{Inst, Role};

use crate::machine::{Cluster, Phase, Wave};
use crate::ops::{Op, Transpose};
use crate::{Memory, Place};

pub(crate) trait Observer {
    /// A cluster becomes resident. Its waves come workgroup after workgroup.
    fn start(&mut self, _cluster: &Cluster, _waves: &[Wave]) {}

    /// A wave's turn begins. If it waited at a barrier, `passed` is the phase that let it go on.
    fn resume(&mut self, _cluster: &Cluster, _wave: &Wave, _passed: Option<Phase>) {}

    /// Instructions with these `Step::id`s are about to run, which work on the wave alone. True means that the observer
    /// has dealt with all of them, and is not to be shown each.
    fn settle(&mut self, _ids: std::ops::Range<usize>, _wave: &Wave) -> bool {
        false
    }

    fn before(&mut self, _step: &Step<'_>) {}

    /// Not called for an instruction that stops the run.
    fn after(&mut self, _step: &Step<'_>) {}

    /// All waves of a cluster have ended.
    fn end(&mut self, _cluster: &Cluster) {}
}

impl Observer for [&mut dyn Observer; 2] {
    fn start(&mut self, cluster: &Cluster, waves: &[Wave]) {
        self.iter_mut().for_each(|observer| observer.start(cluster, waves));
    }

    fn resume(&mut self, cluster: &Cluster, wave: &Wave, passed: Option<Phase>) {
        self.iter_mut().for_each(|observer| observer.resume(cluster, wave, passed));
    }

    fn before(&mut self, step: &Step<'_>) {
        self.iter_mut().for_each(|observer| observer.before(step));
    }

    fn after(&mut self, step: &Step<'_>) {
        self.iter_mut().for_each(|observer| observer.after(step));
    }

    fn end(&mut self, cluster: &Cluster) {
        self.iter_mut().for_each(|observer| observer.end(cluster));
    }
}

/// One instruction of one wave.
pub(crate) struct Step<'a> {
    /// Numbers the lowered instructions from 0, in the order in which they first run. An address may have several.
    pub id: usize,
    pub address: u64,
    /// Its VGPR operands are in their true banks.
    pub inst: &'a Inst,
    pub op: &'a Op,
    pub wave: &'a Wave,
    pub cluster: &'a Cluster,
    /// What the instruction did to memory, in order. Empty before it runs.
    pub accesses: &'a [Access],
    /// The barrier that the instruction signalled. None before it runs.
    pub signalled: Option<Phase>,
}

impl Step<'_> {
    pub fn place(&self) -> Place {
        let (group, wave) = (self.cluster.groups[self.wave.group].id, self.wave.index as u32);
        Place { address: self.address, instruction: Some(self.inst.to_string()), group, wave }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    /// The LDS of this workgroup of the cluster.
    Lds {
        group: usize,
    },
    /// The scratch of this wave of the cluster, in which lanes interleave by dword.
    Scratch {
        wave: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Load,
    Store { changed: bool },
    Atomic { changed: bool },
}

/// Whether an access touched memory. One that did not reads zero and writes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Inside,
    /// Masked as the hardware intends: by a descriptor's range check, or because a copy has nowhere to go.
    Dropped,
    /// Beyond the LDS bytes that the workgroup has.
    OutsideLds,
    /// The end of a scalar load that starts inside a region. Its bytes count as never written.
    PastEnd,
}

/// Where an access's bytes go to, or come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Peer {
    /// An operand, byte for byte. A load of less than a register fills the rest with zeros or its sign, unless it
    /// keeps the other half.
    Operand(Role),
    /// The other accesses of the instruction that have the same lane and position.
    Copy,
    /// The destination of other lanes, element by element.
    Transposed(Transpose),
    /// All of the lane's data operands, by way of an atomic operation or a format.
    Computed,
}

/// Consecutive bytes that an instruction touched, or would have. Neighbouring lanes that all touch the same bytes, or
/// each the next ones, may share an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub kind: AccessKind,
    pub space: Space,
    pub address: u64,
    /// Of all its lanes together.
    pub len: u16,
    pub reach: Reach,
    /// The first lane. None for an access that the wave makes as a whole.
    pub lane: Option<u8>,
    pub lane_count: u8,
    /// What one lane touches, at most `MAX_BYTES`. More comes as several accesses.
    pub lane_len: u8,
    pub peer: Peer,
    /// The first byte's offset in each lane's peer.
    pub position: u32,
}

impl Access {
    pub const MAX_BYTES: usize = 16;

    /// Whether all its lanes have one address.
    pub fn is_uniform(&self) -> bool {
        self.len == self.lane_len.into()
    }

    /// The part that each lane made.
    pub fn by_lane(&self) -> impl Iterator<Item = Self> {
        let stride = if self.is_uniform() { 0 } else { self.lane_len.into() };
        (0..self.lane_count).map(move |index| Self {
            address: self.address.wrapping_add(u64::from(index) * stride),
            len: self.lane_len.into(),
            lane: self.lane.map(|first| first + index),
            lane_count: 1,
            ..*self
        })
    }

    /// The part of the first lane that reaches an address.
    pub fn lane_at(&self, address: u64) -> Self {
        self.by_lane().find(|part| part.address + u64::from(part.len) > address).unwrap_or(*self)
    }

    /// As in `LDS+0x40`.
    pub fn describe_place(&self, memory: &Memory<'_>) -> String {
        let address = self.address;
        match (self.space, memory.region_from(address)) {
            (Space::Lds { .. }, _) => format!("LDS+{address:#x}"),
            (Space::Scratch { .. }, _) => format!("scratch+{address:#x}"),
            (Space::Global, Some(region)) => format!("{}+{:#x}", region.name(), address - region.address()),
            (Space::Global, None) => format!("{address:#x}"),
        }
    }

    /// The lanes that made some accesses, unless the wave made them as a whole.
    pub fn lanes<'a>(accesses: impl Iterator<Item = &'a Self>) -> Option<u64> {
        let lanes = |access: &Self| Some(u64::MAX >> (64 - access.lane_count) << access.lane?);
        accesses.filter_map(lanes).reduce(|all, lanes| all | lanes)
    }
}
