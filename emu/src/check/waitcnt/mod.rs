//! Finds registers that are used while an instruction that needs them is still in flight.
//!
//! **Idea.** An instruction is in flight from its issue until a wait proves it complete, however fast it might be.
//!
//! **State.** For each instruction in flight and each counter that counts it: how many younger instructions have
//! joined the same in-order queue. A wait for a count of N retires those with N or more behind them. Where paths
//! join, an instruction is in flight if it is on either, with the smaller number.
//!
//! **Not promised.** Lanes are not told apart, a register that is reached through M0 is not seen, and waits that
//! only order global memory between waves are left to the race check.

mod counter;
mod lds;
pub(crate) mod ledger;

use wavetank_isa::{self as isa, Class, Encoding, Generation, Reg, Target};

use self::counter::{Counter, Guard, Queue, Ticket, Wait};
pub(crate) use self::lds::{LdsInFlight, WaveId};
use super::stream::{Facts, Footprint, Site, SiteId, Sites, Use, Violation};
use crate::Kind;

/// What an instruction does to the counters.
pub(crate) struct Effect {
    waits: Vec<Wait>,
    /// Each with the footprint of the registers that it guards.
    tickets: Vec<(Ticket, Footprint)>,
    /// For each kind of `Guard`, the registers by which this instruction could break it.
    threats: [Footprint; 4],
    write_order: Option<isa::Counter>,
    /// Whether it can start or finish a transfer of LDS, or use what one holds.
    concerns_lds: bool,
}

impl Effect {
    pub fn of(facts: &Facts) -> Self {
        let guarded = |ticket: Ticket| Footprint::of(facts.uses.iter().filter(|used| ticket.guard().covers(used)));
        let threat = |guard: Guard| Footprint::of(facts.uses.iter().filter(|used| guard.forbids(facts, used)));
        let guards = [Guard::Results, Guard::VectorResults, Guard::Sources, Guard::VectorSources];
        let waits = counter::waits(facts);
        Self {
            concerns_lds: facts.is_memory() || !waits.is_empty() || facts.name == "s_endpgm",
            waits,
            tickets: counter::tickets(facts).into_iter().map(|ticket| (ticket, guarded(ticket))).collect(),
            threats: guards.map(threat),
            write_order: counter::write_order(facts),
        }
    }
}

impl Guard {
    /// Whether an operand of the instruction in flight is guarded.
    fn covers(self, used: &Use) -> bool {
        match self {
            Self::Results => used.written,
            Self::VectorResults => used.written && used.is_vector(),
            Self::Sources => used.read,
            Self::VectorSources => used.read && used.is_vector(),
        }
    }

