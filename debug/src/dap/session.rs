//! A launch that is being debugged: the requests that move it, and the events that tell where it stopped.

use std::io;

use serde_json::{Value as Json, json};
use wavetank_emu::stepping::WaveId;
use wavetank_report::Verdict;

use super::variables::Node;
use super::wire::Request;
use super::{Client, breakpoints};
use crate::debugger::Stop;
use crate::error::{Error, Result, fail};
use crate::inventory::listed_waves;
use crate::motion::Motion;
use crate::{Console, Debugger, Reply, Stream};

const MAX_THREADS: usize = 256;

pub(super) struct Session<'c, 'a> {
    pub console: Console<'a>,
    pub client: &'c mut Client,
    /// What frame ids and variable references stand for, until the run moves.
    pub nodes: Vec<Node>,
    stops_on_entry: bool,
    has_started: bool,
    /// Whether a `continue` has been broken off to answer a request.
    is_running: bool,
    has_paused: bool,
    /// What stopped the run for good, and when. Continuing from there ends the session.
    dead_end: Option<u64>,
    /// The kind and the text of the last finding.
    exception: Option<(String, String)>,
}

impl<'c, 'a> Session<'c, 'a> {
    pub fn serve(debugger: Debugger<'a>, client: &'c mut Client, launch: &Request) -> io::Result<()> {
        let (nodes, has_started, is_running, has_paused, dead_end, exception) = Default::default();
        let (console, stops_on_entry) = (Console::new(debugger), launch.arguments["stopOnEntry"] == true);
        let mut session =
            Self { console, client, nodes, stops_on_entry, has_started, is_running, has_paused, dead_end, exception };
        session.client.wire.respond(launch, Ok(Json::Null))?;
        session.set_deferred_breakpoints()?;
        loop {
            if session.client.is_configured && !session.has_started {
                session.start()?;
            } else if session.is_running && session.client.wire.is_idle() {
                session.move_by(&Motion::Continue, false)?;
            } else {
                match session.client.wire.next()? {
                    Some(request) if request.command == "disconnect" => {
                        return session.client.wire.respond(&request, Ok(Json::Null));
                    }
                    Some(request) => session.handle(&request)?,
                    None => return Ok(()),
                }
            }
        }
    }

    fn start(&mut self) -> io::Result<()> {
        self.has_started = true;
        if self.stops_on_entry {
            return self.stopped("entry", None, Vec::new());
        }
        self.console.debugger.shown.clear();
        self.move_by(&Motion::Continue, false)
    }

    fn handle(&mut self, request: &Request) -> io::Result<()> {
        let by_instruction = request.arguments["granularity"] == "instruction";
        let (motion, backwards) = match request.command.as_str() {
            "continue" => (Motion::Continue, false),
            "reverseContinue" => (Motion::Continue, true),
            "next" => (if by_instruction { Motion::NextInstruction } else { Motion::Next }, false),
            "stepIn" => (if by_instruction { Motion::Instructions(1) } else { Motion::Step }, false),
            "stepOut" => (Motion::Finish, false),
            "stepBack" => (if by_instruction { Motion::Instructions(1) } else { Motion::Next }, true),
            "evaluate" if request.arguments["context"] == "repl" => return self.command(request),
            "pause" => {
                self.client.wire.respond(request, Ok(Json::Null))?;
                let was_running = std::mem::take(&mut self.is_running) | std::mem::take(&mut self.has_paused);
                return if was_running { self.stopped("pause", None, Vec::new()) } else { Ok(()) };
            }
            "terminate" => {
                self.is_running = false;
                self.client.wire.respond(request, Ok(Json::Null))?;
                return self.client.wire.event("terminated", Json::Null);
            }
            _ => {
                let body = self.answer(request);
                return self.client.wire.respond(request, body);
            }
        };
        let chosen = if motion == Motion::Continue { Ok(()) } else { self.choose_thread(request, &motion) };
        let body = if request.command == "continue" { json!({"allThreadsContinued": true}) } else { Json::Null };
        self.client.wire.respond(request, chosen.clone().map(|()| body))?;
        match chosen {
            Err(_) => Ok(()),
            Ok(()) if !backwards && self.dead_end == Some(self.console.debugger.stepper.time()) => self.exit(),
            Ok(()) => self.move_by(&motion, backwards),
        }
    }

