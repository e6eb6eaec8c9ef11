//! Findings that say where a wave stopped, and why no wave can go on.

use super::{Cluster, Status, Wave};
use crate::finding::Stop;
use crate::lower::Program;
use crate::{Finding, Kind, Place};

impl Program<'_> {
    /// A finding at the instruction that the wave would run next.
    #[cold]
    pub fn finding(&self, stop: Stop, wave: &Wave, cluster: &Cluster) -> Box<Finding> {
        let mut finding = stop.at(self.place(wave.pc, wave, cluster));
        if finding.place.instruction.is_none() && wave.steps > 0 {
            finding.related.push(("the wave came from here".to_owned(), self.place(wave.previous_pc, wave, cluster)));
        }
        finding
    }

    fn place(&self, address: u64, wave: &Wave, cluster: &Cluster) -> Place {
        let instruction = self.decode(address, wave.mode).ok().map(|inst| inst.to_string());
        Place { address, instruction, group: cluster.groups[wave.group].id, wave: wave.index as u32 }
    }

    /// Every wave of the cluster has ended or waits at a barrier, and one waits. Only they could signal it.
    #[cold]
    pub fn deadlock(&self, cluster: &Cluster, waves: &[Wave]) -> Box<Finding> {
        let mut waiting: Vec<_> = (waves.iter())
            .filter_map(|wave| match wave.status {
                Status::Waiting(kind) => {
                    Some((cluster.describe_barrier(wave, kind), self.place(wave.previous_pc, wave, cluster)))
                }
                _ => None,
            })
            .collect();
        waiting.sort_by_key(|(_, place)| (place.address, place.group, place.wave));
        waiting.dedup_by_key(|(_, place)| place.address);
        let (barrier, place) = waiting.remove(0);
        let mut finding = Stop::new(Kind::Deadlock, format!("no wave is left to signal {barrier}")).at(place);
        let others = waiting.into_iter().map(|(barrier, place)| (format!("another wave waits at {barrier}"), place));
        finding.related.extend(others);
        finding
    }

    /// All waves that can run poll. The cluster is the oldest, and `started` counts all that have been taken in.
    #[cold]
    pub fn endless_wait(&self, cluster: &Cluster, waves: &[Wave], started: u64) -> Box<Finding> {
        let polling = waves.iter().find(|wave| matches!(wave.status, Status::Running | Status::Sleeping));
        let mut stop = Stop::new(
            Kind::Limit,
            "the wave would run past any step limit: its loop changes nothing, and no other wave can end it",
        );
        if started < self.dispatch.cluster_count() {
            stop = stop.with_help("not all workgroups fit at once; one that waits for a later one hangs a GPU too");
        }
        self.finding(stop, polling.unwrap_or(&waves[0]), cluster)
    }
}
