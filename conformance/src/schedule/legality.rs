//! Judges one run of a scheduler: its output must be a permutation of each region of its input that keeps every edge.
//!
//! Units that read the same are matched in order. A rematerialised definition may leave its region.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, VecDeque};

use wavetank_report::Diagnostic;

use super::code::{Block, Function, Unit};
use super::finding;
use super::graph::{Edge, Graph, Node, Reason};
use super::remat::{self, Site};

/// One wrong move can break many edges.
const MAX_FINDINGS_IN_A_PLACE: usize = 4;

pub(super) struct Pass<'a> {
    pub before: &'a Function<'a>,
    pub after: &'a Function<'a>,
    pub regions: Vec<Region<'a>>,
    pub findings: Vec<Diagnostic>,
}

pub(super) struct Region<'a> {
    /// In the output.
    pub block: &'a Block<'a>,
    /// Counts the block's regions that are not empty, from 1.
    pub part: usize,
    /// The input, after any units that came from elsewhere.
    pub input: Vec<&'a Unit<'a>>,
    newcomers: usize,
    /// The output, as nodes and as units.
    pub order: Vec<Node>,
    pub output: &'a [Unit<'a>],
    /// Of each node in the output.
    pub positions: Vec<usize>,
    before: &'a Function<'a>,
    graph: OnceCell<Graph<'a>>,
}

impl<'a> Region<'a> {
    pub fn graph(&self) -> &Graph<'a> {
        self.graph.get_or_init(|| Graph::new(self.input.clone(), &self.before.aliases))
    }

    pub fn is_broken(&self, edge: &Edge<'_>) -> bool {
        edge.from >= self.newcomers && self.positions[edge.from] > self.positions[edge.to]
    }

    pub fn scheduled(&self, node: Node) -> &'a Unit<'a> {
        &self.output[self.positions[node]]
    }
}

/// The units that do not stay in their region.
#[derive(Default)]
struct Strays {
    missing: Vec<Site>,
    added: Vec<Site>,
    /// From where to where, within a block.
    crossing: Vec<(Site, Site)>,
}

impl<'a> Pass<'a> {
    pub fn judge(before: &'a Function<'a>, after: &'a Function<'a>) -> Self {
        let mut pass = Self { before, after, regions: Vec::new(), findings: Vec::new() };
        let shape = |function: &'a Function<'a>| function.blocks.iter().map(|block| block.number);
        if !shape(before).eq(shape(after)) {
            pass.findings.push(finding(format!("`{}` does not have the same blocks before and after", after.name)));
            return pass;
        }
        let mut strays = Strays::default();
        for index in 0..before.blocks.len() {
            pass.match_block(index, &mut strays);
        }
        pass.judge_strays(strays);
        let broken: Vec<_> = pass.regions.iter().flat_map(|region| pass.broken_edges(region)).collect();
        pass.findings.extend(broken);
        pass
    }

