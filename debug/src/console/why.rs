//! The `why` command.

use super::{Console, table};
use crate::debugger::Stop;
use crate::error::{Result, fail};
use crate::why::{Explanation, Input, Origin};

/// Smaller numbers are those of inputs, and no address of a buffer.
const MAX_INPUT: usize = 1 << 12;

impl Console<'_> {
    pub(super) fn why(&mut self, text: &str) -> Result<()> {
        let (mut start, is_chain) = (self.here(), self.debugger.has_trail());
        let explanation = match text.parse() {
            Ok(number @ ..MAX_INPUT) => self.debugger.why_input(Some(number))?,
            _ if !text.is_empty() => {
                let value = self.debugger.context().evaluate(&self.debugger.parse(text)?)?;
                self.debugger.why_value(value)?
            }
            _ if is_chain || !self.debugger.judge.has_expectations() => self.debugger.why_input(None)?,
            _ => {
                let (before, has_reported) = (self.whereabouts(), self.debugger.stepper.is_finished());
                let (stop, wrong) = self.debugger.first_wrong_element()?;
                let has_finished = matches!(stop, Stop::Finished(_));
                if !has_reported {
                    self.report(stop, &before, true, false);
                }
                start = self.here();
                match wrong {
                    Some(value) => self.debugger.why_value(value)?,
                    None if has_finished => {
                        return fail("No element is wrong. Say what to ask about, as in \"why $v1[5]\".");
                    }
                    None => return Ok(()),
                }
            }
        };
        if !is_chain && matches!(explanation.origin, Origin::Instruction { .. }) {
            self.before_why = Some(start);
        }
        self.explain(explanation);
        Ok(())
    }

    fn explain(&mut self, Explanation { name, shown, origin }: Explanation) {
        self.say(format!("{name} = {shown}"));
        let (lane, part, inputs) = match origin {
            Origin::None(why) => return self.say(why),
            Origin::Instruction { lane, part, inputs } => (lane, part, inputs),
        };
        let lane = lane.map(|lane| format!("lane {lane} of ")).unwrap_or_default();
        let part = part.map(|part| format!(" ({part})")).unwrap_or_default();
        self.say(format!("Written{part} by {lane}{}, here:", self.debugger.name_wave(self.debugger.focus.wave)));
        let is_plain =
            self.debugger.known.symbols.is_assembly() && self.debugger.frames(self.debugger.focus.wave).len() == 1;
        self.show_position(is_plain.then_some(None), true);
        let row = |(input, number): (&Input, usize)| {
            let value =
                if input.name.is_empty() { input.shown.clone() } else { format!("{} = {}", input.name, input.shown) };
            vec![format!("{number:>3}"), input.role.clone(), value]
        };
        self.say_all(table(&inputs.iter().zip(1..).map(row).collect::<Vec<_>>()));
        self.show_displays();
        self.stop = Some(Stop::Stepped);
    }
}
