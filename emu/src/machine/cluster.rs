//! What the waves of a cluster share. A workgroup that is in no cluster is a cluster of one.

use std::ops::{Deref, DerefMut};

use bytemuck::Zeroable;

use super::barrier::{Barrier, GroupBarriers};
use super::{Dispatch, Row};

#[derive(Clone, Debug)]
pub(crate) struct Cluster {
    /// Its place in the order of dispatch.
    pub number: u64,
    /// With x varying fastest.
    pub groups: Vec<Group>,
    pub barrier: Barrier,
    /// For each wave, workgroup after workgroup, as much of its scratch as has been written.
    pub scratch: Vec<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// Its place in the grid, counted in workgroups.
    pub id: [u32; 3],
    pub lds: Lds,
    pub barriers: GroupBarriers,
}

/// Bytes that start at a cache line, so that a tile's vectors do too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Lds {
    rows: Vec<Row>,
    len: usize,
}

impl Lds {
    fn zeroed(len: usize) -> Self {
        Self { rows: vec![Row::zeroed(); len.div_ceil(size_of::<Row>())], len }
    }
}

impl Deref for Lds {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.rows)[..self.len]
    }
}

impl DerefMut for Lds {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.rows)[..self.len]
    }
}

impl Cluster {
    pub fn new(dispatch: &Dispatch, number: u64) -> Self {
        let (groups, waves) = (dispatch.groups_per_cluster(), dispatch.waves_per_group());
        let group = |index| Group {
            id: dispatch.group_id(number * groups as u64 + index as u64),
            lds: Lds::zeroed(dispatch.lds_bytes as usize),
            barriers: GroupBarriers::new(waves),
        };
        Self {
            number,
            groups: (0..groups).map(group).collect(),
            barrier: Barrier::new(groups),
            scratch: vec![Vec::new(); groups * waves],
        }
    }
}
