//! `why`: goes back to the instruction that last wrote a value, and lists what that made it from.

use wavetank_emu::stepping::{
    self, Executed, Instruction, Location, Probe, Scalar, Source, Space, Span, Stepper, WaveId, Write,
};
use wavetank_isa::RegFile;

use crate::debugger::{Debugger, Stop};
use crate::error::{Error, Result, fail};
use crate::expr::{Context, float_of, view};
use crate::format::Format;
use crate::motion::Motion;
use crate::reverse::{Search, search};
use crate::subject::Judgement;
use crate::value::{Content, Type, Value};

const MAX_BYTES: u64 = 1 << 16;

/// The inputs that the last `why` listed, and the time at which they hold.
pub(crate) struct Trail {
    time: u64,
    inputs: Vec<Input>,
}

#[derive(Clone)]
pub(crate) struct Input {
    /// What it is to the instruction.
    pub role: String,
    /// Empty for a constant.
    pub name: String,
    pub shown: String,
    /// None unless something wrote it.
    value: Option<Value>,
}

pub(crate) struct Explanation {
    pub name: String,
    pub shown: String,
    pub origin: Origin,
}

pub(crate) enum Origin {
    /// The focus is now at it. It has the part that it wrote, if that is not all.
    Instruction { lane: Option<usize>, part: Option<String>, inputs: Vec<Input> },
    /// A sentence that says why there is none.
    None(&'static str),
}

struct LastWrite {
    span: Span,
    /// The wave whose registers the bytes are in.
    wave: Option<WaveId>,
    /// What those held.
    before: Vec<u8>,
    after: Vec<u8>,
    found: Option<(u64, Write)>,
}

impl<'s> Probe<'s> for LastWrite {
    fn follows(&self, wave: WaveId) -> bool {
        self.wave == Some(wave)
    }

    fn wants(&self, instruction: &Instruction) -> bool {
        match self.span.start.space {
            Space::Global => instruction.may_write_global(),
            _ => self.wave.is_none() && instruction.may_write_memory(),
        }
    }

    fn refresh(&mut self, now: &Stepper<'s>) {
        // A wave that has not started holds what it will start with.
        if self.wave.is_some() && !now.read(self.span.start, &mut self.before) {
            self.before.fill(0);
        }
    }

    fn after(&mut self, now: &Stepper<'s>, executed: &Executed<'_>) -> bool {
        let has_changed =
            self.wave.is_some() && now.read(self.span.start, &mut self.after) && self.after != self.before;
        if has_changed {
            self.before.copy_from_slice(&self.after);
        }
        if let Some(write) = executed.write_to(now, self.span, has_changed) {
            self.found = Some((now.time() - 1, write));
        }
        false
    }
}

impl Debugger<'_> {
    pub(crate) fn why_value(&mut self, value: Value) -> Result<Explanation> {
        let cx = self.context();
        let value = cx.subject(value)?;
        let span = match (value.span(), &value.content) {
            (Some(span), _) if matches!(span.start.space, Space::Pc(_)) => {
                return fail("\"reverse-stepi\" shows how the wave came here.");
            }
            (Some(span), _) if span.len <= MAX_BYTES => span,
            (Some(_), _) => return fail(format!("Ask about one element, or at most {MAX_BYTES} bytes.")),
            (_, Content::Unavailable(why)) => return fail(format!("The value is not available: {why}.")),
            _ => return fail("That value is not in a register or in memory, so nothing wrote it."),
        };
        cx.frozen(&value)?;
        let (name, shown, now, focus) = (name(&cx, span, &value), show(&cx, &value), self.stepper.time(), self.focus);
        let wave = if let Space::Registers(wave, ..) = span.start.space { Some(wave) } else { None };
        let bytes = vec![0; span.len as usize];
        let mut probe = LastWrite { span, wave, before: bytes.clone(), after: bytes, found: None };
        let edit = self.stepper.last_edit(span);
        let outcome = search(&mut self.stepper, &self.interrupt, wave, &mut probe, |probe| probe.found.is_some());
        let Some((time, write)) =
            probe.found.filter(|(time, _)| matches!(outcome, Search::Found) && edit.is_none_or(|edit| edit <= *time))
        else {
            self.stepper.seek(now);
            self.focus = focus;
            return match outcome {
                Search::Interrupted(_) => fail("Interrupted."),
                _ if edit.is_some() => Ok(Explanation { name, shown, origin: Origin::None("You set it.") }),
                _ => Ok(Explanation { origin: Origin::None(never_written(span, &shown)), name, shown }),
            };
        };
        self.go_to(time, write.wave, None);
        self.focus.lane = write.lane.unwrap_or(self.focus.lane);
        let inputs = self.stepper.inputs(&write);
        let cx = self.context();
        let inputs: Vec<_> = inputs.into_iter().map(|input| describe(&cx, input, &value.ty)).collect();
        let part = (write.span != span)
            .then(|| format!("{} of its {} bytes, at {}", write.span.len, span.len, cx.name_span(write.span)));
        self.trail = Some(Trail { time, inputs: inputs.clone() });
        Ok(Explanation { name, shown, origin: Origin::Instruction { lane: write.lane, part, inputs } })
    }

    /// Whether the run stands where the last `why` left it.
    pub(crate) fn has_trail(&self) -> bool {
        self.trail.as_ref().is_some_and(|trail| trail.time == self.stepper.time())
    }

