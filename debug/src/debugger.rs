//! The core that all front ends share: a run, the focus, and what the user has set up.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use wavetank_emu::launch::Launch;
use wavetank_emu::stepping::{Location, Stepper, WaveId, WaveState, WaveView};
use wavetank_emu::{Finding, Kind};
use wavetank_report::{Diagnostic, Suppressions, Verdict};

use crate::breakpoints::Breakpoints;
use crate::error::{Error, Result, fail};
use crate::expr::{Context, Expr, Known, Printed, parse};
use crate::frames::{Frame, frames};
use crate::sentry::Hit;
use crate::subject::{Judge, Judgement};
use crate::why::Trail;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Focus {
    pub wave: WaveId,
    pub lane: usize,
    /// Inlined calls that begin at the wave's instruction, and that the user has not stepped into.
    pub hidden: usize,
    /// The selected frame, counted from the innermost that is not hidden.
    pub frame: usize,
    /// Whether the user chose the wave. A step then runs it at once, even out of turn.
    pub is_chosen: bool,
}

/// Why the run stands still.
#[derive(Clone, Debug)]
pub(crate) enum Stop {
    Stepped,
    Hits(Vec<Hit>),
    /// By a check. The run can go on.
    Found(Vec<Finding>),
    Fault(Box<Finding>),
    Interrupted,
    WaveEnded,
    Finished(Judgement),
    /// Going back has reached the first instruction of the run, or of the wave that was stepped.
    StartOfRun,
    StartOfWave,
}

pub struct Debugger<'a> {
    pub(crate) stepper: Stepper<'a>,
    pub(crate) known: Known<'a>,
    pub(crate) breakpoints: Breakpoints,
    pub(crate) focus: Focus,
    /// For each wave, its steps when it was last shown stopped. A breakpoint does not stop it there again.
    pub(crate) shown: HashMap<WaveId, u64>,
    pub(crate) trail: Option<Trail>,
    pub(crate) launch: &'a Launch<'a>,
    pub(crate) suppressions: Suppressions,
    pub(crate) judge: &'a mut dyn Judge,
    pub(crate) interrupt: Arc<AtomicBool>,
    verdict: Verdict,
}

impl<'a> Debugger<'a> {
    pub(crate) fn new(
        stepper: Stepper<'a>,
        known: Known<'a>,
        launch: &'a Launch<'a>,
        suppressions: Suppressions,
        judge: &'a mut dyn Judge,
    ) -> Self {
        let (breakpoints, focus, shown, trail, interrupt) = Default::default();
        let verdict = Verdict::Passed;
        let mut debugger =
            Self { stepper, known, breakpoints, focus, shown, trail, launch, suppressions, judge, interrupt, verdict };
        debugger.go_to_start();
        debugger
    }

    /// The worst that the session has shown.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Setting it stops a running kernel. The front end clears it.
    pub fn interrupt(&self) -> Arc<AtomicBool> {
        self.interrupt.clone()
    }

    pub(crate) fn context(&self) -> Context<'_, 'a> {
        let Focus { wave, lane, hidden, frame, .. } = self.focus;
        Context::new(&self.stepper, &self.known, wave, lane, hidden + frame)
    }

    pub(crate) fn view(&self) -> Result<WaveView<'_>> {
        self.context().view()
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Expr> {
        parse(text, &self.context())
    }

    /// Innermost first.
    pub(crate) fn frames(&self, wave: WaveId) -> Vec<Frame> {
        let hidden = if wave == self.focus.wave { self.focus.hidden } else { 0 };
        self.stepper
            .wave(wave)
            .map(|view| frames(&self.known.symbols, &view).skip(hidden).collect())
            .unwrap_or_default()
    }

    pub(crate) fn choose_wave(&mut self, wave: WaveId) -> Result<()> {
        if wave >= self.stepper.wave_count() {
            return fail(format!(
                "There is no wave {wave}: the launch has waves 0 to {}.",
                self.stepper.wave_count() - 1
            ));
        } else if wave != self.focus.wave {
            self.focus = Focus { wave, lane: self.focus.lane, is_chosen: true, ..Focus::default() };
        }
        Ok(())
    }

    /// As in `wave 5 (workgroup 1,0,0, wave 1)`, which has the numbers that findings use.
    pub(crate) fn name_wave(&self, wave: WaveId) -> String {
        let per_group = self.stepper.waves_per_group();
        let [x, y, z] = self.stepper.group_id(wave / per_group);
        format!("wave {wave} (workgroup {x},{y},{z}, wave {})", wave % per_group)
    }

