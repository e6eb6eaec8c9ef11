//! The protocol's messages, and how they travel.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use serde_json::{Value as Json, json};

use crate::error::{Error, Result};

const MAX_MESSAGE_BYTES: u64 = 16 << 20;
const MAX_HEADER_BYTES: u64 = 4096;

#[derive(Clone)]
pub(super) struct Request {
    seq: i64,
    pub command: String,
    pub arguments: Json,
}

impl Request {
    pub fn text(&self, name: &str) -> Result<&str> {
        self.arguments[name].as_str().ok_or_else(|| Error(format!("{} needs the text `{name}`.", self.command)))
    }

    pub fn number(&self, name: &str) -> Result<i64> {
        self.arguments[name].as_i64().ok_or_else(|| Error(format!("{} needs the number `{name}`.", self.command)))
    }

    /// 0 if it is absent or negative.
    pub fn count(&self, name: &str) -> usize {
        self.arguments[name].as_u64().map_or(0, |count| count.min(u32::MAX.into()) as usize)
    }

    pub fn list(&self, name: &str) -> &[Json] {
        self.arguments[name].as_array().map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
struct Inbox {
    /// An error is a message that is no request.
    queue: VecDeque<Result<Request>>,
    /// How the input ended, once it has.
    end: Option<io::Result<()>>,
    /// While the kernel runs: what stops it, and whether it can go on as if it had not stopped.
    running: Option<(Arc<AtomicBool>, bool)>,
}

impl Inbox {
    fn interrupt_if_needed(&self) {
        let Some((interrupt, can_resume)) = &self.running else { return };
        let mut commands = self.queue.iter().flatten().map(|request| request.command.as_str());
        let is_urgent = match commands.clone().next() {
            Some("disconnect" | "terminate") => true,
            Some(next) if *can_resume && (next == "threads" || next.ends_with("Breakpoints")) => true,
            Some(_) => commands.any(|command| command == "pause"),
            None => self.end.is_some(),
        };
        interrupt.fetch_or(is_urgent, Ordering::Relaxed);
    }
}

pub(super) struct Wire {
    inbox: Arc<(Mutex<Inbox>, Condvar)>,
    out: Box<dyn Write>,
    seq: i64,
}

impl Wire {
    /// Reads on a thread of its own, so that a request can stop a running kernel.
    pub fn new(mut input: Box<dyn BufRead + Send>, out: Box<dyn Write>) -> Self {
        let wire = Self { inbox: Arc::default(), out, seq: 0 };
        let shared = wire.inbox.clone();
        std::thread::spawn(move || {
            loop {
                let message = read_message(&mut input);
                let mut inbox = shared.0.lock().expect("no thread panics");
                match message {
                    Ok(Some(bytes)) => inbox.queue.push_back(parse_request(&bytes)),
                    end => inbox.end = Some(end.map(drop)),
                }
                inbox.interrupt_if_needed();
                shared.1.notify_one();
                if inbox.end.is_some() {
                    return;
                }
            }
        });
        wire
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.0.lock().expect("no thread panics")
    }

    pub fn is_idle(&self) -> bool {
        let inbox = self.inbox();
        inbox.queue.is_empty() && inbox.end.is_none()
    }

    /// None once the input has ended.
    pub fn next(&mut self) -> io::Result<Option<Request>> {
        loop {
            let is_idle = |inbox: &mut Inbox| inbox.queue.is_empty() && inbox.end.is_none();
            let mut inbox = self.inbox.1.wait_while(self.inbox(), is_idle).expect("no thread panics");
            let Some(message) = inbox.queue.pop_front() else {
                return inbox.end.replace(Ok(())).transpose().map(|_| None);
            };
            drop(inbox);
            match message {
                Ok(request) => return Ok(Some(request)),
                Err(error) => self.output("stderr", &format!("{error}\n"))?,
            }
        }
    }

    /// Lets requests stop what `run` does.
    pub fn while_running<T>(&self, interrupt: Arc<AtomicBool>, can_resume: bool, run: impl FnOnce() -> T) -> T {
        let mut inbox = self.inbox();
        inbox.running = Some((interrupt.clone(), can_resume));
        inbox.interrupt_if_needed();
        drop(inbox);
        let result = run();
        self.inbox().running = None;
        interrupt.store(false, Ordering::Relaxed);
        result
    }

    pub fn respond(&mut self, request: &Request, body: Result<Json>) -> io::Result<()> {
        let (success, message, body) = match body {
            Ok(body) => (true, None, body),
            // Braces in a format would name variables, so the text goes in as one.
            Err(Error(text)) => {
                let is_shown = request.command == "launch";
                let error = json!({"id": 1, "format": "{text}", "variables": {"text": text}, "showUser": is_shown});
                (false, Some(text), json!({"error": error}))
            }
        };
        let Request { seq, command, .. } = request;
        self.send(json!({
            "type": "response", "request_seq": seq, "command": command, "success": success, "message": message,
            "body": body,
        }))
    }

    pub fn event(&mut self, name: &str, body: Json) -> io::Result<()> {
        self.send(json!({"type": "event", "event": name, "body": body}))
    }

    pub fn output(&mut self, category: &str, text: &str) -> io::Result<()> {
        self.event("output", json!({"category": category, "output": text}))
    }

    fn send(&mut self, mut message: Json) -> io::Result<()> {
        self.seq += 1;
        message["seq"] = self.seq.into();
        drop_nulls(&mut message);
        let text = message.to_string();
        write!(self.out, "Content-Length: {}\r\n\r\n{text}", text.len())?;
        self.out.flush()
    }
}

/// An optional field is left out, and never null. Only `dataId` says something by being null.
fn drop_nulls(value: &mut Json) {
    match value {
        Json::Object(fields) => {
            fields.retain(|name, value| !value.is_null() || name == "dataId");
            fields.values_mut().for_each(drop_nulls);
        }
        Json::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn read_message(input: &mut dyn BufRead) -> io::Result<Option<Vec<u8>>> {
    let invalid = |what: &str| {
        io::Error::new(io::ErrorKind::InvalidData, format!("the input is not the Debug Adapter Protocol: {what}"))
    };
    let (mut length, mut headers) = (None, input.take(MAX_HEADER_BYTES));
    loop {
        let mut line = Vec::new();
        if headers.read_until(b'\n', &mut line)? == 0 {
            return if headers.limit() > 0 && length.is_none() {
                Ok(None)
            } else {
                Err(invalid("a header has no end"))
            };
        }
        match String::from_utf8_lossy(&line).trim().split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => {
                let size = value.trim().parse().ok().filter(|&size| size <= MAX_MESSAGE_BYTES);
                length = Some(size.ok_or_else(|| invalid("Content-Length is not a number of up to 16 MiB"))?);
            }
            Some((name, _)) if name.chars().all(|c| c.is_ascii_alphabetic() || c == '-') => {}
            None if line.trim_ascii().is_empty() && length.is_some() => break,
            None if line.trim_ascii().is_empty() => {}
            _ => return Err(invalid("a message must start with Content-Length")),
        }
    }
    let mut bytes = vec![0; length.unwrap_or(0) as usize];
    input.read_exact(&mut bytes).map_err(|_| invalid("a message is cut short"))?;
    Ok(Some(bytes))
}

fn parse_request(bytes: &[u8]) -> Result<Request> {
    let mut message: Json =
        serde_json::from_slice(bytes).map_err(|error| Error(format!("A message is not JSON: {error}.")))?;
    match (message["seq"].as_i64(), message["command"].as_str().map(str::to_owned), message["type"] == "request") {
        (Some(seq), Some(command), true) => Ok(Request { seq, command, arguments: message["arguments"].take() }),
        _ => Err(Error("A message is not a request with `seq` and `command`.".into())),
    }
}
