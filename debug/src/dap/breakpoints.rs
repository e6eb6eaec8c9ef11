//! The client's breakpoints. Each request replaces all those of its kind, or of its source file.

use std::io;

use serde_json::{Value as Json, json};

use super::session::Session;
use super::wire::Request;
use crate::breakpoints::{Access, Breakpoint, Trigger};
use crate::error::{Error, Result, fail};
use crate::sentry::Hit;

pub(super) fn is_request(command: &str) -> bool {
    ["", "Function", "Instruction", "Data", "Exception"].iter().any(|kind| command == format!("set{kind}Breakpoints"))
}

struct Entry {
    /// The request's command, and its source file.
    group: (String, Json),
    id: u64,
    /// The debugger's.
    number: usize,
}

#[derive(Default)]
pub(super) struct Registry {
    entries: Vec<Entry>,
    last_id: u64,
    /// Requests that came before the launch, each with the id before its first.
    deferred: Vec<(Request, u64)>,
}

fn group(request: &Request) -> (String, Json) {
    (request.command.clone(), request.arguments["source"]["path"].clone())
}

impl Registry {
    fn reserve_ids(&mut self, request: &Request) -> u64 {
        let last = self.last_id;
        self.last_id += request.list("breakpoints").len() as u64;
        last
    }

    /// Answers that they are not set yet.
    pub fn defer(&mut self, request: &Request) -> Json {
        let last = self.reserve_ids(request);
        self.deferred.retain(|(other, _)| group(other) != group(request));
        self.deferred.push((request.clone(), last));
        let waiting = (last + 1..=self.last_id).map(|id| json!({"id": id, "verified": false, "reason": "pending"}));
        json!({"breakpoints": waiting.collect::<Vec<_>>()})
    }

    /// The reason for a `stopped` event, and the ids.
    pub fn explain(&self, hits: &[Hit]) -> (&'static str, Vec<u64>) {
        let entries: Vec<_> =
            self.entries.iter().filter(|entry| hits.iter().any(|hit| hit.number == entry.number)).collect();
        let reason = match entries.first().map(|entry| entry.group.0.as_str()) {
            _ if hits[0].change.is_some() => "data breakpoint",
            Some("setFunctionBreakpoints") => "function breakpoint",
            Some("setInstructionBreakpoints") => "instruction breakpoint",
            _ => "breakpoint",
        };
        (reason, entries.iter().map(|entry| entry.id).collect())
    }
}

impl Session<'_, '_> {
    pub(super) fn set_deferred_breakpoints(&mut self) -> io::Result<()> {
        for (request, last) in std::mem::take(&mut self.client.breakpoints.deferred) {
            for breakpoint in self.replace(&request, last) {
                self.client.wire.event("breakpoint", json!({"reason": "changed", "breakpoint": breakpoint}))?;
            }
        }
        Ok(())
    }

    pub(super) fn set_breakpoints(&mut self, request: &Request) -> Json {
        let last = self.client.breakpoints.reserve_ids(request);
        json!({"breakpoints": self.replace(request, last)})
    }

    fn replace(&mut self, request: &Request, last_id: u64) -> Vec<Json> {
        for old in self.client.breakpoints.entries.extract_if(.., |entry| entry.group == group(request)) {
            self.console.debugger.breakpoints.all.retain(|breakpoint| breakpoint.number != old.number);
        }
        let mut answers = Vec::new();
        for (wanted, id) in request.list("breakpoints").iter().zip(last_id + 1..) {
            answers.push(match self.parse_breakpoint(request, wanted) {
                Ok(breakpoint) => {
                    let site = if let Trigger::Sites(sites) = &breakpoint.trigger { Some(sites[0]) } else { None };
                    let number = self.console.debugger.breakpoints.add(breakpoint).number;
                    self.client.breakpoints.entries.push(Entry { group: group(request), id, number });
                    let (source, line) =
                        self.source_of(site.and_then(|site| self.console.debugger.known.symbols.line_of(site)));
                    let address = site.map(|site| format!("{:#x}", site.address));
                    json!({"id": id, "verified": true, "source": source, "line": line, "instructionReference": address})
                }
                Err(Error(why)) => json!({"id": id, "verified": false, "reason": "failed", "message": why}),
            });
        }
        answers
    }

    fn parse_breakpoint(&self, request: &Request, wanted: &Json) -> Result<Breakpoint> {
        let debugger = &self.console.debugger;
        let text = |name: &str| wanted[name].as_str().map(str::trim).filter(|text| !text.is_empty());
        let needed = |name| text(name).ok_or_else(|| Error(format!("The breakpoint needs `{name}`.")));
        let mut breakpoint = match request.command.as_str() {
            "setBreakpoints" => {
                let path = request.arguments["source"]["path"].as_str().unwrap_or_default();
                let line = wanted["line"].as_u64().ok_or_else(|| Error("The breakpoint needs `line`.".into()))?;
                let place = format!("{path}:{}", line.saturating_add(self.client.line_offset as u64));
                Breakpoint::new(Trigger::Sites(debugger.parse_place(&place)?), &place)
            }
            "setInstructionBreakpoints" => {
                let place = format!("*{}+{}", needed("instructionReference")?, wanted["offset"].as_i64().unwrap_or(0));
                debugger.parse_breakpoint(&place, None)?
            }
            "setDataBreakpoints" => {
                let access = match text("accessType") {
                    Some("read") => Access::Read,
                    Some("readWrite") => Access::Any,
                    _ => Access::Change,
                };
                debugger.parse_breakpoint(needed("dataId")?, Some(access))?
            }
            _ => debugger.parse_breakpoint(needed("name")?, None)?,
        };
        if let Some(condition) = text("condition") {
            breakpoint.condition = Some(debugger.parse_condition(condition)?);
        }
        match text("hitCondition").map(|count| count.trim_start_matches(">=").trim().parse::<u64>()) {
            Some(Ok(count)) => breakpoint.ignores.set(count.saturating_sub(1)),
            Some(Err(_)) => return fail("A hit count is the number of the first hit to stop at."),
            None => {}
        }
        Ok(breakpoint)
    }
}
