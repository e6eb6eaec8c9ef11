//! Going backwards. The past is replayed a stretch at a time, the latest first, until one holds what is looked for.

use std::sync::atomic::{AtomicBool, Ordering};

use wavetank_emu::stepping::{Executed, Halt, Instruction, Probe, Stepper, WaveId};

use crate::debugger::{Debugger, Stop};
use crate::error::Result;
use crate::motion::{Motion, Position};
use crate::sentry::{Hit, Sentry};
use crate::symbols::Symbols;

/// What is looked for is mostly near, and a run that is watched is slow. So stretches start short.
const FIRST_STRETCH: u64 = 1 << 14;
/// Bounds what is noted of one stretch.
const MAX_STRETCH: u64 = 1 << 20;

pub(crate) enum Search {
    Found,
    /// It got back to this time.
    Interrupted(u64),
    Exhausted,
}

/// Replays ever earlier stretches until `is_done`. The time is left anywhere. If only one wave matters, stretches in
/// which that did not run are passed over.
pub(crate) fn search<'s, P: Probe<'s>>(
    stepper: &mut Stepper<'s>,
    interrupt: &AtomicBool,
    only: Option<WaveId>,
    probe: &mut P,
    is_done: fn(&mut P) -> bool,
) -> Search {
    let last_run =
        |now: &Stepper<'_>| only.and_then(|wave| now.wave(wave)).map_or(now.time(), |view| view.idle_since());
    let (mut end, mut length) = (last_run(stepper), FIRST_STRETCH);
    while end > 0 {
        stepper.seek(stepper.snapshot_time(end - 1).max(end.saturating_sub(length)));
        let earlier = last_run(stepper);
        if interrupt.load(Ordering::Relaxed) || stepper.replay(end, probe, interrupt) == Halt::Interrupted {
            return Search::Interrupted(end);
        } else if is_done(probe) {
            return Search::Found;
        }
        (end, length) = (earlier, MAX_STRETCH.min(8 * length));
    }
    Search::Exhausted
}

/// An instruction of the wave that is stepped.
#[derive(Clone, Copy)]
struct Mark {
    time: u64,
    address: u64,
    calls: u32,
    is_first: bool,
}

/// Takes the wave's instructions, the latest first.
struct Goal<'a> {
    wave: WaveId,
    motion: &'a Motion,
    start: Position,
    seen: u64,
    /// Where to stop, unless the line begins earlier still.
    best: Option<(u64, Position)>,
    is_done: bool,
    /// Whether it ran out of instructions.
    is_at_start: bool,
}

impl Goal<'_> {
    fn take(&mut self, mark: Mark, symbols: &Symbols<'_>) {
        let (start, calls) = (&self.start, mark.calls as usize);
        let here = || Position::of(symbols, mark.address, calls);
        self.seen += 1;
        let arrival = match self.motion {
            Motion::Instructions(count) => (self.seen == *count).then(here),
            Motion::NextInstruction => (calls <= start.calls).then(here),
            Motion::Finish => Some(here()).filter(|here| start.is_left_by(here)),
            _ => {
                self.take_line(mark.time, here(), symbols);
                None
            }
        };
        if let Some(here) = arrival {
            (self.best, self.is_done) = (Some((mark.time, here)), true);
        }
        if mark.is_first && !self.is_done {
            (self.is_at_start, self.is_done) = (self.best.is_none(), true);
            self.best.get_or_insert_with(|| (mark.time, Position::of(symbols, mark.address, calls)));
        }
    }

    /// Looks for the start of the line that ran last.
    fn take_line(&mut self, time: u64, mut here: Position, symbols: &Symbols<'_>) {
        let enters = *self.motion == Motion::Step;
        let line = self.best.as_ref().map_or(&self.start, |(_, line)| line);
        if !here.has_line() || !symbols.is_statement(here.address) || (!enters && here.calls > line.calls) {
            return;
        }
        if !enters && here.calls == line.calls {
            here.depth = line.shared(&here, |a, b| a.id == b.id).max(1);
        }
        let is_same =
            (here.calls, here.depth) == (line.calls, line.depth) && line.shared(&here, |a, b| a == b) == line.depth;
        if self.best.is_some() && !is_same {
            self.is_done = true;
        } else {
            // A line of assembly text is one instruction.
            self.is_done = symbols.is_assembly() && here.depth == here.scopes.len();
            self.best = Some((time, here));
        }
    }
}

