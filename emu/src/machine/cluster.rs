//! What the waves of a cluster share. A workgroup that is in no cluster is a cluster of one.

use super::Dispatch;
use super::barrier::{Barrier, GroupBarriers};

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
    pub lds: Vec<u8>,
    pub barriers: GroupBarriers,
}

impl Cluster {
    pub fn new(dispatch: &Dispatch, number: u64) -> Self {
        let (groups, waves) = (dispatch.groups_per_cluster(), dispatch.waves_per_group());
        let group = |index| Group {
            id: dispatch.group_id(number * groups as u64 + index as u64),
            lds: vec![0; dispatch.lds_bytes as usize],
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