    fn choose_thread(&mut self, request: &Request, motion: &Motion) -> Result<()> {
        let wave = self.wave_of(request)?;
        let debugger = &mut self.console.debugger;
        debugger.choose_wave(wave)?;
        debugger.focus.frame = 0;
        debugger.starting_point(motion).map(drop)
    }

    pub fn wave_of(&self, request: &Request) -> Result<WaveId> {
        let id = request.number("threadId")?;
        let wave = (id as u64).checked_sub(1).filter(|&wave| wave < self.console.debugger.stepper.wave_count());
        wave.ok_or_else(|| Error(format!("There is no thread {id}.")))
    }

    /// The requests that leave the run where it is.
    fn answer(&mut self, request: &Request) -> Result<Json> {
        match request.command.as_str() {
            "configurationDone" => {
                self.client.is_configured = true;
                Ok(Json::Null)
            }
            "threads" => {
                let debugger = &self.console.debugger;
                let waves = listed_waves(&debugger.stepper, debugger.focus.wave, MAX_THREADS).into_iter();
                let threads = waves.map(|wave| json!({"id": wave + 1, "name": debugger.name_wave(wave)}));
                Ok(json!({"threads": threads.collect::<Vec<_>>()}))
            }
            "exceptionInfo" => match &self.exception {
                Some((kind, text)) => Ok(json!({"exceptionId": kind, "description": text, "breakMode": "always"})),
                None => fail("The run has not stopped at a finding."),
            },
            "completions" => self.completions(request),
            "stackTrace" => self.stack_trace(request),
            "disassemble" => self.disassemble(request),
            "readMemory" => self.read_memory(request),
            "writeMemory" => self.write_memory(request),
            "scopes" => self.scopes(request),
            "variables" => self.variables(request),
            "evaluate" => self.evaluate(request),
            "setVariable" | "setExpression" => self.set_value(request).inspect(|_| self.dead_end = None),
            "dataBreakpointInfo" => self.data_breakpoint_info(request),
            command if breakpoints::is_request(command) => Ok(self.set_breakpoints(request)),
            "launch" | "initialize" => fail("A launch is being debugged already."),
            command => fail(format!("The request {command} is not supported.")),
        }
    }

    fn completions(&self, request: &Request) -> Result<Json> {
        let typed: Vec<_> = request
            .text("text")?
            .encode_utf16()
            .take((request.count("column") + self.client.column_offset).saturating_sub(1))
            .collect();
        let typed = String::from_utf16_lossy(&typed);
        let (start, words) = self.console.complete(&typed);
        let length = typed[start..].encode_utf16().count();
        Ok(json!({"targets": words.iter().map(|word| json!({"label": word, "length": length})).collect::<Vec<_>>()}))
    }

    /// The debug console takes commands, and failing that, expressions.
    fn command(&mut self, request: &Request) -> io::Result<()> {
        let line = match request.text("expression").and_then(|line| self.focus_on_frame(request).map(|()| line)) {
            Ok(line) => line,
            Err(error) => return self.client.wire.respond(request, Err(error)),
        };
        let (interrupt, focus) = (self.console.debugger.interrupt(), self.console.debugger.focus);
        let reply = self.client.wire.while_running(interrupt, false, || self.console.execute(line));
        let text = reply.lines.iter().map(|(_, line)| line.as_str()).collect::<Vec<_>>().join("\n");
        let body = match reply.has_failed {
            true => self.evaluate(request).map_err(|_| Error(text)),
            false => Ok(json!({"result": text, "variablesReference": 0})),
        };
        self.client.wire.respond(request, body)?;
        let now = self.console.debugger.focus;
        match self.console.stop.take() {
            _ if self.console.has_quit() => self.exit(),
            // From here the user may well want to ask why.
            Some(Stop::Finished(_)) => self.stopped("step", Some("The kernel has finished"), Vec::new()),
            Some(stop) => self.tell(&stop),
            None if (now.wave, now.lane) != (focus.wave, focus.lane) || line.contains('=') && !reply.has_failed => {
                self.dead_end = None;
                self.stopped("goto", None, Vec::new())
            }
            None => Ok(()),
        }
    }

