//! Stack traces, instructions and raw memory.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value as Json, json};
use wavetank_emu::stepping::{Location, Space};

use super::session::Session;
use super::variables::{Node, Spot};
use super::wire::Request;
use crate::error::{Error, Result};
use crate::symbols::Line;

const MAX_BYTES: usize = 1 << 22;
const MAX_INSTRUCTIONS: usize = 1 << 16;

/// A global address is a number, and any other names its workgroup, or its wave and its lane, first.
pub(super) fn memory_reference(Location { space, offset }: Location) -> Option<String> {
    match space {
        Space::Global => Some(format!("{offset:#x}")),
        Space::Lds(group) => Some(format!("local:{group}:{offset:#x}")),
        Space::Private(wave, lane) => Some(format!("private:{wave}:{lane}:{offset:#x}")),
        Space::Registers(..) | Space::Pc(_) => None,
    }
}

fn location(request: &Request) -> Result<Location> {
    let number =
        |text: &str| text.strip_prefix("0x").map_or(text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok());
    let reference = request.text("memoryReference")?;
    let parse = || {
        let (space, offset) = match reference.split(':').collect::<Vec<_>>()[..] {
            [offset] => (Space::Global, offset),
            ["local", group, offset] => (Space::Lds(number(group)?), offset),
            ["private", wave, lane, offset] => (Space::Private(number(wave)?, lane.parse().ok()?), offset),
            _ => return None,
        };
        Some(Location { space, offset: number(offset)? }.after(request.number("offset").unwrap_or(0) as u64))
    };
    parse().ok_or_else(|| Error(format!("\"{reference}\" is no memory reference.")))
}

impl Session<'_, '_> {
    /// The file and the number, as the client wants them.
    pub(super) fn source_of(&self, line: Option<Line>) -> (Option<Json>, Option<usize>) {
        let source = |line: &Line| {
            let path = Path::new(&*line.file);
            let whole = std::path::absolute(path).unwrap_or(path.into());
            json!({"name": path.file_name().map(|name| name.to_string_lossy()), "path": whole.to_string_lossy()})
        };
        (line.as_ref().map(source), line.map(|line| line.number - self.client.line_offset))
    }

    pub(super) fn stack_trace(&mut self, request: &Request) -> Result<Json> {
        let wave = self.wave_of(request)?;
        let (frames, focus) = (self.console.debugger.frames(wave), self.console.debugger.focus);
        let levels = Some(request.count("levels")).filter(|&levels| levels > 0).unwrap_or(frames.len());
        let (hidden, mut answers) = (if wave == focus.wave { focus.hidden } else { 0 }, Vec::new());
        for (index, frame) in frames.iter().enumerate().skip(request.count("startFrame")).take(levels) {
            let (source, line) = self.source_of(frame.scope.line.clone());
            answers.push(json!({
                "id": self.handle_of(Node::Frame(Spot { wave, lane: focus.lane, frame: hidden + index })),
                "name": &*frame.scope.function,
                "line": line.unwrap_or(0),
                "column": if source.is_some() { 1 - self.client.column_offset } else { 0 },
                "source": source,
                "instructionPointerReference": format!("{:#x}", frame.address),
            }));
        }
        Ok(json!({"stackFrames": answers, "totalFrames": frames.len()}))
    }

    /// The client must get as many as it asks for, so those outside the code are marked as invalid.
    pub(super) fn disassemble(&self, request: &Request) -> Result<Json> {
        let (symbols, view) = (&self.console.debugger.known.symbols, self.console.debugger.view().ok());
        let (code, address) = (symbols.code(), location(request)?.offset);
        let index = symbols.index_of(address).ok_or_else(|| Error(format!("There is no code at {address:#x}.")))?;
        let first =
            index as i64 + request.number("instructionOffset").unwrap_or(0).clamp(i32::MIN.into(), i32::MAX.into());
        let describe = |index: i64| {
            let Some(step) = usize::try_from(index).ok().and_then(|index| code.get(index)) else {
                let (edge, beyond) = if index < 0 {
                    (code[0].address, index)
                } else {
                    (code[code.len() - 1].end(), index - code.len() as i64)
                };
                let address = format!("{:#x}", edge.wrapping_add_signed(4 * beyond));
                return json!({"address": address, "instruction": "", "presentationHint": "invalid"});
            };
            let (mut bytes, (source, line)) = (Vec::new(), self.source_of(symbols.line_of(symbols.site(step.address))));
            step.inst.iter().for_each(|inst| inst.encode(&mut bytes));
            json!({
                "address": format!("{:#x}", step.address),
                "instruction": symbols.text_of(step, view.as_ref()),
                "instructionBytes": bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "),
                "symbol": symbols.label_at(step.address),
                "location": source,
                "line": line,
            })
        };
        let count = request.count("instructionCount").min(MAX_INSTRUCTIONS);
        Ok(json!({"instructions": (first..).take(count).map(describe).collect::<Vec<_>>()}))
    }

    pub(super) fn read_memory(&self, request: &Request) -> Result<Json> {
        let (stepper, start, wanted) =
            (&self.console.debugger.stepper, location(request)?, request.count("count").min(MAX_BYTES));
        let mut bytes = vec![0; stepper.room_at(start).min(wanted as u64) as usize];
        if !stepper.read(start, &mut bytes) {
            bytes.clear();
        }
        let unreadable = Some(wanted - bytes.len()).filter(|&count| count > 0);
        let address = format!("{:#x}", start.offset);
        Ok(json!({"address": address, "data": BASE64.encode(&bytes), "unreadableBytes": unreadable}))
    }

    pub(super) fn write_memory(&mut self, request: &Request) -> Result<Json> {
        let bytes =
            BASE64.decode(request.text("data")?).map_err(|error| Error(format!("The data is not base64: {error}.")))?;
        let count = bytes.len();
        self.console.debugger.write(vec![(location(request)?, bytes)])?;
        Ok(json!({"bytesWritten": count}))
    }
}
