//! Looks out for breakpoints and watchpoints while the kernel runs.

use wavetank_emu::Lanes;
use wavetank_emu::stepping::{Executed, Instruction, Space, Span, Stepper, WaveId, WaveState};
use wavetank_isa::{Half, Reg};

use crate::breakpoints::{Access, Breakpoint, Breakpoints, Trigger, Watched};
use crate::expr::{Context, Expr, Known, Printed};
use crate::format::{Format, lane_lines};
use crate::place::spellings;
use crate::value::{Content, Type, Value};

#[derive(Clone, Debug)]
pub(crate) struct Hit {
    pub number: usize,
    pub kind: &'static str,
    pub wave: WaveId,
    pub lane: Option<usize>,
    /// How many scopes are entered, if not all.
    pub depth: Option<usize>,
    /// Present for a watchpoint.
    pub change: Option<Change>,
    /// Why the condition could not be tested.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Change {
    /// The watchpoint's expression, and the part of it that changed if that is not all.
    pub what: String,
    /// A line each, or several for a register's lanes. There is no old value if it has not changed.
    pub old: Vec<String>,
    pub new: Vec<String>,
    /// The instruction that did it.
    pub address: u64,
    pub inst: String,
}

/// What a watchpoint saw last.
#[derive(Default)]
enum Seen {
    #[default]
    Nothing,
    Bytes(Vec<u8>),
    Texts(Vec<String>),
}

pub(crate) struct Sentry<'a, 's> {
    known: &'a Known<'s>,
    /// Those that are enabled.
    breakpoints: Vec<&'a Breakpoint>,
    seen: Vec<Seen>,
    sample: Vec<u8>,
}

/// A change, and the lanes that had a part in it.
type Noticed = Option<(Change, Option<u64>)>;

impl<'a, 's> Sentry<'a, 's> {
    pub fn new(known: &'a Known<'s>, breakpoints: &'a Breakpoints) -> Self {
        let breakpoints: Vec<_> = breakpoints.all.iter().filter(|breakpoint| breakpoint.is_enabled).collect();
        Self { known, seen: breakpoints.iter().map(|_| Seen::Nothing).collect(), breakpoints, sample: Vec::new() }
    }

    pub fn is_idle(&self) -> bool {
        self.breakpoints.is_empty()
    }

    pub fn follows(&self, wave: WaveId) -> bool {
        self.breakpoints.iter().any(|breakpoint| match &breakpoint.trigger {
            Trigger::Watch(Watched::Register(own, ..) | Watched::Expression(own, ..)) => *own == wave,
            Trigger::Watch(Watched::Stored(value, _)) => owning_wave(value) == Some(wave),
            _ => false,
        })
    }

    pub fn wants(&self, instruction: &Instruction) -> bool {
        self.breakpoints.iter().any(|breakpoint| match &breakpoint.trigger {
            Trigger::Sites(sites) => sites.binary_search_by_key(&instruction.address, |site| site.address).is_ok(),
            Trigger::Mnemonics(names) => has_mnemonic(instruction, names),
            Trigger::Watch(Watched::Register(..)) => false,
            Trigger::Watch(Watched::Stored(value, _)) if owning_wave(value).is_some() => false,
            Trigger::Watch(Watched::Stored(_, Access::Read | Access::Any)) => instruction.accesses_memory(),
            Trigger::Watch(_) => instruction.may_write_memory(),
        })
    }

    pub fn refresh(&mut self, now: &Stepper<'s>) {
        for (breakpoint, seen) in self.breakpoints.iter().zip(&mut self.seen) {
            *seen = match &breakpoint.trigger {
                Trigger::Watch(Watched::Expression(wave, lane, expr)) => {
                    texts(&Context::new(now, self.known, *wave, *lane, 0), expr).map_or(Seen::Nothing, Seen::Texts)
                }
                Trigger::Watch(watched) if sample(now, watched, &mut self.sample) => Seen::Bytes(self.sample.clone()),
                _ => Seen::Nothing,
            };
        }
    }

    /// The breakpoints that a wave has come to.
    pub fn before(&self, now: &Stepper<'s>, wave: WaveId, instruction: &Instruction) -> Vec<Hit> {
        let hit = |breakpoint: &&Breakpoint| {
            let depth = match &breakpoint.trigger {
                _ if !breakpoint.applies_to(wave) => return None,
                Trigger::Sites(sites) => Some(sites.iter().find(|site| site.address == instruction.address)?.depth),
                Trigger::Mnemonics(names) if has_mnemonic(instruction, names) => None,
                _ => return None,
            };
            let hidden =
                depth.map_or(0, |depth| self.known.symbols.scopes(instruction.address).len().saturating_sub(depth));
            let hit = confirm(breakpoint, &Context::new(now, self.known, wave, 0, hidden), None)?;
            Some(Hit { depth, ..hit })
        };
        self.breakpoints.iter().filter_map(hit).collect()
    }

