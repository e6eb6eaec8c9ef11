//! What the groups of a pipeline need at the least, and the proof by counting that they cannot have it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Obstacle;
use crate::schedule::graph::{Node, Nodes};
use crate::schedule::pipeline::Pipeline;

pub(super) struct Demand<'p> {
    pipeline: &'p Pipeline<'p, 'p>,
    /// For each group, whatever the others choose.
    least: Vec<usize>,
    /// For each pool, how many of its nodes the groups before each group need, and then all groups.
    before: Vec<Vec<usize>>,
}

/// The groups that a node can be in. Each end has the pool that sets it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Window {
    first: (usize, usize),
    end: (usize, usize),
    node: Node,
}

impl<'p> Demand<'p> {
    pub fn new(pipeline: &'p Pipeline<'_, '_>, asked: &[usize]) -> Self {
        let Pipeline { pools, pool_of, groups, .. } = pipeline;
        let mut left: Vec<_> = pools.iter().map(|pool| pool.count_ones(..)).collect();
        let shared: Vec<Vec<_>> =
            pools.iter().map(|a| pools.iter().map(|b| a.intersection_count(b)).collect()).collect();
        // How many more nodes of the second pool the groups of the first can take.
        let mut exposed = shared.clone();
        let take = |(group, &pool): (&crate::schedule::pipeline::Group, &usize)| {
            let least = group.size.min(left[pool]);
            for (left, exposed) in left.iter_mut().zip(&mut exposed[pool]) {
                let most = group.size.min(*exposed);
                (*left, *exposed) = (left.saturating_sub(most), *exposed - most);
            }
            least
        };
        let least = if pipeline.has_rules() { asked.to_vec() } else { groups.iter().zip(pool_of).map(take).collect() };
        let before = (0..pools.len()).map(|pool| {
            let within =
                |(&count, &own): (&usize, &usize)| if shared[own][pool] == shared[own][own] { count } else { 0 };
            let sums = least.iter().zip(pool_of).map(within).scan(0, |sum, count| {
                *sum += count;
                Some(*sum)
            });
            [0].into_iter().chain(sums).collect()
        });
        Self { pipeline, before: before.collect(), least }
    }

    /// How many nodes of a pool the groups from one on need.
    pub fn from(&self, group: usize, pool: usize) -> usize {
        self.before[pool][self.least.len()] - self.before[pool][group]
    }

    /// The first group from one on that needs a node of a pool.
    pub fn next_to_need(&self, group: usize, pool: usize) -> usize {
        let before = &self.before[pool];
        (before.partition_point(|&count| count <= before[group]) - 1).min(self.least.len() - 1)
    }

    /// A node's ancestors are lost to later groups, and its descendants to earlier ones. So each node fits only a
    /// window of groups, and those of a pool must have a different node for each of their places.
    pub fn refute(&self) -> Option<Obstacle> {
        let (graph, pools) = (self.pipeline.region.graph, &self.pipeline.pools);
        let mut descendants = vec![Nodes::with_capacity(graph.len()); graph.len()];
        for edge in graph.out_of.iter().rev().flatten() {
            let (earlier, later) = descendants.split_at_mut(edge.to);
            earlier[edge.from].union_with(&later[0]);
            earlier[edge.from].insert(edge.to);
        }
        let sizes: Vec<_> = pools.iter().map(|pool| pool.count_ones(..)).collect();
        let window = |node: Node| {
            let mut window = Window { first: (0, 0), end: (usize::MAX, 0), node };
            for (index, pool) in pools.iter().enumerate() {
                let spare = |relatives: &Nodes| sizes[index] - pool.intersection_count(relatives);
                let (for_later, for_earlier) = (spare(&graph.ancestors[node]), spare(&descendants[node]));
                let (before, all) = (&self.before[index], self.from(0, index));
                window.first = window.first.max((before[1..].partition_point(|&count| all - count > for_later), index));
                window.end = window.end.min((before.partition_point(|&count| count <= for_earlier), index));
            }
            window
        };
        let windows: Vec<_> = (0..graph.len()).map(window).collect();
        (0..pools.len()).find_map(|pool| {
            let (group, Window { first, end, node }) = self.first_unfilled(pool, &windows)?;
            if first.0 > group {
                let ancestor = pools[first.1].intersection(&graph.ancestors[node]).next_back()?;
                Some(Obstacle {
                    ancestor,
                    descendant: node,
                    earlier: group,
                    later: self.next_to_need(group + 1, first.1),
                })
            } else {
                let descendant = pools[end.1].intersection(&descendants[node]).next()?;
                let earlier = self.before[end.1].partition_point(|&count| count < self.before[end.1][group]);
                Some(Obstacle { ancestor: node, descendant, earlier: earlier.saturating_sub(1), later: group })
            }
        })
    }

    /// Gives each place the node whose window closes first. A group that stays short comes with a node that just missed.
    fn first_unfilled(&self, pool: usize, windows: &[Window]) -> Option<(usize, Window)> {
        let mut coming: Vec<_> = self.pipeline.pools[pool].ones().map(|node| windows[node]).collect();
        coming.sort_unstable_by_key(|&window| Reverse(window));
        let (mut open, mut missed) = (BinaryHeap::new(), None);
        for group in (0..self.least.len()).filter(|&group| self.pipeline.pool_of[group] == pool) {
            while let Some(window) = coming.pop_if(|window| window.first.0 <= group) {
                open.push(Reverse((window.end, window)));
            }
            let mut wanted = self.least[group];
            while wanted > 0 {
                match open.pop() {
                    Some(Reverse((end, _))) if end.0 > group => wanted -= 1,
                    Some(Reverse((_, window))) => missed = Some(window),
                    None => return Some((group, coming.pop().or(missed)?)),
                }
            }
        }
        None
    }
}
