//! Puts the answers to requests into words, and regions into pictures.

use std::fmt;

use wavetank_report::schedule::{self as picture, Outcome};
use wavetank_report::{Diagnostic, Severity};

use super::finding;
use super::graph::{Node, Reason};
use super::legality::{Pass, Region};
use super::requests::{Answer, Directive, Name, Request};
use super::solver::Obstacle;

const MAX_LINKS_SHOWN: usize = 12;

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SyncId(id) => write!(f, "sched_group_barrier, sync id {id}"),
            Self::Strategy(strategy) => write!(f, "iglp_opt({strategy})"),
            Self::Beside(strategy) => write!(f, "iglp_opt({strategy}), its VALU pipeline"),
        }
    }
}

/// A request at one stage of compilation.
#[derive(Clone, Copy)]
pub(super) struct Judged<'r, 'a> {
    pub pass: &'r Pass<'a>,
    pub region: &'r Region<'a>,
    pub request: &'r Request<'r, 'a>,
}

impl Judged<'_, '_> {
    fn group(&self, group: usize) -> String {
        format!("group {} ({})", group + 1, self.request.pipeline.groups[group].mask)
    }

    /// `decisive` is the stage whose answer counts, and `source` has the directives in their first order.
    pub fn diagnostic(&self, decisive: Judged<'_, '_>, source: &Region<'_>) -> Option<Diagnostic> {
        let Request { name, fill, pipeline, .. } = self.request;
        let place = format!("in {}", self.pass.place(self.region.block));
        let warning = |message| Diagnostic::new(Severity::Warning, message);
        if let Answer::DoesNotApply(why) = &self.request.answer {
            return Some(warning(format!("{name} does not apply: {why}")).note(place));
        }
        let group = fill.short_groups().next()?;
        let (got, asked) = (fill.members[group].len(), fill.asked[group]);
        let shortfall = format!("{} of {name} got {got} of {asked}", self.group(group));
        let stage = decisive.pass.stage();
        let mut diagnostic = match &decisive.request.answer {
            Answer::Possible if name.binds() => {
                finding(format!("unmet request: {shortfall}, though an order meets it"))
            }
            Answer::Possible => warning(format!("{shortfall}, though an order fills every group")),
            Answer::Impossible(_) => warning(format!("impossible request: {shortfall}, and no order {stage} meets it")),
            Answer::PossibleAlone => warning(format!(
                "{shortfall}; an order meets it, but none was found that also meets the other requests"
            )),
            Answer::NotJudged => {
                Diagnostic::error(format!("the budget ran out before it was known whether {name} is met"))
            }
            _ => warning(format!("{shortfall}, and the budget ran out before it was known whether an order meets it")),
        };
        if let Some(unit) = self.directive(group) {
            diagnostic = diagnostic.note(format!("it is `{}`, {place}", unit.brief()));
        } else {
            diagnostic = diagnostic.note(place);
        }
        let all: usize = fill.asked.iter().sum();
        diagnostic =
            diagnostic.note(format!("the {} groups got {} of {all} instructions", pipeline.groups.len(), fill.got()));
        Some(match decisive.request.answer {
            Answer::Possible => {
                let diagnostic = self.out_of_reach(source).into_iter().fold(diagnostic, Diagnostic::note);
                diagnostic.help(format!("`--apply FILE` writes MIR in such an order, found {stage}"))
            }
            Answer::Impossible(Some(obstacle)) => {
                decisive.chain(obstacle).into_iter().fold(diagnostic, Diagnostic::note)
            }
            Answer::Impossible(None) => diagnostic.note("the groups' rules admit too few instructions"),
            Answer::OutOfBudget | Answer::NotJudged => diagnostic.help("raise `--budget`"),
            _ => diagnostic,
        })
    }

