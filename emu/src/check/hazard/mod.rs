//! Finds instructions that follow each other more closely than hardware allows.
//!
//! **Idea.** Each row of the table names two kinds of instruction and the gap that software owes between them.
//!
//! **State.** The recent instructions that are the first of some row, each with what has gone by since. Where paths
//! join, the shorter gap counts. The two hazards that last until a wait keep sets of SGPRs instead.
//!
//! **Not promised.** A hazard that neither AMD's guides nor LLVM describe is not found, nor is one on a register that
//! is reached through M0.

mod rule;
mod sgprs;
mod table;
mod terms;

use std::cmp::Reverse;

use wavetank_isa::{Class, Encoding, Family, Reg, Role, Target};

use self::rule::{Clock, Cure, Part, Rule, Ticks, When};
use self::sgprs::{SgprAccess, UnsettledSgprs};
use super::stream::{Facts, Site, SiteId, Sites, Use, Violation};
use crate::Kind;

/// The rows for one target. A set of them is a bit for each.
pub(crate) struct Rules(Vec<&'static Rule>);

impl Rules {
    /// `may_replay` tells whether the code may run with XNACK on.
    pub fn new(target: Target, may_replay: bool) -> Self {
        let applies =
            |rule: &&Rule| rule.families.contains(&target.family()) && (may_replay || rule.when != When::Unrepeatable);
        Self(table::RULES.iter().filter(applies).collect())
    }

    /// Whether the table has all of the target's hazards. Of gfx1250's family, gfx1251 has slower WMMAs.
    pub fn cover(target: Target) -> bool {
        target.family() >= Family::Gfx900 && target.name() != "gfx1251"
    }

    /// Whether the table has all of the instruction's hazards. It lacks those of pixel shaders' loads from LDS.
    pub fn cover_instruction(facts: &Facts) -> bool {
        facts.inst.encoding() != Encoding::LdsDirect
    }

    fn set(&self, test: impl Fn(&Rule) -> bool) -> u64 {
        self.0.iter().enumerate().fold(0, |set, (row, rule)| set | u64::from(test(rule)) << row)
    }
}

/// The part that an instruction can play in each rule.
pub(crate) struct Roles {
    /// The rows of which it is the first, each with its gap, the longest first.
    opens: Vec<(u8, Ticks)>,
    first_of: u64,
    second_of: u64,
    cures: u64,
    ticks: Ticks,
    /// How long it holds the matrix core.
    passes: Option<u8>,
    /// Whether its result can be one of two that are forwarded across a write to EXEC.
    is_forwarded: bool,
    sgprs: Option<Box<SgprAccess>>,
}

impl Roles {
    pub fn of(facts: &Facts, rules: &Rules) -> Self {
        let has = |part: Option<Part>| part.is_none_or(|part| facts.uses.iter().any(part.1));
        let first_of = rules.set(|rule| rule.first.1(facts) && has(rule.parts.map(|parts| parts.0)));
        let rows = (0..).zip(&rules.0).filter(|(row, _)| first_of >> row & 1 != 0);
        let mut opens: Vec<_> = rows.map(|(row, rule)| (row, rule.gap.after(facts))).collect();
        opens.sort_by_key(|&(_, gap)| Reverse(gap));
        Self {
            opens,
            first_of,
            second_of: rules.set(|rule| rule.second.1(facts) && has(rule.parts.map(|parts| parts.1))),
            cures: rules.set(|rule| rule.is_cured_by(facts)),
            ticks: Ticks::of(facts),
            passes: facts.is(Class::Mfma).then(|| rule::passes(facts)),
            is_forwarded: first_of & rules.set(|rule| rule.when == When::AcrossExecWrite) != 0,
            sgprs: SgprAccess::of(facts).map(Box::new),
        }
    }
}

/// An instruction that may still be too close.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Recent {
    site: SiteId,
    /// The rows that nothing has cured since.
    open: u64,
    elapsed: Ticks,
    /// Of an MFMA's result, the dwords that later MFMAs have written. The matrix core keeps their order.
    replaced: u32,
}

/// A row that two instructions break.
struct Breach {
    first: Recent,
    row: u8,
    gap: Ticks,
    reg: Option<Reg>,
}

