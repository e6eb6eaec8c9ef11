//! State that a verifier gives a workgroup beyond what hardware would, and reads back when it has ended.

use std::collections::BTreeMap;

use super::{Cluster, Dispatch, Sreg, Status, Vreg, Wave, start};
use crate::observer::{Observer, Step};

const SGPRS: u8 = 106;
const VGPRS: u32 = 256;
/// Where a callee finds its work-item's ids, and its return address.
const ITEM_IDS: u32 = 31;
const RETURN_ADDRESS: Sreg = Sreg(30);

/// Of one workgroup.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// For each work-item, the SGPRs of its wave, by number.
    pub sgprs: Vec<BTreeMap<u32, u32>>,
    pub vgprs: Vec<BTreeMap<u32, u32>>,
    /// For each work-item, from address 0.
    pub scratch: Vec<Vec<u8>>,
    /// From address 0.
    pub lds: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Preset {
    pub state: State,
    /// An address at which a wave ends.
    pub exit: Option<u64>,
    /// Whether waves start as if a kernel had called them.
    pub is_called: bool,
}

impl Preset {
    pub(super) fn apply(&self, dispatch: &Dispatch, cluster: &mut Cluster, waves: &mut [Wave]) {
        for group in &mut cluster.groups {
            group.lds.iter_mut().zip(&self.state.lds).for_each(|(byte, given)| *byte = *given);
        }
        for (number, wave) in waves.iter_mut().enumerate() {
            wave.reserve(Vreg::V0 + VGPRS);
            if self.is_called {
                self.call(dispatch, wave, Dispatch::scratch_address(cluster.number, number));
            }
            let lanes = wave.lane_count();
            for (lane, item) in (0..lanes).zip(wave.index * lanes..) {
                for (&index, &value) in self.state.sgprs.get(item).into_iter().flatten() {
                    wave[Sreg(0) + index.min(SGPRS.into())] = value;
                }
                for (&index, &value) in self.state.vgprs.get(item).into_iter().flatten() {
                    wave[Vreg::V0 + index % VGPRS][lane] = value;
                }
                let (given, scratch) = (self.state.scratch.get(item), &mut cluster.scratch[number]);
                let given = given.map_or(&[][..], |bytes| &bytes[..bytes.len().min(dispatch.scratch_bytes as usize)]);
                scratch.resize(scratch.len().max(given.len().next_multiple_of(4) * lanes), 0);
                given.iter().enumerate().for_each(|(at, byte)| scratch[interleaved(at, lane, lanes)] = *byte);
            }
        }
    }

    /// Does what a kernel does before a call, by "Non-Kernel Functions" in LLVM's AMDGPUUsage.
    fn call(&self, dispatch: &Dispatch, wave: &mut Wave, scratch: u64) {
        let descriptor = start::scratch_descriptor(dispatch.target, scratch);
        wave.set_pair(Sreg(0), descriptor as u64);
        wave.set_pair(Sreg(2), (descriptor >> 64) as u64);
        wave.set_pair(RETURN_ADDRESS, self.exit.unwrap_or(0));
        wave.set_pair(Sreg::FLAT_SCRATCH, scratch);
        let lanes = wave.lane_count();
        for (lane, item) in (0..lanes).zip(wave.index * lanes..dispatch.items_per_group()) {
            let [x, y, z] = dispatch.item_id(item);
            wave[Vreg::V0 + ITEM_IDS][lane] = x | y << 10 | z << 20;
        }
    }
}

/// Lanes interleave by dword.
fn interleaved(address: usize, lane: usize, lanes: usize) -> usize {
    (address / 4 * lanes + lane) * 4 + address % 4
}

/// Keeps what the first workgroup leaves in the registers and bytes that its preset gave.
pub(crate) struct Capture {
    pub state: State,
    pub lanes: usize,
}

impl Observer for Capture {
    fn after(&mut self, Step { wave, cluster, .. }: &Step<'_>) {
        if wave.status != Status::Ended || cluster.number != 0 || wave.group != 0 {
            return;
        }
        let first = wave.index * self.lanes;
        for sgprs in self.state.sgprs.iter_mut().skip(first).take(self.lanes) {
            sgprs.iter_mut().for_each(|(&index, value)| *value = wave[Sreg(0) + index.min(SGPRS.into())]);
        }
        for (lane, vgprs) in self.state.vgprs.iter_mut().skip(first).take(self.lanes).enumerate() {
            vgprs.iter_mut().for_each(|(&index, value)| *value = wave.lane(Vreg::V0 + index % VGPRS, lane));
        }
    }

    fn end(&mut self, cluster: &Cluster) {
        if cluster.number != 0 {
            return;
        }
        self.state.lds.iter_mut().zip(&cluster.groups[0].lds[..]).for_each(|(byte, last)| *byte = *last);
        for (bytes, scratch) in self.state.scratch.chunks_mut(self.lanes).zip(&cluster.scratch) {
            for (lane, bytes) in bytes.iter_mut().enumerate() {
                let last = |at| scratch.get(interleaved(at, lane, self.lanes)).copied().unwrap_or(0);
                bytes.iter_mut().enumerate().for_each(|(at, byte)| *byte = last(at));
            }
        }
    }
}