    /// Asks about an input of the last answer, from 1, or else about the first that was written.
    pub(crate) fn why_input(&mut self, number: Option<usize>) -> Result<Explanation> {
        let Some(Trail { inputs, .. }) = self.trail.as_ref().filter(|_| self.has_trail()) else {
            return fail("Say what to ask about, as in \"why $v1[5]\", \"why out[3]\" or \"why local#0x40\".");
        };
        let value = match number.map(|number| (number, inputs.get(number.wrapping_sub(1)))) {
            Some((_, Some(input))) => {
                input.value.clone().ok_or_else(|| Error(format!("Nothing wrote that input: it is {}.", input.shown)))?
            }
            Some((number, None)) => {
                return fail(format!("There is no input {number}: the instruction has {}.", inputs.len()));
            }
            None => inputs
                .iter()
                .find_map(|input| input.value.clone())
                .ok_or_else(|| Error("The instruction has no input that anything wrote.".into()))?,
        };
        self.why_value(value)
    }

    /// Runs to the end, past all breakpoints. Gives the first wrong element, or else what stopped the run.
    pub(crate) fn first_wrong_element(&mut self) -> Result<(Stop, Option<Value>)> {
        let stop = if self.stepper.is_finished() {
            Stop::Finished(self.conclude())
        } else {
            let breakpoints = std::mem::take(&mut self.breakpoints);
            let stop = self.go(&Motion::Continue);
            self.breakpoints = breakpoints;
            stop?
        };
        let Stop::Finished(Judgement { first_wrong: Some(wrong), .. }) = &stop else { return Ok((stop, None)) };
        let (element, buffer) =
            (Scalar::named(&wrong.element, self.stepper.target()), &mut self.known.buffers[wrong.buffer]);
        let location = Location::global(buffer.address + wrong.byte);
        let value = Value::new(Type::Scalar(element.unwrap_or(buffer.element)), Content::Stored(location));
        Ok((stop, Some(value)))
    }
}

/// What is less than half of a register has no name of its own.
fn name(cx: &Context<'_, '_>, span: Span, value: &Value) -> String {
    let (Space::Registers(..), width @ 1..16) = (span.start.space, value.ty.bits()) else { return cx.name_span(span) };
    let (byte, first) = (span.start.offset % 4, span.start.offset % 4 * 8 + value.bit);
    let whole = span.start.after(byte.wrapping_neg()).span((byte + span.len).next_multiple_of(4));
    format!("bits {}:{first} of {}", first + width - 1, cx.name_span(whole))
}

fn never_written(span: Span, shown: &str) -> &'static str {
    match span.start.space {
        Space::Global => "No instruction has written it, so it holds what the launch gave it.",
        Space::Lds(_) | Space::Private(..) => "No instruction has written it. On a GPU it would hold anything.",
        Space::Registers(_, RegFile::Vgpr | RegFile::Agpr | RegFile::Sgpr, _) if shown == "0" => {
            "No instruction has written it. Unless the launch sets it up, on a GPU it would hold anything."
        }
        _ => "No instruction has written it: the wave started with it.",
    }
}

/// `result` is the type of what was asked about, which data that is only moved has too.
fn describe(cx: &Context<'_, '_>, stepping::Input { role, source, element }: stepping::Input, result: &Type) -> Input {
    let typed = |raw: Value| match element {
        Some(element) => view(&raw, element).unwrap_or(raw),
        None if ["memory", "data"].contains(&role.as_str()) && raw.ty.bits() == result.bits() => {
            raw.part(result.clone(), 0)
        }
        None => raw,
    };
    let (name, shown, value) = match source {
        Source::Constant(bits) => {
            let width = element.map_or(if bits >> 32 == 0 { 32 } else { 64 }, Scalar::bits);
            (String::new(), show(cx, &typed(Value::of_bits(Type::raw(width.into()), bits))), None)
        }
        Source::Bytes(span, bit) => {
            let whole = Value::new(Type::raw(8 * span.len), Content::Stored(span.start));
            let narrow = element
                .filter(|element| !element.bits().is_multiple_of(8))
                .map(|element| whole.part(Type::Scalar(element), bit as i64));
            let mut value = narrow.unwrap_or_else(|| typed(whole));
            if let Some(buffer) =
                cx.known.buffer_at(span.start.offset).filter(|buffer| u64::from(buffer.element.bits()) == 8 * span.len)
                && span.start.space == Space::Global
                && !matches!(buffer.element, Scalar::Bits(_))
            {
                value.ty = Type::Scalar(buffer.element);
            }
            (name(cx, span, &value), show(cx, &value), Some(value))
        }
        Source::Dropped(location) => (cx.name_location(location), "0, since it is out of range".into(), None),
        Source::NoLane(register) => (format!("${register}"), "of no effect on the result, in any lane".into(), None),
    };
    Input { role, name, shown, value }
}

/// Bits with no type come with what they may well be: an address, or a float of ordinary size.
fn show(cx: &Context<'_, '_>, value: &Value) -> String {
    let text = Format::default().show_or_why(cx, value);
    let (Type::Scalar(Scalar::Bits(width)), Ok(bits)) = (&value.ty, cx.bits(value)) else { return text };
    match float_of(*width).filter(|_| *width > 16) {
        _ if *width == 64 && cx.now.region_at(bits).is_some() => cx.name_location(Location::global(bits)),
        Some(scalar @ Scalar::Float(float)) if (1e-6..1e9).contains(&float.decode(bits).abs()) => {
            format!("{text} ({} as {scalar})", Format::default().number(scalar, bits))
        }
        _ => text,
    }
}
