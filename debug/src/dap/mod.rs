//! The Debug Adapter Protocol. A wave is a thread, whose id is one more than the wave's number.

mod breakpoints;
mod code;
mod session;
mod variables;
mod wire;

use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use serde_json::{Value as Json, json};

use self::breakpoints::Registry;
use self::session::Session;
use self::wire::{Request, Wire};
use crate::Debugger;
use crate::error::{Error, Result, fail};

/// What a `launch` request asks for.
pub struct Launch {
    /// Those of `wavetank debug`, the code or the case first.
    pub arguments: Vec<String>,
    pub folder: Option<PathBuf>,
}

/// Loads a launch and calls back with its debugger, or says why it cannot.
pub type Launcher<'a> = dyn FnMut(Launch, &mut dyn FnMut(Debugger<'_>)) -> Result<(), String> + 'a;

/// What lasts from `initialize` to `disconnect`.
struct Client {
    wire: Wire,
    /// 1 if it counts from 0.
    line_offset: usize,
    column_offset: usize,
    is_configured: bool,
    breakpoints: Registry,
}

/// Serves one client, until it disconnects or its input ends.
pub fn serve(input: Box<dyn BufRead + Send>, output: Box<dyn Write>, launcher: &mut Launcher<'_>) -> io::Result<()> {
    let wire = Wire::new(input, output);
    let mut client =
        Client { wire, line_offset: 0, column_offset: 0, is_configured: false, breakpoints: Registry::default() };
    while let Some(request) = client.wire.next()? {
        let body = match request.command.as_str() {
            "initialize" => {
                client.line_offset = (request.arguments["linesStartAt1"] == false).into();
                client.column_offset = (request.arguments["columnsStartAt1"] == false).into();
                client.wire.respond(&request, Ok(capabilities()))?;
                client.wire.event("initialized", Json::Null)?;
                continue;
            }
            "launch" => {
                let mut outcome = None;
                let mut run = |debugger: Debugger<'_>| outcome = Some(Session::serve(debugger, &mut client, &request));
                let refusal = parse_launch(&request).and_then(|launch| launcher(launch, &mut run).map_err(Error));
                match outcome {
                    Some(outcome) => return outcome,
                    None => refusal.map(|()| Json::Null),
                }
            }
            "configurationDone" => {
                client.is_configured = true;
                Ok(Json::Null)
            }
            "disconnect" => return client.wire.respond(&request, Ok(Json::Null)),
            "terminate" => {
                client.wire.respond(&request, Ok(Json::Null))?;
                client.wire.event("terminated", Json::Null)?;
                continue;
            }
            "threads" => Ok(json!({"threads": []})),
            "attach" => fail("There is nothing to attach to. Use \"request\": \"launch\"."),
            command if breakpoints::is_request(command) => Ok(client.breakpoints.defer(&request)),
            command => fail(format!("{command} needs a launch first.")),
        };
        client.wire.respond(&request, body)?;
    }
    Ok(())
}

fn capabilities() -> Json {
    #[rustfmt::skip]
    const SUPPORTED: [&str; 19] = [
        "ConfigurationDoneRequest", "FunctionBreakpoints", "ConditionalBreakpoints", "HitConditionalBreakpoints",
        "EvaluateForHovers", "StepBack", "SetVariable", "CompletionsRequest", "ValueFormattingOptions",
        "ExceptionInfoRequest", "DelayedStackTraceLoading", "TerminateRequest", "DataBreakpoints", "ReadMemoryRequest",
        "WriteMemoryRequest", "DisassembleRequest", "SteppingGranularity", "InstructionBreakpoints", "SetExpression",
    ];
    Json::Object(SUPPORTED.iter().map(|name| (format!("supports{name}"), true.into())).collect())
}

fn parse_launch(request: &Request) -> Result<Launch> {
    let rest = match &request.arguments["args"] {
        Json::Null => Some(Vec::new()),
        Json::Array(items) => items
            .iter()
            .map(|item| item.as_str().map(str::to_owned).or(item.as_number().map(ToString::to_string)))
            .collect(),
        _ => None,
    };
    let rest = rest.ok_or_else(|| Error("`args` must be a list of strings, as in [\"--groups\", \"1\"].".into()))?;
    let arguments = [request.text("program")?.to_owned()].into_iter().chain(rest).collect();
    Ok(Launch { arguments, folder: request.arguments["cwd"].as_str().map(PathBuf::from) })
}
