//! What Tab offers.

use std::collections::BTreeSet;
use std::path::Path;

use super::commands::{COMMANDS, INFO, Takes, find};
use super::{Console, split_command};
use crate::expr::{SPECIAL_REGISTERS, VARIABLES};
use crate::inventory::{scalar_registers, vector_registers};

impl Console<'_> {
    /// Where the last word of a line starts, and what it may become.
    pub fn complete(&self, line: &str) -> (usize, Vec<String>) {
        let (name, rest) = split_command(line.trim_start());
        let command = find(COMMANDS, name, "").ok().filter(|_| !rest.is_empty());
        let (topic, after_topic) = split_command(rest.trim_start());
        let (commands, takes) = match command.map(|command| (command.name, command.takes)) {
            None if rest.is_empty() => (COMMANDS, Takes::Other),
            Some(("help", _)) => (COMMANDS, Takes::Other),
            Some(("info", _)) if after_topic.is_empty() => (INFO, Takes::Other),
            Some(("info", _)) => (&[][..], find(INFO, topic, "").map_or(Takes::Other, |command| command.takes)),
            Some((_, Takes::Place)) if rest.contains(" if ") => (&[][..], Takes::Expression),
            other => (&[][..], other.map_or(Takes::Other, |(_, takes)| takes)),
        };
        let joins = if takes == Takes::Expression { "_$" } else { "_-." };
        let start = line.trim_end_matches(|c: char| c.is_alphanumeric() || joins.contains(c)).len();
        let mut words = match takes {
            Takes::Other => commands.iter().map(|command| command.name.to_owned()).collect(),
            Takes::Expression => self.expression_words(),
            Takes::Place => self.place_words(),
        };
        words.retain(|word| word.starts_with(&line[start..]) && !word.contains(char::is_control));
        (start, words.into_iter().collect())
    }

    fn expression_words(&self) -> BTreeSet<String> {
        let (cx, stepper) = (self.debugger.context(), &self.debugger.stepper);
        let registers =
            scalar_registers(stepper, true).into_iter().chain(vector_registers(stepper)).map(|(name, _)| name);
        let own: Vec<_> = cx.known.symbols.register_names(cx.pc()).into_keys().map(str::to_owned).collect();
        let fixed = SPECIAL_REGISTERS.into_iter().chain(VARIABLES).map(str::to_owned);
        let dollars = registers.chain(fixed).chain(own.clone()).chain(cx.known.conveniences.keys().cloned());
        let variables = cx.selected_frame().map(|frame| cx.known.symbols.variables(&frame)).unwrap_or_default();
        let buffers = cx.known.buffers.iter().map(|buffer| buffer.names[0].clone());
        let plain = variables.iter().map(|variable| variable.name.to_string()).chain(buffers).chain(own);
        dollars.map(|name| format!("${name}")).chain(plain).collect()
    }

    fn place_words(&self) -> BTreeSet<String> {
        let symbols = &self.debugger.known.symbols;
        let mut words = symbols.code_names();
        words.extend(
            symbols.files().iter().filter_map(|file| Some(format!("{}:", Path::new(&**file).file_name()?.to_str()?))),
        );
        words.extend(self.debugger.mnemonics().into_iter().map(str::to_owned));
        words
    }
}
