//! The commands that set, change and list breakpoints.

use super::{Console, count, table};
use crate::breakpoints::{Access, Breakpoint, Trigger, Watched};
use crate::error::{Error, Result, fail};
use crate::place::first_word;
use crate::symbols::short_path;

/// Numbers and ranges, such as `1 3-5`, all of which must be among `known`. Nothing stands for all of those.
pub(super) fn parse_numbers(text: &str, known: &[usize], noun: &str) -> Result<Vec<usize>> {
    let mut numbers = if text.is_empty() { known.to_vec() } else { Vec::new() };
    for word in text.split([' ', '\t', ',']).filter(|word| !word.is_empty()) {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let range = first.parse().and_then(|first| Ok(first..=last.parse()?));
        let range = range.map_err(|_| Error(format!("\"{word}\" is not a {noun} number.")))?;
        if !known.iter().any(|number| range.contains(number)) {
            return fail(format!("No {noun} number {word}."));
        }
        numbers.extend(known.iter().filter(|number| range.contains(number)));
    }
    Ok(numbers)
}

impl Console<'_> {
    pub(super) fn add_breakpoint(&mut self, text: &str, access: Option<Access>, is_temporary: bool) -> Result<()> {
        let breakpoint = Breakpoint { is_temporary, ..self.debugger.parse_breakpoint(text, access)? };
        let breakpoint = self.debugger.breakpoints.add(breakpoint).clone();
        let (kind, number, symbols) = (breakpoint.kind(), breakpoint.number, &self.debugger.known.symbols);
        self.say(match &breakpoint.trigger {
            Trigger::Sites(sites) => {
                let line = symbols
                    .line_of(sites[0])
                    .map(|line| format!(": file {}, line {}", short_path(&line.file), line.number));
                let more = if sites.len() > 1 { format!(" ({} locations)", sites.len()) } else { String::new() };
                format!(
                    "{kind} {number} at {}{}.{more}",
                    symbols.name_address(sites[0].address),
                    line.unwrap_or_default()
                )
            }
            Trigger::Mnemonics(names) => format!("{kind} {number} at each {}.", names.join(", ")),
            Trigger::Watch(_) => format!("{kind} {number}: {}", breakpoint.text),
        });
        Ok(())
    }

    fn breakpoint_numbers(&self, text: &str) -> Result<Vec<usize>> {
        let known: Vec<_> = self.debugger.breakpoints.all.iter().map(|breakpoint| breakpoint.number).collect();
        let (word, rest) = first_word(text);
        parse_numbers(
            if !word.is_empty() && "breakpoints".starts_with(word) { rest } else { text },
            &known,
            "breakpoint",
        )
    }

    /// The breakpoint that the first word names, and the rest.
    fn one_breakpoint<'t>(&self, text: &'t str) -> Result<(usize, &'t str)> {
        let (word, rest) = first_word(text);
        word.parse().map(|number| (number, rest)).map_err(|_| Error("Argument required (a breakpoint number).".into()))
    }

    pub(super) fn delete(&mut self, text: &str) -> Result<()> {
        if let ("display", rest) = first_word(text) {
            return self.undisplay(rest);
        }
        let numbers = self.breakpoint_numbers(text)?;
        self.debugger.breakpoints.all.retain(|breakpoint| !numbers.contains(&breakpoint.number));
        Ok(())
    }

    pub(super) fn clear(&mut self, place: &str) -> Result<()> {
        let sites = self.debugger.parse_place(place);
        let is_there = |breakpoint: &mut Breakpoint| match (&breakpoint.trigger, &sites) {
            (Trigger::Sites(own), Ok(sites)) => {
                own.iter().any(|own| sites.iter().any(|site| site.address == own.address))
            }
            (trigger, _) => matches!(trigger, Trigger::Mnemonics(_)) && breakpoint.text == place,
        };
        let numbers: Vec<_> = self
            .debugger
            .breakpoints
            .all
            .extract_if(.., is_there)
            .map(|breakpoint| breakpoint.number.to_string())
            .collect();
        if numbers.is_empty() {
            return sites.and_then(|_| fail("No breakpoint is there."));
        }
        self.say(format!("Deleted breakpoint {}", numbers.join(" ")));
        Ok(())
    }

    pub(super) fn enable(&mut self, text: &str, is_enabled: bool) -> Result<()> {
        for number in self.breakpoint_numbers(text)? {
            self.debugger.breakpoints.get_mut(number)?.is_enabled = is_enabled;
        }
        Ok(())
    }

    pub(super) fn condition(&mut self, text: &str) -> Result<()> {
        let (number, text) = self.one_breakpoint(text)?;
        let condition = if text.is_empty() { None } else { Some(self.debugger.parse_condition(text)?) };
        self.debugger.breakpoints.get_mut(number)?.condition = condition;
        self.say_all(text.is_empty().then(|| format!("Breakpoint {number} now unconditional.")));
        Ok(())
    }

    pub(super) fn ignore(&mut self, text: &str) -> Result<()> {
        let (number, text) = self.one_breakpoint(text)?;
        let ignores = self.debugger.parse_integer(text)?.max(0) as u64;
        self.debugger.breakpoints.get_mut(number)?.ignores.set(ignores);
        self.say(format!("Will ignore next {} of breakpoint {number}.", count(ignores, "crossing")));
        Ok(())
    }

    pub(super) fn info_breakpoints(&mut self, only_watchpoints: bool) -> Result<()> {
        let is_listed = |breakpoint: &&Breakpoint| !only_watchpoints || matches!(breakpoint.trigger, Trigger::Watch(_));
        let mut rows = vec![["Num", "Type", "Enb", "Hits", "What"].map(String::from).to_vec()];
        for breakpoint in self.debugger.breakpoints.all.iter().filter(is_listed) {
            let state = if breakpoint.is_enabled { "y" } else { "n" };
            let (number, hits) = (breakpoint.number.to_string(), breakpoint.hits.get().to_string());
            rows.push(vec![
                number,
                breakpoint.kind().to_lowercase(),
                state.into(),
                hits,
                self.describe_breakpoint(breakpoint),
            ]);
        }
        match rows.len() {
            1 => self.say(if only_watchpoints { "No watchpoints." } else { "No breakpoints or watchpoints." }),
            _ => self.say_all(table(&rows)),
        }
        Ok(())
    }

    fn describe_breakpoint(&self, breakpoint: &Breakpoint) -> String {
        let symbols = &self.debugger.known.symbols;
        let mut parts = vec![match &breakpoint.trigger {
            Trigger::Sites(sites) => {
                let line = symbols.line_of(sites[0]).map(|line| format!(" at {line}")).unwrap_or_default();
                let more = if sites.len() > 1 { format!(" and {} more", sites.len() - 1) } else { String::new() };
                format!("{}{more}{line}", symbols.name_address(sites[0].address))
            }
            Trigger::Mnemonics(names) => format!("each {}", names.join(", ")),
            Trigger::Watch(Watched::Register(wave, ..) | Watched::Expression(wave, ..)) => {
                format!("{} of wave {wave}", breakpoint.text)
            }
            Trigger::Watch(Watched::Stored(value, _)) => {
                let owner = value.span().and_then(|span| self.debugger.stepper.owner(span.start.space));
                format!("{}{}", breakpoint.text, owner.map(|wave| format!(" of wave {wave}")).unwrap_or_default())
            }
        }];
        parts.extend(breakpoint.waves.as_ref().map(|(waves, _)| format!("only in {waves}")));
        parts.extend(breakpoint.lane.map(|lane| format!("only in lane {lane}")));
        parts.extend(breakpoint.condition.as_ref().map(|(text, _)| format!("if {text}")));
        parts.extend(
            Some(breakpoint.ignores.get())
                .filter(|&ignores| ignores > 0)
                .map(|ignores| format!("ignoring {ignores} more")),
        );
        parts.join(", ")
    }
}
