//! Finds bytes of LDS that are used while a transfer of them is still in flight. It needs addresses, so only a run
//! can do it.
//!
//! **Idea.** A copy between global memory and LDS holds its bytes until its wave has waited for it, or until someone
//! looks at the LDS barrier that it signals. A transfer that is in flight when its wave signals a barrier is not
//! published by that barrier, even if the wave waits just afterwards. Only a use of the very bytes is reported, so a
//! wave may keep the next tile in flight across a barrier.
//!
//! **State.** The transfers in flight in a cluster, and those that its latest barriers did not publish.
//!
//! **Not promised.** A plain read of LDS that is in flight at a barrier is taken to be done before any later write.

use std::ops::Range;
use std::rc::Rc;

use wavetank_isa::Role;

use super::counter::{Counter, Ticket};
use super::{ISSUED, wait_list};
use crate::Kind;
use crate::check::stream::{Site, SiteId, Sites, Violation};
use crate::machine::{BarrierId, Phase};
use crate::observer::{Access, AccessKind, Reach, Space, Step};

/// A wave's workgroup within its cluster, and its place in that.
pub(crate) type WaveId = (usize, usize);

#[derive(Clone)]
struct Transfer {
    wave: WaveId,
    site: SiteId,
    ticket: Ticket,
    younger: u8,
    is_copy: bool,
    kind: AccessKind,
    /// In order, and apart.
    bytes: Rc<[Range<u64>]>,
    /// The LDS barrier that its completion signals.
    signals: Option<u64>,
}

/// A transfer as it stood when its wave signalled a barrier.
struct Unpublished {
    transfer: Transfer,
    phase: Phase,
    barrier: SiteId,
}

#[derive(Default)]
pub(crate) struct LdsInFlight {
    transfers: Vec<Transfer>,
    unpublished: Vec<Unpublished>,
}

/// The LDS of a cluster's workgroups as one range of addresses.
fn place(access: &Access) -> Option<Range<u64>> {
    let (Space::Lds { group }, Reach::Inside) = (access.space, access.reach) else { return None };
    let start = (group as u64) << 32 | access.address;
    Some(start..start + u64::from(access.len))
}

fn merged<'a>(accesses: impl Iterator<Item = &'a Access>) -> Rc<[Range<u64>]> {
    let mut ranges: Vec<_> = accesses.filter_map(place).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let joins = next.start <= last.end;
        last.end = if joins { last.end.max(next.end) } else { last.end };
        joins
    });
    ranges.into()
}

impl Transfer {
    /// The accesses that conflict with this transfer, if any do. `span` holds them all.
    fn conflicts<'a>(&self, accesses: &'a [Access], span: &Range<u64>) -> Option<Vec<&'a Access>> {
        let meets = |range: &Range<u64>| {
            let next = self.bytes.partition_point(|held| held.end <= range.start);
            self.bytes.get(next).is_some_and(|held| held.start < range.end)
        };
        let commutes = |kind| {
            use AccessKind::{Atomic, Load};
            matches!((self.kind, kind), (Load, Load) | (Atomic { .. }, Atomic { .. }))
        };
        let conflicts = |access: &&Access| !commutes(access.kind) && place(access).is_some_and(|range| meets(&range));
        meets(span).then(|| accesses.iter().filter(conflicts).collect()).filter(|found: &Vec<_>| !found.is_empty())
    }

    fn describe(&self, accesses: &[&Access], cause: &str) -> Violation {
        let access = accesses[0];
        let verb = if access.kind == AccessKind::Load { "read" } else { "written" };
        let what = match (self.is_copy, self.kind) {
            (true, AccessKind::Load) => "a copy from it",
            (true, _) => "a copy to it",
            (false, _) => "a write to it",
        };
        Violation::new(Kind::Waitcnt, format!("LDS+{:#x} is {verb}, but {what} {cause}", access.address))
            .in_lanes(Access::lanes(accesses.iter().copied()))
            .after_in(self.wave, self.site, ISSUED)
    }

    fn wait(&self, sites: &Sites) -> String {
        wait_list(sites.target(), [self.ticket.needed_wait(self.younger)])
    }
}

impl LdsInFlight {
    /// `passed` is the last phase of a barrier that let the wave go on.
    #[inline]
    pub fn step(
        &mut self,
        sites: &Sites,
        id: SiteId,
        step: &Step<'_>,
        passed: Option<Phase>,
        found: &mut Vec<Violation>,
    ) {
        let (site, wave) = (&sites[id], (step.wave.group, step.wave.index));
        if site.effect.concerns_lds {
            self.count(sites, site, wave);
            if site.facts.may_touch_lds() && !step.accesses.is_empty() {
                self.check(sites, site, step, passed, found);
                self.issue(site, id, step.accesses, wave);
            }
        }
        if let Some(phase) = step.signalled {
            self.signal(id, wave, phase);
        }
    }

    /// Steps over an instruction that touches no memory, and signals no barrier.
    #[inline]
    pub fn pass(&mut self, sites: &Sites, id: SiteId, wave: WaveId) {
        if !self.transfers.is_empty() {
            self.count(sites, &sites[id], wave);
        }
    }

    pub fn heeds(site: &Site) -> bool {
        site.effect.concerns_lds
    }

