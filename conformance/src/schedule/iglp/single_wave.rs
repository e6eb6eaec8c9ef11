//! Strategy 1, for a GEMM with one wave on each SIMD: LDS reads first, then each LDS write beside the loads that
//! refill its registers, with matrix instructions between.

use std::collections::{HashMap, HashSet};

use super::Subject;
use crate::schedule::class::Classes;
use crate::schedule::graph::{Graph, Node};
use crate::schedule::pipeline::Group;
use crate::schedule::rules::{Rule, is_permute};

/// Counts of LDS writes. Each is a part of the one before.
#[derive(Default)]
struct Writes {
    all: usize,
    permuted: usize,
    /// In pairs, whose data comes from the same loads.
    sharing: usize,
}

impl Writes {
    fn count(subject: Subject<'_, '_>) -> Self {
        let Some(graph) = subject.measured.map(|region| region.graph) else { return Self::default() };
        let all: Vec<_> = graph.nodes(|unit| unit.is(Classes::DS_WRITE) && !unit.is(Classes::DS_READ)).collect();
        let permuted: Vec<_> = all.iter().copied().filter(|&write| permutes(graph, write).next().is_some()).collect();
        Self { all: all.len(), permuted: permuted.len(), sharing: 2 * pairs(graph, &permuted) }
    }
}

fn permutes(graph: &Graph<'_>, write: Node) -> impl Iterator<Item = Node> {
    graph.predecessors(write).rev().filter(|&node| is_permute(graph.units[node]))
}

/// A write pairs up with an earlier one if all the loads that overwrite its permutes' sources have been seen.
fn pairs(graph: &Graph<'_>, writes: &[Node]) -> usize {
    let (mut owners, mut paired) = (HashMap::new(), HashSet::new());
    for &write in writes {
        let successors = permutes(graph, write).flat_map(|permute| graph.successors(permute));
        let loads: Vec<_> = successors.filter(|&node| graph.units[node].is(Classes::VMEM_READ)).collect();
        let partners: Option<Vec<Node>> =
            loads.iter().map(|load| owners.get(load).copied().filter(|owner| !paired.contains(owner))).collect();
        match partners.as_deref() {
            Some(&[.., partner]) => paired.extend([partner, write]),
            _ => owners.extend(loads.into_iter().map(|load| (load, write))),
        }
    }
    paired.len() / 2
}

pub(super) fn valu_groups(subject: Subject<'_, '_>) -> Option<Vec<Group>> {
    let pair = [Group::new(Classes::MATRIX, 1, &[]), Group::new(Classes::VALU, 2, &[])];
    let groups = pair.into_iter().cycle().take(2 * subject.region.matrices.len());
    (Writes::count(subject).permuted > 0).then(|| groups.collect())
}

pub(super) fn memory_groups(subject: Subject<'_, '_>) -> Vec<Group> {
    let (writes, reads) =
        (Writes::count(subject), subject.region.graph.nodes(|unit| unit.is(Classes::DS_READ)).count());
    let matrix = || Group::new(Classes::MATRIX, 1, &[]);
    let permutes = || Group::new(Classes::VALU, 4, &[Rule::IsPermForDSW]);
    let their_write = || Group::new(Classes::DS_WRITE, 1, &[Rule::IsSuccOfPrevGroup]);
    let refill = |back| Group::new(Classes::VMEM_READ, 4, &[Rule::SharesPredWithPrevNthGroup(back), Rule::VMEMSize]);

    let mut groups = vec![Group::new(Classes::DS_READ, 4, &[Rule::EnablesInitialMFMA]), matrix()];
    for _ in 4..reads {
        groups.extend([Group::new(Classes::DS_READ, 1, &[]), matrix()]);
    }
    for _ in writes.sharing..writes.permuted {
        groups.extend([permutes(), their_write(), refill(1), matrix(), refill(3), matrix()]);
    }
    for _ in writes.permuted..writes.all {
        let loads = Group::new(Classes::VMEM_READ, 4, &[Rule::VMEMSize]);
        groups.extend([Group::new(Classes::DS_WRITE, 1, &[]), loads, matrix()]);
    }
    for _ in 0..writes.sharing {
        groups.extend([permutes(), their_write(), matrix(), permutes(), their_write(), matrix()]);
        groups.extend([refill(2), matrix(), refill(4), matrix()]);
    }
    groups
}