    pub(crate) fn describe(&self, finding: &Finding) -> Diagnostic {
        Diagnostic::of_finding(self.launch, finding)
    }

    /// Evaluates an expression, and makes its assignment if it is one.
    pub(crate) fn evaluate(&mut self, expr: &Expr) -> Result<Printed> {
        let Expr::Assign(target, value) = expr else { return self.context().evaluate_lanes(expr) };
        let cx = self.context();
        if let Expr::Dollar(name) = &**target
            && name.starts_with(char::is_alphabetic)
            && name != "pc"
        {
            let value = cx.frozen_lanes(cx.evaluate_lanes(value)?)?;
            self.known.conveniences.insert(name.clone(), value.clone());
            return Ok(value);
        }
        let writes = cx.assignments(cx.evaluate_lanes(target)?, value)?;
        self.write(writes)?;
        self.context().evaluate_lanes(target)
    }

    pub(crate) fn write(&mut self, writes: Vec<(Location, Vec<u8>)>) -> Result<()> {
        let pc = self.context().pc();
        self.stepper.write(writes).map_err(|error| Error(format!("Cannot set it: {error}.")))?;
        if pc != self.context().pc() {
            self.settle(self.focus.wave, None);
        }
        Ok(())
    }

    /// Keeps the user's edits, which are made again as the run comes by.
    pub(crate) fn go_to_start(&mut self) {
        self.go_to(0, 0, Some(1));
    }

    pub(crate) fn go_to(&mut self, time: u64, wave: WaveId, depth: Option<usize>) {
        self.stepper.seek(time);
        self.shown.clear();
        self.settle(wave, depth);
    }

    /// Puts the focus on a wave that has stopped, with so many of its scopes entered, or else all.
    pub(crate) fn settle(&mut self, wave: WaveId, depth: Option<usize>) {
        /// Those of waves that ended long ago are of no use.
        const MAX_SHOWN: usize = 1 << 12;
        let view = self.stepper.wave(wave);
        let scopes = view.as_ref().map_or(0, |view| self.known.symbols.scopes(view.pc()).len());
        let is_chosen = self.focus.is_chosen && self.focus.wave == wave;
        let hidden = scopes.saturating_sub(depth.unwrap_or(scopes));
        self.focus = Focus { wave, lane: self.focus.lane, hidden, frame: 0, is_chosen };
        if self.shown.len() > MAX_SHOWN {
            self.shown.clear();
        }
        self.shown.extend(view.filter(|view| view.state() == WaveState::Ready).map(|view| (wave, view.steps())));
    }

    /// Moves the focus to the first of some lanes, unless it is on one of them.
    pub(crate) fn prefer_lanes(&mut self, lanes: u64) {
        if lanes != 0 && lanes >> self.focus.lane & 1 == 0 {
            self.focus.lane = lanes.trailing_zeros() as usize;
        }
    }

    pub(crate) fn settle_at_hits(&mut self, hits: Vec<Hit>) -> Stop {
        let Hit { wave, lane, depth, .. } = hits[0];
        self.settle(wave, depth);
        self.prefer_lanes(lane.map_or_else(|| self.view().map_or(0, |view| view.exec()), |lane| 1 << lane));
        self.breakpoints.note_hits(&hits);
        Stop::Hits(hits)
    }

    pub(crate) fn settle_at_finding(&mut self, finding: &Finding) {
        self.settle(self.stepper.wave_at(&finding.place), None);
        self.prefer_lanes(finding.lanes.unwrap_or(0));
        let verdict = if finding.kind == Kind::Unsupported { Verdict::NotJudged } else { Verdict::Failed };
        self.verdict = self.verdict.max(verdict);
    }

    /// All waves have ended.
    pub(crate) fn conclude(&mut self) -> Judgement {
        let mut run = self.stepper.summary();
        self.suppressions.apply_to_run(self.launch, &mut run);
        let contents = self.known.buffers.iter().map(|buffer| {
            let mut bytes = vec![0; buffer.len as usize];
            if self.stepper.read(Location::global(buffer.address), &mut bytes) { bytes } else { Vec::new() }
        });
        let judgement = self.judge.judge(&run, contents.collect());
        self.verdict = self.verdict.max(judgement.verdict);
        judgement
    }
}
