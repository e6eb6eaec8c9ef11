//! Fills the groups in turn, with the most promising node first. The first descent is the greedy solver, and going back
//! over its choices makes it exact.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use super::bounds::Demand;
use super::{Assignment, Obstacle, Solution};
use crate::schedule::class::Classes;
use crate::schedule::graph::{Node, Nodes};
use crate::schedule::pipeline::Pipeline;

/// The first descent does not draw on the budget, but a huge region must end too.
const GREEDY_STEPS: u64 = 1 << 31;
/// How many later groups, and nodes of each, are looked at to see what should come first.
const GROUPS_AHEAD: usize = 6;
const NODES_AHEAD: usize = 32;

struct Search<'p> {
    pipeline: &'p Pipeline<'p, 'p>,
    asked: &'p [usize],
    ancestors: &'p [Nodes],
    demand: Demand<'p>,
    has_rules: bool,
    /// The nodes that every group treats alike, unless there are rules.
    alike: HashMap<Classes, Nodes>,
    masks: Classes,

    /// Of the groups that are full, then of the one being filled.
    full: Assignment,
    own: Vec<Node>,
    chosen: Nodes,
    /// Neither chosen nor an ancestor of a chosen node.
    open: Nodes,
    /// Known not to complete the group being filled.
    refused: Vec<Node>,

    steps: u64,
    /// With the number of choices that were made when it was met.
    deepest: Option<(usize, Obstacle)>,
}

/// What is needed to take a choice back.
struct Choice {
    group: usize,
    open: Nodes,
    refused: Vec<Node>,
}

/// `ancestors` may have more than the graph's. A step of the budget is about one operation on 64 nodes.
pub(in crate::schedule) fn search(
    pipeline: &Pipeline<'_, '_>,
    asked: &[usize],
    ancestors: &[Nodes],
    budget: &mut u64,
) -> Solution {
    let mut search = Search::new(pipeline, asked, ancestors);
    let (mut choices, mut greedy_steps) = (Vec::<Choice>::new(), Some(GREEDY_STEPS));
    // What is left to do at the start of a group depends only on which nodes are open and which remain.
    let (mut dead_ends, hasher, overlap) = (HashSet::new(), RandomState::new(), pipeline.pools_overlap());
    loop {
        let account = greedy_steps.as_mut().unwrap_or(budget);
        let Some(left) = account.checked_sub(std::mem::take(&mut search.steps)) else {
            *account = 0;
            return Solution::OutOfBudget;
        };
        *account = left;
        let Some(wanted) = search.close_full_groups() else { return Solution::Found(search.full) };
        let state = (search.own.is_empty() && !search.has_rules)
            .then(|| hasher.hash_one((search.full.len(), &search.open, overlap.then_some(&search.chosen))));
        let is_known = state.is_some_and(|state| dead_ends.contains(&state));
        if !is_known && let Some(node) = search.best(wanted, choices.len()) {
            choices.push(search.choose(node));
            continue;
        }
        dead_ends.extend(state);
        greedy_steps = None;
        match choices.pop() {
            Some(choice) => search.take_back(choice),
            None => return Solution::Impossible(search.deepest.map(|(_, obstacle)| obstacle)),
        }
    }
}

impl<'p> Search<'p> {
    fn new(pipeline: &'p Pipeline<'_, '_>, asked: &'p [usize], ancestors: &'p [Nodes]) -> Self {
        let (size, has_rules) = (ancestors.len(), pipeline.has_rules());
        let masks = pipeline.groups.iter().fold(Classes::NONE, |masks, group| masks | group.mask);
        let mut alike = HashMap::new();
        for (node, unit) in pipeline.region.graph.units.iter().enumerate().filter(|_| !has_rules) {
            alike.entry(unit.classes.common(masks)).or_insert_with(|| Nodes::with_capacity(size)).insert(node);
        }
        let (chosen, mut open) = (Nodes::with_capacity(size), Nodes::with_capacity(size));
        pipeline.pools.iter().for_each(|pool| open.union_with(pool));
        let (demand, (full, own, refused, steps, deepest)) = (Demand::new(pipeline, asked), Default::default());
        Self {
            pipeline,
            asked,
            ancestors,
            demand,
            has_rules,
            alike,
            masks,
            full,
            own,
            chosen,
            open,
            refused,
            steps,
            deepest,
        }
    }