/// What one wave has done lately.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct History {
    recent: Vec<Recent>,
    /// Pairs of recent instructions, the older first, that ran close together with a write to EXEC between them.
    /// After a join, `recent` cannot tell whether two were on the same path.
    across_exec: Vec<(SiteId, SiteId)>,
    sgprs: UnsettledSgprs,
}

impl History {
    /// As a function starts or returns, when the other side's instructions are not known.
    pub fn at_function_boundary(target: Target) -> Self {
        Self { sgprs: UnsettledSgprs::at_function_boundary(target), ..Self::default() }
    }

    #[inline]
    pub fn step(&mut self, sites: &Sites, id: SiteId, found: &mut Vec<Violation>) {
        let roles = &sites[id].roles;
        if self.recent.iter().any(|recent| recent.open & roles.second_of != 0) {
            self.check(sites, &sites[id], found);
        }
        if let Some(access) = &roles.sgprs {
            found.extend(self.sgprs.step(access, id, sites.target()));
        }
        if let Some(passes) = roles.passes {
            self.start_mfma(sites, &sites[id].facts, passes);
        }
        self.pass(sites, roles.ticks, roles.cures);
        if roles.is_forwarded {
            self.pair_across_exec(id);
        }
        if roles.first_of != 0 {
            let elapsed = Ticks::default().with(Clock::MatrixCoreFree, roles.passes.map_or(0, |passes| passes - 1));
            self.recent.push(Recent { site: id, open: roles.first_of, elapsed, replaced: 0 });
        }
    }

    fn start_mfma(&mut self, sites: &Sites, mfma: &Facts, passes: u8) {
        for recent in &mut self.recent {
            let Site { facts, roles, .. } = &sites[recent.site];
            recent.elapsed = recent.elapsed.at_mfma(passes);
            if let (Some(_), Some(old), Some(new)) = (roles.passes, facts.operand(Role::Dst), mfma.operand(Role::Dst)) {
                recent.replaced |= old.dwords_shared_with(new);
            }
        }
    }

    fn pair_across_exec(&mut self, newer: SiteId) {
        const MOST_BETWEEN_WRITERS: u8 = 2;
        self.across_exec.retain(|pair| pair.1 != newer && self.recent.iter().any(|recent| recent.site == pair.0));
        let is_close = |older: &&Recent| {
            older.elapsed.get(Clock::ExecWrites) > 0 && older.elapsed.get(Clock::Valus) <= MOST_BETWEEN_WRITERS + 1
        };
        self.across_exec.extend(self.recent.iter().filter(is_close).map(|older| (older.site, newer)));
    }

    /// An instruction that is skipped takes its time, and does nothing else.
    pub fn skip(&mut self, sites: &Sites) {
        self.pass(sites, Ticks::default().with(Clock::WaitStates, 1), 0);
    }

    #[inline]
    fn pass(&mut self, sites: &Sites, ticks: Ticks, cures: u64) {
        self.recent.retain_mut(|recent| {
            (recent.open, recent.elapsed) = (recent.open & !cures, recent.elapsed.plus(ticks));
            let mut opens = sites[recent.site].roles.opens.iter();
            opens.any(|&(row, gap)| recent.open >> row & 1 != 0 && recent.elapsed.is_short_of(gap))
        });
    }

    /// Reports the row that is furthest from being met, and goes on as if it had been.
    fn check(&mut self, sites: &Sites, second: &Site, found: &mut Vec<Violation>) {
        let mut worst: Option<Breach> = None;
        for &first in self.recent.iter().filter(|recent| recent.open & second.roles.second_of != 0) {
            for &(row, gap) in &sites[first.site].roles.opens {
                if (first.open & second.roles.second_of) >> row & 1 != 0
                    && first.elapsed.is_short_of(gap)
                    && let Some(reg) = self.meeting(sites, row, &first, &second.facts)
                {
                    let breach = Breach { first, row, gap, reg };
                    worst = worst.filter(|worst| worst.shortfall(sites) > breach.shortfall(sites)).or(Some(breach));
                }
            }
        }
        if let Some(breach) = worst {
            found.push(breach.describe(sites));
            let rule = breach.rule(sites);
            match rule.cure {
                Some(_) => self.pass(sites, Ticks::default(), 1 << breach.row),
                None => self.pass(sites, Ticks::default().with(rule.gap.clock(), breach.shortfall(sites)), 0),
            }
        }
    }

