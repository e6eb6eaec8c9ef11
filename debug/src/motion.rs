//! Going forwards: by instructions, by lines, or until something stops the run.
//!
//! Waves keep the order that a run gives them. So a step may let others run, as it must at a barrier, and their
//! breakpoints stop it. Only a wave that the user has chosen runs out of turn.

use std::collections::HashMap;

use wavetank_emu::Finding;
use wavetank_emu::stepping::{Executed, Halt, Instruction, Probe, Stepper, WaveId, WaveState};

use crate::debugger::{Debugger, Stop};
use crate::error::{Result, fail};
use crate::sentry::{Hit, Sentry};
use crate::symbols::{Scope, Scopes, Site, Symbols};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Motion {
    Continue,
    Instructions(u64),
    /// Over a call.
    NextInstruction,
    Step,
    Next,
    /// As `Next`, but never to an earlier address, and so out of a loop.
    Until,
    /// Out of the selected frame.
    Finish,
    /// To one of these places, or out of the frame.
    Advance(Vec<Site>),
}

/// Where a wave is, as far as steps care.
#[derive(Clone)]
pub(crate) struct Position {
    pub address: u64,
    /// How many calls it is inside.
    pub calls: usize,
    pub scopes: Scopes,
    /// How many of the scopes it has entered.
    pub depth: usize,
}

impl Position {
    pub fn of(symbols: &Symbols<'_>, address: u64, calls: usize) -> Self {
        let scopes = symbols.scopes(address);
        Self { address, calls, depth: scopes.len(), scopes }
    }

    pub fn has_line(&self) -> bool {
        self.scopes[self.depth - 1].line.is_some()
    }

    /// How many of the scopes that this has entered are alike in another.
    pub fn shared(&self, other: &Self, alike: impl Fn(&Scope, &Scope) -> bool) -> usize {
        self.scopes[..self.depth].iter().zip(&*other.scopes).take_while(|(own, other)| alike(own, other)).count()
    }

    /// Whether another position is outside this one's frame.
    pub fn is_left_by(&self, other: &Self) -> bool {
        other.calls < self.calls || (other.calls == self.calls && self.shared(other, |a, b| a.id == b.id) < self.depth)
    }

    /// If a step by lines from here stops at `to`, how many scopes it has entered there.
    fn line_step(&self, to: &Self, enters: bool, symbols: &Symbols<'_>) -> Option<usize> {
        let is_statement = symbols.is_statement(to.address);
        if !to.has_line() {
            return None;
        } else if to.calls > self.calls {
            let is_ready = symbols.after_prologue(to.address).is_none_or(|end| to.address >= end);
            return (enters && is_ready).then_some(1);
        } else if to.calls < self.calls {
            return is_statement.then_some(to.depth);
        }
        let same = self.shared(to, |a, b| a == b);
        if same < self.depth {
            // The line that calls an inlined function may have no instruction of its own.
            let calls_inline = same + 1 < to.depth && self.scopes[same].line != to.scopes[same].line;
            (is_statement || calls_inline).then_some(to.depth.min(same + 1))
        } else if to.depth > same {
            enters.then_some(same + 1)
        } else {
            symbols.is_assembly().then_some(same)
        }
    }
}

struct Goal<'a> {
    wave: WaveId,
    /// The wave's steps when it has moved at all.
    moved: u64,
    motion: &'a Motion,
    start: Position,
}

impl Goal<'_> {
    /// If it is reached, how many scopes are entered, unless that is all.
    fn reached(&self, symbols: &Symbols<'_>, steps: u64, address: u64, calls: usize) -> Option<Option<usize>> {
        let (start, more) = (&self.start, steps.checked_sub(self.moved)?);
        let here = || Position::of(symbols, address, calls);
        let outside = |here: Position| {
            start.is_left_by(&here).then(|| (here.calls == start.calls).then(|| here.depth.min(start.depth - 1)))
        };
        match self.motion {
            Motion::Continue => None,
            Motion::Instructions(count) => (more + 1 >= *count).then_some(None),
            Motion::NextInstruction => (calls <= start.calls).then_some(None),
            Motion::Until if calls == start.calls && address <= start.address => None,
            Motion::Step | Motion::Next | Motion::Until => {
                start.line_step(&here(), *self.motion == Motion::Step, symbols).map(Some)
            }
            Motion::Finish => outside(here()),
            // Inlined code is mixed with its caller's, so only a real return ends this early.
            Motion::Advance(sites) => match sites.iter().find(|site| site.address == address) {
                Some(site) => Some(Some(site.depth)),
                None => (calls < start.calls).then_some(None),
            },
        }
    }
}

struct Forward<'a, 's> {
    sentry: Sentry<'a, 's>,
    symbols: &'a Symbols<'s>,
    shown: &'a HashMap<WaveId, u64>,
    minds: &'a dyn Fn(&Finding) -> bool,
    goal: Option<Goal<'a>>,
    hits: Vec<Hit>,
    reached: Option<Option<usize>>,
}