    /// The watchpoints that an instruction has set off.
    pub fn after(&mut self, now: &Stepper<'s>, executed: &Executed<'_>) -> Vec<Hit> {
        let mut hits = Vec::new();
        for (breakpoint, seen) in self.breakpoints.iter().zip(&mut self.seen) {
            let Trigger::Watch(watched) = &breakpoint.trigger else { continue };
            let cx = Context::new(now, self.known, executed.wave, 0, 0);
            let noticed = match (watched, seen) {
                (Watched::Expression(wave, lane, expr), seen) => {
                    in_expression(&Context::new(now, self.known, *wave, *lane, 0), expr, seen)
                }
                (Watched::Stored(value, access), Seen::Bytes(old)) if owning_wave(value).is_none() => {
                    in_memory(&cx, executed, value, *access, old)
                }
                (_, Seen::Bytes(old)) if sample(now, watched, &mut self.sample) && *old != self.sample => {
                    std::mem::swap(old, &mut self.sample);
                    in_registers(&cx, watched, [&self.sample, old])
                }
                _ => None,
            };
            let Some((change, lanes)) = noticed.filter(|_| breakpoint.applies_to(executed.wave)) else { continue };
            let inst = executed.instruction.inst.as_ref().map(ToString::to_string).unwrap_or_default();
            let change = Change {
                what: breakpoint.text.clone() + &change.what,
                address: executed.instruction.address,
                inst,
                ..change
            };
            hits.extend(confirm(breakpoint, &cx, lanes).map(|hit| Hit { change: Some(change), ..hit }));
        }
        hits
    }

    /// Drops the hits that are to be ignored.
    pub fn count_down(&self, hits: &mut Vec<Hit>) {
        hits.retain(|hit| {
            let ignoring = self
                .breakpoints
                .iter()
                .find(|breakpoint| breakpoint.number == hit.number && breakpoint.ignores.get() > 0);
            ignoring
                .inspect(|breakpoint| {
                    breakpoint.ignores.update(|ignores| ignores - 1);
                    breakpoint.hits.update(|hits| hits + 1);
                })
                .is_none()
        });
    }
}

/// Applies the breakpoint's lane and its condition, which holds if it does in any of `lanes`, or of the active ones.
fn confirm(breakpoint: &Breakpoint, cx: &Context<'_, '_>, lanes: Option<u64>) -> Option<Hit> {
    let candidates = lanes.unwrap_or_else(|| cx.view().map_or(0, |view| view.exec()));
    let chosen =
        breakpoint.lane.map_or(Some(candidates), |lane| Some(candidates & 1 << lane).filter(|&lanes| lanes != 0))?;
    let first = lanes.map(|_| chosen.trailing_zeros() as usize).or(breakpoint.lane);
    let (lane, problem) = match breakpoint.condition.as_ref().map(|(_, condition)| cx.test(condition, chosen)) {
        None => (first, None),
        Some(Ok(holds)) => (holds?.or(first), None),
        Some(Err(error)) => (first, Some(error.0)),
    };
    Some(Hit {
        number: breakpoint.number,
        kind: breakpoint.kind(),
        wave: cx.wave,
        lane,
        depth: None,
        change: None,
        problem,
    })
}

fn has_mnemonic(instruction: &Instruction, names: &[&str]) -> bool {
    instruction.inst.as_ref().is_some_and(|inst| spellings(inst).iter().any(|name| names.contains(name)))
}

/// The wave in whose registers a value is.
fn owning_wave(value: &Value) -> Option<WaveId> {
    match value.span()?.start.space {
        Space::Registers(wave, ..) | Space::Pc(wave) => Some(wave),
        _ => None,
    }
}

/// Tells whether the bytes exist.
fn sample(now: &Stepper<'_>, watched: &Watched, out: &mut Vec<u8>) -> bool {
    out.clear();
    match watched {
        Watched::Register(wave, register, _) => now.wave(*wave).is_some_and(|view| {
            for lane in 0..now.lanes() {
                for index in register.index()..register.index() + register.dwords() {
                    out.extend(half_of(*register, view.dword(register.file(), index, lane)).to_le_bytes());
                }
            }
            true
        }),
        Watched::Stored(value, _) => value.span().is_some_and(|span| {
            out.resize(span.len as usize, 0);
            now.read(span.start, out)
        }),
        Watched::Expression(..) => false,
    }
}

fn half_of(register: Reg, dword: u32) -> u32 {
    register.half().map_or(dword, |half| if half == Half::High { dword >> 16 } else { dword & 0xffff })
}

