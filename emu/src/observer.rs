//! The one interface through which traces and checkers watch a run. An observed run uses one thread.

use wavetank_isa::Inst;

use crate::machine::{Cluster, Wave};

pub(crate) trait Observer {
    fn before(&mut self, _step: &Step<'_>) {}

    /// Not called for an instruction that stops the run.
    fn after(&mut self, _step: &Step<'_>) {}
}

/// One instruction of one wave.
pub(crate) struct Step<'a> {
    pub address: u64,
    /// Its VGPR operands are in their true banks.
    pub inst: &'a Inst,
    pub wave: &'a Wave,
    pub cluster: &'a Cluster,
    /// What the instruction did to memory, in order. Empty before it runs.
    pub accesses: &'a [Access],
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
    Store,
    Atomic,
}

/// Consecutive bytes that an instruction touched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub kind: AccessKind,
    pub space: Space,
    pub address: u64,
    /// What they hold afterwards.
    pub bytes: Vec<u8>,
    /// None for an access that the wave makes as a whole.
    pub lane: Option<usize>,
}