    fn pool(&self, group: usize) -> &'p Nodes {
        &self.pipeline.pools[self.pipeline.pool_of[group]]
    }

    /// Counts so many operations on sets of nodes.
    fn spend(&mut self, operations: usize) {
        self.steps += (operations * (self.ancestors.len() / 64 + 8)) as u64;
    }

    /// How many more the first group that is not full wants.
    fn close_full_groups(&mut self) -> Option<usize> {
        loop {
            let group = self.full.len();
            let room = self.pipeline.groups.get(group)?.size - self.own.len();
            let wanted = match self.has_rules {
                true => self.asked[group] - self.own.len(),
                false => room.min(self.pool(group).difference_count(&self.chosen)),
            };
            self.spend(4);
            if wanted > 0 {
                return Some(wanted);
            }
            self.full.push(std::mem::take(&mut self.own));
            self.refused.clear();
        }
    }

    /// A group takes a node's ancestors before the node, or not at all.
    fn choose(&mut self, node: Node) -> Choice {
        let choice = Choice { group: self.full.len(), open: self.open.clone(), refused: self.refused.clone() };
        self.refused.retain(|&other| !self.ancestors[other].contains(node));
        self.open.difference_with(&self.ancestors[node]);
        self.open.remove(node);
        self.chosen.insert(node);
        self.own.push(node);
        self.steps += self.refused.len() as u64;
        choice
    }

    fn take_back(&mut self, choice: Choice) {
        self.full.push(std::mem::take(&mut self.own));
        self.own = self.full.drain(choice.group..).next().unwrap_or_default();
        (self.open, self.refused) = (choice.open, choice.refused);
        if let Some(node) = self.own.pop() {
            self.chosen.remove(node);
            self.refused.push(node);
        }
    }

    /// The node that closes the fewest that later groups can use, and of those, one that a later group waits for.
    fn best(&mut self, wanted: usize, depth: usize) -> Option<Node> {
        let (group, pools) = (self.full.len(), &self.pipeline.pools);
        let mut candidates = self.pool(group) & &self.open;
        if candidates.count_ones(..) < wanted {
            let lost = self.pool(group).difference(&self.chosen).find(|&node| !self.open.contains(node));
            self.blame(lost?, group, None, depth);
            return None;
        }
        self.refused.iter().for_each(|&node| candidates.remove(node));
        let mut useful = Nodes::with_capacity(self.ancestors.len());
        // The open nodes of each pool that is still needed, and how many of them can be spared after this choice.
        let mut needed = Vec::new();
        for (index, pool) in pools.iter().enumerate() {
            let own = if index == self.pipeline.pool_of[group] { wanted - 1 } else { 0 };
            if let demand @ 1.. = self.demand.from(group + 1, index) + own {
                let open = pool & &self.open;
                useful.union_with(&open);
                needed.push((index, open.count_ones(..).saturating_sub(demand), open));
            }
        }
        self.spend(4 * pools.len());
        let awaited = self.awaited(&candidates, &useful);
        let alike: HashMap<_, _> = self.alike.iter().map(|(&classes, nodes)| (classes, nodes & &self.open)).collect();
        let mut best = None;
        for node in candidates.intersection(&awaited).chain(candidates.difference(&awaited)) {
            self.spend(2);
            let ancestors = &self.ancestors[node];
            // An open ancestor of the same kind would serve as well, and close less.
            let classes = self.pipeline.region.graph.units[node].classes.common(self.masks);
            if alike.get(&classes).is_some_and(|alike| !alike.is_disjoint(ancestors))
                || !self.pipeline.admits_after(&self.full, &self.own, node)
            {
                continue;
            }
            let closed = ancestors.intersection_count(&useful);
            if closed == 0 {
                return Some(node);
            }
            if best.is_some_and(|(least, _)| least <= closed) {
                continue;
            }
            self.spend(needed.len());
            match needed.iter().find(|(_, spare, open)| ancestors.intersection_count(open) > *spare) {
                Some((pool, _, open)) => {
                    let lost = ancestors.intersection(open).next_back()?;
                    self.blame(lost, self.demand.next_to_need(group + 1, *pool), Some(node), depth);
                }
                None => best = Some((closed, node)),
            }
        }
        best.map(|(_, node)| node)
    }

    /// The ancestors of the node of a coming group that is nearest to being free of the candidates.
    fn awaited(&mut self, candidates: &Nodes, useful: &Nodes) -> Nodes {
        let (group, pool_of) = (self.full.len(), &self.pipeline.pool_of);
        let mut seen = vec![pool_of[group]];
        for &pool in pool_of[group + 1..].iter().take(4 * GROUPS_AHEAD) {
            if seen.contains(&pool) || seen.len() > GROUPS_AHEAD {
                continue;
            }
            seen.push(pool);
            let (ancestors, mut looked_at) = (self.ancestors, 0);
            let nodes = self.pipeline.pools[pool].intersection(useful).inspect(|_| looked_at += 1);
            let waiting = nodes.map(|node| &ancestors[node]).filter(|earlier| !earlier.is_disjoint(candidates));
            let nearest = waiting.take(NODES_AHEAD).min_by_key(|earlier| earlier.intersection_count(useful));
            self.spend(looked_at);
            if let Some(nearest) = nearest {
                return nearest.clone();
            }
        }
        Nodes::new()
    }

    /// `lost` is wanted for the group `later`, but is an ancestor of a member or of a candidate.
    fn blame(&mut self, lost: Node, later: usize, candidate: Option<Node>, depth: usize) {
        if self.deepest.is_some_and(|(deepest, _)| deepest >= depth) {
            return;
        }
        let groups = self.full.iter().chain([&self.own]).enumerate();
        let members = groups.flat_map(|(group, members)| members.iter().map(move |&node| (group, node)));
        let mut suspects = members.chain(candidate.map(|node| (self.full.len(), node)));
        if let Some((earlier, descendant)) =
            suspects.find(|&(group, node)| group < later && self.ancestors[node].contains(lost))
        {
            self.deepest = Some((depth, Obstacle { ancestor: lost, descendant, later, earlier }));
        }
    }
}
