//! A request as a sequence of groups, and how much of it an order fills.

use std::collections::HashMap;

use super::class::Classes;
use super::graph::{Node, Nodes};
use super::rules::{Landmarks, Members, Rule};

/// How many ways to fill the groups so far are kept while the best is sought. Whether a request is met does not
/// depend on it.
const WAYS_KEPT: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Group {
    pub mask: Classes,
    pub size: usize,
    pub rules: Vec<Rule>,
}

pub(super) struct Pipeline<'g, 'a> {
    pub region: &'g Landmarks<'g, 'a>,
    pub groups: Vec<Group>,
    /// The distinct sets of nodes that groups may draw on, whatever other groups hold.
    pub pools: Vec<Nodes>,
    pub pool_of: Vec<usize>,
}

/// For each group.
#[derive(Clone, Default)]
pub(super) struct Fill {
    /// Its size, or all that remain.
    pub asked: Vec<usize>,
    pub members: Vec<Vec<Node>>,
}

impl Group {
    pub fn new(mask: Classes, size: usize, rules: &[Rule]) -> Self {
        Self { mask, size, rules: rules.to_vec() }
    }
}

impl Fill {
    pub fn short_groups(&self) -> impl Iterator<Item = usize> {
        (0..self.asked.len()).filter(|&group| self.members[group].len() < self.asked[group])
    }

    pub fn is_full(&self) -> bool {
        self.short_groups().next().is_none()
    }

    pub fn got(&self) -> usize {
        self.members.iter().map(Vec::len).sum()
    }
}

/// One way to fill the groups up to one of them.
struct Way {
    /// The way for the groups before, by its index among those kept for the last group.
    earlier: usize,
    members: Vec<Node>,
    got: usize,
    /// The position after the last member so far.
    cursor: usize,
}

impl<'g, 'a> Pipeline<'g, 'a> {
    pub fn new(region: &'g Landmarks<'g, 'a>, groups: Vec<Group>) -> Self {
        let (mut pools, mut known) = (Vec::new(), HashMap::new());
        let mut pool = |group: &Group| {
            let rules: Vec<_> = group.rules.iter().copied().filter(|rule| !rule.looks_at_groups()).collect();
            *known.entry((group.mask, rules)).or_insert_with_key(|(mask, rules)| {
                let matching = region.graph.nodes(|unit| unit.is(*mask));
                let mut pool = Nodes::with_capacity(region.graph.len());
                pool.extend(matching.filter(|&node| rules.iter().all(|rule| rule.admits(node, region, &|_| None))));
                pools.iter().position(|other| *other == pool).unwrap_or_else(|| {
                    pools.push(pool);
                    pools.len() - 1
                })
            })
        };
        let pool_of = groups.iter().map(&mut pool).collect();
        Self { region, groups, pools, pool_of }
    }

    pub fn has_rules(&self) -> bool {
        self.groups.iter().any(|group| !group.rules.is_empty())
    }

    /// Whether a node fits groups of two kinds, so that what remains for one depends on the choices for the other.
    pub fn pools_overlap(&self) -> bool {
        self.pools
            .iter()
            .enumerate()
            .any(|(index, pool)| self.pools[..index].iter().any(|other| !other.is_disjoint(pool)))
    }

    /// Of a node in the group's pool.
    pub fn admits(&self, group: usize, node: Node, members: Members<'_>) -> bool {
        let mut rules = self.groups[group].rules.iter().filter(|rule| rule.looks_at_groups());
        rules.all(|rule| rule.admits(node, self.region, members))
    }

    pub fn admits_after(&self, earlier: &[Vec<Node>], own: &[Node], node: Node) -> bool {
        let members = |distance| match distance {
            0 => Some(own),
            _ => Some(&earlier[earlier.len().checked_sub(distance)?][..]),
        };
        self.admits(earlier.len(), node, &members)
    }