    fn match_block(&mut self, block: usize, strays: &mut Strays) {
        let (input, output) = (&self.before.blocks[block], &self.after.blocks[block]);
        let mut waiting = HashMap::<&str, VecDeque<usize>>::new();
        input.units.iter().enumerate().for_each(|(index, unit)| waiting.entry(&unit.key).or_default().push_back(index));
        let origins: Vec<_> = output.units.iter().map(|unit| waiting.get_mut(&*unit.key)?.pop_front()).collect();
        let mut missing: Vec<_> = waiting.into_values().flatten().collect();
        missing.sort_unstable();
        strays.missing.extend(missing.into_iter().map(|index| Site { block, index }));
        strays
            .added
            .extend((0..origins.len()).filter(|&index| origins[index].is_none()).map(|index| Site { block, index }));

        let kept = origins.iter().enumerate().filter_map(|(index, origin)| Some((index, (*origin)?)));
        let boundaries: Vec<_> = kept.filter(|&(index, _)| output.units[index].is_boundary).collect();
        if let Some(&[(later, _), (earlier, _)]) = boundaries.array_windows().find(|[a, b]| a.1 > b.1) {
            let [later, earlier] = [later, earlier].map(|index| &output.units[index]);
            self.findings.push(self.swapped(output, earlier, later, "both end a scheduling region"));
            return;
        }
        if boundaries.len() + 1 != input.regions().count() || boundaries.len() + 1 != output.regions().count() {
            // A boundary is missing or new, which is reported with the other strays.
            return;
        }
        let pairs = input.regions().zip(output.regions()).filter(|(_, now)| !now.is_empty());
        for (part, (then, now)) in pairs.enumerate() {
            let origin = |position: usize| origins[now.start + position].filter(|origin| then.contains(origin));
            let mut by_node: Vec<_> = (0..now.len()).collect();
            by_node.sort_by_key(|&position| origin(position));
            let newcomers = by_node.partition_point(|&position| origin(position).is_none());
            for index in by_node[..newcomers].iter().map(|position| now.start + position) {
                strays.crossing.extend(origins[index].map(|from| (Site { block, index: from }, Site { block, index })));
            }
            let units = &output.units[now.clone()];
            let mut order = vec![0; now.len()];
            by_node.iter().enumerate().for_each(|(node, &position)| order[position] = node);
            self.regions.push(Region {
                block: output,
                part: part + 1,
                input: by_node.iter().map(|&at| origin(at).map_or(&units[at], |index| &input.units[index])).collect(),
                newcomers,
                order,
                output: units,
                positions: by_node,
                before: self.before,
                graph: OnceCell::new(),
            });
        }
    }

    fn judge_strays(&mut self, Strays { missing, added, crossing }: Strays) {
        let (before, after) = (self.before, self.after);
        let moves = remat::Moves::new(before, after);
        let mut findings = Vec::new();
        let mut sources = HashMap::<&str, Site>::new();
        if !added.is_empty() {
            sources.extend(Site::all(before).map(|site| (&*site.unit(before).key, site)));
        }
        for &site in &added {
            let (unit, place) = (site.unit(after), self.place(&after.blocks[site.block]));
            let message = match sources.get(&*unit.key).map(|&from| (from, moves.check(from, site))) {
                Some((_, Ok(()))) => continue,
                Some((from, Err(why))) if missing.binary_search(&from).is_ok() => {
                    let number = before.blocks[from.block].number;
                    format!("`{}` moved from bb.{number} to {place}, though {why}", unit.brief())
                }
                Some(_) => format!("`{}` is repeated in {place}", unit.brief()),
                None => format!("`{}` is new in {place}", unit.brief()),
            };
            findings.push(finding(message).at(after.excerpt(unit)));
        }
        let arrivals: std::collections::HashSet<_> = added.iter().map(|site| &site.unit(after).key).collect();
        for site in missing.into_iter().filter(|site| !arrivals.contains(&site.unit(before).key)) {
            let (unit, place) = (site.unit(before), self.place(&before.blocks[site.block]));
            findings.push(finding(format!("`{}` is missing from {place}", unit.brief())).at(before.excerpt(unit)));
        }
        self.findings.extend(few(findings));

        let mut by_boundary = BTreeMap::<Site, Vec<Diagnostic>>::new();
        for (from, to) in crossing {
            if let Some((boundary, found)) = self.judge_crossing(&moves, from, to) {
                by_boundary.entry(boundary).or_default().push(found);
            }
        }
        self.findings.extend(by_boundary.into_values().flat_map(few));
    }

