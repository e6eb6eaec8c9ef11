//! What a region asks for, whether its order meets that, and whether another order would.

use std::collections::BTreeMap;

use super::class::Classes;
use super::code::Unit;
use super::graph::{Node, Nodes};
use super::iglp::{self, Subject};
use super::legality::Region;
use super::pipeline::{Fill, Group, Pipeline};
use super::solver::{self, Assignment, Obstacle, Ordered, Solution};

/// An instruction that asks for groups, by its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Directive {
    Group { sync_id: i32, mask: Classes, size: u32 },
    Strategy(i128),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name {
    SyncId(i32),
    Strategy(i128),
    /// The second pipeline of a strategy.
    Beside(i128),
}

pub(super) struct Request<'g, 'a> {
    pub name: Name,
    pub pipeline: Pipeline<'g, 'a>,
    pub fill: Fill,
    pub answer: Answer,
}

#[derive(Clone, Debug)]
pub(super) enum Answer {
    Met,
    /// The region's `better` order meets it.
    Possible,
    Impossible(Option<Obstacle>),
    /// Only without some other request of the region, as far as the solver sees.
    PossibleAlone,
    OutOfBudget,
    /// The budget ran out before it was even known whether the order meets it.
    NotJudged,
    DoesNotApply(String),
}

pub(super) struct Requests<'g, 'a> {
    pub all: Vec<Request<'g, 'a>>,
    /// An order that meets the requests that are met or possible, if any is possible.
    pub better: Option<Vec<Node>>,
}

impl Directive {
    pub fn of(unit: &Unit<'_>) -> Option<Self> {
        let [mask, size, sync_id] = [0, 1, 2].map(|index| unit.immediate(index));
        match unit.opcode() {
            "SCHED_GROUP_BARRIER" => {
                Some(Self::Group { sync_id: sync_id as i32, mask: Classes::of_mask(mask), size: size as u32 })
            }
            "IGLP_OPT" => Some(Self::Strategy(mask)),
            _ => None,
        }
    }

    pub fn all(region: &Region<'_>) -> Vec<Self> {
        region.input.iter().filter_map(|unit| Self::of(unit)).collect()
    }
}

impl Name {
    /// A strategy is only a hint.
    pub fn binds(self) -> bool {
        matches!(self, Self::SyncId(_))
    }
}

impl<'g, 'a> Requests<'g, 'a> {
    /// `source` is the region as the kernel's author ordered its directives, which a scheduler is free to shuffle.
    pub fn judge(region: &Region<'a>, source: &Region<'a>, subject: Subject<'g, 'a>, mut budget: u64) -> Self {
        let mut all = Vec::new();
        for (name, groups) in pipelines(source, subject) {
            let (groups, answer) =
                groups.map_or_else(|why| (Vec::new(), Answer::DoesNotApply(why)), |it| (it, Answer::Met));
            let pipeline = Pipeline::new(subject.region, groups);
            let mut request = Request { name, fill: pipeline.fill(&region.positions), pipeline, answer };
            if !request.fill.is_full() {
                request.judge_other_choices(&region.order, &mut budget);
            }
            all.push(request);
        }
        let mut requests = Self { all, better: None };
        // The members of a broken order may contradict the graph.
        let is_legal = subject.region.graph.edges().all(|edge| region.positions[edge.from] < region.positions[edge.to]);
        let met = requests.all.iter().enumerate().filter(|(_, it)| is_legal && matches!(it.answer, Answer::Met));
        let mut kept: Vec<_> = met.map(|(index, request)| (index, request.fill.members.clone())).collect();
        for index in 0..requests.all.len() {
            if matches!(requests.all[index].answer, Answer::Possible) {
                requests.all[index].answer = requests.solve(index, &mut kept, &mut budget);
            }
        }
        if requests.all.iter().any(|request| matches!(request.answer, Answer::Possible)) {
            let ordered = Ordered::new(subject.region.graph, kept.iter().map(|(_, assignment)| assignment));
            requests.better = Some(ordered.order(&region.positions));
        }
        requests
    }

    /// `kept` holds the requests that one order can meet together, and gains this one if it can.
    fn solve(&self, index: usize, kept: &mut Vec<(usize, Assignment)>, budget: &mut u64) -> Answer {
        let request = &self.all[index];
        let alone = match solver::solve(&request.pipeline, &request.fill.asked, budget) {
            Solution::Found(assignment) => assignment,
            Solution::Impossible(obstacle) => return Answer::Impossible(obstacle),
            Solution::OutOfBudget => return Answer::OutOfBudget,
        };
        let mut add = |all: &mut Vec<(usize, Assignment)>, index: usize| {
            let Request { pipeline, fill, .. } = &self.all[index];
            let ancestors = Ordered::new(pipeline.region.graph, all.iter().map(|(_, it)| it)).ancestors();
            // Each try gets a share, so that one hopeless start does not use up all.
            let mut share = *budget / 4;
            *budget -= share;
            let solution = solver::search(pipeline, &fill.asked, &ancestors, &mut share);
            *budget += share;
            let Solution::Found(assignment) = solution else { return false };
            all.push((index, assignment));
            true
        };
        let mut first = vec![(index, alone)];
        if kept.is_empty() || !add(kept, index) {
            if !kept.iter().all(|&(other, _)| add(&mut first, other)) {
                return Answer::PossibleAlone;
            }
            *kept = first;
        }
        Answer::Possible
    }
}

impl Request<'_, '_> {
    /// Where masks overlap, the earliest nodes may be the wrong ones to take. An unmet request is left as possible.
    fn judge_other_choices(&mut self, order: &[Node], budget: &mut u64) {
        self.answer = Answer::Possible;
        if self.pipeline.has_rules() || !self.pipeline.pools_overlap() {
            return;
        }
        let frozen: Vec<Nodes> = solver::frozen(order);
        match solver::search(&self.pipeline, &self.fill.asked, &frozen, budget) {
            Solution::Found(members) => {
                (self.fill, self.answer) =
                    (Fill { asked: members.iter().map(Vec::len).collect(), members }, Answer::Met);
            }
            Solution::Impossible(_) => {}
            Solution::OutOfBudget => self.answer = Answer::NotJudged,
        }
    }
}

fn pipelines(source: &Region<'_>, subject: Subject<'_, '_>) -> Vec<(Name, Result<Vec<Group>, String>)> {
    let mut by_sync_id = BTreeMap::<_, Vec<_>>::new();
    for directive in Directive::all(source) {
        if let Directive::Group { sync_id, mask, size } = directive {
            by_sync_id.entry(sync_id).or_default().push(Group::new(mask, size as usize, &[]));
        }
    }
    let mut all: Vec<_> = by_sync_id.into_iter().map(|(id, groups)| (Name::SyncId(id), Ok(groups))).collect();
    let mut requests = source.input.iter().filter(|unit| unit.is_request()).peekable();
    while let Some(unit) = requests.next() {
        let Some(Directive::Strategy(strategy)) = Directive::of(unit) else { continue };
        let groups = match requests.peek() {
            Some(next) => Err(format!("LLVM ignores it, since {} follows in its region", next.opcode().to_lowercase())),
            None => iglp::groups(strategy, subject),
        };
        let beside = groups.is_ok().then(|| iglp::side_groups(strategy, subject)).flatten();
        all.push((Name::Strategy(strategy), groups));
        all.extend(beside.map(|groups| (Name::Beside(strategy), Ok(groups))));
    }
    all
}
