//! Breakpoints and watchpoints, as the user sets them.

use std::cell::Cell;
use std::ops::RangeInclusive;

use wavetank_emu::stepping::{Space, WaveId};
use wavetank_isa::Reg;

use crate::Debugger;
use crate::error::{Error, Result, fail};
use crate::expr::{Expr, Printed};
use crate::place::first_word;
use crate::sentry::Hit;
use crate::symbols::Site;
use crate::value::{Type, Value};

/// A watchpoint keeps a copy of what it watches.
const MAX_WATCHED_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// A write that changes the value.
    Change,
    Read,
    Any,
}

#[derive(Clone, Debug)]
pub(crate) enum Watched {
    /// In all lanes of a wave, with the type to show it as.
    Register(WaveId, Reg, Type),
    /// Bytes of memory, of a scalar register, or of one lane.
    Stored(Value, Access),
    /// Evaluated again and again, for a wave and a lane.
    Expression(WaveId, usize, Expr),
}

#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    /// In order of address.
    Sites(Vec<Site>),
    Mnemonics(Vec<&'static str>),
    Watch(Watched),
}

#[derive(Clone, Debug)]
pub(crate) struct Breakpoint {
    pub number: usize,
    pub trigger: Trigger,
    /// Its place or its expression, as it was typed.
    pub text: String,
    /// With its text.
    pub condition: Option<(String, Expr)>,
    /// With how that was said.
    pub waves: Option<(String, RangeInclusive<WaveId>)>,
    pub lane: Option<usize>,
    pub is_enabled: bool,
    pub is_temporary: bool,
    pub hits: Cell<u64>,
    /// How many more hits it lets pass.
    pub ignores: Cell<u64>,
}

impl Breakpoint {
    /// It has no number until it is added.
    pub fn new(trigger: Trigger, text: &str) -> Self {
        let (number, condition, waves, lane, is_temporary, hits, ignores) = Default::default();
        Self {
            number,
            trigger,
            text: text.into(),
            condition,
            waves,
            lane,
            is_enabled: true,
            is_temporary,
            hits,
            ignores,
        }
    }

    /// As gdb names it.
    pub fn kind(&self) -> &'static str {
        match self.trigger {
            Trigger::Watch(Watched::Stored(_, Access::Read)) => "Read watchpoint",
            Trigger::Watch(Watched::Stored(_, Access::Any)) => "Access watchpoint",
            Trigger::Watch(_) => "Watchpoint",
            _ if self.is_temporary => "Temporary breakpoint",
            _ => "Breakpoint",
        }
    }

    pub fn applies_to(&self, wave: WaveId) -> bool {
        self.waves.as_ref().is_none_or(|(_, waves)| waves.contains(&wave))
    }
}

#[derive(Default)]
pub(crate) struct Breakpoints {
    pub all: Vec<Breakpoint>,
    last_number: usize,
}

impl Breakpoints {
    pub fn add(&mut self, breakpoint: Breakpoint) -> &Breakpoint {
        self.last_number += 1;
        self.all.push(Breakpoint { number: self.last_number, ..breakpoint });
        &self.all[self.all.len() - 1]
    }

    pub fn get_mut(&mut self, number: usize) -> Result<&mut Breakpoint> {
        let found = self.all.iter_mut().find(|breakpoint| breakpoint.number == number);
        found.ok_or_else(|| Error(format!("No breakpoint number {number}.")))
    }

    pub fn note_hits(&mut self, hits: &[Hit]) {
        let is_hit = |breakpoint: &Breakpoint| hits.iter().any(|hit| hit.number == breakpoint.number);
        self.all.retain(|breakpoint| !(breakpoint.is_temporary && is_hit(breakpoint)));
        self.all
            .iter()
            .filter(|breakpoint| is_hit(breakpoint))
            .for_each(|breakpoint| breakpoint.hits.update(|hits| hits + 1));
    }
}

const WAVE: [&str; 2] = ["wave", "thread"];
const GROUP: [&str; 2] = ["workgroup", "group"];

/// Splits `WHAT [workgroup G] [wave W] [lane L] [if CONDITION]` before each of those words.
fn clauses(text: &str) -> (&str, Vec<(&str, &str)>, Option<&str>) {
    let starts_word = |at: usize| at == 0 || text[..at].ends_with(char::is_whitespace);
    let is_if =
        |&at: &usize| starts_word(at) && text[at + 2..].chars().next().is_none_or(|c| c.is_whitespace() || c == '(');
    let split = text.match_indices("if").map(|(at, _)| at).find(is_if);
    let (mut what, mut limits) = (text[..split.unwrap_or(text.len())].trim(), Vec::new());
    while let Some((before, value)) = what.rsplit_once(char::is_whitespace) {
        let (rest, key) = before.trim_end().rsplit_once(char::is_whitespace).unwrap_or(("", before.trim_end()));
        if !WAVE.contains(&key) && !GROUP.contains(&key) && key != "lane" {
            break;
        }
        limits.push((key, value));
        what = rest.trim_end();
    }
    (what, limits, split.map(|at| text[at + 2..].trim()))
}

