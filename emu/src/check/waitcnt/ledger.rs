//! Everything that a wave has in flight, for the debugger. The check itself forgets what can break no rule.

use std::collections::VecDeque;

use wavetank_isa::{Generation, Inst, Target};

use super::counter::{self, Counter, Queue, Ticket, Wait};
use crate::check::Facts;
use crate::machine::{Mode, lanes_of};

const COUNTERS: usize = Counter::VmVsrc as usize + 1;
const QUEUES: usize = Queue::WideMatrix as usize + 1;
/// The counters of earlier stages of an access, which a wait for its completion lowers too.
const STAGES: [Counter; 2] = [Counter::X, Counter::VmVsrc];

/// What an instruction does to the counters.
#[derive(Clone)]
pub(crate) struct Marks {
    waits: Vec<Wait>,
    /// Each with its counter's limit.
    tickets: Vec<(Ticket, u8)>,
}

impl Marks {
    /// None if it does nothing to them.
    pub fn of(inst: &Inst) -> Option<Self> {
        let facts = Facts::new(inst.clone(), 256);
        let tickets = counter::tickets(&facts).into_iter().map(|ticket| (ticket, ticket.counter.limit(inst.target())));
        let marks = Self { waits: counter::waits(&facts), tickets: tickets.collect() };
        (!marks.waits.is_empty() || !marks.tickets.is_empty()).then_some(marks)
    }

    /// Whether they matter outside expert scheduling mode too.
    pub fn always_count(&self) -> bool {
        let counters = self.tickets.iter().map(|(ticket, _)| ticket.counter);
        counters.chain(self.waits.iter().map(|wait| wait.counter)).any(|counter| !counter.is_expert())
    }
}

/// One run of an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Issue {
    pub address: u64,
    pub mode: Mode,
    /// Its place among the wave's instructions.
    pub step: u64,
}

/// What a whole block does to the counters, outside expert mode. Steps count from the block's start.
///
/// Whether an entry lasts depends only on what comes after it. So a block always leaves the same entries of its own.
pub(crate) struct Passage {
    marks: Vec<(Marks, Issue)>,
    /// A bit for each counter whose older entries it may retire, and for each where it retires them all.
    disturbed: u64,
    emptied: u64,
    /// Its own that are still in flight at its end, each with its counter's limit.
    left: Vec<(Ticket, u8, Issue)>,
}

fn bits(counters: impl IntoIterator<Item = Counter>) -> u64 {
    counters.into_iter().fold(0, |bits, counter| bits | 1 << counter as u32)
}

impl Passage {
    pub fn new(mut marks: Vec<(Marks, Issue)>, target: Target) -> Self {
        marks.retain(|(marks, _)| marks.always_count());
        let mut alone = Ledger::default();
        marks.iter().for_each(|(marks, issue)| alone.step(marks, *issue, false));
        let left = alone.0.iter().flatten().map(|&(ticket, issue)| (ticket, ticket.counter.limit(target), issue));
        let waits = || marks.iter().flat_map(|(marks, _)| &marks.waits);
        let raised = bits(marks.iter().flat_map(|(marks, _)| &marks.tickets).map(|(ticket, _)| ticket.counter));
        let waited = bits(waits().map(|wait| wait.counter));
        let disturbed = if waited == 0 { 0 } else { waited | raised & bits(STAGES) };
        let emptied = bits(waits().filter(|wait| wait.empties_counter()).map(|wait| wait.counter));
        Self { disturbed, emptied, left: left.collect(), marks }
    }
}

/// For each counter, oldest first.
#[derive(Clone, Default)]
pub(crate) struct Ledger([VecDeque<(Ticket, Issue)>; COUNTERS]);

impl Ledger {
    #[inline]
    pub fn step(&mut self, marks: &Marks, issue: Issue, is_expert: bool) {
        for &wait in &marks.waits {
            if !self.0[wait.counter as usize].is_empty() {
                self.wait(wait);
            }
        }
        for &(ticket, limit) in marks.tickets.iter().filter(|(ticket, _)| is_expert || !ticket.counter.is_expert()) {
            self.add(ticket, limit, issue);
        }
    }

    #[inline]
    fn add(&mut self, ticket: Ticket, limit: u8, issue: Issue) {
        let entries = &mut self.0[ticket.counter as usize];
        if entries.len() >= limit.into() {
            entries.pop_front();
        }
        entries.push_back((ticket, issue));
    }