    fn count(&mut self, sites: &Sites, site: &Site, wave: WaveId) {
        let effect = &site.effect;
        if site.facts.name == "s_endpgm" {
            self.transfers.retain(|transfer| transfer.wave != wave);
        } else {
            self.transfers.retain_mut(|transfer| {
                let Transfer { ticket, younger, .. } = *transfer;
                let is_retired = || effect.waits.iter().any(|wait| wait.retires(ticket, younger));
                transfer.younger += u8::from(transfer.wave == wave && effect.tickets.iter().any(|new| new.0 == ticket));
                transfer.wave != wave || (!is_retired() && transfer.younger < ticket.counter.limit(sites.target()))
            });
        }
    }

    fn check(
        &mut self,
        sites: &Sites,
        site: &Site,
        step: &Step<'_>,
        passed: Option<Phase>,
        found: &mut Vec<Violation>,
    ) {
        if self.unpublished.is_empty() && !self.transfers.iter().any(|transfer| transfer.is_copy) {
            return;
        }
        let wave = (step.wave.group, step.wave.index);
        let hull = |a: Range<u64>, b: Range<u64>| a.start.min(b.start)..a.end.max(b.end);
        let Some(span) = step.accesses.iter().filter_map(place).reduce(hull) else { return };
        if site.facts.operand(Role::Dst).is_some() {
            self.observe_signals(&span);
        }
        // One wave's copies of one kind are taken to reach LDS in order.
        let is_ordered = |transfer: &Transfer| {
            transfer.wave == wave && site.effect.tickets.iter().any(|new| new.0 == transfer.ticket)
        };
        let late = self.unpublished.iter().filter(|late| Some(late.phase) == passed && late.transfer.wave != wave);
        let late = late.filter(|late| late.phase.barrier == BarrierId::Cluster || late.transfer.wave.0 == wave.0);
        let mut copies = self.transfers.iter().rev().filter(|transfer| transfer.is_copy && !is_ordered(transfer));
        if let Some((late, accesses)) =
            late.rev().find_map(|late| Some((late, late.transfer.conflicts(step.accesses, &span)?)))
        {
            let violation = late.transfer.describe(&accesses, "was still in flight at the barrier");
            let violation = violation.after_in(late.transfer.wave, late.barrier, "the barrier is here");
            found.push(violation.help(format!("needs {} before the barrier", late.transfer.wait(sites))));
        } else if let Some((copy, accesses)) =
            copies.find_map(|copy| Some((copy, copy.conflicts(step.accesses, &span)?)))
        {
            let violation = copy.describe(&accesses, "is still in flight");
            found.push(match copy.wave == wave {
                true => violation.needs(copy.wait(sites)),
                false => violation.help(format!("the wave that copies needs {}, and then a barrier", copy.wait(sites))),
            });
        }
    }

    /// A wave that polls an LDS barrier is taken to go on only once the copies that signal it are done.
    fn observe_signals(&mut self, read: &Range<u64>) {
        let is_unseen = |transfer: &Transfer| transfer.signals.is_none_or(|barrier| !read.contains(&barrier));
        self.transfers.retain(is_unseen);
        self.unpublished.retain(|late| is_unseen(&late.transfer));
    }

    fn issue(&mut self, site: &Site, id: SiteId, accesses: &[Access], wave: WaveId) {
        let is_copy = site.facts.is_copy();
        let mut tickets = site.effect.tickets.iter().map(|&(ticket, _)| ticket);
        let is_atomic = |access: &&Access| matches!(access.kind, AccessKind::Atomic { .. });
        let Some(first) = accesses.iter().find(|access| place(access).is_some()) else { return };
        let arrival = || accesses.iter().filter(is_atomic).find_map(place).map(|barrier| barrier.start);
        let Some(ticket) = tickets.find(|ticket| is_copy || ticket.counter == Counter::Ds) else {
            // An asynchronous arrival, which follows the wave's copies.
            let earlier = self.transfers.iter_mut().chain(self.unpublished.iter_mut().map(|late| &mut late.transfer));
            for copy in earlier.filter(|copy| copy.wave == wave && copy.ticket.counter == Counter::Async) {
                copy.signals = copy.signals.or_else(arrival);
            }
            return;
        };
        if !is_copy && is_atomic(&first) {
            self.release(wave);
        }
        if is_copy || first.kind != AccessKind::Load {
            let bytes = merged(accesses.iter().filter(|access| !is_copy || !is_atomic(access)));
            let signals = is_copy.then(arrival).flatten();
            self.transfers.push(Transfer {
                wave,
                site: id,
                ticket,
                younger: 0,
                is_copy,
                kind: first.kind,
                bytes,
                signals,
            });
        }
    }

    /// An atomic may tell other waves of the wave's plain writes, which it follows, and of its finished copies.
    fn release(&mut self, wave: WaveId) {
        let is_running = |copy: &Transfer| self.transfers.iter().any(|other| Rc::ptr_eq(&other.bytes, &copy.bytes));
        self.unpublished
            .retain(|Unpublished { transfer, .. }| transfer.wave != wave || (transfer.is_copy && is_running(transfer)));
    }

    fn signal(&mut self, barrier: SiteId, wave: WaveId, phase: Phase) {
        // Other waves may still be between the last phase and this one.
        let is_current = |old: Phase| old.barrier != phase.barrier || old.number + 1 == phase.number;
        self.unpublished.retain(|late| late.transfer.wave != wave || is_current(late.phase));
        let own = self.transfers.iter().filter(|transfer| transfer.wave == wave);
        self.unpublished.extend(own.map(|transfer| Unpublished { transfer: transfer.clone(), phase, barrier }));
    }
}
