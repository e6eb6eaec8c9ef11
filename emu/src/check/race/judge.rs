//! Decides whether two accesses race, and whether one reads a flag that the other wrote.

use std::ops::Range;

use super::WaveState;
use super::cells::{Cell, Event, Staleness, What};
use super::clock::{Clock, Flags};
use super::report::{self, Gap};
use super::site::{Scope, Site};
use super::spare::Spare;
use crate::Kind;
use crate::check::Findings;
use crate::lower::Program;
use crate::observer::{Access, AccessKind, Space, Step};

/// Judges the accesses of one instruction.
pub(super) struct Judge<'a> {
    pub code: &'a Program<'a>,
    pub sites: &'a [Site],
    pub wave: &'a WaveState,
    /// The waves of its workgroup, and of its cluster.
    pub members: Range<u32>,
    pub cluster: Range<u32>,
    pub fresh: &'a Clock,
}

impl Judge<'_> {
    /// Whether lockstep, a barrier or a flag within the workgroup orders the event. Nothing more is needed then.
    #[inline]
    fn is_near(&self, event: Event) -> bool {
        let known = self.wave.knows.near.get(event.wave.wrapping_sub(self.cluster.start) as usize);
        event.wave == self.wave.number || known.is_some_and(|&known| event.time() < known)
    }

    #[inline]
    pub fn precedes(&self, event: Event) -> bool {
        self.is_near(event) || event.time() < self.wave.knows.far.times(event.wave).issued
    }

    /// Whether `compare` and `synchronise` would have nothing to do, as for nearly all accesses.
    #[inline(always)]
    pub fn is_plain(&self, cell: &Cell, event: Event) -> bool {
        !event.what().is_flag() && cell.conflicts(event).all(|other| !other.what().is_flag() && self.is_near(other))
    }

    #[inline(never)]
    pub fn compare(
        &self,
        cell: &Cell,
        event: Event,
        (access, address): (&Access, u64),
        staleness: Staleness,
        step: &Step<'_>,
        (findings, spares): (&mut Findings, &mut [Spare]),
    ) {
        for earlier in cell.conflicts(event).filter(|&earlier| !self.is_near(earlier)) {
            let is_harmless = || access.kind == AccessKind::Store { changed: false } && earlier.what().is_store();
            if let Some(gap) = self.gap(earlier, event, access.space, staleness)
                && !is_harmless()
                && !self.is_synchronisation(earlier, event, access.space)
            {
                let (pair, cause) = ([earlier, event], report::cause(earlier, step, findings));
                let describe = |findings: &Findings| {
                    report::race(self.code, pair, gap, &access.lane_at(address + event.first_byte()), step, findings)
                };
                match self.spare_wave(pair, spares) {
                    Some(spare) => spares[spare].hold(cause, || describe(findings)),
                    None => findings.report(Kind::Race, cause, describe),
                }
            }
        }
    }

    /// The place in the cluster of a wave whose part in a race is a load that it may only repeat.
    fn spare_wave(&self, mut pair: [Event; 2], spares: &[Spare]) -> Option<usize> {
        pair.sort_by_key(|event| event.what());
        let place =
            |event: Event| self.members.contains(&event.wave).then(|| (event.wave - self.cluster.start) as usize);
        let (reader, writer) = (place(pair[0])?, place(pair[1])?);
        (pair[0].what() == What::Load && spares[reader].only_repeats(pair[0].id(), &spares[writer])).then_some(reader)
    }

    /// What is missing between an event that is not near and a later one.
    fn gap(&self, earlier: Event, event: Event, space: Space, staleness: Staleness) -> Option<Gap> {
        let (times, time, writer) =
            (self.wave.knows.far.times(earlier.wave), earlier.time(), &self.sites[earlier.id()]);
        if time >= times.issued {
            return Some(Gap::Unordered { same_group: self.members.contains(&earlier.wave) });
        }
        if earlier.what() == What::Load || self.needed_scope(earlier, space) == Scope::Workgroup {
            return None;
        }
        if time >= times.written_back && !writer.writes_through {
            return Some(Gap::NotWrittenBack);
        }
        if time >= times.written_back && time >= times.complete {
            return Some(Gap::InFlight);
        }
        // Hand-written code may count on a line that no cache held before the store. Compiled code owes its acquire.
        let is_first_read = staleness != Staleness::Stale && writer.scope == Scope::Device;
        let may_be_cached =
            event.what() == What::Load && self.sites[event.id()].scope < Scope::Device && !is_first_read;
        (may_be_cached && time >= self.fresh.times(earlier.wave).issued).then_some(Gap::NotInvalidated)
    }

    fn needed_scope(&self, other: Event, space: Space) -> Scope {
        if space == Space::Global && !self.members.contains(&other.wave) { Scope::Device } else { Scope::Workgroup }
    }

    /// Whether two conflicting events are meant to meet, and can.
    fn is_synchronisation(&self, earlier: Event, event: Event, space: Space) -> bool {
        let needed = self.needed_scope(earlier, space);
        let site = |event: Event| &self.sites[event.id()];
        let is_marked = |event: Event| site(event).scope >= needed;
        let arrives = |write: Event| needed == Scope::Workgroup || site(write).writes_through;
        let mut pair = [earlier, event];
        pair.sort_by_key(|event| event.what());
        let [first, second] = pair;
        match pair.map(Event::what) {
            [What::Load, What::Atomic] if site(first).guesses(self.code) => true,
            [What::Load, _] => arrives(second) && self.reads_flag(first, second.what(), needed),
            [What::Store, What::Atomic] => arrives(first) && site(second).polls(self.code),
            [What::LoneStore, What::Atomic] => {
                arrives(first) && (is_marked(first) || site(second).exchanges || site(second).polls(self.code))
            }
            [What::LoneStore, What::LoneStore] => is_marked(first) && is_marked(second),
            [what, _] => what == What::Atomic,
        }
    }

    /// Whether a load or an atomic takes what was written for a flag.
    fn reads_flag(&self, read: Event, written: What, needed: Scope) -> bool {
        let site = &self.sites[read.id()];
        match read.what() {
            What::Load if site.scope >= needed && written.is_flag() => true,
            What::Load => (needed == Scope::Workgroup || site.scope >= needed) && site.polls(self.code),
            What::Atomic => site.returns && (written.is_flag() || site.polls(self.code)),
            _ => false,
        }
    }

    /// Takes what a flag tells, and leaves in it what its writer knows. An atomic passes on what it found there.
    #[inline(never)]
    pub fn synchronise(
        &self,
        cell: &Cell,
        event: Event,
        space: Space,
        (flags, address): (&mut Flags, u64),
        release: Option<&Clock>,
        learned: &mut Clock,
    ) {
        let last = cell.last_write(event).filter(|&last| last.what().is_flag() || !self.is_near(last));
        let told = |last: Event, flags: &Flags| {
            let kept = last.what().is_flag().then(|| flags.get(address)).flatten();
            kept.unwrap_or_else(|| Clock::everything_before(last.time() + 1))
        };
        if let Some(last) = last
            && (last.what().is_flag() || !self.precedes(last))
            && self.reads_flag(event, last.what(), self.needed_scope(last, space))
        {
            *learned = learned.joined(&told(last, flags));
        }
        if let Some(release) = release.filter(|_| event.what().is_flag()) {
            let passed_on = last.filter(|last| event.what() == What::Atomic && last.what().is_flag());
            let clock = passed_on.map_or_else(|| release.clone(), |last| told(last, flags).joined(release));
            flags.set(address, clock);
        }
    }
}