struct Backward<'a, 's> {
    sentry: Sentry<'a, 's>,
    symbols: &'a Symbols<'s>,
    goal: Option<Goal<'a>>,
    /// Of this stretch.
    marks: Vec<Mark>,
    /// The latest, with their time.
    hits: Option<(u64, Vec<Hit>)>,
}

impl Backward<'_, '_> {
    fn note(&mut self, time: u64, hits: Vec<Hit>) {
        match &mut self.hits {
            _ if hits.is_empty() => {}
            Some((latest, others)) if *latest == time => others.extend(hits),
            Some((latest, _)) if *latest > time => {}
            latest => *latest = Some((time, hits)),
        }
    }

    fn is_done(&mut self) -> bool {
        let Some(goal) = &mut self.goal else { return self.hits.is_some() };
        for mark in self.marks.drain(..).rev() {
            if goal.is_done {
                break;
            }
            goal.take(mark, self.symbols);
        }
        let is_beaten = |(time, _): &(u64, _)| goal.best.as_ref().is_none_or(|(best, _)| best <= time);
        goal.is_done || self.hits.as_ref().is_some_and(is_beaten)
    }
}

impl<'s> Probe<'s> for Backward<'_, 's> {
    fn follows(&self, wave: WaveId) -> bool {
        self.goal.as_ref().is_some_and(|goal| goal.wave == wave) || self.sentry.follows(wave)
    }

    fn wants(&self, instruction: &Instruction) -> bool {
        self.sentry.wants(instruction)
    }

    fn refresh(&mut self, now: &Stepper<'s>) {
        self.sentry.refresh(now);
    }

    fn before(&mut self, now: &Stepper<'s>, wave: WaveId, instruction: &Instruction) -> bool {
        if let Some(view) = now.wave(wave).filter(|_| self.goal.as_ref().is_some_and(|goal| goal.wave == wave)) {
            let (calls, is_first) = (view.calls().len() as u32, view.steps() == 0);
            self.marks.push(Mark { time: now.time(), address: instruction.address, calls, is_first });
        }
        self.note(now.time(), self.sentry.before(now, wave, instruction));
        false
    }

    fn after(&mut self, now: &Stepper<'s>, executed: &Executed<'_>) -> bool {
        let hits = self.sentry.after(now, executed);
        self.note(now.time() - 1, hits);
        false
    }
}

impl Debugger<'_> {
    /// A watchpoint stops it before the instruction that set it off.
    pub(crate) fn go_back(&mut self, motion: &Motion) -> Result<Stop> {
        let ((start, motion), wave) = (self.starting_point(motion)?, self.focus.wave);
        if self.stepper.time() == 0 {
            return Ok(Stop::StartOfRun);
        } else if motion != Motion::Continue && self.view().is_ok_and(|view| view.steps() == 0) {
            return Ok(Stop::StartOfWave);
        }
        let goal = Goal { wave, motion: &motion, start, seen: 0, best: None, is_done: false, is_at_start: false };
        let (sentry, goal) =
            (Sentry::new(&self.known, &self.breakpoints), Some(goal).filter(|_| motion != Motion::Continue));
        let only = Some(wave).filter(|_| sentry.is_idle());
        let mut probe = Backward { sentry, symbols: &self.known.symbols, goal, marks: Vec::new(), hits: None };
        if (only.is_none() || probe.goal.is_some())
            && let Search::Interrupted(time) =
                search(&mut self.stepper, &self.interrupt, only, &mut probe, Backward::is_done)
        {
            self.go_to(time, wave, None);
            return Ok(self.settle_interrupted());
        }
        let Backward { goal, hits, .. } = probe;
        let best = goal.and_then(|goal| goal.best.map(|(time, position)| (time, position.depth, goal.is_at_start)));
        Ok(match (hits, best) {
            (Some((time, hits)), _) if best.is_none_or(|(best, ..)| best <= time) => {
                self.go_to(time, hits[0].wave, None);
                self.settle_at_hits(hits)
            }
            (_, Some((time, depth, is_at_start))) => {
                self.go_to(time, wave, Some(depth));
                if !is_at_start {
                    Stop::Stepped
                } else if time == 0 {
                    Stop::StartOfRun
                } else {
                    Stop::StartOfWave
                }
            }
            _ => {
                self.go_to_start();
                Stop::StartOfRun
            }
        })
    }
}