    fn directive(&self, group: usize) -> Option<&super::code::Unit<'_>> {
        let (Name::SyncId(sync_id), wanted) = (self.request.name, &self.request.pipeline.groups[group]) else {
            return None;
        };
        let directive = Directive::Group { sync_id, mask: wanted.mask, size: wanted.size as u32 };
        self.region.output.iter().find(|unit| Directive::of(unit) == Some(directive))
    }

    /// The commonest cause that lies with the kernel.
    fn out_of_reach(&self, source: &Region<'_>) -> Option<String> {
        let Name::SyncId(id) = self.request.name else { return None };
        let is_own = |&node: &Node| matches!(Directive::of(source.input[node]), Some(Directive::Group { sync_id, .. }) if sync_id == id);
        let mut groups =
            (0..source.input.len()).filter(is_own).zip(&self.request.pipeline.groups).zip(&self.request.fill.asked);
        let group = groups.position(|((node, group), &asked)| {
            let matching =
                |units: &[&super::code::Unit<'_>]| units.iter().filter(|unit| unit.is(group.mask)).take(asked).count();
            matching(&source.input[..node]) < asked && matching(&source.input[node..]) > 0
        })?;
        Some(format!(
            "LLVM fills a group only from the code above its sched_group_barrier, and {} has too few there",
            self.group(group)
        ))
    }

    fn chain(&self, Obstacle { ancestor, descendant, later, earlier }: Obstacle) -> Vec<String> {
        let graph = self.region.graph();
        let text = |node: Node| graph.units[node].brief();
        let mut lines = vec![
            format!(
                "{} needs an instruction that must come before one that {} needs:",
                self.group(later),
                self.group(earlier)
            ),
            format!("  `{}`", text(ancestor)),
        ];
        let links = graph.chain(ancestor, descendant);
        for (index, edge) in links.iter().enumerate() {
            if index + 1 < MAX_LINKS_SHOWN || index + 1 == links.len() {
                lines.push(format!("  then `{}`, which {}", text(edge.to), edge.reason));
            } else if index + 1 == MAX_LINKS_SHOWN {
                lines.push(format!("  then {} more", links.len() - MAX_LINKS_SHOWN));
            }
        }
        lines
    }

    pub fn picture(&self, decisive: &Answer) -> picture::Request {
        let Request { name, fill, pipeline, .. } = self.request;
        let groups = pipeline.groups.iter().enumerate().map(|(index, group)| picture::Group {
            number: index + 1,
            class: group.mask.to_string(),
            letter: group.mask.mask_letter(),
            mask: group.mask.bits(),
            rules: group.rules.iter().map(|rule| rule.name()).collect(),
            size: group.size,
            asked: fill.asked[index],
            got: fill.members[index].iter().map(|&node| self.region.positions[node]).collect(),
        });
        let outcome = match decisive {
            Answer::Met => Outcome::Met,
            Answer::Possible => Outcome::Possible,
            Answer::Impossible(_) => Outcome::Impossible,
            Answer::PossibleAlone | Answer::OutOfBudget => Outcome::Undecided,
            Answer::NotJudged => Outcome::NotJudged,
            Answer::DoesNotApply(_) => Outcome::DoesNotApply,
        };
        // A strategy makes more groups than any region can fill.
        let groups = groups.filter(|group| name.binds() || group.asked > 0).collect();
        picture::Request { name: name.to_string(), outcome, groups }
    }
}

pub(super) fn instructions(region: &Region<'_>, order: &[Node]) -> Vec<picture::Instruction> {
    let describe = |&node: &Node| {
        let unit = region.input[node];
        let letters = match unit.opcode() {
            "SCHED_BARRIER" => "|".into(),
            _ if unit.is_request() => String::new(),
            "BUNDLE" => unit.members.iter().map(|member| member.narrowest().1).collect(),
            _ => unit.classes.narrowest().1.into(),
        };
        picture::Instruction { text: unit.brief(), letters }
    };
    order.iter().map(describe).collect()
}

pub(super) fn edges(region: &Region<'_>) -> Vec<picture::Edge> {
    let edges = region.graph().edges().map(|edge| picture::Edge {
        from: region.positions[edge.from],
        to: region.positions[edge.to],
        reason: edge.reason.to_string(),
        carries_data: matches!(edge.reason, Reason::Data(_)),
        is_broken: region.is_broken(edge),
    });
    edges.collect()
}
