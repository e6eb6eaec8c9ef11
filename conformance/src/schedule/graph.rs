//! The dependences among the units of one region.

use std::collections::{HashMap, VecDeque};
use std::fmt;

use fixedbitset::FixedBitSet;

use super::alias::Aliases;
use super::code::Unit;
use super::registers::Touch;

/// A unit's place in the scheduler's input.
pub(super) type Node = usize;
pub(super) type Nodes = FixedBitSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason<'a> {
    /// The later one reads what the earlier one writes.
    Data(&'a str),
    /// The later one overwrites what the earlier one reads.
    Anti(&'a str),
    Output(&'a str),
    Memory,
    Effects,
    /// One of the two is a `sched_barrier`.
    Barrier,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge<'a> {
    pub from: Node,
    pub to: Node,
    pub reason: Reason<'a>,
}

/// Every edge leads to a higher node. One that others imply may be left out, unless it is for a register.
pub(super) struct Graph<'a> {
    pub units: Vec<&'a Unit<'a>>,
    /// Both in rising order of the other node.
    pub into: Vec<Vec<Edge<'a>>>,
    pub out_of: Vec<Vec<Edge<'a>>>,
    pub ancestors: Vec<Nodes>,
}

/// For each register, the reads and writes that a later one may still depend on.
type Recent<'a> = HashMap<&'a str, Vec<(Node, Touch<'a>)>>;

impl<'a> Graph<'a> {
    pub fn new(units: Vec<&'a Unit<'a>>, aliases: &Aliases<'a>) -> Self {
        let size = units.len();
        let mut graph = Self { units, into: Vec::new(), out_of: vec![Vec::new(); size], ancestors: Vec::new() };
        let (mut recent, mut accesses, mut barriers) = (Recent::new(), Vec::<Node>::new(), Vec::<Node>::new());
        for to in 0..size {
            let unit = graph.units[to];
            graph.into.push(Vec::new());
            graph.ancestors.push(Nodes::with_capacity(size));
            graph.link_registers(to, &mut recent);
            if unit.orders_memory || !unit.accesses.is_empty() {
                for &from in accesses.iter().rev() {
                    let earlier = graph.units[from];
                    if graph.reaches(from, to) {
                    } else if unit.orders_memory || earlier.orders_memory {
                        graph.link(from, to, Reason::Effects);
                    } else if earlier.accesses.iter().any(|a| unit.accesses.iter().any(|b| aliases.conflict(a, b))) {
                        graph.link(from, to, Reason::Memory);
                    }
                }
                if unit.orders_memory {
                    accesses.clear();
                }
                accesses.push(to);
            }
            graph.link_barriers(to, &mut barriers);
            graph.into[to].sort_by_key(|edge| edge.from);
        }
        graph
    }

    fn link(&mut self, from: Node, to: Node, reason: Reason<'a>) {
        let kind = std::mem::discriminant(&reason);
        let mut parallel = self.out_of[from].iter().rev().take_while(|edge| edge.to == to);
        if from == to || parallel.any(|edge| std::mem::discriminant(&edge.reason) == kind) {
            return;
        }
        self.into[to].push(Edge { from, to, reason });
        self.out_of[from].push(Edge { from, to, reason });
        if !self.reaches(from, to) {
            let (earlier, later) = self.ancestors.split_at_mut(to);
            later[0].union_with(&earlier[from]);
            later[0].insert(from);
        }
    }

    fn link_registers(&mut self, to: Node, recent: &mut Recent<'a>) {
        for touch in &self.units[to].registers {
            let earlier = recent.entry(touch.name).or_default();
            if !touch.writes {
                // Reads are many, and need only the writes, which lead the list.
                let writes = earlier.iter().take_while(|(_, other)| other.writes).count();
                let mut wanted = touch.lanes;
                for (from, write) in earlier[..writes].iter().rev() {
                    if write.lanes & wanted != 0 {
                        self.link(*from, to, Reason::Data(touch.name));
                    }
                    wanted &= if write.resets { 0 } else { !write.lanes };
                }
                earlier.push((to, *touch));
                continue;
            }
            for (from, other) in earlier.iter().filter(|(_, other)| other.lanes & touch.lanes != 0) {
                match other.writes {
                    false => self.link(*from, to, Reason::Anti(touch.name)),
                    true if other.is_dead && touch.is_dead => {}
                    true => self.link(*from, to, Reason::Output(touch.name)),
                }
            }
            if !touch.is_dead {
                earlier.iter_mut().for_each(|(_, other)| other.lanes &= !touch.lanes);
                earlier.retain(|(_, other)| other.lanes != 0 || (other.writes && other.resets && !touch.resets));
            }
            earlier.insert(earlier.partition_point(|(_, other)| other.writes), (to, *touch));
        }
    }

    fn link_barriers(&mut self, to: Node, barriers: &mut Vec<Node>) {
        let unit = self.units[to];
        for &from in barriers.iter().rev() {
            if unit.is(self.units[from].forbids()) && !self.reaches(from, to) {
                self.link(from, to, Reason::Barrier);
            }
        }
        if unit.opcode() == "SCHED_BARRIER" {
            let forbidden = unit.forbids();
            for from in (0..to).rev() {
                if self.units[from].is(forbidden) && !self.reaches(from, to) {
                    self.link(from, to, Reason::Barrier);
                }
            }
            barriers.push(to);
        }
    }

    pub fn len(&self) -> usize {
        self.units.len()
    }

    pub fn edges(&self) -> impl Iterator<Item = &Edge<'a>> {
        self.into.iter().flatten()
    }

    /// No node reaches itself.
    pub fn reaches(&self, from: Node, to: Node) -> bool {
        self.ancestors[to].contains(from)
    }

    pub fn successors(&self, node: Node) -> impl DoubleEndedIterator<Item = Node> {
        self.out_of[node].iter().map(|edge| edge.to)
    }

    pub fn predecessors(&self, node: Node) -> impl DoubleEndedIterator<Item = Node> {
        self.into[node].iter().map(|edge| edge.from)
    }

    /// The units that read its results.
    pub fn readers(&self, node: Node) -> impl DoubleEndedIterator<Item = Node> {
        self.out_of[node].iter().filter(|edge| matches!(edge.reason, Reason::Data(_))).map(|edge| edge.to)
    }

    pub fn nodes(&self, wanted: impl Fn(&Unit<'a>) -> bool) -> impl DoubleEndedIterator<Item = Node> {
        (0..self.len()).filter(move |&node| wanted(self.units[node]))
    }

    /// A shortest path, or none.
    pub fn chain(&self, from: Node, to: Node) -> Vec<Edge<'a>> {
        let (mut onward, mut queue) = (vec![None; self.len()], VecDeque::from([to]));
        while let Some(node) = queue.pop_front() {
            for edge in &self.into[node] {
                if onward[edge.from].is_none() {
                    onward[edge.from] = Some(*edge);
                    queue.push_back(edge.from);
                }
            }
        }
        std::iter::successors(onward[from], |edge| onward[edge.to]).collect()
    }
}

/// Says it of the later unit.
impl fmt::Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sigil = |name: &str| if name.starts_with('%') { "" } else { "$" };
        match self {
            Self::Data(name) => write!(f, "reads {}{name} after its write", sigil(name)),
            Self::Anti(name) => write!(f, "overwrites {}{name} after its read", sigil(name)),
            Self::Output(name) => write!(f, "overwrites {}{name} after its write", sigil(name)),
            Self::Memory => f.write_str("may access the same memory"),
            Self::Effects => f.write_str("is ordered by side effects"),
            Self::Barrier => f.write_str("is ordered by a sched_barrier"),
        }
    }
}