fn in_registers(cx: &Context<'_, '_>, watched: &Watched, versions: [&Vec<u8>; 2]) -> Noticed {
    let (ty, parts, bit) = match watched {
        Watched::Register(_, _, ty) => (ty, cx.now.lanes(), 0),
        Watched::Stored(value, _) => (&value.ty, 1, value.bit),
        Watched::Expression(..) => return None,
    };
    let values = versions.iter().flat_map(|bytes| bytes.chunks(bytes.len() / parts));
    let values: Vec<_> = values.map(|bytes| Ok(Value { bit, ..Value::of_bytes(ty.clone(), bytes) })).collect();
    let cells = Format::default().cells(cx, &values).ok()?;
    let (old, new) = cells.split_at(parts);
    let own_lane = |span: Span| {
        if let Space::Registers(_, file, lane) = span.start.space {
            file.is_vector().then_some(1 << lane)
        } else {
            None
        }
    };
    let (change, lanes) = compare(cx, old, new)?;
    Some((change, if let Watched::Stored(value, _) = watched { value.span().and_then(own_lane) } else { lanes }))
}

/// Of one value, or of one for each lane.
fn compare(cx: &Context<'_, '_>, old: &[String], new: &[String]) -> Noticed {
    let lanes: u64 = old.iter().zip(new).enumerate().map(|(lane, (old, new))| u64::from(old != new) << lane).sum();
    let active = cx.view().map_or(0, |view| view.exec()) | lanes;
    match old.len() {
        _ if lanes == 0 => None,
        1 => Some((Change { old: old.into(), new: new.into(), ..Change::default() }, None)),
        _ => {
            let [old, new] = [old, new].map(|cells| lane_lines(cells, active));
            Some((Change { what: format!(", in {}", Lanes(lanes)), old, new, ..Change::default() }, Some(lanes)))
        }
    }
}

/// None where it cannot be evaluated, as when a variable is out of scope.
fn texts(cx: &Context<'_, '_>, expr: &Expr) -> Option<Vec<String>> {
    match cx.evaluate_lanes(expr).ok()? {
        _ if cx.view().ok()?.state() == WaveState::NotStarted => None,
        Printed::One(Value { content: Content::Unavailable(_), .. }) => None,
        Printed::One(value) => Some(vec![Format::default().show(cx, &value, crate::format::DEFAULT_ELEMENTS).ok()?]),
        Printed::Lanes(lanes) => Format::letter('u').cells(cx, &lanes).ok(),
    }
}

fn in_expression(cx: &Context<'_, '_>, expr: &Expr, seen: &mut Seen) -> Noticed {
    let new = texts(cx, expr)?;
    let Seen::Texts(old) = std::mem::replace(seen, Seen::Texts(new.clone())) else { return None };
    compare(cx, &old, &new).filter(|_| old.len() == new.len())
}

fn in_memory(cx: &Context<'_, '_>, executed: &Executed<'_>, value: &Value, access: Access, seen: &mut [u8]) -> Noticed {
    let span = value.span()?;
    let element = match &value.ty {
        Type::Array(element, _) if element.bits() >= 8 => element,
        whole => whole,
    };
    let size = element.bits().div_ceil(8).max(if *element == value.ty { span.len } else { 1 }) as usize;
    let at = |touched: Span| (touched.start.offset - span.start.offset) as usize;
    // The first element that counts, with what it held, and the lanes of all that do.
    let (mut first, mut lanes, mut count) = (None, None, 0);
    for touch in executed.touches(cx.now, span) {
        let (offset, mut bytes) = (at(touch.span), vec![0; touch.span.len as usize]);
        let differing = cx
            .now
            .read(touch.span.start, &mut bytes)
            .then(|| bytes.iter().zip(&seen[offset..]).position(|(new, old)| new != old))?;
        if differing.is_some() && access != Access::Read
            || access == Access::Any
            || access == Access::Read && touch.reads
        {
            let index = (offset + differing.unwrap_or(0)) / size;
            first.get_or_insert_with(|| (index, seen[index * size..][..size].to_vec()));
            (lanes, count) = (touch.lane.map(|lane| lanes.unwrap_or(0) | 1 << lane), count + 1);
        }
        seen[offset..][..bytes.len()].copy_from_slice(&bytes);
    }
    let (index, old) = first?;
    let versions = [&old[..], &seen[index * size..][..size]]
        .map(|bytes| Value { bit: value.bit, ..Value::of_bytes(element.clone(), bytes) });
    let format = Format::default().settled(cx, &versions);
    let [old, new] = versions.map(|value| format.show_or_why(cx, &value));
    let what = match *element == value.ty {
        true => String::new(),
        false => {
            let others = if count > 1 { format!(" and in {} more places", count - 1) } else { String::new() };
            format!(", at {}{others}", cx.name_span(span.start.after((index * size) as u64).span(size as u64)))
        }
    };
    let old = Some(old).filter(|old| *old != new);
    (old.is_some() || access != Access::Change)
        .then(|| (Change { what, old: old.into_iter().collect(), new: vec![new], ..Change::default() }, lanes))
}