    /// If the rule is about these two instructions: the register that they share, where it names one.
    fn meeting(&self, sites: &Sites, row: u8, recent: &Recent, second: &Facts) -> Option<Option<Reg>> {
        let (rule, first) = (sites.rules().0[usize::from(row)], &sites[recent.site].facts);
        let holds = match rule.when {
            When::Always | When::Shifted | When::Aligned => true,
            When::SameOperation => first.name == second.name,
            When::OtherOperation => first.name != second.name,
            When::SameHardwareRegister => first.register_set() == second.register_set().or(second.register_got()),
            When::Upset => recent.elapsed.get(Clock::Upsets) > 0,
            When::AcrossExecWrite => self.forwards_partly(sites, recent, second),
            When::Unrepeatable => return self.spoils_clause(sites, row, first, second).map(Some),
        };
        let Some((first_part, second_part)) = rule.parts.filter(|_| holds) else { return holds.then_some(None) };
        let placed = |ours: &Use, theirs: &Use| match rule.when {
            _ if ours.role == Some(Role::Dst) && ours.dwords_shared_with(theirs) & !recent.replaced == 0 => false,
            When::Shifted => ours.reg != theirs.reg,
            When::Aligned => ours.reg == theirs.reg,
            _ => true,
        };
        let mut pairs = first.uses.iter().filter(|used| first_part.1(used)).flat_map(|ours| {
            second
                .uses
                .iter()
                .filter(move |theirs| second_part.1(theirs) && placed(ours, theirs))
                .map(move |theirs| (ours, theirs))
        });
        pairs.find_map(|(ours, theirs)| theirs.shared_with(ours)).map(Some)
    }

    /// A register that `member` reads and its clause overwrites, or that `last` both reads and overwrites.
    fn spoils_clause(&self, sites: &Sites, row: u8, member: &Facts, last: &Facts) -> Option<Reg> {
        let open = self.recent.iter().filter(|recent| recent.open >> row & 1 != 0);
        let mut loads = open.filter_map(|recent| sites[recent.site].facts.operand(Role::Dst)).peekable();
        loads.peek()?;
        // The other half of a 16-bit load, and the data of an atomic, are not read again.
        let overwrites = |result: &Use, reader: &Facts| {
            let mut sources = reader.uses.iter().filter(|used| used.read && !used.written);
            sources.find_map(|source| result.shared_with(source))
        };
        let own = last.operand(Role::Dst);
        loads.chain(own).find_map(|result| overwrites(result, member)).or_else(|| overwrites(own?, last))
    }

    /// Whether one source comes from `older`, and another from a recent instruction just across a write to EXEC.
    fn forwards_partly(&self, sites: &Sites, older: &Recent, reader: &Facts) -> bool {
        const MOST_BEFORE_READER: u8 = 4;
        let age = |recent: &Recent| recent.elapsed.get(Clock::Valus);
        let writes = |recent: &Recent, source: &Use| {
            sites[recent.site].facts.uses.iter().any(|used| used.written && used.shared_with(source).is_some())
        };
        let feeds_reader = |writer: &Recent| {
            reader
                .uses
                .iter()
                .filter(|used| used.read && used.is_vector() && writes(writer, used))
                .any(|source| !self.recent.iter().any(|later| age(later) < age(writer) && writes(later, source)))
        };
        let mut newer = self.recent.iter().filter(|newer| self.across_exec.contains(&(older.site, newer.site)));
        newer.any(|newer| age(newer) <= MOST_BEFORE_READER && age(newer) < age(older) && feeds_reader(newer))
            && feeds_reader(older)
    }

    /// The other side of a call or a return cannot know of an SGPR write that still needs its wait.
    pub fn check_function_boundary(&self, target: Target) -> Option<Violation> {
        self.sgprs.check_function_boundary(target)
    }

    pub fn len(&self) -> usize {
        self.recent.len() + self.across_exec.len() + self.sgprs.len()
    }

