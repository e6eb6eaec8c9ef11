//! Finds members for the groups of a pipeline, and an order that has them in turn.
//!
//! Since other instructions may fall anywhere, such an order exists exactly if no member of a group is an ancestor of
//! a member of an earlier one. `bounds` refutes a pipeline by counting, and `search` tries the choices.

mod bounds;
mod search;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use self::bounds::Demand;
pub(super) use self::search::search;
use super::graph::{Graph, Node, Nodes};
use super::pipeline::Pipeline;

/// The members of each group.
pub(super) type Assignment = Vec<Vec<Node>>;

pub(super) enum Solution {
    Found(Assignment),
    /// Without an obstacle, it is the rules that admit too few.
    Impossible(Option<Obstacle>),
    OutOfBudget,
}

/// `ancestor` must come before `descendant`, though the request wants it in a later group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Obstacle {
    pub ancestor: Node,
    pub descendant: Node,
    /// The groups that they were wanted for.
    pub later: usize,
    pub earlier: usize,
}

/// `asked` counts only for a pipeline with rules. Without, what remains for a group follows from the choices.
pub(super) fn solve(pipeline: &Pipeline<'_, '_>, asked: &[usize], budget: &mut u64) -> Solution {
    match Demand::new(pipeline, asked).refute() {
        Some(obstacle) => Solution::Impossible(Some(obstacle)),
        None => search(pipeline, asked, &pipeline.region.graph.ancestors, budget),
    }
}

/// A graph with more edges, which keep the groups of some pipelines in turn.
pub(super) struct Ordered {
    /// After those of the graph, a node stands between each two groups.
    predecessors: Vec<Vec<Node>>,
    size: usize,
}

impl Ordered {
    pub fn new<'s>(graph: &Graph<'_>, assignments: impl Iterator<Item = &'s Assignment>) -> Self {
        let mut predecessors: Vec<Vec<_>> = (0..graph.len()).map(|node| graph.predecessors(node).collect()).collect();
        for assignment in assignments {
            let groups: Vec<_> = assignment.iter().filter(|members| !members.is_empty()).collect();
            for [earlier, later] in groups.array_windows() {
                let between = predecessors.len();
                predecessors.push(earlier.to_vec());
                later.iter().for_each(|&node| predecessors[node].push(between));
            }
        }
        Self { predecessors, size: graph.len() }
    }

    /// Every node after its predecessors, and otherwise by rank.
    fn sorted(&self, rank: impl Fn(Node) -> usize) -> Vec<Node> {
        let mut successors = vec![Vec::new(); self.predecessors.len()];
        for (node, earlier) in self.predecessors.iter().enumerate() {
            earlier.iter().for_each(|&from| successors[from].push(node));
        }
        let entry = |node| Reverse(((node < self.size).then(|| rank(node)), node));
        let mut waits: Vec<_> = self.predecessors.iter().map(Vec::len).collect();
        let mut ready: BinaryHeap<_> = (0..waits.len()).filter(|&node| waits[node] == 0).map(entry).collect();
        let mut order = Vec::new();
        while let Some(Reverse((_, node))) = ready.pop() {
            order.push(node);
            for &next in &successors[node] {
                waits[next] -= 1;
                ready.extend((waits[next] == 0).then(|| entry(next)));
            }
        }
        order
    }

    /// It stays close to the order that has these positions.
    pub fn order(&self, positions: &[usize]) -> Vec<Node> {
        self.sorted(|node| positions[node]).into_iter().filter(|&node| node < self.size).collect()
    }

    pub fn ancestors(&self) -> Vec<Nodes> {
        let mut all = vec![Nodes::new(); self.predecessors.len()];
        for node in self.sorted(|node| node) {
            let mut own = Nodes::with_capacity(self.size);
            for &from in &self.predecessors[node] {
                own.union_with(&all[from]);
                own.extend((from < self.size).then_some(from));
            }
            all[node] = own;
        }
        all.truncate(self.size);
        all
    }
}

/// The ancestors of each node if nothing may move.
pub(super) fn frozen(order: &[Node]) -> Vec<Nodes> {
    let (mut all, mut passed) = (vec![Nodes::new(); order.len()], Nodes::with_capacity(order.len()));
    for &node in order {
        all[node] = passed.clone();
        passed.insert(node);
    }
    all
}