impl Debugger<'_> {
    /// One that has no number yet. `access` makes it a watchpoint.
    pub(crate) fn parse_breakpoint(&self, text: &str, access: Option<Access>) -> Result<Breakpoint> {
        let (what, limits, condition) = clauses(text);
        let limit = |keys: &[&str]| limits.iter().find(|(key, _)| keys.contains(key)).map(|(_, value)| *value);
        let (per_group, group) =
            (self.stepper.waves_per_group(), limit(&GROUP).map(|text| self.parse_group(text)).transpose()?);
        let waves = match (limit(&WAVE), group) {
            (Some(text), _) => Some(self.parse_wave(text, group).map(|wave| (self.name_wave(wave), wave..=wave))?),
            (None, Some(group)) => {
                let ([x, y, z], first) = (self.stepper.group_id(group), group.saturating_mul(per_group));
                Some((format!("workgroup {x},{y},{z}"), first..=first.saturating_add(per_group - 1)))
            }
            (None, None) => None,
        };
        let lane = limit(&["lane"]).map(|text| self.context().lane_number(self.parse_integer(text)?)).transpose()?;
        // What is watched belongs to the wave that was named, if the focus is not among those.
        let other =
            waves.as_ref().filter(|(_, waves)| !waves.contains(&self.focus.wave)).map(|(_, waves)| *waves.start());
        let trigger = match access {
            Some(access) => Trigger::Watch(self.parse_watched(what, access, other, lane)?),
            None => self.parse_trigger(what)?,
        };
        let condition = condition.map(|text| self.parse_condition(text)).transpose()?;
        Ok(Breakpoint { condition, waves, lane, ..Breakpoint::new(trigger, what) })
    }

    fn parse_trigger(&self, text: &str) -> Result<Trigger> {
        self.parse_place(text).map(Trigger::Sites).or_else(|error| match self.matching_mnemonics(text) {
            mnemonics if mnemonics.is_empty() => Err(error),
            mnemonics => Ok(Trigger::Mnemonics(mnemonics)),
        })
    }

    pub(crate) fn parse_condition(&self, text: &str) -> Result<(String, Expr)> {
        let condition = self.parse(text)?;
        self.context().check_names(&condition)?;
        Ok((text.to_owned(), condition))
    }

    fn parse_watched(&self, text: &str, access: Access, wave: Option<WaveId>, lane: Option<usize>) -> Result<Watched> {
        let (by_location, text) = match first_word(text) {
            ("-l" | "-location", rest) => (true, rest),
            _ => (false, text),
        };
        let (expr, mut cx) = (self.parse(text)?, self.context());
        (cx.wave, cx.lane) = (wave.unwrap_or(cx.wave), lane.unwrap_or(cx.lane));
        let value = cx.subject(cx.evaluate(&expr)?)?;
        let is_whole = matches!(cx.evaluate_lanes(&expr)?, Printed::Lanes(_)) && lane.is_none();
        let in_registers =
            value.span().is_some_and(|span| matches!(span.start.space, Space::Registers(..) | Space::Pc(_)));
        match (value.span(), expr.register()) {
            (span, _) if access != Access::Change && (in_registers || span.is_none()) => {
                fail("Reads can be watched only in memory.")
            }
            (Some(_), Some(register))
                if is_whole
                    && value.ty.bits() >= 16 * u64::from(register.dwords())
                    && !matches!(expr, Expr::Index(..)) =>
            {
                Ok(Watched::Register(cx.wave, register, value.ty))
            }
            (Some(span), _) if span.len > MAX_WATCHED_BYTES => {
                fail(format!("At most {} MiB can be watched.", MAX_WATCHED_BYTES >> 20))
            }
            // A variable in a register may move to another.
            (Some(span), register) if !in_registers || (register.is_some() && !is_whole) || by_location => {
                cx.read(span.start, &mut vec![0; span.len as usize])?;
                Ok(Watched::Stored(value, access))
            }
            _ if matches!(expr, Expr::Constant(_)) => fail(format!("Cannot watch constant value `{text}'.")),
            _ => Ok(Watched::Expression(cx.wave, cx.lane, expr)),
        }
    }
}