impl<'s> Probe<'s> for Forward<'_, 's> {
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
        let Some(view) = now.wave(wave) else { return false };
        self.hits = self.sentry.before(now, wave, instruction);
        if !self.hits.is_empty() && self.shown.get(&wave) == Some(&view.steps()) {
            self.hits.clear();
        }
        self.sentry.count_down(&mut self.hits);
        let goal = self.goal.as_ref().filter(|goal| goal.wave == wave);
        self.reached =
            goal.and_then(|goal| goal.reached(self.symbols, view.steps(), instruction.address, view.calls().len()));
        !self.hits.is_empty() || self.reached.is_some()
    }

    fn after(&mut self, now: &Stepper<'s>, executed: &Executed<'_>) -> bool {
        self.hits = self.sentry.after(now, executed);
        self.sentry.count_down(&mut self.hits);
        !self.hits.is_empty()
            || self.goal.as_ref().is_some_and(|goal| goal.wave == executed.wave && has_ended(now, goal.wave))
    }

    fn minds(&self, finding: &Finding) -> bool {
        (self.minds)(finding)
    }
}

pub(crate) fn has_ended(now: &Stepper<'_>, wave: WaveId) -> bool {
    now.wave(wave).is_none_or(|view| view.state() == WaveState::Ended)
}

impl Debugger<'_> {
    /// Where a motion starts from. Without a line there, a step by lines is one by instructions.
    pub(crate) fn starting_point(&self, motion: &Motion) -> Result<(Position, Motion)> {
        let frames = self.frames(self.focus.wave);
        let selected = if matches!(motion, Motion::Finish | Motion::Advance(_)) { self.focus.frame } else { 0 };
        let start = match frames.get(selected) {
            Some(frame) => {
                Position { depth: frame.level + 1, ..Position::of(&self.known.symbols, frame.address, frame.calls) }
            }
            None => Position::of(&self.known.symbols, 0, 0),
        };
        let has_lines = start.scopes.iter().any(|scope| scope.line.is_some())
            || self.known.symbols.after_prologue(start.address).is_some();
        let motion = match motion {
            Motion::Finish if selected + 1 >= frames.len() => {
                return fail("\"finish\" not meaningful in the outermost frame.");
            }
            Motion::Step if !has_lines => Motion::Instructions(1),
            Motion::Next if !has_lines => Motion::NextInstruction,
            Motion::Next if self.known.symbols.is_in_kernel_stub(start.address) => Motion::Step,
            Motion::Until if !has_lines => {
                let later =
                    self.known.symbols.function_at(start.address).iter().filter(|step| step.address > start.address);
                Motion::Advance(later.map(|step| Site { address: step.address, depth: 1 }).collect())
            }
            motion => motion.clone(),
        };
        Ok((start, motion))
    }

    pub(crate) fn go(&mut self, motion: &Motion) -> Result<Stop> {
        if self.stepper.is_finished() {
            return fail(
                "The kernel has finished. Go back with \"reverse-continue\" or \"why\", or start again with \"run\".",
            );
        }
        if *motion == Motion::Continue {
            return Ok(self.run(None));
        }
        if let Some(next) = self.stepper.next_wave().filter(|_| has_ended(&self.stepper, self.focus.wave)) {
            self.settle(next, None);
        }
        if *motion == Motion::Step && self.focus.hidden > 0 {
            (self.focus.hidden, self.focus.frame) = (self.focus.hidden - 1, 0);
            return Ok(Stop::Stepped);
        }
        let ((start, motion), wave) = (self.starting_point(motion)?, self.focus.wave);
        // A wave at a barrier has run it already, and moves by passing it.
        let (steps, has_run) = self.view().map(|view| (view.steps(), view.state() == WaveState::AtBarrier))?;
        if !has_run {
            self.shown.insert(wave, steps);
        }
        if self.focus.is_chosen {
            self.stepper.put_first(wave);
        }
        Ok(self.run(Some(Goal { wave, moved: steps + u64::from(!has_run), motion: &motion, start })))
    }

    fn run(&mut self, goal: Option<Goal<'_>>) -> Stop {
        let (wave, template) = (self.focus.wave, self.stepper.summary());
        let minds = |finding: &Finding| {
            let mut run = template.clone();
            run.findings = vec![finding.clone()];
            self.suppressions.apply_to_run(self.launch, &mut run) == 0
        };
        let (sentry, symbols) = (Sentry::new(&self.known, &self.breakpoints), &self.known.symbols);
        let mut probe =
            Forward { sentry, symbols, shown: &self.shown, minds: &minds, goal, hits: Vec::new(), reached: None };
        let halt = self.stepper.run(u64::MAX, &mut probe, &self.interrupt);
        let Forward { hits, reached, .. } = probe;
        match (halt, reached) {
            (Halt::Probe, _) if !hits.is_empty() => {
                let (wave, is_watch) = (hits[0].wave, hits[0].change.is_some());
                let stop = self.settle_at_hits(hits);
                // Its next instruction has not been looked at.
                self.shown.retain(|&other, _| !is_watch || other != wave);
                stop
            }
            (Halt::Probe, Some(depth)) => {
                self.settle(wave, depth);
                Stop::Stepped
            }
            (Halt::Found(findings), _) => {
                self.settle_at_finding(&findings[0]);
                Stop::Found(findings)
            }
            (Halt::Fault(finding), _) => {
                self.settle_at_finding(&finding);
                Stop::Fault(finding)
            }
            _ if self.stepper.is_finished() => {
                self.settle(self.stepper.last_wave(), None);
                Stop::Finished(self.conclude())
            }
            (Halt::Probe, None) => {
                self.settle(wave, None);
                Stop::WaveEnded
            }
            _ => self.settle_interrupted(),
        }
    }

    pub(crate) fn settle_interrupted(&mut self) -> Stop {
        let wave = self.stepper.next_wave().unwrap_or(self.stepper.last_wave());
        self.settle(wave, None);
        self.shown.remove(&wave);
        Stop::Interrupted
    }
}
