//! `wavetank dap`, with all requests sent at once.

use std::fs::File;

use serde_json::{Value, json};

use super::{LAUNCH, LOOP};
use crate::support::{Ended, Folder};

fn serve(folder: Folder, input: String) -> Ended {
    let folder = folder.with("input", input);
    folder.command("dap").stdin(File::open(folder.path("input")).unwrap()).output().unwrap().into()
}

fn framed(text: impl ToString) -> String {
    format!("Content-Length: {}\r\n\r\n{}", text.to_string().len(), text.to_string())
}

fn exchange(requests: &[(&str, Value)]) -> Vec<Value> {
    let request = |((command, arguments), seq): (&(&str, Value), usize)| {
        framed(json!({"seq": seq, "type": "request", "command": command, "arguments": arguments}))
    };
    let output = serve(Folder::with_kernel(LOOP), requests.iter().zip(1..).map(request).collect()).succeeds();
    let parse = |message: &str| {
        let (length, text) = message.split_once("\r\n\r\n").unwrap();
        assert_eq!(length.parse(), Ok(text.len()));
        serde_json::from_str(text).unwrap()
    };
    output.split("Content-Length: ").skip(1).map(parse).collect()
}

#[test]
fn a_kernel_goes_from_launch_to_exit() {
    let arguments: Vec<_> = LAUNCH.split(' ').skip(1).collect();
    let messages = exchange(&[
        ("initialize", json!({"adapterID": "wavetank"})),
        (
            "setBreakpoints",
            json!({"source": {"path": "k.s"}, "breakpoints": [{"line": 11, "condition": "$_wave == 1"}]}),
        ),
        ("launch", json!({"program": "missing.s"})),
        ("launch", json!({"program": "k.s", "args": arguments})),
        ("configurationDone", json!({})),
        ("evaluate", json!({"expression": "$v3[2]"})),
        ("stepBack", json!({"threadId": 2})),
        ("stackTrace", json!({"threadId": 2})),
        ("variables", json!({"variablesReference": 99})),
        ("continue", json!({"threadId": 2})),
        ("continue", json!({"threadId": 2})),
        ("disconnect", json!({})),
    ]);
    let response = |seq: u64| messages.iter().find(|message| message["request_seq"] == seq).unwrap();
    let events = |name: &str| {
        messages.iter().filter(|message| message["event"] == name).map(|event| &event["body"]).collect::<Vec<_>>()
    };
    assert_eq!((1..=12).filter(|&seq| response(seq)["success"] == false).collect::<Vec<_>>(), [3, 9]);
    assert_eq!(events("breakpoint")[0]["breakpoint"]["verified"], true);
    assert_eq!(
        events("stopped").iter().map(|body| &body["reason"]).collect::<Vec<_>>(),
        ["breakpoint", "step", "breakpoint"]
    );
    assert_eq!(response(6)["body"]["result"], "198");
    assert_eq!(response(8)["body"]["stackFrames"][0]["line"], 10);
    assert_eq!((events("exited"), events("terminated").len()), (vec![&json!({"exitCode": 0})], 1));
}

#[test]
fn what_is_not_the_protocol_gets_a_message() {
    assert!(serve(Folder::new(), framed("{")).succeeds().contains("not JSON"));
    for input in ["help\n", "Content-Length: 99999999999\r\n\r\n", "Content-Length: 9\r\n\r\n{}"] {
        serve(Folder::new(), input.into()).exits(2, &["not the Debug Adapter Protocol"]);
    }
}