    /// Adds what another path has done lately, and tells whether that changed anything.
    pub fn join(&mut self, other: &Self) -> bool {
        let mut changed = self.sgprs.join(&other.sgprs);
        for pair in &other.across_exec {
            if !self.across_exec.contains(pair) {
                self.across_exec.push(*pair);
                changed = true;
            }
        }
        for theirs in &other.recent {
            let Some(ours) = self.recent.iter_mut().rfind(|ours| ours.site == theirs.site) else {
                self.recent.push(*theirs);
                changed = true;
                continue;
            };
            let (open, elapsed) = (ours.open | theirs.open, ours.elapsed.least(theirs.elapsed));
            let joined = Recent { open, elapsed, replaced: ours.replaced & theirs.replaced, ..*ours };
            changed |= std::mem::replace(ours, joined) != joined;
        }
        changed
    }
}

impl Breach {
    fn rule(&self, sites: &Sites) -> &'static Rule {
        sites.rules().0[usize::from(self.row)]
    }

    fn shortfall(&self, sites: &Sites) -> u8 {
        let clock = self.rule(sites).gap.clock();
        self.gap.get(clock) - self.first.elapsed.get(clock)
    }

    #[cold]
    fn describe(&self, sites: &Sites) -> Violation {
        let Rule { first, second, parts, gap, cure, source, .. } = self.rule(sites);
        let message = match (parts, self.reg) {
            (None, Some(reg)) => format!("a clause reads and overwrites {reg}, so a page fault cannot replay it"),
            (Some((ours, theirs)), Some(reg)) => {
                format!("{} {} {reg} too soon after {} {} it", second.0, theirs.0, first.0, ours.0)
            }
            _ => format!("{} comes too soon after {}", second.0, first.0),
        };
        let (has, owed, missing) =
            (self.first.elapsed.get(gap.clock()), self.gap.get(gap.clock()), self.shortfall(sites));
        let (fix, label) = match (cure, gap.clock()) {
            (Some(cure), _) => (advice(*cure, sites.target()), format!("the hazard starts here ({source})")),
            (None, Clock::Valus) => (
                if missing == 1 { "`v_nop`".to_owned() } else { format!("`v_nop` {missing} times") },
                format!("VALU instructions since this: {has} of {owed} ({source})"),
            ),
            (None, _) => (nops(missing), format!("wait states since this: {has} of {owed} ({source})")),
        };
        Violation::new(Kind::Hazard, message).after(self.first.site, label).needs(fix)
    }
}

fn advice(cure: Cure, target: Target) -> String {
    match cure {
        Cure::WaitOrMemory(field) => format!("`{}`", field.wait(target, 0)),
        Cure::Waits(fields) => {
            fields.iter().map(|field| format!("`{}`", field.wait(target, 0))).collect::<Vec<_>>().join(" and ")
        }
        Cure::Other(advice, _) => advice.to_owned(),
    }
}

fn nops(wait_states: u8) -> String {
    match wait_states {
        ..=16 => format!("`s_nop {}`", wait_states - 1),
        _ => format!("`s_nop 15` and {}", nops(wait_states - 16)),
    }
}

#[cfg(test)]
mod tests {
    use wavetank_isa::Inst;

    use super::*;
    use crate::check::stream::tests::{Case, cases};

    /// Steps through the faulty kernel in address order, with no other rule.
    fn trips(case: &Case, rule: &'static Rule) -> bool {
        let program = case.program("", true).unwrap();
        let object = &program.objects()[0];
        let (descriptor, mut bytes) = (&object.kernels()[0].descriptor, object.code().next().unwrap().1);
        let target = descriptor.target();
        let mut sites = Sites::new(target, descriptor.accum_offset(), Rules(vec![rule]));
        let (mut history, mut found) = (History::default(), Vec::new());
        while let Ok(inst) = Inst::decode(target, bytes) {
            bytes = &bytes[inst.size()..];
            let id = sites.add(0, inst);
            history.step(&sites, id, &mut found);
        }
        rule.families.contains(&target.family()) && !found.is_empty()
    }

    #[test]
    fn every_rule_has_a_case() {
        let cases: Vec<_> =
            ["hazards-gfx9.txt", "hazards-gfx10.txt", "hazards-gfx11.txt"].into_iter().flat_map(cases).collect();
        for (row, rule) in table::RULES.iter().enumerate() {
            assert!(cases.iter().any(|case| trips(case, rule)), "row {row}: {} after {}", rule.second.0, rule.first.0);
        }
    }

    #[test]
    fn the_rules_of_a_target_fit_in_a_set() {
        assert!(Target::all().all(|target| Rules::new(target, true).0.len() <= u64::BITS as usize));
    }
}