    /// Whether an operand of a later instruction must stay clear of what is guarded.
    fn forbids(self, later: &Facts, used: &Use) -> bool {
        match self {
            Self::Results => true,
            Self::VectorResults => later.is_memory(),
            Self::Sources | Self::VectorSources => used.written,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Pending {
    site: SiteId,
    ticket: Ticket,
    younger: u8,
    guard: Guard,
    guarded: Footprint,
    /// Of a VALU instruction: a bit for each half of its results that another has written since. Hardware orders
    /// those two, so only the later one needs a wait.
    replaced: u64,
    /// It or a younger one is in `Queue::WideMatrix`, so all that are issued from now on complete after it.
    is_fenced: bool,
    /// Of a VALU instruction: how many others have followed it, in any queue.
    age: u8,
    /// Whether every path on which it is in flight has since branched backwards.
    has_looped: bool,
}

impl Pending {
    fn new(site: SiteId, ticket: Ticket, guarded: Footprint) -> Self {
        let (guard, is_fenced) = (ticket.guard(), ticket.queue == Queue::WideMatrix);
        Self { site, ticket, younger: 0, guard, guarded, replaced: 0, is_fenced, age: 0, has_looped: false }
    }

    fn needed_wait(&self) -> Wait {
        self.ticket.needed_wait(self.younger)
    }

    /// The register over which a later instruction clashes with this one, and whether it reads it.
    fn clash(&self, earlier: &Site, later: &Site) -> Option<(Reg, bool)> {
        // The half of a flat load that goes to memory keeps its place among the other loads, as LLVM assumes.
        let is_flat_load = earlier.facts.inst.encoding() == Encoding::Flat && self.ticket.counter == Counter::Load;
        let own_order = if is_flat_load { Some(isa::Counter::Load) } else { earlier.effect.write_order };
        let in_order = self.guard == Guard::Results && own_order.is_some() && own_order == later.effect.write_order;
        // A 16-bit load of gfx11 can undo what the VALU does to the other half (LLVM's D16Writes32BitVgpr).
        let whole = later.facts.is_valu() && later.facts.inst.target().generation() == Generation::Gfx11;
        let guarded = || earlier.facts.uses.iter().filter(|used| self.guard.covers(used));
        let is_replaced = |used: &Use| self.replaced != 0 && self.halves_in(earlier, used) & !self.replaced == 0;
        let mut forbidden = later.facts.uses.iter().filter(|used| self.guard.forbids(&later.facts, used));
        forbidden.find_map(|used| {
            let reg = guarded().find_map(|other| used.shared_with(&if whole { other.widened() } else { *other }))?;
            ((used.read || !in_order) && !is_replaced(used)).then_some((reg, used.read))
        })
    }

    /// A bit for each half of the guarded registers that an operand names.
    fn halves_in(&self, earlier: &Site, used: &Use) -> u64 {
        let guarded = earlier.facts.uses.iter().filter(|ours| self.guard.covers(ours));
        guarded.fold(0, |bits, ours| bits.unbounded_shl(ours.halves()) | ours.halves_shared_with(used))
    }

    /// Whether the two guard the very same registers.
    fn is_like(&self, other: &Self, sites: &Sites) -> bool {
        let registers =
            |site: SiteId| sites[site].facts.uses.iter().filter(|used| self.guard.covers(used)).map(|used| used.reg);
        self.guarded == other.guarded && registers(self.site).eq(registers(other.site))
    }
}

/// What one wave has in flight.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct InFlight {
    pending: Vec<Pending>,
    /// In a function, a bit for each counter that may still count instructions of its caller.
    inherited: u16,
}

impl InFlight {
    /// As a function starts, its caller may have anything in flight.
    pub fn on_function_entry(target: Target) -> Self {
        let inherited = Counter::of_calls(target).iter().fold(0, |bits, &counter| bits | 1 << counter as u16);
        Self { pending: Vec::new(), inherited }
    }

    #[inline]
    pub fn step(&mut self, sites: &Sites, id: SiteId, is_expert: bool, found: &mut Vec<Violation>) {
        let site = &sites[id];
        site.effect.waits.iter().for_each(|&wait| self.wait(wait));
        // LLVM leaves expert mode around a call with no wait, and enters it again with none.
        if !is_expert && sites.target().generation() >= Generation::Gfx12 {
            self.pending.retain(|pending| !pending.ticket.counter.is_expert());
        }
        if self.inherited != 0 && !site.facts.uses.is_empty() {
            found.push(self.give_up_inherited(sites.target()));
        }
        let threats = &site.effect.threats;
        if self.pending.iter().any(|pending| pending.guarded.meets(threats[pending.guard as usize])) {
            self.check(sites, site, found);
        }
        for &(ticket, guarded) in &site.effect.tickets {
            if is_expert || !ticket.counter.is_expert() {
                self.issue(Pending::new(id, ticket, guarded), sites);
            }
        }
    }

    fn issue(&mut self, new: Pending, sites: &Sites) {
        let limit = new.ticket.counter.limit(sites.target());
        self.pending.retain_mut(|old| {
            let are_valus = [old.guard, new.guard] == [Guard::VectorResults; 2];
            // No VALU instruction stays in its pipeline while a counter's worth of others issue. Triton relies on it.
            old.age += u8::from(are_valus);
            old.is_fenced |= are_valus && new.is_fenced;
            if old.age >= limit && old.ticket.counter == new.ticket.counter {
                return false;
            } else if old.ticket == new.ticket && new.ticket.queue == Queue::Unordered {
                return !old.is_like(&new, sites);
            } else if old.ticket == new.ticket || old.ticket.may_share_queue(new.ticket) || (are_valus && old.is_fenced)
            {
                old.younger += 1;
                return old.site != new.site && old.younger < limit;
            } else if are_valus && old.guarded.meets(new.guarded) {
                let results = sites[new.site].facts.uses.iter().filter(|used| used.written);
                old.replaced |= results.fold(0, |bits, used| bits | old.halves_in(&sites[old.site], used));
            }
            true
        });
        // A store with no result matters only to its other tickets, and to a barrier.
        let has_stages = sites.target().generation() >= Generation::Gfx12;
        if new.guarded != Footprint::default() || has_stages || writes_lds(&new, sites) {
            self.pending.push(new);
        }
    }

    fn wait(&mut self, wait: Wait) {
        if wait.count == 0 {
            self.inherited &= !(1 << wait.counter as u16);
        }
        let is_retired = |pending: &Pending| wait.retires(pending.ticket, pending.younger);
        let is_early_stage = |pending: &Pending| matches!(pending.ticket.counter, Counter::X | Counter::VmVsrc);
        // An access that is complete has read its sources and been translated, and so have those before it.
        let completes = |stage: &Pending| {
            self.pending.iter().any(|other| other.site == stage.site && !is_early_stage(other) && is_retired(other))
        };
        let passed: Vec<_> =
            self.pending.iter().filter(|stage| is_early_stage(stage) && completes(stage)).copied().collect();
        let has_passed = |pending: &Pending| {
            passed.iter().any(|stage| stage.ticket == pending.ticket && stage.younger <= pending.younger)
        };
        self.pending.retain(|pending| !is_retired(pending) && !has_passed(pending));
    }

    /// Reports what the instruction must wait for, and goes on as if it had.
    fn check(&mut self, sites: &Sites, site: &Site, found: &mut Vec<Violation>) {
        let threatened = |pending: &&Pending| pending.guarded.meets(site.effect.threats[pending.guard as usize]);
        let mut clashes: Vec<_> = (self.pending.iter().filter(threatened))
            .filter_map(|pending| Some((*pending, pending.clash(&sites[pending.site], site)?)))
            .collect();
        clashes.iter().for_each(|(pending, _)| self.wait(pending.needed_wait()));
        // Vector addresses are translated in order, so the later access cannot overtake.
        clashes.retain(|(pending, _)| pending.ticket.counter != Counter::X || !site.facts.is_vmem());
        clashes.sort_by_key(|(pending, _)| (pending.ticket.counter, pending.needed_wait().count));
        clashes.dedup_by_key(|(pending, _)| pending.ticket.counter);
        for group in clashes.chunk_by(|a, b| a.0.ticket.counter.is_expert() == b.0.ticket.counter.is_expert()) {
            let (first, (reg, is_read)) = group[0];
            let waits = group.iter().map(|(pending, _)| pending.needed_wait());
            found.push(describe(&first, reg, is_read).needs(wait_list(sites.target(), waits)));
        }
    }

    fn give_up_inherited(&mut self, target: Target) -> Violation {
        let inherited = std::mem::take(&mut self.inherited);
        let counters = Counter::of_calls(target).iter().filter(|&&counter| inherited >> counter as u16 & 1 != 0);
        Violation::new(Kind::Waitcnt, "the function uses registers before it waits for what its caller has in flight")
            .needs(wait_list(target, counters.map(|&counter| Wait::until(counter, 0))))
    }

    /// The wave has been through a function that keeps the calling convention.
    pub fn return_from_call(&mut self, target: Target) {
        let counters = Counter::of_calls(target).iter().chain(&[Counter::X, Counter::VaVdst, Counter::VmVsrc]);
        counters.for_each(|&counter| self.wait(Wait::until(counter, 0)));
    }

    /// A caller takes the function's loads and its writes to LDS to be complete.
    pub fn check_return(&self, sites: &Sites) -> Option<Violation> {
        let is_owed = |pending: &&Pending| {
            let has_results = pending.guard == Guard::Results && pending.guarded != Footprint::default();
            has_results || writes_lds(pending, sites)
        };
        let pending = self.pending.iter().rfind(is_owed)?;
        let violation = Violation::new(Kind::Waitcnt, "the function returns while an access is still in flight");
        Some(violation.after(pending.site, ISSUED).needs(wait_list(sites.target(), [pending.needed_wait()])))
    }

    pub fn branch_backwards(&mut self) {
        self.pending.iter_mut().for_each(|pending| pending.has_looped = true);
    }

    /// For when addresses are not known: any write to LDS may be one that the barrier should publish. One from an
    /// earlier trip of a loop is let pass, since shipped code leaves those in flight where no other wave reads them.
    pub fn check_barrier(&mut self, sites: &Sites) -> Option<Violation> {
        let writes = self.pending.iter().filter(|pending| writes_lds(pending, sites) && !pending.has_looped);
        let pending = *writes.min_by_key(|pending| pending.younger)?;
        self.wait(pending.needed_wait());
        let violation = Violation::new(Kind::Waitcnt, "a write to LDS is still in flight at the barrier");
        Some(violation.after(pending.site, ISSUED).needs(wait_list(sites.target(), [pending.needed_wait()])))
    }

    pub fn len(&self) -> usize {
        self.pending.len()
    }

    /// Adds what another path has in flight, and tells whether that changed anything.
    pub fn join(&mut self, other: &Self) -> bool {
        let mut changed = other.inherited & !self.inherited != 0;
        self.inherited |= other.inherited;
        for theirs in &other.pending {
            let same = |ours: &&mut Pending| (ours.site, ours.ticket) == (theirs.site, theirs.ticket);
            let Some(ours) = self.pending.iter_mut().find(same) else {
                self.pending.push(*theirs);
                changed = true;
                continue;
            };
            let before = *ours;
            ours.younger = ours.younger.min(theirs.younger);
            ours.age = ours.age.min(theirs.age);
            ours.replaced &= theirs.replaced;
            ours.is_fenced &= theirs.is_fenced;
            ours.has_looped &= theirs.has_looped;
            changed |= *ours != before;
        }
        changed
    }
}

const ISSUED: &str = "issued here";

fn writes_lds(pending: &Pending, sites: &Sites) -> bool {
    let facts = &sites[pending.site].facts;
    pending.ticket.counter == Counter::Ds && facts.is_ds() && (facts.is(Class::Store) || facts.is(Class::Atomic))
}

fn wait_list(target: Target, waits: impl IntoIterator<Item = Wait>) -> String {
    let texts: Vec<_> = waits.into_iter().map(|wait| format!("`{}`", wait.counter.wait(target, wait.count))).collect();
    texts.join(" and ")
}

fn describe(pending: &Pending, reg: Reg, is_read: bool) -> Violation {
    let verb =
        if is_read && matches!(pending.guard, Guard::Results | Guard::VectorResults) { "read" } else { "overwritten" };
    let (kind, cause) = match pending.ticket.counter {
        Counter::VaVdst => (Kind::Hazard, "before the VALU has written it, in expert scheduling mode"),
        Counter::VmVsrc => (Kind::Hazard, "before a memory instruction has read it, in expert scheduling mode"),
        Counter::X => (Kind::Waitcnt, "while an access that reads it may still be replayed"),
        Counter::Exp => (Kind::Waitcnt, "before an earlier instruction has sent it"),
        _ => (Kind::Waitcnt, "while a load into it is still in flight"),
    };
    Violation::new(kind, format!("{reg} is {verb} {cause}")).after(pending.site, ISSUED)
}
