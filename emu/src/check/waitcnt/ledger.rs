//! Everything that a wave has in flight, for the debugger. The check itself forgets what can break no rule.

use std::collections::VecDeque;

use wavetank_isa::{Generation, Inst, Target};

use super::counter::{self, Counter, Queue, Ticket, Wait};
use crate::check::Facts;
use crate::machine::Mode;

const COUNTERS: usize = Counter::VmVsrc as usize + 1;
const QUEUES: usize = Queue::Matrix as usize + 1;

/// What an instruction does to the counters.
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
            let entries = &mut self.0[ticket.counter as usize];
            if entries.len() >= limit.into() {
                entries.pop_front();
            }
            entries.push_back((ticket, issue));
        }
    }

    fn wait(&mut self, wait: Wait) {
        let mut newest = None;
        let entries = &mut self.0[wait.counter as usize];
        let mut younger = queue_lengths(entries);
        entries.retain(|&(ticket, issue)| {
            younger[ticket.queue as usize] -= 1;
            let is_retired = wait.retires(ticket, younger[ticket.queue as usize]);
            newest = if is_retired { Some(issue.step) } else { newest };
            !is_retired
        });
        // An access that is complete has read its sources and been translated, and so have those before it.
        let stages = [Counter::X, Counter::VmVsrc];
        for stage in stages.into_iter().filter(|_| !stages.contains(&wait.counter)) {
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
                younger[ticket.queue as usize] -= 1;
                let count = ticket.needed_wait(younger[ticket.queue as usize]).count;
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