    /// `positions` gives the place of each node in the order. It is full if taking the earliest nodes makes it so.
    pub fn fill(&self, positions: &[usize]) -> Fill {
        let in_order = |pool: &Nodes| {
            let mut nodes: Vec<_> = pool.ones().collect();
            nodes.sort_unstable_by_key(|&node| positions[node]);
            nodes
        };
        let pools: Vec<_> = self.pools.iter().map(in_order).collect();
        let earliest = self.fill_with_earliest(&pools, positions);
        if earliest.is_full() {
            return earliest;
        }
        let most = self.fill_with_most(&pools, positions, &earliest.asked);
        // With overlapping pools, what was asked may be too little for other choices.
        let is_better = most.got() > earliest.got() && (!most.is_full() || self.has_rules());
        if is_better { most } else { earliest }
    }

    fn fill_with_earliest(&self, pools: &[Vec<Node>], positions: &[usize]) -> Fill {
        let (mut remaining, mut taken) = (pools.to_vec(), Nodes::with_capacity(positions.len()));
        let (mut fill, mut wanted, mut cursor) = (Fill::default(), Vec::new(), 0);
        for (group, &pool) in self.groups.iter().zip(&self.pool_of) {
            let pool = &mut remaining[pool];
            pool.retain(|&node| !taken.contains(node));
            let (passed, ahead) = pool.split_at(pool.partition_point(|&node| positions[node] < cursor));
            let mut own = Vec::new();
            for &node in ahead.iter().chain(passed) {
                if own.len() == group.size {
                    break;
                }
                own.extend(self.admits_after(&wanted, &own, node).then_some(node));
            }
            let members: Vec<_> = own.iter().copied().filter(|&node| positions[node] >= cursor).collect();
            cursor = members.last().map_or(cursor, |&last| positions[last] + 1);
            taken.extend(own.iter().copied());
            fill.asked.push(own.len());
            fill.members.push(members);
            wanted.push(own);
        }
        fill
    }

    /// To leave one group short can fill many after it. So each group extends every way that no other beats in both
    /// what it got and what it leaves.
    fn fill_with_most(&self, pools: &[Vec<Node>], positions: &[usize], asked: &[usize]) -> Fill {
        let mut ways = vec![vec![Way { earlier: 0, members: Vec::new(), got: 0, cursor: 0 }]];
        let needed = asked.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
        for group in 0..needed {
            let (pool, mut next) = (&pools[self.pool_of[group]], Vec::new());
            for (earlier, way) in ways[group].iter().enumerate() {
                let (mut own, mut cursor) = (Vec::new(), way.cursor);
                let mut ahead = pool[pool.partition_point(|&node| positions[node] < cursor)..].iter();
                loop {
                    // A large group would give a way for each of its counts.
                    if own.len() < 8 || own.len() == asked[group] {
                        next.push(Way { earlier, members: own.clone(), got: way.got + own.len(), cursor });
                    }
                    let members = |distance: usize| {
                        let Some(back) = distance.checked_sub(1) else { return Some(&own[..]) };
                        let level = group.checked_sub(back).filter(|&level| level > 0)?;
                        let index = (level + 1..=group).rev().fold(earlier, |index, level| ways[level][index].earlier);
                        Some(&ways[level][index].members[..])
                    };
                    let found =
                        (own.len() < asked[group]).then(|| ahead.find(|&&node| self.admits(group, node, &members)));
                    let Some(&node) = found.flatten() else { break };
                    own.push(node);
                    cursor = positions[node] + 1;
                }
                next.push(Way { earlier, got: way.got + own.len(), members: own, cursor });
            }
            // Of equal ways, the one that filled the earlier groups best is kept.
            next.sort_by_key(|way| (std::cmp::Reverse(way.got), way.cursor));
            next.dedup_by(|way, better| way.cursor >= better.cursor);
            next.truncate(WAYS_KEPT);
            ways.push(next);
        }
        let (mut members, mut index) = (vec![Vec::new(); asked.len()], 0);
        for (group, level) in ways[1..].iter_mut().enumerate().rev() {
            members[group] = std::mem::take(&mut level[index].members);
            index = level[index].earlier;
        }
        Fill { asked: asked.to_vec(), members }
    }
}