    /// Those of some counters that have entries.
    #[inline]
    fn occupied(&self, counters: u64) -> u64 {
        lanes_of(counters).fold(0, |bits, counter| bits | u64::from(!self.0[counter].is_empty()) << counter)
    }

    #[inline]
    pub fn is_unchanged_by(&self, passage: &Passage) -> bool {
        passage.left.is_empty() && self.occupied(passage.disturbed) == 0
    }

    /// As `step` for each instruction of a block that the wave entered after `steps`.
    pub fn pass(&mut self, passage: &Passage, steps: u64) {
        let placed = |issue: Issue| Issue { step: steps + issue.step, ..issue };
        let met = self.occupied(passage.disturbed);
        let met = if met == 0 { 0 } else { met | self.occupied(bits(STAGES)) };
        if met & !passage.emptied == 0 {
            lanes_of(met).for_each(|counter| self.0[counter].clear());
            passage.left.iter().for_each(|&(ticket, limit, issue)| self.add(ticket, limit, placed(issue)));
        } else {
            passage.marks.iter().for_each(|(marks, issue)| self.step(marks, placed(*issue), false));
        }
    }

    fn wait(&mut self, wait: Wait) {
        let mut newest = None;
        let entries = &mut self.0[wait.counter as usize];
        let mut younger = queue_lengths(entries);
        entries.retain(|&(ticket, issue)| {
            let is_retired = wait.retires(ticket, take_oldest(&mut younger, ticket.queue));
            newest = if is_retired { Some(issue.step) } else { newest };
            !is_retired
        });
        // An access that is complete has read its sources and been translated, and so have those before it.
        for stage in STAGES.into_iter().filter(|_| !STAGES.contains(&wait.counter)) {
            let entries = &mut self.0[stage as usize];
            if let Some(&(done, last)) = entries.iter().find(|(_, issue)| Some(issue.step) == newest) {
                entries.retain(|&(ticket, issue)| ticket != done || issue.step > last.step);
            }
        }
    }

    /// Each entry with its counter's name, and the laxest wait that shows it complete.
    pub fn entries(&self, target: Target, is_expert: bool) -> Vec<(&'static str, Issue, String)> {
        let mut listed = Vec::new();
        for entries in &self.0 {
            let mut younger = queue_lengths(entries);
            for &(ticket, issue) in entries.iter().filter(|(ticket, _)| is_expert || !ticket.counter.is_expert()) {
                let count = ticket.needed_wait(take_oldest(&mut younger, ticket.queue)).count;
                listed.push((name(ticket.counter, target), issue, ticket.counter.wait(target, count)));
            }
        }
        listed
    }
}

fn queue_lengths(entries: &VecDeque<(Ticket, Issue)>) -> [u8; QUEUES] {
    let mut lengths = [0; QUEUES];
    entries.iter().for_each(|(ticket, _)| lengths[ticket.queue as usize] += 1);
    lengths
}

/// Gives how many of the others complete after it.
#[inline]
fn take_oldest(lengths: &mut [u8; QUEUES], queue: Queue) -> u8 {
    lengths[queue as usize] -= 1;
    match queue {
        Queue::WideMatrix => lengths.iter().sum(),
        _ => lengths[queue as usize] + lengths[Queue::WideMatrix as usize],
    }
}

fn name(counter: Counter, target: Target) -> &'static str {
    match (counter, target.generation() >= Generation::Gfx12) {
        (Counter::Load, false) => "vmcnt",
        (Counter::Store, false) => "vscnt",
        (Counter::Ds, false) => "lgkmcnt",
        (Counter::Load, true) => "loadcnt",
        (Counter::Store, true) => "storecnt",
        (Counter::Ds, true) => "dscnt",
        (Counter::Sample, _) => "samplecnt",
        (Counter::Bvh, _) => "bvhcnt",
        (Counter::Km, _) => "kmcnt",
        (Counter::Exp, _) => "expcnt",
        (Counter::Async, _) => "asynccnt",
        (Counter::Tensor, _) => "tensorcnt",
        (Counter::X, _) => "xcnt",
        (Counter::VaVdst, _) => "va_vdst",
        (Counter::VmVsrc, _) => "vm_vsrc",
    }
}
