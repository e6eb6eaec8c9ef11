//! Says why the run has stopped, and where.

use std::rc::Rc;

use wavetank_emu::stepping::{WaveId, WaveState};
use wavetank_report::Verdict;

use super::{Console, count};
use crate::debugger::Stop;
use crate::expr::Context;
use crate::format::Format;
use crate::frames::Frame;
use crate::sentry::{Change, Hit};
use crate::subject::Judgement;

/// What a stop mentions only if it has changed.
#[derive(PartialEq)]
pub(super) struct Whereabouts {
    wave: WaveId,
    lane: usize,
    /// Its calls, its level and its function.
    frame: Option<(usize, usize, Rc<str>)>,
}

impl Console<'_> {
    pub(super) fn whereabouts(&self) -> Whereabouts {
        let frame =
            self.debugger.context().selected_frame().map(|frame| (frame.calls, frame.level, frame.scope.function));
        Whereabouts { wave: self.debugger.focus.wave, lane: self.debugger.focus.lane, frame }
    }

    pub(super) fn report(&mut self, stop: Stop, before: &Whereabouts, by_instruction: bool, backwards: bool) {
        let now = self.whereabouts();
        let (mut heading, mut shows_instruction) = (None, by_instruction);
        if (now.wave, now.lane) != (before.wave, before.lane) && !matches!(stop, Stop::Finished(_)) {
            self.say(format!("[Switching to {}, lane {}]", self.debugger.name_wave(now.wave), now.lane));
        }
        match &stop {
            Stop::Stepped => {}
            Stop::Hits(hits) => {
                hits.iter().for_each(|hit| self.report_hit(hit, backwards));
                let numbers: Vec<_> = hits
                    .iter()
                    .filter(|hit| hit.change.is_none())
                    .map(|hit| format!("{} {}, ", hit.kind, hit.number))
                    .collect();
                shows_instruction |= hits.iter().any(|hit| hit.depth.is_none());
                heading = Some(numbers.concat()).filter(|numbers| !numbers.is_empty());
            }
            Stop::Found(findings) => findings.iter().for_each(|finding| self.complain(self.debugger.describe(finding))),
            Stop::Fault(finding) => self.complain(self.debugger.describe(finding)),
            Stop::Interrupted => self.say("Interrupted."),
            Stop::WaveEnded => self.say(format!("[Wave {} has ended]", now.wave)),
            Stop::Finished(judgement) => self.report_end(judgement),
            Stop::StartOfRun => self.say("No more reverse-execution history."),
            Stop::StartOfWave => self.say(format!("Wave {} has run no earlier instruction.", now.wave)),
        }
        if !matches!(stop, Stop::Finished(_) | Stop::WaveEnded) {
            let is_known = heading.is_none() && (now.wave, &now.frame) == (before.wave, &before.frame);
            shows_instruction |= matches!(stop, Stop::Found(_) | Stop::Fault(_) | Stop::Interrupted);
            self.show_arrival(if is_known { Some(None) } else { heading.map(Some) }, shows_instruction);
        }
        self.stop = Some(stop);
    }

    fn report_hit(&mut self, hit: &Hit, backwards: bool) {
        if let Some(problem) = &hit.problem {
            self.complain(format!(
                "Error in testing the condition of {} {}: {problem}",
                hit.kind.to_lowercase(),
                hit.number
            ));
        }
        let Some(Change { what, old, new, address, inst }) = &hit.change else { return };
        self.say(format!("{} {}: {what}", hit.kind, hit.number));
        // As in gdb, the new value is the one that there is now.
        let (from, to) = if backwards && !old.is_empty() { (new, old) } else { (old, new) };
        for (label, lines) in [("Old value", from), (if old.is_empty() { "Value" } else { "New value" }, to)] {
            self.say_all(Some(lines).filter(|lines| !lines.is_empty()).map(|lines| labelled(label, lines)));
        }
        if !backwards {
            let symbols = &self.debugger.known.symbols;
            let line = symbols.line_of(symbols.site(*address)).map(|line| format!(", {line}")).unwrap_or_default();
            self.say(format!("By {inst} at {}{line}", symbols.name_address(*address)));
        }
    }

    pub(super) fn report_end(&mut self, Judgement { verdict, printed, diagnostics, first_wrong }: &Judgement) {
        diagnostics.iter().for_each(|diagnostic| self.complain(diagnostic));
        self.say_all(printed.lines().map(str::to_owned));
        let outcome = match (verdict, self.debugger.judge.has_expectations()) {
            _ if first_wrong.is_some() => ", and the case failed",
            (Verdict::Passed, true) => ", and the case passed",
            (Verdict::Passed, false) => "",
            _ => ", and did not pass",
        };
        self.say(format!(
            "[The kernel has finished after {}{outcome}]",
            count(self.debugger.stepper.time(), "instruction")
        ));
    }

    /// The position, then the displays.
    pub(super) fn show_arrival(&mut self, heading: Option<Option<String>>, shows_instruction: bool) {
        self.show_position(heading, shows_instruction);
        self.show_displays();
    }

    /// The selected frame, its line and its instruction. `heading` goes before the frame, or if empty leaves that out.
    pub(super) fn show_position(&mut self, heading: Option<Option<String>>, shows_instruction: bool) {
        self.listed = None;
        let (cx, symbols) = (self.debugger.context(), &self.debugger.known.symbols);
        let (Ok(view), Some(frame)) = (cx.view(), cx.selected_frame()) else {
            return self.say(format!("[Wave {} has ended]", cx.wave));
        };
        let mut lines: Vec<_> = heading
            .unwrap_or(Some(String::new()))
            .map(|heading| heading + &describe_frame(&cx, &frame))
            .into_iter()
            .collect();
        lines.extend(frame.scope.line.as_ref().map(|line| format!("{}\t{}", line.number, symbols.line_text(line))));
        if (shows_instruction || symbols.is_assembly() || frame.scope.line.is_none()) && !frame.is_caller {
            let inst = view.inst().map_or("(bad)".into(), |inst| inst.to_string());
            lines.push(format!("=> {:#x} <{}>:\t{inst}", view.pc(), symbols.name_address(view.pc())));
        }
        lines.extend(match view.state() {
            WaveState::Ready => None,
            WaveState::NotStarted => Some("The wave has not started. A step runs the earlier workgroups first.".into()),
            WaveState::AtBarrier => view.barrier().map(|barrier| format!("The wave waits at {barrier}.")),
            WaveState::Ended => Some("The wave has ended.".into()),
        });
        drop(view);
        self.say_all(lines);
    }
}

/// As in `square (x=1.5) at kernel.cl:3`.
pub(super) fn describe_frame(cx: &Context<'_, '_>, frame: &Frame) -> String {
    let symbols = &cx.known.symbols;
    let parameters = symbols.variables(frame).into_iter().filter(|variable| variable.is_parameter).map(|variable| {
        let value = symbols.value_of(&variable, frame, cx);
        let shown = if value.children() > 0 { "...".into() } else { Format::default().show_or_why(cx, &value) };
        format!("{}={shown}", variable.name)
    });
    let place = match &frame.scope.line {
        Some(line) => line.to_string(),
        None => symbols.name_address(frame.address),
    };
    format!("{} ({}) at {place}", frame.scope.function, parameters.collect::<Vec<_>>().join(", "))
}

/// `LABEL = VALUE`, with several lines under the label.
pub(super) fn labelled(label: &str, lines: &[String]) -> String {
    match lines {
        [line] => format!("{label} = {line}"),
        _ => lines.iter().fold(format!("{label} ="), |text, line| format!("{text}\n  {line}")),
    }
}
