//! `print`, `display` and `set`.

use wavetank_isa::RegFile;

use super::Console;
use super::breakpoints::parse_numbers;
use super::report::labelled;
use crate::error::{Result, fail};
use crate::expr::{Expr, Printed};
use crate::format::{Format, lane_lines};
use crate::matrix;
use crate::place::first_word;

/// These are shown in hexadecimal.
const MASKS: [RegFile; 3] = [RegFile::Exec, RegFile::Vcc, RegFile::Mode];

#[derive(Clone)]
pub(super) struct Display {
    number: usize,
    /// With its format, as it was typed.
    text: String,
}

impl Console<'_> {
    pub(super) fn print(&mut self, text: &str) -> Result<()> {
        let (format, text) = Format::parse(text, self.debugger.stepper.target())?;
        if format.count.is_some() || matches!(format.letter, Some('i' | 's')) {
            return fail("Counts, instructions and strings are for \"x\", as in \"x/4i $pc\".");
        }
        let expr = self.debugger.parse(if text.is_empty() { "$" } else { text })?;
        if let Some(lines) = self.as_matrix(&expr, format)? {
            self.say_all(lines);
            return Ok(());
        }
        let printed = self.debugger.evaluate(&expr)?;
        let lines = self.lines_of(&expr, &printed, format)?;
        self.debugger.known.history.push(self.debugger.context().frozen_lanes(printed)?);
        self.say(labelled(&format!("${}", self.debugger.known.history.len()), &lines));
        Ok(())
    }

    /// None unless it is a matrix, and no format asks for something else.
    fn as_matrix(&self, expr: &Expr, format: Format) -> Result<Option<Vec<String>>> {
        let (cx, insists) = (self.debugger.context(), format.letter == Some('m'));
        let matrix = match expr {
            Expr::Dollar(name) => matrix::named(&cx, name).transpose()?,
            Expr::Register(register, None)
                if register.file().is_vector() && (insists || format == Format::default()) =>
            {
                matrix::in_registers(&cx, *register, insists)
            }
            _ => None,
        };
        match matrix {
            None if insists => fail("No matrix instruction of this function has just those registers as an operand."),
            _ => matrix.map(|matrix| matrix.lines(&cx, format)).transpose(),
        }
    }

    pub(super) fn lines_of(&self, expr: &Expr, printed: &Printed, mut format: Format) -> Result<Vec<String>> {
        let cx = self.debugger.context();
        let is_mask = matches!(expr, Expr::Register(register, _) if MASKS.contains(&register.file()));
        if is_mask && format == Format::default() {
            format = Format::letter('x');
        }
        let exec = cx.view().map_or(u64::MAX, |view| view.exec());
        match printed {
            Printed::Lanes(lanes) => Ok(lane_lines(&format.cells(&cx, lanes)?, exec)),
            Printed::One(value) => {
                let lane = cx.lane_read_by(expr).filter(|lane| exec >> lane & 1 == 0);
                let note = lane.map(|lane| format!("  (lane {lane} is inactive)")).unwrap_or_default();
                Ok(vec![format.show(&cx, value, self.elements)? + &note])
            }
        }
    }

    /// The lines for `[/FORMAT] EXPRESSION`, with nothing changed.
    pub(crate) fn render(&self, text: &str) -> Result<Vec<String>> {
        let (format, text) = Format::parse(text, self.debugger.stepper.target())?;
        let expr = self.debugger.parse(text)?;
        if format.count.is_some() || matches!(format.letter, Some('i' | 's')) {
            return self.examine_lines(format, &expr).map(|(lines, _)| lines);
        }
        match self.as_matrix(&expr, format)? {
            Some(lines) => Ok(lines),
            None => self.lines_of(&expr, &self.debugger.context().evaluate_lanes(&expr)?, format),
        }
    }

    pub(super) fn display(&mut self, text: &str) -> Result<()> {
        if text.is_empty() {
            self.show_displays();
            return Ok(());
        }
        self.render(text)?;
        self.last_display += 1;
        let display = Display { number: self.last_display, text: text.to_owned() };
        self.show_display(&display);
        self.displays.push(display);
        Ok(())
    }

    pub(super) fn show_displays(&mut self) {
        self.displays.clone().iter().for_each(|display| self.show_display(display));
    }

    fn show_display(&mut self, Display { number, text }: &Display) {
        let lines = self.render(text).unwrap_or_else(|error| vec![format!("<{}>", error.0.trim_end_matches('.'))]);
        self.say(labelled(&format!("{number}: {text}"), &lines));
    }

    pub(super) fn undisplay(&mut self, text: &str) -> Result<()> {
        let numbers =
            parse_numbers(text, &self.displays.iter().map(|display| display.number).collect::<Vec<_>>(), "display")?;
        self.displays.retain(|display| !numbers.contains(&display.number));
        Ok(())
    }

    pub(super) fn info_display(&mut self) -> Result<()> {
        let lines: Vec<_> = self.displays.iter().map(|Display { number, text }| format!("{number}: {text}")).collect();
        self.say(if lines.is_empty() { "There are no auto-display expressions now.".into() } else { lines.join("\n") });
        Ok(())
    }

    pub(super) fn whatis(&mut self, text: &str) -> Result<()> {
        let value = self.debugger.context().evaluate(&self.debugger.parse(text)?)?;
        self.say(format!("type = {}", value.ty));
        Ok(())
    }

    pub(super) fn set(&mut self, text: &str) -> Result<()> {
        let text = match first_word(text) {
            ("var" | "variable", rest) => rest,
            ("print", rest) if let ("elements", limit) = first_word(rest) => {
                /// Far more than anyone reads.
                const MOST: u64 = 1 << 20;
                let is_unlimited = ["0", "unlimited"].contains(&limit);
                self.elements = if is_unlimited { MOST } else { self.parse_count(limit)?.min(MOST) } as usize;
                return Ok(());
            }
            // gdb's scripts begin with these. Nothing is ever paged or confirmed here.
            ("pagination" | "confirm" | "height" | "width", rest) if !rest.starts_with('=') => return Ok(()),
            _ => text,
        };
        match self.debugger.parse(text) {
            Ok(expr @ Expr::Assign(..)) => self.debugger.evaluate(&expr).map(drop),
            Err(error) if text.contains('=') => Err(error),
            _ => fail("Write \"set TARGET = VALUE\", as in \"set $v1[7] = 2.5\"."),
        }
    }
}