    fn judge_crossing(&self, moves: &remat::Moves<'a>, from: Site, to: Site) -> Option<(Site, Diagnostic)> {
        let (input, output) = (&self.before.blocks[from.block], &self.after.blocks[to.block]);
        let boundaries = |block: &'a Block<'a>| (0..block.units.len()).filter(|&index| block.units[index].is_boundary);
        let crossed =
            boundaries(input).zip(boundaries(output)).filter(|&(then, now)| (then < from.index) != (now < to.index));
        let crossed: Vec<_> = crossed.map(|(_, index)| Site { index, ..to }).collect();
        let unit = to.unit(self.after);
        let describe = |site: Site, why: &str| {
            let boundary = site.unit(self.after);
            let (earlier, later) = if site.index < to.index { (unit, boundary) } else { (boundary, unit) };
            Some((site, self.swapped(output, earlier, later, why)))
        };
        if let Some(&site) = crossed.iter().find(|site| unit.is(site.unit(self.after).forbids())) {
            return Some((site, self.crossed(output, unit, site.unit(self.after))));
        }
        for &site in &crossed {
            let written = site.unit(self.after).registers.iter().filter(|touch| touch.writes);
            if let Some(touch) = written.into_iter().find(|touch| unit.registers.iter().any(|own| own.overlaps(touch)))
            {
                let sigil = if touch.is_virtual() { "" } else { "$" };
                return describe(site, &format!("both use {sigil}{}, and one writes it", touch.name));
            }
        }
        let site = *crossed.first()?;
        match (site.index < to.index, moves.check(from, to)) {
            (true, Ok(())) => None,
            _ if site.unit(self.after).is_request() => Some((site, self.crossed(output, unit, site.unit(self.after)))),
            _ => describe(site, &format!("{} ends a scheduling region", site.unit(self.after).opcode())),
        }
    }

    fn broken_edges(&self, region: &Region<'a>) -> Vec<Diagnostic> {
        if region.order.is_sorted() {
            return Vec::new();
        }
        let mut broken: Vec<_> = region.graph().edges().filter(|edge| region.is_broken(edge)).collect();
        broken.dedup_by_key(|edge| (edge.from, edge.to));
        let describe = |edge: &&Edge<'_>| {
            let (earlier, later) = (region.scheduled(edge.from), region.scheduled(edge.to));
            match edge.reason {
                Reason::Barrier if earlier.is_request() => self.crossed(region.block, later, earlier),
                Reason::Barrier => self.crossed(region.block, earlier, later),
                Reason::Effects => self.swapped(region.block, earlier, later, "side effects order them"),
                Reason::Memory => self.swapped(region.block, earlier, later, "they may access the same memory"),
                reason => self.swapped(region.block, earlier, later, &format!("it {reason}")),
            }
        };
        few(broken.iter().map(describe).collect())
    }

    /// `earlier` came first in the input.
    fn swapped(&self, block: &Block<'_>, earlier: &Unit<'_>, later: &Unit<'_>, why: &str) -> Diagnostic {
        finding(format!("broken dependence: `{}` now comes before `{}`, but {why}", later.brief(), earlier.brief()))
            .at(self.after.excerpt(later).label("this must follow"))
            .at(self.after.excerpt(earlier).label("this"))
            .note(format!("in {}", self.place(block)))
    }

    fn crossed(&self, block: &Block<'_>, unit: &Unit<'_>, barrier: &Unit<'_>) -> Diagnostic {
        let (class, mask) = (unit.classes.narrowest().0, barrier.immediate(0));
        let allowed = if mask == 0 { "lets nothing cross".into() } else { format!("does not let {class} cross") };
        finding(format!("crossed barrier: `{}` crossed `{}`, which {allowed}", unit.brief(), barrier.brief()))
            .at(self.after.excerpt(unit))
            .at(self.after.excerpt(barrier).label(format!("sched_barrier({mask:#x})")))
            .note(format!("in {}", self.place(block)))
    }

    pub fn place(&self, block: &Block<'_>) -> String {
        format!("bb.{} of `{}`, {}", block.number, self.after.name, self.stage())
    }

    pub fn stage(&self) -> &'static str {
        if self.before.is_allocated { "after register allocation" } else { "before register allocation" }
    }
}

fn few(mut findings: Vec<Diagnostic>) -> Vec<Diagnostic> {
    if let Some(more @ 1..) = findings.len().checked_sub(MAX_FINDINGS_IN_A_PLACE) {
        findings.truncate(MAX_FINDINGS_IN_A_PLACE);
        let last = findings.pop().map(|last| last.note(format!("{more} more of this kind are not shown")));
        findings.extend(last);
    }
    findings
}
