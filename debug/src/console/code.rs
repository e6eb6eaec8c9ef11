//! The commands that show code and frames.

use wavetank_isa::flow::Step;

use super::Console;
use super::report::describe_frame;
use crate::error::{Error, Result, fail};
use crate::format::Format;
use crate::frames::Frame;
use crate::symbols::{Line, short_path};

const LISTED_LINES: usize = 10;
const MAX_FRAMES: usize = 1000;

impl Console<'_> {
    pub(super) fn listing(&self, steps: &[Step], with_source: bool, with_bytes: bool) -> Vec<String> {
        let (symbols, view) = (&self.debugger.known.symbols, self.debugger.view().ok());
        let (mut lines, mut last) = (Vec::new(), None);
        for step in steps {
            let line =
                symbols.line_of(symbols.site(step.address)).filter(|line| with_source && last.as_ref() != Some(line));
            if let Some(line) = line {
                lines.extend(
                    (last.is_none_or(|last: Line| last.file != line.file))
                        .then(|| format!("{}:", short_path(&line.file))),
                );
                lines.push(format!("{}\t{}", line.number, symbols.line_text(&line)));
                last = Some(line);
            }
            let mark = if view.as_ref().is_some_and(|view| view.pc() == step.address) { "=>" } else { "  " };
            let mut bytes = Vec::new();
            step.inst.iter().filter(|_| with_bytes).for_each(|inst| inst.encode(&mut bytes));
            let words: String =
                bytes.as_chunks().0.iter().map(|&word| format!("{:08x} ", u32::from_le_bytes(word))).collect();
            let (name, text) = (symbols.name_address(step.address), symbols.text_of(step, view.as_ref()));
            lines.push(format!(
                "{mark} {:#x} <{name}>:\t{words:<width$}{text}",
                step.address,
                width = 18 * usize::from(with_bytes)
            ));
        }
        lines
    }

    pub(super) fn disassemble(&mut self, mut text: &str) -> Result<()> {
        let mut flags = String::new();
        while let Some(rest) = text.strip_prefix('/') {
            let (letters, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
            (flags, text) = (flags + letters, rest.trim_start());
        }
        if let Some(flag) = flags.chars().find(|&flag| !"smr".contains(flag)) {
            return fail(format!("Invalid disassembly modifier \"{flag}\". Use /s or /r."));
        }
        let (debugger, symbols) = (&self.debugger, &self.debugger.known.symbols);
        let (title, steps) = match text.split_once(',') {
            Some((start, end)) => {
                let start = debugger.parse_code_address(start)?;
                let end = match end.trim().strip_prefix('+') {
                    Some(bytes) => start.saturating_add_signed(debugger.parse_integer(bytes)?),
                    None => debugger
                        .parse_code_address(end)
                        .or_else(|_| debugger.parse_integer(end).map(|end| end as u64))?,
                };
                let from = &symbols.code()[symbols.index_of(start).unwrap_or(0)..];
                (format!("from {start:#x} to {end:#x}"), &from[..from.partition_point(|step| step.address < end)])
            }
            None => {
                let address = debugger.parse_place(text)?.first().map_or(0, |site| site.address);
                let name = symbols
                    .function_name(address)
                    .ok_or_else(|| Error(format!("No function contains {address:#x}.")))?;
                (format!("for function {name}"), symbols.function_at(address))
            }
        };
        let lines = self.listing(steps, flags.contains(['s', 'm']), flags.contains('r'));
        self.say(format!("Dump of assembler code {title}:"));
        self.say_all(lines);
        self.say("End of assembler dump.");
        Ok(())
    }

    fn line_of_place(&self, text: &str) -> Result<Line> {
        let (debugger, no_lines) = (&self.debugger, || {
            Error("The code has no source line there. Compile it with -g, or use \"disassemble\".".into())
        });
        match (text, debugger.parse_line(text)) {
            ("" | "." | "-", _) => debugger.current_line().ok_or_else(no_lines),
            (_, Some(line)) => line,
            _ => debugger
                .parse_place(text)?
                .first()
                .and_then(|&site| debugger.known.symbols.line_of(site))
                .ok_or_else(no_lines),
        }
    }

    pub(super) fn list(&mut self, text: &str) -> Result<()> {
        let before =
            |line: &Line, lines: usize| Line { number: line.number.saturating_sub(lines).max(1), ..line.clone() };
        let (first, end) = match (text, text.split_once(','), &self.listed) {
            ("" | "+", _, Some((first, end))) => (Line { number: *end, ..first.clone() }, None),
            ("-", _, Some((first, _))) if first.number == 1 => {
                return fail(format!("Already at the start of {}.", short_path(&first.file)));
            }
            ("-", _, Some((first, _))) => (before(first, LISTED_LINES), Some(first.number)),
            (_, Some(("", last)), _) => (before(&self.line_of_place(last.trim())?, LISTED_LINES - 1), None),
            (_, Some((first, "")), _) => (self.line_of_place(first.trim())?, None),
            (_, Some((first, last)), _) => {
                (self.line_of_place(first.trim())?, Some(self.line_of_place(last.trim())?.number.saturating_add(1)))
            }
            _ => (before(&self.line_of_place(text)?, LISTED_LINES / 2), None),
        };
        let lines = self.debugger.known.symbols.source(&first.file).map_err(Error)?;
        if first.number > lines.len() {
            return fail(format!(
                "Line number {} out of range; \"{}\" has {} lines.",
                first.number,
                short_path(&first.file),
                lines.len()
            ));
        }
        let end = end.unwrap_or(first.number + LISTED_LINES).min(lines.len() + 1);
        self.say_all((first.number..end).map(|number| format!("{number}\t{}", lines[number - 1])));
        self.listed = Some((first, end.max(1)));
        Ok(())
    }

    pub(super) fn directory(&mut self, folder: &str) -> Result<()> {
        if !std::path::Path::new(folder).is_dir() {
            return fail(format!("\"{folder}\" is not a folder."));
        }
        self.debugger.known.symbols.add_folder(folder.into());
        Ok(())
    }

    pub(super) fn info_line(&mut self, text: &str) -> Result<()> {
        let (sites, symbols) = (self.debugger.parse_place(text)?, &self.debugger.known.symbols);
        let describe = |site: &crate::symbols::Site| {
            let place = format!("{:#x} <{}>", site.address, symbols.name_address(site.address));
            match symbols.line_of(*site) {
                Some(line) => format!("Line {} of \"{}\" is at address {place}.", line.number, short_path(&line.file)),
                None => format!("No line number information available for address {place}."),
            }
        };
        self.say_all(sites.iter().map(describe).collect::<Vec<_>>());
        Ok(())
    }

    pub(super) fn backtrace(&mut self, text: &str) -> Result<()> {
        let (full, words): (Vec<_>, Vec<_>) =
            text.split_whitespace().partition(|word| word.trim_start_matches('-') == "full");
        let limit = if words.is_empty() { MAX_FRAMES as i64 } else { self.debugger.parse_integer(&words.join(" "))? };
        self.debugger.view()?;
        let (frames, cx) = (self.debugger.frames(self.debugger.focus.wave), self.debugger.context());
        let (most, mut lines) = (limit.unsigned_abs() as usize, Vec::new());
        let skipped = if limit < 0 { frames.len().saturating_sub(most) } else { 0 };
        for (number, frame) in frames.iter().enumerate().skip(skipped).take(most) {
            let kind = if self.debugger.known.symbols.is_assembly() { " [macro]" } else { " [inlined]" };
            lines.push(format!(
                "#{number:<2} {}{}",
                describe_frame(&cx, frame),
                if frame.level > 0 { kind } else { "" }
            ));
            lines.extend(
                self.variable_lines(frame, false)
                    .into_iter()
                    .filter(|_| !full.is_empty())
                    .map(|line| format!("        {line}")),
            );
        }
        lines.extend((skipped + most < frames.len()).then(|| "(More stack frames follow...)".into()));
        self.say_all(lines);
        Ok(())
    }

    fn select_frame(&mut self, number: usize) -> Result<()> {
        self.debugger.view()?;
        if number >= self.debugger.frames(self.debugger.focus.wave).len() {
            return fail(format!("No frame at level {number}."));
        }
        self.debugger.focus.frame = number;
        self.show_position(Some(Some(format!("#{number:<2} "))), true);
        Ok(())
    }

    pub(super) fn frame(&mut self, text: &str) -> Result<()> {
        let number =
            if text.is_empty() { self.debugger.focus.frame as i64 } else { self.debugger.parse_integer(text)? };
        self.select_frame(usize::try_from(number).map_err(|_| Error(format!("No frame at level {number}.")))?)
    }

    pub(super) fn move_frame(&mut self, text: &str, direction: isize) -> Result<()> {
        let (selected, last) =
            (self.debugger.focus.frame, self.debugger.frames(self.debugger.focus.wave).len().saturating_sub(1));
        match selected.saturating_add_signed(direction * self.parse_count(text)? as isize).min(last) {
            number if number != selected => self.select_frame(number),
            _ if direction > 0 => fail("Initial frame selected; you can't go up."),
            _ => fail("Bottom (innermost) frame selected; you can't go down."),
        }
    }

    fn variable_lines(&self, frame: &Frame, parameters: bool) -> Vec<String> {
        let (cx, symbols) = (self.debugger.context(), &self.debugger.known.symbols);
        let variables = symbols.variables(frame).into_iter().filter(|variable| variable.is_parameter == parameters);
        let show = |variable| Format::default().show_or_why(&cx, &symbols.value_of(variable, frame, &cx));
        variables.collect::<Vec<_>>().iter().map(|variable| format!("{} = {}", variable.name, show(variable))).collect()
    }

    pub(super) fn info_variables(&mut self, parameters: bool) -> Result<()> {
        let (cx, pc) = (self.debugger.context(), self.debugger.view()?.pc());
        let mut lines = cx.selected_frame().map(|frame| self.variable_lines(&frame, parameters)).unwrap_or_default();
        for (name, register) in cx.known.symbols.register_names(pc).into_iter().filter(|_| !parameters) {
            let value = cx.evaluate(&crate::expr::Expr::Register(register, None))?;
            let place = value.span().map(|span| cx.name_span(span)).unwrap_or_default();
            lines.push(format!("{name} ({place}) = {}", Format::default().show_or_why(&cx, &value)));
        }
        lines.extend(lines.is_empty().then(|| if parameters { "No arguments." } else { "No locals." }.into()));
        self.say_all(lines);
        Ok(())
    }
}