    fn move_by(&mut self, motion: &Motion, backwards: bool) -> io::Result<()> {
        let (interrupt, can_resume) = (self.console.debugger.interrupt(), *motion == Motion::Continue && !backwards);
        let outcome =
            self.client.wire.while_running(interrupt, can_resume, || self.console.move_by(motion, "", backwards));
        let (reply, stop) = (self.console.reply(outcome), self.console.stop.take());
        let is_interrupted = matches!(stop, Some(Stop::Interrupted));
        (self.is_running, self.has_paused) = (is_interrupted && can_resume, is_interrupted && !can_resume);
        match stop {
            // The request that did it says what comes next.
            Some(Stop::Interrupted) => Ok(()),
            Some(stop @ Stop::Stepped) => self.tell(&stop),
            Some(Stop::Hits(hits)) if hits.iter().all(|hit| hit.change.is_none() && hit.problem.is_none()) => {
                self.tell(&Stop::Hits(hits))
            }
            Some(stop) => self.pass_on(&reply).and_then(|()| self.tell(&stop)),
            None if self.console.debugger.stepper.is_finished() && !backwards => self.exit(),
            None => self.pass_on(&reply).and_then(|()| self.tell(&Stop::Stepped)),
        }
    }

    fn pass_on(&mut self, reply: &Reply) -> io::Result<()> {
        for lines in reply.lines.chunk_by(|a, b| a.0 == b.0) {
            let text: String = lines.iter().flat_map(|(_, line)| [line, "\n"]).collect();
            self.client.wire.output(if lines[0].0 == Stream::Error { "stderr" } else { "console" }, &text)?;
        }
        Ok(())
    }

    fn tell(&mut self, stop: &Stop) -> io::Result<()> {
        let debugger = &self.console.debugger;
        let is_dead_end = matches!(stop, Stop::Fault(_) | Stop::Finished(_));
        (self.dead_end, self.exception) = (is_dead_end.then(|| debugger.stepper.time()), None);
        let diagnostic = match stop {
            Stop::Found(findings) => debugger.describe(&findings[0]),
            Stop::Fault(finding) => debugger.describe(finding),
            Stop::Finished(judgement) => {
                match judgement.diagnostics.first().filter(|_| judgement.first_wrong.is_some()) {
                    Some(mismatch) => mismatch.clone(),
                    None => return self.exit(),
                }
            }
            Stop::Hits(hits) => {
                let (reason, ids) = self.client.breakpoints.explain(hits);
                return self.stopped(reason, None, ids);
            }
            Stop::Stepped => return self.stopped("step", None, Vec::new()),
            Stop::Interrupted => return self.stopped("pause", None, Vec::new()),
            Stop::WaveEnded => return self.stopped("step", Some("The wave has ended"), Vec::new()),
            Stop::StartOfWave => return self.stopped("step", Some("At the start of the wave"), Vec::new()),
            Stop::StartOfRun => return self.stopped("entry", None, Vec::new()),
        };
        self.exception = Some((diagnostic.kind().unwrap_or("error").to_owned(), diagnostic.to_string()));
        self.stopped("exception", Some(diagnostic.message()), Vec::new())
    }

    fn stopped(&mut self, reason: &str, description: Option<&str>, ids: Vec<u64>) -> io::Result<()> {
        self.nodes.clear();
        let (thread, ids) = (self.console.debugger.focus.wave + 1, Some(ids).filter(|ids| !ids.is_empty()));
        let body = json!({
            "reason": reason, "description": description, "text": description, "threadId": thread,
            "allThreadsStopped": true, "hitBreakpointIds": ids,
        });
        self.client.wire.event("stopped", body)
    }

    /// With the status that `wavetank run` would have.
    fn exit(&mut self) -> io::Result<()> {
        let status = match self.console.verdict() {
            Verdict::Passed | Verdict::Known => 0,
            Verdict::Failed => 1,
            Verdict::Invalid => 2,
            Verdict::NotJudged | Verdict::Skipped => 3,
        };
        self.client.wire.event("exited", json!({"exitCode": status}))?;
        self.client.wire.event("terminated", Json::Null)
    }
}
